"""The true course of a potline, a day at a time, with ideal control of voltage and alumina."""

import numpy as np

from softgauge.aluminium import presets
from softgauge.aluminium.control.ideal import ALUMINA_SHOT, hold_alumina, hold_voltage, metal_to_tap
from softgauge.aluminium.formulas.production import current_efficiency, energy_per_tonne
from softgauge.aluminium.physics.cell import DAY, Cells, advance, describe_bath, describe_efficiency
from softgauge.aluminium.physics.design import rating
from softgauge.aluminium.plant import conditions
from softgauge.aluminium.plant.chance import Chance
from softgauge.aluminium.presets import Preset
from softgauge.errors import InputError
from softgauge.numerics.arrays import Floats
from softgauge.numerics.compiled import kernel
from softgauge.numerics.threads import in_parallel

STEPS = 96  # a day, of 15 minutes each
_STEPS_A_BEAM_MOVE = 4
_EFFECTS_A_DAY = 0.05
_FEEDER_CAPACITY = 4  # times the design's demand for AlF3
_LOCKOUT = 16.0  # wt% of excess AlF3 at which the crew shuts the feeder, whatever the policy says
_YEAR = 365
_SECTION = 150  # cells that are worth handing to another thread


@kernel
def run_day(cells: Cells, orders: Floats) -> None:
    """Run each cell for a day, under its row of `orders`.

    A row holds voltage, alumina content, the share of the day at which an anode is changed and an anode effect starts
    (none if not below 1), and that effect's volts and seconds.
    """
    for n in range(len(cells)):
        describe_bath(cells[n])
    for step in range(STEPS):  # short loops over the cells let the processor overlap their long chains of arithmetic
        if step % _STEPS_A_BEAM_MOVE == 0:
            for n in range(len(cells)):
                hold_voltage(cells[n], orders[n, 0])
        for n in range(len(cells)):
            describe_efficiency(cells[n])
        for n in range(len(cells)):
            cell, seconds = cells[n], DAY / STEPS
            if step <= orders[n, 2] * STEPS < step + 1:
                cell.cold_anodes += 1
            if step <= orders[n, 3] * STEPS < step + 1:
                efficiency, cell.efficiency = cell.efficiency, 0.0
                advance(cell, orders[n, 5], orders[n, 4], 0.0, 0.0)
                cell.efficiency, seconds = efficiency, seconds - orders[n, 5]
            fed = hold_alumina(cell, orders[n, 1], seconds)
            advance(cell, seconds, orders[n, 0], fed, fed)
        for n in range(len(cells)):
            describe_bath(cells[n])


