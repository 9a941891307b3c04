"""The test of a method: trained on the earlier history, it lives through the rest as it would in the plant."""

import copy
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from softgauge.numerics.arrays import Flags, Floats
from softgauge.sensor.engine import Engine, keys_of, ticks
from softgauge.sensor.member import Design
from softgauge.sensor.profile import intervals_within, longest_hold, unit_ranks
from softgauge.sensor.training import Recipe, at_samples, train
from softgauge.sensor.verdict import BASELINES, with_baselines

HELD_OUT = 0.3
_WILD_SPANS = 3  # of the middle 96% of the results: about 14 standard deviations


@dataclass(frozen=True)
class Record:
    """A plant's readings and results. A result's `row` is the time of the reading in force at its sample, if any."""

    readings: pl.DataFrame
    results: pl.DataFrame

    @classmethod
    def of(cls, readings: pl.DataFrame, results: pl.DataFrame) -> "Record":
        by = keys_of(readings)[1:] or None
        hold = longest_hold(intervals_within(ticks(readings["time"]), unit_ranks(readings)))
        rows = readings.select(keys_of(readings)).with_columns(row="time")
        placed = results.sort("time").join_asof(rows, on="time", by=by, check_sortedness=False)
        near = pl.col("time").to_physical() - pl.col("row").to_physical() <= hold
        return cls(readings, placed.with_columns(row=pl.when(near).then("row")))

    @property
    def units(self) -> pl.DataFrame:
        """One row for each unit, in order of first appearance."""
        return (
            self.readings.select("unit").unique(maintain_order=True) if "unit" in self.readings else self.readings[:1]
        )

    def usable(self, targets: list[str]) -> pl.DataFrame:
        """The results of `targets` that have a reading at their sample time, and were known by the last reading."""
        end = self.readings["time"][-1:]
        known = (pl.col("reported") <= end) & (pl.col("time") < end)
        return self.results.filter(pl.col("target").is_in(targets), pl.col("row").is_not_null(), known)

    def credible(self, target: str) -> pl.DataFrame:
        """The usable results less those so far from all others, like a slipped decimal point, that they would decide
        a verdict alone."""
        results = self.usable([target])
        low, high = results["value"].quantile(0.02, "higher") or 0.0, results["value"].quantile(0.98, "lower") or 0.0
        margin = _WILD_SPANS * (high - low) if high > low and results.height >= 20 else np.inf
        return results.filter(pl.col("value").is_between(low - margin, high + margin))

    def split(self, targets: list[str]) -> int:
        """The time, in ticks, from which results are held out."""
        rows = np.sort(ticks(self.usable(targets)["row"]))
        return max(int(rows[int(len(rows) * (1 - HELD_OUT))]), int(ticks(self.readings["time"][:1])[0]) + 1)

    def at_samples(self, inputs: list[str], results: pl.DataFrame) -> Floats:
        """The raw inputs in the rows in force at the samples of `results`."""
        keys = keys_of(self.readings)
        numbered = self.readings.select(keys).with_row_index("number")
        rows = results.join(numbered, left_on=["row", *keys[1:]], right_on=keys, maintain_order="left")
        return self.readings[inputs][rows["number"]].to_numpy()


@dataclass(frozen=True)
class Trial:
    """How a method fared on the later part of a record. Frames are by target."""

    engine: Engine
    design: Design
    trend: dict[str, pl.DataFrame]  # the estimates of every later row
    scored: dict[str, pl.DataFrame]  # each later result's `value`, its estimates, the baselines and `unaided`
    disturbed: list[dict[str, pl.DataFrame]]  # as `scored` without `unaided`, for each disturbance
    seconds: float  # that training and the undisturbed replay took


def hold_out(record: Record, recipe: Recipe, disturbances: Sequence[Callable[[Record], Record]] = ()) -> Trial:
    """Train on the first results and replay the rest. `unaided` is the estimate had no later result come.

    Each disturbance changes the later part of the record, and a copy of the trained engine lives through that too.
    """
    start, split = time.perf_counter(), record.split(recipe.targets)
    count = int(np.searchsorted(ticks(record.readings["time"]), split))
    engine, design = train(recipe, record.readings[:count], record.results, record.units)
    blind = copy.deepcopy(engine)
    blind.intake.ledger.waiting = blind.intake.ledger.waiting[:0]

    def replay(engine: Engine, record: Record, needed: Flags | None = None) -> dict[str, pl.DataFrame]:
        later = record.readings[count:]
        estimates = (later.select(keys_of(later)).hstack(frame) for frame in engine.observe(later, needed))
        return dict(zip(recipe.targets, estimates, strict=True))

    trend = replay(engine, record)
    seconds = time.perf_counter() - start
    disturbed, last = [], record.readings["time"][count - 1 : count]
    for disturb in disturbances:
        changed, twin = disturb(record), copy.deepcopy(blind)
        twin.learn(changed.results.filter((pl.col("reported") > last) | (pl.col("time") >= last)))
        disturbed.append({name: _scored(changed, name, split, frame) for name, frame in replay(twin, changed).items()})
    unaided = replay(blind, record, at_samples(record.readings[count:], record.results))
    scored = {
        name: _scored(record, name, split, frame.with_columns(unaided=unaided[name]["estimate"]))
        for name, frame in trend.items()
    }
    return Trial(engine, design, trend, scored, disturbed, seconds)


def _scored(record: Record, target: str, split: int, estimates: pl.DataFrame) -> pl.DataFrame:
    keys = keys_of(estimates)
    results = with_baselines(record.credible(target), split).drop_nans(BASELINES)
    results = results.join(estimates, left_on=["row", *keys[1:]], right_on=keys).sort(*keys, "value")
    return results.drop("target", "reported", "reason")
