"""Which columns say when a row was measured, on which unit, and when it was reported."""

import re
from dataclasses import dataclass, field
from datetime import timedelta

import polars as pl

from softgauge.errors import InputError
from softgauge.tables.cells import is_time, parse_time_of_day
from softgauge.tables.names import TOTAL_LABEL, find_name, key, match_name, names_time, says_only, suggests
from softgauge.tables.reading import Reading, Sheet, counted, sample, split_list
from softgauge.tables.times import as_counts, count_kind, read_times
from softgauge.tables.writing import FORMULA
from softgauge.tables.zones import in_zone, on_clock

_PARTS = (
    ("year", "yyyy", "yr", "jahr", "年"),
    ("month", "mm", "mo", "monat", "月"),
    ("day", "dd", "tag", "日"),
    ("hour", "hh", "hr", "stunde", "时", "小时"),
    ("minute", "min", "分"),
    ("second", "sec", "秒"),
)


@dataclass
class Roles:
    """The columns of a sheet that hold no values."""

    time: list[str] = field(default_factory=list)  # none, one, a date and a time of day, or year, month, day ...
    reported: list[str] = field(default_factory=list)
    unit: str | None = None
    clocks: list[str] = field(default_factory=list)  # every column of times

    @property
    def columns(self) -> set[str]:
        return {*self.time, *self.reported, *self.clocks, *filter(None, [self.unit])}


def find_roles(sheet: Sheet, reading: Reading) -> Roles:
    frame, options = sheet.frame, reading.options
    clocks = [column.name for column in frame if _holds_times(column)]
    roles = Roles(unit=reading.column("unit", sheet), clocks=clocks)
    reported = reading.column("reported", sheet)
    if not reported and not options.reported and not options.lab_delay and len(clocks) > 1:
        reported = next((name for name in clocks if suggests(name, "reported")), None)
        reported = reported if not options.time or reported != find_name(options.time, clocks) else None
    if not reported and reading.habits.reported:
        reported = find_name(reading.habits.reported, frame.columns) or find_name("reported", frame.columns)
    free = [name for name in frame.columns if name not in (reported, roles.unit)]
    roles.time = _time_columns(sheet, free, clocks, reading)
    if reported:
        roles.reported = _with_time_of_day(reported, frame, [name for name in free if name not in roles.time], True)
    if not reading.settled:
        reading.habits.time, reading.habits.reported = roles.time, reported or reading.habits.reported
    return roles


def _holds_times(column: pl.Series) -> bool:
    if column.dtype == pl.Date or column.dtype == pl.Datetime:
        return True
    if (names_time(column.name) or key(column.name) == "reported") and (counts := as_counts(column)) is not None:
        return count_kind(counts) is not None
    some = sample(column, 12) if column.dtype == pl.String else []
    some = [cell for cell in some if re.search(r"\d", cell)]
    return bool(some) and 2 * sum(map(is_time, some)) >= len(some) and 4 * len(some) >= len(sample(column, 12))


def _time_columns(sheet: Sheet, free: list[str], clocks: list[str], reading: Reading) -> list[str]:
    frame, asked = sheet.frame, reading.options.time
    if asked and key(asked) == "none":
        reading.found.add("time")
        return []
    if asked:
        names = [asked] if find_name(asked, free) else split_list(asked)
        if "time" not in reading.optional or all(find_name(name, free) for name in names):
            reading.found.add("time")
            names = [match_name(name, free, f"column in {sheet.origin} named") for name in names]
            return _date_and_time(names[0], frame, free, clocks) if len(names) == 1 else names
    before = [found for name in reading.habits.time if reading.settled and (found := find_name(name, free))]
    if before and len(before) == len(reading.habits.time):
        return before
    clocks = [name for name in clocks if name in free]
    named = [name for name in free if names_time(name) and frame[name].null_count() < frame.height]
    if reading.by_row:
        clocks, named = clocks if reading.of_labs else [], [n for n in named if as_counts(frame[n]) is not None]
    if clocks:
        spelt = {name: as_counts(frame[name]) is None for name in clocks}
        best = max(clocks, key=lambda name: (name == "time", suggests(name, "sampled"), spelt[name], names_time(name)))
        return _with_time_of_day(best, frame, free)
    parts = [next((name for name in free if key(name) in spellings), "") for spellings in _PARTS]
    if all(parts[:3]) and not reading.by_row:
        return parts[: [*parts, ""].index("")]
    for name in named:
        counts = as_counts(frame[name])
        if counts is None or (counts.drop_nulls() % 1 == 0).all():
            return [name]
    return []


