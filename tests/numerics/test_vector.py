import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from softgauge.numerics import vector
from softgauge.numerics.lanes import aligned_zeros, load, store, total

EXACT = {"exp": np.exp, "sigmoid": expit, "tanh": np.tanh, "cos": np.cos}


@pytest.mark.parametrize("name", EXACT)
@pytest.mark.parametrize(("suffix", "kind", "tolerance"), [("", np.float32, 4e-7), ("64", np.float64, 1e-15)])
def test_accuracy(name, suffix, kind, tolerance):
    function = getattr(vector, name + suffix)
    x = np.concatenate([np.linspace(-80, 80, 4001), np.geomspace(1e-20, 1, 100)]).astype(kind)
    exact = EXACT[name](x.astype(float))
    scale = 2 + np.abs(x) if name == "cos" else np.abs(exact)
    assert (np.abs([function(value) for value in x] - exact) <= tolerance * scale).all()
    assert np.isnan(function(kind("nan")))
    assert name == "cos" or np.isfinite([function(kind("inf")), function(kind("-inf"))]).all()


def test_lanes_give_the_scalar_results():
    @njit
    def both(matrix):
        store(matrix, 1, 0, vector.tanh(load(matrix, 0, 0)))
        return total(2 - -load(matrix, 0, 0) / 2)

    matrix = aligned_zeros(2, 16)
    matrix[0] = np.arange(16) / 4 - 1
    assert matrix.ctypes.data % 64 == 0
    assert_array_equal(both(matrix), 39)
    assert_allclose(matrix[1], np.tanh(matrix[0]), rtol=4e-7)
