"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
import zlib
from pathlib import Path

import fastexcel
import polars as pl

from softgauge.errors import InputError
from softgauge.tables import limits
from softgauge.tables.header import HEAD_ROWS, Header, find_header, name_by_position
from softgauge.tables.names import key, match_name
from softgauge.tables.reading import Reading, Sheet, listed


def read_workbook(origin: str, content: Path | bytes, reading: Reading) -> list[Sheet]:
    """The sheet with the most numbers, and every other sheet that has the same columns."""
    data = content.read_bytes() if isinstance(content, Path) else content
    try:
        if data.startswith(b"PK"):
            _check_size(origin, data)
        book = fastexcel.read_excel(data)
        asked = reading.options.sheet
        names = [match_name(asked, book.sheet_names, f"sheet in {origin} named")] if asked else book.sheet_names
        loaded = {name: _cells(book, name) for name in names}
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, NotImplementedError, RuntimeError, EOFError):
        raise InputError(
            f"{origin} is not a workbook that can be read: it is damaged, locked by a password, or an archive. "
            "Save or unpack it again as .xlsx or CSV."
        ) from None
    sheets, headers = {}, {}
    for name, (cells, _) in loaded.items():
        head = [[(cell or "").strip() for cell in row] for row in cells.head(HEAD_ROWS).rows()]
        if any(map(any, head)) and (reading.options.header_row or 0) <= len(head):
            place = f"{origin} (sheet {name})"
            headers[name] = header = find_header(place, head, reading.options.header_row)
            sheets[name] = _sheet(place, cells, header)
    if not sheets:
        raise InputError(f"{origin} is empty. Export it again.")
    wanted = {key(name) for name in reading.sought}
    columns = {name: {key(column) for column in sheet.frame.columns} for name, sheet in sheets.items()}
    main = max(sheets, key=lambda name: (len(columns[name] & wanted), loaded[name][1], sheets[name].frame.height))
    chosen = [name for name in sheets if name == main or (columns[name] == columns[main] and sheets[name].frame.height)]
    for name in chosen:
        header = name_by_position(sheets[name].origin, headers[name], reading)
        if header is not headers[name]:
            sheets[name] = _sheet(sheets[name].origin, loaded[name][0], header)
        reading.note(f"{header.describe('row')}.", sheets[name].origin)
    if others := [repr(name) for name in sheets if name not in chosen]:
        reading.note(f"did not read the sheet {listed(others)}; --sheet chooses one.", origin)
    return [sheets[name] for name in chosen]


def _sheet(origin: str, cells: pl.DataFrame, header: Header) -> Sheet:
    body = pl.DataFrame(map(_trim_times, cells.slice(header.start)))
    body.columns = header.names
    return Sheet(origin, body, "file", header.start + 1, None, header.measures, header.unnamed)


def _cells(book: fastexcel.ExcelReader, name: str) -> tuple[pl.DataFrame, int]:
    """A sheet as text, and how many of its cells are numbers or times."""
    # Numbers are read apart, as the library's text rounds them.
    text, numbers = (
        book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype).to_polars() for dtype in ("string", "float")
    )
    if text.is_empty():
        return text, 0
    # A fourth decimal keeps a stored 4.031 from ever being taken for four thousand.
    exact = [
        pl.lit(column).cast(pl.String).str.replace(r"\.0$", "").str.replace(r"\.\d{3}$", "${0}0") for column in numbers
    ]
    is_number = [pl.col(c).str.contains(r"^-?\d+(\.\d+)?$") for c in text.columns]
    stored = zip(text.columns, is_number, exact, strict=True)
    cells = text.select(pl.when(test).then(pl.coalesce(number, c)).otherwise(c).alias(c) for c, test, number in stored)
    return cells, sum(cells.select(pl.all().str.contains(r"^\W{0,2}\d").sum()).row(0))


def _trim_times(cells: pl.Series) -> pl.Series:
    """A workbook gives every time a date, and every date a time. Take off those that mean nothing."""
    if not cells.str.contains(":", literal=True).any():
        return cells
    cells = cells.str.replace(r"^1899-12-3[01] ", "").str.replace(r"^1900-01-01 00:00:00$", "24:00")
    dates = cells.str.strip_suffix(" 00:00:00")
    return cells if dates.str.contains(r"\d:\d").any() else dates


def _check_size(origin: str, data: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if (size := sum(part.file_size for part in archive.infolist())) > limits.WORKBOOK_BYTES:
            raise InputError(
                f"{origin} unpacks to {size / 1e6:,.0f} MB; the limit is {limits.WORKBOOK_BYTES / 1e6:,.0f} MB. "
                "Save the data as CSV."
            )
        for part in archive.infolist():
            xml = archive.read(part)  # fails if the part is larger than it claims
            if "worksheets/" in part.filename and _extent(xml) > limits.WORKBOOK_CELLS:
                raise InputError(
                    f"A sheet of {origin} spans more than the limit of {limits.WORKBOOK_CELLS:,} cells. "
                    "Delete stray cells far from the table, or save the data as CSV."
                )


def _extent(xml: bytes) -> int:
    """Rows times columns up to the last filled cell, all of which would be held in memory."""
    last_row, last_column = 0, b"A"
    for cell in re.finditer(rb' r="([A-Z]{1,3})(\d{1,9})"[^>/]{0,99}>', xml):
        last_row = max(last_row, int(cell[2]))
        if (len(cell[1]), cell[1]) > (len(last_column), last_column):
            last_column = cell[1]
    return last_row * sum((letter - 64) * 26**place for place, letter in enumerate(reversed(last_column)))
