"""Every layout becomes the same thing: frames of `time`, [`unit`], [`reported`] and a column of cells for each tag."""

import re
from dataclasses import replace

import polars as pl

from softgauge.errors import InputError
from softgauge.tables.cells import heads_a_time
from softgauge.tables.clock import leave_out_rows, read_keys
from softgauge.tables.names import KEYS, distinct, names_time, says_only, suggests
from softgauge.tables.quality import condemn, judged_columns, not_good
from softgauge.tables.reading import Reading, Sheet, sample
from softgauge.tables.records import as_records, find_tag_and_value, read_long, read_transposed, share
from softgauge.tables.roles import Roles, find_roles, is_counter

_DAY_OF_NO_YEAR = re.compile(r"(?:\d\d?月)?\d\d?日|\d\d?/\d\d?|\d\d?\.\d\d?\.|\d\d?[- ][A-Z][a-z]{2}")


def lay_out(sheet: Sheet, reading: Reading) -> list[pl.DataFrame]:
    """The sheet's cells by time and tag. Rows may still repeat and be in any order."""
    layout = reading.options.layout
    sheet = _with_qualifiers(sheet)
    names = sheet.frame.columns
    across = [name for name in names if heads_a_time(name)]
    if layout == "transposed" or (
        not layout and len(across) >= max(2, len(names) / 3) and not _is_clocked(sheet, across)
    ):
        return [read_transposed(sheet, across, reading)]
    roles = find_roles(sheet, reading)
    if (
        not layout
        and not roles.time
        and len(days := list(filter(_DAY_OF_NO_YEAR.fullmatch, names))) >= max(2, len(names) / 3)
    ):
        raise InputError(
            f"The columns of {sheet.origin} are days with no year, like {days[0]!r}. Write them like 2026-03-12."
        )
    if layout in (None, "pairs") and (groups := _pairs(sheet, roles, reading)):
        reading.note("a column of times for each tag; --layout overrides.", sheet.origin)
        frames = [_wide(part, replace(roles, time=[time]), reading, names) for time, names, part in groups]
        reading.recorded.update(name for frame in frames for name in frame.columns)
        return [pl.DataFrame([c if c.name in KEYS else as_records(c) for c in frame]) for frame in frames]
    free = [name for name in sheet.frame.columns if name not in roles.columns]
    if layout in (None, "long") and (found := find_tag_and_value(sheet, roles, free, reading)):
        reading.note(
            f"a long table, with tags in {found[0]!r} and values in {found[1]!r}; --layout overrides.", sheet.origin
        )
        reading.habits.long = list(found)
        frame = read_long(sheet, roles, *found, reading)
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


def _is_clocked(sheet: Sheet, across: list[str]) -> bool:
    """Whether times run down a column, so that names like 40001 are tags, and no day numbers."""
    return any(
        names_time(name) and share(sheet.frame[name], "text") < 0.5 for name in set(sheet.frame.columns) - set(across)
    )


def _with_qualifiers(sheet: Sheet) -> Sheet:
    """Labs may put the < of a detection limit in a column of its own. Put it back before the number beside it."""
    frame, signs = sheet.frame, {"<", ">", "<=", ">=", "=", ""}
    for column in sheet.frame.get_columns():
        some = {cell.strip() for cell in sample(column, 5)} if column.dtype == pl.String else set()
        if not some or not some <= signs or not {"<", ">"} & set(column.str.strip_chars().str.head(1).unique()):
            continue
        place = frame.columns.index(column.name)
        beside = [n for n in frame.columns[max(place - 1, 0) : place + 2][::-1] if share(frame[n], "number") > 0.5]
        if name := min(beside, key=lambda n: not (suggests(n, "value") or n in column.name), default=None):
            sign = pl.col(column.name).str.extract("([<>])").fill_null("")
            frame = frame.with_columns((sign + pl.col(name).cast(pl.String)).alias(name)).drop(column.name)
    return replace(sheet, frame=frame)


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
        bad = not_good(frame[name], keys, sheet, reading)
        for owner in values.keys() & owners:
            condemned = bad & values[owner].is_not_null()
            reading.drop("quality not good", owner, int(condemned.sum()))
            values[owner] = condemn(values[owner], condemned)
    tags = [column.alias(name) for column, name in zip(values.values(), distinct(values, KEYS), strict=True)]
    table = keys.hstack(tags)
    return table.drop_nulls("time") if keys["time"].has_nulls() else table


def _pairs(sheet: Sheet, roles: Roles, reading: Reading) -> list[tuple[str, list[str], Sheet]]:
    """Each column of times with the columns up to the next one, if every one of them has values beside it."""
    names, asked = [name for name in sheet.frame.columns if name != roles.unit], bool(reading.options.layout)
    step = -1 if names and names[-1] in roles.clocks else 1  # the values may come before their times
    names = names[::step]
    starts = [c for c, name in enumerate(names) if name in roles.clocks]
    if len(starts) < 2 or (not asked and (roles.reported or len(roles.time) > 1)):
        return []
    groups = []
    for start, end in zip(starts, [*starts[1:], len(names)], strict=True):
        time, tags, part = names[start], names[start + 1 : end], sheet
        if not tags:
            return []
        nameless = tags[0] in sheet.unnamed or says_only(tags[0], "value")
        if nameless and not (names_time(time) or time in sheet.unnamed):  # the tag's name is over its times
            part = replace(sheet, frame=sheet.frame.rename({time: tags[0], tags[0]: time}))
            time, tags[0] = tags[0], time
        groups.append((time, tags, part))
    sizes = {sum(sheet.frame[name].count() > 0 or name not in sheet.unnamed for name in tags) for _, tags, _ in groups}
    alike = len(sizes) == 1 or all(names_time(time) for time, _, _ in groups)
    valued = sum(share(part.frame[tags[0]], "number") > 0 for _, tags, part in groups) >= 2
    return groups[::step] if asked or (alike and valued and not any(says_only(n, "tag") for n in names)) else []
