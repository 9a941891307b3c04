"""How the 400 kA cell answers known experiments. Single values are allowed 20%."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from pytest import approx

from softgauge.aluminium import simulate
from softgauge.aluminium.physics.cell import SUPERHEAT
from softgauge.aluminium.plant.chance import Chance
from softgauge.aluminium.plant.pot import STEPS_A_DAY, Pot
from softgauge.aluminium.presets import PRESETS

PLAIN = {"moves": False, "spread": 0, "operations": False, "faults": False}
REFERENCE = {"temperature": 965, "excess_alf3": 10, "superheat": SUPERHEAT, "ledge": 8, "current_efficiency": 93.5}


def about(value):
    return approx(value, rel=0.2)


def response(days, dosing="constant", **options):
    truth = simulate(1, days, dosing=dosing, disturbances=False, noise="none", **PLAIN, **options).truth
    return {name: truth[name].to_numpy() - value for name, value in REFERENCE.items()}


@pytest.mark.parametrize(("preset", "efficiency"), [("400kA", 0), ("170kA", -1)])
def test_the_reference_does_not_drift(preset, efficiency):
    change = response(30, preset=preset)
    assert change.pop("current_efficiency") == approx(efficiency, abs=1e-6)
    assert np.abs(list(change.values())).max() < 1e-6


def test_one_extra_dose_acts_after_days():
    change = response(20, lambda book: book.base_dose + 50 * (book.day == 0))
    x = change["excess_alf3"]
    assert [x[0], x.max(), x[19]] == about([0.10, 0.33, 0.13])
    assert x.argmax() + 1 in (4, 5)
    assert change["temperature"].min() == about(-1.1)


def test_a_week_without_alf3():
    change = response(7, lambda book: 0)
    assert [change[name][-1] for name in ("excess_alf3", "temperature", "current_efficiency")] == about(
        [-2, 5.5, -0.46]
    )


def test_a_fifth_more_alf3():
    assert response(90, lambda book: 1.2 * book.base_dose)["excess_alf3"][[9, 29, 89]] == about([0.55, 1.12, 1.38])


def test_fifty_millivolts_more():
    change = response(2, set_points={"voltage": 4.097})
    assert [change[name][-1] for name in REFERENCE] == about([3.7, -0.53, 0.72, -0.86, -0.19])


def quiet_pot(days):
    return Pot(
        PRESETS["400kA"], Chance(0, range(1, 2), days * STEPS_A_DAY), spread=0, disturbances=False, operations=False
    )


def test_stopping_the_feed_brings_an_anode_effect():
    pot = quiet_pot(1)
    pot.course.shot_mass[:140] = 0
    course = pot.run()
    during = np.flatnonzero(course.anode_effect)
    assert during[0] / 6 == about(22)
    assert 6 <= len(during) <= 18
    assert ((course.voltage[during] >= 20) & (course.voltage[during] <= 35)).all()
    assert (course.feed_rate[during] == 3).all()
    assert not course.current_efficiency[during].any()
    assert course.temperature[during[-1]] > course.temperature[during[0]] + 3
    assert 2.1 < course.alumina[-1] < 2.9


def test_demand_feeding_cycle():
    pot = quiet_pot(10)
    # The expected values include the heat that new anodes draw, but not the current that they shed.
    pot.course.anode_change[:: 30 * 360], pot.cell.mean_cold_anodes, pot.cell.positions = 1, 8 / 30, np.inf
    course = pot.run()[2 * STEPS_A_DAY :]
    assert 8 * 1440 / (np.diff(course.feed_rate) > 0).sum() == about(105)
    assert course.alumina.mean() == approx(2.48, abs=0.05)
    assert course.sludge.mean() == about(230)
    for name, low, high, digits in (("alumina", 2.1, 2.9, 1), ("voltage", 4, 4.09, 2), ("temperature", 962, 968, 0)):
        assert low <= course[name].min().round(digits) < course[name].max().round(digits) <= high
        assert np.ptp(course[name]) > 0.75 * (high - low)


@cache
def closed_loop(dosing, scenario):
    """Figures of 180-day runs, averaged over five seeds of eight cells. A new lot is judged from its arrival."""
    x, t = pl.col("excess_alf3"), pl.col("temperature")
    figures = {
        "rms": (x - 10).pow(2).mean().sqrt(),
        "temperature": t.std(),
        "correlation": pl.corr(t, x),
        "slope": pl.cov(t, x) / x.var(),
        "dose": pl.col("alf3_dose").std(),
    }
    runs = (simulate(8, 180, seed, scenario, dosing, **PLAIN).truth for seed in range(5))
    cells = pl.concat(run.slice(8 * 45 * (scenario != "steady")).group_by("cell").agg(**figures) for run in runs)
    return cells.drop("cell").mean().row(0, named=True)


def test_temperature_and_acidity_move_in_opposition():
    figures = closed_loop("operator", "steady")
    assert 2.5 < figures["temperature"] < 3.2
    assert -0.98 < figures["correlation"] < -0.92
    assert -6.4 < figures["slope"] < -5


@pytest.mark.parametrize(
    ("scenario", "dosing", "low", "high"),
    [
        ("steady", "constant", 0.42, 0.74),
        ("steady", "operator", 0.40, 0.58),
        ("steady", "eager", 0.60, 0.73),
        ("new-alumina", "constant", 1.4, 2.2),
        ("new-alumina", "operator", 0.8, 1.1),
        ("new-alumina", "eager", 0.7, 0.8),
    ],
)
def test_error_of_each_operator(scenario, dosing, low, high):
    assert low < closed_loop(dosing, scenario)["rms"] < high


def test_eagerness_costs_dose_scatter():
    assert closed_loop("eager", "new-alumina")["dose"] > 4 * closed_loop("operator", "new-alumina")["dose"]
