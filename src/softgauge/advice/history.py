"""A plant's record as arrays of units by days, and what of it was known on a given day."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from softgauge.numerics.arrays import Floats, Ints


@dataclass(frozen=True)
class History:
    """Named arrays (units, days), with NaN for gaps. The last day is the one to advise on: its dose is still open.

    A value stands on the day that it was measured. `waits[name]` says how many days later it could first inform a
    dose, as a number or an array. A column without one could do so the next day.
    """

    columns: Mapping[str, Floats]
    waits: Mapping[str, Ints | int] = field(default_factory=dict)

    @property
    def shape(self) -> tuple[int, ...]:
        return next(iter(self.columns.values())).shape

    @property
    def today(self) -> int:
        return self.shape[1] - 1

    def on(self, day: int, units: Ints | slice = slice(None)) -> "History":
        """The record of some units as it stood when the dose for `day` was chosen."""
        waits = {name: self._waits(name)[units, : day + 1] for name in self.columns}
        known = {name: np.arange(day + 1) + wait <= day for name, wait in waits.items()}
        return History({n: np.where(known[n], v[units, : day + 1], np.nan) for n, v in self.columns.items()}, waits)

    def latest(self, name: str, values: Floats, longest: int) -> Floats:
        """For each day, the newest of the column's `values` that was known by then, if at most `longest` days old."""
        units, days = np.nonzero(np.isfinite(values))
        newest = np.full(self.shape, -1)
        arrival = np.minimum(days + self._waits(name)[units, days], self.today)  # today knows all that is on record
        np.maximum.at(newest, (units, arrival), days)
        newest = np.maximum.accumulate(newest, axis=1)
        fresh = (newest >= 0) & (np.arange(self.today + 1) - newest <= longest)
        return np.where(fresh, np.take_along_axis(values, newest, axis=1), np.nan)

    def _waits(self, name: str) -> Ints:
        return np.broadcast_to(self.waits.get(name, 1), self.shape)


def last_known(values: Floats) -> Ints:
    """For each unit and day, the last day up to it that has a value, or -1."""
    return np.maximum.accumulate(np.where(np.isfinite(values), np.arange(values.shape[1]), -1), axis=1)


def filled(values: Floats) -> Floats:
    """Each gap filled with the value before it; before a unit's first value, with that. 0 for a unit without any."""
    first = np.isfinite(values).argmax(axis=1, keepdims=True)
    return np.nan_to_num(np.take_along_axis(values, np.maximum(last_known(values), first), axis=1))


def unit_means(values: Floats) -> Floats:
    """Each unit's mean, or 0 if it has no value."""
    return np.nansum(values, axis=1) / np.maximum(np.isfinite(values).sum(axis=1), 1)


def previous(values: Floats) -> Floats:
    """For each day, the last value before it."""
    before = np.pad(values[:, :-1], ((0, 0), (1, 0)), constant_values=np.nan)
    return np.take_along_axis(before, np.maximum(last_known(before), 0), axis=1)


def steps(values: Floats) -> tuple[Floats, Ints]:
    """From each value to the same unit's next: the change, and the days between."""
    units, days = np.nonzero(np.isfinite(values))
    within = np.diff(units) == 0
    return np.diff(values[units, days])[within], np.diff(days)[within]
