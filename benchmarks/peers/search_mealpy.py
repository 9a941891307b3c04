"""mealpy's WOA on the sphere. Arguments: population, iterations, and the optimum as JSON."""

import json
import sys
import time

import numpy as np
from mealpy import WOA, FloatVar

population, iterations, optimum = int(sys.argv[1]), int(sys.argv[2]), np.array(json.loads(sys.argv[3]))


def sphere(x):
    offset = x - optimum
    return offset @ offset


bounds = FloatVar(lb=[-100.0] * len(optimum), ub=[100.0] * len(optimum))
costs, finals = [], []
for seed in range(3):
    model, start = WOA.OriginalWOA(epoch=iterations, pop_size=population), time.perf_counter()
    best = model.solve({"obj_func": sphere, "bounds": bounds, "minmax": "min", "log_to": None}, seed=seed)
    costs.append((time.perf_counter() - start) / (population * (iterations + 1)))
    finals.append(best.target.fitness)
print(json.dumps([min(costs), np.median(finals)]))
