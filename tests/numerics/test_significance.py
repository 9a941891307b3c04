import numpy as np
import pytest
from scipy import stats

from softgauge.errors import InputError
from softgauge.numerics.significance import friedman, holm, nemenyi, rank_sum, signed_rank

pytestmark = pytest.mark.filterwarnings("error")
ALIKE = np.arange(10)[:, None] + np.arange(4)


def test_ten_wins_out_of_ten():
    assert signed_rank(np.zeros(10), np.arange(1, 11)) == pytest.approx(0.001953, abs=1e-6)
    assert signed_rank(np.zeros(10), np.ones(10)) == pytest.approx(0.001953, abs=1e-6)


def test_rank_sum_of_separate_samples():
    assert rank_sum([1, 2, 3, 4], [5, 6, 7, 8]) == pytest.approx(2 / 70)


def test_ten_folds_ranking_four_models_alike():
    result = friedman(ALIKE)
    assert (result.statistic, result.p) == pytest.approx((30, 1.38e-6), rel=1e-3)
    assert result.mean_ranks.tolist() == [1, 2, 3, 4]


def test_friedman_corrects_for_ties_and_takes_two_methods():
    scores = np.random.default_rng(0).integers(3, size=(12, 4))
    assert friedman(scores)[:2] == pytest.approx(tuple(stats.friedmanchisquare(*scores.T)))
    assert friedman(ALIKE[:, :2]).statistic == 10


@pytest.mark.parametrize(("k", "q"), list(enumerate([1.960, 2.344, 2.569, 2.728, 2.850, 2.948, 3.031], 2)))
def test_critical_difference(k, q):
    found = nemenyi(np.tile(np.arange(k), (10, 1))).critical_difference
    assert found / np.sqrt(k * (k + 1) / 60) == pytest.approx(q, abs=1e-3)


def test_nemenyi_p_agrees_with_its_critical_difference():
    difference, p, ranks = nemenyi(ALIKE)
    assert np.array_equal(p < 0.05, np.abs(ranks[:, None] - ranks) > difference)
    assert p[0, 3] < 0.05 < p[0, 1]


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.9, 0.8]).tolist() == [1, 1]
    assert holm([]).size == 0


def test_identical_columns_do_not_differ():
    same = np.ones((6, 3))
    assert signed_rank(*same.T[:2]) == rank_sum(*same.T[:2]) == friedman(same).p == 1
    assert (nemenyi(same).p == 1).all()
    assert signed_rank([1], [2]) == 1


def test_a_failed_run_ranks_last():
    assert friedman([[np.nan, 1], [np.nan, 2]]).mean_ranks.tolist() == [2, 1]
    assert signed_rank([np.nan] * 6, [1, 2, 3, 4, 5, np.nan]) == pytest.approx(2 / 32)


@pytest.mark.parametrize(
    "call",
    [
        lambda: signed_rank([1], [1, 2]),
        lambda: rank_sum([], [1]),
        lambda: friedman([[1], [2]]),
        lambda: nemenyi(ALIKE, alpha=5),
        lambda: holm([np.nan]),
    ],
)
def test_bad_input(call):
    with pytest.raises(InputError):
        call()
