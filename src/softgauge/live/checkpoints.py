"""Copies of a sensor as it stood after some message. The engine cannot unlearn, so undoing starts from one of these."""

import logging
import math
import os
from collections.abc import Collection
from pathlib import Path

from softgauge.errors import InputError
from softgauge.files import replacing
from softgauge.live.journal import Journal, StorageError
from softgauge.sensor.sensor import Sensor, load

log = logging.getLogger(__name__)
MOST = 12  # for each sensor


class Checkpoints:
    """Those of one sensor, by its number. Each is an ordinary sensor file, and counts once the journal lists it."""

    def __init__(self, journal: Journal, number: int) -> None:
        self._journal, self._number = journal, number

    @property
    def seqs(self) -> list[int]:
        found = self._journal.run("SELECT seq FROM checkpoints WHERE sensor = ? ORDER BY seq", self._number)
        return [seq for (seq,) in found]

    @property
    def usable(self) -> list[int]:
        """Those after which the journal is whole. A sensor long out of service may have to bridge a gap."""
        seqs, horizon = self.seqs, self._journal.horizon
        return [seq for seq in seqs if seq >= horizon] or seqs[-1:]

    @property
    def size(self) -> int:
        """Of the newest, in bytes."""
        path = _path(self._journal, self._number, self.seqs[-1])
        return path.stat().st_size if path.exists() else 0

    def save(self, sensor: Sensor, seq: int) -> None:
        path, content = _path(self._journal, self._number, seq), sensor.to_bytes()
        try:
            with replacing(path) as file:
                file.write(content)
            _flush_names(path.parent)
        except (InputError, OSError) as error:
            raise StorageError(str(error)) from error
        self._journal.put("checkpoints", [(self._number, seq)])

    def newest(self) -> tuple[Sensor, int]:
        """The newest that can be read, and the last message that it has taken in."""
        for seq in reversed(self.usable):
            try:
                return load(_path(self._journal, self._number, seq)), seq
            except InputError as error:
                log.warning(f"Passing over a checkpoint. {error}")
        raise StorageError(f"No checkpoint in {self._journal.folder} can be read. Restore it, or use a new --state.")

    def spoil(self, changed: Collection[int]) -> None:
        """Drop those that took in any of the `changed` messages, but keep one to start from."""
        start = self.usable[0]
        first = min((seq for seq in changed if seq > start), default=math.inf)
        self._drop([seq for seq in self.seqs if seq >= first])

    def thin(self) -> None:
        """Keep a few, closer together towards the present, where most corrections fall."""
        seqs = self.usable
        while len(seqs) > MOST:
            gaps = [(seqs[i + 1] - seqs[i - 1]) / (seqs[-1] - seqs[i]) ** 0.7 for i in range(1, len(seqs) - 1)]
            del seqs[1 + gaps.index(min(gaps))]
        self._drop(set(self.seqs) - set(seqs))

    def _drop(self, seqs: Collection[int]) -> None:
        for seq in seqs:
            self._journal.run("DELETE FROM checkpoints WHERE sensor = ? AND seq = ?", self._number, seq)


def sweep(journal: Journal, numbers: list[int]) -> None:
    """Thin the checkpoints of the sensors with these `numbers`, and delete all others and any half-written one."""
    journal.run("DELETE FROM checkpoints WHERE sensor NOT IN (?, ?)", numbers[0], numbers[-1])
    for number in numbers:
        Checkpoints(journal, number).thin()
    listed = {_path(journal, *row) for row in journal.run("SELECT sensor, seq FROM checkpoints")}
    for path in set((journal.folder / "checkpoints").glob("*sensor-*-after-*.gauge*")) - listed:
        path.unlink()


def _path(journal: Journal, number: int, seq: int) -> Path:
    return journal.folder / "checkpoints" / f"sensor-{number}-after-{seq}.gauge"


def _flush_names(folder: Path) -> None:
    """A new file survives a power cut only once its folder is on disk too. Windows sees to that by itself."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
