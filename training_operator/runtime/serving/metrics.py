"""Metrics live in the registry of one manager, never in prometheus-client's global one."""

from collections.abc import Sequence
from typing import Any, TypeVar, cast

from prometheus_client import CollectorRegistry
from prometheus_client.metrics import MetricWrapperBase

M = TypeVar("M", bound=MetricWrapperBase)


class Metrics:
    """Hands out metric families by name, so that several controllers can share one."""

    def __init__(self, registry: CollectorRegistry | None = None) -> None:
        self.registry = CollectorRegistry() if registry is None else registry
        self._families: dict[str, MetricWrapperBase] = {}

    def get(
        self, cls: type[M], name: str, documentation: str, labels: Sequence[str] = (), **kw: Any
    ) -> M:
        if name not in self._families:
            self._families[name] = cls(name, documentation, labels, registry=self.registry, **kw)
        return cast(M, self._families[name])
