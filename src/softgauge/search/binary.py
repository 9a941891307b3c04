"""The binary-coded GA that tunes an echo state network in Sensors 20(17):5000, and its plain rival."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from softgauge.errors import InputError
from softgauge.numerics.arrays import Floats, Ints
from softgauge.numerics.compiled import kernel
from softgauge.search import checks
from softgauge.search.breeding import best_first, by_rank, fittest, mean_and_worst, roulette
from softgauge.search.optimiser import Optimiser


@dataclass(eq=False, kw_only=True)
class BinaryGA(Optimiser):
    """Roulette, one-point crossover and bit flips, with the best string carried over.

    bits: the length of each coordinate's field, one number or one for each.
    crossover_rate, mutation_rate: the chance for a pair and for a bit, at or above mean fitness and at the worst.
    diversity: when the values' mean deviation is below this, random strings replace the worst fifth.
    ranked: spin the roulette on ranks in place of 1 - value, as happens anyway unless most values lie in [0, 1).
    """

    bits: int | Sequence[int] = 16
    crossover_rate: tuple[float, float] = (0.6, 0.8)
    mutation_rate: tuple[float, float] = (0.01, 0.05)
    diversity: float = 0.024
    ranked: bool = False

    def prepare(self) -> None:
        bits = checks.floats("bits", self.bits)
        if bits.shape not in ((), self.low.shape) or not np.isin(bits, range(1, 53)).all():
            raise InputError(f"bits must be a whole number from 1 to 52, or {len(self.low)} such, not {self.bits!r}.")
        self.crossover_rate = checks.pair("crossover_rate", self.crossover_rate, 0, 1)
        self.mutation_rate = checks.pair("mutation_rate", self.mutation_rate, 0, 0.49)
        self.diversity = checks.number("diversity", self.diversity, 0)
        self.immigrations = 0
        lengths = np.broadcast_to(bits, self.low.shape).astype(np.int64)
        self._top = 2.0**lengths - 1
        self._fields = np.repeat(np.arange(len(lengths)), lengths)  # for each bit of a string, high bit first
        self._masks = 1 << (lengths.cumsum()[self._fields] - 1 - np.arange(len(self._fields)))
        self._ranks = by_rank(self.population)
        self._immigrating = False
        self._brood = self.encode(self.points)
        self.points = self.decode(self._brood)

    def encode(self, points: Floats) -> Ints:
        """The nearest strings, each field as an integer."""
        return np.rint((points - self.low) / np.where(self.width, self.width, 1) * self._top).astype(np.int64)

    def decode(self, strings: Ints) -> Floats:
        """The points that the strings stand for."""
        return _decode(strings, self._top, self.low, self.high)

    def begin(self, points: Floats, values: Floats) -> None:
        self.strings, self.values = best_first(self._brood, values)

    def propose(self) -> Floats:
        n, values = self.population, self.values
        mean, worst = mean_and_worst(values)
        self._immigrating = not self._immigrating and mean_deviation(values, mean) < self.diversity
        if self._immigrating:
            self.immigrations += 1
            self._brood = (self.rng.random((max(n // 5, 1), len(self.low))) * (self._top + 1)).astype(np.int64)
            return self.decode(self._brood)

        papers_fitness = not self.ranked and values[0] >= 0 and values[n // 2] < 1
        parents = roulette(np.maximum(1 - values, 1e-9) if papers_fitness else self._ranks, self.rng.random(n & ~1))
        chances = adaptive_rates(values, mean, worst, *self.crossover_rate)
        brood = cross(self.strings, parents, chances, self._fields, self._masks, self.rng.random(len(parents)))
        self._brood = brood[: n - 1]
        self.mutate(self._brood, adaptive_rates(values, mean, worst, *self.mutation_rate)[parents])
        return self.decode(self._brood)

    def mutate(self, strings: Ints, rates: Floats) -> None:
        """Flip each bit with its string's rate.

        A Poisson shower of hits costs far less than a draw for each bit, and is exact:
        with a mean of -ln(1 - 2p)/2 hits, a bit is hit an odd number of times with chance p.
        """
        densest = -math.log1p(-2 * max(self.mutation_rate)) / 2
        hits = self.rng.poisson(densest * len(strings) * len(self._masks))
        _flip(strings, rates, densest, self._fields, self._masks, self.rng.random(hits))

    def update(self, points: Floats, values: Floats) -> bool:
        kept = self.population - len(values)
        self.strings, self.values = fittest(
            self.population, self.strings[:kept], self.values[:kept], self._brood, values
        )
        return self._immigrating


@kernel
def adaptive_rates(values: Floats, mean: float, worst: float, low: float, high: float) -> Floats:
    """`low` for members no worse than the mean, rising to `high` for the worst."""
    rates = np.empty(len(values))
    for i in range(len(values)):
        rates[i] = low + (high - low) * min((values[i] - mean) / (worst - mean), 1.0) if values[i] > mean else low
    return rates


@kernel
def mean_deviation(values: Floats, mean: float) -> float:
    """The mean distance of the finite values from their mean."""
    total, count = 0.0, 0
    for value in values:
        if value < np.inf:
            total, count = total + abs(value - mean), count + 1
    return total / max(count, 1)


@kernel
def cross(strings: Ints, parents: Ints, chances: Floats, fields: Ints, masks: Ints, draws: Floats) -> Ints:
    """Copy the parents. A pair swaps tails at a random bit, with the chance of its less fit member."""
    children = np.empty((len(parents), strings.shape[1]), np.int64)
    for i in range(len(parents)):
        child, main, other = children[i], strings[parents[i]], strings[parents[i ^ 1]]
        for j in range(len(main)):
            child[j] = main[j]
        if draws[i & ~1] < chances[max(parents[i], parents[i ^ 1])]:
            last = int(draws[i | 1] * (len(masks) - 1))  # of the bits that stay
            field = fields[last]
            child[field] ^= (main[field] ^ other[field]) & (masks[last] - 1)
            for j in range(field + 1, len(main)):
                child[j] = other[j]
    return children


@kernel
def _flip(strings: Ints, rates: Floats, densest: float, fields: Ints, masks: Ints, draws: Floats) -> None:
    shares = np.empty(len(strings))  # of the hits that count, for each string
    for i in range(len(strings)):
        shares[i] = -math.log1p(-2 * rates[i]) / 2 / densest
    for draw in draws:  # its leading digits pick the string, the next the bit, and the rest whether it counts
        i = int(draw * len(strings))
        place = (draw * len(strings) - i) * len(masks)
        bit = int(place)
        strings[i, fields[bit]] ^= masks[bit] * (place - bit < shares[i])


@kernel
def _decode(strings: Ints, top: Floats, low: Floats, high: Floats) -> Floats:
    points = np.empty(strings.shape)
    for i in range(len(strings)):
        for j in range(len(top)):
            share = strings[i, j] / top[j]
            points[i, j] = (1 - share) * low[j] + share * high[j]
    return points
