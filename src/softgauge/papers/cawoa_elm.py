"""Jiang et al. (2021): chaotic adaptive whales on test functions, and choosing an ELM's weights for COD."""

from functools import partial
from typing import Any

from softgauge.models import ExtremeLearningMachine
from softgauge.numerics.metrics import summary
from softgauge.papers.bench import Bench
from softgauge.papers.claims import Account, Claim, Finding, everywhere
from softgauge.papers.data.records import Files, Records, Spellings
from softgauge.papers.data.water import water_quality
from softgauge.papers.studies.contest import Contest
from softgauge.papers.studies.entrants import BASELINES, frozen
from softgauge.papers.studies.functions import FunctionStudy, Outcomes
from softgauge.papers.studies.replay import Replay
from softgauge.papers.studies.splits import Split
from softgauge.report.page import Block, Bullets, Heading, Paragraph, shown
from softgauge.search.functions import CAWOA_PROBLEMS

TITLE = "CAWOA-ELM: chemical oxygen demand from a whale-tuned extreme learning machine"
CITATION = "Jiang, Yang, Huang and others, Journal of Chemistry 2021, 6611777, doi 10.1155/2021/6611777"

_TARGET: Spellings = {"COD": ("chemical oxygen demand", "codcr", "codmn", "dqo", "csb", "dco", "化学需氧量")}
_INPUTS: Spellings = {
    "pH": (),
    "dissolved_oxygen": ("do", "溶解氧"),
    "ammonia_nitrogen": ("ammonia", "nh3-n", "nh4-n", "氨氮"),
    "total_phosphorus": ("tp", "总磷"),
}
_OPTIMISERS: dict[str, dict[str, Any]] = {
    **{name: {"method": name} for name in ("cawoa", "woa", "pso", "bbo")},
    "weight only": {"method": "cawoa", "chaos": 0},
    "chaos only": {"method": "cawoa", "inertia": None},
    "leader": {"method": "cawoa", "inertia": "leader"},
}
_RIVALS = ("woa", "pso", "bbo")
_ORDER = (["cawoa-elm"], ["bbo-elm", "pso-elm"], ["woa-elm", "elm"])
_MODELS = [name for group in _ORDER for name in group]
_MOST_ROWS = 3000


def experiments(bench: Bench, files: Files | None) -> Account:
    records = Records.read(files, _TARGET, _INPUTS) if files else _simulated(bench.seed)
    sheet, target = records.sheet(fewest=30), records.targets[0]
    windows = sheet.windows(30, 1 / 3, bench.choose(5, 20), bench.seed)
    halves = sheet.latest(_MOST_ROWS).windows(_MOST_ROWS, 0.3, bench.choose(3, 20), bench.seed)
    short, long = _contest(bench, windows, "30 rows"), _contest(bench, halves, "the whole record")
    replay = Replay.run(bench, records, _MODELS, quick={})
    functions = FunctionStudy.run(
        bench,
        CAWOA_PROBLEMS,
        _OPTIMISERS,
        population=30,
        iterations=bench.count("Iterations on the test functions", 1000, quick=100),
        runs=bench.count("Runs on each test function", 30, quick=3),
        paired=True,
    )

    standings, causal = {"30 rows": short.standing(), "70/30": long.standing()}, replay.standing(target)
    claims = [
        *_function_claims(functions),
        Claim(
            "CAWOA-ELM has a lower error than the plain ELM.",
            everywhere({split: standing.beats(["elm"]) for split, standing in standings.items()}),
            causal.beats(["elm"]),
        ),
        Claim(
            "CAWOA-ELM has the lowest error of the five models.",
            everywhere({split: standing.beats(_MODELS[1:]) for split, standing in standings.items()}),
            causal.beats(_MODELS[1:]),
        ),
        Claim(
            "BBO-ELM and PSO-ELM come next, and WOA-ELM and the plain ELM last.",
            standings["30 rows"].follows(_ORDER),
            causal.follows(_ORDER),
        ),
        Claim(
            "Its errors on three samples are 0.07, 0.11 and 0.21.",
            Finding.untestable("The station's records are not public, and the unit is unclear."),
        ),
    ]
    label = records.label(target)
    blocks: list[Block] = [
        replay.beside(target, {"Paper's 20 and 10 rows": short.means(), "Paper's 70% and 30%": long.means()}),
        Heading("The data"),
        Bullets(records.description),
        Heading("The paper's protocol"),
        Paragraph(
            "The paper prints two divisions of its rows, and both are run here in time order. It gives no settings: "
            "in our reading 30 whales choose the weights of up to 20 sigmoids, scored on the last quarter of the "
            "training rows, and every search has the same number of evaluations. The output has a fixed ridge of "
            "1e-6, close to the textbook's pseudo-inverse. random-elm is the best of as many random machines."
        ),
        Heading("Twenty rows to train, ten to test", 3),
        Paragraph(f"Ten rows cannot rank five models, so this is repeated on {len(windows)} stretches of the record."),
        *short.blocks("Test errors on 30 rows", label, short.convergence("Scaled validation RMSE")),
        Heading("70% to train, 30% to test", 3),
        Paragraph(f"{len(halves[0].train):,} rows train and {len(halves[0].test):,} test, with {len(halves)} seeds."),
        *long.blocks("Test errors on the last 30%", label, long.convergence("Scaled validation RMSE")),
        *replay.blocks(),
        *functions.blocks(
            "The paper's equations and functions were not available to us, so these are our reading. Weight only and "
            "chaos only have one of CAWOA's two changes. Leader puts the weight on the best point, as is usual, "
            "which pulls every whale to the origin."
        ),
    ]
    return Account(claims, replay.practical, blocks)


