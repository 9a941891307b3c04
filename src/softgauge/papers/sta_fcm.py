"""Yue et al. (2019): a fuzzy cognitive map for the AlF3 dose, amended by fuzzy trees and weighted by STA."""

from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from softgauge.advice.imitation import MapAdviser
from softgauge.aluminium import simulate
from softgauge.fuzzy import CognitiveMap, FuzzyController, LinearProgram, MapSettings, fit_map
from softgauge.fuzzy.expert import SIGNS, convincing
from softgauge.fuzzy.model import with_changes
from softgauge.fuzzy.terms import WORDS
from softgauge.numerics.arrays import Floats
from softgauge.numerics.metrics import rmse
from softgauge.papers.bench import Bench
from softgauge.papers.claims import Account, Claim, Finding, Standing
from softgauge.papers.data.dosing_log import LEARNT, TESTED, DosingLog
from softgauge.papers.data.records import Files
from softgauge.papers.studies.contest import Contest
from softgauge.papers.studies.entrants import Entrant, Result, mean, persistence
from softgauge.papers.studies.splits import Split
from softgauge.report.page import Block, Bullets, Heading, Paragraph, SideBySide, Table, shown

TITLE = "STA-FCM: the AlF3 dose from an augmented fuzzy cognitive map"
CITATION = "Yue, Gui, Chen, Zeng and Xie, Engineering, 2019, doi 10.1016/j.eng.2019.10.005"

_LEARNERS = ("sta", "dhl", "pso", "ga")
_MAPS: dict[str, dict[str, Any]] = {
    "": {},
    " (initial)": {"amend": False},
    " (initial, FKM)": {"amend": False, "clustering": "fkm"},
}
_OTHERS = [f"{learner}-fcm" for learner in _LEARNERS[1:]]
_EARLIER = {
    "linear program": (LinearProgram, ("MR", "ET", "dMR", "dET")),
    "fuzzy control": (FuzzyController, ("MR", "ET")),
}
_POLICIES = {"fcm": "the map", "operator": "the operator", "constant": "a constant dose", "advised": "softgauge advise"}


def experiments(bench: Bench, files: Files | None) -> Account:
    runs = bench.choose(2, 12)
    log = DosingLog.read(files) if files else DosingLog.simulated(runs * (LEARNT + TESTED), bench.seed)
    fitted, later = log.fitted_days(runs, bench.seed), log.later_days(runs, bench.seed)
    held = MapSettings(iterations=bench.choose(5, 200))
    free = _contest(bench, log.adviser, fitted, replace(held, mode="paper"), "Learning free-running maps")
    clamped = _contest(bench, log.adviser, fitted, held, "Learning maps with held inputs")
    causal = _contest(bench, log.adviser, later, held, "Testing maps on later days")
    protocols = {"Paper's protocol": free, "The same days, inputs held": clamped, "Causal replay": causal}

    def against(text: str, rivals: list[str], subject: str = "sta-fcm") -> Claim:
        scores = [contest.scores("mre") for contest in (free, causal)]
        return Claim(text, *(Standing.of({n: found[n] for n in (subject, *rivals)}).beats(rivals) for found in scores))

    claims = [
        against("STA gives a lower MAPE than DHL, PSO and GA.", _OTHERS),
        Claim(
            "STA's map settles in the fewest steps. (100 means never.)",
            *(Standing.of(_steps(c)).beats(_OTHERS) for c in (free, causal)),
        ),
        against("The amended map has a lower MAPE than the expert's.", ["sta-fcm (initial)"]),
        against(
            "On the expert's map, EFKM gives a lower MAPE than FKM.",
            ["sta-fcm (initial, FKM)"],
            "sta-fcm (initial)",
        ),
        against("The map beats linear programming and fuzzy control.", list(_EARLIER)),
        Claim(
            "Its MAPE is 6.25%, and its error 0.45 feeder shots.",
            Finding.untestable("The plant's records are not public."),
        ),
    ]
    errors = causal.means("mre")
    practical = (
        f"On later days the map missed the operator's dose by {shown(errors['sta-fcm'], 3)}%. The linear program "
        f"missed it by {shown(errors['linear program'], 3)}%, yesterday's dose by {shown(errors['last dose'], 3)}% and "
        f"the mean dose by {shown(errors['mean'], 3)}%. Copying a dose does not show that it was the right one."
    )
    settled = np.mean([run.facts["settled"] for run in free.results["sta-fcm"]])
    means = [contest.means("mre") for contest in protocols.values()]
    beside = [(name, *(column[name] for column in means)) for name in (*free.paper, "last dose", "mean")]
    blocks: list[Block] = [
        Table(
            ("Model", *protocols),
            beside,
            "MAPE by protocol",
            "In %, over the days with a dose; the MRE below is the same index. A few small doses weigh heavily in it, "
            "and the replay tests other days, so compare within a column.",
        ),
        Heading("The data"),
        Bullets(log.notes),
        Heading("The paper's protocol"),
        Paragraph(
            f"A map is learnt from the calm days among {min(LEARNT, len(fitted[0].y))}, with gaps filled from "
            f"both sides, and scored on those same days. This is repeated on {len(fitted)} stretches. "
            "Every concept moves, for up to 100 steps. A map that settles has forgotten the day that it started from; "
            f"STA's did so on {settled:.0%} of the days. The equations were not available to us, and are our reading."
        ),
        *_section(free, "Errors on the fitted days", log.label),
        Heading("Map ablations", 3),
        _ablations(protocols),
        Heading("Causal replay"),
        Paragraph(
            "Each map learns from the first two thirds of its stretch, and advises on every later day from what had "
            "been reported before that day's dose. The measured concepts are held at their values, as in the advise "
            "command."
        ),
        *_section(causal, "Errors on later days", log.label),
        SideBySide(_discoveries(causal.results["sta-fcm"][-1].facts["map"])),
        *([] if files else _closed_loop(bench)),
    ]
    return Account(claims, practical, blocks)


