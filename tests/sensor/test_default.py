"""What `auto` promises, on made-up plants. The contract of every method is in test_contract.py."""

import copy

import numpy as np
import plants
import polars as pl
import pytest
from plants import HOUR, START
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

import softgauge
from softgauge.errors import InputError
from softgauge.sensor.engine import Engine

OPTIONS = {"target": "y", "reported": "reported"}


def rms(errors):
    return np.sqrt(np.mean(np.square(np.asarray(errors))))


def made_up(response, rows=900, inputs=3, every=5, noise=0.1, memory=0.8):
    rng = np.random.default_rng(1)
    x = [plants.wander(rng, rows, memory) for _ in range(inputs)]
    history = pl.DataFrame({"time": plants.clock(rows)} | {f"x{j}": column for j, column in enumerate(x)})
    truth = response(x)
    return history, plants.sampled(history, truth + noise * rng.normal(size=rows), every), truth


def later_errors(history, labs, truth, row, **options):
    before, after = plants.cut(history, labs, row)
    sensor = softgauge.fit(*before, **OPTIONS, **options)
    return sensor.observe(*after)["estimate"].to_numpy() - truth[row:], sensor


@pytest.fixture(scope="module")
def estimate():
    """The estimates from hour 600 on, given a change to the lab sheet. The lab's noise is 0.2, its period 4 hours."""
    before, (history, labs) = plants.cut(*plants.plant()[:2], 600)
    sensor = softgauge.fit(*before, **OPTIONS)
    return lambda **changes: copy.deepcopy(sensor).observe(history, labs.with_columns(**changes))["estimate"].to_numpy()


@pytest.mark.parametrize("size", [3, -1e6])
def test_one_wild_result_does_little_harm(estimate, size):
    wild = estimate(y=pl.col("y") + size * (pl.col("time") == START + 700 * HOUR))
    assert np.abs(wild - estimate()).max() < 0.1


def test_a_shift_is_doubted_at_first_and_followed_once_a_second_result_agrees(estimate):
    moved = (estimate(y=pl.col("y") + 5 * (pl.col("time") >= START + 700 * HOUR)) - estimate()) / 5
    assert np.abs(moved[:107]).max() < 0.03
    np.testing.assert_allclose(moved[107:], 1, atol=0.2)


def test_a_shift_too_small_to_be_wild_is_followed_in_time(estimate):
    moved = (estimate(y=pl.col("y") + 0.4 * (pl.col("time") >= START + 700 * HOUR)) - estimate()) / 0.4
    assert moved[180:].mean() > 0.6


def test_results_out_of_order_do_nearly_as_well(estimate):
    shuffled = estimate(reported=pl.col("reported") + pl.duration(hours=pl.int_range(pl.len()) % 3 * 10))
    assert 0 < rms(shuffled - estimate()) < 0.03


def test_long_dead_times_and_lags_are_found_for_each_input():
    def response(x):
        return lfilter([0] * 25 + [1], [1], x[0]) - 0.7 * lfilter([0] * 6 + [0.2], [1, -0.8], x[1])

    errors, sensor = later_errors(*made_up(response, rows=1200), 1000)
    first, second, idle = sorted(sensor.assessments["y"].effects, key=lambda effect: effect.input)
    assert rms(errors) < 0.12
    assert (first.gain, second.gain, idle.gain) == pytest.approx((1, -0.7, 0), abs=0.1)
    assert (first.dead_time, first.lag, second.dead_time, second.lag) == pytest.approx((25, 0, 6, 4.5), abs=1.1)


def test_curves_and_interactions_are_learnt_among_junk_inputs():
    history, labs, truth = made_up(lambda x: np.sin(2 * x[0]) + 0.5 * x[0] * x[1], inputs=12, every=3)
    assert np.median(np.abs(later_errors(history, labs, truth, 700)[0])) < 0.1  # a straight line's is about 0.6


