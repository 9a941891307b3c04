"""A running filter on a network's weights. Plain arrays throughout, in the scaled units of the network."""

import logging
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from softgauge.errors import InputError, unknown
from softgauge.models.filtering import kalman, particles
from softgauge.models.filtering.kalman import CEILING, Model, Work
from softgauge.models.filtering.noise import GAUSSIAN, HYPOTHESES, LOUDNESS, STUDENT, calm
from softgauge.models.filtering.perceptron import mean_output
from softgauge.models.filtering.tiles import TILE, tiled_zeros
from softgauge.numerics.arrays import Floats
from softgauge.numerics.disturbance import jitter
from softgauge.numerics.threads import in_parallel, one_blas_thread, thread_count
from softgauge.search import checks

log = logging.getLogger(__name__)

FILTERS = ("ekf", "ukf", "pf", "epf", "upf", "msf")
NOISES = ("gaussian", "student", "mixed")
MAX_BYTES = 2 << 30
_WORTH_SHARING = 2e8  # particles times weights cubed; for less, waking a thread costs more than it saves


@dataclass(frozen=True)
class Scheme:
    """Which filter to run. `FilterNetwork` explains the fields."""

    filter: str | None = "msf"
    particles: int = 20
    noise: str = "gaussian"
    scatter: float | None = None
    classic: bool = False
    alpha: float = 1.0

    def __post_init__(self) -> None:
        if self.filter not in (*FILTERS, None):
            raise unknown("filter", str(self.filter), FILTERS)
        if self.noise not in NOISES:
            raise unknown("noise", str(self.noise), NOISES)
        checks.whole("particles", self.particles, 1)
        checks.number("scatter", 0 if self.scatter is None else self.scatter, 0, 1)
        checks.number("alpha", self.alpha, 1e-4, 1)

    @property
    def single(self) -> bool:
        return self.filter in ("ekf", "ukf", None)

    @property
    def unscented(self) -> bool:
        return self.filter in ("ukf", "upf", "msf")

    @property
    def tails(self) -> int:
        """Only particles with Kalman steps of their own can carry hypotheses. Others meet mixed noise as Student's."""
        if self.noise == "gaussian":
            return GAUSSIAN
        return STUDENT if self.noise == "student" or self.single or self.filter == "pf" or self.classic else HYPOTHESES

    @property
    def stride(self) -> float:
        """The share of its draw by which a particle moves. Hypotheses keep particles apart, so they need less."""
        if self.single:
            return 0.0
        if self.filter == "pf" or self.classic:
            return 1.0
        return float(self.scatter) if self.scatter is not None else 0.01 if self.tails == HYPOTHESES else 0.05

    def check_size(self, weights: int) -> None:
        """Refuse a filter that needs too much memory, counting four spare matrices for factors and eigenvectors."""
        count, side = 1 if self.single else int(self.particles), weights + -weights % TILE
        needed = 8 * side * (4 * count + side * (4 if self.filter == "pf" else 4 + count))
        if needed > MAX_BYTES:
            raise InputError(
                f"Filtering {weights:,} weights{'' if self.single else f' with {count:,} particles'} needs "
                f"{needed / 2**30:,.1f} GB of memory, and the limit is {MAX_BYTES >> 30} GB. "
                "Use fewer inputs, hidden units or particles."
            )


class Record(NamedTuple):
    """What happened at each row of an update."""

    forecasts: Floats
    surprises: Floats  # errors over their expected standard deviations, from a single Kalman filter only
    effective_particles: Floats


