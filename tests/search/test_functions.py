import numpy as np
import pytest
from scipy.optimize import rosen

from softgauge.search import functions as f


@pytest.mark.parametrize("problem", [*f.EGA_PROBLEMS.values(), *f.CAWOA_PROBLEMS.values()])
def test_zero_at_the_optimum_centred_and_shifted(problem):
    moved = problem.shifted()
    for version in (problem, moved):
        assert version(version.optimum[None]) == pytest.approx([0], abs=1e-12)
    assert moved.bounds == problem.bounds
    assert moved(problem.optimum) > 0
    assert len(set(moved.optimum)) == problem.dimension
    assert np.abs(moved.optimum).max() <= 0.8 * problem.radius


@pytest.mark.parametrize(
    ("function", "point", "value"),
    [
        (f.sphere, [3, -4], 25),
        (f.rosenbrock, [0.5, -1, 2], rosen([0.5, -1, 2])),
        (f.rastrigin, [1] * 7, 7),
        (f.griewank, [0, np.pi * 2**0.5], 2 + np.pi**2 / 2000),
        (f.different_powers, [0.5, -0.5], 0.375),
        (f.ackley, [1, 1], 3.625385),
        (f.schwefel_222, [2, -3], 11),
    ],
)
def test_known_values(function, point, value):
    assert function(np.array([point], float)) == pytest.approx([value])
