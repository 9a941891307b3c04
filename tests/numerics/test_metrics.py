import numpy as np
import pytest

from softgauge.errors import InputError
from softgauge.numerics.metrics import indices, rmse, summary


def test_indices_of_a_worked_case():
    expected = {"max_error": 2, "min_error": 0, "mean_error": 1, "sse": 5, "mse": 5 / 3, "rmse": (5 / 3) ** 0.5}
    expected |= {"mae": 1, "mre": 50, "r": np.nan}
    assert indices([1, 2, 4], [2, 2, 2]) == pytest.approx(expected, nan_ok=True)
    assert indices([1, 2, 3], [1, 3, 2])["r"] == pytest.approx(0.5)


def test_rows_without_an_actual_value_are_skipped_but_a_missing_prediction_shows():
    assert rmse([1, np.nan, 3], [2, 99, 4]) == 1
    assert np.isnan(list(indices([1, 2, 3], [1, np.nan, 3]).values())).all()


def test_relative_error_skips_zeros_and_ignores_sign():
    assert indices([0, -2], [1, -1])["mre"] == 50
    assert np.isnan(indices([0], [1])["mre"])


def test_a_column_does_not_broadcast_against_a_row():
    assert rmse([[1], [2]], [1, 2]) == 0


@pytest.mark.parametrize(("actual", "predicted"), [([1, 2], [1]), ([], []), ([np.nan], [1])])
def test_nothing_to_score_is_refused(actual, predicted):
    with pytest.raises(InputError):
        indices(actual, predicted)


def test_summary_of_runs():
    expected = {"best": 0, "worst": 1, "mean": 0.25, "sd": 0.5, "rmse": 0.5, "success_rate": 75}
    assert summary([0, 0, 1e-9, 1]) == pytest.approx(expected)
    assert summary([1e-200, 3e-200])["sd"] / 1e-200 == pytest.approx(2**0.5)
    assert summary([0, 0])["sd"] == 0
    assert np.isnan(summary([1])["sd"])
    assert summary([5, 6], optimum=5)["success_rate"] == 50
