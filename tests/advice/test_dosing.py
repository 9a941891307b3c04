import logging
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from dosed import START, dosed

from softgauge.advice import advise
from softgauge.aluminium import simulate
from softgauge.aluminium.expert_map import SMELTER
from softgauge.errors import InputError
from softgauge.tables import to_pandas

ASK = {"unit": "line", "dose": "dose", "outcome": "quality", "target": 5, "effect": "raises"}
LAST = START + timedelta(199)


def ask(frame, labs=None, **options):
    return advise(frame, labs, **ASK | options)


def changed(frame, column, value, days=1):
    """With the last days of the first line changed."""
    chosen = (pl.col("line") == "L0") & (pl.col("time") > LAST - timedelta(days))
    return frame.with_columns(pl.when(chosen).then(value).otherwise(pl.col(column)).alias(column))


@pytest.fixture(scope="module")
def plant():
    return dosed(units=3)


@pytest.fixture(scope="module")
def advice(plant):
    return ask(plant)


def test_the_gain_is_found_where_regression_finds_the_wrong_sign():
    frame = dosed(gain=0.02, feedback=12, demand=0.06, units=10)
    assert np.corrcoef(frame["dose"], frame["quality"])[0, 1] < -0.5
    effect = ask(frame).learnt
    assert effect.source == "identified"
    assert effect.response.gain == pytest.approx(0.02, rel=0.2)


@pytest.mark.parametrize(("delay", "kept"), [(0, 0), (3, 0.8), (6, 0.8)])
def test_the_lag_is_found(delay, kept):
    response = ask(dosed(delay=delay, kept=kept, feedback=2, units=3)).learnt.response
    assert response.peak_day == delay
    assert response.gain == pytest.approx(0.05, rel=0.2)


@pytest.mark.parametrize(
    ("process", "why"),
    [
        ({"whim": 0}, "followed a fixed rule"),
        ({"whim": 0, "feedback": 0}, "hardly varied"),
        ({"gain": 0, "units": 10}, "no clear effect"),
        ({"gain": -0.02, "feedback": 4, "units": 3}, "no clear effect in the stated direction"),
        ({"days": 12}, "at least 20 results"),
    ],
)
def test_it_declines_when_history_cannot_identify_the_effect(process, why):
    found = ask(dosed(**process))
    assert found.declined
    assert why in found.basis
    assert "--gain" in found.basis
    assert found.table["dose"].count() == 0
    assert all(why in reason for reason in found.table["reason"])


def test_a_given_gain_or_leave_to_be_cautious_lifts_the_refusal():
    frame = dosed(whim=0)
    given, cautious = ask(frame, gain=0.05, target=5.5), ask(frame, cautious=True, target=5.5)
    assert given.learnt.response.gain == pytest.approx(0.05)
    assert [found.table["status"].item() for found in (given, cautious)] == ["advised", "cautious"]
    assert min(given.table["dose"].item(), cautious.table["dose"].item()) > frame["dose"].mean()


@pytest.mark.parametrize(
    ("column", "value", "days", "why"),
    [
        ("quality", None, 6, "stale: 7 days old"),
        ("quality", None, 200, "no value of quality"),
        ("quality", 50.0, 1, "far outside its range"),
        ("quality", 6.6, 1, "take another sample"),
        ("quality", 5.1, 8, "frozen"),
        ("dose", None, 1, "not on record"),
        ("dose", -3.0, 1, "not credible"),
        ("dose", 4000.0, 1, "not credible"),
    ],
)
def test_a_stale_or_bad_input_withholds_that_units_advice_alone(plant, advice, column, value, days, why):
    table = ask(changed(plant, column, value, days)).table
    assert table["status"].to_list() == ["none", "advised", "advised"]
    assert table["dose"][0] is None
    assert why in table["reason"][0]
    assert table["dose"][1:].to_list() == pytest.approx(advice.table["dose"][1:].to_list(), abs=1.5)


def test_a_surprise_is_believed_once_a_second_result_agrees(plant):
    table = ask(changed(plant, "quality", pl.col("quality") + 1.6, days=2)).table
    assert table["dose"][0] < table["last_dose"][0] - 10


def test_old_slips_of_the_pen_change_little(plant, advice):
    row = pl.int_range(pl.len())
    slipped = plant.with_columns(
        dose=pl.when(row == 50).then(4000).otherwise("dose"),
        quality=pl.when(row % 97 == 70).then(7.5).otherwise("quality"),
    )
    assert ask(slipped).table["dose"].to_list() == pytest.approx(advice.table["dose"].to_list(), abs=1)


def test_reports_that_stop_before_the_day_asked_for_give_no_advice(plant, caplog):
    assert ask(plant, day=LAST + timedelta(9)).table["dose"].count() == 0
    with caplog.at_level(logging.INFO, "softgauge"):
        ask(plant.with_columns(pl.col("time") - timedelta(3650)))
    assert "not for today" in caplog.text


@pytest.mark.parametrize("method", ["outcome", "map"])
def test_advice_for_a_past_day_ignores_all_that_came_later(plant, method):
    day = START + timedelta(150)
    labs = plant.select("time", "line", "quality", reported=pl.col("time") + timedelta(2))
    scrambled = pl.when(pl.col("reported") >= day).then(9.0).otherwise("quality")
    later = plant.with_columns(dose=pl.when(pl.col("time") >= day).then(1.0).otherwise("dose")).drop("quality")
    options = {"day": day, "reported": "reported", "method": method}
    first = ask(plant.drop("quality"), labs, **options).table
    assert first["dose"].count() == 3
    assert first.equals(ask(later, labs.with_columns(quality=scrambled), **options).table)