class Potline:
    """Cells, and all that will befall them. Only doses and the crew's reading of the metal level come from outside."""

    def __init__(
        self,
        preset: Preset,
        chance: Chance,
        set_points: dict[str, Floats],
        scenario: str = "steady",
        spread: float = 1.0,
        disturbances: bool = True,
        operations: bool = True,
        ageing: bool = False,
    ) -> None:
        self.preset, self.rated, self.set_points, self.operations = preset, rating(preset), set_points, operations
        self.cells = conditions.draw_cells(preset, chance, spread, operations)
        self._bath_set = np.full(len(self.cells), preset.bath_level)
        upsets = conditions.upsets(chance, 1, scenario, disturbances)
        years = ageing * np.arange(chance.steps) / _YEAR
        age = 5 * -np.expm1(-years / 5)  # a lining changes fastest when young
        waves, alumina = operations * chance.wander("operations", 6, 4)
        supply = operations * chance.line().wander("current", 2)[0]
        self._blocked, self._shot_mass, self._waves = upsets["blocked"], upsets["shot_mass"], np.exp(0.06 * waves)
        self._current = preset.current * upsets["current"][0] * (1 + 0.003 * supply[0])
        self._impurity = self.cells.impurity[:, None] * upsets["impurity"] * (1 + 0.25 * age)
        self._cooling = upsets["cooling"] * (1 + 0.01 * age)
        self._fixed_drop = self.cells.fixed_drop[:, None] + 0.02 * age
        self._loss = self.cells.rated_loss[:, None] * (1 + 0.06 * age)
        effect = chance.uniform("anode effect times", 1)[0] / _EFFECTS_A_DAY
        events = np.where(operations, (conditions.anode_changes(chance, 1), effect), np.nan)
        orders = (set_points["voltage"], presets.ALUMINA + 0.12 * alumina, *events, *conditions.anode_effects(chance))
        self._orders = np.ascontiguousarray(np.transpose(orders))  # day, cell, order

    def run(self, day: int, dose: Floats, metal_reading: Floats) -> dict[str, Floats]:
        """Tap, dose and run one day. Returns its flows and means, and the state at its end."""
        cells, orders = self.cells.view(np.ndarray), self._orders[day]
        shut = self._blocked[:, day] | (cells["excess_alf3"] > _LOCKOUT)
        dose = np.where(shut, 0, np.clip(dose, 0, _FEEDER_CAPACITY * self.rated.alf3))
        cells["dose_rate"], cells["current"] = dose / DAY, self._current[day]
        cells["impurity"], cells["fixed_drop"] = self._impurity[:, day], self._fixed_drop[:, day]
        cells["rated_loss"], cells["cooling"] = self._loss[:, day], self._cooling[:, day]
        tapped = self._tend(cells, day, metal_reading)
        made, electricity, fed = (cells[total].copy() for total in ("metal_made", "electricity", "alumina_fed"))
        sections = [slice(first, first + _SECTION) for first in range(0, len(cells), _SECTION)]
        if len(sections) > 1:
            in_parallel(lambda section: run_day(cells[section], orders[section]), sections)
        else:
            run_day(cells, orders)
        _refuse_failed(cells, day)
        made, fed = cells["metal_made"] - made, cells["alumina_fed"] - fed
        changes = orders[:, 2] < 1
        voltage = (cells["electricity"] - electricity) / (1000 * cells["current"] * DAY)
        efficiency = current_efficiency(made, cells["current"])
        state = ("temperature", "excess_alf3", "alumina", "caf2", "lif", "mgf2", "superheat", "distance")
        return {name: cells[name].copy() for name in state} | {
            "line_current": cells["current"].copy(),
            "voltage": voltage,
            "current_efficiency": efficiency,
            "energy": energy_per_tonne(voltage, efficiency),
            "noise": 15 * cells["instability"] ** 3 * (1 + changes * 4 / 24),  # doubled for four hours by a new anode
            "ledge": 100 * cells["ledge"],
            "metal_level": cells["metal_mass"] / cells["metal_per_cm"],
            "bath_level": cells["bath_mass"] / cells["bath_per_cm"],
            "metal_made": made,
            "metal_tapped": tapped,
            "alumina_fed": fed,
            "feed_interval": DAY * ALUMINA_SHOT * self._shot_mass[:, day] / fed,
            "alf3_dose": dose,
            "anode_changes": changes.astype(float),
            "anode_effects": (orders[:, 3] < 1).astype(float),
            "impurity": self._impurity[:, day],
            "cooling": self._cooling[:, day],
        }

    def _tend(self, cells: Cells, day: int, metal_reading: Floats) -> Floats:
        """The crew's work on the levels, and what the levels do to the cell. Returns the metal tapped."""
        metal_set, bath_set = self.set_points["metal_level"][:, day], self.set_points["bath_level"][:, day]
        if (bath_set != self._bath_set).any():  # liquid bath of the cell's own kind is ladled in or out
            for mass in ("cryolite_mass", "alf3_mass", "alumina_mass", "additive_mass"):
                cells[mass] *= bath_set / self._bath_set
            self._bath_set = bath_set
        level = cells["metal_mass"] / cells["metal_per_cm"]
        expected = self.rated.metal * self._current[day] / self.preset.current
        if self.operations:
            tapped = metal_to_tap(expected, np.nan_to_num(metal_reading - metal_set) * cells["metal_per_cm"])
        else:
            tapped, level = np.maximum(expected + (level - metal_set) * cells["metal_per_cm"], 0), metal_set
        cells["metal_mass"] -= tapped
        # A deep pad is calm but cools the cell; a deep bath warms it.
        deeper_metal, deeper_bath = level - self.preset.metal_level, bath_set - self.preset.bath_level
        cells["level_cooling"] = 1 + 0.01 * deeper_metal - 0.005 * deeper_bath
        cells["instability"] = self._waves[:, day] * np.exp(-0.02 * deeper_metal)
        return tapped


def _refuse_failed(cells: Cells, day: int) -> None:
    """The equations do not follow a cell that has frozen up or whose wall is bare."""
    liquid = (cells["bath_mass"] > 6 * cells["bath_per_cm"]) & (cells["excess_alf3"] < 20)
    for failed, fate in (
        (~liquid, "froze on day {}. Raise its voltage, or lower its metal level."),
        (cells["ledge"] < 1e-6, "lost its ledge on day {}. Lower its voltage."),
    ):
        if failed.any():
            raise InputError(f"Cell {failed.argmax() + 1} {fate.format(day + 1)}")
