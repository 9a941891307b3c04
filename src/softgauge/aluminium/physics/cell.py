"""The physics of a lumped Hall-Héroult cell. It knows nothing of controllers or instruments.

A cell is one record of `CELL`. Masses are integrated and contents derived, so melting ledge dilutes the bath with no
rule of its own. Units are kg, s, W and J, except where a field says otherwise.
"""

from typing import Any

import numpy as np
from numpy import exp, sqrt

from softgauge.aluminium import presets
from softgauge.aluminium.formulas.bath import (
    alumina_depression,
    alumina_solubility,
    conductivity,
    liquidus,
    molecular_ratio,
)
from softgauge.aluminium.formulas.equation import compilable
from softgauge.aluminium.formulas.production import ALUMINA_PER_METAL, metal_production
from softgauge.aluminium.physics.voltage import FANNING, bubble_length, electrode_voltage

Cell = Any  # a record of CELL
Cells = Any  # an array of them

HOUR, DAY = 3600.0, 86400.0
AMBIENT = 40.0  # °C
OUTSIDE_DROP = 0.20  # V lost in the busbars, which heats no bath
LEDGE, LEDGE_DENSITY, LEDGE_LATENT_HEAT, LEDGE_CONDUCTIVITY = 0.08, 2850.0, 510e3, 1.2  # m, kg/m³, J/kg, W/m/K
ALUMINA_HEAT = 2.1e6  # J/kg to warm and dissolve
NEUTRALISED = 1.807 * 0.0035 + 0.998 * 0.0003  # kg of AlF3 taken by the Na2O and CaO in a kg of alumina
EVOLVED, RECOVERED = 0.050, 0.92  # kg of AlF3 leaving as fume per kg of metal, and the share that the scrubber returns
ANODE_HEAT, ANODE_WARMING, ANODE_PERIOD = 3.5e6, 8 * HOUR, 30 * HOUR  # J/kA drawn by a new anode, over and every
ANODE_BURN = 1.5 / DAY  # cm/s
POOL_TIMES = (20.0, 500.0, 2 * DAY)  # s for fine alumina, lumps and sludge to dissolve
SUPERHEAT = presets.TEMPERATURE - float(
    liquidus(presets.EXCESS_ALF3, presets.ALUMINA, presets.CAF2, presets.LIF, presets.MGF2)
)
_UNDERSATURATION = -presets.ALUMINA + float(
    alumina_solubility(presets.TEMPERATURE, presets.EXCESS_ALF3, presets.CAF2, presets.LIF, presets.MGF2)
)

_FIELDS = (
    # Design
    "rated_current",  # kA
    "rated_density",  # A/cm² on the anode's face
    "rated_production",
    "rated_loss",  # % of the current, before the effect of a short distance
    "fixed_drop",  # V at the rated current
    "heat_capacity",
    "side_area",  # m²
    "side_transfer",  # W/m²/K from bath to ledge
    "wall_resistance",  # m²K/W
    "shell_conductance",  # W/K through top and bottom
    "metal_per_cm",
    "bath_per_cm",
    "alf3_lag",
    "alf3_yield",  # share of a dose that reaches the bath
    "positions",  # of anodes
    # Inputs
    "current",  # kA
    "dose_rate",  # of AlF3
    "impurity",  # this and the next three are multiples of normal
    "cooling",  # on every path
    "level_cooling",  # through top and bottom
    "instability",
    "mean_cold_anodes",  # the design allows for this many
    # State
    "temperature",  # °C
    "cryolite_mass",
    "alf3_mass",
    "alumina_mass",
    "additive_mass",  # CaF2, LiF and MgF2, in fixed proportion
    "fines",  # this and the next two are undissolved alumina
    "lumps",
    "sludge",
    "pending_alf3",
    "ledge",  # m
    "distance",  # cm
    "metal_mass",
    "cold_anodes",  # how many anodes' worth still draw heat and no current
    # Derived by the `describe` functions
    "bath_mass",
    "excess_alf3",  # this and the next four are in wt%
    "alumina",
    "caf2",
    "lif",
    "mgf2",
    "superheat",  # K
    "efficiency",  # %
    "solubility",  # wt%
    "conductivity",  # S/cm
    "density",  # A/cm² in the bath
    "base_voltage",  # V at zero distance
    # Running totals
    "metal_made",
    "electricity",
    "alumina_fed",
    "alf3_in",
    "alf3_out",
    "heat_in",
    "heat_out",
)
CELL = np.dtype([(name, np.float64) for name in _FIELDS], align=True)
ADDITIVES = presets.CAF2 + presets.LIF + presets.MGF2


