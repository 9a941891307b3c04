"""Today's dose for each unit, from daily reports."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from softgauge import progress
from softgauge.advice.history import History
from softgauge.advice.identify import Effect
from softgauge.advice.imitation import MapAdviser, find_column
from softgauge.advice.limits import Limits, to_shots
from softgauge.advice.outcome import OutcomeAdviser
from softgauge.advice.reports import Calendar, Reports
from softgauge.advice.screening import is_far
from softgauge.errors import InputError, unknown
from softgauge.fuzzy import CognitiveMap, Concept, Edge, ExpertMap, MapSettings, read_map
from softgauge.tables import ReadOptions, Source, find_name, match_name, split_measure

log = logging.getLogger(__name__)
_SIGNS = {"raises": 1, "lowers": -1}


@dataclass(frozen=True)
class Conventions:
    """What an industry takes for granted about one kind of dose. It applies when the map's dose is the one advised on.

    `outcomes` gives the sign of the dose's effect on each, best first. Columns that the files lack are passed over.
    """

    map: ExpertMap
    outcomes: Mapping[str, int]
    indicators: tuple[str, ...]
    loads: tuple[str, ...]
    shot: float


@dataclass(frozen=True, repr=False)
class Advice:
    """`table` has a row for each unit: time, [unit], dose, [shots], last_dose, status and reason.

    The status is "advised", "cautious" (the gain is assumed) or "none" (no dose is given, and the reason says why).
    `learnt` is the dose's estimated effect, or for the method "map" the fitted map.
    """

    table: pl.DataFrame
    learnt: Effect | CognitiveMap
    adviser: OutcomeAdviser | MapAdviser
    imitator: MapAdviser
    history: History
    calendar: Calendar
    notes: list[str]

    @property
    def declined(self) -> bool:
        """Whether all advice is withheld because the history cannot tell the dose's effect."""
        return isinstance(self.adviser, OutcomeAdviser) and self.adviser.declines(self.learnt)  # type: ignore[arg-type]

    @property
    def headline(self) -> str:
        day, given, units = self.table["time"][0], self.table["dose"].count(), self.table.height
        when = f"{self.adviser.dose} for {day if isinstance(day, date) else f'row {day}'}"
        if not given:
            return f"No advice on {when}"
        return f"Advice on {when}" + (f": {given} of {units} units" if self.calendar.units else "")

    @property
    def basis(self) -> str:
        """What the advice rests on, or why there is none."""
        if isinstance(self.adviser, OutcomeAdviser) and isinstance(self.learnt, Effect):
            return self.adviser.describe(self.learnt)
        return "A cognitive map copies what the operators gave on calm days. That does not show that they were right."

    def __repr__(self) -> str:
        return f"{self.headline}.\n{self.basis}\n{self.table}"


