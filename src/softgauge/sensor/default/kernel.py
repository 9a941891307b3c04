"""The covariance of two results, at inputs x and x' and a time t apart.

    1 + linear(x, x') + curved(x, x')
      + same unit * (offset + fast(t) + slow(t) + smooth(t) + gains(t) linear(x, x') + shape(t) curved(x, x'))

`curved` and `smooth` are Matérn 3/2; the other functions of time decay exponentially.
"""

from dataclasses import dataclass

import numpy as np

from softgauge.numerics.arrays import Floats
from softgauge.numerics.compiled import inlined
from softgauge.numerics.vector import exp64

LINEAR, CURVED = range(2)
FAST, SLOW, SMOOTH, GAINS, SHAPE = range(5)


@dataclass(frozen=True)
class Kernel:
    """A kernel's settings. Sizes are variances."""

    relevance: Floats  # of each column, to the linear part and to the curved
    mixing: Floats  # for each part, the Cholesky factor of the correlation between an input's windows
    inputs: int
    drifts: Floats  # the size of each kind
    scales: Floats  # and the ticks over which it fades
    noise: float
    curved: float
    offset: float
    bend: float

    def unforeseen(self, ticks: float) -> float:
        """The noise, and as much of the fast drift as is new after `ticks`."""
        return self.noise - self.drifts[FAST] * np.expm1(-2 * ticks / self.scales[FAST])

    def embed(self, columns: Floats, part: int) -> Floats:
        """The space in which the linear part is a dot product, or the curved part a function of distance."""
        return _mixed(columns * self.relevance[part], self.mixing[part], self.inputs)

    def pull_back(self, directions: Floats, part: int) -> Floats:
        """The weights on columns that give the same numbers as each row of `directions` does on the embedding."""
        return _mixed(directions.copy(), self.mixing[part].T, self.inputs) * self.relevance[part]


def _mixed(columns: Floats, mixing: Floats, inputs: int) -> Floats:
    windows = columns[:, : inputs * len(mixing)]
    windows[:] = (windows.reshape(-1, len(mixing)) @ mixing).reshape(windows.shape)
    return columns


@inlined
def matern(squared_distance: float) -> tuple[float, float]:
    """Matérn 3/2, and its derivative by minus half the squared distance."""
    distance = np.sqrt(3 * max(squared_distance, 0.0))
    decay = exp64(-distance)
    return (1 + distance) * decay, 3 * decay
