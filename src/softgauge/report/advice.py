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
from softgauge.numerics.arrays import Floats
from softgauge.report.figures import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, RED, Figure, Trace, axes, line, points
from softgauge.report.page import Banner, Block, Bullets, Folded, Heading, Page, Paragraph, SideBySide, Table, Tone
from softgauge.report.words import period
from softgauge.tables import counted

_SHOWN_UNITS, _SHOWN_RULES = 12, 12
_METHODS = {"outcome": ("advised", BLUE), "map": ("cognitive map", ORANGE)}
_EDGES = ("the expert's", BLUE, "solid"), ("discovered", ORANGE, "dash")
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
    if (withheld := table.filter(table["dose"].is_null())).height:  # these call for action, so they come first
        title, rows = f"{counted(withheld.height, 'unit')} without advice", withheld.rows()
        yield Table(header, rows, title) if len(rows) <= _SHOWN_UNITS else Folded(title, [Table(header, rows)])
    order = (table["dose"] - table["last_dose"]).abs().arg_sort(descending=True, nulls_last=True)
    if given := table["dose"].count():
        yield Table(header, table[order[: min(given, _SHOWN_UNITS)]].rows(), "The largest changes")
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
    yield Paragraph(
        "How far each value is very low (purple), low (blue), normal (green), high (orange) or very high (red)."
    )
    yield SideBySide([_memberships(past.map, key) for key in past.map.terms], columns=3)


def _drawing(fitted: CognitiveMap) -> Figure:
    """The concepts on an ellipse, with an arrow for each edge."""
    structure = fitted.structure
    angles = np.pi / 2 - 2 * np.pi * np.arange(len(structure.concepts)) / len(structure.concepts)
    places = dict(zip(structure.concepts, np.column_stack([np.cos(angles), np.sin(angles)]), strict=True))
    traces = [_arrow(fitted, edge, places[edge.source], places[edge.target]) for edge in structure.edges]
    traces += [line([None], [None], name, colour, dash=dash) | {"legendgroup": name} for name, colour, dash in _EDGES]
    x, y = np.transpose(list(places.values()))
    sides = [
        ("bottom", "middle", "top")[1 + int(up / 0.9)]
        + " "
        + ("left", "center", "right")[1 + int(np.sign(round(out, 1)))]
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
        "Decisions are dark. A wider arrow has a larger weight; + raises and − lowers. "
        "Pale arrows lead into measured concepts, which are held at their readings.",
        height=560,
    )


def _arrow(fitted: CognitiveMap, edge: Edge, start: Floats, end: Floats) -> Trace:
    (kind, colour, dash), weight = _EDGES[edge.discovered], fitted.weight(edge.source, edge.target)
    along = np.linspace(0, 1 - 0.07 / np.linalg.norm(end - start), 16)[:, None]
    bend = 0.25 * along * (1 - along) * (end - start)[::-1] * [1, -1]  # so that two opposed edges lie apart
    x, y = (start + along * (end - start) + bend).T
    width, sign = 1 + 5 * abs(weight or 0), int(np.sign(weight or 0)) or edge.sign
    head = {"symbol": "arrow", "angleref": "previous", "size": [0] * 15 + [9 + 1.5 * width], "line": {"width": 0}}
    name, verb = fitted.structure.name, ("lowers", "acts on", "raises")[1 + sign]
    said = f"{name(edge.source)} {verb} {name(edge.target)}" + ("" if weight is None else f" ({weight:+.2f})")
    return line(x, y, kind, colour, width=width, dash=dash) | {
        "mode": "lines+markers+text",
        "marker": head | {"color": colour, "opacity": 1},
        "opacity": 0.35 if weight is None else 0.9,
        "text": [""] * 8 + ["−?+"[1 + sign]] + [""] * 7,
        "textposition": "top center",
        "textfont": {"size": 15, "color": colour},
        "hovertext": [said] * 16,
        "hovertemplate": "%{hovertext}<extra></extra>",
        "legendgroup": kind,
        "showlegend": False,
    }


def _rules(fitted: CognitiveMap) -> Iterator[Block]:
    name, header = fitted.structure.name, ["If", "Then", "Truth", "Days (%)", "Convincing"]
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
        table = Table(
            header,
            rows,
            caption=f"The strongest {len(rows)} of {counted(len(rules), 'rule')}. A convincing one may add edges.",
        )
        yield table if key == fitted.structure.decisions[0] else Folded(f"Rules for {name(key)}", [table])


def _memberships(fitted: CognitiveMap, key: str) -> Figure:
    terms, scale = fitted.terms[key], fitted.scales[key]
    values = np.r_[scale.low, terms.centres, scale.high]
    curves = [
        line(values, share, WORDS[level], _TERM_COLOURS[level]) for level, share in terms.memberships(values).items()
    ]
    return Figure(curves, axes(showlegend=False, yaxis={"tickvals": [0, 1]}), fitted.structure.name(key), height=120)
