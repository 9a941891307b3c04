"""The optimisers against mealpy and pygmo, and against each other: python benchmarks/search.py [--accuracy]"""

import json
import sys

import numpy as np
from harness import best_time, peer_python, print_table, run_peer

from softgauge.search import METHODS, minimize
from softgauge.search.functions import CAWOA_PROBLEMS

POPULATION, ITERATIONS = 30, 1000
BUDGET = POPULATION * (ITERATIONS + 1)
NAMES = [name for name in METHODS if name != "ga"]  # another name for rg
SPHERES = {"centred": CAWOA_PROBLEMS["sphere"], "shifted": CAWOA_PROBLEMS["sphere"].shifted()}


def median_final(problem, method, seeds):
    runs = [minimize(problem, problem.bounds, method, seed=seed, evaluations=BUDGET) for seed in range(seeds)]
    return float(np.median([run.fun for run in runs]))


def cost(problem, method, repeats=7):
    """Seconds per evaluation."""
    seconds, _ = best_time(lambda: minimize(problem, problem.bounds, method, POPULATION, evaluations=BUDGET), repeats)
    return seconds / BUDGET


def against_peers():
    peers = [
        ("mealpy WOA", peer_python("mealpy", "mealpy==3.0.3"), "search_mealpy.py", 60),
        ("pygmo PSO", peer_python("pygmo", "pygmo"), "search_pygmo.py", 4),
    ]
    rows = []
    for peer, python, script, target in peers:
        for place, problem in SPHERES.items():
            theirs, final = run_peer(python, script, POPULATION, ITERATIONS, json.dumps(problem.optimum.tolist()))
            ours, finals = cost(problem, "woa"), [median_final(problem, name, 3) for name in ("woa", "cawoa", "pso")]
            rows.append([peer, place, 1e6 * theirs, 1e6 * ours, theirs / ours, target, final, *finals])
    print("WOA on the sphere, 30 x 30-D x 1000, NumPy objective. Final values are medians of 3 seeds.\n")
    speed = ["Peer", "Optimum", "Peer µs/evaluation", "Our WOA", "Ratio", "At least"]
    print_table([*speed, "Peer's final", "Our WOA's", "Our CAWOA's", "Our PSO's"], rows)


def against_woa():
    rounds = [[cost(SPHERES["shifted"], name, 1) for name in NAMES] for _ in range(7)]  # in turn, as machines wander
    costs = dict(zip(NAMES, np.min(rounds, axis=0), strict=True))
    print("Cost of each optimiser on the shifted sphere, objective included.\n")
    rows = [[name, 1e6 * seconds, seconds / costs["woa"], 3] for name, seconds in costs.items()]
    print_table(["Method", "µs/evaluation", "Times WOA's", "At most"], rows)


def accuracy():
    problems = {name: CAWOA_PROBLEMS[name] for name in ("sphere", "rastrigin", "ackley")}
    header = [title for name in problems for title in (name, "shifted")]
    columns = [version for problem in problems.values() for version in (problem, problem.shifted())]
    print(f"Median final value of 9 seeds, 30-D, {BUDGET} evaluations.\n")
    print_table(["Method", *header], [[name, *(median_final(p, name, 9) for p in columns)] for name in NAMES])


if __name__ == "__main__":
    if sys.argv[1:] == ["--accuracy"]:
        accuracy()
    else:
        against_peers()
        against_woa()
