"""One Gaussian process as it runs: weights that all units share, and a filter for each unit."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack

from softgauge.numerics.arrays import Floats, Ints
from softgauge.sensor.default import warp
from softgauge.sensor.default.basis import Basis
from softgauge.sensor.default.drift import Crowding, Filters
from softgauge.sensor.default.kernel import Kernel
from softgauge.sensor.member import Batch


@dataclass
class Process:
    basis: Basis
    filters: Filters
    noise: float
    bend: float
    moments: Floats  # of the innovations of features and target, plus the weights' prior; the lower half is kept
    factor: Floats  # the Cholesky factor of the weights' precision at the last refit
    weights: Floats

    @classmethod
    def start(cls, kernel: Kernel, basis: Basis, crowding: Crowding, fading: float) -> "Process":
        """`fading` is the rate, per tick, at which what the basis misses of the kernel changes."""
        n = basis.size
        filters = Filters.start(kernel, crowding, fading, n, *basis.drifting)
        return cls(basis, filters, kernel.noise, kernel.bend, np.eye(n + 1), np.eye(n), np.zeros(n))

    def advance(self, batch: Batch, columns: Floats, delay: Ints) -> tuple[Floats, Floats]:
        """Learn the results, and give the latent mean and variance at the rows. `columns` are rows', then samples'."""
        rows, samples, count = batch.rows, batch.samples, len(batch.rows)
        features, drifting = self.basis.expand(columns)
        features[count:, -1] = warp.to_latent(batch.values[:, 0], self.bend)
        variance = np.full(len(features), self.noise)
        self.filters.innovate(
            (rows.time, rows.unit, features[:count], drifting[:count], variance[:count]),
            (samples.time, samples.unit, features[count:], drifting[count:], variance[count:]),
            *(batch.due, delay, self.weights, self.factor),
        )
        if len(samples):
            learnt = features[count:] / np.sqrt(variance[count:, None])
            self.moments = blas.dsyrk(1.0, learnt.T, 1.0, self.moments.T, overwrite_c=True).T
        unforeseen, foreseen = features[:count, :-1], -features[:count, -1]
        leverage = blas.dtrsm(1.0, self.factor.T, unforeseen.T, trans_a=True)
        return foreseen + unforeseen @ self.weights, variance[:count] + np.einsum("ij,ij->j", leverage, leverage)

    def refit(self) -> None:
        """Bring the shared weights up to date with the results learnt."""
        upper, failed = lapack.dpotrf(self.moments[:-1, :-1].T)
        if not failed:
            self.factor, self.weights = upper.T, lapack.dpotrs(upper, self.moments[-1, :-1])[0]
            self.filters.share_level(self.weights)
