"""The sensor that users hold: it reads their tables and drives the engines."""

import io
import logging
import os
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from softgauge.errors import InputError
from softgauge.files import replacing
from softgauge.numerics.arrays import Floats
from softgauge.sensor import storage
from softgauge.sensor.assessment import Assessment
from softgauge.sensor.effects import settle
from softgauge.sensor.engine import Engine, keys_of
from softgauge.tables import Events, Feed, Source, to_pandas

log = logging.getLogger(__name__)


@dataclass
class Sensor:
    """A live estimate of one or more lab values. Make one with `softgauge.fit` or `softgauge.load`."""

    feed: Feed
    engines: list[Engine]
    assessments: dict[str, Assessment]  # by target
    measures: dict[str, str]  # the engineering unit of each column that has one
    dropped: dict[str, str]  # why each unused column was left out
    notes: list[str]  # how the files were read

    @property
    def targets(self) -> list[str]:
        return list(self.assessments)

    @property
    def inputs(self) -> list[str]:
        return list(self.engines[0].intake.inputs)

    @property
    def verdict(self) -> dict[str, str]:
        return {target: assessment.verdict for target, assessment in self.assessments.items()}

    def observe(self, rows: Source, labs: Source = None) -> Any:
        """Estimate each target at each row, and move on to the last of them.

        Results in `labs`, or in the rows themselves, are learnt as their report times pass. The frame returned has
        time, [unit], target, estimate, low, high, status and reason. It is a pandas frame if `rows` is, else Polars.
        """
        estimates = self.apply(self.feed.read(rows, labs))
        return to_pandas(estimates) if type(rows).__module__.startswith("pandas") else estimates

    def learn(self, results: Source) -> None:
        """Hand in lab results. Each acts on estimates from its report time on, and a repeated one counts once."""
        self.apply(self.feed.read(None, results))

    def apply(self, events: Events) -> pl.DataFrame:
        """Take in events that `self.feed` has read, and return the estimates of their readings."""
        for note in events.notes:
            log.info(note)
        if not events.results.is_empty() and (late := sum(engine.learn(events.results) for engine in self.engines)):
            log.warning(f"{late} results were not used: they were sampled longer ago than the sensor remembers.")
        frames = [frame for engine in self.engines for frame in engine.observe(events.readings)]
        rows, targets = events.readings.height, len(frames)
        row, target = np.divmod(np.arange(rows * targets), targets)
        names = pl.Series("target", self.targets)[target]
        return events.readings[keys_of(events.readings)][row].hstack([names, *pl.concat(frames)[target * rows + row]])

    def steady(self, inputs: Floats) -> Floats:
        """The estimates (rows, targets) were the plant held for long at each row of `inputs`. Nothing changes."""
        return np.hstack([settle(engine, np.atleast_2d(inputs)) for engine in self.engines])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the sensor with all its state. If that fails, an older file at `path` stays whole."""
        with replacing(path) as file:
            file.write(self.to_bytes())

    def to_bytes(self) -> bytes:
        """The content of the sensor's file."""
        for engine in self.engines:
            engine.intake.tape.compact()
        return storage.pack(self)

    @classmethod
    def from_bytes(cls, content: bytes) -> "Sensor":
        return storage.unpack(io.BytesIO(content), cls, "The stored sensor")

    def __repr__(self) -> str:
        return "\n  ".join([f"Sensor on {len(self.inputs)} inputs", *map(repr, self.assessments.values())])

    def _repr_html_(self) -> str:
        rows = "".join(
            f"<tr><th>{escape(a.target)}</th><td>{escape(a.verdict)}</td><td>{escape(a.explanation)}</td></tr>"
            for a in self.assessments.values()
        )
        return f"<table><caption>Sensor on {len(self.inputs)} inputs</caption>{rows}</table>"


def load(path: str | os.PathLike[str]) -> Sensor:
    """Open a sensor file. It carries on exactly where it was saved."""
    try:
        with Path(path).open("rb") as file:
            return storage.unpack(file, Sensor, str(path))
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror or error}.") from error
