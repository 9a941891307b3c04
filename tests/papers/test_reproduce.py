import polars as pl
import pytest

from softgauge.papers import PAPERS, reproduce
from softgauge.papers.claims import Verdict
from softgauge.papers.data.water import water_quality

TABLES = {
    "ega-wnn": ("test-errors-with-the-printed-settings", {"ega-wnn", "nsg-wnn", "pso-wnn", "wnn", "formula"}),
    "iga-esn": ("test-errors", {"iga-esn", "tga-esn", "lssvm", "elm", "bp", "kelm", "last result"}),
    "cawoa-elm": ("test-errors-on-30-rows", {"cawoa-elm", "woa-elm", "pso-elm", "bbo-elm", "elm", "random-elm"}),
    "sta-fcm": ("errors-on-later-days", {"sta-fcm", "dhl-fcm", "linear program", "fuzzy control", "last dose"}),
    "msf-nn": ("test-errors-of-energy", {"msf-nn", "upf-nn", "epf-nn", "pf-nn", "formula", "recursive linear"}),
}


def table(folder, name):
    return pl.read_csv(next(folder.glob(f"*-[0-9][0-9]-{name}.csv")))


@pytest.mark.parametrize("paper", PAPERS)
def test_a_quick_run_writes_a_labelled_page_and_its_tables(command, tmp_path, paper):
    done = command("reproduce", paper, "--quick", "-o", tmp_path)
    assert done.status == 0, done.err
    html = (tmp_path / f"{paper}.html").read_text(encoding="utf-8")
    assert "Simulated data" in html and "Quick run" in html and "simulated data" in done.out
    assert "The replay is incomplete" not in html
    assert html.count("<table>") == len([*tmp_path.glob("*.csv")])
    name, models = TABLES[paper]
    errors = table(tmp_path, name)
    assert models <= {*errors["Model"]} and errors["RMSE"].is_finite().all() and not errors["RMSE"].has_nulls()
    assert (errors["MAE"] <= errors["RMSE"]).all() and (errors["RMSE"] <= errors["Max error"]).all()
    for claim, protocol, _ in table(tmp_path, "claims").rows():
        assert claim in done.out and protocol.startswith(tuple(verdict.upper() for verdict in Verdict))


def test_thirty_rows_of_ones_own_run_without_a_replay_and_their_names_stay_text(tmp_path, page):
    name = "=<b>COD</b>"
    found = reproduce(
        "cawoa-elm", water_quality(30).drop("reported").rename({"COD": name}), target=name, effort="quick"
    )
    last_two = [claim.strict.verdict for claim in found.claims[-3:-1]]
    assert last_two == [Verdict.UNTESTABLE] * 2 and "Too few lab results" in found.practical
    page.goto(found.save(tmp_path).as_uri())
    text = page.inner_text("main")
    assert f"RMSE of {name} by protocol" in text and "Simulated data" not in text and not page.locator("main b").count()
    assert {*tmp_path.iterdir()} == {*found.files(tmp_path)}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ega-wn"], "Did you mean 'ega-wnn'"),
        (["ega-wnn", "--quick", "--all-runs"], "not both"),
        (["ega-wnn", "--target", "energy"], "need --data"),
        (["ega-wnn", "--data", "absent.csv"], "absent.csv"),
        (["ega-wnn", "-o", __file__], "Give -o a folder"),
    ],
)
def test_mistakes_are_refused_before_any_work(command, tmp_path, arguments, message):
    done = command("reproduce", "-o", tmp_path / "out", *arguments)
    assert done.status == 2 and message in done.err and not (tmp_path / "out").exists()
