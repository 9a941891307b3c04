"""The biased random-key GA. Keys map linearly to the box, so it works on the points themselves."""

from dataclasses import dataclass

import numpy as np

from softgauge.errors import InputError
from softgauge.numerics.arrays import Floats
from softgauge.numerics.compiled import kernel
from softgauge.search import checks
from softgauge.search.breeding import best_first, fittest
from softgauge.search.optimiser import Optimiser


@dataclass(eq=False, kw_only=True)
class RandomKeyGA(Optimiser):
    """Keep the elite, add random members, and fill up with children of one elite and one other parent.

    elite, fresh: the shares of the population that are kept and that are drawn anew.
    bias: the chance that a gene comes from the elite parent.
    """

    elite: float = 0.2
    fresh: float = 0.1
    bias: float = 0.7

    def prepare(self) -> None:
        if checks.number("elite", self.elite, 0, 1) + checks.number("fresh", self.fresh, 0, 1) >= 1:
            raise InputError("elite and fresh must add up to less than 1, to leave room for children.")
        self.bias = checks.number("bias", self.bias, 0, 1)
        n = self.population
        self._kept = min(max(round(self.elite * n), 1), n - 1)
        self._children = max(n - self._kept - int(np.ceil(round(self.fresh * n, 9))), 0)

    def begin(self, points: Floats, values: Floats) -> None:
        self.points, self.values = best_first(points, values)

    def propose(self) -> Floats:
        children = _mate(self.points, self._kept, self.bias, self.rng.random((self._children, len(self.low) + 2)))
        return np.concatenate((children, self.scatter(self.population - self._kept - self._children)))

    def update(self, points: Floats, values: Floats) -> None:
        kept = self._kept
        self.points, self.values = fittest(self.population, self.points[:kept], self.values[:kept], points, values)


@kernel
def _mate(points: Floats, kept: int, bias: float, draws: Floats) -> Floats:
    children = np.empty((len(draws), points.shape[1]))
    for i in range(len(draws)):
        elite, other = int(draws[i, -1] * kept), kept + int(draws[i, -2] * (len(points) - kept))
        for j in range(points.shape[1]):
            children[i, j] = points[elite if draws[i, j] < bias else other, j]
    return children
