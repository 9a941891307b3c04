"""The time rules, and what the engine does when inputs and results misbehave."""

import copy
import subprocess
import sys

import numpy as np
import pandas as pd
import plants
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plants import HOUR, START
from polars.testing import assert_frame_equal

import softgauge
from softgauge.sensor.tape import Tape, Windows

HISTORY, LABS, TRUTH = plants.plant(1200)
(EARLY, KNOWN), (ROWS, LATER) = plants.cut(HISTORY, LABS, 900)
NUMBER = pl.int_range(pl.len())


def fit(history=EARLY, labs=KNOWN, method="ridge", **options):
    return softgauge.fit(history, labs, target="y", reported="reported", method=method, **options)


@pytest.fixture(scope="module", params=["ridge", "auto"])
def fitted(request):
    return fit(method=request.param)


@pytest.fixture
def fresh(fitted):
    return lambda: copy.deepcopy(fitted)


def error(estimates, truth=TRUTH[900:]):
    return np.sqrt(np.mean((estimates["estimate"].to_numpy() - truth) ** 2))


def width(estimates):
    return (estimates["high"] - estimates["low"]).to_numpy()


@given(
    st.lists(st.tuples(st.integers(1, 25), st.floats(-3, 3)), min_size=1, max_size=30),
    st.integers(0, 4),
    st.integers(1, 4),
)
def test_a_window_is_the_mean_of_the_held_signal(rows, lag, span):
    time, values = np.cumsum([gap for gap, _ in rows]), np.array([[value] for _, value in rows])
    tape, unit = Tape.empty(1, step=10, dated=False), np.zeros(len(rows), np.int64)
    position = tape.append(time, unit, values)
    means = tape.windows(Windows.grid(1, [lag, lag + span]), unit, position)
    for row, now in enumerate(time):
        moments = np.arange(now - (lag + span - 1) * 10, now - (lag - 1) * 10)
        held = values[np.clip(np.searchsorted(time, moments, side="right") - 1, 0, row)]
        assert means[row, 0] == pytest.approx(held.mean(), abs=1e-9)


def test_healthy_rows_are_good_and_close_to_the_truth(fresh):
    estimates = fresh().observe(ROWS, LATER)
    assert estimates.columns == ["time", "target", "estimate", "low", "high", "status", "reason"]
    assert (estimates["status"] == "good").mean() > 0.95
    assert error(estimates) < 0.15
    scored = LATER.join(estimates, on="time")
    assert 0.8 < scored["y"].is_between(scored["low"], scored["high"]).mean() < 0.99


def test_a_result_acts_from_its_report_time_and_not_before(fresh):
    result = LATER.filter(time=START + 904 * HOUR).with_columns(reported=START + 950 * HOUR)
    moved = (fresh().observe(ROWS, result)["estimate"] - fresh().observe(ROWS)["estimate"]).to_numpy()
    assert np.flatnonzero(moved)[0] == 50


def test_a_result_never_informs_the_row_that_it_was_sampled_at(fresh):
    result = LATER.filter(time=START + 904 * HOUR).with_columns(reported="time")
    moved = (fresh().observe(ROWS, result)["estimate"] - fresh().observe(ROWS)["estimate"]).to_numpy()
    assert np.flatnonzero(moved)[0] == 5


def test_a_very_late_result_is_compared_with_its_sample_time(fresh):
    sensor = fresh()
    sensor.observe(ROWS[:280])
    sensor.learn(LATER.filter(pl.col("time") < START + 1000 * HOUR))
    assert error(sensor.observe(ROWS[280:]), TRUTH[1180:]) < 0.2


def test_results_reported_after_the_history_take_no_part_in_fitting():
    pending = LABS.filter(pl.col("time") < START + 900 * HOUR)
    pending = pending.with_columns(reported=pl.when(NUMBER % 9 == 0).then(START + 1000 * HOUR).otherwise("reported"))
    altered = pending.with_columns(pl.col("y") + 3 * (NUMBER % 9 == 0))
    assert_frame_equal(fit(labs=pending).observe(ROWS[:100]), fit(labs=altered).observe(ROWS[:100]), check_exact=True)


