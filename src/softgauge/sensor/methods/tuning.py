"""Choosing a readout's bias gain and ridge by how well it would have estimated the later results."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from softgauge.numerics.arrays import Floats, Ints
from softgauge.numerics.compiled import kernel
from softgauge.sensor.member import Batch
from softgauge.sensor.methods.readout import Basis, Readout, Regression

GAINS = (0.0, 0.03, 0.1, 0.2, 0.35, 0.6, 1.0)
RIDGES = 10.0 ** np.arange(-3, 5.1, 0.5)
_MOST_RESULTS = 8000


@kernel
def departures(table: Floats, unit: Ints, known: Ints, gain: float) -> tuple[Floats, Floats]:
    """Each result's row of `table` less its unit's running mean: as it is learnt, and as it was estimated.

    When result k was sampled, only the first `known[k]` had been reported.
    """
    count, width = table.shape
    learnt, estimated, after = np.zeros((count, width)), np.empty((count, width)), np.zeros((count + 1, width))
    latest, seen, before = np.full(unit.max() + 1, -1), np.zeros(unit.max() + 1), np.empty(count, np.int64)
    for k in range(count):
        before[k] = reported = latest[unit[k]]
        latest[unit[k]] = k
        seen[unit[k]] += 1
        while reported >= known[k]:
            reported = before[reported]
        share = max(gain, 1 / seen[unit[k]])
        for j in range(width):
            change = table[k, j] - after[before[k], j]
            learnt[k, j] = change if before[k] >= 0 else 0.0
            after[k, j] = after[before[k], j] + share * change
            estimated[k, j] = table[k, j] - after[reported, j]
    return learnt, estimated


def recent(history: Batch) -> Batch:
    """The history with no more results than tuning needs."""
    return history.with_results(slice(-_MOST_RESULTS, None))


def folds(history: Batch) -> Iterator[tuple[slice, slice]]:
    """Three blocks of the later results, each with the results that were reported before it."""
    known = history.known_at_samples()
    edges = np.linspace(0.4 * len(known), len(known), 4).astype(int)
    for first, end in pairwise(edges):
        if end > first:
            yield slice(known[first]), slice(first, end)


def split_departures(history: Batch, features: Floats, gain: float, known: Ints | None = None) -> tuple[Floats, Floats]:
    """The departures of the features, with the target as a last column."""
    known = history.known_at_samples() if known is None else known
    return departures(np.column_stack([features, history.values]), history.samples.unit, known, gain)


@dataclass(frozen=True)
class Tuning:
    """A regression's settings, with their validation error and the weights that they give on all the results."""

    error: float
    unaided_error: float  # had no result come during each validation block
    gain: float
    ridge: float
    weights: Floats

    def regression(self) -> Regression:
        return Regression.untrained(len(self.weights), self.gain, self.ridge, self.error)


def tune(history: Batch, features: Floats, gain: float) -> Tuning:
    """The ridge that estimates the later results best, each from those reported before it was sampled."""
    learnt, estimated = split_departures(history, features, gain)
    known, errors = history.known_at_samples(), []
    for fit, check in folds(history):
        known[check] = np.minimum(known[check], fit.stop)
    both = np.stack([estimated, split_departures(history, features, gain, known)[1]])
    for fit, check in folds(history):
        errors.append(both[:, check, -1:] - both[:, check, :-1] @ _ridge_path(learnt[fit]))
    error, unaided = np.maximum(np.mean(np.hstack(errors) ** 2, axis=1), 1e-10)
    best = int(error.argmin())
    return Tuning(float(error[best]), float(unaided[best]), gain, float(RIDGES[best]), _ridge_path(learnt)[:, best])


def best_tuning(history: Batch, features: Floats, gains: Iterable[float] = GAINS) -> Tuning:
    return min((tune(history, features, gain) for gain in gains), key=lambda tuning: tuning.error)


def readout_for(history: Batch, basis: Basis, features: Floats, tuning: Tuning) -> Readout:
    """The readout so tuned, with a fallback if that did clearly better while no results came."""
    steady = tune(history, features, 0.0)
    fallback = steady.regression() if steady.unaided_error < 0.8 * tuning.unaided_error else None
    return Readout(basis, tuning.regression(), fallback, history.usual_age())


def _ridge_path(table: Floats) -> Floats:
    """The weights for every ridge, through the smaller of the two Gram matrices."""
    x, y = table[:, :-1], table[:, -1]
    if len(x) < x.shape[1]:
        power, axes = np.linalg.eigh(x @ x.T)
        return x.T @ (axes @ ((y @ axes)[:, None] / (power[:, None] + RIDGES)))
    power, axes = np.linalg.eigh(x.T @ x)
    return axes @ ((y @ x @ axes)[:, None] / (power[:, None] + RIDGES))
