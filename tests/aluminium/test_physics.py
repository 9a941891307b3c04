"""Reference values of the cell's equations, and its balances."""

import numpy as np
import pytest
from pytest import approx

from softgauge.aluminium import pseudo_resistance
from softgauge.aluminium.formulas.production import energy_per_tonne
from softgauge.aluminium.physics import cell as physics
from softgauge.aluminium.physics import voltage
from softgauge.aluminium.physics.design import TRAITS, build_cells, rating
from softgauge.aluminium.plant.chance import Chance
from softgauge.aluminium.plant.conditions import schedule
from softgauge.aluminium.plant.pot import STEPS_A_DAY, Pot
from softgauge.aluminium.plant.potline import Potline, run_day
from softgauge.aluminium.presets import PRESETS
from softgauge.errors import InputError

LARGE = PRESETS["400kA"]


def reference(preset=LARGE, alumina=2.5, **changes):
    cell = build_cells(preset, np.zeros((1, len(TRAITS))))[0]
    extra = (alumina - 2.5) / 100 * cell.bath_mass
    cell.alumina_mass += extra
    cell.cryolite_mass -= extra
    for name, value in changes.items():
        cell[name] = value
    physics.describe_bath(cell)
    physics.describe_circuit(cell)
    physics.describe_efficiency(cell)
    return cell


def volts(**changes):
    return physics.cell_voltage(reference(**changes))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("170kA", [4.171, 14.83, 1266, 2393, 20.9, 13436, 334, 1302, 0.0189, 253]),
        ("400kA", [4.047, 5.99, 3012, 5691, 49.7, 12900, 730, 1209, 0.0254, 552]),
    ],
)
def test_preset_vectors(name, expected):
    preset = PRESETS[name]
    rated, cell = rating(preset), reference(preset)
    flows = [rated.metal, rated.alumina, rated.alf3, energy_per_tonne(rated.voltage, preset.efficiency)]
    heat = [rated.heat_loss / 1000, cell.side_transfer, cell.wall_resistance, cell.shell_conductance]
    assert [rated.voltage, pseudo_resistance(rated.voltage, preset.current), *flows, *heat] == approx(
        expected, rel=2e-3
    )
    assert rated.voltage == approx(expected[0], abs=0.0005)


def test_voltage_terms():
    cell = reference()
    electrodes = voltage.electrode_voltage(cell.density, 965, 2.5, cell.solubility, 2.2925)
    assert electrodes == approx(1.221 + 0.489 + 0.024 + 0.076, abs=0.001)
    assert voltage.critical_density(965, 2.5) == approx(1.868, abs=0.0005)
    assert cell.density * voltage.bubble_length(cell.density, 2.5) / cell.conductivity == approx(0.196, abs=0.0005)
    assert volts() - cell.base_voltage == approx(1.291, abs=0.0005)
    assert volts(distance=5.2) - volts() == approx(0.307, abs=0.0005)
    assert volts() - 400 * (volts(current=401) - volts(current=399)) / 2 == approx(1.60, abs=0.01)


def test_voltage_is_u_shaped_in_alumina():
    curve = [volts(alumina=a) for a in (1.9, 2.0, 2.2, 2.5, 3, 4, 5, 6)]
    assert curve == approx([4.275, 4.157, 4.084, 4.047, 4.024, 4.013, 4.018, 4.030], abs=0.0005)
    assert volts(alumina=4.04) > volts(alumina=4.06) < volts(alumina=4.08)


def test_efficiency_falls_with_temperature_and_collapses_at_short_distance():
    assert reference().efficiency == approx(93.5)
    assert reference(temperature=970).efficiency - reference(temperature=960).efficiency == approx(-1.4, abs=0.05)
    assert reference(distance=3).efficiency < 85


def stocks(cell):
    """What each balance holds, less what its running totals say that it has gained."""
    ledge = physics.LEDGE_DENSITY * cell.side_area * cell.ledge
    alumina = cell.alumina_mass + cell.fines + cell.lumps + cell.sludge
    heat = cell.heat_capacity * cell.temperature - physics.LEDGE_LATENT_HEAT * ledge
    return np.array(
        [
            cell.cryolite_mass + ledge,
            cell.alf3_mass + cell.pending_alf3 - cell.alf3_in + cell.alf3_out,
            alumina - cell.alumina_fed + 1.8895 * cell.metal_made,
            heat - cell.heat_in + cell.heat_out,
        ]
    )


@pytest.mark.parametrize("set_voltage", [3.95, 4.047, 6.0])  # the last melts the whole ledge
def test_balances_close_in_slow_steps(set_voltage):
    cells = build_cells(LARGE, np.random.default_rng(0).normal(size=(3, len(TRAITS))))
    before, metal = stocks(cells), cells.metal_mass.copy()
    for _ in range(30):
        run_day(cells.view(np.ndarray), np.tile([set_voltage, 2.6, 0.3, 0.6, 30, 120], (3, 1)))
    assert stocks(cells) == approx(before, rel=1e-9)
    assert cells.metal_mass - metal == approx(cells.metal_made)
    assert cells.ledge.min() >= 0
    assert (cells.ledge.max() < 1e-6) == (set_voltage > 4.5)
    # From outside: electricity pays for the busbars, the chemistry, and the heat.
    charge = 400e3 * 30 * 86400
    chemistry = (0.20 + 0.48) * charge + 1.65 * cells.metal_made / 0.33557 * 3.6e6
    warming = 2.1e6 * (cells.alumina_fed - 1.8895 * cells.metal_made)
    assert cells.electricity == approx(chemistry + warming + cells.heat_in, rel=1e-9)


def test_a_bare_wall_is_a_failure():
    chance = Chance(0, range(1, 2), 20)
    line = Potline(LARGE, chance, schedule(LARGE, chance, {}, False) | {"voltage": np.full((1, 20), 6.0)})
    with pytest.raises(InputError, match="Cell 1 lost its ledge"):
        for day in range(20):
            line.run(day, np.array([50.0]), np.array([22.0]))


def test_balances_close_in_fast_steps():
    pot = Pot(LARGE, Chance(1, range(1, 2), 2 * STEPS_A_DAY), "blocked-feeder")
    before, metal = stocks(pot.cell), pot.cell.metal_mass
    course = pot.run()
    assert stocks(pot.cell) == approx(before, rel=1e-9)
    assert pot.cell.alumina_fed == approx(course.feed_shots @ course.shot_mass)
    assert pot.cell.metal_mass == approx(metal + pot.cell.metal_made - course.tap.sum())
    assert course.anode_current.sum(axis=1) == approx(course.current)


def test_the_compiled_loop_equals_the_same_functions_in_python():
    compiled = Potline(LARGE, chance := Chance(0, range(1, 2), 1), schedule(LARGE, chance, {}, False)).cells
    plain, orders = compiled.copy(), np.array([[4.1, 2.4, 0.2, 0.7, 25, 100]])
    run_day(compiled.view(np.ndarray), orders)
    run_day.py_func(plain, orders)
    assert compiled[0].tolist() == approx(plain[0].tolist(), rel=1e-9)
