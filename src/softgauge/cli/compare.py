import json
from pathlib import Path
from typing import Annotated, Any

import typer

from softgauge.cli import options
from softgauge.cli.reading import with_reading_options
from softgauge.cli.terminal import say, show_table, wrote


@with_reading_options
def compare(
    files: options.Files,
    target: options.Targets,
    lab: options.Labs = None,
    inputs: options.Inputs = None,
    ignore: options.Ignore = None,
    method: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Repeat for several. The others are tested against the first.",
            show_default="auto, pls, ridge and the papers' four",
        ),
    ] = None,
    settings: options.Settings = None,
    seeds: Annotated[int, typer.Option(metavar="N", help="How many times each method runs, from --seed up.")] = 3,
    seed: options.Seed = 0,
    level: options.Level = 0.9,
    memory: options.Memory = None,
    disturb: Annotated[bool, typer.Option("--disturb", help="Also test disturbances of 5, 10 and 15%.")] = False,
    cluster: options.Cluster = None,
    report: Annotated[
        Path | None, typer.Option("--report", "--output", "-o", metavar="FILE", help="The HTML page to write.")
    ] = None,
    title: options.Title = None,
    as_json: options.Json = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Test several methods on the same later part of a history, and say which differences are real."""
    from softgauge.report import comparison as told
    from softgauge.report.page import shown
    from softgauge.sensor import comparison

    options.refuse_overwriting([report], files + (lab or []))
    standings = comparison.compare(
        files,
        lab,
        target=target,
        methods=method or comparison.METHODS,
        inputs=inputs or (),
        ignore=ignore or (),
        seeds=seeds,
        seed=seed,
        level=level,
        memory=memory,
        settings=options.parse_settings(settings),
        disturb=disturb,
        cluster=cluster,
        **reading,
    )
    if as_json:
        print(json.dumps(standings.summary()))
    else:
        for ranking in standings.rankings.values():
            say(f"\n{ranking.target}: {ranking.conclusion}")
            for table in told.tables(ranking):
                say(f"\n{table.title}")
                show_table(table.header, [[shown(cell) for cell in row] for row in table.rows])
            say(f"\n{told.overall(ranking)}")
    if report:
        told.comparison_page(standings, title).save(report)
    wrote(report)
