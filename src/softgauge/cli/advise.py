from pathlib import Path
from typing import Annotated, Any

import typer

from softgauge.cli import options
from softgauge.cli.reading import with_reading_options
from softgauge.cli.terminal import say, show_table, wrote


def _option(metavar: str, text: str, panel: str = "The dose and its aim") -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


@with_reading_options
def advise(
    files: Annotated[list[Path], typer.Argument(metavar="FILE", help="Daily reports, with the doses given.")],
    lab: options.Labs = None,
    output: options.Table = None,
    report: options.Report = None,
    title: options.Title = None,
    method: Annotated[
        str, typer.Option(metavar="outcome|map", help="Steer to a target, or copy operators.")
    ] = "outcome",
    expert: Annotated[Path | None, typer.Option("--map", metavar="FILE", help="An expert's map, in TOML.")] = None,
    day: Annotated[str | None, typer.Option(metavar="DATE", help="The day to advise on, if not the next.")] = None,
    seed: options.Seed = 0,
    dose: Annotated[str | None, _option("COL", "Column of the doses given.")] = None,
    outcome: Annotated[str | None, _option("COL", "Column that the dose is meant to control.")] = None,
    target: Annotated[str | None, _option("N|COL", "Where the outcome should be: a number or a column.")] = None,
    effect: Annotated[str | None, _option("raises|lowers", "What more dose does to the outcome.")] = None,
    gain: Annotated[float | None, _option("N", "Peak change in the outcome from one extra unit of dose.")] = None,
    cautious: Annotated[bool, typer.Option("--cautious", help="Use feedback even if the gain is unknown.")] = False,
    indicator: Annotated[list[str] | None, _option("COL", "A column that moves with the outcome, or 'none'.")] = None,
    load: Annotated[list[str] | None, _option("COL", "A measured cause of demand, or 'none'.")] = None,
    per_day: Annotated[str | None, _option("sum|mean", "How several rows make one day's dose.")] = None,
    shot: Annotated[float | None, _option("N", "Size of one feeder shot; 0 for none.", "Limits")] = None,
    min_dose: Annotated[float, _option("N", "Smallest dose. Default: 0.", "Limits")] = 0.0,
    max_dose: Annotated[float | None, _option("N", "Largest dose. Default: twice the mean.", "Limits")] = None,
    max_change: Annotated[float | None, _option("N", "Largest daily change. Default: half the mean.", "Limits")] = None,
    max_age: Annotated[int | None, _option("DAYS", "Age at which a result is stale.", "Limits")] = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Advise on today's dose for each unit, with reasons. A smelter's AlF3 columns are found by name."""
    from softgauge import advice
    from softgauge.aluminium.expert_map import SMELTER
    from softgauge.tables import write_table

    options.refuse_overwriting([output, report], [*files, *(lab or []), *filter(None, [expert])])
    found = advice.advise(
        files,
        lab or None,
        dose=dose,
        outcome=outcome,
        target=target,
        effect=effect,
        gain=gain,
        cautious=cautious,
        indicators=[] if indicator == ["none"] else indicator or None,
        loads=[] if load == ["none"] else load or None,
        shot=shot,
        min_dose=min_dose,
        max_dose=max_dose,
        max_change=max_change,
        max_age=max_age,
        method=method,
        map=expert,
        conventions=SMELTER,
        day=day,
        per_day=per_day,
        seed=seed,
        **reading,
    )
    if output:
        write_table(found.table, output)
    say(f"{found.headline}.\n{found.basis}")
    listed = found.table.filter(status="none") if output else found.table  # a file leaves only the exceptions to show
    if listed.height and not found.declined:
        listed = listed.drop("time", "status")
        show_table(listed.columns, [["-" if cell is None else cell for cell in row] for row in listed.iter_rows()])
    if report:
        from softgauge.report.advice import advice_page

        advice_page(found, title).save(report)
    wrote(output, report)
