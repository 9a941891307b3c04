"""One unit's readings and lab results, simulated or from a user's files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, ClassVar, Self

import polars as pl

from softgauge.advice.reports import Reports
from softgauge.errors import InputError
from softgauge.numerics.gaps import fill_gaps
from softgauge.papers.claims import listed
from softgauge.papers.studies.splits import Sheet
from softgauge.report.words import labelled
from softgauge.sensor.fitting import Case
from softgauge.tables import ReadOptions, Source, read_table
from softgauge.tables.names import find_name

Spellings = Mapping[str, Sequence[str]]  # what a plant's files may call each of a paper's variables


@dataclass(frozen=True)
class Files:
    """A user's data, and what they said about it."""

    history: Source
    labs: Source = None
    targets: Sequence[str] = ()
    inputs: Sequence[str] = ()
    ignore: Sequence[str] = ()
    reading: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        given = self.history if isinstance(self.history, list) else [self.history]
        return listed([Path(item).name for item in given if isinstance(item, str | Path)]) or "your table"

    def tags(self) -> list[str]:
        """The history's columns."""
        frame = read_table(self.history, ReadOptions(**self.reading).but(reported=None)).frame
        return [name for name in frame.columns if name not in ("time", "unit", "reported")]


@dataclass(frozen=True)
class Records:
    """`readings` has a time and the inputs. `labs` has the times sampled and reported, and the targets."""

    readings: pl.DataFrame
    labs: pl.DataFrame
    notes: list[str]
    measures: Mapping[str, str] = field(default_factory=dict)

    AS_THEY_ARE: ClassVar[dict[str, Any]] = {  # reading options for frames that were cleaned already
        "time": "time",
        "reported": "reported",
        "repeats": "each",
        "missing": "none",
        "hold": "none",
    }

    @classmethod
    def read(cls, files: Files, targets: Spellings, inputs: Spellings) -> Self:
        """What the user did not name is the paper's variables if the files have them; for inputs, else every tag."""
        chosen = list(files.targets) or _targets(files, targets)
        if len(chosen) > len(targets):
            raise InputError(
                f"This paper predicts {listed(list(targets))}. Give --target at most {len(targets)} times."
            )
        wanted = list(files.inputs)
        if not wanted and not files.ignore:
            found = recognise(inputs, files.tags())
            wanted = list(found.values()) if len(found) == len(inputs) and not {*found.values()} & {*chosen} else []
        case = Case.read(files.history, files.labs, chosen, wanted, files.ignore, **files.reading)
        readings, results = case.record.readings, case.record.results.drop_nulls("row")
        notes = [*case.notes]
        if "unit" in readings.columns:
            unit = results["unit"].mode().sort()[0]
            readings, results = readings.filter(unit=unit), results.filter(unit=unit)
            notes.append(f"The paper models one unit, so this uses {unit}, which has the most results.")
        labs = results.pivot("target", index=["time", "reported"], values="value", aggregate_function="last")
        if absent := [name for name in case.plant.targets if name not in labs.columns]:
            raise InputError(f"The unit with the most results has none for {listed(absent)}. Give one unit's rows.")
        labs = labs.select("time", "reported", *case.plant.targets).sort("time", "reported")
        return cls(_clocked(readings.select("time", *case.inputs)), _clocked(labs), notes, case.plant.measures)

    @property
    def inputs(self) -> list[str]:
        return self.readings.columns[1:]

    @property
    def targets(self) -> list[str]:
        return self.labs.columns[2:]

    @property
    def description(self) -> list[str]:
        return [*self.notes, f"Estimated: {listed(self.targets)}. Inputs: {listed(self.inputs)}."]

    def label(self, target: str) -> str:
        return labelled(target, self.measures.get(target))

    def sheet(self, fewest: int, spline: bool = False) -> Sheet:
        """The papers' table: a row for each sample with all its results. A gap in an input holds the last value.

        `spline` first fills short gaps from both sides, which looks ahead.
        """
        readings = self.readings
        if spline:
            values = fill_gaps(readings[self.inputs].to_numpy(), readings["time"].to_physical().to_numpy())[0]
            readings = readings.with_columns(pl.DataFrame(values, self.inputs, orient="row").fill_nan(None))
        held = readings.fill_null(strategy="forward").fill_null(strategy="backward").fill_null(0)
        results = self.labs.group_by("time").agg(pl.exclude("reported").drop_nulls().last()).drop_nulls().sort("time")
        rows = results.join_asof(held, on="time").drop_nulls()
        if rows.height < fewest:
            raise InputError(
                f"This paper's experiments need {fewest} samples with a result for {listed(self.targets)}, and there "
                f"are {rows.height}. Give a longer record."
            )
        y = rows[self.targets].to_numpy()
        return Sheet(rows[self.inputs].to_numpy(order="c"), y[:, 0] if y.shape[1] == 1 else y)

    def ahead(self, without: Iterable[str] = ()) -> Self:
        """A forecasting task: each result belongs to the readings one sampling interval before it."""
        step = self.labs["time"].unique().sort().diff().median()
        labs = self.labs.with_columns(pl.col("time") - step).filter(pl.col("time") >= self.readings["time"][0])
        return replace(self, readings=self.readings.drop(without), labs=labs)


def recognise(spellings: Spellings, columns: Sequence[str]) -> dict[str, str]:
    """The column of each variable that has one. Case, spaces, underscores and a bracketed unit do not matter."""
    plain = {column.replace("_", " "): column for column in columns}
    found = {}
    for variable, others in spellings.items():
        matches = (find_name(name.replace("_", " "), plain) for name in (variable, *others))
        if match := next(filter(None, matches), None):
            found[variable] = plain[match]
    return found


def _targets(files: Files, spellings: Spellings) -> list[str]:
    columns = Reports(files.history, files.labs, ReadOptions(**files.reading)).columns
    if found := recognise(spellings, columns):
        return list(found.values())
    raise InputError(
        f"No column is named like {' or '.join(spellings)}. Name it with --target, or give the lab sheet with --lab. "
        f"The columns are {', '.join(columns[:40])}{', ...' if len(columns) > 40 else ''}."
    )


def _clocked(frame: pl.DataFrame) -> pl.DataFrame:
    """Row numbers become the minutes of a nominal clock."""
    clocks = [name for name in ("time", "reported") if name in frame.columns and frame[name].dtype.is_integer()]
    return frame.with_columns((pl.lit(datetime(2000, 1, 1)) + pl.duration(minutes=name)).alias(name) for name in clocks)
