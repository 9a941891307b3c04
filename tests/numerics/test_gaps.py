import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

from softgauge.errors import InputError
from softgauge.numerics.gaps import fill_gaps

# Table 1 of Sensors 20(17):5000: seconds, then alumina and voltage.
SECONDS = np.array([0, 16, 30, 43, 59, 75, 89, 104, 118, 133, 148, 172])
TABLE = np.transpose(
    [
        [2.23, 2.42, 3.12, 2.96, 2.77, 2.92, 2.68, 3.18, 3.22, 3.29, nan, 3.45],
        [3.809, 3.794, 3.794, 3.799, 3.809, nan, 3.813, 3.809, nan, 3.804, 3.789, 3.794],
    ]
)
STAMPS = np.datetime64("2020-01-01T15:29:31") + SECONDS


@pytest.mark.parametrize(
    ("times", "method", "expected"),
    [
        (SECONDS, "spline", [3.81405, 3.80861, 3.46674]),
        (STAMPS, "spline", [3.81405, 3.80861, 3.46674]),
        (STAMPS.tolist(), "spline", [3.81405, 3.80861, 3.46674]),
        (None, "spline", [3.81418, 3.80904, 3.44581]),
        (SECONDS, "pchip", [3.81202, 3.80694, 3.35472]),
        (SECONDS, "hold", [3.809, 3.809, 3.29]),
    ],
)
def test_the_papers_table(times, method, expected):
    filled, mask = fill_gaps(TABLE, times, method)
    assert mask.sum() == 3
    assert_array_equal(mask, np.isnan(TABLE))
    assert_allclose(filled[mask], expected, atol=1e-5)
    assert_array_equal(filled[~mask], TABLE[~mask])


def test_a_cubic_is_reproduced():
    cubic = np.polyval([1e-4, -0.02, 1, 3], SECONDS)
    assert_allclose(fill_gaps(np.where(np.isnan(TABLE[:, 1]), nan, cubic), SECONDS)[0], cubic)


def test_ends_and_long_gaps_stay_empty_and_few_points_fill_linearly():
    values = [nan, 0, nan, 4, nan, nan, nan, nan, 1, nan]
    assert_array_equal(fill_gaps(values)[0], [nan, 0, 2, 4, nan, nan, nan, nan, 1, nan])
    assert not fill_gaps([nan, nan])[1].any()
    assert fill_gaps([])[0].size == 0


def test_hold_never_looks_ahead():
    values = [nan, 1, nan, nan, nan, nan, 2, nan]
    whole = fill_gaps(values, method="hold")[0]
    assert_array_equal(whole, [nan, 1, 1, 1, 1, nan, 2, 2])
    for end in range(len(values)):
        assert_array_equal(fill_gaps(values[:end], method="hold")[0], whole[:end])


@pytest.mark.parametrize(
    "options",
    [
        {"method": "cubic"},
        {"longest": -1},
        {"times": [0, 1]},
        {"times": [0, 1, 1]},
        {"times": [0, nan, 2]},
        {"times": ["a", "b", "c"]},
    ],
)
def test_bad_input(options):
    with pytest.raises(InputError):
        fill_gaps([1, nan, 3], **options)
