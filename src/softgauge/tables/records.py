"""Long tables, which hold a record of one tag at one time in each row."""

from collections import Counter
from dataclasses import replace

import polars as pl

from softgauge.errors import InputError
from softgauge.tables.cells import kind
from softgauge.tables.clock import leave_out_rows, read_keys
from softgauge.tables.limits import check_shape
from softgauge.tables.names import (
    KEYS,
    TOTAL_LABEL,
    clean_name,
    distinct,
    find_name,
    key,
    pair_names,
    says_only,
    suggests,
)
from softgauge.tables.quality import choose_quality, condemn, not_good
from softgauge.tables.reading import Reading, Sheet, sample
from softgauge.tables.roles import Roles, is_counter


def share(column: pl.Series, sort: str) -> float:
    """The share of a column's filled cells that are of a sort."""
    if column.dtype != pl.String:
        return float(sort == "number" and column.dtype.is_numeric())
    kinds: Counter[str] = Counter(kind(cell.strip()) for cell in sample(column, 30))
    return kinds[sort] / max(kinds.total(), 1)


def as_records(values: pl.Series) -> pl.Series:
    """A record with a time but no value says that the value is unknown: it is no gap to hold the last one over."""
    return condemn(values, values.is_null()) if values.has_nulls() else values


def find_tag_and_value(sheet: Sheet, roles: Roles, free: list[str], reading: Reading) -> tuple[str, str] | None:
    """The columns of tag names and of values, if this is a long table."""
    frame = sheet.frame
    tag, value = reading.column("tag_column", sheet), reading.column("value_column", sheet)
    asked = bool(tag or value or reading.options.layout)
    if not roles.time:
        return None
    if reading.wanted and not asked:
        if len(before := pair_names(tuple(reading.habits.long), tuple(free))) == 2:
            return before[reading.habits.long[0]], before[reading.habits.long[1]]
        if pair_names(tuple(free), reading.wanted):
            return None
    free = [name for name in free if name not in (tag, value) and not suggests(name, "quality", "status", "measure")]
    tags, values = [n for n in free if suggests(n, "tag")], [n for n in free if suggests(n, "value")]
    if not (asked or tags or values or sheet.unnamed):
        return None
    texts = [name for name in free if name not in values and share(frame[name], "text") > 0.7]
    tags = [name for name in tags if name in texts] or [name for name in tags if key(name).startswith("tag")]
    numbers = [n for n in free if n not in tags and share(frame[n], "number") > 0.3 and not is_counter(frame[n], sheet)]
    tag = tag or min(tags or texts, key=lambda name: not says_only(name, "tag"), default=None)
    if not value:
        plain = [name for name in values if says_only(name, "value")]
        value = next(iter(plain or [name for name in values if name in numbers] or values or numbers), None)
        extras = len(set(numbers) - {*values, value})  # such as a detection limit; more make a wide table
        if extras > (3 if plain and tags else 0) and not (asked and values):
            return None
    if not tag or not value:
        return None
    if asked or (tag in tags and ((says_only(value, "value") and says_only(tag, "tag")) or "tag" in key(tag))):
        return tag, value
    head, index = frame.head(100_000), [*roles.time, *filter(None, [roles.unit])]
    several = tag in tags and suggests(value, "value") and 1 < head[tag].n_unique() <= head.height / 3
    return (tag, value) if several or head.n_unique([*index, tag]) > 1.2 * head.n_unique(index) else None


def read_long(sheet: Sheet, roles: Roles, tag: str, value: str, reading: Reading) -> pl.DataFrame:
    import numpy as np

    frame = sheet.frame
    labels = frame[tag].cast(pl.String)
    spellings = labels.drop_nulls().unique(maintain_order=True)
    check_shape(sheet.origin, 0, len(spellings))
    names = {spelling: clean_name(spelling) for spelling in spellings}
    names = {s: name for s, name in names.items() if name and name != tag and not name[0] == name[-1] == "$"}
    place = {name: i for i, name in enumerate(dict.fromkeys(names.values()))}
    codes = labels.cast(pl.Enum(spellings)).to_physical()
    if list(names.values()) != spellings.to_list():
        codes = pl.Series([place.get(names.get(s, "")) for s in spellings], dtype=pl.UInt32).gather(codes)
    if codes.has_nulls():
        if sheet.kind == "rows" and labels.has_nulls():
            raise InputError(
                f"There is no {tag!r} in {sheet.where(labels.is_null().arg_true()[0])}. Every row needs one."
            )
        reading.drop("no tag, or a marker such as $RT_OFF$", value, frame[value].filter(codes.is_null()).count())
        frame = frame.select(pl.when(codes.is_not_null()).then(pl.all()))
        sheet = replace(sheet, frame=frame)
    keys, values = read_keys(sheet, roles, reading, labels), frame[value]
    free = [name for name in frame.columns if name not in (*roles.columns, tag, value)]
    if twin := find_name({"intvalue": "floatvalue", "floatvalue": "intvalue"}.get(key(value), ""), free):
        values = values.cast(pl.String).fill_null(frame[twin].cast(pl.String))  # a column for each type of value
    quality = choose_quality(sheet, free, reading)
    for name in free:
        if says_only(name, "measure"):
            _take_measures(sheet, tag, name)
    if quality and (bad := not_good(frame[quality], keys, sheet, reading)).any():
        for name, count in zip(place, np.bincount(codes.filter(bad).to_numpy()), strict=False):
            reading.drop("quality not good", name, int(count))
        values = condemn(values, bad)
    values = as_records(values)
    if keys["time"].has_nulls():
        leave_out_rows(sheet, keys, [frame[value]], reading)
        keep = keys["time"].is_not_null()
        keys, codes, values = keys.filter(keep), codes.filter(keep), values.filter(keep)
    return _spread(sheet.origin, keys, codes, values, distinct(place, KEYS))


