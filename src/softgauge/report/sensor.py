"""The report on a sensor: whether to trust it, the evidence, what drives it, and what it was made from."""

import os

import numpy as np
import polars as pl

from softgauge.report.effects import effect_blocks
from softgauge.report.figures import BLUE, GREEN, GREY, INK, ORANGE, RED, Figure, axes, band, line, points
from softgauge.report.page import (
    Banner,
    Block,
    Bullets,
    Folded,
    Heading,
    KeyFigures,
    Page,
    Paragraph,
    SideBySide,
    Table,
    Tone,
)
from softgauge.report.words import duration, labelled, period, quantity
from softgauge.sensor.assessment import Assessment
from softgauge.sensor.fitting import by_reason
from softgauge.sensor.health import GOOD
from softgauge.sensor.sensor import Sensor
from softgauge.tables import counted

_VERDICTS: dict[str, tuple[str, Tone]] = {
    "useful": ("Useful", "good"),
    "not-useful": ("Not shown to be useful", "bad"),
    "formula": ("A formula of its inputs", "warning"),
    "too-few-labs": ("Too few lab results to judge", "warning"),
}
_UNCLIPPED = {"cliponaxis": False}
_UNITS_LISTED = 8
_WORST_SHARE = 3.0  # of a baseline's error, where the axis ends


def write_report(sensor: Sensor, path: str | os.PathLike[str], title: str | None = None) -> None:
    """Write the sensor's report as one HTML file that works offline."""
    sensor_page(sensor, title).save(path)


def sensor_page(sensor: Sensor, title: str | None = None) -> Page:
    """The sensor's report, to show in a notebook or to `save`."""
    assessments = list(sensor.assessments.values())
    blocks: list[Block] = []
    if len(assessments) > 1:
        blocks.append(_overview(assessments, sensor.measures))
    for found in assessments:
        if len(assessments) > 1:
            blocks.append(Heading(found.target))
        blocks += _target(found, sensor.measures)
    names = ", ".join(sensor.targets) if len(assessments) <= 3 else f"{len(assessments)} targets"
    return Page(title or f"Soft sensor for {names}", blocks + _sources(sensor), _subtitle(sensor, assessments[0]))


def _subtitle(sensor: Sensor, found: Assessment) -> str:
    facts = [counted(len(sensor.inputs), "input")]
    if found.units is not None:
        facts.append(counted(found.units.height, "unit"))
    if found.dated:
        facts.append(f"a reading every {duration(found.step, dated=True).removeprefix('1 ')}")
    if len(sensor.targets) == 1:
        facts.append(counted(found.results, "lab result"))
        if found.held_out:
            facts.append(f"tested on {period(found.trend['time'])}")
    return " · ".join(facts)


def _overview(assessments: list[Assessment], measures: dict[str, str]) -> Table:
    rows = [
        (found.target, _VERDICTS[found.verdict][0], quantity(found.rmse, measures.get(found.target)), found.results)
        for found in assessments
    ]
    return Table(("Target", "Verdict", "Typical error", "Lab results"), rows)


def _target(found: Assessment, measures: dict[str, str]) -> list[Block]:
    words, tone = _VERDICTS[found.verdict]
    measure = measures.get(found.target)
    blocks: list[Block] = [Banner(words, found.explanation, tone)]
    if found.comparisons:
        blocks.append(_key_figures(found, measure))
    units = found.trend["unit"].unique(maintain_order=True).to_list() if found.units is not None else [None]
    if len(units) > 1:  # lead with one that has results to show
        units.sort(key=lambda unit: unit not in found.scored["unit"])
    if found.trend.height:
        blocks.append(_trend(found, measure, units[0], main=True))
    if found.comparisons:
        blocks.append(SideBySide([_scatter(found, measure), _baselines(found, measure)]))
    if found.units is not None and found.units.height > 1:
        blocks += _ranking(found.units, found.level, measure)
        if others := [_trend(found, measure, unit, main=False) for unit in units[1:]]:
            blocks.append(Folded("Trends of the next units in the ranking", [SideBySide(others)]))
    return blocks + effect_blocks(found, measures)


