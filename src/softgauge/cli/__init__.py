"""The `softgauge` command. Each command's module imports the numerical libraries only when it runs."""

import sys
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from softgauge.cli.terminal import listening, note
from softgauge.errors import InputError

COMMANDS = ("demo", "tidy", "fit", "run", "compare", "advise", "optimise", "serve", "simulate", "reproduce")


class _Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_types(super().get_params(ctx))


class _Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_types(super().get_params(ctx))


def _without_types(parameters: list[Any]) -> list[Any]:
    """Keep Python's types, such as <bool> and <list[Path]>, out of the help."""
    for parameter in parameters:
        if parameter.param_type_name == "argument" or parameter.is_flag:
            parameter.display_type_rich = lambda ctx: None
    return parameters


app = typer.Typer(
    cls=_Group,
    help="Soft sensors: live estimates of lab values from a plant's easy measurements.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for _name in COMMANDS:
    app.command(_name, cls=_Command)(getattr(import_module(f"softgauge.cli.{_name}"), _name))


def main() -> None:
    """Run a command. A user's mistake ends in its message and exit status 2."""
    try:
        with listening():
            app(prog_name="softgauge")
    except InputError as error:
        note(f"Error: {error}")
        sys.exit(2)
