"""ReservoirPy on the same kind of reservoir: ROWS WIDTH EVALUATIONS SEEDS

It has no genetic search, so candidates are drawn at random from the paper's ranges, the ridge among them, and the best
on the last quarter is refitted. With one evaluation it is a plain fit of 300 units.
"""

import sys

import numpy as np
from models_common import dynamic_record, report, rmse
from reservoirpy.mat_gen import uniform
from reservoirpy.nodes import Reservoir, Ridge

rows, width, budget, seeds = map(int, sys.argv[1:])
WASHOUT = 10


def reservoir(radius, units, scale, density, seed):
    links = {"rc_connectivity": density, "input_connectivity": 1.0, "Win": uniform, "W": uniform}
    return Reservoir(round(units), sr=radius, input_scaling=scale, seed=seed, **links)


def fit(X, y, seed):
    y, split, rng = y[:, None], len(y) * 3 // 4, np.random.default_rng(seed)

    def error(candidate):
        states = reservoir(*candidate[:4], seed).run(X)
        readout = Ridge(10 ** candidate[4]).fit(states[:split], y[:split], warmup=WASHOUT)
        return rmse(readout.run(states[split:]), y[split:, 0])

    best = 0.9, 300, 0.3, 0.1, -2
    if budget > 1:
        best = min(rng.uniform([0.1, 50, 0.01, 0.1, -4], [0.99, 300, 1, 1, 1], (budget, 5)), key=error)
    nodes = reservoir(*best[:4], seed)
    readout = Ridge(10 ** best[4]).fit(nodes.run(X), y, warmup=WASHOUT)
    return lambda X: readout.run(nodes.run(X)), budget + (budget > 1)


report(fit, dynamic_record(rows, width), seeds)
