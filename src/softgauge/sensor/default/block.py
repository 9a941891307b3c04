"""The exact likelihood of a few hundred results under a kernel, and its gradient."""

import numpy as np
from scipy.linalg import lapack, solve_triangular

from softgauge.numerics.arrays import Floats, Ints
from softgauge.numerics.compiled import fast_kernel
from softgauge.sensor.default import warp
from softgauge.sensor.default.drift import WILD
from softgauge.sensor.default.kernel import CURVED, FAST, GAINS, LINEAR, SHAPE, SLOW, SMOOTH, Kernel, matern
from softgauge.sensor.member import Points

LEAST_NOISE = 1e-5
_NUDGE = 1e-6
_NOISE, _CURVED, _OFFSET = 5, 6, 7  # sizes, after those of the drifts
# Times, the index of each unit's first result, the drifts' sizes and scales, and the curved and offset sizes.
Terms = tuple[Floats, Ints, Floats, Floats, float, float]


class Block:
    """Results in order of unit and time."""

    def __init__(self, columns: Floats, points: Points, values: Floats) -> None:
        self.columns, self.points, self.values = columns, points, values
        self.time, self.first = (points.time - points.time[0]).astype(float), np.searchsorted(points.unit, points.unit)
        self.doubt = self.next_doubt = np.zeros(len(values))  # extra noise variance of wild results
        self.work = np.zeros((3, len(values), len(values)))

    def loss(self, kernel: Kernel) -> tuple[float, Floats, Floats, Floats, float]:
        """Minus the log likelihood, and its gradient by log deviations, log scales, log relevance and the bend."""
        factor, (flat, points), pairs = self._factorise(kernel)
        linear, products = self.work[:2]
        latent, log_slope = self._warped(kernel.bend)
        nudged, nudged_log_slope = self._warped(kernel.bend + _NUDGE)
        pull = lapack.dpotrs(factor, latent)[0]
        loss = pull @ latent / 2 + np.log(factor.diagonal()).sum() + log_slope
        by_bend = (pull @ (nudged - latent) + nudged_log_slope - log_slope) / _NUDGE

        inverse = lapack.dpotri(factor, overwrite_c=True)[0].T
        left_out = 1 / inverse.diagonal()  # the variance of each result given the others
        self.next_doubt = np.maximum((pull * left_out / WILD) ** 2 - left_out + self.doubt, 0)
        by_size, by_scale = np.zeros(8), np.zeros(5)
        by_size[_NOISE] = (kernel.noise - LEAST_NOISE) * (inverse.trace() - pull @ pull)
        _gradient(*pairs, inverse, pull, by_size, by_scale)
        by_relevance = [
            np.einsum("ij,ij->j", kernel.pull_back(by_embedding, part), self.columns)
            for part, by_embedding in ((LINEAR, linear @ flat), (CURVED, products @ points))
        ]
        return loss, by_size, by_scale, np.array(by_relevance), by_bend

    def whiten(self, kernel: Kernel, columns: Floats) -> Floats:
        """`columns` and, last, the results, less what the kernel foresees of each row from those before."""
        table = np.column_stack([columns, self._warped(kernel.bend)[0]])
        return solve_triangular(self._factorise(kernel)[0], table, trans="T")

    def _factorise(self, kernel: Kernel) -> tuple[Floats, tuple[Floats, Floats], tuple[Terms, Floats, Floats, Floats]]:
        """The covariance's upper Cholesky factor, the two embeddings, and what it was made from."""
        linear, products, covariance = self.work
        flat, points = kernel.embed(self.columns, LINEAR), kernel.embed(self.columns, CURVED)
        np.matmul(flat, flat.T, out=linear)
        lengths = np.matmul(points, points.T, out=products).diagonal().copy()
        terms = self.time, self.first, kernel.drifts, kernel.scales, kernel.curved, kernel.offset
        pairs = terms, linear, products, lengths
        _covariance(*pairs, covariance)
        covariance[np.diag_indices_from(covariance)] += kernel.noise + self.doubt

        factor, failed = lapack.dpotrf(covariance.T, overwrite_a=True, clean=False)
        if failed:
            raise np.linalg.LinAlgError
        return factor, (flat, points), pairs

    def _warped(self, bend: float) -> tuple[Floats, float]:
        latent = warp.to_latent(self.values, bend)
        return latent, np.log(warp.slope(latent, bend)).sum()


