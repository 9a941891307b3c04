"""A history and its lab sheets, split into readings and results."""

from dataclasses import dataclass

import polars as pl

from softgauge.errors import InputError, unknown
from softgauge.tables.clock import is_midnight
from softgauge.tables.feed import ELSEWHERE, Feed, aligned_by_row, for_labs
from softgauge.tables.merging import decide_held, hold_forward, index_of, merge, tags_of, without_nans
from softgauge.tables.names import find_name, match_name, pair_names
from softgauge.tables.options import ReadOptions
from softgauge.tables.reading import Habits, Reading, listed
from softgauge.tables.results import (
    decide_carried,
    decide_delays,
    filled_cells,
    find_lab_columns,
    in_report_order,
    once_each,
    typical_step,
)
from softgauge.tables.sources import Source
from softgauge.tables.table import DEFAULTS, read_either_way, read_frames, summary
from softgauge.tables.times import DAY
from softgauge.tables.zones import on_clock, zone_of


@dataclass(frozen=True)
class Plant:
    """All that a sensor is fitted on."""

    readings: pl.DataFrame  # time, [unit], and a Float64 column for each tag; never a target
    results: pl.DataFrame  # time (sampled), reported, [unit], target, value; in order of report
    targets: list[str]
    measures: dict[str, str]  # engineering units, by tag or target
    dropped: dict[str, str]  # why each other column of the history was left out
    notes: list[str]
    lab_columns: dict[str, str]  # tags that evidently come from the lab, each with the evidence
    feed: Feed  # reads the data that follows


def read_plant(history: Source, labs: Source, targets: list[str] | str, options: ReadOptions = DEFAULTS) -> Plant:
    """Read what a sensor is fitted on. Without `labs`, the filled cells of the targets' columns are the results."""
    asked = (targets,) if isinstance(targets, str) else tuple(targets)
    if not asked:
        raise InputError("Name the lab value to estimate with --target.")
    past = Reading(
        options, sought=asked if labs is None else (), optional=frozenset(() if labs is None else ("time", "reported"))
    )
    frames = read_frames(history, past)
    sheets, lab = (frames, past) if labs is None else read_labs(labs, asked, frames, past)
    names = list(dict.fromkeys(_match_target(name, sheets, lab, labs is None) for name in asked))

    copies = dict(pair_names(_tags(frames), tuple(names)))
    copies |= {own: name for name, own in pair_names(tuple(names), _tags(frames)).items()}
    rows = merge([frame.drop(list(copies), strict=False) for frame in frames], past)
    if not tags_of(rows):
        raise InputError(f"The history has no column of numbers besides {listed(map(repr, names))}. Add the inputs.")
    step = typical_step(rows)
    if lab is not past and lab.counted_rows:
        sheets = aligned_by_row(sheets, rows)

    cells = filled_cells(sheets, names, lab)
    assert cells is not None
    decide_carried(cells, step, lab)
    cells = once_each(cells, lab)
    delays = decide_delays(cells, names, step, lab)
    results = in_report_order(cells, delays)
    check_units(results, rows)
    if results["time"].dtype == pl.Datetime and (step or DAY) < DAY / 2 and is_midnight(results["time"]).all():
        lab.note("Every sample counts as taken at midnight. If that is not so, give the results their times of day.")
    if lab is not past and copies:
        past.dropped |= dict.fromkeys(copies, "a copy of the target, whose results come from the lab sheet")
        _learn_copies(frames, copies, step, past)

    in_sheet = set() if lab is past else set(pair_names(tuple(tags_of(rows)), _tags(sheets)))
    lab_columns = find_lab_columns(rows, results, in_sheet, same_table=lab is past)
    past.sought = tuple(names)
    decide_held(rows, past)
    readings = without_nans(hold_forward(rows, past.habits.held, past.memory.held))
    past.memory.carried |= lab.memory.carried
    feed = Feed(
        options=options,
        tags=tags_of(readings),
        targets=names,
        delays=delays,
        by_row=readings["time"].dtype == pl.Int64,
        zone=zone_of(readings["time"]),
        history=past.habits,
        labs=lab.habits.model_copy(update={"carried": []} if lab is past else {}, deep=True),
        memory=past.memory,
    )
    measures = {name: past.habits.measures[name] for name in feed.tags if name in past.habits.measures}
    measures |= {name: lab.habits.measures[name] for name in names if name in lab.habits.measures}
    notes = [*past.notes, summary(readings), *([] if lab is past else lab.notes)]
    return Plant(readings, results, names, measures, past.dropped, list(dict.fromkeys(notes)), lab_columns, feed)


def _tags(frames: list[pl.DataFrame]) -> tuple[str, ...]:
    return tuple({name: None for frame in frames for name in tags_of(frame)})


def read_labs(
    labs: Source, targets: tuple[str, ...], frames: list[pl.DataFrame], past: Reading
) -> tuple[list[pl.DataFrame], Reading]:
    """The lab sheets on the history's clock. The history's ways settle what the sheets leave open."""
    options, clock = past.options, frames[0]["time"].dtype
    times = pl.concat([frame["time"] for frame in frames]).to_physical()

    def start(way: ReadOptions) -> Reading:
        habits = Habits(date_order=past.habits.date_order, decimal=options.decimal or past.habits.decimal)
        span: tuple[int, int] = (times.min(), times.max())  # type: ignore[assignment]
        return Reading(
            way, habits, sought=targets, by_row=clock == pl.Int64, of_labs=True, span=span, optional=ELSEWHERE
        )

    sheets, lab = read_either_way(labs, start, for_labs(options))
    if options.time and "time" not in past.found | lab.found:
        raise unknown("column", options.time, past.columns | lab.columns)
    if options.reported and not lab.habits.reported:
        raise unknown("column in the lab results named", options.reported, lab.columns)
    return [on_clock(sheet, clock, "the lab results", "the history") for sheet in sheets], lab


def _match_target(name: str, sheets: list[pl.DataFrame], lab: Reading, in_history: bool) -> str:
    if not find_name(name, _tags(sheets)) and (dropped := find_name(name, lab.dropped)):
        raise InputError(
            f"The target {dropped!r} has no results to learn from: {lab.dropped[dropped]}. Check that column."
        )
    try:
        return match_name(name, _tags(sheets), "column" if in_history else "column in the lab results named")
    except InputError as error:
        raise InputError(
            f"{error} If the results are in a file of their own, give it with --lab." if in_history else str(error)
        ) from None


def check_units(results: pl.DataFrame, rows: pl.DataFrame) -> None:
    """Refuse results of which none is for a unit of the history."""
    if len(index_of(rows)) == 2 and not results["unit"].is_in(rows["unit"].unique().implode()).any():
        ours, theirs = (listed(map(repr, frame["unit"].unique(maintain_order=True)), 3) for frame in (rows, results))
        raise InputError(
            f"The lab results are for the units {theirs}, but the history has {ours}. Name them alike in both."
        )


def _learn_copies(frames: list[pl.DataFrame], copies: dict[str, str], step: int | None, past: Reading) -> None:
    """Later rows may bring results in the history's copy of a target, so learn how that copy is kept."""
    aside = Reading(past.options, past.habits, past.memory)
    renamed = [frame.rename(copies, strict=False) for frame in frames]
    if (cells := filled_cells(renamed, list(dict.fromkeys(copies.values())), aside)) is not None:
        decide_carried(cells, step, aside)
        once_each(cells, aside)
    past.habits.sentinels |= {name: past.habits.sentinels.get(own, []) for own, name in copies.items()}
