"""Faraday's law: metal, efficiency and energy."""

from softgauge.aluminium.formulas.equation import Values, formula

METAL_PER_KAH = 0.33557  # kg of aluminium from one kA for one hour, with no loss
ALUMINA_PER_METAL = 1.8895  # kg/kg


@formula
def metal_production(current: Values, efficiency: Values, hours: Values = 24.0) -> Values:
    """Aluminium made in kg, from line current in kA and current efficiency in %."""
    return METAL_PER_KAH / 100 * efficiency * current * hours


@formula
def current_efficiency(metal: Values, current: Values, hours: Values = 24.0) -> Values:
    """Metal made (kg) as a percentage of what the current (kA) could make. From tapped mass, it needs weeks."""
    return 100 * metal / metal_production(current, 100.0, hours)


@formula
def energy_per_tonne(voltage: Values, efficiency: Values) -> Values:
    """DC energy in kWh per tonne of aluminium, from cell voltage in V and current efficiency in %."""
    return 1000 * voltage / metal_production(1.0, efficiency, 1.0)
