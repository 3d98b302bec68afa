"""Counts of the service's work, for Prometheus.

The workers count in shared memory, a row each, so that any one of them can answer for all.
"""

import time
from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterator, MutableSequence
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np
from prometheus_client import CollectorRegistry, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any other address counts as "other", so that no client can add a label.
_ROUTES = "recommend why similar audience predict complete picture observe events items other"
_PLACES = {f"/{route}": place for place, route in enumerate(_ROUTES.split())}
_UNCOUNTED = ("/metrics", "/health")
_STATUSES = ("2xx", "3xx", "4xx", "5xx")
_BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, float("inf"))
# A route's numbers: one for each status and for each bound, then these.
_SECONDS, _LISTS, _FALLBACKS = range(-3, 0)
_SHAPE = len(_PLACES), len(_STATUSES) + len(_BOUNDS) + 3
NUMBERS = _SHAPE[0] * _SHAPE[1]  # of one worker


@dataclass(eq=False)
class Metrics(Collector):
    run_age: Callable[[], float]
    shared: MutableSequence[float] = field(default_factory=lambda: array("d", [0] * NUMBERS))
    worker: int = 0

    def __post_init__(self) -> None:
        self._all = np.asarray(memoryview(self.shared)).reshape(-1, *_SHAPE)  # type: ignore[arg-type]

    def count_request(self, path: str, status: int, seconds: float) -> None:
        own = self._all[self.worker, _PLACES.get(path, -1)]
        own[[status // 100 - 2, len(_STATUSES) + bisect_left(_BOUNDS, seconds)]] += 1
        own[_SECONDS] += seconds

    def count_list(self, is_fallback: bool) -> None:
        self._all[self.worker, _PLACES["/recommend"], [_LISTS, _FALLBACKS]] += 1, is_fallback

    def text(self) -> bytes:
        registry = CollectorRegistry()
        registry.register(self)
        return generate_latest(registry)

    def collect(self) -> Iterator[Metric]:
        requests = CounterMetricFamily("kgrec_requests", "Requests.", labels=["route", "status"])
        latency = HistogramMetricFamily("kgrec_request_seconds", "Latency.", labels=["route"])
        totals = self._all.sum(0).tolist()
        for route, numbers in zip(_ROUTES.split(), totals, strict=True):
            for status, count in zip(_STATUSES, numbers, strict=False):
                requests.add_metric([route, status], count)
            below = accumulate(numbers[len(_STATUSES) : _SECONDS])
            buckets = [*zip(map(floatToGoString, _BOUNDS), below, strict=True)]
            latency.add_metric([route], buckets, numbers[_SECONDS])
        lists, fallbacks = totals[_PLACES["/recommend"]][_LISTS:]
        yield from (requests, latency)
        yield CounterMetricFamily("kgrec_lists", "Lists from /recommend.", lists)
        yield CounterMetricFamily("kgrec_fallbacks", "Those with no history to go by.", fallbacks)
        yield GaugeMetricFamily(
            "kgrec_fallback_share", "Since the start.", fallbacks / (lists or 1)
        )
        yield GaugeMetricFamily("kgrec_run_age_seconds", "Since its training.", self.run_age())


class Timed:
    """Middleware. It runs on the event loop's one thread, so the counts need no lock."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in _UNCOUNTED:
            return await self._app(scope, receive, send)
        started, status = time.perf_counter(), 500

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            return await self._app(scope, receive, noting)
        finally:
            self._metrics.count_request(scope["path"], status, time.perf_counter() - started)
