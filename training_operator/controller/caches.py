"""The caches that a planner reads in a running operator: its manager's informers, or a copy."""

from collections import defaultdict
from functools import cached_property
from typing import Any, Generic

from training_operator.kube.objects import Key
from training_operator.model.snapshot import Cache, T
from training_operator.runtime.informer import Informer, Informers, Source


class InformerCaches:
    def __init__(self, informers: Informers) -> None:
        self._informers = informers

    def get(self, source: Source[T]) -> Cache[T]:
        return self._informers.get(source)


class CopiedCaches:
    """What the informers hold now for one namespace, for a planner that runs in another thread."""

    def __init__(self, informers: Informers, namespace: str) -> None:
        self._copies: dict[Source[Any], _Copy[Any]] = {
            informer.source: _Copy(informer, namespace) for informer in informers
        }

    def get(self, source: Source[T]) -> Cache[T]:
        return self._copies[source]


class _Copy(Generic[T]):
    """Only a list is made on the event loop. The indexes are made by the thread that reads them."""

    def __init__(self, informer: Informer[T], namespace: str) -> None:
        self.available = informer.available
        self._namespace = namespace if informer.source.resource.namespaced else ""
        self._objects = informer.in_namespace(self._namespace)

    def get(self, key: Key) -> T | None:
        return self._by_name.get(key.name) if key.namespace == self._namespace else None

    def owned_by(self, uid: str) -> list[T]:
        return self._by_owner.get(uid, [])

    def in_namespace(self, namespace: str) -> list[T]:
        return self._objects if namespace == self._namespace else []

    @cached_property
    def _by_name(self) -> dict[str, T]:
        return {each.metadata.name: each for each in self._objects}

    @cached_property
    def _by_owner(self) -> dict[str, list[T]]:
        by_owner = defaultdict(list)
        for each in self._objects:
            if owner := each.metadata.controller:
                by_owner[owner.uid].append(each)
        return by_owner
