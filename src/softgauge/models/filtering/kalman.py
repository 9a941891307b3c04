"""The extended and unscented Kalman steps, and the single filter that repeats one of them."""

import math
from typing import Any, NamedTuple

import numpy as np

from softgauge.models.filtering.noise import judge
from softgauge.models.filtering.perceptron import excitation, linearise
from softgauge.models.filtering.tiles import downdate, factorise, multiply, tiled_zeros
from softgauge.numerics.arrays import Floats
from softgauge.numerics.compiled import fast_kernel, inlined
from softgauge.numerics.vector import sigmoid64

CEILING = 1.0  # of the covariance's eigenvalues
_BETA = 2.0
LARGEST_ERROR = 1e4  # scaled; more is a fault code and not a result


class Model(NamedTuple):
    """What a step assumes."""

    drift: Floats  # the diagonal of Q
    noise: Floats  # the diagonal of R
    tails: int  # a kind of noise
    unscented: bool
    alpha: float


class Work(NamedTuple):
    """What a step computes. With P = U.T U, the outputs are about `expected + slopes @ z` for weights `m + U.T z`."""

    factor: Floats  # U
    slopes: Floats  # a row per output, and a spare one
    gains: Floats  # the same rows in terms of the weights
    curves: Floats  # scratch, shaped like the slopes
    sigma: Floats  # scratch along the sigma points
    outputs: Floats  # at the mean weights
    expected: Floats
    spread: Floats  # the outputs' covariance without noise; once whitened, the factor of S with its diagonal inverted
    noise: Floats  # the variance granted to each result
    errors: Floats
    surprises: Floats  # each prediction's error over the standard deviation that its interval would assume

    @classmethod
    def sized(cls, weights: int, outputs: int) -> "Work":
        tiled = (tiled_zeros(rows, weights) for rows in (weights, outputs + 1, outputs + 1, outputs + 1, 2))
        small = (np.zeros(shape) for shape in (outputs, outputs, (outputs, outputs), outputs, outputs, outputs))
        return cls(*tiled, *small)


@inlined
def dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@fast_kernel
def _unscented(weights: Floats, row: Floats, alpha: float, work: Work) -> None:
    """The unscented transform, as each pair of sigma points' odd part (slope) and even part (curve) about the centre.

    The centre's weight, which is near -1e6 for a small alpha, then never multiplies anything.
    """
    factor, slopes, curves, outputs = work.factor, work.slopes, work.curves, work.outputs
    even, odd = work.sigma[0], work.sigma[1]
    size, width, count = len(weights), len(row), len(outputs)
    biases, stride, reach = size - count, width + 1 + count, alpha * math.sqrt(size)
    for k in range(count):
        outputs[k] = weights[biases + k]
        for j in range(size):
            slopes[k, j], curves[k, j] = factor[j, biases + k], 0.0
    for start in range(0, biases, stride):
        moved = start + stride  # later sigma points leave this unit alone
        centre = excitation(weights, start, row)
        activity = sigmoid64(centre)
        for j in range(moved):
            odd[j] = reach * excitation(factor[j], start, row)
        for j in range(moved):
            up, down = sigmoid64(centre + odd[j]), sigmoid64(centre - odd[j])
            even[j], odd[j] = (up + down) / 2, (up - down) / 2
        for k in range(count):
            at = np.uint64(start + width + 1 + k)
            outgoing = weights[at]
            outputs[k] += outgoing * activity
            for j in range(moved):
                slopes[k, j] += outgoing / reach * odd[j] + factor[j, at] * even[j]
                curves[k, j] += outgoing / reach * (even[j] - activity) + factor[j, at] * odd[j]
    for k in range(count):
        total = 0.0
        for j in range(size):
            total += curves[k, j]
        work.expected[k] = outputs[k] + total / reach
        for i in range(k + 1):
            shifts = (work.expected[k] - outputs[k]) * (work.expected[i] - outputs[i])
            work.spread[k, i] = dot(slopes[k], slopes[i]) + dot(curves[k], curves[i]) + (_BETA - alpha**2) * shifts


@fast_kernel
def forecast(weights: Floats, covariance: Floats, row: Floats, model: Model, factored: bool, work: Work) -> bool:
    """The outputs' mean and covariance, with their `slopes` if `factored` and else their covariance with the weights
    in `gains`. False if the covariance is past repair."""
    if factored and not factorise(covariance, len(weights), work.factor):
        return False
    if model.unscented:
        _unscented(weights, row, model.alpha, work)
        return True
    jacobian, slopes, gains = work.curves, work.slopes, work.gains
    linearise(weights, row, work.outputs, jacobian)
    if not factored:
        multiply(jacobian, covariance, factored, gains)
    for k in range(len(work.outputs)):
        work.expected[k] = work.outputs[k]
        for j in range(len(weights) if factored else 0):
            slopes[k, j] = dot(work.factor[j], jacobian[k])
        for i in range(k + 1):
            work.spread[k, i] = dot(slopes[k], slopes[i]) if factored else dot(gains[k], jacobian[i])
    return True


