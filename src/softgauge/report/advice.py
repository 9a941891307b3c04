"""The page that goes with a day's dosing advice."""

from collections.abc import Iterator

import numpy as np

from softgauge.advice.dosing import Advice
from softgauge.advice.identify import Effect
from softgauge.advice.outcome import OutcomeAdviser
from softgauge.advice.review import Review, review
from softgauge.fuzzy import CognitiveMap, Edge
from softgauge.fuzzy.expert import convincing
from softgauge.fuzzy.terms import WORDS
from softgauge.report.figures import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, RED, Figure, axes, line, points
from softgauge.report.page import Banner, Block, Bullets, Folded, Heading, Page, Paragraph, SideBySide, Table, Tone
from softgauge.report.words import counted, period

_SHOWN_UNITS, _SHOWN_RULES = 12, 12
_METHODS = {"outcome": ("advised", BLUE), "map": ("cognitive map", ORANGE)}
_TERM_COLOURS = {-2: PURPLE, -1: BLUE, 0: GREEN, 1: ORANGE, 2: RED}


def advice_page(advice: Advice, title: str | None = None) -> Page:
    """Today's doses with their reasons, recent advice against what was given, and the operators' cognitive map."""
    past, given = review(advice), advice.table["dose"].count()
    sure = (advice.table["status"] == "advised").sum() == given
    tone: Tone = "bad" if not given else "good" if sure else "warning"
    blocks = [
        Banner(advice.headline, advice.basis, tone),
        *_doses(advice),
        *_effect(advice),
        *_replays(advice, past),
        *_map(past),
        Heading("Notes"),
        Bullets([*advice.notes, "This page only advises. Nothing has been sent to a controller."]),
    ]
    subtitle = f"{counted(advice.table.height, 'unit')}, {period(advice.calendar.days)}"
    return Page(title or f"Dosing advice: {advice.adviser.dose}", blocks, subtitle)


def _doses(advice: Advice) -> Iterator[Block]:
    if advice.declined:
        return
    table = advice.table.drop("time", "status")
    header = [name.replace("_", " ").capitalize() for name in table.columns]
    yield Heading("Doses")
    if table.height <= 2 * _SHOWN_UNITS:
        yield Table(header, table.rows())
        return
    order = (table["dose"] - table["last_dose"]).abs().arg_sort(descending=True, nulls_last=True)
    yield Table(header, table[order[:_SHOWN_UNITS]].rows(), "The largest changes")
    if (withheld := table.filter(table["dose"].is_null())).height:
        yield Folded(f"{counted(withheld.height, 'unit')} without advice", [Table(header, withheld.rows())])
    yield Folded(f"All {table.height:,} units", [Table(header, table.rows())])


def _effect(advice: Advice) -> Iterator[Block]:
    effect, adviser = advice.learnt, advice.adviser
    if isinstance(effect, Effect) and isinstance(adviser, OutcomeAdviser) and effect.source != "assumed":
        impulse = np.r_[0, effect.response.impulse]
        yield Heading("What a dose does")
        yield Figure(
            [line(np.arange(-1, len(impulse) - 1), impulse, colour=BLUE)],
            axes("days after the dose", f"change in {adviser.outcome}"),
            f"One extra unit of {adviser.dose}, given once",
            "An effect learnt from history is evidence, not proof: confirm it in a plant trial.",
            height=260,
        )


def _replays(advice: Advice, past: Review) -> Iterator[Block]:
    history, adviser, names = advice.history, advice.adviser, advice.calendar.units
    shown = slice(max(2 * past.start - history.today, 0), None)
    days, charts = advice.calendar.days, []
    for row, unit in enumerate(past.units.tolist()):
        traces = [line(days[shown], history.columns[adviser.dose][unit, shown], "given", GREY, shape="hvh")]
        for method, doses in past.advised.items():
            traces.append(line(days[past.start : -1], doses[row], *_METHODS[method], shape="hvh"))
        traces.append(points(days[-1:], [advice.table["dose"][unit]], "today", INK, size=9, symbol="diamond"))
        name = names[unit] if names else ""
        charts.append(Figure(traces, axes(y=adviser.dose), name, height=260))
        if isinstance(adviser, OutcomeAdviser):
            results = history.columns[adviser.outcome][unit, shown]
            aim = history.columns[adviser.target][unit, shown] if isinstance(adviser.target, str) else adviser.target
            target = line(days[shown], np.broadcast_to(aim, results.shape), "target", GREEN, dash="dot", shape="hv")
            charts.append(
                Figure([points(days[shown], results, "result", INK), target], axes(y=adviser.outcome), name, height=260)
            )
    yield Heading("Advised against actual doses")
    yield Paragraph(
        "Each day's advice uses only what was known then, with what was learnt before the first day shown with advice. "
        "It follows on from the doses really given, so it does not show what taking the advice would have led to."
    )
    yield SideBySide(charts) if len(charts) > 1 else charts[0]


def _map(past: Review) -> Iterator[Block]:
    yield Heading("How the operators dose")
    if past.obstacle:
        yield Paragraph(f"No map could be tested on later days. {past.obstacle}")
    if not past.map:
        return
    yield _drawing(past.map)
    if past.scores:
        yield Table(
            ["Method", "MAPE (%)", "Mean error"],
            [(score.method, round(score.mape, 1), score.mae) for score in past.scores],
            "Agreement with the operators on later, unseen days",
            f"Over {past.scores[0].days:,} doses. Agreement does not show that either is right.",
        )
    yield Heading("Rules", 3)
    yield from _rules(past.map)
    yield Heading("Memberships", 3)
    yield SideBySide([_memberships(past.map, key) for key in past.map.terms], columns=3)


