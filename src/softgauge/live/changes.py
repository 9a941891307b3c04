"""Following the current estimates, for the links that publish them."""

from typing import NamedTuple

from softgauge.live.service import Service
from softgauge.live.timeline import ESTIMATE
from softgauge.sensor.health import BAD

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
        self._seen: dict[tuple[str, str], Current] = {}

    def __call__(self) -> list[Current]:
        rows = map(Current._make, self._service.timeline.rows(self._service.current(), ESTIMATE))
        seen, self._seen = self._seen, {(row.unit, row.target): row for row in rows}
        gone = [seen[key]._replace(status=BAD, reason="no longer estimated") for key in seen.keys() - self._seen.keys()]
        return gone + [row for key, row in self._seen.items() if row != seen.get(key)]
