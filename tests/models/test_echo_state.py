import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge

from softgauge.errors import InputError
from softgauge.models import EchoStateNetwork
from softgauge.models.echo_state import BITS, SEARCHED
from softgauge.models.echo_training import Record
from softgauge.models.reservoir import Reservoir
from softgauge.search import create


def lagged(rows, seed=0, noise=0.02):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (rows, 2))
    return X, 3 + np.roll(X[:, 0], 2) + 0.5 * np.roll(X[:, 1], 1) + noise * rng.normal(size=rows)


def sparse(y, every):
    return np.where(np.arange(len(y)) % every == 0, y, np.nan)


X, Y = lagged(500)


def states_of(model, X):
    return model.reservoir_.run(model.input_scaler_.scale(X)).astype(float)


def test_the_papers_coding():
    search = create("iga", list(SEARCHED.values()), bits=BITS)
    strings = np.array([[0, 0, 0, 0], [127, 511, 127, 127], [0b1000010, 0b100001010, 0b0101101, 0b0101111]])
    points = search.decode(strings)
    points[:, 1] = points[:, 1].round()
    assert_allclose(points, [[0.1, 50, 0.01, 0.1], [0.99, 300, 1, 1], [0.56252, 180, 0.36079, 0.43307]], atol=1e-5)


@pytest.mark.parametrize("rows", [200, 3000])
def test_without_ridge_a_linear_function_of_the_states_is_fitted_exactly(rows):
    X, y = lagged(rows)
    model = EchoStateNetwork(50, ridge=0)
    target = states_of(model.fit(X, y), X) @ np.random.default_rng(0).normal(size=50) + 2
    assert_allclose(model.fit(X, target).predict(X, starts=[0]), target, rtol=0, atol=1e-8)


@pytest.mark.parametrize(
    ("rows", "every", "tolerance"), [(60, 1, 1e-9), (500, 3, 1e-9), (6000, 1, 1e-4), (6000, 40, 1e-4)]
)
def test_the_readout_is_ridge_regression_on_the_labelled_rows_after_the_washout(rows, every, tolerance):
    X, y = lagged(rows + 20)
    labs = sparse(y[:rows], every)
    model = EchoStateNetwork(80, ridge=0.01).fit(X[:rows], labs)
    states, used = states_of(model, X), np.flatnonzero(~np.isnan(labs) & (np.arange(rows) >= 10))
    expected = Ridge(0.01).fit(states[used], y[used]).predict(states[rows:])
    assert_allclose(model.predict(X[rows:]), expected, atol=tolerance)


@pytest.mark.parametrize("ridge", [1e-7, 1.0])
def test_single_precision_is_used_only_where_the_ridge_allows(ridge):
    """Weak inputs make the states nearly collinear."""
    X, y = lagged(2100)
    model = EchoStateNetwork(80, spectral_radius=0.3, input_scale=0.1, ridge=ridge).fit(X[:2000], y[:2000])
    states = states_of(model, X)
    expected = Ridge(ridge, solver="svd").fit(states[10:2000], y[10:2000]).predict(states[2000:])
    assert_allclose(model.predict(X[2000:]), expected, atol=2e-4)


def test_a_long_record_gives_the_same_bits_on_one_thread(monkeypatch):
    X, y = lagged(25_000)
    shared = EchoStateNetwork(40).fit(X, y)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert_array_equal(EchoStateNetwork(40).fit(X, y).readout_, shared.readout_)


def test_learns_a_dead_time_from_sparse_results():
    model = EchoStateNetwork(100, spectral_radius=0.6).fit(X[:400], sparse(Y[:400], 5))
    assert model.score(X[400:], sparse(Y[400:], 2)) > 0.95


def test_the_chosen_ridge_saves_a_fit_to_few_noisy_results():
    X, y = lagged(1500, noise=0.7)
    chosen, tiny = (EchoStateNetwork(ridge=r).fit(X[:1000], sparse(y[:1000], 8)) for r in (None, 1e-4))
    assert chosen.score(X[1000:], y[1000:]) > 0.15 > tiny.score(X[1000:], y[1000:])


def test_sequences_are_independent():
    halves = np.r_[250:500, 0:250]
    model, swapped = (EchoStateNetwork(50).fit(X[rows], Y[rows], starts=[250]) for rows in (slice(None), halves))
    assert_allclose(model.readout_, swapped.readout_, atol=1e-7)
    assert_array_equal(model.predict(X, starts=[100])[100:], model.predict(X[100:], starts=[0]))


