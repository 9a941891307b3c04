"""The one engine. Fitting, `run`, `serve` and the Python API feed it the same events and get the same numbers.

Readings pass through the conditioner onto the tape. The ledger releases each result when it is reported. The member
turns both into estimates, and the calibration turns its variances into intervals.
"""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from softgauge.errors import InputError
from softgauge.numerics.arrays import Flags, Floats, Ints
from softgauge.numerics.threads import one_blas_thread
from softgauge.sensor import health
from softgauge.sensor.inputs import Condition, Conditioner
from softgauge.sensor.intervals import Calibration
from softgauge.sensor.ledger import RESULT, Ledger
from softgauge.sensor.member import Batch, Member, Points
from softgauge.sensor.profile import Profile
from softgauge.sensor.tape import FOREVER, Tape

MAX_UNITS = 10_000
_PIECE = 4096  # rows handled at once


def ticks(times: pl.Series) -> Ints:
    return times.to_physical().to_numpy(writable=True)


def keys_of(frame: pl.DataFrame) -> list[str]:
    """The columns that tell rows apart."""
    return ["time", "unit"] if "unit" in frame.columns else ["time"]


@dataclass
class Intake:
    """Everything that the time rules govern: frames of events go in, batches for a member come out."""

    inputs: list[str]
    targets: list[str]
    conditioner: Conditioner
    tape: Tape
    ledger: Ledger
    units: list[str] = field(default_factory=list)

    @classmethod
    def start(cls, inputs: list[str], targets: list[str], profile: Profile, dated: bool, memory: int) -> "Intake":
        tape = Tape.empty(len(inputs), profile.step, dated, memory)
        return cls(inputs, targets, Conditioner(profile), tape, Ledger(len(targets)))

    def unit_numbers(self, frame: pl.DataFrame) -> Ints:
        """The number of each row's unit. New units are taken in."""
        names = frame["unit"] if "unit" in frame.columns else pl.repeat("", frame.height, eager=True)
        known = set(self.units)
        new = [name for name in names.unique(maintain_order=True) if name not in known]
        if len(self.units) + len(new) > MAX_UNITS:
            raise InputError(f"A sensor serves at most {MAX_UNITS:,} units. Check that --unit names the right column.")
        if new:
            self.units += new
            self.conditioner.admit_units(len(self.units))
            self.tape.reserve(np.zeros(len(self.units), np.int64))
        return names.cast(pl.Enum(self.units)).to_physical().to_numpy().astype(np.int64)

    def enter(self, results: pl.DataFrame) -> int:
        """Queue the results for our targets, and return how many came too late to find their readings."""
        results = results.filter(pl.col("target").is_in(self.targets))
        if results.is_empty():
            return 0
        new = np.empty(results.height, RESULT)
        new["sampled"], new["unit"] = ticks(results["time"]), self.unit_numbers(results)
        new["known"] = np.maximum(ticks(results["reported"]), new["sampled"] + 1)
        new["target"] = results["target"].cast(pl.Enum(self.targets)).to_physical().to_numpy()
        new["value"] = results["value"].to_numpy()
        in_time = np.maximum(new["known"], self.conditioner.last_row[new["unit"]]) - new["sampled"] <= self.tape.memory
        self.ledger.enter(new[in_time], np.argsort(np.argsort(self.units)))
        return int((~in_time).sum())

    def admit(self, time: Ints, unit: Ints, readings: pl.DataFrame) -> tuple[Batch, Condition]:
        """Lay rows on the tape, each later than its unit's last."""
        self.tape.reserve(np.bincount(unit, minlength=len(self.units)), spare=0.5 * (self.tape.memory < FOREVER))
        raw = readings[self.inputs].to_numpy(order="c", writable=True)
        condition = self.conditioner.condition(time, unit, raw)
        rows = Points(time, unit, self.tape.append(time, unit, condition.values))
        return self.ledger.release(self.tape, rows, self.conditioner.profile.longest_hold), condition


@dataclass
class Engine:
    """One model's live state. It serves one target, or several if the method is a joint one."""

    intake: Intake
    member: Member
    centre: Floats
    scale: Floats
    calibrations: list[Calibration]
    sensitivity: Floats  # (inputs, targets), scaled: how far an input's doubt widens the interval
    learnt_until: int = -FOREVER

    def learn(self, results: pl.DataFrame) -> int:
        """Queue results until their report times. Returns how many came too late to be used."""
        return self.intake.enter(results)

    def observe(self, readings: pl.DataFrame, needed: Flags | None = None) -> list[pl.DataFrame]:
        """For each target, the estimate, low, high, status and reason of each row. Rows must be in time order.

        Rows that are not `needed` may get meaningless estimates, so no result may be sampled at one of them.
        """
        time, unit = ticks(readings["time"]), self.intake.unit_numbers(readings)
        fresh = time > self.intake.conditioner.last_row[unit]
        needed = fresh if needed is None else needed
        if not fresh.all():
            time, unit, needed, readings = time[fresh], unit[fresh], needed[fresh], readings.filter(fresh)
        with one_blas_thread():
            spans = (slice(first, first + _PIECE) for first in range(0, len(time), _PIECE))
            pieces = [self._advance(time[span], unit[span], readings[span], needed[span]) for span in spans]
        if fresh.all() and pieces:
            return [pl.concat(frames) for frames in zip(*pieces, strict=True)]
        nothing = pl.Series([None], dtype=pl.Float64)
        refusal = pl.DataFrame(dict.fromkeys(("estimate", "low", "high"), nothing))
        refusal = refusal.with_columns(status=pl.lit(health.BAD), reason=pl.lit(health.ALREADY_SEEN))
        by_target = zip([refusal] * len(self.centre), *pieces, strict=True)
        return [pl.concat(frames)[np.cumsum(fresh) * fresh] for frames in by_target]

    def _advance(self, time: Ints, unit: Ints, readings: pl.DataFrame, needed: Flags) -> list[pl.DataFrame]:
        batch, condition = self.intake.admit(time, unit, readings)
        batch.values[:] = (batch.values - self.centre) / self.scale
        late = time < self.learnt_until
        if len(batch.due):
            self.learnt_until = max(self.learnt_until, int(self.intake.ledger.learnt["known"].max()))
        mean, variance = self.member.replay(replace(batch, needed=needed))
        deviation = np.sqrt(np.maximum(variance, 1e-12) * np.clip(condition.strangeness, 1, 4)[:, None])
        doubt = condition.doubt @ self.sensitivity**2
        frames = []
        for k, calibration in enumerate(self.calibrations):
            margins = calibration.replay(batch, k, mean[:, k], deviation[:, k])
            estimate = self.centre[k] + self.scale[k] * mean[:, k]
            half = self.scale[k] * np.sqrt(margins.half_width**2 + calibration.normal_quantile**2 * doubt[:, k])
            status, reason = health.describe(self.intake.inputs, condition, margins, late)
            columns = {"estimate": estimate, "low": estimate - half, "high": estimate + half}
            frames.append(pl.DataFrame(columns | {"status": status, "reason": reason}))
        return frames
