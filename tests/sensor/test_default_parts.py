"""The default method's parts against a plain Gaussian process."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal

from softgauge.sensor.default import delays, warp
from softgauge.sensor.default.basis import Basis
from softgauge.sensor.default.block import Block
from softgauge.sensor.default.drift import Crowding
from softgauge.sensor.default.evidence import Evidence, Prior
from softgauge.sensor.default.history import DAY, History
from softgauge.sensor.default.process import Process
from softgauge.sensor.member import Batch, Points
from softgauge.sensor.tape import Tape, Windows

HOUR = DAY // 24


def problem(history, rows=40, units=2):
    """Units on an irregular clock, with small random results at every row, in order of unit and time."""
    rng = np.random.default_rng(0)
    tape = Tape.empty(history.inputs, HOUR, dated=True)
    time, unit = np.cumsum(rng.integers(1, 4, (units, rows)) * HOUR, axis=1).ravel(), np.repeat(np.arange(units), rows)
    points = Points(time, unit, tape.append(time, unit, rng.normal(size=(len(time), history.inputs))))
    columns, values = history.at(tape, points), 0.1 * rng.normal(size=len(time))
    evidence = Evidence(history, [Block(columns, points, values)], Prior(0.5, 0.5, 0.7, 1.0, 0.7), 2 * HOUR, 80 * HOUR)
    return tape, points, columns, values, evidence, 0.3 * rng.normal(size=evidence.ends[-1])


def plain_covariance(kernel, columns, points):
    flat, bent = kernel.embed(columns, 0), kernel.embed(columns, 1)
    linear, distance = flat @ flat.T, np.sqrt(3) * cdist(bent, bent)
    curved = (1 + distance) * np.exp(-distance)
    ages = np.abs(points.time[:, None] - points.time) / kernel.scales[:, None, None]
    fast, slow, smooth, gains, shape = kernel.drifts[:, None, None] * np.exp(-ages)
    own = kernel.offset + fast + slow + smooth * (1 + ages[2]) + gains * linear + shape * curved
    return 1 + linear + kernel.curved * curved + (points.unit[:, None] == points.unit) * own


RICH = History(2, np.array([0.0, 1, 2, 4]), Windows(np.array([1]), np.array([5.0]), np.ones(1)), True, True)
SMALL = History(2, np.array([0.0, 1, 3]), Windows.grid(0, [0, 1]), False, False)


def test_the_likelihood_is_that_of_the_stated_kernel():
    _, points, columns, values, evidence, point = problem(RICH)
    kernel = replace(evidence.kernel(point), bend=0.0)
    covariance = plain_covariance(kernel, columns, points) + kernel.noise * np.eye(len(values))
    expected = -multivariate_normal(cov=covariance).logpdf(values) - len(values) / 2 * np.log(2 * np.pi)
    assert evidence.blocks[0].loss(kernel)[0] == pytest.approx(expected, abs=1e-8)


def test_the_gradient_matches_finite_differences():
    *_, evidence, point = problem(RICH)
    steps = 1e-5 * np.eye(len(point))
    numeric = [(evidence.loss(point + step)[0] - evidence.loss(point - step)[0]) / 2e-5 for step in steps]
    np.testing.assert_allclose(evidence.loss(point)[1], numeric, atol=1e-4)


def test_the_two_stage_filter_equals_an_exact_gaussian_process():
    """With a landmark at every row and no drift in the curved part, nothing is approximated."""
    tape, points, columns, values, evidence, point = problem(SMALL)
    kernel = evidence.kernel(point)
    kernel = replace(kernel, bend=0.0, drifts=kernel.drifts * [1, 1, 1, 1, 0])
    basis = Basis.of(replace(kernel, noise=0.0), columns, 0 * columns[0], np.random.default_rng(0))
    process = Process.start(kernel, basis, Crowding(), fading=1.0)
    known = np.arange(len(values)) % 40 < 33
    none = np.zeros(known.sum(), np.int64)
    process.advance(Batch(tape, points[:0], points[known], values[known, None], none), columns[known], none)
    process.refit()
    later = Batch(tape, points[~known], points[:0], np.zeros((0, 1)), none[:0])
    mean, variance = process.advance(later, columns[~known], none[:0])

    covariance = plain_covariance(kernel, columns, points) + kernel.noise * np.eye(len(values))
    cross = covariance[~known][:, known]
    gain = np.linalg.solve(covariance[known][:, known], cross.T).T
    np.testing.assert_allclose(mean, gain @ values[known], atol=1e-5)
    np.testing.assert_allclose(variance, covariance.diagonal()[~known] - (gain * cross).sum(axis=1), atol=1e-5)


@pytest.mark.parametrize("bend", [-0.9, 0, 0.4, 0.9])
def test_the_warp_is_undone_and_its_mean_allows_for_scatter(bend):
    values = np.linspace(-30, 30, 101)
    np.testing.assert_allclose(warp.from_latent(warp.to_latent(values, bend), 0 * values, bend)[0], values, atol=1e-12)
    draws = warp.from_latent(np.random.default_rng(0).normal(0.5, 0.6, 200_000), np.zeros(200_000), bend)[0]
    moments = warp.from_latent(np.array([0.5]), np.array([0.36]), bend)
    np.testing.assert_allclose(np.ravel(moments), [draws.mean(), draws.var()], atol=0.01)


def test_the_pursuit_finds_real_columns_and_no_others():
    rng = np.random.default_rng(0)
    columns, noise = rng.normal(size=(300, 2000)), rng.standard_t(3, 300)
    assert not len(delays.pursue(columns, noise))
    assert list(delays.pursue(columns, noise + 3 * columns[:, 7] - 2 * columns[:, 1500])) == [7, 1500]
