"""A paper's table of rows, and the ways in which the papers divide it into training and test rows."""

from dataclasses import dataclass

import numpy as np

from softgauge.numerics.arrays import Floats, Ints


@dataclass(frozen=True)
class Split:
    """One run's data. `y` is a vector, or has a column for each of several targets."""

    x: Floats
    y: Floats
    train: Ints
    test: Ints
    seed: int


@dataclass(frozen=True)
class Sheet:
    """Rows in time order, each with every input and a result."""

    x: Floats
    y: Floats

    def __len__(self) -> int:
        return len(self.y)

    def latest(self, rows: int) -> "Sheet":
        return Sheet(self.x[-rows:], self.y[-rows:])

    def windows(self, size: int, tested: float, runs: int, seed: int) -> list[Split]:
        """Stretches of up to `size` rows, evenly spaced, of which the closing share is `tested`. Each has its seed."""
        size = min(size, len(self))
        rows, first = np.arange(size), size - round(size * tested)
        starts = np.linspace(0, len(self) - size, runs).astype(int)
        return [
            Split(self.x[start : start + size], self.y[start : start + size], rows[:first], rows[first:], seed + run)
            for run, start in enumerate(starts)
        ]

    def folds(self, count: int, seed: int, shuffled: bool = False) -> list[Split]:
        """Each fold in turn is tested after training on all the others, the later ones included."""
        rows = np.arange(len(self))
        tests = map(np.sort, np.array_split(np.random.default_rng(seed).permutation(rows) if shuffled else rows, count))
        return [Split(self.x, self.y, np.setdiff1d(rows, test), test, seed + k) for k, test in enumerate(tests)]

    def chained(self, count: int, seed: int) -> list[Split]:
        """The later half in folds, each tested after training on the rows before it."""
        tests = np.array_split(np.arange(len(self) // 2, len(self)), count)
        return [Split(self.x, self.y, np.arange(test[0]), test, seed + k) for k, test in enumerate(tests)]
