"""Learning a map's weights within its edges and their signs: by search, or by differential Hebbian learning."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from softgauge.fuzzy.inference import Dynamics, Records
from softgauge.numerics.arrays import Floats

POPULATION = 30
_STEPS_PER_ITERATION = 4  # STA's three operators, and about one translation


@dataclass(frozen=True)
class Learnt:
    """`weights[j, i]` is the effect of concept j on i. `history` is the best mean square error after each iteration."""

    weights: Floats
    bias: Floats
    error: float
    evaluations: int
    history: Floats


def learn_weights(
    signs: Floats,
    starts: Floats,
    recorded: Floats,
    moving: Sequence[int],
    *,
    method: str = "sta",
    biased: bool = True,
    dynamics: Dynamics = Dynamics(),  # noqa: B008
    iterations: int = 200,
    seed: int = 0,
) -> Learnt:
    """Weights with which the map, run from `starts`, ends nearest to `recorded` (both are records by concepts).

    `signs[j, i]` is 1 or -1 for an edge of that sign, 0 for one of either, and NaN for none. Edges into held
    concepts have no effect, and stay 0. `method` is any optimiser of `softgauge.search`; all get the same number of
    evaluations. It may also be "dhl", for which the records must be in order of time.
    """
    from softgauge.search import minimize

    moves = np.isin(np.arange(len(signs)), moving)
    allowed = np.vstack([signs, np.full(len(signs), 0.0 if biased else np.nan)])
    rows, columns = np.nonzero(np.isfinite(allowed) & moves)
    low, high = np.where(allowed[rows, columns] > 0, 0.0, -1.0), np.where(allowed[rows, columns] < 0, 0.0, 1.0)
    records = Records(starts, moving, dynamics)
    wanted = np.ascontiguousarray(recorded[:, records.moving].T, np.float32)
    mean = recorded.mean(axis=0)

    def unpack(candidates: Floats) -> np.ndarray:
        maps = np.zeros((len(candidates), *allowed.shape), np.float32)
        maps[:, rows, columns] = candidates
        if biased:  # a candidate gives the drive on the mean day, so that each weight can change without the bias
            maps[:, -1] = np.clip(maps[:, -1] - mean @ maps[:, :-1], -1, 1)
        return maps

    def error(candidates: Floats) -> Floats:
        miss = records.run(unpack(candidates))[:, :-2] - wanted
        return np.einsum("mcr,mcr->m", miss, miss).astype(float) / wanted.size

    if method == "dhl":
        weights = hebbian(signs, recorded) * moves
        drive = dynamics.drive_for(mean) - dynamics.memory * mean  # the rule has no bias: keep the mean day at rest
        best, evaluations, history = np.clip(np.vstack([weights, drive])[rows, columns], low, high), 0, np.empty(0)
    else:
        budget = iterations * _STEPS_PER_ITERATION * POPULATION
        bounds = np.column_stack([low, high])
        found = minimize(error, bounds, method=method, population=POPULATION, evaluations=budget, seed=seed)
        best, evaluations, history = found.x, found.nfev, found.history[:, 1]
    matrix = unpack(best[None])[0].astype(float)
    return Learnt(matrix[:-1], matrix[-1], float(error(best[None])[0]), evaluations, history)


def hebbian(signs: Floats, states: Floats) -> Floats:
    """Differential Hebbian learning (Dickerson and Kosko) on consecutive states, kept within `signs`."""
    changes = np.diff(states, axis=0)
    low, high = np.where(signs <= 0, -1.0, 0.0), np.where(signs >= 0, 1.0, 0.0)
    weights = np.zeros(signs.shape)
    for step, change in enumerate(changes):
        rate = 0.1 * (1 - step / (1.1 * len(changes))) * (change != 0)
        weights = np.clip(weights + rate[:, None] * (np.outer(change, change) - weights), low, high)
    return weights
