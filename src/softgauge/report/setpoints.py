"""The page of `optimise`."""

from softgauge.advice.setpoints import Move, SetPoints
from softgauge.report.figures import BLUE, GREY, ORANGE, Figure, Trace, axes, line, points
from softgauge.report.page import Banner, Block, Bullets, Heading, KeyFigures, Page, SideBySide, Table
from softgauge.report.words import labelled, quantity


def set_points_page(found: SetPoints, title: str | None = None) -> Page:
    """The suggested settings, what they should gain, the trade-off between goals, and each input's effect."""
    *remarks, caution = found.notes
    gains = [
        (
            f"{c.target}, now {c.now:.5g}",
            "+" * (c.change > 0) + quantity(c.change, found.measures.get(c.target)),
            f"90% interval {c.low:+.3g} to {c.high:+.3g}",
        )
        for c in found.changes
    ]
    rows = [(labelled(m.input, found.measures.get(m.input)), m.now, m.suggested, m.low, m.high) for m in found.moves]
    blocks: list[Block] = [
        Banner("Try it before trusting it", caution, "warning"),
        KeyFigures(gains),
        Table(
            ("Input", "Now", "Suggested", "Searched from", "to"),
            rows,
            caption="The search keeps within your limits, and to where the plant has really operated.",
        ),
        *([Bullets(remarks)] if remarks else []),
    ]
    if len(found.goals) > 1:
        first, *others = found.goals
        blocks += [Heading("The trade-off"), *(_front(found, first, other) for other in others)]
        blocks.append(Table(found.front.columns, found.front.gather_every(found.front.height // 12 + 1).rows()))
    curves = [_curve(found, move, c.target) for c in found.changes if c.goal for move in found.moves]
    blocks += [Heading("Each input alone, about the suggestion"), SideBySide(curves, 2 if len(found.moves) % 3 else 3)]
    return Page(
        title or "Set points", blocks, "To " + " and ".join(f"{goal} {name}" for name, goal in found.goals.items())
    )


def _now_and_then(found: SetPoints, name: str) -> tuple[float, float]:
    pairs = {m.input: (m.now, m.suggested) for m in found.moves}
    return (pairs | {c.target: (c.now, c.now + c.change) for c in found.changes})[name]


def _figure(found: SetPoints, x: str, y: str, *traces: Trace, small: bool = False) -> Figure:
    chosen = points(_now_and_then(found, x)[1:], _now_and_then(found, y)[1:], "Suggested", ORANGE, size=11)
    layout = axes(labelled(x, found.measures.get(x)), labelled(y, found.measures.get(y)), showlegend=not small)
    return Figure([*traces, chosen], layout, height=240 if small else 340)


def _front(found: SetPoints, x: str, y: str) -> Figure:
    now = points(_now_and_then(found, x)[:1], _now_and_then(found, y)[:1], "Now", GREY, size=11, symbol="diamond")
    return _figure(found, x, y, points(found.front[x], found.front[y], "Best trade-offs", BLUE, size=7), now)


def _curve(found: SetPoints, move: Move, target: str) -> Figure:
    curve = found.curves[move.input]
    return _figure(found, move.input, target, line(curve[move.input], curve[target], "Expected", BLUE), small=True)
