"""The fixed random network of an echo state network, and the kernels that run it.

    x(k) = (1 - leak) x(k-1) + leak tanh(Win u(k) + Wres x(k-1) + bias)

The paper's reservoir has leak 1 and no bias. Nothing here imports scikit-learn.
"""

import math
from dataclasses import dataclass, field
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np

from softgauge.errors import InputError
from softgauge.numerics import linalg
from softgauge.numerics.arrays import Floats, Ints, Singles
from softgauge.numerics.compiled import kernel
from softgauge.numerics.lanes import WIDTH, aligned_zeros, fma, load, padded, spread, store, total
from softgauge.numerics.threads import one_blas_thread
from softgauge.numerics.vector import tanh

_PANEL = 2 * WIDTH  # the units that one sweep over the weights updates
_FED_LIMIT = 1.5  # keeps a runaway output from saturating the reservoir
_POWER_STEPS = 96


@dataclass(frozen=True, eq=False)
class Reservoir:
    """Weights as plain arrays. Inputs should be finite and scaled to about [-1, 1]; states are float32."""

    input_weights: Floats  # (units, inputs)
    recurrent_weights: Floats  # (units, units)
    bias: Floats | float = 0.0
    leak: float = 1.0

    @classmethod
    def draw(cls, inputs: int, units: int = 300, *, seed: Any = None, **settings: Any) -> "Reservoir":
        """A random reservoir, with any of the `settings` of `Wiring.reservoir`."""
        return Wiring.draw(inputs, units, seed).reservoir(units, **settings)

    @property
    def units(self) -> int:
        return self.input_weights.shape[0]

    def run(self, inputs: Floats, start: Singles | None = None) -> Singles:
        """The state after each row of `inputs`, going on from `start` or from rest."""
        states = np.empty((len(inputs) + 1, self.units), np.float32)
        states[0] = 0 if start is None else start
        steps = np.arange(len(states))
        self.run_linked(inputs, states, steps[1:], steps[:-1])
        return states[1:]

    def run_linked(self, inputs: Floats, states: Singles, position: Ints, previous: Ints) -> None:
        """For each row i in turn, set `states[position[i]]` to one step from `states[previous[i]]`.

        A negative `previous` starts from rest. The bits do not depend on how rows are split between calls.
        """
        inputs = self._checked(inputs)
        position, previous = (np.require(rows, np.int64, ["C", "W"]) for rows in (position, previous))
        if states.dtype != np.float32 or states.shape[1:] != (self.units,) or not states.flags.c_contiguous:
            raise ValueError(f"states must be a contiguous float32 matrix with {self.units} columns")
        if position.shape != (len(inputs),) or previous.shape != position.shape:
            raise ValueError("position and previous must have one entry per row of inputs")
        if not _run_linked(self.panels(), np.float32(self.leak), inputs, states, position, previous):
            raise IndexError("position or previous points outside states")

    def run_closed(
        self, inputs: Floats, known: Floats, readout: Floats, start: Singles, fed: float
    ) -> tuple[Floats, Singles, float]:
        """Run with the previous output as the last input, or the previous `known` value where that is not NaN.

        `readout` ends with a constant. Returns the outputs, the last state, and the value to feed back next.
        """
        inputs = self._checked(np.column_stack([inputs, known]))
        if readout.shape != (self.units + 1,) or start.shape != (self.units,):
            raise ValueError(f"readout and start must be those of a reservoir with {self.units} units")
        state, outputs = np.array(start, np.float32), np.empty(len(inputs))
        fed = _run_closed(self.panels(), np.float32(self.leak), inputs, np.array(readout), state, float(fed), outputs)
        return outputs, state, fed

    def _checked(self, inputs: Floats) -> Floats:
        if np.shape(inputs)[1:] != self.input_weights.shape[1:]:
            raise InputError(
                f"The reservoir takes rows of {self.input_weights.shape[1]} inputs: got {np.shape(inputs)}."
            )
        return np.require(inputs, np.float64, ["C", "W"])

    def panels(self) -> Singles:
        """The weights on [state, inputs, 1] as (panel, source, unit in panel): the order in which kernels read them."""
        if self not in _PANELS:
            others = np.column_stack([self.input_weights, np.broadcast_to(self.bias, self.units)])
            _PANELS[self] = _in_panels(self.recurrent_weights, others)
        return _PANELS[self]


