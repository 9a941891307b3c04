"""The time, unit and report time of each row."""

import re
from dataclasses import replace
from datetime import timedelta

import polars as pl

from softgauge.errors import InputError
from softgauge.tables.names import TOTAL_LABEL, respell_units
from softgauge.tables.reading import Reading, Sheet, counted, listed, sample
from softgauge.tables.roles import TIME_OF_DAY, Roles, holds_times_of_day, is_date_only, since_midnight
from softgauge.tables.times import DAY, as_counts, count_kind, read_times
from softgauge.tables.writing import FORMULA
from softgauge.tables.zones import in_zone, on_clock, zone_of


def _counts_rows(counts: pl.Series, reading: Reading) -> bool:
    if reading.by_row is None:
        return not reading.options.time_format and count_kind(counts) is None
    return reading.by_row


def _as_headed(times: pl.Series, name: str) -> pl.Series:
    """Times in a column that is headed UTC are in UTC."""
    stated = times.dtype == pl.Datetime("us") and not zone_of(times) and re.search(r"(?i)(?:utc|gmt)\W?$", name)
    return times.dt.replace_time_zone("UTC") if stated else times


def _unmerged(frame: pl.DataFrame, labels: list[str]) -> pl.DataFrame:
    """A sheet may write a date or a unit only once for a block of rows, as merged cells do."""
    rows = frame.select(pl.any_horizontal(pl.col(labels).is_not_null()).sum()).item()
    return frame.with_columns(pl.col(name).forward_fill() for name in labels if frame[name].count() <= 0.6 * rows)


def _of_day(cells: pl.Series) -> pl.Series:
    text = cells.cast(pl.String).str.strip_chars()
    spans = {cell: span for cell in text.drop_nulls().unique() if (span := since_midnight(cell)) is not None}
    return text.replace_strict(list(spans), pl.Series(list(spans.values()), dtype=pl.Duration("us")), default=None)


def _read_clock(names: list[str], sheet: Sheet, roles: Roles, reading: Reading) -> pl.Series:
    first, *rest = (sheet.frame[name] for name in names)
    counts = as_counts(first)
    if len(rest) >= 2 and counts is not None and count_kind(counts) is None:  # year, month, day ...
        year, month, day = (c.cast(pl.String).str.strip_chars().str.strip_suffix(".0") for c in (first, *rest[:2]))
        first, rest = (year.str.replace(r"^(\d\d)$", "20${1}") + "-" + month + "-" + day), rest[2:]
    elif not rest and counts is not None and _counts_rows(counts, reading):
        return counts.set((counts % 1 != 0).fill_null(False), None).cast(pl.Int64, strict=False)
    witnesses = tuple(sheet.frame[name] for name in roles.clocks if name not in names) if not reading.settled else ()
    if not rest:
        return read_times(first, sheet.origin, reading, witnesses)
    of_day = _of_day(rest[0])
    for column, micro in zip(rest[1:], (60e6, 1e6), strict=False):
        of_day += (column.cast(pl.Float64, strict=False) * micro).cast(pl.Int64, strict=False).cast(pl.Duration("us"))
    if sheet.kind == "file":
        first = first.forward_fill()  # a date may be written only on the first row of its day
    return read_times(first, sheet.origin, reading, witnesses, of_day)


def _series(labels: list[pl.Series], rows: int) -> pl.Series:
    """A name for each of the first rows, shared by those of one unit and tag, which follow each other in time."""
    parts = [label.head(rows).cast(pl.String) for label in labels]
    return pl.select(pl.concat_str(parts, separator="|") if parts else pl.repeat("", rows)).to_series()


def _mend_midnight(
    times: pl.Series, spelling: pl.Series, labels: list[pl.Series], sheet: Sheet, reading: Reading
) -> pl.Series:
    """Some loggers end each day with 00:00 under that day's date, so that time runs back at each midnight."""
    if times.dtype != pl.Datetime or (reading.settled and not reading.habits.late_midnight):
        return times
    if reading.settled and spelling.dtype == pl.String and not re.match(r"\d{4}-", sample(spelling, 1)[0]):
        return _end_of_day(times)
    start = times.head(100_000)
    if start.is_sorted() or (reading.settled and sheet.kind != "file"):
        return times
    rows = pl.DataFrame({"written": start, "mended": _end_of_day(start), "series": _series(labels, len(start))})
    written, steps = rows.select(pl.col("written", "mended").to_physical().diff().over("series"))
    midnight = is_midnight(start)
    step = steps.filter(~midnight & (steps > 0)).median()
    ends_day = ((written < 0) & steps.is_between(1, 1.5 * (step or 0))).filter(midnight & (steps != 0))  # type: ignore[operator]
    if not len(ends_day) or ends_day.sum() < 0.9 * len(ends_day) or (steps < 0).sum() > 0.05 * len(steps):
        return times
    reading.habits.late_midnight = True
    reading.note("Midnight carries the date of the day that it ends, so it was moved to the next day.")
    return _end_of_day(times)


def is_midnight(times: pl.Series) -> pl.Series:
    return (times.dt.truncate("1d") == times).fill_null(False)


def _end_of_day(times: pl.Series) -> pl.Series:
    return (times.to_physical() + is_midnight(times).cast(pl.Int64) * DAY).cast(times.dtype)


