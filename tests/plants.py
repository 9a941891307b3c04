"""Made-up plants with known behaviour."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
from scipy.signal import lfilter

START, HOUR = datetime(2026, 1, 1), timedelta(hours=1)


def wander(rng, rows, memory=0.8):
    """A signal of unit variance that remembers its past."""
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=rows))


def clock(rows):
    return pl.datetime_range(START, START + (rows - 1) * HOUR, "1h", eager=True)


def sampled(history, values, every=4, delay=3, name="y"):
    """A lab sheet with every `every`-th value, reported `delay` hours later."""
    keys = [key for key in ("time", "unit") if key in history.columns]
    labs = history.select(keys).with_columns(pl.Series(name, values), reported=pl.col("time") + delay * HOUR)
    return labs.gather_every(every)


def plant(rows=900, seed=0, noise=0.2, every=4, delay=3):
    """y = 50 + 0.1 current(t - 3) - 0.5 heat(t). `flow` follows the current, and `spare` means nothing."""
    rng = np.random.default_rng(seed)
    current, heat = 400 + 20 * wander(rng, rows + 3), 960 + 2 * wander(rng, rows)
    truth = 50 + 0.1 * (current[:-3] - 400) - 0.5 * (heat - 960)
    tags = {"current": current[3:], "heat": heat, "flow": current[3:] / 10 + rng.normal(size=rows)}
    history = pl.DataFrame({"time": clock(rows), **tags, "spare": wander(rng, rows)})
    return history, sampled(history, truth + noise * rng.normal(size=rows), every, delay), truth


def fleet(units=3, rows=400, **options):
    """Plants that differ by an offset. Each lab sheet also has `z`, on every other sample."""
    histories, sheets = [], []
    for number in range(units):
        history, labs, _ = plant(rows, seed=number, **options)
        name = pl.lit(f"cell {number}").alias("unit")
        histories.append(history.with_columns(name))
        z = pl.when(pl.int_range(pl.len()) % 2 == 0).then(200 - 2 * pl.col("y"))
        sheets.append(labs.with_columns(name, y=pl.col("y") + number, z=z))
    return pl.concat(histories).sort("time", "unit"), pl.concat(sheets).sort("time", "unit")


def cut(history, labs, row):
    """What was known before hour `row`, and what came after."""
    time = START + row * HOUR
    early, known = pl.col("time") < time, pl.col("reported") < time
    return (history.filter(early), labs.filter(known)), (history.filter(~early), labs.filter(~known))
