"""The result of a run."""

import os
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from softgauge.errors import InputError
from softgauge.files import replacing


@dataclass(frozen=True)
class Simulation:
    """Months of a simulated potline. A row's time is the end of its day, when its values became known."""

    daily: pl.DataFrame
    lab: pl.DataFrame
    truth: pl.DataFrame

    @property
    def tomorrow(self) -> pl.DataFrame:
        """Measured energy and efficiency, stamped with the start of their day: the lab sheet of a forecast."""
        results = self.lab.select("time", "reported", "cell", "energy", "current_efficiency").drop_nulls()
        return results.with_columns(pl.col("time") - pl.duration(days=1))

    def summary(self) -> dict[str, float]:
        """How well the line really ran, over all cells and days."""
        error = pl.col("excess_alf3") - pl.col("excess_alf3_target")
        figures = {
            "excess AlF3, RMS from target (wt%)": error.pow(2).mean().sqrt(),
            "temperature, s.d. (K)": pl.col("temperature").std(ddof=0),
            "current efficiency (%)": pl.col("current_efficiency").mean(),
            "energy (kWh/t)": pl.col("energy").mean(),
            "AlF3 dose (kg/day)": pl.col("alf3_dose").mean(),
            "AlF3 dose, s.d. (kg/day)": pl.col("alf3_dose").std(ddof=0),
        }
        return self.truth.select(**figures).row(0, named=True)

    def write(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write daily.csv, lab.csv and truth.csv."""
        return _write(folder, vars(self))


@dataclass(frozen=True)
class FastSimulation:
    """Days of simulated feeding. A row's time is the end of the interval that it sums up."""

    signals: pl.DataFrame
    lab: pl.DataFrame
    truth: pl.DataFrame

    def write(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write signals.csv, lab.csv and truth.csv."""
        return _write(folder, vars(self))


def _write(folder: str | os.PathLike[str], frames: dict[str, pl.DataFrame]) -> list[Path]:
    paths = [Path(folder, f"{name}.csv") for name in frames]
    taken = [path for path in paths if os.path.exists(path)]  # noqa: PTH110 (never raises)
    if taken and paths[-1] not in taken:
        raise InputError(f"{taken[0]} is not from a simulation, and would be lost. Choose another folder.")
    for path, frame in reversed(list(zip(paths, frames.values(), strict=True))):  # the truth first: it marks the folder
        with replacing(path) as file:
            frame.with_columns(pl.col(pl.Float64).round_sig_figs(6)).write_csv(
                file, datetime_format="%Y-%m-%d %H:%M:%S"
            )
    return paths
