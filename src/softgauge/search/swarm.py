"""Particle swarm optimisation with a falling inertia weight."""

from dataclasses import dataclass

import numpy as np

from softgauge.numerics.arrays import Floats
from softgauge.numerics.compiled import kernel
from softgauge.search import checks
from softgauge.search.optimiser import Optimiser


@dataclass(eq=False, kw_only=True)
class ParticleSwarm(Optimiser):
    """Each particle is drawn to its own best point and to the swarm's.

    A particle that meets a wall stops there and turns back at half speed. Otherwise whole swarms stick to walls.

    inertia: the share of velocity kept, at the start and at the end.
    attraction: c1 and c2, towards the particle's best and the swarm's.
    speed: the longest step, as a share of the box's width.
    """

    inertia: tuple[float, float] = (0.9, 0.4)
    attraction: tuple[float, float] = (2.0, 2.0)
    speed: float = 0.2

    def prepare(self) -> None:
        self.inertia = checks.pair("inertia", self.inertia, 0, 2)
        self.attraction = checks.pair("attraction", self.attraction, 0, 10)
        self._limit = checks.number("speed", self.speed, 0, 1) * self.width
        self._velocity = np.zeros(self.points.shape)
        self._own_best = self.points.copy()

    def propose(self) -> Floats:
        inertia = self.inertia[0] + (self.inertia[1] - self.inertia[0]) * self.progress
        draws = self.rng.random((2, *self.points.shape))
        return fly(self.points, self._velocity, self._own_best, self.x, self._limit, inertia, *self.attraction, draws)

    def update(self, points: Floats, values: Floats) -> None:
        _rebound(self._velocity, points, self.low, self.high)
        self.points = points
        _remember(self._own_best, self.values, points, values)


@kernel
def fly(
    points: Floats,
    velocity: Floats,
    own_best: Floats,
    best: Floats,
    limit: Floats,
    inertia: float,
    c1: float,
    c2: float,
    draws: Floats,
) -> Floats:
    """Update `velocity` and give the new positions."""
    moved = np.empty(points.shape)
    for i in range(len(points)):
        for j in range(len(best)):
            x = points[i, j]
            v = inertia * velocity[i, j] + c1 * draws[0, i, j] * (own_best[i, j] - x)
            velocity[i, j] = min(max(v + c2 * draws[1, i, j] * (best[j] - x), -limit[j]), limit[j])
            moved[i, j] = x + velocity[i, j]
    return moved


@kernel
def _rebound(velocity: Floats, points: Floats, low: Floats, high: Floats) -> None:
    for i in range(len(points)):
        for j in range(len(low)):
            velocity[i, j] *= -0.5 if (points[i, j] == low[j]) | (points[i, j] == high[j]) else 1.0


@kernel
def _remember(own_best: Floats, own_least: Floats, points: Floats, values: Floats) -> None:
    for i in range(len(points)):
        if values[i] < own_least[i]:
            own_least[i] = values[i]
            for j in range(points.shape[1]):
                own_best[i, j] = points[i, j]
