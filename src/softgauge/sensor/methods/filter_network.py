"""`msf-nn` and its family: one network for all targets, whose weights a filter updates as each result is reported.

A ridge regression for each target shows the network where to look: it aligns the inputs in time and picks the telling
ones. Its errors also give each unit an offset, so that the network learns what the units have in common.
"""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from softgauge.errors import unknown
from softgauge.models.filtering import tuning
from softgauge.models.filtering.running import Scheme, WeightFilter
from softgauge.numerics.arrays import Floats, Ints
from softgauge.numerics.compiled import kernel
from softgauge.sensor.member import Batch, Brief, Design, Points
from softgauge.sensor.methods.linear import choose_history
from softgauge.sensor.methods.tuning import best_tuning, recent
from softgauge.sensor.tape import Windows, grown

_WORDS = {
    "msf": "a multi-source filter",
    "upf": "an unscented particle filter",
    "epf": "an extended particle filter",
    "pf": "a particle filter",
    "ukf": "an unscented Kalman filter",
    "ekf": "an extended Kalman filter",
}
_SPAN = 2.5  # standard deviations that the network sees as 1
_MOST_INPUTS = 9
_MOST_FILTERED = 2000  # of the history's results; the earlier ones reach the network by back-propagation alone
_FEWEST_RESULTS = 10  # for a target's ridge regression


@dataclass(frozen=True)
class Guide:
    """Weighted sums of the inputs' windows: each target's ridge estimate, and then the inputs that matter most."""

    windows: Windows
    sums: Floats  # (sums, windows)
    first_input: int  # the ridge estimates add nothing when the network sees all that they are made of

    def at(self, batch: Batch, points: Points) -> Floats:
        return np.einsum("pw,sw->ps", batch.features(self.windows, points), self.sums)  # the same bits in any batch

    def inputs(self, sums: Floats) -> Floats:
        return (sums[:, self.first_input :] / _SPAN).clip(-tuning.FARTHEST_INPUT, tuning.FARTHEST_INPUT)


@dataclass
class Offsets:
    """Each unit's running mean of the ridge estimates' errors."""

    gains: Floats
    limits: Floats  # an error counts for no more than this
    state: Floats  # (units, targets, 2): the offset, and the results seen

    def follow(self, batch: Batch, sums: Floats) -> tuple[Floats, Floats]:
        """The offset and results seen at each row, and the results less their offsets. A unit's first is left out."""
        self.state = grown(self.state, batch.tape.units)
        at_rows, at_results = np.empty((len(batch.rows), *self.state.shape[1:])), np.full(batch.values.shape, np.nan)
        results = np.ascontiguousarray(batch.values - sums[:, : len(self.gains)]), batch.samples.unit.copy(), batch.due
        _follow(batch.rows.unit, *results, self.gains, self.limits, self.state, at_rows, at_results)
        return at_rows, batch.values - at_results


@kernel
def _follow(
    unit: Ints,
    errors: Floats,
    sample_unit: Ints,
    due: Ints,
    gains: Floats,
    limits: Floats,
    state: Floats,
    at_rows: Floats,
    at_results: Floats,
) -> None:
    result = 0
    for row in range(len(unit)):
        while result < len(due) and due[result] == row:
            for k in range(len(gains)):
                own = state[sample_unit[result], k]
                change = errors[result, k] - own[0]
                if change == change:
                    if own[1]:
                        at_results[result, k] = own[0]
                    own[1] += 1
                    limit = max(limits[k], 10 / own[1] ** 2)  # a new unit may be far from the others
                    own[0] += max(gains[k], 1 / own[1]) * min(max(change, -limit), limit)
            result += 1
        for k in range(len(gains)):
            at_rows[row, k, 0], at_rows[row, k, 1] = state[unit[row], k, 0], state[unit[row], k, 1]


@dataclass
class FilteredNetwork:
    """The member."""

    guide: Guide
    offsets: Offsets
    filter: WeightFilter
    errors: Floats  # each target's squared error in validation
    filter_from: int  # results that become known before this time move only the offsets

    def replay(self, batch: Batch) -> tuple[Floats, Floats]:
        rows, sums = self.guide.inputs(self.guide.at(batch, batch.rows)), self.guide.at(batch, batch.samples)
        offsets, results = self.offsets.follow(batch, sums)
        wanted = (batch.rows.time[batch.due] >= self.filter_from) & ~np.isnan(results).all(axis=1)
        samples, results, due = self.guide.inputs(sums[wanted]), results[wanted] / _SPAN, batch.due[wanted]
        mean, done = np.empty(offsets.shape[:2]), 0
        for row, first, count in zip(*np.unique(due, return_index=True, return_counts=True), strict=True):
            mean[done:row], done = self.filter.predict(rows[done:row]), row
            self.filter.update(samples[first : first + count], results[first : first + count])
        mean[done:] = self.filter.predict(rows[done:])
        seen = offsets[..., 1]
        return _SPAN * mean + offsets[..., 0], self.errors + np.where(seen > 0, self.errors / seen.clip(1), 1.0)


