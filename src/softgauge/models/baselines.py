"""The static models that the echo state network paper compares itself with."""

from collections.abc import Iterator, Sequence
from itertools import count, islice, pairwise, product
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve_triangular
from scipy.special import expit
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neural_network import MLPRegressor

from softgauge.errors import InputError
from softgauge.models.base import ScaledRegressor, first_validation_row, generator
from softgauge.numerics.arrays import Floats, Ints
from softgauge.numerics.linalg import LeastSquares
from softgauge.numerics.threads import one_blas_thread
from softgauge.search import checks

Grid = float | Sequence[float] | None

_FITS = (1.0, 2.0, 5.0, 10.0, 20.0, 30.0, 50.0)
_WIDTHS = (0.05, 0.1, 0.5, 1.0, 5.0)  # the paper's, for two inputs
_TUNING_ROWS, _FOLDS = 500, 5
_PIECE = 2048  # rows whose kernel values are held at once
_MOST_SAMPLES = 1_000_000  # rows times epochs of one back-propagation run


class _KernelMachine(ScaledRegressor):
    """Ridge regression in the kernel exp(-|x - x'|² / (2 sigma2)), with or without a free constant."""

    _has_constant: ClassVar[bool]
    sigma2: Grid
    max_centres: int

    def predict(self, X: ArrayLike) -> Floats:
        inputs = self._scaled(X)
        sums = [self._kernel(inputs[rows]) @ self.dual_coef_ for rows in _pieces(len(inputs))]
        return self.target_scaler_.unscale(np.concatenate(sums) + self.intercept_)

    def _fit(self, X: ArrayLike, y: ArrayLike, fits: list[float]) -> float:
        """Tune and fit. Returns the chosen one of `fits`, the inverse ridges."""
        inputs, target = self._fit_scalers(X, y)
        widths = _grid("sigma2", self.sigma2, [width * inputs.shape[1] / 2 for width in _WIDTHS])
        self.centres_ = inputs[_evenly(len(inputs), checks.whole("max_centres", self.max_centres, 1))]
        with one_blas_thread():
            rows, grid = _evenly(len(inputs), _TUNING_ROWS), list(product(widths, fits))
            errors = self._chained_errors(inputs[rows], target[rows], widths, fits) if len(grid) > 1 else [0.0]
            self.sigma2_, fit = grid[np.argmin(list(errors))]
            solve = self._solve if len(self.centres_) == len(inputs) else self._solve_on_centres
            self.dual_coef_, self.intercept_ = solve(inputs, target, 1 / fit)
        return fit

    def _kernel(self, inputs: Floats) -> Floats:
        return rbf_kernel(inputs, self.centres_, gamma=0.5 / self.sigma2_)

    def _chained_errors(
        self, inputs: Floats, target: Floats, widths: list[float], fits: list[float]
    ) -> Iterator[float]:
        """For each pair of settings, the squared error of predicting each block from all the rows before it.

        The Cholesky factor of the earlier rows is a corner of the whole factor, so one serves every block.
        """
        edges = np.unique(np.linspace(0, len(inputs), _FOLDS + 2).astype(int))[1:]
        sides = np.column_stack([target, np.ones(len(inputs))])
        for width in widths:
            kernel = rbf_kernel(inputs, gamma=0.5 / width)
            for fit in fits:
                factor = np.linalg.cholesky(kernel + np.eye(len(inputs)) / fit)
                values, ones = solve_triangular(factor, sides, lower=True, check_finite=False).T
                squares = 0.0
                for first, stop in pairwise(edges):
                    constant = self._has_constant * (ones[:first] @ values[:first]) / (ones[:first] @ ones[:first])
                    estimates = constant + factor[first:stop, :first] @ (values - constant * ones)[:first]
                    squares += np.sum((estimates - target[first:stop]) ** 2)
                yield squares

    def _solve(self, inputs: Floats, target: Floats, ridge: float) -> tuple[Floats, float]:
        sides = np.column_stack([target, np.ones(len(inputs))])
        values, ones = KernelRidge(ridge, kernel="precomputed").fit(self._kernel(inputs), sides).dual_coef_.T
        constant = float(self._has_constant * values.sum() / ones.sum())
        return values - constant * ones, constant

    def _solve_on_centres(self, inputs: Floats, target: Floats, ridge: float) -> tuple[Floats, float]:
        """Nyström's approximation: every row is fitted, with kernels on the centres alone."""
        values, vectors = np.linalg.eigh(self._kernel(self.centres_))
        kept = values > 1e-10 * values[-1]
        basis = vectors[:, kept] / np.sqrt(values[kept])
        gram = np.zeros((kept.sum() + 2,) * 2)
        for rows in _pieces(len(inputs)):
            table = np.column_stack([self._kernel(inputs[rows]) @ basis, np.ones_like(target[rows]), target[rows]])
            gram += table.T @ table
        if self._has_constant:
            weights = LeastSquares(products=gram).weights(ridge)
            return basis @ weights[:-1], float(weights[-1])
        return basis @ np.linalg.solve(gram[:-2, :-2] + ridge * np.eye(kept.sum()), gram[-1, :-2]), 0.0


