import numpy as np
import pytest
from numpy.testing import assert_array_equal

from softgauge.search import create, minimize
from softgauge.search.functions import CAWOA_PROBLEMS
from softgauge.search.whale import chaotic_points, inertia_weights, swim

SPHERE = CAWOA_PROBLEMS["sphere"]
LOW, WIDTH = np.array([-1.0]), np.array([2.0])


def test_the_sin_map():
    orbit = chaotic_points(np.zeros(1), LOW, WIDTH, 1.0, 4, np.array([[0.85], [0.1]]))
    assert orbit.ravel() == pytest.approx([0.2806294, 0.7470755, 0.4479644, -0.9694670], abs=1e-7)
    assert_array_equal(chaotic_points(np.zeros(1), LOW, WIDTH, 1.0, 4, np.array([[0.5], [0.85]])), orbit)


def test_chaotic_points_stay_in_the_box_unclipped():
    points = chaotic_points(np.ones(1), LOW, WIDTH, 0.5, 500, np.array([[0.3], [0.1]]))
    assert 0 <= points.min() < points.max() <= 1


@pytest.mark.parametrize(
    ("leader", "step", "encircled", "spiralled"), [(1, 1, 1, 3), (1, 0.5, 1.5, 2.5), (0.5, 1, 0, 2)]
)
def test_worked_moves(leader, step, encircled, spiralled):
    draws = np.array([[0.75, 0.75, p, 0.5, 0] for p in (0, 0.9)])  # A = 0.5, C = 1.5, l = 0
    moved = swim(np.ones((2, 1)), np.array([2.0]), np.full(2, leader, float), np.full(2, step, float), 1.0, draws)
    assert moved.ravel().tolist() == [encircled, spiralled]


def test_exploring_follows_a_companion_unweighted_and_only_in_the_first_half():
    whales, half = np.array([[1.0], [4.0]]), np.full(2, 0.5)
    assert swim(whales, np.zeros(1), half, half, 2.0, np.full((2, 5), [0.75, 0.75, 0, 0, 0.9]))[0] == 4 - abs(6 - 1)

    def explorers(a):  # the only whales whose move does not depend on the best point
        rest = (np.ones(999), np.ones(999), a, np.random.default_rng(0).random((999, 5)))
        return np.sum(
            swim(np.ones((999, 1)), np.array([3.0]), *rest) == swim(np.ones((999, 1)), np.array([7.0]), *rest)
        )

    assert explorers(0.999) == 0 < explorers(1.2)


def test_inertia_weights():
    values = np.array([1.0, 5.0, np.inf])
    assert inertia_weights(values, 1.0, 0.0).tolist() == [1, 1, 1]
    assert inertia_weights(values, 1.0, 0.5) == pytest.approx([0.55, 0.7, 0.7])
    assert inertia_weights(np.ones(2), 1.0, 0.5) == pytest.approx([0.55, 0.55])


def test_cawoa_without_its_additions_is_woa():
    plain = minimize(SPHERE, SPHERE.bounds, "cawoa", iterations=30, inertia=None, chaos=0)
    assert_array_equal(plain.x, minimize(SPHERE, SPHERE.bounds, "woa", iterations=30).x)
    assert plain.nfev == 30 + 30 * 30
    assert minimize(SPHERE, SPHERE.bounds, "cawoa", iterations=30).nfev == 30 + 30 * (30 + 10)


def test_a_better_chaotic_point_replaces_the_best_whale_and_the_reach_shrinks():
    search = create("cawoa", [(-1, 1)] * 50, iterations=2)
    search.tell(SPHERE(search.ask()))
    for level, reach in ((-1, 0.5), (-2, 1e-4)):
        search.tell(SPHERE(search.ask()))
        best, points = search.values.argmin(), search.ask()
        assert np.abs((points - (1 - reach) * search.x) / reach).max() == pytest.approx(1, abs=0.01)
        search.tell(np.full(10, level))
        assert_array_equal(search.points[best], points[0])


def test_final_values_on_the_sphere():
    def median(problem, method, **options):
        return np.median([minimize(problem, problem.bounds, method, 30, 300, seed, **options).fun for seed in range(5)])

    assert median(SPHERE, "woa") < 1e-20
    assert median(SPHERE.shifted(), "cawoa") < 100
    assert median(SPHERE, "woa", inertia="leader") < 1e-100  # the pull to the origin
