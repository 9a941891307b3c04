"""Tables on their way out: CSV, Parquet and pandas."""

import os
import sys
from pathlib import Path
from typing import Any

import polars as pl

from softgauge.errors import InputError
from softgauge.files import replacing

# A spreadsheet runs text that starts like this. An apostrophe in front keeps it text; the reader takes that off.
FORMULA = r"'*[=+\-@\t\r＝＋－＠]"


def write_table(frame: pl.DataFrame, path: str | os.PathLike[str] | None) -> None:
    """Write Parquet if the suffix says so, else CSV; to standard output if there is no path."""
    if path is None:
        for start in range(0, max((text := _for_csv(frame)).height, 1), 50_000):
            sys.stdout.buffer.write(text.slice(start, 50_000).write_csv(include_header=not start).encode())
        sys.stdout.buffer.flush()
        return
    suffix = Path(path).suffix.lower()
    if suffix in (".xlsx", ".xls", ".xlsm", ".xlsb", ".ods"):
        raise InputError(f"Cannot write the workbook {path}. Name a .csv file, which Excel opens, or a .parquet file.")
    with replacing(path) as file:
        if suffix in (".parquet", ".pq"):
            frame.write_parquet(file)
        else:
            _for_csv(frame).write_csv(file)


def time_text(times: pl.Series) -> pl.Series:
    """Times as `2026-03-12 08:00:00`, with a fraction and an offset only when they have one."""
    return times.dt.to_string("%Y-%m-%d %H:%M:%S" + _fraction(times) + _offset(times))


def _fraction(times: pl.Series) -> str:
    micro = times.dt.microsecond()
    return "%.6f" if (micro % 1000 != 0).any() else "%.3f" if (micro != 0).any() else ""


def _offset(times: pl.Series) -> str:
    return "%:z" if getattr(times.dtype, "time_zone", None) else ""


def _for_csv(frame: pl.DataFrame) -> pl.DataFrame:
    def plain(column: pl.Series) -> pl.Series:
        if column.dtype == pl.Datetime:
            return time_text(column)
        if column.dtype in (pl.String, pl.Categorical, pl.Enum):
            return _as_text(column.cast(pl.String))
        return column.fill_nan(None) if column.dtype.is_float() else column

    names = _as_text(pl.Series(frame.columns, dtype=pl.String))
    return pl.DataFrame([plain(column).alias(name) for column, name in zip(frame, names, strict=True)])


def _as_text(cells: pl.Series) -> pl.Series:
    return cells.str.replace(f"^({FORMULA})", "'${1}")


def to_pandas(frame: pl.DataFrame) -> Any:
    """The frame in pandas, without needing pyarrow."""
    import pandas as pd

    def convert(column: pl.Series) -> Any:
        zone = getattr(column.dtype, "time_zone", None)
        if zone:
            utc = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
            return pd.Series(utc.to_numpy()).dt.tz_localize("UTC").dt.tz_convert(zone)
        return column.to_numpy()

    return pd.DataFrame({column.name: convert(column) for column in frame})
