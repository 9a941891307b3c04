"""Running one paper's experiments, and writing them up as a page with its tables."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, get_args

import polars as pl

from softgauge.errors import InputError, unknown
from softgauge.papers.bench import Bench, Effort
from softgauge.papers.claims import Claim, Finding, Verdict
from softgauge.papers.data.records import Files
from softgauge.report.page import (
    Banner,
    Block,
    Bullets,
    Folded,
    Heading,
    KeyFigures,
    Page,
    Paragraph,
    SideBySide,
    Table,
)
from softgauge.sensor.fitting import Names
from softgauge.tables import Source, write_table

PAPERS = ("ega-wnn", "iga-esn", "cawoa-elm", "sta-fcm", "msf-nn")
_SIMULATED = (
    "The paper's records are not public. These results are evidence about its method as we read it, and none about "
    "the authors' plant."
)
_QUICK = "Too few runs to judge the claims by. It shows that the experiments work, and what the page holds."
_HOW_JUDGED = (
    "A claim to be better held if the mean error was lower and Wilcoxon's test agreed at the 5% level, with Holm's "
    "correction. The stricter test is the causal replay or, for a claim about test functions, their shifted copies."
)


@dataclass(frozen=True, repr=False)
class Reproduction:
    """What one run of a paper's experiments found."""

    paper: str
    claims: list[Claim]
    practical: str  # the method beside simple baselines, in the causal replay
    page: Page

    def files(self, folder: str | os.PathLike[str]) -> list[Path]:
        """What `save` writes: the page, and then each of its tables."""
        slugs = (re.sub(r"\W+", "-", table.title.lower())[:50].strip("-") for table in _tables(self.page.blocks))
        tables = [Path(folder, f"{self.paper}-{k:02}-{slug}.csv") for k, slug in enumerate(slugs, 1)]
        return [Path(folder, f"{self.paper}.html"), *tables]

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write the page and a CSV file for each table, and give the page's path."""
        page, *paths = self.files(folder)
        self.page.save(page)
        for table, path in zip(_tables(self.page.blocks), paths, strict=True):
            columns = {name: [row[k] for row in table.rows] for k, name in enumerate(table.header)}
            write_table(pl.DataFrame(columns, strict=False), path)
        return page

    def __repr__(self) -> str:
        lines = []
        for claim in self.claims:
            lines += [claim.text, f"    Paper's protocol: {_told(claim.protocol)}"]
            lines += [f"    Stricter test: {_told(claim.strict)}"] if claim.strict else []
        return "\n".join([*lines, "", self.practical])

    def _repr_html_(self) -> str:
        return self.page._repr_html_()


def reproduce(
    paper: str,
    data: Source = None,
    labs: Source = None,
    *,
    target: Names = (),
    inputs: Names = (),
    ignore: Names = (),
    effort: Effort = "full",
    seed: int = 0,
    cluster: str | None = None,
    **reading: Any,
) -> Reproduction:
    """Run the experiments of one of `PAPERS`, and judge its claims.

    Args:
        data: A history to run on in place of simulated data, as a frame, a path or several paths.
        target: What to predict, if no column is named like the paper's target.
        effort: "quick" takes seconds and "full" minutes. "all-runs" keeps the paper's counts that "full" cuts.

    The other arguments are those of `softgauge.fit`.
    """
    if paper not in PAPERS:
        raise unknown("paper", paper, PAPERS)
    if effort not in get_args(Effort):
        raise unknown("effort", effort, get_args(Effort))
    if seed < 0:
        raise InputError(f"The seed must not be negative, and is {seed}.")
    names = [[given] if isinstance(given, str) else list(given) for given in (target, inputs, ignore)]
    if data is None and (labs is not None or any(names) or reading):
        raise InputError("Options about files and columns need --data FILE. Without it, the data are simulated.")
    files = None if data is None else Files(data, labs, names[0], names[1], names[2], reading)
    module, bench = import_module(f"softgauge.papers.{paper.replace('-', '_')}"), Bench(effort, seed, cluster)
    account = module.experiments(bench, files)

    blocks: list[Block] = [] if files else [Banner("Simulated data", _SIMULATED, "warning")]
    if effort == "quick":
        blocks.append(Banner("Quick run", _QUICK, "warning"))
    blocks += [*_verdicts(account.claims), Banner("Would it serve a plant?", account.practical), *account.blocks]
    if bench.reductions:
        blocks += [Heading("What was reduced"), Bullets(bench.reductions), Paragraph("--all-runs keeps these counts.")]
    subtitle = f"{module.CITATION}. Reproduced on {files.name if files else 'simulated data'}, with seed {seed}."
    return Reproduction(paper, account.claims, account.practical, Page(module.TITLE, blocks, subtitle))


def _verdicts(claims: list[Claim]) -> list[Block]:
    protocol = Counter(claim.protocol.verdict for claim in claims)
    strict = Counter(claim.strict.verdict for claim in claims if claim.strict)
    counts = [
        (
            str(verdict),
            f"{protocol[verdict]} of {len(claims)}",
            f"{strict[verdict]} of {strict.total()} in stricter tests",
        )
        for verdict in Verdict
    ]
    rows = [(claim.text, _told(claim.protocol), claim.strict and _told(claim.strict)) for claim in claims]
    return [
        KeyFigures(counts),
        Table(("Claim", "By the paper's protocol", "In the stricter test"), rows, "Claims", _HOW_JUDGED),
    ]


def _told(finding: Finding) -> str:
    return f"{finding.verdict.upper()}. {finding.evidence}"


def _tables(blocks: Sequence[Block]) -> Iterator[Table]:
    for block in blocks:
        if isinstance(block, Table):
            yield block
        elif isinstance(block, SideBySide | Folded):
            yield from _tables(block.blocks)
