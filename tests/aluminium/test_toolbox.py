import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from softgauge import aluminium as al
from softgauge.errors import InputError

# temperature, excess AlF3, CaF2, alumina, LiF, MgF2, KF; then liquidus, solubility, conductivity, molecular ratio
VECTORS = np.array(
    [
        [1011, 0, 0, 0, 0, 0, 0, 1011.00, 12.542, 2.8269, 3.0000],
        [965, 10, 5, 2.5, 1, 0.5, 0, 956.77, 8.116, 2.2259, 2.2925],
        [970, 12, 5, 3, 0, 0, 0, 955.16, 8.537, 2.1405, 2.1818],
        [945, 7, 5, 2.5, 3, 0.5, 2, 940.69, 6.735, 2.3253, 2.4615],
    ]
)


def test_bath_vectors():
    t, x, c, a, li, m, k, liquidus, solubility, conductivity, ratio = VECTORS.T
    assert al.liquidus(x, a, c, li, m, k) == approx(liquidus, abs=0.005)
    assert al.superheat(t, x, a, c, li, m, k) == approx(t - liquidus, abs=0.005)
    assert al.alumina_solubility(t, x, c, li, m) == approx(solubility, abs=0.0005)
    assert al.conductivity(t, x, a, c, li, m, k) == approx(conductivity, abs=0.00005)
    assert al.molecular_ratio(x, a, c, li, m, k) == approx(ratio, abs=0.00005)
    assert al.bath_ratio(x, a, c, li, m, k) == approx(ratio / 2, abs=0.00005)


def test_slopes_at_the_reference():
    def slope(function, at):
        return (function(at + 1e-4) - function(at - 1e-4)) / 2e-4

    by_acidity = slope(lambda x: al.liquidus(x, 2.5, 5, 1, 0.5), np.array([7, 10, 13]))
    assert by_acidity == approx([-2.04, -3.64, -5.34], abs=0.005)
    assert slope(lambda a: al.liquidus(10, a, 5, 1, 0.5), 2.5) == approx(-5.90, abs=0.005)
    assert slope(lambda x: al.molecular_ratio(x, 2.5, 5, 1, 0.5), 10) == approx(-0.0607, abs=0.00005)


def test_liquidus_and_solubility_meet_at_the_eutectic():
    temperature = al.liquidus(0, 10.1, 0)
    assert temperature == approx(966, abs=1)
    assert al.alumina_solubility(temperature, 0, 0) == approx(10.1, abs=0.05)


def test_excess_from_ratio():
    assert al.excess_alf3([2.2, 2.3, 2.4, 2.5], 2.5, 5, 1, 0.5) == approx([11.56, 9.88, 8.27, 6.74], abs=0.005)


@given(st.floats(0, 20), st.floats(0, 8), st.floats(0, 10))
def test_acidity_conventions_are_inverse(x, alumina, caf2):
    assert al.excess_alf3(al.molecular_ratio(x, alumina, caf2), alumina, caf2) == approx(x, abs=1e-9)


def test_faraday():
    assert al.metal_production(1, 100) == approx(26.9815e-3 * 1000 * 86400 / (3 * 96485.33), rel=2e-5)
    assert al.current_efficiency(7 * 3012, 400, hours=7 * 24) == approx(93.5, abs=0.01)
    assert al.energy_per_tonne(4.2, 94) == approx(2980 * 4.2 / 0.94, rel=1e-5)


def test_pseudo_resistance_is_undefined_without_current():
    assert al.pseudo_resistance([4.047, 4.171, 2], [400, 170, 0]) == approx(
        [5.99, 14.83, np.nan], abs=0.005, nan_ok=True
    )


def test_rod_current_follows_ohms_law_and_falls_in_a_hot_rod():
    millivolts = 1000 * 6000 * 2.65e-8 * 0.2 / 0.0169
    assert al.anode_current(millivolts, [20, 120], 0.2, 0.0169) == approx([6, 6 / 1.43])


def test_rescaled_anodes_add_up_to_the_line():
    scaled = al.rescale_to_line([[1, 3], [2, 2], [0, 0]], [100, 200, 0])
    assert scaled == approx(np.array([[25, 75], [100, 100], [np.nan, np.nan]]), nan_ok=True)


def test_resistance_zones():
    assert list(al.resistance_zone([1, 2.5, 4, 5, np.nan])) == ["anode effect", "control", "insensitive", "high", ""]
    assert al.resistance_zone(1.7, limits=(1.8, 3, 4)) == "anode effect"


@pytest.mark.parametrize("column", [list, pd.Series, pl.Series])
def test_columns_with_gaps(column):
    assert al.liquidus(column([10.0, None]), 2.5, 5, 1, 0.5) == approx([956.77, np.nan], abs=0.005, nan_ok=True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: al.liquidus([10, -1], 2.5, 5), "excess_alf3 is -1"),
        (lambda: al.superheat(1238, 10, 2.5, 5), "°C"),
        (lambda: al.excess_alf3(1.15, 2.5, 5), "twice the bath ratio"),
        (lambda: al.energy_per_tonne(4.1, 0.93), "%"),
        (lambda: al.energy_per_tonne(4100, 93), " V"),
        (lambda: al.pseudo_resistance(4.1, 400_000), "kA"),
        (lambda: al.liquidus("ten", 2.5, 5), "must be numbers"),
        (lambda: al.liquidus([9, 10], [2, 3, 4], 5), "shapes differ"),
        (lambda: al.rescale_to_line([[1, 2]], [1, 2, 3]), "each row"),
        (lambda: al.resistance_zone(2, limits=(3, 2, 1)), "rising"),
    ],
)
def test_wrong_units_and_conventions_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
