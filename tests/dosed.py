"""A small linear dosed process with a known gain, run by operators who answer yesterday's result."""

from datetime import date, timedelta

import numpy as np
import polars as pl

START = date(2026, 1, 1)


def dosed(gain=0.05, kept=0.8, feedback=8.0, whim=3.0, units=1, days=200, seed=0, demand=0.03, delay=0):
    """Columns day, line, dose and quality. `whim` is the scatter of the dose about the operators' rule."""
    rng = np.random.default_rng(seed)
    doses, results = np.full((2, units, days), 40.0)
    level, need, result = np.zeros(units), np.zeros(units), np.full(units, 5.0)
    for day in range(days):
        doses[:, day] = np.maximum(40 + feedback * (5 - result) + rng.normal(0, whim, units), 0)
        need = 0.97 * need + rng.normal(0, demand, units)
        level = kept * level + gain * (doses[:, max(day - delay, 0)] - 40) - need
        results[:, day] = result = 5 + level + rng.normal(0, 0.15, units)
    return pl.DataFrame(
        {
            "time": [START + timedelta(day) for day in range(days)] * units,
            "line": np.repeat([f"L{unit}" for unit in range(units)], days),
            "dose": doses.ravel(),
            "quality": results.ravel(),
        }
    )
