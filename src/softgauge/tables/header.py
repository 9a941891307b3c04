"""Finding the column names and the start of the data among titles, comments, group rows and unit rows."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import accumulate

from softgauge.errors import InputError
from softgauge.tables.cells import NO_VALUE, heads_a_time, kind
from softgauge.tables.limits import check_shape
from softgauge.tables.names import clean_name, distinct, is_measure, names_time, says_only
from softgauge.tables.reading import Reading, split_list

HEAD_ROWS = 200  # the header is looked for within these

Grid = list[list[str]]


@dataclass
class Header:
    names: list[str]
    start: int  # the first row of data
    row: int | None = None  # the row of the names
    measures: dict[str, str] = field(default_factory=dict)
    unnamed: set[str] = field(default_factory=set)

    def describe(self, word: str) -> str:
        if self.row is not None:
            return f"names on {word} {self.row + 1}"
        return "no header, so columns are numbered unless --names names them" if self.unnamed else "no header"


def find_header(origin: str, head: Grid, header_row: int | None, *, exact: bool = False) -> Header:
    """The header of a table that begins with `head`. With `exact`, a header must name every column."""
    width = max(map(len, head), default=0)
    check_shape(origin, 0, width)
    if not any(map(any, head)):
        raise InputError(f"{origin} is empty. Export it again.")
    if header_row and (header_row > len(head) or not any(head[header_row - 1])):
        raise InputError(f"{origin} has no column names on line {header_row}. Check --header-row.")
    grid = _Grid([row + [""] * (width - len(row)) for row in head])
    row = grid.names_row(exact) if header_row is None else header_row - 1 if header_row else None
    if row is None:
        while grid.body and grid.is_sparse_data(grid.body - 1):
            grid.body -= 1
        width = max((len(row) for row in head[grid.body :] if any(row)), default=width)
        listed = [names for row in head[: grid.body] if len(names := _listed_names(row)) == width]
        names = listed[0] if listed else [f"column_{i + 1}" for i in range(width)]
        return Header(distinct(names), grid.body, unnamed=set() if listed else set(names))
    return grid.header(row, len(head[row]))


def name_by_position(origin: str, header: Header, reading: Reading) -> Header:
    """Columns with no header take the names of --names. Their number must be right, as one more or less shifts all."""
    given = [clean_name(name) for name in split_list(reading.options.names or "")]
    if header.row is not None:
        if given and not reading.settled and not reading.of_labs:
            reading.note("has a header, so --names was not used; --header-row 0 overrides.", origin)
        return header
    width, before = len(header.names), reading.habits.positions
    if reading.settled and before and (given or header.unnamed):
        targets = set(reading.wanted or ()) - set(reading.sought)
        if width > len(before) or not targets.issuperset(before[width:]):
            raise InputError(
                f"{origin} has no header and {width} columns, where the files of the fit had {len(before)}. "
                "Export the same columns, or add a first line with their names."
            )
        given = given and before[:width]
    elif given and len(given) != width:
        raise InputError(f"--names gives {len(given)} names, but {origin} has {width} columns. Name each, in order.")
    header = replace(header, names=distinct(given), unnamed=set()) if given else header
    reading.habits.positions = before or header.names
    return header


def _listed_names(title: list[str]) -> list[str]:
    """The names in a title such as `Column data (u1,u2,y)`."""
    found = re.search(r"[(:]([^():]+,[^():]+)(?:\)|$)", " ".join(title))
    return [clean_name(name) for name in found[1].split(",")] if found else []


class _Grid:
    """The first rows of a table, with the kind of each cell and of each column."""

    def __init__(self, rows: Grid) -> None:
        self.rows = rows
        self.kinds = [[kind(cell) for cell in row] for row in rows]
        filled = [i for i, row in enumerate(rows) if any(row) and not self._is_comment(i)] or [len(rows) - 1]
        valued = [i for i in filled if {"number", "time"} & set(self.kinds[i])] or filled
        counts = [Counter(column) for column in zip(*(self.kinds[i] for i in valued[len(valued) // 3 :]), strict=True)]
        self.used = [c for c, n in enumerate(counts) if n.total() > n[""]]
        self.times = [c for c, n in enumerate(counts) if n["time"] and n["time"] >= n["number"] + n["text"]]
        self.numbers = [c for c, n in enumerate(counts) if n["number"] and n["number"] >= n["text"] + n["time"]]
        self.body = next((i for i in filled if self._is_data(i)), filled[0] if self.times else filled[-1] + 1)
        if self.times and not self._is_data(self.body):
            self.body = next(i for i in filled if self._has_time(i))

    def _is_comment(self, i: int) -> bool:
        return bool(re.match(r"(?:#|//|%)\s*\w|```", self.rows[i][0])) and not NO_VALUE.match(
            self.rows[i][0].lstrip("#")
        )

    def _has_time(self, i: int) -> bool:
        return any(self.kinds[i][c] == "time" for c in self.times)

    def _is_data(self, i: int) -> bool:
        numbers = sum(self.kinds[i][c] == "number" for c in self.numbers)
        if self.times:
            return self._has_time(i) and numbers > 0
        return numbers > sum(self._is_word(i, c) for c in self.numbers) and 2 * numbers >= len(self.numbers)

    def is_sparse_data(self, i: int) -> bool:
        """Whether a row above the first full one is data with many gaps."""
        if self.times:
            return self._has_time(i) and not any(self._is_word(i, c) for c in self.numbers)
        return sum(map(bool, self.rows[i])) > 0 and not any(self._is_word(i, c) for c in range(len(self.rows[i])))

    def _is_word(self, i: int, c: int) -> bool:
        return self.kinds[i][c] == "text" and not NO_VALUE.search(self.rows[i][c])

    def _is_heading(self, i: int) -> bool:
        """Whether a row above the data may belong to the header."""
        if self.times:
            return any(self.rows[i]) and not self._has_time(i)
        dashes = all(re.fullmatch("[-=]+", self.rows[i][c]) for c in self.used)
        return dashes or any(self._is_word(i, c) for c in self.numbers or self.used)

    def _is_units(self, i: int) -> bool:
        cells = [cell for c in self.numbers if (cell := self.rows[i][c]) and cell != "-"]
        return bool(cells) and 2 * sum(is_measure(cell) or cell[0] in "([（" for cell in cells) >= len(cells)

    def _times_across(self) -> int | None:
        """The row that has times where a header has names."""
        for i, row in enumerate([] if self.times else self.rows[:-1]):
            times = [c for c in self.numbers if heads_a_time(row[c])]
            plain = sum(self.kinds[i][c] == "number" for c in self.numbers)
            if len(times) >= 2 and (not plain or (plain == len(times) and says_only(row[0], "tag"))):
                return i
            if plain > 1:
                break
        return None

    def names_row(self, exact: bool) -> int | None:
        if (across := self._times_across()) is not None:
            self.body = across + 1
            return across
        filled = {i: sum(map(bool, self.rows[i])) for i in range(self.body) if self._is_heading(i)}
        least = min(len(self.used), max(2, len(self.used) / 2)) - (0 in self.used and len(self.used) == 2)
        filled = {i: count for i, count in filled.items() if "".join(self.rows[i]).strip("-=")}
        rows = [i for i, count in filled.items() if (count == len(self.used) if exact else count >= least)]
        if not self.numbers and not self.times:
            row = max(filled, key=lambda i: filled[i], default=0)
            self.body = row + 1
            return row

        def merit(i: int) -> tuple[bool, bool, int, bool, int, int]:
            row = self.rows[i]
            named = any(names_time(row[c]) or says_only(row[c], "tag") for c in self.times or self.used)
            return (
                not self._is_comment(i),
                not (i - 1 in rows and self._is_units(i)),
                sum(bool(row[c]) for c in self.numbers),
                named,
                len(set(row) - {""}),
                -i if named else i,
            )

        return max(rows, key=merit, default=None)

    def header(self, row: int, width: int) -> Header:
        below = []
        for i in range(row + 1, self.body):
            if any(self.rows[i]) and not self._is_heading(i):
                break
            below.append(i)
        units = next((i for i in below if self._is_units(i)), None)
        if units is None and below and self.times and not any(self.rows[below[0]][c] for c in self.times):
            units = below[0] if all(len(cell) <= 10 for cell in self.rows[below[0]]) else None
        others = [self.rows[i] for i in below if i != units]
        above = self.rows[row - 1] if row and sum(map(bool, self.rows[row - 1])) > 1 else [""] * width
        groups: list[str] = list(accumulate(above, lambda last, cell: str(cell or last)))
        own = [clean_name(cell) for cell in self.rows[row][:width]]
        own[0] = own[0].lstrip("#%/ ") if self._is_comment(row) else own[0]
        repeats, names = Counter(own), []
        for c, name in enumerate(own):
            lower = [cells[c] for cells in others]
            if not name:
                name = " ".join([above[c], *lower])
            elif repeats[name] > 1 and c not in self.times:  # the rows around tell them apart
                name = " ".join([groups[c], "" if groups[c] and says_only(name, "value") else name, *lower])
            names.append(clean_name(name))
        final = distinct(name or f"column_{c + 1}" for c, name in enumerate(names))
        cells = [] if units is None else [cell.strip("()[]（） ") for cell in self.rows[units]]
        measures = {name: cell for name, cell in zip(final, cells, strict=False) if cell.strip("-")}
        unnamed = {name for name, given in zip(final, names, strict=True) if not given}
        return Header(final, row + 1 + len(below), row, measures, unnamed)
