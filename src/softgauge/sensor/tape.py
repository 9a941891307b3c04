"""The recent past of every unit: what lags look back on, and where a late result finds its sample time."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from softgauge.errors import InputError
from softgauge.numerics.arrays import Floats, Ints
from softgauge.numerics.compiled import kernel

MAX_BYTES = 1 << 30
FOREVER = 1 << 61


def grown(array: NDArray[Any], units: int, fill: Any = 0) -> NDArray[Any]:
    """`array`, whose first axis is the unit, with rows of `fill` for the units that it does not have yet."""
    if units <= len(array):
        return array
    return np.concatenate([array, np.full((units - len(array), *array.shape[1:]), fill, array.dtype)])


@dataclass(frozen=True)
class Windows:
    """Features that are each the mean of one input over `width` steps, ending `lag` steps ago.

    Lag 0 and width 1 is the present value. A reading holds until the next, so irregular clocks need no resampling.
    """

    input: Ints
    lag: Floats
    width: Floats

    @classmethod
    def grid(cls, inputs: int, edges: Sequence[float] | Floats) -> "Windows":
        """The same windows for every input, input by input: edges (0, 1, 3) are lag 0, and the mean of lags 1 and 2."""
        cuts = np.asarray(edges, dtype=float)
        return cls(
            np.repeat(np.arange(inputs), len(cuts) - 1), np.tile(cuts[:-1], inputs), np.tile(np.diff(cuts), inputs)
        )


@dataclass
class Tape:
    """Rows of scaled inputs, and any columns that members keep beside them.

    Unit u's rows are positions `start[u]` to `end[u]`, oldest first. Positions hold only until the next `append`.
    Times are ticks: microseconds since 1970 if `dated`, else row numbers.
    """

    step: int  # ticks between typical rows
    dated: bool
    columns: dict[str, NDArray[Any]]
    memory: int = FOREVER  # ticks for which a row can still be found
    reach: int = 0  # ticks that the longest window has looked back
    start: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    end: Ints = field(default_factory=lambda: np.zeros(0, np.int64))

    @classmethod
    def empty(cls, inputs: int, step: int, dated: bool, memory: int = FOREVER) -> "Tape":
        columns = {"time": np.zeros(0, np.int64), "inputs": np.zeros((0, inputs)), "area": np.zeros((0, inputs))}
        return cls(step, dated, columns, memory)

    @property
    def time(self) -> Ints:
        return self.columns["time"]

    @property
    def inputs(self) -> Floats:
        return self.columns["inputs"]

    @property
    def units(self) -> int:
        return len(self.start)

    def column(self, name: str, width: int, dtype: DTypeLike = np.float64) -> NDArray[Any]:
        """A member's own array with a row per position, made of zeros on first use and kept as long as the rows."""
        if name not in self.columns:
            self.columns[name] = np.zeros((len(self.time), width), dtype)
        return self.columns[name]

    def previous(self, unit: Ints, position: Ints) -> Ints:
        """The position of each row's predecessor, or -1 for a unit's first row."""
        return np.where(position > self.start[unit], position - 1, -1)

    def locate(self, unit: Ints, time: Ints) -> Ints:
        """The position of the last row at or before each time, or -1."""
        return _locate(self.time, self.start, self.end, unit, time)

    def latest(self, count: int, steps: int = 48) -> Ints:
        """`count` positions, spread evenly over the rows of every unit's last `steps`."""
        used = np.flatnonzero(self.end > self.start)
        since = self.time[self.end[used] - 1] - min(steps * self.step, self.memory)
        first = np.maximum(self.locate(used, since) + 1, self.start[used])
        rows = np.concatenate([np.arange(*span) for span in zip(first, self.end[used], strict=True)])
        return rows[np.linspace(0, len(rows) - 1, count).astype(int)]

    def windows(self, windows: Windows, unit: Ints, position: Ints) -> Floats:
        """The features of the rows at `position`. Before its first row, a unit is taken to have been steady."""
        ends = np.concatenate([windows.lag, windows.lag + windows.width])
        edges, edge = np.unique(np.rint((ends - 1) * self.step).astype(np.int64), return_inverse=True)
        self.reach = max(self.reach, int(edges.max(initial=0)))
        near, far = edge.reshape(2, -1)
        first = self.start[unit]
        return _means(
            self.time, self.inputs, self.columns["area"], self.step, first, position, edges, windows.input, near, far
        )

    def reserve(self, incoming: Ints, spare: float = 0.5) -> None:
        """Make room for `incoming[u]` more rows of each unit."""
        self.start, self.end = (grown(side, len(incoming), len(self.time)) for side in (self.start, self.end))
        if (self.end + incoming > np.append(self.start[1:], len(self.time))).any():
            self.compact(incoming, spare)

    def compact(self, incoming: Ints | int = 0, spare: float = 0.0) -> None:
        """Forget the rows that nothing can ask for, and leave room for `incoming` and a `spare` share more."""
        used = np.flatnonzero(self.end > self.start)
        first = self.start.copy()
        oldest = self.time[self.end[used] - 1] - self.memory - self.reach
        first[used] = np.maximum(first[used], self.locate(used, oldest))
        kept = self.end - first
        if self.memory < FOREVER and kept.sum() * sum(c[:1].nbytes for c in self.columns.values()) > MAX_BYTES:
            raise InputError(
                f"Rows come so much faster than in fitting that the recent past needs over {MAX_BYTES >> 20} MB. "
                "Send them at the rate of the history, or fit on data at this rate."
            )
        room = kept + incoming + np.ceil(spare * (kept + 16)).astype(np.int64)
        start = np.cumsum(room) - room
        within = np.arange(kept.sum()) - np.repeat(np.cumsum(kept) - kept, kept)
        source, target = np.repeat(first, kept) + within, np.repeat(start, kept) + within
        for name, old in self.columns.items():
            self.columns[name] = np.zeros((room.sum(), *old.shape[1:]), old.dtype)
            self.columns[name][target] = old[source]
        self.start, self.end = start, start + kept

    def append(self, time: Ints, unit: Ints, inputs: Floats) -> Ints:
        """Add rows, each later than its unit's last, and return their positions."""
        self.reserve(np.bincount(unit, minlength=self.units))
        return _append(
            self.time, self.inputs, self.columns["area"], self.step, self.start, self.end, time, unit, inputs
        )


