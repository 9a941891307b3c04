"""Many frames with rows in any order become one, with a row for each time and unit."""

import polars as pl

from softgauge.errors import InputError
from softgauge.tables.limits import check_shape
from softgauge.tables.names import KEYS, key, match_name
from softgauge.tables.reading import Reading, counted, listed, split_list

Last = dict[str, dict[str, tuple[int, float | None]]]
_REPEATED = "a second, different value for the same time"


def index_of(frame: pl.DataFrame) -> list[str]:
    return ["time", "unit"] if "unit" in frame.columns else ["time"]


def tags_of(frame: pl.DataFrame) -> list[str]:
    return [name for name in frame.columns if name not in KEYS]


def tags_in(frames: list[pl.DataFrame]) -> tuple[str, ...]:
    return tuple({name: None for frame in frames for name in tags_of(frame)})


def merge(frames: list[pl.DataFrame], reading: Reading) -> pl.DataFrame:
    """One sorted frame. Where rows repeat, the first value stands, so that a later row never changes an earlier one."""
    index = index_of(frames[0])
    alike: dict[frozenset[str], list[pl.DataFrame]] = {}
    for frame in frames:
        alike.setdefault(frozenset(tags_of(frame)), []).append(frame.select(*index, *tags_of(frame)))
    parts = [_one_row_each(pl.concat(same, how="diagonal"), reading) for same in alike.values()]
    if len(parts) == 1:
        return parts[0]
    rows = pl.concat([part.select(index) for part in parts]).unique().sort(index)
    check_shape("The data", rows.height, len(frozenset().union(*alike)))
    columns: dict[str, pl.Series] = {}
    for part in parts:
        for column in rows.join(part, on=index, how="left", maintain_order="left").drop(index):
            if (before := columns.get(column.name)) is not None:
                reading.drop(_REPEATED, column.name, int((before.fill_nan(None) != column.fill_nan(None)).sum()))
                column = before.fill_nan(None).fill_null(column).fill_null(before)
            columns[column.name] = column
    return rows.hstack(list(columns.values()))