def _simulated(seed: int) -> Records:
    rows = water_quality(seed=seed)
    note = (
        f"{rows.height} six-hourly samples of a simulated station, where sewage, storms and algae drive the water's "
        "quality. COD is measured to 5% and reported four hours later."
    )
    return Records(rows.select("time", *_INPUTS), rows.select("time", "reported", "COD"), [note], {"COD": "mg/L"})


def _contest(bench: Bench, splits: list[Split], where: str) -> Contest:
    """The plain machine is held to the size of the searched ones: half as many sigmoids as fitting rows."""
    hidden = min(20, 3 * len(splits[0].train) // 8)
    machine = partial(ExtremeLearningMachine, hidden, ridge=1e-6, validation=0.25, evaluations=bench.choose(600, 4030))
    paper = {name: frozen(machine(search=name.rpartition("-")[0] or None)) for name in _MODELS}
    added = {
        "cawoa-elm, tuned ridge": frozen(machine(search="cawoa", ridge=None)),
        "random-elm": frozen(machine(search="random")),
        **BASELINES,
    }
    return Contest.run(bench, splits, paper, added, f"Fitting the machines to {where}")


def _function_claims(study: FunctionStudy) -> list[Claim]:
    def lowest(outcomes: Outcomes, own: str = "cawoa") -> Finding:
        """A tie at exactly 0 is no defeat."""
        findings = {}
        for name, runs in outcomes.items():
            standing = study.standing({method: runs[method] for method in (own, *_RIVALS)})
            findings[name] = standing.beats(_RIVALS) if runs[own].finals.any() else Finding.of(True, "Always 0.")
        return everywhere(findings)

    def steadiest(outcomes: Outcomes) -> Finding:
        spreads = {
            name: [summary(runs[m].finals)["sd"] for m in ("cawoa", *_RIVALS)] for name, runs in outcomes.items()
        }
        return everywhere({name: Finding.of(found[0] == min(found), "") for name, found in spreads.items()})

    def zeros(outcomes: Outcomes, own: str = "cawoa") -> Finding:
        means = {name: outcomes[name][own].finals.mean() for name in ("schwefel_222", "griewank")}
        return everywhere({name: Finding.of(mean == 0, f"mean {shown(mean)}.") for name, mean in means.items()})

    def settled(outcomes: Outcomes) -> Finding:
        curves = {name: runs["cawoa"].curve for name, runs in outcomes.items()}
        return everywhere({n: Finding.of(c[len(c) // 2] <= max(1e-8, 1.01 * c[-1]), "") for n, c in curves.items()})

    other_reading = "with the weight on the leader, which the authors may have meant"
    return [
        study.claim("CAWOA has a lower mean than WOA, PSO and BBO on every test function.", lowest),
        study.claim(f"The same, {other_reading}.", partial(lowest, own="leader")),
        study.claim("CAWOA also has the lowest standard deviation.", steadiest),
        study.claim("It reaches exactly 0 on the second and the fourth function.", zeros),
        study.claim(f"It reaches those zeros {other_reading}.", partial(zeros, own="leader")),
        study.claim("CAWOA has settled halfway through the search: below 1e-8, or within 1% of its end.", settled),
    ]
