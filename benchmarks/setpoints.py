"""Suggested set points, applied in the simulator: the predicted gain beside the realised one. All simulated."""

import sys

from harness import print_table

import softgauge
from softgauge.advice import optimise
from softgauge.aluminium import simulate

LIMITS = {"set_voltage": (4.0, 4.1), "set_metal_level": (21, 23), "excess_alf3_target": (9.5, 10.5)}
SET_POINTS = {"set_voltage": "voltage", "set_metal_level": "metal_level", "excess_alf3_target": "excess_alf3"}
RESPONSES = ["voltage", "metal_level", "temperature", "last_molecular_ratio", "noise", "alf3_dose", "feed_interval"]
CELLS = 30


def settled_energy(seed, settings):
    """True energy per tonne over the second half of 180 days at fixed set points."""
    set_points = {SET_POINTS[name]: value for name, value in settings.items()}
    truth = simulate(cells=CELLS, days=180, seed=seed, set_points=set_points, moves=False).truth
    return truth.sort("time")["energy"].tail(90 * CELLS).mean()


def trial(seed, inputs, follow, method):
    line = simulate(cells=CELLS, days=300, seed=seed)
    options = {"unit": "cell", "reported": "reported", "inputs": inputs, "method": method}
    sensor = softgauge.fit(line.daily, line.lab, target="energy", **options)
    found = optimise(sensor, LIMITS, minimise="energy", follow=follow)
    realised = settled_energy(seed, found.settings) - settled_energy(seed, {m.input: m.now for m in found.moves})
    within = all(low <= found.settings[name] <= high for name, (low, high) in LIMITS.items())
    (change,) = found.changes
    return seed, change.change, f"{change.low:.0f} to {change.high:.0f}", realised, "yes" if within else "NO"


if __name__ == "__main__":
    method = sys.argv[1] if len(sys.argv) > 1 else "auto"
    cases = {"the set points": ([*LIMITS, "line_current"], []), "the whole report": ([], RESPONSES)}
    header = "Inputs", "Seed", "Predicted (kWh/t)", "90% interval", "Realised (target: below 0)", "Within limits"
    print_table(header, [(name, *trial(seed, *case, method)) for name, case in cases.items() for seed in (11, 12, 13)])
