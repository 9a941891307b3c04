"""Plotly figures as plain dicts, which skips Plotly's slow import and validation, in one theme."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from html import escape
from typing import Any

BLUE, ORANGE, GREEN, RED, PURPLE = "#1f6fb2", "#e08a1e", "#2a8a5c", "#c2402f", "#7d5bb0"
INK, GREY, PALE_BLUE = "#1c2733", "#8793a1", "rgba(31, 111, 178, 0.16)"
PALETTE = (BLUE, ORANGE, GREEN, RED, PURPLE, "#2aa5b8", "#8c6240", "#d369a8", GREY, "#9aa022")

_AXIS = {
    "automargin": True,
    "gridcolor": "#edf0f3",
    "zerolinecolor": "#c5ccd4",
    "exponentformat": "power",
    "minexponent": 6,
    "ticklabelstandoff": 4,
    "title": {"standoff": 8, "font": {"size": 13}},
}
THEME = {
    "colorway": PALETTE,
    "font": {"family": "Segoe UI, Helvetica Neue, Roboto, Liberation Sans, sans-serif", "size": 12, "color": "#4a5765"},
    "margin": {"l": 8, "r": 12, "t": 8, "b": 8},
    "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom", "traceorder": "normal"},
    "hoverlabel": {"bgcolor": "white", "namelength": -1},
    "modebar": {"bgcolor": "rgba(255, 255, 255, 0.8)", "color": GREY, "activecolor": BLUE},
    "xaxis": _AXIS,
    "yaxis": _AXIS,
}
CONFIG = {
    "modeBarButtons": [["zoom2d", "pan2d", "resetScale2d", "toImage"]],  # Plotly's own choice offers an upload
    "showSendToCloud": False,
    "displaylogo": False,
    "responsive": True,
    "typesetMath": False,
}
Trace = dict[str, Any]


@dataclass(frozen=True)
class Figure:
    """Plotly traces and layout, which may hold NumPy arrays and Polars series.

    Their strings are shown as written, with a newline breaking the line. Only a `hovertemplate` is markup, so it must
    hold no text from a user: refer to such text with `%{text}`.
    """

    traces: Sequence[Trace]
    layout: Mapping[str, Any] = field(default_factory=dict)
    title: str = ""
    caption: str = ""
    height: int = 340

    def spec(self) -> dict[str, Any]:
        """The argument of `Plotly.newPlot`, ready for JSON."""
        layout = {"template": {"layout": THEME}} | _plain(self.layout)
        return {"data": _plain(self.traces), "layout": layout, "config": CONFIG}


def axes(x: str = "", y: str = "", **more: Any) -> dict[str, Any]:
    """A layout with titled axes. `more` is added to it, and an `xaxis` or `yaxis` there to that axis."""
    titles = {"xaxis": x, "yaxis": y}
    return more | {axis: {"title": {"text": text}} | more.get(axis, {}) for axis, text in titles.items()}


def line(x: Any, y: Any, name: str = "", colour: str | None = None, **style: Any) -> Trace:
    """`style` is that of Plotly's lines, like `dash="dot"`. A trace with no name stays out of the legend."""
    return _scatter(x, y, name, mode="lines", line={"color": colour, "width": 1.6} | style)


def points(x: Any, y: Any, name: str = "", colour: str | None = None, **style: Any) -> Trace:
    """`style` is that of Plotly's markers, like `size=9`."""
    return _scatter(x, y, name, mode="markers", marker={"color": colour, "size": 5} | style)


def band(x: Any, low: Any, high: Any, name: str = "", colour: str = PALE_BLUE) -> Trace:
    """The shaded area between two curves, broken where either is missing."""
    runs: list[list[tuple[Any, Any, Any]]] = [[]]
    for row in zip(_listed(x), _listed(low), _listed(high), strict=True):
        if all(value is not None and value == value for value in row):
            runs[-1].append(row)
        elif runs[-1]:
            runs.append([])
    outline = [
        corner for run in runs for corner in (*(row[:2] for row in run), *(row[::2] for row in run[::-1]), (None, None))
    ]
    look = {"mode": "lines", "line": {"width": 0}, "fill": "toself", "fillcolor": colour, "hoverinfo": "skip"}
    return _scatter([corner[0] for corner in outline], [corner[1] for corner in outline], name, **look)


def box(values: Any, name: str, colour: str | None = None) -> Trace:
    """A box plot of `values`, with the values themselves when they are few."""
    return {
        "type": "box",
        "y": values,
        "name": name,
        "boxpoints": "all" if len(values) <= 40 else "outliers",
        "pointpos": 0,
        "jitter": 0.4,
        "marker": {"color": colour, "size": 4},
        "line": {"width": 1.3},
        "showlegend": False,
    }


def _scatter(x: Any, y: Any, name: str, **look: Any) -> Trace:
    return {"type": "scatter", "x": x, "y": y, "name": name, "showlegend": bool(name)} | look


def _listed(values: Any) -> Any:
    if hasattr(values, "to_list"):
        return values.to_list()
    if getattr(getattr(values, "dtype", None), "kind", "") == "M":  # nanoseconds would come out as integers
        values = values.astype("datetime64[us]")
    return values.tolist() if hasattr(values, "tolist") else values


def _plain(value: Any) -> Any:
    """JSON's types only, with text escaped because Plotly reads it as HTML. Times are shown on their own clock."""
    if isinstance(value, float):
        return float(f"{value:.8g}") if math.isfinite(value) else None
    if isinstance(value, str):
        return escape(value, quote=False).replace("\n", "<br>")
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, date):
        return str(value.replace(tzinfo=None) if isinstance(value, datetime) else value)
    if isinstance(value, Mapping):
        return {key: item if key == "hovertemplate" else _plain(item) for key, item in value.items()}
    listed = _listed(value)
    return [_plain(item) for item in value] if listed is value else _plain(listed)
