"""Every layout becomes the same thing: frames of `time`, [`unit`], [`reported`] and a column of cells for each tag."""

from collections import Counter
from dataclasses import replace

import polars as pl

from softgauge.errors import InputError
from softgauge.tables.cells import is_time, kind
from softgauge.tables.clock import Roles, find_roles, is_counter, leave_out_rows, read_keys
from softgauge.tables.limits import check_shape
from softgauge.tables.names import KEYS, TOTAL_LABEL, clean_name, distinct, find_name, names_time, says_only, suggests
from softgauge.tables.quality import choose_quality, condemn, judged_columns, not_good
from softgauge.tables.reading import Reading, Sheet, sample


def lay_out(sheet: Sheet, reading: Reading) -> list[pl.DataFrame]:
    """The sheet's cells by time and tag. Rows may still repeat and be in any order."""
    layout = reading.options.layout
    across = [name for name in sheet.frame.columns if is_time(name)]
    if layout == "transposed" or (not layout and len(across) >= max(2, sheet.frame.width / 3)):
        return [_transposed(sheet, across, reading)]
    roles = find_roles(sheet, reading)
    if layout in (None, "pairs") and (groups := _pairs(sheet, roles, reading)):
        reading.note(f"{sheet.origin} has a column of times for each tag; --layout overrides.")
        frames = [_wide(part, replace(roles, time=[time]), reading, names) for time, names, part in groups]
        reading.recorded.update(name for frame in frames for name in frame.columns)
        return [pl.DataFrame([c if c.name in KEYS else _as_records(c) for c in frame]) for frame in frames]
    free = [name for name in sheet.frame.columns if name not in roles.columns]
    if layout in (None, "long") and (found := _tag_and_value(sheet, roles, free, reading)):
        reading.note(
            f"{sheet.origin} is a long table: tags in {found[0]!r}, values in {found[1]!r}; --layout overrides."
        )
        frame = _long(sheet, roles, *found, reading)
        reading.recorded.update(frame.columns)
        return [frame]
    if layout == "long":
        raise InputError(f"Cannot find the tags and values of {sheet.origin}. Give --tag-column and --value-column.")
    if layout == "pairs":
        raise InputError(f"{sheet.origin} has no column of times before each tag. Check --layout.")
    for name in roles.clocks:
        if name not in roles.time + roles.reported:
            reading.dropped[name] = "a further column of times; --time or --reported would use it"
    return [_wide(sheet, roles, reading, free)]


def _as_records(values: pl.Series) -> pl.Series:
    """A record with a time but no value says that the value is unknown: it is no gap to hold the last one over."""
    return condemn(values, values.is_null()) if values.has_nulls() else values


def _wide(sheet: Sheet, roles: Roles, reading: Reading, names: list[str]) -> pl.DataFrame:
    frame, keys = sheet.frame, read_keys(sheet, roles, reading)
    judged = judged_columns(sheet, names, reading)
    values = {}
    for name in names:
        column = frame[name]
        if not reading.settled and is_counter(column, sheet):
            reading.dropped[name] = "only numbers the rows"
        elif names_time(name) and not roles.time:
            reading.dropped[name] = "not used as the clock"
        elif name not in judged and (name not in sheet.unnamed or column.count()):
            values[name] = column
    if keys["time"].has_nulls():
        leave_out_rows(sheet, keys, list(values.values()), reading)
    for name, owners in judged.items():
        bad = not_good(frame[name].set(keys["time"].is_null(), None), sheet, reading)
        for owner in values.keys() & owners:
            condemned = bad & values[owner].is_not_null()
            reading.drop("quality not good", owner, int(condemned.sum()))
            values[owner] = condemn(values[owner], condemned)
    tags = [column.alias(name) for column, name in zip(values.values(), distinct(values, KEYS), strict=True)]
    table = keys.hstack(tags)
    return table.drop_nulls("time") if keys["time"].has_nulls() else table


def _share(column: pl.Series, sort: str) -> float:
    """The share of a column's filled cells that are of a sort."""
    if column.dtype != pl.String:
        return float(sort == "number" and column.dtype.is_numeric())
    kinds = Counter(kind(cell.strip()) for cell in sample(column, 30))
    return kinds[sort] / max(kinds.total(), 1)


def _pairs(sheet: Sheet, roles: Roles, reading: Reading) -> list[tuple[str, list[str], Sheet]]:
    """Each column of times with the columns up to the next one, if every one of them is followed by values."""
    names = sheet.frame.columns
    starts = [c for c, name in enumerate(names) if name in roles.clocks]
    if len(starts) < 2 or (not reading.options.layout and (roles.reported or len(roles.time) > 1)):
        return []
    groups = []
    for start, end in zip(starts, [*starts[1:], len(names)], strict=True):
        time, tags, part = names[start], [name for name in names[start + 1 : end] if name != roles.unit], sheet
        if not tags:
            return []
        if (tags[0] in sheet.unnamed or says_only(tags[0], "value")) and not (
            names_time(time) or time in sheet.unnamed
        ):
            part = replace(
                sheet, frame=sheet.frame.rename({time: tags[0], tags[0]: time})
            )  # the name is over the times
            time, tags[0] = tags[0], time
        groups.append((time, tags, part))
    used = [sum(sheet.frame[name].count() > 0 or name not in sheet.unnamed for name in tags) for _, tags, _ in groups]
    alike = len(set(used)) == 1 or all(names_time(time) for time, _, _ in groups)
    valued = sum(_share(part.frame[tags[0]], "number") > 0 for _, tags, part in groups) >= 2
    return (
        groups if reading.options.layout or (alike and valued and not any(says_only(n, "tag") for n in names)) else []
    )


