"""The extreme learning machine whose input weights are searched, after Jiang et al. (2021)."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from softgauge.models.base import SearchedRegressor, first_validation_row, generator
from softgauge.models.extreme_fitness import Fitness, decode, output_problems
from softgauge.numerics.arrays import Floats
from softgauge.numerics.linalg import safest_ridge
from softgauge.numerics.threads import one_blas_thread
from softgauge.search import checks

_SEARCHED_RIDGE = 0.1  # of the ridge that suits random units, since searched ones carry more signal


class ExtremeLearningMachine(SearchedRegressor):
    """One layer of sigmoids with weights in [-1, 1], and a linear output solved by least squares.

    hidden: the number of sigmoids. A search uses at most half as many as it has fitting rows.
    search: the method of `softgauge.search` that chooses their weights, given `population`, `iterations` or a
        budget of `evaluations`, and `search_options`. None draws them at random.
    ridge: the output's penalty. None chooses it on the validation rows; 0 is the textbook pseudo-inverse.
    validation: the closing share of rows that scores ridges and candidates. The output is then refitted on all rows.

    Fitted: `input_weights_` (hidden, inputs), `biases_`, `readout_` (the constant is last), `ridge_`, `input_scaler_`,
    `target_scaler_`, `n_evaluations_`, and `history_`, rows of [evaluations, best scaled validation RMSE].
    """

    def __init__(
        self,
        hidden: int = 20,
        search: Any = "cawoa",
        population: int = 30,
        iterations: int = 100,
        *,
        ridge: float | None = None,
        validation: float = 0.5,
        evaluations: int | None = None,
        search_options: dict[str, Any] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.hidden = hidden
        self.search = search
        self.population = population
        self.iterations = iterations
        self.ridge = ridge
        self.validation = validation
        self.evaluations = evaluations
        self.search_options = search_options
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit to rows in time order."""
        hidden, rng = checks.whole("hidden", self.hidden, 1), generator(self.random_state)
        ridge = None if self.ridge is None else checks.number("ridge", self.ridge, 0)
        inputs, target = self._fit_scalers(X, y)
        split = first_validation_row(len(inputs), self.validation)
        if self.search is not None:
            hidden = max(min(hidden, split // 2), 1)
        genes = rng.uniform(-1, 1, hidden * (inputs.shape[1] + 1))
        with one_blas_thread():
            if ridge is None:
                fitting, validation = output_problems(genes, inputs, target, split)
                errors = [validation.rmse(readout) for readout in fitting.path(fitting.ridges())]
                ridge = safest_ridge(fitting.ridges(), errors, validation.count)
                ridge *= 1 if self.search is None else _SEARCHED_RIDGE
            if self.search is None:
                self._skip_search()
            else:
                genes = self._run_search(Fitness(inputs, target, split, ridge), np.tile([-1, 1], (len(genes), 1)), rng)
            fitting, validation = output_problems(genes, inputs, target, split)
            self.readout_ = (fitting + validation).weights(ridge)
        self.ridge_, (self.input_weights_, self.biases_) = ridge, decode(genes, inputs.shape[1])
        return self

    def predict(self, X: ArrayLike) -> Floats:
        activations = expit(self._scaled(X) @ self.input_weights_.T + self.biases_)
        return self.target_scaler_.unscale(activations @ self.readout_[:-1] + self.readout_[-1])
