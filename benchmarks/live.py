"""The live service on a simulated fleet, through HTTP, with the default method.

python benchmarks/live.py           300 units of 10 tags and a refit, each batch sent once the last is answered
python benchmarks/live.py million   a million rows with no refit, to show the memory (a few minutes)
python benchmarks/live.py paced     the first at the true pace of a batch a second (five minutes)
python benchmarks/live.py kill      100 SIGKILLs at random moments, then a comparison with `softgauge run`
"""

import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from harness import HERE, print_table
from scipy.signal import lfilter

import softgauge

sys.path.append(str(HERE.parent / "tests"))
from plants import START, cut, fleet
from serving import Served, as_json, messages, send_under_fire

UNITS, TAGS, HISTORY = 300, 10, 200  # seconds of history
SAMPLED_EVERY, REPORTED_AFTER = 30, 10  # seconds, for each unit
SOFTGAUGE = [sys.executable, "-m", "softgauge"]


def smelter(seconds):
    """Readings once a second, and a lab sheet whose samples are staggered over the units."""
    rng = np.random.default_rng(0)
    tags = lfilter([0.3], [1, -0.95], rng.normal(size=(seconds, UNITS, TAGS)), axis=0)
    value = tags[..., 0] - 0.5 * np.roll(tags[..., 1], 3, axis=0) + np.tanh(tags[..., 2]) + rng.normal(size=UNITS)
    second, unit = np.divmod(np.arange(seconds * UNITS), UNITS)
    times = np.datetime64(START, "us") + second * np.timedelta64(1, "s")
    keys = pl.DataFrame({"time": times, "cell": pl.Series([f"cell {n}" for n in range(UNITS)])[unit]})
    readings = keys.hstack(pl.DataFrame(tags.reshape(-1, TAGS).round(4), [f"tag {n}" for n in range(TAGS)]))
    noisy = pl.Series("y", value.ravel() + 0.2 * rng.normal(size=value.size))
    labs = keys.with_columns(noisy, reported=pl.col("time") + timedelta(seconds=REPORTED_AFTER))
    return readings, labs.filter((second + unit) % SAMPLED_EVERY == 0)


def load(folder, batches, period=0, with_refit=True):
    """The service has one core. After 100 batches a refit starts beside it, and is swapped in when done."""
    readings, labs = smelter(HISTORY + batches)
    known = pl.col("reported") < START + timedelta(seconds=HISTORY)
    readings.head(HISTORY * UNITS).write_parquet(folder / "history.parquet")
    labs.filter(known).write_parquet(folder / "labs.parquet")
    fit = [*SOFTGAUGE, "fit", "history.parquet", "--lab", "labs.parquet", "--target", "y", "--unit", "cell"]
    subprocess.run([*fit, "-o", "plant.gauge"], cwd=folder, check=True, capture_output=True)
    results = labs.filter(~known).partition_by("reported")
    cores, phase, seconds, memory = sorted(os.sched_getaffinity(0)), "alone", defaultdict(list), []

    def refit():
        nonlocal phase
        phase = "while a refit runs"
        subprocess.run(
            [*fit, "--seed", "1", "--ignore", "tag 9", "-o", "refit.gauge"], cwd=folder, check=True, capture_output=True
        )
        phase = "while it is swapped in"
        with (folder / "refit.gauge").open("rb") as file:
            served.http.put("/sensor", content=file, timeout=600).raise_for_status()
        phase = "alone"

    os.sched_setaffinity(0, cores[:1])
    with Served(folder / "plant.gauge", folder / "state") as served, ThreadPoolExecutor(1) as beside:
        os.sched_setaffinity(0, cores[1:] or cores)
        service, began = psutil.Process(served.process.pid), time.perf_counter()
        idle = sum(service.cpu_times()[:2])
        for number, batch in enumerate(readings.slice(HISTORY * UNITS).iter_slices(UNITS)):
            if with_refit and number == 100:
                swapped = beside.submit(refit)
            bodies, during = {"/labs": as_json(results[number]), "/readings": as_json(batch)}, phase
            time.sleep(max(0, began + number * period - time.perf_counter()))
            started = time.perf_counter()
            for path, body in bodies.items():
                served.http.post(path, content=body).raise_for_status()
            seconds[during].append(time.perf_counter() - started)
            memory.append(service.memory_info().rss / 1e6)
        if with_refit:
            swapped.result()
        busy = (sum(service.cpu_times()[:2]) - idle) / batches

    print(f"{UNITS} simulated units of {TAGS} tags; a batch is {UNITS} rows and {results[0].height} lab results.\n")
    rows = [(name, len(s), *(1000 * np.quantile(s, [0.5, 0.99, 1])).tolist(), 200) for name, s in seconds.items()]
    print_table(("Service", "Batches", "Median (ms)", "99% (ms)", "Longest (ms)", "Target for 99% (ms)"), rows)
    share = "Share of one core at a batch a second", f"{busy:.1%}", "under 100%"
    if with_refit:
        print_table(("Measure", "Figure", "Target"), [share])
        return
    fifths = [round(np.median(part)) for part in np.array_split(memory, 5)]
    flat = f"Memory in each fifth of {batches * UNITS:,} rows (MB)", ", ".join(map(str, fifths)), "flat"
    print_table(("Measure", "Figure", "Target"), [share, flat])


def kill(folder, kills=100):
    past, (history, labs) = cut(*fleet(3, 1200), 400)
    softgauge.fit(*past, target=["y", "z"], unit="unit").save(folder / "plant.gauge")
    history.write_csv(folder / "history.csv")
    labs.write_csv(folder / "labs.csv")
    run = [*SOFTGAUGE, "run", "plant.gauge", "history.csv", "--lab", "labs.csv", "-o", "run.parquet"]
    subprocess.run(run, cwd=folder, check=True, capture_output=True)
    served = Served(folder / "plant.gauge", folder / "state")
    try:
        answers, interrupted = send_under_fire(served, list(messages(history, labs, 6)), kills)
        kept = served.http.get("/export/readings.parquet").content, served.http.get("/export/results.parquet").content
    finally:
        served.stop()
    live, offline, numbers = pl.DataFrame(answers), pl.read_parquet(folder / "run.parquet"), ["estimate", "low", "high"]
    sent = labs.filter(pl.col("reported") <= history["time"][-1])
    rows = [
        ("Kills", kills, 100),
        ("Of them during a request or a start", interrupted, ""),
        ("Rows lost or doubled", abs(history.height - pl.read_parquet(kept[0]).height), 0),
        ("Results lost or doubled", abs(sent["y"].count() + sent["z"].count() - pl.read_parquet(kept[1]).height), 0),
        (
            "Largest difference from `run`",
            float(np.abs((live[numbers] - offline[numbers]).to_numpy()).max()),
            "rounding",
        ),
        ("Statuses or reasons that differ", sum((live[c] != offline[c]).sum() for c in ("status", "reason")), 0),
    ]
    print_table(("Measure", "Figure", "Target"), rows)


if __name__ == "__main__":
    parts = {
        "": lambda f: load(f, 900),
        "million": lambda f: load(f, 3334, with_refit=False),
        "paced": lambda f: load(f, 300, 1),
        "kill": kill,
    }
    if (name := " ".join(sys.argv[1:])) not in parts:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        parts[name](Path(scratch))
