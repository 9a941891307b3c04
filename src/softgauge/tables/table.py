"""The reader from end to end: sheets, layouts, numbers, one table."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations, product

import polars as pl

from softgauge.errors import InputError
from softgauge.tables.layouts import lay_out
from softgauge.tables.merging import decide_held, hold_forward, index_of, merge, tags_in, tags_of, without_nans
from softgauge.tables.names import KEYS, key, pair_names, split_measure, suggests
from softgauge.tables.options import ReadOptions
from softgauge.tables.reading import Reading, Sheet, counted, listed
from softgauge.tables.sources import Source, open_sheets
from softgauge.tables.times import AmbiguousDates
from softgauge.tables.values import Numbers, drop_sentinels
from softgauge.tables.writing import time_text
from softgauge.tables.zones import on_clock

DEFAULTS = ReadOptions.model_construct()
# Options that describe the form of particular files, and so may not suit the lab sheet or later data.
_FORM = ("encoding", "sheet", "separator", "header_row", "names", "layout", "tag_column", "value_column", "time_format")


class NoRows(InputError):
    """A source has column names at most."""


@dataclass(frozen=True, repr=False)
class Table:
    """A source as understood."""

    frame: pl.DataFrame  # time, [unit], and a Float64 column for each tag
    measures: dict[str, str]  # engineering units, by tag
    dropped: dict[str, str]  # why each other column was left out
    notes: list[str]

    def __repr__(self) -> str:
        return "\n".join([*self.notes, str(self.frame)])


def read_table(source: Source, options: ReadOptions = DEFAULTS) -> Table:
    """Read files, frames or rows into one table, sorted, with one row for each time and unit."""
    reading = Reading(options)
    frame = merge(read_frames(source, reading), reading)
    if reading.habits.reported:
        reading.dropped[reading.habits.reported] = "report times, which only fit and run use"
    decide_held(frame, reading)
    frame = without_nans(hold_forward(frame, reading.habits.held, reading.memory.held))
    measures = {name: reading.habits.measures[name] for name in frame.columns if name in reading.habits.measures}
    return Table(frame, measures, reading.dropped, [*reading.notes, summary(frame)])


def summary(frame: pl.DataFrame) -> str:
    text = f"Read {counted(frame.height, 'row')} of {counted(len(tags_of(frame)), 'tag')}"
    if "unit" in frame.columns:
        text += f" on {counted(frame['unit'].n_unique(), 'unit')}"
    if frame["time"].dtype == pl.Datetime:
        text += ", from {} to {}".format(*time_text(frame["time"].gather([0, -1])))
    return text + "."


def read_frames(source: Source, reading: Reading) -> list[pl.DataFrame]:
    """Frames of `time`, [`unit`], [`reported`] and numbers, on one clock and with one spelling of each tag."""
    frames: dict[int, list[pl.DataFrame]] = {}
    origins, waiting, known = [], {}, dict.fromkeys(reading.wanted or ())
    for number, sheet in enumerate(open_sheets(source, reading)):
        origins.append(sheet.origin)
        reading.columns.update(dict.fromkeys(sheet.frame.columns))
        if not sheet.frame.height or not any(column.count() for column in sheet.frame):
            reading.note("no rows of data.", sheet.origin)
            continue
        try:
            frames[number] = _read_sheet(sheet, reading, known)
        except AmbiguousDates:
            waiting[number] = sheet  # another file may show the order of day and month
    frames |= {number: _read_sheet(sheet, reading, known) for number, sheet in waiting.items()}
    parts = [(origins[number], frame) for number in sorted(frames) for frame in frames[number] if frame.height]
    if not parts:
        raise NoRows(f"There are no rows of data in {' or '.join(origins[:3])}: it is empty. Export it again.")
    result = [on_clock(frame, parts[0][1]["time"].dtype, origin, parts[0][0]) for origin, frame in parts]
    result = drop_sentinels(_side_by_side(result) if reading.counted_rows else result, reading)
    return result if reading.settled else _without_empty(result, origins[0], reading)


def _read_sheet(sheet: Sheet, reading: Reading, known: dict[str, None]) -> list[pl.DataFrame]:
    frames, result = lay_out(sheet, reading), []
    numbers = Numbers(sheet, frames, reading)
    for frame in frames:
        tags = tags_of(frame)
        spelling = pair_names(tuple(tags), tuple(known))
        columns = [frame[name] for name in KEYS if name in frame.columns]
        for own in tags:
            name = spelling.get(own, own)
            reading.columns[name] = None
            if own in reading.recorded:
                reading.recorded.add(name)
            if reading.settled and own not in spelling:
                continue
            _keep_measure(name, sheet.measures.get(own) or split_measure(own)[1], sheet, reading)
            if (column := numbers.read(frame[own], name)) is not None:
                columns.append(column)
                known[name] = None
        result.append(pl.DataFrame(columns))
        if not reading.settled and not reading.options.unit:
            _refuse_mixed_places(frame, result[-1], sheet, reading)
    return result


def _refuse_mixed_places(cells: pl.DataFrame, numbers: pl.DataFrame, sheet: Sheet, reading: Reading) -> None:
    """A lab lists its influent and effluent samples together. Such results are no one series."""
    places = [name for name in cells.columns if name not in numbers.columns and suggests(name, "place")]
    for place, target in product(places, pair_names(reading.sought, tuple(tags_of(numbers))).values()):
        rows = pl.DataFrame({"time": cells["time"], "place": cells[place], "value": numbers[target].fill_nan(None)})
        value, time = pl.col("value"), pl.col("time")
        groups = (
            rows.drop_nulls()
            .group_by("place")
            .agg(pl.len(), low=value.quantile(0.2), high=value.quantile(0.8), first=time.min(), last=time.max())
        )
        common = groups.filter(pl.col("len") >= 8).sort("high", "low").head(50)
        for one, other in combinations(common.rows(named=True), 2):
            if one["high"] < other["low"] and one["first"] < other["last"] and other["first"] < one["last"]:
                raise InputError(
                    f"{sheet.origin} mixes results of {target!r} from {one['place']!r} and {other['place']!r}, which "
                    f"differ widely. Keep only the rows of one {place!r}, or give --unit if the history has them too."
                )


def _keep_measure(name: str, measure: str | None, sheet: Sheet, reading: Reading) -> None:
    if not measure:
        return
    before = reading.habits.measures.setdefault(name, measure)
    if key(before).replace("deg", "").lstrip("°") != key(measure).replace("deg", "").lstrip("°"):
        raise InputError(
            f"{name!r} is in {measure} in {sheet.origin}, but was in {before} before. Convert it to {before}."
        )


def _side_by_side(frames: list[pl.DataFrame]) -> list[pl.DataFrame]:
    """Files without times follow one another, unless they have equally many rows of different tags."""
    tags = [name for frame in frames for name in tags_of(frame)]
    if len(set(tags)) < len(tags) or len({frame.height for frame in frames}) > 1:
        return frames
    return [frame.with_columns(frames[0].select(index_of(frame))) for frame in frames]


def _without_empty(frames: list[pl.DataFrame], origin: str, reading: Reading) -> list[pl.DataFrame]:
    def has_values(column: pl.Series) -> bool:
        return bool(column.head(100).is_not_nan().any() or column.is_not_nan().any())

    filled = {name for frame in frames for name in tags_of(frame) if has_values(frame[name])}
    empty = [name for frame in frames for name in tags_of(frame) if name not in filled]
    reading.dropped = {
        n: why for n, why in (dict.fromkeys(empty, "no values") | reading.dropped).items() if n not in filled
    }
    if not filled:
        sought = f", so no results of {listed(map(repr, reading.sought))}" if reading.sought else ""
        raise InputError(
            f"Found no column of numbers in {origin}{sought}. "
            "If it has some, check --separator, --header-row and --encoding."
        )
    return [frame.drop(empty, strict=False) for frame in frames]


def read_either_way(
    source: Source, start: Callable[[ReadOptions], Reading], options: ReadOptions
) -> tuple[list[pl.DataFrame], Reading]:
    """Read with options that were meant for other files; if that misses columns that are sought, also without."""
    plain = options.but(**dict.fromkeys(_FORM))
    outcomes, failure = [], None
    for way in [options] if plain == options else [options, plain]:
        reading = start(way)
        try:
            frames = read_frames(source, reading)
        except InputError as error:
            failure = failure or error
            continue
        found = len(pair_names(reading.sought, tags_in(frames)))
        outcomes.append((found, frames, reading))
        if found == len(reading.sought):
            break
    if failure and not any(found or not reading.sought for found, _, _ in outcomes):
        raise failure
    return max(outcomes, key=lambda outcome: outcome[0])[1:]
