"""Text files whose columns are set apart by a character or by spaces."""

import codecs
import csv
import io
import re
from collections import Counter
from itertools import chain, islice
from pathlib import Path

import polars as pl

from softgauge.errors import InputError
from softgauge.tables.cells import decimal_shown, kind
from softgauge.tables.header import HEAD_ROWS, Grid, Header, find_header, name_by_position
from softgauge.tables.names import find_name, suggests
from softgauge.tables.reading import Reading, Sheet

ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "gb18030", "cp1251"]
HEAD_BYTES = 1_000_000
LARGE_BYTES = 4_000_000  # from here on it pays to let Polars parse the numbers as it reads

_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_SPACINGS = (r"[ \t]+", r"(?<![ \t])(?: (?!\d\d?:\d\d)|\t)[ \t]*", r"[ \t]{2,}|\t")  # any; not inside a time; wide
_SPILL = "\0spill"  # a column for cells beyond the last name


def read_delimited(origin: str, content: Path | bytes, head: bytes, reading: Reading) -> Sheet:
    """The table in a text file that begins with `head`."""
    import chardet

    options = reading.options
    encoding = options.encoding or chardet.detect(head, max_bytes=HEAD_BYTES, include_encodings=ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError(f"{origin} is not a table that can be read. Export it as CSV, Excel or Parquet.")
    text = head.decode(encoding, errors="replace").removeprefix("\ufeff")
    if re.match(r'\s*(?:<[!?]?(?:html|doctype|xml|table)|\[?\s*\{\s*")', text, re.IGNORECASE):
        raise InputError(f"{origin} holds HTML, XML or JSON, not a plain table. Save it as CSV or .xlsx.")
    lines = list(islice(io.StringIO(text, newline=None), HEAD_ROWS + (options.header_row or 0)))
    lines = lines[:-1] if len(head) == HEAD_BYTES and len(lines) > 1 else lines
    separator, spacing = _find_separator(lines, options.separator)
    if spacing or codecs.lookup(encoding).name not in ("ascii", "utf-8", "utf-8-sig") or re.search("\r[^\n]", text):
        content = _as_utf8(origin, content, encoding, spacing)
    try:
        grid, line_of = _split(lines, separator, spacing)
    except csv.Error as error:
        raise InputError(f"Cannot read {origin}: {error}. Check its quotation marks, or export it again.") from None
    header = find_header(origin, grid, options.header_row, exact=bool(spacing))
    header = name_by_position(origin, header, reading)
    skip = line_of[header.start]
    frame = _read_body(origin, content, header, grid[header.start :], skip, separator, reading)
    sheet = Sheet(origin, frame.drop(_SPILL), "file", skip + 1, separator, header.measures, header.unnamed)
    _refuse_spill(sheet, frame[_SPILL])
    between = "spaces" if spacing else _SEPARATORS.get(separator, repr(separator))
    reading.note(f"{encoding.lower()} text, {between} between columns, {header.describe('line')}.", origin)
    return sheet


def _respace(text: str, spacing: str) -> str:
    return re.sub(spacing, "\t", re.sub(r"(?m)^[ \t]+|(?<=^#)[ \t]+", "", text))


def _split(lines: list[str], separator: str, spacing: str | None) -> tuple[Grid, list[int]]:
    """The cells of each row, and the line on which each row starts."""
    lines = [_respace(line.strip(), spacing) + "\n" for line in lines] if spacing else lines
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    grid, line_of = [], [0]
    for row in reader:
        grid.append([cell.strip() for cell in row] or [""])
        line_of.append(reader.line_num)
    return grid, line_of


def _find_separator(lines: list[str], given: str | None) -> tuple[str, str | None]:
    """The way of splitting lines that lays bare the most numbers and times, in rows of equal length."""
    if given and given != " ":
        return given, None
    filled = [line[:2000] for line in lines if line.strip()]
    filled = filled[:15] + filled[15:][-15:]

    def merit(way: tuple[str, str | None]) -> tuple[float, int, bool]:
        rows = _split(filled, *way)[0]
        width, alike = max(Counter(map(len, rows)).items(), key=lambda item: item[::-1], default=(1, 0))
        cells = [cell for row in rows if len(row) == width for cell in row]
        clear = sum(kind(cell) in ("number", "time") for cell in cells)
        muddled = sum(kind(cell) == "text" and bool(re.search(r"[;\t|]|\d,\d|\d +-?\d", cell)) for cell in cells)
        return (round(clear / (clear + muddled), 1) if clear and width > 1 else 0), alike * (width > 1), not way[1]

    marks = [] if given else [(mark, None) for mark in _SEPARATORS if mark == "," or any(mark in x for x in filled)]
    ways: list[tuple[str, str | None]] = [*marks, *(("\t", spacing) for spacing in _SPACINGS)]
    merits = {way: merit(way) for way in ways}
    if not given and any(merits[way][0] >= 0.5 for way in marks):
        ways = [*marks]
    elif not given and not any(merits[way][0] for way in ways):
        return max(marks, key=merits.__getitem__)
    return max(ways, key=merits.__getitem__)


def _as_utf8(origin: str, content: Path | bytes, encoding: str, spacing: str | None) -> bytes:
    raw = content.read_bytes() if isinstance(content, Path) else content
    try:
        text = io.TextIOWrapper(io.BytesIO(raw), encoding).read().removeprefix("\ufeff")
    except UnicodeError:
        raise _wrong_encoding(origin, encoding) from None
    return (_respace(text, spacing) if spacing else text).encode()


def _wrong_encoding(origin: str, encoding: str) -> InputError:
    return InputError(f"{origin} is not {encoding} text throughout. Give its encoding, as in --encoding cp1252.")


def _read_body(
    origin: str, content: Path | bytes, header: Header, head: Grid, skip: int, separator: str, reading: Reading
) -> pl.DataFrame:
    as_text = dict.fromkeys([*header.names, _SPILL], pl.String())

    def read(schema: dict, quote: str | None = '"', comma: bool = False) -> pl.DataFrame:
        return pl.read_csv(
            content,
            has_header=False,
            separator=separator,
            quote_char=quote,
            skip_lines=skip,
            schema=schema,
            decimal_comma=comma,
            missing_columns="insert",
            extra_columns="ignore",
            truncate_ragged_lines=True,
            raise_if_empty=False,
            glob=False,
        )

    size = content.stat().st_size if isinstance(content, Path) else len(content)
    numeric, comma = _plain_numbers(header, head, separator, reading) if size > LARGE_BYTES else ([], False)
    if numeric:
        try:
            frame = read(as_text | dict.fromkeys(numeric, pl.Float64()), comma=comma)
            if not comma or _points_are_in_text(content, skip, frame):
                reading.habits.learn_decimal("," if comma else ".", separator)
                return frame
        except pl.exceptions.PolarsError:
            pass  # some cell further down is no plain number
    for quote in ('"', None):  # a lone inch mark is no quotation
        try:
            return read(as_text, quote)
        except pl.exceptions.PolarsError as error:
            problem = str(error).splitlines()[0]
    if "utf" in problem.lower():
        raise _wrong_encoding(origin, "UTF-8")
    raise InputError(f"Cannot read {origin}: {problem}. Check --separator and --header-row.")


def _plain_numbers(header: Header, head: Grid, separator: str, reading: Reading) -> tuple[list[str], bool]:
    """The columns that begin with plain numbers only, and whether these have decimal commas."""
    marks = set(filter(None, map(decimal_shown, islice(chain.from_iterable(head), 2000))))
    marks = marks or ({"."} if separator == "," else set())
    if len(marks) != 1 or reading.options.decimal not in (None, *marks):
        return [], False
    plain = re.compile(rf"(?:-?\d+(?:[{marks.pop()}]\d*)?(?:[eE][+-]?\d+)?)?")
    labels = {find_name(name, header.names) for name in (reading.options.unit, reading.options.tag_column) if name}
    columns = {name: [row[c] for row in head if len(row) > c] for c, name in enumerate(header.names)}
    numeric = [
        name
        for name, cells in columns.items()
        if any(cells) and all(map(plain.fullmatch, cells)) and name not in labels and not suggests(name, "tag")
    ]
    return numeric, "," in plain.pattern


def _points_are_in_text(content: Path | bytes, skip: int, frame: pl.DataFrame) -> bool:
    """Polars takes 1.234 for about one even among decimal commas, so make sure that no number had a point."""
    import numpy as np

    with content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as file:
        list(islice(file, skip))
        points = sum(np.count_nonzero(np.frombuffer(b, np.uint8) == 46) for b in iter(lambda: file.read(1 << 18), b""))
    return points == sum(frame.select(pl.col(pl.String).str.count_matches(".", literal=True).sum()).row(0))


def _refuse_spill(sheet: Sheet, spill: pl.Series) -> None:
    """A row with more cells than names has its values in the wrong columns."""
    if spill.null_count() == len(spill):
        return
    for row in (spill.str.strip_chars() != "").arg_true():
        cells = [str(cell).strip() for cell in sheet.frame.row(row) if cell is not None]
        if any(kind(cell) in ("number", "time") for cell in cells) and not cells[0].startswith("#"):
            raise InputError(
                f"{sheet.where(row)} has more cells than the table has columns ({sheet.frame.width}). If numbers or "
                "comments contain the separator, export them in quotes or with another one; else check --header-row."
            )
