"""How an outcome answers to doses, and a Kalman filter that follows each unit's hidden state through that model.

acting  = the dose, after a dead time and a first-order lag
level  <- kept · level + acting + demand + loads + noise   the lasting part of the outcome, less its target
demand <- demand + noise                                   what the process takes away, seen only by its effect
swing  <- fade · swing + loads + noise                     disturbances that pass in days
result    = target + level + swing + noise
indicator = a wandering offset + its own multiples of level, swing and loads + noise
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from softgauge.numerics.arrays import Flags, Floats
from softgauge.numerics.compiled import fast_kernel

HORIZON = 40  # days that a forecast looks ahead
_DOUBT = 4.0  # standard deviations at which a reading is set aside until the next one agrees
_LEVEL, _SWING, _DEMAND, _OFFSETS = range(4)


@dataclass(frozen=True)
class Signals:
    """What the filter reads, by units and days. Only the readings have gaps."""

    doses: Floats
    readings: Floats  # (units, days, channels): the results less their target, then each indicator
    loads: Floats  # (units, days, loads)

    @property
    def errors(self) -> Floats:
        return self.readings[:, :, 0]

    def ahead(self, days: int) -> "Signals":
        """With more days on which doses and loads stay as they were, and nothing is measured."""
        stay = np.minimum(np.arange(self.doses.shape[1] + days), self.doses.shape[1] - 1)
        unread = np.pad(self.readings, ((0, 0), (0, days), (0, 0)), constant_values=np.nan)
        return Signals(self.doses[:, stay], unread, self.loads[:, stay])


@dataclass(frozen=True)
class Track:
    """What the filter made of the signals."""

    estimates: Floats  # (units, days): the outcome less its target, from what was known by each day
    excess: Floats  # (units): how far the last dose exceeds the one that would hold the target in the end
    doubtful: Flags  # (units): whether the latest result has been set aside
    surprises: Floats  # each reading less its forecast
    variances: Floats  # of those surprises


@dataclass(frozen=True)
class Response:
    """The model, with times in days and sizes in the plant's units. One without indicators or loads ignores them."""

    gain: float  # the largest change that one extra unit of dose, given once, makes to the outcome
    dead_time: float
    lag: float
    memory: float  # time constant with which the level forgets
    drift: float  # daily standard deviation of the demand, as its lasting effect on the outcome
    jolt: float  # daily standard deviation of the level
    swing: float
    swing_time: float
    noise: float
    indicators: Floats  # a row for each: its noise, its offset's drift, and its multiples of level, swing and loads
    loads: Floats  # a row for each: its full effect on the level and on the swing

    @cached_property
    def impulse(self) -> Floats:
        """The change in the outcome on each day from one extra unit of dose on day 0."""
        return self._shape * self._push

    @property
    def peak_day(self) -> int:
        """Days from a dose to its largest effect."""
        return int(self._shape.argmax())

    def follow(self, signals: Signals) -> Track:
        """Run the filter over every unit. Each is first taken to be held on target by its first week's doses."""
        kept, fade = math.exp(-1 / self.memory), math.exp(-1 / self.swing_time)
        doses = signals.doses - signals.doses[:, :7].mean(axis=1, keepdims=True)
        loads = signals.loads[:, :, : len(self.loads)] - signals.loads[:, :1, : len(self.loads)]
        loading, readings = loads @ self.loads, signals.readings[:, :, : 1 + len(self.indicators)].copy()
        readings[:, :, 1:] -= loads @ self.indicators[:, 4:].T
        pushes = self._push * _acting(doses, self.dead_time, math.exp(-1 / self.lag))

        noises, drifts = self.indicators[:, :2].T ** 2
        scatter = self.swing**2 + self.noise**2
        wander = [self.jolt**2, self.swing**2 * (1 - fade**2), (self.drift * (1 - kept)) ** 2, *drifts]
        start = [25 * scatter, self.swing**2, 9 * scatter * (1 - kept) ** 2, *(1e3 * (noises + drifts))]
        estimates, demand, doubtful, surprises, variances = _filter(
            np.dstack([pushes, np.zeros(doses.shape)]) + loading * [1 - kept, 1 - fade],
            readings,
            kept,
            fade,
            np.vstack([[1.0, 1.0], self.indicators[:, 2:4]]),
            np.array(wander),
            np.array(start),
            np.array([self.noise**2, *noises]),
        )
        lasting = demand + loading[:, -1].sum(axis=1) * (1 - kept)
        return Track(estimates, doses[:, -1] + lasting / self._push, doubtful, surprises, variances)

    @cached_property
    def _shape(self) -> Floats:
        acting = _acting(np.eye(1, HORIZON), self.dead_time, math.exp(-1 / self.lag))[0]
        return np.convolve(acting, np.exp(-np.arange(HORIZON) / self.memory))[:HORIZON]

    @property
    def _push(self) -> float:
        return self.gain / float(self._shape.max())