@kernel
def _last_by(times: Ints, low: int, high: int, time: int) -> int:
    """The last position in [low, high) whose time is at most `time`, or low - 1."""
    while low < high:
        middle = (low + high) // 2
        if times[middle] <= time:
            low = middle + 1
        else:
            high = middle
    return low - 1


@kernel
def _locate(times: Ints, start: Ints, end: Ints, unit: Ints, time: Ints) -> Ints:
    found = np.empty(len(unit), np.int64)
    for i in range(len(unit)):
        position = _last_by(times, start[unit[i]], end[unit[i]], time[i])
        found[i] = position if position >= start[unit[i]] else -1
    return found


@kernel
def _append(
    times: Ints, values: Floats, area: Floats, step: int, start: Ints, end: Ints, time: Ints, unit: Ints, inputs: Floats
) -> Ints:
    """`area` is each input's integral over steps since the unit's first row, which makes any window one subtraction."""
    position = np.empty(len(time), np.int64)
    for i in range(len(time)):
        p = position[i] = end[unit[i]]
        end[unit[i]] += 1
        times[p] = time[i]
        for j in range(inputs.shape[1]):
            values[p, j] = inputs[i, j]
        if p > start[unit[i]]:
            elapsed = (times[p] - times[p - 1]) / step
            for j in range(inputs.shape[1]):
                area[p, j] = area[p - 1, j] + values[p - 1, j] * elapsed
    return position


@kernel
def _means(
    times: Ints,
    values: Floats,
    area: Floats,
    step: int,
    first: Ints,
    position: Ints,
    edges: Ints,
    column: Ints,
    near: Ints,
    far: Ints,
) -> Floats:
    out = np.empty((len(position), len(column)))
    integral = np.empty((len(edges), values.shape[1]))
    back, per_step = np.empty(len(edges), np.int64), np.empty(len(column))
    for e in range(len(edges)):
        back[e] = max(0, (edges[e] + step - 1) // step)
    for w in range(len(column)):
        per_step[w] = step / (edges[far[w]] - edges[near[w]])
    for i in range(len(position)):
        p = position[i]
        for e in range(len(edges)):
            time = times[p] - edges[e]
            k = max(first[i], p - back[e])  # right on a regular clock
            if times[k] > time or (k < p and times[k + 1] <= time):
                k = max(first[i], _last_by(times, first[i], p + 1, time))
            held = (time - times[k]) / step
            for j in range(values.shape[1]):
                integral[e, j] = area[k, j] + values[k, j] * held
        for w in range(len(column)):
            out[i, w] = (integral[near[w], column[w]] - integral[far[w], column[w]]) * per_step[w]
    return out