def test_units_of_measure_and_the_sign_do_not_matter(plant, advice):
    other = plant.with_columns(dose=pl.col("dose") / 1000, quality=960 - 30 * pl.col("quality"))
    found = ask(other, target=810, effect="lowers")
    assert (found.table["dose"] * 1000).to_list() == pytest.approx(advice.table["dose"].to_list(), rel=1e-3)


def test_limits_and_shots_are_kept_and_explained(plant):
    up = ask(plant, target=6, shot=1.6, max_change=5).table
    assert ((up["dose"] - up["last_dose"]).is_between(3.4, 5)).all()
    assert up["dose"].to_list() == pytest.approx((1.6 * up["shots"]).to_list())
    assert "limit on daily change" in up["reason"][0]
    capped = ask(plant, target=6, max_dose=30).table
    assert capped["dose"].to_list() == [30] * 3
    assert "largest dose" in capped["reason"][0]


def test_coagulant_in_a_water_works_follows_the_raw_water():
    rng = np.random.default_rng(0)
    raw = 20 + np.cumsum(rng.normal(0, 1, 240))
    alum = 30 + 0.8 * (np.r_[20, raw[:-1]] - 20) + rng.normal(0, 2, 240)  # operators answer yesterday's river
    settled = 2 + 0.06 * (raw - 20) - 0.06 * (alum - 30) + rng.normal(0, 0.05, 240)
    sheet = pl.DataFrame({"Alum (mg/L)": alum, "Raw (NTU)": raw, "Settled (NTU)": settled})
    found = advise(to_pandas(sheet), dose="alum", outcome="settled", target=1.8, effect="lowers", loads="raw")
    assert found.learnt.response.gain == pytest.approx(-0.06, rel=0.1)
    assert found.table.columns == ["time", "dose", "last_dose", "status", "reason"]
    assert found.table.row(0)[:2] == (240, pytest.approx(30 + (raw[-1] - 20) + 0.2 / 0.06, abs=1))


def test_several_rows_a_day_need_a_rule(plant, advice):
    early = plant.with_columns(pl.col("time").cast(pl.Datetime), pl.col("dose") / 2)
    halves = pl.concat([early, early.with_columns(pl.col("time") + timedelta(hours=12), quality=pl.lit(None, float))])
    halves = halves.sort("time")
    with pytest.raises(InputError, match="--per-day"):
        ask(halves)
    assert ask(halves, per_day="sum").table["dose"].to_list() == pytest.approx(advice.table["dose"].to_list())


def test_todays_unfinished_row_and_a_retest_are_used(plant, advice):
    today = pl.DataFrame({"time": [LAST + timedelta(1)], "line": "L0", "dose": None, "quality": 4.6})
    found = ask(pl.concat([plant, today], how="vertical_relaxed")).table
    assert found["time"][0] == advice.table["time"][0] == date(2026, 7, 20)
    assert "last result 4.60" in found["reason"][0]
    labs = changed(plant, "quality", 50.0).select("time", "line", "quality", reported=pl.col("time").cast(pl.Datetime))
    retest = plant.filter(line="L0", time=LAST).select("time", "line", "quality", reported=datetime(2026, 7, 19, 9))
    assert ask(plant.drop("quality"), pl.concat([labs, retest]), reported="reported").table.equals(advice.table)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"dose": None}, "--dose"),
        ({"dose": "dos"}, "Did you mean 'dose'"),
        ({"outcome": None}, "--outcome"),
        ({"effect": None}, "--effect"),
        ({"effect": "up"}, "no effect 'up'"),
        ({"target": None}, "--target"),
        ({"target": 500}, "far from quality"),
        ({"target": 1.2}, "far from quality"),
        ({"shot": 1600}, "same units"),
        ({"day": "2040-01-01"}, "more than a year"),
        ({"target": "quality"}, "named twice"),
        ({"target": "nan"}, "--target"),
        ({"gain": -1}, "must be positive"),
        ({"max_change": -1}, "--max-change"),
        ({"min_dose": 9, "max_dose": 8}, "No dose"),
        ({"shot": 2, "max_change": 1}, "less than one shot"),
        ({"max_age": 0}, "--max-age"),
        ({"day": "soon"}, "--day"),
        ({"day": "2001-01-01"}, "later --day"),
        ({"method": "magic"}, "no method"),
        ({"map": "nowhere.toml"}, "Cannot read the map"),
    ],
)
def test_mistakes_are_explained(plant, options, complaint):
    with pytest.raises(InputError, match=complaint):
        ask(plant, **options)


def test_a_long_line_shows_the_true_effect_although_operators_watch_the_temperature():
    def mean_excess(extra):
        run = simulate(cells=4, days=45, dosing=lambda book: book.base_dose + extra * (book.day == 30))
        return run.truth["excess_alf3"].to_numpy().reshape(45, 4).mean(axis=1)[30:]

    truth, line = (mean_excess(20) - mean_excess(0)) / 20, simulate(cells=40, days=180)
    found = advise(line.daily, line.lab, unit="cell", conventions=SMELTER).learnt.response.impulse[:15]
    assert found.sum() == pytest.approx(truth.sum(), rel=0.3)
    assert found[2] == pytest.approx(truth[2], rel=0.3)
