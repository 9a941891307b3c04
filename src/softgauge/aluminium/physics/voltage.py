"""The terms of the cell voltage, after Haupin. `density` is the current density in the bath, in A/cm²."""

from numpy import log, sqrt

from softgauge.aluminium.formulas.bath import KELVIN
from softgauge.aluminium.formulas.equation import compilable

FANNING = 1.14  # the current spreads beyond the anode's face
ANODE_EFFECT_ALUMINA = 1.8  # wt%
_R_OVER_F = 8.31446 / 96485.33  # V/K
_BLOCK_SIZE = 1e4**-0.1  # of an anode block with a face of 1 m²


@compilable
def critical_density(temperature: float, alumina: float) -> float:
    """The current density at which the anode runs out of oxide ions."""
    return (55 + 0.18 * (temperature + KELVIN - 1323)) * (sqrt(alumina / 100) - 0.04) * _BLOCK_SIZE


@compilable
def electrode_voltage(density: float, temperature: float, alumina: float, solubility: float, ratio: float) -> float:
    """The reversible potential and the overvoltages of both electrodes, in V. `ratio` is the molecular ratio."""
    kelvin = temperature + KELVIN
    s = min(max(alumina / solubility, 0.05), 1.0)
    activity = s * (-0.03791 + s * (2.364 + s * (-2.194 + s * 0.8686)))
    reaction = (log(density / 0.0029) - 0.56 * log(alumina)) / 1.08
    critical = max(critical_density(temperature, alumina), 1.001 * density)  # beyond lies an anode effect
    diffusion = log(critical / (critical - density)) / 2
    cathode = (1.375 - 0.125 * ratio) * log(density / 0.257) / 1.5
    return 1.896 - 0.000572 * kelvin + _R_OVER_F * kelvin * (reaction + diffusion + cathode - log(activity) / 6)


@compilable
def bubble_length(density: float, alumina: float) -> float:
    """The depth of clear bath, in cm, that has the resistance of the bubbles under the anode."""
    j, spare = density, max(alumina - ANODE_EFFECT_ALUMINA, 0.0)
    coverage = 0.9 * (
        0.509 + j * (0.1823 + j * (-0.1723 + j * 0.05504)) + (0.431 - 0.1437 * spare) / (1 + 7.353 * spare)
    )
    return (0.5517 + j) / (1 + 2.167 * j) * coverage / (1 - coverage)
