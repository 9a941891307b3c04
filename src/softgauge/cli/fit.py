import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from softgauge.cli import options
from softgauge.cli.reading import with_reading_options
from softgauge.cli.terminal import say, show_table, wrote

if TYPE_CHECKING:
    from softgauge.sensor.assessment import Assessment


@with_reading_options
def fit(
    files: options.Files,
    target: options.Targets,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="SENSOR", help="The .gauge file to write.")],
    lab: options.Labs = None,
    inputs: options.Inputs = None,
    ignore: options.Ignore = None,
    method: Annotated[str, typer.Option(metavar="NAME", help="auto, gp, pls, ridge, iga-esn, ega-wnn, ...")] = "auto",
    settings: options.Settings = None,
    seed: options.Seed = 0,
    level: options.Level = 0.9,
    memory: options.Memory = None,
    report: options.Report = None,
    title: options.Title = None,
    cluster: options.Cluster = None,
    as_json: options.Json = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Build a sensor from a history and lab results, and say whether to trust it."""
    import softgauge

    options.refuse_overwriting([output, report], files + (lab or []))
    sensor = softgauge.fit(
        files,
        lab,
        target=target,
        method=method,
        inputs=inputs or (),
        ignore=ignore or (),
        seed=seed,
        level=level,
        memory=memory,
        settings=options.parse_settings(settings),
        cluster=cluster,
        **reading,
    )
    sensor.save(output)
    if report:
        from softgauge.report import write_report

        write_report(sensor, report, title)
    if as_json:
        targets = {name: assessment.summary() for name, assessment in sensor.assessments.items()}
        print(
            json.dumps({"targets": targets, "inputs": sensor.inputs, "dropped": sensor.dropped, "notes": sensor.notes})
        )
    else:
        for assessment in sensor.assessments.values():
            summarise(assessment)
    wrote(output, report)


def summarise(found: "Assessment") -> None:
    """Print a target's verdict and the errors behind it."""
    say(f"\n{found.target}: {found.verdict}\n{found.explanation}")
    if found.comparisons:
        rows = [(c.baseline, c.rmse, f"{c.ratio:.2f} ({c.low:.2f} to {c.high:.2f})") for c in found.comparisons]
        show_table(("", "RMSE", "sensor's error over it"), [(f"sensor ({found.method})", found.rmse, ""), *rows])
        say(f"Its {found.level:.0%} interval held {found.coverage:.0%} of those results.")
