"""One act of reading: the sheets it works on, the decisions it takes, and the account it gives of them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

import polars as pl
from pydantic import BaseModel, ConfigDict

from softgauge.tables.names import find_name, match_name
from softgauge.tables.options import DateOrder, Decimal, ReadOptions


@dataclass
class Sheet:
    """Named columns as a source holds them: text, or already typed."""

    origin: str
    frame: pl.DataFrame
    kind: Literal["file", "frame", "rows"] = "file"
    first_line: int = 1
    separator: str | None = None
    measures: dict[str, str] = field(default_factory=dict)
    unnamed: set[str] = field(default_factory=set)

    def where(self, row: int) -> str:
        return f"{self.origin}, {'line' if self.separator else 'row'} {self.first_line + row}"


class Habits(BaseModel):
    """What the first reading of a plant's files decided, and later ones keep to."""

    model_config = ConfigDict(defer_build=True)

    positions: list[str] = []  # the names given to the columns of a file with no header
    units: list[str] = []  # as first spelt
    time: list[str] = []
    reported: str | None = None
    long: list[str] = []  # the columns of tags and of values, if the table is long
    date_order: DateOrder | None = None
    late_midnight: bool = False  # 00:00 carries the date of the day that it ends
    decimal: Decimal | None = None
    separator: str | None = None  # of the file that showed the decimal mark
    good: dict[str, list[str]] = {}  # by quality column
    sentinels: dict[str, list[float]] = {}  # has every tag
    switches: list[str] = []  # tags written as on and off
    detection_limits: dict[str, float] = {}
    measures: dict[str, str] = {}
    held: list[str] = []  # tags stored on change
    carried: list[str] = []  # lab values repeated until the next result

    def learn_decimal(self, mark: Decimal, separator: str | None) -> None:
        if not self.decimal:
            self.decimal, self.separator = mark, separator


class Memory(BaseModel):
    """What the rows read so far leave behind for those that follow. Each entry is keyed by unit first."""

    model_config = ConfigDict(defer_build=True)

    rows: dict[str, int] = {}
    repeated_hour: dict[str, tuple[datetime, bool]] = {}  # the latest time seen in it, and whether the clock went back
    held: dict[str, dict[str, tuple[int, float | None]]] = {}  # by tag: time and value
    carried: dict[str, dict[str, tuple[int, float | None]]] = {}

    def draft(self) -> "Memory":
        """A copy to work on. Inner dictionaries are shared, so replace them and never change them."""
        return self.model_copy(update={name: dict(entries) for name, entries in self})


@dataclass
class Reading:
    """The state of one reading of a history or of lab sheets."""

    options: ReadOptions
    habits: Habits = field(default_factory=Habits)
    memory: Memory = field(default_factory=Memory)
    wanted: tuple[str, ...] | None = None  # given when the habits are settled: the only tags to read
    sought: tuple[str, ...] = ()  # columns that tell the right sheet of a workbook
    by_row: bool | None = None  # whether the plant is known to go without dates
    of_labs: bool = False
    span: tuple[int, int] | None = None  # where the times are expected to fall, in microseconds
    optional: frozenset[str] = frozenset()  # options whose column may be in another file
    counted_rows: bool = False  # whether row order stood in for a clock
    found: set[str] = field(default_factory=set)  # options whose column was here
    recorded: set[str] = field(default_factory=set)  # tags that came with times of their own
    columns: dict[str, None] = field(default_factory=dict)  # every name met, for suggestions
    dropped: dict[str, str] = field(default_factory=dict)
    _notes: dict[str, dict[str, None]] = field(default_factory=dict)
    _cells: dict[str, Counter[str]] = field(default_factory=dict)

    @property
    def settled(self) -> bool:
        return self.wanted is not None

    def column(self, option: str, sheet: Sheet) -> str | None:
        """The column that an option names. In later data our own name for it will do."""
        name = getattr(self.options, option)
        if not name:
            return None
        found = find_name(name, sheet.frame.columns)
        if found:
            self.found.add(option)
        elif self.settled or self.of_labs:
            found = find_name(option, sheet.frame.columns)
        if found or option in self.optional:
            return found
        return match_name(name, sheet.frame.columns, f"column in {sheet.origin} named")

    def note(self, text: str, origin: str | None = None) -> None:
        """Remark on the reading, or on one file. Files that get the same remark share a line."""
        self._notes.setdefault(text, {}).update({origin: None} if origin else {})

    def cure(self, option: str, otherwise: str) -> str:
        """How to settle a doubt. Later data takes no options of its own."""
        return f"{otherwise}, or say which when fitting ({option})." if self.settled else f"Say which ({option})."

    def count(self, what: str, column: str, cells: int) -> None:
        """Count cells of a column that were dropped or changed. `what` is a sentence with {} for their number."""
        if cells:
            self._cells.setdefault(what, Counter())[column] += cells

    def drop(self, reason: str, column: str, cells: int) -> None:
        self.count(f"Dropped {{}}: {reason}", column, cells)

    @property
    def notes(self) -> list[str]:
        notes = [f"{listed(origins, 5)}: {text}" if origins else text for text, origins in self._notes.items()]
        for what, counts in self._cells.items():
            places = listed(f"{name}: {count:,}" for name, count in counts.most_common())
            notes.append(f"{what.replace('{}', counted(counts.total(), 'cell'), 1)} ({places}).")
        by_reason: dict[str, list[str]] = {}
        for name, reason in self.dropped.items():
            by_reason.setdefault(reason, []).append(name)
        return notes + [f"Left out {listed(map(repr, names))}: {reason}." for reason, names in by_reason.items()]


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def listed(items: Iterable[str], most: int = 8) -> str:
    items = list(items)
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def split_list(text: str) -> list[str]:
    """The items of an option such as `A,B`."""
    return [item.strip() for item in text.split(",") if item.strip()]


def sample(cells: pl.Series, size: int) -> list:
    """About `size` filled cells from all along a column."""
    filled = cells.drop_nulls() if cells.has_nulls() else cells
    return filled.gather_every(max(1, len(filled) // size)).to_list()
