"""All that fitting found out about one target. The terminal, `--json` and the report tell it in their own ways."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl

from softgauge.numerics.arrays import Floats
from softgauge.sensor.effects import Effect
from softgauge.sensor.formula import Formula
from softgauge.sensor.health import GOOD
from softgauge.sensor.verdict import BASELINES, FEWEST_SCORED, Comparison, Verdict, compare, judge

_KEPT = 4000  # points of a trend or scatter plot
_UNITS_DRAWN = 6


@dataclass(frozen=True)
class Assessment:
    """Errors are from the held-out results, and are None when there were none."""

    target: str
    method: str
    description: str
    verdict: Verdict
    explanation: str
    results: int
    held_out: int
    level: float
    rmse: float | None
    coverage: float | None
    unaided_rmse: float | None  # had no result come after fitting
    comparisons: list[Comparison]
    formula: Formula | None
    effects: list[Effect]  # the largest swing first
    step: float  # between typical rows: seconds if `dated`, else rows
    dated: bool
    scored: pl.DataFrame  # a selection of the held-out results with their estimates
    states: Floats  # the raw inputs at each of those
    trend: pl.DataFrame  # a selection of the held-out estimates; in a fleet, of the first `units`
    units: pl.DataFrame | None  # those that need attention first

    def __repr__(self) -> str:
        return f"{self.target}: {self.verdict}. {self.explanation}"

    def summary(self) -> dict[str, Any]:
        """The figures as plain values. Dead times and lags are in seconds, or in rows if there is no clock."""
        names = "verdict", "explanation", "rmse", "coverage", "level", "unaided_rmse", "results", "held_out"
        return {name: getattr(self, name) for name in (*names, "method", "description")} | {
            "baselines": [asdict(comparison) for comparison in self.comparisons],
            "formula": self.formula and asdict(self.formula),
            "effects": [
                {"input": e.input, "gain": e.gain, "swing": e.swing}
                | {"dead_time": e.dead_time * self.step, "lag": e.lag * self.step}
                for e in self.effects
            ],
        }


def assess(
    scored: pl.DataFrame,
    trend: pl.DataFrame,
    states_at: Callable[[pl.DataFrame], Floats],
    formula: Formula | None,
    **facts: Any,
) -> Assessment:
    """Judge the held-out results in `scored`. `facts` are the fields that do not follow from them."""
    errors = {name: (scored["value"] - scored[name]).to_numpy() for name in ("estimate", "unaided", *BASELINES)}
    enough = scored.height >= FEWEST_SCORED
    comparisons = [compare(name, errors["estimate"], errors[name]) for name in BASELINES] if enough else []
    verdict, explanation = judge(scored.height, comparisons, formula.text if formula else None)
    rmse = {name: float(np.sqrt(np.mean(error**2))) if len(error) else None for name, error in errors.items()}
    units = _rank_units(scored, trend) if "unit" in trend.columns else None
    trends = [trend] if units is None else [trend.filter(unit=name) for name in units["unit"][:_UNITS_DRAWN]]
    drawn = scored["unit"].is_in(units["unit"][:_UNITS_DRAWN].implode()) if units is not None else None
    samples = [scored] if drawn is None else [scored.filter(drawn), scored.filter(~drawn)]
    kept = _thinned(samples)
    return Assessment(
        verdict=verdict,
        explanation=explanation,
        held_out=scored.height,
        rmse=rmse["estimate"],
        coverage=scored.select(_COVERED.mean()).item(),
        unaided_rmse=rmse["unaided"],
        comparisons=comparisons,
        formula=formula,
        scored=kept,
        states=states_at(kept),
        trend=_thinned(trends or [trend]),
        units=units,
        **facts,
    )


_COVERED = pl.col("value").is_between(pl.col("low"), pl.col("high"))


def _thinned(frames: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(frame.gather_every(frame.height * len(frames) // _KEPT + 1) for frame in frames)


def _rank_units(scored: pl.DataFrame, trend: pl.DataFrame) -> pl.DataFrame:
    """`attention` is a unit's error over the fleet's, drawn to 1 when its results are few, plus its flagged share."""
    error = pl.col("value") - pl.col("estimate")
    fleet = scored.select((error**2).mean()).item() or 1.0
    errors = scored.group_by("unit").agg(
        results=pl.len(), rmse=(error**2).mean().sqrt(), bias=error.mean(), coverage=_COVERED.mean()
    )
    health = trend.group_by("unit").agg(flagged=(pl.col("status") != GOOD).mean(), reason=pl.col("reason").last())
    units = health.join(errors, on="unit", how="left").with_columns(pl.col("results").fill_null(0).cast(pl.Int64))
    relative = (pl.col("results") * pl.col("rmse").fill_null(0) ** 2 / fleet + 3) / (pl.col("results") + 3)
    ranked = units.with_columns(attention=relative.sqrt() + pl.col("flagged"))
    return ranked.sort("attention", "unit", descending=[True, False])
