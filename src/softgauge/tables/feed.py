"""Reading later data the way the data of the fit was read."""

from dataclasses import dataclass
from functools import lru_cache

import polars as pl
from pydantic import BaseModel, ConfigDict

from softgauge.errors import InputError
from softgauge.tables.merging import hold_forward, merge, without_nans
from softgauge.tables.names import KEYS, find_name
from softgauge.tables.options import ReadOptions
from softgauge.tables.quick import read_quickly
from softgauge.tables.reading import Habits, Memory, Reading, listed
from softgauge.tables.results import filled_cells, in_report_order, once_each
from softgauge.tables.sources import Source, as_rows, is_pandas
from softgauge.tables.table import NoRows, read_either_way
from softgauge.tables.zones import on_clock

ELSEWHERE = frozenset({"time", "reported", "tag_column", "value_column", "quality_column"})


@dataclass(frozen=True)
class Events:
    """New data for a sensor."""

    readings: pl.DataFrame  # time, [unit], and exactly the feed's tags
    results: pl.DataFrame  # time, reported, [unit], target, value
    notes: list[str]


def for_labs(options: ReadOptions) -> ReadOptions:
    """The options as they apply to lab sheets."""
    time = None if options.time == "none" else options.time
    return options.but(
        timezone=options.lab_timezone or options.timezone, sheet=options.lab_sheet, decimal=None, time=time
    )


def aligned_by_row(labs: list[pl.DataFrame], rows: pl.DataFrame) -> list[pl.DataFrame]:
    """Lab sheets that have no times go with the history row for row, or not at all."""
    if len(labs) != 1 or labs[0].height != rows.height:
        raise InputError(
            "The lab results have no column of times, and not one row for each row of the history. Add a column "
            "'time' with the number of the history's row at which each sample was taken, counted from 0."
        )
    return [labs[0].sort(pl.selectors.by_name("time", "unit", require_all=False)).with_columns(rows["time"])]


@lru_cache(maxsize=16)
def _empty(clock: pl.DataType, fleet: bool, tags: tuple[str, ...] | None) -> pl.DataFrame:
    """Readings of these tags with no rows, or such results."""
    unit = {"unit": pl.String} if fleet else {}
    if tags is None:
        return pl.DataFrame(schema={"time": clock, "reported": clock, **unit, "target": pl.String, "value": pl.Float64})
    return pl.DataFrame(schema={"time": clock, **unit, **dict.fromkeys(tags, pl.Float64)})


class Feed(BaseModel):
    """What was decided when the fit's files were read, and the little that one row leaves for the next."""

    model_config = ConfigDict(defer_build=True)

    options: ReadOptions
    tags: list[str]
    targets: list[str]
    delays: dict[str, int]  # by target, in microseconds or rows
    by_row: bool
    zone: str | None
    history: Habits
    labs: Habits
    memory: Memory

    @property
    def clock(self) -> pl.DataType:
        """The type of every time that the feed gives."""
        return pl.Int64() if self.by_row else pl.Datetime("us", self.zone)

    def read(self, history: Source = None, labs: Source = None) -> Events:
        """Read new rows, new lab results, or both. If this fails, the feed is as it was."""
        fleet, memory, notes = bool(self.options.unit), self.memory, []
        readings, cells = _empty(self.clock, fleet, tuple(self.tags)).clone(), None
        if history is not None and (read := self._frames(history, memory, of_labs=False, with_targets=labs is None)):
            frames, reading, plain = read
            memory, rows = reading.memory, frames[0] if plain else merge(frames, reading)
            readings = self._readings(rows, reading, plain)
            if labs is None and (cells := filled_cells(frames, self.targets, reading)) is not None:
                cells = once_each(cells, reading)
            notes += reading.notes
        if labs is not None and (read := self._frames(labs, memory, of_labs=True, with_targets=True)):
            frames, reading, _ = read
            if reading.counted_rows:
                frames, reading.memory.rows = aligned_by_row(frames, readings), memory.rows
            memory = reading.memory
            if (cells := filled_cells(frames, self.targets, reading)) is not None:
                cells = once_each(cells, reading)
            notes += reading.notes
        results = _empty(self.clock, fleet, None).clone() if cells is None else in_report_order(cells, self.delays)
        self.memory = memory
        return Events(readings, results, list(dict.fromkeys(notes)))

    def _frames(
        self, source: Source, memory: Memory, *, of_labs: bool, with_targets: bool
    ) -> tuple[list[pl.DataFrame], Reading, bool] | None:
        """The source's frames, their reading, and whether they are plain; None if there is nothing in it."""
        sought = tuple(self.targets if of_labs else self.tags)
        wanted = (*sought, *self.targets) if with_targets and not of_labs else sought
        options = for_labs(self.options) if of_labs else self.options
        habits = self.labs if of_labs else self.history

        def start(options: ReadOptions, habits: Habits) -> Reading:
            return Reading(options, habits, memory.draft(), wanted, sought, self.by_row, of_labs, optional=ELSEWHERE)

        if (frame := read_quickly(source, self.clock, reading := start(options, habits))) is not None:
            return [frame], reading, True
        is_rows = as_rows(source) is not None
        try:
            frames, reading = read_either_way(
                source, lambda way: start(way, habits.model_copy(deep=True)), options.but(decimal=None)
            )
        except NoRows:
            if as_rows(source):
                raise InputError("The rows hold no values. Give each a time and at least one value.") from None
            if of_labs or is_rows or is_pandas(source) or isinstance(source, pl.DataFrame):
                return None
            raise
        if not any(name in frame.columns for frame in frames for name in sought):
            # A single row, or a piece of a long table, may well hold only tags that the sensor does not use.
            names = [name for name in reading.columns if name in habits.sentinels or name in wanted]
            if not ((names and (is_rows or reading.recorded)) or (is_rows and reading.recorded and not of_labs)):
                raise InputError(
                    f"The {'lab results have' if of_labs else 'data has'} none of the columns that the sensor needs: "
                    f"{listed(map(repr, sought))}. Found {listed(map(repr, reading.columns))}."
                )
        return [on_clock(f, self.clock, "the new data", "the data of the fit") for f in frames], reading, False

    def _readings(self, rows: pl.DataFrame, reading: Reading, plain: bool) -> pl.DataFrame:
        present = {column.name: column for column in rows.get_columns()}
        held = [name for name in self.history.held if name in self.tags]
        if absent := [name for name in self.tags if name not in present]:
            present |= {name: pl.Series(name, dtype=pl.Float64).extend_constant(None, rows.height) for name in absent}
            if missed := [repr(name) for name in absent if name not in held]:
                near = [repr(new) for name in absent if (new := find_name(name, reading.columns)) and new != name]
                cure = f" Rename {listed(near)} if that is the same, in the same unit." if near else ""
                reading.note(f"The data has no {listed(missed)}.{cure}")
        frame = pl.DataFrame([present[name] for name in (*KEYS[: 2 if self.options.unit else 1], *self.tags)])
        frame = hold_forward(frame, held, reading.memory.held)
        return frame if plain else without_nans(frame)
