"""Scoring a population of extreme learning machines: hidden layer, least squares and validation in one kernel."""

import math
from typing import Any

import numpy as np
from scipy.special import expit

from softgauge.models.tiles import TILE, in_tiles, score_all, squared_error, weighted_sums
from softgauge.numerics.arrays import Floats, Singles
from softgauge.numerics.compiled import fast_kernel, inlined, kernel
from softgauge.numerics.lanes import WIDTH, aligned_zeros, clamp, fma, load, padded, polynomial, spread, store, total
from softgauge.numerics.linalg import LeastSquares, solve_ridge

_RUN = 16  # tiles whose products are summed in float32 before they are added in float64
_SINGLE_PIVOT, _DOUBLE_PIVOT = 3e-5, 1e-10  # the least relative pivots that float32 and float64 products can bear
_SIGMOID_ABOVE = (0.249995931, 0.00721562012, 2.43545924e-05)
_SIGMOID_BELOW = (1.0, 0.112182037, 0.00111603548, 9.25653082e-07)


class Fitness:
    """The RMSE on the rows from `split` on, with the output fitted on those before, for each row of genes.

    A candidate whose units are too alike for one precision is scored again in the next: float32, then float32
    activations with float64 products, then float64 throughout.
    """

    def __init__(self, inputs: Floats, target: Floats, split: int, ridge: float) -> None:
        self.inputs, self.target, self.split, self.ridge = inputs, target, split, ridge
        self.fitting = in_tiles(inputs[:split], target[:split])
        self.validation = in_tiles(inputs[split:], target[split:])
        self.double = False

    def __call__(self, points: Floats) -> Floats:
        errors = self._score(points, self.double)
        if errors.min() >= 0:
            return errors
        if not self.double:
            coarse = errors < 0
            errors[coarse] = self._score(points[coarse], True)
            self.double = bool(coarse.mean() > 0.5)  # trying float32 first no longer pays
        for i in np.flatnonzero(errors < 0):
            fitting, validation = output_problems(points[i], self.inputs, self.target, self.split)
            errors[i] = validation.rmse(fitting.weights(self.ridge))
        return errors

    def _score(self, points: Floats, double: bool) -> Floats:
        rows, width = self.inputs.shape
        hidden = points.shape[1] // (width + 1)
        columns = min(len(self.fitting), _RUN) * TILE + WIDTH  # an odd stride spreads the rows over the cache

        def score(share: Floats) -> Floats:
            scratch = aligned_zeros(padded(hidden + 2, 4), columns)
            return _validation_errors(
                share, self.fitting, self.validation, rows - self.split, self.ridge, double, scratch
            )

        return score_all(score, points, rows * hidden * (width + hidden / 2 + 20))


def decode(genes: Floats, width: int) -> tuple[Floats, Floats]:
    """The genes are the weights, unit by unit, and then the biases."""
    hidden = len(genes) // (width + 1)
    return genes[:-hidden].reshape(hidden, width), genes[-hidden:]


def output_problems(genes: Floats, inputs: Floats, target: Floats, split: int) -> tuple[LeastSquares, ...]:
    """The output's fitting and validation problems, in float64."""
    weights, biases = decode(genes, inputs.shape[1])
    table = np.column_stack([expit(inputs @ weights.T + biases), np.ones(len(inputs)), target])
    return LeastSquares((table[:split],)), LeastSquares((table[split:],))


@kernel
def _validation_errors(
    points: Floats, fitting: Singles, validation: Singles, rows: int, ridge: float, double: bool, scratch: Singles
) -> Floats:
    """`Fitness` from float32 activations, or -1 for a candidate whose units are too alike."""
    width = fitting.shape[1] - 2
    hidden = points.shape[1] // (width + 1)
    weights, readout = np.empty((hidden, width + 1), np.float32), np.empty((1, hidden + 1), np.float32)
    gram, solution, errors = np.empty((len(scratch), len(scratch))), np.empty(hidden + 1), np.empty(len(points))
    for p in range(len(points)):
        for unit in range(hidden):
            for i in range(width):
                weights[unit, i] = points[p, unit * width + i]
            weights[unit, width] = points[p, hidden * width + unit]
        gram.fill(0)
        for first in range(0, len(fitting), _RUN):
            count = min(_RUN, len(fitting) - first)
            for k in range(count):
                _activate(weights, fitting[first + k], scratch, k * TILE)
            if double:
                _add_double_products(scratch, count * TILE, gram)
            else:
                _add_products(scratch, count * TILE, gram)
        if not solve_ridge(gram, ridge, hidden, _DOUBLE_PIVOT if double else _SINGLE_PIVOT, solution):
            errors[p] = -1
            continue
        for unit in range(hidden + 1):
            readout[0, unit] = solution[unit]
        squares = 0.0
        for k in range(len(validation)):
            _activate(weights, validation[k], scratch, np.int64(0))  # a literal 0 would compile a second version
            squares += squared_error(weighted_sums(readout, 0, scratch, 0), validation[k], width, width + 1)
        errors[p] = math.sqrt(squares / rows)
    return errors


