"""Everything that the service has acknowledged, in one SQLite file that only one process can hold."""

import io
import json
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from softgauge.errors import InputError

VERSION = 1
# Times are the sensor's ticks, except `arrived`, which is the wall clock in seconds. A single plant's unit is ''.
_SCHEMA = f"""
BEGIN;
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT);
CREATE TABLE messages (seq INTEGER PRIMARY KEY AUTOINCREMENT, arrived REAL, key BLOB UNIQUE, last INT, readings BLOB);
CREATE INDEX messages_by_time ON messages (last);
CREATE INDEX messages_by_arrival ON messages (arrived);
CREATE TABLE results (time INT, unit TEXT, target TEXT, value REAL, reported INT, seq INT, void INT,
    PRIMARY KEY (time, unit, target, value)) WITHOUT ROWID;
CREATE INDEX results_by_seq ON results (seq);
CREATE TABLE estimates (time INT, unit TEXT, target TEXT, estimate REAL, low REAL, high REAL, status TEXT, reason TEXT,
    PRIMARY KEY (time, unit, target)) WITHOUT ROWID;
CREATE TABLE latest (time INT, unit TEXT, target TEXT, estimate REAL, low REAL, high REAL, status TEXT, reason TEXT,
    arrived REAL, PRIMARY KEY (unit, target)) WITHOUT ROWID;
CREATE TABLE checkpoints (sensor INT, seq INT, PRIMARY KEY (sensor, seq));
PRAGMA user_version = {VERSION};
COMMIT;
"""
_PAGE_MESSAGES, _PAGE_BYTES = 500, 2 << 20


class StorageError(InputError):
    """The state folder cannot be used just now. Whatever was being written has not been acknowledged."""


class Journal:
    """Messages are numbered in the order in which the sensor took them. Any thread may call; each call is short."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._lock = folder, threading.RLock()
        with self._guarded():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._db = sqlite3.connect(folder / "journal.sqlite", 1, isolation_level=None, check_same_thread=False)
            for setting in ("locking_mode=EXCLUSIVE", "journal_mode=WAL", "synchronous=FULL", "fullfsync=ON"):
                self._db.execute(f"PRAGMA {setting}")
            if (version := self.one("PRAGMA user_version")) == 0:
                self._db.executescript(_SCHEMA)
        if version > VERSION:
            self.close()
            raise InputError(f"The state in {folder} was written by a newer Softgauge. Upgrade Softgauge to use it.")

    def close(self) -> None:
        with self._lock:
            self._db.close()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except (sqlite3.DatabaseError, OSError) as error:
                if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                    raise InputError(f"Another service is using {self.folder}. Give each its own --state.") from error
                raise StorageError(
                    f"Cannot use the state folder {self.folder}: {error}. Check that its disk has room and can be "
                    "written to, then try again."
                ) from error

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """When the block ends, all its writes are on disk, or none is."""
        with self._guarded():
            self._db.execute("BEGIN IMMEDIATE")
            with self._db:
                yield

    def run(self, sql: str, *values: Any) -> list[Any]:
        with self._guarded():
            return self._db.execute(sql, values).fetchall()

    def one(self, sql: str, *values: Any) -> Any:
        """The first value that the query gives, or None."""
        return next((row[0] for row in self.run(sql, *values)), None)

    def put(self, table: str, rows: Sequence[Sequence[Any]]) -> None:
        if rows:
            with self._guarded():
                self._db.executemany(f"REPLACE INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)

    def fact(self, name: str, default: Any = None) -> Any:
        text = self.one("SELECT value FROM facts WHERE name = ?", name)
        return default if text is None else json.loads(text)

    def note(self, **facts: Any) -> None:
        self.put("facts", [(name, json.dumps(value)) for name, value in facts.items()])

    def probe(self) -> None:
        """Raise StorageError unless there is room to write."""
        self.note(probe=" " * (1 << 18))
        self.note(probe="")

    @property
    def head(self) -> int:
        """The number of the newest message."""
        return self.one("SELECT seq FROM sqlite_sequence WHERE name = 'messages'") or 0

    @property
    def horizon(self) -> int:
        """Messages up to this one are pruned."""
        return self.fact("horizon", 0)

    @property
    def size(self) -> int:
        """Bytes in use."""
        return (self.one("PRAGMA page_count") - self.one("PRAGMA freelist_count")) * self.one("PRAGMA page_size")

    def append(self, arrived: float, key: bytes | None, readings: pl.DataFrame) -> int:
        """Add a message and return its number. One that brought only results has no readings."""
        last, content = None, None
        if readings.height:
            last, content = readings["time"].to_physical()[-1], readings.write_ipc(None, compression="zstd").getvalue()
        self.put("messages", [(None, arrived, key, last, content)])
        return self.head

    def readings_of(self, key: bytes) -> pl.DataFrame | None:
        """The readings of the message that came with `key`, if one did."""
        found = self.run("SELECT last, readings FROM messages WHERE key = ?", key)
        return _unpacked(*found[0]) if found else None

    def pages(self, after: int) -> Iterator[list[tuple[int, pl.DataFrame | None]]]:
        """The messages that follow `after` as (number, readings), a few megabytes at a time."""
        head = self.head
        query = "SELECT seq, last, readings FROM messages WHERE seq > ? AND seq <= ? ORDER BY seq LIMIT ?"
        while True:
            with self._guarded():
                page = _filled(self._db.execute(query, (after, head, _PAGE_MESSAGES)))
            if not page:
                return
            yield [(seq, _unpacked(last, content)) for seq, last, content in page]
            after = page[-1][0]

    def forget(self, horizon: int, remembered: int) -> None:
        """Prune messages up to `horizon`, their estimates, and their results if sampled before `remembered`."""
        self.note(horizon=horizon)
        self._delete("messages", "seq", "seq <= ?", horizon, at_once=100)
        first = next((r for page in self.pages(horizon) for _, r in page if r is not None and r.height), None)
        oldest = remembered if first is None else first["time"].to_physical()[0]
        self._delete("estimates", "time, unit, target", "time < ?", oldest)
        self._delete("results", "time, unit, target, value", "time < ? AND seq <= ?", remembered, horizon)

    def _delete(self, table: str, key: str, condition: str, *values: int, at_once: int = 10_000) -> None:
        """In pieces, so that new messages never wait long."""
        piece = f"SELECT {key} FROM {table} WHERE {condition} LIMIT ?"
        while self.run(piece, *values, 1):
            self.run(f"DELETE FROM {table} WHERE ({key}) IN ({piece})", *values, at_once)
            time.sleep(0.002)


def _filled(rows: Iterable[Any]) -> list[Any]:
    page, size = [], 0
    for row in rows:
        page.append(row)
        if (size := size + len(row[2] or b"")) > _PAGE_BYTES:
            break
    return page


def _unpacked(last: int | None, content: bytes | None) -> pl.DataFrame | None:
    """Rows later than the message's `last` have been withdrawn."""
    if content is None:
        return None
    readings = pl.read_ipc(io.BytesIO(content))
    times = readings["time"].to_physical()
    return readings if times[-1] == last else readings.filter(times <= last)
