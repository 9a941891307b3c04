"""Aluminium smelting: a toolbox of bath and cell formulas, and a simulated potline with known truth."""
# ruff: noqa: F401

from typing import TYPE_CHECKING

from softgauge.lazy import exports

if TYPE_CHECKING:
    from softgauge.aluminium.dosing import DosingPolicy, OperatorDosing
    from softgauge.aluminium.fast import simulate_fast
    from softgauge.aluminium.formulas.bath import (
        alumina_solubility,
        bath_ratio,
        conductivity,
        excess_alf3,
        liquidus,
        molecular_ratio,
        superheat,
    )
    from softgauge.aluminium.formulas.electrical import (
        anode_current,
        pseudo_resistance,
        rescale_to_line,
        resistance_zone,
    )
    from softgauge.aluminium.formulas.production import current_efficiency, energy_per_tonne, metal_production
    from softgauge.aluminium.logbook import Logbook
    from softgauge.aluminium.presets import Preset
    from softgauge.aluminium.simulation import FastSimulation, Simulation
    from softgauge.aluminium.slow import simulate

_HOMES = {
    "formulas.bath": "alumina_solubility bath_ratio conductivity excess_alf3 liquidus molecular_ratio superheat",
    "dosing": "DosingPolicy OperatorDosing",
    "formulas.electrical": "anode_current pseudo_resistance rescale_to_line resistance_zone",
    "fast": "simulate_fast",
    "logbook": "Logbook",
    "presets": "Preset",
    "formulas.production": "current_efficiency energy_per_tonne metal_production",
    "simulation": "FastSimulation Simulation",
    "slow": "simulate",
}
__getattr__, __dir__, __all__ = exports(__name__, {name: home for home in _HOMES for name in _HOMES[home].split()})
