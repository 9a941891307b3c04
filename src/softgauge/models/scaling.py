"""The papers' scaling of inputs and targets."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from softgauge.numerics.arrays import Floats


@dataclass(frozen=True, eq=False)
class RangeScaler:
    """Maps each column's range in the training rows to [-1, 1].

    A column that was constant maps to 0 whatever it does later, since nothing can have been learnt about it.
    """

    centre: Floats
    half_range: Floats

    @classmethod
    def of(cls, values: Floats) -> Self:
        """The scaler of a vector, or of each column of a matrix. NaN is ignored."""
        low, high = np.fmin.reduce(values, axis=0) / 2, np.fmax.reduce(values, axis=0) / 2
        centre, half_range = low + high, high - low
        return cls(np.asarray(centre), np.where(half_range > 1e-13 * np.abs(centre), half_range, 0.0))

    def scale(self, values: Floats) -> Floats:
        scaled = values - self.centre
        scaled /= np.where(self.half_range > 0, self.half_range, np.inf)
        return scaled

    def unscale(self, scaled: Floats) -> Floats:
        return scaled * self.half_range + self.centre