def _key_figures(found: Assessment, measure: str | None) -> KeyFigures:
    best = min(found.comparisons, key=lambda comparison: comparison.rmse)
    return KeyFigures(
        [
            ("Typical error", quantity(found.rmse, measure), f"RMSE on {found.held_out:,} later results"),
            ("From the lab alone", quantity(best.rmse, measure), f"RMSE of the {best.baseline}"),
            ("If the lab stopped", quantity(found.unaided_rmse, measure), "with no new result in the test"),
            ("Inside the interval", f"{found.coverage:.0%}", f"of results; the aim is {100 * found.level:g}%"),
        ]
    )


def _trend(found: Assessment, measure: str | None, unit: str | None, main: bool) -> Figure:
    trend, scored = (frame if unit is None else frame.filter(unit=unit) for frame in (found.trend, found.scored))
    trend = _broken_at_gaps(trend)
    flagged = trend.filter(pl.col("status") != GOOD)
    size = float(np.interp(scored.height, [100, 500, 2000], [5.5, 3.5, 2.5]))
    traces = [
        band(trend["time"], trend["low"], trend["high"], f"{100 * found.level:g}% interval"),
        line(trend["time"], trend["estimate"], "Estimate", BLUE, width=1.1 if trend.height > 1000 else 1.6),
        points(scored["time"], scored["value"], "Lab result", INK, size=size, opacity=min(size / 5, 1)) | _UNCLIPPED,
    ]
    if flagged.height:
        marks = points(flagged["time"], np.zeros(flagged.height), "Status not good", ORANGE, symbol="square", size=4)
        traces.append(marks | {"yaxis": "y2", "text": flagged["reason"], "hovertemplate": "%{text}<extra></extra>"})
    layout = axes(
        "" if found.dated else "Row",
        labelled(found.target, measure) if main else "",
        xaxis={"anchor": "free", "position": 0, "range": trend["time"][[0, -1]] if trend.height > 1 else None},
        yaxis={"zeroline": False, "domain": [0.04, 1], "range": _view(trend, scored)},
        yaxis2={"domain": [0, 0.03], "anchor": "x", "visible": False, "fixedrange": True},
        showlegend=main,
    )
    if not main:
        return Figure(traces, layout, f"Unit {unit}", height=200)
    caption = "Each estimate uses only what was known at its time."
    if scored.height < found.held_out and unit is None:
        caption += f" {scored.height:,} of the {found.held_out:,} results are drawn."
    if found.units is not None and found.units.height > 1:
        caption += " The units that need attention are drawn first."
    if flagged.height:
        caption += " Point at an orange mark for the reason."
    title = "Estimates and lab results" + ("" if unit is None else f" of unit {unit}")
    return Figure(traces, layout, title, caption)


def _view(trend: pl.DataFrame, scored: pl.DataFrame) -> list[float] | None:
    """A range that holds every result and estimate, and that a brief very wide interval does not stretch."""
    usual = trend.select(pl.col("low").quantile(0.05), pl.col("high").quantile(0.95))
    values = pl.concat([scored["value"], trend["estimate"], *usual]).drop_nulls().to_numpy()
    if not len(values) or not (margin := 0.08 * np.ptp(values)):
        return None
    return [values.min() - margin, values.max() + margin]


def _broken_at_gaps(trend: pl.DataFrame) -> pl.DataFrame:
    """With an empty row in each long gap, so that no line is drawn across it."""
    interval = pl.col("time").to_physical().diff()
    gaps = trend.filter(interval > 5 * interval.median()).select("time")
    return pl.concat([gaps, trend], how="diagonal").sort("time", maintain_order=True)


