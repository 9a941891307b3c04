"""The adviser that copies the operators: a cognitive map, learnt from their calm days."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from softgauge.advice.history import History, unit_means
from softgauge.advice.limits import Limits
from softgauge.advice.proposal import Proposal, figure, propose
from softgauge.advice.screening import first_faults, require_doses, screen, screen_doses
from softgauge.errors import InputError
from softgauge.fuzzy import CognitiveMap, ExpertMap, FuzzyController, LinearProgram, MapSettings, fit_map
from softgauge.fuzzy.model import with_changes
from softgauge.fuzzy.terms import CHANGE_DAYS, WORDS
from softgauge.numerics.arrays import Flags, Floats
from softgauge.tables import find_name

_MOST_FOR_BASELINES = 4000


@dataclass(frozen=True)
class Score:
    """How near a method came to the operators' doses. MAPE is in per cent, over the days with a dose above zero."""

    method: str
    mape: float
    mae: float
    days: int
    steps: float | None = None  # for a map: the mean number that it took to settle


def find_column(expert: ExpertMap, key: str, columns: Collection[str]) -> str | None:
    """The column that holds a concept."""
    concept = expert.concepts[key]
    return next(filter(None, (find_name(name, columns) for name in (*concept.columns, concept.name, key))), None)


@dataclass(frozen=True)
class MapAdviser:
    """An expert's map, and the column of the history that holds each of its measured concepts and decisions."""

    expert: ExpertMap
    columns: Mapping[str, str]
    calm: tuple[str, ...] = ()
    limits: Limits = field(default_factory=Limits)
    max_age: int | None = None
    settings: MapSettings = field(default_factory=MapSettings)

    @classmethod
    def of(cls, expert: ExpertMap, dose: str, available: Collection[str], **options: Any) -> Self:
        """Match the map to a plant's columns, leaving out the concepts that it lacks."""
        recorded = [key for key, concept in expert.concepts.items() if not concept.change_of]
        found = {key: find_column(expert, key, available) for key in recorded} | {expert.decisions[0]: dose}
        columns = {key: column for key, column in found.items() if column}
        calm = tuple(filter(None, (find_name(name, available) for name in expert.calm)))
        return cls(expert.only(columns), columns, calm, **options)

    @property
    def dose(self) -> str:
        return self.columns[self.expert.decisions[0]]

    def learn(self, history: History) -> CognitiveMap:
        """Fit the map to the doses on record."""
        require_doses(self.dose, history.columns[self.dose])
        if not self.expert.inputs:
            raise InputError("None of the map's measured concepts is in the files. List their names under `columns`.")
        return fit_map(self.expert, self.series(history)[0], self.calm_days(history), self.settings)

    def advise(self, fitted: CognitiveMap, history: History) -> Proposal:
        """The doses for the history's last day."""
        series, faults = self.series(history)
        recent, goal = {key: days[:, -CHANGE_DAYS - 1 :] for key, days in series.items()}, self.expert.decisions[0]
        starts = fitted.starts(recent)[:, -1]
        settled = fitted.settle(starts)
        wanted = fitted.decisions(settled)[goal]
        gaps = ["recent readings have a gap, so their change is unknown" * bool(gap) for gap in np.isnan(wanted)]
        restless = ["the map did not settle" * (not converged) for converged in settled.converged]
        today = {key: days[:, -1] for key, days in with_changes(self.expert, recent).items()}

        def why(unit: int) -> str:
            pulls = {}
            for key in self.expert.inputs:
                value, terms, scale = today[key][unit], fitted.terms[key], fitted.scales[key]
                level = terms.levels[np.abs(terms.centres - value).argmin()]
                pull = (fitted.weight(key, goal) or 0) * (
                    scale.activation(value) - scale.activation(terms.centres.mean())
                )
                if level and abs(pull) > 0.01:
                    shown, way = figure(value, (scale.high - scale.low) / 4), "more" if pull > 0 else "less"
                    pulls[f"{self.expert.name(key)} is {WORDS[level]} ({shown}), which calls for {way}"] = abs(pull)
            causes = "; ".join(sorted(pulls, key=pulls.__getitem__, reverse=True)[:3]) or "all that matters is normal"
            return f"Operators would give about {figure(wanted[unit])}: {causes}."

        return propose(wanted, series[goal], first_faults(faults, gaps, restless), self.limits, why)

    def series(self, history: History, split: int | None = None) -> tuple[dict[str, Floats], list[str]]:
        """Each day's decisions and the sound inputs that were known for them, and each unit's fault today.

        Only the days before `split` say what is sound.
        """
        doses = screen_doses(self.dose, history.columns[self.dose], split)
        series, faults = {self.expert.decisions[0]: doses.values}, [doses.faults]
        for key, name in self.columns.items():
            if key in self.expert.inputs:
                found = screen(name, history.columns[name], self.max_age, split=split)
                series[key] = history.latest(name, found.values, found.longest)
                faults.append(found.faults)
            elif key not in series:
                series[key] = screen(name, history.columns[name], may_rest=True, split=split).values
        return series, first_faults(*faults)

    def compare(
        self, history: History, split: int, variants: Mapping[str, MapSettings]
    ) -> tuple[list[Score], dict[str, CognitiveMap]]:
        """Fit maps and baselines on the days before `split`, and score all on the same later days."""
        earlier, goal = history.on(split), self.expert.decisions[0]
        maps = {name: replace(self, settings=settings).learn(earlier) for name, settings in variants.items()}
        series = self.series(history, split)[0]
        values, doses = with_changes(self.expert, series), series[goal]
        yesterday = np.roll(doses, 1, axis=1)
        known = np.isfinite(doses + yesterday + sum(values[key] for key in self.expert.inputs))
        later = known & (np.arange(history.shape[1]) >= split)
        if not (doses[later] > 0).any():
            raise InputError("No later day has a dose and every input of the map, so there is nothing to score.")

        def score(method: str, found: Floats, steps: float | None = None) -> Score:
            miss, actual = np.abs(found - doses[later]), doses[later]
            mape = 100 * np.mean(miss[actual > 0] / actual[actual > 0])
            return Score(method, float(mape), float(miss.mean()), len(miss), steps)

        scores = []
        for name, fitted in maps.items():
            settled = fitted.settle(fitted.starts(series)[later])
            scores.append(score(name, fitted.decisions(settled)[goal], float(settled.steps.mean())))
        examples = np.flatnonzero(known[:, :split] & self.calm_days(earlier)[:, :split])
        examples = examples[:: -(-len(examples) // _MOST_FOR_BASELINES)]
        for name, (baseline, signs) in self._baselines().items():
            inputs = np.dstack([values[key] for key in signs])
            rows, given = inputs[:, :split].reshape(-1, len(signs))[examples], doses[:, :split].ravel()[examples]
            scores.append(score(name, baseline.fit(rows, given, list(signs.values())).predict(inputs[later])))
        mean = unit_means(doses[:, :split])
        mean = np.where(mean > 0, mean, np.nanmean(doses[:, :split]))  # for a unit that is new
        scores += [score("yesterday's dose", yesterday[later]), score("mean dose", mean[np.nonzero(later)[0]])]
        return scores, maps

    def _baselines(self) -> dict[str, tuple[type[LinearProgram | FuzzyController], dict[str, int]]]:
        """Both use the first two measured concepts that have a signed edge to the dose."""
        signs = {e.source: e.sign for e in self.expert.edges if e.target == self.expert.decisions[0] and e.sign}
        main = dict([(key, signs[key]) for key in self.expert.inputs if key in signs and key in self.columns][:2])
        changes = {key: main[c.change_of] for key, c in self.expert.concepts.items() if c.change_of in main}
        return (
            {"linear program": (LinearProgram, main | changes), "fuzzy control": (FuzzyController, main)}
            if main
            else {}
        )

    def calm_days(self, history: History) -> Flags:
        """The days that count as good examples."""
        calm = np.ones(history.shape, bool)
        for values in (history.columns[name] for name in self.calm):
            if np.isfinite(values).any():
                calm &= ~(values > np.nanquantile(values, 0.75))
        return calm
