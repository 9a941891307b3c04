import json

import numpy as np
import plants
import polars as pl
import pytest

import softgauge
from softgauge import InputError
from softgauge.advice import optimise
from softgauge.aluminium import simulate


def works(tied=False, seed=0):
    """COD = 80 - 2 dose + 0.5 turbidity, and `level` reads half the dose. If `tied`, the dose follows the turbidity."""
    rng = np.random.default_rng(seed)
    turbidity = 40 + 8 * plants.wander(rng, 800, 0.3)
    dose = turbidity / 4 + rng.normal(0, 0.2, 800) if tied else rng.uniform(5, 15, 800)
    tags = {"dose": dose, "turbidity": turbidity, "level": dose / 2 + rng.normal(0, 0.02, 800)}
    history = pl.DataFrame({"time": plants.clock(800), **tags})
    return history, plants.sampled(history, 80 - 2 * dose + 0.5 * turbidity + rng.normal(0, 1, 800), 2, name="COD")


def fit(tables, ignore="level", method="ridge"):
    return softgauge.fit(*tables, target="COD", reported="reported", ignore=ignore, method=method)


@pytest.fixture(scope="module")
def sensor():
    return fit(works())


def test_the_known_gain_is_found_within_the_limits(sensor):
    before = sensor.to_bytes()
    found = optimise(sensor, {"dose": (6, 13)}, minimise="COD")
    (move,), (change,) = found.moves, found.changes
    assert move.suggested == pytest.approx(13, abs=0.01)
    assert change.low < -2 * (move.suggested - move.now) < change.high < change.low + 1
    assert "plant trial" in found.notes[-1]
    assert sensor.to_bytes() == before
    assert optimise(sensor, {"dose": (6, 13)}, maximise="COD").settings["dose"] == pytest.approx(6, abs=0.01)


def test_the_level_is_that_of_the_latest_results():
    history, labs = works()
    drifted = fit((history, labs.with_columns(pl.col("COD") + np.linspace(0, 20, 400))))
    assert drifted.steady([10, 40])[0, 0] == pytest.approx(100, abs=1.5)


def test_the_interval_holds_the_true_change_on_most_plants():
    held = 0
    for seed in range(12):
        found = optimise(fit(works(seed=seed)), ["dose"], minimise="COD")
        held += found.changes[0].low < -2 * (found.moves[0].suggested - found.moves[0].now) < found.changes[0].high
    assert held >= 10


def test_an_optimum_inside_the_range_is_found():
    history, _ = works()
    cod = 30 + 0.4 * (history["dose"] - 11) ** 2 + np.random.default_rng(0).normal(0, 0.3, 800)
    curved = fit((history, plants.sampled(history, cod, 2, name="COD")), method="auto")
    assert optimise(curved, ["dose"], minimise="COD").settings["dose"] == pytest.approx(11, abs=0.5)


def test_it_stays_where_the_plant_has_operated(sensor):
    assert optimise(sensor, {"dose": (0, 100)}, minimise="COD").settings["dose"] < 15
    tied = optimise(fit(works(tied=True)), ["dose"], minimise="COD", at={"turbidity": 32})
    assert tied.settings["dose"] == pytest.approx(8.4, abs=0.3)
    assert "always gone with turbidity" in tied.notes[0]


def test_an_input_that_responds_goes_along():
    found = optimise(fit(works(), ignore=()), {"dose": (6, 13)}, minimise="COD", follow="level")
    assert found.changes[0].change == pytest.approx(-2 * (13 - found.moves[0].now), rel=0.1)


def test_cod_against_dose_gives_the_whole_front(sensor):
    front = optimise(sensor, {"dose": (6, 13)}, minimise=["COD", "dose"], at={"turbidity": 40}).front
    assert (front["dose"].min(), front["dose"].max()) == pytest.approx((6, 13), abs=0.05)
    assert front["dose"].is_sorted(descending=True)
    np.testing.assert_allclose(front["COD"], 100 - 2 * front["dose"], atol=0.5)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"move": {"dose": (20, 30)}}, "outside your limits"),
        ({"move": {"dose": (9, 7)}}, "lower one first"),
        ({"move": ["doze"]}, "Did you mean 'dose'"),
        ({"move": []}, "--move"),
        ({"move": ["dose"], "maximise": "COD"}, "each goal once"),
        ({"move": ["dose"], "at": {"turbidity": 400}}, "never at 400"),
    ],
)
def test_a_mistake_is_named(sensor, arguments, words):
    with pytest.raises(InputError, match=words):
        optimise(sensor, minimise="COD", **arguments)


def test_suggested_set_points_save_energy_in_the_simulator():
    line = simulate(cells=10, days=200, seed=3)
    options = {"unit": "cell", "reported": "reported", "inputs": "set_voltage,line_current", "method": "ridge"}
    found = optimise(
        softgauge.fit(line.daily, line.lab, target="energy", **options), ["set_voltage"], minimise="energy"
    )
    now, then = (
        simulate(cells=10, days=40, seed=3, set_points={"voltage": volts}, moves=False).truth["energy"].mean()
        for volts in (found.moves[0].now, found.moves[0].suggested)
    )
    assert then - now < -50
    assert then - now == pytest.approx(found.changes[0].change, rel=0.35)


def test_the_command_and_its_page(sensor, command, page, tmp_path):
    sensor.save(tmp_path / "plant.gauge")
    start = "optimise", tmp_path / "plant.gauge", "--minimise", "COD", "--minimise", "dose"
    done = command(
        *start, "--move", "dose=:13", "--json", "-o", tmp_path / "front.csv", "--report", tmp_path / "a.html"
    )
    assert json.loads(done.out)["moves"][0]["high"] == 13
    assert pl.read_csv(tmp_path / "front.csv").columns == ["dose", "COD"]
    page.goto((tmp_path / "a.html").as_uri())
    page.wait_for_selector(".js-plotly-plot .point")
    assert "plant trial" in page.inner_text("body")
    assert "NAME=LOW:HIGH" in command(*start, "--move", "dose=6-13").err
