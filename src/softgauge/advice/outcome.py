"""The adviser that aims at the outcome: it learns the dose's effect, tracks the demand, and steers to a target."""

import math
from dataclasses import dataclass, field

import numpy as np

from softgauge.advice.history import History, filled, last_known
from softgauge.advice.identify import Effect, identify
from softgauge.advice.limits import Limits
from softgauge.advice.proposal import Proposal, figure, propose
from softgauge.advice.response import Signals
from softgauge.advice.screening import first_faults, is_far, require_doses, screen, screen_doses
from softgauge.advice.steering import steer
from softgauge.errors import InputError
from softgauge.numerics.arrays import Floats

_MOST_HELPERS = 4


@dataclass(frozen=True)
class OutcomeAdviser:
    """What a plant tells the adviser. Names are columns of the history; `target` is one, or a number.

    `sign` is 1 if the dose raises the outcome and -1 if it lowers it. `indicators` move with the outcome and are
    read more often; `loads` are measured causes of demand. Unless `cautious`, an effect that is neither identified
    nor given as `gain` leads to no advice.
    """

    dose: str
    outcome: str
    target: float | str
    sign: int
    indicators: tuple[str, ...] = ()
    loads: tuple[str, ...] = ()
    gain: float | None = None
    cautious: bool = False
    limits: Limits = field(default_factory=Limits)
    max_age: int | None = None

    def __post_init__(self) -> None:
        if self.gain is not None and not (math.isfinite(self.gain) and self.gain * self.sign > 0):
            wanted = "positive for a dose that raises" if self.sign > 0 else "negative for a dose that lowers"
            raise InputError(f"--gain must be {wanted} {self.outcome}, not {self.gain:g}.")
        if not isinstance(self.target, str) and not math.isfinite(self.target):
            raise InputError(f"--target must be a number or a column, not {self.target}.")
        if twice := [name for name in self.columns if self.columns.count(name) > 1]:
            raise InputError(
                f"{twice[0]!r} is named twice among the dose, outcome, target, indicators and loads. "
                "Give each its own column; the target may be a number."
            )
        if max(len(self.indicators), len(self.loads)) > _MOST_HELPERS:
            raise InputError(f"Give at most {_MOST_HELPERS} indicators and {_MOST_HELPERS} loads.")

    @property
    def columns(self) -> list[str]:
        """Those of the history that it reads."""
        target = [self.target] if isinstance(self.target, str) else []
        return [self.dose, self.outcome, *self.indicators, *self.loads, *target]

    def learn(self, history: History) -> Effect:
        """Estimate the dose's effect."""
        require_doses(self.dose, history.columns[self.dose])
        return identify(self._read(history)[0], self.sign, self.gain)

    def advise(self, effect: Effect, history: History) -> Proposal:
        """The doses for the history's last day."""
        signals, doses, targets, faults = self._read(history)
        course = steer(effect, signals)
        results = signals.errors[np.arange(len(targets)), last_known(signals.errors)[:, -1]] + targets
        doubts = [
            f"the last {self.outcome}, {result:.4g}, is far from what was expected; take another sample" * doubtful
            for result, doubtful in zip(results.tolist(), course.doubtful.tolist(), strict=True)
        ]
        unknown = f"this history cannot tell the dose's effect, as {effect.doubt}" * self.declines(effect)

        def why(unit: int) -> str:
            error, holding, pending = course.error[unit], course.holding[unit], course.pending[unit]
            now, later, target = (figure(targets[unit] + x, effect.scatter) for x in (error, course.outlook[unit], 0))
            last = figure(results[unit], effect.scatter)
            correction = course.dose[unit] - max(holding, 0)
            meets, more, acting = (figure(abs(x), effect.usual / 10) for x in (max(holding, 0), correction, pending))
            parts = [f"{self.outcome} is estimated at {now} (last result {last}), against a target of {target}."]
            if abs(pending) > 0.02 * effect.usual:
                parts.append(f"A recent {'surplus' if pending > 0 else 'shortfall'} of {acting} has yet to act.")
            parts.append(f"Demand is {meets} a day, and with just that it would be {later} {_when(effect)}.")
            if abs(correction) > 0.01 * effect.usual:
                parts.append(f"A smooth approach to the target takes {more} {'more' if correction > 0 else 'less'}.")
            return " ".join(parts) + " Cautious feedback: the gain is assumed, not known." * (
                effect.source == "assumed"
            )

        return propose(course.dose, doses, first_faults(faults, doubts, [unknown] * len(faults)), self.limits, why)

    def declines(self, effect: Effect) -> bool:
        return effect.source == "assumed" and not self.cautious

    def describe(self, effect: Effect) -> str:
        """The effect in words, or why it is unknown and what to do about that."""
        if effect.source == "assumed":
            cure = (
                "The advice is cautious feedback, whose doses will in time reveal the effect."
                if self.cautious
                else "Give the effect with --gain, vary the dose in a plant trial, or allow feedback with --cautious."
            )
            return f"This history cannot tell what {self.dose} does to {self.outcome}: {effect.doubt}. {cure}"
        source = "as given" if effect.source == "given" else f"estimated from the history, ±{1.645 * effect.error:.0%}"
        return (
            f"One extra unit of {self.dose} {'raises' if self.sign > 0 else 'lowers'} {self.outcome} by at most "
            f"{abs(effect.response.gain):.2g} ({source}), {_when(effect)}."
        )

    def targets(self, history: History) -> Floats:
        """Each unit's latest target, or NaN."""
        if not isinstance(self.target, str):
            return np.full(history.shape[0], float(self.target))
        column = history.columns[self.target]
        return column[np.arange(len(column)), last_known(column)[:, -1]]

    def _read(self, history: History) -> tuple[Signals, Floats, Floats, list[str]]:
        """The sound signals, the doses with their gaps, the targets, and each unit's fault."""
        doses = screen_doses(self.dose, history.columns[self.dose])
        results = screen(self.outcome, history.columns[self.outcome], self.max_age)
        loads = [screen(name, history.columns[name], self.max_age, may_rest=True) for name in self.loads]
        # Indicators only help: where one fails, the results carry on alone.
        indicators = [screen(name, history.columns[name]).values for name in self.indicators]
        centred = [values - np.median(filled(values), axis=1, keepdims=True) for values in indicators]

        targets = self.targets(history)
        far = is_far(targets, history.columns[self.outcome])
        aimless = [
            "there is no target" if math.isnan(target) else f"the target, {target:g}, is far from every result" * wrong
            for target, wrong in zip(targets.tolist(), far.tolist(), strict=True)
        ]
        errors = results.values - np.where(far, np.nan, targets)[:, None]
        errors[np.isnan(doses.values).all(axis=1)] = np.nan
        steady = np.dstack([np.empty((*history.shape, 0)), *(filled(load.values) for load in loads)])
        faults = first_faults(doses.faults, results.faults, *(load.faults for load in loads), aimless)
        return Signals(filled(doses.values), np.dstack([errors, *centred]), steady), doses.values, targets, faults


def _when(effect: Effect) -> str:
    """When a dose acts most."""
    days = effect.response.peak_day
    return f"after {days} day{'s' * (days > 1)}" if days else "on the day"
