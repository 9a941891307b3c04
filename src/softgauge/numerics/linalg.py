"""Ridge regression on rows that arrive in blocks, and the spectral radius."""

import math
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add

import numpy as np

from softgauge.numerics.arrays import Floats
from softgauge.numerics.compiled import fast_kernel

_RIDGE_SHARES = np.logspace(3, -8, 23)  # of a feature's mean sum of squares, strongest first
_LEAST_SPREAD = 1e-9
_PRECISION = 1e-13


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """A linear fit with an unpenalised constant, to rows of [features, 1, target]. Weights end with the constant.

    Rows are held in `tables`, or condensed to their `products`, which take no more room however many there are
    but keep only half the digits.
    """

    tables: tuple[Floats, ...] = ()
    products: Floats | None = None

    def __add__(self, other: "LeastSquares") -> "LeastSquares":
        if self.products is None and other.products is None:
            return LeastSquares(self.tables + other.tables)
        return LeastSquares(products=self.gram + other.gram)

    @cached_property
    def gram(self) -> Floats:
        """The sums of products of the columns."""
        return self.products if self.products is not None else reduce(add, (table.T @ table for table in self.tables))

    @property
    def count(self) -> float:
        return sum(map(len, self.tables)) if self.products is None else float(self.products[-2, -2])

    @cached_property
    def spread(self) -> float:
        """A feature's mean sum of squares about its mean: the natural unit of a ridge. Never zero."""
        if self._is_wide:
            features = self._centred[0][:, :-2]
            return max(float(np.einsum("ij,ij", features, features)) / features.shape[1], _LEAST_SPREAD)
        return max(float(np.mean(self.gram.diagonal()[:-2] - self.gram[-2, :-2] ** 2 / self.count)), _LEAST_SPREAD)

    def weights(self, ridge: float) -> Floats:
        """The weights that minimise the squared error plus `ridge` times their own squares."""
        if ridge == 0 and self.products is None:
            table, means = self._centred
            return _with_constant(np.linalg.lstsq(table[:, :-2], table[:, -1])[0].astype(float), means)
        if self._is_wide:  # the dual problem is the smaller one
            (table, means), rows = self._centred, int(self.count)
            system, dual = np.empty((rows + 1, rows)), np.empty(rows)
            system[:-1], system[-1] = table[:, :-2] @ table[:, :-2].T, table[:, -1]
            if solve_ridge(system, ridge, rows, _PRECISION, dual):
                return _with_constant(dual @ table[:, :-2], means)
        else:
            weights = np.empty(len(self.gram) - 1)
            if solve_ridge(self.gram.copy(), ridge, len(weights) - 1, _PRECISION, weights):
                return weights
        return self.path(np.array([ridge]))[0]

    def path(self, ridges: Floats) -> Floats:
        """A row of weights for each ridge, from one decomposition. Directions lost in rounding get no weight."""
        sums = self.gram[-2]
        centred = self.gram - np.outer(sums, sums / self.count)
        values, vectors = np.linalg.eigh(centred[:-2, :-2])
        real = values > 1e-14 * self.gram.diagonal()[:-2].sum()
        values, vectors = values[real], vectors[:, real]
        slopes = (centred[-1, :-2] @ vectors / (values + ridges[:, None])) @ vectors.T
        return _with_constant(slopes, sums / self.count)

    def ridges(self) -> Floats:
        """Every ridge worth trying, strongest first."""
        return self.spread * _RIDGE_SHARES

    def rmse(self, weights: Floats) -> float:
        """The error of `weights` on these rows."""
        residual = np.append(weights, -1.0)
        if self.products is None:
            return math.sqrt(sum(np.sum((table @ residual) ** 2) for table in self.tables) / self.count)
        return math.sqrt(abs(residual @ self.gram @ residual) / self.count)

    @property
    def _is_wide(self) -> bool:
        return self.products is None and self.count < self.tables[0].shape[1] - 2

    @cached_property
    def _centred(self) -> tuple[Floats, Floats]:
        table = np.concatenate(self.tables)
        means = table.mean(axis=0)
        table -= means
        return table, means


def _with_constant(slopes: Floats, means: Floats) -> Floats:
    return np.concatenate([slopes, (means[-1] - slopes @ means[:-2])[..., None]], axis=-1)


def safest_ridge(ridges: Floats, errors: list[float], rows: float) -> float:
    """The strongest ridge whose RMSE on `rows` validation rows is within a standard error of the least.

    A weak ridge that wins by luck can fail badly later. That is unlikely where the fit explains much, so the margin
    shrinks with the share of the first, strongest ridge's error that is left.
    """
    least = min(errors)
    margin = least / (errors[0] or 1) / math.sqrt(2 * rows)
    return float(ridges[np.argmax(np.array(errors) <= least * (1 + margin))])


@fast_kernel
def solve_ridge(gram: Floats, ridge: float, penalised: int, precision: float, weights: Floats) -> bool:
    """Fill `weights` by Cholesky from the lower triangle of `gram`, whose next row is the right-hand side.

    `gram` is overwritten. The first `penalised` weights bear the ridge. Gives False if a pivot falls below
    `precision` times its diagonal, which means that the sums are too coarse for so weak a ridge.
    """
    size = len(weights)
    inverse = np.empty(size)
    for j in range(size):
        pivot_row = gram[j]
        pivot = pivot_row[j] + (ridge if j < penalised else 0.0)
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


def spectral_radius(matrix: Floats) -> float:
    """The largest modulus of an eigenvalue.

    A high power turns a few vectors towards the leading eigenvectors, far sooner than all eigenvalues can be found.
    """
    power, basis = matrix, np.random.default_rng(0).standard_normal((len(matrix), 12))
    for _ in range(6):
        power = power / (np.linalg.norm(power) or 1)
        power = power @ power
    for _ in range(30):
        basis = np.linalg.qr(power @ basis)[0]
        image = matrix @ basis
        values, vectors = np.linalg.eig(basis.T @ image)
        top = np.abs(values).argmax()
        if np.linalg.norm((image - values[top] * basis) @ vectors[:, top]) < 1e-12 * abs(values[top]):
            return float(abs(values[top]))
    return float(np.abs(np.linalg.eigvals(matrix)).max())
