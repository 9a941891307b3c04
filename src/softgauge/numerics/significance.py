"""Rank tests for comparing methods, on scipy.stats. All are two-sided, and no difference at all gives p = 1.

A table of scores has a row for each block (a fold or a seed) and a column for each method. Lower is better.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from softgauge.errors import InputError
from softgauge.numerics.arrays import Floats


class Friedman(NamedTuple):
    statistic: float
    p: float
    mean_ranks: Floats  # 1 is best


class Nemenyi(NamedTuple):
    critical_difference: float  # mean ranks further apart than this differ
    p: Floats  # for each pair of methods
    mean_ranks: Floats


def signed_rank(first: ArrayLike, second: ArrayLike) -> float:
    """Wilcoxon's p for paired scores, such as errors on the same rows. Equal pairs are dropped."""
    a, b = _scores(first, 1), _scores(second, 1)
    if len(a) != len(b):
        raise InputError(f"Paired scores must be equally many, not {len(a)} and {len(b)}. Use rank_sum if unpaired.")
    differ = a != b
    differences = a[differ] - b[differ]
    signed_ranks = np.sign(differences) * stats.rankdata(np.abs(differences))  # finite even where a run failed
    return float(stats.wilcoxon(signed_ranks).pvalue) if differ.any() else 1.0


def rank_sum(first: ArrayLike, second: ArrayLike) -> float:
    """Wilcoxon's (Mann and Whitney's) p for independent runs."""
    a, b = _scores(first, 1), _scores(second, 1)
    return 1.0 if (np.concatenate((a, b)) == a[0]).all() else float(stats.mannwhitneyu(a, b).pvalue)


def holm(p_values: ArrayLike) -> Floats:
    """The p-values corrected for being many, in the order given."""
    p = np.asarray(p_values, np.float64)
    if p.ndim != 1 or not ((p >= 0) & (p <= 1)).all():
        raise InputError("Holm's correction needs a list of p-values from 0 to 1.")
    order, corrected = np.argsort(p), np.empty(len(p))
    corrected[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)), 1)
    return corrected


def friedman(scores: ArrayLike) -> Friedman:
    """Whether the methods differ at all, corrected for ties. Unlike scipy's, it takes two methods too."""
    ranks = _ranks(scores)
    blocks, methods = ranks.shape
    centred = ranks - (methods + 1) / 2
    spread = np.sum(centred**2)
    statistic = (methods - 1) * np.sum(centred.sum(axis=0) ** 2) / spread if spread else 0.0
    return Friedman(float(statistic), float(stats.chi2.sf(statistic, methods - 1)), ranks.sum(axis=0) / blocks)


def nemenyi(scores: ArrayLike, alpha: float = 0.05) -> Nemenyi:
    """Which pairs of methods differ."""
    if not 0 < alpha < 1:
        raise InputError(f"alpha must lie between 0 and 1, not {alpha!r}.")
    ranks = _ranks(scores)
    blocks, methods = ranks.shape
    means, error = ranks.mean(axis=0), np.sqrt(methods * (methods + 1) / (12 * blocks))
    ranges = stats.studentized_range(methods, np.inf)
    return Nemenyi(float(ranges.isf(alpha) * error), ranges.sf(np.abs(means[:, None] - means) / error), means)


def _ranks(scores: ArrayLike) -> Floats:
    table = _scores(scores, 2)
    if table.shape[1] < 2:
        raise InputError("Ranking needs at least two methods, one in each column.")
    return stats.rankdata(table, axis=1)


def _scores(values: ArrayLike, dimensions: int) -> Floats:
    """NaN is a failed run, and ranks last."""
    scores = np.asarray(values, np.float64)
    if scores.ndim != dimensions or not scores.size:
        wanted = "a list of scores" if dimensions == 1 else "a table of scores, blocks by methods"
        raise InputError(f"Give {wanted}, not an array of shape {scores.shape}.")
    return np.where(np.isnan(scores), np.inf, scores)
