"""What every adviser gives."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from softgauge.advice.limits import Limits
from softgauge.numerics.arrays import Floats


@dataclass(frozen=True)
class Proposal:
    """Today's dose for each unit, or NaN where there is no advice. `reason(unit)` puts either into words."""

    doses: Floats
    reason: Callable[[int], str]


def propose(wanted: Floats, past: Floats, faults: list[str], limits: Limits, why: Callable[[int], str]) -> Proposal:
    """Hold the wanted doses to the limits, and withhold those of units with a fault."""
    doses, held_by = limits.apply(wanted, past)

    def reason(unit: int) -> str:
        if faults[unit]:
            return f"No advice: {faults[unit]}."
        return why(unit) + (f" Held to {figure(doses[unit])} by {held_by[unit]}." if held_by[unit] else "")

    return Proposal(np.where([bool(fault) for fault in faults], np.nan, doses), reason)


def figure(value: float, scale: float | None = None) -> str:
    """A number to three significant digits, or with the decimals that show a tenth of `scale`."""
    size = abs(value) / 10 if scale is None else scale
    return f"{value:z.{int(np.clip(1 - np.floor(np.log10(size)), 0, 12)) if size > 0 else 0}f}"
