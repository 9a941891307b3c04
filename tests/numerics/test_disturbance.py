import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from softgauge.errors import InputError
from softgauge.numerics.disturbance import jitter, recovery_steps, shift

VALUES = np.tile([950.0, 4.0], (2000, 1))


def test_jitter_is_uniform_within_the_level_and_shares_its_draws():
    draws = (jitter(VALUES, 0.05) / VALUES - 1) / 0.05
    assert_allclose([draws.min(), draws.max(), draws.mean(), draws.var()], [-1, 1, 0, 1 / 3], atol=0.03)
    assert_allclose(jitter(VALUES, 0.15, ranges=[20, 0.2]) - VALUES, 0.15 * draws * [20, 0.2], atol=1e-9)
    assert (jitter(VALUES, 0.05, seed=1) != jitter(VALUES, 0.05)).all()
    assert np.isnan(jitter([np.nan], 0.1, ranges=1)).all()


def test_shift_raises_the_second_half_and_leaves_its_argument_alone():
    values = np.array([10.0, 10, 10, 20])
    assert_allclose(shift(values, 0.1), [10, 10, 11, 22])
    assert_allclose(shift(values, 0.1, start=1, ranges=5), [10, 10.5, 10.5, 20.5])
    assert_array_equal(values, [10, 10, 10, 20])


def test_recovery_steps():
    calm = [1, -1] * 5
    assert recovery_steps([*calm, 9, -7, 5, 3, *calm], 10) == 3
    assert recovery_steps([*calm, 9, np.nan, 9, *calm], 10) == 3
    assert recovery_steps(calm + calm, 10) == 0
    assert recovery_steps(calm + [9] * 10, 10) is None


def test_mistakes_are_refused():
    with pytest.raises(InputError, match="share from 0 to 1"):
        jitter(VALUES, 5)
    with pytest.raises(InputError, match="5 after it"):
        recovery_steps([1, 1, 9], 2)