@compilable
def short_distance_factor(distance: float) -> float:
    """Metal meets anode gas, and is lost, once the distance nears 3 cm."""
    return 1 + exp((3.2 - distance) / 0.3)


@compilable
def heating_voltage(voltage: float, efficiency: float) -> float:
    """What is left of the cell voltage after the busbars, the reaction and the warming of raw materials."""
    return voltage - OUTSIDE_DROP - (0.0165 * efficiency + 0.48)


@compilable
def describe_bath(cell: Cell) -> None:
    """Derive contents and superheat from the state."""
    cell.bath_mass = cell.cryolite_mass + cell.alf3_mass + cell.alumina_mass + cell.additive_mass
    percent = 100 / cell.bath_mass
    x, a, strength = cell.alf3_mass * percent, cell.alumina_mass * percent, cell.additive_mass * percent / ADDITIVES
    cell.excess_alf3, cell.alumina = x, a
    cell.caf2, cell.lif, cell.mgf2 = presets.CAF2 * strength, presets.LIF * strength, presets.MGF2 * strength
    cell.superheat = cell.temperature - liquidus(x, a, cell.caf2, cell.lif, cell.mgf2, 0.0)


@compilable
def describe_efficiency(cell: Cell) -> None:
    """Derive the current efficiency from the bath as last described, by Dewing's loss law."""
    x, a = cell.excess_alf3, cell.alumina
    at_usual_alumina = cell.superheat - alumina_depression(x, a) + alumina_depression(x, presets.ALUMINA)
    decades = (
        0.0095 * (at_usual_alumina - SUPERHEAT)
        - 0.019 * (x - presets.EXCESS_ALF3)
        - 0.060 * (cell.lif - presets.LIF)
        + 0.01 * (a - presets.ALUMINA)
    )
    loss = cell.rated_loss * cell.instability * exp(2.302585092994046 * decades) * short_distance_factor(cell.distance)
    cell.efficiency = max(100 - loss, 10.0)


@compilable
def describe_circuit(cell: Cell) -> None:
    """Derive the parts of the voltage from the bath as last described."""
    t, x, a, load = cell.temperature, cell.excess_alf3, cell.alumina, cell.current / cell.rated_current
    cell.density = cell.rated_density * load / FANNING / (1 - cell.cold_anodes / cell.positions)
    cell.solubility = alumina_solubility(t, x, cell.caf2, cell.lif, cell.mgf2)
    cell.conductivity = conductivity(t, x, a, cell.caf2, cell.lif, cell.mgf2, 0.0)
    ratio = molecular_ratio(x, a, cell.caf2, cell.lif, cell.mgf2, 0.0)
    bubbles = cell.density * bubble_length(cell.density, a) / cell.conductivity
    cell.base_voltage = electrode_voltage(cell.density, t, a, cell.solubility, ratio) + bubbles + cell.fixed_drop * load


@compilable
def cell_voltage(cell: Cell) -> float:
    """The voltage in V of the circuit as last described."""
    return cell.base_voltage + cell.density * cell.distance / cell.conductivity


@compilable
def production_rate(cell: Cell) -> float:
    """Metal made, in kg/s."""
    return metal_production(cell.current, 100.0, 1 / HOUR) * cell.efficiency / 100


