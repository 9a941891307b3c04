"""The HTTP interface. Each endpoint's docstring is its entry in the OpenAPI description."""

from collections.abc import Callable
from datetime import datetime
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal

import polars as pl
from fastapi import APIRouter, Depends, FastAPI, Header, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, BeforeValidator, FiniteFloat
from starlette.background import BackgroundTask
from starlette.requests import ClientDisconnect

from softgauge.errors import InputError
from softgauge.live import history
from softgauge.live.guard import Guard
from softgauge.live.journal import StorageError
from softgauge.live.messages import TooLarge
from softgauge.live.monitor import Monitor
from softgauge.live.service import Receipt, Service
from softgauge.report import page
from softgauge.sensor.sensor import Sensor

_ASSETS = {
    "/": ("live.html", "text/html"),
    "/live.js": ("live.js", "text/javascript"),
    "/live.css": ("live.css", "text/css"),
    "/page.css": ("page.css", "text/css"),
    "/plotly.min.js": ("plotly.min.js", "text/javascript"),
}
_ROWS = {"type": "array", "items": {"type": "object"}}
_TAKES_ROWS = {"requestBody": {"required": True, "content": {"application/json": {"schema": _ROWS}}}}
_TAKES_FILE = {"requestBody": {"required": True, "content": {"application/octet-stream": {}}}}


async def _service(request: Request) -> Service:
    return request.app.state.service


async def _body(request: Request) -> bytes:
    return await request.body()


def _row_number(time: Any) -> Any:
    return int(time) if isinstance(time, str) and time.isdecimal() else time


Live = Annotated[Service, Depends(_service)]
Body = Annotated[bytes, Depends(_body)]
Time = Annotated[int | datetime, BeforeValidator(_row_number)]


class Estimate(BaseModel):
    """A row of `estimates.csv`. A single plant's has no unit."""

    time: str | int
    unit: str | None = None
    target: str
    estimate: float | None
    low: float | None
    high: float | None
    status: Literal["good", "uncertain", "bad"]
    reason: str


class Entry(BaseModel, coerce_numbers_to_str=True):
    """One lab result. `time` is when the sample was taken."""

    time: Time
    unit: str | None = None
    target: str
    value: FiniteFloat


routes = APIRouter()


def _table(service: Service, frame: pl.DataFrame) -> Response:
    return Response(service.timeline.json(frame), media_type="application/json")


@routes.post("/readings", response_model=list[Estimate], openapi_extra=_TAKES_ROWS)
def post_readings(service: Live, body: Body, idempotency_key: Annotated[str, Header()] = "") -> Response:
    """Estimate for a list of rows with the history's columns. A repeated row gets the answer first given."""
    return _table(service, service.post_readings(body, idempotency_key))


@routes.post("/labs", openapi_extra=_TAKES_ROWS)
def post_labs(service: Live, body: Body) -> Receipt:
    """Hand in a list of rows with the lab sheet's columns. A new value for the same times is a correction."""
    return service.post_labs(body)


@routes.get("/estimates", response_model=list[Estimate])
def current_estimates(service: Live) -> Response:
    """The latest estimate of each unit and target. It turns uncertain, then bad, while no readings arrive."""
    return _table(service, service.current())


@routes.get("/health")
async def health(service: Live) -> JSONResponse:
    """Ready, or 503 while the state cannot be written. Also tells which links to the plant are up."""
    links = {name: "down" if fault else "up" for name, fault in service.links.items()}
    ready = not service.state.trouble
    return JSONResponse(
        {"status": "ready" if ready else "recovering", "ready": ready, "links": links}, 200 if ready else 503
    )


@routes.get("/results")
def list_results(service: Live, target: str, unit: str = "") -> Response:
    """The newest results of one unit and target."""
    return _table(service, history.recent_results(service, unit, target))


@routes.put("/results")
def enter_result(service: Live, entry: Entry) -> Receipt:
    """Enter one result, known from now on. It replaces any other for its sample."""
    return service.enter(entry.time, entry.unit, entry.target, entry.value)