def test_drift_is_told_apart_from_a_slow_input():
    drift = np.cumsum(np.random.default_rng(2).normal(size=900)) * 0.05
    errors, sensor = later_errors(*made_up(lambda x: x[0] + drift, memory=0.97), 700, method="gp")
    assert sensor.assessments["y"].effects[0].gain == pytest.approx(1, abs=0.1)
    assert rms(errors) < 0.2  # the drift moves by about 0.12 before a result can show it


def test_a_prompt_analyser_is_followed_where_the_inputs_are_too_rich_to_learn():
    rng = np.random.default_rng(0)
    x = np.column_stack([gaussian_filter1d(rng.normal(size=1500), 12) for _ in range(8)]) * 4
    truth = np.sin(x @ rng.normal(size=(8, 20))).sum(axis=1)
    history = pl.DataFrame(x).with_columns(time=plants.clock(1500))
    errors, _ = later_errors(history, plants.sampled(history, truth, every=1, delay=1), truth, 1200, method="gp")
    assert rms(errors) < rms(np.diff(truth[1199:]))


def test_a_fleet_with_one_result_a_unit_is_fitted():
    history, labs = plants.fleet(units=20, rows=30, every=30)
    sensor = softgauge.fit(history, labs.drop("z"), unit="unit", **OPTIONS)
    assert np.isfinite(sensor.observe(history.with_columns(pl.col("time") + 30 * HOUR))["low"].to_numpy()).all()


def test_a_weekend_is_learnt_from_the_calendar():
    weekend = (plants.clock(1400).dt.weekday() >= 6).to_numpy()
    assert rms(later_errors(*made_up(lambda x: x[0] - weekend, rows=1400, every=11), 1100, method="gp")[0]) < 0.1


def test_a_unit_with_no_results_borrows_from_the_fleet():
    history, labs = plants.fleet(units=4, rows=240)
    before, after = plants.cut(history, labs.drop("z").filter(pl.col("unit") != "cell 1"), 160)
    estimates = softgauge.fit(*before, unit="unit", **OPTIONS).observe(*after)
    bare, served = (estimates.filter(unit=unit) for unit in ("cell 1", "cell 2"))
    truth = plants.plant(240, seed=1)[2][160:] + 1
    errors = bare["estimate"].to_numpy() - truth
    assert errors.std() < 0.2
    assert abs(errors.mean() - (5 / 3 - 1)) < 0.3  # it is given the others' mean offset
    assert ((bare["low"].to_numpy() < truth) & (truth < bare["high"].to_numpy())).mean() > 0.9
    assert (bare["high"] - bare["low"]).mean() > 2 * (served["high"] - served["low"]).mean()


@pytest.mark.parametrize("response", [lambda x: x[0], lambda x: 1.0 * (x[0] > 1)])
def test_results_without_noise_give_finite_close_estimates(response):
    errors, _ = later_errors(*made_up(response, rows=300, every=2, noise=0), 200)
    assert np.median(np.abs(errors)) < 0.05


def test_passing_over_old_rows_in_fitting_changes_nothing_even_for_a_late_result(monkeypatch):
    history, labs = plants.fleet(units=2, rows=400, every=7)
    before, (rows, later) = plants.cut(history.filter((pl.col("unit") == "cell 0") | (pl.col("heat") > 958)), labs, 350)
    late = labs[45:46].with_columns(time=START + 321 * HOUR, reported=START + 351 * HOUR)

    def outcome():
        sensor = softgauge.fit(*before, unit="unit", memory="30h", **OPTIONS)
        estimates = sensor.observe(rows, pl.concat([late, later]))["estimate", "low"].to_numpy()
        return np.append(estimates, sensor.assessments["y"].unaided_rmse)

    quick, observe = outcome(), Engine.observe
    monkeypatch.setattr(Engine, "observe", lambda engine, readings, needed=None: observe(engine, readings))
    np.testing.assert_allclose(quick, outcome(), rtol=1e-9)


def test_it_has_no_settings():
    with pytest.raises(InputError, match="no setting 'depth'"):
        softgauge.fit(*plants.plant(200)[:2], **OPTIONS, settings={"depth": 3})
