"""How well the filter networks follow a drifting plant. Everything here is simulated, and scored against the truth."""

import numpy as np
import polars as pl
from harness import print_table

from softgauge.aluminium import Logbook, simulate
from softgauge.models import FilterNetwork
from softgauge.models.filtering.perceptron import mean_output
from softgauge.models.filtering.running import FILTERS

DAYS, TRAINING, SEEDS = 780, 300, range(100, 104)
TARGETS = ["energy", "current_efficiency"]


def potline(noise, seed):
    """One ageing cell whose alumina changes: the nine daily inputs, that day's results, and the truth."""
    run = simulate(1, DAYS, seed, "new-alumina", preset="170kA", ageing=True, noise=noise, faults=noise == "mixed")
    inputs = run.daily.select(Logbook.DAILY[:9]).fill_null(strategy="forward")
    inputs = inputs.fill_null(strategy="backward")  # only the first training days are left to fill
    results = run.daily.select("time").join(run.lab, on="time", how="left", maintain_order="left")
    return inputs.to_numpy(), results[TARGETS].to_numpy(), run.truth[TARGETS].to_numpy()


def known_network(change, seed):
    """A 9-9-2 network with noise of 0.05, of which a tenth is five times larger."""
    rng = np.random.default_rng(seed)
    inputs = rng.uniform(-1, 1, (DAYS, 9))
    truth = mean_output(rng.normal(0, 0.5, (1, 110)), np.ones(1), inputs, 2)
    if change == "sudden shifts":
        truth += np.cumsum((rng.random((DAYS, 1)) < 0.02) * rng.normal(0, 0.25, truth.shape), axis=0)
    if change == "drift after training":
        truth[400:] += np.cumsum(rng.normal(0, 0.03, truth[400:].shape), axis=0)
    return inputs, truth + rng.normal(0, 0.05, truth.shape) * np.where(rng.random(truth.shape) < 0.1, 5, 1), truth


def least_squares(inputs, results):
    """Recursive least squares, with the forgetting factor that forecasts the later training rows best."""
    rows = np.column_stack([(inputs - inputs[:TRAINING].mean(0)) / inputs[:TRAINING].std(0), np.ones(DAYS)])
    centre, factors = np.nanmean(results[:TRAINING], axis=0), np.array([0.8, 0.85, 0.9, 0.93, 0.96, 0.98, 0.99, 1.0])
    gram, cross = np.zeros((len(factors), 10, 10)), np.zeros((len(factors), 10, 2))
    forecasts = np.empty((len(factors), DAYS, 2))
    for day, (row, result) in enumerate(zip(rows, results - centre, strict=True)):
        forecasts[:, day] = centre + row @ np.linalg.solve(gram + np.diag([1.0] * 9 + [1e-6]), cross)
        if np.isfinite(result).all():
            gram = factors[:, None, None] * gram + np.outer(row, row)
            cross = factors[:, None, None] * cross + np.outer(row, result)
    errors = np.nanmean(abs(forecasts - results)[:, TRAINING // 2 : TRAINING], axis=1)
    return forecasts[errors.argmin(axis=0), TRAINING:, [0, 1]].T


def yesterday(_, results):
    return pl.DataFrame(results, nan_to_null=True).fill_null(strategy="forward").to_numpy()[TRAINING - 1 : -1]


def score(method, plant, setting, seed):
    """Each target's RMSE after the training rows, every row predicted before it is learnt."""
    inputs, results, truth = plant(setting, seed)
    if callable(method):
        predicted = method(inputs, results)
    else:
        name, noise = method
        model = FilterNetwork(filter=name, particles=200 if name == "pf" else 20, noise=noise, random_state=seed)
        model.fit(inputs[:TRAINING], results[:TRAINING])
        predicted = model.predict_then_learn(inputs[TRAINING:], results[TRAINING:])
    return np.sqrt(np.mean((predicted - truth[TRAINING:]) ** 2, axis=0))


def table(methods, plant, settings):
    """The mean RMSE over the seeds, shaped (methods, settings, targets)."""
    scores = [[[score(m, plant, setting, seed) for seed in SEEDS] for setting in settings] for m in methods]
    return np.mean(scores, axis=2)


def main():
    methods = {"yesterday's value": yesterday, "recursive least squares": least_squares, "frozen": (None, "gaussian")}
    methods |= {name: (name, "gaussian") for name in FILTERS}
    methods |= {f"{name}, mixed": (name, "mixed") for name in FILTERS}
    errors = table(methods.values(), potline, ["gaussian", "mixed"]).reshape(len(methods), -1)
    print(f"Simulated potline: mean RMSE over {len(SEEDS)} cells, in kWh/t and points of current efficiency.\n")
    header = [f"{target}, {noise} noise" for noise in ("Gaussian", "mixed") for target in ("Energy", "Efficiency")]
    print_table(["Method", *header], [[name, *row] for name, row in zip(methods, errors, strict=True)])

    methods = {"ukf": ("ukf", "gaussian"), "ukf, mixed": ("ukf", "mixed"), "msf, mixed": ("msf", "mixed")}
    changes = ["no change", "sudden shifts", "drift after training"]
    errors = table(methods.values(), known_network, changes).mean(axis=2)
    print("A known network under mixed noise: mean RMSE.\n")
    print_table(["Method", *changes], [[name, *row] for name, row in zip(methods, errors, strict=True)])


if __name__ == "__main__":
    main()
