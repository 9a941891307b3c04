"""What the regressors share: checked and scaled data, a validation block, and a search."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from softgauge.errors import InputError
from softgauge.models.scaling import RangeScaler
from softgauge.numerics.arrays import Floats
from softgauge.search import checks, minimize

Objective = Callable[[Floats], ArrayLike]


@contextmanager
def refusing_bad_data() -> Iterator[None]:
    """Report what scikit-learn's checks find as the user's mistake that it is."""
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from None


def first_validation_row(rows: int, share: float) -> int:
    """Where the closing `share` of `rows` begins. At least one row is left on each side."""
    return min(max(rows - round(rows * checks.number("validation", share, 0.01, 0.9)), 1), rows - 1)


def generator(random_state: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise InputError(f"random_state must be a whole number of at least 0, not {random_state!r}.") from None


class ScaledRegressor(RegressorMixin, BaseEstimator):
    """A regressor that works on inputs and targets scaled to [-1, 1] over the training rows."""

    _reach = 1e12  # the most that a scaled input may be; a historian's overflow value must not give NaN

    def _fit_scalers(self, X: ArrayLike, y: ArrayLike, **rules: Any) -> tuple[Floats, Floats]:
        with refusing_bad_data():
            inputs, target = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2, **rules)
            target = np.asarray(target, np.float64)
        return self._scale_both(inputs, target)

    def _scale_both(self, inputs: Floats, target: Floats) -> tuple[Floats, Floats]:
        self.input_scaler_, self.target_scaler_ = RangeScaler.of(inputs), RangeScaler.of(target)
        return np.ascontiguousarray(self.input_scaler_.scale(inputs)), self.target_scaler_.scale(target)

    def _scaled(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        with refusing_bad_data():
            inputs = validate_data(self, X, dtype=np.float64, reset=False)
        return self.input_scaler_.scale(inputs).clip(-self._reach, self._reach)


class SearchedRegressor(ScaledRegressor):
    """A regressor with settings or weights that any optimiser of `softgauge.search` can choose."""

    _reach = 3.0  # a whole range beyond the training rows; farther out, weights that cancel there no longer do
    search: Any
    population: int
    iterations: int
    evaluations: int | None
    search_options: dict[str, Any] | None

    def _run_search(self, objective: Objective, bounds: Any, rng: np.random.Generator, **defaults: Any) -> Floats:
        """The best point found. Sets `n_evaluations_` and `history_`."""
        given = self.search_options or {}
        if not isinstance(given, dict) or given.keys() & {"bounds", "method", "population", "iterations", "seed"}:
            raise InputError(f"search_options must be a dict of the search method's own options, not {given!r}.")
        options = {"evaluations": self.evaluations, **defaults, **given}
        result = minimize(objective, bounds, self.search, self.population, self.iterations, rng, **options)
        self.n_evaluations_, self.history_ = int(result.nfev), result.history
        return result.x

    def _skip_search(self) -> None:
        self.n_evaluations_, self.history_ = 0, np.empty((0, 2))
