"""Ridge regression from sums of products, so that rows can be added in blocks and then forgotten."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from softgauge.numerics.arrays import Floats
from softgauge.numerics.compiled import fast_kernel

_RIDGE_SHARES = np.logspace(3, -8, 23)  # of a feature's mean sum of squares, strongest first


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """A linear fit with an unpenalised constant, to rows of [features, 1, target]. Weights end with the constant."""

    gram: Floats
    tables: tuple[Floats, ...] = ()

    @classmethod
    def of(cls, table: Floats, keep: bool = False) -> Self:
        """`keep` the rows for a fit without ridge: sums of products hold only half their digits."""
        return cls(table.T @ table, (table,) if keep else ())

    def __add__(self, other: "LeastSquares") -> "LeastSquares":
        return LeastSquares(self.gram + other.gram, self.tables + other.tables)

    @property
    def count(self) -> float:
        return float(self.gram[-2, -2])

    @cached_property
    def spread(self) -> float:
        """A feature's mean sum of squares about its mean: the natural unit of a ridge. Never zero."""
        squares = self.gram.diagonal()[:-2].mean()
        return float(max(squares - np.mean(self.gram[-2, :-2] ** 2) / self.count, 1e-6 * squares, 1e-12))

    def weights(self, ridge: float) -> Floats:
        """The weights that minimise the squared error plus `ridge` times their own squares."""
        if ridge == 0 and self.tables:
            table = np.concatenate(self.tables)
            table -= table.mean(axis=0)
            return self._with_constant(np.linalg.lstsq(table[:, :-2], table[:, -1])[0])
        weights = np.empty(len(self.gram) - 1)
        return weights if solve_ridge(self.gram.copy(), ridge, 1e-13, weights) else self.path(np.array([ridge]))[0]

    def path(self, ridges: Floats) -> Floats:
        """A row of weights for each ridge, from one decomposition. Directions lost in rounding get no weight."""
        sums = self.gram[-2]
        centred = self.gram - np.outer(sums, sums / self.count)
        values, vectors = np.linalg.eigh(centred[:-2, :-2])
        real = values > 1e-14 * self.gram.diagonal()[:-2].sum()
        values, vectors = values[real], vectors[:, real]
        return self._with_constant((centred[-1, :-2] @ vectors / (values + ridges[:, None])) @ vectors.T)

    def ridges(self) -> Floats:
        """Every ridge worth trying, strongest first."""
        return self.spread * _RIDGE_SHARES

    def rmse(self, weights: Floats) -> float:
        """The error of `weights` on these rows."""
        residual = np.append(weights, -1.0)
        if self.tables:
            return math.sqrt(sum(np.sum((table @ residual) ** 2) for table in self.tables) / self.count)
        return math.sqrt(abs(residual @ self.gram @ residual) / self.count)

    def _with_constant(self, slopes: Floats) -> Floats:
        means = self.gram[-2] / self.count
        return np.concatenate([slopes, (means[-1] - slopes @ means[:-2])[..., None]], axis=-1)


def safest_ridge(ridges: Floats, errors: list[float], rows: float) -> float:
    """The strongest ridge whose RMSE on `rows` validation rows is about as low as any.

    A weak ridge that wins by luck can fail badly later, so it must win by more the fewer rows there are.
    """
    return float(ridges[np.argmax(np.array(errors) <= min(errors) * (1 + 0.1 / math.sqrt(rows)))])


@fast_kernel
def solve_ridge(gram: Floats, ridge: float, precision: float, weights: Floats) -> bool:
    """Fill `weights` by Cholesky from the lower triangle of a `LeastSquares.gram`, which is overwritten.

    Gives False if a pivot falls below `precision` times its diagonal: the sums are too coarse for so weak a ridge.
    """
    size = len(weights)
    inverse = np.empty(size)
    for j in range(size):
        pivot_row = gram[j]
        pivot = pivot_row[j] + (ridge if j < size - 1 else 0.0)
        for k in range(j):
            pivot -= pivot_row[k] * pivot_row[k]
        if not pivot > precision * pivot_row[j]:
            return False
        inverse[j] = 1 / math.sqrt(pivot)
        for i in range(j + 1, size + 1):  # the target's row comes along, which is the forward substitution
            row = gram[i]
            product = 0.0
            for k in range(j):
                product += row[k] * pivot_row[k]
            row[j] = (row[j] - product) * inverse[j]
    remaining = gram[size]
    for j in range(size - 1, -1, -1):
        weight = weights[j] = remaining[j] * inverse[j]
        for k in range(j):
            remaining[k] -= weight * gram[j, k]
    return True
