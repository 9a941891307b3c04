"""`compare`: several methods live through the same held-out history, each with several seeds."""

import logging
import time
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from softgauge.errors import InputError, unknown
from softgauge.numerics import significance
from softgauge.numerics.arrays import Floats
from softgauge.numerics.disturbance import LEVELS, jitter
from softgauge.numerics.metrics import indices
from softgauge.parallel import Failure, run_jobs
from softgauge.sensor.engine import ticks
from softgauge.sensor.fitting import Case, Names, _as_ticks
from softgauge.sensor.holdout import Record, hold_out
from softgauge.sensor.methods import find
from softgauge.sensor.training import Recipe
from softgauge.sensor.verdict import BASELINES, FEWEST_SCORED
from softgauge.tables import Source

log = logging.getLogger(__name__)
METHODS = ("auto", "pls", "ridge", "iga-esn", "ega-wnn", "cawoa-elm", "msf-nn")
MOST_SEEDS = 1000


@dataclass(frozen=True)
class Run:
    """How one method did with one seed."""

    seed: int | None  # None for a baseline
    results: int
    indices: dict[str, float]  # those of `numerics.metrics.indices`; for a method also `coverage` and `seconds`
    block_errors: Floats  # the mean squared error in each block of time
    disturbed: dict[float, float]  # the RMSE at each level of disturbance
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
    def disturbed(self) -> dict[float, float]:
        return {level: float(np.mean([run.disturbed[level] for run in self.runs])) for level in self.runs[0].disturbed}

    def summary(self) -> dict[str, Any]:
        runs = [{"seed": run.seed} | _finite(run.indices) for run in self.runs]
        tests = {name: getattr(self, name) for name in ("rmse_sd", "mean_rank", "wilcoxon_p", "nemenyi_p")}
        disturbed = {f"{level:.0%}": rmse for level, rmse in self.disturbed.items()}
        return _finite(self.indices) | tests | {"disturbed_rmse": disturbed, "runs": runs}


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
        rank = {entry.name: entry.mean_rank for entry in self.entries}[self.reference]
        groups: dict[str, list[str]] = {}
        for entry in self.entries:
            if entry.wilcoxon_p is not None:
                relation = "is clearly better than" if rank < entry.mean_rank else "is clearly worse than"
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


def compare(
    history: Source,
    labs: Source = None,
    *,
    target: Names,
    methods: Names = METHODS,
    inputs: Names = (),
    ignore: Names = (),
    seeds: int = 3,
    seed: int = 0,
    level: float = 0.9,
    memory: str | None = None,
    settings: dict[str, Any] | None = None,
    disturb: bool = False,
    cluster: str | None = None,
    **reading: Any,
) -> Standings:
    """Test `methods` as `fit` tests one, and rank them together with the guesses from the lab alone.

    Args:
        methods: Their names. The first is the reference that the others are tested against.
        seeds: How many times each method runs, with the seeds from `seed` up.
        settings: Parameters for every method, like `{"hidden": 12}`, or for one, like `{"ega-wnn.hidden": 12}`.
        disturb: Also replay with the later readings disturbed by 5, 10 and 15% of each input's range.
        cluster: The address of a Dask scheduler to run on, in place of the local cores.

    The other arguments are those of `fit`.
    """
    listed = [methods] if isinstance(methods, str) else methods
    names = list(dict.fromkeys(name.strip() for group in listed for name in group.split(",")))
    joint = {name: find(name).joint for name in names}
    if not names:
        raise InputError("Name at least one method.")
    if not 1 <= seeds <= MOST_SEEDS:
        raise InputError(f"The number of seeds must be from 1 to {MOST_SEEDS}, not {seeds}.")
    if seed < 0 or not 0.5 <= level <= 0.999:
        raise InputError("The seed must not be negative, and the interval's level must be from 0.5 to 0.999.")
    chosen = _settings_by_method(names, settings or {})
    case = Case.read(history, labs, target, inputs, ignore, **reading)
    base, targets = Recipe([], case.inputs, level=level, memory=_as_ticks(memory, case.plant)), case.plant.targets
    records = {name: _SplitRecord.for_target(case.record, name) for name in targets}

    plan = list(product(targets, range(seed, seed + seeds), names))
    jobs = [
        (
            records[t],
            replace(base, targets=targets if joint[m] else [t], method=m, seed=s, settings=chosen[m]),
            t,
            disturb,
        )
        for t, s, m in plan
    ]
    runs: dict[str, dict[str, list[Run]]] = {name: {method: [] for method in names} for name in targets}
    failed: dict[tuple[str, str, str], list[str]] = {}
    for (name, number, method), outcome in zip(
        plan, run_jobs(_run, jobs, f"Making {len(jobs)} runs", cluster), strict=True
    ):
        if isinstance(outcome, Failure):
            failed.setdefault((name, method, outcome.message), []).append(str(number))
        else:
            runs[name][method].append(outcome[0])
            runs[name] |= outcome[1]
    failures = [f"{m} failed on {t} with seed {', '.join(s)}: {why}" for (t, m, why), s in failed.items()]
    rankings = {name: _rank(name, found) for name, found in runs.items() if any(found.values())}
    if not rankings:
        raise InputError("\n".join(["No run finished.", *failures]))
    for failure in failures:
        log.warning(failure)
    return Standings(rankings, failures, list(range(seed, seed + seeds)), case.plant.measures, case.notes)


