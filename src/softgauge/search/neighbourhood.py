"""The neighbourhood-search GA (after Zhang et al. 2020), as our reading of it for real genes."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from softgauge.errors import InputError
from softgauge.numerics.arrays import Floats, Ints
from softgauge.numerics.compiled import kernel
from softgauge.search.genetic import GeneticAlgorithm
from softgauge.search.operators import roulette_pairs, truncation

_TRIALS = 20
_ORDERS = np.array(sorted(permutations(range(5)), key=lambda order: order[::-1], reverse=True))
_REORDERINGS = np.array([5, 23, 119])  # after the identity, the first r! - 1 orders move only the first r items


def position_crossover(ga: GeneticAlgorithm, parents: Ints) -> Floats:
    """POX: a pair swaps its genes on a random set of positions, neither none nor all."""
    return _exchange(ga.members, parents, ga.rng.random((len(parents) // 2, len(ga.low))))


@kernel
def _exchange(members: Floats, parents: Ints, draws: Floats) -> Floats:
    children = np.empty((len(parents), members.shape[1]))
    for i in range(len(parents)):
        draw, least, most = draws[i // 2], 1.0, 0.0
        for u in draw:
            least, most = min(least, u), max(most, u)
        middle = (least + most) / 2  # some draws lie on each side of it
        for j in range(members.shape[1]):
            children[i, j] = members[parents[i ^ (j < len(draw) and draw[j] < middle)], j]
    return children


def neighbourhood_search(ga: GeneticAlgorithm, parents: Ints) -> Floats:
    """Up to 20 reorderings of 3, 4 or 5 genes of each parent, for the best, middle and worst third."""
    draws = ga.rng.random((len(parents), 5 + _TRIALS))
    neighbours, ga.litters = _reorder(ga.members, parents, ga.low, ga.width, draws)
    return neighbours


@kernel
def _reorder(members: Floats, parents: Ints, low: Floats, width: Floats, draws: Floats) -> tuple[Floats, Ints]:
    """Genes trade their places within their own ranges, so that unlike ranges mix."""
    neighbours, born = np.empty((len(parents) * _TRIALS, members.shape[1])), 0
    litters, shares = np.empty(len(parents), np.int64), np.empty(5)
    for i in range(len(parents)):
        parent, third = members[parents[i]], 3 * parents[i] // len(members)
        places = _sample(len(low), draws[i, : 3 + third])
        for k, j in enumerate(places):
            shares[k] = (parent[j] - low[j]) / width[j] if width[j] else 0.5
        litters[i] = min(_REORDERINGS[third], _TRIALS)
        for order in _sample(_REORDERINGS[third], draws[i, 5 : 5 + litters[i]]):
            for j in range(len(parent)):
                neighbours[born, j] = parent[j]
            for k, j in enumerate(places):
                neighbours[born, j] = low[j] + shares[_ORDERS[order + 1, k]] * width[j]
            born += 1
    return neighbours[:born], litters


@kernel
def _sample(size: int, draws: Floats) -> Ints:
    """One distinct index below `size` for each uniform draw."""
    pool = np.arange(size)
    for k in range(len(draws)):
        other = k + int(draws[k] * (size - k))
        pool[k], pool[other] = pool[other], pool[k]
    return pool[: len(draws)]


@dataclass(eq=False, kw_only=True)
class NeighbourhoodGA(GeneticAlgorithm):
    """Its operators only move values about, so new ones come from refilling after the cull."""

    selection: Callable[[GeneticAlgorithm], Ints] = truncation
    mating: Callable[[GeneticAlgorithm], Ints] = roulette_pairs
    crossover: Callable[[GeneticAlgorithm, Ints], Floats] = position_crossover
    mutation: Callable[[GeneticAlgorithm, Ints], Floats] = neighbourhood_search

    def prepare(self) -> None:
        if len(self.low) <= 5:
            raise InputError(f"nsg needs at least 6 coordinates to reorder, not {len(self.low)}. Try 'ega'.")
        super().prepare()
