"""client-go's `rest_client_*` series."""

from collections.abc import Iterator

from prometheus_client import Counter, Histogram
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

_BUCKETS = (0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 15.0, 30.0, 60.0)
NO_ANSWER = 0
"""The status code that we record for a request that got no response."""


class RequestMetrics(Collector):
    """Belongs to no registry, so that every manager that uses the client can report it."""

    def __init__(self, host: str) -> None:
        self._host = host
        self._requests = Counter(
            "rest_client_requests_total",
            "Requests to the API server.",
            ("code", "method", "host"),
            registry=None,
        )
        self._retries = Counter(
            "rest_client_request_retries_total",
            "Requests that were sent again, by the answer that caused it.",
            ("code", "verb", "host"),
            registry=None,
        )
        self._duration = Histogram(
            "rest_client_request_duration_seconds",
            "Time until the API server had answered.",
            ("verb", "host"),
            buckets=_BUCKETS,
            registry=None,
        )
        self._throttled = Histogram(
            "rest_client_rate_limiter_duration_seconds",
            "Time spent waiting for the client-side rate limit.",
            ("verb", "host"),
            buckets=_BUCKETS,
            registry=None,
        )
        # Cached, because `labels()` costs more than the update itself.
        self._children: dict[tuple[int, str], tuple[Counter, Histogram]] = {}

    def collect(self) -> Iterator[Metric]:
        for family in (self._requests, self._retries, self._duration, self._throttled):
            yield from family.collect()

    def answered(self, code: int, method: str, seconds: float) -> None:
        children = self._children.get((code, method))
        if children is None:
            children = self._children[code, method] = (
                self._requests.labels(code or "<error>", method, self._host),
                self._duration.labels(method, self._host),
            )
        children[0].inc()
        children[1].observe(seconds)

    def retried(self, code: int, method: str) -> None:
        self._retries.labels(code or "<error>", method, self._host).inc()

    def throttled(self, method: str, seconds: float) -> None:
        self._throttled.labels(method, self._host).observe(seconds)
