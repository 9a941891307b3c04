"""A bend in the target's scale, for skewed results whose scatter grows with their level.

A value is `z + bend * (sqrt(z² + KNEE²) - KNEE)` of the latent z that is modelled. Its slope runs from 1 - bend to
1 + bend, so unlike a logarithm it takes any value and never explodes when a model extrapolates.
"""

import numpy as np

from softgauge.numerics.arrays import Floats

KNEE = 1.5


def to_latent(values: Floats, bend: float) -> Floats:
    shifted = values + bend * KNEE
    return (shifted - bend * np.sqrt(shifted**2 + (1 - bend**2) * KNEE**2)) / (1 - bend**2)


def slope(latent: Floats, bend: float) -> Floats:
    return 1 + bend * latent / np.hypot(latent, KNEE)


def from_latent(mean: Floats, variance: Floats, bend: float) -> tuple[Floats, Floats]:
    """The mean and variance of the value, by three-point Gauss-Hermite quadrature."""
    latent = mean[:, None] + np.sqrt(3 * variance)[:, None] * [-1, 0, 1]
    values, weights = latent + bend * (np.sqrt(latent**2 + KNEE**2) - KNEE), np.array([1, 4, 1]) / 6
    centre = values @ weights
    return centre, (values - centre[:, None]) ** 2 @ weights
