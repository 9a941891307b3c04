"""Which columns say when a row was measured, on which unit, and when it was reported."""

import re
from dataclasses import dataclass, field
from datetime import timedelta

import numpy as np
import polars as pl

from softgauge.errors import InputError
from softgauge.tables.cells import is_time, parse_time_of_day
from softgauge.tables.names import find_name, key, match_name, names_time, says_only, suggests, words
from softgauge.tables.reading import Reading, Sheet, sample, split_list
from softgauge.tables.times import as_counts, count_kind

TIME_OF_DAY = r"\d[:时]|\d{4}[ T]\d"  # in the text of a time that is more than a date
_PARTS = (
    ("year", "yyyy", "yr", "jahr", "年"),
    ("month", "mm", "mo", "monat", "月"),
    ("day", "dd", "tag", "日"),
    ("hour", "hh", "stunde", "时", "小时"),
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
    reported = _report_columns(sheet, clocks, reading)
    free = [name for name in frame.columns if name not in (*reported, roles.unit)]
    roles.time = _time_columns(sheet, free, clocks, reading)
    free = [name for name in free if name not in roles.time]
    if len(reported) == 1 and not holds_times_of_day(frame[reported[0]]):
        reported = _with_time_of_day(reported[0], frame, free, True)
    elif not (reported or options.reported or options.lab_delay) and len(roles.time) == 2:
        reported = [name for name in free if suggests(name, "reported") and holds_times_of_day(frame[name])][:1]
    roles.reported = reported
    for name in roles.columns:
        if frame[name].dtype.is_nested() or frame[name].dtype in (pl.Duration, pl.Binary, pl.Object):
            raise InputError(f"{name!r} in {sheet.origin} holds {frame[name].dtype}. Give it dates, numbers or text.")
    if not reading.settled:
        if roles.time not in ([], ["time"]):
            reading.note(f"Took the time from {' and '.join(map(repr, roles.time))}; --time overrides.")
        reading.habits.time, reading.habits.reported = roles.time, next(iter(reported), reading.habits.reported)
    return roles


def _report_columns(sheet: Sheet, clocks: list[str], reading: Reading) -> list[str]:
    """The column of report times, with its other half if the user or its name says that it is one."""
    frame, options, before = sheet.frame, reading.options, reading.habits.reported
    halves = [found for name in split_list(options.reported or "") if (found := find_name(name, frame.columns))]
    if len(halves) > 1:
        return halves
    name = reading.column("reported", sheet)
    if not name and not options.reported and not options.lab_delay and len(clocks) > 1:
        name = next((name for name in clocks if suggests(name, "reported")), None)
        name = name if not options.time or name != find_name(options.time, clocks) else None
    if not name and before:
        name = find_name(before, frame.columns) or find_name("reported", frame.columns)
    if not name:
        return []
    alike = [other for other in frame.columns if suggests(other, "reported")]
    if holds_times_of_day(frame[name]):
        place = frame.columns.index(name)
        dates = sorted(clocks, key=lambda date: (date not in alike, abs(frame.columns.index(date) - place)))
        return [dates[0], name] if len(dates) > 1 else [name]
    return _with_time_of_day(name, frame, alike, True)


def holds_times_of_day(column: pl.Series) -> bool:
    some = sample(column, 12) if column.dtype == pl.String else []
    return 2 * sum(":" in cell and parse_time_of_day(cell) is not None for cell in some) > len(some)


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

        def merit(name: str) -> tuple[bool, ...]:
            """A value over an interval is known only at its end."""
            spelt = as_counts(frame[name]) is None
            return name == "time", suggests(name, "sampled"), spelt, names_time(name), suggests(name, "end")

        best = max(clocks, key=merit)
        return _with_time_of_day(best, frame, free)
    parts = [next((name for name in free if key(name) in spellings), "") for spellings in _PARTS]
    if all(parts[:3]) and not reading.by_row:
        return parts[: [*parts, ""].index("")]
    for name in named:
        counts = as_counts(frame[name])
        if counts is None or (counts.drop_nulls() % 1 == 0).all():
            if counts is not None and not (reading.settled or reading.of_labs or _counts_steps(counts.drop_nulls())):
                raise InputError(
                    f"The numbers in {name!r} of {sheet.origin} are neither in order nor evenly spaced. If they are "
                    f"the clock, give --time {name!r}. If they are readings, rename the column."
                )
            return [name]
    return []


def _counts_steps(counts: pl.Series) -> bool:
    """Whether whole numbers look like a clock: they mostly run one way, or mostly lie one step apart."""
    moves, gaps = np.sign(np.diff(counts.to_numpy().astype(float))), np.diff(counts.unique().sort())
    return len(gaps) < 2 or 2 * abs(moves.sum()) >= abs(moves).sum() or 2 * (gaps == gaps.min()).sum() > len(gaps)


def _date_and_time(name: str, frame: pl.DataFrame, free: list[str], clocks: list[str]) -> list[str]:
    """The column that the user named, with its other half if it is only a date or only a time of day."""
    dates = [other for other in clocks if other != name and _with_time_of_day(other, frame, free) == [other, name]]
    return [dates[0], name] if dates else _with_time_of_day(name, frame, free)


def is_date_only(column: pl.Series) -> bool:
    if column.dtype == pl.String and as_counts(column) is None:
        return not any(re.search(TIME_OF_DAY, cell) for cell in sample(column, 50))
    return column.dtype == pl.Date


def _with_time_of_day(date: str, frame: pl.DataFrame, free: list[str], beside: bool = False) -> list[str]:
    """A column of dates with the nearest column that holds times of day, if there is one."""
    column, place = frame[date], frame.columns.index(date)
    if column.dtype == pl.Datetime:
        whole_days = (column.dt.truncate("1d") == column).all()
    elif (counts := as_counts(column)) is not None:
        whole_days = count_kind(counts) in ("excel", "%Y%m%d") and (counts % 1 == 0).all()
    else:
        whole_days = is_date_only(column) or all(re.search(r" 0?0:00(:00)?$", str(cell)) for cell in sample(column, 50))
    if not whole_days:
        return [date]
    distance = {name: abs(c - place - 0.1) for c, name in enumerate(frame.columns)}
    for name in sorted(set(free) - {date}, key=distance.__getitem__)[: 1 if beside else None]:
        named = (names_time(name) and not beside) or key(name) in _PARTS[3]
        moment = names_time(name) or suggests(name, "sampled", "reported", "start", "end")
        if not (named or moment) and (distance[name] > 1.5 or words(name) & {"time", "duration", "hours"}):
            continue  # such as a run time
        some = [str(cell).strip() for cell in sample(frame[name], 12)]
        times = [cell for cell in some if (named or re.search(r":|\.\d\d\.|[aApP][mM]", cell))]
        if some and 2 * sum(since_midnight(cell) is not None for cell in times) > len(some):
            minutes = [other for other in free if key(other) in _PARTS[4] and key(name) in _PARTS[3]]
            return [date, name, *minutes[:1]]
    return [date]


def since_midnight(cell: str) -> timedelta | None:
    if re.fullmatch(r"0[.,]\d{3,}|0[.,]5|0[.,][27]5", cell):  # a spreadsheet's fraction of a day
        return timedelta(seconds=round(float(cell.replace(",", ".")) * 86400))
    cell = cell.removesuffix(".0")
    return parse_time_of_day(re.sub(r"^(\d\d?)(\d\d)$", r"\1:\2", cell) if len(cell) > 2 else cell)


def is_counter(column: pl.Series, sheet: Sheet) -> bool:
    """Whether the column only numbers the rows."""
    if not (column.name in sheet.unnamed or column.name == "#" or says_only(column.name, "counter")):
        return False
    counts = as_counts(column)
    return counts is not None and counts.count() > 2 and bool((counts.drop_nulls().diff().drop_nulls() == 1).all())