def advise(
    daily: Source,
    labs: Source = None,
    *,
    dose: str | None = None,
    outcome: str | None = None,
    target: float | str | None = None,
    effect: str | None = None,
    gain: float | None = None,
    cautious: bool = False,
    indicators: Sequence[str] | None = None,
    loads: Sequence[str] | None = None,
    shot: float | None = None,
    min_dose: float = 0.0,
    max_dose: float | None = None,
    max_change: float | None = None,
    max_age: int | None = None,
    method: str = "outcome",
    map: ExpertMap | str | os.PathLike[str] | None = None,
    conventions: Conventions | None = None,
    day: date | str | int | None = None,
    per_day: str | None = None,
    seed: int = 0,
    **reading: Any,
) -> Advice:
    """Advise on the next dose, from daily reports and lab results (frames or paths).

    dose, outcome: columns. `effect` says whether the dose "raises" or "lowers" the outcome.
    target: a number, or a column of set points. By default the column `<outcome>_target`.
    gain: the largest change that one extra unit of dose, given once, makes to the outcome. By default it is estimated.
    cautious: if the gain is neither given nor identified, use cautious feedback instead of declining.
    indicators: columns that move with the outcome and are read more often. loads: measured causes of demand.
    shot, min_dose, max_dose, max_change: the feeder's stroke and the limits, in the dose's units.
    max_age: days after which a result is stale.
    method: "outcome" steers to the target. "map" copies the operators, with the expert's `map` if there is one.
    conventions: defaults for an industry, such as `softgauge.aluminium.expert_map.SMELTER`.
    day: the day to advise on, from what was known before it. By default the day after the last dose.
    per_day: "sum" or "mean", for a report with several rows a day.
    reading: options of `softgauge.tables.ReadOptions`, such as `unit="cell"`.
    """
    for kind, given, choices in (
        ("method", method, ("outcome", "map")),
        ("effect", effect, _SIGNS),
        ("--per-day", per_day, ("sum", "mean")),
    ):
        if given is not None and given not in choices:
            raise unknown(kind, str(given), choices)
    if max_age is not None and max_age < 1:
        raise InputError(f"--max-age is a number of days, at least 1, not {max_age}.")
    expert = map if map is None or isinstance(map, ExpertMap) else read_map(map)
    reports = Reports(daily, labs, ReadOptions(**reading))
    columns = reports.columns

    dose = (
        match_name(dose, columns)
        if dose
        else _dose_of(expert, columns) or _dose_of(conventions.map if conventions else None, columns)
    )
    if not dose:
        raise InputError(f"Name the column of doses with --dose. The files have {', '.join(columns[:30])}.")
    sign = _SIGNS.get(effect or "") or (int(np.sign(np.nan_to_num(gain))) if gain else 0)
    outcome = outcome and match_name(outcome, columns)
    if conventions and _dose_of(conventions.map, [dose]):
        signs = {find_name(name, columns): known for name, known in conventions.outcomes.items()}
        outcome = outcome or next(filter(None, signs), None)
        sign = _SIGNS.get(effect or "") or signs.get(outcome) or sign
        indicators = _present(conventions.indicators, columns, outcome) if indicators is None else indicators
        loads = _present(conventions.loads, columns, outcome) if loads is None else loads
        expert, shot = expert or conventions.map, conventions.shot if shot is None else shot
    indicators, loads = _matched(indicators, columns), _matched(loads, columns)
    if method == "outcome" or not expert:
        if not outcome:
            raise InputError(
                "Name the column that the dose is meant to control with --outcome, and its file with --lab."
            )
        if not sign:
            raise InputError(f"Say what more {dose} does to {outcome}: --effect raises, or --effect lowers.")
        expert = expert or _simplest_map(dose, outcome, sign, indicators, loads)

    limits = Limits(min_dose, max_dose, max_change, shot or None)
    imitator = MapAdviser.of(expert, dose, columns, limits=limits, max_age=max_age, settings=MapSettings(seed=seed))
    adviser: Any = imitator
    wanted = [*imitator.columns.values(), *imitator.calm]
    if method == "outcome" and outcome:
        aim = _target(target, outcome, columns)
        adviser = OutcomeAdviser(dose, outcome, aim, sign, indicators, loads, gain, cautious, limits, max_age)
        wanted += adviser.columns
    history, calendar = reports.history(dose, outcome, wanted, day, per_day)

    _check_sizes(adviser, history)
    notes = [*reports.notes, *_remarks(adviser, expert, history, calendar, day is None)]
    for note in notes:
        log.info(note)
    with progress.task("Learning from the history"):
        learnt = adviser.learn(history)
    proposal = adviser.advise(learnt, history)
    status = "cautious" if isinstance(learnt, Effect) and learnt.source == "assumed" else "advised"
    table = {
        "time": calendar.days.tail(1).gather([0] * history.shape[0]),
        **({"unit": calendar.units} if calendar.units else {}),
        "dose": proposal.doses,
        **({"shots": pl.Series(to_shots(proposal.doses, shot), nan_to_null=True).cast(pl.Int64)} if shot else {}),
        "last_dose": history.columns[dose][:, -2],
        "status": np.where(np.isnan(proposal.doses), "none", status),
        "reason": [proposal.reason(unit) for unit in range(history.shape[0])],
    }
    return Advice(pl.DataFrame(table, nan_to_null=True), learnt, adviser, imitator, history, calendar, notes)