def _date_and_time(name: str, frame: pl.DataFrame, free: list[str], clocks: list[str]) -> list[str]:
    """The column that the user named, with its other half if it is only a date or only a time of day."""
    dates = [other for other in clocks if other != name and _with_time_of_day(other, frame, free) == [other, name]]
    return [dates[0], name] if dates else _with_time_of_day(name, frame, free)


def _is_date_only(column: pl.Series) -> bool:
    if column.dtype == pl.String and as_counts(column) is None:
        return not any(re.search(r"\d[:时]|\d{4}[ T]\d", cell) for cell in sample(column, 50))
    return column.dtype == pl.Date


def _with_time_of_day(date: str, frame: pl.DataFrame, free: list[str], beside: bool = False) -> list[str]:
    """A column of dates with the nearest column that holds times of day, if there is one."""
    column, place = frame[date], frame.columns.index(date)
    if column.dtype == pl.Datetime:
        whole_days = (column.dt.truncate("1d") == column).all()
    elif (counts := as_counts(column)) is not None:
        whole_days = count_kind(counts) in ("excel", "%Y%m%d") and (counts % 1 == 0).all()
    else:
        whole_days = _is_date_only(column) or all(re.search(r" 0?0:00(:00)?$", cell) for cell in sample(column, 50))
    if not whole_days:
        return [date]
    distance = {name: abs(c - place - 0.1) for c, name in enumerate(frame.columns)}
    for name in sorted(set(free) - {date}, key=distance.__getitem__)[: 1 if beside else None]:
        some = [str(cell).strip() for cell in sample(frame[name], 12)]
        named = (names_time(name) and not beside) or key(name) in _PARTS[3]
        times = [cell for cell in some if (named or re.search(r":|\.\d\d\.|[aApP][mM]", cell))]
        if some and 2 * sum(_of_day(cell) is not None for cell in times) > len(some):
            minutes = [other for other in free if key(other) in _PARTS[4] and key(name) in _PARTS[3]]
            return [date, name, *minutes[:1]]
    return [date]


def _of_day(cell: str) -> timedelta | None:
    if re.fullmatch(r"0[.,]\d{3,}|0[.,]5|0[.,][27]5", cell):  # a spreadsheet's fraction of a day
        return timedelta(seconds=round(float(cell.replace(",", ".")) * 86400))
    cell = cell.removesuffix(".0")
    return parse_time_of_day(re.sub(r"^(\d\d?)(\d\d)$", r"\1:\2", cell) if len(cell) > 2 else cell)


def _read_clock(names: list[str], sheet: Sheet, roles: Roles, reading: Reading) -> pl.Series:
    first, *rest = (sheet.frame[name] for name in names)
    counts = as_counts(first)
    if len(rest) >= 2 and counts is not None and count_kind(counts) is None:  # year, month, day ...
        year, month, day = (c.cast(pl.String).str.strip_chars().str.strip_suffix(".0") for c in (first, *rest[:2]))
        first, rest = (year.str.replace(r"^(\d\d)$", "20${1}") + "-" + month + "-" + day), rest[2:]
    elif not rest and counts is not None and not reading.options.time_format:
        if reading.by_row or (reading.by_row is None and count_kind(counts) is None):
            return counts.set((counts % 1 != 0).fill_null(False), None).cast(pl.Int64, strict=False)
    witnesses = tuple(sheet.frame[name] for name in roles.clocks if name not in names) if not reading.settled else ()
    if not rest:
        return read_times(first, sheet.origin, reading, witnesses)
    text = rest[0].cast(pl.String).str.strip_chars()
    spans = {cell: span for cell in text.drop_nulls().unique() if (span := _of_day(cell)) is not None}
    of_day = text.replace_strict(list(spans), pl.Series(list(spans.values()), dtype=pl.Duration("us")), default=None)
    for column, micro in zip(rest[1:], (60e6, 1e6), strict=False):
        of_day += (column.cast(pl.Float64, strict=False) * micro).cast(pl.Int64, strict=False).cast(pl.Duration("us"))
    if sheet.kind == "file":
        first = first.forward_fill()  # a date may be written only on the first row of its day
    return read_times(first, sheet.origin, reading, witnesses, of_day)


