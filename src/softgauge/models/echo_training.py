"""Fitting and scoring a reservoir's readout on a training record with few labelled rows."""

import math
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from operator import add

import numpy as np

from softgauge.models.base import first_validation_row
from softgauge.models.reservoir import Reservoir
from softgauge.models.reservoir_sweep import Block, sweep
from softgauge.numerics.arrays import Flags, Floats, Ints
from softgauge.numerics.linalg import LeastSquares, safest_ridge
from softgauge.numerics.threads import in_parallel

_FEW_ROWS = 1000
_BLOCKS_AT_ONCE = 10


@dataclass(frozen=True, eq=False)
class Response:
    """What one reservoir made of the record."""

    reservoir: Reservoir
    fitting: LeastSquares
    validation: LeastSquares
    marked: Floats  # the states at `Record.marks`


class Record:
    """Scaled training rows in sequences, with the labelled ones split into fitting and validation rows.

    `mode` is the feedback mode, or None without feedback. `exact` keeps every digit, for a fit without ridge.
    """

    def __init__(
        self, inputs: Floats, target: Floats, resting: Flags, washout: int, share: float, mode: str | None, exact: bool
    ) -> None:
        self.target, self.resting, self.mode, self.exact = target, resting, mode, exact
        rows, known = np.arange(len(target)), ~np.isnan(target)
        began = np.maximum.accumulate(rows * resting)
        labelled = rows[known & (rows - began >= washout)]
        if len(labelled) < max(known.sum() / 2, 2):  # sequences this short cannot spare a washout
            labelled = rows[known]
        sequences = np.split(labelled, np.flatnonzero(np.diff(began[labelled])) + 1)
        closing = [part[first_validation_row(len(part), share) :] for part in sequences if len(part) > 1]
        self._closing = closing or [
            labelled[[k]] for k in range(first_validation_row(len(labelled), share), len(labelled))
        ]
        self.validation_rows = np.concatenate(self._closing)
        self.fitting_rows = np.setdiff1d(labelled, self.validation_rows, assume_unique=True)

        # Training feeds back the latest result of the sequence, or mid-range before the first.
        latest = np.maximum.accumulate(np.where(known, rows, -1))
        self.held = np.where(latest >= began, target[latest], 0.0)
        self.inputs = np.column_stack([inputs, np.where(resting, 0, np.roll(self.held, 1))]) if mode else inputs
        # A closed-loop validation takes over after its sequence's last earlier result.
        self._takeovers = [max(latest[part[0] - 1] + 1, began[part[0]]) for part in self._closing] if mode else []
        self.marks = np.unique([*(max(row - 1, 0) for row in self._takeovers), len(target) - 1])

    def respond(self, reservoir: Reservoir) -> Response:
        """Run the reservoir over every row. Memory does not grow with their number."""
        marked = np.empty((len(self.marks), reservoir.units))

        def summarise(block: Block) -> list[LeastSquares | None]:
            here = _within(self.marks, block)
            block.copy_states(self.marks[here], marked[here])
            return [self._problem(block, rows) for rows in (self.fitting_rows, self.validation_rows)]

        blocks = sweep(reservoir, self.inputs, self.resting, self.exact)
        totals: list[LeastSquares | None] = [None, None]
        while parts := in_parallel(summarise, islice(blocks, _BLOCKS_AT_ONCE)):
            totals = [_sum(column) for column in zip(totals, *parts, strict=True)]
        fitting, validation = totals
        assert fitting and validation
        return Response(reservoir, fitting, validation, marked)

    def rmse(self, response: Response, readout: Floats) -> float:
        """The error on the validation rows, with the feedback that predictions will have."""
        if self.mode in (None, "teacher"):
            return response.validation.rmse(readout)
        squares = 0.0
        for rows, first in zip(self._closing, self._takeovers, strict=True):
            span, going_on = slice(first, rows[-1] + 1), not self.resting[first]
            known = self.target[span] if self.mode == "assay" else np.full(span.stop - first, np.nan)
            start = (response.marked[self.marks.searchsorted(first - 1)] * going_on).astype(np.float32)
            outputs = response.reservoir.run_closed(
                self.inputs[span, :-1], known, readout, start, self.inputs[first, -1]
            )[0]
            squares += np.sum((outputs[rows - first] - self.target[rows]) ** 2)
        return math.sqrt(squares / len(self.validation_rows))

    def best_ridge(self, response: Response) -> float:
        ridges = response.fitting.ridges()
        errors = [self.rmse(response, readout) for readout in response.fitting.path(ridges)]
        return safest_ridge(ridges, errors, len(self.validation_rows))

    def _problem(self, block: Block, rows: Ints) -> LeastSquares | None:
        """Those of `rows` that lie in `block`, condensed if there are many in all."""
        here = rows[_within(rows, block)]
        if not len(here):
            return None
        table = np.empty((len(here), block.trail.shape[1] + 2))
        block.copy_states(here, table)
        table[:, -2], table[:, -1] = 1, self.target[here]
        problem = LeastSquares((table,))
        return problem if self.exact or len(rows) <= _FEW_ROWS else problem.condensed()


def _within(rows: Ints, block: Block) -> slice:
    return slice(*rows.searchsorted((block.first, block.stop)))


def _sum(parts: tuple[LeastSquares | None, ...]) -> LeastSquares | None:
    present = [part for part in parts if part]
    return reduce(add, present) if present else None
