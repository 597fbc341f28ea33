"""Caches that hold still, for a planner that cannot read the informers themselves."""

from collections import defaultdict
from functools import cached_property
from typing import Any, Generic

from training_operator.kube.objects import Key
from training_operator.model.snapshot import Cache, T
from training_operator.runtime.informer import Informers, Source


class CopiedCaches:
    """What the informers hold now for one namespace, for a planner that runs in another thread."""

    def __init__(self, informers: Informers, namespace: str) -> None:
        self._copies: dict[Source[Any], ListCache[Any]] = {}
        for informer in informers:
            objects = informer.in_namespace(
                namespace if informer.source.resource.namespaced else ""
            )
            self._copies[informer.source] = ListCache(objects, informer.available)

    def get(self, source: Source[T]) -> Cache[T]:
        return self._copies[source]


class ListCache(Generic[T]):
    """A cache of a fixed list. Its reader builds the indexes, so the event loop need not."""

    def __init__(self, objects: list[T], available: bool) -> None:
        self._objects, self.available = objects, available

    def get(self, key: Key) -> T | None:
        return self._by_key.get(key)

    def owned_by(self, uid: str) -> list[T]:
        return self._by_owner.get(uid, [])

    def in_namespace(self, namespace: str) -> list[T]:
        return [each for each in self._objects if each.metadata.namespace == namespace]

    @cached_property
    def _by_key(self) -> dict[Key, T]:
        return {each.metadata.key: each for each in self._objects}

    @cached_property
    def _by_owner(self) -> dict[str, list[T]]:
        by_owner = defaultdict(list)
        for each in self._objects:
            if owner := each.metadata.controller:
                by_owner[owner.uid].append(each)
        return by_owner
