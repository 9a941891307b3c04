"""A history and its lab sheets as read: on one clock, and ready to give any column as readings or as results."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from softgauge.errors import InputError, unknown
from softgauge.tables.feed import ELSEWHERE, aligned_by_row, for_labs
from softgauge.tables.merging import decide_held, hold_forward, merge, tags_in, tags_of, without_nans
from softgauge.tables.names import KEYS, find_name, pair_names
from softgauge.tables.options import ReadOptions
from softgauge.tables.reading import Habits, Reading, counted, listed
from softgauge.tables.results import (
    decide_carried,
    decide_delays,
    filled_cells,
    in_report_order,
    once_each,
    typical_step,
)
from softgauge.tables.sources import Source
from softgauge.tables.table import DEFAULTS, read_either_way, read_frames
from softgauge.tables.zones import on_clock


class Results(NamedTuple):
    frame: pl.DataFrame  # time (sampled), reported, [unit], target, value; in order of report
    delays: dict[str, int]  # by target, for a result with no report time; in microseconds or rows
    stated: bool  # whether the files or the options gave report times, which are otherwise assumed


class PlantFiles:
    """The files of a plant. `targets`, if they are known by now, tell the right sheet and are kept out of the rows."""

    def __init__(
        self, history: Source, labs: Source = None, options: ReadOptions = DEFAULTS, targets: Sequence[str] = ()
    ) -> None:
        asked, self.has_labs = tuple(map(str, targets)), labs is not None
        optional = frozenset(("time", "reported") if self.has_labs else ())
        self.past = Reading(options, sought=() if self.has_labs else asked, optional=optional)
        self.frames = read_frames(history, self.past)
        self.sheets, self.lab = self._read_labs(labs, asked) if self.has_labs else (self.frames, self.past)
        self.targets = list(dict.fromkeys(map(self._match_target, asked)))
        self.past.sought = tuple(self.targets)
        tags, names = tags_in(self.frames), self.past.sought
        self.copies = pair_names(tags, names) | {own: name for name, own in pair_names(names, tags).items()}
        self.rows = merge([frame.drop(list(self.copies), strict=False) for frame in self.frames], self.past)
        self.step = typical_step(self.rows)
        if self.has_labs and self.lab.counted_rows:
            self.sheets = aligned_by_row(self.sheets, self.rows)

    @property
    def in_labs(self) -> tuple[str, ...]:
        """The columns of the lab sheets."""
        return tags_in(self.sheets) if self.has_labs else ()

    @property
    def twins(self) -> dict[str, str]:
        """The history's columns that the lab sheets have too, each with its name there."""
        return dict(pair_names(tuple(tags_of(self.rows)), self.in_labs))

    @property
    def columns(self) -> list[str]:
        """Every column of numbers, once."""
        twins = self.twins
        return list(dict.fromkeys([*(twins.get(name, name) for name in tags_of(self.rows)), *self.in_labs]))

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys([*self.past.notes, *self.lab.notes]))

    def readings(self, hold: bool = True) -> pl.DataFrame:
        """The history, with a row for each time and unit. `hold` fills the gaps of tags that are stored on change."""
        if hold:
            decide_held(self.rows, self.past)
        return without_nans(hold_forward(self.rows, self.past.habits.held, self.past.memory.held))

    def results(self, names: list[str]) -> Results:
        """These columns as lab results: from the lab sheets if they are there, else from the history."""
        frames, reading = (self.sheets, self.lab) if set(names) <= set(self.in_labs) else (self.frames, self.past)
        cells = filled_cells(frames, names, reading)
        assert cells is not None
        decide_carried(cells, self.step, reading)
        cells = once_each(cells, reading)
        delays = decide_delays(cells, names, self.step, reading)
        if "unit" in cells.columns:
            self._check_units(cells["unit"])
        stated = bool(reading.options.lab_delay) or cells["reported"].count() > 0
        return Results(in_report_order(cells, delays), delays, stated)

    def _read_labs(self, labs: Source, targets: tuple[str, ...]) -> tuple[list[pl.DataFrame], Reading]:
        """The lab sheets on the history's clock. The history's ways settle what the sheets leave open."""
        past, options, clock = self.past, self.past.options, self.frames[0]["time"].dtype
        times = pl.concat([frame["time"] for frame in self.frames]).to_physical()
        span: tuple[int, int] = (times.min(), times.max())  # type: ignore[assignment]

        def start(way: ReadOptions) -> Reading:
            habits = Habits(**past.habits.model_dump(include={"units", "date_order", "decimal", "separator"}))
            habits.decimal = options.decimal or habits.decimal
            return Reading(
                way, habits, sought=targets, by_row=clock == pl.Int64, of_labs=True, span=span, optional=ELSEWHERE
            )

        sheets, lab = read_either_way(labs, start, for_labs(options))
        if options.time and "time" not in past.found | lab.found:
            raise unknown("column", options.time, past.columns | lab.columns)
        if options.reported and not lab.habits.reported:
            raise unknown("column in the lab results named", options.reported, lab.columns)
        return [on_clock(sheet, clock, "the lab results", "the history") for sheet in sheets], lab

    def _match_target(self, name: str) -> str:
        tags, lab = tags_in(self.sheets), self.lab
        if found := find_name(name, tags) or (name in KEYS and find_name(f"{name}_2", tags)):
            return found
        if dropped := find_name(name, lab.dropped):
            raise InputError(
                f"The target {dropped!r} has no results to learn from: {lab.dropped[dropped]}. Check that column."
            )
        if self.has_labs:
            raise unknown("column in the lab results named", name, tags)
        if lab.habits.positions[:1] == ["column_1"]:
            raise InputError(
                f"There is no column {name!r}. The file has no header, so its columns are called column_1 to "
                f"{lab.habits.positions[-1]}. Use one of those, or name them all with --names A,B."
            )
        raise InputError(
            f"{unknown('column', name, tags)} If the results are in a file of their own, give it with --lab."
        )

    def _check_units(self, units: pl.Series) -> None:
        """Remark on results for units that the history lacks, and refuse them if there are no others."""
        known = self.rows["unit"].unique(maintain_order=True)
        if (strangers := units.filter(~units.is_in(known.implode()))).is_empty():
            return
        ours, theirs = (listed(map(repr, names.unique(maintain_order=True)), 3) for names in (known, strangers))
        if len(strangers) == len(units):
            raise InputError(
                f"The lab results are for the units {theirs}, but the history has {ours}. Name them alike in both."
            )
        self.lab.note(f"The history has no unit {theirs}, for which the lab has {counted(len(strangers), 'result')}.")
