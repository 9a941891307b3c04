"""From daily reports and lab sheets to a history of units by days."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl

from softgauge.advice.history import History, last_known, steps
from softgauge.errors import InputError
from softgauge.numerics.arrays import Floats
from softgauge.tables import ReadOptions, Source, parse_duration, read_table

_MOST_DAYS, _MOST_UNIT_DAYS = 1100, 10_000_000
_KEYS = ("time", "unit", "reported")
_EPOCH, _DAY = date(1970, 1, 1), timedelta(days=1)


@dataclass(frozen=True)
class Calendar:
    """The names of a history's units (None for a single plant) and of its days (dates, or row numbers)."""

    units: list[str] | None
    days: pl.Series


class Reports:
    """The files as read. Where a column is in both, the lab sheet's is used, except for the dose."""

    def __init__(self, daily: Source, labs: Source, options: ReadOptions) -> None:
        tables = [read_table(daily, options)]
        if labs is not None:
            tables.append(read_table(labs, options.but(timezone=options.lab_timezone or options.timezone)))
        self.options, self.notes = options, [note for table in tables for note in table.notes]
        self.measures = {name: measure for table in tables for name, measure in table.measures.items()}
        frames = [table.frame.drop(pl.selectors.float() & pl.selectors.matches("^reported$")) for table in tables]
        self.daily, self.labs = frames[0], frames[-1]
        self.columns = [name for name in dict.fromkeys(self.daily.columns + self.labs.columns) if name not in _KEYS]
        self._dated = self.daily["time"].dtype != pl.Int64
        if self._dated != (self.labs["time"].dtype != pl.Int64):
            raise InputError("Only one of the daily report and the lab sheet has times. Name their column with --time.")
        if ("unit" in self.daily.columns) != ("unit" in self.labs.columns):
            raise InputError("Only one of the daily report and the lab sheet names units. Give both the same column.")

    def history(
        self, dose: str, outcome: str | None, others: Iterable[str], day: str | date | int | None, per_day: str | None
    ) -> tuple[History, Calendar]:
        """These columns up to `day`: by default, the day after the last dose."""
        if dose not in self.daily.columns:
            raise InputError(f"The dose {dose!r} must be a column of the daily report, not of the lab sheet.")
        rows = self._on_grid(self.daily).filter(pl.any_horizontal(pl.exclude(*_KEYS).is_not_null()))
        dosed = rows.drop_nulls(dose)["time"].to_numpy()
        if not len(dosed):
            raise InputError(f"The column {dose!r} holds no numbers. Name the dose's column with --dose.")
        latest = int(max(dosed.max() + 1, rows["time"].to_numpy().max()))
        today = latest if day is None else self._day_number(day)
        if today <= dosed.min():
            raise InputError(f"No dose is on record before {day}. Give a later --day.")
        first = int(max(dosed.min(), min(today, latest) - _MOST_DAYS, today - 2 * _MOST_DAYS))
        units = rows["unit"].drop_nulls().unique().sort().to_list()
        shape = len(units), today - first + 1
        if shape[0] * shape[1] > _MOST_UNIT_DAYS:
            raise InputError(
                f"{shape[0]:,} units over {shape[1]:,} days is more than {_MOST_UNIT_DAYS:,}. Check --unit."
            )

        def placed(frame: pl.DataFrame) -> pl.DataFrame:
            index = pl.col("unit").cast(pl.Enum(units), strict=False).to_physical().cast(pl.Int64)
            frame = frame.filter(pl.col("time").is_between(first, today)).with_columns(unit=index).drop_nulls("unit")
            return frame.with_columns(
                time=pl.col("unit") * shape[1] + pl.col("time") - first, reported=pl.col("reported") - first
            )

        in_daily, in_labs = placed(rows), placed(self._on_grid(self.labs))
        columns, waits = {}, {}
        for name in dict.fromkeys(filter(None, (dose, outcome, *others))):
            from_lab = name == outcome if self.labs is self.daily else name != dose
            from_lab &= name in self.labs.columns
            frame = (in_labs if from_lab else in_daily).select("time", "reported", value=name).drop_nulls("value")
            frame = frame.filter(pl.col("value").is_finite())
            if from_lab and self._has_report_times:
                frame = frame.filter((pl.col("reported") <= shape[1]).fill_null(True))  # out by the day's report
            places, values = frame["time"].to_numpy(), frame["value"].to_numpy()
            count = np.bincount(places, minlength=shape[0] * shape[1]).reshape(shape)
            if name == dose and count.max() > 1 and per_day is None:
                raise InputError(
                    f"There are several rows of {dose!r} for one day. If they are different cells or lines, name their "
                    "column with --unit. Otherwise say how they make a day's dose: --per-day sum, or --per-day mean."
                )
            total = np.bincount(places, values, count.size).reshape(shape)
            divisor = 1 if name == dose and per_day == "sum" else np.maximum(count, 1)
            columns[name] = np.where(count > 0, total / divisor, np.nan)
            if name == outcome:
                columns[name] = self._once(name, columns[name])
            if from_lab:
                intervals = steps(columns[name])[1]
                wait = np.full(count.size, 1)
                late = frame["reported"].to_numpy() - places % shape[1]
                np.maximum.at(
                    wait, places, np.nan_to_num(late, nan=1 + np.median(intervals if len(intervals) else 1)).astype(int)
                )
                waits[name] = wait.reshape(shape)
        columns[dose][:, -1] = np.nan
        history = History(columns, waits)
        days = pl.int_range(first, today + 1, eager=True).alias("time")
        calendar = Calendar(
            units if "unit" in self.daily.columns else None, days.cast(pl.Date) if self._dated else days
        )
        return history if today >= latest else history.on(history.today), calendar

    @property
    def _has_report_times(self) -> bool:
        return "reported" in self.labs.columns or bool(self.options.lab_delay)

    def _on_grid(self, frame: pl.DataFrame) -> pl.DataFrame:
        """With `time` as a day's number, and `reported` as that of the first dose that the row could inform."""

        def in_days(times: pl.Series) -> pl.Series:
            if not self._dated:
                return times.cast(pl.Float64)
            zone = getattr(self.daily["time"].dtype, "time_zone", None)
            if zone and getattr(times.dtype, "time_zone", None):
                times = times.dt.convert_time_zone(zone)
            return times.dt.replace_time_zone(None).dt.epoch("s") / 86400

        sampled = in_days(frame["time"])
        if "reported" in frame.columns:
            reported = in_days(frame["reported"])
        else:
            reported = sampled + self._delay() if self.options.lab_delay else sampled.clear(len(frame))
        report_hour = (in_days(self.daily["time"]) % 1).median() or 0.0  # a dose follows the day before's report
        return frame.with_columns(
            time=sampled.floor().cast(pl.Int64),
            reported=(reported - report_hour - 1e-9).ceil() + 1,
            unit=pl.col("unit") if "unit" in frame.columns else pl.lit(""),
        )

    def _delay(self) -> float:
        text = str(self.options.lab_delay)
        return float(text) if text.isdecimal() and not self._dated else parse_duration(text) / _DAY

    def _day_number(self, day: str | date | int) -> int:
        try:
            if not self._dated:
                return int(str(day))
            return (datetime.fromisoformat(str(day)).date() - _EPOCH).days
        except ValueError:
            like = "a date like 2026-03-12" if self._dated else "a row number, since the report has no times"
            raise InputError(f"--day takes {like}, not {day!r}.") from None

    def _once(self, name: str, results: Floats) -> Floats:
        """A result that the sheet carries forward from day to day is one result."""
        changes, intervals = steps(results)
        carried = len(changes) > 0 and np.mean((changes == 0) & (intervals == 1)) > 0.45
        if self.options.repeats == "each" or not (carried or self.options.repeats == "once"):
            return results
        self.notes.append(
            f"{name} repeats from day to day, so each run counts as one result; --repeats each says otherwise."
        )
        before = np.take_along_axis(results, last_known(results), axis=1)[:, :-1]
        return np.where(results == np.pad(before, ((0, 0), (1, 0)), constant_values=np.nan), np.nan, results)
