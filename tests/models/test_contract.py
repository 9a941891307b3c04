"""What every regressor exported by softgauge.models must do."""

import dataclasses
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from softgauge import models
from softgauge.errors import InputError
from softgauge.search import METHODS

QUICK = {
    "BackPropagation": {"hidden": 12, "epochs": 15, "rate": 0.2},
    "EchoStateNetwork": {"units": 40},
    "ExtremeLearningMachine": {"iterations": 4},
    "FilterNetwork": {"hidden": 4, "particles": 4, "epochs": 30},
    "KernelELM": {"C": (5, 50), "sigma2": (1, 5)},
    "LeastSquaresSVM": {"gamma": (5, 50), "sigma2": (1, 5)},
    "WaveletNetwork": {"iterations": 4, "epochs": 40},
}
MODELS = {name: getattr(models, name)(**QUICK.get(name, {})) for name in models.__all__}
VARIANTS = MODELS | {
    "searched reservoir": models.EchoStateNetwork(search="iga", population=6, iterations=1),
    "reservoir with feedback": models.EchoStateNetwork(40, feedback=0.1),
    "kernels on centres": models.LeastSquaresSVM(10, 1, max_centres=40),
}
NOT_FOR_SEQUENCES = {
    "check_methods_sample_order_invariance": "an estimate depends on the rows before it, so their order matters",
    "check_methods_subset_invariance": "a row alone lacks the rows before it; `advance` carries their state",
}
every_variant = pytest.mark.parametrize("name", VARIANTS)


def record(rows=160, seed=0):
    rng = np.random.default_rng(seed)
    u = rng.uniform(-1, 1, (rows, 3))
    y = 2.5 + np.sin(1.5 * u[:, 0]) + 0.5 * u[:, 1] + 0.05 * rng.normal(size=rows)
    return u * [10, 0.1, 5] + [400, 4, 960], y


X, Y = record()
LATER_X, LATER_Y = record(60, seed=1)


def fit(name, X=X, y=Y):
    return clone(VARIANTS[name]).fit(X, y)


fitted = cache(fit)


def rmse(model, X=LATER_X):
    return np.sqrt(np.mean((model.predict(X) - LATER_Y) ** 2))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", MODELS)
def test_scikit_learn_checks(name):
    excused = NOT_FOR_SEQUENCES if hasattr(MODELS[name], "advance") else None
    check_estimator(MODELS[name], expected_failed_checks=excused)


@every_variant
def test_learns_a_plain_relation(name):
    assert rmse(fitted(name)) < 0.5 * LATER_Y.std()


@every_variant
def test_one_seed_gives_one_result_on_any_threads(name, monkeypatch):
    expected = fitted(name).predict(LATER_X)
    with ThreadPoolExecutor(2) as pool:
        for model in pool.map(fit, [name] * 2):
            assert_array_equal(model.predict(LATER_X), expected)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert_array_equal(fit(name).predict(LATER_X), expected)


@pytest.mark.parametrize("name", [name for name, model in MODELS.items() if "random_state" in model.get_params()])
def test_another_seed_gives_another_result(name):
    other = clone(MODELS[name]).set_params(random_state=1).fit(X, Y)
    assert not np.array_equal(other.predict(LATER_X), fitted(name).predict(LATER_X))


@every_variant
def test_batch_equals_row_by_row(name):
    model, state, singly = fitted(name), None, []
    for row in LATER_X[:, None]:
        estimate, state = model.advance(row, state=state) if hasattr(model, "advance") else (model.predict(row), None)
        singly.extend(estimate)
    assert_allclose(singly, model.predict(LATER_X), rtol=0, atol=1e-10)


@every_variant
def test_later_rows_never_change_earlier_estimates(name):
    altered = np.vstack([LATER_X[:30], 3 * LATER_X[30:]])
    assert_array_equal(fitted(name).predict(altered)[:30], fitted(name).predict(LATER_X)[:30])


@every_variant
def test_pickles_and_is_unchanged_by_predicting(name):
    model = fit(name)
    before = pickle.dumps(model)
    estimates = model.predict(LATER_X)
    assert pickle.dumps(model) == before
    assert_array_equal(pickle.loads(before).predict(LATER_X), estimates)


@every_variant
def test_holds_only_plain_data(name):
    def plain(value):
        if dataclasses.is_dataclass(value):
            return type(value).__module__.startswith("softgauge.") and plain(vars(value))
        if isinstance(value, dict | list | tuple):
            return all(map(plain, value.values() if isinstance(value, dict) else value))
        if isinstance(value, np.ndarray):
            return value.dtype != object
        return value is None or np.isscalar(value) or isinstance(value, np.random.Generator)

    assert [key for key, value in vars(fitted(name)).items() if not plain(value)] == []


