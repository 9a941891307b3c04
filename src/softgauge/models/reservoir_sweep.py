"""Running a reservoir over a long training record, sixteen stretches at a time.

Each stretch has a vector lane and first starts from rest. It is then run again from where its predecessor ended,
until it rejoins its earlier path, as a reservoir that forgets soon will. One that does not forget takes more passes,
so the states are right to about 1e-5 either way. Predictions never come from here: they must not depend on the batch.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from softgauge.models.reservoir import Reservoir
from softgauge.numerics.arrays import Flags, Floats, Ints, Singles
from softgauge.numerics.compiled import kernel
from softgauge.numerics.lanes import WIDTH, aligned_zeros, fma, load, spread, store, total
from softgauge.numerics.vector import tanh

_BLOCK = 2560  # rows held at once
_SHORTEST = 640  # below this the stretches are too short to forget their start
_REJOINED = 4e-11  # the squared distance, per unit and over all lanes, at which two paths are one


@dataclass(frozen=True, eq=False)
class Block:
    """The states of rows `first` to `stop`, as (step, unit, lane)."""

    first: int
    stop: int
    trail: Singles

    def copy_states(self, rows: Ints, table: Singles) -> None:
        """Write the states of `rows`, distinct ones of this block, into the first columns of `table`."""
        _gather(self.trail, rows - self.first, table)


def sweep(reservoir: Reservoir, inputs: Floats, resting: Flags, exact: bool = False) -> Iterator[Block]:
    """The states of all rows, block by block. `resting` rows start from rest; `exact` gives the bits of `run`."""
    state = np.zeros(reservoir.units, np.float32)
    links = None
    count = -(-len(inputs) // _BLOCK)
    for first, stop in pairwise(k * len(inputs) // count for k in range(count + 1)):
        rows = stop - first
        if exact or rows < _SHORTEST:
            states = np.empty((rows + 1, reservoir.units), np.float32)
            states[0], steps = state, np.arange(rows)
            reservoir.run_linked(inputs[first:stop], states, steps + 1, np.where(resting[first:stop], -1, steps))
            trail = states[1:, :, None]
        else:
            links = links or _nonzero(reservoir.panels(), reservoir.units)
            drive = _in_lanes(np.column_stack([inputs[first:stop], np.ones(rows), ~resting[first:stop]]))
            trail = aligned_zeros(len(drive), reservoir.units, WIDTH)
            sources = aligned_zeros(reservoir.units + drive.shape[1], WIDTH)
            _run_lanes(*links, np.float32(reservoir.leak), drive, state, sources, trail)
        lane, step = divmod(rows - 1, len(trail))
        state = trail[step, :, lane].copy()
        yield Block(first, stop, trail)


def _in_lanes(table: Floats) -> Singles:
    """Rows as (step, column, lane), with consecutive rows in one lane."""
    steps = -(-len(table) // WIDTH)
    lanes = np.zeros((WIDTH * steps, table.shape[1]), np.float32)
    lanes[: len(table)] = table
    return np.ascontiguousarray(lanes.reshape(WIDTH, steps, -1).transpose(1, 2, 0))


@kernel
def _nonzero(panels: Singles, units: int) -> tuple[Ints, np.ndarray, Singles]:
    """Compressed rows: where each ends, then columns and values. Rows are padded with zeros to multiples of four."""
    _, sources, width = panels.shape
    room = units * sources + 1
    ends, columns, values = np.empty(units, np.int64), np.zeros(room, np.uint32), np.zeros(room, np.float32)
    count = 0
    for unit in range(units):
        panel, k = panels[unit // width], unit % width
        for source in range(sources):
            columns[count], values[count] = source * (panel[source, k] != 0), panel[source, k]
            count += panel[source, k] != 0
        ends[unit] = count = (count + 3) & ~3
    return ends, columns, values


@kernel
def _run_lanes(
    ends: Ints,
    columns: np.ndarray,
    values: Singles,
    leak: np.float32,
    drive: Singles,
    start: Singles,
    sources: Singles,
    trail: Singles,
) -> None:
    """Fill `trail`. Each step of `drive` holds the inputs, a 1, and then 0 for a start from rest or else 1."""
    steps, units, _ = trail.shape
    sums = np.empty((units, WIDTH), np.float32)
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)  # unsigned: no test for wrapping
    for attempt in range(WIDTH):  # after attempt k, lanes 0 to k are exact
        for unit in range(units):
            sources[unit, 0] = start[unit]
            for lane in range(1, WIDTH):
                sources[unit, lane] = trail[steps - 1, unit, lane - 1]
        for step in range(steps):
            given, states = drive[step], trail[step]
            going_on = load(given, len(given) - 1, 0)
            for unit in range(units):
                before = load(trail[step - 1], unit, 0) if step else load(sources, unit, 0)
                store(sources, unit, 0, before * going_on)
            for column in range(len(given)):
                store(sources, units + column, 0, load(given, column, 0))
            moved, k = spread(0), np.uint64(0)
            for unit in range(units):
                a = b = c = d = spread(0)
                end = np.uint64(ends[unit])
                while k < end:
                    a = fma(load(sources, columns[k], 0), values[k], a)
                    b = fma(load(sources, columns[k + one], 0), values[k + one], b)
                    c = fma(load(sources, columns[k + two], 0), values[k + two], c)
                    d = fma(load(sources, columns[k + three], 0), values[k + three], d)
                    k += four
                store(sums, unit, 0, (a + b) + (c + d))
            for unit in range(units):
                state = fma(load(sources, unit, 0), np.float32(1) - leak, leak * tanh(load(sums, unit, 0)))
                change = state - load(states, unit, 0)
                moved = fma(change, change, moved)
                store(states, unit, 0, state)
            if attempt and total(moved) < _REJOINED * units:
                return


@kernel
def _gather(trail: Singles, rows: Ints, table: Singles) -> None:
    steps, units, lanes = trail.shape
    place = np.full(lanes * steps, -1)
    for i in range(len(rows)):
        place[rows[i]] = i
    for step in range(steps):  # a step's lanes share their cache lines
        for lane in range(lanes):
            row = place[lane * steps + step]
            if row >= 0:
                for unit in range(units):
                    table[row, unit] = trail[step, unit, lane]
