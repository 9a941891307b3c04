"""A sensor's clock and units: where they stand, and how its rows look in frames, in the journal and in JSON."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from softgauge.errors import InputError
from softgauge.sensor.engine import ticks
from softgauge.sensor.sensor import Sensor
from softgauge.sensor.tape import FOREVER
from softgauge.tables import time_text

SECOND = 1_000_000
DAY = 86_400 * SECOND
Columns = dict[str, Any]
ESTIMATE: Columns = {"target": pl.String, "estimate": pl.Float64, "low": pl.Float64, "high": pl.Float64}
ESTIMATE |= {"status": pl.String, "reason": pl.String}
RESULT: Columns = {"target": pl.String, "value": pl.Float64, "reported": pl.Int64}


def newest(sensor: Sensor) -> int:
    """The time of the latest row that the sensor has seen."""
    return int(sensor.engines[0].intake.conditioner.last_row.max())


def memory(sensor: Sensor) -> int:
    """The ticks by which a result may be late."""
    return max(engine.intake.tape.memory for engine in sensor.engines)


def last_rows(sensor: Sensor) -> dict[str, int]:
    """The time of each unit's latest row."""
    intake = sensor.engines[0].intake
    return dict(zip(intake.units, intake.conditioner.last_row.tolist(), strict=True))


@dataclass(frozen=True)
class Timeline:
    """Times are ticks: microseconds since 1970, or row numbers if the history had no clock."""

    clock: Any  # the type of the time column
    has_units: bool
    step: int  # between typical rows
    hold: int  # the longest that a row stands for the plant's state

    @classmethod
    def of(cls, sensor: Sensor) -> "Timeline":
        profile = sensor.engines[0].intake.conditioner.profile
        return cls(sensor.feed.clock, bool(sensor.feed.options.unit), profile.step, profile.longest_hold)

    @property
    def dated(self) -> bool:
        return self.clock != pl.Int64

    @property
    def leap(self) -> int:
        """A gap so long that the row after it may bear the wrong time."""
        return max(100 * self.step, 10 * self.hold)

    def frame(self, rows: Sequence[Sequence[Any]], columns: Columns) -> pl.DataFrame:
        """Rows of (ticks, unit, *columns) as the sensor would have them."""
        frame = pl.DataFrame(rows, schema={"time": pl.Int64, "unit": pl.String} | columns, orient="row")
        times = [frame[name].cast(self.clock) for name in ("time", "reported") if name in frame]
        return frame.with_columns(times).drop([] if self.has_units else ["unit"])

    def rows(self, frame: pl.DataFrame, names: Iterable[str] = ()) -> list[tuple[Any, ...]]:
        """The reverse of `frame`."""
        units = frame["unit"].to_list() if self.has_units else [""] * frame.height
        columns = (frame[name] for name in ("time", *names))
        times, *others = ((c.to_physical() if c.dtype == pl.Datetime else c).to_list() for c in columns)
        return list(zip(times, units, *others, strict=True))

    def json(self, frame: pl.DataFrame) -> str:
        """A list of rows, with times written as `run` writes them."""
        return frame.with_columns(time_text(column) for column in frame if column.dtype == pl.Datetime).write_json()

    def text(self, time: int) -> str:
        return time_text(pl.Series([time]).cast(self.clock))[0] if self.dated else f"row {time}"

    def tick(self, time: datetime | int) -> int:
        """A time that a user gave. Without an offset it is on the plant's own clock."""
        if isinstance(time, datetime) != self.dated or (isinstance(time, int) and abs(time) >= FOREVER):
            raise InputError(f"Give the time as {'2026-03-12 08:00' if self.dated else 'a row number'}, not {time}.")
        if isinstance(time, int):
            return time
        if self.clock.time_zone:
            time = time if time.tzinfo else time.replace(tzinfo=ZoneInfo(self.clock.time_zone))
        elif time.tzinfo:
            raise InputError(f"The sensor's history had no time zone. Give {time} in plant time, without an offset.")
        return (time.replace(tzinfo=time.tzinfo or UTC) - datetime.fromtimestamp(0, UTC)) // timedelta(microseconds=1)

    def refuse_future(self, times: pl.Series, reached: int) -> None:
        """Times may run on past the wall clock, as a simulation's do, but may not leap there."""
        if self.dated and len(times):
            time = np.maximum(ticks(times), reached)
            leaps = np.diff(time, prepend=reached) > max(self.leap, 30 * DAY)
            if len(wrong := time[leaps & (time > datetime.now().timestamp() * SECOND + DAY)]):
                raise InputError(
                    f"The time {self.text(wrong[0])} is in the future, and far beyond the latest reading "
                    f"({self.text(reached)}). Check the sender's clock."
                )
