"""What every method owes its caller."""

import copy
import os
import pickle
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.optimize import Bounds, OptimizeResult

from softgauge.errors import InputError
from softgauge.progress import shown_by
from softgauge.search import METHODS, Optimiser, create, minimize
from softgauge.search.functions import EGA_PROBLEMS, sphere

pytestmark = pytest.mark.filterwarnings("error")
every_method = pytest.mark.parametrize("method", METHODS)
BOWL = EGA_PROBLEMS["sphere"].shifted()
BOX = [(-1, 1)] * 6


def recorded(objective, bounds, method, **settings):
    """The result, and every point that was evaluated."""
    seen = []
    result = minimize(lambda points: seen.append(points) or objective(points), bounds, method, **settings)
    return result, np.concatenate(seen)


def finished(search):
    while not search.done:
        search.tell(BOWL(search.ask()))
    return np.concatenate((search.x, search.history.ravel()))


@every_method
@pytest.mark.parametrize("budget", [1, 30, 31, 777])
def test_a_budget_is_exact_and_the_history_never_rises(method, budget):
    result, seen = recorded(BOWL, BOWL.bounds, method, evaluations=budget, iterations=1)
    assert isinstance(result, OptimizeResult)
    assert result.nfev == len(seen) == result.history[-1, 0] == budget
    assert result.fun == BOWL(result.x) == BOWL(seen).min()
    assert len(result.history) == result.nit + 1
    assert_array_equal(result.history[:, 1], np.minimum.accumulate(BOWL(seen))[result.history[:, 0].astype(int) - 1])


@every_method
def test_bounds_hold_when_the_optimum_is_outside(method):
    low, high = np.array([[-1, 0.1, 3, -1e6, 0, 1e-9, 0], [1, 0.3, 3, -5, 0, 2e-9, 1]])
    _, seen = recorded(lambda x: sphere(x - 50), Bounds(low, high), method, iterations=40)
    assert ((low <= seen) & (seen <= high)).all()


@every_method
@pytest.mark.parametrize("failure", [np.nan, np.inf, -np.inf, np.finfo(float).max])
def test_failed_evaluations_are_survived(method, failure):
    result, seen = recorded(lambda x: np.where(x[:, 0] > -0.5, failure, sphere(x)), BOX, method, iterations=40)
    assert np.isfinite(seen).all()
    assert 0.25 <= result.fun < 2


@every_method
def test_an_objective_that_always_fails_says_so(method):
    result, seen = recorded(lambda x: np.full(len(x), np.nan), BOX, method, iterations=10)
    assert not result.success
    assert result.fun == np.inf
    assert np.isfinite(seen).all()


@every_method
@pytest.mark.parametrize("population", [2, 3, 5])
def test_tiny_populations_and_boxes(method, population):
    for bounds in ([(0, 0)] * 6, BOX if method == "nsg" else BOX[:1]):
        result = minimize(sphere, bounds, method, population, 20)
        assert result.nit == 20
        assert np.isfinite(result.fun)


@pytest.mark.parametrize("method", sorted(set(METHODS) - {"random"}))
@pytest.mark.parametrize("offset", [0, -1000])
def test_beats_random_search_on_a_shifted_function(method, offset):
    def median(name):
        runs = [minimize(lambda x: BOWL(x) + offset, BOWL.bounds, name, seed=s, evaluations=6000) for s in range(5)]
        return np.median([run.fun for run in runs])

    assert median(method) < median("random")


@every_method
def test_a_copy_taken_at_any_moment_carries_on_alike(method):
    search, copies = create(method, BOWL.bounds, iterations=12), []
    for _ in range(7):
        copies.append(copy.deepcopy(search))
        points = search.ask()
        copies.append(pickle.loads(pickle.dumps(search)))
        search.tell(BOWL(points))
    unbroken = finished(search)
    for other in copies:
        assert_array_equal(finished(other), unbroken)
    assert not np.array_equal(finished(create(method, BOWL.bounds, iterations=12, seed=1)), unbroken)


def test_ties_break_alike_in_another_process_with_other_threads():
    script = """
import sys, zlib
from softgauge.search import METHODS, create
trail = 0
for method in METHODS:
    search = create(method, [(-2, 2)] * 6, iterations=15, seed=3)
    while not search.done:
        trail = zlib.crc32(search.ask().tobytes(), trail)
        search.tell(search.ask()[:, 0].round())
"""
    threads = dict.fromkeys(("NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS", "PYTHONHASHSEED"), "4")
    exec(script, here := {})
    command = [sys.executable, "-c", script + "print(trail, 'scipy.optimize' in sys.modules)"]
    there = subprocess.run(command, env=os.environ | threads, capture_output=True, text=True, check=True)
    assert there.stdout.split() == [str(here["trail"]), "False"]


