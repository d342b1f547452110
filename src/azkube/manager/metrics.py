"""A manager's Prometheus metrics. No label names a cluster, so a fleet's size adds no series."""

from collections import Counter as Tally
from collections.abc import Iterator, Sized
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from azkube.api.errors import TransientError
from azkube.runtime.controller import Done, Waiting
from azkube.runtime.runner import Runner
from azkube.runtime.step import Result

_SECONDS = (0.01, 0.1, 0.5, 2, 10, 60, 300, 1800)
_THROTTLED = 429


class Metrics(Collector):
    def __init__(self) -> None:
        self._runner: Runner | None = None
        self._clusters: Sized = ()
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        registry.register(self)

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(f"azkube_{name}", text, labels, registry=registry)

        def histogram(name: str, text: str, label: str) -> Histogram:
            return Histogram(f"azkube_{name}", text, [label], registry=registry, buckets=_SECONDS)

        self._reconciles = counter("reconciles", "Reconciles that ended.", "kind", "result")
        self._reconcile_time = histogram("reconcile_seconds", "Length of a reconcile.", "kind")
        self._calls = counter("azure_requests", "Requests to Azure.", "method", "status")
        self._call_time = histogram("azure_request_seconds", "Wait for Azure's answer.", "method")
        self._throttled = counter("azure_throttled", "Requests that Azure answered with 429.")
        self._paced = counter("azure_paced_seconds", "Time waited to keep within Azure's limits.")

    @contextmanager
    def leading(self, runner: Runner, clusters: Sized) -> Iterator[None]:
        self._runner, self._clusters = runner, clusters
        try:
            yield
        finally:
            self._runner, self._clusters = None, ()

    def reconciled(self, kind: str, result: Result, seconds: float) -> None:
        self._reconciles.labels(kind, _word(result)).inc()
        self._reconcile_time.labels(kind).observe(seconds)

    def answered(self, method: str, status: int | None, seconds: float) -> None:
        self._calls.labels(method, str(status or "none")).inc()
        self._call_time.labels(method).observe(seconds)
        self._throttled.inc(status == _THROTTLED)

    def paced(self, seconds: float) -> None:
        self._paced.inc(seconds)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        is_leading = self._runner is not None
        yield GaugeMetricFamily("azkube_leader", "1 while this replica reconciles.", is_leading)
        yield GaugeMetricFamily("azkube_clusters", "Clusters it reconciles.", len(self._clusters))
        queue = GaugeMetricFamily(
            "azkube_queue_objects", "Objects by where they stand.", labels=["kind", "state"]
        )
        states = Tally(
            (kind, "running" if is_running or result is None else _word(result))
            for kind, is_running, result in (self._runner.queue() if self._runner else ())
        )
        for labels, count in sorted(states.items()):
            queue.add_metric(labels, count)
        yield queue


def _word(result: Result) -> str:
    match result:
        case Done():
            return "done"
        case Waiting():
            return "waiting"
        case TransientError():
            return "retrying"
    return "failed"
