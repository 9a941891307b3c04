"""Quantities, spans and periods as an engineer would write them."""

import polars as pl

from softgauge.report.page import shown
from softgauge.tables import split_measure

_CLOCK = (("days", 86400.0), ("hours", 3600.0), ("minutes", 60.0))


def quantity(value: float | None, measure: str | None) -> str:
    """Three significant digits, and the engineering unit if it is known."""
    return shown(value, 3) + (f" {measure}" if measure and value is not None else "")


def labelled(name: str, measure: str | None) -> str:
    return f"{name} ({measure})" if measure and split_measure(name)[1] != measure else name


def time_scale(span: float, dated: bool) -> tuple[str, float]:
    """The name and size of the unit that suits a span of seconds, or of rows if there is no clock."""
    if not dated:
        return "rows", 1.0
    return next(((name, size) for name, size in _CLOCK if span >= 2 * size or span == size), ("seconds", 1.0))


def duration(span: float, dated: bool) -> str:
    name, size = time_scale(span, dated)
    number = shown(span / size, 2)
    return f"{number} {name[:-1] if number == '1' else name}"


def period(times: pl.Series) -> str:
    ends = times.sort()[[0, -1]]
    if not times.dtype.is_temporal():
        return f"rows {ends[0]:,} to {ends[1]:,}"
    return " to ".join(ends.dt.to_string("%-d %b %Y").unique(maintain_order=True))
