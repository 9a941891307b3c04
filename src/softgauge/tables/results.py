"""Lab results: taking them out of a table, and settling when each became known."""

import re
from datetime import timedelta

import polars as pl

from softgauge.errors import InputError
from softgauge.tables.merging import Last, index_of, tags_of
from softgauge.tables.options import parse_duration, spell_duration
from softgauge.tables.reading import Reading, counted

_BOD = re.compile(r"(?<![a-z])(c?bod|dbo|bsb)(?![a-z])|bio(logical|chemical).oxygen|生化需氧量", re.IGNORECASE)


def filled_cells(frames: list[pl.DataFrame], targets: list[str], reading: Reading) -> pl.DataFrame | None:
    """The filled cells of the targets, in order of sampling. A retest is a further result; a repeated row is not."""
    pieces = [
        frame.select(
            "time",
            pl.col("reported") if "reported" in frame.columns else pl.lit(None, frame["time"].dtype).alias("reported"),
            *index_of(frame)[1:],
            target=pl.lit(target),
            value=pl.col(target),
        ).filter(pl.col("value").is_not_nan())
        for target in targets
        for frame in frames
        if target in frame.columns
    ]
    if not pieces:
        return None
    cells = pl.concat(pieces)
    if cells.height < 2:
        return cells
    results = cells.unique(maintain_order=True).sort("time", maintain_order=True)
    if retests := results.height - results.n_unique([*index_of(results), "target"]):
        reading.note(f"Kept {counted(retests, 'retest')} beside the first result of the same sample.")
    if repeats := cells.height - results.height:
        reading.note(f"Left out {counted(repeats, 'lab result')} that only repeated another row.")
    return results


def _within_unit(expression: pl.Expr, frame: pl.DataFrame) -> pl.Expr:
    return expression.over("unit") if "unit" in frame.columns else expression


def typical_step(frame: pl.DataFrame) -> int | None:
    """The median interval between the distinct times of a unit, in microseconds or rows. The frame is sorted."""
    steps = frame.select(_within_unit(pl.col("time").to_physical().diff(), frame)).to_series()
    median = steps.filter(steps > 0).median()
    return None if median is None else round(median)  # type: ignore[arg-type]


def decide_carried(cells: pl.DataFrame, step: int | None, reading: Reading) -> None:
    """A value is carried forward if it comes as often as the readings, and nearly always more than once."""
    for (target,), own in cells.partition_by("target", as_dict=True).items():
        runs = own.group_by(*index_of(own)[1:], _within_unit(pl.col("value").rle_id(), own)).len()["len"]
        dense = (typical_step(own) or 0) <= 1.5 * (step or 0) or runs.median() >= 6  # type: ignore[operator]
        carried = (
            len(runs) > own.n_unique([*index_of(own)[1:], "target"]) and dense and 5 * (runs > 1).sum() >= 4 * len(runs)
        )
        if {"once": True, "each": False, None: carried}[reading.options.repeats]:
            reading.habits.carried.append(target)


