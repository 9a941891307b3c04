"""A tuned kernel as a finite set of features with standard normal weights, so that learning is linear in results."""

from dataclasses import dataclass

import numpy as np

from softgauge.numerics.arrays import Floats
from softgauge.numerics.compiled import fast_kernel
from softgauge.sensor.default.kernel import CURVED, LINEAR, Kernel, matern

MOST_LINEAR, MOST_AXES, MOST_LANDMARKS = 96, 48, 256
MOST_DRIFTING = 8
_NEGLIGIBLE = 0.01  # fewer features are used if the variance that they miss is this share of the noise


@dataclass(frozen=True)
class Basis:
    """The features are a constant, the linear part's principal components and the curved part's Nyström features."""

    centre: Floats
    projection: Floats  # columns to linear features, then to the axes of the curved part
    landmarks: Floats
    whitening: Floats  # likeness to the landmarks, to features
    curved: float

    @classmethod
    def of(cls, kernel: Kernel, columns: Floats, centre: Floats, rng: np.random.Generator) -> "Basis":
        """The basis that best reproduces `kernel` around the rows of `columns`."""
        columns = columns - centre
        slack = _NEGLIGIBLE * kernel.noise
        linear, axes = (
            kernel.pull_back(_principal(kernel.embed(columns, part), most, slack / size, rng), part).T
            for part, most, size in ((LINEAR, MOST_LINEAR, 10), (CURVED, MOST_AXES, 3 * kernel.curved))
        )
        points = columns @ axes
        chosen, features = _landmarks(points, slack / kernel.curved, rng)
        leading_first = np.linalg.eigh(np.atleast_2d(np.cov(features.T)))[1][:, ::-1]
        whitening = np.linalg.solve(features[chosen].T, leading_first)
        return cls(centre, np.hstack([linear, axes]), points[chosen], whitening, kernel.curved)

    @property
    def linear(self) -> int:
        return self.projection.shape[1] - self.landmarks.shape[1]

    @property
    def size(self) -> int:
        return 1 + self.linear + len(self.landmarks)

    @property
    def drifting(self) -> tuple[int, int]:
        """How many linear and curved features have weights that drift: the leading ones."""
        return min(self.linear, MOST_DRIFTING), min(len(self.landmarks), MOST_DRIFTING)

    def expand(self, columns: Floats) -> tuple[Floats, Floats]:
        """The features and a column for the target; and those whose weights drift, with the size of what all miss."""
        linear, _, curved, missed = self._parts(columns)
        ones = np.ones((len(columns), 1))
        features = np.hstack([ones, linear, np.sqrt(self.curved) * curved, 0 * ones])
        gains, shape = self.drifting
        return features, np.column_stack([linear[:, :gains], curved[:, :shape], np.sqrt(self.curved) * missed])

    def lingering(self, earlier: Floats, later: Floats) -> float:
        """How what the features miss at the rows of `earlier` is correlated with what they miss at those of `later`."""
        (_, points, curved, missed), (_, points2, curved2, missed2) = self._parts(earlier), self._parts(later)
        exact = _likeness(np.zeros((len(points), 1)), _lengths(points - points2), np.zeros(1))
        return float((exact.sum() - (curved * curved2).sum()) / (missed @ missed2 + 1e-9))

    def _parts(self, columns: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        linear, points = np.split((columns - self.centre) @ self.projection, [self.linear], axis=1)
        curved = _likeness(points @ self.landmarks.T, _lengths(points), _lengths(self.landmarks)) @ self.whitening
        return linear, points, curved, np.sqrt(np.maximum(1 - _lengths(curved), 0))


def _lengths(points: Floats) -> Floats:
    return np.einsum("ij,ij->i", points, points)


@fast_kernel
def _likeness(products: Floats, left: Floats, right: Floats) -> Floats:
    """The curved kernel, in place of the dot products of points with these squared lengths."""
    for i in range(len(left)):
        row, length = products[i], left[i]
        for j in range(len(right)):
            row[j] = matern(length + right[j] - 2 * row[j])[0]
    return products


def _principal(points: Floats, most: int, slack: float, rng: np.random.Generator) -> Floats:
    """Up to `most` leading directions as rows, by subspace iteration: enough to miss a variance of only `slack`."""
    span = rng.standard_normal((points.shape[1], min(most + 16, points.shape[1])))
    for _ in range(2):
        span = np.linalg.qr(points.T @ (points @ span))[0]
    reduced = points @ span
    variances, directions = np.linalg.eigh(reduced.T @ reduced / len(points))
    needed = int((np.cumsum(variances) > slack).sum())
    return (span @ directions).T[::-1][: min(max(needed, 1), most)]


def _landmarks(points: Floats, slack: float, rng: np.random.Generator) -> tuple[list[int], Floats]:
    """Randomly pivoted Cholesky: each landmark is drawn in proportion to what the earlier ones miss."""
    features, missed, chosen = np.zeros((MOST_LANDMARKS, len(points))), np.ones(len(points)), []
    lengths = _lengths(points)
    for k in range(MOST_LANDMARKS):
        total = np.cumsum(np.where(missed > 1e-5, missed, 0))
        if k and total[-1] <= slack * len(points):
            break
        i = int(np.searchsorted(total, rng.random() * total[-1], side="right"))
        column = _likeness(points[[i]] @ points.T, lengths[[i]], lengths)[0] - features[:k, i] @ features[:k]
        features[k] = column / np.sqrt(column[i])
        missed -= features[k] ** 2
        chosen.append(i)
    return chosen, features[: len(chosen)].T
