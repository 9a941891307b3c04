import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from softgauge.search import create, minimize
from softgauge.search import operators as op
from softgauge.search.breeding import fittest, roulette
from softgauge.search.functions import CAWOA_PROBLEMS, EGA_PROBLEMS, sphere
from softgauge.search.neighbourhood import neighbourhood_search, position_crossover


def started(method="ega", genes=8, objective=sphere, **settings):
    ga = create(method, [(-1, 1)] * genes, **settings)
    ga.tell(objective(ga.ask()))
    return ga


def test_roulette_shares():
    chosen = roulette(np.array([0.0, 5, 0, 3, 2, 0]), np.arange(1000) / 1000)
    assert np.bincount(chosen).tolist() == [0, 500, 0, 300, 200]


def test_parents_outlive_equal_children():
    members, values = fittest(3, np.array([[0.0], [1]]), np.array([1.0, 2]), np.array([[2.0], [3]]), np.array([2.0, 0]))
    assert (members.ravel().tolist(), values.tolist()) == ([3, 0, 1], [0, 1, 2])


def test_fitness_is_the_papers_unless_a_value_is_negative():
    ga = started()
    assert_allclose(ga.fitness, 1 / (1 + ga.values))
    assert started(objective=lambda x: x[:, 0]).fitness.tolist() == list(range(30, 0, -1))


def test_a_ranked_search_does_not_depend_on_units():
    runs = [minimize(lambda x, k=k: k * sphere(x), [(-1, 1)] * 4, "ega", 20, 30, ranked=True).x for k in (1, 1024)]
    assert_array_equal(*runs)


def test_hamming_means():
    assert op.hamming_means(np.array([[1, 2, 3], [1, 2, 3.00004], [1, 5, 6]]), 3).tolist() == [1, 1, 2]


def test_genes_are_compared_to_four_significant_digits():
    rng = np.random.default_rng(0)
    for scale in (0, 1e-200, 1e-7, 0.1, -1, 8.1, 1000, 1e30):
        genes = scale * rng.uniform(0.998, 1.002, (20, 5))
        rounded = np.vectorize(lambda x: f"{x:.3e}")(genes)
        assert_allclose(op.hamming_means(genes, 5), (rounded[:, None] != rounded).sum(axis=(1, 2)) / 19)


def test_crowding_drops_clones_and_the_worst_but_never_the_best():
    ga = started(population=40)
    assert sorted(set(range(40)) - set(op.crowding(ga))) == [18, 19, 37, 38, 39]
    ga.members[[3, 7]] = ga.members[0]
    assert sorted(set(range(40)) - set(op.crowding(ga))) == [3, 7, 37, 38, 39]
    assert len(op.crowding(started(population=200))) == 200 - 26


def test_alpha_crossover():
    shares = [op.alpha_share(t) for t in (0, 0.2, 0.5, 1)]
    assert shares == pytest.approx([0.5, 0.268941, 0.075858, 0.006693], abs=1e-6)
    ga = started()
    ga.progress, ga.members[2, 8:] = 0.2, 0.3
    parents, children = ga.members[[2, 5]], op.alpha_crossover(ga, np.array([2, 5]))
    assert_allclose(children.sum(axis=0), parents.sum(axis=0))
    assert_allclose(children[0, :8], (1 - shares[1]) * parents[0, :8] + shares[1] * parents[1, :8])
    assert_array_equal(children[:, 8:], parents[:, 8:])


def test_one_point_crossover():
    assert op.crossover_chances(np.array([1, 0.75, 0.25, 0])) == pytest.approx([0.6, 0.75, 0.9, 0.9])
    assert op.crossover_chances(np.full(3, 0.1)).tolist() == [0.9] * 3
    ga = started("rg")
    children = op.one_point_crossover(ga, np.tile([0, 29], 2000))[:, :8]
    assert len(children) / 4000 == pytest.approx(0.6, abs=0.03)
    from_best = children[::2] == ga.members[0, :8]
    assert {tuple(row) for row in from_best} == {tuple(np.arange(8) < cut) for cut in range(1, 8)}
    assert (children[::2] + children[1::2] == ga.members[0, :8] + ga.members[29, :8]).all()


def test_super_parents():
    assert not op.single_super_parent(started())[::2].any()
    parents = op.multiple_super_parents(started(population=40, crossovers=5000))
    assert np.bincount(parents[::2]) / 5000 == pytest.approx([0.4, 0.3, 0.2, 0.1], abs=0.02)