_PANELS: WeakKeyDictionary[Reservoir, Singles] = WeakKeyDictionary()  # outside the dataclass, so never saved


@dataclass(frozen=True, eq=False)
class Wiring:
    """The random numbers of a reservoir. A search cuts its candidates from one draw, to compare settings, not luck."""

    inputs: Floats  # U(-1, 1), with two more columns for the feedback and the bias
    links: Floats  # U(-1, 1), as (source, unit)
    thresholds: Floats  # a link exists at densities above its threshold
    _rough_radii: dict[tuple[int, float], float] = field(default_factory=dict)  # offspring often inherit both

    @classmethod
    def draw(cls, inputs: int, units: int, seed: Any) -> Self:
        rng = np.random.default_rng(seed)
        links, thresholds = rng.uniform(-1, 1, (units, units)), rng.random((units, units))
        thresholds[0, 0] = 0  # one loop always exists, so the spectral radius is never zero
        return cls(rng.uniform(-1, 1, (units, inputs + 2)), links, thresholds)

    def reservoir(
        self,
        units: int,
        *,
        spectral_radius: float = 0.9,
        density: float = 0.1,
        input_scale: float = 0.3,
        bias_scale: float = 0.0,
        leak: float = 1.0,
        feedback: float = 0.0,
        rough: bool = False,
    ) -> Reservoir:
        """The reservoir on the first `units` units.

        With `feedback` it has one more input, the previous output. A `rough` one is far cheaper to build, and its
        spectral radius is right to about 2%.
        """
        if not 0 < units <= len(self.links):
            raise InputError(f"units must be from 1 to {len(self.links)}, not {units}.")
        links = _cut(self.links, self.thresholds, units, float(density)).T
        if rough:
            if (units, density) not in self._rough_radii:
                start = self.inputs[:units, -1].copy()
                self._rough_radii[units, density] = _growth_rate(_in_panels(links, links[:, :0]), start)
            radius = self._rough_radii[units, density]
        else:
            with one_blas_thread():
                radius = linalg.spectral_radius(links)
        links *= spectral_radius / radius
        drawn = self.inputs[:units]
        input_weights = input_scale * drawn[:, :-2]
        if feedback:
            input_weights = np.column_stack([input_weights, feedback * drawn[:, -2]])
        return Reservoir(input_weights, links, bias_scale * drawn[:, -1], float(leak))