def test_a_lab_sheet_handed_in_again_counts_once(fresh):
    sensor = fresh()
    estimates = pl.concat([sensor.observe(ROWS[:100], LABS), sensor.observe(ROWS[100:], LABS)])
    assert_frame_equal(estimates, fresh().observe(ROWS, LATER))


def test_rows_already_learnt_from_get_no_estimate(fresh):
    estimates = fresh().observe(HISTORY, LABS)
    assert estimates[:900]["estimate"].null_count() == 900
    assert set(estimates[:900]["status"]) == {"bad"}
    assert_frame_equal(estimates[900:], fresh().observe(ROWS, LATER))
    assert fresh().observe(EARLY)["estimate"].null_count() == 900


@pytest.mark.parametrize(
    ("reading", "reason"), [(None, "stale: current"), (401.0, "frozen: current"), (1e6, "far out of range: current")]
)
def test_one_failed_input_degrades_the_estimate_and_widens_its_interval(fresh, reading, reason):
    healthy = fresh().observe(ROWS)[150:]
    failed = fresh().observe(ROWS.with_columns(current=pl.when(NUMBER < 100).then("current").otherwise(reading)))[150:]
    assert set(failed["status"]) == {"uncertain"}
    assert failed["reason"].str.starts_with(reason).all()
    assert (width(failed) > 2 * width(healthy)).all()
    assert error(failed, TRUTH[1050:]) < 0.7 * TRUTH.std()  # the flow stands in for it
    assert np.mean((failed["low"].to_numpy() < TRUTH[1050:]) & (TRUTH[1050:] < failed["high"].to_numpy())) > 0.75


@pytest.mark.parametrize(
    ("change", "status", "reason"),
    [
        ({"heat": None}, "uncertain", "missing: heat"),
        ({"heat": 972.0}, "uncertain", "out of range: heat"),
        ({"current": 440.0, "flow": 35.0}, "uncertain", "the inputs together are unlike any state seen in fitting"),
        ({"heat": None, "flow": None, "current": None}, "bad", "missing: current, heat, flow"),
    ],
)
def test_a_fault_is_named_and_the_estimate_goes_on(fresh, change, status, reason):
    rows = ROWS[:9].with_columns(pl.when(NUMBER == 5).then(v).otherwise(k).alias(k) for k, v in change.items())
    estimates = fresh().observe(rows, LATER)
    assert estimates["status", "reason"].row(5) == (status, reason)
    assert estimates["status"].gather([4, 6]).to_list() == ["good", "good"]
    assert np.isfinite(estimates["estimate"].to_numpy()).all()


def test_a_slow_tag_is_neither_missing_nor_frozen():
    slow = HISTORY.with_columns(spare=pl.when(NUMBER % 5 == 1).then("spare"), heat=(pl.col("heat") / 3).round() * 3)
    sensor = fit(slow[:900], inputs="current,heat,spare")
    assert not sensor.observe(slow[900:], LATER)["reason"].str.contains("spare|heat").any()


def test_an_input_that_was_constant_for_long_cannot_blow_up_the_estimate():
    history, labs, truth = plants.plant(10_300, every=20)
    history = history.with_columns(spare=pl.when(NUMBER < 10_100).then(1.0 + 1e-9 * (NUMBER == 17)).otherwise(50.0))
    (early, known), later = plants.cut(history, labs, 10_000)
    assert error(fit(early, known).observe(*later), truth[10_000:]) < 0.3


def test_the_interval_widens_as_the_last_result_ages(fresh):
    estimates = fresh().observe(ROWS)
    assert width(estimates)[-50:].mean() > 1.05 * width(estimates)[:4].mean()
    assert estimates["reason"][-1] == "no recent lab result"


@pytest.mark.parametrize("method", ["ridge", "auto"])
def test_a_passing_bias_is_not_held_once_results_stop(method):
    history, _, truth = plants.plant(1500)
    upset = plants.wander(np.random.default_rng(5), 1500, 0.95)
    upset[1150:1200] = np.linspace(upset[1150], 2.5, 50)
    sensor = fit(history[:1200], plants.sampled(history, truth + upset, every=1, delay=1)[:1200], method)
    assert error(sensor.observe(history[1200:])[100:], truth[1300:]) < 0.8