def _contest(
    bench: Bench, adviser: MapAdviser, splits: list[Split], settings: MapSettings, description: str
) -> Contest:
    maps: dict[str, Entrant] = {
        f"{learner}-fcm{suffix}": partial(_map, adviser, replace(settings, learner=learner, **changes))
        for (suffix, changes), learner in product(_MAPS.items(), _LEARNERS)
    }
    paper = {name: maps.pop(name) for name in ("sta-fcm", *_OTHERS)}
    paper |= {name: partial(_earlier_strategy, adviser, *strategy) for name, strategy in _EARLIER.items()}
    return Contest.run(bench, splits, paper, maps | {"last dose": persistence, "mean": mean}, description)


def _map(adviser: MapAdviser, settings: MapSettings, split: Split) -> Result:
    series, taught = dict(zip(adviser.columns, split.x.T, strict=True)), np.arange(split.train[-1] + 1)
    earlier = {key: days[taught] for key, days in series.items()}
    fitted = fit_map(adviser.expert, earlier, np.isin(taught, split.train), replace(settings, seed=split.seed))
    settled, learnt = fitted.settle(fitted.starts(series)[0, split.test]), fitted.learnt
    history = np.column_stack([np.linspace(0, learnt.evaluations, len(learnt.history)), learnt.history])
    facts = {"map": fitted, "steps": settled.steps.mean(), "settled": settled.converged.mean()}
    return Result(fitted.decisions(settled)["AFA"], history if learnt.evaluations else None, facts=facts)


def _earlier_strategy(adviser: MapAdviser, kind: Any, concepts: tuple[str, ...], split: Split) -> Result:
    values = with_changes(adviser.expert, dict(zip(adviser.columns, split.x.T, strict=True)))
    inputs = np.column_stack([values[key][0] for key in concepts])
    return Result(
        kind.fit(inputs[split.train], split.y[split.train], np.ones(len(concepts))).predict(inputs[split.test])
    )


def _steps(contest: Contest) -> dict[str, Floats]:
    return {name: np.array([run.facts["steps"] for run in contest.results[name]]) for name in ("sta-fcm", *_OTHERS)}


def _section(contest: Contest, title: str, label: str) -> list[Block]:
    main = replace(contest, results={name: contest.results[name] for name in (*contest.paper, "last dose", "mean")})
    more = main.spread(_steps(main), "Steps to settle"), main.convergence("Mean square error of the concepts")
    return main.blocks(title, label, *more, boxes=("mre", "mae"))


def _ablations(protocols: dict[str, Contest]) -> Table:
    rows = []
    for protocol, contest in protocols.items():
        errors = contest.means("mre")
        rows += [(protocol, learner, *(errors[f"{learner}-fcm{suffix}"] for suffix in _MAPS)) for learner in _LEARNERS]
    return Table(
        ("Protocol", "Learner", "Amended, EFKM", "Initial, EFKM", "Initial, FKM"),
        [("Published", "sta", 6.2521, 10.0766, 10.1028), *rows],
        "MAPE of each learner on each map",
        "Clustering only feeds the rules that amend the map, so it cannot change the initial one.",
    )


def _discoveries(fitted: CognitiveMap) -> list[Block]:
    marks = {sign: mark for mark, sign in SIGNS.items()}
    edges = [
        (edge.source, marks[edge.sign], "rules" if edge.discovered else "expert", fitted.weight(edge.source, "AFA"))
        for edge in fitted.structure.edges
        if edge.target == "AFA"
    ]
    rules = [
        (
            ", ".join(f"{key} {WORDS[level]}" for key, level in rule.conditions.items()),
            WORDS[rule.conclusion],
            rule.truth,
        )
        for rule in convincing(fitted.rules["AFA"])
    ]
    return [
        Table(("From", "Sign", "Source", "Weight"), edges, "Edges into the dose", "In the last run. d marks a change."),
        Table(("If", "Dose", "Truth"), rules, "Rules for the dose", "Those of the last run that could amend the map."),
    ]


def _closed_loop(bench: Bench) -> list[Block]:
    cells, days = bench.choose((2, 70), (20, 240))
    scenarios = ("steady", "new-alumina")
    jobs = {key: (cells, days, bench.seed, *key) for key in product(scenarios, _POLICIES)}
    found = bench.run(_deviation, jobs, "Dosing the simulated cells")
    rows = [(words, *(found[scenario, policy] for scenario in scenarios)) for policy, words in _POLICIES.items()]
    text = (
        f"The paper does not try its advice on a cell. Here each policy doses the same {cells} simulated cells for "
        f"{days} days. The map watches the operator for the first {LEARNT}, which are not scored."
    )
    title = "RMS error of the true excess AlF3 in closed loop"
    return [Heading("In closed loop"), Paragraph(text), Table(("Dosed by", *scenarios), rows, title, "In wt%.")]


def _deviation(cells: int, days: int, seed: int, scenario: str, dosing: str) -> float:
    truth = (
        simulate(cells, days, seed, scenario, dosing).truth.group_by("cell", maintain_order=True).tail(days - LEARNT)
    )
    return rmse(truth["excess_alf3_target"], truth["excess_alf3"])
