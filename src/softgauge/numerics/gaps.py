"""Gap filling for offline use. Splines look ahead, so never use them on rows that will be scored."""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline, PchipInterpolator

from softgauge.errors import InputError, unknown
from softgauge.numerics.arrays import Flags, Floats

_METHODS = ("spline", "pchip", "hold")


def fill_gaps(
    values: ArrayLike, times: ArrayLike | None = None, method: str = "spline", longest: int = 3
) -> tuple[Floats, Flags]:
    """A copy of `values` (rows, or rows by columns) with short gaps filled, and the mask of filled cells.

    "spline" (cubic, not-a-knot) and "pchip" (no overshoot) fill gaps of up to `longest` rows that have a value on
    both sides; a column with under four values is filled linearly. "hold" repeats the last value for up to
    `longest` rows and never looks ahead. `times` are numbers or datetimes, by default the row order.
    """
    if method not in _METHODS:
        raise unknown("gap filling method", method, _METHODS)
    if not isinstance(longest, Integral) or longest < 0:
        raise InputError(f"longest must be a whole number of rows, not {longest!r}.")
    filled = np.array(values, np.float64)
    if filled.ndim not in (1, 2):
        raise InputError(f"values must be rows, or rows by columns, not shape {filled.shape}.")
    clock, rows = _clock(times, len(filled)), np.arange(len(filled))
    mask = np.zeros(filled.shape, bool)
    for column, marks in zip(np.atleast_2d(filled.T), np.atleast_2d(mask.T), strict=True):
        known = np.isfinite(column)
        before = np.maximum.accumulate(np.where(known, rows, -1))
        after = np.minimum.accumulate(np.where(known, rows, len(rows))[::-1])[::-1]
        short = rows - before <= longest if method == "hold" else (after < len(rows)) & (after - before - 1 <= longest)
        marks[:] = ~known & (before >= 0) & short
        if not marks.any():
            continue
        if method == "hold":
            column[marks] = column[before[marks]]
        elif known.sum() < 4:
            column[marks] = np.interp(clock[marks], clock[known], column[known])
        else:
            curve = CubicSpline if method == "spline" else PchipInterpolator
            column[marks] = curve(clock[known], column[known])(clock[marks])
    return filled, mask


def _clock(times: ArrayLike | None, rows: int) -> Floats:
    stamps = np.arange(rows) if times is None else np.asarray(times)
    if stamps.shape != (rows,):
        raise InputError(f"times must hold one time for each of the {rows} rows, not shape {stamps.shape}.")
    try:
        elapsed = stamps - stamps[:1]
        clock = elapsed.astype(np.float64) if elapsed.dtype.kind in "iuf" else _seconds(elapsed)
    except (TypeError, ValueError):
        raise InputError("times must be numbers or datetimes. Parse text first.") from None
    wrong = np.flatnonzero(~(stamps[1:] > stamps[:-1]) | ~np.isfinite(clock[1:]))
    if len(wrong):
        raise InputError(f"times must rise, but row {wrong[0] + 1} does not. Sort the rows and drop repeats.")
    return clock


def _seconds(elapsed: np.ndarray) -> Floats:
    return elapsed.astype("timedelta64[us]") / np.timedelta64(1, "s")
