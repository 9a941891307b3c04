"""Optimisers on test functions at equal evaluations, with the optimum as published and moved."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from softgauge.numerics.arrays import Floats
from softgauge.numerics.metrics import summary
from softgauge.papers.bench import Bench
from softgauge.papers.claims import Claim, Finding, Standing
from softgauge.report.figures import PALETTE, Figure, axes, line
from softgauge.report.page import Block, Folded, Heading, Paragraph, SideBySide, Table
from softgauge.search import minimize
from softgauge.search.functions import Problem

PLACES = ("centred", "shifted")
_MARKS = 101  # points of a convergence curve
_FLOOR = 1e-30  # of a logarithmic axis
_DECADES = range(-10, 1)


@dataclass(frozen=True)
class Runs:
    finals: Floats
    curve: Floats  # the median best value at even steps through the budget


Outcomes = dict[str, dict[str, Runs]]  # by function, then method


@dataclass(frozen=True)
class FunctionStudy:
    """The first method is the paper's own."""

    outcomes: dict[str, Outcomes]  # by place
    evaluations: int
    paired: bool

    @classmethod
    def run(
        cls,
        bench: Bench,
        problems: Mapping[str, Problem],
        methods: Mapping[str, dict[str, Any]],
        *,
        population: int,
        iterations: int,
        runs: int,
        paired: bool,
        suits: Callable[[str, Problem], bool] = lambda method, problem: True,
    ) -> Self:
        """`methods` holds arguments of `minimize`. Each gets what `iterations` of a plain swarm would cost."""
        budget = {"population": population, "evaluations": population * (iterations + 1)}
        seeds = range(bench.seed, bench.seed + runs)
        jobs = {
            (place, name, method): (problem, place == "shifted", seeds, settings | budget)
            for place in PLACES
            for name, problem in problems.items()
            for method, settings in methods.items()
            if suits(method, problem)
        }
        outcomes: dict[str, Outcomes] = {place: {name: {} for name in problems} for place in PLACES}
        for (place, name, method), found in bench.run(_repeat, jobs, "Searching the test functions").items():
            outcomes[place][name][method] = found
        return cls(outcomes, budget["evaluations"], paired)

    def claim(self, text: str, judge: Callable[[Outcomes], Finding]) -> Claim:
        """Judge the centred functions as the paper's protocol, and the shifted ones as the stricter test."""
        return Claim(text, *(judge(self.outcomes[place]) for place in PLACES))

    def standing(self, runs: Mapping[str, Runs]) -> Standing:
        return Standing.of({method: found.finals for method, found in runs.items()}, self.paired)

    def blocks(self, remarks: str) -> list[Block]:
        centred = self.outcomes["centred"]
        first = next(iter(centred.values()))
        methods, runs = list(first), len(next(iter(first.values())).finals)
        text = (
            f"Every method has {self.evaluations:,} evaluations a run, and {runs} runs from the same starting "
            "populations. The least possible value is 0. Centred functions are as published. A shifted one has its "
            f"optimum moved to a random point, anew in each run, which is what fitting a model is like. {remarks}"
        )
        curves = [self._convergence(place, name, methods) for name in centred for place in PLACES]
        return [
            Heading("Test functions"),
            Paragraph(text),
            *(self._means(place, methods) for place in PLACES),
            Paragraph(f"The curves are medians over the runs. Values below {_FLOOR:g} are drawn at that level."),
            SideBySide(curves),
            Folded("Every statistic, with the tests", [self._statistics(place) for place in PLACES]),
            Folded("Runs in each band of accuracy", [self._bands(place) for place in PLACES]),
        ]

    def _means(self, place: str, methods: list[str]) -> Table:
        rows = []
        for name, runs in self.outcomes[place].items():
            means = {method: float(found.finals.mean()) for method, found in runs.items()}
            lowest = ", ".join(method for method in means if means[method] == min(means.values()))
            rows.append((name, *(means.get(method) for method in methods), lowest))
        return Table(("Function", *methods, "Lowest"), rows, f"Mean final value, {place}")

    def _statistics(self, place: str) -> Table:
        rows = []
        for name, runs in self.outcomes[place].items():
            p = self.standing(runs).p
            rows += [(name, method, *summary(found.finals).values(), p.get(method)) for method, found in runs.items()]
        return Table(
            ("Function", "Method", "Best", "Worst", "Mean", "s.d.", "RMSE", "Success %", "p"),
            rows,
            f"Final values, {place}",
            f"Success is a value below 1e-8. p is from Wilcoxon's {'signed-rank' if self.paired else 'rank-sum'} test "
            "against the first method, with Holm's correction.",
        )

    def _bands(self, place: str) -> Table:
        edges = [-np.inf, *(10.0**power for power in _DECADES), np.inf]
        rows = [
            (name, method, *np.histogram(found.finals, edges)[0].tolist())
            for name, runs in self.outcomes[place].items()
            for method, found in runs.items()
        ]
        header = ("Function", "Method", *(f"<1e{power}" for power in _DECADES), "≥1")
        return Table(header, rows, f"Runs by final value, {place}", "A run counts in the first band that holds it.")

    def _convergence(self, place: str, name: str, methods: list[str]) -> Figure:
        spent, traces = np.linspace(0, self.evaluations, _MARKS), []
        for method, found in self.outcomes[place][name].items():
            k = methods.index(method)
            traces.append(line(spent, np.maximum(found.curve, _FLOOR), method, PALETTE[k], width=1.2 if k else 2.6))
        layout = axes("Evaluations", "Best value", xaxis={"zeroline": False}, yaxis={"type": "log", "minexponent": 3})
        return Figure(traces, layout, f"{name}, {place}", height=300)


def _repeat(problem: Problem, shifted: bool, seeds: range, settings: dict[str, Any]) -> Runs:
    marks, curves = np.linspace(0, settings["evaluations"], _MARKS), []
    for seed in seeds:
        history = minimize(problem.shifted(seed) if shifted else problem, problem.bounds, seed=seed, **settings).history
        curves.append(best_at(history, marks))
    return Runs(np.array(curves)[:, -1], np.median(curves, axis=0))


def best_at(history: Floats, evaluations: Floats) -> Floats:
    """The best value that a search had after so many evaluations; before its first round ends, that round's."""
    return history[np.maximum(np.searchsorted(history[:, 0], evaluations, side="right") - 1, 0), 1]