@dataclass(eq=False)
class WeightFilter:
    """Particles that each hold a mean and a covariance of the weights.

    A Kalman filter is one such particle, and those of the plain particle filter have no covariance.
    """

    scheme: Scheme
    drift: Floats  # the diagonal of Q
    noise: Floats  # the diagonal of R
    weights: Floats  # (particles, weights)
    covariances: Floats  # padded to whole tiles
    log_shares: Floats
    doubts: Floats  # what each particle remembers of each output's surprises
    rng: np.random.Generator
    effective_particles: float  # at the last result, before any resampling
    updates: int = 0
    skipped: int = 0

    @classmethod
    def start(
        cls, scheme: Scheme, weights: Floats, variance: float, drift: Floats, noise: Floats, rng: np.random.Generator
    ) -> Self:
        """A filter that believes in `weights`, give or take `variance` on each."""
        count, size = 1 if scheme.single else scheme.particles, len(weights)
        scheme.check_size(size)
        cloud = weights + scheme.stride * np.sqrt(variance) * rng.standard_normal((count, size))
        covariances = tiled_zeros(0 if scheme.filter == "pf" else count, size, size)
        for covariance in covariances:
            np.fill_diagonal(covariance[:size, :size], variance * (1 if scheme.classic else 1 - scheme.stride**2))
        log_shares, doubts = np.full(count, -np.log(count)), calm(count, len(noise))
        return cls(scheme, drift, noise, cloud, covariances, log_shares, doubts, rng, float(count))

    @property
    def shares(self) -> Floats:
        return np.exp(self.log_shares)

    def predict(self, rows: Floats) -> Floats:
        """The particles' mean prediction, shaped (rows, outputs)."""
        return mean_output(self.weights, self.shares, _plain(rows), len(self.noise))

    def variance(self, rows: Floats) -> Floats:
        """Of the next result: the spread between particles, the mean of J (P + Q) J.T, and R."""
        rows, mean, size = _plain(rows), self.predict(rows), len(self.drift)
        work, outputs, own = Work.sized(size, len(self.noise)), np.empty(mean.shape), np.empty(mean.shape)
        total, covariance = np.zeros(mean.shape), work.factor
        for i, share in enumerate(self.shares):
            covariance[:] = self.covariances[i] if len(self.covariances) else 0.0
            covariance[range(size), range(size)] += self.drift
            kalman.project(self.weights[i].copy(), covariance, rows, work, outputs, own)
            total += share * ((outputs - mean) ** 2 + own + self.noise * self.doubts[i, :, LOUDNESS].clip(1))
        return total

    def disturb(self, level: float, seed: int = 0) -> None:
        """Scale each weight once by up to `level` either way, with the same draws for every particle and filter."""
        self.weights = self.weights * jitter(np.ones(len(self.drift)), level, seed)

    def update(self, rows: Floats, results: Floats, horizon: int | None = None) -> Record:
        """Learn from each row in turn; NaN marks a missing result. Any split of the rows gives the same numbers.

        Given a `horizon`, each row is also forecast from the rows before it, less the last `horizon` of them.
        """
        rows, results, skipped = _plain(rows), _plain(results), self.skipped
        state = self.weights, self.covariances, self.doubts
        self.weights, self.covariances, self.doubts = map(_plain, state)  # a loaded model's may be read-only
        record = Record(np.full(results.shape, np.nan), np.full(results.shape, np.nan), np.ones(len(rows)))
        lead = len(rows) if horizon is None else horizon
        ahead, forecasts = rows[lead:], record.forecasts[lead:]
        if self.scheme.filter is None:
            forecasts[:] = self.predict(ahead)
            return record
        scheme, size = self.scheme, len(self.drift)
        model = Model(_plain(self.drift), _plain(self.noise), scheme.tails, scheme.unscented, float(scheme.alpha))
        threads = thread_count() if len(self.covariances) * size**3 > _WORTH_SHARING else 1
        works = [Work.sized(size, len(self.noise)) for _ in range(min(threads, len(self.weights), 4))]
        # Drift takes this long to lift an eigenvalue from half the ceiling to the ceiling.
        period = max(1, int(CEILING / 2 / self.drift[: -len(self.noise)].max(initial=1e-9)))
        done = 0
        with one_blas_thread():
            while done < len(rows):
                end = min(len(rows), done + period - self.updates % period)
                if scheme.single:
                    own, part = (self.weights[0], self.covariances[0], self.doubts[0]), slice(done, end)
                    wanted = ahead[part], forecasts[part], record.surprises[part]
                    self.skipped += kalman.follow(*own, rows[part], results[part], model, works[0], *wanted)
                else:
                    for t in range(done, end):
                        if t < len(ahead):
                            forecasts[t] = self.predict(ahead[t : t + 1])
                        self._step_particles(rows[t], results[t], model, works)
                        record.effective_particles[t] = self.effective_particles
                self.updates, done = self.updates + end - done, end
                if self.updates % period == 0:
                    self._clip_eigenvalues()
        if self.skipped > skipped:
            log.info("The filter passed over %d results that were too far off to weigh.", self.skipped - skipped)
        return record

    def _step_particles(self, row: Floats, results: Floats, model: Model, works: list[Work]) -> None:
        evidence = np.empty(len(self.weights))
        if self.scheme.filter == "pf":
            self.weights += np.sqrt(self.drift) * self.rng.standard_normal(self.weights.shape)
            particles.weigh(self.weights, row, results, model, works[0], evidence)
        elif np.isnan(results).all():
            diagonal = np.arange(len(self.drift))
            self.covariances[:, diagonal, diagonal] += self.drift
            return
        else:
            self._propose(row, results, model, works, evidence)
        evidence += self.log_shares
        if not np.isfinite(evidence.max()):
            self.skipped += 1
            return
        self.log_shares = particles.normalised(evidence)
        self.effective_particles = particles.effective_count(self.shares)
        if self.effective_particles <= len(evidence) / 3:
            self._resample()

    def _propose(self, row: Floats, results: Floats, model: Model, works: list[Work], evidence: Floats) -> None:
        scheme, draws = self.scheme, self.rng.standard_normal(self.weights.shape)
        luck = particles.stratified(len(draws), len(results), self.rng)
        log_ratios = np.zeros(len(draws))
        if scheme.filter == "msf":
            log_ratios = particles.KernelShape(self.weights, self.shares).reshape(draws, self.rng)
        settings = model, scheme.stride, bool(scheme.classic)

        def move(piece: int) -> None:
            own = slice(len(draws) * piece // len(works), len(draws) * (piece + 1) // len(works))
            state = self.weights[own], self.covariances[own], self.doubts[own]
            particles.propose(*state, row, results, draws[own], luck[own], *settings, works[piece], evidence[own])

        if len(works) > 1:
            in_parallel(move, range(len(works)))
        else:
            move(0)
        if model.tails != HYPOTHESES:
            evidence -= log_ratios

    def _resample(self) -> None:
        """Copy the survivors over the dead, so that no second set of covariances is needed."""
        total = len(self.weights)
        counts = particles.residual_counts(self.shares, total, self.rng)
        dead, parents = np.flatnonzero(counts == 0), np.repeat(np.arange(total), np.maximum(counts - 1, 0))
        self.weights[dead], self.doubts[dead] = self.weights[parents], self.doubts[parents]
        if len(self.covariances):
            for child, parent in zip(dead, parents, strict=True):
                self.covariances[child] = self.covariances[parent]
        self.log_shares = np.full(total, -np.log(total))

    def _clip_eigenvalues(self) -> None:
        """Uncertainty grows without limit in directions that the inputs never excite."""
        size = len(self.drift)
        for covariance in self.covariances[:, :size, :size]:
            values, vectors = np.linalg.eigh(covariance)
            clipped = (vectors * values.clip(1e-12 * CEILING, CEILING / 2)) @ vectors.T
            covariance[:] = (clipped + clipped.T) / 2


def _plain(values: Floats) -> Floats:
    """The one type of array that the kernels are compiled for."""
    return np.require(values, np.float64, ["C", "W", "A"])
