"""The advisers of `softgauge advise` as dosing policies for the simulator. They see the logbook and nothing else."""

from collections.abc import Iterable

import numpy as np

from softgauge.advice.history import History
from softgauge.advice.identify import Effect
from softgauge.advice.imitation import MapAdviser
from softgauge.advice.limits import Limits
from softgauge.advice.outcome import OutcomeAdviser
from softgauge.advice.proposal import Proposal
from softgauge.aluminium.dosing import OperatorDosing
from softgauge.aluminium.expert_map import SMELTER
from softgauge.aluminium.logbook import Logbook
from softgauge.fuzzy import CognitiveMap
from softgauge.numerics.arrays import Floats

_DOSE, _OUTCOME = "alf3_dose", "excess_alf3"
_LIMITS = Limits(shot=SMELTER.shot)
_REMEMBERED = 365  # days


class OutcomeDosing:
    """Steers excess AlF3 to its target. It starts with cautious feedback, and learns again as the record grows."""

    def __init__(self) -> None:
        indicators, loads = (
            tuple(n for n in names if n in Logbook.DAILY) for names in (SMELTER.indicators, SMELTER.loads)
        )
        self.adviser = OutcomeAdviser(
            _DOSE,
            _OUTCOME,
            f"{_OUTCOME}_target",
            SMELTER.outcomes[_OUTCOME],
            indicators,
            loads,
            cautious=True,
            limits=_LIMITS,
        )
        self.effect: Effect | None = None
        self._next_lesson = 0

    def __call__(self, logbook: Logbook) -> Floats | float:
        if logbook.day < 3:  # the standing dose, until the first analyses are back
            self._next_lesson = 0
            return logbook.base_dose
        history = _history(logbook, self.adviser.columns)
        if self.effect is None or logbook.day >= self._next_lesson:
            self.effect = self.adviser.learn(history)
            self._next_lesson = logbook.day + min(logbook.day, max(30, logbook.day // 4))
        return _followed(self.adviser.advise(self.effect, history), logbook)


class MapDosing:
    """Watches the operators for two months, as in the paper, and then doses as its map says that they would."""

    LESSON = 60  # days

    def __init__(self) -> None:
        self.adviser = MapAdviser.of(SMELTER.map, _DOSE, Logbook.DAILY + Logbook.LAB, limits=_LIMITS)
        self.map: CognitiveMap | None = None

    def __call__(self, logbook: Logbook) -> Floats:
        if logbook.day < self.LESSON:
            self.map = None
            return OperatorDosing()(logbook)
        history = _history(logbook, [*self.adviser.columns.values(), *self.adviser.calm], self.LESSON)
        self.map = self.map or self.adviser.learn(history)
        return _followed(self.adviser.advise(self.map, history), logbook)


def _history(logbook: Logbook, names: Iterable[str], days: int = _REMEMBERED) -> History:
    """The last so many days, and the coming one, of which only the set points are known."""
    sheets = {**logbook.daily, **logbook.lab}
    coming = {f"set_{name}": values for name, values in logbook.set_points.items()} | {
        f"{_OUTCOME}_target": logbook.target
    }
    unknown = np.full(logbook.cells, np.nan)
    columns = {name: np.column_stack([sheets[name][:, -days:], coming.get(name, unknown)]) for name in names}
    return History(columns, dict.fromkeys(logbook.lab, 2))  # a sample misses the next dose


def _followed(proposal: Proposal, logbook: Logbook) -> Floats:
    """A cell without advice gets the past week's mean dose."""
    usual = SMELTER.shot * np.rint(logbook.daily[_DOSE][:, -7:].mean(axis=1) / SMELTER.shot)
    return np.where(np.isnan(proposal.doses), usual, proposal.doses)
