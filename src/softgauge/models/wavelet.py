"""The wavelet network of Yao et al. (2022): a searched start, then gradient descent."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from softgauge.models.base import Objective, SearchedRegressor, generator
from softgauge.models.tiles import in_tiles, score_all
from softgauge.models.wavelet_kernels import decode, descend, morlet, population_errors, training_error
from softgauge.numerics.arrays import Floats
from softgauge.numerics.threads import in_parallel
from softgauge.search import checks

_TOLERATED_RISE, _SLOWER, _FASTER, _FASTEST = 1.04, 0.7, 1.05, 10.0


class WaveletNetwork(SearchedRegressor):
    """One layer of Morlet wavelets, each with its own dilation and shift, and one or several linear outputs.

    search: the method of `softgauge.search` that chooses the starting parameters, given `population`, `iterations`
        or a budget of `evaluations`, and `search_options`. None draws them from N(0, 1).
    epochs, goal: training stops after this many passes over the rows, or once the error E is this low.
        E is half the mean squared error of the scaled training targets.
    weight_rate, shape_rate: the first step sizes for the weights, and for the dilations and shifts.
    trial_epochs: train a copy of each candidate for this long before scoring it.

    Fitted: `input_weights_` (hidden, inputs), `output_weights_` ([outputs,] hidden), `dilations_`, `shifts_`,
    `loss_curve_` (E at the start and after each epoch), `input_scaler_`, `target_scaler_`, `n_evaluations_`, and
    `history_`, rows of [evaluations, best E].
    """

    def __init__(
        self,
        hidden: int = 9,
        search: Any = "ega",
        population: int = 40,
        iterations: int = 100,
        epochs: int = 100,
        random_state: Any = 0,
        *,
        weight_rate: float = 0.01,
        shape_rate: float = 0.001,
        goal: float = 0.0,
        trial_epochs: int = 0,
        evaluations: int | None = None,
        search_options: dict[str, Any] | None = None,
    ) -> None:
        self.hidden = hidden
        self.search = search
        self.population = population
        self.iterations = iterations
        self.epochs = epochs
        self.random_state = random_state
        self.weight_rate = weight_rate
        self.shape_rate = shape_rate
        self.goal = goal
        self.trial_epochs = trial_epochs
        self.evaluations = evaluations
        self.search_options = search_options

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        hidden, epochs = checks.whole("hidden", self.hidden, 1), checks.whole("epochs", self.epochs, 0)
        rng = generator(self.random_state)
        inputs, target = self._fit_scalers(X, y, multi_output=True)
        targets = np.ascontiguousarray(target.reshape(len(target), -1))
        width = inputs.shape[1]
        bounds = np.tile([-1.0, 1.0], (hidden * (width + targets.shape[1] + 2), 1))
        bounds[-2 * hidden : -hidden] = 0.5, 2
        if self.search is None:
            self._skip_search()
            genes = rng.standard_normal(len(bounds))
        else:
            genes = self._run_search(self._objective(inputs, targets, hidden), bounds, rng)
        layers, self.loss_curve_ = self._train(decode(genes, width, hidden), inputs, targets, epochs)
        self.input_weights_, self.dilations_, self.shifts_ = layers[:width].T.copy(), layers[-2], layers[-1]
        self.output_weights_ = layers[width:-2].reshape(*target.shape[1:], hidden)
        return self

    def predict(self, X: ArrayLike) -> Floats:
        waves = morlet((self._scaled(X) @ self.input_weights_.T - self.shifts_) / self.dilations_)
        return self.target_scaler_.unscale(waves @ self.output_weights_.T)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _objective(self, inputs: Floats, targets: Floats, hidden: int) -> Objective:
        (rows, width), epochs = inputs.shape, checks.whole("trial_epochs", self.trial_epochs, 0)
        tiles = in_tiles(inputs, targets)

        def untrained(points: Floats) -> Floats:
            return population_errors(points, tiles, rows, width, hidden)

        def trained(genes: Floats) -> float:
            return self._train(decode(genes, width, hidden), inputs, targets, epochs)[1][-1]

        if epochs:
            return lambda points: in_parallel(trained, points)
        return lambda points: score_all(untrained, points, rows * hidden * (width + 30))

    def _train(self, layers: Floats, inputs: Floats, targets: Floats, epochs: int) -> tuple[Floats, Floats]:
        """The trained parameters and E after each epoch. An epoch that does harm is undone, and the pace slows."""
        rates = checks.number("weight_rate", self.weight_rate, 0), checks.number("shape_rate", self.shape_rate, 0)
        goal, by_column = checks.number("goal", self.goal, 0), (inputs.T.copy(), targets.T.copy())
        losses, pace = [training_error(layers, *by_column)], 1.0
        while len(losses) <= epochs and losses[-1] > goal:
            trial = layers.copy()
            descend(trial, inputs, targets, pace * rates[0], pace * rates[1])
            loss = training_error(trial, *by_column)
            if loss <= _TOLERATED_RISE * losses[-1]:
                layers, pace = trial, min(pace * _FASTER, _FASTEST) if loss < losses[-1] else pace
            else:
                loss, pace = losses[-1], pace * _SLOWER
            losses.append(loss)
        return layers, np.array(losses)
