"""The options that several commands share."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from softgauge.errors import InputError

Files = Annotated[list[Path], typer.Argument(metavar="FILE", help="Historian exports: CSV, text, Excel or Parquet.")]
Gauge = Annotated[Path, typer.Argument(metavar="SENSOR", help="A .gauge file written by fit.")]
Targets = Annotated[list[str], typer.Option("--target", metavar="NAME", help="What to estimate. Repeat for several.")]
Labs = Annotated[
    list[Path] | None, typer.Option("--lab", metavar="FILE", help="Lab results, if they are not in the history.")
]
Inputs = Annotated[
    list[str] | None, typer.Option("--inputs", metavar="A,B", help="Use only these tags; * stands for any text.")
]
Ignore = Annotated[
    list[str] | None, typer.Option("--ignore", metavar="A,B", help="Leave these tags out, like 'FIC-*'.")
]
Seed = Annotated[int, typer.Option("--seed", metavar="N", min=0, help="The same seed gives the same result.")]
Level = Annotated[float, typer.Option(metavar="SHARE", help="Share of lab results that an interval should hold.")]
Memory = Annotated[str | None, typer.Option(metavar="SPAN", help="How late a result may come, like 30d.")]
Table = Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="The CSV or Parquet file to write.")]
Report = Annotated[Path | None, typer.Option("--report", metavar="FILE", help="The HTML page to write.")]
Title = Annotated[str | None, typer.Option("--title", metavar="TEXT", help="The page's title.")]
Json = Annotated[bool, typer.Option("--json", help="Print the findings as one JSON object.")]
Cluster = Annotated[
    str | None, typer.Option("--cluster", metavar="ADDRESS", help="Use this Dask scheduler instead of the local cores.")
]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="A parameter of the model, like hidden=12.")
]


def parse_settings(pairs: list[str] | None) -> dict[str, Any]:
    """`--set` options as a dict. A value is JSON if it can be, else text."""
    settings = {}
    for pair in pairs or ():
        name, equals, text = pair.partition("=")
        if not equals:
            raise InputError(f"--set takes NAME=VALUE, like hidden=12, not {pair!r}.")
        try:
            settings[name.strip()] = json.loads(text)
        except ValueError:
            settings[name.strip()] = text
    return settings


def refuse_overwriting(outputs: list[Path | None], inputs: list[Path]) -> None:
    """Stop, before any work is done, if an output would take the place of an input, another output or a folder."""
    taken = list(inputs)
    for path in filter(None, outputs):
        if path.is_dir():
            raise InputError(f"Cannot write {path}: it is a folder. Give the name of a file.")
        if any(_same_file(path, other) for other in taken):
            raise InputError(f"Writing {path} would overwrite another file of this command. Choose another name.")
        taken.append(path)


def _same_file(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)  # also across letter case, where the file system ignores it
    except OSError:
        return one.resolve() == other.resolve()
