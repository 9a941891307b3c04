"""The filters' arithmetic, against textbook versions and exact answers."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from scipy.stats import multivariate_normal, norm, t

from softgauge.models.filtering import kalman, noise, particles, perceptron, running, tiles
from softgauge.models.filtering.running import Scheme, WeightFilter

INPUTS, OUTPUTS, SIZE = 9, 2, 110
NOISE = np.array([0.01, 0.02])


def network(weights, row, outputs=OUTPUTS):
    incoming, thresholds, outgoing, biases = perceptron.unpack(weights, len(row), outputs)
    return expit(incoming @ row + thresholds) @ outgoing + biases


def jacobian(weights, row, outputs=OUTPUTS):
    slopes = np.zeros((outputs, len(weights)))
    perceptron.linearise(weights, row, np.empty(outputs), slopes)
    return slopes


def sigma_points(mean, covariance, alpha=1.0):
    spread = alpha**2 * len(mean)
    columns = np.linalg.cholesky(spread * covariance).T
    for_mean = np.append(1 - len(mean) / spread, np.full(2 * len(mean), 0.5 / spread))
    for_covariance = for_mean + (np.arange(len(for_mean)) == 0) * (3 - alpha**2)
    return np.vstack([mean, mean + columns, mean - columns]), for_mean, for_covariance


def textbook_step(mean, prior, row, results, unscented, variances=NOISE, alpha=1.0):
    """The corrected mean and covariance, and the forecast's mean and covariance, from the results present."""
    seen = np.isfinite(results)
    r = np.diag(variances[seen])
    if unscented:
        points, for_mean, for_covariance = sigma_points(mean, prior, alpha)
        outputs = np.array([network(point, row, len(seen))[seen] for point in points])
        expected = for_mean @ outputs
        s = (for_covariance * (outputs - expected).T) @ (outputs - expected) + r
        gain = (for_covariance * (points - mean).T) @ (outputs - expected) @ np.linalg.inv(s)
        posterior = prior - gain @ s @ gain.T
    else:
        expected, j = network(mean, row, len(seen))[seen], jacobian(mean, row, len(seen))[seen]
        s = j @ prior @ j.T + r
        gain = prior @ j.T @ np.linalg.inv(s)
        kept = np.eye(len(mean)) - gain @ j
        posterior = kept @ prior @ kept.T + gain @ r @ gain.T  # Joseph's form
    return mean + gain @ (results[seen] - expected), posterior, expected, s


def stream(count, seed=0, inputs=INPUTS, hidden=9, outputs=OUTPUTS):
    rng = np.random.default_rng(seed)
    weights = rng.normal(0, 0.6, perceptron.weight_count(inputs, hidden, outputs))
    rows = rng.uniform(-1, 1, (count, inputs))
    results = np.array([network(weights, row, outputs) for row in rows]) + rng.normal(0, 0.05, (count, outputs))
    return weights + rng.normal(0, 0.1, len(weights)), rows, results


def start(weights, name, variances=NOISE, variance=1e-2, drift=1e-5, **scheme):
    drifts, rng = np.full(len(weights), drift), np.random.default_rng(1)
    return WeightFilter.start(Scheme(name, **scheme), weights, variance, drifts, variances, rng)


def covariance(running_filter, particle=0):
    size = len(running_filter.drift)
    return running_filter.covariances[particle, :size, :size]


def made_linear(running_filter):
    """Pin the hidden layer, and give the other weights a full covariance. Gives which are free."""
    free = perceptron.pack(np.zeros((9, INPUTS)), np.zeros(9), np.ones((9, OUTPUTS)), np.ones(OUTPUTS)) > 0
    root = np.random.default_rng(2).normal(0, 0.03, (SIZE, SIZE)) * free[:, None]
    running_filter.drift[~free] = 1e-30
    running_filter.covariances[:, :SIZE, :SIZE] = root @ root.T
    return free


