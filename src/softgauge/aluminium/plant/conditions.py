"""What befalls the cells, settled before a run so that every policy meets the same: upsets, events and set points."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from softgauge.aluminium import presets
from softgauge.aluminium.formulas.equation import checked
from softgauge.aluminium.physics.cell import ANODE_PERIOD, ANODE_WARMING, DAY, Cells
from softgauge.aluminium.physics.design import TRAITS, build_cells, rating
from softgauge.aluminium.plant.chance import Chance
from softgauge.aluminium.presets import Preset
from softgauge.errors import InputError, unknown
from softgauge.numerics.arrays import Floats


@dataclass(frozen=True)
class Scenario:
    """A change that comes a quarter of the way into a run."""

    impurity: float = 1.0  # lasting multiples of normal
    shot_mass: float = 1.0
    current: float = 1.0
    blocks_feeder: bool = False  # for a while, in cells 1, 4, 7 and so on


SCENARIOS = {
    "steady": Scenario(),
    "new-alumina": Scenario(impurity=1.4, shot_mass=0.95),
    "blocked-feeder": Scenario(blocks_feeder=True),
    "current-change": Scenario(current=1.03),
}

# For each set point: how far operators move it from the design's value, how far it may be put, its step and unit.
_SET_POINTS = {
    "voltage": (0.05, 0.2, 0.005, "V"),
    "metal_level": (2.0, 6.0, 0.5, "cm"),
    "bath_level": (1.5, 4.0, 0.5, "cm"),
    "excess_alf3": (0.6, 3.0, 0.1, "wt%"),
}
_DAYS_BETWEEN_MOVES = 30


def whole(name: str, value: int, low: int, high: int) -> int:
    """`value`, refused unless a whole number within limits."""
    if not isinstance(value, Integral) or not low <= value <= high:
        raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}.")
    return int(value)


def draw_cells(preset: Preset, chance: Chance, spread: float, operations: bool) -> Cells:
    """Cells that differ from one another by `spread` times the usual."""
    if not isinstance(spread, Real) or not 0 <= spread <= 3:
        raise InputError(f"spread must be from 0 (identical cells) to 3, not {spread!r}.")
    scores = chance.once().normal("traits", len(TRAITS))[:, :, 0].T
    cells = build_cells(preset, spread * np.clip(scores, -2.5, 2.5))
    cells.cold_anodes = cells.mean_cold_anodes = operations * ANODE_WARMING / ANODE_PERIOD
    return cells


def upsets(chance: Chance, steps_a_day: int, scenario: str, disturbances: bool) -> dict[str, Floats]:
    """Multiples of normal that nobody chose, and where a feeder is blocked. All broadcast to (cells, steps)."""
    if scenario not in SCENARIOS:
        raise unknown("scenario", str(scenario), SCENARIOS)
    change = SCENARIOS[scenario]
    since = np.arange(chance.steps) - chance.steps // 4
    impurity, cooling, shot = disturbances * chance.wander("upsets", *np.multiply((20, 3, 5), steps_a_day))
    blockage = 7 if steps_a_day == 1 else steps_a_day // 8  # a week for AlF3, three hours for alumina
    struck = change.blocks_feeder & (np.array(chance.cells)[:, None] % 3 == 1)
    return {
        "impurity": np.maximum(1 + 0.15 * impurity, 0) * np.where(since < 0, 1, change.impurity),
        "cooling": 1 + 0.02 * cooling,
        "shot_mass": (1 + 0.03 * shot) * np.where(since < 0, 1, change.shot_mass),
        "current": np.where(since < 0, 1, change.current)[None],
        "blocked": struck & (since >= 0) & (since < blockage),
    }


def anode_changes(chance: Chance, steps_a_day: int) -> Floats:
    """When in each step an anode is changed, as a share of the step, or NaN. Cells take their turns at other hours."""
    period = ANODE_PERIOD / DAY * steps_a_day
    wait = (period * chance.once().uniform("anode changes", 1)[0] - np.arange(chance.steps)) % period
    return np.where(wait < 1, wait, np.nan)


def anode_effects(chance: Chance) -> tuple[Floats, Floats]:
    """The voltage and the length in seconds that an anode effect would have, were one to start in each step."""
    height, length = chance.uniform("anode effects", 2)
    return 20 + 15 * height, 60 + 120 * length


def schedule(preset: Preset, chance: Chance, given: Mapping[str, ArrayLike], moves: bool) -> dict[str, Floats]:
    """Each set point by cell and day: as given, and elsewhere as the operators leave it or move it."""
    for name in given:
        if name not in _SET_POINTS:
            raise unknown("set point", str(name), _SET_POINTS)
    usual = (rating(preset).voltage, preset.metal_level, preset.bath_level, presets.EXCESS_ALF3)
    when, where = np.split(chance.uniform("moves", 2 * len(usual)), 2)
    moved = moves & (when < 1 / _DAYS_BETWEEN_MOVES)
    last_move = np.maximum.accumulate(np.where(moved, np.arange(chance.steps), 0), axis=2)
    offsets = np.take_along_axis(np.where(moved, 2 * where - 1, 0), last_move, axis=2)
    plan = {}
    for (name, (reach, limit, step, unit)), centre, offset in zip(_SET_POINTS.items(), usual, offsets, strict=True):
        limits = (round(centre - limit, 2), round(centre + limit, 2), unit)
        wanted = checked(f"The {name} set point", given.get(name, np.nan), limits)
        try:
            wanted = np.broadcast_to(wanted[:, None] if wanted.ndim == 1 else wanted, offset.shape)
        except ValueError:
            raise InputError(
                f"The {name} set point has shape {wanted.shape}. "
                f"Give one number, one for each cell, or cells by days: {offset.shape}."
            ) from None
        plan[name] = np.where(np.isnan(wanted), centre + step * np.rint(offset * reach / step), wanted)
    return plan
