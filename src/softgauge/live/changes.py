"""Following the current estimates, for the links that publish them."""

from typing import Any, NamedTuple

from softgauge.live.service import Service
from softgauge.live.timeline import ESTIMATE

POLL_SECONDS = 0.2


class Current(NamedTuple):
    time: int
    unit: str
    target: str
    estimate: float
    low: float
    high: float
    status: str
    reason: str


class Changes:
    """Each call gives the estimates that differ from the last call's, be it only by having gone stale."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._seen: set[tuple[Any, ...]] = set()

    def __call__(self) -> list[Current]:
        rows = self._service.timeline.rows(self._service.current(), ESTIMATE)
        seen, self._seen = self._seen, set(rows)
        return [Current(*row) for row in rows if row not in seen]
