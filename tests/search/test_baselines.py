"""PSO, BBO and BRKGA against their definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from softgauge.search import create, minimize
from softgauge.search.biogeography import migrate
from softgauge.search.functions import EGA_PROBLEMS, sphere


def test_the_swarm_follows_the_textbook_update():
    swarm, rng = create("pso", [(-1, 1)] * 3, population=5, iterations=10), np.random.default_rng(0)
    x = own = 2 * rng.random((5, 3)) - 1
    velocity = 0
    for t in range(10):
        assert_allclose(swarm.ask(), x)
        swarm.tell(sphere(x))
        own = np.where((sphere(x) < sphere(own))[:, None], x, own)
        r1, r2 = rng.random((2, 5, 3))
        pull = 2 * r1 * (own - x) + 2 * r2 * (own[sphere(own).argmin()] - x)
        velocity = np.clip((0.9 - 0.05 * t) * velocity + pull, -0.4, 0.4)
        x = np.clip(x + velocity, -1, 1)
        velocity[np.abs(x) == 1] *= -0.5


def test_the_swarm_does_not_stick_to_a_wall():
    bowl = EGA_PROBLEMS["sphere"].shifted()
    assert max(minimize(bowl, bowl.bounds, "pso", seed=seed).fun for seed in range(10)) < 1e-9


def test_migration_rates_and_the_best_habitat_never_immigrates():
    habitats = np.repeat(np.arange(5.0)[:, None], 1000, axis=1)
    sources = np.rint(habitats + (migrate(habitats, np.tile((np.arange(1000) + 0.5) / 1000, (5, 1))) - habitats) / 0.9)
    for i, row in enumerate(sources.astype(int)):
        others = np.where(np.arange(5) == i, 0, np.linspace(1, 0, 5))
        expected = i / 4 * others / others.sum() + (1 - i / 4) * (np.arange(5) == i)
        assert_allclose(np.bincount(row, minlength=5) / 1000, expected, atol=0.002)


def test_habitats_mutate_and_the_elite_stay():
    search = create("bbo", [(-1, 1)] * 2000, population=10, start=np.zeros((10, 2000)))
    search.tell(np.arange(len(search.ask())))
    noise = search.ask()
    assert (np.mean(noise != 0), noise[noise != 0].std()) == pytest.approx((0.1, 0.04), rel=0.06)
    search.tell(np.arange(29, 19, -1))
    assert search.values.tolist() == [0, 1, *range(20, 28)]


def test_random_keys_keep_a_fifth_renew_a_tenth_and_favour_the_elite():
    start = np.repeat([0.0] * 6 + [1.0] * 24, 200).reshape(30, 200)
    search = create("brkga", [(0, 1)] * 200, start=start)
    search.tell(sphere(search.ask()))
    points = search.ask()
    children = points[np.isin(points, (0, 1)).all(axis=1)]
    assert (len(points), len(children)) == (24, 21)
    assert np.mean(children == 0) == pytest.approx(0.7, abs=0.02)
    search.tell(sphere(points))
    assert_array_equal(search.points[:6], start[:6])
