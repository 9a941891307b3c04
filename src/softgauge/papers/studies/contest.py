"""Several models on the same splits: the papers' indices, significance tests and figures."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from softgauge.numerics import significance
from softgauge.numerics.arrays import Floats
from softgauge.numerics.metrics import indices
from softgauge.papers.bench import Bench
from softgauge.papers.claims import Standing
from softgauge.papers.studies.entrants import Entrant, Result
from softgauge.papers.studies.functions import best_at
from softgauge.papers.studies.splits import Split
from softgauge.report.figures import GREY, INK, PALETTE, Figure, axes, box, line, points
from softgauge.report.page import Block, Folded, SideBySide, Table

INDICES = {
    "rmse": "RMSE",
    "mae": "MAE",
    "max_error": "Max error",
    "min_error": "Min error",
    "sse": "SSE",
    "mse": "MSE",
    "mre": "MRE %",
    "r": "R",
}


@dataclass(frozen=True)
class Contest:
    """Each entrant's result in every run. The first entrant is the paper's own, and `paper` names those it has."""

    actual: list[Floats]
    results: dict[str, list[Result]]
    paper: list[str]

    @classmethod
    def run(
        cls,
        bench: Bench,
        splits: Sequence[Split],
        paper: Mapping[str, Entrant],
        added: Mapping[str, Entrant],
        description: str,
    ) -> Self:
        entrants, runs = {**paper, **added}, range(len(splits))
        jobs = {(name, run): (entrant, splits[run]) for run in runs for name, entrant in entrants.items()}
        done = bench.run(_timed, jobs, description)
        results = {name: [done[name, run] for run in runs] for name in entrants}
        return cls([split.y[split.test] for split in splits], results, list(paper))

    @property
    def rivals(self) -> list[str]:
        return self.paper[1:]

    def variant(self, key: Any) -> Self:
        """The contest of the entrants that also predicted on these other terms."""
        results = {
            name: [replace(result, predictions=result.variants[key]) for result in runs]
            for name, runs in self.results.items()
            if key in runs[0].variants
        }
        return replace(self, results=results)

    def target(self, column: int) -> Self:
        """The contest on one of several targets."""

        def narrowed(result: Result) -> Result:
            variants = {key: values[:, column] for key, values in result.variants.items()}
            return replace(result, predictions=result.predictions[:, column], variants=variants)

        results = {name: [*map(narrowed, runs)] for name, runs in self.results.items()}
        return replace(self, actual=[actual[:, column] for actual in self.actual], results=results)

    def errors(self, name: str) -> list[Floats]:
        return [result.predictions - actual for result, actual in zip(self.results[name], self.actual, strict=True)]

    def scores(self, index: str = "rmse") -> dict[str, Floats]:
        """An index of `numerics.metrics.indices` in every run."""
        return {name: np.array([run[index] for run in runs]) for name, runs in self._indices.items()}

    def means(self, index: str = "rmse") -> dict[str, float]:
        return {name: float(values.mean()) for name, values in self.scores(index).items()}

    def standing(self, index: str = "rmse") -> Standing:
        """Of the paper's own entrants, so that adding a baseline cannot weaken its tests."""
        scores = self.scores(index)
        return Standing.of({name: scores[name] for name in self.paper})

    @property
    def histories(self) -> dict[str, list[Floats]]:
        """The searches of the entrants that made one."""
        found = {name: [r.history for r in runs if r.history is not None] for name, runs in self.results.items()}
        return {name: histories for name, histories in found.items() if histories}

    def blocks(self, title: str, quantity: str, *more: Figure, boxes: Sequence[str] = ("rmse",)) -> list[Block]:
        """The tables and figures that every paper has."""
        figures = [self._predictions(quantity), self._relative_errors(), *map(self.boxes, boxes), *more]
        details = Folded("Significance tests, cost and single runs", [self.tests(title), self.runs(title)])
        return [self.table(title), details, SideBySide(figures)]

    def table(self, title: str) -> Table:
        means = [self.means(index) for index in INDICES]
        rows = [(name, *(column[name] for column in means)) for name in self.results]
        added = [name for name in self.results if name not in self.paper]
        caption = f"Means over {len(self.actual)} runs." + (f" Not in the paper: {'; '.join(added)}." if added else "")
        return Table(("Model", *INDICES.values()), rows, title, caption)

    def runs(self, title: str) -> Table:
        columns = [self.scores(index) for index in ("rmse", "mae", "mre", "r")]
        rows = [
            (name, run + 1, *(column[name][run] for column in columns))
            for name in self.paper
            for run in range(len(self.actual))
        ]
        return Table(("Model", "Run", "RMSE", "MAE", "MRE %", "R"), rows, f"{title}: each run")

    def tests(self, title: str) -> Table:
        scores, standing, subject = self.scores(), self.standing(), self.paper[0]
        table = np.column_stack([scores[name] for name in self.paper])
        nemenyi, rows = significance.nemenyi(table), []
        for k, name in enumerate(self.paper):
            by_row = significance.signed_rank(abs(self.errors(subject)[0]), abs(self.errors(name)[0]))
            tests = standing.p.get(name), significance.rank_sum(scores[subject], scores[name]), nemenyi.p[0, k], by_row
            spent = [history[-1, 0] for history in self.histories.get(name, [])]
            seconds = np.median([result.facts["seconds"] for result in self.results[name]])
            cost = round(np.mean(spent)) if spent else None, float(f"{seconds:.2g}")
            rows.append((name, scores[name].std(ddof=1), standing.ranks[name], *(tests if k else [None] * 4), *cost))
        header = "Model", "RMSE s.d.", "Rank", "Signed-rank p", "Rank-sum p", "Nemenyi p", "By row p"
        caption = (
            f"Tests of the runs' RMSE against {subject}; the signed-rank p has Holm's correction and decides the "
            "claims. By row is the signed-rank test of the first run's errors. Friedman's p is "
            f"{significance.friedman(table).p:.2g}, and Nemenyi's critical difference between ranks "
            f"{nemenyi.critical_difference:.2f}. Runs that share rows are not independent, so p is optimistic."
        )
        return Table((*header, "Evaluations", "Time s"), rows, f"{title}: tests and cost", caption)

    def boxes(self, index: str) -> Figure:
        scores = self.scores(index)
        return self.spread({name: scores[name] for name in self.paper}, INDICES[index])

    def spread(self, values: Mapping[str, Floats], label: str) -> Figure:
        traces = [box(runs, name, self.colour(name)) for name, runs in values.items()]
        return Figure(traces, axes(y=label, xaxis={"type": "category"}), f"{label} over the runs")

    def convergence(self, fitness: str) -> Figure:
        traces = []
        for name, histories in self.histories.items():
            if name not in self.paper:
                continue
            spent = np.linspace(0, np.median([history[-1, 0] for history in histories]), 200)
            traces.append(self.line(spent, np.mean([best_at(history, spent) for history in histories], axis=0), name))
        layout = axes("Evaluations", fitness, xaxis={"zeroline": False})
        return Figure(traces, layout, "Mean convergence of the searches")

    def colour(self, name: str) -> str:
        return PALETTE[self.paper.index(name) % len(PALETTE)] if name in self.paper else GREY

    def line(self, x: Any, y: Any, name: str) -> dict[str, Any]:
        return line(x, y, name, self.colour(name), width=2.4 if name == self.paper[0] else 1.1)

    @cached_property
    def _indices(self) -> dict[str, list[dict[str, float]]]:
        return {
            name: [indices(actual, result.predictions) for actual, result in zip(self.actual, runs, strict=True)]
            for name, runs in self.results.items()
        }

    def _predictions(self, quantity: str) -> Figure:
        rows = np.arange(len(self.actual[-1])) + 1
        traces = [self.line(rows, self.results[name][-1].predictions, name) for name in self.paper]
        traces.append(points(rows, self.actual[-1], "measured", INK, size=4))
        return Figure(traces, axes("Test row", quantity, xaxis={"zeroline": False}), "Predictions in the last run")

    def _relative_errors(self) -> Figure:
        rows, size = np.arange(len(self.actual[-1])) + 1, np.where(self.actual[-1], abs(self.actual[-1]), np.nan)
        traces = [self.line(rows, 100 * self.errors(name)[-1] / size, name) for name in self.paper]
        return Figure(traces, axes("Test row", "Error (%)", xaxis={"zeroline": False}), "Relative errors in that run")


def _timed(entrant: Entrant, split: Split) -> Result:
    start = time.perf_counter()
    result = entrant(split)
    return replace(result, facts=result.facts | {"seconds": time.perf_counter() - start})
