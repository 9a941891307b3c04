"""The particle filters' parts: moving a particle, the kernel-density proposal, weighing and resampling."""

import math
from typing import Any

import numpy as np

from softgauge.models.filtering.kalman import LARGEST_ERROR, Model, Work, correct, dot, prepare
from softgauge.models.filtering.noise import GAUSSIAN, HYPOTHESES, log_density
from softgauge.models.filtering.perceptron import linearise
from softgauge.models.filtering.tiles import multiply
from softgauge.numerics.arrays import Floats, Ints
from softgauge.numerics.compiled import fast_kernel

_AXES, _TAIL_SHARE = 2, 0.1


def normalised(log_weights: Floats) -> Floats:
    """Log weights shifted so that the weights sum to 1."""
    shifted = log_weights - log_weights.max()
    return shifted - math.log(np.exp(shifted).sum())


def effective_count(shares: Floats) -> float:
    return float(1 / (shares * shares).sum())


def residual_counts(shares: Floats, total: int, rng: np.random.Generator) -> Ints:
    """How many copies of each particle: the whole part of its due, and the rest by lot."""
    counts = np.floor(total * shares + 1e-9).astype(np.int64)
    if missing := total - counts.sum():
        rest = np.maximum(total * shares - counts, 0)
        counts += rng.multinomial(missing, rest / rest.sum())
    return counts


def stratified(count: int, columns: int, rng: np.random.Generator) -> Floats:
    """Independent columns of uniform numbers, each with one in every `count`-th of the range."""
    return (rng.random((count, columns)).argsort(axis=0) + rng.random(columns)) / count


class KernelShape:
    """A density with mean 0 and covariance I that keeps a weighted cloud's shape along its two leading axes."""

    def __init__(self, cloud: Floats, shares: Floats) -> None:
        centred = cloud - shares @ cloud
        weighted = centred * np.sqrt(shares)[:, None]
        few = len(cloud) <= cloud.shape[1]  # decompose the smaller of the two Gram matrices
        variances, vectors = np.linalg.eigh(weighted @ weighted.T if few else weighted.T @ weighted)
        variances, vectors = variances[-_AXES:], vectors[:, -_AXES:]
        self.flat = len(variances) < _AXES or variances[0] < max(1e-18, 1e-10 * variances[-1])
        if self.flat:
            return
        deviations = np.sqrt(variances)
        self.axes = weighted.T @ vectors / deviations if few else vectors
        bandwidth = min(0.95, effective_count(shares) ** (-1 / 6))
        # The last component is the standard normal that protects the tails.
        self.centres = np.zeros((len(cloud) + 1, _AXES))
        self.centres[:-1] = centred @ self.axes * (math.sqrt(1 - bandwidth**2) / deviations)
        self.widths = np.full(len(cloud) + 1, bandwidth)
        self.widths[-1] = 1.0
        self.shares = np.append((1 - _TAIL_SHARE) * shares, _TAIL_SHARE)

    def log_ratio(self, scores: Floats) -> Floats:
        """The log of this density over the standard normal's, at points given by their scores on the two axes."""
        ratios = np.empty(len(scores))
        _log_ratio(scores, self.centres, self.widths, self.shares, ratios)
        return ratios

    def reshape(self, draws: Floats, rng: np.random.Generator) -> Floats:
        """Turn standard normal draws into draws from this density, in place, and give their `log_ratio`."""
        if self.flat:
            return np.zeros(len(draws))
        chosen = self.shares[:-1].cumsum().searchsorted(rng.random(len(draws)))
        normal = draws @ self.axes
        scores = self.centres[chosen] + self.widths[chosen, None] * normal
        draws += (scores - normal) @ self.axes.T
        return self.log_ratio(scores)


@fast_kernel
def _log_ratio(scores: Floats, centres: Floats, widths: Floats, shares: Floats, out: Floats) -> None:
    for i in range(len(scores)):
        a, b = scores[i, 0], scores[i, 1]
        total = 0.0  # never below the tail's share, so no term needs the log domain
        for j in range(len(centres)):
            distance = ((a - centres[j, 0]) ** 2 + (b - centres[j, 1]) ** 2) / widths[j] ** 2
            total += shares[j] / widths[j] ** 2 * math.exp((a * a + b * b - distance) / 2)
        out[i] = math.log(total)


