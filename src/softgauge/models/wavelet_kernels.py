"""The arithmetic of a wavelet network with m inputs, h hidden units and o outputs.

    z_j = (sum_i w_ji x_i - b_j) / a_j        y_k = sum_j v_kj psi(z_j)        psi(z) = cos(1.75 z) exp(-z^2 / 2)

A chromosome is w, v, a, b. Training uses a matrix with one column per hidden unit and rows w (m), v (o), a and b.
"""

import math
from typing import Any

import numpy as np

from softgauge.models.tiles import TILE, squared_error, weighted_sums
from softgauge.numerics.arrays import Floats, Singles
from softgauge.numerics.compiled import fast_kernel, inlined, kernel
from softgauge.numerics.lanes import WIDTH, clamp, polynomial, store
from softgauge.numerics.vector import cos64, exp64

FREQUENCY = 1.75
LEAST_DILATION = 0.05
_MORLET_ABOVE = (0.99998072, -1.51841198, 0.369787326, -0.0328240115, 0.00123678127, -1.6820962e-05)
_MORLET_BELOW = (1.0, 0.512029676, 0.133821084, 0.0166800807, 0.00528229698, -0.000371960138, 8.14633653e-05)


def morlet(z: Floats) -> Floats:
    return np.cos(FREQUENCY * z) * np.exp(-z * z / 2)


def decode(genes: Floats, inputs: int, hidden: int) -> Floats:
    """A chromosome as the training matrix."""
    layers = np.vstack(
        [genes[: hidden * inputs].reshape(hidden, inputs).T, genes[hidden * inputs :].reshape(-1, hidden)]
    )
    layers[-2] = np.copysign(np.maximum(np.abs(layers[-2]), LEAST_DILATION), layers[-2])
    return np.ascontiguousarray(layers)


@inlined
def quick_morlet(z: Any) -> Any:
    """`morlet` to within 3e-5: a minimax ratio of polynomials, at half the cost of a cosine and an exponential."""
    square = clamp(z * z, 0, 5.2**2)
    return polynomial(square, _MORLET_ABOVE) / polynomial(square, _MORLET_BELOW)


@kernel
def population_errors(points: Floats, tiles: Singles, rows: int, inputs: int, hidden: int) -> Floats:
    """E, half the mean squared error summed over the outputs, for each chromosome. Dilations must not be near 0."""
    outputs = tiles.shape[1] - inputs - 1
    weights, readout = np.empty((hidden, inputs + 1), np.float32), np.empty((outputs, hidden), np.float32)
    waves, errors = np.empty((hidden, TILE), np.float32), np.empty(len(points))
    for p in range(len(points)):
        for j in range(hidden):
            shrink = 1 / points[p, (inputs + outputs) * hidden + j]
            for i in range(inputs):
                weights[j, i] = points[p, j * inputs + i] * shrink
            weights[j, inputs] = -points[p, (inputs + outputs + 1) * hidden + j] * shrink
            for k in range(outputs):
                readout[k, j] = points[p, (inputs + k) * hidden + j]
        squares = 0.0
        for t in range(len(tiles)):
            tile = tiles[t]
            for j in range(hidden):
                a, b, c, d = weighted_sums(weights, j, tile, 0)
                store(waves, j, 0, quick_morlet(a))
                store(waves, j, WIDTH, quick_morlet(b))
                store(waves, j, 2 * WIDTH, quick_morlet(c))
                store(waves, j, 3 * WIDTH, quick_morlet(d))
            for k in range(outputs):
                squares += squared_error(weighted_sums(readout, k, waves, 0), tile, inputs, inputs + 1 + k)
        errors[p] = squares / (2 * rows)
    return errors


@fast_kernel
def training_error(layers: Floats, columns: Floats, targets: Floats) -> float:
    """E in float64. `columns` and `targets` hold one variable a row, so that the loops run along the samples."""
    inputs, samples = columns.shape
    z, errors = np.empty(samples), targets.copy()
    for j in range(layers.shape[1]):
        z.fill(-layers[-1, j])
        for i in range(inputs):
            w = layers[i, j]
            for p in range(samples):
                z[p] += w * columns[i, p]
        shrink = 1 / layers[-2, j]
        for p in range(samples):
            x = z[p] * shrink
            z[p] = cos64(FREQUENCY * x) * exp64(-0.5 * x * x)
        for k in range(len(targets)):
            v = layers[inputs + k, j]
            for p in range(samples):
                errors[k, p] -= v * z[p]
    squares = 0.0
    for k in range(len(targets)):
        for p in range(samples):
            squares += errors[k, p] * errors[k, p]
    return squares / (2 * samples)


@fast_kernel
def descend(layers: Floats, inputs: Floats, targets: Floats, weight_rate: float, shape_rate: float) -> None:
    """One epoch: a gradient step on half the squared error after each sample in turn."""
    width, hidden = inputs.shape[1], layers.shape[1]
    z, wave, slope, blame = np.empty(hidden), np.empty(hidden), np.empty(hidden), np.empty(hidden)
    dilations, shifts = layers[-2], layers[-1]
    for p in range(len(inputs)):
        for j in range(hidden):
            x = -shifts[j]
            for i in range(width):
                x += layers[i, j] * inputs[p, i]
            z[j], blame[j] = x / dilations[j], 0.0
        for j in range(hidden):
            x = z[j]
            bell, cosine = exp64(-0.5 * x * x), cos64(FREQUENCY * x)
            wave[j], slope[j] = cosine * bell, (FREQUENCY * cos64(FREQUENCY * x + math.pi / 2) - x * cosine) * bell
        for k in range(targets.shape[1]):
            readout = layers[width + k]
            error = -targets[p, k]
            for j in range(hidden):
                error += readout[j] * wave[j]
            for j in range(hidden):
                blame[j] += error * readout[j]
                readout[j] -= weight_rate * error * wave[j]
        for j in range(hidden):
            pull = blame[j] = blame[j] * slope[j] / dilations[j]
            shifts[j] += shape_rate * pull
            dilation = dilations[j] + shape_rate * pull * z[j]
            dilations[j] = math.copysign(max(abs(dilation), LEAST_DILATION), dilation)
        for i in range(width):
            step = weight_rate * inputs[p, i]
            for j in range(hidden):
                layers[i, j] -= step * blame[j]
