"""`ridge` and `pls`: a regression on the inputs' history, with a bias gain learnt from the data."""

import warnings
from dataclasses import dataclass

import numpy as np

from softgauge.errors import InputError
from softgauge.numerics.arrays import Floats
from softgauge.sensor.member import Batch, Brief, Design, Points
from softgauge.sensor.methods.readout import Readout, Regression
from softgauge.sensor.methods.tuning import Tuning, best_tuning, folds, readout_for, recent, split_departures, tune
from softgauge.sensor.tape import Windows

# Edges of the windows tried, in steps: the present alone, single lags, and blocks that widen with age.
_HISTORIES = (
    (0, 1),
    (0, 1, 2, 3),
    tuple(range(8)),
    tuple(range(16)),
    (0, 1, 3, 6, 10),
    (0, 1, 3, 5, 8, 11, 15, 20, 26),
    (0, 2, 6, 12, 20, 30, 45, 64),
    (0, 4, 16, 36, 64, 100, 160, 256),
    (0, 15, 60, 120, 240, 480, 960),
)
_MOST_FEATURES = 400
_MOST_COMPONENTS = 16


@dataclass(frozen=True)
class Lagged:
    """Window means of the inputs, projected onto fewer directions if `projection` is given."""

    windows: Windows
    projection: Floats | None = None

    def at(self, batch: Batch, points: Points) -> Floats:
        features = batch.features(self.windows, points)
        return features if self.projection is None else features @ self.projection

    def expand(self, batch: Batch) -> tuple[Floats, Floats]:
        return self.at(batch, batch.rows), self.at(batch, batch.samples)


def choose_history(history: Batch) -> tuple[Windows, Tuning]:
    """The windows on which a ridge regression validates best. A longer history must earn its place by 1%."""
    inputs, longest = history.tape.inputs.shape[1], (history.tape.end - history.tape.start).max() / 8
    options = [e for e in _HISTORIES[1:] if e[-1] <= longest and inputs * (len(e) - 1) <= _MOST_FEATURES]
    history = recent(history)
    chosen = Windows.grid(inputs, _HISTORIES[0])
    best = best_tuning(history, history.features(chosen, history.samples))
    gains = sorted({0.0, best.gain})
    for edges in options:
        windows = Windows.grid(inputs, edges)
        tuning = best_tuning(history, history.features(windows, history.samples), gains)
        if tuning.error < 0.99 * best.error:
            chosen, best = windows, tuning
    return chosen, best_tuning(history, history.features(chosen, history.samples))


def design_ridge(brief: Brief) -> Design:
    _no_settings(brief)
    windows, tuning = choose_history(brief.history)
    history = recent(brief.history)
    readout = readout_for(history, Lagged(windows), history.features(windows, history.samples), tuning)
    return Design(readout, f"Ridge regression on {_worded(windows, tuning)}.")


def design_pls(brief: Brief) -> Design:
    _no_settings(brief)
    windows, tuning = choose_history(brief.history)
    history = recent(brief.history)
    learnt, estimated = split_departures(history, history.features(windows, history.samples), tuning.gain)
    errors = []
    for fit, check in folds(history):
        rotations, loadings = _components(learnt[fit])
        errors.append(estimated[check, -1:] - np.cumsum(estimated[check, :-1] @ rotations * loadings, axis=1))
    count = int(np.mean(np.vstack(errors) ** 2, axis=0).argmin()) + 1
    basis = Lagged(windows, _components(learnt)[0][:, :count].copy())
    scores = basis.at(history, history.samples)
    readout = readout_for(history, basis, scores, tune(history, scores, tuning.gain))
    return Design(readout, f"Partial least squares with {count} components on {_worded(windows, tuning)}.")


def design_cautious(history: Batch) -> Design:
    """For when there are too few results to tune anything."""
    inputs = history.tape.inputs.shape[1]
    readout = Readout(Lagged(Windows.grid(inputs, _HISTORIES[0])), Regression.untrained(inputs, 0.1, 2.0 * inputs, 1.0))
    return Design(readout, "A cautious ridge regression on the present inputs, as there are too few results to tune.")


def _components(table: Floats) -> tuple[Floats, Floats]:
    """PLS directions and their weights on the target (the last column), padded with zeros once nothing is left."""
    from sklearn.cross_decomposition import PLSRegression

    x, y = table[:, :-1], table[:, -1]
    rotations, loadings = np.zeros((x.shape[1], _MOST_COMPONENTS)), np.zeros(_MOST_COMPONENTS)
    count = min(_MOST_COMPONENTS, int(np.linalg.matrix_rank(x - x.mean(axis=0))) if len(x) > 1 else 0)
    if count and np.ptp(y):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "y residual is constant")
            pls = PLSRegression(count, scale=False).fit(x, y)
        rotations[:, :count], loadings[:count] = pls.x_rotations_, pls.y_loadings_[0]
    return rotations, loadings


def _worded(windows: Windows, tuning: Tuning) -> str:
    steps = int((windows.lag + windows.width).max())
    history = f"the last {steps} steps of each input" if steps > 1 else "the present inputs"
    return f"{history}, with a bias gain of {tuning.gain:g}"


def _no_settings(brief: Brief) -> None:
    if brief.settings:
        raise InputError(f"This method tunes itself and has no setting {next(iter(brief.settings))!r}.")
