"""The cache behind an informer: objects by key, and indexes over them. It does no I/O.

Guarantees:
- Indexes change in the same step as the objects, forget old values and keep no empty bucket.
- A lookup costs as much as its answer, whatever the size of the cache.
- Answers are fresh lists, safe to hold across an `await`.

Not guaranteed: any order. The objects themselves are shared and must not be changed.
"""

import logging
from collections.abc import Callable, Hashable, Iterable
from typing import Generic, TypeVar

from training_operator.kube.objects import Key, Object

log = logging.getLogger(__name__)

T = TypeVar("T", bound=Object)

OWNER_INDEX = "owner"

# Each is one value, though it can be iterated over.
_SINGLE_VALUES = (str, bytes, Key)


def _controller_uid(obj: Object) -> tuple[str, ...]:
    owner = obj.metadata.controller
    return (owner.uid,) if owner else ()


class _Index(Generic[T]):
    def __init__(self, keys: Callable[[T], Iterable[Hashable]]) -> None:
        self._keys = keys
        # Buckets are keyed by the UID, a string the object holds anyway.
        self.buckets: dict[Hashable, dict[str, T]] = {}

    def add(self, obj: T) -> None:
        for value in self._values(obj):
            self.buckets.setdefault(value, {})[obj.metadata.uid] = obj

    def remove(self, obj: T) -> None:
        for value in self._values(obj):
            bucket = self.buckets[value]
            del bucket[obj.metadata.uid]
            if not bucket:
                del self.buckets[value]

    def _values(self, obj: T) -> set[Hashable]:
        try:
            values = self._keys(obj)
            if isinstance(values, _SINGLE_VALUES):
                kind = type(values).__name__
                raise TypeError(f"an index function returns a list of values, not one {kind}")
            return set(values)
        except Exception:
            log.exception("cannot index %s", obj.metadata.key)
            return set()


class Store(Generic[T]):
    def __init__(self) -> None:
        self._namespaces: dict[str, dict[str, T]] = {}
        self._indexes: dict[str, _Index[T]] = {OWNER_INDEX: _Index(_controller_uid)}

    def __len__(self) -> int:
        return sum(map(len, self._namespaces.values()))

    def count_in(self, namespace: str) -> int:
        return len(self._namespaces.get(namespace, ()))

    def get(self, key: Key) -> T | None:
        return self.find(*key)

    def find(self, namespace: str, name: str) -> T | None:
        objects = self._namespaces.get(namespace)
        return objects.get(name) if objects else None

    def all(self) -> list[T]:
        return [obj for objects in self._namespaces.values() for obj in objects.values()]

    def in_namespace(self, namespace: str) -> list[T]:
        return list(self._namespaces.get(namespace, {}).values())

    def by_index(self, name: str, value: Hashable) -> list[T]:
        if name not in self._indexes:
            raise KeyError(f"there is no index {name!r}: call add_index first")
        return list(self._indexes[name].buckets.get(value, {}).values())

    def add_index(self, name: str, keys: Callable[[T], Iterable[Hashable]]) -> None:
        """Index objects by a pure function. The first index of a name stays."""
        if name not in self._indexes:
            index = self._indexes[name] = _Index(keys)
            for obj in self.all():
                index.add(obj)

    def put(self, obj: T) -> T | None:
        """Store an object and return the one it replaces."""
        objects = self._namespaces.setdefault(obj.metadata.namespace, {})
        old = objects.get(obj.metadata.name)
        objects[obj.metadata.name] = obj
        for index in self._indexes.values():
            if old is not None:
                index.remove(old)
            index.add(obj)
        return old

    def remove(self, key: Key) -> T | None:
        old = self.get(key)
        if old is not None:
            objects = self._namespaces[key.namespace]
            del objects[key.name]
            if not objects:
                del self._namespaces[key.namespace]
            for index in self._indexes.values():
                index.remove(old)
        return old