def _settings_by_method(methods: list[str], settings: dict[str, Any]) -> dict[str, dict[str, Any]]:
    chosen: dict[str, dict[str, Any]] = {method: {} for method in methods}
    for key in sorted(settings, key=lambda key: "." in key):  # a method's own setting overrides a shared one
        method, _, name = key.rpartition(".")
        if method and method not in chosen:
            raise unknown("compared method", method, methods)
        for each in [method] if method else methods:
            chosen[each][name] = settings[key]
    return chosen


@dataclass(frozen=True)
class _SplitRecord(Record):
    """A record that is split where one target's is, so that a joint model is scored on the same results as the rest."""

    at: int

    @classmethod
    def for_target(cls, record: Record, target: str) -> "_SplitRecord":
        at = record.split([target])
        if (later := int((ticks(record.usable([target])["row"]) >= at).sum())) < FEWEST_SCORED:
            raise InputError(
                f"Too few lab results for {target!r} to compare methods: {later} can be held back, and it takes "
                f"{FEWEST_SCORED}, so about 35 in all."
            )
        return cls(record.readings, record.results, at)

    def split(self, targets: list[str]) -> int:
        return self.at


def _run(record: Record, recipe: Recipe, target: str, disturb: bool) -> tuple[Run, dict[str, list[Run]]]:
    """A method's run, and the baselines on the same results."""
    find(recipe.method).load()  # importing is no part of the run time
    start = time.perf_counter()
    trial = hold_out(record, recipe)
    seconds, scored = time.perf_counter() - start, trial.scored[target]
    run = _score(scored, "estimate")
    coverage = scored.select(pl.col("value").is_between("low", "high").mean()).item()
    disturbed = {
        level: _score(
            hold_out(record, recipe, partial(_disturbed, record, recipe, level)).scored[target], "estimate"
        ).indices["rmse"]
        for level in (LEVELS if disturb else ())
    }
    found = run.indices | {"coverage": coverage, "seconds": seconds}
    run = replace(run, seed=recipe.seed, indices=found, disturbed=disturbed, convergence=trial.design.convergence)
    return run, {name: [_score(scored, name)] for name in BASELINES}


def _disturbed(record: Record, recipe: Recipe, level: float, later: pl.DataFrame) -> pl.DataFrame:
    """The later readings with noise that is scaled by each input's range before them, spikes aside."""
    earlier = record.readings[: record.readings.height - later.height][recipe.inputs]
    ranges = earlier.select((pl.all().quantile(0.999) - pl.all().quantile(0.001)).fill_null(0)).row(0)
    values = jitter(later[recipe.inputs].to_numpy(), level, recipe.seed, ranges)
    return later.with_columns(pl.DataFrame(values, recipe.inputs, orient="row").fill_nan(None))


def _score(scored: pl.DataFrame, column: str) -> Run:
    """Errors are autocorrelated, within a unit and across a fleet, so the tests take long blocks of time as cases."""
    value, estimate = scored["value"].to_numpy(), scored[column].to_numpy()
    if missing := int((~np.isfinite(estimate)).sum()):
        raise InputError(f"It gave no estimate for {missing} of {len(value)} results.")
    moments, moment = np.unique(ticks(scored["time"]), return_inverse=True)
    block = moment * max(int(min(np.sqrt(len(value)), len(moments) / 4, 20)), 1) // len(moments)
    return Run(
        None, len(value), indices(value, estimate), np.bincount(block, (estimate - value) ** 2) / np.bincount(block), {}
    )


def _block_rmses(runs: list[Run]) -> Floats:
    """Seeds are averaged within each block: they all meet the same data, so they add no independent evidence."""
    return np.sqrt(np.mean([run.block_errors for run in runs], axis=0))


def _rank(target: str, runs: dict[str, list[Run]]) -> Ranking:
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
