"""Lab results between being handed in and being learnt."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softgauge.errors import InputError
from softgauge.numerics.arrays import Flags, Ints
from softgauge.sensor.member import Batch, Points
from softgauge.sensor.tape import Tape

MAX_WAITING = 20_000_000
RESULT = np.dtype([("known", "i8"), ("sampled", "i8"), ("unit", "i8"), ("target", "i8"), ("value", "f8")])
Results = NDArray[Any]


def _none() -> Results:
    return np.zeros(0, RESULT)


@dataclass
class Ledger:
    """Results that wait for their report time, and those recently learnt, so that a repeat counts once."""

    targets: int
    waiting: Results = field(default_factory=_none)
    learnt: Results = field(default_factory=_none)

    def enter(self, results: Results, unit_rank: Ints) -> None:
        """Add the results that are new. Their order depends on their content alone, never on how they came."""
        if len(self.waiting) + len(results) > MAX_WAITING:
            raise InputError(f"Over {MAX_WAITING:,} results would wait for their readings. Hand them in with these.")
        both = np.concatenate([self.learnt, self.waiting, results])
        is_learnt = np.arange(len(both)) < len(self.learnt)
        identity = [both[name] for name in ("value", "target", "sampled", "unit")]
        order = np.lexsort((both["known"], ~is_learnt, *identity))
        first = _changes(*(key[order] for key in identity))
        new = both[order[first & ~is_learnt[order]]]
        self.waiting = new[np.lexsort((new["target"], unit_rank[new["unit"]], new["sampled"], new["known"]))]

    def release(self, tape: Tape, rows: Points, longest_hold: int) -> Batch:
        """The batch of `rows`, just added to the tape, and of the results that become known among them."""
        now = rows.time[-1]
        count = np.searchsorted(self.waiting["known"], now, side="right")
        ripe, self.waiting = self.waiting[:count], self.waiting[count:]
        unit, sampled = ripe["unit"].copy(), ripe["sampled"].copy()
        position = tape.locate(unit, sampled)
        placed = (position >= 0) & (sampled - tape.time[position] <= longest_hold)
        # A result sampled in a gap of its unit's readings is of no use, unless those readings may still come.
        lagging = np.where(position < 0, tape.end[unit] == tape.start[unit], position == tape.end[unit] - 1)
        if (deferred := ~placed & lagging & (now - sampled <= tape.memory)).any():
            self.waiting = np.concatenate([ripe[deferred], self.waiting])
        if len(ripe := ripe[placed]):
            last_row = tape.time[tape.end[self.learnt["unit"]] - 1]
            self.learnt = np.concatenate([self.learnt[last_row - self.learnt["sampled"] <= tape.memory], ripe])

        first = _changes(ripe["known"], ripe["sampled"], ripe["unit"])  # a sample's targets are learnt together
        first[1:] |= np.diff(ripe["target"]) <= 0
        values = np.full((first.sum(), self.targets), np.nan)
        values[np.cumsum(first) - 1, ripe["target"]] = ripe["value"]
        samples = Points(sampled, unit, position)[placed][first]
        return Batch(tape, rows, samples, values, np.searchsorted(rows.time, ripe["known"][first]))


def _changes(*keys: NDArray[Any]) -> Flags:
    """Where any of the keys differs from the entry before."""
    changed = np.ones(len(keys[0]), bool)
    changed[1:] = np.any([key[1:] != key[:-1] for key in keys], axis=0)
    return changed
