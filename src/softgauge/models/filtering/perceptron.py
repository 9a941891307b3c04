"""The network: one layer of sigmoid units and linear outputs, with all its weights in one vector.

Each hidden unit's weights lie together: those from the inputs, its threshold, those to the outputs. The output biases
come last. In this order a column of a triangular factor leaves the earlier units alone.
"""

import numpy as np

from softgauge.numerics.arrays import Floats, Ints
from softgauge.numerics.compiled import fast_kernel, inlined
from softgauge.numerics.vector import sigmoid64

_RATE, _DECAY = 0.15, 1e-5


def weight_count(inputs: int, hidden: int, outputs: int) -> int:
    return hidden * (inputs + 1 + outputs) + outputs


def pack(incoming: Floats, thresholds: Floats, outgoing: Floats, biases: Floats) -> Floats:
    """One vector from arrays shaped (hidden, inputs), (hidden,), (hidden, outputs) and (outputs,)."""
    return np.concatenate([np.column_stack([incoming, thresholds, outgoing]).ravel(), biases])


def unpack(weights: Floats, inputs: int, outputs: int) -> tuple[Floats, Floats, Floats, Floats]:
    """The reverse of `pack`. Given several networks as rows, their hidden units are listed one after another."""
    units = weights[..., :-outputs].reshape(-1, inputs + 1 + outputs)
    return units[:, :inputs], units[:, inputs], units[:, inputs + 1 :], weights[..., -outputs:]


@inlined
def excitation(weights: Floats, start: int, row: Floats) -> float:
    """What reaches the sigmoid of the unit whose weights begin at `start`."""
    own = weights[start:]
    total = own[len(row)]
    for i in range(len(row)):
        total += own[i] * row[i]
    return total


@fast_kernel
def linearise(weights: Floats, row: Floats, outputs: Floats, jacobian: Floats) -> None:
    """The outputs for one row of inputs, and their derivatives by each weight, into an array that began as zeros."""
    width, count = len(row), len(outputs)
    biases = len(weights) - count
    for k in range(count):
        outputs[k] = weights[biases + k]
        jacobian[k, biases + k] = 1.0
    for start in range(0, biases, width + 1 + count):
        activity = sigmoid64(excitation(weights, start, row))
        for k in range(count):
            outgoing, own = weights[start + width + 1 + k], jacobian[k, start:]
            outputs[k] += outgoing * activity
            slope = outgoing * activity * (1 - activity)
            for i in range(width):
                own[i] = slope * row[i]
            own[width], own[width + 1 + k] = slope, activity


def mean_output(networks: Floats, shares: Floats, rows: Floats, outputs: int) -> Floats:
    """The outputs of several networks, averaged by their shares. Such an average is itself one wide network."""
    incoming, thresholds, outgoing, biases = unpack(networks, rows.shape[1], outputs)
    outgoing = outgoing * np.repeat(shares, len(outgoing) // len(shares))[:, None]
    result = np.tile((shares[:, None] * biases).sum(axis=0), (len(rows), 1))
    _add_hidden_layer(incoming.T.copy(), thresholds.copy(), outgoing.T.copy(), rows, np.empty(len(thresholds)), result)
    return result


@fast_kernel
def _add_hidden_layer(
    incoming: Floats, thresholds: Floats, outgoing: Floats, rows: Floats, units: Floats, result: Floats
) -> None:
    for t in range(len(rows)):
        for j in range(len(units)):
            units[j] = thresholds[j]
        for i in range(len(incoming)):
            value = rows[t, i]
            for j in range(len(units)):
                units[j] += value * incoming[i, j]
        for j in range(len(units)):
            units[j] = sigmoid64(units[j])
        for k in range(len(outgoing)):
            total = 0.0
            for j in range(len(units)):
                total += outgoing[k, j] * units[j]
            result[t, k] += total


def back_propagate(
    rows: Floats, targets: Floats, hidden: int, epochs: int, limit: float, rng: np.random.Generator
) -> Floats:
    """Weights trained row by row from a random start. NaN targets are skipped, and errors count up to `limit`."""
    width, count = rows.shape[1], targets.shape[1]
    outgoing = rng.normal(0, 0.5 / np.sqrt(hidden), (hidden, count))
    incoming = rng.normal(0, 1.5 / np.sqrt(width), (hidden, width))
    weights = pack(incoming, rng.normal(0, 0.5, hidden), outgoing, -outgoing.sum(axis=0) / 2)
    outputs, jacobian = np.empty(count), np.zeros((count, len(weights)))
    for epoch in range(epochs):
        rate = _RATE * min(1, 9 / hidden) * (1 - epoch / epochs)
        _descend(weights, rows, targets, rng.permutation(len(rows)), rate, limit, outputs, jacobian)
    return weights


@fast_kernel
def _descend(
    weights: Floats, rows: Floats, targets: Floats, order: Ints, rate: float, limit: float, out: Floats, slopes: Floats
) -> None:
    for t in order:
        linearise(weights, rows[t], out, slopes)
        for k in range(len(out)):
            error = targets[t, k] - out[k]
            if error == error:
                error = min(max(error, -limit), limit)
                for j in range(len(weights)):
                    weights[j] += rate * (error * slopes[k, j] - _DECAY * weights[j])
