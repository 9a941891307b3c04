"""Yao et al. (2022): an enhanced GA on six test functions, and as the start of a wavelet network for energy use."""

from dataclasses import replace
from typing import Any

import numpy as np

from softgauge.models import WaveletNetwork
from softgauge.numerics.arrays import Floats
from softgauge.papers.bench import Bench
from softgauge.papers.claims import Account, Claim, Finding, Standing, everywhere
from softgauge.papers.data import pot_report
from softgauge.papers.data.records import Files, Records
from softgauge.papers.studies.contest import Contest
from softgauge.papers.studies.entrants import BASELINES, Entrant, frozen
from softgauge.papers.studies.functions import FunctionStudy, Outcomes
from softgauge.papers.studies.replay import Replay
from softgauge.report.page import Block, Bullets, Heading, Paragraph, SideBySide, shown
from softgauge.search.functions import EGA_PROBLEMS

TITLE = "EGA-WNN: energy use from a genetically started wavelet network"
CITATION = "Yao, Fan, Zhao, Li and Mei, Frontiers in Energy Research 10, 2022, doi 10.3389/fenrg.2022.1009840"

_OPTIMISERS = ("ega", "rg", "es", "ec", "em", "ssp", "msp", "brkga", "nsg")
_ORDER = (["ega-wnn"], ["nsg-wnn", "brkga-wnn"], ["msp-wnn"], ["ssp-wnn"], ["ga-wnn"], ["pso-wnn"], ["wnn"])
_MODELS = [name for group in _ORDER for name in group]
_ROWS, _TESTED, _MOST_ROWS = 773, 73, 3000
_EQUAL_BUDGET = 4040


def experiments(bench: Bench, files: Files | None) -> Account:
    records = Records.read(files, pot_report.ENERGY, pot_report.NINE) if files else _simulated(bench.seed)
    sheet, target = records.sheet(fewest=50), records.targets[0]
    runs = bench.count("Runs of each network", 20, quick=3)
    splits = sheet.latest(_MOST_ROWS).windows(_MOST_ROWS, _TESTED / _ROWS, runs, bench.seed)
    added = pot_report.formula(records) | BASELINES
    printed = Contest.run(bench, splits, _networks(printed=True), added, "Fitting the networks as printed")
    equal = Contest.run(bench, splits, _networks(printed=False), added, "Fitting them at equal evaluations")
    replay = Replay.run(bench, pot_report.forecasting(records), _MODELS, quick={}, task="forecast")
    functions = FunctionStudy.run(
        bench,
        EGA_PROBLEMS,
        {name: {"method": name} for name in _OPTIMISERS},
        population=200,
        iterations=bench.count("Generations on the test functions", 500, quick=25),
        runs=bench.count("Runs on each test function", 100, quick=3, full=25),
        paired=False,
        suits=lambda method, problem: method != "nsg" or problem.dimension > 5,
    )

    on_paper, causal = printed.standing(), replay.standing(target)
    claims = [
        *_function_claims(functions),
        Claim(
            "EGA finds the fittest starting parameters. (Stricter: at equal evaluations.)",
            *(Standing.of(_fitness(contest)).beats(_MODELS[1:-1]) for contest in (printed, equal)),
        ),
        Claim("A start from EGA beats a random start.", on_paper.beats(["wnn"]), causal.beats(["wnn"])),
        Claim("EGA-WNN has the lowest RMSE of the eight.", on_paper.beats(_MODELS[1:]), causal.beats(_MODELS[1:])),
        Claim(
            "Their order is EGA, IGA (here nsg) or BRKGA, MSP, SSP, GA, PSO, and the plain network last.",
            on_paper.follows(_ORDER),
            causal.follows(_ORDER),
        ),
        Claim("The test RMSE is 305.72.", Finding.untestable("The plant's records are not public.")),
    ]
    text = (
        f"Networks of 9 wavelets are trained on the first {len(splits[0].train):,} rows and tested on the last "
        f"{len(splits[0].test):,}, with {runs} seeds. A population of 40 searches for 100 generations, with the "
        "printed 3 crossovers and 2 mutations in each; 100 epochs of gradient descent follow. The paper's IGA is "
        f"called nsg here. {pot_report.FORMULA if 'formula' in added else ''}"
    )
    blocks: list[Block] = [
        replay.beside(target, {"Paper's protocol": printed.means(), "At equal evaluations": equal.means()}),
        Heading("The data"),
        Bullets(records.description),
        Heading("The paper's protocol"),
        Paragraph(text),
        *printed.blocks(
            "Test errors with the printed settings",
            records.label(target),
            printed.spread(_fitness(printed), "Error E of the start"),
            boxes=("mae", "mre", "r"),
        ),
        Heading("At equal evaluations", 3),
        Paragraph(f"Those settings cost each search a different amount. Here each has {_EQUAL_BUDGET:,} evaluations."),
        equal.table("Test errors at equal evaluations"),
        SideBySide([equal.convergence("Error E of the start"), equal.boxes("rmse")]),
        *replay.blocks(pot_report.FORECAST),
        *functions.blocks(
            "rg is the regular GA; es, ec and em give it one of EGA's operators each. The paper's table of operators "
            "was not available to us, so the rivals and the ten dimensions are our reading. So is a floor under the "
            "mutation's steps, without which genes freeze."
        ),
    ]
    return Account(claims, replay.practical, blocks)


def _simulated(seed: int) -> Records:
    report = pot_report.simulated(_ROWS, seed)
    return replace(report, labs=report.labs.drop("current_efficiency"))


def _networks(printed: bool) -> dict[str, Entrant]:
    networks = {}
    for name in _MODELS:
        search = name.rpartition("-")[0] or None
        settings: dict[str, Any] = {"evaluations": _EQUAL_BUDGET}
        if printed:
            settings = {} if search in ("pso", "brkga") else {"search_options": {"crossovers": 3, "mutations": 2}}
        networks[name] = frozen(WaveletNetwork(hidden=9, search=search, population=40, iterations=100, **settings))
    return networks


def _fitness(contest: Contest) -> dict[str, Floats]:
    return {name: np.array([history[-1, 1] for history in runs]) for name, runs in contest.histories.items()}


def _function_claims(study: FunctionStudy) -> list[Claim]:
    def lowest(outcomes: Outcomes) -> Finding:
        claimed = {name: runs for name, runs in outcomes.items() if name != "griewank"}
        return everywhere({name: study.standing(runs).beats(list(runs)[1:]) for name, runs in claimed.items()})

    def significant(outcomes: Outcomes) -> Finding:
        excepted = {("rastrigin", "ec"), ("rastrigin", "ssp"), ("rastrigin", "brkga"), ("griewank", "rg")}
        standings = {name: study.standing(runs) for name, runs in outcomes.items()}
        wins = [s.clearly_beats(r) for name, s in standings.items() for r in s.p if (name, r) not in excepted]
        return Finding.of(all(wins), f"EGA was clearly better in {sum(wins)} of {len(wins)} comparisons.")

    def sphere(outcomes: Outcomes) -> Finding:
        ega, regular = (outcomes["sphere"][name].finals.mean() for name in ("ega", "rg"))
        return Finding.of(ega < min(1e-9, regular), f"ega {shown(ega)}, rg {shown(regular)}.")

    return [
        study.claim("EGA ends lowest on every test function but Griewank's.", lowest),
        study.claim("Its lead is significant, but for three rivals on Rastrigin's and RG on Griewank's.", significant),
        study.claim("On the sphere its mean is of the order of 1e-10 or less, and below the regular GA's.", sphere),
    ]
