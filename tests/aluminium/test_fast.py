import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx

from softgauge.aluminium import simulate_fast
from softgauge.aluminium.plant.chance import Chance
from softgauge.aluminium.plant.pot import STEPS_A_DAY, Pot
from softgauge.aluminium.presets import PRESETS
from softgauge.errors import InputError


def pot(days, preset="400kA", cell=1, **options):
    return Pot(PRESETS[preset], Chance(0, range(cell, cell + 1), days * STEPS_A_DAY), **options)


def test_a_cell_is_the_same_however_many_cells_and_days_are_run():
    small, large = simulate_fast(1, 1), simulate_fast(2, 2, anodes=2)
    for name, frame in vars(small).items():
        kept = getattr(large, name).filter(pl.col("time") <= small.truth["time"].max(), cell="C001")
        assert_frame_equal(kept[frame.columns], frame)


def test_rows_sum_up_the_interval_before_their_time():
    fine, coarse = (simulate_fast(1, 1, interval=interval, faults=False) for interval in (10, 300))
    blocks = fine.signals.group_by_dynamic("time", every="5m", closed="right", label="right")
    expected = blocks.agg(pl.col("voltage").mean(), pl.col("feed_shots").sum())
    assert_frame_equal(coarse.signals[expected.columns], expected)
    assert (fine.signals["voltage"] - fine.truth["voltage"]).abs().median() / 0.6745 == approx(0.0055, rel=0.15)
    assert coarse.lab.equals(fine.lab)


def test_labs_are_sparse_noisy_and_late():
    run = simulate_fast(2, 5, lab_interval=1800, faults=False)
    both = run.lab.join(run.truth, on=["time", "cell"])
    assert len(both) == 2 * 5 * 48
    assert (both["alumina"] - both["alumina_right"]).std() == approx(0.2, rel=0.1)
    assert (both["reported"] - both["time"]).dt.total_minutes().is_between(60, 180).all()


@pytest.mark.parametrize("preset", PRESETS)
def test_the_controller_keeps_the_cell_in_range(preset):
    courses = [pot(15, preset, cell).run() for cell in range(1, 9)]
    assert 0.02 < np.mean([(np.diff(course.anode_effect) > 0).sum() / 15 for course in courses]) < 0.3
    for course in courses:
        assert 1.8 < np.quantile(course.alumina, 0.01) < np.quantile(course.alumina, 0.99) < 3.5
        assert 3.6 < course.distance.min() < course.distance.max() < 5


def test_a_new_anode_picks_up_current_over_hours():
    cell = pot(3)
    cell.course.slip = 0
    course = cell.run()
    change = np.flatnonzero(course.anode_change)[0]
    share = course.anode_current[change + 360 * np.array([0, 8, 24]), 0] / (400 / 24)
    assert share == approx([0, 1 - np.exp(-1), 1 - np.exp(-3)], abs=0.07)
    assert course.voltage[change] > course.voltage[change - 1] + 0.04


def test_a_high_anode_takes_less_current_until_it_is_level():
    cell = pot(20, operations=False)
    cell.anodes.offset[0] = 0.3
    shortfall = 1 - cell.run().anode_current[[0, -1], 0] / (400 / 24)
    assert shortfall[0] == approx(0.3 / (4.2 + 0.3 + 0.64 + 0.5 * 2.226) * 23 / 24, rel=0.05)
    assert abs(shortfall[1]) < shortfall[0] / 20


def test_anodes_at_a_blocked_feeder_shed_current():
    course = pot(1, scenario="blocked-feeder", operations=False, disturbances=False).run()
    blocked = course[STEPS_A_DAY // 4 :][: 3 * 360]
    assert blocked.anode_current[:, 0].mean() < 0.95 * blocked.anode_current[:, -1].mean()
    assert blocked.feed_shots.mean() > 1.1 * course.feed_shots[: STEPS_A_DAY // 4].mean()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"days": 180}, "days must be"),
        ({"interval": 25}, "multiple of 10"),
        ({"lab_interval": 90}, "multiple of the interval"),
        ({"anodes": 25}, "anodes"),
        ({"cells": 100, "interval": 10}, "longer interval"),
        ({"scenario": "storm"}, "scenario"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(InputError, match=message):
        simulate_fast(**options)
