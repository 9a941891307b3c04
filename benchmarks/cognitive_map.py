"""Learning a cognitive map of 13 concepts from 60 days: time per evaluated map, against FCMpy's genetic algorithm.

Both times cover the whole search. FCMpy is timed on three generations. One of its evaluations takes 59 steps of the
map, as in our first row. The other rows do more: they run each of the 59 days until the map settles, which with all
concepts moving takes up to 100 times as many steps, so that row has no target.
"""

import tempfile
from pathlib import Path

import numpy as np
from harness import best_time, peer_python, print_table, run_peer

from softgauge.aluminium.expert_map import EXPERT_MAP
from softgauge.fuzzy import Dynamics, learn_weights

TARGET = 200


def main():
    states = np.random.default_rng(0).uniform(0.1, 0.9, (60, 13))
    python = peer_python(
        "fcmpy", "numpy pandas tqdm scikit-fuzzy scipy networkx packaging openpyxl", "--no-deps fcmpy==0.0.21"
    )
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "states.npy"), states)
        peer = run_peer(python, "fcmpy_learning.py", path)
    theirs = peer["seconds"] / peer["evaluations"]

    every, signs = np.zeros((13, 13)), EXPERT_MAP.signs
    cases = {
        "all 169 weights, 59 steps, GA": (
            every,
            range(13),
            {"method": "rg", "biased": False, "dynamics": Dynamics(1, steps=1)},
        ),
        "the aluminium map as it advises, STA": (signs, range(10, 13), {}),
        "the aluminium map with all concepts moving, STA": (
            signs,
            range(13),
            {"biased": False, "dynamics": Dynamics(1)},
        ),
    }
    rows = [("FCMpy 0.0.21", peer["evaluations"], peer["seconds"], 1e6 * theirs, "", "")]
    for name, (edges, moving, options) in cases.items():
        seconds, learnt = best_time(lambda: learn_weights(edges, states[:-1], states[1:], moving, **options), 2)  # noqa: B023
        ours = seconds / learnt.evaluations
        rows.append(
            (name, learnt.evaluations, seconds, 1e6 * ours, theirs / ours, "" if "moving" in name else f">= {TARGET}")
        )
    print_table(("learning", "evaluations", "seconds", "µs each", "times FCMpy", "target"), rows)


if __name__ == "__main__":
    main()
