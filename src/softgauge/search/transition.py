"""The state transition algorithm (Zhou, Yang and Gui 2012), with beta = gamma = delta = 1."""

import math

import numpy as np
from numpy.typing import NDArray

from softgauge.numerics.arrays import Floats
from softgauge.numerics.compiled import fast_kernel
from softgauge.search.optimiser import Optimiser

_BLOCK = 1 << 18  # random matrix entries held at a time


class StateTransition(Optimiser):
    """Expansion, rotation and axesion of the best point in turn, each success followed by a translation.

    Every operator offers `population` candidates (the paper's SE).
    """

    def begin(self, points: Floats, values: Floats) -> None:
        self.alpha = 1.0
        self._turn = 0
        self._from, self._record = self.x, self.fun
        self._translating = False

    def propose(self) -> Floats:
        if self._translating:
            return self.translation(self._from)
        self._from, self._record = self.x, self.fun
        return (self.expansion, self.rotation, self.axesion)[self._turn]()

    def update(self, points: Floats, values: Floats) -> bool:
        self._translating = not self._translating and self.fun < self._record
        if self._translating:
            return True
        self._turn = (self._turn + 1) % 3
        if not self._turn:
            self.alpha = self.alpha / 2 if self.alpha / 2 > 1e-4 else 1.0
        return self._turn > 0

    def expansion(self) -> Floats:
        """x + g x, with a normal g for each coordinate."""
        return self.x + self.x * self.rng.standard_normal((self.population, len(self.x)))

    def rotation(self) -> Floats:
        """x + alpha R x / (n |x|), with a uniform n by n matrix R for each candidate."""
        n = len(self.x)
        steps, rows = np.empty(self.population * n), max(_BLOCK // n, 1)
        direction = _unit(self.x) * (self.alpha / n)
        for first in range(0, len(steps), rows):
            block = steps[first : first + rows]
            entries = self.rng.integers(2**64, size=len(block) * n // 4 + 1, dtype=np.uint64)  # four from each draw
            _project(entries.view(np.int16), direction, block)
        return self.x + steps.reshape(-1, n)

    def axesion(self) -> Floats:
        """Expansion along one random coordinate."""
        return _along_axes(self.x, self.rng.random(self.population), self.rng.standard_normal(self.population))

    def translation(self, origin: Floats) -> Floats:
        """Up to one unit further along the line from `origin` to x."""
        return self.x + self.rng.random((self.population, 1)) * _unit(self.x - origin)


def _unit(vector: Floats) -> Floats:
    return vector / (math.hypot(*vector.tolist()) or 1.0)


@fast_kernel
def _project(entries: NDArray[np.int16], direction: Floats, out: Floats) -> None:
    """Multiply `direction` by a matrix whose 16-bit entries stand for U(-1, 1)."""
    n = len(direction)
    for i in range(len(out)):
        row, total = entries[i * n : (i + 1) * n], 0.0
        for j in range(n):
            total += (row[j] + 0.5) * direction[j]
        out[i] = total / 32768


@fast_kernel
def _along_axes(x: Floats, draws: Floats, normals: Floats) -> Floats:
    points = np.empty((len(draws), len(x)))
    for i in range(len(draws)):
        for j in range(len(x)):
            points[i, j] = x[j]
        points[i, int(draws[i] * len(x))] *= 1 + normals[i]
    return points
