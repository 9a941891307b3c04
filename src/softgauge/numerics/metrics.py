"""The papers' indices of prediction error, and summaries of repeated runs."""

import numpy as np
from numpy.typing import ArrayLike

from softgauge.errors import InputError
from softgauge.numerics.arrays import Floats


def rmse(actual: ArrayLike, predicted: ArrayLike) -> float:
    """Root mean square error over the rows that have an actual value."""
    truth, estimates = _scored(actual, predicted)
    return float(np.sqrt(np.mean((estimates - truth) ** 2)))


def indices(actual: ArrayLike, predicted: ArrayLike) -> dict[str, float]:
    """Error indices over the rows that have an actual value. A missing prediction there makes them NaN.

    `max_error`, `min_error` and `mean_error` are absolute; the papers also call the last one `mae`.
    `mre` is in percent, over the actual values that are not 0. `r` is Pearson's, NaN if either side is constant.
    """
    truth, estimates = _scored(actual, predicted)
    errors, nonzero = np.abs(estimates - truth), truth != 0
    squares = errors**2
    varying = np.ptp(truth) > 0 and 0 < np.ptp(estimates) < np.inf
    found = {
        "max_error": errors.max(),
        "min_error": errors.min(),
        "mean_error": errors.mean(),
        "sse": squares.sum(),
        "mse": squares.mean(),
        "rmse": np.sqrt(squares.mean()),
        "mae": errors.mean(),
        "mre": 100 * np.mean(errors[nonzero] / np.abs(truth[nonzero])) if nonzero.any() else np.nan,
        "r": np.corrcoef(truth, estimates)[0, 1] if varying else np.nan,
    }
    return {name: float(value) for name, value in found.items()}


def summary(finals: ArrayLike, optimum: float = 0.0, tolerance: float = 1e-8) -> dict[str, float]:
    """Of the final values of repeated runs: `best`, `worst`, `mean`, sample `sd` (NaN for one run),
    `rmse` from the optimum, and `success_rate`, the percentage that ended within `tolerance` of it.
    """
    values = np.asarray(finals, np.float64).ravel()
    if not len(values):
        raise InputError("There are no runs to summarise. Give at least one final value.")
    scale = np.abs(values - optimum).max()  # searches reach 1e-200, whose square would underflow
    scale = scale if 0 < scale < np.inf else 1.0
    gaps = (values - optimum) / scale
    return {
        "best": float(values.min()),
        "worst": float(values.max()),
        "mean": float(values.mean()),
        "sd": float(scale * gaps.std(ddof=1)) if len(values) > 1 and np.isfinite(values).all() else np.nan,
        "rmse": float(scale * np.sqrt(np.mean(gaps**2))),
        "success_rate": float(100 * np.mean(values - optimum < tolerance)),
    }


def _scored(actual: ArrayLike, predicted: ArrayLike) -> tuple[Floats, Floats]:
    truth, estimates = np.asarray(actual, np.float64).squeeze(), np.asarray(predicted, np.float64).squeeze()
    if truth.shape != estimates.shape:
        raise InputError(f"Give one prediction for each actual value, not shapes {estimates.shape} and {truth.shape}.")
    known = np.isfinite(truth)
    if not known.any():
        raise InputError("There is nothing to score. Give at least one actual value.")
    return truth[known], estimates[known]
