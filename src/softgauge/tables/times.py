"""A column of times, however they are spelt."""

import re
from datetime import UTC, datetime, timedelta

import polars as pl

from softgauge.errors import InputError
from softgauge.tables.cells import TIME, date_fields, parse_time
from softgauge.tables.options import DateOrder
from softgauge.tables.reading import Reading, sample
from softgauge.tables.zones import in_zone, zone_of

MOMENT = pl.Datetime("us")
DAY = 86_400_000_000
_EXCEL_1970 = 25569
# Counts that stand for a time: the range that they plausibly have, microseconds a step, and what to call them.
_COUNTS = {
    "excel": (_EXCEL_1970, 73051, DAY, "spreadsheet day numbers"),
    "excel-millionths": (_EXCEL_1970 * 1e6, 73051e6, DAY / 1e6, "spreadsheet day numbers times a million"),
    "s": (3e8, 4.2e9, 1e6, "seconds since 1970, in UTC"),
    "ms": (3e11, 4.2e12, 1e3, "milliseconds since 1970, in UTC"),
    "us": (3e14, 4.2e15, 1, "microseconds since 1970, in UTC"),
    "ns": (3e17, 4.2e18, 1e-3, "nanoseconds since 1970, in UTC"),
}
_COMPACT = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_LOOSE_DATE = r"(?:^|[^\d:./-]|^\D-)(\d\d?[-/.] ?\d\d?[-/.] ?(?:\d{4}|\d\d))(?:\D|$)"
_ORDERS: dict[DateOrder, str] = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


class AmbiguousDates(InputError):
    """Day and month cannot be told apart from this column alone."""