class LeastSquaresSVM(_KernelMachine):
    """Least-squares support vector regression with a Gaussian kernel.

    gamma, sigma2: the weight of the errors and the kernel's squared width. Each is a number, or a list to choose
        from on forward-chained blocks. None is the paper's list, with sigma2 grown in step with the number of inputs.
    max_centres: with more rows than this, only so many carry a kernel, and the cost grows in proportion to the rows.

    Fitted: `gamma_`, `sigma2_`, `centres_`, `dual_coef_`, `intercept_`, `input_scaler_` and `target_scaler_`.
    """

    _has_constant = True

    def __init__(self, gamma: Grid = None, sigma2: Grid = None, *, max_centres: int = 1000) -> None:
        self.gamma = gamma
        self.sigma2 = sigma2
        self.max_centres = max_centres

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self.gamma_ = self._fit(X, y, _grid("gamma", self.gamma, _FITS))
        return self


class KernelELM(_KernelMachine):
    """The kernel extreme learning machine, which is kernel ridge regression with penalty 1/C.

    It is `LeastSquaresSVM` without the constant, and with `C` and `C_` for `gamma` and `gamma_`.
    """

    _has_constant = False

    def __init__(self, C: Grid = None, sigma2: Grid = None, *, max_centres: int = 1000) -> None:
        self.C = C
        self.sigma2 = sigma2
        self.max_centres = max_centres

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self.C_ = self._fit(X, y, _grid("C", self.C, _FITS))
        return self


class BackPropagation(ScaledRegressor):
    """One layer of sigmoids trained by gradient descent with momentum.

    The number of epochs is the one that did best on the closing `validation` share of the rows, within `epochs`, a
    million samples, and `patience` epochs without gain. The network is then trained afresh on all rows.

    Fitted: `input_weights_` (hidden, inputs), `biases_`, `readout_` (the constant is last), `epochs_`,
    `input_scaler_` and `target_scaler_`.
    """

    def __init__(
        self,
        hidden: int = 150,
        rate: float = 0.01,
        momentum: float = 0.9,
        epochs: int = 1000,
        *,
        patience: int = 50,
        validation: float = 0.25,
        random_state: Any = 0,
    ) -> None:
        self.hidden = hidden
        self.rate = rate
        self.momentum = momentum
        self.epochs = epochs
        self.patience = patience
        self.validation = validation
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        inputs, target = self._fit_scalers(X, y)
        split, seed = first_validation_row(len(inputs), self.validation), generator(self.random_state).integers(2**32)
        most = min(checks.whole("epochs", self.epochs, 1), max(_MOST_SAMPLES // len(inputs), 1))
        patience = checks.whole("patience", self.patience, 1)
        with one_blas_thread():
            least, self.epochs_ = np.inf, 1
            for epoch in islice(self._descend(inputs[:split], target[:split], seed), most):
                error = float(np.mean((self._forward(inputs[split:]) - target[split:]) ** 2))
                if error < least:
                    least, self.epochs_ = error, epoch
                elif epoch >= self.epochs_ + patience:
                    break
            for epoch in self._descend(inputs, target, seed):
                if epoch == self.epochs_:
                    break
        return self

    def predict(self, X: ArrayLike) -> Floats:
        outputs = self._forward(self._scaled(X))
        return self.target_scaler_.unscale(outputs)

    def _forward(self, inputs: Floats) -> Floats:
        return expit(inputs @ self.input_weights_.T + self.biases_) @ self.readout_[:-1] + self.readout_[-1]

    def _descend(self, inputs: Floats, target: Floats, seed: Any) -> Iterator[int]:
        """Train a new network. After each epoch, copy its weights out and give the epoch's number."""
        network = MLPRegressor(
            hidden_layer_sizes=(checks.whole("hidden", self.hidden, 1),),
            activation="logistic",
            solver="sgd",
            alpha=0.0,
            batch_size=min(-(-len(inputs) // 8), 200),
            learning_rate_init=checks.number("rate", self.rate, 1e-12),
            momentum=checks.number("momentum", self.momentum, 0, 1),
            nesterovs_momentum=False,
            random_state=np.random.RandomState(seed),
        )
        for epoch in count(1):
            try:
                network.partial_fit(inputs, target)
            except ValueError as error:
                raise InputError(f"Back-propagation diverged. Give a rate below {self.rate:g}.") from error
            self.input_weights_, self.biases_ = network.coefs_[0].T.copy(), network.intercepts_[0].copy()
            self.readout_ = np.append(network.coefs_[1], network.intercepts_[1])
            yield epoch


def _grid(name: str, given: Grid, default: Sequence[float]) -> list[float]:
    values = [checks.number(name, value, 1e-9, 1e9) for value in np.ravel(default if given is None else given).tolist()]
    if not values:
        raise InputError(f"{name} is an empty list. Give at least one value, or None.")
    return values


def _evenly(rows: int, most: int) -> Ints:
    return np.linspace(0, rows - 1, min(rows, most)).round().astype(np.int64)


def _pieces(rows: int) -> list[slice]:
    return [slice(first, first + _PIECE) for first in range(0, rows, _PIECE)]
