"""What both sides of the model benchmark share: the simulated records and the report of one fit."""

import json
import time
from pathlib import Path

import numpy as np

TEST_ROWS = 2000


def static_record(rows, width):
    """A noisy nonlinear function of the present inputs, as (X, y, test X, test y), all within about [-1, 1]."""
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (rows + TEST_ROWS, width))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + np.tanh(X @ rng.normal(size=width) / width**0.5)
    return _split(X, y + 0.1 * rng.normal(size=len(y)), rows)


def dynamic_record(rows, width):
    """The same for a lagged, saturating response to slowly moving inputs."""
    rng = np.random.default_rng(0)
    X = np.tanh(0.7 * _lagged(rng.normal(size=(rows + TEST_ROWS, width)), 0.6))
    y = _lagged(np.tanh(2 * X @ rng.normal(size=width) / width**0.5), 0.7) + 0.5 * np.roll(X[:, 0], 3)
    return _split(X, y + 0.1 * rng.normal(size=len(y)), rows)


def _lagged(values, memory):
    for row in range(1, len(values)):
        values[row] += memory * values[row - 1]
    return values * (1 - memory**2) ** 0.5


def _split(X, y, rows):
    y = y / np.abs(y[:rows]).max()
    return X[:rows], y[:rows], X[rows:], y[rows:]


def rmse(estimates, truth):
    return float(np.sqrt(np.mean((np.ravel(estimates) - truth) ** 2)))


def _megabytes(field):
    """VmRSS now, or its peak VmHWM. Linux only, since getrusage would report the parent's peak."""
    status = Path("/proc/self/status")
    return int(status.read_text().split(f"{field}:")[1].split()[0]) / 1024 if status.exists() else float("nan")


def report(fit, record, seeds):
    """Print the least time per evaluation and the median test RMSE of `fit(X, y, seed) -> (predict, evaluations)`."""
    X, y, test_X, test_y = record
    before, costs, errors = _megabytes("VmRSS"), [], []
    for seed in range(seeds):
        start = time.perf_counter()
        predict, evaluations = fit(X, y, seed)
        costs.append((time.perf_counter() - start) / evaluations)
        errors.append(rmse(predict(test_X), test_y))
    peak = _megabytes("VmHWM")
    figures = {"seconds": min(costs), "rmse": float(np.median(errors)), "peak": peak, "added": peak - before}
    print(json.dumps(figures | {"evaluations": evaluations}))
