"""Building cells: the constants that make a preset's reference point an exact steady state."""

from dataclasses import dataclass

import numpy as np

from softgauge.aluminium import presets
from softgauge.aluminium.formulas.production import ALUMINA_PER_METAL, metal_production
from softgauge.aluminium.physics import cell as physics
from softgauge.aluminium.physics.cell import CELL, DAY, Cells
from softgauge.aluminium.presets import Preset
from softgauge.numerics.arrays import Floats

# Standard deviations between cells at spread 1, as logarithms.
TRAITS = {"bath": 0.08, "alf3_lag": 0.25, "alf3_yield": 0.05, "impurity": 0.08, "loss": 0.08, "fixed_drop": 0.02}
_SIDE_SHARE = 0.30  # of the heat loss
_ALF3_PER_METAL = physics.NEUTRALISED * ALUMINA_PER_METAL + physics.EVOLVED * (1 - physics.RECOVERED)


@dataclass(frozen=True)
class Rating:
    """What the operators expect of a cell of this design."""

    voltage: float  # V
    metal: float  # kg a day
    alumina: float  # kg a day
    alf3: float  # kg a day
    heat_loss: float  # W


def rating(preset: Preset) -> Rating:
    """The reference point's voltage and flows."""
    cell = _filled(preset, np.zeros((1, len(TRAITS))))[0]
    physics.describe_bath(cell)
    physics.describe_circuit(cell)
    voltage, metal = float(physics.cell_voltage(cell)), float(metal_production(preset.current, preset.efficiency))
    heat_loss = 1000 * preset.current * physics.heating_voltage(voltage, preset.efficiency)
    return Rating(voltage, metal, ALUMINA_PER_METAL * metal, _ALF3_PER_METAL * metal, heat_loss)


def build_cells(preset: Preset, traits: Floats) -> Cells:
    """Cells in thermal balance at the rated voltage. A row of `traits` is a cell's standard scores in `TRAITS`."""
    cells, rated = _filled(preset, traits), rating(preset)
    loss = 1000 * preset.current * physics.heating_voltage(rated.voltage, cells.efficiency)
    side_flux = _SIDE_SHARE * loss / cells.side_area
    above_ambient = presets.TEMPERATURE - physics.AMBIENT
    cells.side_transfer = side_flux / physics.SUPERHEAT
    cells.wall_resistance = (above_ambient - physics.SUPERHEAT) / side_flux - physics.LEDGE / physics.LEDGE_CONDUCTIVITY
    cells.shell_conductance = (1 - _SIDE_SHARE) * loss / above_ambient
    cells.dose_rate = rated.alf3 / DAY
    cells.pending_alf3 = cells.alf3_yield * cells.dose_rate * cells.alf3_lag
    alumina_rate = ALUMINA_PER_METAL * cells.rated_production
    cells.fines, cells.lumps, cells.sludge = np.outer(np.multiply((0.58, 0.4, 0.02), physics.POOL_TIMES), alumina_rate)
    return cells


def _filled(preset: Preset, traits: Floats) -> Cells:
    """Cells of the preset's size, holding the reference bath."""
    own = dict(zip(TRAITS, np.exp(traits * list(TRAITS.values())).T, strict=True))
    cells: Cells = np.zeros(len(traits), CELL).view(np.recarray)
    size, bath, loss = preset.current, 25 * preset.current * own["bath"], (100 - preset.efficiency) * own["loss"]
    cells.rated_current = cells.current = size
    cells.rated_density, cells.positions = preset.anode_density, presets.ANODES
    cells.efficiency, cells.rated_loss = 100 - loss, loss / physics.short_distance_factor(preset.distance)
    cells.rated_production = metal_production(size, cells.efficiency) / DAY
    cells.fixed_drop = preset.fixed_drop * own["fixed_drop"]
    cells.heat_capacity, cells.side_area = 0.2e6 * size, 0.055 * size
    cells.metal_per_cm, cells.bath_per_cm = 0.155 * size * 23, bath / preset.bath_level
    cells.alf3_lag, cells.alf3_yield = 1.5 * DAY * own["alf3_lag"], own["alf3_yield"]
    cells.impurity = own["impurity"]
    cells.cooling = cells.level_cooling = cells.instability = 1
    cells.temperature, cells.ledge, cells.distance = presets.TEMPERATURE, physics.LEDGE, preset.distance
    cells.bath_mass, cells.metal_mass = bath, preset.metal_level * cells.metal_per_cm
    cells.alf3_mass, cells.alumina_mass, cells.additive_mass = np.outer(
        (presets.EXCESS_ALF3, presets.ALUMINA, physics.ADDITIVES), bath / 100
    )
    cells.cryolite_mass = bath - cells.alf3_mass - cells.alumina_mass - cells.additive_mass
    return cells
