"""Raw readings to scaled, finite inputs: each is checked, and a failed one is inferred from the others."""

from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from softgauge.numerics.arrays import Floats, Ints
from softgauge.numerics.compiled import kernel
from softgauge.sensor.profile import Profile
from softgauge.sensor.tape import FOREVER, grown

# Shares of an input's fitted range by which it may leave that range before it is flagged, clipped and disbelieved.
# Real upsets spike upwards, while a dead transmitter reads low.
FLAGGED, CLIPPED, DISBELIEVED_BELOW, DISBELIEVED_ABOVE = 0.1, 0.5, 2.0, 10.0


class Fault(IntEnum):
    """What is wrong with an input. From MISSING on, its reading is not used."""

    NONE = 0
    OUT_OF_RANGE = 1
    MISSING = 2
    STALE = 3
    FROZEN = 4
    FAR_OUT_OF_RANGE = 5


@dataclass(frozen=True)
class Condition:
    """A batch of inputs as the methods see them, and how far to trust them."""

    values: Floats
    faults: NDArray[np.uint8]
    doubt: NDArray[np.float32]  # the variance of each value about the truth
    strangeness: Floats  # above 1, the state is unlike any seen in fitting


@dataclass
class Conditioner:
    """Each unit's last readings, which the next are judged against."""

    profile: Profile
    last_row: Ints = field(init=False)
    clocks: Ints = field(init=False)  # per unit and input: last read, last changed, last believed, rows skipped
    levels: Floats = field(init=False)  # per unit and input: last reading, last value passed on

    def __post_init__(self) -> None:
        inputs = len(self.profile.centre)
        self.last_row, self.clocks = np.zeros(0, np.int64), np.zeros((0, inputs, 4), np.int64)
        self.levels = np.zeros((0, inputs, 2))

    def admit_units(self, units: int) -> None:
        self.last_row, self.clocks = grown(self.last_row, units, -FOREVER), grown(self.clocks, units, -FOREVER)
        self.levels = grown(self.levels, units)

    def condition(self, time: Ints, unit: Ints, raw: Floats) -> Condition:
        """Check and scale `raw`, which is overwritten."""
        p = self.profile
        raw -= p.centre
        raw /= p.scale
        faults, doubt = np.zeros(raw.shape, np.uint8), np.zeros(raw.shape, np.float32)
        limits = p.low, p.high, p.patience, p.stale_after, p.frozen_after, p.precision, p.persistence
        distance = _condition(time, unit, raw, faults, doubt, self.last_row, self.clocks, self.levels, *limits, p.step)
        return Condition(raw, faults, doubt, distance / p.strange_beyond)


_READ, _CHANGED, _BELIEVED, _SKIPPED = range(4)
_READING, _PASSED = range(2)


@kernel
def _condition(
    time: Ints,
    unit: Ints,
    x: Floats,
    faults: NDArray[np.uint8],
    doubt: NDArray[np.float32],
    last_row: Ints,
    clocks: Ints,
    levels: Floats,
    low: Floats,
    high: Floats,
    patience: Ints,
    stale_after: Ints,
    frozen_after: Ints,
    precision: Floats,
    persistence: Floats,
    step: int,
) -> Floats:
    rows, inputs = x.shape
    distance, pull = np.zeros(rows), np.empty(inputs)
    for i in range(rows):
        u, t, failed = unit[i], time[i], 0
        for j in range(inputs):
            fault, value = Fault.NONE, x[i, j]
            if np.isfinite(value):
                if value != levels[u, j, _READING] or clocks[u, j, _READ] == -FOREVER:
                    clocks[u, j, _CHANGED] = t
                clocks[u, j, _READ], clocks[u, j, _SKIPPED], levels[u, j, _READING] = t, 0, value
            else:
                clocks[u, j, _SKIPPED] += 1
                value = levels[u, j, _READING]
            span, excess = high[j] - low[j], max(value - high[j], low[j] - value, 0.0)
            if clocks[u, j, _READ] == -FOREVER:
                fault = Fault.MISSING
            elif t - clocks[u, j, _READ] > stale_after[j]:
                fault = Fault.STALE
            elif clocks[u, j, _SKIPPED] > patience[j]:
                fault = Fault.MISSING
            elif span > 0 and excess > (DISBELIEVED_ABOVE if value > high[j] else DISBELIEVED_BELOW) * span:
                fault = Fault.FAR_OUT_OF_RANGE
            elif span > 0 and t - clocks[u, j, _CHANGED] > frozen_after[j]:
                fault = Fault.FROZEN
            elif excess > FLAGGED * span:
                fault = Fault.OUT_OF_RANGE
                doubt[i, j] = min(excess / 2, span) ** 2
            faults[i, j] = fault
            if fault >= Fault.MISSING:
                failed += 1
                x[i, j] = levels[u, j, _PASSED]
            else:
                clocks[u, j, _BELIEVED] = clocks[u, j, _CHANGED]
                x[i, j] = min(max(value, low[j] - CLIPPED * span), high[j] + CLIPPED * span)

        # A failed input follows what the others imply, while its own last departure from them fades.
        for j in range(inputs if failed else 0):
            if faults[i, j] >= Fault.MISSING:
                fade = persistence[j] ** ((t - last_row[u]) / step)
                surplus = 0.0
                for k in range(inputs):
                    surplus += precision[j, k] * (x[i, k] - fade * levels[u, k, _PASSED])
                x[i, j] = min(max(x[i, j] - surplus / precision[j, j], low[j]), high[j])
                own = 1 / precision[j, j]
                unknown = own + max(1 - own, 0.0) * (failed - 1) / max(inputs - 1, 1)
                doubt[i, j] = unknown * (1 - persistence[j] ** (2 * (t - clocks[u, j, _BELIEVED]) / step))

        pull[:] = 0.0
        for j in range(inputs):
            levels[u, j, _PASSED] = x[i, j]
            for k in range(inputs):
                pull[k] += precision[j, k] * x[i, j]
        for j in range(inputs):
            distance[i] += pull[j] * x[i, j]
        last_row[u] = t
    return distance
