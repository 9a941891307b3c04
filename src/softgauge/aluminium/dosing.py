"""Who decides the daily AlF3 dose."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from softgauge.aluminium.logbook import Logbook
from softgauge.numerics.arrays import Floats

ALF3_SHOT = 1.6  # kg


class DosingPolicy(Protocol):
    """Called at the start of each day for the whole line, at first with an empty logbook."""

    def __call__(self, logbook: Logbook, /) -> ArrayLike:
        """The kg of AlF3 for the coming day: one number, or one for each cell."""


def constant_dosing(logbook: Logbook) -> float:
    """The design's demand, whatever happens."""
    return logbook.base_dose


@dataclass(frozen=True)
class OperatorDosing:
    """A base dose, corrected for the last analysis and the last two temperatures, in whole shots."""

    acidity_gain: float = 0.25  # share of the base per wt% beyond a dead band of 0.5
    temperature_gain: float = 0.04  # share of the base per K beyond a dead band of 2
    trailing_days: int = 0  # if given, the base is the mean dose of so many days

    def __call__(self, logbook: Logbook) -> Floats:
        shortfall = _beyond(logbook.target - logbook.lab.latest("excess_alf3"), 0.5)
        readings = logbook.daily["temperature"][:, -2:]
        count = np.isfinite(readings).sum(axis=1)
        warmth = _beyond(np.nansum(readings, axis=1) / np.where(count, count, np.nan) - logbook.target_temperature, 2)
        factor = np.clip(1 + self.acidity_gain * shortfall + self.temperature_gain * warmth, 0, 2.5)
        return ALF3_SHOT * np.floor(self._base(logbook) * factor / ALF3_SHOT + 0.5)

    def _base(self, logbook: Logbook) -> Floats | float:
        if not self.trailing_days:
            return logbook.base_dose
        surplus = logbook.daily["alf3_dose"][:, -self.trailing_days :] - logbook.base_dose
        mean = logbook.base_dose + surplus.sum(axis=1) / self.trailing_days
        return np.maximum(mean, logbook.base_dose / 4)  # a base of zero could never recover


def _beyond(error: Floats, band: float) -> Floats:
    """The part of an error outside a dead band, and zero where the error is unknown."""
    return np.copysign(np.fmax(np.abs(error) - band, 0), error)
