import json

import numpy as np
import polars as pl
import pytest

import softgauge
from softgauge import InputError
from softgauge.sensor import comparison
from softgauge.sensor.comparison import compare
from softgauge.sensor.fitting import Case
from softgauge.sensor.holdout import hold_out

QUICK = {"woa-elm.iterations": 4, "woa-elm.population": 6}


def plant(rows=600, seed=0, gain=2.0):
    rng = np.random.default_rng(seed)
    flow, heat, noise = rng.normal(size=(3, rows))
    return pl.DataFrame({"flow": flow, "heat": heat, "COD": 20 + gain * flow + 0.3 * noise})


def entries(standings, target="COD"):
    return {entry.name: entry for entry in standings.rankings[target].entries}


@pytest.fixture(scope="module")
def standings():
    return compare(plant(), target="COD", methods=["ridge", "woa-elm"], settings=QUICK, disturb=True, lab_delay="2")


def test_the_errors_are_those_of_fit(standings):
    found = softgauge.fit(plant(), target="COD", method="ridge", lab_delay="2").assessments["COD"]
    assert standings.rankings["COD"].held_out == found.held_out
    assert entries(standings)["ridge"].indices["rmse"] == pytest.approx(found.rmse)
    assert entries(standings)["ridge"].indices["coverage"] == pytest.approx(found.coverage)
    for baseline in found.comparisons:
        assert entries(standings)[baseline.baseline].indices["rmse"] == pytest.approx(baseline.rmse)


def test_a_real_signal_clearly_beats_the_lab_alone(standings):
    blocks = standings.rankings["COD"].blocks
    assert entries(standings)["last result"].wilcoxon_p <= 4 * 2 / 2**blocks + 1e-12  # it loses every block
    assert standings.rankings["COD"].friedman_p < 1e-4
    assert "last result" in standings.rankings["COD"].conclusion.split("is clearly better than")[1]


def test_a_short_record_claims_no_difference():
    assert "too few to show" in repr(compare(plant(60), target="COD", methods="ridge", seeds=1, lab_delay="2"))


def test_seeds_vary_a_search_and_add_no_evidence(standings):
    assert entries(standings)["ridge"].rmse_sd is None
    assert entries(standings)["woa-elm"].rmse_sd > 0
    once, often = (compare(plant(gain=0.1), target="COD", methods="ridge", seeds=n, lab_delay="2") for n in (1, 6))
    assert entries(once)["mean"].wilcoxon_p == entries(often)["mean"].wilcoxon_p


def test_disturbance_adds_the_variance_of_its_uniform_noise(standings):
    ridge, span = entries(standings)["ridge"], np.ptp(plant()["flow"][:420].to_numpy())
    for level, rmse in zip((0.05, 0.1, 0.15), ridge.disturbed["noisy_rmse"], strict=True):
        assert rmse == pytest.approx(np.hypot(0.3, 2 * level * span / np.sqrt(3)), rel=0.15)


def test_a_shift_shows_until_the_lab_reports_it():
    """With a lab that is later than the whole test, the shift stays in half of the errors."""
    frame = plant().with_columns(time=pl.datetime(2026, 1, 1) + pl.duration(hours=pl.int_range(600)))
    labs = frame.select("time", "COD", reported=pl.when(pl.int_range(600) < 420).then("time").otherwise(pl.max("time")))
    found = compare(
        frame.drop("COD"), labs[:-1], target="COD", methods="ridge", seeds=1, disturb=True, reported="reported"
    )
    ridge, span = entries(found)["ridge"], np.ptp(frame["COD"][:510].to_numpy())
    assert ridge.disturbed["shifted_rmse"][2] == pytest.approx(np.hypot(0.3, 0.15 * span / np.sqrt(2)), rel=0.15)
    assert found.summary()["targets"]["COD"]["methods"]["ridge"]["recovery"]["15%"] is None


def test_a_disturbance_that_changes_nothing_gives_the_same_estimates():
    case = Case.read(plant(), None, "COD", lab_delay="9")
    trial = hold_out(case.record, case.recipe("ridge", 0, 0.9, None, None), [lambda record: record])
    assert trial.disturbed[0]["COD"].equals(trial.scored["COD"].drop("unaided"))


def test_a_joint_model_is_scored_on_the_same_results_as_the_rest():
    frame = plant(300).with_columns(BOD=pl.when(pl.int_range(300) > 150).then(pl.col("heat") + pl.col("COD") / 9))
    found = compare(frame, target=["COD", "BOD"], methods="ridge,ekf-nn", seeds=1, lab_delay="2")
    for target in "COD", "BOD":
        assert len({entry.runs[0].results for entry in found.rankings[target].entries}) == 1
    assert not found.failures


def test_a_failed_run_is_reported_and_the_rest_go_on(monkeypatch):
    def failing_once(record, recipe, *rest):
        if (recipe.method, recipe.seed) == ("pls", 1):
            raise FloatingPointError("overflow")
        return hold_out(record, recipe, *rest)

    monkeypatch.setattr(comparison, "hold_out", failing_once)
    found = compare(plant(), target="COD", methods=["ridge", "pls"], lab_delay="2")
    assert found.failures == ["pls failed on COD with seed 1: FloatingPointError: overflow"]
    assert [run.seed for run in entries(found)["pls"].runs] == [0, 2]


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        (600, {"methods": "rigde"}, "Did you mean 'ridge'"),
        (600, {"methods": []}, "at least one method"),
        (600, {"seeds": 0}, "seeds must be from 1"),
        (600, {"seed": -1}, "must not be negative"),
        (600, {"settings": {"pls.hidden": 3}}, "no compared method 'pls'"),
        (600, {"settings": {"hidden": 3}}, "No run finished.\nridge failed on COD with seed 0, 1, 2"),
        (20, {}, "Too few lab results"),
    ],
)
def test_mistakes_name_their_cause(rows, options, cause):
    with pytest.raises(InputError, match=cause):
        compare(plant(rows), target="COD", lab_delay="2", **{"methods": "ridge"} | options)


def test_the_command_prints_tables_or_json_and_writes_a_page(command, page, tmp_path):
    plant().write_csv(tmp_path / "plant.csv")
    arguments = "compare", tmp_path / "plant.csv", "--target", "COD", "--lab-delay", 2, "--method", "ridge"
    assert "lab: smoothed lab" in command(*arguments).out

    more = "--method", "woa-elm", "--set", "woa-elm.iterations=4", "--seeds", 2, "--json", "-o", tmp_path / "page.html"
    found = json.loads(command(*arguments, *more).out, parse_constant=pytest.fail)["targets"]["COD"]
    assert set(found["methods"]) == {"ridge", "woa-elm"}
    assert found["methods"]["ridge"]["mse"] == pytest.approx(0.3**2, rel=0.25)
    page.goto((tmp_path / "page.html").as_uri())
    assert page.locator("figure", has_text="Error over the seeds").locator("path.box").count() == 2
    assert page.locator(".plot").last.locator(".js-line").count() == 2  # a convergence curve for each seed
