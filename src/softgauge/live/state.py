"""The sensor in service, kept equal to its newest checkpoint plus the journal that follows it."""

import copy
import hashlib
import logging
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple

from softgauge.errors import InputError
from softgauge.live.checkpoints import Checkpoints, sweep
from softgauge.live.journal import Journal, StorageError
from softgauge.live.reader import widened
from softgauge.live.replay import replay, warm
from softgauge.live.timeline import Timeline, memory, newest
from softgauge.sensor.sensor import Sensor
from softgauge.tables import Feed
from softgauge.tables.names import find_name

log = logging.getLogger(__name__)
# A checkpoint is due after these seconds of computing, plus more for each of its bytes, or else after an hour.
CHECKPOINT_WORK, CHECKPOINT_WORK_PER_BYTE, CHECKPOINT_AGE = 2.0, 2e-7, 3600.0


class Retention(NamedTuple):
    """Messages are kept for `span` after they arrive, unless the journal would outgrow `size` bytes."""

    span: timedelta = timedelta(days=365)
    size: int = 4 * 10**9


class Tenure(NamedTuple):
    """A sensor that is, or was last, in service."""

    number: int
    digest: str  # of the file that it came as
    fitted_until: int
    tags: list[str]
    targets: list[str]


class State:
    """Two locks guard it. `turn` is held briefly, for each message. `upkeep` is for long work, and is taken first."""

    def __init__(self, sensor: Sensor, folder: Path, retention: Retention) -> None:
        self.journal, self.retention = Journal(folder), retention
        self.turn, self.upkeep = threading.RLock(), threading.RLock()
        self.timeline, self.sensor = Timeline.of(sensor), sensor
        self.trouble: str | None = None  # set while the sensor may be ahead of the journal
        self._work, self._saved = 0.0, time.monotonic()
        try:
            self._open(sensor)
        except BaseException:
            self.journal.close()
            raise

    def _open(self, given: Sensor) -> None:
        digest = _digest(given)
        if not self.journal.fact("sensors"):
            Checkpoints(self.journal, 1).save(given, 0)
            with self.journal.transaction():
                self.journal.note(has_copies=any(find_name(target, given.dropped) for target in given.targets))
                self.journal.note(
                    sensors=[_tenure(given, 1, digest)], feed=given.feed.model_dump_json(), started=digest
                )
        self._restore()
        if digest not in (self.journal.fact("started"), self.tenures[0].digest):
            log.info("The sensor file has changed since the last start, so it is being swapped in.")
            self.swap(given)
        else:
            warm(self.sensor, self.timeline)
            if digest != self.tenures[0].digest:
                log.info("Carrying on with the sensor that was last in service, which is not the one in the file.")
        if digest != self.journal.fact("started"):
            self.journal.note(started=digest)

    def _restore(self) -> None:
        self.tenures = [Tenure(*tenure) for tenure in self.journal.fact("sensors")]  # in service, then its forerunner
        self.feed = Feed.model_validate_json(self.journal.fact("feed"))
        started = time.perf_counter()
        sensor, seq = self.checkpoints.newest()
        timeline = Timeline.of(sensor)
        replay(sensor, self.journal, timeline, seq)
        self.sensor, self.timeline, self.trouble = sensor, timeline, None
        self._work = time.perf_counter() - started

    @property
    def checkpoints(self) -> Checkpoints:
        return Checkpoints(self.journal, self.tenures[0].number)

    @contextmanager
    def held(self) -> Iterator[None]:
        """Take the turn, with the sensor in step with the journal."""
        with self.turn:
            if self.trouble:
                self.journal.probe()
                self._restore()
                log.info("The sensor is back in step with its journal.")
            yield

    @contextmanager
    def changing(self) -> Iterator[None]:
        """A block that changes the sensor and the journal. If it fails, the sensor is rebuilt before its next use."""
        started = time.perf_counter()
        try:
            yield
        except BaseException as error:
            self.trouble = str(error) or type(error).__name__
            if isinstance(error, StorageError):
                log.warning(self.trouble)
            raise
        self._work += time.perf_counter() - started

    @contextmanager
    def rewriting(self, changed: Collection[int]) -> Iterator[None]:
        """A block that edits the `changed` messages. Afterwards the sensor is as if they had always been so.

        The caller holds `upkeep`. New messages go on being answered while the sensor is rebuilt.
        """
        with self.held(), self.changing(), self.journal.transaction():
            yield
            for tenure in self.tenures:
                Checkpoints(self.journal, tenure.number).spoil(changed)
        with self.changing(), self._caught_up(*self.checkpoints.newest()):
            pass

    @contextmanager
    def _caught_up(self, sensor: Sensor, seq: int) -> Iterator[None]:
        """Replay beside the sensor in service, then run the block and take over, between two messages."""
        for _ in range(2):
            seq = replay(sensor, self.journal, self.timeline, seq)
        with self.held():
            replay(sensor, self.journal, self.timeline, seq)
            yield
            self.sensor, self.timeline = sensor, Timeline.of(sensor)

    def swap(self, sensor: Sensor) -> None:
        """Put another sensor in service, once it has taken in all that came after its history."""
        with self.upkeep:
            self._refuse_unlike(sensor)
            if (digest := _digest(sensor)) == self.tenures[0].digest:
                return
            self._sweep()
            tenure = _tenure(sensor, max(tenure.number for tenure in self.tenures) + 1, digest)
            relevant = tenure.fitted_until - memory(sensor)
            firsts = (
                self.journal.one("SELECT min(seq) FROM messages WHERE last >= ?", relevant),
                self.journal.one("SELECT min(seq) FROM results WHERE time >= ?", relevant),
            )
            seq = max(min([first - 1 for first in firsts if first], default=self.journal.head), self.journal.horizon)
            Checkpoints(self.journal, tenure.number).save(sensor, seq)
            self._install(tenure)

    def roll_back(self) -> None:
        """Put the former sensor back in service, once it has taken in all that it missed."""
        with self.upkeep:
            if len(self.tenures) < 2:
                raise InputError("There is no former sensor to go back to.")
            self._install(self.tenures[1])

    def _install(self, tenure: Tenure) -> None:
        checkpoints = Checkpoints(self.journal, tenure.number)
        sensor, seq = checkpoints.newest()
        seq = replay(sensor, self.journal, self.timeline, seq)
        checkpoints.save(sensor, seq)
        warm(sensor, Timeline.of(sensor))
        tenures = [tenure, self.tenures[0]]
        with self._caught_up(sensor, seq):
            # What either sensor uses is recorded, so that a rollback misses nothing.
            tags, targets = tenure.tags + tenures[1].tags, tenure.targets + tenures[1].targets
            feed = widened(self.feed, sensor.feed, tags, targets)
            with self.changing(), self.journal.transaction():
                self.journal.note(sensors=tenures, feed=feed.model_dump_json())
            self.tenures, self.feed = tenures, feed
        self._sweep()

    def _refuse_unlike(self, sensor: Sensor) -> None:
        ours, theirs = self.timeline, Timeline.of(sensor)
        faults = {
            "rows without a clock cannot be matched to another history": not (ours.dated and theirs.dated),
            "one has units and the other has none": ours.has_units != theirs.has_units,
            "their times are in different zones": ours.clock != theirs.clock,
            "they have no target in common": not set(sensor.targets) & set(self.sensor.targets),
            "they have no input in common": not set(sensor.inputs) & set(self.sensor.inputs),
            "an input of one is a target of the other": {*sensor.inputs, *self.sensor.inputs}
            & {*sensor.targets, *self.sensor.targets},
        }
        for fault in filter(faults.get, faults):
            raise InputError(
                f"This sensor cannot take over from the one in {self.journal.folder}: {fault}. "
                "Serve it with a --state folder of its own."
            )

    def tend(self) -> None:
        """Recover from trouble, and save a checkpoint and prune when that is due. Call it every second or so."""
        with self.upkeep:
            with self.held():
                worthwhile = CHECKPOINT_WORK + CHECKPOINT_WORK_PER_BYTE * self.checkpoints.size
                due = self._work > worthwhile or time.monotonic() - self._saved > CHECKPOINT_AGE
            if due:
                self.checkpoint()

    def checkpoint(self) -> None:
        """Save the sensor as it stands, and prune what is no longer needed."""
        with self.upkeep:
            with self.held():
                seq, self._work, self._saved = self.journal.head, 0.0, time.monotonic()
                sensor = copy.deepcopy(self.sensor) if seq > self.checkpoints.seqs[-1] else None
            if sensor:
                self.checkpoints.save(sensor, seq)
            self._prune()
            self._sweep()

    def _prune(self) -> None:
        """The horizon stops at a checkpoint, since replay has to start from one."""
        journal, seqs = self.journal, self.checkpoints.usable
        query = "SELECT seq FROM messages WHERE arrived < ? ORDER BY arrived DESC LIMIT 1"
        expired = journal.one(query, time.time() - self.retention.span.total_seconds()) or 0
        if journal.size > self.retention.size:
            expired = max(expired, min((seq for seq in seqs if seq > journal.horizon), default=0))
        horizon = max((seq for seq in seqs if seq <= expired), default=expired)
        if horizon > journal.horizon:
            journal.forget(horizon, newest(self.sensor) - memory(self.sensor))

    def _sweep(self) -> None:
        sweep(self.journal, [tenure.number for tenure in self.tenures])

    def describe(self) -> dict[str, Any]:
        """The sensor in service."""
        with self.turn:
            sensor, tenure = self.sensor, self.tenures[0]
            targets = {
                name: {"verdict": found.verdict, "method": found.method, "rmse": found.rmse, "level": found.level}
                | {"measure": sensor.measures.get(name)}
                for name, found in sensor.assessments.items()
            }
            return {
                "number": tenure.number,
                "fitted_until": self.timeline.text(tenure.fitted_until),
                "can_roll_back": len(self.tenures) > 1,
                "dated": self.timeline.dated,
                "targets": targets,
                "inputs": sensor.inputs,
                "units": sorted(sensor.engines[0].intake.units) if self.timeline.has_units else [],
            }


def _digest(sensor: Sensor) -> str:
    return hashlib.sha256(sensor.to_bytes()).hexdigest()


def _tenure(sensor: Sensor, number: int, digest: str) -> Tenure:
    return Tenure(number, digest, newest(sensor), sensor.inputs, sensor.targets)
