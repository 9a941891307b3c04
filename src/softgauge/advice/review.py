"""Looking back: what would have been advised on recent days, by an adviser that learnt only from earlier ones."""

from dataclasses import dataclass

import numpy as np

from softgauge import progress
from softgauge.advice.dosing import Advice
from softgauge.advice.imitation import MapAdviser, Score
from softgauge.advice.outcome import OutcomeAdviser
from softgauge.errors import InputError
from softgauge.fuzzy import CognitiveMap
from softgauge.numerics.arrays import Floats, Ints

_MOST_DAYS, _MOST_UNITS = 60, 4


@dataclass(frozen=True)
class Review:
    """From day `start` on, for a few `units`. If no map could be learnt, `obstacle` says why."""

    start: int
    units: Ints
    advised: dict[str, Floats]  # by method, (units, days)
    map: CognitiveMap | None
    scores: list[Score]
    obstacle: str


def review(advice: Advice) -> Review:
    """Replay the last quarter of the history, up to 60 days, for the units whose dose is to change most."""
    history, imitator = advice.history, advice.imitator
    start = history.today - min(history.today // 4, _MOST_DAYS)
    change = (advice.table["dose"] - advice.table["last_dose"]).abs().fill_null(-1).to_numpy()
    units = np.sort(np.argsort(-change, kind="stable")[:_MOST_UNITS])

    def replay(adviser: OutcomeAdviser | MapAdviser, learnt: object) -> Floats:
        days = range(start, history.today)
        doses = [adviser.advise(learnt, history.on(day, units)).doses for day in days]  # type: ignore[arg-type]
        return np.reshape(doses, (len(days), len(units))).T

    advised, fitted, obstacle = {}, None, ""
    scores: list[Score] = []
    with progress.task("Replaying recent days"):
        try:
            if isinstance(advice.adviser, OutcomeAdviser):
                advised["outcome"] = replay(advice.adviser, advice.adviser.learn(history.on(start)))
            scores, maps = imitator.compare(history, start, {"cognitive map": imitator.settings})
            fitted = maps["cognitive map"]
            advised["map"] = replay(imitator, fitted)
        except InputError as error:
            obstacle = str(error)
    return Review(
        start, units, advised, advice.learnt if isinstance(advice.learnt, CognitiveMap) else fitted, scores, obstacle
    )
