"""The test functions of the EGA and CAWOA papers. Each maps points (n, d) to values (n,), and its least value is 0.

Most have their optimum at the centre of the box, which flatters several methods. Report `shifted` copies too.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from softgauge.numerics.arrays import Floats


def sphere(x: Floats) -> Floats:
    return np.vecdot(x, x)


def rosenbrock(x: Floats) -> Floats:
    return np.sum(100 * (x[..., 1:] - x[..., :-1] ** 2) ** 2 + (1 - x[..., :-1]) ** 2, axis=-1)


def rastrigin(x: Floats) -> Floats:
    return np.sum(x * x - 10 * np.cos(2 * np.pi * x) + 10, axis=-1)


def griewank(x: Floats) -> Floats:
    return sphere(x) / 4000 - np.prod(np.cos(x / np.sqrt(np.arange(1, x.shape[-1] + 1))), axis=-1) + 1


def different_powers(x: Floats) -> Floats:
    return np.sum(np.abs(x) ** np.arange(2, x.shape[-1] + 2), axis=-1)


def ackley(x: Floats) -> Floats:
    funnel = -20 * np.expm1(-0.2 * np.sqrt(np.mean(x * x, axis=-1)))
    return funnel - np.e * np.expm1(np.mean(np.cos(2 * np.pi * x), axis=-1) - 1)


def schwefel_222(x: Floats) -> Floats:
    return np.sum(np.abs(x), axis=-1) + np.prod(np.abs(x), axis=-1)


@dataclass(frozen=True, eq=False)
class Problem:
    """A function on the box from -`radius` to `radius`: `minimize(problem, problem.bounds)`."""

    function: Callable[[Floats], Floats]
    radius: float
    dimension: int
    centre: float = 0.0  # each coordinate of the optimum, before any shift
    shift: Floats | float = 0.0

    def __call__(self, points: ArrayLike) -> Floats:
        return self.function(np.asarray(points, np.float64) - self.shift)

    @property
    def bounds(self) -> list[tuple[float, float]]:
        return [(-self.radius, self.radius)] * self.dimension

    @property
    def optimum(self) -> Floats:
        return np.full(self.dimension, self.centre) + self.shift

    def shifted(self, seed: int = 0) -> "Problem":
        """The same box, with the optimum moved to a random point in its middle 80%."""
        rng = np.random.default_rng([seed, 1])  # not the stream that a search with this seed starts from
        return replace(self, shift=rng.uniform(-0.8, 0.8, self.dimension) * self.radius - self.centre)


# Yao et al. 2022. Ten dimensions is our reading.
EGA_PROBLEMS = {
    "sphere": Problem(sphere, 5.12, 10),
    "rosenbrock": Problem(rosenbrock, 2.048, 2, centre=1.0),
    "rastrigin": Problem(rastrigin, 5.12, 10),
    "griewank": Problem(griewank, 600.0, 10),
    "different_powers": Problem(different_powers, 1.0, 10),
    "ackley": Problem(ackley, 1.0, 10),
}

# Jiang et al. 2021. Which functions they used is our reading, from the customary whale suite.
CAWOA_PROBLEMS = {
    "sphere": Problem(sphere, 100.0, 30),
    "schwefel_222": Problem(schwefel_222, 10.0, 30),
    "rastrigin": Problem(rastrigin, 5.12, 30),
    "griewank": Problem(griewank, 600.0, 30),
    "ackley": Problem(ackley, 32.0, 30),
}