@compilable
def closing_speed(cell: Cell) -> float:
    """The cm/s by which the metal rises faster than the anodes burn away."""
    return production_rate(cell) * (1 / cell.metal_per_cm - ANODE_BURN / cell.rated_production)


@compilable
def dissolve(cell: Cell, fed: float, seconds: float) -> float:
    """Add `fed` kg of alumina to the undissolved pools, and return the kg that they give to the bath."""
    sinking = min(0.02 * SUPERHEAT / max(cell.superheat, 1.0), 0.2)
    warmth = sqrt(min(max(cell.superheat / SUPERHEAT, 0.2), 1.5))
    pace = seconds * warmth * max(cell.solubility - cell.alumina, 0.0) / _UNDERSATURATION
    before = cell.fines + cell.lumps + cell.sludge + fed
    cell.fines = (cell.fines + (0.6 - sinking) * fed) * exp(-pace / POOL_TIMES[0])
    cell.lumps = (cell.lumps + 0.4 * fed) * exp(-pace / POOL_TIMES[1])
    cell.sludge = (cell.sludge + sinking * fed) * exp(-pace / POOL_TIMES[2])
    return before - (cell.fines + cell.lumps + cell.sludge)


@compilable
def advance(cell: Cell, seconds: float, voltage: float, fed: float, dissolved: float) -> None:
    """One Euler step of every balance, from the bath and efficiency as last described.

    During it, `fed` kg of alumina arrive and `dissolved` kg enter the bath.
    """
    made = production_rate(cell) * seconds
    used = ALUMINA_PER_METAL * made
    cell.metal_mass += made
    cell.metal_made += made
    cell.alumina_mass += dissolved - used
    cell.alumina_fed += fed

    # AlF3. The scrubber serves the whole line, so what it returns does not follow this cell.
    fume = EVOLVED * cell.rated_production * seconds
    dosed, released = cell.alf3_yield * cell.dose_rate * seconds, cell.pending_alf3 * seconds / cell.alf3_lag
    volatility = exp(0.015 * (cell.temperature - presets.TEMPERATURE) + 0.10 * (cell.excess_alf3 - presets.EXCESS_ALF3))
    lost = min(fume * volatility + NEUTRALISED * cell.impurity * fed, cell.alf3_mass)
    cell.pending_alf3 += dosed - released
    cell.alf3_mass += released + RECOVERED * fume - lost
    cell.alf3_in += dosed + RECOVERED * fume
    cell.alf3_out += lost

    # Heat. The ledge freezes or melts by the difference between what reaches it and what leaves it.
    amperes = 1000 * cell.current
    generated = amperes * heating_voltage(voltage, cell.efficiency) * seconds - ALUMINA_HEAT * (fed - used)
    anodes = ANODE_HEAT * cell.rated_current * (cell.cold_anodes - cell.mean_cold_anodes) / ANODE_WARMING
    conductance = cell.cooling * cell.level_cooling * cell.shell_conductance
    shell = (conductance * (cell.temperature - AMBIENT) + anodes) * seconds
    to_ledge = cell.side_transfer * cell.side_area * cell.superheat * seconds
    wall = cell.cooling * cell.side_area / (cell.ledge / LEDGE_CONDUCTIVITY + cell.wall_resistance)
    from_ledge = wall * (cell.temperature - cell.superheat - AMBIENT) * seconds
    ledge_per_m = LEDGE_DENSITY * cell.side_area
    frozen = max((from_ledge - to_ledge) / LEDGE_LATENT_HEAT, -cell.ledge * ledge_per_m)
    cell.ledge = max(cell.ledge + frozen / ledge_per_m, 0.0)
    cell.cryolite_mass -= frozen
    cell.temperature += (generated - shell - to_ledge) / cell.heat_capacity
    cell.cold_anodes -= cell.cold_anodes * seconds / ANODE_WARMING
    cell.electricity += amperes * voltage * seconds
    cell.heat_in += generated
    cell.heat_out += shell + to_ledge + LEDGE_LATENT_HEAT * frozen
