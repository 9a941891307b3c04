"""From training rows to a filter: scales, starting weights, and the noise levels that forecast the later rows best."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from softgauge.models.filtering.perceptron import back_propagate, mean_output, weight_count
from softgauge.models.filtering.running import Record, Scheme, WeightFilter
from softgauge.models.scaling import RangeScaler
from softgauge.numerics.arrays import Floats
from softgauge.search import checks

SETTINGS = {"process_noise": "drift", "measurement_noise": "noise", "initial_variance": "variance"}
LEAST_NOISE = 1e-6
_FEWEST_ROWS = 20
FARTHEST_INPUT = 10.0  # half ranges
_TUNING_WORK, _TUNING_ROWS = 20_000_000, 300  # rows times weights squared in one pass, but no fewer rows than this
_LIMITS = {"variance": (1e-5, 0.11), "drift": (1e-10, 1.1e-3), "wander": (1e-5, 11.0)}


@dataclass(frozen=True, eq=False)
class Levels:
    """Variances in the network's scaled units."""

    noise: Floats  # R, for each output
    variance: float = 1e-2  # P0, for each weight
    drift: float = 1e-5  # Q, for each weight
    wander: float = 0.0  # what an output's bias drifts by on top of that, as a share of its noise

    def start(self, scheme: Scheme, weights: Floats, rng: np.random.Generator) -> WeightFilter:
        drift = np.full(len(weights), self.drift)
        drift[-len(self.noise) :] += self.wander * self.noise
        return WeightFilter.start(scheme, weights, self.variance, drift, self.noise, rng)


class Tuned(NamedTuple):
    """A filter that has yet to see a row."""

    filter: WeightFilter
    levels: Levels
    errors: Floats  # each output's typical squared error in validation


def fenced_scaler(values: Floats) -> RangeScaler:
    """A scaler to [-1, 1] that leaves gross outliers outside, so that they cannot squeeze the rest to nothing."""
    low, high = np.nanquantile(values, (0.05, 0.95), axis=0, method="nearest")
    margin = np.where(high > low, high - low, np.inf)
    return RangeScaler.of(np.where((low - margin <= values) & (values <= high + margin), values, np.nan))


def scaled_inputs(scaler: RangeScaler, inputs: Floats) -> Floats:
    return scaler.scale(inputs).clip(-FARTHEST_INPUT, FARTHEST_INPUT)


def fixed_levels(settings: Mapping[str, Any]) -> dict[str, float]:
    """The levels that a user's settings give, under their names in `Levels`."""
    return {
        level: max(checks.number(name, settings[name], 1e-12 if level == "noise" else 0, 100), 1e-30)
        for name, level in SETTINGS.items()
        if settings.get(name) is not None
    }


