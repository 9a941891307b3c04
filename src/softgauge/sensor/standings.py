"""The runs of a comparison, ranked, and what the tests allow one to say of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from softgauge.numerics import significance
from softgauge.numerics.arrays import Floats
from softgauge.numerics.disturbance import LEVELS
from softgauge.sensor.verdict import BASELINES


@dataclass(frozen=True)
class Run:
    """How one method did with one seed."""

    seed: int | None  # None for a baseline
    results: int
    indices: dict[str, float]  # those of `numerics.metrics.indices`; for a method also `coverage` and `seconds`
    block_errors: Floats  # the mean squared error in each block of time
    disturbed: dict[str, list[float]]  # at each of `LEVELS`: `noisy_rmse`, `shifted_rmse`, `recovery` (inf for never)
    convergence: Floats | None = None  # a search's rows of (evaluations, best error)


@dataclass(frozen=True)
class Entry:
    """A method, or a guess from the lab alone, with its runs and its place among the others."""

    name: str
    runs: list[Run]
    mean_rank: float  # over the blocks of time; 1 is best
    wilcoxon_p: float | None  # against the reference, with Holm's correction
    nemenyi_p: float | None

    @property
    def rmses(self) -> Floats:
        return np.array([run.indices["rmse"] for run in self.runs])

    @property
    def block_rmses(self) -> Floats:
        return _block_rmses(self.runs)

    @property
    def rmse_sd(self) -> float | None:
        """None if there is one run, or if the seed made no difference."""
        return float(self.rmses.std(ddof=1)) if np.ptp(self.rmses) > 1e-9 * self.rmses.max() else None

    @property
    def indices(self) -> dict[str, float]:
        """Means over the seeds. Of `seconds` the median, since a first run may have to compile."""
        return {
            name: float((np.median if name == "seconds" else np.mean)([run.indices[name] for run in self.runs]))
            for name in self.runs[0].indices
        }

    @property
    def disturbed(self) -> dict[str, list[float]]:
        """Means over the seeds, and the median of `recovery`."""
        return {
            name: (np.median if name == "recovery" else np.mean)([run.disturbed[name] for run in self.runs], 0).tolist()
            for name in self.runs[0].disturbed
        }

    def summary(self) -> dict[str, Any]:
        runs = [{"seed": run.seed} | _finite(run.indices) for run in self.runs]
        tests = {name: getattr(self, name) for name in ("rmse_sd", "mean_rank", "wilcoxon_p", "nemenyi_p")}
        levels = [f"{level:.0%}" for level in LEVELS]
        disturbed = {name: _finite(dict(zip(levels, row, strict=True))) for name, row in self.disturbed.items()}
        return _finite(self.indices) | tests | disturbed | {"runs": runs}


@dataclass(frozen=True)
class Ranking:
    """One target's entries, the lowest RMSE first."""

    target: str
    entries: list[Entry]
    reference: str  # the first method named, which the others are tested against
    held_out: int
    blocks: int
    friedman_p: float
    critical_difference: float  # Nemenyi's, between mean ranks at the 5% level

    @property
    def conclusion(self) -> str:
        """What the tests allow one to say."""
        own_rank = {entry.name: entry.mean_rank for entry in self.entries}[self.reference]
        groups: dict[str, list[str]] = {}
        for entry in self.entries:
            if entry.wilcoxon_p is not None:
                relation = "is clearly better than" if own_rank < entry.mean_rank else "is clearly worse than"
                groups.setdefault(relation if entry.wilcoxon_p < 0.05 else "cannot be told from", []).append(entry.name)
        findings = "; it ".join(f"{relation} {', '.join(names)}" for relation, names in groups.items())
        if (len(self.entries) - 1) * 2 / 2**self.blocks >= 0.05:  # the least p that the test can give
            tested = "They are too few to show that any difference is real."
        else:
            tested = f"Over {self.blocks} blocks of time, {self.reference} {findings}."
        return f"On {self.held_out:,} later results, {self.entries[0].name} had the lowest RMSE. {tested}"

    def summary(self) -> dict[str, Any]:
        names = "conclusion", "reference", "held_out", "blocks", "friedman_p", "critical_difference"
        return {name: getattr(self, name) for name in names} | {
            "methods": {entry.name: entry.summary() for entry in self.entries if entry.name not in BASELINES},
            "baselines": {entry.name: entry.summary() for entry in self.entries if entry.name in BASELINES},
        }


@dataclass(frozen=True, repr=False)
class Standings:
    """What `compare` found."""

    rankings: dict[str, Ranking]  # by target
    failures: list[str]  # the runs that did not finish, and why
    seeds: list[int]
    measures: dict[str, str]
    notes: list[str]

    def summary(self) -> dict[str, Any]:
        """The figures as plain values. One that is not defined is None."""
        targets = {target: ranking.summary() for target, ranking in self.rankings.items()}
        return {"targets": targets, "seeds": self.seeds, "failures": self.failures, "notes": self.notes}

    def __repr__(self) -> str:
        return "\n".join(
            [*(f"{target}: {found.conclusion}" for target, found in self.rankings.items()), *self.failures]
        )


def _block_rmses(runs: list[Run]) -> Floats:
    """Seeds are averaged within each block: they all meet the same data, so they add no independent evidence."""
    return np.sqrt(np.mean([run.block_errors for run in runs], axis=0))


def rank(target: str, runs: dict[str, list[Run]]) -> Ranking:
    """Rank the entries that have runs. The first of them is the reference."""
    names = [name for name in runs if runs[name]]
    table = np.column_stack([_block_rmses(runs[name]) for name in names])
    friedman, nemenyi = significance.friedman(table), significance.nemenyi(table)
    wilcoxon = significance.holm([significance.signed_rank(table[:, 0], other) for other in table.T[1:]])
    tests = [(None, None), *zip(wilcoxon.tolist(), nemenyi.p[0, 1:].tolist(), strict=True)]
    entries = [Entry(name, runs[name], float(friedman.mean_ranks[k]), *tests[k]) for k, name in enumerate(names)]
    entries.sort(key=lambda entry: entry.rmses.mean())
    return Ranking(
        target, entries, names[0], runs[names[0]][0].results, len(table), friedman.p, nemenyi.critical_difference
    )


def _finite(figures: dict[str, float]) -> dict[str, float | None]:
    return {name: value if np.isfinite(value) else None for name, value in figures.items()}
