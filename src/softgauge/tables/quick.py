"""A short cut for the live service: small batches of plain numbers at ISO times, read without the general reader.

It declines anything that would call for a decision or a note, so it never gives another answer than that reader.
"""

import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

import polars as pl

from softgauge.tables.names import KEYS, TOTAL_LABEL, key, names_time, pair_names, respell_units, suggests
from softgauge.tables.reading import Reading
from softgauge.tables.sources import Source, as_rows, from_pandas, is_pandas
from softgauge.tables.values import OVERFLOW
from softgauge.tables.zones import zone_of

_MOST_ROWS = 5000
_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?(?:Z|[+-]\d\d:\d\d)?")
_LABEL = re.compile(r"[^\W_](?:[\w -]*\w)?")
_EPOCH, _MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)
_PLAIN = {float, int, type(None)}


class _Declined(Exception):
    pass


def read_quickly(source: Source, clock: pl.DataType, reading: Reading) -> pl.DataFrame | None:
    """The sorted frame, with one row for each time and unit and no NaN; or None if the source is not that plain."""
    try:
        return _frame(_columns(source), clock, reading)
    except (_Declined, ValueError, OverflowError):
        return None


def _columns(source: Source) -> dict:
    if (rows := as_rows(source)) is not None and 0 < len(rows) <= _MOST_ROWS:
        names = (
            dict.fromkeys(rows[0])
            if all(row.keys() == rows[0].keys() for row in rows)
            else {n: None for r in rows for n in r}
        )
        if len(names) <= 2 * len(rows[0]) + 100:
            return {name: [row.get(name) for row in rows] for name in names}
    elif (isinstance(source, pl.DataFrame) or is_pandas(source)) and 0 < len(source) <= _MOST_ROWS:
        return {column.name: column for column in (from_pandas(source) if is_pandas(source) else source).get_columns()}
    raise _Declined


@lru_cache(maxsize=64)
def _roles(names: tuple[str, ...], wanted: tuple[str, ...], keys: tuple[tuple[str, str], ...]) -> dict[str, str]:
    """The source's name for each of our columns."""
    if not all(isinstance(name, str) for name in names):
        raise _Declined
    roles = {meant: name for name, meant in pair_names(names, wanted).items()}
    for role, given in keys:
        if found := [name for spelling in (given, role) for name in names if key(name) == key(spelling)]:
            roles[role] = found[0]
    if any(re.search("(?i)utc|gmt", roles.get(role, "")) for role, _ in keys):
        raise _Declined
    others = set(names) - set(roles.values())
    if any(names_time(name) or suggests(name, "quality", "status", "tag", "value", "reported") for name in others):
        raise _Declined
    if others.intersection(KEYS) or len({key(name) for name in names}) < len(names):
        raise _Declined
    return roles


def _frame(cells: dict, clock: pl.DataType, reading: Reading) -> pl.DataFrame:
    import numpy as np

    options, habits, wanted = reading.options, reading.habits, reading.wanted or ()
    keys = [("time", habits.time[0] if len(habits.time) == 1 else "time")]
    keys += [("unit", options.unit)] if options.unit else []
    keys += [("reported", habits.reported)] if habits.reported else []
    roles = _roles(tuple(cells), wanted, tuple(keys))
    tags = [name for name in wanted if name in roles]
    if (
        clock != pl.Datetime
        or options.quality_column
        or not tags
        or "time" not in roles
        or (options.unit and "unit" not in roles)
    ):
        raise _Declined
    for name in cells.keys() - roles.values():
        if isinstance(cells[name], list) and not set(map(type, cells[name])) <= _PLAIN | {str, bool}:
            raise _Declined
    values = np.array([_numbers(cells[roles[name]]) for name in tags], dtype=np.float64)
    lows, highs = np.fmin.reduce(values, axis=1).tolist(), np.fmax.reduce(values, axis=1).tolist()
    for name, row, low, high in zip(tags, values, lows, highs, strict=True):
        if max(-low, high) >= OVERFLOW or any(low <= x <= high and x in row for x in habits.sentinels.get(name, ())):
            raise _Declined
    times = {
        role: _micros(cells[roles[role]], clock, options.timezone) for role in ("time", "reported") if role in roles
    }
    units = _units(cells[roles["unit"]], habits.units) if options.unit else None
    places = times["time"] if units is None else list(zip(times["time"], units, strict=True))
    if len(set(places)) < len(places):
        raise _Declined
    columns = [pl.Series(role, micros, dtype=pl.Int64).cast(clock) for role, micros in times.items()]
    if units is not None:
        columns.insert(1, pl.Series("unit", units, dtype=pl.String))
    frame = pl.DataFrame(
        columns + [pl.Series(name, row, nan_to_null=True) for name, row in zip(tags, values, strict=True)]
    )
    order = sorted(range(len(places)), key=places.__getitem__)
    return frame if order == list(range(len(places))) else frame[order]


def _numbers(cells: list | pl.Series) -> object:
    if isinstance(cells, list) and set(map(type, cells)) <= _PLAIN:
        return cells
    if isinstance(cells, pl.Series) and (cells.dtype.is_float() or cells.dtype.is_integer()):
        return cells.to_numpy()
    raise _Declined


def _units(cells: list | pl.Series, known: list[str]) -> list[str]:
    cells = cells if isinstance(cells, list) else cells.to_list()
    if not set(map(type, cells)) <= {str, int}:
        raise _Declined
    if not all(_LABEL.fullmatch(str(unit)) and not re.match(TOTAL_LABEL, str(unit)) for unit in set(cells)):
        raise _Declined
    units = list(map(str, cells))
    if respell_units(units, known):
        raise _Declined
    return units


def _micros(cells: list | pl.Series, clock: pl.DataType, local: str | None) -> list[int]:
    if isinstance(cells, pl.Series) and cells.dtype == clock and not cells.has_nulls():
        return cells.to_physical().to_list()
    cells = cells if isinstance(cells, list) else cells.to_list()
    if not set(map(type, cells)) <= {str, datetime}:
        raise _Declined
    aware, micros = bool(zone_of(clock)), {}
    for cell in dict.fromkeys(map(str, cells)):
        if not _ISO.fullmatch(cell):
            raise _Declined
        time = datetime.fromisoformat(cell)
        if local and not time.tzinfo:
            time = time.replace(tzinfo=ZoneInfo(local))
            if time.utcoffset() != time.replace(fold=1).utcoffset():  # the clocks change in this hour
                raise _Declined
        if bool(time.tzinfo) != aware or not 1900 <= time.year < 2200:
            raise _Declined
        micros[cell] = ((time.astimezone(UTC).replace(tzinfo=None) if aware else time) - _EPOCH) // _MICROSECOND
    return [micros[str(cell)] for cell in cells]