def prepare(
    scheme: Scheme,
    rows: Floats,
    targets: Floats,
    hidden: int,
    epochs: int,
    rng: np.random.Generator,
    fixed: dict[str, float],
    horizon: int = 0,
) -> Tuned:
    """Train the starting weights, and tune the levels that are not `fixed`. Results arrive `horizon` results late."""
    hidden, epochs = checks.whole("hidden", hidden, 1), checks.whole("epochs", epochs, 0)
    scheme.check_size(weight_count(rows.shape[1], hidden, targets.shape[1]))
    rows, targets, seeds = np.array(rows, order="C"), np.array(targets, order="C"), rng.integers(2**63, size=2)

    targets[(abs(rows) >= FARTHEST_INPUT).any(axis=1)] = np.nan  # a fault code would wreck a gradient step

    def train(end: int) -> Floats:
        limit = 1.0 if scheme.noise == "gaussian" else 0.25
        return back_propagate(rows[:end], targets[:end], hidden, epochs, limit, np.random.default_rng(seeds[0]))

    weights, count = train(len(rows)), targets.shape[1]
    free = [name for name in _LIMITS if name not in fixed and not (name == "wander" and "drift" in fixed)]
    noise, wander = np.full(count, fixed.get("noise", 0.01)), 1e-2 if "wander" in free else 0.0
    levels = Levels(noise, fixed.get("variance", Levels.variance), fixed.get("drift", Levels.drift), wander)
    errors = noise + levels.variance
    if len(rows) >= _FEWEST_ROWS and (free or "noise" not in fixed):
        recent = min(len(rows), max(_TUNING_ROWS, 4 * horizon, _TUNING_WORK // len(weights) ** 2))
        later, horizon = recent // 2, min(horizon, recent // 4)
        trial = _Trial(scheme, train(len(rows) - later), rows[-recent:], targets[-recent:], recent - later, horizon)
        levels, errors = trial.best(levels, free, "noise" not in fixed)
    return Tuned(levels.start(scheme, weights, np.random.default_rng(seeds[1])), levels, errors)


@dataclass(frozen=True, eq=False)
class _Trial:
    """A network trained on the rows before `split`, to be filtered through all of them and judged on the rest."""

    scheme: Scheme
    weights: Floats
    rows: Floats
    targets: Floats
    split: int
    horizon: int

    def run(self, levels: Levels) -> Record:
        running = levels.start(self.scheme, self.weights, np.random.default_rng(0))
        return running.update(self.rows, self.targets, self.horizon)

    def size(self, errors: Floats, fallback: float) -> Floats:
        """Each output's typical squared error on the later rows. Under heavy tails, outliers count for less."""
        sizes = np.full(errors.shape[1], fallback)
        for k, column in enumerate(abs(errors[self.split :]).T):
            if len(known := column[np.isfinite(column)]) > 1:
                known = known.clip(0, 5 * np.quantile(known, 0.9))
                sizes[k] = np.mean(known**2) if self.scheme.noise == "gaussian" else np.mean(known) ** 2
        return sizes

    def errors(self, levels: Levels) -> Floats:
        return self.size(self.targets - self.run(levels).forecasts, 0.1)

    def loss(self, levels: Levels) -> float:
        return float(np.log(self.errors(levels) + LEAST_NOISE**2).mean())

    def descend(self, levels: Levels, names: list[str], factor: float) -> Levels:
        """Move each level in turn by `factor` for as long as that helps."""
        best = self.loss(levels)
        for name in names:
            for step in (factor, 1 / factor):
                began = best
                while _LIMITS[name][0] <= (value := getattr(levels, name) * step) <= _LIMITS[name][1]:
                    if not (loss := self.loss(tried := replace(levels, **{name: value}))) < best - 1e-3:
                        break
                    best, levels = loss, tried
                if best < began:
                    break
        return levels

    def calibrated(self, levels: Levels, free: list[str]) -> Levels:
        """Scale the levels together, which hardly changes the forecasts, until the errors are as large as expected."""
        noise = (levels.noise * self.size(self.run(levels).surprises, 1.0)).clip(LEAST_NOISE, 4.0)
        factor = np.exp(np.log(noise / levels.noise).mean())
        scaled = {name: np.clip(getattr(levels, name) * factor, *_LIMITS[name]) for name in free if name != "wander"}
        return replace(levels, noise=noise, **scaled)

    def best(self, levels: Levels, free: list[str], free_noise: bool) -> tuple[Levels, Floats]:
        """The tuned levels and their errors. One Kalman filter stands in for a cloud of them."""
        frozen = mean_output(self.weights[None], np.ones(1), self.rows, len(levels.noise))
        noise = self.size(self.targets - frozen, 0.1).clip(1e-4)
        if self.scheme.filter is None:
            return Levels(noise, 0.0, 0.0), noise
        trial = replace(self, scheme=replace(self.scheme, filter="ukf" if self.scheme.unscented else "ekf"))
        if free_noise:
            levels = trial.calibrated(replace(levels, noise=noise), [])
        for factor in (10.0, 10**0.5):
            levels = trial.descend(levels, free, factor)
            if free_noise:
                levels = trial.calibrated(levels, free)
        if self.scheme.filter == "pf":  # it has no covariance to learn with, so it needs other levels
            trial, levels = self, self.descend(levels, free, 10.0)
        return levels, trial.errors(levels).clip(LEAST_NOISE)