def as_counts(cells: pl.Series) -> pl.Series | None:
    """The column as numbers, if it mostly holds them."""
    if cells.dtype.is_numeric():
        return cells
    if cells.dtype != pl.String:
        return None
    some = sample(cells, 20)
    if 2 * sum(bool(re.fullmatch(r"\s*-?\d+(?:[.,]\d*)?(?:[eE]\+?\d+)?\s*", cell)) for cell in some) <= len(some):
        return None
    return cells.str.strip_chars().str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def count_kind(counts: pl.Series) -> str | None:
    """The kind of count, or the format of run-together digits, that makes times of these numbers."""
    some = sorted(x for x in sample(counts, 50) if x == x and abs(x) < 1e19)
    if not some:
        return None
    low, high = some[len(some) // 10], some[-1 - len(some) // 10]
    form = _COMPACT.get(len(str(int(low))))
    if form and all(x == int(x) and re.match(r"(19[7-9]|20\d)\d(0[1-9]|1[0-2])[0-3]\d", str(int(x))) for x in some):
        return form
    return next((name for name, (least, most, *_) in _COUNTS.items() if least <= low and high <= most), None)


def read_times(
    cells: pl.Series,
    origin: str,
    reading: Reading,
    witnesses: tuple[pl.Series, ...] = (),
    of_day: pl.Series | None = None,
) -> pl.Series:
    """Times, null where there is none. `witnesses` are other time columns of the same rows; `of_day` is added."""
    if cells.dtype != pl.String or reading.options.time_format or as_counts(cells) is not None:
        times = _stated(cells, reading)
        if times is not None:
            return times if of_day is None else times + of_day
    if of_day is not None:
        return _spelt(cells, _date_order(cells, origin, reading, witnesses, of_day), origin, reading) + of_day
    if len(cells) < 1000 or cells.head(1000).rle_id()[-1] > 500:
        return _spelt(cells, _date_order(cells, origin, reading, witnesses), origin, reading)
    runs = cells.rle_id()  # a long table spells each time once for every tag
    firsts = cells.filter((runs.diff() != 0).fill_null(True))
    return _spelt(firsts, _date_order(firsts, origin, reading, witnesses), origin, reading).gather(runs)


def _stated(cells: pl.Series, reading: Reading) -> pl.Series | None:
    """Times that are typed, counted, or in the format that the user gave. None for other text."""
    if cells.dtype == pl.Date or cells.dtype == pl.Datetime:
        return cells.cast(pl.Datetime("us", zone_of(cells)))
    form = reading.options.time_format
    counts = as_counts(cells)
    if form and form not in _COUNTS and (cells.dtype == pl.String or counts is not None):
        text = (cells.cast(pl.Int64, strict=False) if cells.dtype.is_numeric() else cells).cast(pl.String)
        try:
            times = text.str.strip_chars().str.to_datetime(form, time_unit="us", strict=False)
        except pl.exceptions.PolarsError as error:
            raise InputError(f"Cannot use --time-format {form!r}: {str(error).splitlines()[0]}") from None
        if times.null_count() < len(times):
            return times
    if counts is not None:
        return _from_counts(counts, form if form in _COUNTS else count_kind(counts), reading)
    return None if cells.dtype == pl.String else pl.repeat(None, len(cells), dtype=MOMENT, eager=True)


def _from_counts(counts: pl.Series, kind: str | None, reading: Reading) -> pl.Series:
    if kind is None:
        return pl.repeat(None, len(counts), dtype=MOMENT, eager=True)
    if kind not in _COUNTS:
        digits = counts.cast(pl.Int64, strict=False).cast(pl.String).str.pad_end(14, "0")
        return digits.str.to_datetime(_COMPACT[14], time_unit="us", strict=False)
    least, most, step, words = _COUNTS[kind]
    reading.note(f"Read {counts.name!r} as {words}; --time-format overrides.")
    micro = counts.cast(pl.Float64) * step
    if kind.startswith("excel"):  # a day number with few decimals is off by up to half a second
        seconds = micro / 1e6 - _EXCEL_1970 * 86400
        near = (seconds - seconds.round()).abs() < 0.45
        micro = seconds.round(0 if near.all() and seconds.round().n_unique() == seconds.n_unique() else 3) * 1e6
    plausible = counts.is_between(0 if reading.options.time_format else least, most)
    times = micro.round().cast(pl.Int64, strict=False).set(~plausible.fill_null(False), None).cast(MOMENT)
    return times if kind.startswith("excel") else times.dt.replace_time_zone("UTC")


def _format_of(cell: str, order: DateOrder | None) -> str | None:
    """The format, for Polars, of a cell's spelling."""
    found = TIME.fullmatch(cell) if len(cell) < 50 else None
    if not found or not (fields := date_fields(found, order)) or found["half"]:
        return None
    codes = {"hour": "%I" if found["meridiem"] else "%H", "minute": "%M", "second": "%S", "fraction": "%.f"}
    codes |= {"meridiem": "%p", "zone": "%#z"}
    for name, letter in zip("abc", fields, strict=True):
        text = found[name]
        codes[name] = {"y": "%Y" if len(text) == 4 else "%y", "m": "%m" if text.isdigit() else "%b", "d": "%d"}[letter]
    for name in sorted((name for name in codes if found[name]), key=found.start, reverse=True):
        cell = cell[: found.start(name)] + codes[name] + cell[found.end(name) :]
    return None if found["hour"] and not found["minute"] else cell


def _spelt(cells: pl.Series, order: DateOrder | None, origin: str, reading: Reading) -> pl.Series:
    """Polars reads the commonest spellings of the column; what is left is read cell by cell."""
    pieces: list[pl.Series] = []
    rest = cells
    for _ in range(4):
        some = sample(rest, 5) if len(rest) - rest.null_count() > 50 else []
        form = next(filter(None, (_format_of(cell, order) for cell in some)), None)
        if not form:
            break
        times = rest.str.to_datetime(form, time_unit="us", strict=False, cache=False)
        ends = [times.to_physical().min(), times.to_physical().max()]
        if any(end is None or not -25567 * DAY <= end < 84006 * DAY for end in ends):  # type: ignore[operator]
            times = (
                times.to_frame()
                .select(pl.when(pl.first().dt.year().is_between(1900, 2199)).then(pl.first()))
                .to_series()
            )
        if not pieces and times.null_count() == cells.null_count():
            return times
        pieces.append(times)
        rest = rest.set(times.is_not_null(), None)
    parsed = {cell: time for cell in rest.drop_nulls().unique() if (time := parse_time(cell, order))}
    for dtype in (MOMENT, pl.Datetime("us", "UTC")):
        some_times = {
            c: t.astimezone(UTC) if t.tzinfo else t for c, t in parsed.items() if bool(t.tzinfo) == bool(zone_of(dtype))
        }
        if some_times:
            pieces.append(
                rest.replace_strict(list(some_times), pl.Series(list(some_times.values()), dtype=dtype), default=None)
            )
    pieces = [piece for piece in pieces if piece.null_count() < len(piece)]
    if len({piece.dtype for piece in pieces}) > 1:
        if not reading.options.timezone:
            raise InputError(
                f"In {origin}, some times in {cells.name!r} have an offset and others have none. "
                "Write them all the same way, or say with --timezone where the local ones are from."
            )
        pieces = [in_zone(piece, origin, reading) for piece in pieces]
    return (
        pl.select(pl.coalesce(pieces)).to_series() if pieces else pl.repeat(None, len(cells), dtype=MOMENT, eager=True)
    )


def _loose_dates(cells: pl.Series) -> list[str]:
    """The distinct dates of a column whose meaning depends on the order of day and month."""
    if cells.dtype != pl.String:
        return []
    if len(cells) > 100_000 and all(re.match(r"\d+[-/.]", cell) for cell in sample(cells, 20)):
        cells = cells.str.head(11).rle().struct.field("value")
    return cells.unique(maintain_order=True).str.extract(_LOOSE_DATE).drop_nulls().unique(maintain_order=True).to_list()


def _date_order(
    cells: pl.Series, origin: str, reading: Reading, witnesses: tuple[pl.Series, ...], of_day: pl.Series | None = None
) -> DateOrder | None:
    """The order of day and month, decided from the whole column."""
    options, habit = reading.options, reading.habits.date_order
    if options.date_order:
        return options.date_order
    if len(cells) > 100_000 and not _loose_dates(pl.Series(sample(cells, 5000), dtype=pl.String)):
        return habit
    if not (dates := _loose_dates(cells)):
        return None
    dates += [date for other in witnesses for date in _loose_dates(other)]
    read = {order: {date: day for date in dates if (day := parse_time(date, order))} for order in _ORDERS}
    if not any(read.values()):
        return None
    orders = _possible_orders(read, cells.name, origin)
    if reading.settled and habit:
        if habit not in orders:
            raise InputError(
                f"The dates of {origin} are not {_ORDERS[habit]}, as they were when the sensor was fitted. "
                "Write them as they were then, or like 2026-03-12."
            )
        return habit
    if len(orders) > 1 and read[orders[0]] == read[orders[1]]:
        return orders[0]  # as on 3 March: nothing is decided
    if len(orders) > 1:
        both = {order: _spelt(cells, order, origin, reading) for order in orders}
        orders = _likely_orders({o: t if of_day is None else t + of_day for o, t in both.items()}, reading, witnesses)
    if len(orders) > 1 and not habit and all("." in date for date in dates):
        orders = ["dmy"]  # no country writes the month first with points
    if len(orders) > 1 and habit not in orders:
        example = next(date for date in dates if read["dmy"].get(date) != read["mdy"].get(date))
        raise AmbiguousDates(
            f"In {origin}, dates like {example!r} in {cells.name!r} could have the day or the month first. "
            + reading.cure("--date-order dmy or --date-order mdy", "Write them like 2026-03-12")
        )
    order = habit if habit in orders and habit else orders[0]
    reading.note(f"Read dates with the {_ORDERS[order]}; --date-order overrides.")
    reading.habits.date_order = order
    return order


def _possible_orders(read: dict[DateOrder, dict[str, datetime]], name: str, origin: str) -> list[DateOrder]:
    def span(order: DateOrder) -> timedelta:
        return max(read[order].values()) - min(read[order].values())

    most = max(map(len, read.values()))
    orders = [order for order in read if len(read[order]) == most]
    if "ymd" in orders and all(5 * span("ymd") < span(order) for order in orders if order != "ymd"):
        return ["ymd"]  # 26/03/12, 26/03/13 are days on end, not a year apart
    only_day, only_month = read["dmy"].keys() - read["mdy"].keys(), read["mdy"].keys() - read["dmy"].keys()
    if only_day and only_month:
        raise InputError(
            f"In {origin}, {name!r} has dates with the day first ({min(only_day)!r}) and with the month first "
            f"({min(only_month)!r}). Mend the file, or keep one kind with --date-order."
        )
    return [order for order in orders if order != "ymd"]


def _likely_orders(
    read: dict[DateOrder, pl.Series], reading: Reading, witnesses: tuple[pl.Series, ...]
) -> list[DateOrder]:
    """Of two valid orders, the one that agrees with another clock, runs on through midnight, or fits the history."""
    micro = {order: times.drop_nulls().to_physical().unique().sort() for order, times in read.items()}
    stated = [read_times(other, "", Reading(reading.options)) for other in witnesses if not _loose_dates(other)]

    def agrees(times: pl.Series) -> bool:
        starts = [other.to_physical().min() for other in stated if other.null_count() < len(other)]
        return any(abs(times[0] - start) < DAY for start in starts)

    def runs_on(times: pl.Series) -> bool:
        steps = times.diff().drop_nulls()
        return len(steps) > 1 and 2 * (steps < DAY * 0.9).sum() > len(steps) and bool((steps < 7 * DAY).all())

    def fits(times: pl.Series) -> bool:
        first, last = reading.span or (0, 0)
        return bool(times.is_between(first - 2 * DAY, last + 2 * DAY).all())

    for test in (agrees, runs_on, fits):
        if len(passed := [order for order, times in micro.items() if len(times) and test(times)]) == 1:
            return passed
    return list(read)
