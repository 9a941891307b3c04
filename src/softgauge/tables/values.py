"""Columns of cells become columns of numbers. Null is a gap; NaN is a reading that is known to be bad."""

import math
import re
from collections import Counter
from functools import cached_property

import polars as pl

from softgauge.errors import InputError
from softgauge.tables.cells import EITHER, NO_VALUE, NOT_DETECTED, SWITCH, Number, decimal_shown, parse_number
from softgauge.tables.names import KEYS, key
from softgauge.tables.options import Decimal
from softgauge.tables.reading import Reading, Sheet, sample, split_list

OVERFLOW = 1e25
_ALWAYS_SUSPECT = (
    -999.0,
    -999.25,
    -999.9,
    -999.99,
    -9999.0,
    -9999.9,
    -9999.99,
    -99999.0,
    -999999.0,
    -32767.0,
    -32768.0,
)
_SUSPECT = (*_ALWAYS_SUSPECT, -99.0, -99.9, -99.99, -200.0, 999.9, 9999.0, 9999.9, 99999.0, 999999.0, 32767.0, 65535.0)


class Numbers:
    """Reads the value columns of one sheet, which share a decimal mark unless one shows its own."""

    def __init__(self, sheet: Sheet, frames: list[pl.DataFrame], reading: Reading) -> None:
        self.sheet, self.reading = sheet, reading
        self.texts = {c.name: c for frame in frames for c in frame if c.dtype == pl.String and c.name not in KEYS}

    @cached_property
    def _shown(self) -> dict[str, Decimal]:
        """The decimal mark of each column that gives it away."""
        size = max(10, 5000 // len(self.texts))
        votes = {
            name: Counter(filter(None, map(decimal_shown, sample(c, min(size, 200))))) for name, c in self.texts.items()
        }
        return {name: count.most_common(1)[0][0] for name, count in votes.items() if count}

    def _decimal(self, cells: pl.Series) -> Decimal:
        reading, sheet = self.reading, self.sheet
        if reading.options.decimal:
            return reading.options.decimal
        if sheet.kind == "rows" and reading.settled:
            return reading.habits.decimal or "."
        if marks := Counter(self._shown.values()):
            return self._shown.get(cells.name) or marks.most_common(1)[0][0]
        unclear = cells.filter(cells.str.contains(EITHER))
        commas = unclear.str.contains(",", literal=True).any()
        if not commas and (sheet.separator in (",", None) or not len(unclear)):
            return "."
        alike = sheet.separator in (None, reading.habits.separator)  # another separator means another program
        habit = reading.habits.decimal if alike else None
        if mark := next(filter(None, map(decimal_shown, cells.drop_nulls().unique(maintain_order=True))), habit):
            return mark
        if commas == (sheet.separator == ";"):
            return "," if commas else "."
        raise InputError(
            f"In {sheet.origin}, {unclear[0]!r} in {cells.name!r} could have a decimal mark or a thousands separator. "
            + reading.cure("--decimal . or --decimal ,", "Write it like 1234.5")
        )

    def read(self, column: pl.Series, name: str) -> pl.Series | None:
        """The numbers of the column that holds the tag `name`, or None if it is not a column of numbers."""
        if column.dtype.is_numeric() or column.dtype == pl.Boolean:
            return column.cast(pl.Float64).alias(name)
        if column.dtype != pl.String:
            if self.reading.settled:
                raise InputError(f"{column.name!r} in {self.sheet.origin} holds {column.dtype}. Give it numbers.")
            self.reading.dropped[name] = "not numbers"
            return None
        decimal = self._decimal(column)
        if decimal == "," and not (self.sheet.kind == "rows" and self.reading.settled):
            plain = column.set(column.str.contains(".", literal=True).fill_null(False), None).str.replace(
                ",", ".", literal=True
            )
            self.reading.note("Read numbers with a decimal comma; --decimal overrides.")
        else:
            plain = column
        if decimal == "," or column.name in self._shown:
            self.reading.habits.learn_decimal(decimal, self.sheet.separator)
        numbers = plain.cast(pl.Float64, strict=False)
        if numbers.null_count() > column.null_count():
            numbers = plain.str.strip_chars().cast(pl.Float64, strict=False)
        if numbers.null_count() == column.null_count():
            return numbers.alias(name)
        rows = (numbers.is_null() & column.is_not_null()).arg_true()
        odd = column.gather(rows)
        meanings = self._odd_cells(odd, numbers, name, decimal)
        if meanings is None:
            return None
        return numbers.scatter(rows, odd.replace_strict(meanings, return_dtype=pl.Float64)).alias(name)

    def _odd_cells(
        self, odd: pl.Series, numbers: pl.Series, name: str, decimal: Decimal
    ) -> dict[str, float | None] | None:
        """What each cell that is no plain number stands for, or None if the column is one of text."""
        reading, habits = self.reading, self.reading.habits
        counts = dict(odd.to_frame("cell").group_by("cell", maintain_order=True).len().rows())
        prose = not reading.settled and not numbers.count() and len(counts) > 1000  # spare parsing every cell of it
        if prose and not any(parse_number(cell, decimal) for cell in sample(odd, 300)):
            reading.dropped[name] = "text, not numbers"
            return None
        parsed = {cell: number for cell in counts if (number := parse_number(cell, decimal))}
        words = [cell for cell in counts if cell not in parsed and not NO_VALUE.search(cell[:200].strip())]
        if not reading.settled:
            if (
                not parsed
                and words
                and all(key(w) in SWITCH for w in words)
                and numbers.drop_nans().is_in([0.0, 1.0]).all()
            ):
                habits.switches.append(name)
            elif sum(not NOT_DETECTED.fullmatch(w.strip()) for w in words) > numbers.count() + sum(
                counts[c] for c in parsed
            ):
                reading.dropped[name] = "text, not numbers"
                return None
            if limits := [number.value for number in parsed.values() if number.bound == "<"]:
                habits.detection_limits[name] = min(*limits, habits.detection_limits.get(name, math.inf))
            if measures := Counter(number.measure for number in parsed.values() if number.measure):
                habits.measures.setdefault(name, measures.most_common(1)[0][0])
        meanings: dict[str, float | None] = {}
        for cell, count in counts.items():
            value, what = self._meaning(cell.strip(), parsed.get(cell), name)
            if what == "text" and self.sheet.kind == "rows" and reading.settled:
                raise InputError(f"{cell[:80]!r} is not a number. Give {name!r} a number, or null if there is none.")
            if what:
                reading.count(_ACCOUNTS[what], name, count)
            meanings[cell] = value
        return meanings

    def _meaning(self, cell: str, number: Number | None, name: str) -> tuple[float | None, str]:
        """A cell's value, and the account under which it is counted."""
        habits, policy = self.reading.habits, self.reading.options.censored or "half"
        if not cell:
            return None, ""
        if not number and NOT_DETECTED.fullmatch(cell):
            if name not in habits.detection_limits:
                return math.nan, "undetected"
            number = Number(habits.detection_limits[name], "<")
        if not number:
            if name in habits.switches and key(cell) in SWITCH:
                return SWITCH[key(cell)], "switch"
            return math.nan, "marked" if NO_VALUE.search(cell[:200]) else "text"
        if number.measure and key(number.measure) != key(habits.measures.get(name, number.measure)):
            return math.nan, "measure"
        if not number.bound:
            return number.value, "thousands" if abs(number.value) >= 1000 and re.match(EITHER, cell) else ""
        if policy == "drop":
            return math.nan, "censored"
        halve = number.bound == "<" and policy == "half" and number.value > 0
        return (number.value / 2, "half") if halve else (number.value, "limit")


_ACCOUNTS = {
    "marked": "Dropped {}: error text or a mark for no value",
    "text": "Dropped {}: text that is not a number",
    "measure": "Dropped {}: in another unit than the rest of the column",
    "undetected": "Dropped {}: not detected, with no limit stated in the column",
    "censored": "Dropped {}: beyond a detection limit",
    "half": "Took {} below a detection limit as half the limit; --censored overrides",
    "limit": "Took {} beyond a limit as the limit; --censored overrides",
    "thousands": "Took the mark in {} for a thousands separator; --decimal overrides",
    "switch": "Took {} such as on and off as 1 and 0",
}


def drop_sentinels(frames: list[pl.DataFrame], reading: Reading) -> list[pl.DataFrame]:
    """The frames with NaN for overflows, and for numbers such as -9999 that stand far from a tag's other values."""
    ends: list[dict[str, tuple[float, float]]] = []
    for frame in frames:
        tags = [name for name in frame.columns if name not in KEYS]
        lows, highs = (frame.select(tags).min(), frame.select(tags).max()) if tags else (frame, frame)
        pairs = {name: (lows[name][0], highs[name][0]) for name in tags}
        ends.append({name: pair for name, pair in pairs.items() if pair[0] is not None and not math.isnan(pair[0])})
    if not reading.settled:
        _decide_sentinels(frames, ends, reading)
    cleaned = []
    for frame, ranges in zip(frames, ends, strict=True):
        for name, (low, high) in ranges.items():
            column = original = frame[name]
            tests = {
                f"the placeholder {value:g}; --missing overrides": column == value
                for value in reading.habits.sentinels.get(name, ())
                if low <= value <= high
            }
            if max(-low, high) >= OVERFLOW:
                tests["overflow"] = (column.abs() >= OVERFLOW) & column.is_not_nan()
            for reason, test in tests.items():
                reading.drop(reason, name, int(test.sum()))
                column = column.set(test.fill_null(False), math.nan)
            frame = frame if column is original else frame.with_columns(column)
        cleaned.append(frame)
    return cleaned


def _decide_sentinels(frames: list[pl.DataFrame], ends: list[dict[str, tuple[float, float]]], reading: Reading) -> None:
    sentinels, given = reading.habits.sentinels, reading.options.missing
    names = list(dict.fromkeys(name for ranges in ends for name in ranges))
    if given:
        try:
            values = [] if key(given) == "none" else [float(item) for item in split_list(given)]
        except ValueError:
            raise InputError(f"--missing takes numbers, as in --missing=-9999,-200, not {given!r}.") from None
        sentinels.update(dict.fromkeys(names, values))
        return
    for name in names:
        low, high = min(r[name][0] for r in ends if name in r), max(r[name][1] for r in ends if name in r)
        suspects: tuple[float, ...] = _ALWAYS_SUSPECT
        if low in _SUSPECT or high in _SUSPECT or max(-low, high) >= OVERFLOW:
            column = pl.concat([frame[name] for frame in frames if name in frame.columns]).drop_nulls().drop_nans()
            suspect = column.is_in(_SUSPECT)
            rest = column.filter(~suspect & (column.abs() < OVERFLOW))
            if rest.n_unique() > 2:  # else this may be a set point that switches between two or three values
                suspects = (*suspects, *(value for value in column.filter(suspect).unique() if value not in suspects))
            low, high = (rest.min(), rest.max()) if len(rest) else (0.0, 0.0)  # type: ignore[assignment]
        sentinels[name] = [value for value in suspects if (low > value / 2 if value < 0 else high < value / 2)]
