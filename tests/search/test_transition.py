import numpy as np
import pytest
from numpy.testing import assert_allclose

from softgauge.search import create, minimize
from softgauge.search.functions import CAWOA_PROBLEMS, sphere


def started(n=5, **settings):
    search = create("sta", [(-9, 9)] * n, **settings)
    search.tell(sphere(search.ask()))
    return search


@pytest.mark.parametrize("n", [1, 5, 200])
@pytest.mark.parametrize("seed", [0, np.random.RandomState(0)])
def test_a_rotation_step_is_never_longer_than_alpha(n, seed):
    search = started(n, population=2000 // n + 20, seed=seed)
    search.alpha = 0.25
    steps = search.rotation() - search.x
    assert np.linalg.norm(steps, axis=1).max() <= 0.25
    assert (np.mean(steps * n / 0.25), np.var(steps * n / 0.25)) == pytest.approx((0, 1 / 3), abs=0.04)


def test_axesion_alters_one_coordinate_and_expansion_all():
    search = started(population=2000)
    changed = search.axesion() != search.x
    assert (changed.sum(axis=1) == 1).all()
    assert changed.any(axis=0).all()
    assert_allclose((search.expansion() / search.x).std(axis=0), 1, atol=0.06)


def test_a_success_is_followed_by_one_translation_along_its_line():
    search = started()
    before = search.x
    search.tell(-np.arange(len(search.ask())))
    direction = (search.x - before) / np.linalg.norm(search.x - before)
    steps = search.ask() - search.x
    lengths = steps @ direction
    assert_allclose(steps, lengths[:, None] * direction, atol=1e-12)
    assert 0 <= lengths.min() < lengths.max() <= 1
    search.tell(np.full(30, -99))
    while search.nit == 0:
        search.tell(sphere(search.ask()))
    assert search.nfev == 30 * 5


def test_alpha_halves_and_returns_to_one():
    search, alphas = started(iterations=15, start=np.zeros(5)), {}
    while not search.done:
        alphas[search.nit] = search.alpha
        search.tell(sphere(search.ask()))
    assert list(alphas.values()) == [2.0**-k for k in range(14)] + [1]


def test_the_centred_sphere_is_solved():
    problem = CAWOA_PROBLEMS["sphere"]
    assert np.median([minimize(problem, problem.bounds, "sta", 30, 100, seed).fun for seed in range(5)]) < 1e-15
