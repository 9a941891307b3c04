"""Properties of the cryolite bath. Temperatures are in °C, and contents in wt% of the liquid bath."""

from numpy import exp, sqrt

from softgauge.aluminium.formulas.equation import Values, compilable, formula

KELVIN = 273.15


@compilable
def alumina_depression(excess_alf3: Values, alumina: Values) -> Values:
    """How far dissolved alumina lowers the liquidus, in K."""
    x, a = excess_alf3, alumina
    return 7.93 * a / (1 + 0.0936 * a - 0.0017 * a * a - 0.0023 * x * a)


@formula
def liquidus(
    excess_alf3: Values, alumina: Values, caf2: Values, lif: Values = 0.0, mgf2: Values = 0.0, kf: Values = 0.0
) -> Values:
    """The temperature in °C at which cryolite starts to freeze (Solheim et al. 1996), up to alumina saturation."""
    x, cx = excess_alf3, caf2 * excess_alf3
    acid = 0.50 * x - 0.13 * x**2.2
    calcium = -3.45 * caf2 / (1 + 0.0173 * caf2) + 0.124 * cx - 0.00542 * cx * sqrt(cx)
    lithium = -8.90 * lif / (1 + 0.0047 * lif + 0.0010 * x * x)
    return 1011 + acid + calcium + lithium - alumina_depression(x, alumina) - 3.95 * (mgf2 + kf)


@formula
def superheat(
    temperature: Values,
    excess_alf3: Values,
    alumina: Values,
    caf2: Values,
    lif: Values = 0.0,
    mgf2: Values = 0.0,
    kf: Values = 0.0,
) -> Values:
    """Bath temperature above the liquidus, in K."""
    return temperature - liquidus(excess_alf3, alumina, caf2, lif, mgf2, kf)


@formula
def alumina_solubility(
    temperature: Values, excess_alf3: Values, caf2: Values, lif: Values = 0.0, mgf2: Values = 0.0
) -> Values:
    """Alumina at saturation in wt% (Skybakmoen et al. 1997). The fit covers 850 to 1050 °C and has no KF term."""
    x = excess_alf3
    at_1000 = (
        11.9 - 0.062 * x - 0.0031 * x * x - 0.50 * lif - 0.20 * caf2 - 0.30 * mgf2 + 42 * lif * x / (2000 + lif * x)
    )
    power = 4.8 - 0.048 * x + 2.2 * lif * sqrt(lif) / (10 + lif + 0.001 * x * x * x)
    return at_1000 * (temperature / 1000) ** power


@formula
def conductivity(
    temperature: Values,
    excess_alf3: Values,
    alumina: Values,
    caf2: Values,
    lif: Values = 0.0,
    mgf2: Values = 0.0,
    kf: Values = 0.0,
) -> Values:
    """Electrical conductivity in S/cm (Híveš et al.)."""
    solutes = -0.0200 * alumina - 0.0131 * excess_alf3 - 0.0060 * caf2 - 0.0106 * mgf2 - 0.0019 * kf + 0.0121 * lif
    return exp(1.977 + solutes - 1204.3 / (temperature + KELVIN))


@formula
def molecular_ratio(
    excess_alf3: Values, alumina: Values, caf2: Values, lif: Values = 0.0, mgf2: Values = 0.0, kf: Values = 0.0
) -> Values:
    """Moles of NaF per mole of AlF3, the Chinese convention. Pure cryolite has 3, and adding AlF3 lowers it."""
    fluorides = 100 - alumina - caf2 - lif - mgf2 - kf
    return 3 * ((fluorides - excess_alf3) / (fluorides + 1.5 * excess_alf3))


@formula
def bath_ratio(
    excess_alf3: Values, alumina: Values, caf2: Values, lif: Values = 0.0, mgf2: Values = 0.0, kf: Values = 0.0
) -> Values:
    """Mass of NaF per mass of AlF3, the North American convention. Pure cryolite has 1.5."""
    return molecular_ratio(excess_alf3, alumina, caf2, lif, mgf2, kf) / 2


@formula
def excess_alf3(
    molecular_ratio: Values, alumina: Values, caf2: Values, lif: Values = 0.0, mgf2: Values = 0.0, kf: Values = 0.0
) -> Values:
    """AlF3 beyond that bound in cryolite, in wt%: the European convention. Double a bath ratio to pass it here."""
    fluorides = 100 - alumina - caf2 - lif - mgf2 - kf
    return fluorides * (3 - molecular_ratio) / (3 + 1.5 * molecular_ratio)
