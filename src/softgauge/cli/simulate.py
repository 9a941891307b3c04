"""`softgauge simulate`: a potline's files, and the truth behind them."""

import shlex
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from softgauge.cli.options import Seed
from softgauge.cli.terminal import note, say, show_table
from softgauge.errors import InputError


def simulate(
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="Folder for the three CSV files.")],
    mode: Annotated[
        Literal["slow", "fast"],
        Option(metavar="slow|fast", help="slow: daily pot reports. fast: feeding signals, a row a minute."),
    ] = "slow",
    cells: Annotated[int | None, Option(metavar="N", help="Number of cells.", show_default="20, or 4 if fast")] = None,
    days: Annotated[int | None, Option(metavar="N", help="Number of days.", show_default="180, or 7 if fast")] = None,
    seed: Seed = 0,
    scenario: Annotated[
        str, Option(metavar="NAME", help="steady, new-alumina, blocked-feeder or current-change.")
    ] = "steady",
    dosing: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Who doses AlF3: constant, operator, trailing, eager, fcm or advised.",
            show_default="operator",
        ),
    ] = None,
    preset: Annotated[str, Option(metavar="NAME", help="Cell design: 170kA or 400kA.")] = "400kA",
    noise: Annotated[
        str, Option(metavar="KIND", help="Measurement noise: gaussian, mixed (heavy-tailed) or none.")
    ] = "gaussian",
    ageing: Annotated[bool, Option("--ageing", help="Let the linings age, so that the cells drift.")] = False,
    hold: Annotated[bool, Option("--hold", help="Keep the set points still; operators otherwise move them.")] = False,
) -> None:
    """Simulate an aluminium potline: the files that a plant would have, and the truth."""
    from softgauge import aluminium

    options: dict[str, Any] = {"cells": cells, "days": days, "seed": seed, "scenario": scenario}
    options = {name: value for name, value in options.items() if value is not None} | {"preset": preset, "noise": noise}
    if output.exists() and not output.is_dir():
        raise InputError(f"{output} is a file. Give a folder to -o.")
    if mode == "fast":
        if ageing or dosing not in (None, "constant"):
            raise InputError("The fast mode has a constant dose and no ageing. Leave out --dosing and --ageing.")
        paths = aluminium.simulate_fast(**options).write(output)
        fitting = "--target alumina"
    else:
        run = aluminium.simulate(
            **options, dosing="operator" if dosing is None else dosing, ageing=ageing, moves=not hold
        )
        paths, fitting = run.write(output), "--target excess_alf3"
        show_table(("simulated truth", "value"), run.summary().items())
    say(f"Wrote simulated data to {', '.join(map(str, paths))}")
    inputs, lab = (shlex.quote(str(path)) for path in paths[:2])
    note(f"Next: softgauge fit {inputs} --lab {lab} --unit cell --reported reported {fitting} -o plant.gauge")