def _drawing(fitted: CognitiveMap) -> Figure:
    """The concepts on an ellipse, with an arrow for each edge."""
    structure = fitted.structure
    angles = np.pi / 2 - 2 * np.pi * np.arange(len(structure.concepts)) / len(structure.concepts)
    places = dict(zip(structure.concepts, np.column_stack([np.cos(angles), np.sin(angles)]), strict=True))
    traces, listed = [], set()
    for edge in structure.edges:
        kind, weight = (
            ("discovered in the data", ORANGE) if edge.discovered else ("the expert's", BLUE),
            fitted.weight(edge.source, edge.target),
        )
        start, end = places[edge.source], places[edge.target]
        along = np.linspace(0, 1 - 0.07 / np.linalg.norm(end - start), 16)[:, None]
        bend = 0.25 * along * (1 - along) * (end - start)[::-1] * [1, -1]  # so that two opposed edges lie apart
        width = 1 + 5 * abs(weight or 0)
        curve = line(
            *(start + along * (end - start) + bend).T, *kind, width=width, dash="dash" if edge.discovered else "solid"
        )
        head = {
            "symbol": "arrow",
            "angleref": "previous",
            "size": [0] * 15 + [9 + 1.5 * width],
            "opacity": 1,
            "color": kind[1],
            "line": {"width": 0},
        }
        traces.append(
            curve
            | {
                "mode": "lines+markers",
                "marker": head,
                "opacity": 0.3 if weight is None else 0.9,
                "legendgroup": kind[0],
            }
            | {"showlegend": False, "text": [_describe(fitted, edge)] * 16, "hovertemplate": "%{text}<extra></extra>"}
        )
        if kind not in listed:
            listed.add(kind)
            traces.append(line([None], [None], *kind, width=2, dash=curve["line"]["dash"]) | {"legendgroup": kind[0]})
    x, y = np.transpose(list(places.values()))
    sides = [
        f"{'top' if up > 0.9 else 'bottom' if up < -0.9 else 'middle'} {'right' if out > 0.1 else 'left' if out < -0.1 else 'center'}"
        for out, up in places.values()
    ]
    colours = [INK if concept.decision else "white" for concept in structure.concepts.values()]
    nodes = points(x, y, size=20, color=colours, line={"color": INK, "width": 1.5})
    labels = {"mode": "markers+text", "text": [structure.name(key) for key in places], "textposition": sides}
    hidden = {"visible": False, "fixedrange": True}
    return Figure(
        [*traces, nodes | labels | {"hoverinfo": "skip", "cliponaxis": False}],
        {"xaxis": hidden | {"range": [-1.7, 1.7]}, "yaxis": hidden | {"range": [-1.15, 1.15]}, "hovermode": "closest"},
        "The cognitive map",
        "Decisions are dark. A wider arrow has a larger weight; point at it for its sign. "
        "Pale arrows lead into measured concepts, which are held at their readings.",
        height=560,
    )


def _describe(fitted: CognitiveMap, edge: Edge) -> str:
    weight = fitted.weight(edge.source, edge.target)
    verb = ("lowers", "acts on", "raises")[1 + (int(np.sign(weight or 0)) or edge.sign)]
    size = "" if weight is None else f" ({weight:+.2f})"
    return f"{fitted.structure.name(edge.source)} {verb} {fitted.structure.name(edge.target)}{size}"


def _rules(fitted: CognitiveMap) -> Iterator[Block]:
    name, header = fitted.structure.name, ["If", "Then", "Truth", "Days (%)", "Amends the map"]
    for key, rules in fitted.rules.items():
        amending = convincing(rules, fitted.settings.beta)
        rows = [
            (
                " and ".join(f"{name(source)} is {WORDS[level]}" for source, level in rule.conditions.items())
                or "always",
                f"{name(key)} is {WORDS[rule.conclusion]}",
                round(rule.truth, 2),
                round(100 * rule.support, 1),
                "yes" if rule in amending else "",
            )
            for rule in sorted(rules, key=lambda rule: (rule not in amending, -rule.support * rule.truth))[
                :_SHOWN_RULES
            ]
        ]
        table = Table(header, rows, caption=f"The strongest {len(rows)} of {counted(len(rules), 'rule')}.")
        yield table if key == fitted.structure.decisions[0] else Folded(f"Rules for {name(key)}", [table])


def _memberships(fitted: CognitiveMap, key: str) -> Figure:
    terms, scale = fitted.terms[key], fitted.scales[key]
    values = np.r_[scale.low, terms.centres, scale.high]
    curves = [
        line(values, share, WORDS[level], _TERM_COLOURS[level]) for level, share in terms.memberships(values).items()
    ]
    peaks = points(terms.centres, np.ones(len(terms.centres)), colour=INK, size=3) | {
        "hoverinfo": "x",
        "cliponaxis": False,
    }
    labels = {
        "mode": "markers+text",
        "text": [WORDS[level].replace(" ", "\n") for level in terms.levels],
        "textposition": "top center",
    }
    layout = axes(showlegend=False, yaxis={"range": [0, 1.45], "tickvals": [0, 1]})
    return Figure(
        [*curves, peaks | labels | {"textfont": {"size": 10}}], layout, fitted.structure.name(key), height=160
    )
