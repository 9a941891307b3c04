"""The page that compares methods. The terminal shows the same tables."""

import math

from softgauge.numerics.disturbance import LEVELS
from softgauge.report.figures import BLUE, GREY, PALE_BLUE, PALETTE, Figure, axes, box, line, points
from softgauge.report.page import Banner, Block, Bullets, Heading, Page, Paragraph, SideBySide, Table
from softgauge.report.words import labelled
from softgauge.sensor.standings import Entry, Ranking, Standings
from softgauge.sensor.verdict import BASELINES
from softgauge.tables import counted

_INDICES = {
    "max_error": "Max error",
    "min_error": "Min error",
    "mae": "Mean (MAE)",
    "sse": "SSE",
    "mse": "MSE",
    "mre": "MRE %",
    "r": "R",
}


def comparison_page(standings: Standings, title: str | None = None) -> Page:
    """The findings of `softgauge.compare`, to show in a notebook or to `save`."""
    blocks: list[Block] = []
    if standings.failures:
        blocks += [Banner("Some runs failed", "They are left out below.", "warning"), Bullets(standings.failures)]
    for target, ranking in standings.rankings.items():
        if len(standings.rankings) > 1:
            blocks.append(Heading(target))
        blocks += _target(ranking, standings.measures.get(target))
    if standings.notes:
        blocks += [Heading("How the files were read"), Bullets(standings.notes)]
    subtitle = (
        "Each method was fitted on the earlier history and lived through the rest as it would in the plant, with "
        f"{counted(len(standings.seeds), 'seed')}."
    )
    return Page(title or f"Methods compared on {', '.join(standings.rankings)}", blocks, subtitle)


def tables(ranking: Ranking) -> list[Table]:
    """The ranking with its tests, the other indices, and the errors under disturbance if that was tried."""
    entries = ranking.entries
    ranks = [
        (
            _label(entry),
            entry.indices["rmse"],
            _rough(entry.rmse_sd),
            round(100 * entry.indices["coverage"]) if "coverage" in entry.indices else None,
            _rough(entry.indices.get("seconds")),
            round(entry.mean_rank, 1),
            _rough(entry.wilcoxon_p),
            _rough(entry.nemenyi_p),
        )
        for entry in entries
    ]
    found = [
        Table(
            ("Method", "RMSE", "s.d.", "Inside %", "Time s", "Rank", "Wilcoxon p", "Nemenyi p"),
            ranks,
            f"Ranking, with tests against {ranking.reference}",
            "The s.d. is over the seeds, if they matter. Inside is the share of results within the interval. Rank is "
            "the mean over the blocks of time. Wilcoxon's p has Holm's correction; below 0.05, a difference is clear.",
        ),
        Table(
            ("Method", *_INDICES.values()),
            [(_label(entry), *(entry.indices[name] for name in _INDICES)) for entry in entries],
            "Other indices",
            "Means over the seeds. Errors are absolute.",
        ),
    ]
    if disturbed := [entry for entry in entries if entry.disturbed]:
        levels = [f"{level:.0%}" for level in LEVELS]
        found += [
            Table(
                ("Method", "None", *levels),
                [(e.name, e.indices["rmse"], *e.disturbed["noisy_rmse"]) for e in disturbed],
                "RMSE with noise on the inputs",
                "Uniform noise of up to this share of each input's range was added to the later readings.",
            ),
            Table(
                ("Method", *levels, *(f"Recovery {level}" for level in levels)),
                [(e.name, *e.disturbed["shifted_rmse"], *map(_results, e.disturbed["recovery"])) for e in disturbed],
                "RMSE with a shift of the target",
                "The target rose by this share of its range halfway through the test. Recovery is the number of a "
                "unit's results until the errors were within 1.5 times their earlier size.",
            ),
        ]
    return found


def overall(ranking: Ranking) -> str:
    return (
        f"Friedman's p, for no difference at all, is {ranking.friedman_p:.2g}. "
        f"Nemenyi's critical difference between ranks is {ranking.critical_difference:.1f}."
    )


def _label(entry: Entry) -> str:
    return f"lab: {entry.name}" if entry.name in BASELINES else entry.name


def _results(count: float) -> int | str:
    return math.ceil(count) if math.isfinite(count) else "never"


def _rough(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.2g}")


def _target(ranking: Ranking, measure: str | None) -> list[Block]:
    methods = [entry for entry in ranking.entries if entry.name not in BASELINES]
    colours = {entry.name: PALETTE[k % len(PALETTE)] for k, entry in enumerate(methods)}
    error, names = labelled("RMSE", measure), {"type": "category"}
    over_seeds = [box(entry.rmses, entry.name, colours[entry.name]) for entry in methods]
    over_blocks = [box(entry.block_rmses, entry.name, colours.get(entry.name, GREY)) for entry in ranking.entries]
    figures = [
        Figure(over_seeds, axes(y=error, xaxis=names), "Error over the seeds", "One point for each seed."),
        Figure(over_blocks, axes(y=error, xaxis=names), "Error over time", "One point for each block of time."),
    ]
    if methods[0].disturbed:
        for name, title in ("noisy_rmse", "Noise on the inputs"), ("shifted_rmse", "A shift of the target"):
            curves = [
                line([0, *LEVELS], [e.indices["rmse"], *e.disturbed[name]], e.name, colours[e.name])
                | {"mode": "lines+markers"}
                for e in methods
            ]
            layout = axes("Share of the range", error, xaxis={"tickformat": ".0%", "dtick": 0.05, "zeroline": False})
            figures.append(Figure(curves, layout, title))
    first, *others = tables(ranking)
    banner = Banner(f"Lowest error: {ranking.entries[0].name}", ranking.conclusion)
    blocks: list[Block] = [banner, first, _mean_ranks(ranking), SideBySide(figures), *others]
    if searches := [_convergence(e, colours[e.name]) for e in methods if e.runs[0].convergence is not None]:
        text = "A curve for each seed. Each model has its own measure of fitness, taken on the earlier history alone."
        blocks += [Heading("Convergence of the searches", 3), Paragraph(text), SideBySide(searches, columns=3)]
    return blocks


def _mean_ranks(ranking: Ranking) -> Figure:
    entries = sorted(ranking.entries, key=lambda entry: entry.mean_rank)
    centre, reach = next(e.mean_rank for e in entries if e.name == ranking.reference), ranking.critical_difference
    shade = {"type": "rect", "x0": centre - reach, "x1": centre + reach, "yref": "paper", "y0": 0, "y1": 1}
    layout = axes(
        "Mean rank (1 is best)",
        xaxis={"range": [0.5, len(entries) + 0.5], "dtick": 1},
        yaxis={"type": "category", "autorange": "reversed"},
        shapes=[shade | {"fillcolor": PALE_BLUE, "line": {"width": 0}, "layer": "below"}],
    )
    colours = [GREY if entry.name in BASELINES else BLUE for entry in entries]
    trace = points([entry.mean_rank for entry in entries], [entry.name for entry in entries], size=10, color=colours)
    caption = f"Those outside the shade differ from {ranking.reference}. {overall(ranking)}"
    return Figure([trace], layout, "Mean ranks", caption, height=70 + 22 * len(entries))


def _convergence(entry: Entry, colour: str) -> Figure:
    curves = [run.convergence for run in entry.runs if run.convergence is not None]
    traces = [line(curve[:, 0], curve[:, 1], colour=colour, shape="hv", width=1.3) for curve in curves]
    return Figure(traces, axes("Evaluations", "Best fitness", xaxis={"zeroline": False}), entry.name, height=220)
