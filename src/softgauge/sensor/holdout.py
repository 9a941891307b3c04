"""The test of a method: trained on the earlier history, it lives through the rest as it would in the plant."""

import copy
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from softgauge.sensor.engine import Engine, keys_of, ticks
from softgauge.sensor.member import Design
from softgauge.sensor.profile import intervals_within, longest_hold, unit_ranks
from softgauge.sensor.training import Recipe, train
from softgauge.sensor.verdict import BASELINES, with_baselines

HELD_OUT = 0.3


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

    def split(self, targets: list[str]) -> int:
        """The time, in ticks, from which results are held out."""
        rows = np.sort(ticks(self.usable(targets)["row"]))
        return max(int(rows[int(len(rows) * (1 - HELD_OUT))]), int(ticks(self.readings["time"][:1])[0]) + 1)

    def at_samples(self, target: str, inputs: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """A target's results, and the raw inputs in the rows in force at their samples."""
        keys, results = keys_of(self.readings), self.usable([target])
        numbered = self.readings.select(keys).with_row_index("number")
        rows = results.join(numbered, left_on=["row", *keys[1:]], right_on=keys, maintain_order="left")
        return rows["value"].to_numpy(), self.readings[inputs][rows["number"]].to_numpy()


@dataclass(frozen=True)
class Trial:
    """How a method fared on the later part of a record. Frames are by target."""

    engine: Engine
    design: Design
    trend: dict[str, pl.DataFrame]  # the estimates of every later row
    scored: dict[str, pl.DataFrame]  # each later result's `value`, its estimates, the baselines and `unaided`


def hold_out(
    record: Record, recipe: Recipe, disturb: Callable[[pl.DataFrame], pl.DataFrame] = lambda readings: readings
) -> Trial:
    """Train on the first results and replay the rest. `unaided` is the estimate had no later result come."""
    split, keys = record.split(recipe.targets), keys_of(record.readings)
    count = int(np.searchsorted(ticks(record.readings["time"]), split))
    later = disturb(record.readings[count:])
    engine, design = train(recipe, record.readings[:count], record.results, record.units)
    blind = copy.deepcopy(engine)
    blind.intake.ledger.waiting = blind.intake.ledger.waiting[:0]

    trend, scored = {}, {}
    for target, live, unaided in zip(recipe.targets, engine.observe(later), blind.observe(later), strict=True):
        trend[target] = later.select(keys).hstack(live)
        estimates = trend[target].with_columns(unaided=unaided["estimate"])
        results = with_baselines(record.usable([target]), split).drop_nans(BASELINES)
        results = results.join(estimates, left_on=["row", *keys[1:]], right_on=keys).sort(*keys, "value")
        scored[target] = results.drop("row", "target", "reported", "reason")
    return Trial(engine, design, trend, scored)
