"""One cell's daily record of what the expert's map names, cut into stretches for learning and testing."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from softgauge.advice.history import History
from softgauge.advice.imitation import MapAdviser, find_column
from softgauge.advice.reports import Reports
from softgauge.aluminium import simulate
from softgauge.aluminium.expert_map import EXPERT_MAP
from softgauge.errors import InputError
from softgauge.fuzzy.model import with_changes
from softgauge.numerics.arrays import Floats
from softgauge.papers.claims import listed
from softgauge.papers.data.records import Files
from softgauge.papers.studies.splits import Split
from softgauge.tables import ReadOptions, match_name

LEARNT, TESTED = 60, 30  # days
_FEWEST_CALM, _FEWEST_TESTED = 10, 5


@dataclass(frozen=True)
class DosingLog:
    """A split's `x` has a column for each of `adviser.columns`, and its `y` is the dose."""

    adviser: MapAdviser
    history: History
    label: str
    notes: list[str]

    @classmethod
    def simulated(cls, days: int, seed: int) -> Self:
        run = simulate(cells=1, days=days, seed=seed)
        log = cls.read(Files(run.daily.drop("cell"), run.lab.drop("cell"), reading={"reported": "reported"}))
        note = f"{days} daily reports of a simulated 400 kA cell, whose operator doses by a fixed rule."
        return cls(log.adviser, log.history, "AlF3 dose (kg)", [note, log.notes[-1]])

    @classmethod
    def read(cls, files: Files) -> Self:
        if len(files.targets) > 1 or files.inputs:
            raise InputError("The map chooses its own inputs. Give at most one --target, the dose, and no --inputs.")
        reports = Reports(files.history, files.labs, ReadOptions(**files.reading))
        ignored = [match_name(name, reports.columns) for names in files.ignore for name in names.split(",")]
        columns = [name for name in reports.columns if name not in ignored]
        dose = match_name(files.targets[0], columns) if files.targets else find_column(EXPERT_MAP, "AFA", columns)
        if not dose:
            raise InputError(f"Name the column of AlF3 doses with --target. The columns are {', '.join(columns[:40])}.")
        adviser = MapAdviser.of(EXPERT_MAP, dose, columns)
        for key in sorted({"MR", "ET"} - adviser.columns.keys()):
            concept = EXPERT_MAP.concepts[key]
            raise InputError(
                f"The map needs the {concept.name}. Give it a column named {' or '.join(concept.columns)}."
            )
        history, calendar = reports.history(dose, None, [*adviser.columns.values(), *adviser.calm], None, None)
        unit, notes = int(np.isfinite(history.columns[dose]).sum(axis=1).argmax()), [*reports.notes]
        if calendar.units:
            notes.append(f"The paper models one cell, so this uses {calendar.units[unit]}, which has the most doses.")
        notes.append(f"The map's concepts: {listed([f'{key} is {name}' for key, name in adviser.columns.items()])}.")
        return cls(adviser, history.on(history.today, slice(unit, unit + 1)), dose, notes)

    def fitted_days(self, runs: int, seed: int) -> list[Split]:
        """The paper's way: gaps are filled from both sides, and the calm days that teach a map also test it."""
        filled = {name: _interpolated(values[0])[None] for name, values in self.history.columns.items()}
        return self._splits(
            History(filled | {self.adviser.dose: self.history.columns[self.adviser.dose]}), runs, seed, False
        )

    def later_days(self, runs: int, seed: int) -> list[Split]:
        """The same stretches with only what was known before each dose, tested on all the days that follow."""
        return self._splits(self.history, runs, seed, True)

    def _splits(self, history: History, runs: int, seed: int, later: bool) -> list[Split]:
        size = min(LEARNT + TESTED, history.today)
        learnt = size * LEARNT // (LEARNT + TESTED) if later else min(LEARNT, size)
        splits = []
        for run, start in enumerate(np.linspace(0, history.today - size, runs).astype(int)):
            stretch, taught = slice(start, start + size), slice(start, start + learnt)
            series = {key: days[0, stretch] for key, days in self.adviser.series(history, taught.stop)[0].items()}
            x, doses = np.column_stack([series[key] for key in self.adviser.columns]), series["AFA"]
            values = with_changes(self.adviser.expert, series)
            whole = np.isfinite(np.vstack([*values.values(), np.roll(doses, 1)]).sum(axis=0))
            calm = self.adviser.calm_days(History({name: v[:, taught] for name, v in history.columns.items()}))[0]
            train = np.flatnonzero(whole[:learnt] & calm)
            test = learnt + np.flatnonzero(whole[learnt:]) if later else train
            if len(train) >= _FEWEST_CALM and len(test) >= _FEWEST_TESTED:
                splits.append(Split(x, doses, train, test, seed + run))
        if len(splits) < 2:
            raise InputError(
                f"The map needs {_FEWEST_CALM} calm days with every concept recorded, and {_FEWEST_TESTED} days after "
                f"them: about {LEARNT} days in all. Give a longer record, or leave rare readings out with --ignore."
            )
        return splits


def _interpolated(values: Floats) -> Floats:
    known = np.flatnonzero(np.isfinite(values))
    return np.interp(np.arange(len(values)), known, values[known]) if len(known) else values
