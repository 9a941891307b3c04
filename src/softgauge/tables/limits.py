"""The largest input that is read. Anything larger is refused before the work starts."""

from softgauge.errors import InputError

FILE_BYTES = 2_000_000_000
WORKBOOK_BYTES = 500_000_000  # unpacked
WORKBOOK_CELLS = 50_000_000  # of one sheet, from A1 to its last row and column
COLUMNS = 10_000
CELLS = 500_000_000  # rows times tags


def check_shape(origin: str, rows: int, columns: int) -> None:
    """Refuse a table that is too wide or too large."""
    if columns > COLUMNS:
        raise InputError(f"{origin} has {columns:,} columns or tags; the limit is {COLUMNS:,}. Export fewer tags.")
    if rows * columns > CELLS:
        raise InputError(
            f"{origin} makes a table of {rows:,} rows by {columns:,} columns; the limit is {CELLS:,} cells. "
            "Export fewer tags, a shorter period, or values sampled at a fixed interval."
        )
