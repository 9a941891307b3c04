import numpy as np

from softgauge.papers.claims import Finding, Standing, Verdict, everywhere

RUNS = np.linspace(1, 2, 10)


def test_a_win_in_every_run_holds_with_the_exact_p():
    standing = Standing.of({"ours": RUNS, "a": RUNS * 1.1, "b": RUNS * 2})
    assert standing.p == {"a": 2 * 2 / 2**10, "b": 2 * 2 / 2**10}
    assert standing.beats(["a", "b"]) == Finding(Verdict.HELD, "1.5 against 1.65 for a (p ≤ 0.0039).")


def test_a_narrow_win_could_be_chance_and_is_no_significant_one():
    standing = Standing.of({"ours": RUNS, "rival": RUNS + np.tile([0.11, -0.1], 5)})
    assert standing.beats(["rival"]).verdict == Verdict.UNCLEAR
    assert standing.beats(["rival"], clearly=True).verdict == Verdict.FAILED


def test_a_loss_or_a_tie_does_not_hold():
    standing = Standing.of({"ours": RUNS, "worse": RUNS * 2, "same": RUNS, "better": RUNS / 2})
    assert standing.beats(["worse", "same"]).verdict == Verdict.FAILED
    assert "0.75 for better" in standing.beats(["worse", "better"]).evidence


def test_a_rival_that_wins_all_runs_but_one_is_not_clearly_beaten():
    ours = np.linspace(1, 2, 30)
    standing = Standing.of({"ours": ours, "rival": np.append(ours[:-1] / 2, 1000)})
    assert standing.p["rival"] < 0.05
    assert standing.beats(["rival"]).verdict == Verdict.UNCLEAR


def test_a_run_that_diverged_loses_and_a_missing_method_cannot_be_tested():
    standing = Standing.of({"ours": np.append(RUNS[:-1], np.nan), "rival": RUNS * 2})
    assert standing.beats(["rival"]).verdict == Verdict.FAILED
    assert standing.beats(["absent"]).verdict == standing.follows([["ours"], ["absent"]]).verdict == Verdict.UNTESTABLE


def test_an_order_is_free_within_its_groups():
    standing = Standing.of({"a": RUNS, "b": 2 * RUNS, "c": 3 * RUNS, "d": 4 * RUNS})
    assert standing.follows([["a"], ["c", "b"], ["d"]]).verdict == Verdict.HELD
    assert standing.follows([["d"], ["c"], ["b"], ["a"]]) == Finding.of(
        False, "Best first, a, b, c, d. Rank correlation -1.00."
    )


def test_a_claim_about_several_cases_is_as_good_as_the_worst():
    held, unclear, failed = (Finding(verdict, "") for verdict in (Verdict.HELD, Verdict.UNCLEAR, Verdict.FAILED))
    assert everywhere({"f": held, "g": unclear}).verdict == Verdict.UNCLEAR
    assert everywhere({"f": held, "g": failed, "h": held}) == Finding.of(False, "True for f and h. Not true for g.")
