"""A history and its lab results, split into readings and results."""

from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import BaseModel

from softgauge.errors import InputError
from softgauge.tables.names import find_name, match_name
from softgauge.tables.options import ReadOptions, parse_duration

Source = Any


@dataclass
class Table:
    frame: pl.DataFrame
    measures: dict[str, str]
    dropped: dict[str, str]
    notes: list[str]


@dataclass
class Events:
    readings: pl.DataFrame
    results: pl.DataFrame
    notes: list[str]


def read_table(source: Source, options: ReadOptions = ReadOptions(), first_row: int = 0) -> Table:  # noqa: B008
    source = [source] if isinstance(source, dict | str | Path) else source
    if isinstance(source, list):
        raw = (
            pl.DataFrame(source, infer_schema_length=None)
            if isinstance(source[0], dict)
            else pl.concat(
                [
                    pl.read_parquet(p) if str(p).endswith("parquet") else pl.read_csv(p, infer_schema_length=None)
                    for p in source
                ],
                how="diagonal_relaxed",
            )
        )
    elif not isinstance(source, pl.DataFrame):
        source = source.reset_index(names="time") if source.index.dtype.kind == "M" else source
        raw = pl.DataFrame(
            {
                str(c): source[c].to_numpy() if source[c].dtype.kind in "fiM" else list(map(str, source[c]))
                for c in source
            }
        )
    else:
        raw = source

    def clock(name: str) -> pl.Series:
        return (
            raw[name].str.to_datetime(time_unit="us")
            if raw[name].dtype == pl.String
            else raw[name].cast(pl.Datetime("us"))
            if raw[name].dtype == pl.Date
            else raw[name].dt.cast_time_unit("us")
        )

    time = match_name(options.time, raw.columns) if options.time else find_name("time", raw.columns)
    unit = options.unit and match_name(options.unit, raw.columns)
    reported = options.reported and find_name(options.reported, raw.columns)
    columns = [(clock(time) if time else pl.int_range(first_row, first_row + raw.height, eager=True)).alias("time")]
    columns += [raw[unit].cast(pl.String).alias("unit")] if unit else []
    keys = [c.name for c in columns]
    columns += [clock(reported).alias("reported")] if reported else []
    columns += [c.cast(pl.Float64, strict=False).fill_nan(None) for c in raw if c.name not in (time, unit, reported)]
    return Table(pl.DataFrame(columns).unique(keys, keep="last").sort(keys), {}, {}, [])


class Feed(BaseModel):
    options: ReadOptions
    tags: list[str]
    targets: list[str]
    delay: int = 0
    rows: int = 0
    zone: str | None = None
    by_row: bool = False

    def read(self, history: Source = None, labs: Source = None) -> Events:
        clock = pl.Int64 if self.by_row else pl.Datetime("us", self.zone)
        keys = pl.DataFrame(schema={"time": clock, **({"unit": pl.String} if self.options.unit else {})})
        rows = keys if history is None else read_table(history, self.options, self.rows).frame
        sheet = rows if labs is None else read_table(labs, self.options).frame
        self.rows += rows.height
        tags = [pl.col(t) if t in rows.columns else pl.lit(None, pl.Float64).alias(t) for t in self.tags]
        if "reported" not in sheet.columns:
            sheet = sheet.with_columns(
                reported=pl.col("time") + (self.delay if self.by_row else timedelta(microseconds=self.delay))
            )
        sheet = sheet.with_columns(pl.lit(None, pl.Float64).alias(t) for t in self.targets if t not in sheet.columns)
        results = sheet.unpivot(self.targets, index=["time", "reported", *keys.columns[1:]], variable_name="target")
        return Events(
            rows.select(*keys.columns, *tags),
            results.drop_nulls("value").sort("reported", "time", maintain_order=True),
            [],
        )


@dataclass
class Plant:
    readings: pl.DataFrame
    results: pl.DataFrame
    targets: list[str]
    measures: dict[str, str]
    dropped: dict[str, str]
    notes: list[str]
    lab_columns: dict[str, str]
    feed: Feed


def read_plant(history: Source, labs: Source, targets: list[str], options: ReadOptions = ReadOptions()) -> Plant:  # noqa: B008
    rows = read_table(history, options).frame
    sheet = rows if labs is None else read_table(labs, options).frame
    targets = [match_name(t, sheet.columns) for t in targets]
    by_row = rows["time"].dtype == pl.Int64
    if options.lab_delay:
        delay = int(options.lab_delay) if by_row else parse_duration(options.lab_delay) // timedelta(microseconds=1)
    else:
        delay = int(sheet.drop_nulls(targets[0])["time"].unique().sort().to_physical().diff().median() or 0)
    tags = [c for c in rows.columns if c not in ("time", "unit", "reported", *targets)]
    if not tags:
        raise InputError("The history has no inputs.")
    feed = Feed(
        options=options,
        tags=tags,
        targets=targets,
        delay=delay,
        by_row=by_row,
        zone=getattr(rows["time"].dtype, "time_zone", None),
    )
    events = feed.read(history, labs)
    return Plant(events.readings, events.results, targets, {}, {}, [], {}, feed)
