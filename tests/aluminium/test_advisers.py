import numpy as np
import polars as pl
import pytest

from softgauge.advice import advise
from softgauge.aluminium import simulate
from softgauge.aluminium.expert_map import EXPERT_MAP, SMELTER
from softgauge.fuzzy import Edge, MapSettings, Rule, amend

KEYS = dict(enumerate(EXPERT_MAP.concepts, 1))
LEVELS = {"VL": -2, "L": -1, "N": 0, "H": 1, "VH": 2}
PRINTED_RULES = """
1 H, 2 H, 4 N, 7 L, 11 VH
1 VH, 2 N, 3 H, 4 L, 9 H, 11 VH
3 L, 1 N, 6 H, 7 H, 8 H, 9 H, 11 VL
5 N, 1 N, 2 N, 3 H, 4 L, 11 H
4 H, 1 N, 6 H, 7 H, 12 L
10 N, 8 L, 9 H, 12 H
1 H, 2 VL, 5 H, 10 L, 13 VH
3 L, 5 H, 13 H
8 H, 10 L, 13 L
"""


def printed_rules(**quality):
    rules = {key: [] for key in EXPERT_MAP.decisions}
    for text in PRINTED_RULES.strip().splitlines():
        *conditions, (key, level) = ((KEYS[int(n)], LEVELS[word]) for n, word in map(str.split, text.split(",")))
        rules[key].append(Rule(dict(conditions), level, **quality))
    return rules


def test_the_papers_nine_rules_imply_its_edges():
    bare = type(EXPERT_MAP)(EXPERT_MAP.concepts, ())
    edges = {(edge.source, edge.target): edge.sign for edge in amend(bare, printed_rules()).edges}
    sources = {to: [n for n in KEYS if (KEYS[n], KEYS[to]) in edges] for to in (11, 12, 13)}
    assert sources == {11: list(range(1, 10)), 12: [1, 4, 6, 7, 8, 9, 10], 13: [1, 2, 3, 5, 8, 10]}
    assert [edges[pair] for pair in (("MR", "AFA"), ("EL", "AFA"), ("AL", "AFA"), ("MR", "dMR"))] == [1, -1, 0, 1]


def test_amending_keeps_the_experts_edges_and_twice_changes_nothing():
    once = amend(EXPERT_MAP, printed_rules())
    assert len(once.concepts) == 13
    assert amend(once, printed_rules()) == once
    assert [edge for edge in once.edges if not edge.discovered] == list(EXPERT_MAP.edges)
    assert Edge("dET", "AFA", 1) in once.edges  # though the rules lean the other way
    for weak in ({"truth": 0.69}, {"support": 0.04}):
        assert amend(EXPERT_MAP, printed_rules(**weak)) == amend(EXPERT_MAP, {})


def outcome(dosing):
    truth = simulate(8, 160, 7, "new-alumina", dosing).truth
    doses = truth["alf3_dose"].to_numpy().reshape(-1, 8)
    errors = (truth["excess_alf3"] - truth["excess_alf3_target"]).tail(8 * 80)
    return np.sqrt((errors**2).mean()), doses


def test_in_closed_loop_the_outcome_adviser_beats_the_operators_after_a_new_alumina_lot():
    (ours, doses), (theirs, usual) = outcome("advised"), outcome("operator")
    assert ours < 0.7 * theirs
    assert doses[80:].std(axis=0).mean() < 2 * usual[80:].std(axis=0).mean()
    assert doses[3:] / 1.6 == pytest.approx(np.rint(doses[3:] / 1.6))


def test_the_map_takes_over_from_the_operators_and_beats_a_constant_dose():
    (error, doses), (_, usual) = outcome("fcm"), outcome("operator")
    assert (doses[:60] == usual[:60]).all()
    assert (doses[60:] != usual[60:]).mean() > 0.5
    assert error < outcome("constant")[0]


@pytest.fixture(scope="module")
def run():
    return simulate(12, 200, 5)


def test_the_gain_in_operators_history_is_the_simulators(run):
    found = advise(run.daily, run.lab, unit="cell", conventions=SMELTER)
    assert found.learnt.response.gain == pytest.approx(0.33 / 50, rel=0.25)
    assert found.adviser.indicators == ("temperature", "bath_level")


def test_a_chinese_sheet_with_the_ratio_carried_forward_needs_only_its_target(run):
    names = {
        "cell": "槽号",
        "last_molecular_ratio": "分子比",
        "temperature": "电解温度（℃）",
        "alf3_dose": "氟化铝（kg）",
    }
    sheet = run.daily.select("time", *names).rename(names)
    found = advise(sheet, unit="槽号", target=2.3, gain=-0.0004, conventions=SMELTER)
    assert (found.adviser.sign, found.adviser.indicators) == (-1, ("电解温度（℃）",))
    assert found.table["shots"].count() >= 11
    assert np.isnan(found.history.columns["分子比"]).mean() > 0.45


def test_the_map_is_scored_with_its_baselines_on_later_days_only(run):
    found = advise(run.daily, run.lab, unit="cell", method="map", conventions=SMELTER)
    assert "Operators would give" in found.table["reason"].drop_nulls()[0]
    variants = {"map": MapSettings(iterations=30)}
    scores, maps = found.imitator.compare(found.history, 150, variants)
    errors = {score.method: score.mae for score in scores}
    assert list(errors) == ["map", "linear program", "fuzzy control", "yesterday's dose", "mean dose"]
    assert max(errors["map"], errors["linear program"]) < errors["mean dose"]
    change = run.daily.select(pl.col("alf3_dose").diff().over("cell").abs()).tail(12 * 50).to_series().mean()
    assert errors["yesterday's dose"] == pytest.approx(change, rel=0.02)
    for values in found.history.columns.values():
        values[:, 150:] *= 1.001
    assert (
        found.imitator.compare(found.history, 150, variants)[1]["map"].learnt.weights == maps["map"].learnt.weights
    ).all()
