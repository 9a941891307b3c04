"""From the estimated state of each unit to the dose that steers it to its target."""

from dataclasses import dataclass

import numpy as np

from softgauge.advice.identify import Effect
from softgauge.advice.response import HORIZON, Signals
from softgauge.numerics.arrays import Flags, Floats

# A dose this share of the usual one away from the holding dose costs as much as an outcome one scatter off target.
_EFFORT, _CAUTIOUS_EFFORT = 0.7, 0.45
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
    """Plan the coming doses for least squared error and effort, and give the first."""
    response, today = effect.response, signals.doses.shape[1] - 1
    track = response.follow(signals.ahead(HORIZON - 1))
    holding = signals.doses[:, today] - track.excess
    impulse = response.impulse
    drift = track.estimates[:, today:] - track.excess[:, None] * np.cumsum(impulse)  # if held from today on

    age = np.subtract.outer(np.arange(HORIZON), np.arange(HORIZON))
    effects = np.where(age >= 0, impulse[age], 0.0)
    effort = _CAUTIOUS_EFFORT if effect.source == "assumed" else _EFFORT
    penalty = (effect.scatter / (effort * effect.usual)) ** 2
    correction = -drift @ np.linalg.solve(effects.T @ effects + penalty * np.eye(HORIZON), effects.T)[0]

    dose, last = holding + correction, signals.doses[:, today - 1]
    if effect.source == "assumed":  # the steps grow with the evidence that the process is not far stronger
        reach = _STEP_PER_RESULT * np.isfinite(signals.errors).sum() * effect.usual
        dose = np.clip(dose, last - reach, last + reach)

    recent = signals.doses[:, :today][:, ::-1][:, : response.peak_day] - holding[:, None]
    pending = recent @ (1 - impulse[1 : recent.shape[1] + 1] / response.gain)
    outlook = drift[:, response.peak_day]
    return Course(track.estimates[:, today], outlook, holding, pending, dose, track.doubtful)
