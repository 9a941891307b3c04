"""Keeping a dose within its limits, in whole feeder shots."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from softgauge.advice.history import unit_means
from softgauge.errors import InputError
from softgauge.numerics.arrays import Floats

_ROUNDING = 1e-9


def to_shots(amount: ArrayLike, shot: float) -> Floats:
    """The nearest whole number of shots, with halves rounded up and never below 0."""
    return np.maximum(np.floor(np.divide(amount, shot) + 0.5 + _ROUNDING), 0)


@dataclass(frozen=True)
class Limits:
    """In the dose's units. Left unsaid, the most is twice a unit's mean dose, and the change half of that mean."""

    min_dose: float = 0.0
    max_dose: float | None = None
    max_change: float | None = None
    shot: float | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not (math.isfinite(value) and (value > 0 or (value == 0 and name == "min_dose"))):
                raise InputError(f"--{name.replace('_', '-')} must be a positive number, not {value:g}.")
        if self.max_dose is not None and self.max_dose < self._least:
            within = f", in whole shots of {self.shot:g}," if self.shot else ""
            raise InputError(f"No dose{within} lies between --min-dose and --max-dose. Widen them.")
        if self.shot and self.max_change and self.max_change < self.shot:
            raise InputError(f"--max-change is less than one shot ({self.shot:g}), so no dose could change. Raise it.")

    def apply(self, wanted: Floats, doses: Floats) -> tuple[Floats, list[str]]:
        """The allowed doses nearest to `wanted`, given past `doses` (units, days), and which limit held each.

        Where yesterday's dose was so far out of bounds that the limits conflict, those on size win.
        """
        usual, last = unit_means(doses), doses[:, -2]
        most = np.maximum(self.max_dose or 2 * usual, self._least)
        change = self.max_change or np.maximum(usual / 2, self.shot or 0)
        dose = to_shots(wanted, self.shot) * self.shot if self.shot else wanted
        gradual = np.clip(dose, self._up(last - change), self._down(last + change))
        allowed = np.clip(gradual, self._least, self._down(most))
        causes = [allowed < gradual - _ROUNDING, allowed > gradual + _ROUNDING, np.abs(gradual - dose) > _ROUNDING]
        names = ["the largest dose allowed", "the smallest dose allowed", "the limit on daily change"]
        return allowed.round(9) + 0.0, np.select(causes, names, "").tolist()

    @property
    def _least(self) -> float:
        return round(float(self._up(np.array(self.min_dose))), 9)

    def _up(self, amount: Floats) -> Floats:
        return np.ceil(amount / self.shot - _ROUNDING) * self.shot if self.shot else amount

    def _down(self, amount: Floats) -> Floats:
        return -self._up(-amount)
