"""Fitting and scoring a reservoir's readout on a training record with few labelled rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from operator import add

import numpy as np

from softgauge.models.base import first_validation_row
from softgauge.models.reservoir import Reservoir
from softgauge.models.reservoir_sweep import Block, sweep
from softgauge.numerics.arrays import Flags, Floats, Ints, Singles
from softgauge.numerics.linalg import LeastSquares, safest_ridge
from softgauge.numerics.threads import in_parallel

_FEW_ROWS = 1000
_BLOCKS_AT_ONCE = 8
_LEAST_SINGLE_RIDGE = 1e-4  # of a state's sum of squares: about a hundred times the rounding of float32 products


@dataclass(frozen=True, eq=False)
class Response:
    """What one reservoir made of the record."""

    reservoir: Reservoir
    fitting: LeastSquares
    validation: LeastSquares
    marked: Singles  # the states at `Record.marks`
    single: bool  # were products summed in float32?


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

    def settle(
        self, reservoir: Reservoir, ridge_for: Callable[[Response], float], single: bool = True
    ) -> tuple[Response, float]:
        """A reservoir's response and its ridge, in `single` precision unless the ridge proves too weak for that."""
        response = self.respond(reservoir, single and not self.exact and len(self.fitting_rows) > _FEW_ROWS)
        ridge = ridge_for(response)
        if response.single and ridge < _LEAST_SINGLE_RIDGE * response.fitting.gram.diagonal()[:-2].mean():
            return self.settle(reservoir, ridge_for, single=False)
        return response, ridge

    def respond(self, reservoir: Reservoir, single: bool = False) -> Response:
        """Run the reservoir over every row, holding the states of only a few blocks at a time."""
        marked = np.empty((len(self.marks), reservoir.units), np.float32)

        def summarise(block: Block) -> list[LeastSquares | None]:
            here = _within(self.marks, block)
            block.copy_states(self.marks[here], marked[here])
            return [self._problem(block, rows, single) for rows in (self.fitting_rows, self.validation_rows)]

        blocks = sweep(reservoir, self.inputs, self.resting, self.exact)
        totals: list[LeastSquares | None] = [None, None]
        while parts := in_parallel(summarise, islice(blocks, _BLOCKS_AT_ONCE)):
            totals = [_sum(column) for column in zip(totals, *parts, strict=True)]
        fitting, validation = totals
        assert fitting and validation
        return Response(reservoir, fitting, validation, marked, single)

    def rmse(self, response: Response, readout: Floats) -> float:
        """The error on the validation rows, with the feedback that predictions will have."""
        if self.mode in (None, "teacher"):
            return response.validation.rmse(readout)
        squares = 0.0
        for rows, first in zip(self._closing, self._takeovers, strict=True):
            span, going_on = slice(first, rows[-1] + 1), not self.resting[first]
            known = self.target[span] if self.mode == "assay" else np.full(span.stop - first, np.nan)
            start = response.marked[self.marks.searchsorted(first - 1)] * going_on
            outputs = response.reservoir.run_closed(
                self.inputs[span, :-1], known, readout, start, self.inputs[first, -1]
            )[0]
            squares += np.sum((outputs[rows - first] - self.target[rows]) ** 2)
        return math.sqrt(squares / len(self.validation_rows))

    def best_ridge(self, response: Response) -> float:
        ridges = response.fitting.ridges()
        errors = [self.rmse(response, readout) for readout in response.fitting.path(ridges)]
        return safest_ridge(ridges, errors, len(self.validation_rows))

    def _problem(self, block: Block, rows: Ints, single: bool) -> LeastSquares | None:
        """Those of `rows` that lie in `block`, condensed if there are many in all."""
        here = rows[_within(rows, block)]
        if not len(here):
            return None
        states = np.empty((len(here), block.trail.shape[1] + 2), np.float32)
        block.copy_states(here, states)
        states[:, -2:] = 1
        few = self.exact or len(rows) <= _FEW_ROWS
        table = states if single and not few else states.astype(np.float64)
        table[:, -1] = self.target[here]
        return LeastSquares((table,)) if few else LeastSquares(products=(table.T @ table).astype(np.float64))


def _within(rows: Ints, block: Block) -> slice:
    return slice(*rows.searchsorted((block.first, block.stop)))


def _sum(parts: tuple[LeastSquares | None, ...]) -> LeastSquares | None:
    present = [part for part in parts if part]
    return reduce(add, present) if present else None
