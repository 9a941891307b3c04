import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from softgauge.numerics.linalg import LeastSquares, safest_ridge, spectral_radius


def table(rows, features):
    values = np.random.default_rng(0).normal(1, 1, (rows, features + 2))
    values[:, -2] = 1
    return values


@pytest.mark.parametrize("rows", [8, 20, 21, 100])
@pytest.mark.parametrize("condense", [False, True])
def test_every_route_gives_ridge_regression(rows, condense):
    values = table(rows, 20)
    first, rest = LeastSquares((values[:5],)), LeastSquares((values[5:],))
    problem = (LeastSquares(products=first.gram) if condense else first) + rest
    reference = Ridge(0.3).fit(values[:, :-2], values[:, -1])
    weights = np.append(reference.coef_, reference.intercept_)
    assert_allclose(problem.weights(0.3), weights, atol=1e-9)
    assert_allclose(problem.path(np.array([9, 0.3]))[1], weights, atol=1e-9)
    assert problem.rmse(weights) == pytest.approx(np.std(values[:, :-1] @ weights - values[:, -1]))
    assert problem.spread == pytest.approx(rows * values[:, :-2].var(axis=0).mean())


@pytest.mark.parametrize("ridge", [0, 1e-30])
def test_copies_of_a_column_share_its_weight(ridge):
    values = table(50, 3)
    values[:, 1], values[:, -1] = values[:, 0], 4 * values[:, 0] + 1
    assert_allclose(LeastSquares(products=values.T @ values).weights(ridge), [2, 2, 0, 1], atol=1e-9)


def test_a_weak_ridge_must_win_by_more_on_few_rows():
    ridges, errors = np.array([100, 1, 0.01]), [2.0, 1.01, 1.0]
    assert safest_ridge(ridges, errors, 10) == 1 and safest_ridge(ridges, errors, 10_000) == 0.01


def test_spectral_radius_of_awkward_matrices():
    assert spectral_radius(np.zeros((20, 20))) == 0
    assert spectral_radius(3 * np.roll(np.eye(40), 1, axis=0)) == pytest.approx(3)  # forty of one modulus
    assert spectral_radius(np.array([[0, -2.0], [2, 0]])) == pytest.approx(2)