@fast_kernel
def prepare(
    weights: Floats,
    covariance: Floats,
    doubts: Floats,
    row: Floats,
    results: Floats,
    luck: Floats,
    model: Model,
    factored: bool,
    work: Work,
) -> float:
    """Let the weights drift, forecast the results and judge them, leaving the errors and their gains whitened.

    Gives the log of the judgement's prior probability over its chance of being drawn, or NaN if nothing can be learnt.
    """
    size, count = len(weights), len(results)
    for j in range(size):
        covariance[j, j] += model.drift[j]
    if not forecast(weights, covariance, row, model, factored, work):
        return np.nan
    odds, widened = 0.0, False
    for k in range(count):
        error, spread = results[k] - work.expected[k], abs(work.spread[k, k])
        linear = dot(work.slopes[k], work.slopes[k]) if factored else spread
        work.surprises[k] = (results[k] - work.outputs[k]) / math.sqrt(linear + model.noise[k])
        if not spread < np.inf or abs(error) > LARGEST_ERROR:
            return np.nan
        if error == error:
            work.noise[k], shift, reopened, more = judge(model.tails, error, spread, model.noise[k], doubts[k], luck[k])
            for j in range(size if reopened else 0):
                covariance[j, j] += min(reopened, max(CEILING / 4 - covariance[j, j], 0.0))
            covariance[size - count + k, size - count + k] += shift
            odds, widened = odds + more, widened or shift + reopened > 0
    if widened:
        forecast(weights, covariance, row, model, factored, work)
    _whiten(results, work.slopes if factored else work.gains, work)
    return odds


@fast_kernel
def _whiten(results: Floats, rows: Floats, work: Work) -> None:
    """Divide the errors and `rows` by the Cholesky factor of S. A missing result leaves zeros."""
    spread, errors = work.spread, work.errors
    for k in range(len(results)):
        present = results[k] == results[k]
        error, variance = results[k] - work.expected[k], spread[k, k] + work.noise[k]
        for i in range(k):
            along = spread[k, i]
            for j in range(i):
                along -= spread[k, j] * spread[i, j]
            spread[k, i] = along = along * spread[i, i]
            error, variance = error - along * errors[i], variance - along * along
            for j in range(rows.shape[1]):
                rows[k, j] -= along * rows[i, j]
        spread[k, k] = inverse = 1 / math.sqrt(max(variance, work.noise[k])) if present else 0.0
        errors[k] = error * inverse if present else 0.0
        for j in range(rows.shape[1]):
            rows[k, j] *= inverse


@fast_kernel
def correct(weights: Floats, covariance: Floats, kept: float, work: Work) -> None:
    """m + K e and P - K S K.T, from whitened errors and gains."""
    gains = work.gains
    for k in range(len(work.errors)):
        error = work.errors[k]
        for j in range(len(weights)):
            weights[j] += error * gains[k, j]
    downdate(covariance, gains, len(work.errors), kept)


@fast_kernel
def follow(
    weights: Floats,
    covariance: Floats,
    doubts: Floats,
    rows: Floats,
    results: Floats,
    model: Model,
    work: Work,
    ahead: Floats,
    forecasts: Floats,
    surprises: Floats,
) -> int:
    """One Kalman filter over many rows, forecasting `ahead[t]` before it learns row t. Gives the rows skipped."""
    skipped, jacobian = 0, np.zeros((len(doubts), len(weights)))
    for t in range(len(rows)):
        if t < len(ahead):
            linearise(weights, ahead[t], forecasts[t], jacobian)
        odds = prepare(weights, covariance, doubts, rows[t], results[t], model.noise, model, model.unscented, work)
        for k in range(len(doubts)):
            surprises[t, k] = work.surprises[k]
        if odds != odds:
            skipped += 1
            continue
        if model.unscented:
            multiply(work.slopes, work.factor, model.unscented, work.gains)
        correct(weights, covariance, 1.0, work)
    return skipped


@fast_kernel
def project(weights: Floats, covariance: Floats, rows: Floats, work: Work, outputs: Floats, variances: Floats) -> None:
    """The outputs for each row, and the diagonal of J P J.T."""
    upper: Any = np.bool_(False)  # a plain False would compile the product a second time
    for t in range(len(rows)):
        linearise(weights, rows[t], outputs[t], work.curves)
        multiply(work.curves, covariance, upper, work.gains)
        for k in range(outputs.shape[1]):
            variances[t, k] = abs(dot(work.gains[k], work.curves[k]))
