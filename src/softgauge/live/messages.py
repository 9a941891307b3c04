"""The JSON that comes in, by any door, and its limits."""

import hashlib
from typing import Any

from pydantic_core import from_json

from softgauge.errors import InputError

MAX_BYTES, MAX_ROWS, MAX_CELLS, MAX_COLUMNS = 16 << 20, 100_000, 2_000_000, 5000
MAX_TEXT = 200
_PLAIN = {str, float, int, bool, type(None)}


class TooLarge(InputError):
    """A message is past a limit."""


def parse_rows(body: bytes) -> list[dict[str, Any]]:
    """A JSON list of flat objects."""
    if len(body) > MAX_BYTES:
        raise TooLarge(f"A message may have {MAX_BYTES >> 20} MB. Send the rows in several.")
    try:
        rows = from_json(body)
    except ValueError as error:
        raise InputError(f"The message is not JSON: {error}.") from None
    if not isinstance(rows, list):
        raise InputError('Send a JSON list of rows, like [{"time": "2026-03-12 08:00", "flow": 12.5}].')
    if len(rows) > MAX_ROWS:
        raise TooLarge(f"A message may have {MAX_ROWS:,} rows. Send them in several.")
    columns: set[str] = set()
    for number, row in enumerate(rows, 1):
        if not isinstance(row, dict) or not _PLAIN.issuperset(map(type, row.values())):
            raise InputError(f"Row {number} must be an object whose values are numbers, text or null.")
        columns.update(row)
    if len(columns) > MAX_COLUMNS or len(columns) * len(rows) > MAX_CELLS:
        raise TooLarge(f"A message may have {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells. Send fewer at once.")
    return rows


def fingerprint(body: bytes, key: str = "") -> bytes:
    """What a message shares with its repeats."""
    return hashlib.sha256(key.encode() + b"\0" + body).digest()[:16]