def _scatter(found: Assessment, measure: str | None) -> Figure:
    lab, estimate = found.scored["value"], found.scored["estimate"]
    both = pl.concat([lab, estimate])
    ends, many = [both.min(), both.max()], len(lab) > 400
    traces = [
        line(ends, ends, colour=GREY, width=1, dash="dot") | {"hoverinfo": "skip"},
        points(lab, estimate, colour=BLUE, size=3.5 if many else 6, opacity=0.35 if many else 0.65),
    ]
    layout = axes(labelled("Lab result", measure), labelled("Estimate", measure))
    return Figure(traces, layout, "Estimate against lab", "On the dotted line, the two agree.", height=320)


def _baselines(found: Assessment, measure: str | None) -> Figure:
    traces = []
    for comparison in found.comparisons:
        colour = GREEN if comparison.clearly_won else RED if comparison.low > 1 else GREY
        name = f"{comparison.baseline.capitalize()}\n{quantity(comparison.rmse, measure)}"
        low, ratio, high = (min(share, _WORST_SHARE) for share in (comparison.low, comparison.ratio, comparison.high))
        label = f"{'over ' if comparison.ratio > ratio else ''}{ratio:.0%}"
        traces += [
            line([low, high], [name, name], colour=colour, width=3) | {"hoverinfo": "x"},
            points([ratio], [name], colour=colour, size=11)
            | {"mode": "markers+text", "text": [label], "textposition": "top center", "hoverinfo": "skip"}
            | _UNCLIPPED,
        ]
    furthest = max(min(c.high, 1.5 * c.ratio, _WORST_SHARE) for c in found.comparisons)
    even = {"type": "line", "x0": 1, "x1": 1, "yref": "paper", "y0": 0, "y1": 1, "line": {"width": 1, "dash": "dot"}}
    layout = axes(
        "The sensor's error as a share of theirs",
        xaxis={"tickformat": ".0%", "range": [0, 1.1 * max(furthest, 1)]},
        yaxis={"type": "category", "range": [len(found.comparisons) - 0.5, -0.5], "showgrid": False},
        shapes=[even],
    )
    caption = "Left of the dotted line, the sensor is better. Bars are 90% confidence intervals."
    return Figure(traces, layout, "Against guesses from the lab alone", caption, height=320)


def _ranking(units: pl.DataFrame, level: float, measure: str | None) -> list[Block]:
    header = (
        "Unit",
        "Results",
        labelled("Typical error", measure),
        labelled("Lab minus estimate", measure),
        f"Inside the {100 * level:g}% interval (%)",
        "Status not good (%)",
        "Remark at the end",
    )
    rows = units.select(
        "unit",
        "results",
        pl.col("rmse", "bias").round_sig_figs(3),
        (pl.col("coverage", "flagged") * 100).round(),
        pl.col("reason").replace("", None),
    ).rows()
    blocks: list[Block] = [
        Heading("Units that need attention", 3),
        Paragraph("Ranked by how far their results fell from the estimates, and how often the status was not good."),
        Table(header, rows[:_UNITS_LISTED]),
    ]
    if rest := rows[_UNITS_LISTED:]:
        blocks.append(Folded(f"The other {counted(len(rest), 'unit')}", [Table(header, rest)]))
    return blocks


def _sources(sensor: Sensor) -> list[Block]:
    models = [
        f"{found.target}, by the method {found.method}: {found.description}" for found in sensor.assessments.values()
    ]
    blocks: list[Block] = [Heading("How the sensor was made"), Bullets(models), Heading("What was left out", 3)]
    if sensor.dropped:
        blocks.append(Table(("Columns", "Why"), [(", ".join(c), why) for why, c in by_reason(sensor.dropped).items()]))
    else:
        blocks.append(Paragraph("Nothing was dropped."))
    if sensor.notes:
        blocks += [Heading("How the files were read", 3), Bullets(sensor.notes)]
    return blocks
