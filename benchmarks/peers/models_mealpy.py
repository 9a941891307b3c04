"""mealpy's GA on a 9-unit wavelet network with a NumPy forward pass: ROWS WIDTH EVALUATIONS SEEDS"""

import sys

import numpy as np
from mealpy import GA, FloatVar
from models_common import report, static_record

rows, width, budget, seeds = map(int, sys.argv[1:])
HIDDEN, POPULATION = 9, 40


def forward(genes, X):
    v, a, b = genes[HIDDEN * width :].reshape(3, HIDDEN)
    z = (X @ genes[: HIDDEN * width].reshape(HIDDEN, width).T - b) / a
    return (np.cos(1.75 * z) * np.exp(-z * z / 2)) @ v


def fit(X, y, seed):
    calls = 0

    def error(genes):
        nonlocal calls
        calls += 1
        residual = forward(genes, X) - y
        return residual @ residual / (2 * len(y))

    low, high = np.full(HIDDEN * (width + 3), -1.0), np.ones(HIDDEN * (width + 3))
    low[-2 * HIDDEN : -HIDDEN], high[-2 * HIDDEN : -HIDDEN] = 0.5, 2
    problem = {"obj_func": error, "bounds": FloatVar(low, high), "minmax": "min", "log_to": None}
    best = GA.BaseGA(epoch=budget // POPULATION - 1, pop_size=POPULATION).solve(problem, seed=seed)
    return lambda X: forward(best.solution, X), calls


report(fit, static_record(rows, width), seeds)
