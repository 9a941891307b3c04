from pathlib import Path
from typing import Annotated, Any

import typer

from softgauge.cli import options
from softgauge.cli.reading import with_reading_options
from softgauge.cli.terminal import note, say
from softgauge.errors import InputError


@with_reading_options
def reproduce(
    paper: Annotated[str, typer.Argument(metavar="PAPER", help="ega-wnn, iga-esn, cawoa-elm, sta-fcm or msf-nn.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Where the page and its tables go.")],
    quick: Annotated[bool, typer.Option("--quick", help="Take seconds, with too few runs to judge by.")] = False,
    all_runs: Annotated[
        bool, typer.Option("--all-runs", help="Keep all the paper's run counts, however slow.")
    ] = False,
    data: Annotated[
        list[Path] | None, typer.Option("--data", metavar="FILE", help="Your own history, in place of simulated data.")
    ] = None,
    lab: options.Labs = None,
    target: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="What to predict, if it is not named as in the paper.")
    ] = None,
    inputs: options.Inputs = None,
    ignore: options.Ignore = None,
    seed: options.Seed = 0,
    cluster: options.Cluster = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Run a paper's experiments beside a causal replay, and say which of its claims held."""
    from softgauge import papers

    if quick and all_runs:
        raise InputError("Give --quick or --all-runs, not both.")
    if not (nearest := next(path for path in (output, *output.absolute().parents) if path.exists())).is_dir():
        raise InputError(f"{nearest} is a file. Give -o a folder for the page and its tables.")
    found = papers.reproduce(
        paper,
        data,
        lab,
        target=target or (),
        inputs=inputs or (),
        ignore=ignore or (),
        effort="quick" if quick else "all-runs" if all_runs else "full",
        seed=seed,
        cluster=cluster,
        **reading,
    )
    say(
        f"{found.page.title}\n{found.page.subtitle}{' A quick run, too short to judge by.' if quick else ''}\n\n{found}"
    )
    options.refuse_overwriting([*found.files(output)], (data or []) + (lab or []))
    note(f"Wrote {found.save(output)}, and its tables beside it.")
