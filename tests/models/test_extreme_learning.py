import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.linear_model import Ridge

from softgauge.models import ExtremeLearningMachine
from softgauge.models.extreme_fitness import Fitness


def record(rows, width):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (rows, width))
    return X, np.sin(2 * X[:, 0]) * X[:, 1] + 0.05 * rng.normal(size=rows)


def activations(model, X):
    return expit(model.input_scaler_.scale(X) @ model.input_weights_.T + model.biases_)


def validation_error(hidden, y, split, ridge):
    estimates = Ridge(ridge, solver="svd").fit(hidden[:split], y[:split]).predict(hidden[split:])
    return np.sqrt(np.mean((estimates - y[split:]) ** 2))


@pytest.mark.parametrize("rows", [12, 200])
def test_without_ridge_the_output_is_the_least_squares_solution_of_least_norm(rows):
    X, y = record(rows, 5)
    model = ExtremeLearningMachine(search=None, ridge=0).fit(X, y)
    hidden, target = activations(model, X), model.target_scaler_.scale(y)
    assert_allclose(hidden.T @ (model.predict(X) - y), 0, atol=1e-9)
    expected = np.linalg.pinv(hidden - hidden.mean(axis=0), rtol=1e-12) @ (target - target.mean())
    assert_allclose(model.readout_[:-1], expected, atol=1e-7)


@pytest.mark.parametrize(
    ("rows", "width", "hidden", "ridge"),
    [(700, 9, 20, 1e-6), (3000, 20, 50, 1e-3), (31, 3, 5, 0.1), (200, 2, 20, 1e-8), (200, 4, 10, 0)],
)
def test_fitness_is_the_validation_error(rows, width, hidden, ridge):
    """The case of two inputs is too ill-conditioned for float32, and so are the candidates near the origin."""
    (X, y), split = record(rows, width), rows * 3 // 4
    points = np.random.default_rng(1).uniform(-1, 1, (8, hidden * (width + 1))) * np.geomspace(1, 0.03, 8)[:, None]
    layers = [expit(X @ genes[:-hidden].reshape(hidden, width).T + genes[-hidden:]) for genes in points]
    expected = [validation_error(layer, y, split, ridge) for layer in layers]
    fitness = Fitness(X, y, split, ridge)
    assert_allclose([fitness(points), fitness(points)], [expected] * 2, rtol=2e-3)


def test_the_search_delivers_what_it_scored_refitted_on_all_rows():
    X, y = record(600, 4)
    model = ExtremeLearningMachine(iterations=30).fit(X[:400], y[:400])
    hidden, target = activations(model, X), model.target_scaler_.scale(y[:400])
    assert model.n_evaluations_ == 30 + 30 * (30 + 10)
    assert np.abs(model.input_weights_).max() <= 1 and model.history_[-1, 1] < model.history_[0, 1]
    assert model.history_[-1, 1] == pytest.approx(validation_error(hidden[:400], target, 200, model.ridge_), rel=2e-3)
    assert_allclose(model.predict(X), Ridge(model.ridge_).fit(hidden[:400], y[:400]).predict(hidden), atol=1e-6)
    assert model.score(X[400:], y[400:]) > 0.9


def test_a_search_uses_at_most_half_as_many_units_as_fitting_rows():
    assert len(ExtremeLearningMachine(iterations=1).fit(*record(20, 4)).biases_) == 5


def test_a_search_shared_between_threads_gives_the_same_bits(monkeypatch):
    X, y = record(3000, 10)
    shared = ExtremeLearningMachine(iterations=2).fit(X, y)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert_array_equal(ExtremeLearningMachine(iterations=2).fit(X, y).history_, shared.history_)
