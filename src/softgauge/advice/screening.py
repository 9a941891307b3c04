"""Finding the stale, frozen and impossible values on which no advice may rest."""

from dataclasses import dataclass

import numpy as np

from softgauge.advice.history import last_known, previous, steps
from softgauge.errors import InputError
from softgauge.numerics.arrays import Flags, Floats

_FEWEST_FOR_A_RANGE = 12
_SHORTEST_FREEZE = 5  # readings


@dataclass(frozen=True)
class Screened:
    """A column without its bad values, and for each unit what is wrong with its latest one ("" if nothing)."""

    values: Floats
    faults: list[str]
    longest: int  # days for which a value stays fresh


def plausible_range(values: Floats) -> tuple[float, float]:
    """The bulk of the values, widened threefold on each side, or less for a quantity that keeps well away from 0."""
    known = values[np.isfinite(values)]
    if len(known) < _FEWEST_FOR_A_RANGE:
        return -np.inf, np.inf
    low, high = np.quantile(known, 0.05, method="higher"), np.quantile(known, 0.95, method="lower")
    span, size = high - low, abs(high + low) / 2
    margin = 3 * span if span > size / 2 else min(3 * span or np.inf, max(span, size / 3))
    return (float(low - margin), float(high + margin)) if margin else (-np.inf, np.inf)


def is_far(targets: Floats, values: Floats) -> Flags:
    """Whether each target is so unlike the values that it must be meant for another quantity."""
    low, high = plausible_range(values)
    gap = np.maximum(low - targets, targets - high)
    return gap > 0.1 * np.abs(targets)


def screen(
    name: str, values: Floats, max_age: int | None = None, may_rest: bool = False, split: int | None = None
) -> Screened:
    """Check a measured column. It is stale after `max_age` days: by default, three usual intervals and a day.

    A column that `may_rest`, such as a set point, is never taken for frozen. What is usual is learnt from the
    days before `split`.
    """
    changes, intervals = steps(values[:, :split])
    longest = max_age or int(3 * (np.median(intervals) if len(intervals) else 2) + 1)
    low, high = plausible_range(values[:, :split])
    wild = (values < low) | (values > high)

    known = np.isfinite(values)
    count = np.cumsum(known, axis=1)
    run = count - np.maximum.accumulate(np.where(known & (values != previous(values)), count, 0), axis=1) + 1
    repeats = np.clip(np.mean(changes == 0) if len(changes) else 0, 1e-3, 0.7)  # a coarse scale repeats by chance
    frozen = known & (run >= max(_SHORTEST_FREEZE, 1 + np.log(1e-3) / np.log(repeats))) & (not may_rest)

    def fault(unit: int, day: int) -> str:
        if day < 0:
            return f"there is no value of {name}"
        if (age := values.shape[1] - 1 - day) > longest:
            return f"the last value of {name} is stale: {age} days old, where {longest} is the most allowed"
        if wild[unit, day]:
            return f"the last value of {name}, {values[unit, day]:g}, is far outside its range in this history"
        if frozen[unit, day]:
            return f"{name} looks frozen: its last {run[unit, day]} values are all {values[unit, day]:g}"
        return ""

    faults = [fault(unit, day) for unit, day in enumerate(last_known(values)[:, -1].tolist())]
    return Screened(np.where(wild | frozen, np.nan, values), faults, longest)


def screen_doses(name: str, doses: Floats, split: int | None = None) -> Screened:
    """Check the doses. Yesterday's must be known, since today's may differ from it only so much."""
    given = doses[:, :split][doses[:, :split] > 0]
    wild = (doses < 0) | (doses > (5 * np.quantile(given, 0.9, method="lower") if len(given) else np.inf))

    def fault(last: float, impossible: bool) -> str:
        if np.isnan(last):
            return f"yesterday's {name} is not on record"
        return f"yesterday's {name}, {last:g}, is not credible" if impossible else ""

    yesterday = zip(doses[:, -2].tolist(), wild[:, -2], strict=True)
    return Screened(np.where(wild, np.nan, doses), [fault(*unit) for unit in yesterday], 1)


def require_doses(name: str, doses: Floats) -> None:
    if not (doses > 0).any():
        raise InputError(
            f"No {name} above zero is on record in the last three years, so there is nothing to learn from."
        )


def first_faults(*checks: list[str]) -> list[str]:
    """For each unit, the first fault that any check found."""
    return [next(filter(None, found), "") for found in zip(*checks, strict=True)]
