"""Telling new lab results from repeats and corrections. A sample is known by its time, unit and target."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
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
    retests: int = 0  # among the new


def standing(journal: Journal, sample: Sample) -> list[Result]:
    return [result for result in _recorded(journal, sample) if not result.void]


def sort_results(
    journal: Journal, rows: Iterable[tuple[Any, ...]], carried: Mapping[tuple[str, str], int], insist: bool
) -> Sorting:
    """Another value for a known sample corrects it, unless it has another report time: that is a retest, as in `run`.

    A value that was corrected or withdrawn is a stale copy if it comes again with no later report time. A sender who
    `insist`s replaces whatever the sample has.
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
        if not (recorded or insist) and sample[0] < carried.get(sample[1:], sample[0]):
            unheard = [result for result in unheard if not _only_carried(journal, result)]
        others = [old for old in recorded.values() if not old.void and old.value not in given]
        wrong = [old for old in others if insist or old.reported in {result.reported for result in unheard}]
        sorting.repeated += len(given) - len(unheard)
        if wrong:
            first = min(wrong, key=lambda old: old.seq)
            sorting.voided += wrong
            sorting.replacements += [first._replace(value=result.value) for result in unheard]
        else:
            sorting.new += unheard
            sorting.retests += len(unheard) * bool(others)
    return sorting


def _only_carried(journal: Journal, result: Result) -> bool:
    """In an old row that is sent again, the feed can no longer tell a value carried forward from a new result."""
    query = "SELECT value FROM results WHERE time < ? AND unit = ? AND target = ? ORDER BY time DESC LIMIT 1"
    return journal.one(query, *result[:3]) in (result.value, None)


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