def test_validation_is_the_end_of_each_sequence():
    rows = np.arange(40)
    record = Record(X[:40], sparse(Y[:40], 2), rows % 20 == 0, 4, 0.25, None, False)
    assert record.validation_rows.tolist() == [16, 18, 36, 38]
    assert record.fitting_rows.tolist() == [4, 6, 8, 10, 12, 14, 24, 26, 28, 30, 32, 34]
    lone = Record(X[:40], sparse(Y[:40], 5), rows % 5 == 0, 4, 0.25, None, False)
    assert lone.validation_rows.tolist() == [30, 35] and len(lone.fitting_rows) == 6


@pytest.mark.parametrize("mode", ["free", "assay", "teacher"])
def test_feedback_follows_the_papers_equation(mode):
    model = EchoStateNetwork(30, feedback=0.5, feedback_mode=mode).fit(X[:400], Y[:400])
    labs = Y[400:].copy() if mode == "teacher" else sparse(Y[400:], 4)
    labs[8] = 100  # is clipped
    weights, x, fed, expected = model.reservoir_, np.zeros(30), 0.0, []
    for row, (u, lab) in enumerate(zip(model.input_scaler_.scale(X), np.r_[Y[:400], labs], strict=True)):
        x = np.tanh(weights.input_weights @ np.append(u, np.clip(fed, -1.5, 1.5)) + weights.recurrent_weights @ x)
        expected.append(np.append(x, 1) @ model.readout_)
        own = row >= 400 and (mode == "free" or np.isnan(lab))
        fed = expected[-1] if own else model.target_scaler_.scale(lab)
    assert_allclose(model.predict(X[400:], labs), model.target_scaler_.unscale(np.array(expected[400:])), atol=1e-4)


def test_a_result_reaches_only_later_rows_and_never_in_free_mode():
    model, other = EchoStateNetwork(30, feedback=0.5).fit(X[:400], Y[:400]), Y[400:] + (np.arange(100) >= 50)
    assert_array_equal(model.predict(X[400:], other), model.predict(X[400:]))
    model.set_params(feedback_mode="assay")
    assert np.flatnonzero(model.predict(X[400:], other) != model.predict(X[400:], Y[400:]))[0] == 51


@pytest.mark.parametrize("mode", ["free", "assay", "teacher"])
def test_validation_has_the_feedback_that_predictions_will_have(mode):
    target, reservoir = (
        sparse(Y[:200] - 3, 1 if mode == "teacher" else 2) / 2,
        Reservoir.draw(2, 30, seed=0, feedback=0.5),
    )
    record = Record(X[:200], target, np.arange(200) == 0, 0, 0.25, mode, False)
    response = record.respond(reservoir)
    readout, first = response.fitting.weights(0.01), record.fitting_rows[-1] + 1
    known = target[first:] * (np.nan if mode == "free" else 1)
    start = reservoir.run(record.inputs[:first])[-1]
    outputs = reservoir.run_closed(X[first:200], known, readout, start, target[first - 1])[0]
    assert record.rmse(response, readout) == pytest.approx(np.sqrt(np.nanmean((outputs - target[first:]) ** 2)))


def test_the_search_delivers_the_reservoir_that_it_scored():
    model = EchoStateNetwork(search="iga", population=10, iterations=6, ridge=1e-2).fit(X[:300], Y[:300])
    assert all(low <= model.settings_[name] <= high for name, (low, high) in SEARCHED.items())
    assert model.history_[-1, 1] < model.history_[0, 1]
    states, target = states_of(model, X[:300]), model.target_scaler_.scale(Y[:300])
    errors = Ridge(1e-2).fit(states[10:228], target[10:228]).predict(states[228:]) - target[228:]
    assert model.history_[-1, 1] == pytest.approx(np.sqrt(np.mean(errors**2)), rel=0.02)
    assert model.score(X[300:], Y[300:]) > 0.99


def test_repeated_candidates_are_not_counted():
    clones = {"mutation_rate": 1e-9, "crossover_rate": 0}
    model = EchoStateNetwork(search="tga", population=6, iterations=5, search_options=clones).fit(X[:60], Y[:60])
    assert model.n_evaluations_ == 6 and model.history_[:, 0].tolist() == [6] * 6


def test_mistakes_are_explained():
    with pytest.raises(InputError, match="at least 2"):
        EchoStateNetwork().fit(X, sparse(Y, 1000))
    with pytest.raises(InputError, match="from 0 to 499"):
        EchoStateNetwork().fit(X, Y, starts=[500])
    with pytest.raises(InputError, match="Did you mean 'assay'"):
        EchoStateNetwork(feedback_mode="asay").fit(X, Y)
    model = EchoStateNetwork(20, feedback=0.1, feedback_mode="teacher").fit(X, Y)
    with pytest.raises(InputError, match="needs y on every row"):
        model.predict(X)
    with pytest.raises(InputError, match="state"):
        model.advance(X, Y, state=np.zeros(3))
