"""Checks of an optimiser's arguments, each naming what is allowed."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from softgauge.errors import InputError
from softgauge.numerics.arrays import Floats


def whole(name: str, value: Any, least: int) -> int:
    """`value` as a whole number of at least `least`."""
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def number(name: str, value: Any, least: float = -np.inf, most: float = np.inf) -> float:
    """`value` as a finite number from `least` to `most`."""
    if not isinstance(value, Real) or not (least <= float(value) <= most and np.isfinite(float(value))):
        raise InputError(f"{name} must be a finite number from {least:g} to {most:g}, not {value!r}.")
    return float(value)


def pair(name: str, value: Any, least: float, most: float) -> tuple[float, float]:
    """`value` as two numbers from `least` to `most`. One number stands for both."""
    both = value if isinstance(value, tuple | list) and len(value) == 2 else (value, value)
    return number(name, both[0], least, most), number(name, both[1], least, most)


def floats(name: str, value: Any) -> Floats:
    """A copy of `value` as an array."""
    try:
        return np.array(value, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from None


def box(bounds: Any) -> tuple[Floats, Floats]:
    """The lower and upper corners, from (low, high) pairs or scipy's `Bounds`."""
    pairs = floats("bounds", np.column_stack((bounds.lb, bounds.ub)) if hasattr(bounds, "lb") else bounds)
    if pairs.ndim != 2 or pairs.shape[1] != 2 or not len(pairs):
        raise InputError("bounds must hold one (low, high) pair for each coordinate, such as [(-5, 5)] * 3.")
    low, high = pairs.T.copy()
    with np.errstate(over="ignore", invalid="ignore"):
        wrong = np.flatnonzero(~np.isfinite(high - low) | (low > high))
    if len(wrong):
        j = wrong[0]
        raise InputError(f"bounds[{j}] is ({low[j]:g}, {high[j]:g}). Give a finite range with low <= high.")
    return low, high


def starting_points(start: Any, low: Floats, high: Floats, population: int) -> Floats:
    """`start` as at most `population` rows inside the box."""
    points = np.atleast_2d(floats("start", start))
    if points.shape[1:] != low.shape or len(points) > population:
        raise InputError(f"start must be at most {population} rows of {len(low)} numbers, not shape {points.shape}.")
    outside = np.argwhere(~((low <= points) & (points <= high)))
    if len(outside):
        raise InputError(f"start{outside[0].tolist()} is outside the bounds. Move it inside or widen them.")
    return points
