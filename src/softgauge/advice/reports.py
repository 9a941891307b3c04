"""From daily reports and lab sheets to a history of units by days."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime

import numpy as np
import polars as pl

from softgauge.advice.history import History
from softgauge.errors import InputError
from softgauge.numerics.arrays import Floats, Ints
from softgauge.tables import PlantFiles, ReadOptions, Source

_MOST_DAYS, _MOST_UNIT_DAYS = 1100, 10_000_000


@dataclass(frozen=True)
class Calendar:
    """The names of a history's units (None for a single plant) and of its days (dates, or row numbers)."""

    units: list[str] | None
    days: pl.Series


class Reports:
    """A plant's files, counted in days. Only `--hold` fills gaps, which hides staleness."""

    def __init__(self, daily: Source, labs: Source, options: ReadOptions) -> None:
        self._files = PlantFiles(daily, labs, options)
        self._rows = self._files.readings(hold=bool(options.hold)).rename(self._files.twins)
        self._keys = [name for name in ("time", "unit") if name in self._rows.columns]
        self._dated = self._rows["time"].dtype != pl.Int64
        self.columns = self._files.columns

    @property
    def notes(self) -> list[str]:
        return self._files.notes

    def history(
        self, dose: str, outcome: str | None, others: Iterable[str], day: str | date | int | None, per_day: str | None
    ) -> tuple[History, Calendar]:
        """These columns up to `day`: by default, the day after the last dose.

        Where a column other than the dose is in both, the lab sheet's is used.
        """
        if dose not in self._rows.columns:
            raise InputError(f"The dose {dose!r} must be a column of the daily report, not of the lab sheet.")
        daily = self._by_day(self._rows.filter(pl.any_horizontal(pl.exclude(self._keys).is_not_null())))
        dosed = daily.drop_nulls(dose)["time"].to_numpy()
        latest = int(max(dosed.max() + 1, daily["time"].to_numpy().max()))
        today = latest if day is None else self._day_number(day)
        if today <= dosed.min():
            raise InputError(f"No dose is on record before {day}. Give a later --day.")
        if today > latest + 365:
            raise InputError(f"The reports end more than a year before {day}. Give newer ones, or an earlier --day.")
        units = daily.filter(pl.col("time") <= today)["unit"].drop_nulls().unique().sort().to_list()
        grid = _Grid(units, max(int(dosed.min()), today - _MOST_DAYS), today)
        daily = grid.place(daily)

        total, count = grid.gather(daily, dose)
        if count.max() > 1 and per_day is None:
            raise InputError(
                f"There are several rows of {dose!r} for one day. If they are different cells or lines, name their "
                "column with --unit. Otherwise say how they make a day's dose: --per-day sum, or --per-day mean."
            )
        columns, waits = {dose: total if per_day == "sum" else total / count}, {}
        columns[dose][:, -1] = np.nan
        for name in dict.fromkeys(name for name in (outcome, *others) if name and name != dose):
            if name == outcome or name in self._files.in_labs:
                results = grid.place(self._results(name, today, on_record=today >= latest))
                columns[name], waits[name] = np.divide(*grid.gather(results, "value")), grid.waits(results)
            else:
                columns[name] = np.divide(*grid.gather(daily, name))

        history, days = History(columns, waits), pl.int_range(grid.first, today + 1, eager=True).alias("time")
        calendar = Calendar(
            units if "unit" in self._rows.columns else None, days.cast(pl.Date) if self._dated else days
        )
        return history if today >= latest else history.on(history.today), calendar

    def _results(self, name: str, today: int, on_record: bool) -> pl.DataFrame:
        """A column's results by day, with each retest in place of the result before it.

        If `on_record`, one whose report time is only assumed counts as known, since the files hold it.
        """
        results, _, stated = self._files.results([name])
        if stated or not on_record:
            results = results.filter(self._by_day(results)["reported"] <= today + on_record)
        return self._by_day(results.unique(self._keys, keep="last", maintain_order=True))

    def _by_day(self, frame: pl.DataFrame) -> pl.DataFrame:
        """With `time` as a day's number, and `reported` as that of the first dose that the row could inform."""

        def in_days(times: pl.Series) -> pl.Series:
            return times.dt.replace_time_zone(None).dt.epoch("s") / 86400 if self._dated else times.cast(pl.Float64)

        columns = {
            "time": in_days(frame["time"]).floor().cast(pl.Int64),
            "unit": frame.get_column("unit", default=pl.lit("")),
        }
        if "reported" in frame.columns:  # a dose is chosen when the report of the day before is made
            hour = (in_days(self._rows["time"]) % 1).median()
            columns["reported"] = ((in_days(frame["reported"]) - hour - 1e-9).ceil() + 1).cast(pl.Int64)
        return frame.with_columns(**columns)

    def _day_number(self, day: str | date | int) -> int:
        try:
            return (
                (datetime.fromisoformat(str(day)).date() - date(1970, 1, 1)).days
                if self._dated
                else int(np.int32(str(day)))
            )
        except (ValueError, OverflowError):
            like = "a date like 2026-03-12" if self._dated else "a row number, since the report has no times"
            raise InputError(f"--day takes {like}, not {day!r}.") from None


@dataclass(frozen=True)
class _Grid:
    """Units by days, from day number `first` to `last`."""

    units: list[str]
    first: int
    last: int

    def __post_init__(self) -> None:
        if self.shape[0] * self.shape[1] > _MOST_UNIT_DAYS:
            found = f"There are {self.shape[0]:,} units over {self.shape[1]:,} days"
            raise InputError(f"{found}, and at most {_MOST_UNIT_DAYS:,} unit-days can be advised on. Check --unit.")

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.units), self.last - self.first + 1

    def place(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The rows that fall on the grid, with `time` as their place in it."""
        unit = pl.col("unit").cast(pl.Enum(self.units), strict=False).to_physical().cast(pl.Int64)
        inside = frame.filter(pl.col("time").is_between(self.first, self.last))
        return inside.with_columns(time=unit * self.shape[1] + pl.col("time") - self.first).drop_nulls("time")

    def gather(self, placed: pl.DataFrame, name: str) -> tuple[Floats, Ints]:
        """For each unit and day, the sum of a column's values (NaN if there are none) and their number."""
        rows = placed.filter(placed[name].is_finite())
        places, size = rows["time"].to_numpy(), self.shape[0] * self.shape[1]
        count = np.bincount(places, minlength=size).reshape(self.shape)
        return np.where(count, np.bincount(places, rows[name].to_numpy(), size).reshape(self.shape), np.nan), count

    def waits(self, results: pl.DataFrame) -> Ints:
        """For each unit and day, the days until its results could inform a dose."""
        places, waits = results["time"].to_numpy(), np.ones(self.shape, np.int64)
        np.maximum.at(waits.ravel(), places, results["reported"].to_numpy() - self.first - places % self.shape[1])
        return waits
