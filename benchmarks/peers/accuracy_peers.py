"""The errors of nine peers on one case, as a careful engineer would set them up: accuracy_peers.py CASE.npz

A peer's settings, input history and bias gain are chosen on the last quarter of the results known at the cut. It is
then refitted at ten even steps through the scored period, on all the results known at each.
"""

import json
import sys
import time
import warnings
from functools import partial
from itertools import pairwise, product
from types import SimpleNamespace

import numpy as np
from lightgbm import LGBMRegressor
from reservoirpy.nodes import Reservoir
from scipy.signal import lfilter
from sklearn.cross_decomposition import PLSRegression
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.svm import SVR

GAINS = 0, 0.03, 0.1, 0.2, 0.35, 0.6, 1
HISTORIES = [0], [0, 1, 2], [0, 2, 5, 9], [0, 3, 6, 9, 12, 16, 20]


def load(path):
    """The case, with inputs and y centred for each unit and scaled on what was known at the cut."""
    case = SimpleNamespace(**np.load(path))
    case.units = [np.flatnonzero(case.unit == unit) for unit in np.unique(case.unit)]
    early, known = case.time < case.cut, case.row[case.reported < case.cut]
    for rows in case.units:
        case.x[rows] -= np.nanmean(case.x[rows[early[rows]]], axis=0)
        case.y[rows] -= case.y[np.intersect1d(rows, known)].mean()
    case.x = np.nan_to_num(case.x / np.nanstd(case.x[early], axis=0)).clip(-6, 6)
    case.scale = case.y[known].std()
    case.y /= case.scale
    case.check = known[int(0.75 * len(known)) :]
    return case


def by_unit(case, transform):
    stacked = np.vstack([transform(case.x[rows]) for rows in case.units])
    return stacked[np.argsort(np.concatenate(case.units))]


def lagged(lags, x):
    return np.hstack([x[np.maximum(np.arange(len(x)) - lag, 0)] for lag in lags])


def bias(case, estimates, gain):
    """At each row, the filtered error of its unit's results reported so far."""
    out = np.zeros(len(estimates))
    for rows in case.units:
        own = case.unit[case.row] == case.unit[rows[0]]
        filtered = lfilter([gain], [1, gain - 1], np.append(0, (case.y - estimates)[case.row[own]]))
        out[rows] = filtered[np.searchsorted(case.reported[own], case.time[rows], side="right")]
    return out


def error(case, options, gains=GAINS, refits=10):
    """The RMSE after the cut of the best of `options`, which are pairs of features and a model."""

    def estimate(features, model, until):
        known = case.row[case.reported < until]
        return model.fit(features[known], case.y[known]).predict(features).ravel()

    def validated(option):
        raw = estimate(*option, case.time[case.check[0]])
        return min((np.mean((raw + bias(case, raw, g) - case.y)[case.check] ** 2), g) for g in gains), option

    if case.reported.max() < case.cut:
        gains, refits = gains[:1], 1
    (_, gain), best = min(map(validated, options), key=lambda tried: tried[0])
    later = np.unique(case.time[case.time >= case.cut])
    raw, final = np.zeros((2, len(case.y)))
    for start, end in pairwise([*later[np.arange(refits) * len(later) // refits], np.inf]):
        period = (case.time < end) & ((case.time >= start) | (start == case.cut))
        raw[period] = estimate(*best, start)[period]
        final[period] = (raw + bias(case, raw, gain))[period]
    return case.scale * np.sqrt(np.nanmean((final - case.y)[case.time >= case.cut] ** 2))


def reservoirs(case):
    rng = np.random.default_rng(0)
    for seed in range(20):
        radius, leak, scaling = rng.uniform(0.3, 1.1), 10 ** rng.uniform(-1.3, 0), 10 ** rng.uniform(-1.7, 0)
        make = partial(Reservoir, 200, sr=radius, lr=leak, input_scaling=scaling, input_connectivity=0.5, seed=seed)
        states = by_unit(case, lambda x, make=make: make().run(x))
        yield from product([np.hstack([states / states.std(), case.x])], map(Ridge, np.logspace(-1, 4, 6)))


def main():
    warnings.simplefilter("ignore")
    start, case = time.perf_counter(), load(sys.argv[1])
    histories = [by_unit(case, partial(lagged, lags)) for lags in HISTORIES]
    nothing = [(case.x, DummyRegressor(strategy="constant", constant=0))]
    pls = [(x, PLSRegression(k, scale=False)) for x in histories for k in (1, 2, 3, 5, 8, 12) if k <= x.shape[1]]
    svr = [(x, SVR(C=c, gamma=g / x.shape[1])) for x, c, g in product(histories, (0.3, 3), (0.1, 0.5))]
    forest = ExtraTreesRegressor(100, min_samples_leaf=2, max_features=0.5, random_state=0)
    boosting = {"n_estimators": 300, "learning_rate": 0.03, "min_child_samples": 10, "colsample_bytree": 0.5}
    boosted = [LGBMRegressor(num_leaves=leaves, verbose=-1, n_jobs=1, **boosting) for leaves in (4, 15)]
    errors = {
        "mean": error(case, nothing, [0], 1),
        "last result": error(case, nothing, [1], 1),
        "smoothed results": error(case, nothing, refits=1),
        "fixed PLS": error(case, pls, refits=1),
        "PLS": error(case, pls),
        "SVR": error(case, svr),
        "extra trees": error(case, product(histories, [forest])),
        "LightGBM": error(case, product(histories, boosted)),
        "ReservoirPy": error(case, reservoirs(case)),
    }
    print(json.dumps({"errors": errors, "seconds": time.perf_counter() - start}))


if __name__ == "__main__":
    main()
