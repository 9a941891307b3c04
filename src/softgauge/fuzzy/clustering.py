"""Fuzzy k-means on one variable (FKM), and its extension that also weighs each sample's neighbours in time (EFKM)."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from softgauge.errors import InputError
from softgauge.numerics.arrays import Floats

_MOST_SAMPLES = 4000  # a few centres on one axis are settled long before this
_PASSES = 300


def fkm(values: ArrayLike, count: int) -> Floats:
    """Up to `count` sorted cluster centres of the values. Gaps (NaN) are skipped."""
    samples = np.asarray(values, float).ravel()
    return _centres(samples, samples, np.zeros_like(samples), count)


def efkm(values: ArrayLike, count: int) -> Floats:
    """As `fkm`, but a sample in a uniform stretch is drawn to its neighbours. Time runs along the last axis.

    The neighbours lie on both sides, so give this training data only.
    """
    samples = np.atleast_2d(np.asarray(values, float))
    reach = -(-count // 2)
    padded = np.pad(samples, ((0, 0), (reach, reach)), constant_values=np.nan)
    around = np.delete(sliding_window_view(padded, 2 * reach + 1, axis=1), reach, axis=2)
    known = np.maximum(np.isfinite(around).sum(axis=2), 1)
    mean = np.where(np.isnan(around).all(axis=2), samples, np.nansum(around, axis=2) / known)
    variance = np.nansum((around - mean[..., None]) ** 2, axis=2) / known
    own = variance / variance.max() if variance.any() else np.ones_like(variance)
    # s (x - c)² + (1 - s) ((m - c)² + v), with the square in c completed
    position = own * samples + (1 - own) * mean
    floor = (1 - own) * (own * (samples - mean) ** 2 + variance)
    return _centres(samples.ravel(), position.ravel(), floor.ravel(), count)


def _centres(samples: Floats, position: Floats, floor: Floats, count: int) -> Floats:
    """Fuzzy k-means with exponent 2 and the squared distance (position - centre)² + floor."""
    rows = np.flatnonzero(np.isfinite(samples))
    if count < 1 or not rows.size:
        raise InputError("Clustering needs at least one value and one cluster.")
    low, span = samples[rows].min(), np.ptp(samples[rows]) or 1.0
    centres = (np.quantile(samples[rows], (np.arange(count) + 0.5) / count) - low) / span
    if rows.size > _MOST_SAMPLES:
        rows = np.random.default_rng(0).choice(rows, _MOST_SAMPLES, replace=False)
    position, floor = (position[rows] - low) / span, floor[rows] / span**2 + 1e-12
    for _ in range(_PASSES):
        nearness = 1 / ((position - centres[:, None]) ** 2 + floor)
        weights = (nearness / nearness.sum(axis=0)) ** 2
        centres, before = weights @ position / weights.sum(axis=1), centres
        if np.abs(centres - before).max() < 1e-6:
            break
    centres = np.sort(centres)
    return low + span * centres[np.diff(centres, prepend=-np.inf) > 1e-4]