@every_method
def test_an_objective_may_scribble_on_its_points_and_reuse_its_result(method):
    buffer = np.empty(1000)

    def careless(points):
        buffer[: len(points)] = BOWL(points)
        points[:] = np.nan
        return buffer[: len(points)]

    careful = minimize(BOWL, BOWL.bounds, method, iterations=10)
    assert_array_equal(minimize(careless, BOWL.bounds, method, iterations=10).history, careful.history)


@every_method
def test_methods_share_a_starting_population_and_take_a_given_one(method):
    step = 2 / (2**16 - 1)  # of the binary methods' grid
    assert create(method, BOX).ask() == pytest.approx(create("random", BOX).ask(), abs=step)
    start = np.full((2, 6), 0.25)
    points = create(method, BOX, start=start).ask()
    assert len(points) == 30
    assert points[:2] == pytest.approx(start, abs=step)


def test_a_goal_stops_the_search():
    result = minimize(BOWL, BOWL.bounds, "pso", goal=1.0)
    assert result.history[-2, 1] > 1 >= result.fun
    assert result.message == "Reached the goal."


def test_schedules_run_over_a_budget_as_over_iterations():
    by_budget = minimize(BOWL, BOWL.bounds, evaluations=30 + 50 * 40)
    assert_array_equal(by_budget.history, minimize(BOWL, BOWL.bounds, iterations=50).history)


def test_an_earlier_best_point_is_not_overwritten():
    search = create("pso", BOWL.bounds, iterations=20)
    search.tell(BOWL(search.ask()))
    x, value = search.x, search.fun
    finished(search)
    assert BOWL(x) == value > search.fun


def test_progress_is_shown():
    steps = []

    @contextmanager
    def display(description, total):
        yield lambda: steps.append(total)

    with shown_by(display):
        minimize(sphere, BOX, evaluations=500)
    assert steps == [100] * 100


@dataclass(kw_only=True)
class HillClimber(Optimiser):
    step: float = 1.0

    def propose(self):
        return self.x + self.step * (1 - self.progress) * self.rng.standard_normal(self.points.shape)

    def update(self, points, values):
        pass


def test_a_users_own_optimiser_gets_the_same_care():
    result, seen = recorded(BOWL, BOWL.bounds, HillClimber, evaluations=3001, step=2.0)
    assert len(seen) == 3001
    assert np.abs(seen).max() == 5.12
    assert result.fun < 0.1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "cawao"}, "Did you mean 'cawoa'"),
        ({"method": 3}, "subclass of Optimiser"),
        ({"choas": 3}, "Did you mean 'chaos'"),
        ({"method": HillClimber, "stpe": 3}, "Did you mean 'step'"),
        ({"bounds": (0, 1)}, "pair for each coordinate"),
        ({"bounds": [(0, 1), (2,)]}, "array of numbers"),
        ({"bounds": [(0, 1), (1, 0)]}, r"bounds\[1\]"),
        ({"bounds": [(0, None)]}, "finite range"),
        ({"bounds": [(-1e308, 1e308)]}, "finite range"),
        ({"population": 1}, "population"),
        ({"iterations": 2.5}, "iterations"),
        ({"evaluations": 0}, "evaluations"),
        ({"goal": np.nan}, "goal"),
        ({"seed": -1}, "seed"),
        ({"start": np.zeros((31, 6))}, "at most 30 rows"),
        ({"start": np.full(6, 2)}, "outside the bounds"),
        ({"objective": np.sum}, "one value for each row"),
        ({"inertia": "both"}, "inertia"),
        ({"method": "pso", "inertia": "step"}, "inertia"),
        ({"method": "iga", "bits": [7, 9]}, "bits"),
        ({"method": "iga", "bits": 64}, "bits"),
        ({"method": "ega", "mutation": 0.1}, "must be a function"),
        ({"method": "ega", "mating": lambda ga: [0, 30]}, "indices from 0 to 29"),
        ({"method": "ega", "mutation": lambda ga, parents: np.zeros((1, 6))}, "genes, then steps"),
        ({"method": "brkga", "elite": 0.95}, "less than 1"),
        ({"method": "nsg", "bounds": BOX[:5]}, "at least 6"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        minimize(**{"objective": sphere, "bounds": BOX} | arguments)


def test_asking_and_telling_out_of_turn():
    search = create("woa", BOX, iterations=0)
    with pytest.raises(InputError, match="ask"):
        search.tell([1])
    points = search.ask()
    with pytest.raises(InputError):
        search.tell([1])
    search.tell(sphere(points))
    with pytest.raises(InputError, match="over"):
        search.ask()
