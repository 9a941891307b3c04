"""Local times in a zone with daylight saving."""

from datetime import timedelta

import polars as pl

from softgauge.errors import InputError
from softgauge.tables.reading import Reading


def zone_of(times: pl.Series | pl.DataType) -> str | None:
    return getattr(times.dtype if isinstance(times, pl.Series) else times, "time_zone", None)


def in_zone(times: pl.Series, origin: str, reading: Reading, series: pl.Series | None = None) -> pl.Series:
    """The times in the zone of the options. `series` labels the rows that follow each other, if their order tells."""
    zone = reading.options.timezone
    if not zone or times.dtype != pl.Datetime:
        return times
    if zone_of(times):
        return times.dt.convert_time_zone(zone)
    local = times.dt.replace_time_zone(zone, ambiguous="null", non_existent="null")
    if local.null_count() == times.null_count():
        return local
    first = times.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
    if len(skipped := times.filter(first.is_null() & times.is_not_null())):
        raise InputError(
            f"{origin} has the time {skipped[0]}, which did not exist in {zone} because the clocks went forward. If "
            "its clock ignores daylight saving, give a fixed zone, such as --timezone Etc/GMT-1 for UTC+1."
        )
    twice = (local.is_null() & times.is_not_null()).arg_true().to_list()
    if series is None:
        reading.note(f"times in the hour that {zone} has twice were taken as the first of the two.", origin)
        return first
    reading.note(f"the hour that {zone} has twice was told apart by the order of the rows.", origin)
    choice = pl.repeat("earliest", len(times), eager=True).scatter(
        _second_pass(times, twice, series, reading), "latest"
    )
    return times.dt.replace_time_zone(zone, ambiguous=choice)


def _second_pass(times: pl.Series, twice: list[int], series: pl.Series, reading: Reading) -> pl.Series:
    """Those of the rows `twice` that come after the clock went back."""
    hour, steps = timedelta(hours=1), times.drop_nulls().to_physical().diff().sign()
    newest_first = steps.sum() < -1
    start = times.min()
    seen = {name: last for name, last in reading.memory.repeated_hour.items() if last[0] - start <= hour}  # type: ignore[operator]
    second = []
    for row in reversed(twice) if newest_first else twice:
        time, name = times[row], series[row] or ""
        latest, back = seen.get(name, (None, False))
        if latest is None or abs(time - latest) > hour:
            seen[name] = (time, False)
            continue
        seen[name] = (max(latest, time), back or time < latest)
        if back or time <= latest:
            second.append(row)
    reading.memory.repeated_hour.update(seen)
    return pl.Series(second, dtype=pl.UInt32)


def describe_clock(dtype: pl.DataType) -> str:
    if dtype != pl.Datetime:
        return "no dates"
    return "times with a zone or offset" if zone_of(dtype) else "local times with no zone"


def on_clock(frame: pl.DataFrame, clock: pl.DataType, origin: str, other: str) -> pl.DataFrame:
    """The frame's times as `clock`, which `other` goes by. Clocks that cannot be related are refused."""
    for name in ("time", "reported"):
        own = frame.schema.get(name, clock)
        if own == clock:
            continue
        if zone_of(own) and (zone := zone_of(clock)):
            frame = frame.with_columns(pl.col(name).dt.convert_time_zone(zone))
            continue
        if own == pl.Datetime and clock == pl.Datetime:
            cure = "Write both the same way, or fit with --timezone to say where the local times are from."
        else:
            cure = "Give both a column of times, and name it with --time if it is not found."
        raise InputError(
            f"The clocks differ: {describe_clock(own)} in {origin}, {describe_clock(clock)} in {other}. {cure}"
        )
    return frame
