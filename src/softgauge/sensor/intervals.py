"""Intervals calibrated on the errors that the sensor has really made, and the watch for lasting drift.

A method's standard deviation gives the shape. It is scaled by the unit's recent errors, then by a quantile of all
past errors so scaled, then by a nudge that steers the share of misses to its goal (adaptive conformal inference).
"""

import math
from dataclasses import dataclass, field
from statistics import NormalDist

import numpy as np

from softgauge.numerics.arrays import Floats, Ints
from softgauge.numerics.compiled import kernel
from softgauge.sensor.member import Batch
from softgauge.sensor.tape import FOREVER, Tape, grown

CALIBRATED_FROM = 20  # results
_BINS, _SMALLEST, _BIN_WIDTH = 96, -5.0, 0.1  # the histogram of log scaled errors
_PRIOR_RESULTS, _PRIOR_SPREAD = 8.0, 1.3
_KEEP_POOLED, _KEEP_UNIT = 0.999, 0.95  # per result
_NUDGE, _KEEP_NUDGE = 0.03, 0.995
_UNAIDED_MARGIN = 1.1  # the unaided half-width comes from one stretch of correlated errors, so it is itself unsure
_DRIFT_GAIN, _DRIFT_LIMIT = 0.1, 3.3
_WHITE_SWING = _DRIFT_GAIN / (2 - _DRIFT_GAIN)  # the variance of the drift statistic when errors are independent

_COUNT, _NUDGED, _SWING, _QUANTILE = range(4)
_ERRORS, _WEIGHT, _DRIFT, _LAST = range(4)


def said_on(tape: Tape, target: int) -> Floats:
    """The mean, standard deviation and half-width that were given at each row."""
    return tape.column(f"said {target}", 3)


def _prior() -> Floats:
    edges = np.exp(_SMALLEST + _BIN_WIDTH * np.arange(1, _BINS + 1))
    return _PRIOR_RESULTS * np.diff([0.0, *(math.erf(edge / _PRIOR_SPREAD / math.sqrt(2)) for edge in edges)])


@dataclass(frozen=True)
class Margins:
    """For each row: the interval's half-width, and what else the past results say about the estimate."""

    half_width: Floats
    checked: Ints  # results that the calibration rests on
    overdue: Floats  # 0 while results come as usual, rising to 1 at ten times the usual age
    drift: Ints  # 1 or -1 while results keep falling above or below the estimates


@dataclass
class Calibration:
    """The record of one target's errors."""

    level: float
    usual_age: int  # ticks for which the last result is normally the latest
    unaided: float = 0.0  # the half-width that held on unseen data with no results at all
    last_sampled: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    histogram: Floats = field(init=False)
    pooled: Floats = field(init=False)
    by_unit: Floats = field(init=False)

    def __post_init__(self) -> None:
        self.forget()

    @property
    def normal_quantile(self) -> float:
        return NormalDist().inv_cdf((1 + self.level) / 2)

    def forget(self) -> None:
        """Drop the errors so far, which were made on the data that the method was tuned on."""
        self.histogram, self.by_unit = _prior(), np.zeros((0, 4))
        self.pooled = np.array([0, 0, _WHITE_SWING, _PRIOR_SPREAD * self.normal_quantile])

    def replay(self, batch: Batch, target: int, mean: Floats, deviation: Floats) -> Margins:
        self.last_sampled = grown(self.last_sampled, batch.tape.units, -FOREVER)
        self.by_unit = grown(self.by_unit, batch.tape.units)
        said = said_on(batch.tape, target)
        rows, samples = batch.rows, batch.samples
        said[rows.position, 0], said[rows.position, 1] = mean, deviation
        checked, drift = np.empty((2, len(rows)), np.int64)
        overdue = np.empty(len(rows))
        _replay(
            (rows.time, rows.unit, rows.position),
            (samples.time, samples.unit, samples.position, batch.due),
            batch.values[:, target].copy(),
            said,
            (self.histogram, self.pooled, self.by_unit, self.last_sampled),
            (self.level, self.normal_quantile, float(self.usual_age), self.unaided),
            (checked, overdue, drift),
        )
        return Margins(said[rows.position, 2], checked, overdue, drift)


