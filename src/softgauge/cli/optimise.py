import json
from typing import Annotated, Any

import typer

from softgauge.cli import options
from softgauge.cli.terminal import say, show_table, wrote
from softgauge.errors import InputError

Names = list[str] | None


def optimise(
    gauge: options.Gauge,
    move: Annotated[Names, typer.Option(metavar="NAME[=LOW:HIGH]", help="An input that can be moved.")] = None,
    minimise: Annotated[Names, typer.Option(metavar="NAME", help="A target, or a moved input, to lower.")] = None,
    maximise: Annotated[Names, typer.Option(metavar="NAME", help="A target, or a moved input, to raise.")] = None,
    follow: Annotated[Names, typer.Option(metavar="NAME", help="An input that responds to the moves.")] = None,
    at: Annotated[
        Names, typer.Option(metavar="NAME=VALUE", help="Hold an input here, not at its recent values.")
    ] = None,
    seed: options.Seed = 0,
    output: options.Table = None,
    report: options.Report = None,
    title: options.Title = None,
    as_json: options.Json = False,
) -> None:
    """Find set points that improve the targets, where the plant has really operated. Each option may be repeated."""
    from softgauge import load
    from softgauge.advice import setpoints
    from softgauge.tables import write_table

    options.refuse_overwriting([output, report], [gauge])
    limits = {name: tuple(ends) or None for name, ends in (_parsed(text, 2, "--move") for text in move or ())}
    fixed = {name: value for name, (value,) in (_parsed(text, 1, "--at") for text in at or ())}
    goals = {"minimise": minimise or (), "maximise": maximise or ()}
    found = setpoints.optimise(load(gauge), limits, **goals, follow=follow or (), at=fixed, seed=seed)
    if output:
        write_table(found.front, output)
    if report:
        from softgauge.report.setpoints import set_points_page

        set_points_page(found, title).save(report)
    wrote(output, report)
    if as_json:
        print(json.dumps(found.summary()))
        return
    rows = [(m.input, m.now, m.suggested, f"{m.low:.4g} to {m.high:.4g}") for m in found.moves]
    show_table(("Input", "now", "suggested", "searched"), rows)
    say("")
    rows = [(c.target, c.now, c.change, f"{c.low:+.3g} to {c.high:+.3g}") for c in found.changes]
    show_table(("Target", "now", "expected change", "90% interval"), rows)
    say("\n" + "\n".join(found.notes))


def _parsed(text: str, count: int, option: str) -> tuple[str, list[Any]]:
    """`NAME=A:B` as the name and `count` numbers. Of two limits, either or both may be left out."""
    name, equals, numbers = text.rpartition("=")
    if not equals and count == 2:
        return text, []
    try:
        values = [float(number) if number.strip() or count == 1 else None for number in numbers.split(":")]
    except ValueError:
        values = []
    if not equals or len(values) != count:
        raise InputError(f"{option} takes {'NAME=LOW:HIGH' if count == 2 else 'NAME=VALUE'}, not {text!r}.")
    return name, values
