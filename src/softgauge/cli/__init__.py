"""The `softgauge` command. Each command's module imports the numerical libraries only when it runs."""

import sys
from importlib import import_module
from importlib.util import find_spec

import typer

from softgauge.cli.terminal import listening, note
from softgauge.errors import InputError

COMMANDS = ("demo", "tidy", "fit", "run", "compare", "advise", "optimise", "serve", "simulate", "reproduce")

app = typer.Typer(
    help="Soft sensors: live estimates of lab values from a plant's easy measurements.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.callback()(lambda: None)
for _name in COMMANDS:
    if find_spec(f"softgauge.cli.{_name}"):
        app.command(_name)(getattr(import_module(f"softgauge.cli.{_name}"), _name))


def main() -> None:
    """Run a command. A user's mistake ends in its message and exit status 2."""
    try:
        with listening():
            app(prog_name="softgauge")
    except InputError as error:
        note(f"Error: {error}")
        sys.exit(2)