def _mend_midnight(times: pl.Series, spelling: pl.Series, sheet: Sheet, reading: Reading) -> pl.Series:
    """Some loggers end each day with 00:00 under that day's date."""
    if times.dtype != pl.Datetime or (reading.settled and not reading.habits.late_midnight):
        return times
    if not reading.settled and times.is_sorted():
        return times
    midnight = (times.dt.truncate("1d") == times).fill_null(False)
    later = (times.to_physical() + midnight.cast(pl.Int64) * 86_400_000_000).cast(times.dtype)
    iso = spelling.dtype != pl.String or all(re.match(r"\d{4}-", cell) for cell in sample(spelling, 5))
    if reading.settled and not iso:
        return later
    if reading.settled and sheet.kind != "file":
        return times
    steps = later.to_physical().diff()
    step = steps.filter(~midnight & (steps > 0)).median()
    ends_day = steps.filter(midnight & (steps != 0)).is_between(1, 1.5 * (step or 0))  # type: ignore[operator]
    if not len(ends_day) or ends_day.mean() < 0.9 or (steps < 0).sum() > 0.05 * len(steps):  # type: ignore[operator]
        return times
    reading.habits.late_midnight = True
    reading.note("Midnight carries the date of the day that it ends, so it was moved to the next day.")
    return later


def _units(column: pl.Series) -> pl.Series:
    text = column.cast(pl.String).str.strip_chars().str.replace(r"^(-?\d+)\.0$", "${1}")
    return text.str.replace(f"^'({FORMULA})", "${1}").replace("", None).alias("unit")


def read_keys(sheet: Sheet, roles: Roles, reading: Reading, tags: pl.Series | None = None) -> pl.DataFrame:
    """`time`, `unit` and `reported` for each row. The time is null in rows that are to be left out."""
    frame = sheet.frame
    keys = pl.DataFrame([_units(frame[roles.unit])] if roles.unit else [])
    void = None  # rows that are known to hold no readings
    if roles.unit:
        void = keys["unit"].is_null() | keys["unit"].str.contains(TOTAL_LABEL)
        if sheet.kind == "rows" and keys["unit"].has_nulls():
            raise InputError(f"There is no {roles.unit!r} in {sheet.where(void.arg_true()[0])}. Every row needs one.")
    if roles.time:
        times = _read_clock(roles.time, sheet, roles, reading)
        _check_times(times, sheet, roles.time, reading)
        times = _mend_midnight(times, frame[roles.time[0]], sheet, reading)
        if reading.options.timezone:
            labels = [*keys, *([] if tags is None else [tags.cast(pl.String)])]
            series = pl.select(pl.concat_str(labels, separator="|")).to_series() if labels else None
            series = pl.repeat("", len(times), eager=True) if series is None else series
            times = in_zone(times, sheet.origin, reading, None if reading.of_labs else series)
        if void is not None and void.any():
            times = times.set(void, None)
        reading.note(f"Took the time from {' and '.join(map(repr, roles.time))}; --time overrides.")
    else:
        times = _count_rows(sheet, keys, void, reading)
    keys = pl.DataFrame([times.alias("time"), *keys])
    if not roles.reported:
        return keys
    reported = _read_clock(roles.reported, sheet, roles, reading)
    cells = frame[roles.reported[0]]
    written = cells.cast(pl.String).str.contains(r"\S" if sheet.kind == "rows" else r"\d")
    if len(unread := (reported.is_null() & times.is_not_null() & written).arg_true()):
        raise InputError(
            f"Cannot read the report time {cells[unread[0]]!r} in {sheet.where(unread[0])}. Mend that cell."
        )
    if reported.null_count() == len(reported):
        return keys
    dated = [len(names) == 1 and _is_date_only(frame[names[0]]) for names in (roles.time, roles.reported)]
    if dated == [False, True]:
        reading.note(f"{cells.name!r} has no times of day, so results count as reported at the end of the day.")
        reported += timedelta(days=1)
    keys = keys.with_columns(in_zone(reported, sheet.origin, reading).alias("reported"))
    return on_clock(keys, times.dtype, f"the column {cells.name!r}", "the sample times")


