import asyncio
from contextlib import ExitStack, closing, contextmanager
from types import SimpleNamespace

import httpx
import pytest
import uvicorn
from plants import cut, fleet
from serving import eventually, free_port, in_background

import softgauge
from softgauge.live.api import create_app
from softgauge.live.config import read_config
from softgauge.live.server import open_links
from softgauge.live.service import Service
from softgauge.sensor.sensor import Sensor


@pytest.fixture(scope="session")
def case(tmp_path_factory):
    """A sensor for three cells and two targets, with the 120 hours that follow its history."""
    past, (history, labs) = cut(*fleet(3, 420), 300)
    options = {"target": ["y", "z"], "unit": "unit", "reported": "reported", "method": "ridge"}
    gauge = tmp_path_factory.mktemp("case") / "plant.gauge"
    softgauge.fit(*past, **options).save(gauge)
    content = gauge.read_bytes()
    return SimpleNamespace(
        gauge=gauge, past=past, history=history, labs=labs, options=options, sensor=lambda: Sensor.from_bytes(content)
    )


@pytest.fixture
def start(case, tmp_path):
    """Start a service, in place of any that was started before."""
    with ExitStack() as stack:

        def start(sensor=None, **options):
            stack.close()
            return stack.enter_context(closing(Service(sensor or case.sensor(), tmp_path / "state", **options)))

        yield start


@pytest.fixture
def web():
    """Put a service behind a real HTTP server, and give a client for it."""
    with ExitStack() as stack:

        def web(service, token=None):
            port = free_port()
            server = uvicorn.Server(
                uvicorn.Config(create_app(service, token), port=port, lifespan="off", log_level="error")
            )
            finished = []

            async def run():
                await server.serve()
                finished.append(True)
                await asyncio.Future()

            stack.enter_context(in_background(run))
            stack.callback(eventually, lambda: finished)
            stack.callback(setattr, server, "should_exit", True)
            eventually(lambda: server.started)
            return stack.enter_context(
                httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, verify=False, timeout=30)
            )

        yield web


@pytest.fixture
def linked(tmp_path):
    """Run a service's links, as a configuration file describes them."""

    @contextmanager
    def linked(service, text):
        (tmp_path / "plant.toml").write_text(text)
        with in_background() as call:

            async def launch():
                return [
                    asyncio.create_task(link())
                    for link in await open_links(service, read_config(tmp_path / "plant.toml"))
                ]

            async def stop():
                for task in tasks:
                    assert task.cancel(), task.result()
                await asyncio.wait(tasks)

            tasks = call(launch())
            try:
                yield
            finally:
                call(stop())

    return linked