@routes.delete("/results")
def withdraw_result(service: Live, time: Time, target: str, unit: str = "", value: float | None = None) -> Receipt:
    """Withdraw a sample's results, or the one with this value. The sensor carries on as if they had never come."""
    return service.withdraw(time, unit, target, value)


@routes.delete("/readings", status_code=204)
def withdraw_readings(service: Live, after: Time) -> None:
    """Set aside all readings later than a time, as when a clock ran ahead."""
    service.withdraw_readings(service.timeline.tick(after))


@routes.get("/trend")
def trend(service: Live, target: str, unit: str = "", steps: Annotated[int, Query(ge=1, le=10**9)] = 400) -> Response:
    """A Plotly figure of one unit's estimates and results over its last `steps` typical rows."""
    return JSONResponse(history.trend(service, unit, target, steps))


@routes.get("/sensor")
def describe_sensor(service: Live) -> dict[str, Any]:
    """The sensor in service: its targets, verdicts, inputs and units."""
    return service.state.describe()


@routes.put("/sensor", openapi_extra=_TAKES_FILE)
def swap_sensor(service: Live, body: Body) -> dict[str, Any]:
    """Swap in the .gauge file in the body. It catches up from the journal before it takes over."""
    service.state.swap(Sensor.from_bytes(body))
    return service.state.describe()


@routes.post("/sensor/rollback")
def roll_back_sensor(service: Live) -> dict[str, Any]:
    """Put the former sensor back in service. It catches up on what it missed."""
    service.state.roll_back()
    return service.state.describe()


@routes.get("/export/{table}.parquet", response_class=FileResponse)
def export(service: Live, table: Literal["readings", "results"], since: Time | None = None) -> Response:
    """The retained readings, or results, as a file that `softgauge fit` reads."""
    write = history.export_readings if table == "readings" else history.export_results
    folder = TemporaryDirectory()
    path = write(service, Path(folder.name), None if since is None else service.timeline.tick(since))
    return FileResponse(path, filename=path.name, background=BackgroundTask(folder.cleanup))


@routes.get("/metrics", response_class=Response)
def metrics(service: Live) -> Response:
    """Estimates, counts and timings for Prometheus."""
    return Response(generate_latest(Monitor(service)), media_type=CONTENT_TYPE_LATEST)


@routes.get("/docs", include_in_schema=False)
def docs(request: Request) -> Response:
    """FastAPI's own page needs the internet, which a plant's network lacks."""
    rows = [
        (f"{method.upper()} {path}", ", ".join(p["name"] for p in entry.get("parameters", ())), entry["description"])
        for path, methods in request.app.openapi()["paths"].items()
        for method, entry in methods.items()
    ]
    blocks: list[Any] = [page.Table(("Request", "Parameters", "What it does"), rows)]
    return HTMLResponse(page.Page("HTTP interface", blocks, "The OpenAPI description is at /openapi.json.").html())


def _asset(name: str, kind: str) -> Callable[[Request], Response]:
    @cache
    def content() -> str:
        return (
            (files(__package__) / "assets" / name).read_text("utf-8") if name.startswith("live") else page.asset(name)
        )

    return lambda request: Response(content(), media_type=kind)


async def _refuse(request: Request, error: Exception) -> Response:
    request.app.state.service.metrics.refusals.labels("http").inc()
    if isinstance(error, RequestValidationError):
        return JSONResponse({"detail": "; ".join(f"{_where(e)}: {e['msg']}" for e in error.errors()[-3:])}, 422)
    status = 507 if isinstance(error, StorageError) else 413 if isinstance(error, TooLarge) else 422
    return JSONResponse({"detail": str(error)[:2000]}, status)


def _where(error: dict[str, Any]) -> str:
    return str(error["loc"][:2][-1])


def create_app(service: Service, token: str | None = None) -> FastAPI:
    app = FastAPI(title="Softgauge", version=version("softgauge"), docs_url=None, redoc_url=None)
    app.state.service = service
    app.include_router(routes)
    for path, asset in _ASSETS.items():
        app.add_route(path, _asset(*asset), include_in_schema=False)
    for kind in (InputError, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, _refuse)
    app.add_middleware(Guard, token=token, public={*_ASSETS, "/health", "/docs", "/openapi.json"})
    return app