def increments(running_filter, row, results, draws):
    scheme, count = running_filter.scheme, len(draws)
    model = kalman.Model(running_filter.drift, running_filter.noise, scheme.tails, scheme.unscented, 1.0)
    state, out = (running_filter.weights, running_filter.covariances, running_filter.doubts), np.empty(count)
    luck = particles.stratified(count, len(results), running_filter.rng)
    scatter, work = scheme.stride, kalman.Work.sized(draws.shape[1], len(results))
    particles.propose(*state, row, results, draws, luck, model, scatter, scheme.classic, work, out)
    return out


def test_a_9_9_2_network_has_110_weights_and_unpacks_exactly():
    weights = stream(1)[0]
    parts = perceptron.unpack(weights, INPUTS, OUTPUTS)
    assert len(weights) == SIZE
    assert [part.shape for part in parts] == [(9, 9), (9,), (9, 2), (2,)]
    assert_array_equal(perceptron.pack(*parts), weights)


def test_the_jacobian_matches_central_differences():
    weights, (row,), _ = stream(1)
    differences = [(network(weights + step, row) - network(weights - step, row)) / 2e-5 for step in 1e-5 * np.eye(SIZE)]
    assert_allclose(jacobian(weights, row), np.transpose(differences), atol=1e-8)


def test_predictions_are_averaged_and_not_weights():
    weights, rows, _ = stream(5)
    *units, biases = perceptron.unpack(weights, INPUTS, OUTPUTS)
    cloud = np.array([weights, perceptron.pack(*(part[::-1] for part in units), biases + 1)])
    mean = perceptron.mean_output(cloud, np.array([0.75, 0.25]), rows, OUTPUTS)
    assert_allclose(mean, [network(weights, row) + 0.25 for row in rows], atol=1e-13)


@pytest.mark.parametrize("size", [1, 7, 8, 9, 110])
def test_the_factor_equals_lapacks(size):
    root = np.random.default_rng(size).normal(size=(size, size + 3))
    matrix, factor = tiles.tiled_zeros(size, size), tiles.tiled_zeros(size, size)
    matrix[:size, :size] = root @ root.T
    assert tiles.factorise(matrix, size, factor)
    assert_allclose(factor[:size, :size].T, np.linalg.cholesky(root @ root.T), atol=1e-11)


def test_lost_definiteness_is_mended_by_a_small_jitter():
    root = np.random.default_rng(0).normal(size=(20, 3))
    matrix, factor = tiles.tiled_zeros(20, 20), tiles.tiled_zeros(20, 20)
    matrix[:20, :20] = root @ root.T - 1e-9 * np.eye(20)
    assert tiles.factorise(matrix, 20, factor)
    assert_allclose((factor.T @ factor)[:20, :20], root @ root.T, atol=1e-7)


def test_the_textbook_sigma_points_reproduce_the_mean_and_covariance():
    root = np.random.default_rng(0).normal(size=(5, 5))
    points, for_mean, for_covariance = sigma_points(root[0], root @ root.T)
    assert for_mean.sum() == pytest.approx(1)
    assert_allclose(for_mean @ points, root[0])
    assert_allclose((for_covariance * (points - root[0]).T) @ (points - root[0]), root @ root.T)


@pytest.mark.parametrize("shape", [(9, 9, 2), (1, 1, 1), (3, 2, 9)])
@pytest.mark.parametrize(("name", "alpha"), [("ekf", 1.0), ("ukf", 1.0), ("ukf", 0.1)])
def test_the_kalman_filters_equal_the_textbook_with_results_missing(name, alpha, shape):
    mean, rows, results = stream(12, 0, *shape)
    results[3, 0] = results[5, -1] = results[7] = np.nan
    variances, p = np.linspace(0.01, 0.02, shape[2]), 1e-2 * np.eye(len(mean))
    ours = start(mean, name, variances, alpha=alpha)
    forecasts = ours.update(rows, results, horizon=0).forecasts
    for row, result, forecast in zip(rows, results, forecasts, strict=True):
        assert_allclose(forecast, network(mean, row, shape[2]), atol=1e-10)
        mean, p, *_ = textbook_step(mean, p + 1e-5 * np.eye(len(p)), row, result, name == "ukf", variances, alpha)
    assert_allclose(ours.weights[0], mean, atol=1e-10)
    assert_allclose(covariance(ours), p, atol=1e-12)