def _check_times(times: pl.Series, sheet: Sheet, names: list[str], reading: Reading) -> None:
    """A few rows without a time are totals or slips. Many mean that the column was not understood."""
    if not times.has_nulls():
        return
    cells = sheet.frame.select(pl.concat_str(names, separator=" ", ignore_nulls=True)).to_series()
    unread = times.is_null() if sheet.kind == "rows" else times.is_null() & cells.str.contains(r"^\W*\d")
    good = len(times) - times.null_count()
    if good and unread.sum() <= (0 if sheet.kind == "rows" else max(1, good / 10)):
        return
    row = (unread if unread.any() else cells != "").arg_max() or 0
    if not cells[row]:
        raise InputError(f"There is no time in {sheet.where(row)}. Every row needs one in {names[0]!r}.")
    cure = "Write it like 2026-03-12 08:00:00"
    if not reading.settled:
        cure += ", give its format with --time-format, or name another column with --time ('none' for row order)"
    raise InputError(f"Cannot read the time {cells[row][:80]!r} in {sheet.where(row)}. {cure}.")


def _count_rows(sheet: Sheet, keys: pl.DataFrame, void: pl.Series | None, reading: Reading) -> pl.Series:
    """Row numbers, counted for each unit, that carry on from the rows read before."""
    if reading.by_row is False:
        wanted = repr(reading.habits.time[0]) if reading.habits.time else "one"
        raise InputError(f"There is no column of times in {sheet.origin}. Add {wanted}, like 2026-03-12 08:00:00.")
    frame = sheet.frame
    skip = pl.repeat(False, pl.len()) if void is None else pl.lit(void)
    if sheet.kind == "file":
        first = pl.first().cast(pl.String).str.strip_chars()
        blank = pl.all_horizontal(pl.exclude(frame.columns[0]).is_null(), first.fill_null("") == "")
        remark = (
            first.str.contains(r"^(?:# |#.?[a-z]|//|```)")
            | first.str.contains(TOTAL_LABEL)
            | (first == frame.columns[0])
        )
        skip = skip | blank | remark.fill_null(False)
    units = keys["unit"] if keys.width else pl.repeat("", frame.height, eager=True)
    rows = frame.select(keep=~skip).with_columns(unit=units)
    start = pl.col("unit").replace_strict(reading.memory.rows, default=0, return_dtype=pl.Int64)
    number = pl.col("keep").cast(pl.Int64).cum_sum().over("unit") - 1 + (start if reading.memory.rows else 0)
    for unit, count in rows.filter("keep").group_by("unit", maintain_order=True).len().rows():
        reading.memory.rows[unit] = reading.memory.rows.get(unit, 0) + count
    reading.counted_rows = True
    reading.note("Found no column of times, so the order of the rows is the clock; --time names one.")
    return rows.select(pl.when("keep").then(number)).to_series()


def leave_out_rows(sheet: Sheet, keys: pl.DataFrame, values: list[pl.Series], reading: Reading) -> None:
    """Account for the values in rows that have no time."""
    lost = keys["time"].is_null()
    filled = pl.DataFrame(values).filter(lost).select(pl.all().is_not_null())
    rows = lost.arg_true().filter(filled.select(pl.any_horizontal(pl.all())).to_series()) if values else []
    if len(rows):
        reading.note(
            f"Skipped {counted(len(rows), 'row')} with no time or unit, or with totals, from {sheet.where(rows[0])}."
        )
        for column in filled:
            reading.drop("in skipped rows", column.name, int(column.sum()))


def is_counter(column: pl.Series, sheet: Sheet) -> bool:
    """Whether the column only numbers the rows."""
    if not (column.name in sheet.unnamed or column.name == "#" or says_only(column.name, "counter")):
        return False
    counts = as_counts(column)
    return counts is not None and counts.count() > 2 and bool((counts.drop_nulls().diff().drop_nulls() == 1).all())
