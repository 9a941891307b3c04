"""A small generator of water quality at one station. Every constant is our assumption; it is fitted to no river."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
from scipy.signal import lfilter

from softgauge.numerics.arrays import Floats

STEP, LAB_DELAY = timedelta(hours=6), timedelta(hours=4)
_A_DAY = 4


def water_quality(rows: int = 600, seed: int = 0) -> pl.DataFrame:
    """Six-hourly pH, dissolved oxygen, ammonia nitrogen, total phosphorus and COD (mg/L), from 20 January 2018.

    Three hidden causes drive them. Sewage raises COD, ammonia and phosphorus, and uses up oxygen over the next day.
    Storm run-off raises COD and phosphorus, and dilutes ammonia. Algae grow with the warmth of spring, add a little
    COD, and swing oxygen and pH through the day. A slow part of COD shows in no input. COD is measured to 5%.
    """
    rng = np.random.default_rng(seed)
    day = np.arange(rows) / _A_DAY

    def wandering(days: float) -> Floats:
        """Noise of unit variance that forgets over so many days."""
        kept = np.exp(-1 / (days * _A_DAY))
        return lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.standard_normal(rows))

    def measured(values: Floats, error: float) -> Floats:
        return (values * np.exp(error * rng.standard_normal(rows))).round(3)

    warmth = 16 - 10 * np.cos(2 * np.pi * day / 365)  # °C
    daylight = -np.cos(2 * np.pi * (day - 0.125))
    sewage = np.exp(0.3 * wandering(3) + 0.08 * daylight)
    storm = lfilter([1], [1, -0.75], (rng.random(rows) < 0.03) * rng.exponential(1, rows))
    algae = warmth / 20 * np.exp(0.3 * wandering(7))
    demand = 1 + lfilter([0.25], [1, -0.75], sewage - 1)
    saturation = 468 / (31.6 + warmth)
    times = pl.Series([datetime(2018, 1, 20) + row * STEP for row in range(rows)])
    return pl.DataFrame(
        {
            "time": times,
            "reported": times + LAB_DELAY,
            "pH": measured(7.9 - 0.3 * demand - 0.2 * np.tanh(storm) + algae * (0.2 + 0.15 * daylight), 0.005),
            "dissolved_oxygen": measured(saturation * np.exp(-0.25 * demand + 0.08 * algae * daylight), 0.02),
            "ammonia_nitrogen": measured(0.6 * sewage * np.exp(-0.03 * (warmth - 15)) / (1 + 0.4 * storm), 0.06),
            "total_phosphorus": measured(0.03 + 0.07 * sewage + 0.08 * storm, 0.06),
            "COD": measured(5 * np.exp(0.2 * wandering(20)) + 9 * sewage + 6 * np.tanh(storm) + 2 * algae, 0.05),
        }
    )
