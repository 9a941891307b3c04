import os
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from softgauge.cli import options
from softgauge.errors import InputError


def serve(
    gauge: options.Gauge,
    state: Annotated[Path, typer.Option(metavar="DIR", help="The folder in which the service keeps its state.")],
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any free port.")] = 8000,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any but a loopback address needs a token in SOFTGAUGE_TOKEN.")
    ] = "127.0.0.1",
    config: Annotated[Path | None, typer.Option(metavar="FILE", help="A TOML file of OPC UA and MQTT links.")] = None,
    keep: Annotated[
        str, typer.Option(metavar="SPAN", help="How long readings are kept and results can be undone.")
    ] = "365d",
    keep_gb: Annotated[float, typer.Option(metavar="GB", min=0.001, help="Prune sooner, to keep to this size.")] = 4,
    stale_after: Annotated[
        str | None, typer.Option(metavar="SPAN", help="Silence that makes estimates uncertain. Default: three rows.")
    ] = None,
) -> None:
    """Run a sensor live: over HTTP, OPC UA and MQTT, with a page for operators."""
    if not all(map(find_spec, ("fastapi", "uvicorn", "prometheus_client", "asyncua", "paho"))):
        raise InputError("serve needs the live extra. In Softgauge's source folder, run: pip install '.[live]'")
    from softgauge.live import server
    from softgauge.live.config import Config, positive_span, read_config
    from softgauge.live.state import Retention

    server.serve(
        gauge,
        state,
        (host, port),
        os.environ.get("SOFTGAUGE_TOKEN") or None,
        read_config(config) if config else Config(),
        Retention(positive_span(keep), int(keep_gb * 1e9)),
        positive_span(stale_after) if stale_after else None,
    )
