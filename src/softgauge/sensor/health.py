"""The status of an estimate, and the reason in words."""

import numpy as np
import polars as pl

from softgauge.numerics.arrays import Flags, Ints
from softgauge.sensor.inputs import Condition, Fault
from softgauge.sensor.intervals import CALIBRATED_FROM, Margins

GOOD, UNCERTAIN, BAD = "good", "uncertain", "bad"
ALREADY_SEEN = "no estimate: this row is not later than the readings that the sensor has already learnt from"
_NAMED = 3  # inputs named for each kind of fault
_REMARKS = (
    "the inputs together are unlike any state seen in fitting",
    f"the interval is not calibrated: fewer than {CALIBRATED_FROM} results have checked it",
    "no recent lab result",
    "drift: results keep falling above the estimates",
    "drift: results keep falling below the estimates",
    "late row: results reported after it were already learnt",
)


def describe(inputs: list[str], condition: Condition, margins: Margins, late: Flags) -> tuple[pl.Series, pl.Series]:
    """Each row's status and reason. It is bad when most inputs have failed, and uncertain when there is any remark."""
    remarks = (
        (condition.strangeness > 1) & ~condition.faults.any(axis=1),
        margins.checked < CALIBRATED_FROM,
        margins.overdue >= 1,
        margins.drift > 0,
        margins.drift < 0,
        late,
    )
    codes = np.column_stack([condition.faults, *remarks])
    changed = np.concatenate([[True], (codes[1:] != codes[:-1]).any(axis=1)])  # only these rows need wording
    kinds, kind = np.unique(codes[changed].view(f"V{codes.shape[1]}").ravel(), return_inverse=True)
    statuses, reasons = zip(*(_word(inputs, np.frombuffer(code, np.uint8)) for code in kinds), strict=True)
    index = kind[np.cumsum(changed) - 1]
    return pl.Series("status", statuses)[index], pl.Series("reason", reasons)[index]


def _word(inputs: list[str], code: Ints) -> tuple[str, str]:
    faults, parts = code[: len(inputs)], []
    for fault in sorted(set(faults.tolist()) - {Fault.NONE}, reverse=True):
        names = [inputs[j] for j in np.flatnonzero(faults == fault)]
        more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
        parts.append(f"{Fault(fault).name.lower().replace('_', ' ')}: {', '.join(names[:_NAMED])}{more}")
    parts += [remark for remark, holds in zip(_REMARKS, code[len(inputs) :], strict=True) if holds]
    most_failed = 2 * (faults >= Fault.MISSING).sum() > len(inputs)
    return BAD if most_failed else UNCERTAIN if parts else GOOD, "; ".join(parts)
