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
MOST_WINDOWS = 1200  # over all inputs: wide plants get fewer, coarser windows
TAME_FROM = 2.0  # standard deviations
_HARMONICS = np.repeat([1, 2, 3], 2)
_WEEK = np.column_stack([np.eye(7) - 1 / 7, (np.arange(7) >= 5) - 2 / 7])  # each day, and the weekend as one


@dataclass(frozen=True)
class History:
    """The columns are `lags` windows of the first input, those of the next, and so on, and then the calendar's."""

    inputs: int
    edges: Floats
    daily: bool
    weekly: bool

    @classmethod
    def suiting(cls, batch: Batch) -> "History":
        """Look back as far as the record can support, and use the cycles that its results cover several times."""
        tape, inputs = batch.tape, batch.tape.inputs.shape[1]
        span = int(np.ptp(batch.samples.time))
        reach, growth = min(LONGEST_REACH, int(np.bincount(batch.rows.unit).max()) / 15), GROWTH
        while len(edges := _edges(reach, growth)) > max(4, 1 + MOST_WINDOWS // inputs):
            reach, growth = 0.8 * reach, 1.04 * growth
        hours = np.unique(batch.samples.time % DAY * 24 // DAY)
        daily = tape.dated and tape.step < DAY / 3 and span > 4 * DAY and len(hours) > 2
        return cls(inputs, edges, daily, tape.dated and span > 28 * DAY)

    @property
    def lags(self) -> int:
        return len(self.edges) - 1

    @property
    def cycles(self) -> Ints:
        """For each calendar column, the number of the group with which it shares a relevance."""
        return np.array([0, 0, 1, 1, 2, 2] * self.daily + ([3] * 7 + [4]) * self.weekly, dtype=np.int64)

    def at(self, tape: Tape, *groups: Points) -> Floats:
        """The columns at each group's points in turn."""
        time, unit, position = np.hstack([(points.time, points.unit, points.position) for points in groups])
        columns = [tape.windows(Windows.grid(self.inputs, self.edges), unit, position)]
        _tame(columns[0].reshape(-1), TAME_FROM)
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
def _tame(values: Floats, limit: float) -> None:
    """Beyond the limit, grow as a square root: a spike still counts, but cannot rule the fit."""
    for i in range(len(values)):
        size = abs(values[i])
        if size > limit:
            values[i] *= (2 * np.sqrt(limit * size) - limit) / size
