"""Finding out that a target is simply calculated from the inputs, as energy per tonne is."""

from dataclasses import dataclass

import numpy as np

from softgauge.numerics.arrays import Flags, Floats
from softgauge.numerics.threads import one_blas_thread

_FEWEST, _MOST = 12, 600  # results looked at
_LONGEST = 16  # terms tried
_PLAIN_MISFIT, _EXACT_MISFIT = 0.03, 0.002  # shares of the target's spread: for whole-number weights, and for any


@dataclass(frozen=True)
class Formula:
    text: str
    inputs: list[str]


@one_blas_thread()
def find_formula(target: str, value: Floats, names: list[str], inputs: Floats) -> Formula | None:
    """A sum, or a product of powers, that gives `value` from the inputs at the samples up to rounding and slips."""
    every = len(value) // _MOST + 1
    value, inputs = value[::every], inputs[::every]
    # A removal rate in percent enters a product as what is left.
    shares = np.flatnonzero((np.fmax.reduce(inputs) <= 100) & (np.fmin.reduce(inputs) > -100))
    sources, labels = names + [names[j] for j in shares], names + [f"(100 - {names[j]})" for j in shares]
    with np.errstate(all="ignore"):
        logs = np.log(np.abs(value)), np.log(np.abs(np.hstack([inputs, 100 - inputs[:, shares]])))
    for is_product, (y, x) in ((False, (value, inputs)), (True, logs)):
        rows = np.isfinite(y)
        columns = np.flatnonzero(np.isfinite(x[rows]).sum(axis=0) >= 0.7 * rows.sum())
        if rows.sum() < max(_FEWEST, len(value) / 2) or not (terms := _select(x[rows][:, columns], y[rows])):
            continue
        terms = sorted(columns[terms])
        rows &= np.isfinite(x[:, terms]).all(axis=1)
        y, x, used = y[rows], x[rows][:, terms], [sources[j] for j in terms]
        weights, constant, residual = _trimmed_fit(x, y)
        if is_product:
            powers = np.round(2 * weights) / 2
            if powers.all() and _spread(y - x @ powers) < _PLAIN_MISFIT * _spread(y):
                factor = np.sign(np.median(value)) * np.exp(np.median(y - x @ powers))
                return Formula(f"{target} = {_product(factor, powers, [labels[j] for j in terms])}", used)
        else:
            alike = np.allclose(np.abs(weights), np.abs(weights[0]) if len(terms) > 1 else 1, rtol=0.03)
            close = _spread(residual) < (_PLAIN_MISFIT if alike else _EXACT_MISFIT) * _spread(y)
            if close or _is_rounding(residual, x, weights, y):
                constant *= abs(constant) > 3 * _spread(residual) + 1e-9 * _spread(y)
                return Formula(f"{target} = {_sum(weights, constant, used)}", used)
    return None


def _spread(values: Floats) -> float:
    return float(np.quantile(np.abs(values - np.median(values)), 0.8))


def _trimmed_fit(x: Floats, y: Floats) -> tuple[Floats, float, Floats]:
    """Least squares on the rows that fit best, so that a few slips of the pen cannot hide a formula."""
    table = np.column_stack([x, y])
    distance = np.abs(table - np.median(table, axis=0))
    size = np.maximum(np.quantile(distance, 0.8, axis=0), 0.1 * distance.mean(axis=0))
    size[size == 0] = 1
    design = np.column_stack([(x - np.median(x, axis=0)) / size[:-1], np.ones(len(y))])
    kept: Flags = (distance / size).max(axis=1) <= np.quantile((distance / size).max(axis=1), 0.85)
    for _ in range(4):
        solution = np.linalg.lstsq(design[kept], y[kept])[0]
        residual = y - design @ solution
        kept = np.abs(residual) <= np.quantile(np.abs(residual), 0.85)
    weights = solution[:-1] / size[:-1]
    return weights, float(solution[-1] - np.median(x, axis=0) @ weights), residual


def _select(x: Floats, y: Floats) -> list[int]:
    """Add the columns that explain most of the rest, then drop those that are not needed. Empty if no fit is close."""

    def residual(terms: list[int]) -> Floats:
        rows = np.isfinite(x[:, terms]).all(axis=1)
        left = np.zeros(len(y))
        if rows.sum() < 3 * len(terms) + 6:
            return y
        left[rows] = _trimmed_fit(x[rows][:, terms], y[rows])[2]
        return np.where(rows, left, np.nan)

    def misfit(terms: list[int]) -> float:
        left = residual(terms)
        return _spread(left[np.isfinite(left)]) + 1e-9 * _spread(y)

    if not x.size or not _spread(y):
        return []
    calm = np.clip(
        np.where(np.isfinite(x), x, np.nan), *np.nanquantile(np.where(np.isfinite(x), x, np.nan), [0.02, 0.98], axis=0)
    )
    calm = np.nan_to_num(calm - np.nanmean(calm, axis=0))
    calm = calm * (np.ptp(calm, axis=0) > 0) / (calm.std(axis=0) + 1e-100)
    terms: list[int] = []
    left, rest = y - np.median(y), calm
    while len(terms) < min(_LONGEST, x.shape[1], (len(y) - 6) // 3):
        left = np.nan_to_num(left)
        score = np.abs(np.clip(left, -3 * _spread(left), 3 * _spread(left)) @ rest) / (
            np.linalg.norm(rest, axis=0) + 1e-6
        )
        score[terms] = -1
        terms.append(int(score.argmax()))
        left, rest = residual(terms), calm - calm[:, terms] @ np.linalg.lstsq(calm[:, terms], calm)[0]
    if (best := misfit(terms)) > 0.3 * _spread(y):
        return []
    for term in reversed(terms.copy()):
        fewer = [other for other in terms if other != term]
        if fewer and misfit(fewer) < 2 * best:
            terms = fewer
    return terms


def _is_rounding(residual: Floats, x: Floats, weights: Floats, y: Floats) -> bool:
    """Whether what is left is just what rounding the inputs to their last digit would leave."""
    levels = [np.unique(column) for column in x.T]
    if min(map(len, levels)) < 6:
        return False
    digit = np.abs(weights) * [np.diff(level).min() for level in levels]
    size = np.abs(residual - np.median(residual))
    return bool(
        0.2 * digit.max() < np.quantile(size, 0.8)
        and np.quantile(size, 0.95) < min(0.6 * digit.sum(), 0.3 * _spread(y))
    )


def _product(factor: float, powers: Floats, names: list[str]) -> str:
    text = f"{float(f'{factor:.4g}'):g}"
    for power, name in sorted(zip(powers, names, strict=True), key=lambda term: term[0] < 0):
        text += f" {'×' if power > 0 else '/'} {name}{'' if abs(power) == 1 else f'^{abs(power):g}'}"
    return text.removeprefix("1 × ")


def _sum(weights: Floats, constant: float, names: list[str]) -> str:
    terms = [(w, f"{abs(w):.3g} × {name}".removeprefix("1 × ")) for w, name in zip(weights, names, strict=True)]
    terms += [(constant, f"{abs(constant):.4g}")] if constant else []
    return " ".join(f"{'-' if weight < 0 else '+'} {term}" for weight, term in terms).removeprefix("+ ")
