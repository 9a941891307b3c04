"""A linear readout that learns from every result, with a bias per unit. The single methods all end in one.

Each unit keeps a running mean of the features and the target, at the bias gain. The regression is fitted on, and
applied to, departures from those means. That equals a regression plus a filtered bias, but drift cannot leak into
the weights, and a change of weights cannot leave the bias behind.
"""

import math
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from softgauge.numerics.arrays import Floats, Ints
from softgauge.numerics.compiled import fast_kernel, kernel
from softgauge.sensor.member import Batch
from softgauge.sensor.tape import grown

_SURPRISE = 4.0  # standard deviations beyond which a lone result is doubted
_WILD = 6.0  # the same in the target's own standard deviations, for when little is known yet
_SCATTER_RESULTS = 20
_FADING = 5.0  # usual ages over which the fallback takes over


class Basis(Protocol):
    """The features that a readout weighs."""

    def expand(self, batch: Batch) -> tuple[Floats, Floats]:
        """The features of the rows and of the samples."""


@dataclass
class Regression:
    """Recursive least squares about each unit's running means."""

    gain: float
    noise: float  # the variance of validation errors
    weights: Floats
    covariance: Floats  # of the weights, in units of the noise
    means: Floats = field(init=False)  # per unit: the features, the target, results seen, last surprise, last sample
    scatter: Floats = field(init=False)  # of recent errors: while they stay large, they stop being surprises

    def __post_init__(self) -> None:
        self.means, self.scatter = np.zeros((0, len(self.weights) + 4)), np.full(1, self.noise)

    @classmethod
    def untrained(cls, features: int, gain: float, ridge: float, noise: float) -> "Regression":
        return cls(gain, noise, np.zeros(features), np.eye(features) / ridge)

    def replay(self, batch: Batch, rows: Floats, samples: Floats) -> Floats:
        """For each row: the mean, the variance, and when the unit's latest result was sampled."""
        self.means = grown(self.means, batch.tape.units)
        results = samples, batch.values[:, 0].copy(), batch.samples.unit, batch.samples.time, batch.due
        return _replay(
            rows,
            batch.rows.unit,
            *results,
            self.gain,
            self.noise,
            self.weights,
            self.covariance,
            self.means,
            self.scatter,
        )


@dataclass
class Readout:
    """A regression on a basis. Where a bias goes off with age, one without a bias takes over when results stop."""

    basis: Basis
    regression: Regression
    fallback: Regression | None = None
    usual_age: int = 1  # of the latest result, in ticks

    def replay(self, batch: Batch) -> tuple[Floats, Floats]:
        rows, samples = (np.ascontiguousarray(part, float) for part in self.basis.expand(batch))
        out = self.regression.replay(batch, rows, samples)
        if self.fallback:
            overdue = np.maximum((batch.rows.time - out[:, 2]) / self.usual_age - 1, 0)
            out -= np.expm1(-overdue / _FADING)[:, None] * (self.fallback.replay(batch, rows, samples) - out)
        return out[:, :1], out[:, 1:2]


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
    sampled: Ints,
    due: Ints,
    gain: float,
    noise: float,
    weights: Floats,
    covariance: Floats,
    means: Floats,
    scatter: Floats,
) -> Floats:
    size = len(weights)
    level, seen, surprised, latest = size, size + 1, size + 2, size + 3
    out, spread = np.empty((len(rows), 3)), np.empty(size)
    k = 0
    for i in range(len(rows)):
        while k < len(due) and due[k] == i:
            own, value = means[sample_unit[k]], values[k]
            own[latest] = max(own[latest], sampled[k]) if own[seen] else sampled[k]
            own[seen] += 1
            share = max(gain, 1 / own[seen])
            if own[seen] > 1:
                for j in range(size):
                    spread[j] = _dot_departure(samples[k], own, covariance[j])
                leverage = 1 + _dot_departure(samples[k], own, spread)
                error = value - own[level] - _dot_departure(samples[k], own, weights)
                limit = min(_SURPRISE * math.sqrt(max(noise, scatter[0]) * leverage), _WILD)
                scatter[0] += (min(error**2, limit**2) / leverage - scatter[0]) / _SCATTER_RESULTS
                surprise = np.sign(error) if abs(error) > limit else 0.0
                if not surprise:
                    for j in range(size):
                        weights[j] += spread[j] * error / leverage
                        spread[j] /= math.sqrt(leverage)
                    for j in range(size):
                        for m in range(size):
                            covariance[j, m] -= spread[j] * spread[m]
                elif surprise == own[surprised]:  # a second that agrees: the level has moved
                    share, own[seen] = 1.0, 2.0
                else:
                    value += surprise * limit / 2 - error
                own[surprised] = surprise
            for j in range(size):
                own[j] += share * (samples[k, j] - own[j])
            own[level] += share * (value - own[level])
            k += 1
        own = means[unit[i]]
        out[i, 0] = own[level] + _dot_departure(rows[i], own, weights)
        out[i, 1] = noise * (1 + 1 / own[seen]) if own[seen] else noise + 1
        out[i, 2] = own[latest]
    return out
