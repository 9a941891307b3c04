"""Biogeography-based optimisation (Simon 2008), real-coded."""

import math
from dataclasses import dataclass

import numpy as np

from softgauge.numerics.arrays import Floats, Ints
from softgauge.numerics.compiled import kernel
from softgauge.search import checks
from softgauge.search.breeding import best_first, fittest
from softgauge.search.optimiser import Optimiser


@dataclass(eq=False, kw_only=True)
class Biogeography(Optimiser):
    """Genes migrate from good habitats to poor ones.

    elite: the share of old habitats that displace the worst new ones.
    mutation_rate, mutation_size: each gene's chance of normal noise, and its deviation as a share of the box's width.
    """

    elite: float = 0.2
    mutation_rate: float = 0.1
    mutation_size: float = 0.02

    def prepare(self) -> None:
        self._kept = round(checks.number("elite", self.elite, 0, 1) * self.population)
        self.mutation_rate = checks.number("mutation_rate", self.mutation_rate, 0, 1)
        self._deviation = checks.number("mutation_size", self.mutation_size, 0, 1) * self.width

    def begin(self, points: Floats, values: Floats) -> None:
        self.points, self.values = best_first(points, values)

    def propose(self) -> Floats:
        habitats = migrate(self.points, self.rng.random(self.points.shape))
        (struck,) = (self.rng.random(habitats.size) < self.mutation_rate).nonzero()
        _disturb(habitats, struck, self.rng.standard_normal(len(struck)), self._deviation)
        return habitats

    def update(self, points: Floats, values: Floats) -> None:
        n, kept = self.population, self._kept
        points, values = best_first(points, values)
        self.points, self.values = fittest(
            n, self.points[:kept], self.values[:kept], points[: n - kept], values[: n - kept]
        )


@kernel
def migrate(habitats: Floats, draws: Floats) -> Floats:
    """Given habitats best first, move genes 0.9 of the way to another's, chosen by roulette on emigration.

    Counting from the worst, habitat k has weight k, so the wheel's edges are the triangular numbers.
    """
    moved, last = np.empty(habitats.shape), len(habitats) - 1
    for i in range(len(habitats)):
        own, immigration = last - i, i / last
        stretch = (last * (last + 1) / 2 - own) / immigration if i else 0.0
        for j in range(habitats.shape[1]):
            mark = draws[i, j] * stretch  # uniform on the wheel, given that the gene immigrates
            mark += own * (mark >= own * (own - 1) / 2)  # step over its own slot
            source = max(last - int((math.sqrt(8 * mark + 1) + 1) / 2), 0)
            x = habitats[i, j]
            moved[i, j] = x + 0.9 * (draws[i, j] < immigration) * (habitats[source, j] - x)
    return moved


@kernel
def _disturb(habitats: Floats, struck: Ints, normals: Floats, deviation: Floats) -> None:
    for k in range(len(struck)):
        i, j = divmod(struck[k], len(deviation))
        habitats[i, j] += normals[k] * deviation[j]
