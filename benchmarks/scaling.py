"""The default method on a year of minute data, and pooled over a simulated potline. Takes a few minutes.

All the data are simulated. Each size runs in a process of its own, whose peak memory includes the data.
"""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime, timedelta

import numpy as np
import polars as pl
from harness import print_table
from scipy.signal import lfilter

import softgauge
from softgauge import aluminium

YEAR, TAGS = 525_600, 50


def minute_data(rows, results):
    rng, start = np.random.default_rng(0), datetime(2025, 1, 1)
    tags = {f"tag{j}": lfilter([0.14], [1, -0.99], rng.normal(size=rows)) for j in range(TAGS)}
    y = np.roll(tags["tag0"], 30) - 0.5 * lfilter([0.05], [1, -0.95], tags["tag1"]) + np.tanh(tags["tag2"])
    clock = pl.datetime_range(start, start + timedelta(minutes=rows - 1), "1m", eager=True)
    labs = pl.DataFrame({"time": clock, "reported": clock + timedelta(hours=2), "y": y + 0.2 * rng.normal(size=rows)})
    return pl.DataFrame({"time": clock, **tags}), labs[np.linspace(0, rows - 1, results).astype(int)]


def fit_and_replay(rows, results):
    """Seconds, peak gigabytes and held-out RMSE. Fitting replays the whole history through the sensor."""
    softgauge.fit(*minute_data(600, 30), target="y", reported="reported")  # loads the kernels
    data, start = minute_data(rows, results), time.perf_counter()
    sensor = softgauge.fit(*data, target="y", reported="reported")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    return time.perf_counter() - start, peak, sensor.assessments["y"].rmse


def scaling():
    sizes, measured = [(YEAR // 10, 1000), (YEAR, 1000), (YEAR, 10_000), (YEAR // 10, YEAR // 10), (YEAR, YEAR)], []
    for size in sizes:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            measured.append(pool.submit(fit_and_replay, *size).result())
    header = ["Rows", "Results", "Seconds", "Peak GB (target 2)", "RMSE (noise is 0.2)"]
    print_table(header, [[*size, *figures] for size, figures in zip(sizes, measured, strict=True)])
    steps = {"rows": (0, 1), "results": (1, 2), "rows and results": (3, 4)}
    growth = [[what, measured[large][0] / measured[small][0]] for what, (small, large) in steps.items()]
    print_table(["Ten times the", "Time grows by (target 12)"], growth)


def pooling(target, every, cells=24, sparse=6, days=300, fitted=200):
    """The RMSE of pooled and of separate sensors on `sparse` cells that keep one result in `every`, or none."""
    run = aluminium.simulate(cells=cells, days=days, seed=1)
    daily, truth = (
        run.daily.drop("last_molecular_ratio"),
        run.truth.select(pl.col("time").dt.cast_time_unit("us"), "cell", truth=target),
    )
    few = daily["cell"].unique().sort()[:sparse].to_list()
    kept = pl.int_range(pl.len()).over("cell") % every == 0 if every else False
    labs = run.lab.select("time", "reported", "cell", target).drop_nulls().filter(~pl.col("cell").is_in(few) | kept)
    cut = daily["time"].unique().sort()[fitted]
    early, known = pl.col("time") < cut, pl.col("reported") < cut

    def errors(chosen):
        rows, results = (frame.filter(pl.col("cell").is_in(chosen)) for frame in (daily, labs))
        options = {"target": target, "unit": "cell", "reported": "reported"}
        sensor = softgauge.fit(rows.filter(early), results.filter(known), **options)
        estimates = sensor.observe(rows.filter(~early), results.filter(~known)).filter(pl.col("unit").is_in(few))
        both = estimates.join(truth, left_on=["time", "unit"], right_on=["time", "cell"])
        return (both["estimate"] - both["truth"]).to_numpy()

    pooled = np.sqrt(np.mean(errors(daily["cell"].unique().to_list()) ** 2))
    separate = np.sqrt(np.mean(np.concatenate([errors([cell]) for cell in few]) ** 2)) if every else "no sensor"
    results = labs.filter(known, pl.col("cell").is_in(few)).height // sparse
    return [target, results, pooled, separate, truth.filter(~early, pl.col("cell").is_in(few))["truth"].std()]


def main():
    header = ["Simulated target", "Results per cell", "Pooled RMSE (target: lower)", "Separate RMSE", "Its spread"]
    cases = ("excess_alf3", 0), ("excess_alf3", 10), ("excess_alf3", 3), ("current_efficiency", 10)
    print_table(header, [pooling(*case) for case in cases])
    scaling()


if __name__ == "__main__":
    main()