@fast_kernel
def _narrow(slopes: Floats, count: int, draw: Floats, sweep: Floats) -> float:
    """Write M @ draw to the spare row of `slopes` and give log det M, where M M.T = I - B.T B for the other rows B.

    The corrected covariance has the Cholesky factor U.T M. Below its diagonal M has the rank of B, so one sweep with
    a small running inverse applies it, and neither factor is ever formed.
    """
    inverse, along, carried = sweep[:count], sweep[count], sweep[count + 1]
    for k in range(count):
        carried[k] = 0.0
        for i in range(count):
            inverse[k, i] = 1.0 if i == k else 0.0
    log_determinant = 0.0
    for j in range(len(draw)):
        pivot, earlier = 1.0, 0.0
        for k in range(count):
            total = 0.0
            for i in range(count):
                total += inverse[k, i] * slopes[i, j]
            along[k] = total
            pivot -= slopes[k, j] * total
            earlier += slopes[k, j] * carried[k]
        pivot = max(pivot, 1e-16)
        root = math.sqrt(pivot)
        slopes[count, j] = root * draw[j] - earlier
        log_determinant += math.log(root)
        for k in range(count):
            carried[k] += along[k] * draw[j] / root
            for i in range(count):
                inverse[k, i] += along[k] * along[i] / pivot
    return log_determinant


@fast_kernel
def _log_likelihood(results: Floats, outputs: Floats, tails: int, noise: Floats) -> float:
    total = 0.0
    for k in range(len(results)):
        if results[k] == results[k]:
            error = results[k] - outputs[k]
            total += log_density(tails, error, noise[k]) if abs(error) <= LARGEST_ERROR else -np.inf
    return total


@fast_kernel
def weigh(cloud: Floats, row: Floats, results: Floats, model: Model, work: Work, out: Floats) -> None:
    """Each particle's log likelihood."""
    for i in range(len(cloud)):
        linearise(cloud[i], row, work.outputs, work.curves)
        out[i] = _log_likelihood(results, work.outputs, model.tails, model.noise)


@fast_kernel
def propose(
    cloud: Floats,
    covariances: Floats,
    doubts: Floats,
    row: Floats,
    results: Floats,
    draws: Floats,
    luck: Floats,
    model: Model,
    scatter: float,
    classic: bool,
    work: Work,
    out: Floats,
) -> None:
    """Move each particle by a draw from its own Kalman step, and give the log of its weight's increment.

    That is likelihood x transition / proposal, for standard normal draws. Particles that carry hypotheses are weighed
    by the Kalman step's own likelihood: the same for a linear network, but free of the draw's noise, which would
    drown the small differences between them. A particle that cannot be weighed stays where it was.
    """
    size, count = cloud.shape[1], len(results)
    slopes, gains, errors, drawn = work.slopes, work.gains, work.errors, work.sigma[0, :size]
    sweep, jacobian = np.zeros((count + 2, count)), np.zeros((count, size))
    factored: Any = np.bool_(True)  # a plain True would compile the callees a second time
    for i in range(len(cloud)):
        weights, out[i] = cloud[i], -np.inf
        odds = prepare(weights, covariances[i], doubts[i], row, results, luck[i], model, factored, work)
        if odds != odds:
            continue
        proposal = -_narrow(slopes, count, draws[i], sweep) - dot(draws[i], draws[i]) / 2
        multiply(slopes, work.factor, factored, gains)
        if model.tails == HYPOTHESES:
            for k in range(count):
                if results[k] == results[k]:
                    odds += log_density(GAUSSIAN, errors[k], 1.0) + math.log(work.spread[k, k])
        else:
            transition = 0.0  # both densities leave out the same constant and log det U
            for j in range(size):
                whitened, step = slopes[count, j], gains[count, j]
                for k in range(count):
                    whitened, step = whitened + errors[k] * slopes[k, j], step + errors[k] * gains[k, j]
                drawn[j] = weights[j] + step
                if classic:
                    whitened = step / math.sqrt(model.drift[j])
                    transition += math.log(work.factor[j, j] / math.sqrt(model.drift[j]))
                transition -= whitened**2 / 2
            linearise(drawn, row, work.outputs, jacobian)
            noise = work.noise if model.tails == GAUSSIAN else model.noise
            odds += _log_likelihood(results, work.outputs, model.tails, noise) + transition - proposal
        if abs(odds) < np.inf:
            out[i] = odds
            correct(weights, covariances[i], 1.0 if classic else 1 - scatter**2, work)
            for j in range(size):
                weights[j] += scatter * gains[count, j]
