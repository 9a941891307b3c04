"""The filter networks as a scikit-learn regressor."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from softgauge.errors import InputError
from softgauge.models.base import ScaledRegressor, generator, refusing_bad_data
from softgauge.models.filtering.noise import FREEDOM
from softgauge.models.filtering.running import Scheme
from softgauge.models.filtering.tuning import fenced_scaler, fixed_levels, prepare, scaled_inputs
from softgauge.models.scaling import RangeScaler
from softgauge.numerics.arrays import Floats
from softgauge.progress import track
from softgauge.search import checks

WARM_UP = 50  # rows
_PIECE = 200  # rows to a step of progress


class FilterNetwork(ScaledRegressor):
    """A network of sigmoids whose weights are the state of a filter, so that it learns from each new result.

    `fit` trains it by back-propagation and then filters the rows once, in their order. `y` may have several columns,
    with NaN for a missing result.

    filter: "ekf", "ukf", "pf", "epf", "upf", "msf", or None to leave the trained network frozen.
    particles: ignored by "ekf" and "ukf". "pf" needs about 200.
    noise: "gaussian" as published, "student" for heavy tails, or "mixed", where each particle of "epf", "upf" and
        "msf" holds its own view of which results were outliers and which were shifts.
    process_noise, measurement_noise, initial_variance: Q, R and P0 as variances on the scale of [-1, 1].
        Those left at None are tuned on the training rows.
    scatter: the share of its draw by which a particle moves: 0.05, or 0.01 under "mixed" noise. 1 is an exact
        particle filter, which learns slowly.
    classic: the textbook's "epf" and "upf", whose transition density is the process noise alone. They collapse.
    alpha: the spread of the unscented transform's sigma points.

    Fitted: `filter_` (the running `WeightFilter`), `levels_`, `effective_particles_` (for each row of the last call
    that learnt), `input_scaler_` and `target_scaler_`.
    """

    def __init__(
        self,
        hidden: int = 9,
        filter: str | None = "msf",
        particles: int = 20,
        epochs: int = 100,
        *,
        noise: str = "gaussian",
        process_noise: float | None = None,
        measurement_noise: float | None = None,
        initial_variance: float | None = None,
        scatter: float | None = None,
        classic: bool = False,
        alpha: float = 1.0,
        random_state: Any = 0,
    ) -> None:
        self.hidden = hidden
        self.filter = filter
        self.particles = particles
        self.epochs = epochs
        self.noise = noise
        self.process_noise = process_noise
        self.measurement_noise = measurement_noise
        self.initial_variance = initial_variance
        self.scatter = scatter
        self.classic = classic
        self.alpha = alpha
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "filter_")

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        inputs, targets = self._checked(X, y, reset=True)
        self._train(inputs, targets)
        return self

    def partial_fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from more rows. Until 50 have been seen, the network is trained afresh on all of them."""
        if not hasattr(self, "filter_"):
            return self.fit(X, y)
        self._learn(*self._checked(X, y, reset=False), forecast=False)
        return self

    def predict_then_learn(self, X: ArrayLike, y: ArrayLike) -> Floats:
        """Predict each row from the rows before it, and then learn from it."""
        check_is_fitted(self)
        return self._shaped(self._learn(*self._checked(X, y, reset=False), forecast=True))

    def predict(self, X: ArrayLike) -> Floats:
        return self._shaped(self._mean(self._inputs(X)))

    def predict_interval(self, X: ArrayLike, level: float = 0.9) -> tuple[Floats, Floats]:
        """The low and high ends of the interval that should hold a share `level` of the next results."""
        inputs, upper = self._inputs(X), (1 + checks.number("level", level, 0.01, 0.9999)) / 2
        quantile = special.ndtri(upper) if self.filter_.scheme.noise == "gaussian" else special.stdtrit(FREEDOM, upper)
        deviation = np.sqrt(self.filter_.variance(scaled_inputs(self.input_scaler_, inputs)))
        mean, half = self._mean(inputs), quantile * deviation * self.target_scaler_.half_range
        return self._shaped(mean - half), self._shaped(mean + half)

    def _inputs(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        with refusing_bad_data():
            return validate_data(self, X, dtype=np.float64, reset=False)

    def _checked(self, X: ArrayLike, y: ArrayLike, reset: bool) -> tuple[Floats, Floats]:
        rules = {"dtype": np.float64}, {"dtype": np.float64, "ensure_2d": False, "ensure_all_finite": "allow-nan"}
        with refusing_bad_data():
            inputs, targets = validate_data(self, X, y, reset=reset, validate_separately=rules)
            check_consistent_length(inputs, targets)
        if reset:
            self._one_column = targets.ndim == 1
        targets = targets.reshape(len(targets), -1)
        if not reset and targets.shape[1] != len(self.filter_.noise):
            raise InputError(
                f"y has {targets.shape[1]} columns, but the network has {len(self.filter_.noise)} outputs. "
                "Give NaN for a result that is missing."
            )
        return inputs, targets

    def _shaped(self, outputs: Floats) -> Floats:
        return outputs[:, 0] if self._one_column else outputs

    def _mean(self, inputs: Floats) -> Floats:
        return self.target_scaler_.unscale(self.filter_.predict(scaled_inputs(self.input_scaler_, inputs)))

    def _train(self, inputs: Floats, targets: Floats) -> None:
        self.__dict__.pop("filter_", None)  # a refused fit must not leave an old filter behind new columns
        if (empty := np.isnan(targets).all(axis=0)).any():
            raise InputError(f"Column {empty.argmax()} of y contains NaN only. Each output needs at least one result.")
        scheme = Scheme(self.filter, self.particles, self.noise, self.scatter, self.classic, self.alpha)
        fixed = fixed_levels(vars(self))
        self.input_scaler_, self.target_scaler_ = fenced_scaler(inputs), fenced_scaler(targets)
        rows, results = scaled_inputs(self.input_scaler_, inputs), self.target_scaler_.scale(targets)
        tuned = prepare(scheme, rows, results, self.hidden, self.epochs, generator(self.random_state), fixed)
        self.filter_, self.levels_ = tuned.filter, tuned.levels
        self._filter(inputs, targets, forecast=False)
        self._early = (inputs.copy(), targets.copy()) if len(inputs) < WARM_UP else None

    def _learn(self, inputs: Floats, targets: Floats, forecast: bool) -> Floats:
        """So few rows say too little about ranges and noise for a filter to be built on them for good."""
        forecasts = []
        while self._early and len(inputs) and self.filter is not None:
            count = 1 if forecast else WARM_UP - len(self._early[0])
            forecasts.append(self._mean(inputs[:count]))
            self._train(np.vstack([self._early[0], inputs[:count]]), np.vstack([self._early[1], targets[:count]]))
            inputs, targets = inputs[count:], targets[count:]
        return np.vstack([*forecasts, self._filter(inputs, targets, forecast)] if len(inputs) else forecasts)

    def _filter(self, inputs: Floats, targets: Floats, forecast: bool) -> Floats:
        centre, half_range = self.target_scaler_.centre, self.target_scaler_.half_range
        # A target that has been constant so far takes its scale from its first move.
        moves = np.where(abs(targets - centre) > 1e-12 * abs(centre), abs(targets - centre), 0.0)
        first = (moves > 0).argmax(axis=0)
        widened = np.where(half_range > 0, half_range, moves[first, range(len(centre))])
        self.target_scaler_ = RangeScaler(centre, widened)
        rows, results = scaled_inputs(self.input_scaler_, inputs), self.target_scaler_.scale(targets)
        pieces = [slice(start, start + _PIECE) for start in range(0, len(rows), _PIECE)]
        steps = track(pieces, "Filtering") if len(pieces) > 1 else pieces
        records = [self.filter_.update(rows[piece], results[piece], 0 if forecast else None) for piece in steps]
        self.effective_particles_ = np.concatenate([record.effective_particles for record in records])
        scales = np.where(np.arange(len(rows))[:, None] > first, widened, half_range)
        return np.vstack([record.forecasts for record in records]) * scales + centre
