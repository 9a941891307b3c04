"""One real-coded genetic algorithm. Its operators are arguments; `operators` holds the papers' own."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from softgauge.errors import InputError
from softgauge.numerics.arrays import Floats, Ints
from softgauge.numerics.compiled import kernel
from softgauge.search import checks
from softgauge.search.breeding import best_first, fittest, mean_and_worst, roulette
from softgauge.search.optimiser import Optimiser


@dataclass(eq=False, kw_only=True)
class GeneticAlgorithm(Optimiser):
    """Select, refill at random, cross, mutate, then keep the best of parents and children.

    `members` is sorted best first, like `values` and `fitness`.
    A row is the genes, then their mutation steps as shares of the box's width.

    selection(ga): the indices of the members that stay. Empty places are refilled.
    mating(ga): the parents' indices, two for each crossover.
    crossover(ga, parents), mutation(ga, parents): new rows, bred from the members at those indices.
        A mutation with several trials a parent sets `litters` to their numbers; only the best of each competes.
    crossovers, mutations: pairs and mutants a generation; by default a quarter and a half of the population.
    survival: the share of members that a selection which culls leaves in place.
    ranked: spin the roulette on ranks in place of 1/(1 + value), so that the objective's units do not matter.
    step_floor: no step falls below this share of its member's mean step. At 0, genes freeze one by one.
    swap_rates: give the larger learning rate to each gene's own Cauchy draw, as evolution strategies do.
    """

    selection: Callable[["GeneticAlgorithm"], Ints]
    mating: Callable[["GeneticAlgorithm"], Ints]
    crossover: Callable[["GeneticAlgorithm", Ints], Floats]
    mutation: Callable[["GeneticAlgorithm", Ints], Floats]
    crossovers: int | None = None
    mutations: int | None = None
    survival: float = 0.87
    ranked: bool = False
    step_floor: float = 0.3
    swap_rates: bool = False

    def prepare(self) -> None:
        for name in ("selection", "mating", "crossover", "mutation"):
            if not callable(getattr(self, name)):
                raise InputError(f"{name} must be a function, such as one from softgauge.search.operators.")
        n = self.population
        self.pairs = max(n // 4, 1) if self.crossovers is None else checks.whole("crossovers", self.crossovers, 0)
        self.mutants = n // 2 if self.mutations is None else checks.whole("mutations", self.mutations, 1)
        self.culled = n - round(checks.number("survival", self.survival, 0.5, 1) * n)
        self.step_floor = checks.number("step_floor", self.step_floor, 0, 1)
        self.spreads: deque[float] = deque(maxlen=5)  # worst minus best value in the latest generations
        self._first_steps = np.full(self.points.shape, 0.05)
        self.litters: Ints | None = None
        self._refilling = False

    def begin(self, points: Floats, values: Floats) -> None:
        self._settle(*best_first(self._newcomers(points), values))

    def draw(self, count: int) -> Ints:
        """Members by roulette on their `fitness`."""
        return roulette(self.fitness, self.rng.random(count))

    def propose(self) -> Floats:
        if not self._refilling:
            self.spreads.append(mean_and_worst(self.values)[1] - self.fun)
            staying = np.array(self.selection(self))
            staying.sort()
            self._settle(self.members.take(staying, axis=0), self.values[staying])
        self._refilling = len(self.members) < self.population
        if self._refilling:
            return self.scatter(self.population - len(self.members))
        parents = np.asarray(self.mating(self), np.int64)
        if parents.ndim != 1 or not _are_pairs(parents, self.population):
            raise InputError(f"mating must give an even number of indices from 0 to {self.population - 1}.")
        children, mutants = self.crossover(self, parents), self.mutation(self, self.draw(self.mutants))
        if not children.shape[1:] == mutants.shape[1:] == self.members.shape[1:]:
            raise InputError("crossover and mutation must give rows like those of `members`: genes, then steps.")
        self._brood = np.concatenate((children, mutants))
        return self._brood[:, : len(self.low)]

    def update(self, points: Floats, values: Floats) -> bool:
        if self._refilling:
            brood = self._newcomers(points)
        else:
            brood = self._brood
            brood[:, : len(self.low)] = points
            if self.litters is not None:
                _keep_best_of_each(values, self.litters)
        self._settle(*fittest(self.population, self.members, self.values, brood, values))
        return self._refilling

    def _settle(self, members: Floats, values: Floats) -> None:
        self.members, self.values = members, values
        self.fitness = _fitness(values, bool(self.ranked))

    def _newcomers(self, points: Floats) -> Floats:
        return np.concatenate((points, self._first_steps[: len(points)]), axis=1)


@kernel
def _are_pairs(parents: Ints, population: int) -> bool:
    strays = len(parents) % 2
    for parent in parents:
        strays += not 0 <= parent < population
    return strays == 0


@kernel
def _fitness(values: Floats, ranked: bool) -> Floats:
    """1/(1 + value), or the rank from the bottom if asked or if a value is negative."""
    fitness = np.empty(len(values))
    for i in range(len(values)):
        fitness[i] = 1 / (1 + values[i]) if not ranked and 0 <= values[0] < np.inf else len(values) - i
    return fitness


@kernel
def _keep_best_of_each(values: Floats, litters: Ints) -> None:
    """Fail all but the best of each litter. The litters are the last rows of the brood."""
    end = len(values)
    for k in range(len(litters) - 1, -1, -1):
        best = end - litters[k]
        for i in range(best + 1, end):
            best, loser = (i, best) if values[i] < values[best] else (best, i)
            values[loser] = np.inf
        end -= litters[k]