def test_gamma_narrows_once_the_spread_changes_steadily():
    assert op.learning_rates(108) == pytest.approx((0.219346, 0.068041), abs=1e-6)
    for spreads in ([3.0] * 5, [0.0] * 5, [16, 8, 4, 2, 1]):
        assert op.gamma_range(spreads) == (0.3, 0.5)
    for spreads in ([3.0] * 4, [1, 1, 1, 1, 2], [1, 0, 1, 0, 1], [np.nan] * 5):
        assert op.gamma_range(spreads) == (0.7, 1)


@pytest.mark.parametrize("swap", [False, True])
def test_mutation_is_normal_with_cauchy_scaled_steps(swap):
    ga = started(genes=108, swap_rates=swap, step_floor=0)
    mutants = op.cauchy_mutation(ga, np.zeros(100, np.int64), gamma=0.5)
    steps = 2 * mutants[:, 108:]
    assert stats.kstest(((mutants[:, :108] - ga.members[0, :108]) / steps).ravel(), "norm").pvalue > 0.01
    assert stats.iqr(np.log(steps)) / 2 == pytest.approx(0.5 * (0.219346 if swap else 0.068041), rel=0.05)
    assert (steps.min(), steps.max()) == pytest.approx((0.1 * np.exp(-3), 1))


def test_genes_do_not_freeze_in_thirty_dimensions():
    problem = CAWOA_PROBLEMS["sphere"].shifted()
    assert np.median([minimize(problem, problem.bounds, "ega", seed=seed).fun for seed in range(5)]) < 10


@pytest.mark.parametrize("method", ["rg", "es", "ec", "em", "ega"])
def test_the_sphere_is_solved_with_the_papers_settings(method):
    problem = EGA_PROBLEMS["sphere"]
    assert minimize(problem, problem.bounds, method, 200, 500).fun < 1e-6


@pytest.mark.parametrize("method", ["rg", "ega", "nsg"])
def test_the_population_keeps_its_size_order_values_and_best(method):
    ga = started(method, iterations=30)
    while not ga.done:
        ga.tell(sphere(ga.ask()))
        assert ga.members.shape == (30, 16)
        assert_array_equal(ga.values, np.sort(sphere(ga.members[:, :8])))
        assert_allclose(ga.values, sphere(ga.members[:, :8]))
        assert ga.values[0] == ga.fun


def test_the_plant_settings_make_1340_evaluations():
    assert minimize(sphere, [(-1, 1)] * 108, "ega", 40, 100, crossovers=3, mutations=2).nfev == 1340


def test_operators_swap():
    settings = (sphere, [(-1, 1)] * 4)
    swapped = minimize(*settings, "es", 20, 20, crossover=op.alpha_crossover, mutation=op.gamma_cauchy_mutation)
    assert_array_equal(swapped.x, minimize(*settings, "ega", 20, 20).x)
    assert minimize(*settings, "ega", 20, 20, mutation=lambda ga, parents: 0 * ga.members[parents]).fun == 0


def test_position_crossover_takes_from_both_parents():
    ga = started("nsg")
    children, (a, b) = position_crossover(ga, np.tile([0, 1], 500))[:, :8], ga.members[:2, :8]
    assert set((children == a).sum(axis=1)) == set(range(1, 8))
    assert (children[::2] + children[1::2] == a + b).all()


@pytest.mark.parametrize(("parent", "moved", "trials"), [(0, 3, 5), (10, 4, 20), (29, 5, 20)])
def test_neighbours_are_distinct_reorderings(parent, moved, trials):
    ga = started("nsg")
    genes, neighbours = ga.members[parent, :8], neighbourhood_search(ga, np.array([parent]))[:, :8]
    changed = ~np.isclose(neighbours, genes)
    assert len(np.unique(neighbours.round(9), axis=0)) == len(neighbours) == trials
    assert changed.any(axis=1).all()
    assert changed.any(axis=0).sum() == moved
    assert_allclose(np.sort(neighbours), np.tile(np.sort(genes), (trials, 1)))


def test_only_the_best_neighbour_of_a_parent_competes():
    ga = started("nsg", crossovers=0, mutations=1, survival=1)
    values = -1 - np.random.default_rng(0).random(len(ga.ask()))
    ga.tell(values)
    assert ga.values[ga.values < 0].tolist() == [values.min()]
