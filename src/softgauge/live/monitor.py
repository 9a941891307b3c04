"""The service as Prometheus sees it: its counts, and how it stands now."""

from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client.core import GaugeMetricFamily, Metric

from softgauge.live.service import Service
from softgauge.live.timeline import ESTIMATE
from softgauge.sensor.health import BAD, GOOD, UNCERTAIN

SEVERITY = {GOOD: 0, UNCERTAIN: 1, BAD: 2}


@dataclass(frozen=True)
class Monitor:
    """A Prometheus collector."""

    service: Service

    def collect(self) -> Iterator[Metric]:
        service = self.service
        yield from service.metrics.registry.collect()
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
