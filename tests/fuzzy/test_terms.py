import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from softgauge.errors import InputError
from softgauge.fuzzy import Scale, Terms, cumulative_change, efkm, fkm

SPIKED = np.r_[np.zeros(10), 5, np.zeros(9), np.ones(20)]


def test_a_spike_drags_fkm_further_than_efkm():
    assert fkm(SPIKED, 2) == pytest.approx([0.0388, 1.0751], abs=5e-5)
    assert efkm(SPIKED, 2) == pytest.approx([0.0128, 0.9872], abs=5e-5)


def test_efkm_is_fkm_when_every_neighbourhood_is_uniform():
    alternating = np.tile([0.0, 1.0], 20)  # the two neighbours always agree, so every factor is 1
    assert efkm(alternating, 1) == pytest.approx(fkm(alternating, 1))
    fleet = np.repeat([[0.0], [0.2], [1.0], [1.3]], 9, axis=1)  # nor are the ends of two units neighbours
    assert efkm(fleet, 2) == pytest.approx(fkm(fleet, 2))


@pytest.mark.parametrize("cluster", [fkm, efkm])
def test_centres_skip_gaps_merge_and_follow_the_units(cluster):
    values = np.random.default_rng(0).normal(size=5000)
    values[::7] = np.nan
    assert cluster(values * 1e-7 + 1, 3) == pytest.approx(cluster(values, 3) * 1e-7 + 1, abs=1e-11)
    assert cluster(np.full(9, 4.0), 5) == pytest.approx([4.0])
    with pytest.raises(InputError, match="at least one value"):
        cluster([np.nan], 2)


@given(st.lists(st.integers(-50, 50), min_size=1, max_size=5, unique=True), st.floats(-100, 100))
def test_memberships_sum_to_one(centres, value):
    assert sum(Terms(np.sort(centres)).memberships(value).values()) == pytest.approx(1)


def test_terms_are_triangles_with_shoulders():
    found = Terms(np.array([1.0, 2, 4])).memberships([0, 1.5, 2, 3.5, 9])
    assert {level: list(m) for level, m in found.items()} == {
        -1: [1, 0.5, 0, 0, 0],
        0: [0, 0.5, 1, 0.25, 0],
        1: [0, 0, 0, 0.75, 1],
    }


@pytest.mark.parametrize("signed", [False, True])
def test_scaling_is_undone_in_range_and_clipped_beyond(signed):
    values = np.linspace(-2, 7, 40)
    scale = Scale.fit(values, signed)
    assert scale.value(scale.activation(values)) == pytest.approx(values)
    assert list(scale.activation([-99, 99])) == [-1 if signed else 0, 1]


def test_no_change_stays_at_zero_and_a_slip_does_not_set_the_range():
    assert Scale.fit([-1, 0, 5], signed=True).activation(0) == 0
    assert Scale.fit([*np.linspace(950, 970, 300), 9650]).high <= 970


def test_a_ramp_has_a_cumulative_change_of_four():
    assert cumulative_change(np.arange(7)) == pytest.approx([np.nan] * 4 + [4] * 3, nan_ok=True)
    assert np.isnan(cumulative_change([1, 2, 3])).all()
