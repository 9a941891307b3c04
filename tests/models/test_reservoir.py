import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from softgauge.errors import InputError
from softgauge.models.reservoir import Reservoir, Wiring
from softgauge.models.reservoir_sweep import sweep

INPUTS = np.random.default_rng(0).uniform(-1, 1, (6000, 3))


def radius(reservoir):
    return np.abs(np.linalg.eigvals(reservoir.recurrent_weights)).max()


@pytest.mark.parametrize(("units", "leak", "bias"), [(1, 1, 0), (32, 1, 0), (77, 0.3, 0.5)])
def test_follows_the_state_equation(units, leak, bias):
    reservoir = Reservoir.draw(3, units, seed=0, leak=leak, bias_scale=bias)
    x = np.zeros(units)
    for u, state in zip(INPUTS[:50], reservoir.run(INPUTS[:50]), strict=True):
        x = (1 - leak) * x + leak * np.tanh(
            reservoir.input_weights @ u + reservoir.recurrent_weights @ x + reservoir.bias
        )
        assert_allclose(state, x, atol=1e-6)


@pytest.mark.parametrize(("units", "density"), [(1, 0.1), (5, 0.01), (50, 0.02), (50, 0.1), (180, 0.43), (300, 1)])
def test_spectral_radius_is_as_asked(units, density):
    for seed in range(3):
        assert radius(Reservoir.draw(2, units, seed=seed, density=density, spectral_radius=0.56)) == pytest.approx(
            0.56, abs=1e-8
        )


def test_weights_have_the_asked_density_and_scale():
    reservoir = Reservoir.draw(5, 200, seed=0, density=0.35, input_scale=0.2, feedback=0.1)
    assert np.mean(reservoir.recurrent_weights != 0) == pytest.approx(0.35, abs=0.01)
    assert_allclose(np.abs(reservoir.input_weights).max(axis=0), [0.2] * 5 + [0.1], rtol=0.05)


def test_a_rough_reservoir_is_the_exact_one_to_two_percent():
    for seed in range(10):
        wiring, units = Wiring.draw(2, 300, seed), 50 + 25 * seed
        rough, exact = wiring.reservoir(units, rough=True), wiring.reservoir(units)
        assert_allclose(rough.recurrent_weights, exact.recurrent_weights, rtol=0.02)


def test_two_starts_converge():
    reservoir = Reservoir.draw(3, 80, seed=0, spectral_radius=0.5)
    apart = np.abs(reservoir.run(INPUTS[:40]) - reservoir.run(INPUTS[:40], np.ones(80))).max(axis=1)
    assert apart[0] > 0.1 and apart[-1] < 1e-6


@pytest.mark.parametrize("batch", [1, 7, 60])
def test_interleaved_units_give_the_bits_of_separate_runs(batch):
    reservoir, rows = Reservoir.draw(3, 70, seed=0, leak=0.6), np.arange(60)
    states = np.full((60, 70), np.nan, np.float32)
    for first in range(0, 60, batch):
        part = rows[first : first + batch]
        reservoir.run_linked(INPUTS[part], states, part, part - 3)
    for unit in range(3):
        assert_array_equal(states[unit::3], reservoir.run(INPUTS[unit:60:3]))


def test_a_state_may_be_stepped_in_place():
    reservoir, state = Reservoir.draw(3, 40, seed=0), np.zeros((1, 40), np.float32)
    reservoir.run_linked(INPUTS[:9], state, np.zeros(9, int), np.zeros(9, int))
    assert_array_equal(state[0], reservoir.run(INPUTS[:9])[-1])


def test_shapes_are_checked_before_a_kernel_runs():
    reservoir, states = Reservoir.draw(3, 10, seed=0), np.zeros((2, 10), np.float32)
    with pytest.raises(IndexError):
        reservoir.run_linked(INPUTS[:2], states, [0, 2], [-1, 0])
    assert not states.any()
    with pytest.raises(ValueError, match="float32"):
        reservoir.run_linked(INPUTS[:2], np.zeros((2, 10)), [0, 1], [-1, 0])
    with pytest.raises(InputError, match="3 inputs"):
        reservoir.run(INPUTS[:, :2])
    with pytest.raises(InputError, match="square"):
        Reservoir(np.ones((10, 3)), np.ones((99, 99))).run(INPUTS)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"density": 1, "bias_scale": 0.3},
        {"spectral_radius": 0.99, "input_scale": 0.01},
        {"spectral_radius": 0.99, "input_scale": 0.01, "leak": 0.02},  # never forgets within a stretch
    ],
)
def test_a_sweep_equals_a_run_in_sequence(settings):
    reservoir, rows = Reservoir.draw(3, 50, seed=0, **settings), np.arange(5999)
    resting = np.isin(rows, [0, 700, 1999, 5998])
    expected, states = np.empty((5999, 50), np.float32), np.full((5999, 50), np.nan, np.float32)
    reservoir.run_linked(INPUTS[:5999], expected, rows, np.where(resting, -1, rows - 1))
    for block in sweep(reservoir, INPUTS[:5999], resting):
        block.copy_states(rows[block.first : block.stop], states[block.first : block.stop])
    assert_allclose(states, expected, atol=3e-5)
