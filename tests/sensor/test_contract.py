"""What every method must do, shown on a small fleet with gaps, a new unit, and results that come out of order."""

import copy
from functools import cache

import numpy as np
import plants
import polars as pl
import pytest
from plants import HOUR, START
from polars.testing import assert_frame_equal

import softgauge
from softgauge.sensor.methods import all_methods

# Every kind of method, with each searched model under its paper's optimiser.
SEARCHED = {"iga-esn", "ega-wnn", "cawoa-elm"}
METHODS = [name for name in all_methods() if name in SEARCHED or not name.endswith(("-esn", "-wnn", "-elm"))]
pytestmark = pytest.mark.parametrize("method", METHODS)


def events():
    history, labs = plants.fleet(rows=300)
    number = pl.int_range(pl.len())
    history = history.filter(number % 41 != 7).with_columns(heat=pl.when(number % 23 != 5).then("heat"))
    labs = labs.with_columns(time=pl.col("time") + HOUR / 3, reported=pl.col("reported") + (number % 5 == 0) * 9 * HOUR)
    present = (pl.col("unit") != "cell 2") | (pl.col("time") >= START + 275 * HOUR)
    return plants.cut(history.filter(present), labs.filter(present), 270)


def fit(method, history, labs):
    settings = {"evaluations": 60} if method in SEARCHED else {}
    options = {"unit": "unit", "reported": "reported", "method": method, "settings": settings}
    return softgauge.fit(history, labs, target=["y", "z"] if method.endswith(("-nn", "ridge")) else "y", **options)


@cache
def fitted(method):
    return fit(method, *events()[0])


def fresh(method):
    return copy.deepcopy(fitted(method))


def test_it_finds_the_signal(method):
    found = fitted(method).assessments["y"]
    assert found.rmse < min(comparison.rmse for comparison in found.comparisons)
    estimates = fresh(method).observe(*events()[1])
    assert estimates.select(((pl.col("low") < pl.col("estimate")) & (pl.col("estimate") < pl.col("high"))).all()).item()
    assert np.isfinite(estimates["low", "high"].to_numpy()).all()


def test_the_same_seed_gives_the_same_file(method):
    assert fit(method, *events()[0]).to_bytes() == fresh(method).to_bytes()


def test_a_batch_equals_row_by_row_with_results_handed_in_as_reported(method):
    rows, labs = events()[1]
    sensor, estimates = fresh(method), []
    for row in rows.iter_slices(1):
        due = pl.col("reported") <= row["time"][0]
        if not labs.filter(due).is_empty():
            sensor.learn(labs.filter(due).reverse())
        labs = labs.filter(~due)
        estimates.append(sensor.observe(row))
    assert_frame_equal(pl.concat(estimates), fresh(method).observe(*events()[1]), rel_tol=1e-7)


def test_saving_with_results_pending_changes_nothing(method, tmp_path):
    rows, labs = events()[1]
    unbroken, saved = fresh(method), fresh(method)
    for sensor in unbroken, saved:
        sensor.observe(rows[:31], labs)
    saved.save(tmp_path / "plant.gauge")
    resumed = softgauge.load(tmp_path / "plant.gauge")
    assert_frame_equal(resumed.observe(rows[31:]), unbroken.observe(rows[31:]), check_exact=True)


def test_the_future_never_changes_the_past(method):
    rows, labs = events()[1]
    middle = START + 285 * HOUR
    other_rows = rows.with_columns(pl.col("current") + 30 * (pl.col("time") > middle))
    other_labs = labs.with_columns(pl.col("y") + 2 * (pl.col("reported") > middle))
    one, other = fresh(method).observe(rows, labs), fresh(method).observe(other_rows, other_labs)
    assert_frame_equal(one.filter(pl.col("time") <= middle), other.filter(pl.col("time") <= middle), check_exact=True)
    assert (one["estimate"] - other["estimate"]).abs().max() > 0.1


def test_it_keeps_learning(method):
    rows, labs = events()[1]
    usual, raised = fresh(method).observe(rows, labs), fresh(method).observe(rows, labs.with_columns(pl.col("y") + 0.5))
    assert (raised["estimate"] - usual["estimate"]).filter(usual["target"] == "y").tail(9).mean() > 0.01


def test_amperes_or_kiloamperes_make_no_difference(method):
    (history, labs), (rows, later) = events()
    amperes = pl.col("current") * 1000
    estimates = fit(method, history.with_columns(amperes), labs).observe(rows.with_columns(amperes), later)
    assert_frame_equal(estimates, fresh(method).observe(rows, later), rel_tol=1e-4)
