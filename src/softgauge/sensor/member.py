"""The contract between the engine and a method.

The engine owns time: it scales the inputs, lays them on the tape and decides when each result becomes known.
A method only turns a batch into estimates, so no method can see a result before the lab reported it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from softgauge.numerics.arrays import Flags, Floats, Ints
from softgauge.sensor.profile import intervals_within, usual
from softgauge.sensor.tape import Tape, Windows


@dataclass(frozen=True)
class Points:
    """Moments in the lives of units, with the position on the tape of the row in force at each."""

    time: Ints
    unit: Ints
    position: Ints

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, index: Any) -> "Points":
        return Points(self.time[index], self.unit[index], self.position[index])


@dataclass(frozen=True)
class Batch:
    """Rows in time order, and the results that become known among them.

    Result k was sampled at `samples[k]` and is learnt just before row `due[k]` is estimated. `due` never falls; sample
    times may. `values` has a column per target, centred and scaled, with NaN where a joint model's target is missing.
    If `needed` is given, nobody will read the estimates of the other rows, and a member may save itself that work.
    """

    tape: Tape
    rows: Points
    samples: Points
    values: Floats
    due: Ints
    needed: Flags | None = None

    def features(self, windows: Windows, points: Points) -> Floats:
        """Window means of the inputs at `self.rows` or `self.samples`."""
        return self.tape.windows(windows, points.unit, points.position)

    def with_results(self, index: Any) -> "Batch":
        """The same rows with some of the results."""
        return Batch(self.tape, self.rows, self.samples[index], self.values[index], self.due[index])

    def pieces(self, size: int = 4096) -> Iterator["Batch"]:
        """The same events in batches of `size` rows, which bounds the memory that features take."""
        for first in range(0, len(self.rows), size):
            due = slice(*np.searchsorted(self.due, [first, first + size]))
            rows = self.rows[first : first + size]
            yield Batch(self.tape, rows, self.samples[due], self.values[due], self.due[due] - first)

    def known_at_samples(self) -> Ints:
        """How many results had been learnt when the row in force at each sample was estimated."""
        return np.searchsorted(self.rows.time[self.due], self.tape.time[self.samples.position], side="right")

    def delay_and_interval(self, share: float) -> tuple[int, int]:
        """A quantile of the ticks from sample to report, and from one of a unit's samples to the next."""
        step, samples = self.tape.step, self.samples
        delays, gaps = self.rows.time[self.due] - samples.time, intervals_within(samples.time, samples.unit)
        return usual(delays, share, step), usual(gaps, share, 100 * step)

    def usual_age(self) -> int:
        """The ticks after its sample for which a result normally stays a unit's latest."""
        return sum(self.delay_and_interval(0.9))


class Member(Protocol):
    """A model that estimates and learns. It is a dataclass of plain values, so that the sensor file can hold it.

    Any split of the events into batches gives the same numbers. A batch without results changes nothing but the
    member's columns on the tape. Units may appear at any time (see `tape.grown`), and a unit's first row counts as a
    steady state: gains and set points are studied on new units.
    """

    def replay(self, batch: Batch) -> tuple[Floats, Floats]:
        """The mean and variance of each target at each row, both (rows, targets)."""


@dataclass(frozen=True)
class Design:
    """A tuned member that has learnt no result yet: the engine replays the history through it."""

    member: Member
    description: str  # one sentence for the report
    convergence: Floats | None = None  # a search's rows of (evaluations, best error)


@dataclass(frozen=True)
class Brief:
    """What a method may use in tuning: the whole history so far as one batch, with wild results pulled in."""

    history: Batch
    seed: int = 0
    settings: dict[str, Any] = field(default_factory=dict)  # the user's overrides
    earlier: Design | None = None  # the design on the first part of this history, to start from
