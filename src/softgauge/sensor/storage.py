"""The `.gauge` file: a zip of one JSON document and plain arrays. It holds no pickle, and opening it runs no code.

An object is stored as its class's name and its attributes, and comes back by having them set: nothing is called on
the file's behalf. Only this package's own records and models can be named.
"""

import dataclasses
import io
import json
import zipfile
import zlib
from importlib import import_module
from typing import Any, BinaryIO, TypeVar

import numpy as np
import polars as pl
from pydantic import BaseModel

from softgauge.errors import InputError

T = TypeVar("T")
FORMAT, VERSION = "softgauge sensor", 1
MAX_BYTES, MAX_JSON_BYTES, MAX_ARRAYS = 4 << 30, 64 << 20, 100_000
_DOCUMENT = "sensor.json"
_HOMES = ("sensor", "models", "tables")
_COLUMNS = {str(kind): kind for kind in (pl.Float64, pl.Int64, pl.String)}


def pack(root: object) -> bytes:
    """The file's content. The same state always gives the same bytes."""
    arrays: list[np.ndarray] = []
    document = json.dumps({"format": FORMAT, "version": VERSION, "sensor": _encode(root, arrays)}).encode()
    if len(document) > MAX_JSON_BYTES or len(arrays) > MAX_ARRAYS or sum(a.nbytes for a in arrays) > MAX_BYTES:
        raise InputError("The sensor is too large for one file. Fit its targets separately, or lower --memory.")
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), document, zipfile.ZIP_DEFLATED)
        for number, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=array.nbytes > 1 << 30) as entry:
                np.lib.format.write_array(entry, array, allow_pickle=False)
    return buffer.getvalue()


def unpack(file: BinaryIO, kind: type[T], name: str) -> T:
    """Read what `pack` wrote. `name` is what errors call the file."""
    foreign = InputError(f"{name} is not a Softgauge sensor file. Make one with `softgauge fit`.")
    if file.read(2) != b"PK":
        raise foreign
    try:
        with zipfile.ZipFile(file) as archive:
            sizes = {entry.filename: entry.file_size for entry in archive.infolist()}
            if _DOCUMENT not in sizes:
                raise foreign
            if sizes[_DOCUMENT] > MAX_JSON_BYTES or sum(sizes.values()) > MAX_BYTES + MAX_JSON_BYTES:
                raise InputError(f"{name} is too large: a sensor unpacks to at most 4 GB of arrays and 64 MB of JSON.")
            document = json.loads(archive.read(_DOCUMENT))
            if not isinstance(document, dict) or document.get("format") != FORMAT:
                raise foreign
            if document["version"] > VERSION:
                raise InputError(
                    f"{name} was written by a newer Softgauge (format {document['version']}; this one reads "
                    f"{VERSION}). Upgrade Softgauge to open it."
                )
            root = _decode(document["sensor"], archive, set(sizes))
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{name} is truncated or damaged ({error}). Copy it again, or fit anew.") from error
    if not isinstance(root, kind):
        raise foreign
    return root


_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),  # the zip
    *(ValueError, LookupError, TypeError, AttributeError, ImportError, MemoryError, pl.exceptions.PolarsError),
)


def _encode(value: Any, arrays: list[np.ndarray]) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, tuple) and type(value) is tuple:
        return {"tuple": _encode(list(value), arrays)}
    if isinstance(value, dict):
        return {"dict": [_encode([key, item], arrays) for key, item in value.items()]}
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": f"{len(arrays) - 1}.npy"}
    if isinstance(value, np.random.Generator):
        return {"generator": _encode(value.bit_generator.state, arrays)}
    if isinstance(value, pl.DataFrame):
        return {"frame": [_encode_column(column, arrays) for column in value]}
    name = f"{type(value).__module__.removeprefix('softgauge.')}.{type(value).__name__}"
    _find_class(name)
    if isinstance(value, BaseModel):
        return {"class": name, "json": value.model_dump_json()}
    return {"class": name, "state": {key: _encode(item, arrays) for key, item in vars(value).items()}}


def _encode_column(column: pl.Series, arrays: list[np.ndarray]) -> dict[str, Any]:
    values = column.to_list() if column.dtype == pl.String else column.to_physical().to_numpy()
    kind = {"zone": column.dtype.time_zone} if isinstance(column.dtype, pl.Datetime) else {"type": str(column.dtype)}
    return {"name": column.name, "values": _encode(values, arrays)} | kind


def _decode(node: Any, archive: zipfile.ZipFile, unread: set[str]) -> Any:
    def decode(part: Any) -> Any:
        return _decode(part, archive, unread)

    match node:
        case list():
            return [decode(item) for item in node]
        case {"tuple": items}:
            return tuple(decode(items))
        case {"dict": pairs}:
            return dict(decode(pairs))
        case {"array": entry}:
            unread.remove(entry)  # each is read once, so the limit on size holds
            with archive.open(entry) as file:
                array = np.lib.format.read_array(file, allow_pickle=False)
                file.read()  # reaching the end checks the entry's checksum
            return array
        case {"generator": state}:
            generator = np.random.default_rng(0)
            generator.bit_generator.state = decode(state)
            return generator
        case {"frame": columns}:
            return pl.DataFrame([_decode_column(column, decode(column["values"])) for column in columns])
        case {"class": name, "json": text}:
            return _find_class(name).model_validate_json(text)
        case {"class": name, "state": state}:
            kind = _find_class(name)
            if dataclasses.is_dataclass(kind) and (lost := {f.name for f in dataclasses.fields(kind)} - set(state)):
                raise ValueError(f"{name} lacks {', '.join(sorted(lost))}")
            restored = object.__new__(kind)
            vars(restored).update({key: decode(item) for key, item in state.items()})
            return restored
        case dict():
            raise ValueError("an entry is of no known kind")
    return node


def _decode_column(column: dict[str, Any], values: Any) -> pl.Series:
    kind = pl.Datetime("us", column["zone"]) if "zone" in column else _COLUMNS[column["type"]]
    return pl.Series(column["name"], values, nan_to_null=True).cast(kind)


def _find_class(name: str) -> Any:
    """One of our records or scikit-learn regressors, by its path within the package."""
    module, _, short = name.rpartition(".")
    if module.split(".")[0] in _HOMES:
        found = getattr(import_module(f"softgauge.{module}"), short)
        plain = dataclasses.is_dataclass(found) or hasattr(found, "model_fields") or hasattr(found, "get_params")
        if isinstance(found, type) and found.__module__ == f"softgauge.{module}" and plain:
            return found
    raise TypeError(f"{name} has no place in a sensor file")
