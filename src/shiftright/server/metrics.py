"""Prometheus metrics and the request log. Neither holds anything that a client wrote."""

import logging
import time
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from shiftright.server.service import Service

log = logging.getLogger(__name__)

_SECONDS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
_POLLED = ("/health", "/metrics")
_PER_MODEL = [
    (CounterMetricFamily, "steps", "Decoding steps."),
    (CounterMetricFamily, "decoded_rows", "Tokens decoded, counting every beam."),
    (CounterMetricFamily, "computed_tokens", "Tokens through the encoder or the decoder."),
    (GaugeMetricFamily, "running_rows", "Sequences being decoded, counting every beam."),
    (GaugeMetricFamily, "cache_bytes", "Keys and values in use, as of the last step."),
    (GaugeMetricFamily, "idle_cache_bytes", "Keys and values that later requests may reuse."),
]


class _LoadCollector(Collector):
    def __init__(self, service: Service) -> None:
        self._workers = service.workers
        self._memory = service.memory
        self._models = service.registry.models

    def collect(self) -> Iterator[Metric]:
        busy, reserved = self._workers.places.used, self._memory.reserved
        yield GaugeMetricFamily("shiftright_active_requests", "Arriving, waiting or running.", busy)
        yield GaugeMetricFamily("shiftright_reserved_bytes", "Of --max-working-mib.", reserved)
        for kind, name, meaning in _PER_MODEL:
            family = kind(f"shiftright_{name}", meaning, labels=["model"])
            for label, model in self._models.items():
                family.add_metric([label], getattr(model.usage, name))
            yield family


def new_registry(service: Service) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_LoadCollector(service))
    registry.register(service.audio_seconds)
    ProcessCollector(registry=registry)
    return registry


class MetricsMiddleware:
    """Counts, times and logs requests by their route's pattern, never by their path or query."""

    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self._app = app
        self._count = Counter(
            "shiftright_requests", "Answered requests.", ["route", "status"], registry=registry
        )
        self._seconds = Histogram(
            "shiftright_request_seconds",
            "Time until the answer is complete.",
            ["route"],
            buckets=_SECONDS,
            registry=registry,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start, status = time.perf_counter(), 500

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, noting)
        finally:
            seconds = time.perf_counter() - start
            route = getattr(scope.get("route"), "path", "other")
            self._count.labels(route, status).inc()
            self._seconds.labels(route).observe(seconds)
            if route not in _POLLED:
                log.info("%s %d %.0f ms", route, status, 1000 * seconds)
