"""Training rows laid out for the kernels that score a whole population of one-layer networks in float32."""

from collections.abc import Callable
from typing import Any

import numpy as np

from softgauge.numerics.arrays import Floats, Singles
from softgauge.numerics.compiled import inlined
from softgauge.numerics.lanes import WIDTH, aligned_zeros, fma, load, padded, spread, total
from softgauge.numerics.threads import in_parallel, thread_count

TILE = 4 * WIDTH
_LEAST_SHARE = 7e6  # multiplications; for fewer, waking a thread costs more than it saves


def in_tiles(inputs: Floats, targets: Floats) -> Singles:
    """Rows of [inputs, 1, targets] as (tile, column, row in tile). The padding is all zeros, also where the 1 is."""
    table = np.column_stack([inputs, np.ones(len(inputs)), targets])
    rows = np.zeros((padded(len(table), TILE), table.shape[1]), np.float32)
    rows[: len(table)] = table
    tiles = aligned_zeros(len(rows) // TILE, table.shape[1], TILE)
    tiles[:] = rows.reshape(-1, TILE, table.shape[1]).transpose(0, 2, 1)
    return tiles


def score_all(score: Callable[[Floats], Floats], points: Floats, cost: float) -> Floats:
    """`score(points)`, shared between threads if `cost` multiplications a point make that worthwhile."""
    if (shares := min(int(cost * len(points) / _LEAST_SHARE), len(points))) < 2:
        return score(points)
    return np.concatenate(in_parallel(score, np.array_split(points, min(shares, 4 * thread_count()))))


@inlined
def weighted_sums(weights: Singles, unit: int, matrix: Singles, first: int) -> tuple[Any, Any, Any, Any]:
    """weights[unit] @ matrix[:, first : first + TILE], as four lanes. Further rows of `matrix` are left out."""
    a = b = c = d = spread(0)
    for i in range(weights.shape[1]):
        w = weights[unit, i]
        a, b = fma(load(matrix, i, first), w, a), fma(load(matrix, i, first + WIDTH), w, b)
        c, d = fma(load(matrix, i, first + 2 * WIDTH), w, c), fma(load(matrix, i, first + 3 * WIDTH), w, d)
    return a, b, c, d


@inlined
def squared_error(outputs: tuple[Any, Any, Any, Any], tile: Singles, ones: int, target: int) -> float:
    """The sum over a tile's real rows, given the columns that hold the 1 and the target."""
    squares = spread(0)
    for k in range(4):
        error = outputs[k] * load(tile, ones, k * WIDTH) - load(tile, target, k * WIDTH)
        squares = fma(error, error, squares)
    return total(squares)
