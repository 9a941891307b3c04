"""Disturbances for testing any method's robustness, and how long it takes to recover from one.

A level is a share, such as 0.05. It is a share of each value, or of each column's range where `ranges` are given:
15% of a bath at 950 °C is absurd, while 15% of its range is not.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from softgauge.errors import InputError
from softgauge.numerics.arrays import Floats

LEVELS = (0.05, 0.10, 0.15)


def jitter(values: ArrayLike, level: float, seed: int = 0, ranges: ArrayLike | None = None) -> Floats:
    """Each value moved by up to `level` either way. The draws depend on the seed and the shape alone; NaN stays."""
    values = np.asarray(values, float)
    return values + _reach(values, level, ranges) * np.random.default_rng(seed).uniform(-1, 1, values.shape)


def shift(values: ArrayLike, level: float, start: int | None = None, ranges: ArrayLike | None = None) -> Floats:
    """The values raised by `level` from row `start` on, which is the middle row unless given."""
    shifted = np.array(values, float)
    later = shifted[len(shifted) // 2 if start is None else start :]
    later += _reach(later, level, ranges)
    return shifted


def recovery_steps(errors: ArrayLike, start: int, window: int = 5, tolerance: float = 1.5) -> int | None:
    """Rows from `start` to the first `window` errors whose mean size is within `tolerance` times that before `start`.

    Zero if the disturbance never showed, and None if the errors never came back. Rows with NaN are passed over.
    """
    sizes = np.abs(np.asarray(errors, float))
    known = np.flatnonzero(~np.isnan(sizes))
    before, after = known[known < start], known[known >= start]
    if not len(before) or len(after) < window:
        raise InputError(f"Measuring recovery needs an error before the disturbance and {window} after it.")
    calm = sliding_window_view(sizes[after], window).mean(axis=1) <= tolerance * sizes[before].mean()
    if not calm.any():
        return None
    return 0 if calm[0] else int(after[calm.argmax()] - start)


def _reach(values: Floats, level: float, ranges: ArrayLike | None) -> Floats:
    if not 0 <= level <= 1:
        raise InputError(f"A disturbance level is a share from 0 to 1, such as 0.05 for 5%, not {level!r}.")
    return level * (values if ranges is None else np.asarray(ranges, float))
