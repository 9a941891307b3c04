"""Running the service: HTTP, the links to the plant, and upkeep, until a signal stops it."""

import asyncio
import gc
import logging
import signal
import socket
import sys
from collections.abc import Callable, Coroutine
from contextlib import closing, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

import uvicorn

from softgauge import progress
from softgauge.errors import InputError
from softgauge.live.api import create_app
from softgauge.live.config import Config
from softgauge.live.guard import is_loopback
from softgauge.live.journal import StorageError
from softgauge.live.service import Service
from softgauge.live.state import Retention
from softgauge.sensor.sensor import load

log = logging.getLogger(__name__)
SHORTEST_TOKEN = 16
Task = Callable[[], Coroutine[Any, Any, None]]


def serve(
    gauge: Path,
    folder: Path,
    address: tuple[str, int],
    token: str | None,
    config: Config,
    retention: Retention,
    stale_after: timedelta | None,
) -> None:
    """The port opens only when the sensor has caught up and its kernels are warm."""
    if token is not None and (len(token) < SHORTEST_TOKEN or not token.isascii()):
        raise InputError(f"SOFTGAUGE_TOKEN must have at least {SHORTEST_TOKEN} characters, all of them ASCII.")
    if not token and not is_loopback(address[0]):
        raise InputError(f"Listening on {address[0]} needs a token. Set SOFTGAUGE_TOKEN to a long random secret.")
    if not (is_loopback(address[0]) or config.http):
        log.warning("The token will cross the network unencrypted. Give a certificate under [http] in --config.")
    with progress.task("Starting"):
        service = Service(load(gauge), folder, retention, stale_after)
    with closing(service), closing(_bound(*address)) as listener:
        web = uvicorn.Config(
            create_app(service, token),
            lifespan="off",
            ws="none",
            log_level="warning",
            proxy_headers=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=3,
            ssl_certfile=config.http.certificate if config.http else None,
            ssl_keyfile=config.http.private_key if config.http else None,
        )
        try:
            web.load()
        except OSError as error:
            raise InputError(f"Cannot use the certificate and key in [http]: {error}.") from error
        sys.setswitchinterval(0.0005)  # a replay in the background must not keep a message waiting for the interpreter
        asyncio.run(_run(service, config, uvicorn.Server(web), listener))
        with suppress(StorageError):
            service.state.checkpoint()  # only to make the next start quick


def _bound(host: str, port: int) -> socket.socket:
    try:
        family, kind, protocol, _, where = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, sys.platform != "win32")
        listener.bind(where)
    except OSError as error:
        raise InputError(f"Cannot listen on {host} port {port}: {error.strerror}. Change --host or --port.") from error
    return listener


async def open_links(service: Service, config: Config) -> list[Task]:
    """What has to keep running for the links in `config`. Only the libraries in use are imported."""
    tasks: list[Task] = []
    if config.mqtt:
        from softgauge.live.mqtt import MqttLink

        tasks.append(MqttLink(service, config.mqtt).run)
    if config.opcua or config.opcua_server:
        from softgauge.live.opcua.publisher import Publisher
        from softgauge.live.opcua.source import Source
        from softgauge.live.opcua.trust import Trust

        logging.getLogger("asyncua").setLevel(logging.CRITICAL)  # the link reports its own faults, once each
        if config.opcua:
            tasks.append(Source(service, config.opcua, await Trust.load(config.opcua)).run)
        if config.opcua_server:
            publisher = Publisher(service, config.opcua.timezone if config.opcua else None)
            await publisher.start(config.opcua_server, await Trust.load(config.opcua_server))
            tasks.append(publisher.run)
    return tasks


async def _run(service: Service, config: Config, web: uvicorn.Server, listener: socket.socket) -> None:
    links = await open_links(service, config)
    gc.freeze()  # a full collection over the libraries' objects would stall a message
    host, port = listener.getsockname()[:2]
    log.info(f"Serving at http{'s' * bool(config.http)}://{f'[{host}]' if ':' in host else host}:{port}/")
    for number in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises the signal again once it has stopped
        signal.signal(number, lambda *_: setattr(web, "should_exit", True))
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(link()) for link in links] + [group.create_task(_tend(service))]
        await web.serve([listener])
        for task in tasks:
            task.cancel()


async def _tend(service: Service) -> None:
    said = None
    while True:
        await asyncio.sleep(0.5)
        try:
            await asyncio.to_thread(service.state.tend)
        except (InputError, OSError) as error:
            if said != (said := str(error)):
                log.warning(said)
