from itertools import pairwise, product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.kernel_ridge import KernelRidge

from softgauge.errors import InputError
from softgauge.models import BackPropagation, KernelELM, LeastSquaresSVM

RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (3000, 2))
X[:2] = [[-1], [1]]
Y = np.clip(0.7 * np.sin(3 * X[:, 0]) * X[:, 1] + 0.2 + 0.1 * RNG.normal(size=3000), -1, 1)
Y[:2] = -1, 1  # so scaling changes nothing


def test_lssvm_meets_its_optimality_conditions():
    model = LeastSquaresSVM(gamma=10, sigma2=1).fit(X[:100], Y[:100])
    assert model.dual_coef_.sum() == pytest.approx(0, abs=1e-9)
    assert_allclose(Y[:100] - model.predict(X[:100]), model.dual_coef_ / 10, atol=1e-9)


def test_kelm_is_kernel_ridge_regression():
    expected = KernelRidge(1 / 20, kernel="rbf", gamma=1 / (2 * 0.5)).fit(X[:100], Y[:100]).predict(X)
    assert_allclose(KernelELM(C=20, sigma2=0.5).fit(X[:100], Y[:100]).predict(X), expected, atol=1e-9)


@pytest.mark.parametrize("machine", [LeastSquaresSVM, KernelELM])
def test_the_grid_is_tuned_on_forward_chained_blocks(machine):
    def chained(settings):
        blocks = pairwise(range(20, 121, 20))
        return sum(np.sum((machine(*settings).fit(X[:a], Y[:a]).predict(X[a:b]) - Y[a:b]) ** 2) for a, b in blocks)

    grid = (1, 5, 50), (0.05, 0.5, 5)
    best = machine(*min(product(*grid), key=chained)).fit(X[:120], Y[:120])
    assert_allclose(machine(*grid).fit(X[:120], Y[:120]).predict(X), best.predict(X))


@pytest.mark.parametrize("machine", [LeastSquaresSVM, KernelELM])
def test_few_centres_still_fit_every_row(machine):
    exact, bounded = (machine(10, 0.5, max_centres=most).fit(X[:600], Y[:600]) for most in (600, 150))
    assert len(bounded.centres_) == 150
    assert_allclose(bounded.predict(X), exact.predict(X), atol=5e-3)
    assert machine(10, 0.5, max_centres=100).fit(X, Y).score(X, Y) > 0.85


def test_back_propagation_learns_a_curve_and_stops_early_on_noise():
    curve = BackPropagation(20, rate=0.3, epochs=150).fit(X[:200], X[:200, 0] ** 2)
    assert curve.score(X[200:], X[200:, 0] ** 2) > 0.9
    assert BackPropagation(patience=5).fit(X[:100], np.random.default_rng(1).normal(size=100)).epochs_ < 30


@pytest.mark.filterwarnings("ignore")
def test_back_propagation_that_diverges_is_refused():
    with pytest.raises(InputError, match="rate"):
        BackPropagation(rate=1e6).fit(X[:100], Y[:100])
