"""The filter networks' speed against FilterPy, its growth with size, and a long run on collinear inputs."""

import os
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import best_time, peer_python, print_table, run_peer

from softgauge.errors import InputError
from softgauge.models import FilterNetwork
from softgauge.models.filtering.perceptron import mean_output, weight_count
from softgauge.models.filtering.running import Scheme, WeightFilter

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # for the peer, which is fastest so


def problem(count, inputs=9):
    """A known network's noisy outputs, and starting weights that are a little off."""
    rng = np.random.default_rng(0)
    true, rows = rng.normal(0, 0.6, weight_count(inputs, 9, 2)), rng.uniform(-1, 1, (count, inputs))
    results = mean_output(true[None], np.ones(1), rows, 2) + rng.normal(0, 0.05, (count, 2))
    levels = {"variance": 1e-2, "drift": 1e-5, "noise": np.full(2, 0.05**2)}
    return {"weights": true + rng.normal(0, 0.1, len(true)), "rows": rows, "results": results} | levels


def filtered(case, name, particles=20, noise="gaussian"):
    """The filter after predicting and then learning every row."""
    scheme, drift = Scheme(name, particles, noise), np.full(len(case["weights"]), case["drift"])
    rng = np.random.default_rng(1)
    running = WeightFilter.start(scheme, case["weights"], case["variance"], drift, case["noise"], rng)
    running.update(case["rows"], case["results"], horizon=0)
    return running


def against_filterpy():
    case = problem(780)
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "case.npz"), **case)
        peer = run_peer(peer_python("filterpy", "filterpy"), "filterpy_filters.py", path)
    rows = []
    for name, target in ("ekf", 25), ("ukf", 50), ("msf", 40):
        seconds, running = best_time(lambda name=name: filtered(case, name))
        theirs = peer[name][0] if name in peer else 20 * peer["ukf"][0]
        gap = f"{abs(running.weights[0] - peer[name][1]).max():.0e}" if name in peer else ""
        rows.append([name, 1e3 * seconds, 1e3 * theirs, theirs / seconds, target, gap])
    print("A 9-9-2 network, 780 rows, one thread. MSF has 20 particles, against 20 times one FilterPy UKF's time.\n")
    print_table(["Filter", "Ours (ms)", "FilterPy (ms)", "Times faster", "Target", "Largest gap in a weight"], rows)


def growth():
    filters = [("ekf", 1), ("ukf", 1), ("pf", 200), ("epf", 20), ("upf", 20), ("msf", 20), ("msf", 50), ("msf", 100)]
    rows = []
    for name, particles in filters:
        row = [name, particles]
        for inputs in 9, 20, 30:
            case = problem(400 if particles == 1 else 40, inputs)
            seconds, running = best_time(lambda job=(case, name, particles): filtered(*job), repeats=2)
            row.append(1e3 * seconds / len(case["rows"]))
        rows.append([*row, (running.covariances.nbytes + running.weights.nbytes) / 1e6])
    print("Milliseconds a row, with 9 hidden units and 2 outputs. Large clouds are spread over the cores.\n")
    print_table(["Filter", "Particles", "9 inputs", "20 inputs", "30 inputs", "MB at 30 inputs"], rows)


def refusal():
    model, case, start = FilterNetwork(hidden=200, particles=100), problem(780, 30), time.perf_counter()
    try:
        model.fit(case["rows"], case["results"])
    except InputError as error:
        print(f"A 30-200-2 network is refused in {1e3 * (time.perf_counter() - start):.0f} ms: {error}\n")


def long_run():
    rng, case = np.random.default_rng(2), problem(100_000)
    case["rows"] = case["rows"][:, :2] @ rng.uniform(-0.5, 0.5, (2, 9))
    truth = np.tanh(2 * case["rows"][:, :2])
    outliers = (rng.random(truth.shape) < 0.02) * rng.standard_cauchy(truth.shape)
    case["results"] = truth + rng.normal(0, 0.05, truth.shape) + outliers
    rows = []
    for name, particles in ("ekf", 1), ("ukf", 1), ("msf", 3):
        running = filtered(case, name, particles, "mixed")
        covariances = running.covariances[:, :110, :110]
        sound = np.isfinite(running.weights).all() and np.isfinite(np.linalg.cholesky(covariances)).all()
        values = np.linalg.eigvalsh(covariances)
        error = np.sqrt(np.mean((running.predict(case["rows"]) - truth) ** 2))
        rows.append([name, particles, "yes" if sound else "NO", values.min(), values.max(), error])
    print("100,000 updates of a 9-9-2 network on inputs of rank 2, with noise of 0.05 and 2% Cauchy outliers.\n")
    print_table(["Filter", "Particles", "Finite and factorisable", "Least eigenvalue", "Greatest", "Final RMSE"], rows)


if __name__ == "__main__":
    against_filterpy()
    growth()
    refusal()
    long_run()
