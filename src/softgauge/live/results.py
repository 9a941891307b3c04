"""Telling new lab results from repeats and corrections. A sample is known by its time, unit and target."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from softgauge.live.journal import Journal
from softgauge.sensor.sensor import Sensor

Sample = tuple[int, str, str]


class Result(NamedTuple):
    """A row of the journal's results."""

    time: int
    unit: str
    target: str
    value: float
    reported: int
    seq: int = 0  # the message with which the sensor takes it in
    void: bool = False  # corrected or withdrawn


@dataclass
class Sorting:
    """What a message's results mean for the journal."""

    new: list[Result] = field(default_factory=list)
    voided: list[Result] = field(default_factory=list)
    replacements: list[Result] = field(default_factory=list)  # each takes the place in history of a voided one
    repeated: int = 0


def standing(journal: Journal, sample: Sample) -> list[Result]:
    return [result for result in _recorded(journal, sample) if not result.void]


def sort_results(journal: Journal, rows: Iterable[tuple[Any, ...]], insist: bool = False) -> Sorting:
    """A message that brings an unheard value for a known sample corrects it.

    A value that was corrected or withdrawn is a stale copy if it comes again, unless it now has a later report time
    or the sender `insist`s.
    """
    samples: dict[Sample, dict[float, Result]] = defaultdict(dict)
    for row in rows:
        samples[row[:3]].setdefault(row[3], Result(*row))
    sorting = Sorting()
    for sample, given in samples.items():
        recorded = {result.value: result for result in _recorded(journal, sample)}
        unheard = [
            result
            for result in given.values()
            if (old := recorded.get(result.value)) is None or (old.void and (insist or result.reported > old.reported))
        ]
        wrong = [old for old in recorded.values() if not old.void and old.value not in given]
        sorting.repeated += len(given) - len(unheard)
        if wrong and unheard:
            first = min(wrong, key=lambda old: old.seq)
            place = {"seq": first.seq, "reported": first.reported} if insist else {"seq": first.seq}
            sorting.voided += wrong
            sorting.replacements += [result._replace(**place) for result in unheard]
        else:
            sorting.new += unheard
    return sorting


def has_learnt(sensor: Sensor, result: Result) -> bool:
    """Does the sensor hold this very result?"""
    for engine in sensor.engines:
        intake = engine.intake
        if result.target in intake.targets and result.unit in intake.units:
            which = result.time, intake.units.index(result.unit), intake.targets.index(result.target), result.value
            for held in (intake.ledger.learnt, intake.ledger.waiting):
                if which in held[held["sampled"] == result.time][["sampled", "unit", "target", "value"]].tolist():
                    return True
    return False


def _recorded(journal: Journal, sample: Sample) -> list[Result]:
    found = journal.run("SELECT * FROM results WHERE time = ? AND unit = ? AND target = ?", *sample)
    return [Result(*row) for row in found]