@pytest.mark.parametrize(("name", "alpha"), [("ekf", 1.0), ("ukf", 1.0), ("ukf", 1e-3)])
def test_on_a_linear_model_they_equal_the_kalman_filter(name, alpha):
    weights, rows, results = stream(60)
    ours = start(weights, name, alpha=alpha)
    free = made_linear(ours)
    mean, p = weights[free], covariance(ours)[np.ix_(free, free)]
    ours.update(rows, results)
    for row, result in zip(rows, results, strict=True):
        h, p = jacobian(weights, row)[:, free], p + 1e-5 * np.eye(len(p))
        gain = p @ h.T @ np.linalg.inv(h @ p @ h.T + np.diag(NOISE))
        mean, p = mean + gain @ (result - h @ mean), p - gain @ h @ p
    assert_allclose(ours.weights[0, free], mean, atol=1e-9, rtol=0)
    assert_allclose(covariance(ours)[np.ix_(free, free)], p, atol=1e-9, rtol=0)


@pytest.mark.parametrize("name", ["ekf", "ukf"])
def test_the_scalar_case(name):
    ours = start(np.zeros(1), name, np.ones(1), variance=1.0, drift=0.0)
    ours.update(np.zeros((1, 0)), np.ones((1, 1)))
    assert (ours.weights.item(), covariance(ours).item()) == pytest.approx((0.5, 0.5))


@pytest.mark.parametrize("name", ["epf", "upf"])
def test_on_a_linear_model_a_weight_is_the_evidence_whatever_is_drawn(name):
    weights, (row,), (results,) = stream(1)
    ours = start(weights, name, particles=5, scatter=0.0)
    made_linear(ours)
    *_, expected, s = textbook_step(weights, covariance(ours) + np.diag(ours.drift), row, results, False)
    found = increments(ours, row, results, 2 * ours.rng.normal(size=(5, SIZE)))
    assert_allclose(found, multivariate_normal.logpdf(results, expected, s), atol=1e-9)


@pytest.mark.parametrize("classic", [False, True])
@pytest.mark.parametrize("missing", [0.0, np.nan])
@pytest.mark.parametrize("name", ["epf", "upf"])
def test_a_particles_step_equals_the_textbook(name, missing, classic):
    weights, rows, results = stream(4)
    ours = start(weights, name, 10 * NOISE, particles=1, scatter=0.3, classic=classic)
    ours.update(rows[:3], results[:3])
    before, prior = ours.weights[0].copy(), covariance(ours) + np.diag(ours.drift)
    row, result, draw = rows[3], results[3] + [missing, 0], ours.rng.normal(size=SIZE)
    mean, posterior, *_ = textbook_step(before, prior, row, result, name == "upf", ours.noise)
    step = np.linalg.cholesky(posterior) @ draw
    expected = np.nansum(norm.logpdf(result, network(mean + step, row), np.sqrt(ours.noise)))
    expected += multivariate_normal.logpdf(mean + step, before, np.diag(ours.drift) if classic else prior)
    expected -= multivariate_normal.logpdf(step, cov=posterior)
    assert increments(ours, row, result, draw[None]) == pytest.approx(expected, rel=1e-9)
    assert_allclose(ours.weights[0], mean + (1 if classic else 0.3) * step, atol=1e-10)
    assert_allclose(covariance(ours), (1 if classic else 0.91) * posterior, atol=1e-12)


@pytest.mark.parametrize("name", ["pf", "epf", "upf", "msf"])
def test_many_exact_particles_approach_the_kalman_mean(name):
    rows, results = np.zeros((12, 0)), np.random.default_rng(0).normal([0.3, -0.2], 0.1, (12, 2))
    exact = start(np.zeros(2), "ekf", variance=0.1, drift=3e-3)
    cloud = start(np.zeros(2), name, variance=0.1, drift=3e-3, particles=1500, scatter=1.0)
    exact.update(rows, results), cloud.update(rows, results)
    assert_allclose(cloud.predict(rows[:1]), exact.predict(rows[:1]), atol=0.012)
    assert_allclose(cloud.variance(rows[:1]), exact.variance(rows[:1]), rtol=0.1)


