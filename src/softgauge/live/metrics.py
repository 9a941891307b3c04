"""What the service counts."""

from collections.abc import Mapping

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"softgauge_{name}", meaning, labels, registry=self.registry)

        self._readings = counter("readings", "Rows taken in.")
        self._results = counter("results", "Lab results taken in.")
        self._estimates = counter("estimates", "Estimates given.", "status")
        self.revisions = counter("revisions", "Lab results corrected or withdrawn.")
        self.refusals = counter("refusals", "Messages refused or dropped.", "door")
        self.message_seconds = Histogram("softgauge_message_seconds", "Time per message.", registry=self.registry)
        ProcessCollector(registry=self.registry)

    def count(self, readings: int, results: int, statuses: Mapping[str, int]) -> None:
        self._readings.inc(readings)
        self._results.inc(results)
        for status, count in statuses.items():
            self._estimates.labels(status).inc(count)
