"""Each unit's own state: a Kalman filter on its offset, its drifts and its drifting weights.

The filter runs on every feature as well as on the target. What it cannot foresee of them, their innovations, is free
of drift, so plain regression on the innovations gives the exact joint fit (a two-stage filter).
"""

from dataclasses import dataclass, field

import numpy as np

from softgauge.numerics.arrays import Floats, Ints
from softgauge.numerics.compiled import fast_kernel
from softgauge.sensor.default.kernel import FAST, GAINS, SHAPE, SLOW, SMOOTH, Kernel
from softgauge.sensor.tape import FOREVER, grown

WILD = 3.0  # standard deviations, beyond which a result is doubted
_LEVEL, _RATE, _OFFSET, _WEIGHTS = 2, 3, 4, 5  # states, after the fast and the slow drift
_DOUBTED, _SINCE, _LEAN, _UNREST = range(4)  # what is watched of each unit

# Times, units, features with the target last, features whose weights drift, and variances.
Events = tuple[Ints, Ints, Floats, Floats, Floats]


@dataclass(frozen=True)
class Crowding:
    """Results closer than the kernel was tuned for share their errors, so each is given more noise."""

    spacing: float = 1.0  # ticks between the results that the kernel was tuned on
    closest: float = 1.0  # and between all results
    variance: float = 0.0


@dataclass
class Filters:
    """The filters of all units."""

    variances: Floats  # of each state, when nothing is known
    rates: Floats  # of its decay, per tick
    crowding: Crowding
    newcomer: Floats  # the state of a unit that has had no result
    states: Floats  # (units, states, features and target)
    covariances: Floats
    times: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # of each unit's latest sample
    watch: Floats = field(default_factory=lambda: np.zeros((0, 4)))
    scatter: Floats = field(default_factory=lambda: np.ones(1))  # recent squared errors over their variances

    @classmethod
    def start(
        cls, kernel: Kernel, crowding: Crowding, fading: float, features: int, gains: int, shape: int
    ) -> "Filters":
        kinds = [FAST, SLOW, SMOOTH, SMOOTH, SLOW] + [GAINS] * gains + [SHAPE] * shape
        variances, rates = np.append(kernel.drifts[kinds], 1), np.append(1 / kernel.scales[kinds], fading)
        n = len(rates)  # the last state is what the features miss, which close results share
        variances[_OFFSET], rates[_OFFSET] = kernel.offset, 0
        size = n, features + 1
        return cls(variances, rates, crowding, np.zeros(size), np.zeros((0, *size)), np.zeros((0, n, n)))

    def share_level(self, weights: Floats) -> None:
        """Start the units that have had no result from the present mean level of the others."""
        served = self.times > -FOREVER
        level = (self.states[served, SLOW] + self.states[served, _OFFSET]).mean(axis=0)
        self.newcomer[_OFFSET, -1] = level[-1] - level[:-1] @ weights
        self.states[~served] = self.newcomer

    def innovate(self, rows: Events, samples: Events, due: Ints, delay: Ints, weights: Floats, factor: Floats) -> None:
        """Overwrite the features of rows and samples with their innovations, and add the filters' variance.

        Sample k is learnt before row `due[k]`, `delay[k]` ticks after it was taken. The regression's `weights` and
        the Cholesky `factor` of their precision serve only to judge whether it is wild.
        """
        units = 1 + max(rows[1].max(initial=-1), samples[1].max(initial=-1))
        self.states, self.watch = grown(self.states, units, self.newcomer), grown(self.watch, units)
        self.covariances = grown(self.covariances, units, np.diag(self.variances))
        self.times = grown(self.times, units, -FOREVER)
        crowding = self.crowding.spacing, self.crowding.closest, self.crowding.variance
        state = self.states, self.covariances, self.times, self.watch, self.scatter
        _innovate(self.variances, self.rates, crowding, state, rows, samples, due, delay, weights, factor)


@fast_kernel
def _innovate(
    variances: Floats,
    rates: Floats,
    crowding: tuple[float, float, float],
    state: tuple[Floats, Floats, Ints, Floats, Floats],
    rows: Events,
    samples: Events,
    due: Ints,
    delay: Ints,
    weights: Floats,
    factor: Floats,
) -> None:
    states, covariances, times, watch, scatter = state
    spacing, closest, shared = crowding
    view, gain = np.empty(len(rates)), np.empty(len(rates))
    row = k = 0
    while row < len(rows[0]) or k < len(due):
        learning = k < len(due) and due[k] <= row
        time, unit, features, drifting, variance = samples if learning else rows
        i = k if learning else row
        u, age = unit[i], float(time[i] - times[unit[i]])
        mean, covariance, innovation = states[u], covariances[u], features[i]
        if learning:
            variance[i] += shared * max(spacing / max(abs(age), closest) - 1, 0.0)
            if age > 0:
                _advance(variances, rates, mean, covariance, age)
                times[u], age = time[i], 0.0
        variance[i] += _foresee(variances, rates, mean, covariance, age, drifting[i], innovation, view, gain)
        if not learning:
            row += 1
            continue
        doubt, shift = _judge(innovation, variance[i], time[i], delay[i], weights, factor, watch[u], scatter)
        covariance[_OFFSET, _OFFSET] += shift
        gain[_OFFSET] += shift
        variance[i] += doubt + shift
        for a in range(len(rates)):
            step = gain[a] / variance[i]
            for j in range(len(innovation)):
                mean[a, j] += step * innovation[j]
            for b in range(len(rates)):
                covariance[a, b] -= step * gain[b]
        k += 1