def test_particles_with_hypotheses_approach_the_exact_mixture():
    results, branches = np.array([0.05, 0.9, 0.8]), [(1.0, 0.0, 0.01)]
    for result in results:
        branches = [
            (share * prior * norm.pdf(result, m, np.sqrt(s)), m + wider / s * (result - m), wider - wider**2 / s)
            for share, m, p in branches
            for prior, extra, shift in noise._HYPOTHESES
            for wider in [p + 0.01 * shift]
            for s in [wider + 0.01 * (1 + extra)]
        ]
    shares, means, _ = np.transpose(branches)
    cloud = start(np.zeros(1), "upf", np.array([0.01]), drift=0.0, particles=3000, noise="mixed", scatter=0.0)
    cloud.update(np.zeros((3, 0)), results[:, None])
    assert cloud.predict(np.zeros((1, 0))).item() == pytest.approx(shares @ means / shares.sum(), abs=0.02)


def test_students_density():
    weights, (row,), (results,) = stream(1)
    model, out = kalman.Model(np.zeros(SIZE), NOISE, noise.STUDENT, False, 1.0), np.empty(1)
    particles.weigh(weights[None], row, results, model, kalman.Work.sized(SIZE, OUTPUTS), out)
    assert out.item() == pytest.approx(t.logpdf(results, 4, network(weights, row), np.sqrt(NOISE)).sum())


@pytest.mark.parametrize("size", [4, 30])
def test_the_kernel_density_is_a_density_with_mean_0_and_covariance_i(size):
    rng = np.random.default_rng(0)
    shape = particles.KernelShape(rng.exponential(size=(20, size)) ** 2, rng.dirichlet(np.full(20, 5)))
    grid = np.stack(np.meshgrid(*[np.arange(-8, 8, 0.1)] * 2), axis=-1).reshape(-1, 2)
    mass = np.exp(shape.log_ratio(grid) + norm.logpdf(grid).sum(axis=1)) * 0.01
    assert mass.sum() == pytest.approx(1)
    assert_allclose([mass @ grid, *(mass * grid.T) @ grid], [[0, 0], [1, 0], [0, 1]], atol=1e-6)

    draws = rng.normal(size=(60_000, size))
    assert_allclose(shape.reshape(draws, rng), shape.log_ratio(draws @ shape.axes), atol=1e-9)
    assert_allclose(draws.mean(axis=0), 0, atol=0.02)
    assert_allclose(np.cov(draws.T), np.eye(size), atol=0.03)
    skew = mass @ grid**3
    assert abs(skew).max() > 0.3
    assert_allclose(((draws @ shape.axes) ** 3).mean(axis=0), skew, atol=0.1)


@pytest.mark.parametrize("cloud", [np.ones((20, 5)), np.outer(np.arange(20.0), np.ones(50)), np.ones((1, 5))])
def test_a_cloud_without_two_axes_leaves_the_draws_normal(cloud):
    rng = np.random.default_rng(0)
    draws = rng.normal(size=cloud.shape)
    reshaped = draws.copy()
    assert not particles.KernelShape(cloud, np.full(len(cloud), 1 / len(cloud))).reshape(reshaped, rng).any()
    assert_array_equal(reshaped, draws)


def test_weighing_and_residual_resampling():
    shares, rng = np.array([0.5, 0.3, 0.15, 0.05]), np.random.default_rng(0)
    assert particles.effective_count(shares) == pytest.approx(2.7397, abs=1e-4)
    assert {tuple(particles.residual_counts(shares, 10, rng)) for _ in range(30)} == {(5, 3, 2, 0), (5, 3, 1, 1)}
    assert_allclose(np.exp(particles.normalised(np.array([-1e4, -1e4 - 1]))), [0.731059, 0.268941], atol=1e-6)


def test_resampling_copies_each_covariance_with_its_mean():
    weights, rows, results = stream(3)
    ours = start(weights, "upf", particles=4)
    ours.update(rows, results)
    before = copy.deepcopy(ours)
    ours.log_shares = np.log([1e-300, 0.75, 1e-300, 0.25])
    ours._resample()
    assert_array_equal(ours.weights, before.weights[[1, 1, 1, 3]])
    assert_array_equal(ours.covariances, before.covariances[[1, 1, 1, 3]])
    assert_allclose(ours.shares, 0.25)


