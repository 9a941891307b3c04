"""From a stretch of history to an engine that has lived through it."""

import copy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from softgauge.numerics.arrays import Flags
from softgauge.numerics.threads import one_blas_thread
from softgauge.sensor import methods
from softgauge.sensor.engine import Engine, Intake, ticks
from softgauge.sensor.intervals import Calibration
from softgauge.sensor.member import Batch, Brief, Design
from softgauge.sensor.methods.linear import design_cautious
from softgauge.sensor.profile import Profile, tamed, unit_ranks
from softgauge.sensor.tape import FOREVER

FEWEST_TO_TUNE = 10  # with fewer results than this, every method gives way to a cautious ridge
LEAST_SENSITIVITY = 0.05
_TAPE_VALUES = 1 << 23  # inputs that the tape keeps, unless the lab's own delay needs more


@dataclass(frozen=True)
class Recipe:
    """What to estimate, from what, and how."""

    targets: list[str]
    inputs: list[str]
    method: str = "auto"
    seed: int = 0
    level: float = 0.9
    memory: int | None = None  # ticks by which a result may be late
    settings: dict[str, Any] = field(default_factory=dict)


def train(
    recipe: Recipe, readings: pl.DataFrame, results: pl.DataFrame, units: pl.DataFrame, earlier: Design | None = None
) -> tuple[Engine, Design]:
    """Tune on `readings` and the results known by their end, then replay them. Later results wait in the engine.

    `units` fixes the numbering of the units, so that engines trained on parts of one history agree on it.
    """
    with one_blas_thread():
        profile, history = _history(recipe, readings, results, units)
        values = np.column_stack([tamed(v, 0.02) if np.isfinite(v).any() else v for v in history.values.T])
        centre, scale = np.array([_centre_and_scale(v[np.isfinite(v)]) for v in values.T]).T
        history = replace(history, values=(values - centre) / scale)
        if len(values) >= FEWEST_TO_TUNE:
            design = methods.find(recipe.method).load()(Brief(history, recipe.seed, recipe.settings, earlier))
        else:
            design = design_cautious(history)
        memory, ages = (
            recipe.memory or _memory(history),
            [history.with_results(np.isfinite(v)).usual_age() for v in values.T],
        )
        intake = Intake.start(recipe.inputs, recipe.targets, profile, history.tape.dated, memory)
    del history

    intake.unit_numbers(units)
    sensitivity = np.full((len(recipe.inputs), len(recipe.targets)), LEAST_SENSITIVITY)
    calibrations = [Calibration(recipe.level, age) for age in ages]
    engine = Engine(intake, copy.deepcopy(design.member), centre, scale, calibrations, sensitivity)
    engine.learn(results)
    engine.observe(readings, at_samples(readings, results) | _recent(readings, memory + profile.longest_hold))
    for calibration in calibrations:
        calibration.forget()
    return engine, design


def at_samples(readings: pl.DataFrame, results: pl.DataFrame) -> Flags:
    """Marks the rows at whose time a result of a `Record` was sampled."""
    return np.isin(ticks(readings["time"]), ticks(results["row"].drop_nulls()))


def _recent(readings: pl.DataFrame, span: int) -> Flags:
    time = pl.col("time").to_physical()
    last = time.max().over("unit") if "unit" in readings.columns else time.max()
    return readings.select(last - time <= span).to_series().to_numpy()


def _history(
    recipe: Recipe, readings: pl.DataFrame, results: pl.DataFrame, units: pl.DataFrame
) -> tuple[Profile, Batch]:
    time = ticks(readings["time"])
    profile = Profile.of(readings[recipe.inputs], time, unit_ranks(readings))
    dated = readings["time"].dtype.is_temporal()
    intake = Intake.start(recipe.inputs, recipe.targets, profile, dated, recipe.memory or FOREVER)
    intake.unit_numbers(units)
    intake.enter(results)
    intake.tape.memory = FOREVER
    return profile, intake.admit(time, intake.unit_numbers(readings), readings)[0]


def _centre_and_scale(values: np.ndarray) -> tuple[float, float]:
    if not len(values):
        return 0.0, 1.0
    return values.mean(), values.std() if np.ptp(values) else 0.1 * abs(values[0]) or 1.0


def _memory(history: Batch) -> int:
    """How late a result may be: generous for a small plant, and bounded for a large fleet."""
    tape = history.tape
    delay, interval = history.delay_and_interval(0.99)
    wanted = max(10 * delay, 20 * interval, 10_000 * tape.step // tape.units, 100 * tape.step)
    affordable = tape.step * _TAPE_VALUES // (tape.units * tape.inputs.shape[1])
    return max(min(wanted, affordable), 2 * delay)
