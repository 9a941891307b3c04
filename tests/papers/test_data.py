from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from softgauge.advice.history import History
from softgauge.errors import InputError
from softgauge.papers.data import pot_report
from softgauge.papers.data.dosing_log import DosingLog
from softgauge.papers.data.records import Files, Records, recognise
from softgauge.papers.data.water import water_quality

WATER = water_quality(120).drop("reported")
COD = {"COD": ("chemical oxygen demand",)}


def test_water_follows_its_causes_and_its_seed():
    rows = water_quality()
    assert str(rows["time"][-1]) == "2018-06-18 18:00:00"
    assert rows.equals(water_quality()) and not rows.equals(water_quality(seed=1))
    assert rows["pH"].is_between(6.5, 9).all() and rows["COD"].is_between(5, 50).all()
    assert rows.select(pl.corr("COD", "total_phosphorus")).item() > 0.6


def test_the_formula_gives_the_simulated_targets_and_takes_no_part_in_a_forecast():
    report = pot_report.simulated(100, seed=0)
    split = report.sheet(100).folds(4, 0)[-1]
    assert pot_report.formula(report)["formula"](split).predictions == pytest.approx(split.y[split.test], rel=3e-3)
    assert pot_report.formula(pot_report.forecasting(report)) == {}


def test_a_forecast_pairs_each_result_with_the_row_before():
    records = Records.read(Files(WATER), COD, {})
    now, ahead = records.sheet(1), records.ahead().sheet(1)
    assert np.array_equal(ahead.x, now.x[:-1]) and np.array_equal(ahead.y, now.y[1:])
    assert records.ahead().labs["reported"].equals(records.labs["reported"][1:])


def test_a_gap_holds_the_last_value_unless_splines_are_asked_for():
    readings = WATER.select("time", x=pl.int_range(120).cast(float).replace(50, None))
    records = Records(readings, WATER.select("time", reported="time", y="COD"), [])
    assert (records.sheet(1).x[50, 0], records.sheet(1, spline=True).x[50, 0]) == (49, pytest.approx(50))


def test_ordinary_names_are_recognised():
    columns = ["Series Current (A)", "cell_voltage", "出铝量", "noise"]
    assert recognise(pot_report.NINE, columns) == dict(
        zip(("line_current", "voltage", "metal_output"), columns, strict=False)
    )
    records = Records.read(Files(WATER.rename({"COD": "Chemical Oxygen Demand (mg/L)"})), COD, {"pH": ()})
    assert (records.targets, records.inputs) == (["Chemical Oxygen Demand (mg/L)"], ["pH"])


def test_a_file_without_a_clock_keeps_its_order():
    assert np.array_equal(Records.read(Files(WATER.drop("time")), COD, {}).sheet(1).y, WATER["COD"])


def test_of_a_fleet_the_unit_with_most_results_is_used():
    fleet = pl.concat([WATER[:50].with_columns(site=pl.lit("a")), WATER.with_columns(site=pl.lit("b"))])
    records = Records.read(Files(fleet, reading={"unit": "site"}), COD, {})
    assert len(records.sheet(1)) == 120 and "uses b" in records.notes[-1]


def test_unclear_files_get_a_message_that_says_what_to_name():
    with pytest.raises(InputError, match=r"Name it with --target.*ammonia_nitrogen"):
        Records.read(Files(WATER.rename({"COD": "y"})), COD, {})
    with pytest.raises(InputError, match="need 200 samples"):
        Records.read(Files(WATER), COD, {}).sheet(200)
    with pytest.raises(InputError, match="AlF3 doses with --target"):
        DosingLog.read(Files(WATER))
    with pytest.raises(InputError, match="needs the bath temperature"):
        DosingLog.read(Files(WATER, targets=["COD"]))


def test_later_days_of_dosing_do_not_change_what_a_map_is_taught_or_shown():
    log = DosingLog.simulated(90, seed=0)
    columns = {
        name: np.where(np.arange(days.shape[1]) >= 75, 1.01 * days, days) for name, days in log.history.columns.items()
    }
    before, after = (
        each.later_days(2, 0)[0] for each in (log, replace(log, history=History(columns, log.history.waits)))
    )
    assert before.train.max() < 60 <= before.test.min() and np.array_equal(before.train, after.train)
    assert np.array_equal(before.x[:75], after.x[:75], equal_nan=True)
    inputs = [k for k, key in enumerate(log.adviser.columns) if key in log.adviser.expert.inputs]
    assert np.array_equal(before.x[75, inputs], after.x[75, inputs]) and before.y[75] != after.y[75]
