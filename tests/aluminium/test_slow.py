from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx
from scipy.stats import kurtosis

from softgauge.aluminium import Logbook, OperatorDosing, simulate
from softgauge.aluminium.presets import PRESETS
from softgauge.errors import InputError

CALM = {"moves": False, "spread": 0, "disturbances": False, "operations": False, "noise": "none", "faults": False}


@pytest.fixture(scope="module")
def run():
    return simulate(60, 120, seed=1)


def grid(frame, name):
    return frame[name].to_numpy().reshape(-1, frame["cell"].n_unique()).T


def errors(run, frame, name):
    both = frame.join(run.truth, on=["time", "cell"], suffix="_true")
    return (both[name] - both[f"{name}_true"]).drop_nulls().to_numpy()


def test_a_cell_is_the_same_however_many_cells_and_days_are_run(run):
    small = simulate(3, 40, seed=1)
    for name in ("daily", "lab", "truth"):
        kept = pl.col("cell").is_in(["C001", "C002", "C003"]) & (pl.col("time") <= small.truth["time"].max())
        assert_frame_equal(getattr(run, name).filter(kept), getattr(small, name), rel_tol=1e-12)
    assert not simulate(3, 40, seed=2).truth.equals(small.truth)


def test_threads_change_nothing(monkeypatch):
    shared = simulate(200, 3).truth
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert simulate(200, 3).truth.equals(shared)


def test_every_policy_meets_the_same_disturbances_and_errors():
    one, other = (simulate(3, 40, dosing=name) for name in ("constant", "eager"))
    same = [
        "impurity",
        "cooling",
        "line_current",
        "anode_effects",
        "anode_changes",
        "set_voltage",
        "excess_alf3_target",
    ]
    assert one.truth[same].equals(other.truth[same])
    assert errors(one, one.lab, "excess_alf3") == approx(errors(other, other.lab, "excess_alf3"))
    assert not one.truth["excess_alf3"].equals(other.truth["excess_alf3"])


def test_a_policy_sees_exactly_what_was_known():
    seen = []

    def policy(book):
        seen.append((book.frames(), book.lab.latest("excess_alf3"), book.lab["excess_alf3"].copy()))
        assert book.daily["temperature"].shape == (2, book.day)
        assert not book.daily["temperature"].flags.writeable
        return [40, 60]

    run = simulate(2, 12, dosing=policy)
    assert grid(run.daily, "alf3_dose").tolist() == [[40] * 12, [60] * 12]
    for day, ((daily, lab), latest, results) in enumerate(seen):
        now = run.daily["time"][0] + timedelta(days=day - 1)
        known = run.lab.filter(pl.col("reported") <= now)
        assert daily.equals(run.daily.filter(pl.col("time") <= now))
        assert lab.equals(known)
        assert np.isfinite(results).sum() == known["excess_alf3"].count()
        last = known.filter(cell="C001")["excess_alf3"].drop_nulls().last()
        assert latest[0] == last if last else np.isnan(latest[0])


def test_the_report_shows_only_ratios_that_had_come_back(run):
    results = run.lab.drop_nulls("molecular_ratio").select("reported", "cell", "molecular_ratio").sort("reported")
    both = run.daily.join_asof(results, left_on="time", right_on="reported", by="cell", check_sortedness=False)
    assert both["last_molecular_ratio"].equals(both["molecular_ratio"])
    hours = (run.lab["reported"] - run.lab["time"]).dt.total_minutes() / 60
    assert 4 <= hours.min() < hours.max() <= 24


def test_tomorrow_is_stamped_before_its_day_and_reported_after_it(run):
    both = run.tomorrow.with_columns(pl.col("time") + timedelta(days=1)).join(run.lab, on=["time", "cell"])
    assert len(both) == run.lab["energy"].count()
    assert both["energy"].equals(both["energy_right"])
    assert both["reported"].equals(both["reported_right"])


