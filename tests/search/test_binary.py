import numpy as np
import pytest
from numpy.testing import assert_array_equal

from softgauge.search import create
from softgauge.search.binary import adaptive_rates, cross, mean_deviation

RESERVOIR = {"bounds": [(0.1, 0.99), (50, 300), (0.01, 1), (0.1, 1)], "bits": [7, 9, 7, 7]}


def test_the_papers_coding():
    ga = create("iga", **RESERVOIR)
    strings = np.array([[0, 0, 0, 0], [127, 511, 127, 127], [0b1000010, 0b100001010, 0b0101101, 0b0101111]])
    points = ga.decode(strings)
    assert points[:2].tolist() == [[0.1, 50, 0.01, 0.1], [0.99, 300, 1, 1]]
    assert points[2, [0, 2, 3]] == pytest.approx([0.56252, 0.36079, 0.43307], abs=1e-5)
    assert round(points[2, 1]) == 180
    assert_array_equal(ga.encode(points), strings)


def test_adaptive_rates():
    errors = 1 - np.array([0.8, 0.85, 0.95])
    assert adaptive_rates(errors, 0.1, 0.2, 0.6, 0.8) == pytest.approx([0.8, 0.7, 0.6])
    assert adaptive_rates(errors, 0.1, 0.2, 0.01, 0.05) == pytest.approx([0.05, 0.03, 0.01])
    assert adaptive_rates(np.array([1, 1, np.inf]), 1.0, 1.0, 0.6, 0.8).tolist() == [0.6, 0.6, 0.8]


@pytest.mark.parametrize(
    ("method", "fitness", "deviation", "immigrations"),
    [
        ("iga", [0.9, 0.92, 0.94], 0.01333, 1),
        ("iga", [0.8, 0.9, 1], 0.06667, 0),
        ("tga", [0.9, 0.92, 0.94], 0.01333, 0),
    ],
)
def test_immigration_spares_the_best(method, fitness, deviation, immigrations):
    errors = 1 - np.array(fitness)
    assert mean_deviation(errors, errors.mean()) == pytest.approx(deviation, abs=1e-5)
    ga = create(method, **RESERVOIR, population=3, iterations=1)
    best = ga.ask()[2]
    ga.tell(errors)
    while not ga.done:
        ga.tell(np.ones(len(ga.ask())))
    assert (ga.immigrations, ga.nfev) == (immigrations, 3 + immigrations + 2)
    assert_array_equal(ga.decode(ga.strings)[0], best)


def test_crossover_cuts_at_every_bit_with_the_less_fit_parents_chance():
    strings, fields, masks = np.array([[0, 0], [3, 7]]), np.array([0, 0, 1, 1, 1]), np.array([2, 1, 4, 2, 1])

    def children(chance, cut):
        return cross(strings, np.array([0, 1]), np.array([0.6, 0.8]), fields, masks, np.array([chance, cut])).tolist()

    assert [children(0.7, cut / 4)[0] for cut in range(4)] == [[1, 7], [0, 7], [0, 3], [0, 1]]
    assert children(0.7, 0)[1] == [2, 0]
    assert children(0.9, 0) == strings.tolist()


def test_each_bit_flips_at_its_strings_rate():
    strings = np.zeros((40000, 4), np.int64)
    create("iga", **RESERVOIR, mutation_rate=(0.01, 0.3)).mutate(strings, np.tile([0.01, 0.3], 20000))
    assert (strings < 2 ** np.array(RESERVOIR["bits"])).all()
    assert np.bitwise_count(strings[::2]).sum() / 600000 == pytest.approx(0.01, rel=0.05)
    assert (strings[1::2, 1, None] >> np.arange(9) & 1).mean(axis=0) == pytest.approx([0.3] * 9, abs=0.012)


@pytest.mark.parametrize(("options", "share"), [({}, 0.9), ({"ranked": True}, 0.75)])
def test_roulette_on_one_minus_the_error(options, share):
    start = np.repeat([[0], [1]], 2000, axis=0)
    ga = create("tga", [(0, 1)], population=4000, start=start, crossover_rate=0, mutation_rate=0, **options)
    ga.tell(0.1 + 0.8 * ga.ask()[:, 0])
    assert np.mean(ga.ask() == 0) == pytest.approx(share, abs=0.02)
