"""The slow mode: months of daily pot reports and lab results, with a dosing policy in the loop."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from softgauge import progress
from softgauge.aluminium.dosing import DosingPolicy
from softgauge.aluminium.formulas.bath import molecular_ratio
from softgauge.aluminium.formulas.equation import checked
from softgauge.aluminium.formulas.production import energy_per_tonne
from softgauge.aluminium.logbook import Logbook
from softgauge.aluminium.measurement import Instruments, table
from softgauge.aluminium.physics.cell import DAY
from softgauge.aluminium.plant.chance import Chance
from softgauge.aluminium.plant.conditions import schedule, whole
from softgauge.aluminium.plant.potline import Potline
from softgauge.aluminium.policies import find_policy
from softgauge.aluminium.presets import Preset, find_preset
from softgauge.aluminium.simulation import Simulation
from softgauge.errors import InputError
from softgauge.numerics.arrays import Floats

MOST_CELL_DAYS = 2_000_000

# Standard deviations of the readings: in their own units, and as shares of the value.
_ABSOLUTE = {"temperature": 2.0, "metal_level": 1.0, "bath_level": 1.0, "voltage": 0.002}
_RELATIVE = {"line_current": 0.001, "metal_tapped": 0.01, "feed_interval": 0.01, "noise": 0.05}
_LAB = {"excess_alf3": 0.4, "alumina": 0.2, "superheat": 2.0, "current_efficiency": 0.25}
_LAB_DAYS = {"excess_alf3": (2, (0,)), "alumina": (7, (0, 3)), "superheat": (7, (0,))}  # so many in a period
_COUNTED = ("alf3_dose", "anode_changes", "anode_effects")
_SET_COLUMNS = {
    "set_voltage": "voltage",
    "set_metal_level": "metal_level",
    "set_bath_level": "bath_level",
    "excess_alf3_target": "excess_alf3",
}
_LEADING = ("temperature", "excess_alf3", "excess_alf3_target", "current_efficiency", "energy", "molecular_ratio")


def simulate(
    cells: int = 20,
    days: int = 180,
    seed: int = 0,
    scenario: str = "steady",
    dosing: str | DosingPolicy = "operator",
    preset: str | Preset = "400kA",
    *,
    set_points: Mapping[str, ArrayLike] | None = None,
    moves: bool = True,
    spread: float = 1.0,
    disturbances: bool = True,
    operations: bool = True,
    ageing: bool = False,
    noise: str = "gaussian",
    faults: bool = True,
) -> Simulation:
    """Simulate a potline, and give its daily report, its lab sheet and the truth.

    scenario: "steady", or from a quarter of the way in "new-alumina", "blocked-feeder" or "current-change".
    dosing: "constant", "operator", "trailing", "eager", "fcm", "advised", or a `DosingPolicy`.
    set_points: any of "voltage" (V), "metal_level", "bath_level" (cm) and "excess_alf3" (wt%), each one number, one
        for each cell, or cells by days. NaN leaves the choice to the operators.
    moves: operators move the other set points about once a month.
    spread: how much the cells differ, with 0 for identical cells.
    disturbances: the alumina's impurities and the heat loss wander, unseen.
    operations: anode changes and effects, imperfect tapping, a restless metal pad, and wandering current and alumina.
    ageing: the linings age, so that demand, heat loss, resistance and efficiency drift.
    noise: "gaussian", "mixed" (heavy-tailed) or "none".
    faults: 3% of the readings are missing, and 1% are grossly wrong.
    """
    cells = whole("cells", cells, 1, 10_000)
    days = whole(f"With {cells} cells, days", days, 1, min(MOST_CELL_DAYS // cells, 36_500))
    chance = Chance(whole("seed", seed, 0, 2**64 - 1), range(1, cells + 1), days)
    design, policy, instruments = find_preset(preset), find_policy(dosing), Instruments(noise, faults)
    plan = schedule(design, chance, set_points or {}, moves)
    line = Potline(design, chance, plan, scenario, spread, disturbances, operations, ageing)
    logbook = Logbook(cells, days, line.rated.alf3)
    clerk, history = _Clerk(logbook, instruments, chance), []
    for day in progress.track(range(days), f"Simulating {cells} cells for {days} days"):
        logbook.set_points = {name: values[:, day].copy() for name, values in plan.items()}
        true = line.run(day, _dose(policy, logbook), logbook.daily.latest("metal_level"))
        true |= {column: plan[name][:, day] for column, name in _SET_COLUMNS.items()}
        clerk.record(day, true)
        history.append(true)
    clerk.report_samples()
    truth = {name: np.transpose([true[name] for true in history]) for name in history[0]}
    truth["molecular_ratio"] = _ratio(truth["excess_alf3"], truth)
    truth = {name: truth[name] for name in _LEADING} | truth
    return Simulation(*logbook.frames(), table(DAY * np.arange(1, days + 1, dtype=float), truth))


def _dose(policy: DosingPolicy, logbook: Logbook) -> Floats:
    dose = checked("The policy's dose", policy(logbook), (-np.inf, np.inf, "kg"))
    if dose.shape not in ((), (logbook.cells,)) or not np.isfinite(dose).all():
        raise InputError(
            f"On day {logbook.day + 1} the dosing policy gave {np.array2string(dose, threshold=8)}. "
            f"It must give finite kg: one number, or one for each of the {logbook.cells} cells."
        )
    return dose


def _ratio(excess_alf3: Floats, true: Mapping[str, Floats]) -> Floats:
    return molecular_ratio(excess_alf3, true["alumina"], true["caf2"], true["lif"], true["mgf2"])


class _Clerk:
    """Measures each day's truth, and enters every value in the logbook when it becomes known."""

    def __init__(self, logbook: Logbook, instruments: Instruments, chance: Chance) -> None:
        self.logbook = logbook
        self.errors = instruments.errors(chance, "daily", _ABSOLUTE | _RELATIVE) | instruments.errors(
            chance, "lab", _LAB
        )
        turn = np.add.outer(chance.cells, np.arange(chance.steps))  # the laboratory takes the cells in turn
        for name, (period, days) in _LAB_DAYS.items():
            self.errors[name][~np.isin(turn % period, days)] = np.nan
        self.delays = 60 * np.rint(240 + 1200 * chance.uniform("lab delays", 1)[0])  # 4 to 24 hours
        self.waiting: tuple[int, dict[str, Floats]] | None = None

    def record(self, day: int, true: Mapping[str, Floats]) -> None:
        """The round at the end of a day."""
        self.report_samples()
        row = {name: true[name] + self.errors[name][:, day] for name in _ABSOLUTE}
        row |= {name: true[name] * (1 + self.errors[name][:, day]) for name in _RELATIVE}
        row |= {name: true[name] for name in (*_COUNTED, *_SET_COLUMNS)}
        self.logbook.daily.enter(day, row | {"last_molecular_ratio": self.logbook.lab.latest("molecular_ratio")})
        self.logbook.lab.days = self.logbook.delays.days = day + 1

        results = {name: np.maximum(true[name] + self.errors[name][:, day], 0) for name in _LAB}
        results["excess_alf3"] = np.minimum(results["excess_alf3"], 20)
        results["molecular_ratio"] = _ratio(results["excess_alf3"], true)
        results["energy"] = energy_per_tonne(true["voltage"], results["current_efficiency"])
        self.waiting = day, results

    def report_samples(self) -> None:
        """The results of the last round come back from the laboratory."""
        if self.waiting:
            day, results = self.waiting
            self.logbook.lab.enter(day, results)
            self.logbook.delays.enter(day, {"seconds": self.delays[:, day]})
