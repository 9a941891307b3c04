from dataclasses import replace

import numpy as np
import pytest

from softgauge.errors import InputError
from softgauge.papers.bench import Bench
from softgauge.papers.studies import entrants
from softgauge.papers.studies.contest import Contest
from softgauge.papers.studies.functions import FunctionStudy, best_at
from softgauge.papers.studies.splits import Sheet
from softgauge.search import minimize
from softgauge.search.functions import EGA_PROBLEMS

ROWS = np.arange(780.0)
RAMP = Sheet(ROWS[:, None], 2 * ROWS + 1)


def test_reductions_are_remembered_and_all_runs_has_none():
    benches = [Bench(effort) for effort in ("quick", "full", "all-runs")]
    assert [bench.count("Runs", 100, quick=3, full=25) for bench in benches] == [3, 25, 100]
    assert [bench.reductions for bench in benches[1:]] == [["Runs: 25 in place of the paper's 100."], []]


def test_a_failed_job_stops_the_study_and_is_named():
    with pytest.raises(InputError, match="Dividing failed at second: ZeroDivisionError"):
        Bench().run(divmod, {"first": (1, 1), "second": (1, 0)}, "Dividing")


@pytest.mark.parametrize(("size", "tested", "sizes"), [(773, 73 / 773, (700, 73)), (150, 1 / 3, (100, 50))])
def test_windows_have_the_papers_sizes_and_span_the_record(size, tested, sizes):
    first, _, last = RAMP.windows(size, tested, 3, seed=5)
    assert (len(first.train), len(first.test), first.seed, last.seed) == (*sizes, 5, 7)
    assert first.train.max() < first.test.min()
    assert (first.x[0, 0], last.x[-1, 0]) == (0, 779)


@pytest.mark.parametrize("shuffled", [False, True])
def test_ten_folds_test_every_row_once(shuffled):
    folds = RAMP.folds(10, 0, shuffled)
    assert {(len(fold.train), len(fold.test), len({*fold.train, *fold.test})) for fold in folds} == {(702, 78, 780)}
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(780))
    assert (np.ptp(folds[0].test) > 77) == shuffled


def test_chained_folds_train_on_earlier_rows_only():
    assert all(fold.train.max() + 1 == fold.test.min() for fold in RAMP.chained(10, 0))


def test_baselines_on_a_ramp():
    rivals = {"recursive": entrants.recursive_linear, **entrants.BASELINES}
    contest = Contest.run(Bench(), RAMP.windows(30, 1 / 3, 2, 0), rivals, {}, "")
    assert contest.means("mae") == pytest.approx({"recursive": 0, "linear": 0, "last result": 2, "mean": 30}, abs=1e-8)


@pytest.mark.parametrize("entrant", [entrants.recursive_linear, *entrants.BASELINES.values()])
def test_no_baseline_sees_the_result_that_it_predicts(entrant):
    split = RAMP.folds(10, 0)[0]
    for row in (0, 40):
        altered = replace(split, y=np.where((row <= ROWS) & (ROWS < 78), -1e3, split.y))
        assert np.array_equal(entrant(split).predictions[: row + 1], entrant(altered).predictions[: row + 1])


def test_a_curve_never_credits_a_value_before_it_was_found():
    history = np.array([[10, 5.0], [20, 3.0], [35, 1.0]])
    assert best_at(history, np.array([0, 19, 20, 34, 35])).tolist() == [5, 5, 3, 3, 1]


def test_function_runs_are_those_of_minimize_at_equal_evaluations():
    sphere, methods = EGA_PROBLEMS["sphere"], {name: {"method": name} for name in ("cawoa", "nsg")}
    study = FunctionStudy.run(Bench(seed=3), {"f": sphere}, methods, population=10, iterations=9, runs=2, paired=True)
    for method in methods:
        for place, problem in (("centred", sphere), ("shifted", sphere.shifted(4))):
            expected = minimize(problem, sphere.bounds, method, 10, seed=4, evaluations=100).fun
            assert study.outcomes[place]["f"][method].finals[1] == expected
