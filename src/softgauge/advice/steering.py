"""From the estimated state of each unit to the dose that steers it to its target."""

from dataclasses import dataclass

import numpy as np

from softgauge.advice.identify import Effect
from softgauge.advice.response import HORIZON, Signals
from softgauge.numerics.arrays import Flags, Floats

# A dose this far from the holding dose, or from the dose before, costs as much as an outcome one scatter off target.
_EFFORT, _HASTE = 1.1, 1.3  # as shares of the usual dose
_STEP_PER_RESULT = 0.015  # share of the usual dose


@dataclass(frozen=True)
class Course:
    """For each unit, on the last day of the signals."""

    error: Floats  # the estimated outcome less its target
    outlook: Floats  # the same when today's dose would act most, were the holding dose given from now on
    holding: Floats  # the daily dose that meets the present demand
    pending: Floats  # how much of the recent doses, beyond the holding dose, has yet to act
    dose: Floats  # before limits
    doubtful: Flags  # the latest result is too surprising to act on


def steer(effect: Effect, signals: Signals) -> Course:
    """Plan the coming doses for least squared error, effort and change, and give the first."""
    response, today = effect.response, signals.doses.shape[1] - 1
    track = response.follow(signals.ahead(HORIZON - 1))
    holding = signals.doses[:, today] - track.excess
    impulse = response.impulse
    drift = track.estimates[:, today:] - track.excess[:, None] * np.cumsum(impulse)  # if held from today on

    age = np.subtract.outer(np.arange(HORIZON), np.arange(HORIZON))
    effects = np.where(age >= 0, impulse[age], 0.0)
    changes = np.eye(HORIZON) - np.eye(HORIZON, k=-1)
    size_cost, change_cost = (effect.scatter / (np.array([_EFFORT, _HASTE]) * effect.usual)) ** 2
    first = np.linalg.inv(effects.T @ effects + size_cost * np.eye(HORIZON) + change_cost * changes.T @ changes)[0]
    last = signals.doses[:, today - 1]
    dose = holding + change_cost * first[0] * (last - holding) - drift @ effects @ first

    if effect.source == "assumed":  # the steps grow with the evidence that the process is not far stronger
        reach = _STEP_PER_RESULT * np.isfinite(signals.errors).sum() * effect.usual
        dose = np.clip(dose, last - reach, last + reach)

    recent = signals.doses[:, :today][:, ::-1][:, : response.peak_day] - holding[:, None]
    pending = recent @ (1 - impulse[1 : recent.shape[1] + 1] / response.gain)
    outlook = drift[:, response.peak_day]
    return Course(track.estimates[:, today], outlook, holding, pending, dose, track.doubtful)
