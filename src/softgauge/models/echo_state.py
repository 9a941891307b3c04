"""The echo state network of Sensors 20(17):5000, and the search over its four settings."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_array, check_consistent_length, column_or_1d, validate_data

from softgauge.errors import InputError, unknown
from softgauge.models.base import SearchedRegressor, generator, refusing_bad_data
from softgauge.models.echo_training import Record, Response
from softgauge.models.reservoir import Reservoir, Wiring
from softgauge.numerics.arrays import Flags, Floats
from softgauge.numerics.threads import in_parallel, one_blas_thread
from softgauge.search import checks

SEARCHED = {"spectral_radius": (0.1, 0.99), "units": (50, 300), "input_scale": (0.01, 1.0), "density": (0.1, 1.0)}
BITS = (7, 9, 7, 7)
_FEEDBACK_MODES = ("free", "assay", "teacher")
_MOST_UNITS = 5000
_PIECE = 4096  # rows whose states are held at once while predicting


class EchoStateNetwork(SearchedRegressor):
    """A fixed random reservoir that remembers past inputs, with a linear readout. Rows are a sequence in time.

    units, density, spectral_radius, input_scale: the reservoir, unless `search` chooses them.
    feedback: the scale of the weights that feed the previous output back; 0 for none.
    feedback_mode: what `predict` feeds back: its own output ("free"), a lab result where `y` has one ("assay"),
        or always the true value ("teacher", a diagnostic).
    leak, bias_scale: a leak below 1 lengthens the memory, and a bias lets the reservoir form even functions.
    ridge: the readout's penalty. None chooses it on the validation rows; 0 is the paper's pseudo-inverse.
    washout: rows at the start of each sequence that are run but not fitted.
    validation: the closing share of each sequence's labelled rows that scores ridges and candidates.
    search: "iga", or any method of `softgauge.search`, given `population`, `iterations` or a budget of
        `evaluations`, and `search_options`.

    Fitted: `reservoir_`, `settings_`, `ridge_`, `readout_` (the constant is last), `state_`, `input_scaler_`,
    `target_scaler_`, `n_evaluations_`, and `history_`, rows of [evaluations, best scaled validation RMSE].
    """

    def __init__(
        self,
        units: int = 300,
        density: float = 0.1,
        spectral_radius: float = 0.9,
        feedback: float = 0.0,
        search: Any = None,
        *,
        input_scale: float = 0.3,
        feedback_mode: str = "free",
        leak: float = 1.0,
        bias_scale: float = 0.0,
        ridge: float | None = None,
        washout: int = 10,
        validation: float = 0.25,
        population: int = 50,
        iterations: int = 300,
        evaluations: int | None = None,
        search_options: dict[str, Any] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.units = units
        self.density = density
        self.spectral_radius = spectral_radius
        self.feedback = feedback
        self.search = search
        self.input_scale = input_scale
        self.feedback_mode = feedback_mode
        self.leak = leak
        self.bias_scale = bias_scale
        self.ridge = ridge
        self.washout = washout
        self.validation = validation
        self.population = population
        self.iterations = iterations
        self.evaluations = evaluations
        self.search_options = search_options
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, starts: ArrayLike | None = None) -> Self:
        """Run the reservoir on every row and fit it where `y` is not NaN. A new sequence begins at each of `starts`."""
        settings, rng = self._settings(), generator(self.random_state)
        ridge = None if self.ridge is None else checks.number("ridge", self.ridge, 0)
        with refusing_bad_data():
            inputs = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        target = _results(y, inputs)
        if (count := np.count_nonzero(~np.isnan(target))) < 2:
            raise InputError(f"y has {count} values that are not NaN. Fitting needs at least 2.")
        inputs, target = self._scale_both(inputs, target)
        resting = _resting(starts, len(inputs))
        resting[0] = True
        washout, mode = checks.whole("washout", self.washout, 0), self.feedback_mode if self.feedback else None
        record = Record(inputs, target, resting, washout, self.validation, mode, exact=ridge == 0)

        most = settings["units"] if self.search is None else SEARCHED["units"][1]
        wiring = Wiring.draw(inputs.shape[1], int(most), rng)
        ridge_for = record.best_ridge if ridge is None else lambda response: ridge
        with one_blas_thread():
            if self.search is None:
                self._skip_search()
            else:
                settings |= self._search_settings(
                    record, partial(wiring.reservoir, **settings, rough=True), ridge_for, rng
                )
            self.settings_, self.reservoir_ = settings, wiring.reservoir(**settings)
            response, self.ridge_ = record.settle(self.reservoir_, ridge_for)
            self.readout_ = (response.fitting + response.validation).weights(self.ridge_)
        self.state_ = np.append(response.marked[-1], record.held[-1])
        return self

    def predict(self, X: ArrayLike, y: ArrayLike | None = None, starts: ArrayLike | None = None) -> Floats:
        """Estimates for rows that follow the training rows. The reservoir goes back to rest at each of `starts`.

        `y` is for the "assay" and "teacher" modes: a row's result is fed back on the row after it.
        """
        return self.advance(X, y, starts)[0]

    def advance(
        self, X: ArrayLike, y: ArrayLike | None = None, starts: ArrayLike | None = None, state: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """`predict` from a given `state`, by default `state_`. Also returns the state for the next call."""
        inputs = self._scaled(X)
        known, resting = self._fed_results(y, inputs), _resting(starts, len(inputs))
        state = self.state_ if state is None else checks.floats("state", state)
        if state.shape != self.state_.shape:
            raise InputError("state must be one that this model's `advance` returned.")
        units, fed, outputs = state[:-1].astype(np.float32), state[-1], np.empty(len(inputs))
        for first, stop in pairwise(sorted({*range(0, len(inputs), _PIECE), *np.flatnonzero(resting), len(inputs)})):
            if resting[first]:
                units, fed = np.zeros_like(units), 0.0
            rows = slice(first, stop)
            if self.settings_["feedback"]:
                outputs[rows], units, fed = self.reservoir_.run_closed(
                    inputs[rows], known[rows], self.readout_, units, fed
                )
            else:
                states = self.reservoir_.run(inputs[rows], units)
                outputs[rows], units = np.einsum("ij,j", states, self.readout_[:-1]) + self.readout_[-1], states[-1]
        return self.target_scaler_.unscale(outputs), np.append(units.astype(np.float64), fed)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R² over the rows where `y` is not NaN."""
        target = _results(y, X)
        known = ~np.isnan(target)
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return r2_score(target[known], self.predict(X, target)[known], sample_weight=weights)

    def _settings(self) -> dict[str, Any]:
        if self.feedback_mode not in _FEEDBACK_MODES:
            raise unknown("feedback mode", str(self.feedback_mode), _FEEDBACK_MODES)
        checks.number("units", self.units, 1, _MOST_UNITS)
        return {
            "units": checks.whole("units", self.units, 1),
            "spectral_radius": checks.number("spectral_radius", self.spectral_radius, 0, 100),
            "input_scale": checks.number("input_scale", self.input_scale, 0, 100),
            "density": checks.number("density", self.density, 1e-6, 1),
            "bias_scale": checks.number("bias_scale", self.bias_scale, 0, 100),
            "leak": checks.number("leak", self.leak, 1e-6, 1),
            "feedback": checks.number("feedback", self.feedback, 0, 100),
        }

    def _search_settings(
        self,
        record: Record,
        build: Callable[..., Reservoir],
        ridge_for: Callable[[Response], float],
        rng: np.random.Generator,
    ) -> dict[str, Any]:
        """The best of the searched settings. A candidate that comes up again is not scored, or counted, again."""
        bounds = np.array(list(SEARCHED.values()))
        # Choosing a ridge for each candidate would cost more than all else, so a typical one's is carried over.
        typical, usual = record.settle(build(**_decode(bounds.mean(axis=1))), ridge_for)

        def carried_over(response: Response) -> float:
            size = response.fitting.spread / typical.fitting.spread if self.ridge is None else 1.0
            return usual * min(size, size**3)  # a small state holds curves only in tanh's cubic term

        def rmse(candidate: tuple[float, ...]) -> float:
            reservoir = build(**dict(zip(SEARCHED, candidate, strict=True)))
            response, ridge = record.settle(reservoir, carried_over, typical.single)
            return record.rmse(response, response.fitting.weights(ridge))

        scores: dict[tuple[float, ...], float] = {}
        asked, made = [0], [0]

        def objective(points: Floats) -> list[float]:
            candidates = [tuple(_decode(point).values()) for point in points]
            fresh = sorted(set(candidates) - scores.keys(), key=lambda candidate: -candidate[1])  # dearest first
            scores.update(zip(fresh, in_parallel(rmse, fresh), strict=True))
            asked.append(asked[-1] + len(points))
            made.append(len(scores))
            return [scores[candidate] for candidate in candidates]

        best = self._run_search(objective, bounds, rng, **({"bits": BITS} if self.search in ("iga", "tga") else {}))
        self.n_evaluations_, self.history_[:, 0] = len(scores), np.interp(self.history_[:, 0], asked, made)
        return _decode(best)

    def _fed_results(self, y: ArrayLike | None, inputs: Floats) -> Floats:
        """The scaled values to feed back in place of the network's own output, NaN where there is none."""
        known = np.full(len(inputs), np.nan)
        if y is not None and self.feedback_mode != "free":
            known = self.target_scaler_.scale(_results(y, inputs))
        if self.feedback_mode == "teacher" and self.settings_["feedback"] and np.isnan(known).any():
            raise InputError("The 'teacher' mode needs y on every row. Pass it, or use the 'assay' or 'free' mode.")
        return known


def _decode(point: Floats) -> dict[str, Any]:
    settings = dict(zip(SEARCHED, point.tolist(), strict=True))
    return settings | {"units": round(settings["units"])}


def _results(y: ArrayLike | None, inputs: ArrayLike) -> Floats:
    """Lab results as a vector, with NaN on the rows that have none."""
    if y is None:
        raise InputError("EchoStateNetwork requires y to be passed, but the target y is None.")
    with refusing_bad_data():
        values = check_array(y, ensure_2d=False, dtype=np.float64, ensure_all_finite="allow-nan", input_name="y")
        check_consistent_length(inputs, values)
        return column_or_1d(values, warn=True)


def _resting(starts: ArrayLike | None, rows: int) -> Flags:
    """Mark the rows at which a sequence begins."""
    resting, indices = np.zeros(rows, bool), np.asarray([] if starts is None else starts)
    if indices.size:
        if indices.dtype.kind not in "iu" or indices.min() < 0 or indices.max() >= rows:
            raise InputError(f"starts must be row numbers from 0 to {rows - 1}.")
        resting[indices] = True
    return resting