@kernel
def _quantile(histogram: Floats, level: float) -> float:
    total = 0.0
    for b in range(_BINS):
        total += histogram[b]
    rest = total * min(level * (1 + 1 / total), (1 + level) / 2)
    for b in range(_BINS):
        if rest <= histogram[b]:
            return math.exp(_SMALLEST + _BIN_WIDTH * (b + rest / histogram[b]))
        rest -= histogram[b]
    return math.exp(_SMALLEST + _BIN_WIDTH * _BINS)


@kernel
def _replay(
    rows: tuple[Ints, Ints, Ints],
    samples: tuple[Ints, Ints, Ints, Ints],
    values: Floats,
    said: Floats,
    state: tuple[Floats, Floats, Floats, Ints],
    settings: tuple[float, float, float, float],
    out: tuple[Ints, Floats, Ints],
) -> None:
    time, unit, position = rows
    sampled, sample_unit, sample_position, due = samples
    histogram, pooled, by_unit, last_sampled = state
    level, normal_quantile, usual_age, unaided = settings
    checked, overdue, drift = out
    k = 0
    for i in range(len(time)):
        while k < len(due) and due[k] == i:
            u, p = sample_unit[k], sample_position[k]
            error = values[k] - said[p, 0]
            if not np.isnan(error):
                last_sampled[u] = max(last_sampled[u], sampled[k])
                spread = (_PRIOR_RESULTS + by_unit[u, _ERRORS]) / (_PRIOR_RESULTS + by_unit[u, _WEIGHT])
                size = abs(error) / said[p, 1]
                for b in range(_BINS):
                    histogram[b] *= _KEEP_POOLED
                histogram[int(min(max((math.log(size / spread) - _SMALLEST) / _BIN_WIDTH, 0.0), _BINS - 1.0))] += 1
                pooled[_QUANTILE] = _quantile(histogram, level)
                pooled[_NUDGED] = _KEEP_NUDGE * pooled[_NUDGED] + _NUDGE * ((abs(error) > said[p, 2]) - (1 - level))
                pooled[_COUNT] += 1
                by_unit[u, _ERRORS] = _KEEP_UNIT * by_unit[u, _ERRORS] + min(size * math.sqrt(math.pi / 2), 4 * spread)
                by_unit[u, _WEIGHT] = _KEEP_UNIT * by_unit[u, _WEIGHT] + 1
                signed = min(max(error / said[p, 2] * normal_quantile, -3.0), 3.0)
                by_unit[u, _DRIFT] += _DRIFT_GAIN * (signed - by_unit[u, _DRIFT])
                pooled[_SWING] += (by_unit[u, _DRIFT] ** 2 - pooled[_SWING]) / min(pooled[_COUNT] + 200, 2000.0)
                if (
                    abs(signed + by_unit[u, _LAST]) == 6
                ):  # two far out on one side: a shift, however soon it is followed
                    by_unit[u, _DRIFT] = signed * 2 / 3
                by_unit[u, _LAST] = signed
            k += 1
        u, p = unit[i], position[i]
        spread = (_PRIOR_RESULTS + by_unit[u, _ERRORS]) / (_PRIOR_RESULTS + by_unit[u, _WEIGHT])
        half_width = said[p, 1] * spread * pooled[_QUANTILE] * math.exp(pooled[_NUDGED])
        overdue[i] = min(math.log10(max((time[i] - last_sampled[u]) / usual_age, 1.0)), 1.0)
        said[p, 2] = half_width + overdue[i] * max(_UNAIDED_MARGIN * unaided - half_width, 0.1 * half_width)
        checked[i] = pooled[_COUNT]
        drifting = by_unit[u, _DRIFT] ** 2 > _DRIFT_LIMIT**2 * min(max(pooled[_SWING], _WHITE_SWING), 0.3)
        drift[i] = np.sign(by_unit[u, _DRIFT]) if drifting else 0
