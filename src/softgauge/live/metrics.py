"""The service's figures, for Prometheus."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily

from softgauge.live.timeline import ESTIMATE
from softgauge.sensor.health import BAD, GOOD, UNCERTAIN

if TYPE_CHECKING:
    from softgauge.live.service import Service

SEVERITY = {GOOD: 0, UNCERTAIN: 1, BAD: 2}


class Metrics:
    def __init__(self, service: "Service") -> None:
        self._service, self._registry = service, CollectorRegistry()

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"softgauge_{name}", meaning, labels, registry=self._registry)

        self._readings = counter("readings", "Rows taken in.")
        self._results = counter("results", "Lab results taken in.")
        self._estimates = counter("estimates", "Estimates given.", "status")
        self.revisions = counter("revisions", "Lab results corrected or withdrawn.")
        self.refusals = counter("refusals", "Messages refused or dropped.", "door")
        self.message_seconds = Histogram("softgauge_message_seconds", "Time per message.", registry=self._registry)
        ProcessCollector(registry=self._registry)
        self._registry.register(self)

    def count(self, readings: int, results: int, statuses: Mapping[str, int]) -> None:
        self._readings.inc(readings)
        self._results.inc(results)
        for status, count in statuses.items():
            self._estimates.labels(status).inc(count)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        service = self._service
        meanings = {
            "estimate": "The latest estimate.",
            "low": "The lower end of its interval.",
            "high": "The upper end of its interval.",
            "status": "0 is good, 1 uncertain and 2 bad.",
        }
        gauges = [GaugeMetricFamily(f"softgauge_{n}", text, labels=("unit", "target")) for n, text in meanings.items()]
        for _, unit, target, *numbers, status, _ in service.timeline.rows(service.current(), ESTIMATE):
            for gauge, value in zip(gauges, (*numbers, SEVERITY[status]), strict=True):
                gauge.add_metric((unit, target), float("nan") if value is None else value)
        links = GaugeMetricFamily("softgauge_link_up", "1 while a link to the plant works.", labels=("link",))
        for name, fault in service.links.items():
            links.add_metric((name,), fault is None)
        yield from (*gauges, links)
        yield GaugeMetricFamily("softgauge_storage_up", "1 while state can be written.", not service.state.trouble)
        yield GaugeMetricFamily("softgauge_journal_bytes", "The size of the journal.", service.journal.size)

    def text(self) -> bytes:
        return generate_latest(self._registry)