@fast_kernel
def _acting(doses: Floats, dead_time: float, kept: float) -> Floats:
    acting = np.empty(doses.shape)
    whole = int(dead_time)
    part = dead_time - whole
    for unit in range(doses.shape[0]):
        value = 0.0
        for day in range(doses.shape[1]):
            newer = doses[unit, day - whole] if day >= whole else 0.0
            older = doses[unit, day - whole - 1] if day > whole else 0.0
            value = kept * value + (1 - kept) * (newer + part * (older - newer))
            acting[unit, day] = value
    return acting


@fast_kernel
def _filter(
    pushes: Floats,
    readings: Floats,
    kept: float,
    fade: float,
    multiples: Floats,
    wander: Floats,
    start: Floats,
    noises: Floats,
) -> tuple[Floats, Floats, Flags, Floats, Floats]:
    units, days, channels = readings.shape
    size = len(start)
    estimates, demand, doubtful = np.empty((units, days)), np.empty(units), np.empty(units, np.bool_)
    surprises, variances = np.empty(readings.shape), np.empty(readings.shape)
    state, cover, cross, doubted = np.empty(size), np.empty((size, size)), np.empty(size), np.empty(channels)
    for unit in range(units):
        for i in range(size):
            state[i] = doubted[i % channels] = 0.0
            for j in range(size):
                cover[i, j] = start[i] if i == j else 0.0
        for day in range(days):
            state[_LEVEL] = kept * state[_LEVEL] + state[_DEMAND] + pushes[unit, day, _LEVEL]
            state[_SWING] = fade * state[_SWING] + pushes[unit, day, _SWING]
            for i in range(size):
                cover[_LEVEL, i] = kept * cover[_LEVEL, i] + cover[_DEMAND, i]
                cover[_SWING, i] *= fade
            for i in range(size):
                cover[i, _LEVEL] = kept * cover[i, _LEVEL] + cover[i, _DEMAND]
                cover[i, _SWING] *= fade
                cover[i, i] += wander[i]

            for channel in range(channels):
                surprise = readings[unit, day, channel]
                if math.isnan(surprise):
                    surprises[unit, day, channel] = variances[unit, day, channel] = surprise
                    continue
                of_level, of_swing, of_own = multiples[channel, _LEVEL], multiples[channel, _SWING], min(channel, 1)
                own = _OFFSETS + channel - 1 if channel else _LEVEL  # the state that moves this channel alone
                for i in range(size):
                    cross[i] = of_level * cover[i, _LEVEL] + of_swing * cover[i, _SWING] + of_own * cover[i, own]
                surprise -= of_level * state[_LEVEL] + of_swing * state[_SWING] + of_own * state[own]
                variance = of_level * cross[_LEVEL] + of_swing * cross[_SWING] + of_own * cross[own] + noises[channel]
                surprises[unit, day, channel], variances[unit, day, channel] = surprise, variance
                before, doubted[channel] = doubted[channel], 0.0
                if surprise * surprise > _DOUBT**2 * variance:
                    if not 0.3 < before / surprise < 2:
                        doubted[channel] = surprise
                        continue
                    cover[own, own] += surprise * surprise  # twice running: believe that it has really moved
                    cross[own] += surprise * surprise
                    variance += surprise * surprise
                for i in range(size):
                    share = cross[i] / variance
                    state[i] += share * surprise
                    for j in range(size):
                        cover[i, j] -= share * cross[j]
            estimates[unit, day] = state[_LEVEL] + state[_SWING]
        demand[unit], doubtful[unit] = state[_DEMAND], doubted[0] != 0
    return estimates, demand, doubtful, surprises, variances
