"""What takes part in a contest: any function from a split to its predictions for the test rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from softgauge.numerics.arrays import Floats
from softgauge.papers.studies.splits import Split


@dataclass(frozen=True)
class Result:
    predictions: Floats
    history: Floats | None = None  # a search's rows of (evaluations, best fitness)
    variants: dict[Any, Floats] = field(default_factory=dict)  # the same model's predictions on other terms
    facts: dict[str, Any] = field(default_factory=dict)


Entrant = Callable[[Split], Result]


def trained(model: Any, split: Split) -> Any:
    """A copy of a regressor with the split's seed, fitted to its training rows."""
    seeded = {"random_state": split.seed} if "random_state" in model.get_params() else {}
    return clone(model).set_params(**seeded).fit(split.x[split.train], split.y[split.train])


def frozen(model: Any) -> Entrant:
    """A regressor that learns nothing after its training."""
    return partial(_frozen, model)


def _frozen(model: Any, split: Split) -> Result:
    fitted = trained(model, split)
    return Result(fitted.predict(split.x[split.test]), fitted.history_ if getattr(model, "search", None) else None)


def mean(split: Split) -> Result:
    return Result(np.repeat(split.y[split.train].mean(axis=0, keepdims=True), len(split.test), axis=0))


def persistence(split: Split) -> Result:
    """The result of the row before. The very first row has none, and gets the mean."""
    return Result(np.concatenate([mean(split).predictions[:1], split.y[:-1]])[split.test])


linear = frozen(make_pipeline(StandardScaler(), LinearRegression()))


def recursive_linear(split: Split) -> Result:
    """Least squares that learns from each test row after predicting it."""
    design = np.column_stack([StandardScaler().fit(split.x[split.train]).transform(split.x), np.ones(len(split.x))])
    gram, moments = design[split.train].T @ design[split.train], design[split.train].T @ split.y[split.train]
    predictions = []
    for row, result in zip(design[split.test], split.y[split.test], strict=True):
        predictions.append(row @ np.linalg.lstsq(gram, moments)[0])
        gram, moments = gram + np.outer(row, row), moments + np.multiply.outer(row, result)
    return Result(np.array(predictions))


BASELINES: dict[str, Entrant] = {"linear": linear, "last result": persistence, "mean": mean}
