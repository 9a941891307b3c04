"""Whether a sensor beats what the lab results alone would tell, judged on data that took no part in fitting it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from softgauge.numerics.arrays import Floats
from softgauge.sensor.engine import ticks
from softgauge.sensor.methods.tuning import departures
from softgauge.sensor.profile import tamed, unit_ranks

Verdict = Literal["useful", "not-useful", "formula", "too-few-labs"]
BASELINES = ("mean", "last result", "smoothed lab")
FEWEST_SCORED = 10
WORTHWHILE = 0.97  # the ratio of errors below which a win matters
_GAINS = (0.0, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.65, 0.8, 1.0)


@dataclass(frozen=True)
class Comparison:
    """The sensor's RMSE over a baseline's, with its 90% confidence interval."""

    baseline: str
    rmse: float  # the baseline's
    ratio: float
    low: float
    high: float

    @property
    def clearly_won(self) -> bool:
        return self.high < 1 and self.ratio < WORTHWHILE


def with_baselines(results: pl.DataFrame, split: int) -> pl.DataFrame:
    """One target's results, with what each baseline said at the time of the `row` in force at the sample.

    The smoothed lab is an exponential average drawn towards the mean, both amounts tuned before `split`.
    """
    results = results.with_columns(known=np.maximum(ticks(results["reported"]), ticks(results["time"]) + 1))
    results = results.sort("known", "time", maintain_order=True)
    value, known_at = results["value"].to_numpy(), results["known"].to_numpy()
    known = np.searchsorted(known_at, ticks(results["row"]), side="right")
    unit = unit_ranks(results)
    pooled = np.concatenate([[np.nan], np.cumsum(value) / np.arange(1, len(value) + 1)])[known]

    def average(values: Floats, gain: float) -> Floats:
        """The unit's running mean, or the fleet's mean while the unit has no result."""
        table = np.column_stack([values, np.ones(len(values))])
        level, has_any = (table - departures(table, unit, known, gain)[1]).T
        return np.where(has_any > 0.5, level, pooled)

    mean, early = average(value, 0.0), (known_at < split) & (known > 0)
    calm = tamed(value[early], 0.02) if early.any() else value[early]
    robust = np.clip(value, calm.min(), calm.max()) if len(calm) else value
    surplus, fits = (robust - average(robust, 0.0))[early], []
    for gain in _GAINS:
        swing = (average(robust, gain) - average(robust, 0.0))[early]
        pull = float(np.clip(swing @ surplus / (swing @ swing or 1.0), 0, 1))
        fits.append((np.sum((surplus - pull * swing) ** 2), gain, pull))
    _, gain, pull = min(fits)
    columns = mean, average(value, 1.0), mean + pull * (average(value, gain) - mean)
    return results.drop("known").with_columns(**dict(zip(BASELINES, columns, strict=True)))


def compare(baseline: str, errors: Floats, baseline_errors: Floats) -> Comparison:
    """Compare errors that are in time order, allowing for their autocorrelation.

    The variance of the log ratio comes from its slowest cosine components, with Student's t on their number
    (Lazarus, Lewis, Stock and Watson 2018).
    """
    from scipy.special import stdtrit

    floor = 1e-12 * max(np.mean(errors**2), np.mean(baseline_errors**2)) + 1e-300  # results may never change
    ours, theirs = errors**2 + floor, baseline_errors**2 + floor
    ratio, count = float(np.sqrt(ours.mean()) / np.sqrt(theirs.mean())), len(ours)
    influence = (ours / ours.mean() - theirs / theirs.mean()) / 2
    freedom = int(np.clip(0.4 * count ** (2 / 3), 2, 20))
    waves = np.cos(np.pi * np.outer(np.arange(1, freedom + 1), np.arange(count) + 0.5) / count)
    margin = stdtrit(freedom, 0.95) * np.sqrt(2 * np.mean((waves @ influence) ** 2)) / count
    return Comparison(
        baseline, float(np.sqrt(np.mean(baseline_errors**2))), ratio, ratio / np.exp(margin), ratio * np.exp(margin)
    )


def judge(scored: int, comparisons: list[Comparison], formula: str | None) -> tuple[Verdict, str]:
    """The verdict, and a sentence or two that explain it."""
    if formula:
        return "formula", (
            f"The target is a formula of its inputs: {formula}. Calculate it, as a model would only relearn this. "
            "To estimate it without them, leave those inputs out with --ignore."
        )
    if scored < FEWEST_SCORED:
        return "too-few-labs", (
            f"Too few lab results to judge the sensor: {scored} could be held back to test it, and that takes "
            f"{FEWEST_SCORED}, so about {round(FEWEST_SCORED / 0.3) + 2} in all. Its interval is not calibrated."
        )
    hardest = max(comparisons, key=lambda comparison: (not comparison.clearly_won, comparison.ratio))
    rival = f"that of the {hardest.baseline}"
    if hardest.clearly_won:
        return "useful", (
            f"On {scored} later results that it was not fitted on, the sensor's error was {1 - hardest.ratio:.0%} "
            f"below {rival}, the best guess from the lab alone."
        )
    if hardest.ratio < WORTHWHILE:
        return "not-useful", (
            f"The sensor's error was {1 - hardest.ratio:.0%} below {rival}, but on {scored} results "
            "that could be chance. More results may settle it."
        )
    size = f"{hardest.ratio:.0%} of" if hardest.ratio < 10 else "many times"
    return "not-useful", (
        f"On {scored} later results, the sensor's error was {size} {rival}. "
        "The inputs add too little to what the lab already tells."
    )
