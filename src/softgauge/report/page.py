"""A page is a title and a list of blocks. It becomes one HTML file that works offline and makes no request."""

import base64
import hashlib
import math
import numbers
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Literal

import jinja2
from markupsafe import Markup, escape

from softgauge.files import replacing
from softgauge.report.figures import Figure

Tone = Literal["good", "warning", "bad", "neutral"]


@dataclass(frozen=True)
class Heading:
    text: str
    level: Literal[2, 3] = 2


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Banner:
    """A verdict or a warning."""

    title: str
    text: str = ""
    tone: Tone = "neutral"


@dataclass(frozen=True)
class KeyFigures:
    """A row of large figures, each a (label, value, remark)."""

    items: Sequence[tuple[str, object, str]]


@dataclass(frozen=True)
class Table:
    """Cells are text or numbers; None and NaN show as a dash."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    title: str = ""
    caption: str = ""

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds numbers and so is aligned to the right."""
        return [any(isinstance(row[k], numbers.Real) for row in self.rows) for k in range(len(self.header))]


@dataclass(frozen=True)
class SideBySide:
    """Blocks in columns on a wide screen, and one below the other on a narrow one."""

    blocks: Sequence["Block"]
    columns: Literal[2, 3] = 2


@dataclass(frozen=True)
class Folded:
    """Blocks that show when their summary is clicked, and in print."""

    summary: str
    blocks: Sequence["Block"]


Block = Heading | Paragraph | Bullets | Banner | KeyFigures | Table | Figure | SideBySide | Folded


@dataclass(frozen=True, repr=False)
class Page:
    """All text in a page is shown as it is written: none is taken as markup."""

    title: str
    blocks: Sequence[Block]
    subtitle: str = ""

    def html(self) -> str:
        scripts, allowed = _scripts()
        return _template().render(page=self, style=Markup(asset("page.css")), scripts=scripts, allowed=allowed)

    def save(self, path: str | os.PathLike[str]) -> None:
        content = self.html().encode(errors="replace")
        with replacing(path) as file:
            file.write(content)

    def __repr__(self) -> str:
        return f"Page({self.title!r})"

    def _repr_html_(self) -> str:
        frame = 'sandbox="allow-scripts allow-downloads" style="width: 100%; height: 800px; border: 0"'
        return f'<iframe {frame} srcdoc="{escape(self.html())}"></iframe>'


def shown(value: object, digits: int = 4) -> str:
    """A value as people write it: a float to `digits` significant digits or to the unit, a missing one as a dash."""
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        return f"{int(value):,}"
    if not isinstance(value, numbers.Real) or isinstance(value, bool):
        return "–" if value is None else str(value)
    number = float(value) + 0.0
    if math.isnan(number):
        return "–"
    return f"{number:,.0f}" if 10**digits - 0.5 <= abs(number) < 1e9 else f"{number:.{digits}g}"


def asset(name: str) -> str:
    """The text of page.html, page.css, page.js or plotly.min.js."""
    folder = files("plotly") / "package_data" if name == "plotly.min.js" else files("softgauge.report") / "assets"
    return (folder / name).read_text(encoding="utf-8")


@cache
def _scripts() -> tuple[list[Markup], str]:
    """The page's scripts, and their hashes: its content security policy lets no other script run."""
    scripts = [asset("plotly.min.js"), asset("page.js")]
    hashes = [base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts]
    return [Markup(script) for script in scripts], " ".join(f"'sha256-{digest}'" for digest in hashes)


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {"shown": shown, "kind": lambda block: type(block).__name__}
    return environment.from_string(asset("page.html"))
