"""The true course of one cell under its feed controller, ten seconds at a time."""

from typing import Any

import numpy as np

from softgauge.aluminium.control.feeding import CONTROLLER, OVERFEED, QUENCH, STEP, UNDERFEED, react, shots_due, switch
from softgauge.aluminium.control.ideal import ALUMINA_SHOT
from softgauge.aluminium.physics.anodes import ANODES, COUNT, ZONES, change_anode, share_current
from softgauge.aluminium.physics.cell import (
    DAY,
    advance,
    cell_voltage,
    closing_speed,
    describe_bath,
    describe_circuit,
    describe_efficiency,
    dissolve,
)
from softgauge.aluminium.physics.design import rating
from softgauge.aluminium.physics.voltage import ANODE_EFFECT_ALUMINA, critical_density
from softgauge.aluminium.plant import conditions
from softgauge.aluminium.plant.chance import Chance
from softgauge.aluminium.presets import Preset
from softgauge.numerics.arrays import Floats
from softgauge.numerics.compiled import kernel

STEPS_A_DAY = round(DAY / STEP)
_ONSET_SPREAD = 0.19  # wt%, from day to day; set to give about one anode effect in twenty days

_GIVEN = (
    *("current", "impurity", "cooling", "shot_mass"),
    *("anode_change", "tap", "slip"),  # whether they happen, and the error in cm that they leave
    *("onset", "effect_voltage", "effect_seconds"),  # of an anode effect
    *("voltage_error", "current_error"),  # of the controller's instruments
)
OUTCOMES = (
    *("alumina", "voltage", "temperature", "superheat", "excess_alf3", "distance", "sludge", "current_efficiency"),
    *("feed_shots", "feed_rate", "beam_move", "anode_effect"),
)
# One step of a cell's course: what befalls it, and what comes of that.
MOMENT = np.dtype(
    [
        *((name, np.float64) for name in _GIVEN + OUTCOMES),
        ("zone_alumina", np.float64, ZONES),
        ("anode_current", np.float64, COUNT),
    ],
    align=True,
)


@kernel
def _run(cell: Any, controller: Any, anodes: Any, course: Any) -> None:
    effect_left = effect_voltage = 0.0
    describe_bath(cell)
    for step in range(len(course)):
        now = course[step]
        cell.current, cell.impurity, cell.cooling = now.current, now.impurity, now.cooling
        if now.anode_change:
            change_anode(cell, anodes, 3 * now.slip)
            controller.readings = 0
        if now.tap:
            cell.metal_mass -= now.tap
            cell.distance += now.slip
            controller.readings = 0
        describe_circuit(cell)
        describe_efficiency(cell)
        starved = cell.alumina <= now.onset or cell.density >= critical_density(cell.temperature, cell.alumina)
        if controller.rate != QUENCH and starved:
            effect_left, effect_voltage = now.effect_seconds, now.effect_voltage
            switch(controller, QUENCH)
        elif controller.rate == QUENCH and effect_left <= 0 and cell.alumina > now.onset + 0.3:
            switch(controller, OVERFEED)
            controller.readings = 0
        now.voltage = cell_voltage(cell)
        if effect_left > 0:
            now.voltage, now.anode_effect, cell.efficiency = effect_voltage, 1.0, 0.0
            effect_left -= STEP
        for zone in range(ZONES):
            anodes.zone_alumina[zone] = now.zone_alumina[zone]
        share_current(cell, anodes, STEP)
        for n in range(COUNT):
            now.anode_current[n] = anodes.current[n]

        now.feed_rate, now.feed_shots, now.current_efficiency = controller.rate, shots_due(controller), cell.efficiency
        fed = now.feed_shots * now.shot_mass
        advance(cell, STEP, now.voltage, fed, dissolve(cell, fed, STEP))
        describe_bath(cell)
        now.beam_move = react(controller, now.voltage + now.voltage_error, now.current + now.current_error)
        cell.distance += now.beam_move - closing_speed(cell) * STEP
        now.alumina, now.temperature, now.superheat = cell.alumina, cell.temperature, cell.superheat
        now.excess_alf3, now.distance, now.sludge = cell.excess_alf3, cell.distance, cell.sludge


class Pot:
    """One cell with its controller and anodes. `course` holds all that will befall it, and after `run` the outcome."""

    def __init__(
        self,
        preset: Preset,
        chance: Chance,
        scenario: str = "steady",
        spread: float = 1.0,
        disturbances: bool = True,
        operations: bool = True,
    ) -> None:
        rated = rating(preset)
        self.cell = conditions.draw_cells(preset, chance, spread, operations)[0]
        self.controller = np.zeros(1, CONTROLLER).view(np.recarray)[0]
        self.controller.set_voltage, self.controller.rated_current = rated.voltage, preset.current
        self.controller.nominal_rate, self.controller.rate = rated.alumina / DAY, UNDERFEED
        self.anodes = np.zeros(1, ANODES).view(np.recarray)[0]
        self.course = course = np.zeros(chance.steps, MOMENT).view(np.recarray)

        upsets = {name: row[0] for name, row in conditions.upsets(chance, STEPS_A_DAY, scenario, disturbances).items()}
        course.current = preset.current * upsets["current"]
        course.impurity, course.cooling = self.cell.impurity * upsets["impurity"], upsets["cooling"]
        course.shot_mass = ALUMINA_SHOT * upsets["shot_mass"] * (1 - upsets["blocked"] / ZONES)
        course.zone_alumina[:, 0] = -0.4 * upsets["blocked"]
        course.onset = ANODE_EFFECT_ALUMINA
        course.effect_voltage, course.effect_seconds = (draws[0] for draws in conditions.anode_effects(chance))
        if operations:
            self._add_operations(chance, rated.metal / preset.current)

    def _add_operations(self, chance: Chance, metal_per_ka: float) -> None:
        course, days = self.course, Chance(chance.seed, chance.cells, -(-chance.steps // STEPS_A_DAY))
        shot, slip = chance.normal("shots and slips", 2)[:, 0]
        course.shot_mass *= 1 + 0.05 * shot
        course.slip = 0.1 * slip
        course.current *= 1 + 0.003 * chance.line().wander("current", 30)[0, 0]
        course.zone_alumina += 0.15 * chance.wander("zones", *[180] * ZONES)[:, 0].T
        course.anode_change = ~np.isnan(conditions.anode_changes(chance, STEPS_A_DAY)[0])
        course.onset += _ONSET_SPREAD * np.repeat(days.normal("onset", 1)[0, 0], STEPS_A_DAY)[: chance.steps]
        taps = slice(int(STEPS_A_DAY * chance.once().uniform("tapping hour", 1).item()), None, STEPS_A_DAY)
        course.tap[taps] = metal_per_ka * course.current[taps]
        self.anodes.offset = 0.1 * chance.once().normal("anode offsets", COUNT).ravel()
        self.anodes.cold[-7] = self.cell.cold_anodes

    def run(self, voltage_error: Floats | float = 0.0, current_error: Floats | float = 0.0) -> Any:
        """Run the whole course, with these errors (V and kA) in what the controller reads."""
        self.course.voltage_error, self.course.current_error = voltage_error, current_error
        _run(self.cell, self.controller, self.anodes, self.course.view(np.ndarray))
        return self.course
