import numpy as np
import plants
import polars as pl
import pytest
from plants import HOUR, START

import softgauge
from softgauge.sensor.formula import find_formula
from softgauge.sensor.holdout import Record
from softgauge.sensor.verdict import compare, with_baselines


def assess(history, labs, method="ridge", **options):
    return softgauge.fit(history, labs, target="y", reported="reported", method=method, **options).assessments["y"]


@pytest.mark.parametrize("memory", [0, 0.9, 1], ids=["noise", "wandering", "random walk"])
def test_unrelated_inputs_are_seldom_called_useful(memory):
    useful = 0
    for seed in range(20):
        rng = np.random.default_rng(100 + seed)
        history = plants.plant(600, seed)[0].with_columns(spare=rng.normal(size=600).cumsum())
        values = rng.normal(size=600).cumsum() if memory == 1 else plants.wander(rng, 600, memory)
        useful += assess(history, plants.sampled(history, values)).verdict == "useful"
    assert useful <= 1


@pytest.mark.parametrize("method", ["ridge", "pls", "auto"])
def test_a_lagged_signal_is_useful_and_its_gains_and_dead_times_are_recovered(method):
    found = assess(*plants.plant(1600)[:2], method)
    assert found.verdict == "useful"
    current, heat, *others = found.effects
    assert (current.input, current.dead_time, heat.input, heat.dead_time) == ("current", 3, "heat", 0)
    assert (current.gain, heat.gain) == pytest.approx((0.1, -0.5), rel=0.1)
    assert max(effect.swing for effect in others) < 0.1 * current.swing


def test_a_slipped_decimal_point_does_not_decide_the_verdict():
    history, labs, _ = plants.plant()
    labs[200, "y"] *= 10
    sensor = softgauge.fit(history, labs, target="y", reported="reported", method="ridge")
    assert sensor.verdict == {"y": "useful"}
    assert "left out of the errors" in sensor.notes[-1]


def test_baselines_know_only_what_was_reported():
    times = [START + hour * HOUR for hour in range(5)]
    results = pl.DataFrame({"time": times, "target": "y", "value": [1.0, 3, 8, 2, 5]})
    record = Record.of(pl.DataFrame({"time": times}), results.with_columns(reported=pl.col("time") + 2 * HOUR))
    baselines = with_baselines(record.results, split=0)
    np.testing.assert_allclose(baselines["last result"], [np.nan, np.nan, 1, 3, 8])
    np.testing.assert_allclose(baselines["mean"], [np.nan, np.nan, 1, 2, 4])


def test_the_comparison_allows_for_autocorrelation():
    rng = np.random.default_rng(0)
    pairs = [compare("", plants.wander(rng, 1000, 0.9), plants.wander(rng, 1000, 0.9)) for _ in range(300)]
    assert 0.84 < np.mean([pair.low < 1 < pair.high for pair in pairs]) < 0.96


def pot_report(rows=300):
    rng = np.random.default_rng(0)
    columns = {"volts": (4.1, 0.03, 3), "amps": (400, 1, 1), "metal": (3000, 90, 0), "heat": (960, 3, 1)}
    return {name: rng.normal(mean, sd, rows).round(digits) for name, (mean, sd, digits) in columns.items()}


def formula_of(value, columns):
    return find_formula("y", value, list(columns), np.column_stack(list(columns.values())))


def test_energy_per_tonne_is_a_formula():
    report = pot_report()
    energy = (24000 * report["volts"] * report["amps"] / report["metal"]).round()
    history = pl.DataFrame({"time": plants.clock(300), **report})
    found = assess(history, plants.sampled(history, energy, every=1))
    assert (found.verdict, found.formula.inputs) == ("formula", ["volts", "amps", "metal"])
    assert found.formula.text == "y = 24000 × volts × amps / metal"


def test_slips_and_gaps_do_not_hide_a_formula():
    report = pot_report()
    value = report["metal"] - report["heat"]
    report["metal"][::50] *= 10
    report["heat"][7::30] = np.nan
    value[3::60] = 0
    assert formula_of(value, report).text == "y = metal - heat"


def test_a_removal_rate_gives_the_effluent_away():
    rng = np.random.default_rng(0)
    influent, effluent = rng.uniform(200, 600, 300).round(), rng.uniform(40, 150, 300).round()
    columns = pot_report() | {"influent": influent, "removal": (100 * (1 - effluent / influent)).round(1)}
    assert formula_of(effluent, columns).text == "y = 0.01 × influent × (100 - removal)"


def test_bod_in_a_daily_table_is_not_a_live_input():
    history, labs, _ = plants.plant(200, every=1)
    table = history.join(labs, on="time").with_columns(BOD5=pl.col("y") / 2, body=pl.col("spare") ** 2)
    sensor = softgauge.fit(table, target="y", reported="reported", method="ridge")
    assert list(sensor.dropped) == ["BOD5"]
    assert "cannot be told from live ones" in sensor.notes[-1]


def test_an_input_that_is_the_target_rounded_is_a_formula():
    report = pot_report()
    value = np.random.default_rng(1).uniform(0, 150, 300)
    assert formula_of(value, report | {"co2": (value * 0.00046).round(2)}).inputs == ["co2"]


@pytest.mark.parametrize("noise", [0.02, 0.3, 30])
def test_a_close_fit_is_not_a_formula(noise):
    report = pot_report()
    value = 0.3 * (report["heat"] - 960) + 20 * (report["volts"] - 4) + np.random.default_rng(1).normal(0, noise, 300)
    assert formula_of(value, report) is None


def test_a_column_that_comes_from_the_lab_is_not_a_live_input():
    history, labs, _ = plants.plant(every=12)
    table = history.join(labs.with_columns(bod=pl.col("y") / 2 + np.sin(np.arange(75))), on="time", how="left")
    sensor = softgauge.fit(table, target="y", reported="reported", method="ridge")
    assert "bod" in sensor.dropped
    assert sensor.inputs == ["current", "heat", "flow", "spare"]


def test_the_units_that_need_attention_come_first():
    history, labs = plants.fleet(units=4)
    noisy = pl.col("y") + (pl.col("unit") == "cell 2") * np.random.default_rng(0).normal(size=labs.height)
    assert assess(history, labs.with_columns(noisy), unit="unit").units["unit"][0] == "cell 2"
