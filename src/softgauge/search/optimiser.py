"""The ask/tell contract. Budgets, bounds, failed evaluations and history are handled here, once."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from softgauge.errors import InputError
from softgauge.numerics.arrays import Floats
from softgauge.numerics.compiled import kernel
from softgauge.search import checks


@dataclass(eq=False)
class Optimiser(ABC):
    """A minimiser whose caller owns the loop: `while not o.done: o.tell(objective(o.ask()))`.

    The best point so far is `x` and its value `fun`, after `nfev` evaluations and `nit` iterations.
    A copy or pickle taken at any moment carries on exactly as the original would.

    A subclass supplies `propose` and `update`, may extend `prepare` and `begin`, and draws from `rng` alone.
    The points it is handed lie in the box, and the values are finite or, for a failure, +inf.
    """

    bounds: Any
    population: int = 30
    iterations: int = 1000
    seed: Any = 0
    _: KW_ONLY
    evaluations: int | None = None
    goal: float | None = None
    start: ArrayLike | None = None

    def __post_init__(self) -> None:
        self.low, self.high = checks.box(self.bounds)
        self.width = self.high - self.low
        self.population = checks.whole("population", self.population, 2)
        self.iterations = checks.whole("iterations", self.iterations, 0)
        if self.evaluations is not None:
            self.evaluations = checks.whole("evaluations", self.evaluations, 1)
        self._goal = -np.inf if self.goal is None else checks.number("goal", self.goal)
        try:
            self.rng = np.random.default_rng(self.seed)
        except (TypeError, ValueError):
            raise InputError(f"seed must be a whole number of at least 0, not {self.seed!r}.") from None

        self.points = self.scatter(self.population)  # the first draw, so that all methods start alike
        if self.start is not None:
            given = checks.starting_points(self.start, self.low, self.high, self.population)
            self.points[: len(given)] = given
        self.values = np.full(self.population, np.inf)
        self.prepare()

        self.x, self.fun = self.points[0].copy(), np.inf
        self.nfev = self.nit = 0
        self.progress = 0.0  # share of the run gone when this iteration began; schedules follow it
        self.done = False
        self._asked: Floats | None = None
        self._history: list[float] = []

    def prepare(self) -> None:  # noqa: B027
        """Check the method's options and set up its state. The starting `points` are not yet scored."""

    def begin(self, points: Floats, values: Floats) -> None:
        """Take in the scored starting population."""
        self.points, self.values = points, values

    @abstractmethod
    def propose(self) -> Floats:
        """The next points to score, one or more rows. They may stray outside the box."""

    @abstractmethod
    def update(self, points: Floats, values: Floats) -> bool | None:
        """Take in the scored proposal. Return True if this iteration has more to ask."""

    def scatter(self, count: int) -> Floats:
        """Points drawn uniformly from the box."""
        return _stretched(self.rng.random((count, len(self.low))), self.low, self.width)

    def ask(self) -> Floats:
        """The points to score next, shape (n, d) with n varying. Asking again before `tell` gives the same ones."""
        if self._asked is None:
            if self.done:
                raise InputError("The search is over. Check `done` before asking.")
            points = np.array(self.propose() if self.nfev else self.points, np.float64, order="C")
            if points.ndim != 2 or points.shape[1] != len(self.low) or not len(points):
                raise InputError(f"propose must return rows of {len(self.low)} numbers, not shape {points.shape}.")
            if self.evaluations is not None:
                points = points[: self.evaluations - self.nfev]
            _clip(points, self.low, self.high)
            self._asked = points
        return self._asked.copy()

    def tell(self, values: ArrayLike) -> None:
        """Report one value for each asked point. NaN or an infinity marks a failure, worse than any number."""
        points = self._asked
        if points is None:
            raise InputError("There are no points waiting for values. Call `ask` before each `tell`.")
        scores = checks.floats("The objective's result", values)
        if scores.shape != (len(points),):
            raise InputError(
                f"The objective must give one value for each row: shape ({len(points)},), not {scores.shape}. "
                "For a function of one point, use lambda points: [f(x) for x in points]."
            )
        first, self._asked = not self.nfev, None
        best = _screen(scores, self.fun)
        if best >= 0:
            self.x, self.fun = points[best].copy(), scores.item(best)
        self.nfev += len(points)
        self.done = self.nfev == self.evaluations or self.fun <= self._goal

        if self.done:
            self.nit += not first
        elif first:
            self.begin(points, scores)
        elif self.update(points, scores):
            return
        else:
            self.nit += 1
        self._history += (self.nfev, self.fun)
        if self.evaluations is None:
            self.done = self.done or self.nit >= self.iterations
            self.progress = self.nit / (self.iterations or 1)
        else:
            self.progress = 1.0 if self.done else (self.nfev - self.population) / (self.evaluations - self.population)

    @property
    def history(self) -> Floats:
        """Rows of [evaluations so far, best value]: one for the start and one for each iteration."""
        return np.array(self._history, np.float64).reshape(-1, 2)


class RandomSearch(Optimiser):
    """Uniform draws from the box: the yardstick that any method should beat."""

    def propose(self) -> Floats:
        return self.scatter(self.population)

    def update(self, points: Floats, values: Floats) -> None:
        pass


@kernel
def _stretched(shares: Floats, low: Floats, width: Floats) -> Floats:
    for i in range(len(shares)):
        for j in range(len(low)):
            shares[i, j] = low[j] + shares[i, j] * width[j]
    return shares


@kernel
def _clip(points: Floats, low: Floats, high: Floats) -> None:
    """NaN goes to the lower bound."""
    for i in range(len(points)):
        for j in range(len(low)):
            x = points[i, j] if points[i, j] > low[j] else low[j]
            points[i, j] = x if x < high[j] else high[j]


@kernel
def _screen(values: Floats, least: float) -> int:
    """Turn failures into +inf. Give the place of the first lowest value if it is below `least`, or else -1."""
    best = -1
    for i in range(len(values)):
        if not abs(values[i]) < np.inf:
            values[i] = np.inf
        elif values[i] < least:
            best, least = i, values[i]
    return best
