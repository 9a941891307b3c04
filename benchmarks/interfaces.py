"""Every command and the main Python calls, cold and warm, at the papers' size and 100 times it. Simulated data.

Cold is a first run with no compiled code. `python benchmarks/interfaces.py commands` or `python` runs one part.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import best_time, print_table

import softgauge
from softgauge import advice, models, search
from softgauge.aluminium import simulate
from softgauge.aluminium.expert_map import SMELTER

DAYS, SMALL, LARGE, SEED = 195, 4, 400, 77  # 780 and 78,000 rows
READ = "daily.csv --lab lab.csv --unit cell --reported reported"
COMMANDS = {
    "--help": "--help",
    "simulate": f"simulate --cells {{cells}} --days {DAYS} --seed {SEED} -o simulated",
    "tidy": "tidy daily.csv --unit cell -o tidy.csv",
    "fit, with a report": f"fit {READ} --target energy -o plant.gauge --report report.html",
    "run": "run plant.gauge later.csv --lab lab.csv -o estimates.csv",
    "optimise": "optimise plant.gauge --move set_voltage --follow voltage --minimise energy",
    "advise": f"advise {READ} --cautious -o doses.csv",
    **{
        f"fit --method {method}": f"fit {READ} --target energy --method {method} -o other.gauge"
        for method in ("ridge", "pls", "iga-esn", "ega-wnn", "cawoa-elm", "msf-nn")
    },
    "compare, ridge and pls": f"compare {READ} --target energy --method ridge --method pls --seeds 1",
}


def plant(cells):
    line = simulate(cells, DAYS + 20, SEED)
    return line.daily[: cells * DAYS], line.daily[cells * DAYS :], line.lab


def seconds(command, folder, **environment):
    start = time.perf_counter()
    arguments = [sys.executable, "-m", "softgauge", *command.split()]
    subprocess.run(arguments, cwd=folder, env=os.environ | environment, capture_output=True, check=True)
    return time.perf_counter() - start


def commands(home):
    for cells in SMALL, LARGE:
        (home / str(cells)).mkdir()
        for name, frame in zip(("daily", "later", "lab"), plant(cells), strict=True):
            frame.write_csv(home / str(cells) / f"{name}.csv")
    rows = []
    for number, (name, command) in enumerate(COMMANDS.items()):
        cache = str(home / f"cache {number}")
        runs = [(command.format(cells=cells), home / str(cells)) for cells in (SMALL, SMALL, LARGE)]
        rows.append([name, *(seconds(*run, NUMBA_CACHE_DIR=cache) for run in runs)])
    print_table(["Command (s)", "780 rows, cold", "780 rows, warm", "78,000 rows, warm"], rows)


def calls(cells, home):
    daily, later, lab = plant(cells)
    read = {"unit": "cell", "reported": "reported"}
    fitting = time.perf_counter()
    sensor = softgauge.fit(daily, lab, target="energy", **read)
    yield "fit", time.perf_counter() - fitting
    days = later.partition_by("time")
    yield "observe, one row a unit", best_time(lambda: sensor.observe(days.pop(0)), 9)[0]
    yield "learn, one result a unit", best_time(lambda: sensor.learn(lab.tail(cells)))[0]
    yield "save", best_time(lambda: sensor.save(home / "plant.gauge"))[0]
    yield "load", best_time(lambda: softgauge.load(home / "plant.gauge"))[0]
    yield (
        "optimise",
        best_time(lambda: advice.optimise(sensor, ["set_voltage"], minimise="energy", follow="voltage"), 1)[0],
    )
    yield "advise", best_time(lambda: advice.advise(daily, lab, conventions=SMELTER, cautious=True, **read), 1)[0]
    bounds = [(-5, 5)] * 30
    yield (
        "minimize, 30 or 3,000 whales",
        best_time(lambda: search.minimize(lambda x: ((x - 1) ** 2).sum(1), bounds, population=cells * 30 // SMALL), 1)[
            0
        ],
    )
    x = np.random.default_rng(SEED).normal(size=(daily.height, 9))
    y = np.sin(x[:, 0]) + x[:, 1] * x[:, 2] + x[:, 8] / 10
    for name in models.__all__:
        model = getattr(models, name)().fit(x[:60], y[:60])
        start = time.perf_counter()
        model.fit(x, y).predict(x)
        yield f"{name}, fit and predict", time.perf_counter() - start


def python(home):
    dict(calls(SMALL, home))
    small, large = dict(calls(SMALL, home)), dict(calls(LARGE, home))
    print_table(["Python, warm (ms)", "780 rows", "78,000 rows"], [(n, 1e3 * small[n], 1e3 * large[n]) for n in small])


if __name__ == "__main__":
    for part in commands, python:
        if sys.argv[1:] in ([], [part.__name__]):
            with tempfile.TemporaryDirectory() as folder:
                part(Path(folder))
