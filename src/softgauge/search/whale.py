"""Whale optimisation (Mirjalili and Lewis 2016) and its chaotic adaptive form (Jiang et al. 2021).

The inertia weight and the chaotic step are our reading of the second paper, not its formulas.
"""

import math
from dataclasses import dataclass

import numpy as np

from softgauge.errors import InputError
from softgauge.numerics.arrays import Floats
from softgauge.numerics.compiled import kernel
from softgauge.search import checks
from softgauge.search.optimiser import Optimiser


@dataclass(eq=False, kw_only=True)
class Whales(Optimiser):
    """Whales encircle the best point, spiral to it or explore around one another.

    inertia: what the adaptive weight multiplies: "step", "leader" (which pulls towards the origin) or None.
    chaos: the number of sin-map points tried around the best one after each move.
    """

    inertia: str | None = None
    chaos: int = 0

    def prepare(self) -> None:
        if self.inertia not in ("step", "leader", None):
            raise InputError(f"inertia must be 'step', 'leader' or None, not {self.inertia!r}.")
        self.chaos = checks.whole("chaos", self.chaos, 0)
        self._ones = np.ones(self.population)
        self._refining = False
        rounds = self.iterations
        if self.evaluations is not None:
            rounds = math.ceil((self.evaluations - self.population) / (self.population + self.chaos))
        self._last = 1 - 1 / max(rounds, 2)  # the progress at which the final iteration begins

    def propose(self) -> Floats:
        if self._refining:
            reach = 0.5 * 2e-4 ** min(self.progress / self._last, 1.0)
            return chaotic_points(self.x, self.low, self.width, reach, self.chaos, self.rng.random((2, len(self.x))))
        weights = inertia_weights(self.values, self.fun, self.progress) if self.inertia else self._ones
        leader, step = (weights, self._ones) if self.inertia == "leader" else (self._ones, weights)
        return swim(self.points, self.x, leader, step, 2 - 2 * self.progress, self.rng.random((self.population, 5)))

    def update(self, points: Floats, values: Floats) -> bool:
        if not self._refining:
            self.points, self.values, self._record = points, values, self.fun
        elif self.fun < self._record:
            best = self.values.argmin()
            self.points[best], self.values[best] = self.x, self.fun
        self._refining = self.chaos > 0 and not self._refining
        return self._refining


@kernel
def swim(whales: Floats, best: Floats, leader: Floats, step: Floats, a: float, draws: Floats) -> Floats:
    """Move each whale, given its two weights and uniform draws for r1, r2, p, l and a companion."""
    moved = np.empty(whales.shape)
    for i in range(len(whales)):
        gain, c = a - 2 * a * draws[i, 0], 2 * draws[i, 1]  # -A and C
        if draws[i, 2] >= 0.5:
            turn = 2 * draws[i, 3] - 1
            gain, c = math.exp(turn) * math.cos(2 * math.pi * turn), 1.0
        elif abs(gain) >= 1:
            other = int(draws[i, 4] * len(whales))
            for j in range(len(best)):
                moved[i, j] = whales[other, j] + gain * abs(c * whales[other, j] - whales[i, j])
            continue
        pull, gain = leader[i], gain * step[i]
        for j in range(len(best)):
            moved[i, j] = pull * best[j] + gain * abs(c * best[j] - whales[i, j])
    return moved


@kernel
def inertia_weights(values: Floats, least: float, progress: float) -> Floats:
    """From 1 at the start to 0.4 at the end; poor whales keep a larger weight."""
    worst = least
    for value in values:
        if worst < value < np.inf:
            worst = value
    weights = np.empty(len(values))
    for i in range(len(values)):
        lag = 1.0 if values[i] == np.inf else (values[i] - least) / (worst - least) if worst > least else 0.0
        weights[i] = 0.4 + 0.6 * (1 - progress) ** (2 - lag)
    return weights


@kernel
def chaotic_points(best: Floats, low: Floats, width: Floats, reach: float, count: int, draws: Floats) -> Floats:
    """Blend `best` with an orbit of z <- sin(2/z). Two rows of uniform draws start it and restart it near 0."""
    points = np.empty((count, len(best)))
    orbit = np.empty(len(best))
    for k in range(count):
        for j in range(len(best)):
            z = orbit[j] if k else 2 * draws[0, j] - 1
            orbit[j] = math.sin(2 / (z if abs(z) >= 1e-12 else 2 * draws[1, j] - 1))
            points[k, j] = (1 - reach) * best[j] + reach * (low[j] + (orbit[j] + 1) / 2 * width[j])
    return points
