"""Everything that an operator knows at the daily round, and nothing else."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from softgauge.aluminium import presets
from softgauge.aluminium.formulas.bath import liquidus
from softgauge.aluminium.measurement import table
from softgauge.aluminium.physics.cell import DAY, SUPERHEAT
from softgauge.numerics.arrays import Floats


class Sheet(Mapping[str, Floats]):
    """Named read-only arrays of cells by days so far. NaN stands where nothing is known."""

    def __init__(self, names: tuple[str, ...], cells: int, days: int) -> None:
        self._rows = {name: row for row, name in enumerate(names)}
        self._values = np.full((len(names), cells, days), np.nan)
        self._latest = np.full((len(names), cells), np.nan)
        self.days = 0

    def __getitem__(self, name: str) -> Floats:
        view = self._values[self._rows[name], :, : self.days]
        view.flags.writeable = False
        return view

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def latest(self, name: str) -> Floats:
        """Each cell's last known value, or NaN before the first."""
        return self._latest[self._rows[name]].copy()

    def enter(self, day: int, values: Mapping[str, Floats]) -> None:
        """Fill in a day."""
        column = np.array([values[name] for name in self._rows])
        self._values[:, :, day] = column
        np.copyto(self._latest, column, where=~np.isnan(column))
        self.days = max(self.days, day + 1)


class Logbook:
    """What a dosing policy is shown.

    `daily[name]` and `lab[name]` are arrays of cells by days, named as the columns of the simulation's frames.
    Column d of both belongs to the round at the end of day d. That round's samples are still in the laboratory, so
    the last column of `lab` is empty. `set_points` holds those for the coming day, one for each cell.
    """

    DAILY = (
        *("line_current", "last_molecular_ratio", "metal_level", "bath_level", "temperature", "metal_tapped"),
        *("alf3_dose", "feed_interval", "voltage", "noise", "anode_changes", "anode_effects"),
        *("set_voltage", "set_metal_level", "set_bath_level", "excess_alf3_target"),
    )
    LAB = ("molecular_ratio", "excess_alf3", "alumina", "superheat", "energy", "current_efficiency")

    def __init__(self, cells: int, days: int, base_dose: float) -> None:
        self.cells = cells
        self.base_dose = base_dose  # kg a day that a cell of this design is expected to need
        self.daily, self.lab = Sheet(self.DAILY, cells, days), Sheet(self.LAB, cells, days)
        self.delays = Sheet(("seconds",), cells, days)  # from sample to report
        self.set_points: dict[str, Floats] = {}

    @property
    def day(self) -> int:
        """The number of days on record."""
        return self.daily.days

    @property
    def target(self) -> Floats:
        """The excess AlF3 that each cell should have, in wt%."""
        return self.set_points["excess_alf3"]

    @property
    def target_temperature(self) -> Floats:
        """The temperature in °C that goes with the target at normal superheat."""
        return SUPERHEAT + liquidus(self.target, presets.ALUMINA, presets.CAF2, presets.LIF, presets.MGF2)

    def frames(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The daily report and the lab sheet so far, as tables."""
        seconds = DAY * np.arange(1, self.day + 1, dtype=float)
        return table(seconds, self.daily), table(seconds, self.lab, np.nan_to_num(self.delays["seconds"]))
