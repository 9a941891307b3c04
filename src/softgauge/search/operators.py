"""Operators for the genetic algorithm: those of Yao et al. 2022 (EGA) and of the rivals in that paper."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from softgauge.numerics.arrays import Floats, Ints, Singles
from softgauge.numerics.compiled import fast_kernel, inlined, kernel
from softgauge.numerics.lanes import clamp
from softgauge.numerics.vector import cos, exp
from softgauge.search.breeding import by_rank, roulette
from softgauge.search.genetic import GeneticAlgorithm

_POWERS = 10.0 ** np.arange(-304, 305)  # 10^k is at k + 304
_PI = np.float32(math.pi)


# Selection


def resampling(ga: GeneticAlgorithm) -> Ints:
    """Redraw the population by roulette, keeping the best."""
    staying = ga.draw(ga.population)
    staying[0] = 0
    return staying


def truncation(ga: GeneticAlgorithm) -> Ints:
    """Cull the worst."""
    return np.arange(ga.population - ga.culled)


def crowding(ga: GeneticAlgorithm) -> Ints:
    """Cull the worst, and as many of the better half whose genes are most like the others'."""
    likeness = hamming_means(ga.members[: ga.population // 2], len(ga.low))
    return _uncrowded(likeness, ga.population, ga.culled)


@kernel
def hamming_means(members: Floats, genes: int) -> Floats:
    """The mean number of genes in which each member differs from the others, to four significant digits."""
    count, bits = len(members), members.view(np.int64)
    rounded, means = np.empty((count, genes)), np.empty(count)
    for i in range(count):
        for j in range(genes):
            x = members[i, j]
            decade = (((bits[i, j] >> 52) & 2047) - 1023) * 78913 >> 18  # binary exponent times log10(2)
            decade = min(max(decade, -300), 300)
            scale = _POWERS[307 - decade - (abs(x) >= _POWERS[305 + decade])]
            rounded[i, j] = np.rint(x * scale) / scale
        means[i] = 0.0
        for other in range(i):
            different = 0
            for j in range(genes):
                different += rounded[i, j] != rounded[other, j]
            means[i] += different
            means[other] += different
    for i in range(count):
        means[i] /= max(count - 1, 1)
    return means


@kernel
def _uncrowded(means: Floats, population: int, culled: int) -> Ints:
    """The members left when half the cull takes the lowest means (the less fit first, never the best)."""
    crowded = min(culled // 2, len(means) - 1)
    for _ in range(crowded):
        lowest = 1
        for i in range(2, len(means)):
            if means[i] <= means[lowest]:
                lowest = i
        means[lowest] = np.inf
    staying, i = np.empty(population - culled, np.int64), 0
    for k in range(len(staying)):
        while i < len(means) and means[i] == np.inf:
            i += 1
        staying[k] = i
        i += 1
    return staying


# Mating


def roulette_pairs(ga: GeneticAlgorithm) -> Ints:
    """Both parents by roulette."""
    return ga.draw(2 * ga.pairs)


def single_super_parent(ga: GeneticAlgorithm) -> Ints:
    """One parent of every pair is the best member."""
    parents = roulette_pairs(ga)
    parents[::2] = 0
    return parents


def multiple_super_parents(ga: GeneticAlgorithm) -> Ints:
    """One parent of every pair is among the best tenth, the better the likelier."""
    parents = roulette_pairs(ga)
    parents[::2] = roulette(by_rank(max(2, ga.population // 10)), ga.rng.random(ga.pairs))
    return parents


# Crossover. A child takes the mutation steps of its main parent.


def alpha_crossover(ga: GeneticAlgorithm, parents: Ints) -> Floats:
    """Blend each pair, evenly at first and hardly at all by the end."""
    return _blend(ga.members, parents, alpha_share(ga.progress))


def alpha_share(progress: float) -> float:
    """The lesser parent's share in a child."""
    return 1 / (1 + math.exp(5 * progress))


@kernel
def _blend(members: Floats, parents: Ints, share: float) -> Floats:
    children, genes = np.empty((len(parents), members.shape[1])), members.shape[1] // 2
    for i in range(len(parents)):
        child, main, other = children[i], members[parents[i]], members[parents[i ^ 1]]
        for j in range(len(main)):
            child[j] = main[j]
        for j in range(genes):
            child[j] += share * (other[j] - main[j])
    return children


def one_point_crossover(ga: GeneticAlgorithm, parents: Ints) -> Floats:
    """Swap the tails of a pair, with a chance that falls from 0.9 to 0.6 as its fitter parent nears the best."""
    return _splice(ga.members, crossover_chances(ga.fitness), parents, ga.rng.random(len(parents)))


@kernel
def crossover_chances(fitness: Floats) -> Floats:
    """For each member, best first, the chance of crossing when it is the fitter parent."""
    chances, lead = np.empty(len(fitness)), 0.0
    for f in fitness:
        lead += (fitness[0] - f) / len(fitness)  # of the best over the mean
    for i in range(len(fitness)):
        behind = fitness[0] - fitness[i]
        chances[i] = 0.6 + 0.3 * behind / lead if behind < lead else 0.9
    return chances


@kernel
def _splice(members: Floats, chances: Floats, parents: Ints, draws: Floats) -> Floats:
    children, genes, born = np.empty((len(parents), members.shape[1])), members.shape[1] // 2, 0
    for i in range(len(parents)):
        if draws[i & ~1] < chances[min(parents[i], parents[i ^ 1])]:
            child, main, other = children[born], members[parents[i]], members[parents[i ^ 1]]
            for j in range(len(main)):
                child[j] = main[j]
            for j in range(1 + int(draws[i | 1] * (genes - 1)), genes):
                child[j] = other[j]
            born += 1
    return children[:born]


# Mutation


def cauchy_mutation(ga: GeneticAlgorithm, parents: Ints, gamma: float = 1.0) -> Floats:
    """Scale each step by exp(Cauchy(0, gamma)), then move each gene by a normal draw of that size."""
    genes = len(ga.low)
    shared, own = learning_rates(genes)[:: -1 if ga.swap_rates else 1]
    half = len(parents) * genes // 2 + 1
    draws = ga.rng.random(4 * half, np.float32)  # NumPy's own normal and Cauchy draws would cost more than all else
    factors = _step_factors(draws[: 2 * half], gamma * shared, gamma * own)
    normals = _normals(np.log1p(-draws[2 * half : 3 * half]), draws[3 * half :])
    return _perturb(ga.members, parents, factors, normals, ga.width, ga.step_floor)


def gamma_cauchy_mutation(ga: GeneticAlgorithm, parents: Ints) -> Floats:
    """Cauchy mutation that narrows while the population contracts at a steady rate."""
    low, high = gamma_range(ga.spreads)
    return cauchy_mutation(ga, parents, low + (high - low) * ga.rng.random())


def learning_rates(genes: int) -> tuple[float, float]:
    """The weights of the Cauchy draw shared by a generation, and of each gene's own."""
    return (2 * genes**0.5) ** -0.5, (2 * genes) ** -0.5


def gamma_range(spreads: Sequence[float]) -> tuple[float, float]:
    """Where gamma is drawn from, given the spread of values in the last five generations."""
    rates = [_ratio(now, before) for before, now in pairwise(spreads)]
    steady = len(rates) >= 4 and all(abs(_ratio(now, before) - 1) <= 0.1 for before, now in pairwise(rates))
    return (0.3, 0.5) if steady else (0.7, 1.0)


def _ratio(now: float, before: float) -> float:
    return now / before if before else math.inf if now else 1.0


@fast_kernel
def _step_factors(draws: Singles, shared: float, own: float) -> Singles:
    """exp(Cauchy) in place of uniform draws, of which the last is the shared one. Unclipped, it has no mean."""
    common, weight = np.float32(shared * math.tan(math.pi * draws[-1])), np.float32(own)
    for k in range(len(draws)):
        angle = _PI * draws[k]
        draws[k] = exp(clamp(common + weight * _sin(angle) / cos(angle), -3, 3))
    return draws


@fast_kernel
def _normals(logs: Singles, draws: Singles) -> Singles:
    """Box and Muller's two normal draws from each uniform draw and the logarithm of another."""
    normals = np.empty((2, len(logs)), np.float32)
    for k in range(len(logs)):
        radius, angle = np.sqrt(-logs[k] - logs[k]), _PI * (draws[k] + draws[k])
        normals[0, k], normals[1, k] = radius * cos(angle), radius * _sin(angle)
    return normals.reshape(-1)


@inlined
def _sin(angle: float) -> float:
    return cos(angle - np.float32(math.pi / 2))


@fast_kernel
def _perturb(members: Floats, parents: Ints, factors: Singles, normals: Singles, width: Floats, floor: float) -> Floats:
    mutants, genes = np.empty((len(parents), members.shape[1])), len(width)
    for i in range(len(parents)):
        parent, factor, normal = members[parents[i]], factors[i * genes :], normals[i * genes :]
        steps, new_steps = parent[genes:], mutants[i, genes:]
        total = 0.0
        for j in range(genes):
            new_steps[j] = min(max(steps[j] * factor[j], 1e-12), 0.5)
            total += new_steps[j]
        least = floor * total / genes
        for j in range(genes):
            new_steps[j] = max(new_steps[j], least)
            mutants[i, j] = parent[j] + new_steps[j] * width[j] * normal[j]
    return mutants