def once_each(cells: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    """The results without the repeats of those that are carried forward."""
    if not reading.habits.carried or cells.is_empty():
        return cells
    last: Last = reading.memory.carried
    series = [*index_of(cells)[1:], "target"]
    rows = cells.with_row_index().filter(pl.col("target").is_in(reading.habits.carried))
    repeats = []
    for (*unit, target), own in rows.partition_by(series, as_dict=True).items():
        name, times, values = "".join(unit), own["time"].to_physical(), own["value"]
        since, value = last.get(name, {}).get(target, (times[0], None))
        before = values.shift(fill_value=value if times[0] >= since else None)
        repeats.append(own["index"].filter(values == before))
        reading.count(
            "Took {} as a lab value carried forward, not as new results; --repeats overrides", target, len(repeats[-1])
        )
        if times[-1] >= since:
            last[name] = last.get(name, {}) | {target: (times[-1], values[-1])}
    return (
        cells.filter(~pl.int_range(pl.len()).is_in(pl.concat(repeats).cast(pl.Int64).implode())) if repeats else cells
    )


def decide_delays(cells: pl.DataFrame, targets: list[str], step: int | None, reading: Reading) -> dict[str, int]:
    """For each target, how long after sampling a result counts as known if it has no report time."""
    by_row, given = cells["time"].dtype == pl.Int64, reading.options.lab_delay
    if given:
        if by_row != given.strip().isdecimal() and given.strip() != "0":
            cure = "a number of rows, like 8, as the data has no dates" if by_row else "a unit, like 4h or 30min"
            raise InputError(f"--lab-delay {given} needs {cure}.")
        return dict.fromkeys(
            targets, min(int(given), 10**12) if by_row else parse_duration(given) // timedelta(microseconds=1)
        )
    delays = {}
    for target in targets:
        own = cells.filter(pl.col("target") == target)
        lag = (own["reported"].to_physical() - own["time"].to_physical()).median()
        delays[target] = (typical_step(own) or step or 0) if lag is None else round(lag)  # type: ignore[arg-type]
        span = counted(delays[target], "row") if by_row else spell_duration(timedelta(microseconds=delays[target]))
        if lag is None:
            reading.note(
                f"No report times were given, so each result of {target!r} counts as known {span} after its sample, "
                "one typical sampling interval; --reported or --lab-delay gives the real delay."
            )
        elif missing := own["reported"].null_count():
            reading.note(
                f"Took the usual delay of {span} for {counted(missing, 'result')} of {target!r} with no report time."
            )
    if reading.habits.reported and not reading.options.reported:
        reading.note(f"Took the report times from {reading.habits.reported!r}; --reported or --lab-delay overrides.")
    return delays


def in_report_order(cells: pl.DataFrame, delays: dict[str, int]) -> pl.DataFrame:
    """The results, each with a report time, in the order in which they became known."""
    if cells["reported"].has_nulls():
        delay = pl.col("target").replace_strict(delays, return_dtype=pl.Int64)
        cells = cells.with_columns(
            pl.col("reported").fill_null((pl.col("time").to_physical() + delay).cast(cells["time"].dtype))
        )
    if (early := cells["reported"] < cells["time"]).any():
        first = cells.filter(early).row(0, named=True)
        raise InputError(
            f"The result of {first['target']!r} sampled at {first['time']} is reported before it was sampled, at "
            f"{first['reported']} ({counted(int(early.sum()), 'such result')} in all). Mend the times, or check that "
            "--time and --reported name the right columns."
        )
    return cells.sort("reported", "time", *index_of(cells)[1:], maintain_order=True) if cells.height > 1 else cells


def find_lab_columns(
    readings: pl.DataFrame, samples: pl.DataFrame, in_sheet: set[str], same_table: bool
) -> dict[str, str]:
    """Tags that evidently come from the lab: they get new values only when it samples. `readings` are not yet held."""
    index, found = index_of(readings), {}
    samples = samples.select(index).unique().sort(index)
    rows = readings.select(index).with_row_index()
    after = samples.join_asof(rows, on="time", by=index[1:] or None, strategy="forward", check_sortedness=False)
    nearest = samples.join_asof(rows, on="time", by=index[1:] or None, strategy="nearest", check_sortedness=False)
    sampled = pl.repeat(False, rows.height, eager=True).scatter(
        pl.concat([after["index"], nearest["index"]]).drop_nulls().unique().sort(), True
    )
    count = after["index"].drop_nulls().n_unique()
    rare = count <= rows.height * (0.6 if same_table else 1 / 3)  # else any tag would follow the lab's schedule
    for name in tags_of(readings):
        if not rare and name not in in_sheet:
            continue
        value = pl.col(name).fill_nan(None)
        changes = (value != _within_unit(value.forward_fill().shift(), readings)).fill_null(False)
        filled, changed = readings.select(filled=value.is_not_null(), changed=changes)
        if name in in_sheet and changed.sum() <= 1.5 * samples.height:
            found[name] = "it is also in the lab sheet"
        elif rare and 3 <= filled.sum() <= int((filled & sampled).sum()) / 0.9:
            found[name] = "it has values only when the lab samples"
        elif rare and max(5, count / 2) <= changed.sum() <= int((changed & sampled).sum()) / 0.9:
            found[name] = "it changes only when the lab samples"
    if same_table:
        found |= {name: "BOD takes a lab five days" for name in tags_of(readings) if _BOD.search(name)}
    return {} if in_sheet.issuperset(tags_of(readings)) and len(in_sheet) > 1 else found
