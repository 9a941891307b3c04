"""What the service does with a message, whichever door it came by. When a call returns, its effect is on disk."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import polars as pl

from softgauge.errors import InputError, unknown
from softgauge.live import messages
from softgauge.live.metrics import Metrics
from softgauge.live.reader import carried_until, set_back
from softgauge.live.replay import with_columns
from softgauge.live.results import Result, Sorting, has_learnt, sort_results, standing
from softgauge.live.state import Retention, State
from softgauge.live.timeline import ESTIMATE, RESULT, SECOND, Timeline, last_rows, memory, newest
from softgauge.sensor.engine import MAX_UNITS, keys_of
from softgauge.sensor.health import ALREADY_SEEN, BAD, GOOD, UNCERTAIN
from softgauge.sensor.sensor import Sensor
from softgauge.tables import Events, Feed, match_name

log = logging.getLogger(__name__)
MAX_WAITING = 500_000  # results whose report time the readings have not reached
MOST_STRAYS = 10  # times far ahead that are taken for a mistake, if the readings then carry on from before them
BAD_AFTER = 3  # times the age at which an estimate turns uncertain


@dataclass
class Receipt:
    """What became of the lab results in a message."""

    accepted: int = 0
    repeated: int = 0
    corrected: int = 0
    withdrawn: int = 0
    notes: list[str] = field(default_factory=list)


class Service:
    """A sensor with durable state in `folder`. Any thread may call it."""

    def __init__(
        self, sensor: Sensor, folder: Path, retention: Retention | None = None, stale_after: timedelta | None = None
    ) -> None:
        self.state = State(sensor, folder, retention or Retention())
        self.journal, self._stale_after = self.state.journal, stale_after
        self.links: dict[str, str | None] = {}  # what is wrong with each, if anything
        self.metrics = Metrics()
        # If fitting ignored the history's copy of a target in favour of the lab sheet, so do we.
        self._no_labs = pl.DataFrame() if self.journal.fact("has_copies") else None

    @property
    def timeline(self) -> Timeline:
        return self.state.timeline

    def close(self) -> None:
        with self.state.upkeep, self.state.turn:
            self.journal.close()

    def report_link(self, name: str, fault: str | None) -> None:
        """Record how a link to the plant is doing, and say so when that changes."""
        if name not in self.links or self.links[name] != fault:
            log.info(f"{name}: {fault or 'connected'}")
        self.links = self.links | {name: fault}

    def post_readings(self, body: bytes, key: str = "") -> pl.DataFrame:
        """The estimates for JSON rows. A row that has been answered before gets the same answer."""
        rows = messages.parse_rows(body)
        mark = messages.fingerprint(body, key) if key or self.timeline.dated else None
        return self._submit(lambda feed: feed.read(rows or None, self._no_labs), mark)[0]

    def post_labs(self, body: bytes) -> Receipt:
        """Take in JSON rows of a lab sheet. As in `run`, each result acts from its report time."""
        rows = messages.parse_rows(body)
        return self._submit(lambda feed: feed.read(None, rows or None))[1]

    def observe(self, readings: pl.DataFrame, doubts: Mapping[str, str]) -> pl.DataFrame:
        """The estimates for a frame of time, [unit] and tags. `doubts` says, by unit, why they are uncertain."""
        nothing = self.timeline.frame([], RESULT)
        return self._submit(lambda feed: Events(with_columns(readings, feed.tags), nothing, []), doubts=doubts)[0]

    def enter(self, sampled: datetime | int, unit: str | None, target: str, value: float) -> Receipt:
        """A result entered by hand. It is known from now on, and replaces any other for its sample."""
        with self.state.held():
            sample = self._sample(sampled, unit, target)
            reached = max(last_rows(self.state.sensor)[sample[1]], self.state.tenures[0].fitted_until)
            if sample[0] > reached + self.timeline.hold:
                raise InputError(f"The sample is later than the readings, which end at {self.timeline.text(reached)}.")
            results = self.timeline.frame([(*sample, value, max(sample[0], reached) + 1)], RESULT)
        nothing = self.timeline.frame([], {})
        return self._submit(lambda feed: Events(with_columns(nothing, feed.tags), results, []), insist=True)[1]

    def withdraw(self, sampled: datetime | int, unit: str | None, target: str, value: float | None = None) -> Receipt:
        """Take back a sample's results, or only the one with this `value`. Doing so twice does no harm."""
        with self.state.upkeep:
            sample = self._sample(sampled, unit, target)
            if not self.journal.run("SELECT 1 FROM results WHERE time = ? AND unit = ? AND target = ?", *sample):
                raise InputError(
                    f"The service holds no result for {target} sampled at {self.timeline.text(sample[0])}."
                )
            wrong = [result for result in standing(self.journal, sample) if value in (None, result.value)]
            return Receipt(withdrawn=len(wrong), notes=self._revise(Sorting(voided=wrong)))

    def withdraw_readings(self, after: int) -> None:
        """Take back every reading later than `after`, as when a clock ran ahead."""
        state, journal = self.state, self.journal
        with state.upkeep:
            changed = [seq for (seq,) in journal.run("SELECT seq FROM messages WHERE last > ?", after)]
            fitted_until = state.tenures[0].fitted_until
            if after < fitted_until or any(seq <= state.checkpoints.usable[0] for seq in changed):
                raise InputError("Some of those readings were used in fitting, or are older than the journal.")
            with state.rewriting(changed):
                journal.run("UPDATE messages SET last = ?1, key = NULL WHERE last > ?1", after)
                journal.run("DELETE FROM estimates WHERE time > ?", after)
                journal.run("DELETE FROM latest WHERE time > ?", after)
                state.feed = set_back(state.feed, after, fitted_until)
                journal.note(feed=state.feed.model_dump_json())
            log.warning(f"The readings after {self.timeline.text(after)} have been set aside.")

    def current(self) -> pl.DataFrame:
        """The latest estimate of each unit and target. It turns uncertain, then bad, while no readings arrive."""
        usual = max(self.timeline.hold / SECOND, 5) if self.timeline.dated else 3600
        limit = self._stale_after.total_seconds() if self._stale_after else usual
        latest = self.timeline.frame(self.journal.run("SELECT * FROM latest"), ESTIMATE | {"arrived": pl.Float64})
        age = time.time() - pl.col("arrived")
        stale = pl.when(age > limit).then(pl.lit("stale: no new readings have arrived"))
        latest = _doubted(latest.filter(pl.col("target").is_in(self.state.sensor.targets)), stale)
        status = pl.when(age > BAD_AFTER * limit).then(pl.lit(BAD)).otherwise("status")
        return latest.with_columns(status=status).drop("arrived")

    def _sample(self, sampled: datetime | int, unit: str | None, target: str) -> tuple[int, str, str]:
        units = list(self.state.sensor.engines[0].intake.units)
        if (unit or "") not in units:
            raise unknown("unit", unit or "", units)
        return self.timeline.tick(sampled), unit or "", match_name(target, self.state.feed.targets, "target")

    def _submit(
        self,
        read: Callable[[Feed], Events],
        key: bytes | None = None,
        doubts: Mapping[str, str] | None = None,
        insist: bool = False,
    ) -> tuple[pl.DataFrame, Receipt]:
        """If the message changes the past, that is settled first, without holding up the others."""
        state, receipt = self.state, Receipt()
        with self.metrics.message_seconds.time():
            while True:
                with state.held():
                    if key and (known := self.journal.readings_of(key)) is not None:
                        return self._answered(known), receipt
                    feed = state.feed.model_copy()  # reading replaces its memory, and a refused message must not
                    events = read(feed)
                    self._check(events)
                    results, carried = self.timeline.rows(events.results, RESULT), carried_until(state.feed, events)
                    sorting, astray = (
                        sort_results(self.journal, results, carried, insist),
                        self._astray(events.readings),
                    )
                    if astray is None and not sorting.voided:
                        receipt.accepted, receipt.repeated = len(sorting.new), sorting.repeated - receipt.corrected
                        receipt.notes += events.notes + self._remarks(sorting)
                        return self._take(events.readings, sorting.new, feed, key, doubts), receipt
                with state.upkeep:
                    if astray is not None:
                        self.withdraw_readings(astray)
                    sorting = sort_results(self.journal, results, carried, insist)
                    receipt.corrected += len(sorting.replacements)
                    receipt.notes += self._revise(sorting)

    def _check(self, events: Events) -> None:
        sensor = self.state.sensor
        self.timeline.refuse_future(events.readings["time"], newest(sensor))
        if max(len(e.intake.ledger.waiting) for e in sensor.engines) + events.results.height > MAX_WAITING:
            raise messages.TooLarge(f"Over {MAX_WAITING:,} results would be waiting for their report times.")
        if self.timeline.has_units:
            units = {*events.readings["unit"], *events.results["unit"], *sensor.engines[0].intake.units}
            if len(units) > MAX_UNITS or max(map(len, units)) > messages.MAX_TEXT:
                raise InputError(f"A sensor serves {MAX_UNITS:,} units, with names of {messages.MAX_TEXT} characters.")

    def _astray(self, readings: pl.DataFrame) -> int | None:
        """If a few rows that leapt ahead stand in the way of these, a time that parts the two."""
        leap, sensor = self.timeline.leap, self.state.sensor
        if not readings.height or readings["time"].to_physical()[0] + leap >= newest(sensor):
            return None
        last = last_rows(sensor)
        for unit, at in {unit: at for at, unit in self.timeline.rows(readings)}.items():
            if self.state.tenures[0].fitted_until < at < last.get(unit, at) - leap:
                near = "SELECT 1 FROM estimates WHERE time BETWEEN ? AND ? AND unit = ? LIMIT 1"
                far = "SELECT DISTINCT time FROM estimates WHERE time > ? LIMIT ?"
                if not self.journal.run(near, at, at + leap, unit):
                    strays = self.journal.run(far, at + leap, MOST_STRAYS + 1)
                    return at + leap if 0 < len(strays) <= MOST_STRAYS else None
        return None

    def _remarks(self, sorting: Sorting) -> list[str]:
        """What the sender may not expect of the new results."""
        last, span = last_rows(self.state.sensor) if sorting.new else {}, memory(self.state.sensor)
        notes = []
        if late := sum(max(r.reported, last.get(r.unit, r.time)) - r.time > span for r in sorting.new):
            notes.append(f"{late} of the results came later than the sensor remembers, and are kept only for a refit.")
        if strangers := sorted({result.unit for result in sorting.new} - set(last)):
            notes.append(f"No readings have come yet from {', '.join(map(repr, strangers[:5]))}.")
        if sorting.retests:
            notes.append(f"{sorting.retests} of the results are retests. To replace a result, keep its report time.")
        return notes

    def _take(
        self, readings: pl.DataFrame, new: list[Result], feed: Feed, key: bytes | None, doubts: Mapping[str, str] | None
    ) -> pl.DataFrame:
        state, journal, timeline, now = self.state, self.journal, self.timeline, time.time()
        with state.changing():
            estimates = state.sensor.apply(Events(readings, timeline.frame([r[:5] for r in new], RESULT), []))
            fresh = estimates["reason"] != ALREADY_SEEN
            if doubts:
                unit = pl.col("unit") if timeline.has_units else pl.lit("")
                estimates = _doubted(estimates, pl.when(fresh).then(unit.replace_strict(doubts, default=None)))
            if not (all_fresh := fresh.all()):
                readings, key = readings.filter(fresh.gather_every(len(state.sensor.targets))), None
            rows = timeline.rows(estimates if all_fresh else estimates.filter(fresh), ESTIMATE)
            if rows or new:
                with journal.transaction():
                    seq = journal.append(now, key if rows else None, readings)
                    journal.put("results", [result._replace(seq=seq) for result in new])
                    journal.put("estimates", rows)
                    journal.put("latest", [(*row, now) for row in {row[1:3]: row for row in rows}.values()])
                    if feed != state.feed:
                        journal.note(feed=feed.model_dump_json())
                state.feed = feed
        self.metrics.count(readings.height, len(new), Counter(row[6] for row in rows))
        if all_fresh:
            return estimates
        before = self._answered(estimates.filter(~fresh))
        return estimates.update(before, on=[*keys_of(estimates), "target"], maintain_order="left")

    def _answered(self, readings: pl.DataFrame) -> pl.DataFrame:
        """The estimates that were first given for these rows."""
        order = {target: place for place, target in enumerate(self.state.sensor.targets)}
        rows: list[Any] = []
        for row in dict.fromkeys(self.timeline.rows(readings)):
            found = self.journal.run("SELECT * FROM estimates WHERE time = ? AND unit = ?", *row)
            rows += sorted(found, key=lambda estimate: order.get(estimate[2], len(order)))
        return self.timeline.frame(rows, ESTIMATE)

    def _revise(self, sorting: Sorting) -> list[str]:
        """Rewrite history without the voided results, and say so if any cannot be unlearnt."""
        if not sorting.voided:
            return []
        with self.state.rewriting({result.seq for result in sorting.voided}):
            self.journal.put("results", [result._replace(void=True) for result in sorting.voided])
            self.journal.put("results", sorting.replacements)
        self.metrics.revisions.inc(len(sorting.voided))
        start = self.state.checkpoints.usable[0]
        with self.state.held():
            stuck = sum(result.seq <= start or has_learnt(self.state.sensor, result) for result in sorting.voided)
        note = (
            f"The change is recorded, but {stuck} of the old values cannot be unlearnt, being part of the sensor's "
            "fit or older than the journal. Refit from the export to be rid of them."
        )
        return [note] if stuck else []


def _doubted(estimates: pl.DataFrame, why: pl.Expr) -> pl.DataFrame:
    """Estimates that are at best uncertain wherever `why` gives a reason."""
    status = pl.when(why.is_not_null() & (pl.col("status") == GOOD)).then(pl.lit(UNCERTAIN)).otherwise("status")
    reason = pl.concat_str(why, pl.col("reason").replace("", None), separator="; ", ignore_nulls=True)
    return estimates.with_columns(status=status, reason=reason)