@fast_kernel
def _fade(terms: Terms, i: int, drifts: Floats) -> None:
    """Turn each drift's covariances with result i - 1 into those with result i. This spares the exponentials."""
    time, first, variances, scales, _, _ = terms
    for k in range(len(scales)):
        kept, row = np.exp((time[i - 1] - time[i]) / scales[k]) if first[i] < i else 0.0, drifts[k]
        for j in range(i):
            row[j] = row[j] * kept if row[j] > 1e-30 else 0.0
        row[i] = variances[k]


@fast_kernel
def _covariance(terms: Terms, linear: Floats, products: Floats, lengths: Floats, out: Floats) -> None:
    """Fill the lower half of `out`."""
    time, first, _, scales, curved, offset = terms
    drifts, rate = np.zeros((len(scales), len(time))), 1 / scales[SMOOTH]
    for i in range(len(time)):
        _fade(terms, i, drifts)
        row, now, own, length = out[i], time[i], first[i], lengths[i]
        for j in range(i + 1):
            row[j] = matern(length + lengths[j] - 2 * products[i, j])[0]
        for j in range(i + 1):
            total = 1 + linear[i, j] * (1 + drifts[GAINS, j]) + row[j] * (curved + drifts[SHAPE, j])
            total += drifts[FAST, j] + drifts[SLOW, j] + drifts[SMOOTH, j] * (1 + (now - time[j]) * rate)
            row[j] = total + (offset if j >= own else 0.0)


@fast_kernel
def _gradient(
    terms: Terms,
    linear: Floats,
    products: Floats,
    lengths: Floats,
    inverse: Floats,
    pull: Floats,
    by_size: Floats,
    by_scale: Floats,
) -> None:
    """Add to `by_size` and `by_scale`, and leave in `linear` and `products` what maps embeddings to their gradients."""
    time, first, _, scales, curved, offset = terms
    n = len(time)
    drifts = np.zeros((len(scales), n))
    weight, likeness, steepness = np.empty(n), np.empty(n), np.empty(n)
    for i in range(n):
        _fade(terms, i, drifts)
        now, own, length = time[i], first[i], lengths[i]
        for j in range(i + 1):
            likeness[j], steepness[j] = matern(length + lengths[j] - 2 * products[i, j])
        for j in range(i + 1):
            weight[j] = inverse[i, j] - pull[i] * pull[j]  # the gradient by this pair's covariance
        weight[i] /= 2
        for k in range(len(scales)):
            plain, aged, twice_aged, rate = 0.0, 0.0, 0.0, 1 / scales[k]
            carrier = linear[i] if k == GAINS else likeness
            for j in range(i + 1):
                term, age = weight[j] * drifts[k, j] * (carrier[j] if k >= GAINS else 1.0), (now - time[j]) * rate
                plain, aged, twice_aged = plain + term, aged + term * age, twice_aged + term * age * age
            by_size[k] += 2 * (plain + aged if k == SMOOTH else plain)
            by_scale[k] += twice_aged if k == SMOOTH else aged
        by_curved = by_offset = 0.0
        for j in range(i + 1):
            by_curved += weight[j] * likeness[j]
            by_offset += weight[j] if j >= own else 0.0
        by_size[_CURVED] += 2 * curved * by_curved
        by_size[_OFFSET] += 2 * offset * by_offset
        for j in range(i + 1):
            linear[i, j] = weight[j] * (1 + drifts[GAINS, j])
        for j in range(i + 1):
            products[i, j] = weight[j] * (curved + drifts[SHAPE, j]) * steepness[j]
    for i in range(n):
        linear[i, i], products[i, i] = 2 * linear[i, i], 0.0
        for j in range(i + 1, n):
            linear[i, j], products[i, j] = linear[j, i], products[j, i]
        total = 0.0
        for j in range(n):
            total += products[i, j]
        products[i, i] = -total
