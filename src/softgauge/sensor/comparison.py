"""`compare`: several methods live through the same held-out history, each with several seeds."""

import logging
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from softgauge.errors import InputError, unknown
from softgauge.numerics.disturbance import LEVELS, jitter, recovery_steps, shift
from softgauge.numerics.metrics import indices
from softgauge.parallel import Failure, run_jobs
from softgauge.sensor.engine import ticks
from softgauge.sensor.fitting import Case, Names
from softgauge.sensor.holdout import Record, hold_out
from softgauge.sensor.methods import find
from softgauge.sensor.standings import Run, Standings, rank
from softgauge.sensor.training import Recipe
from softgauge.sensor.verdict import BASELINES, FEWEST_SCORED
from softgauge.tables import Source

log = logging.getLogger(__name__)
METHODS = ("auto", "pls", "ridge", "iga-esn", "ega-wnn", "cawoa-elm", "msf-nn")
MOST_SEEDS = 1000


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
        disturb: Also replay with noise on the inputs, and with a shift of the target, of 5, 10 and 15% of range.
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
    chosen = _settings_by_method(names, settings or {})
    case = Case.read(history, labs, target, inputs, ignore, **reading)
    base, targets = case.recipe(names[0], seed, level, memory, None), case.plant.targets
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
    rankings = {name: rank(name, found) for name, found in runs.items() if any(found.values())}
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


def _run(record: _SplitRecord, recipe: Recipe, target: str, disturb: bool) -> tuple[Run, dict[str, list[Run]]]:
    """A method's run, and the baselines on the same results."""
    find(recipe.method).load()  # importing is no part of the run time
    times = ticks(record.usable([target])["time"])
    middle, levels = int(np.quantile(times[times >= record.at], 0.5, method="higher")), LEVELS if disturb else ()
    noises = [partial(_noisy, recipe, record.at, level) for level in levels]
    shifts = [partial(_shifted, target, middle, level) for level in levels]
    trial = hold_out(record, recipe, noises + shifts)

    scored, replays = trial.scored[target], [frames[target] for frames in trial.disturbed]
    run, rmses = _score(scored, "estimate"), [_score(frame, "estimate").indices["rmse"] for frame in replays]
    disturbed = {
        "noisy_rmse": rmses[: len(levels)],
        "shifted_rmse": rmses[len(levels) :],
        "recovery": [_recovery(frame, middle) for frame in replays[len(levels) :]],
    }
    coverage = scored.select(pl.col("value").is_between("low", "high").mean()).item()
    run = replace(
        run,
        seed=recipe.seed,
        indices=run.indices | {"coverage": coverage, "seconds": trial.seconds},
        disturbed=disturbed if disturb else {},
        convergence=trial.design.convergence,
    )
    return run, {name: [_score(scored, name)] for name in BASELINES}


def _ranges(frame: pl.DataFrame) -> tuple[float, ...]:
    """Each column's range, spikes aside."""
    return frame.select((pl.all().quantile(0.999) - pl.all().quantile(0.001)).fill_null(0)).row(0)


def _noisy(recipe: Recipe, start: int, level: float, record: Record) -> Record:
    """With uniform noise on the inputs from the time `start` on."""
    count = int(np.searchsorted(ticks(record.readings["time"]), start))
    earlier, later = record.readings[:count], record.readings[count:]
    values = jitter(later[recipe.inputs].to_numpy(), level, recipe.seed, _ranges(earlier[recipe.inputs]))
    later = later.with_columns(pl.DataFrame(values, recipe.inputs, orient="row").fill_nan(None))
    return replace(record, readings=pl.concat([earlier, later], how="vertical_relaxed"))


def _shifted(target: str, start: int, level: float, record: Record) -> Record:
    """With the target's results raised from the time `start` on."""
    own, others = record.results.filter(target=target), record.results.remove(target=target)
    count = int(np.searchsorted(ticks(own["time"]), start))
    values = shift(own["value"].to_numpy(), level, count, _ranges(own[:count].select("value")))
    return replace(record, results=pl.concat([others, own.with_columns(value=values)]))


def _recovery(scored: pl.DataFrame, start: int) -> float:
    """How many results of a typical unit pass before the errors are as small as before a shift."""
    units = scored["unit"].n_unique() if "unit" in scored.columns else 1
    first = int(np.searchsorted(ticks(scored["time"]), start))
    window = min(5 * units, scored.height - first)
    steps = recovery_steps((scored["value"] - scored["estimate"]).to_numpy(), first, window) if first else None
    return np.inf if steps is None else steps / units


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