@pytest.mark.parametrize("name", ["ekf", "ukf", "msf"])
def test_the_covariance_stays_symmetric_and_factorisable_over_780_updates(name):
    weights, rows, results = stream(780)
    ours = start(weights, name, particles=3)
    ours.update(rows, results)
    assert_array_equal(covariance(ours), covariance(ours).T)
    assert np.linalg.cholesky(covariance(ours)).diagonal().min() > 0


@pytest.mark.parametrize("kind", ["gaussian", "mixed"])
@pytest.mark.parametrize(("name", "count"), [("ekf", 100_000), ("ukf", 100_000), ("msf", 3000)])
@pytest.mark.parametrize(("drift", "variance"), [(1e-3, 1e-4), (1e-30, 1e-12)])
def test_a_long_run_on_collinear_inputs_with_outliers(name, count, kind, drift, variance):
    rng = np.random.default_rng(0)
    rows = rng.uniform(-1, 1, (count, 1)) * [1, 1, -0.5]
    truth = np.tanh(rows[:, :2]) * [0.5, -0.3]
    results = truth + np.sqrt(variance) * rng.normal(size=truth.shape)
    results += (rng.random(truth.shape) < 0.01) * rng.standard_cauchy(truth.shape)
    ours = start(stream(1, 0, 3, 2)[0], name, np.full(2, variance), drift=drift, noise=kind, particles=4)
    forecasts = ours.update(rows, results, horizon=0).forecasts
    assert np.isfinite(forecasts).all()
    assert np.median(abs(forecasts - truth)[-1000:]) < 0.05
    assert np.linalg.cholesky(covariance(ours)).diagonal().min() > 0
    assert np.linalg.eigvalsh(covariance(ours)).max() < 1.3 * kalman.CEILING


@pytest.mark.parametrize("name", ["ekf", "ukf", "epf", "upf", "msf"])
def test_a_row_without_results_only_adds_drift_and_an_absurd_one_is_reported(name, caplog):
    weights, rows, _ = stream(1)
    ours = start(weights, name, particles=4)
    before = copy.deepcopy(ours)
    ours.update(rows, np.full((1, 2), np.nan))
    assert_allclose(covariance(ours), covariance(before) + np.diag(ours.drift))
    with caplog.at_level("INFO"):
        ours.update(rows, np.full((1, 2), 1e300))
    assert ours.skipped == 1 and "passed over 1 " in caplog.text
    assert_array_equal(ours.weights, before.weights)
    assert_array_equal(ours.log_shares, before.log_shares)


def test_threads_change_no_bit(monkeypatch):
    weights, rows, results = stream(10)
    alone, shared = (start(weights, "msf", particles=7, noise="mixed") for _ in range(2))
    alone.update(rows, results)
    monkeypatch.setattr(running, "_WORTH_SHARING", 0)
    monkeypatch.setattr(running, "thread_count", lambda: 3)
    shared.update(rows, results)
    assert_array_equal(alone.weights, shared.weights)


def test_on_a_known_network_the_filters_beat_the_frozen_one_and_the_classic_form_collapses():
    weights, rows, results = stream(120)

    def run(name, **scheme):
        record = start(weights, name, np.full(2, 0.0025), **scheme).update(rows, results, horizon=0)
        return np.sqrt(np.mean((record.forecasts - results)[60:] ** 2)), np.median(record.effective_particles)

    for name in running.FILTERS:
        assert run(name, particles=200 if name == "pf" else 20)[0] < (0.9 if name == "pf" else 0.5) * run(None)[0]
    assert run("upf", classic=True)[1] < 1.5 < 7 < run("msf")[1]


@pytest.mark.parametrize("name", ["ukf", "msf"])
def test_a_horizon_keeps_the_latest_results_from_a_forecast(name):
    weights, rows, results = stream(10)
    forecasts = start(weights, name, particles=3).update(rows, results, horizon=3).forecasts
    early = start(weights, name, particles=3)
    early.update(rows[:6], results[:6])
    assert_allclose(forecasts[9], early.predict(rows[9:])[0], atol=1e-13)
    assert np.isnan(forecasts[:3]).all()