def _tag_and_value(sheet: Sheet, roles: Roles, free: list[str], reading: Reading) -> tuple[str, str] | None:
    """The columns of tag names and of values, if this is a long table."""
    frame = sheet.frame
    tag, value = reading.column("tag_column", sheet), reading.column("value_column", sheet)
    asked = bool(tag or value or reading.options.layout)
    if not roles.time or (
        not asked
        and reading.wanted
        and any(find_name(name, reading.wanted) for name in free[:20] if not suggests(name, "value"))
    ):
        return None
    free = [name for name in free if name not in (tag, value) and not suggests(name, "quality", "status", "measure")]
    tags, values = [n for n in free if suggests(n, "tag")], [n for n in free if suggests(n, "value")]
    if not (asked or tags or values or sheet.unnamed):
        return None
    numbers = [name for name in free if _share(frame[name], "number") > 0.3 and not is_counter(frame[name], sheet)]
    texts = [name for name in free if name not in values and _share(frame[name], "text") > 0.7]
    tags = [name for name in tags if name in texts] or [name for name in tags if suggests(name, "counter")]
    if not value:
        plain = [name for name in values if says_only(name, "value")]
        others = [name for name in numbers if name not in tags]
        value = next(iter(plain or [name for name in values if name in numbers] or values), None)
        if not asked and len(set(others) - set(values)) > (
            0 if value and not (plain and tags) else 1 + 2 * bool(value)
        ):
            return None  # several columns of numbers make a wide table
        value = value or (others[0] if len(others) == 1 else None)
    if not value:
        return None
    named = bool(tags) and suggests(value, "value")
    tag = tag or min(tags or texts, key=lambda name: not says_only(name, "tag"), default=None)
    if not tag or tag == value:
        return None
    if asked or named:
        return tag, value
    head = frame.head(100_000)  # without telling names, it takes times that repeat under different tags
    times = head.select(*roles.time, *filter(None, [roles.unit])).n_unique()
    repeats = head.select(*roles.time, *filter(None, [roles.unit]), tag).n_unique() > 1.2 * times
    return (
        (tag, value)
        if repeats or (tags and 1 < head[tag].n_unique() <= head.height / 3 and says_only(tag, "tag"))
        else None
    )


def _long(sheet: Sheet, roles: Roles, tag: str, value: str, reading: Reading) -> pl.DataFrame:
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
    quality = choose_quality(sheet, free, reading)
    for name in free:
        if says_only(name, "measure"):
            stated = frame.select(tag, name).drop_nulls().unique(maintain_order=True).cast(pl.String).rows()
            for spelling, measure in stated:
                if (
                    measure.strip()
                    and sheet.measures.setdefault(clean_name(spelling), measure.strip()) != measure.strip()
                ):
                    raise InputError(
                        f"{sheet.origin} has {spelling!r} both as {sheet.measures[clean_name(spelling)]!r} and as "
                        f"{measure!r}. Convert its values to one unit, or give --unit if {name!r} names plant units."
                    )
    if (
        quality
        and (
            bad := not_good(
                frame[quality].set(keys["time"].is_null(), None) if keys["time"].has_nulls() else frame[quality],
                sheet,
                reading,
            )
        ).any()
    ):
        for name, count in zip(place, np.bincount(codes.filter(bad).to_numpy()), strict=False):
            reading.drop("quality not good", name, int(count))
        values = condemn(values, bad)
    values = _as_records(values)
    if keys["time"].has_nulls():
        leave_out_rows(sheet, keys, [frame[value]], reading)
        keep = keys["time"].is_not_null()
        keys, codes, values = keys.filter(keep), codes.filter(keep), values.filter(keep)
    return _spread(sheet.origin, keys, codes, values, distinct(place, KEYS))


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


def _transposed(sheet: Sheet, across: list[str], reading: Reading) -> pl.DataFrame:
    """A table with a column for each time, read as the long table that it amounts to."""
    frame, unit = sheet.frame, reading.column("unit", sheet)
    if not across:
        raise InputError(f"The column names of {sheet.origin} are not times. Check --layout and --header-row.")
    labels = [n for n in frame.columns[: frame.columns.index(across[0])] if n != unit and frame[n].count()]
    measures = [name for name in labels if says_only(name, "measure")]
    labels = [name for name in labels if name not in measures and not is_counter(frame[name], sheet)]
    tag = reading.column("tag_column", sheet) or max(labels, key=lambda n: frame[n].n_unique(), default=None)
    tags = pl.col(tag).cast(pl.String) if tag else pl.lit("value")
    index = [tags.alias("\0tag"), *measures[:1], *([pl.col(unit).forward_fill()] if unit else [])]
    rows = frame.select(*index, pl.col(across).cast(pl.String)).filter(~pl.col("\0tag").str.contains(TOTAL_LABEL))
    long = rows.unpivot(across, index=rows.columns[: len(index)], variable_name="times", value_name="values")
    reading.found.add("time")
    reading.note(f"{sheet.origin} has a column for each time; --layout overrides.")
    return _long(replace(sheet, frame=long, separator=None), Roles(["times"], unit=unit), "\0tag", "values", reading)