def test_efficiency_can_be_forecast_but_is_no_identity(run):
    both = run.lab.join(run.daily, on=["time", "cell"]).drop_nulls(["current_efficiency", "metal_tapped"])
    assert abs(both.select(pl.corr("current_efficiency", "metal_tapped")).item()) < 0.1
    true = grid(run.truth, "current_efficiency")
    true = true - true.mean(axis=1, keepdims=True)
    assert 0.6 < np.corrcoef(true[:, 1:].ravel(), true[:, :-1].ravel())[0, 1] < 0.95
    assert true.std() > 1.2 * np.median(np.abs(errors(run, run.lab, "current_efficiency"))) / 0.6745


def test_noise_gaps_and_gross_errors(run):
    error = errors(run, run.daily, "temperature")
    assert 1 - len(error) / len(run.daily) == approx(0.03, abs=0.007)
    assert np.mean(np.abs(error) > 8) == approx(0.01, abs=0.004)
    assert error[np.abs(error) < 8].std() == approx(2, rel=0.05)
    assert run.lab["excess_alf3"].count() / len(run.daily) == approx(0.5 * 0.97, abs=0.01)
    assert np.median(np.abs(errors(run, run.lab, "excess_alf3"))) / 0.6745 == approx(0.4, rel=0.07)
    assert not run.truth.null_count().sum_horizontal().item()


@pytest.mark.parametrize(("noise", "low", "high"), [("gaussian", -0.5, 0.5), ("mixed", 5, 20)])
def test_tails(noise, low, high):
    run = simulate(40, 50, noise=noise, faults=False)
    assert low < kurtosis(errors(run, run.daily, "temperature")) < high


def test_normal_running_is_plausible_and_metal_is_conserved(run):
    ranges = {"temperature": (950, 980), "superheat": (4, 15), "ledge": (3, 20), "distance": (3.5, 5)}
    ranges |= {"current_efficiency": (90, 96), "energy": (12300, 14200), "molecular_ratio": (2.1, 2.6)}
    for name, (low, high) in ranges.items():
        assert low < run.truth[name].quantile(0.002) < run.truth[name].quantile(0.998) < high, name
    gained = np.cumsum(grid(run.truth, "metal_made") - grid(run.truth, "metal_tapped"), axis=1)
    assert grid(run.truth, "metal_level") == approx(22 + gained / (0.155 * 400 * 23))
    assert run.truth["anode_changes"].mean() == approx(24 / 30)
    assert 0.02 < run.truth["anode_effects"].mean() < 0.3


def test_cells_differ_by_the_spread():
    def scatter(spread):
        return grid(simulate(30, 20, dosing="constant", **CALM | {"spread": spread}).truth, "excess_alf3")[:, -1].std()

    assert scatter(0) < 1e-9
    assert scatter(2) == approx(2 * scatter(1), rel=0.15)
    assert scatter(1) > 0.2


def test_operators_move_set_points_that_are_not_given(run):
    assert (np.diff(grid(run.daily, "set_voltage")) != 0).mean() == approx(1 / 30, rel=0.25)
    assert (run.daily["set_voltage"] - 4.047).abs().max() == approx(0.05, abs=0.001)
    later = np.where(np.arange(120) < 60, np.nan, 4.0)[None]
    held = simulate(2, 120, seed=1, set_points={"voltage": later, "metal_level": [20, 24]}).daily
    assert grid(held, "set_voltage")[:, :60] == approx(grid(run.daily, "set_voltage")[:2, :60])
    assert (grid(held, "set_voltage")[:, 60:] == 4).all()
    assert (grid(held, "set_metal_level") == [[20], [24]]).all()
    assert grid(held, "set_bath_level") == approx(grid(run.daily, "set_bath_level")[:2])