def _take_measures(sheet: Sheet, tag: str, column: str) -> None:
    for spelling, cell in (
        sheet.frame.select(tag, column).drop_nulls().unique(maintain_order=True).cast(pl.String).rows()
    ):
        name, measure = clean_name(spelling), cell.strip()
        if measure and key(sheet.measures.setdefault(name, measure)) != key(measure):
            raise InputError(
                f"{sheet.origin} has {name!r} both as {sheet.measures[name]!r} and as {measure!r}. "
                f"Convert its values to one unit, or give --unit if {column!r} names parts of the plant."
            )


def _spread(origin: str, keys: pl.DataFrame, codes: pl.Series, values: pl.Series, names: list[str]) -> pl.DataFrame:
    """A column for each tag. A tag that has several records at one time gets a row for each."""
    import numpy as np

    if keys.width == 1 and keys["time"].is_sorted():
        rows = keys["time"].rle_id()
    elif keys.width == 1:
        rows = keys["time"].unique().sort().search_sorted(keys["time"])
    else:
        rows = keys.select(pl.struct(pl.all()).rank("dense") - 1).to_series()
    height = int(rows.max()) + 1 if len(rows) else 0  # type: ignore[arg-type]
    check_shape(origin, height, len(names))
    row, records = rows.to_numpy(), np.arange(len(rows), dtype=np.uint32)
    slots = np.full((len(names), height), len(rows), dtype=np.uint32)
    slots[codes.to_numpy(), row] = records
    if np.count_nonzero(slots != len(rows)) < len(rows):
        nth = pl.DataFrame({"row": rows, "tag": codes}).select(pl.int_range(pl.len()).over("row", "tag")).to_series()
        return _spread(origin, keys.with_columns(nth.alias("\0nth")), codes, values, names).drop("\0nth")
    first = np.empty(height, dtype=np.uint32)
    first[row] = records
    padded = values.extend_constant(None, 1).rechunk()
    return keys[first].hstack([padded.gather(slot).alias(name) for name, slot in zip(names, slots, strict=True)])


def read_transposed(sheet: Sheet, across: list[str], reading: Reading) -> pl.DataFrame:
    """A table with a column for each time, read as the long table that it amounts to."""
    frame, unit = sheet.frame, reading.column("unit", sheet)
    if not across:
        raise InputError(f"The column names of {sheet.origin} are not times. Check --layout and --header-row.")
    labels = [n for n in frame.columns[: frame.columns.index(across[0])] if n != unit and frame[n].count()]
    measures = [name for name in labels if says_only(name, "measure")]
    labels = [name for name in labels if name not in measures and not is_counter(frame[name], sheet)]
    tag = reading.column("tag_column", sheet) or max(labels, key=lambda n: frame[n].n_unique(), default=None)
    if not tag and not unit:
        raise InputError(f"{sheet.origin} has a column for each time, but none that names the tags. Add one.")
    tags = pl.col(tag).cast(pl.String) if tag else pl.lit("value")
    index: list[pl.Expr | str] = [tags.alias("\0tag"), *measures[:1], *([pl.col(unit).forward_fill()] if unit else [])]
    rows = frame.select(*index, pl.col(across).cast(pl.String)).filter(~pl.col("\0tag").str.contains(TOTAL_LABEL))
    long = rows.unpivot(across, index=rows.columns[: len(index)], variable_name="times", value_name="values")
    reading.found.add("time")
    reading.note("a column for each time; --layout overrides.", sheet.origin)
    return read_long(
        replace(sheet, frame=long, separator=None), Roles(["times"], unit=unit), "\0tag", "values", reading
    )
