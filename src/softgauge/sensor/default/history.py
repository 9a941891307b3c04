"""What a process sees of a row: each input's past in windows that widen with age, and the calendar."""

from dataclasses import dataclass

import numpy as np

from softgauge.numerics.arrays import Floats, Ints
from softgauge.numerics.compiled import kernel
from softgauge.sensor.member import Batch, Points
from softgauge.sensor.tape import Tape, Windows

DAY = 86_400_000_000
CYCLES = 5  # three harmonics of the day, the days of the week, and the weekend
LONGEST_REACH, GROWTH = 1000, 1.4  # steps, and the ratio of successive windows' edges
TAME_FROM = 2.0  # standard deviations
_HARMONICS = np.repeat([1, 2, 3], 2)
_WEEK = np.column_stack([np.eye(7) - 1 / 7, (np.arange(7) >= 5) - 2 / 7])  # each day, and the weekend as one


@dataclass(frozen=True)
class History:
    """The columns are a grid of `lags` windows for each input in turn, then the `sharp` windows, then the calendar."""

    inputs: int
    edges: Floats
    sharp: Windows  # narrow windows at the dead times found
    daily: bool
    weekly: bool

    @classmethod
    def suiting(cls, batch: Batch) -> "History":
        """Look back as far as the record can support, and use the cycles that its results cover several times."""
        tape, inputs = batch.tape, batch.tape.inputs.shape[1]
        span = int(np.ptp(batch.samples.time))
        reach, growth = min(LONGEST_REACH, int(np.bincount(batch.rows.unit).max()) / 15), GROWTH
        most = np.clip(1_200_000 // len(batch.samples), 1200, 4000)  # windows that tuning can afford, over all inputs
        while len(edges := _edges(reach, growth)) > max(4, 1 + most // inputs):
            reach, growth = 0.8 * reach, 1.04 * growth
        hours = np.unique(batch.samples.time % DAY * 24 // DAY)
        daily = tape.dated and tape.step < DAY / 3 and span > 4 * DAY and len(hours) > 2
        return cls(inputs, edges, Windows.grid(0, edges), daily, tape.dated and span > 28 * DAY)

    @property
    def lags(self) -> int:
        return len(self.edges) - 1

    @property
    def groups(self) -> Ints:
        """For each column after the grid, the group with which it shares a relevance. The cycles are the first."""
        sharp = [CYCLES + k for k in range(len(self.sharp.input))]
        return np.array(sharp + [0, 0, 1, 1, 2, 2] * self.daily + ([3] * 7 + [4]) * self.weekly, dtype=np.int64)

    def at(self, tape: Tape, *sets: Points) -> Floats:
        """The columns at each set's points in turn."""
        time, unit, position = np.hstack([(points.time, points.unit, points.position) for points in sets])
        grid, sharp = Windows.grid(self.inputs, self.edges), self.sharp
        windows = Windows(np.r_[grid.input, sharp.input], np.r_[grid.lag, sharp.lag], np.r_[grid.width, sharp.width])
        columns = [tamed(tape.windows(windows, unit, position))]
        if self.daily:
            turns = np.outer(time % DAY / DAY, _HARMONICS) + np.tile([0, 0.25], 3)
            columns.append(np.sin(2 * np.pi * turns))
        if self.weekly:
            columns.append(_WEEK[(time // DAY + 3) % 7])  # 1970 began on a Thursday
        return np.hstack(columns)


def _edges(reach: float, growth: float) -> Floats:
    edges = [0, 1]
    while edges[-1] < reach:
        edges.append(max(edges[-1] + 1, round(edges[-1] * growth)))
    return np.array(edges, dtype=float)


@kernel
def tamed(columns: Floats) -> Floats:
    """The same array, its far values drawn in to grow as a square root: a spike counts, but cannot rule the fit."""
    for i in range(columns.shape[0]):
        for j in range(columns.shape[1]):
            size = abs(columns[i, j])
            if size > TAME_FROM:
                columns[i, j] *= (2 * np.sqrt(TAME_FROM * size) - TAME_FROM) / size
    return columns