@kernel
def _activate(weights: Singles, tile: Singles, table: Singles, first: Any) -> None:
    """Write a tile's [sigmoids less a half, 1, target] into `table`. Centring them saves digits in the products."""
    hidden, ones = len(weights), len(tile) - 2
    for unit in range(hidden):
        a, b, c, d = weighted_sums(weights, unit, tile, 0)  # padding gives 0, and so stays 0
        store(table, unit, first, centred_sigmoid(a))
        store(table, unit, first + WIDTH, centred_sigmoid(b))
        store(table, unit, first + 2 * WIDTH, centred_sigmoid(c))
        store(table, unit, first + 3 * WIDTH, centred_sigmoid(d))
    for k in range(4):
        store(table, hidden, first + k * WIDTH, load(tile, ones, k * WIDTH))
        store(table, hidden + 1, first + k * WIDTH, load(tile, ones + 1, k * WIDTH))


@kernel
def _add_products(table: Singles, columns: int, gram: Floats) -> None:
    """Add table @ table.T, over its first `columns`, to the lower triangle of `gram`, in blocks of four by four."""
    for i in range(0, len(table), 4):
        for j in range(0, i + 1, 4):
            a = b = c = d = (spread(0), spread(0), spread(0), spread(0))
            for block in range(columns // WIDTH):
                k = block * WIDTH
                others = load(table, j, k), load(table, j + 1, k), load(table, j + 2, k), load(table, j + 3, k)
                a, b = _add_four(a, load(table, i, k), others), _add_four(b, load(table, i + 1, k), others)
                c, d = _add_four(c, load(table, i + 2, k), others), _add_four(d, load(table, i + 3, k), others)
            _add_totals(gram, i, j, a)
            _add_totals(gram, i + 1, j, b)
            _add_totals(gram, i + 2, j, c)
            _add_totals(gram, i + 3, j, d)


@fast_kernel
def _add_double_products(table: Singles, columns: int, gram: Floats) -> None:
    """`_add_products` in float64, which the compiler can vectorise by itself."""
    for i in range(0, len(table), 4):
        for j in range(0, i + 1, 4):
            a = b = c = d = (0.0, 0.0, 0.0, 0.0)
            for k in range(columns):
                x, y = _four_doubles(table, i, k), _four_doubles(table, j, k)
                a, b, c, d = _add_four(a, x[0], y), _add_four(b, x[1], y), _add_four(c, x[2], y), _add_four(d, x[3], y)
            for k in range(4):
                gram[i, j + k] += a[k]
                gram[i + 1, j + k] += b[k]
                gram[i + 2, j + k] += c[k]
                gram[i + 3, j + k] += d[k]


@inlined
def _four_doubles(table: Singles, row: int, k: int) -> Any:
    a, b, c, d = table[row, k], table[row + 1, k], table[row + 2, k], table[row + 3, k]
    return np.float64(a), np.float64(b), np.float64(c), np.float64(d)


@inlined
def centred_sigmoid(z: Any) -> Any:
    """sigmoid(z) - 1/2 to within 2e-5: a minimax ratio of polynomials, at half the cost of an exponential."""
    z = clamp(z, -11, 11)
    return z * polynomial(z * z, _SIGMOID_ABOVE) / polynomial(z * z, _SIGMOID_BELOW)


@inlined
def _add_four(sums: Any, x: Any, y: Any) -> Any:
    return fma(x, y[0], sums[0]), fma(x, y[1], sums[1]), fma(x, y[2], sums[2]), fma(x, y[3], sums[3])


@inlined
def _add_totals(gram: Floats, row: int, column: int, sums: Any) -> None:
    for k in range(4):
        gram[row, column + k] += total(sums[k])
