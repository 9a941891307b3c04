"""What the evolutionary methods share: a population kept best first, and the roulette wheel."""

import numpy as np

from softgauge.numerics.arrays import Floats, Ints
from softgauge.numerics.compiled import kernel


def best_first(members: np.ndarray, values: Floats) -> tuple[np.ndarray, Floats]:
    """Members and their values in order of value. Ties keep their order."""
    order = values.argsort(kind="stable")
    return members.take(order, axis=0), values[order]


def fittest(
    count: int, members: np.ndarray, values: Floats, newcomers: np.ndarray, new_values: Floats
) -> tuple[np.ndarray, Floats]:
    """The best `count` of two groups, best first. In a tie the first group wins."""
    pooled = np.concatenate((values, new_values))
    order = pooled.argsort(kind="stable")[:count]
    return _gather(members, newcomers, order), pooled[order]


@kernel
def _gather(first: np.ndarray, second: np.ndarray, order: Ints) -> np.ndarray:
    rows = np.empty((len(order), first.shape[1]), first.dtype)
    for i in range(len(order)):
        source = first[order[i]] if order[i] < len(first) else second[order[i] - len(first)]
        for j in range(len(source)):
            rows[i, j] = source[j]
    return rows


def by_rank(count: int) -> Floats:
    """Roulette weights that fall linearly from the best member to the worst."""
    return np.arange(count, 0, -1.0)


@kernel
def roulette(weights: Floats, draws: Floats) -> Ints:
    """One index for each uniform draw, with chances in proportion to `weights`."""
    edges, total = np.empty(len(weights)), 0.0
    for i in range(len(weights)):
        total += weights[i]
        edges[i] = total
    chosen = np.empty(len(draws), np.int64)
    for k in range(len(draws)):
        first, size, mark = 0, len(edges), draws[k] * total
        while size > 1:  # bisection without a branch to mispredict
            half = size >> 1
            first += half * (edges[first + half - 1] <= mark)
            size -= half
        chosen[k] = first
    return chosen


@kernel
def mean_and_worst(values: Floats) -> tuple[float, float]:
    """Of the evaluations that did not fail, given best first; +inf if all did."""
    total, count = 0.0, 0
    while count < len(values) and values[count] < np.inf:
        total += values[count] - values[0]  # from the best, so that equal values have exactly that mean
        count += 1
    return (values[0] + total / count, values[count - 1]) if count else (np.inf, np.inf)