def _dose_of(expert: ExpertMap | None, columns: list[str]) -> str | None:
    return find_column(expert, expert.decisions[0], columns) if expert else None


def _present(names: Iterable[str], columns: list[str], but: str | None) -> list[str]:
    return [found for name in names if (found := find_name(name, columns)) and found != but]


def _matched(names: Sequence[str] | None, columns: list[str]) -> tuple[str, ...]:
    return tuple(
        dict.fromkeys(match_name(name, columns) for name in ([names] if isinstance(names, str) else names or ()))
    )


def _target(target: float | str | None, outcome: str, columns: list[str]) -> float | str:
    if target is None:
        if found := find_name(f"{split_measure(outcome)[0]}_target", columns):
            return found
        raise InputError(f"Say where {outcome} should be with --target: a number, or a column of set points.")
    try:
        return float(target)
    except ValueError:
        return match_name(str(target), columns)


def _simplest_map(dose: str, outcome: str, sign: int, indicators: Sequence[str], loads: Sequence[str]) -> ExpertMap:
    """Operators dose against the outcome and its change, and with an eye on the loads. The rules may find more."""
    change = f"change in {outcome}"
    concepts = {outcome: Concept(terms=5), change: Concept(change_of=outcome)}
    concepts |= {name: Concept() for name in (*indicators, *loads) if name != outcome}
    edges = (
        Edge(outcome, dose, -sign),
        Edge(change, dose, -sign),
        *(Edge(name, dose, 0) for name in loads if name != dose),
    )
    return ExpertMap(concepts | {dose: Concept(decision=True, terms=5)}, edges)


def _check_sizes(adviser: OutcomeAdviser | MapAdviser, history: History) -> None:
    """Refuse a target or a shot that is evidently in other units than the history."""
    doses, shot = history.columns[adviser.dose], adviser.limits.shot
    if shot and (doses > 0).any() and shot > np.nanmax(doses):
        raise InputError(
            f"A shot of {shot:g} is more than any {adviser.dose} on record. Give --shot in the same units."
        )
    if isinstance(adviser, OutcomeAdviser) and not isinstance(adviser.target, str):
        results = history.columns[adviser.outcome]
        if is_far(adviser.targets(history), results).any():
            raise InputError(
                f"The target {adviser.target:g} is far from {adviser.outcome}, which is usually about "
                f"{np.nanmedian(results):.3g}. Check --target and --outcome, and approach a new level in steps."
            )


def _remarks(
    adviser: OutcomeAdviser | MapAdviser, expert: ExpertMap, history: History, calendar: Calendar, latest: bool
) -> Iterable[str]:
    """What the user should know about how the question was understood."""
    if isinstance(adviser, OutcomeAdviser):
        helps = [
            f" {kind}: {', '.join(names)}."
            for kind, names in (("Indicators", adviser.indicators), ("Loads", adviser.loads))
            if names
        ]
        yield f"Steering {adviser.outcome} to {adviser.target} with {adviser.dose}." + "".join(helps)
    elif missing := [expert.name(key) for key in expert.concepts if key not in adviser.expert.concepts]:
        yield f"Left out of the map, for want of a column: {', '.join(missing)}."
    if adviser.limits.shot:
        yield f"One shot is {adviser.limits.shot:g}."
    day = calendar.days[-1]
    if latest and isinstance(day, date) and (age := (date.today() - day).days) > 1:
        yield f"The reports end {age + 1} days ago. This advice is for {day}, not for today."
