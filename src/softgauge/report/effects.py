"""The part of a sensor's report that tells what each input does."""

import numpy as np

from softgauge.numerics.arrays import Flags
from softgauge.report.figures import BLUE, GREY, Figure, axes, line
from softgauge.report.page import Block, Folded, Heading, Paragraph, SideBySide, Table
from softgauge.report.words import duration, labelled, quantity, time_scale
from softgauge.sensor.assessment import Assessment
from softgauge.sensor.effects import Effect
from softgauge.tables import counted

_DRAWN = 6
_LISTED = 10
_OF_LARGEST, _OF_ERROR = 0.04, 0.2  # a swing below either share, of the largest one or of the RMSE, is negligible


def effect_blocks(found: Assessment, measures: dict[str, str]) -> list[Block]:
    """Gains and timings, and the step responses of the main inputs that take time to act."""
    if found.verdict == "too-few-labs":
        return []
    floor = max(_OF_LARGEST * found.effects[0].swing, _OF_ERROR * (found.rmse or 0.0))
    strong = [effect for effect in found.effects if effect.swing > floor]
    blocks: list[Block] = [Heading("What moves the estimate", 3)]
    if not strong:
        return [*blocks, Paragraph("Beside the sensor's error, no single input has more than a negligible effect.")]

    text = (
        "Each input was stepped in the model while the others were held. These are patterns in the history: inputs "
        "that move together share their effect, so confirm a gain by a plant trial before acting on it."
    )
    if found.verdict == "not-useful":
        text += " As the sensor did not prove useful, they may be no more than noise."
    header = ("Input", labelled("Influence", measures.get(found.target)), "Gain once settled", "Dead time", "Lag")
    rows = [_row(effect, found, measures) for effect in strong]
    rows += [
        (effect.input, _rounded(effect.swing), "negligible", None, None) for effect in found.effects[len(strong) :]
    ]
    caption = "Influence is the most that one standard deviation of the input moves the estimate."
    if not all(map(_is_simple, strong)):
        caption += " Timing is unclear when the response does not look like a lag with dead time."
    listed = len(rows) if len(rows) <= _LISTED + 2 else min(len(strong), _LISTED)
    blocks += [Paragraph(text), Table(header, rows[:listed], caption=caption)]
    if rest := rows[listed:]:
        blocks.append(Folded(f"The other {counted(len(rest), 'input')}", [Table(header, rest)]))
    if gradual := [effect for effect in strong[:_DRAWN] if _unsettled(effect).any()]:
        blocks.append(SideBySide([_response(effect, found, measures) for effect in gradual], columns=3))
    return blocks


def _unsettled(effect: Effect) -> Flags:
    return np.abs(effect.response - effect.response[-1]) > 0.05 * np.abs(effect.response).max()


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")


def _per(effect: Effect, measures: dict[str, str]) -> str:
    return f"per {measures.get(effect.input) or 'unit'}"


def _is_simple(effect: Effect) -> bool:
    """Whether the gain, dead time and lag describe the response well enough to be quoted."""
    since = np.maximum(effect.times - effect.dead_time + 1, 0)
    misfit = effect.response - effect.gain * (1 - np.exp(-since / max(effect.lag, 1e-9)))
    return bool(np.abs(misfit).max() <= 0.35 * np.abs(effect.response).max())


def _row(effect: Effect, found: Assessment, measures: dict[str, str]) -> tuple[object, ...]:
    def gain(value: float) -> str:
        return f"{'+' if value > 0 else '−'}{quantity(abs(value), measures.get(found.target))} {_per(effect, measures)}"

    if not _is_simple(effect):
        peak, last = effect.response[np.argmax(np.abs(effect.response))], effect.response[-1]
        words = gain(last) if abs(peak) < 1.2 * abs(last) else f"{gain(last)}, after {gain(peak)}"
        return effect.input, _rounded(effect.swing), words, "unclear", "unclear"
    timing = (
        ("under " if steps < 1 else "") + duration(max(steps, 1) * found.step, found.dated)
        for steps in (effect.dead_time, effect.lag)
    )
    return effect.input, _rounded(effect.swing), gain(effect.gain), *timing


def _response(effect: Effect, found: Assessment, measures: dict[str, str]) -> Figure:
    end = min(max(1.5 * effect.times[_unsettled(effect)].max(), 10), effect.times[-1])
    name, size = time_scale(end * found.step / 2, found.dated)
    scale = found.step / size
    times, response = np.append([-0.08 * end, 0], effect.times) * scale, np.append([0, 0], effect.response)
    layout = axes(
        f"{name.capitalize()} after the step",
        f"{measures.get(found.target) or 'Change'} {_per(effect, measures)}",
        xaxis={"range": [times[0], end * scale], "zeroline": False},
        yaxis={"zerolinecolor": GREY, "nticks": 5},
    )
    return Figure([line(times, response, colour=BLUE, width=2)], layout, effect.input, height=190)
