"""From a measurement to a concept's activation, and to words such as "low" and "very high"."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from softgauge.numerics.arrays import Floats

WORDS = {-2: "very low", -1: "low", 0: "normal", 1: "high", 2: "very high"}
_LEVELS = {1: (0,), 2: (-1, 1), 3: (-1, 0, 1), 4: (-2, -1, 1, 2), 5: (-2, -1, 0, 1, 2)}
CHANGE_DAYS = 4


def cumulative_change(values: ArrayLike) -> Floats:
    """The last four day-to-day differences added up, along the last axis. The first four days have none (NaN)."""
    series = np.asarray(values, float)
    change = np.full(series.shape, np.nan)
    change[..., CHANGE_DAYS:] = series[..., CHANGE_DAYS:] - series[..., :-CHANGE_DAYS]
    return change


@dataclass(frozen=True)
class Scale:
    """Maps `low`..`high` in a measurement's own units onto `bottom`..1."""

    low: float
    high: float
    bottom: float = 0.0

    @classmethod
    def fit(cls, values: ArrayLike, signed: bool = False) -> Self:
        """The range of the values, less the outer 1% on each side, so that a slip of the pen cannot set it.

        A signed scale is symmetric, which keeps "no change" at 0.
        """
        series = np.asarray(values, float)
        low, high = np.nanquantile(series, 0.01, method="lower"), np.nanquantile(series, 0.99, method="higher")
        reach = float(max(-low, high))
        return cls(-reach, reach, -1.0) if signed else cls(float(low), float(high))

    def activation(self, values: ArrayLike) -> Floats:
        series = np.asarray(values, float)
        share = (series - self.low) / (self.high - self.low) if self.high > self.low else 0 * series + 0.5
        return self.bottom + (1 - self.bottom) * np.clip(share, 0, 1)

    def value(self, activations: ArrayLike) -> Floats:
        share = (np.asarray(activations, float) - self.bottom) / (1 - self.bottom)
        return self.low + (self.high - self.low) * np.clip(share, 0, 1)


@dataclass(frozen=True)
class Terms:
    """Up to five fuzzy sets on sorted centres: triangles, with a shoulder at each end."""

    centres: Floats

    @property
    def levels(self) -> tuple[int, ...]:
        """Each term's place from -2 (very low) to 2 (very high)."""
        return _LEVELS[len(self.centres)]

    def memberships(self, values: ArrayLike) -> dict[int, Floats]:
        """For each level, how far each value belongs to it. They add up to 1."""
        peaks = np.eye(len(self.centres))
        series = np.asarray(values, float)
        return {level: np.interp(series, self.centres, peak) for level, peak in zip(self.levels, peaks, strict=True)}
