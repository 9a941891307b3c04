"""Reading the journal back: trends for the page, and tables to refit from."""

from pathlib import Path
from typing import Any

import polars as pl

from softgauge.errors import InputError
from softgauge.live.replay import with_columns
from softgauge.live.service import Service
from softgauge.live.timeline import ESTIMATE, RESULT
from softgauge.report import figures
from softgauge.sensor.engine import keys_of
from softgauge.sensor.health import GOOD

TREND_POINTS, LISTED_RESULTS = 400, 200


def recent_results(service: Service, unit: str, target: str) -> pl.DataFrame:
    """The newest standing results of one unit and target, newest first."""
    query = "SELECT time, unit, target, value, reported FROM results WHERE unit = ? AND target = ? AND NOT void"
    rows = service.journal.run(f"{query} ORDER BY time DESC LIMIT ?", unit, target, LISTED_RESULTS)
    return service.timeline.frame(rows, RESULT)


def trend(service: Service, unit: str, target: str, steps: int) -> dict[str, Any]:
    """A Plotly figure of the estimates as they were given over the last `steps` typical rows, and the lab results."""
    journal, timeline, rows = service.journal, service.timeline, []
    if (end := journal.one("SELECT time FROM latest WHERE unit = ? AND target = ?", unit, target)) is not None:
        start = max(end - steps * timeline.step, journal.one("SELECT min(time) FROM estimates") or end)
        stride = (end - start) // TREND_POINTS + 1
        query = "SELECT * FROM estimates WHERE time > ? AND time <= ? AND unit = ? AND target = ? ORDER BY time DESC"
        for edge in reversed(range(end, start - 1, -stride)):
            rows += journal.run(f"{query} LIMIT 1", edge - stride, edge, unit, target)
    given, results = timeline.frame(rows, ESTIMATE), recent_results(service, unit, target)
    if rows:
        results = results.filter(pl.col("time").to_physical() >= rows[0][0] - timeline.hold)
    doubted = given.filter(pl.col("status") != GOOD)
    traces = [
        figures.band(given["time"], given["low"], given["high"], "Interval"),
        figures.line(given["time"], given["estimate"], "Estimate", figures.BLUE),
        figures.points(doubted["time"], doubted["estimate"], "Uncertain or bad", figures.ORANGE, size=4),
        figures.points(results["time"], results["value"], "Lab result", figures.INK, size=7),
    ]
    return figures.Figure(traces, figures.axes("" if timeline.dated else "Row", target)).spec()


def export_readings(service: Service, folder: Path, since: int | None) -> Path:
    """Write the retained readings to a Parquet file in `folder`, a piece at a time."""
    journal, tags, pieces = service.journal, service.state.feed.tags, []
    first = journal.one("SELECT min(seq) FROM messages WHERE last >= coalesce(?, last)", since)
    if first is None:
        raise InputError("The journal holds no readings of that time.")
    for number, page in enumerate(journal.pages(first - 1)):
        if frames := [readings for _, readings in page if readings is not None]:
            readings = with_columns(pl.concat(frames, how="diagonal"), tags)
            pieces.append(folder / f"{number}.arrow")
            readings.select(*keys_of(readings), *tags).write_ipc(pieces[-1])
    _from(pl.scan_ipc(pieces, glob=False), since).sink_parquet(path := folder / "readings.parquet")
    return path


def export_results(service: Service, folder: Path, since: int | None) -> Path:
    """Write the standing results to a Parquet file in `folder`, as a lab sheet with a column for each target."""
    rows = service.journal.run("SELECT time, unit, target, value, reported FROM results WHERE NOT void")
    results = service.timeline.frame(rows, RESULT)
    columns = [pl.when(pl.col("target") == name).then("value").alias(name) for name in service.state.feed.targets]
    sheet = results.select(*keys_of(results), "reported", *columns)
    _from(sheet.lazy(), since).sink_parquet(path := folder / "results.parquet")
    return path


def _from(table: pl.LazyFrame, since: int | None) -> pl.LazyFrame:
    return table if since is None else table.filter(pl.col("time").to_physical() >= since)