def test_set_points_act_with_the_right_sign():
    plan = {"metal_level": [22, 25, 22, 22], "bath_level": [18, 18, 21, 18], "excess_alf3": [10, 10, 10, 12]}
    usual, metal, bath, acid = simulate(4, 60, dosing="trailing", set_points=plan, **CALM).truth.tail(4).to_dicts()
    assert metal["metal_level"] == approx(25, abs=0.05)
    assert bath["bath_level"] == approx(21, abs=0.5)
    assert metal["superheat"] < usual["superheat"] < bath["superheat"]
    assert metal["noise"] < usual["noise"]
    assert acid["excess_alf3"] == approx(12, abs=0.6)


def test_scenarios_start_a_quarter_of_the_way_in():
    def change(scenario, name):
        return grid(simulate(2, 40, scenario=scenario, dosing="constant", **CALM).truth, name)

    assert change("new-alumina", "impurity")[0] == approx([1] * 10 + [1.4] * 30)
    assert change("current-change", "line_current")[1] == approx([400] * 10 + [412] * 30)
    assert (change("blocked-feeder", "alf3_dose") == 0).tolist() == [[10 <= d < 17 for d in range(40)], [False] * 40]


def test_an_ageing_cell_needs_more_and_makes_less():
    truth = simulate(1, 365, dosing="constant", ageing=True, **CALM).truth
    assert truth["excess_alf3"][-1] < 9.5
    assert truth["current_efficiency"][-1] < 93.3


@pytest.mark.parametrize("dose", [-5, 1e9])
def test_reckless_dosing_stays_within_the_equations(dose):
    truth = simulate(10, 150, scenario="new-alumina", dosing=lambda book: dose).truth
    assert 0 <= truth["excess_alf3"].min() < truth["excess_alf3"].max() < 20
    assert 0 <= truth["alf3_dose"].min() <= truth["alf3_dose"].max() < 200


def test_a_design_of_ones_own():
    design = replace(PRESETS["400kA"], current=500, efficiency=95)
    assert simulate(1, 5, preset=design, **CALM).truth["metal_made"][-1] == approx(8.0537 * 500 * 0.95, rel=1e-4)
    with pytest.raises(InputError, match="kA"):
        replace(design, current=500_000)


def test_a_frozen_cell_is_a_failure():
    with pytest.raises(InputError, match="froze"):
        simulate(10, 200, dosing=lambda book: 0, set_points={"voltage": 3.85, "metal_level": 28, "bath_level": 14})


def test_the_operators_rule():
    book = Logbook(cells=4, days=2, base_dose=48.0)
    book.set_points = {"excess_alf3": np.full(4, 10.0)}
    assert OperatorDosing()(book) == approx(48)
    for day, temperature in enumerate(([966, 970, np.nan, 900], [966, 974, 972, 900])):
        book.daily.enter(day, dict.fromkeys(book.DAILY, np.full(4, 80.0)) | {"temperature": np.array(temperature)})
    book.lab.enter(0, dict.fromkeys(book.LAB, np.array([10.4, 8.7, np.nan, 12])))
    assert OperatorDosing()(book) == approx([48, 1.4 * 48, 1.2 * 48, 0])
    assert OperatorDosing(trailing_days=4)(book)[0] == approx(64)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cells": 0}, "cells must be"),
        ({"days": 2.5}, "whole number"),
        ({"cells": 10_000, "days": 10_000}, "With 10000 cells"),
        ({"seed": -1}, "seed"),
        ({"scenario": "new_alumina"}, "'new-alumina'"),
        ({"dosing": "operater"}, "'operator'"),
        ({"dosing": OperatorDosing}, r"OperatorDosing\(\)"),
        ({"preset": "300kA"}, "kA"),
        ({"noise": "loud"}, "gaussian"),
        ({"spread": np.nan}, "spread"),
        ({"set_points": {"volts": 4}}, "'voltage'"),
        ({"set_points": {"voltage": 4047}}, "3.85 to 4.25 V"),
        ({"set_points": {"voltage": [4, 4, 4]}}, "one for each cell"),
        ({"dosing": lambda book: [1, 2, 3]}, "each of the 2 cells"),
        ({"dosing": lambda book: None}, "finite"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(InputError, match=message):
        simulate(**{"cells": 2, "days": 3} | options)
