"""The potline simulator against a plain Python loop over the same equations: python benchmarks/simulator.py"""

import inspect
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
from harness import best_time, print_table

from softgauge.aluminium import simulate, simulate_fast
from softgauge.aluminium.control import ideal
from softgauge.aluminium.formulas import bath
from softgauge.aluminium.physics import cell, voltage
from softgauge.aluminium.plant import potline

CELLS, DAYS = 300, 365
PLAIN_CELLS, PLAIN_DAYS = 20, 50


def for_scalars(module):
    """A module's functions, with `math` in place of NumPy and without the checks on arrays."""
    names = vars(module).items()
    ufuncs = {name: getattr(math, name) for name, value in names if isinstance(value, np.ufunc)}
    return ufuncs | {name: inspect.unwrap(value) for name, value in names if inspect.isfunction(value)}


def plain_loop():
    """Run the simulator's own functions as ordinary Python at its quickest, on floats in plain objects."""
    run_day, spent = potline.run_day, []

    def on_objects(cells, orders):
        objects = [SimpleNamespace(**dict(zip(cells.dtype.names, row, strict=True))) for row in cells.tolist()]
        numbers = {place: float(order) for place, order in np.ndenumerate(orders)}
        with ExitStack() as patches:
            for module in (bath, cell, ideal, voltage):
                patches.enter_context(patch.dict(vars(module), for_scalars(module)))
            start = time.perf_counter()
            run_day(objects, numbers)
            spent.append(time.perf_counter() - start)
        cells[:] = [tuple(vars(each).values()) for each in objects]

    potline.run_day = on_objects
    truth = simulate(PLAIN_CELLS, PLAIN_DAYS).truth
    return {"seconds": min(spent) * PLAIN_DAYS, "temperature": truth["temperature"].to_list()}


def cold_start():
    """Both modes on tiny runs, with nothing compiled."""
    start = time.perf_counter()
    simulate(1, 1)
    simulate_fast(1, 1)
    return time.perf_counter() - start


def in_fresh_process(job, **environment):
    command = [sys.executable, __file__, job.__name__]
    return json.loads(subprocess.run(command, env=os.environ | environment, check=True, stdout=subprocess.PIPE).stdout)


def main():
    with tempfile.TemporaryDirectory() as cache:
        cold = in_fresh_process(cold_start, NUMBA_CACHE_DIR=cache)
    plain = in_fresh_process(plain_loop, NUMBA_DISABLE_JIT="1")
    difference = np.abs(simulate(PLAIN_CELLS, PLAIN_DAYS).truth["temperature"].to_numpy() - plain["temperature"]).max()
    sizes = [(CELLS, DAYS), (CELLS // 2, DAYS), (2 * CELLS, DAYS), (CELLS, DAYS // 2), (CELLS, 2 * DAYS)]
    with patch.dict(os.environ, OMP_NUM_THREADS="1"):
        times = {size: best_time(lambda size=size: simulate(*size), repeats=2)[0] for size in sizes}
    threaded = best_time(lambda: simulate(CELLS, DAYS), repeats=2)[0]
    ours, theirs = times[CELLS, DAYS], plain["seconds"] * CELLS * DAYS / (PLAIN_CELLS * PLAIN_DAYS)
    print(
        f"The plain loop runs {PLAIN_CELLS} cells for {PLAIN_DAYS} days, and its quickest day is scaled up. "
        "Its time is the physics alone; ours includes random draws, dosing, measurements and tables.\n"
    )
    print_table(
        ["Potline simulator", "Measured", "Target"],
        [
            [f"Slow mode, {CELLS} cells for {DAYS} days, one thread (s)", ours, ""],
            ["The same on every core (s)", threaded, ""],
            ["Plain Python loop (s)", theirs, ""],
            ["Times faster, one thread", theirs / ours, "at least 50"],
            ["Largest difference between the two (K)", float(difference), "below 1e-6"],
            ["Fast mode, one cell for 30 days (s)", best_time(lambda: simulate_fast(1, 30))[0], ""],
            ["First compile of both modes (s)", cold, "at most 10"],
        ],
    )
    print_table(
        ["Cells", "Days", "Seconds", "µs per cell-day (target: level)"],
        [[cells, days, seconds, 1e6 * seconds / cells / days] for (cells, days), seconds in times.items()],
    )


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(json.dumps({"plain_loop": plain_loop, "cold_start": cold_start}[sys.argv[1]]()))
    else:
        main()
