"""`fit`: check the plant's record, test the method on its later part, then train on all of it."""

import glob
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

import numpy as np

from softgauge import progress
from softgauge.errors import InputError
from softgauge.parallel import Failure, run_jobs
from softgauge.sensor import methods
from softgauge.sensor.assessment import Assessment, assess
from softgauge.sensor.effects import step_tests
from softgauge.sensor.engine import Engine
from softgauge.sensor.formula import find_formula
from softgauge.sensor.holdout import Record, hold_out
from softgauge.sensor.sensor import Sensor
from softgauge.sensor.training import LEAST_SENSITIVITY, Recipe, train
from softgauge.tables import Plant, ReadOptions, Source, match_name, parse_duration, read_plant
from softgauge.tables.reading import listed

log = logging.getLogger(__name__)
MAX_INPUTS = 1000
FEWEST_RESULTS = 3
Names = str | Sequence[str]


def fit(
    history: Source,
    labs: Source = None,
    *,
    target: Names,
    method: str = "auto",
    inputs: Names = (),
    ignore: Names = (),
    seed: int = 0,
    level: float = 0.9,
    memory: str | None = None,
    settings: dict[str, Any] | None = None,
    cluster: str | None = None,
    **reading: Any,
) -> Sensor:
    """Build a sensor for `target`, and judge it on the later part of the history.

    Args:
        history: The readings, as a pandas or Polars frame, a path or several paths.
        labs: The lab results. Without them, the filled cells of the targets' columns in `history` are the results.
        target: The name of what to estimate, or several names.
        method: `auto`, `gp`, `pls`, `ridge`, or a paper's model such as `iga-esn`.
        inputs: The only tags to use. By default, every tag that varies and does not come from the lab.
        ignore: Tags to leave out. In both, `*` stands for any text, as in `FIC-*`.
        seed: The same seed gives the same sensor.
        level: The share of true values that an interval should hold.
        memory: How late a result may arrive, like `30d`. By default, at least ten times the lab's delay.
        settings: Parameters of the method's model, like `{"hidden": 12}`.
        cluster: The address of a Dask scheduler to fit the targets on, instead of the local cores.
        **reading: How to read the tables, like `unit="cell"` or `lab_delay="4h"`; see `softgauge.tables.ReadOptions`.
    """
    joint = methods.find(method).joint
    case = Case.read(history, labs, target, inputs, ignore, **reading)
    plant = case.plant
    base = case.recipe(method, seed, level, memory, settings)
    groups = [plant.targets] if joint else [[name] for name in plant.targets]
    jobs = [(case.record, replace(base, targets=targets)) for targets in groups]
    outcomes = [_fit_one(*jobs[0])] if len(jobs) == 1 and not cluster else run_jobs(_fit_one, jobs, "Fitting", cluster)
    failures = {", ".join(g): o.message for g, o in zip(groups, outcomes, strict=True) if isinstance(o, Failure)}
    if not (fitted := [outcome for outcome in outcomes if not isinstance(outcome, Failure)]):
        raise InputError(" ".join(dict.fromkeys(failures.values())))
    for names, message in failures.items():
        log.warning(f"No sensor for {names}: {message}")
    assessments = {assessment.target: assessment for _, found in fitted for assessment in found}
    plant.feed.tags = case.inputs
    return Sensor(
        plant.feed, [engine for engine, _ in fitted], assessments, plant.measures, case.dropped | failures, case.notes
    )


@dataclass(frozen=True)
class Case:
    """A plant's record that is fit to learn from, with the inputs chosen."""

    plant: Plant
    record: Record
    inputs: list[str]
    dropped: dict[str, str]  # why each other column is left out
    notes: list[str]

    @classmethod
    def read(
        cls, history: Source, labs: Source, target: Names, inputs: Names = (), ignore: Names = (), **reading: Any
    ) -> "Case":
        if not _as_list(target):
            raise InputError("Name at least one target.")
        with progress.task("Reading"):
            plant = read_plant(history, labs, _as_list(target), ReadOptions(**reading))
        chosen, left_out = _choose_inputs(plant, _as_list(inputs), _as_list(ignore))
        record = Record.of(plant.readings, plant.results)
        notes = plant.notes + [note for name in plant.targets for note in _check_results(record, name)]
        if (
            labs is None
            and not _as_list(inputs) + _as_list(ignore)
            and 2 * plant.results.height > plant.readings.height
        ):
            notes.append(
                "Most rows hold a result, so other lab columns cannot be told from live ones. Leave out with --ignore "
                "whatever is not known at the time of its row, or the verdict will flatter the sensor."
            )
        for note in notes + [f"Left out {listed(names)}: {why}." for why, names in by_reason(left_out).items()]:
            log.info(note)
        return cls(plant, record, chosen, plant.dropped | left_out, notes)

    def recipe(
        self, method: str, seed: int, level: float, memory: str | None, settings: dict[str, Any] | None
    ) -> Recipe:
        """The recipe for all targets, from the options of `fit`."""
        if not 0.5 <= level <= 0.999:
            raise InputError(f"The interval's level must be from 0.5 to 0.999, not {level}.")
        if seed < 0:
            raise InputError(f"The seed must not be negative, and is {seed}.")
        return Recipe(
            self.plant.targets, self.inputs, method, seed, level, _as_ticks(memory, self.plant), settings or {}
        )


def by_reason(left_out: dict[str, str]) -> dict[str, list[str]]:
    """The columns that were left out for each reason."""
    return {why: [name for name in left_out if left_out[name] == why] for why in dict.fromkeys(left_out.values())}