@every_variant
def test_units_of_measure_make_no_difference(name):
    factors = [1000, 1e-3, 1]
    other = fit(name, X * factors, Y * 1000)
    assert_allclose(other.predict(LATER_X * factors) / 1000, fitted(name).predict(LATER_X), rtol=0, atol=1e-5)


@every_variant
def test_inputs_are_left_untouched(name):
    inputs, target = np.asfortranarray(X), Y.copy()
    inputs.flags.writeable = target.flags.writeable = False
    assert_allclose(fit(name, inputs, target).predict(inputs), fitted(name).predict(X), rtol=0, atol=1e-9)


@every_variant
def test_a_long_constant_input_may_move(name):
    model = fit(name, np.column_stack([X, np.full(len(X), 0.1)]))
    held, stepped = (np.column_stack([LATER_X, np.full(len(LATER_X), level)]) for level in (0.1, 500))
    assert_array_equal(model.predict(stepped), model.predict(held))


@every_variant
def test_an_overflowed_reading_gives_a_bounded_estimate(name):
    wild = LATER_X.copy()
    wild[5], wild[9, 0] = [1e30, -1e300, 1e300], -1e39
    assert np.abs(fitted(name).predict(wild) - Y.mean()).max() < 100 * Y.std()


@every_variant
def test_degenerate_records(name):
    assert_allclose(fit(name, y=np.full(len(X), 7.0)).predict(LATER_X), 7.0)
    assert np.abs(fit(name, np.ones_like(X)).predict(LATER_X) - Y.mean()).max() < Y.std()
    assert np.isfinite(fit(name, X[:2], Y[:2]).predict(LATER_X)).all()
    assert rmse(fit(name, np.tile(X, 3)), np.tile(LATER_X, 3)) < 0.7 * LATER_Y.std()


@every_variant
def test_bad_data_is_an_input_error(name):
    with pytest.raises(InputError, match="NaN"):
        fit(name, np.where(X > 964, np.nan, X))
    with pytest.raises(InputError, match="inconsistent numbers of samples"):
        fit(name, y=Y[1:])
    with pytest.raises(InputError, match="2 features"):
        fitted(name).predict(X[:, :2])


@pytest.mark.parametrize(
    ("name", "setting", "value"),
    [
        ("EchoStateNetwork", "units", 10**6),
        ("EchoStateNetwork", "density", 0),
        ("EchoStateNetwork", "leak", 1.5),
        ("EchoStateNetwork", "ridge", -1),
        ("ExtremeLearningMachine", "hidden", 2.5),
        ("ExtremeLearningMachine", "validation", 1),
        ("ExtremeLearningMachine", "search_options", "fast"),
        ("ExtremeLearningMachine", "search_options", {"seed": 1}),
        ("WaveletNetwork", "weight_rate", np.nan),
        ("WaveletNetwork", "random_state", -1),
        ("KernelELM", "C", []),
        ("LeastSquaresSVM", "sigma2", 0),
        ("BackPropagation", "momentum", 2),
    ],
)
def test_a_bad_setting_is_named(name, setting, value):
    with pytest.raises(InputError, match=setting):
        clone(MODELS[name]).set_params(**{setting: value}).fit(X, Y)


@pytest.mark.parametrize("model", [models.ExtremeLearningMachine(40, search=None), models.EchoStateNetwork(40)])
def test_error_does_not_spike_when_units_equal_samples(model):
    errors = [rmse(clone(model).fit(X[:rows], Y[:rows])) for rows in range(30, 76, 3)]
    assert max(errors) < 0.6 * LATER_Y.std()


@pytest.mark.parametrize("name", ["WaveletNetwork", "ExtremeLearningMachine", "EchoStateNetwork"])
def test_any_optimiser_drives_any_model(name):
    for method in METHODS:
        model = clone(MODELS[name]).set_params(search=method, population=6, evaluations=15)
        if method == "nsg" and name == "EchoStateNetwork":  # it permutes five genes or more, and there are four
            with pytest.raises(InputError):
                model.fit(X, Y)
            continue
        counts, best = model.fit(X[:80], Y[:80]).history_.T
        assert counts[-1] == model.n_evaluations_ and (np.diff(best) <= 0).all() and np.isfinite(best).all()
        assert model.n_evaluations_ == 15 or (name == "EchoStateNetwork" and 6 <= model.n_evaluations_ < 15)
    assert model.set_params(search=None).fit(X, Y).n_evaluations_ == 0


def test_works_in_a_pipeline_under_a_grid_search():
    pipeline = make_pipeline(StandardScaler(), models.ExtremeLearningMachine(search=None))
    grid = GridSearchCV(pipeline, {"extremelearningmachine__hidden": [1, 20]}, cv=TimeSeriesSplit(3)).fit(X, Y)
    assert list(grid.best_params_.values()) == [20]


def test_the_reservoir_loads_without_scikit_learn():
    code = "import sys, softgauge.models.reservoir, softgauge.models.scaling; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
