"""What the inputs looked like in fitting: their scale, range, rhythm and how they move together."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from softgauge.numerics.arrays import Floats, Ints

_SAMPLE = 20_000  # rows from which the inputs' joint behaviour is estimated
_EXAMPLES = 1000


def tamed(values: Floats, tail: float) -> Floats:
    """Values held within one span of their inner range, so that a wild one cannot set a scale."""
    low, high = np.nanquantile(values, tail, method="higher"), np.nanquantile(values, 1 - tail, method="lower")
    return np.clip(values, 2 * low - high, 2 * high - low) if high > low else values


def intervals_within(time: Ints, unit: Ints) -> Ints:
    """The gaps between each unit's successive distinct times."""
    order = np.lexsort((time, unit))
    gaps = np.diff(time[order])
    return gaps[(np.diff(unit[order]) == 0) & (gaps > 0)]


def usual(gaps: Ints, share: float, default: int) -> int:
    """A quantile of `gaps` that is itself one of them."""
    return int(np.quantile(gaps, share, method="lower")) if len(gaps) else default


def longest_hold(gaps: Ints) -> int:
    """How long a row stands for the plant's state, given the gaps between rows."""
    return max(3 * usual(gaps, 0.5, 1), 2 * usual(gaps, 0.95, 1))


def unit_ranks(frame: pl.DataFrame) -> Ints:
    """A number for each row's unit."""
    if "unit" not in frame.columns:
        return np.zeros(frame.height, np.int64)
    return frame["unit"].rank("dense").to_numpy().astype(np.int64)


@dataclass(frozen=True)
class Profile:
    """Per-input facts. Ranges and everything after them are in scaled units; spans of time are in ticks."""

    step: int
    longest_hold: int
    centre: Floats
    scale: Floats
    low: Floats
    high: Floats
    patience: Ints  # rows that a slow tag routinely skips
    stale_after: Ints
    frozen_after: Ints
    precision: Floats  # inverse covariance
    persistence: Floats  # step-to-step correlation of the part that the other inputs do not explain
    strange_beyond: float  # squared Mahalanobis distance
    examples: Floats  # states in which the plant has really been

    @classmethod
    def of(cls, inputs: pl.DataFrame, time: Ints, unit: Ints) -> Self:
        gaps = intervals_within(time, unit)
        step = usual(gaps, 0.5, 1)
        order = np.argsort(unit, kind="stable")
        time, unit = time[order], unit[order]
        later = np.flatnonzero(np.diff(unit, prepend=-1) == 0)
        later = later[:: len(later) // _SAMPLE + 1] if len(later) else np.arange(len(time))
        facts, now, before = [], [], []
        for column in inputs:
            values = column.to_numpy()[order]
            centre, scale, low, high = _scale_and_range(values)
            facts.append((centre, scale, low, high, *_rhythm(values, time, unit, step)))
            held = pl.Series(values, nan_to_null=True).forward_fill().fill_null(centre).to_numpy()
            now.append(np.clip((held[later] - centre) / scale, low, high))
            before.append(np.clip((held[later - 1] - centre) / scale, low, high))
        facts_in_order: list[Any] = [np.array(fact) for fact in zip(*facts, strict=True)]
        facts_in_order += _joint_behaviour(np.column_stack(now), np.column_stack(before))
        return cls(step, longest_hold(gaps), *facts_in_order)

    def scaled(self, raw: Floats) -> Floats:
        return (raw - self.centre) / self.scale


def _scale_and_range(values: Floats) -> tuple[float, float, float, float]:
    seen = values[np.isfinite(values)]
    if not len(seen):
        return 0.0, 1.0, 0.0, 0.0
    seen = tamed(seen, 0.005)
    low, high, centre = seen.min(), seen.max(), seen.mean()
    if low == high:
        return low, abs(low) or 1.0, 0.0, 0.0
    scale = seen.std()
    return centre, scale, (low - centre) / scale, (high - centre) / scale


def _rhythm(values: Floats, time: Ints, unit: Ints, step: int) -> tuple[int, int, int]:
    """The rows that a tag routinely skips, and the ages at which it is stale and frozen."""
    rows = np.flatnonzero(np.isfinite(values))
    same_unit = np.diff(unit[rows]) == 0
    gaps = np.diff(time[rows])
    run = np.cumsum(~same_unit | (np.diff(values[rows]) != 0))
    flat = np.bincount(run, np.where(same_unit & (np.diff(values[rows]) == 0), gaps, 0)).astype(np.int64)
    interval = usual(gaps[same_unit], 0.75, step)
    longest_flat = int(np.quantile(flat, 0.999)) if len(flat) else 0
    return usual(np.diff(rows)[same_unit], 0.75, 1) - 1, 5 * interval, max(12 * interval, 3 * longest_flat)


def _joint_behaviour(now: Floats, before: Floats) -> tuple[Floats, Floats, float, Floats]:
    rows, inputs = now.shape
    shrink = 0.01 + inputs / (inputs + 5 * rows)
    precision = np.linalg.inv((1 - shrink) * now.T @ now / rows + shrink * np.eye(inputs))
    own, own_before = now @ precision, before @ precision
    persistence = (own * own_before).sum(0) / ((own**2 + own_before**2).sum(0) / 2 + 1e-12)
    strange = (1.5 + 2 * inputs / rows) * max(float(np.quantile((own * now).sum(1), 0.999)), inputs + 10.0)
    return precision, np.clip(persistence, 0, 0.999), strange, now[:: rows // _EXAMPLES + 1].copy()
