"""The causal replay: each method lives through the later records as a sensor, as in `softgauge compare`."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from softgauge.errors import InputError
from softgauge.papers.bench import Bench
from softgauge.papers.claims import Standing
from softgauge.papers.data.records import Records
from softgauge.report.comparison import tables
from softgauge.report.page import Banner, Block, Bullets, Heading, Paragraph, Table, shown
from softgauge.sensor import fitting
from softgauge.sensor.comparison import compare
from softgauge.sensor.standings import Ranking
from softgauge.sensor.verdict import BASELINES

_EXPLAINED = (
    "Each method is fitted to the earlier 70% of the results and then lives through the rest as a sensor would, with "
    "the settings that the fit command gives it. It sees a lab result only once that is reported, and may learn from "
    "it. Beside the paper's models run ridge, a linear regression, and auto, the default method."
)


@dataclass(frozen=True)
class Replay:
    """The first method is the paper's own. Where the records allow no replay, `problems` says why."""

    subject: str
    rankings: dict[str, Ranking]
    problems: list[str]
    task: str  # what the page calls it

    @classmethod
    def run(
        cls, bench: Bench, records: Records, methods: Sequence[str], quick: dict[str, Any], task: str = "replay"
    ) -> Self:
        """`quick` holds the settings that shorten a quick run."""
        level = fitting.log.level
        fitting.log.setLevel(logging.WARNING)  # notes on reading these frames would say nothing of the user's files
        try:
            found = compare(
                records.readings,
                records.labs,
                target=records.targets,
                inputs=records.inputs,
                methods=[*methods, "ridge", "auto"],
                seeds=bench.choose(1, 3),
                seed=bench.seed,
                settings=bench.choose(quick, {}),
                cluster=bench.cluster,
                **records.AS_THEY_ARE,
            )
        except InputError as error:
            return cls(methods[0], {}, [str(error)], task)
        finally:
            fitting.log.setLevel(level)
        return cls(methods[0], found.rankings, found.failures, task)

    def standing(self, target: str) -> Standing:
        entries = self.rankings[target].entries if target in self.rankings else []
        return Standing(
            self.subject,
            {entry.name: entry.indices["rmse"] for entry in entries},
            {entry.name: entry.mean_rank for entry in entries},
            {entry.name: entry.wilcoxon_p for entry in entries if entry.wilcoxon_p is not None},
        )

    @property
    def practical(self) -> str:
        """The paper's method beside what a plant could do without it."""
        told = []
        for target in self.rankings:
            errors = self.standing(target).errors
            lab = min(BASELINES, key=errors.__getitem__)
            told.append(
                f"In the causal {self.task} of {target}, the RMSE of {self.subject} was "
                f"{shown(errors.get(self.subject))}. "
                f"Ridge regression had {shown(errors.get('ridge'))}, the default method {shown(errors.get('auto'))}, "
                f"and the best guess from the lab alone ({lab}) {shown(errors[lab])}."
            )
        return " ".join(told or ["The causal replay could not be run.", *self.problems])

    def beside(self, target: str, protocols: Mapping[str, Mapping[str, float]]) -> Table:
        """Each model's RMSE under the named protocols and in the replay."""
        errors = {("linear" if name == "ridge" else name): e for name, e in self.standing(target).errors.items()}
        columns = {**protocols, f"Causal {self.task}": errors}
        names = dict.fromkeys(name for column in columns.values() for name in column)
        return Table(
            ("Model", *columns),
            [(name, *(column.get(name) for column in columns.values())) for name in names],
            f"RMSE of {target} by protocol",
            "The protocols test different rows, so compare within a column. In the replay, linear is ridge.",
        )

    def blocks(self, remarks: str = "") -> list[Block]:
        blocks: list[Block] = [Heading("Causal replay"), Paragraph(f"{_EXPLAINED} {remarks}")]
        if self.problems:
            blocks += [Banner("The replay is incomplete", tone="warning"), Bullets(self.problems)]
        for target, ranking in self.rankings.items():
            first = tables(ranking)[0]
            blocks += [
                Paragraph(ranking.conclusion),
                Table(first.header, first.rows, f"Replay of {target}", first.caption),
            ]
        return blocks
