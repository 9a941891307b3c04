"""Instruments and the laboratory: noise, gaps, gross errors and time stamps."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from softgauge.aluminium.plant.chance import Chance, smoothed
from softgauge.errors import unknown
from softgauge.numerics.arrays import Floats

START = np.datetime64("2025-01-01T00:00:00", "ms")
NOISES = ("gaussian", "mixed", "none")
_GAPS, _GROSS = 0.03, 0.01  # shares of readings
_WIDE, _WIDENING = 0.1, 4.0  # mixed noise: this share of the errors is this many times larger


@dataclass(frozen=True)
class Instruments:
    """How well things are measured: the law of the noise, and whether there are gaps and gross errors."""

    noise: str
    faults: bool

    def __post_init__(self) -> None:
        if self.noise not in NOISES:
            raise unknown("noise", str(self.noise), NOISES)

    def scatter(self, chance: Chance, purpose: str, kinds: int) -> Floats:
        """Noise, in units of its usual standard deviation."""
        errors = chance.normal(purpose, kinds) * (self.noise != "none")
        if self.noise == "mixed":
            errors[chance.uniform(f"{purpose} tails", kinds) < _WIDE] *= _WIDENING
        return errors

    def flutter(self, chance: Chance, purpose: str, memory: float) -> Floats:
        """Noise that lingers for `memory` steps, shaped (cells, steps)."""
        return smoothed(self.scatter(chance, purpose, 1)[0], memory)

    def blunders(self, chance: Chance, purpose: str, kinds: int) -> Floats:
        """Mostly zero; NaN for a gap, and 5 to 10 standard deviations either way for a gross error."""
        if not self.faults:
            return np.zeros((kinds, len(chance.cells), chance.steps))
        luck = chance.uniform(f"{purpose} faults", kinds)
        size = 2 * luck / _GROSS - 1
        return np.select([luck < _GROSS, luck > 1 - _GAPS], [np.copysign(5, size) + 5 * size, np.nan])

    def errors(self, chance: Chance, purpose: str, deviations: Mapping[str, float]) -> dict[str, Floats]:
        """What to add to each true signal, shaped (cells, steps), given its standard deviation."""
        errors = self.scatter(chance, purpose, len(deviations)) + self.blunders(chance, purpose, len(deviations))
        return {name: error * deviations[name] for name, error in zip(deviations, errors, strict=True)}


def stamps(seconds: Floats) -> NDArray[np.datetime64]:
    """The clock time, so many whole seconds into a run."""
    return START + np.rint(seconds).astype("timedelta64[s]")


def table(seconds: Floats, columns: Mapping[str, Floats], delays: Floats | None = None) -> pl.DataFrame:
    """Columns shaped (cells, steps) as rows in order of time and cell. With `delays`, a lab sheet."""
    cells = len(next(iter(columns.values())))
    names = pl.Series([f"C{number:03}" for number in range(1, cells + 1)])
    keys: dict[str, object] = {"time": np.repeat(stamps(seconds), cells)}
    if delays is not None:
        keys["reported"] = stamps((seconds + delays).T.ravel())
    keys["cell"] = names.gather(np.tile(np.arange(cells), len(seconds)))
    frame = pl.DataFrame(keys | {name: values.T.ravel() for name, values in columns.items()}, nan_to_null=True)
    return frame if delays is None else frame.filter(pl.any_horizontal(pl.col(list(columns)).is_not_null()))
