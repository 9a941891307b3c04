"""Bringing a sensor up to date from the journal."""

import copy
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import polars as pl

from softgauge.live.journal import Journal
from softgauge.live.timeline import RESULT, Timeline, last_rows, newest
from softgauge.sensor.sensor import Sensor
from softgauge.sensor.tape import FOREVER
from softgauge.tables import Events

Run = tuple[list[pl.DataFrame], list[Any]]


def replay(sensor: Sensor, journal: Journal, timeline: Timeline, after: int) -> int:
    """Feed the sensor the messages that follow `after`, and return the number of the last."""
    nothing = timeline.frame([], {})
    for page in journal.pages(after):
        results = defaultdict(list)
        query = "SELECT seq, time, unit, target, value, reported FROM results WHERE seq > ? AND seq <= ? AND NOT void"
        for seq, *result in journal.run(query, after, page[-1][0]):
            results[seq].append(result)
        for frames, reported in _runs(page, results):
            readings = pl.concat([nothing, *frames], how="diagonal")
            sensor.apply(Events(with_columns(readings, sensor.inputs), timeline.frame(reported, RESULT), []))
        after = page[-1][0]
    return after


def _runs(page: list[tuple[int, pl.DataFrame | None]], results: dict[int, list[Any]]) -> Iterator[Run]:
    """Messages joined for speed. A row or result that came late starts a new run, so that it is late again."""
    run: Run = [], []
    reached = -FOREVER
    for seq, readings in page:
        times: Any = [] if readings is None else readings["time"].to_physical()
        if (len(times) and times[0] < reached) or any(result[-1] <= reached for result in results[seq]):
            yield run
            run, reached = ([], []), -FOREVER
        run[1].extend(results[seq])
        if readings is not None and len(times):
            run[0].append(readings)
            reached = times[-1]
    yield run


def with_columns(readings: pl.DataFrame, tags: list[str]) -> pl.DataFrame:
    """A tag that was not being recorded yet is missing."""
    absent = [tag for tag in tags if tag not in readings.columns]
    return readings.hstack([pl.Series(tag, [None] * readings.height, pl.Float64) for tag in absent])


def warm(sensor: Sensor, timeline: Timeline) -> None:
    """Run a copy through readings and results, so that no real message waits for a kernel to load or compile."""
    spare, intake = copy.deepcopy(sensor), sensor.engines[0].intake
    units = last_rows(sensor)
    unit, typical = max(units, key=units.__getitem__), intake.conditioner.profile.centre.tolist()
    levels = [(t, c) for e in sensor.engines for t, c in zip(e.intake.targets, e.centre.tolist(), strict=True)]
    for _ in range(2):
        time = newest(spare) + timeline.step
        rows = [(time, unit, *typical), (time + timeline.step, unit, None, *typical[1:])]
        results = [(time, unit, target, level, time + 1) for target, level in levels]
        readings = timeline.frame(rows, dict.fromkeys(sensor.inputs, pl.Float64))
        timeline.json(spare.apply(Events(readings, timeline.frame(results, RESULT), [])))