def _one_row_each(frame: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    index, tags = index_of(frame), tags_of(frame)
    if index == ["time"] and (frame["time"].to_physical().diff() > 0).all():
        return frame
    if not frame["time"].is_sorted():
        reading.note("Sorted the rows by time.")
    frame = frame.sort(index, maintain_order=True)
    again = pl.all_horizontal(pl.col(index) == pl.col(index).shift()).fill_null(False)
    repeated = frame.select(again | again.shift(-1, fill_value=False)).to_series()
    if not repeated.any():
        return frame
    twice = frame.filter(repeated)
    first = [pl.coalesce(pl.col(n).drop_nans().drop_nulls().first(), pl.col(n).drop_nulls().first()) for n in tags]
    once = twice.group_by(index, maintain_order=True).agg(first)
    kept = twice.select(index).join(once, on=index, how="left", maintain_order="left")
    differs = pl.DataFrame([(twice[name].fill_nan(None) != kept[name]).fill_null(False) for name in tags])
    clashes = int(differs.select(pl.any_horizontal(pl.all())).to_series().sum()) if tags else 0
    if not reading.settled and clashes >= (2 if repeated.all() else 4) and clashes >= 0.3 * frame.height:
        raise _many_rows_a_time(twice, reading)
    for column in differs:
        reading.drop(_REPEATED, column.name, int(column.sum()))
    reading.note(f"Merged {counted(twice.height - once.height, 'repeated row')}, keeping the first value of each tag.")
    sunday_night = pl.col("time").dt.hour().is_between(1, 3) & (pl.col("time").dt.weekday() == 7)
    if clashes and frame["time"].dtype == pl.Datetime("us") and twice.select(sunday_night.all()).item():
        reading.note("If the clocks went back that night, --timezone keeps both hours.")
    return pl.concat([frame.filter(~repeated), once]).sort(index)


def _many_rows_a_time(twice: pl.DataFrame, reading: Reading) -> InputError:
    most = twice.group_by(index_of(twice)).len()["len"].max()
    labels = [name for name, reason in reading.dropped.items() if reason.startswith("text")]
    labels = [
        name for name in tags_of(twice) if twice[name].n_unique() == most and (twice[name] % 1 == 0).all()
    ] + labels
    example = f", as in --unit {labels[0].removesuffix('_2')!r}" if labels and not reading.options.unit else ""
    return InputError(
        f"Many rows share a time, such as {twice['time'][0]}, but differ in their values. If they are from different "
        f"cells or stations, name the column that says which with --unit{example}. If a column holds tag names, give "
        "--tag-column and --value-column. To go by row order, give --time none."
    )


def decide_held(frame: pl.DataFrame, reading: Reading) -> None:
    """Tags are stored on change if they have times of their own that often skip the table's rows."""
    asked, tags = reading.options.hold, tags_of(frame)
    if asked:
        whole = {"none": [], "all": tags}.get(key(asked))
        held = (
            [match_name(name, [*tags, *reading.sought], "tag") for name in split_list(asked)]
            if whole is None
            else whole
        )
    else:
        sparse = [n for n in tags if n in reading.recorded and frame[n].null_count() >= max(3, frame.height / 4)]
        number = pl.int_range(pl.len())
        rows = frame.select(number.over("unit") if "unit" in frame.columns else number).to_series() if sparse else None
        held = [name for name in sparse if rows is not None and _skips_rows(frame, rows, name)]
        held += _out_of_step(frame, held, reading.recorded)
    reading.habits.held = [name for name in tags if name in held]
    if reading.habits.held:
        reading.note(f"Held forward, as stored on change: {listed(map(repr, reading.habits.held))}; --hold overrides.")


def _skips_rows(frame: pl.DataFrame, rows: pl.Series, name: str) -> bool:
    own = frame.select(*index_of(frame)[1:], row=rows).filter(frame[name].is_not_null())
    step = pl.col("row").diff()
    steps = own.select(step.over("unit") if "unit" in own.columns else step).to_series().drop_nulls()
    return len(steps) < 2 or 4 * (steps > 1).sum() >= len(steps)


def _out_of_step(frame: pl.DataFrame, held: list[str], recorded: set[str]) -> list[str]:
    """Frequent tags that lack the rows which rarer tags or lab results make at times of their own."""
    tags = tags_of(frame)
    if not (gappy := [name for name in tags if name in recorded and name not in held and frame[name].has_nulls()]):
        return []
    rare = pl.any_horizontal(pl.all_horizontal(pl.col(tags).is_null()), pl.col(held).is_not_null())
    rows = frame.select(rare).to_series()
    return [name for name in gappy if frame[name].filter(rows).null_count() >= max(3, rows.sum() / 4)]


def hold_forward(frame: pl.DataFrame, names: list[str], last: Last) -> pl.DataFrame:
    """Fill each gap with the tag's latest record, which may be from rows read before. A bad record ends the hold."""
    if not names or frame.is_empty():
        return frame
    import numpy as np

    times = frame["time"].to_physical().to_numpy()
    groups = _rows_by_unit(frame) if "unit" in frame.columns else {"": np.arange(len(times))}
    filled = []
    for unit in groups:
        last[unit] = dict(last.get(unit, {}))
    for name in names:
        values, there = frame[name].to_numpy(writable=True), frame[name].is_not_null().to_numpy()
        for unit, rows in groups.items():
            since, value = last[unit].get(name, (times[rows[0]], None))
            latest = np.maximum.accumulate(np.where(there[rows], rows, -1))
            record = rows[there[rows]][-1:]
            if len(record) and times[record[0]] >= since:
                newest = float(values[record[0]])
                last[unit][name] = (int(times[record[0]]), None if np.isnan(newest) else newest)
            earlier = np.where(times[rows] >= since, np.nan if value is None else value, np.nan)
            values[rows] = np.where(latest >= 0, values[latest], earlier)
        filled.append(pl.Series(name, values, nan_to_null=True))
    return frame.with_columns(filled)


def _rows_by_unit(frame: pl.DataFrame) -> dict:
    groups = frame.select("unit").with_row_index().group_by("unit", maintain_order=True).agg("index")
    return {unit: rows.to_numpy().astype("int64") for unit, rows in zip(groups["unit"], groups["index"], strict=True)}


def without_nans(frame: pl.DataFrame) -> pl.DataFrame:
    """Outside the reader, a bad reading is a gap like any other."""
    tags = tags_of(frame)
    sums = frame.select(tags).sum().row(0) if tags else ()
    return frame.with_columns(
        pl.col(name).fill_nan(None) for name, total in zip(tags, sums, strict=True) if total != total
    )
