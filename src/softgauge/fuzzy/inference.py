"""Running cognitive maps until they settle: many maps on many records, with the records in vector lanes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from softgauge.errors import InputError, unknown
from softgauge.numerics.arrays import Flags, Floats, Ints, Singles
from softgauge.numerics.compiled import kernel
from softgauge.numerics.lanes import WIDTH, aligned_zeros, clamp, fma, load, padded, spread, store, total
from softgauge.numerics.vector import tanh

_TOLERANCE = 1e-5
_SHAPES = {"tanh": (0.0, 1.0), "logistic": (0.5, 0.5)}  # both are middle + half · tanh(half · s)


@dataclass(frozen=True)
class Dynamics:
    """One step is A ← f(steepness · (memory · A + A W + bias)), for all moving concepts together."""

    memory: float = 0.0
    squash: Literal["tanh", "logistic"] = "tanh"
    steepness: float = 1.0
    steps: int = 100

    def __post_init__(self) -> None:
        if self.squash not in _SHAPES:
            raise unknown("squashing function", self.squash, _SHAPES)

    def drive_for(self, activations: Floats) -> Floats:
        """What f must be given to produce these activations."""
        middle, half = _SHAPES[self.squash]
        return np.arctanh(np.clip((activations - middle) / half, -0.999, 0.999)) / (half * self.steepness)


@dataclass(frozen=True)
class Settled:
    """For each record: its final state, the steps taken, and whether it had stopped moving."""

    states: Floats
    steps: Ints
    converged: Flags


class Records:
    """Start states (records, concepts), laid out once for any number of maps to run on."""

    def __init__(self, states: Floats, moving: Sequence[int], dynamics: Dynamics) -> None:
        self.count, concepts = states.shape
        self.moving = np.array(moving, np.int64)
        if not all(0 <= index < concepts for index in moving):
            raise InputError(f"The moving concepts must be numbered from 0 to {concepts - 1}.")
        self._held = np.setdiff1d(np.arange(concepts + 1), self.moving)  # the bias is a concept held at 1
        self._starts = np.ones((concepts + 1, padded(self.count)), np.float32)
        self._starts[:-1] = np.pad(states.T, ((0, 0), (0, padded(self.count) - self.count)), mode="edge")
        self._work = aligned_zeros(len(moving), 3 * WIDTH)
        middle, half = _SHAPES[dynamics.squash]
        self._rule = float(dynamics.memory), middle, half, half * dynamics.steepness, int(dynamics.steps)

    def run(self, maps: Singles) -> Singles:
        """Run maps (maps, concepts + 1, concepts) whose last row is the bias.

        Gives (maps, moving + 2, records): the final activations, the steps taken, and 1 where still moving.
        """
        ends = np.empty((len(maps), len(self.moving) + 2, self._starts.shape[1]), np.float32)
        _run(maps, self._starts, self.moving, self._held, *self._rule, self._work, ends)
        return ends[:, :, : self.count]


def settle(
    weights: ArrayLike,
    states: ArrayLike,
    moving: Sequence[int] | None = None,
    bias: ArrayLike = 0.0,
    dynamics: Dynamics = Dynamics(),
) -> Settled:
    """Run a map from each of `states` (records, concepts). `weights[j, i]` is the effect of concept j on i.

    Only the `moving` concepts change (all, by default). A record with a gap ends as NaN.
    """
    matrix, final = np.asarray(weights, float), np.array(states, float, ndmin=2)
    concepts = final.shape[1]
    if matrix.shape != (concepts, concepts):
        raise InputError(f"States of {concepts} concepts need {concepts} by {concepts} weights, not {matrix.shape}.")
    whole = np.isfinite(final).all(axis=1)
    records = Records(np.where(whole[:, None], final, 0), range(concepts) if moving is None else moving, dynamics)
    ends = records.run(np.vstack([matrix, np.broadcast_to(bias, concepts)]).astype(np.float32, order="C")[None])[0]
    final[:, records.moving] = np.where(whole, ends[:-2], np.nan).T
    return Settled(final, ends[-2].astype(np.int64), whole & (ends[-1] == 0))


@kernel
def _run(
    maps: Singles,
    starts: Singles,
    moving: Ints,
    held: Ints,
    memory: float,
    middle: float,
    half: float,
    slope: float,
    limit: int,
    work: Singles,
    ends: Singles,
) -> None:
    size = len(moving)
    now, steady, drives = 0, WIDTH, 2 * WIDTH  # where each lies in a row of `work`
    sources, targets = np.empty(size * size, np.uint32), np.empty(size * size, np.uint32)
    weights = np.empty(size * size, np.float32)
    for m in range(len(maps)):
        end, edges = ends[m], 0
        for j in range(size):  # list the edges among moving concepts, as most pairs have none
            for i in range(size):
                sources[edges], targets[edges], weights[edges] = j, i, maps[m, moving[j], moving[i]]
                edges += weights[edges] != 0
        for first in range(0, starts.shape[1], WIDTH):
            for i in range(size):
                drive = spread(0.0)
                for j in held:
                    drive = fma(load(starts, j, first), maps[m, j, moving[i]], drive)
                store(work, i, steady, drive)
                store(work, i, now, load(starts, moving[i], first))
            active, steps = spread(1.0), spread(0.0)
            for _ in range(limit):
                for i in range(size):
                    store(work, i, drives, fma(load(work, i, now), memory, load(work, i, steady)))
                for k in range(edges):
                    drive = fma(load(work, sources[k], now), weights[k], load(work, targets[k], drives))
                    store(work, targets[k], drives, drive)
                excess = spread(0.0)
                for i in range(size):
                    step = (fma(tanh(load(work, i, drives) * slope), half, middle) - load(work, i, now)) * active
                    store(work, i, now, load(work, i, now) + step)
                    excess = excess + clamp(step * step - _TOLERANCE**2, 0.0, 1.0)
                steps = steps + active
                active = clamp(excess * 1e30, 0.0, 1.0)  # each record stops by itself, whatever shares its lanes
                if total(active) == 0:
                    break
            for i in range(size):
                store(end, i, first, load(work, i, now))
            store(end, size, first, steps)
            store(end, size + 1, first, active)
