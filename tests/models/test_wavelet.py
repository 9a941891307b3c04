import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from softgauge.models import WaveletNetwork
from softgauge.models.tiles import in_tiles
from softgauge.models.wavelet_kernels import decode, descend, morlet, population_errors, training_error

RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (300, 4))
Y = np.column_stack([np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2], X[:, 3] ** 2])


def chromosomes(count, hidden):
    points = np.random.default_rng(1).uniform(-1, 1, (count, hidden * 8))
    points[:, -2 * hidden : -hidden] = 1.25 + 0.75 * points[:, -2 * hidden : -hidden]
    return points


def error(genes, X, Y):
    """E, straight from the paper's equations."""
    hidden = len(genes) // 8
    w, v, a, b = np.split(genes, np.cumsum([4 * hidden, 2 * hidden, hidden]))
    outputs = morlet((X @ w.reshape(hidden, 4).T - b) / a) @ v.reshape(2, hidden).T
    return np.sum((outputs - Y) ** 2) / (2 * len(X))


def test_the_wavelet_and_its_slope():
    assert_allclose(morlet(np.array([0.0, 1.0])), [1, -0.1081117], atol=1e-7)
    layers = np.array([[1.0], [1.0], [1.0], [0.0]])  # z = 1, and the target makes the error 1
    descend(layers, np.ones((1, 1)), morlet(np.ones((1, 1))) - 1, 0.0, 1e-3)
    assert layers[-1, 0] / 1e-3 == pytest.approx(-0.9363192, abs=1e-7)


def test_the_searchs_quick_wavelet_is_close_everywhere():
    for z in np.r_[np.linspace(-8, 8, 321), 1e6]:
        tiles = in_tiles(np.array([[z]]), np.array([-1.0]))
        value = np.sqrt(2 * population_errors(np.array([[1.0, 1, 1, 0]]), tiles, 1, 1, 1)[0]) - 1
        assert value == pytest.approx(morlet(z), abs=3e-5)


@pytest.mark.parametrize("hidden", [3, 9, 40])
def test_all_four_gradients_match_central_differences(hidden):
    (genes,) = chromosomes(1, hidden)
    steps = 1e-6 * np.eye(len(genes))
    slopes = np.array([error(genes + h, X[:1], Y[:1]) - error(genes - h, X[:1], Y[:1]) for h in steps]) / 2e-6
    rates = np.repeat([0.01, 0.001], [6 * hidden, 2 * hidden])
    layers = decode(genes, 4, hidden)
    descend(layers, X[:1], Y[:1], 0.01, 0.001)
    assert_allclose(layers, decode(genes - rates * slopes, 4, hidden), rtol=0, atol=1e-9)


def test_a_chromosome_is_w_v_a_b():
    genes = np.arange(1.0, 109)
    layers = decode(genes, 9, 9)
    assert_array_equal(np.concatenate([layers[:9].T.ravel(), layers[9:].ravel()]), genes)
    assert layers.shape == (12, 9)


@pytest.mark.parametrize("rows", [1, 64, 131])
def test_both_error_kernels_match_the_equations(rows):
    points = chromosomes(5, 7)
    expected = [error(genes, X[:rows], Y[:rows]) for genes in points]
    assert_allclose(population_errors(points, in_tiles(X[:rows], Y[:rows]), rows, 4, 7), expected, rtol=3e-4)
    assert training_error(decode(points[0], 4, 7), X[:rows].T.copy(), Y[:rows].T.copy()) == pytest.approx(expected[0])


def test_dilations_keep_away_from_zero():
    assert decode(np.array([1, 1, 1, 1, -0.01, 0, 0, 0]), 1, 2)[-2].tolist() == [-0.05, 0.05]
    layers = np.array([[0.05], [1.0], [0.05], [0.0]])
    descend(layers, np.ones((1, 1)), -np.ones((1, 1)), 0.0, 1e-4)
    assert layers[-2, 0] == 0.05


def test_training_starts_from_the_searchs_best_and_fits_several_targets():
    model = WaveletNetwork(12, iterations=20, epochs=200).fit(X[:200], Y[:200])
    assert model.loss_curve_[0] == pytest.approx(model.history_[-1, 1], rel=1e-3)
    assert model.history_[-1, 1] < model.history_[0, 1]
    assert model.predict(X[200:]).shape == (100, 2) and model.score(X[200:], Y[200:]) > 0.9
    scaled = (model.predict(X[:200]) - Y[:200]) / model.target_scaler_.half_range
    assert np.sum(scaled**2) / 400 == pytest.approx(model.loss_curve_[-1])


def test_a_rate_far_too_high_is_brought_down():
    model = WaveletNetwork(search=None, weight_rate=50, shape_rate=5, epochs=150).fit(X, Y[:, 0])
    curve = model.loss_curve_
    assert curve[1] == curve[0] and (curve[1:] <= 1.04 * curve[:-1]).all() and curve[-1] < curve[0] / 10


def test_training_stops_at_the_goal():
    curve = WaveletNetwork(search=None, goal=0.02).fit(X, Y[:, 0]).loss_curve_
    assert curve[-1] <= 0.02 < curve[-2]


def test_trial_epochs_score_a_candidate_without_changing_it():
    model = WaveletNetwork(population=6, iterations=2, epochs=3, trial_epochs=3).fit(X, Y[:, 0])
    assert model.loss_curve_[0] > model.loss_curve_[-1] == model.history_[-1, 1]