def design(name: str, brief: Brief) -> Design:
    options = {field.name: field.default for field in fields(Scheme) if field.name != "filter"}
    settings = options | {"particles": 200 if name == "pf" else 20, "noise": "mixed", "hidden": 9, "epochs": 100}
    for setting in sorted(brief.settings.keys() - {*settings, *tuning.SETTINGS}):
        raise unknown("setting", setting, [*settings, *tuning.SETTINGS])
    chosen: dict[str, Any] = settings | brief.settings
    scheme = Scheme(name, **{option: chosen[option] for option in options})

    guide, offsets, optimism = _guide(brief.history)
    history = recent(brief.history)
    sums = guide.at(history, history.samples)
    results = replace(offsets).follow(history, sums)[1] / _SPAN
    horizon = max(0, int(np.median(np.arange(len(results)) - history.known_at_samples())))
    rng, fixed = np.random.default_rng(brief.seed), tuning.fixed_levels(chosen)
    tuned = tuning.prepare(scheme, guide.inputs(sums), results, chosen["hidden"], chosen["epochs"], rng, fixed, horizon)

    if "noise" not in fixed:
        tuned.filter.noise = optimism * tuned.filter.noise
    squared = 1 if scheme.noise == "gaussian" else np.pi / 2  # heavy tails are tuned by the mean absolute error
    errors = _SPAN**2 * squared * optimism * tuned.errors
    filter_from = int(history.rows.time[history.due[-_MOST_FILTERED:][0]])
    shape = f"{len(guide.sums) - guide.first_input}-{chosen['hidden']}-{results.shape[1]}"
    particles = "" if scheme.single else f" with {scheme.particles} particles"
    description = f"A {shape} network, updated at each result by {_WORDS[name]}{particles}."
    return Design(FilteredNetwork(guide, offsets, tuned.filter, errors, filter_from), description)


def _guide(history: Batch) -> tuple[Guide, Offsets, Floats]:
    """Also the factor by which new errors will exceed the history's, to which the guide was fitted."""
    inputs, targets = history.tape.inputs.shape[1], history.values.shape[1]
    alone = {
        k: recent(replace(history, values=history.values[:, [k]]).with_results(known))
        for k, known in enumerate(np.isfinite(history.values).T)
        if known.sum() >= _FEWEST_RESULTS
    }
    choices = [choose_history(own)[0] for own in alone.values()] or [Windows.grid(inputs, (0, 1))]
    windows = max(choices, key=lambda choice: (choice.lag + choice.width).max())
    ridges, gains, limits = np.zeros((targets, len(windows.input))), np.zeros(targets), np.full(targets, 4.0)
    optimism = np.ones(targets)
    for k, own in alone.items():
        tuned = best_tuning(own, features := own.features(windows, own.samples))
        power = np.linalg.svd(features - features.mean(axis=0), compute_uv=False) ** 2
        optimism[k] = max(1 - np.sum(power / (power + tuned.ridge)) / len(features), 0.1) ** -2  # generalised CV
        ridges[k], limits[k] = tuned.weights, 3 * np.sqrt(tuned.error)
        gains[k] = tuned.gain if np.ptp(own.samples.unit) else 0.0  # a lone unit's drift is the filter's to follow

    # An input is summed over its windows with the weights of the target that it tells most about.
    features = history.features(windows, recent(history).samples).reshape(-1, inputs, len(windows.input) // inputs)
    weights = ridges.reshape(targets, inputs, -1) if alone else np.ones((targets, inputs, 1))
    effects = np.einsum("piw,tiw->tip", features, weights).std(axis=2)
    strength = effects.max(axis=0)
    kept = np.argsort(-strength, kind="stable")[:_MOST_INPUTS]
    if inputs > _MOST_INPUTS:  # the strongest of many idle inputs would only be fitted twice
        kept = kept[strength[kept] >= 0.25 * strength.max()]
    aligned = np.zeros((len(kept), *weights.shape[1:]))
    for row, (i, k) in enumerate(zip(kept, effects.argmax(axis=0)[kept], strict=True)):
        aligned[row, i] = weights[k, i] / effects[k, i] if effects[k, i] > 1e-9 else 0.0
    sums = np.vstack([ridges, aligned.reshape(len(kept), -1)])
    offsets = Offsets(gains, limits, np.zeros((0, targets, 2)))
    if len(windows.input) == len(kept):
        return Guide(windows, sums, targets), offsets, np.ones(targets)
    return Guide(windows, sums, 0), offsets, optimism