@fast_kernel
def _foresee(
    variances: Floats,
    rates: Floats,
    mean: Floats,
    covariance: Floats,
    age: float,
    drifting: Floats,
    features: Floats,
    view: Floats,
    gain: Floats,
) -> float:
    """Take from `features` what the state foresees `age` ticks on (or back), and return that forecast's variance.

    `view` is left as the forecast's weights on the states, and `gain` as its covariance with them.
    """
    variance, decay = 0.0, 1.0
    for a in range(len(view)):
        if a == 0 or rates[a] != rates[a - 1]:
            decay = np.exp(-abs(age) * rates[a])
        seen = drifting[a - _WEIGHTS] if a >= _WEIGHTS else 0.0 if a == _RATE else 1.0
        view[a] = seen * decay
        if a == _LEVEL:
            view[a] = decay * (1 + abs(age) * rates[a])
        elif a == _RATE:
            view[a] = decay * age * rates[a]
        variance += variances[a] * (seen * seen - view[a] * view[a])
    for a in range(len(view)):
        total, seen = 0.0, view[a]
        for b in range(len(view)):
            total += covariance[a, b] * view[b]
        gain[a] = total
        variance += total * seen
        for j in range(len(features)):
            features[j] -= seen * mean[a, j]
    return variance


@fast_kernel
def _judge(
    innovation: Floats,
    variance: float,
    time: int,
    delay: int,
    weights: Floats,
    factor: Floats,
    watch: Floats,
    scatter: Floats,
) -> tuple[float, float]:
    """The variance to add to a result if it is wild, and to its unit's level if that seems to have shifted.

    A shift is confirmed by wild results that agree for half the lab's delay; a briefer one is probably over by now.
    Errors that merely lean one way for long loosen the level too, by less.
    """
    error, usual = innovation[-1], max(1.0, scatter[0])
    for j in range(len(weights)):
        error -= innovation[j] * weights[j]
    expected = variance
    if error * error > usual * variance:  # the weights' share is costly, and only matters to a large error
        expected += _leverage(factor, innovation)
    size = error / np.sqrt(usual * expected)
    scatter[0] += 0.02 * (usual * min(size * size, 4 * WILD * WILD) - scatter[0])
    watch[_LEAN] += 0.2 * (min(max(size, -2.5), 2.5) - watch[_LEAN])
    doubt, shift = expected * max(size * size / (WILD * WILD) - 1, 0.0), watch[_UNREST]
    if doubt and not 0.5 < error / watch[_DOUBTED] < 2:
        watch[_SINCE] = time
    elif doubt and abs(time - watch[_SINCE]) >= delay / 2:
        doubt, shift = 0.0, shift + min(error * error, watch[_DOUBTED] * watch[_DOUBTED])
    watch[_DOUBTED] = error if doubt else 0.0
    watch[_UNREST] = 0.4 * shift + (0.15 * variance if abs(watch[_LEAN]) > 1.1 else 0.0)
    return doubt, shift


@fast_kernel
def _leverage(factor: Floats, features: Floats) -> float:
    """The variance that uncertain weights add to a forecast."""
    variance, solved = 0.0, np.empty(len(factor))
    for i in range(len(factor)):
        total = features[i]
        for j in range(i):
            total -= factor[i, j] * solved[j]
        solved[i] = total / factor[i, i]
        variance += solved[i] * solved[i]
    return variance


@fast_kernel
def _advance(variances: Floats, rates: Floats, mean: Floats, covariance: Floats, age: float) -> None:
    """Move a unit's state on by `age` ticks. What is known beyond the prior decays, which is its process noise."""
    decay, turn = np.empty(len(rates)), age * rates[_LEVEL]
    for a in range(len(rates)):
        decay[a] = np.exp(-age * rates[a])
        covariance[a, a] -= variances[a]
    _transit(mean, decay, turn)
    _transit(covariance, decay, turn)
    for a in range(len(rates)):
        for b in range(a):
            covariance[a, b], covariance[b, a] = covariance[b, a], covariance[a, b]
    _transit(covariance, decay, turn)
    for a in range(len(rates)):
        covariance[a, a] += variances[a]


@fast_kernel
def _transit(matrix: Floats, decay: Floats, turn: float) -> None:
    for j in range(matrix.shape[1]):
        push = turn * (matrix[_LEVEL, j] + matrix[_RATE, j])
        matrix[_LEVEL, j] += push
        matrix[_RATE, j] -= push
    for a in range(len(decay)):
        kept = decay[a]
        for j in range(matrix.shape[1]):
            matrix[a, j] *= kept