def _units(column: pl.Series, reading: Reading) -> pl.Series:
    """The units' names, spelt as in the first file that had them."""
    text = column.cast(pl.String).str.normalize("NFC").str.strip_chars().str.replace(r"^(-?\d+)\.0$", "${1}")
    units = text.str.replace(f"^'({FORMULA})", "${1}").replace("", None).alias("unit")
    names, habits = units.drop_nulls().unique(maintain_order=True).to_list(), reading.habits
    if same := respell_units(names, habits.units):
        reading.note(f"Took the unit {listed((f'{name!r} for {same[name]!r}' for name in names if name in same), 3)}.")
    if not reading.settled:
        habits.units = list(dict.fromkeys(habits.units + [name for name in names if name not in same]))
    return units.replace(same) if same else units


def read_keys(sheet: Sheet, roles: Roles, reading: Reading, tags: pl.Series | None = None) -> pl.DataFrame:
    """`time`, `unit` and `reported` for each row. The time is null in rows that are to be left out."""
    frame = sheet.frame
    if sheet.kind == "file" and roles.unit and len(roles.time) == 1 and len(roles.clocks) == 1:
        sheet = replace(sheet, frame=(frame := _unmerged(frame, [*roles.time, roles.unit])))
    keys = pl.DataFrame([_units(frame[roles.unit], reading)] if roles.unit else [])
    void = None  # rows that are known to hold no readings
    if roles.unit:
        void = keys["unit"].is_null() | keys["unit"].str.contains(TOTAL_LABEL)
        if void.all() or (sheet.kind == "rows" and keys["unit"].has_nulls()):
            raise InputError(f"There is no {roles.unit!r} in {sheet.where(void.arg_true()[0])}. Every row needs one.")
    if roles.time:
        times = _as_headed(_read_clock(roles.time, sheet, roles, reading), roles.time[-1])
        _check_times(times, sheet, roles.time, reading)
        labels = [*keys, *([] if tags is None else [tags])]
        times = _mend_midnight(times, frame[roles.time[0]], labels, sheet, reading)
        if reading.options.timezone:
            times = in_zone(times, sheet.origin, reading, None if reading.of_labs else _series(labels, len(times)))
        if void is not None and void.any():
            times = times.set(void, None)
    else:
        times = _count_rows(sheet, keys, void, reading)
    keys = pl.DataFrame([times.alias("time"), *keys])
    if not roles.reported:
        return keys
    reported, cells = _report_times(sheet, roles, times, reading), frame[roles.reported[0]]
    written = cells.cast(pl.String).str.contains(r"\S" if sheet.kind == "rows" else r"\d")
    if len(unread := (reported.is_null() & times.is_not_null() & written).arg_true()):
        raise InputError(
            f"Cannot read the report time {cells[unread[0]]!r} in {sheet.where(unread[0])}. Mend that cell."
        )
    if reported.null_count() == len(reported):
        return keys
    keys = keys.with_columns(in_zone(reported, sheet.origin, reading).alias("reported"))
    return on_clock(keys, times.dtype, f"the column {cells.name!r}", "the sample times")


def _report_times(sheet: Sheet, roles: Roles, sampled: pl.Series, reading: Reading) -> pl.Series:
    """A date with no time of day means the end of that day; a time of day with no date, its next coming."""
    names, frame = roles.reported, sheet.frame
    first = frame[names[0]]
    if sampled.dtype == pl.Datetime and holds_times_of_day(first):
        local = sampled.dt.replace_time_zone(None)
        times = local.dt.truncate("1d") + _of_day(first)
        return times.zip_with((times >= local).fill_null(True), times + timedelta(days=1))
    if len(names) == 2:
        bare = (frame[names[1]].cast(pl.String).str.strip_chars().fill_null("") == "") & first.is_not_null()
        sheet = replace(sheet, frame=frame.with_columns(frame[names[1]].cast(pl.String).set(bare, "00:00")))
    elif first.dtype == pl.String and as_counts(first) is None:
        bare = ~first.str.contains(TIME_OF_DAY)
    else:
        bare = pl.repeat(first.dtype == pl.Date, len(first), eager=True)
    times = _as_headed(_read_clock(names, sheet, roles, reading), names[-1])
    if times.dtype != pl.Datetime or (bare.all() and len(roles.time) == 1 and is_date_only(frame[roles.time[0]])):
        return times
    if (bare := (bare & is_midnight(times)).fill_null(False)).any():
        reading.note(f"Where {first.name!r} has no time of day, results count as reported at the end of the day.")
    return times.zip_with(~bare, times + timedelta(days=1))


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
    if not reading.settled:
        reading.note("Found no column of times, so the order of the rows is the clock; --time names one.")
    return rows.select(pl.when("keep").then(number)).to_series()


def leave_out_rows(sheet: Sheet, keys: pl.DataFrame, values: list[pl.Series], reading: Reading) -> None:
    """Account for the values in rows that have no time."""
    lost = keys["time"].is_null()
    filled = pl.DataFrame([column.filter(lost).is_not_null() for column in values])
    if values and len(rows := lost.arg_true().filter(filled.select(pl.any_horizontal(pl.all())).to_series())):
        reading.note(
            f"Skipped {counted(len(rows), 'row')} with no time or unit, or with totals, from {sheet.where(rows[0])}."
        )
        for column in filled:
            reading.drop("in skipped rows", column.name, int(column.sum()))
