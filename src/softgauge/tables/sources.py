"""Files, frames and JSON rows, each as sheets of named columns."""

import os
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import nullcontext
from numbers import Real
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from softgauge import progress
from softgauge.errors import InputError
from softgauge.tables import limits
from softgauge.tables.cells import is_time
from softgauge.tables.delimited import HEAD_BYTES, read_delimited
from softgauge.tables.names import clean_name, distinct
from softgauge.tables.reading import Reading, Sheet

Source: TypeAlias = Any
"""A path, a pandas or Polars frame, a list of these, a list of dict rows, or one such row."""

_ARCHIVES = (b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"7z\xbc\xaf", b"Rar!", b"%PDF")


def as_rows(source: Source) -> Sequence[Mapping[str, Any]] | None:
    """The source as a list of dict rows, if that is what it is."""
    if isinstance(source, Mapping):
        return [source]
    return source if isinstance(source, list | tuple) and all(isinstance(row, Mapping) for row in source) else None


def is_pandas(source: Source) -> bool:
    return "pandas" in sys.modules and isinstance(
        source, sys.modules["pandas"].DataFrame | sys.modules["pandas"].Series
    )


def open_sheets(source: Source, reading: Reading) -> Iterator[Sheet]:
    """Each sheet of a source, one at a time."""
    if (rows := as_rows(source)) is not None:
        yield _from_rows(rows)
        return
    items = source if isinstance(source, list | tuple) else [source]
    names = _file_names([Path(item) for item in items if isinstance(item, str | os.PathLike)])
    for item in items:
        if isinstance(item, str | os.PathLike):
            yield from _from_file(Path(item), names[Path(item)], reading)
        elif isinstance(item, pl.DataFrame | pl.LazyFrame):
            yield _from_frame("the table", item.lazy().collect())
        elif is_pandas(item):
            yield _from_frame("the table", from_pandas(item))
        elif isinstance(item, Mapping | list | tuple):
            raise InputError("Give a flat list: either of rows, or of files and frames.")
        else:
            raise InputError(
                f"Cannot read a {type(item).__name__}. Give a path, a pandas or Polars frame, or a list of dict rows."
            )


def _file_names(paths: list[Path]) -> dict[Path, str]:
    """Names with only as many folders as tell the files apart, since notes travel with sensors and pages."""
    depth = 1
    while len({path.parts[-depth:] for path in paths}) < len(set(paths)):
        depth += 1
    return {path: str(Path(*path.parts[-depth:])) for path in paths}


def _from_file(path: Path, origin: str, reading: Reading) -> list[Sheet]:
    try:
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
            content = path.absolute() if path.is_file() else head + file.read(limits.FILE_BYTES)  # a pipe is read once
        size = path.stat().st_size if isinstance(content, Path) else len(content)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {cause}. Check the name of the file.") from None
    if size > limits.FILE_BYTES:
        raise InputError(
            f"{origin} is larger than the limit of {limits.FILE_BYTES / 1e9:g} GB. Export it in several files."
        )
    if not head:
        raise InputError(f"{origin} is empty. Export it again.")
    if head.startswith(_ARCHIVES):
        raise InputError(f"{origin} is an archive or a document, not a table. Unpack it, or export it as CSV.")
    if head.startswith(b"PAR1"):
        return [_from_parquet(origin, content)]
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from softgauge.tables.workbook import read_workbook

        with progress.task(f"Reading {path.name}") if size > 2e6 else nullcontext():
            return read_workbook(origin, content, reading)
    with progress.task(f"Reading {path.name}") if size > 1e8 else nullcontext():
        return [read_delimited(origin, content, head, reading)]


def _from_parquet(origin: str, content: Path | bytes) -> Sheet:
    try:
        scan = pl.scan_parquet(content, glob=False)
        limits.check_shape(origin, scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
        return _from_frame(origin, scan.collect())
    except (pl.exceptions.PolarsError, OSError):
        raise InputError(f"{origin} is a damaged or unfinished Parquet file. Export it again.") from None


def _from_frame(origin: str, frame: pl.DataFrame) -> Sheet:
    limits.check_shape(origin, *frame.shape)
    frame = frame.with_columns(
        pl.col(pl.Float32, pl.Float64).fill_nan(None), pl.col(pl.Categorical, pl.Enum, pl.Time, pl.Null).cast(pl.String)
    )
    frame.columns = distinct(clean_name(name) or f"column_{c + 1}" for c, name in enumerate(frame.columns))
    return Sheet(origin, frame, "frame")


def from_pandas(frame: Any) -> pl.DataFrame:
    """A pandas frame in Polars, without needing pyarrow. An index that is named or holds no numbers is a column."""
    if frame.ndim == 1:  # a row if it is labelled by names, else a column
        is_row = frame.index.inferred_type == "string" and not any(map(is_time, frame.index[:3]))
        frame = frame.to_frame().T.infer_objects() if is_row else frame.to_frame()
    levels = [frame.index.get_level_values(i) for i in range(frame.index.nlevels)]
    kept = [level for level in levels if level.name is not None or level.dtype.kind not in "iuf"]
    items = [("time" if i.name is None and i.dtype.kind == "M" else i.name or "index", i.to_series()) for i in kept]
    items = [item for item in items if item[0] not in frame.columns] + list(frame.items())
    names = distinct(" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name, _ in items)
    return pl.DataFrame([_from_series(column).alias(name) for name, (_, column) in zip(names, items, strict=True)])


def _from_series(column: Any) -> pl.Series:
    if zone := getattr(column.dtype, "tz", None):
        utc = pl.Series(column.dt.tz_convert(None).to_numpy("datetime64[us]")).dt.replace_time_zone("UTC")
        return utc.dt.convert_time_zone(getattr(zone, "key", None) or getattr(zone, "zone", None) or "UTC")
    if column.dtype.kind == "M":
        return pl.Series(column.to_numpy("datetime64[us]"))
    if column.dtype.kind in "iu" and not column.hasnans:
        return pl.Series(column.to_numpy("int64"))
    if column.dtype.kind in "iufb":
        return pl.Series(column.to_numpy("float64", na_value=float("nan")))
    gaps = column.isna().tolist()
    return pl.Series([None if gap else _text(x) for x, gap in zip(column.tolist(), gaps, strict=True)], dtype=pl.String)


def _text(value: object) -> str:
    """A cell of a column of mixed types. A fourth decimal keeps 4.031 from being taken for four thousand."""
    if isinstance(value, bool) or not isinstance(value, Real):
        return str(value)
    if isinstance(value, int) and value.bit_length() > 1000:
        return "inf"
    text = str(value).removesuffix(".0")
    return text + "0" if text[-4:-3] == "." else text


def _from_rows(rows: Sequence[Mapping[str, Any]]) -> Sheet:
    given = dict.fromkeys(name for row in rows for name in row)
    limits.check_shape("The list of rows", len(rows), len(given))
    names = {name: clean_name(str(name).encode(errors="replace").decode()) or "column" for name in given}
    columns: dict[str, list[str | None]] = {name: [None] * len(rows) for name in names.values()}
    for number, row in enumerate(rows):
        for name, value in row.items():
            if isinstance(value, Collection) and not isinstance(value, str):
                raise InputError(f"Row {number + 1} has a nested value for {name!r}. Give one number or text for each.")
            text = _text(int(value) if isinstance(value, bool) else value)
            if value is not None and text not in ("nan", "<NA>", "NaT"):
                columns[names[name]][number] = text.encode(errors="replace").decode()
    frame = pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))
    return Sheet("the rows", frame, "rows")
