"""The models without a memory of their own: wavelet networks, extreme learning machines and their baselines.

They are given each input as it is now and as its history, weighted by a ridge regression, adds up. The fitted model
stays as it is, and a bias learns from later results.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from softgauge import models
from softgauge.errors import unknown
from softgauge.numerics.arrays import Floats
from softgauge.sensor.member import Batch, Brief, Design
from softgauge.sensor.methods.linear import Lagged, choose_history
from softgauge.sensor.methods.readout import Readout, Regression
from softgauge.sensor.methods.tuning import GAINS, split_departures

_MODELS = {
    "wnn": ("WaveletNetwork", "A wavelet network"),
    "elm": ("ExtremeLearningMachine", "An extreme learning machine"),
    "lssvm": ("LeastSquaresSVM", "A least-squares support vector machine"),
    "kelm": ("KernelELM", "A kernel extreme learning machine"),
    "bp": ("BackPropagation", "A back-propagation network"),
}
_MOST_RESULTS = 20_000


@dataclass(frozen=True)
class Predicted:
    """A fitted model's prediction as the only feature."""

    features: Lagged
    model: Any

    def expand(self, batch: Batch) -> tuple[Floats, Floats]:
        predictions = self.model.predict(np.vstack(self.features.expand(batch)))[:, None]
        return predictions[: len(batch.rows)], predictions[len(batch.rows) :]


def configured(model: Any, brief: Brief, **chosen: Any) -> Any:
    """The model with the seed, our `chosen` parameters where it has them, and the user's settings."""
    parameters = model.get_params()
    for name in brief.settings.keys() - parameters.keys():
        raise unknown("setting", name, parameters)
    chosen = {name: value for name, value in (chosen | {"random_state": brief.seed}).items() if name in parameters}
    return model.set_params(**chosen | brief.settings)


def searched_by(search: str | None) -> str:
    return f" searched by {search.upper()}" if search else ""


def design(name: str, search: str | None, brief: Brief) -> Design:
    class_name, words = _MODELS[name]
    history = brief.history.with_results(slice(-_MOST_RESULTS, None))
    features = _aligned(history)
    x, y = features.at(history, history.samples), history.values[:, 0]
    model = configured(getattr(models, class_name)(), brief, search=search)

    first = int(0.75 * len(y))
    known = max(int(history.known_at_samples()[first]), first // 2)
    predicted = model.fit(x[:known], y[:known]).predict(x)[:, None]
    errors = [np.mean(np.diff(split_departures(history, predicted, gain)[1][first:]) ** 2) for gain in GAINS]
    gain, noise = GAINS[int(np.argmin(errors))], max(float(np.min(errors)), 1e-10)

    readout = Readout(Predicted(features, model.fit(x, y)), Regression(gain, noise, np.ones(1), np.zeros((1, 1))))
    description = f"{words}{searched_by(search)}, with a bias gain of {gain:g}."
    return Design(readout, description, model.history_ if search else None)


def _aligned(history: Batch) -> Lagged:
    """Each input now and, if its history matters, its most telling sum over the windows."""
    windows, tuning = choose_history(history)
    inputs = history.tape.inputs.shape[1]
    if len(windows.input) == inputs:
        return Lagged(windows)
    own = windows.input[:, None] == np.arange(inputs)
    weights = own * tuning.weights[:, None]
    weights /= (history.features(windows, history.samples) @ weights).std(axis=0) + 1e-12
    return Lagged(windows, np.hstack([own & (windows.lag == 0)[:, None], weights]))
