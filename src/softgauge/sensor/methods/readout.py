"""A linear readout that learns from every result, with a bias per unit. The single methods all end in one.

Each unit keeps a running mean of the features and the target, at the bias gain. The regression is fitted on, and
applied to, departures from those means. That equals a regression plus a filtered bias, but drift cannot leak into
the weights, and a change of weights cannot leave the bias behind.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Protocol

import numpy as np

from softgauge.numerics.arrays import Floats, Ints
from softgauge.numerics.compiled import fast_kernel, kernel
from softgauge.sensor.member import Batch
from softgauge.sensor.tape import grown

GAINS = (0.0, 0.03, 0.1, 0.2, 0.35, 0.6, 1.0)
RIDGES = 10.0 ** np.arange(-3, 5.1, 0.5)
_SURPRISE = 4.0  # standard deviations beyond which a lone result is doubted
_TUNING_VALUES = 4_000_000  # features times results that tuning looks at


class Basis(Protocol):
    """The features that a readout weighs."""

    def expand(self, batch: Batch) -> tuple[Floats, Floats]:
        """The features of the rows and of the samples."""


@dataclass
class Readout:
    """Recursive least squares on a basis."""

    basis: Basis
    gain: float
    noise: float  # the variance of validation errors
    weights: Floats
    covariance: Floats  # of the weights, in units of the noise
    means: Floats = field(init=False)  # per unit: the features, the target, results seen, the last one's surprise

    def __post_init__(self) -> None:
        self.means = np.zeros((0, len(self.weights) + 3))

    @classmethod
    def untrained(cls, basis: Basis, features: int, gain: float, ridge: float, noise: float) -> "Readout":
        return cls(basis, gain, noise, np.zeros(features), np.eye(features) / ridge)

    def replay(self, batch: Batch) -> tuple[Floats, Floats]:
        self.means = grown(self.means, batch.tape.units)
        rows, samples = (np.ascontiguousarray(part, float) for part in self.basis.expand(batch))
        results = samples, batch.values[:, 0].copy(), batch.samples.unit, batch.due
        return _replay(
            rows, batch.rows.unit, *results, self.gain, self.noise, self.weights, self.covariance, self.means
        )


@fast_kernel
def _dot_departure(features: Floats, means: Floats, weights: Floats) -> float:
    total = 0.0
    for j in range(len(weights)):
        total += (features[j] - means[j]) * weights[j]
    return total


@kernel
def _replay(
    rows: Floats,
    unit: Ints,
    samples: Floats,
    values: Floats,
    sample_unit: Ints,
    due: Ints,
    gain: float,
    noise: float,
    weights: Floats,
    covariance: Floats,
    means: Floats,
) -> tuple[Floats, Floats]:
    size = len(weights)
    mean, variance, spread = np.empty((len(rows), 1)), np.empty((len(rows), 1)), np.empty(size)
    k = 0
    for i in range(len(rows)):
        while k < len(due) and due[k] == i:
            own, value = means[sample_unit[k]], values[k]
            own[size + 1] += 1
            share = max(gain, 1 / own[size + 1])
            if own[size + 1] > 1:
                for j in range(size):
                    spread[j] = _dot_departure(samples[k], own, covariance[j])
                leverage = 1 + _dot_departure(samples[k], own, spread)
                error = value - own[size] - _dot_departure(samples[k], own, weights)
                limit = _SURPRISE * math.sqrt(noise * leverage)
                surprise = np.sign(error) if abs(error) > limit else 0.0
                if surprise and surprise != own[size + 2]:  # doubt the first; believe a second that agrees
                    value, error = value - error + surprise * limit / 2, surprise * limit / 2
                elif surprise:
                    share, error = max(share, 0.5), 0.0
                    own[size + 1] = min(own[size + 1], 2.0)
                own[size + 2] = surprise
                for j in range(size):
                    weights[j] += spread[j] * error / leverage
                    spread[j] /= math.sqrt(leverage)
                for j in range(size):
                    for m in range(size):
                        covariance[j, m] -= spread[j] * spread[m]
            for j in range(size):
                own[j] += share * (samples[k, j] - own[j])
            own[size] += share * (value - own[size])
            k += 1
        own = means[unit[i]]
        mean[i, 0] = own[size] + _dot_departure(rows[i], own, weights)
        variance[i, 0] = noise * (1 + 1 / own[size + 1]) if own[size + 1] else noise + 1
    return mean, variance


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


def recent(history: Batch, features: int) -> Batch:
    """The history with no more results than tuning needs."""
    return history.with_results(slice(-max(_TUNING_VALUES // features, 4 * features), None))


def folds(history: Batch) -> Iterator[tuple[slice, slice]]:
    """Three blocks of the later results, each with the results that were reported before it."""
    known = history.known_at_samples()
    edges = np.linspace(0.4 * len(known), len(known), 4).astype(int)
    for first, end in pairwise(edges):
        if end > first:
            yield slice(known[first]), slice(first, end)


def split_departures(history: Batch, features: Floats, gain: float) -> tuple[Floats, Floats]:
    """The departures of the features, with the target as a last column."""
    return departures(
        np.column_stack([features, history.values]), history.samples.unit, history.known_at_samples(), gain
    )


@dataclass(frozen=True)
class Tuning:
    """A readout's settings, with their validation error and the weights that they give on all the results."""

    error: float
    gain: float
    ridge: float
    weights: Floats

    def readout(self, basis: Basis) -> Readout:
        return Readout.untrained(basis, len(self.weights), self.gain, self.ridge, self.error)


def tune(history: Batch, features: Floats, gains: tuple[float, ...] = GAINS) -> Tuning:
    """The bias gain and ridge that estimate the later results best, each from those reported before it was sampled."""
    best = None
    for gain in gains:
        learnt, estimated = split_departures(history, features, gain)
        errors = [
            estimated[check, -1:] - estimated[check, :-1] @ _ridge_path(learnt[fit]) for fit, check in folds(history)
        ]
        error = np.mean(np.vstack(errors) ** 2, axis=0)
        if best is None or error.min() < best[0]:
            best = float(error.min()), gain, int(error.argmin()), learnt
    assert best
    least, gain, ridge, learnt = best
    return Tuning(max(least, 1e-10), gain, float(RIDGES[ridge]), _ridge_path(learnt)[:, ridge])


def _ridge_path(table: Floats) -> Floats:
    """The weights for every ridge, through the smaller of the two Gram matrices."""
    x, y = table[:, :-1], table[:, -1]
    if len(x) < x.shape[1]:
        power, axes = np.linalg.eigh(x @ x.T)
        return x.T @ (axes @ ((y @ axes)[:, None] / (power[:, None] + RIDGES)))
    power, axes = np.linalg.eigh(x.T @ x)
    return axes @ ((y @ x @ axes)[:, None] / (power[:, None] + RIDGES))