def _in_panels(recurrent: Floats, others: Floats) -> Singles:
    units = len(others)
    if recurrent.shape != (units, units):
        raise InputError(f"The recurrent weights of {units} units must be a square of that size.")
    panels = aligned_zeros(padded(units, _PANEL) // _PANEL, padded(units + others.shape[1], 4), _PANEL)
    _fill_panels(panels, 0, np.require(recurrent.T, np.float64, ["C", "W"]))
    _fill_panels(panels, units, np.require(others.T, np.float64, ["C", "W"]))
    return panels


@kernel
def _fill_panels(panels: Singles, first: int, by_source: Floats) -> None:
    for source in range(len(by_source)):
        for index in range(len(panels)):
            weights, row = by_source[source, index * _PANEL :], panels[index, first + source]
            for k in range(min(_PANEL, len(weights))):
                row[k] = weights[k]


@kernel
def _cut(links: Floats, thresholds: Floats, units: int, density: float) -> Floats:
    kept = np.empty((units, units))
    for source in range(units):
        for unit in range(units):
            kept[source, unit] = links[source, unit] * (thresholds[source, unit] < density)
    return kept


@kernel
def _multiply(panels: Singles, sources: Singles, sums: Singles, tick: int) -> None:
    """sums[0] = weights @ sources. Odd ticks take the panels backwards, to begin with those still in the cache."""
    for turn in range(len(panels)):
        index = len(panels) - 1 - turn if tick & 1 else turn
        panel = panels[index]
        a = b = c = d = e = f = g = h = spread(0)
        for quad in range(len(panel) // 4):
            j = 4 * quad
            s, t, u, v = sources[j], sources[j + 1], sources[j + 2], sources[j + 3]
            a, b = fma(load(panel, j, 0), s, a), fma(load(panel, j, WIDTH), s, b)
            c, d = fma(load(panel, j + 1, 0), t, c), fma(load(panel, j + 1, WIDTH), t, d)
            e, f = fma(load(panel, j + 2, 0), u, e), fma(load(panel, j + 2, WIDTH), u, f)
            g, h = fma(load(panel, j + 3, 0), v, g), fma(load(panel, j + 3, WIDTH), v, h)
        store(sums, 0, index * _PANEL, (a + c) + (e + g))
        store(sums, 0, index * _PANEL + WIDTH, (b + d) + (f + h))


@kernel
def _step(panels: Singles, leak: np.float32, sources: Singles, sums: Singles, state: Singles, tick: int) -> None:
    """Set `state` to the one that follows `sources`, which holds [state, inputs, 1]."""
    _multiply(panels, sources, sums, tick)
    for block in range(sums.shape[1] // WIDTH):
        store(sums, 0, block * WIDTH, leak * tanh(load(sums, 0, block * WIDTH)))
    for unit in range(len(state)):
        state[unit] = fma(sources[unit], np.float32(1) - leak, sums[0, unit])


@kernel
def _scratch(panels: Singles) -> tuple[Singles, Singles]:
    return np.zeros(panels.shape[1], np.float32), np.zeros((1, len(panels) * _PANEL), np.float32)


@kernel
def _run_linked(
    panels: Singles, leak: np.float32, inputs: Floats, states: Singles, position: Ints, previous: Ints
) -> bool:
    for row in range(len(inputs)):
        if not 0 <= position[row] < len(states) or previous[row] >= len(states):
            return False
    units, width = states.shape[1], inputs.shape[1]
    sources, sums = _scratch(panels)
    sources[units + width] = 1
    for row in range(len(inputs)):
        before = previous[row]
        for unit in range(units):
            sources[unit] = states[before, unit] if before >= 0 else np.float32(0)
        for column in range(width):
            sources[units + column] = inputs[row, column]
        _step(panels, leak, sources, sums, states[position[row]], row)
    return True


@kernel
def _run_closed(
    panels: Singles, leak: np.float32, inputs: Floats, readout: Floats, state: Singles, fed: float, outputs: Floats
) -> float:
    units, last = len(state), inputs.shape[1] - 1
    sources, sums = _scratch(panels)
    sources[units + last + 1] = 1
    for row in range(len(inputs)):
        for unit in range(units):
            sources[unit] = state[unit]
        for column in range(last):
            sources[units + column] = inputs[row, column]
        sources[units + last] = min(max(fed, -_FED_LIMIT), _FED_LIMIT)
        _step(panels, leak, sources, sums, state, row)
        output = readout[units]
        for unit in range(units):
            output += readout[unit] * state[unit]
        outputs[row] = output
        fed = output if math.isnan(inputs[row, last]) else inputs[row, last]
    return fed


@kernel
def _growth_rate(panels: Singles, start: Floats) -> float:
    """The factor by which repeated products stretch a vector, which tends to the spectral radius."""
    sources, sums = _scratch(panels)
    for unit in range(len(start)):
        sources[unit] = start[unit]
    growth, settling = 0.0, _POWER_STEPS // 4
    for tick in range(_POWER_STEPS):
        _multiply(panels, sources, sums, tick)
        squares = spread(0)
        for block in range(sums.shape[1] // WIDTH):
            squares = fma(load(sums, 0, block * WIDTH), load(sums, 0, block * WIDTH), squares)
        length = np.float32(math.sqrt(total(squares)))
        for unit in range(len(start)):
            sources[unit] = sums[0, unit] / length
        if tick >= settling:
            growth += math.log(length)
    return math.exp(growth / (_POWER_STEPS - settling))
