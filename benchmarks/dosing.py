"""Dosing advice on the simulated potline: in closed loop, and as agreement with the operators on later days.

The advisers were tuned on seeds below 100, with the 400 kA design and the usual spread between cells.
"""

import numpy as np
import polars as pl
from harness import print_table

from softgauge.advice import advise
from softgauge.aluminium import simulate
from softgauge.aluminium.expert_map import SMELTER
from softgauge.fuzzy import MapSettings

DAYS, SCORED = 240, 120
TARGETS = {"steady": 0.95, "new-alumina": 0.60}
POLICIES = {
    "operator": "operator rule",
    "constant": "constant dose",
    "trailing": "operator rule, trailing base",
    "fcm": "cognitive map",
    "advised": "outcome adviser",
}


def closed_loop(scenario, dosing, seeds, cells, **plant):
    """RMS error of true excess AlF3, s.d. of each cell's dose, and RMS of its daily change."""
    squares = []
    for seed in seeds:
        truth = simulate(cells, DAYS, seed, scenario, dosing, **plant).truth.tail(SCORED * cells)
        errors = truth.select(pl.col("excess_alf3") - pl.col("excess_alf3_target")).to_numpy()
        doses = truth["alf3_dose"].to_numpy().reshape(SCORED, cells)
        squares.append([np.mean(errors**2), doses.var(axis=0).mean(), np.mean(np.diff(doses, axis=0) ** 2)])
    return np.sqrt(np.mean(squares, axis=0))


def policies():
    print(f"Closed loop (simulated): 40 cells, seed 1001, the last {SCORED} of {DAYS} days\n")
    rows = []
    for scenario, target in TARGETS.items():
        found = {dosing: closed_loop(scenario, dosing, [1001], 40) for dosing in POLICIES}
        for dosing, name in POLICIES.items():
            (error, scatter, _), (ratio, scatter_ratio, _) = found[dosing], found[dosing] / found["operator"]
            aims = (f"<= {target}", "<= 2") if dosing == "advised" else ("", "")
            rows.append((scenario, name, error, ratio, aims[0], round(scatter, 6), round(scatter_ratio, 6), aims[1]))
    header = ("scenario", "dosing", "RMS error (wt%)", "of operator's", "target", "dose s.d. (kg)", "of operator's")
    print_table((*header, "target"), rows)


def other_plants():
    print("The outcome adviser over the operator rule, on other plants (simulated)\n")
    plants = {
        "170 kA, twice the spread, 20 cells": ([1002], 20, {"preset": "170kA", "spread": 2.0}),
        "set points left alone, 20 cells": ([1003], 20, {"moves": False}),
        "4 cells, 2 seeds": ([1004, 1005], 4, {}),
        "1 cell, 4 seeds": (range(1006, 1010), 1, {}),
    }
    rows = []
    for name, (seeds, cells, plant) in plants.items():
        for scenario, target in TARGETS.items():
            ours, theirs = (closed_loop(scenario, dosing, seeds, cells, **plant) for dosing in ("advised", "operator"))
            ratios = ours / theirs
            rows.append((name, scenario, ratios[0], f"<= {target}", *ratios[1:], "<= 2"))
    print_table(("plant", "scenario", "RMS error", "target", "dose s.d.", "daily change", "target"), rows)


def agreement():
    print("Agreement with the operators (simulated): 10 cells, seed 1001, fitted on 120 days, scored on the next 60\n")
    run = simulate(10, 180, 1001)
    found = advise(run.daily, run.lab, unit="cell", reported="reported", method="map", conventions=SMELTER)
    maps = {
        "initial map, FKM": ("fkm", False),
        "initial map, EFKM": ("efkm", False),
        "amended map, EFKM": ("efkm", True),
    }
    variants = {
        f"{name}, {learner_name}": MapSettings(clustering=clustering, amend=amend, learner=learner)
        for name, (clustering, amend) in maps.items()
        for learner, learner_name in {"sta": "STA", "pso": "PSO", "rg": "GA", "dhl": "DHL"}.items()
    }
    variants["amended map, EFKM, STA, all concepts moving"] = MapSettings("paper", iterations=50)
    scores, fitted = found.imitator.compare(found.history, 120, variants)
    rows = [
        (s.method, s.mape, s.mae, s.steps or "", fitted[s.method].learnt.evaluations if s.steps else "") for s in scores
    ]
    print_table(("method", "MAPE (%)", "MAE (kg)", "steps to settle", "evaluations"), rows)


if __name__ == "__main__":
    policies()
    other_plants()
    agreement()