def _fit_one(record: Record, recipe: Recipe) -> tuple[Engine, list[Assessment]]:
    names = ", ".join(recipe.targets)
    with progress.task(f"Testing {recipe.method} on the later results of {names}"):
        trial = hold_out(record, recipe)
    with progress.task(f"Fitting on all results of {names}"):
        engine, design = train(recipe, record.readings, record.results, record.units, trial.design)
        effects = step_tests(engine)

    engine.calibrations = trial.engine.calibrations  # only the trial's errors were made on unseen data
    tape, assessments = engine.intake.tape, []
    for k, target in enumerate(recipe.targets):
        scored = trial.scored[target]
        unaided = (scored["value"] - scored["unaided"]).abs().quantile(recipe.level) or 0.0
        engine.calibrations[k].unaided = float(unaided / engine.scale[k])
        engine.sensitivity[:, k] = np.maximum([e.swing / engine.scale[k] for e in effects[k]], LEAST_SENSITIVITY)
        results, states_at = record.usable([target]), partial(record.at_samples, recipe.inputs)
        assessments.append(
            assess(
                scored,
                trial.trend[target],
                states_at,
                find_formula(target, results["value"].to_numpy(), recipe.inputs, states_at(results)),
                target=target,
                method=recipe.method,
                description=design.description,
                results=results.height,
                level=recipe.level,
                effects=sorted(effects[k], key=lambda effect: -effect.swing),
                step=tape.step / 1e6 if tape.dated else tape.step,
                dated=tape.dated,
            )
        )
    return engine, assessments


def _as_list(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _as_ticks(span: str | None, plant: Plant) -> int | None:
    if span is None or plant.readings["time"].dtype.is_temporal():
        return parse_duration(span) // timedelta(microseconds=1) if span else None
    if not str(span).isdecimal():
        raise InputError(f"The history has no clock, so give --memory as a number of rows, not {span!r}.")
    return int(span)


def _choose_inputs(plant: Plant, wanted: list[str], ignored: list[str]) -> tuple[list[str], dict[str, str]]:
    """The inputs, and why each other tag is left out."""
    if wanted and ignored:
        raise InputError("Give --inputs or --ignore, not both.")
    tags = [name for name in plant.readings.columns if name not in ("time", "unit")]
    wanted, ignored = (_matched(names, tags, [*plant.targets, *plant.dropped]) for names in (wanted, ignored))
    for name in wanted:
        if name not in tags:
            raise InputError(f"{name!r} cannot be an input: {plant.dropped.get(name, 'it is a target')}.")
    left_out = {}
    for name in tags:
        values = plant.readings[name]
        if name in ignored or (wanted and name not in wanted):
            left_out[name] = "as asked"
        elif values.min() == values.max():
            left_out[name] = "it never changes" if values.count() else "it has no values"
        elif name in plant.lab_columns and not wanted:
            left_out[name] = f"{plant.lab_columns[name].rstrip('.')}; name it in --inputs if it is live"
    chosen = [name for name in tags if name not in left_out]
    if not chosen:
        reasons = "".join(f" {name}: {reason}." for name, reason in list((left_out | plant.dropped).items())[:8])
        raise InputError(f"The history has no input to estimate from.{reasons}")
    if len(chosen) > MAX_INPUTS:
        raise InputError(
            f"The history has {len(chosen):,} inputs and the limit is {MAX_INPUTS:,}. Choose with --inputs."
        )
    return chosen, {name: reason for name, reason in left_out.items() if not wanted or name in wanted}


def _matched(names: list[str], tags: list[str], others: list[str]) -> list[str]:
    """Columns by name. Unless a column is so named, a comma separates names and * stands for any part of a tag's."""
    columns, found = tags + others, []
    for part in (part for name in names for part in ([name] if name in columns else name.split(",")) if part.strip()):
        pattern = "*".join(map(glob.escape, part.strip().casefold().split("*")))
        alike = [tag for tag in tags if fnmatchcase(tag.casefold(), pattern)] if "*" in part else []
        found += alike if alike and part not in columns else [match_name(part, columns)]
    return found


def _check_results(record: Record, target: str) -> list[str]:
    """Refuse results that nothing can be learnt from, and remark on those that cannot be used."""
    results, usable, times = record.results.filter(target=target), record.usable([target]), record.readings["time"]
    if results.is_empty():
        raise InputError(f"There are no lab results for {target!r}: its column holds no numbers.")
    outside = results["row"].null_count()
    if outside == results.height:
        raise InputError(
            f"No lab result for {target!r} falls within the history's dates: the samples run from "
            f"{results['time'].min()!s} to {results['time'].max()!s}, the readings from {times[0]} to {times[-1]}. "
            "Export the history for the same period, or check the order of day and month."
        )
    if usable.height < FEWEST_RESULTS:
        raise InputError(
            f"Too few lab results for {target!r}: {usable.height} of {results.height} were sampled within the history "
            f"and reported by its end. Fitting needs {FEWEST_RESULTS}, and a verdict about 35."
        )
    if usable["value"].n_unique() == 1:
        raise InputError(
            f"The target {target!r} is constant: every result is {usable['value'][0]:g}. Check its column."
        )
    notes = []
    if outside:
        notes.append(
            f"{outside} of {results.height} results for {target} were sampled outside the history or in its gaps."
        )
    if (wild := usable.join(record.credible(target), on="value", how="anti")).height:
        notes.append(
            f"{wild.height} of the results for {target}, like {wild['value'][0]:g} at {wild['time'][0]}, lie so far "
            "from the rest that they are left out of the errors. Check them for slips."
        )
    return notes
