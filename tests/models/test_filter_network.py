"""`FilterNetwork` and the `*-nn` methods, as a user meets them."""

import copy
import io
import pickle

import numpy as np
import plants
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import softgauge
from softgauge.errors import InputError
from softgauge.models import FilterNetwork
from softgauge.models.filtering.running import FILTERS
from softgauge.sensor import storage


def process(rows=400, seed=0):
    """Inputs, noisy results and the truth. The noise is 5 for the first output and 0.05 for the second."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (rows, 3))
    truth = np.column_stack([13_000 + 100 * np.tanh(2 * x[:, 0] - x[:, 1]), 93 + x[:, 2] + 0.5 * x[:, 0] ** 2])
    return 950 + 10 * x, truth + rng.normal(0, [5, 0.05], truth.shape), truth


def small(name="msf", **options):
    return FilterNetwork(**{"hidden": 5, "filter": name, "particles": 8, "epochs": 40} | options)


def miss(predicted, truth):
    """The root mean squared error, in units of the noise."""
    return np.sqrt(np.mean(((predicted - truth) / [5, 0.05]) ** 2))


@pytest.mark.parametrize("name", FILTERS)
def test_it_follows_a_drift_that_a_frozen_network_cannot(name):
    x, y, truth = process()
    drift = np.linspace(0, 1, len(y))[:, None] * [100, -1]
    y, truth = y + drift, truth + drift
    y[::7, 0] = y[::5, 1] = np.nan
    followed, frozen = (
        miss(model.fit(x[:200], y[:200]).predict_then_learn(x[200:], y[200:]), truth[200:])
        for model in (small(name, particles=200 if name == "pf" else 8), small(None))
    )
    assert followed < (0.5 if name == "pf" else 0.2) * frozen


@pytest.mark.parametrize("name", FILTERS)
def test_any_split_and_any_save_give_the_same_numbers(name):
    x, y, _ = process(140)
    unbroken = small(name, noise="mixed", process_noise=0.02).fit(x[:60], y[:60])  # eigenvalues are clipped on the way
    resumed = copy.deepcopy(unbroken)
    unbroken.partial_fit(x[60:], y[60:])
    for row in range(60, 100):
        resumed.partial_fit(x[[row]], y[[row]])
    resumed = storage.unpack(io.BytesIO(storage.pack(pickle.loads(pickle.dumps(resumed)))), FilterNetwork, "model")
    resumed.predict_then_learn(x[100:], y[100:])
    assert_array_equal(resumed.predict_interval(x), unbroken.predict_interval(x))


@pytest.mark.parametrize("name", ["ukf", "pf", "msf"])
def test_a_result_does_not_change_its_own_prediction(name):
    x, y, _ = process(100)
    model, other = small(name).fit(x[:60], y[:60]), y.copy()
    other[80] += [10, 0.1]
    first = model.predict(x[60:61])
    one, two = (copy.deepcopy(model).predict_then_learn(x[60:], results[60:]) for results in (y, other))
    assert_allclose(one[:1], first, rtol=1e-13)
    assert_array_equal(one[:21], two[:21])
    assert (one[21] != two[21]).all()


def test_it_can_start_from_a_single_row():
    x, y, truth = process(300)
    by_rows = small("ekf", epochs=10)
    for row in range(60):
        by_rows.partial_fit(x[[row]], y[[row]])
    assert_array_equal(
        by_rows.predict(x), small("ekf", epochs=10).fit(x[:3], y[:3]).partial_fit(x[3:60], y[3:60]).predict(x)
    )
    assert miss(by_rows.predict_then_learn(x[60:], y[60:])[-100:], truth[-100:]) < 2.5


def test_a_target_that_was_constant_is_learnt_once_it_moves():
    x, _, _ = process(200)
    model = small("ukf").fit(x[:100], np.full(100, 7.0))
    predicted = model.predict_then_learn(x[100:], np.where(np.arange(100) < 20, 7.0, 9.0))
    assert_array_equal(predicted[:21], 7.0)
    assert_allclose(predicted[30:], 9.0, atol=0.1)


@pytest.mark.parametrize(("name", "noise"), [("ekf", "gaussian"), ("ukf", "student"), ("msf", "mixed")])
def test_the_noise_is_found_and_intervals_hold_their_share(name, noise):
    x, y, _ = process(1600)
    model = FilterNetwork(filter=name, noise=noise, particles=8).fit(x[:600], y[:600])
    low, high = model.predict_interval(x[600:])
    assert_allclose(((low < y[600:]) & (y[600:] < high)).mean(axis=0), 0.9, atol=0.05)
    scale = 1 if noise == "gaussian" else np.sqrt(2 / np.pi)  # Student's scale is the mean absolute error
    assert_allclose(np.sqrt(model.levels_.noise) * model.target_scaler_.half_range / scale, [5, 0.05], rtol=0.15)
    far_low, far_high = model.predict_interval([[1000, 900, 1000]])
    assert (far_high - far_low > (high - low).mean(axis=0)).all()
    assert model.effective_particles_.shape == (600,)


def test_given_levels_are_kept():
    x, y, _ = process(60)
    model = small(process_noise=1e-5, measurement_noise=1e-3, initial_variance=1e-2).fit(x, y)
    assert_array_equal(model.filter_.drift, 1e-5)
    assert_array_equal(model.filter_.noise, 1e-3)
    assert model.levels_.variance == 1e-2


@pytest.mark.parametrize("noise", ["gaussian", "student", "mixed"])
@pytest.mark.parametrize("name", ["ekf", "msf"])
def test_a_lone_outlier_is_doubted_and_a_lasting_change_is_believed(name, noise):
    x, y, truth = process()
    model = small(name, noise=noise).fit(x[:250], y[:250])
    usual, step = miss(model.predict(x), truth), np.array([200, 2])
    assert miss(copy.deepcopy(model).partial_fit(x[[250]], y[[250]] + 10 * step).predict(x), truth) < 1.2 * usual
    raised = copy.deepcopy(model).predict_then_learn(x[250:], y[250:] + step)
    assert miss(raised[5:], truth[255:] + step) < 2 * usual
    mirror = 2 * truth.mean(axis=0)
    assert miss(model.predict_then_learn(x[250:], mirror - y[250:])[-50:], mirror - truth[-50:]) < 3


@pytest.mark.parametrize("name", ["ukf", "pf", "msf"])
def test_fault_codes_in_the_training_rows_do_little_harm(name):
    x, y, truth = process()
    clean = miss(small(name).fit(x[:300], y[:300]).predict(x[300:]), truth[300:])
    x[40, 0], y[50, 0], y[260, 1] = 1e30, -1e30, 9999
    assert miss(small(name).fit(x[:300], y[:300]).predict(x[300:]), truth[300:]) < 2 * clean


@pytest.mark.parametrize("noise", ["gaussian", "mixed"])
@pytest.mark.parametrize("name", ["ekf", "ukf", "msf"])
def test_it_recovers_from_a_run_of_fault_codes(name, noise):
    x, y, truth = process()
    model = small(name, noise=noise).fit(x[:250], y[:250])
    y[260:265] = -9999
    assert miss(model.predict_then_learn(x[250:], y[250:])[25:], truth[275:]) < 1


def test_heavy_tails_help_under_mixed_noise():
    x, y, truth = process(800)
    y = truth + (y - truth) * np.where(np.random.default_rng(1).random(y.shape) < 0.2, 8, 1)
    gaussian, student = (
        miss(small("ukf", noise=noise).fit(x[:300], y[:300]).predict_then_learn(x[300:], y[300:]), truth[300:])
        for noise in ("gaussian", "student")
    )
    assert student < gaussian


@pytest.mark.parametrize("name", ["ukf", "msf"])
def test_noise_that_grows_is_not_chased(name):
    x, y, truth = process(700)
    model, louder = small(name, noise="mixed").fit(x[:300], y[:300]), truth + 10 * (y - truth)
    assert miss(model.predict_then_learn(x[300:], louder[300:])[-200:], truth[-200:]) < 5
    low, high = model.predict_interval(x)
    assert ((low < louder) & (louder < high)).mean() > 0.6


def test_disturbed_weights_get_the_same_draws_and_recover():
    x, y, truth = process()
    models = [small(name).fit(x[:200], y[:200]) for name in ("ekf", "msf")]
    before = [model.filter_.weights.copy() for model in models]
    for model in models:
        model.filter_.disturb(0.15, seed=1)
    factors = np.vstack([model.filter_.weights / old for model, old in zip(models, before, strict=True)])
    assert np.ptp(factors, axis=0).max() < 1e-12 and 0.1 < abs(factors - 1).max() <= 0.15
    hurt = miss(models[1].predict(x), truth)
    assert miss(models[1].partial_fit(x[200:], y[200:]).predict(x), truth) < 0.5 * hurt


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"filter": "ukff"}, "Did you mean 'ukf'"),
        ({"noise": "cauchy"}, "no noise 'cauchy'"),
        ({"particles": 0}, "particles must be"),
        ({"hidden": 2.5}, "hidden must be"),
        ({"scatter": 2}, "scatter must be"),
        ({"process_noise": -1}, "process_noise must be"),
        ({"hidden": 2000}, "GB of memory"),
        ({"hidden": 10**6, "filter": "ekf"}, "GB of memory"),
        ({"particles": 10**9, "filter": "pf"}, "GB of memory"),
    ],
)
def test_wrong_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        FilterNetwork(**options).fit(*process(30)[:2])


def test_wrong_results_are_refused_and_change_nothing():
    x, y, _ = process(60)
    model = small().fit(x, y)
    before = model.predict(x)
    for wrong in y[:, 0], y[:5], y * np.inf:
        with pytest.raises(InputError):
            model.partial_fit(x, wrong)
    assert_array_equal(model.predict(x), before)
    with pytest.raises(InputError, match="Column 1 of y"):
        small().fit(x, y * [1, np.nan])


def test_a_sensor_on_wide_inputs_keeps_its_network_small_and_loses_little():
    history, labs, truth = plants.plant(800, every=2)
    spare = pl.from_numpy(np.random.default_rng(0).normal(size=(800, 40)))
    early, late = plants.cut(history.hstack(spare), labs, 650)
    ours, ridge = (softgauge.fit(*early, target="y", reported="reported", method=name) for name in ("ekf-nn", "ridge"))
    assert int(ours.assessments["y"].description.split("-")[0].removeprefix("A ")) <= 10
    errors = [np.std(sensor.observe(*late)["estimate"].to_numpy() - truth[650:]) for sensor in (ours, ridge)]
    assert errors[0] < 1.15 * errors[1]


def test_a_unit_that_appears_later_gets_its_own_offset():
    history, labs = plants.fleet(units=2, rows=500, every=2)
    labs = labs.with_columns(pl.col("y") + 5 * (pl.col("unit") == "cell 1"))
    (history, labs), (rows, later) = plants.cut(history, labs, 400)
    first = pl.col("unit") == "cell 0"
    options = {"target": "y", "unit": "unit", "reported": "reported", "method": "ukf-nn"}
    sensor = softgauge.fit(history.filter(first), labs.filter(first), **options)
    both = sensor.observe(rows, later).join(later, on=["time", "unit"]).sort("time").tail(60)
    assert (both["estimate"] - both["y"]).abs().mean() < 0.4


def test_a_sensor_refuses_an_unknown_setting():
    with pytest.raises(InputError, match="Did you mean 'particles'"):
        softgauge.fit(*plants.plant(200)[:2], target="y", method="msf-nn", settings={"particle": 5})
