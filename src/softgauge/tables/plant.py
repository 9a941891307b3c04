"""A history and its lab sheets, split into readings and results."""

from dataclasses import dataclass

import polars as pl

from softgauge.errors import InputError
from softgauge.tables.clock import is_midnight
from softgauge.tables.feed import Feed
from softgauge.tables.files import PlantFiles
from softgauge.tables.merging import tags_of
from softgauge.tables.names import pair_names
from softgauge.tables.options import ReadOptions
from softgauge.tables.reading import Reading, listed
from softgauge.tables.results import decide_carried, filled_cells, find_lab_columns, once_each
from softgauge.tables.sources import Source
from softgauge.tables.table import DEFAULTS, summary
from softgauge.tables.times import DAY
from softgauge.tables.zones import zone_of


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
    files = PlantFiles(history, labs, options, asked)
    past, lab, names, rows, step = files.past, files.lab, files.targets, files.rows, files.step
    if not tags_of(rows):
        raise InputError(f"The history has no column of numbers besides {listed(map(repr, names))}. Add the inputs.")
    results, delays, _ = files.results(names)
    if results["time"].dtype == pl.Datetime and (step or DAY) < DAY / 2 and is_midnight(results["time"]).all():
        lab.note("Every sample counts as taken at midnight. If that is not so, give the results their times of day.")
    if files.has_labs and files.copies:
        past.dropped |= dict.fromkeys(files.copies, "a copy of the target, whose results come from the lab sheet")
        _learn_copies(files.frames, files.copies, step, past)

    in_sheet = set(pair_names(tuple(tags_of(rows)), files.in_labs))
    lab_columns = find_lab_columns(rows, results, in_sheet, same_table=not files.has_labs)
    readings = files.readings()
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


def _learn_copies(frames: list[pl.DataFrame], copies: dict[str, str], step: int | None, past: Reading) -> None:
    """Later rows may bring results in the history's copy of a target, so learn how that copy is kept."""
    aside = Reading(past.options, past.habits, past.memory)
    renamed = [frame.rename(copies, strict=False) for frame in frames]
    if (cells := filled_cells(renamed, list(dict.fromkeys(copies.values())), aside)) is not None:
        decide_carried(cells, step, aside)
        once_each(cells, aside)
    past.habits.sentinels |= {name: past.habits.sentinels.get(own, []) for own, name in copies.items()}