def test_one_wild_result_does_little_harm(fresh):
    wild = LATER.with_columns(pl.col("y") * pl.when(NUMBER == 20).then(10).otherwise(1))
    assert error(fresh().observe(ROWS, wild)) < 1.3 * error(fresh().observe(ROWS, LATER))


@pytest.mark.parametrize(("where", "factor"), [(0, 1.1), (0, 10), (2, 1.1), (2, 10), (60, 10), (222, 10)])
def test_one_wild_result_in_the_history_does_little_harm(fitted, where, factor):
    wild = KNOWN.with_columns(pl.col("y") * pl.when(where == NUMBER).then(factor).otherwise(1))
    assert error(fit(labs=wild, method=fitted.assessments["y"].method).observe(ROWS, LATER)) < 0.25


def test_a_real_shift_is_followed_and_flagged(fresh):
    estimates = fresh().observe(ROWS, LATER.with_columns(pl.col("y") + 4 * (pl.col("time") >= START + 1000 * HOUR)))
    assert error(estimates[130:], TRUTH[1030:] + 4) < 0.5
    assert estimates[100:150]["reason"].str.contains("drift: results keep falling above").any()


def test_memory_stays_bounded(tmp_path):
    history, labs, _ = plants.plant(9000)
    sensor, sizes = fit(history[:900], labs[:224], memory="10d"), []
    for first in range(900, 9000, 900):
        sensor.observe(history[first : first + 900], labs[first // 4 : first // 4 + 225])
        sizes.append(len(sensor.to_bytes()))
    assert max(sizes) < 1.01 * sizes[1]


def test_a_result_from_beyond_the_memory_is_reported(caplog):
    sensor = fit(memory="2d")
    sensor.observe(ROWS)
    sensor.learn(LATER[:3])
    assert "3 results were not used" in caplog.text


def test_a_new_process_resumes_exactly(fresh, tmp_path):
    sensor = fresh()
    sensor.observe(ROWS[:50], LATER)
    sensor.save(tmp_path / "plant.gauge")
    ROWS[50:].write_parquet(tmp_path / "rows.parquet")
    command = [sys.executable, "-m", "softgauge", "run", "plant.gauge", "rows.parquet", "-o", "out.parquet"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert_frame_equal(pl.read_parquet(tmp_path / "out.parquet"), sensor.observe(ROWS[50:]), check_exact=True)


def test_pandas_in_gives_pandas_out(fresh):
    estimates = fresh().observe(pd.DataFrame(ROWS.to_dict(as_series=False)).set_index("time"))
    assert isinstance(estimates, pd.DataFrame)
    np.testing.assert_allclose(estimates["estimate"], fresh().observe(ROWS)["estimate"])


def test_a_file_without_a_clock_goes_by_its_rows():
    table = HISTORY.join(LABS, on="time", how="left", maintain_order="left").drop("time", "reported")
    sensor = softgauge.fit(table[:900], target="y", method="ridge", lab_delay=3)
    estimates = sensor.observe(table[900:])
    assert estimates["time"].to_list() == list(range(900, 1200))
    np.testing.assert_allclose(estimates["estimate"], fit().observe(ROWS, LATER)["estimate"])


def test_units_keep_their_own_state():
    (history, labs), (rows, later) = plants.cut(*plants.fleet(), 300)
    sensor = fit(history, labs, unit="unit")
    scored = later.join(copy.deepcopy(sensor).observe(rows, later), on=["time", "unit"])
    assert scored.group_by("unit").agg(bias=(pl.col("y") - pl.col("estimate")).mean().abs())["bias"].max() < 0.15

    sensor.learn(later)  # one unit after another: its results wait for its rows, and its rows say that they are late
    first, second = (sensor.observe(rows.filter(unit=name)) for name in ("cell 0", "cell 1"))
    assert not first["reason"].str.contains("late row|no recent").any()
    assert second["reason"][0].startswith("late row")
    assert "no recent" not in second["reason"][-1]
