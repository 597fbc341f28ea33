"""Edits to pods and pod templates, which stay plain JSON so that unknown fields pass through."""

from collections.abc import Mapping
from typing import TypeVar

import msgspec

from training_operator.kube.objects import Json

T = TypeVar("T")

Env = Mapping[str, str | float | Json | None]
"""Environment variables by name: text, a number, a boolean, a `valueFrom` source, or None for none.
"""


def copy(value: T) -> T:
    """A deep copy of plain JSON, many times quicker than the standard library's."""
    copied: T = msgspec.json.decode(msgspec.json.encode(value))
    return copied


def field_ref(path: str) -> Json:
    """The value of a variable that takes a field of its own pod, such as `status.podIP`."""
    return {"fieldRef": {"fieldPath": path}}


def env_entries(env: Env) -> list[Json]:
    return [_env_entry(name, value) for name, value in env.items() if value is not None]


def _env_entry(name: str, value: object) -> Json:
    match value:
        case str():
            return {"name": name, "value": value}
        case bool():
            return {"name": name, "value": "true" if value else "false"}
        case int() | float():
            return {"name": name, "value": str(value)}
        case dict():
            return {"name": name, "valueFrom": value}
    raise TypeError(f"env() gives {name} a {type(value).__name__}; turn it into text")


def append(parent: Json, key: str, *items: Json) -> None:
    """Adds `items` to the list under `key`, which may be missing or null."""
    if items:
        parent[key] = [*(parent.get(key) or ()), *items]


def upsert(parent: Json, key: str, item: Json, by: str = "name") -> None:
    """Puts `item` in the list under `key`: in place of the entry with the same `by`, or last."""
    items = parent.get(key) or []
    if any(entry.get(by) == item[by] for entry in items):
        parent[key] = [item if entry.get(by) == item[by] else entry for entry in items]
    else:
        parent[key] = [*items, item]


def mark(pod: Json, part: str, values: Mapping[str, str]) -> None:
    """Sets `labels` or `annotations`."""
    metadata = pod["metadata"] = pod.get("metadata") or {}
    metadata[part] = {**(metadata.get(part) or {}), **values}


def find_container(pod: Json, name: str | None) -> Json | None:
    """The container called `name`. Without a name, the first."""
    containers: list[Json] = (pod.get("spec") or {}).get("containers") or []
    return next((c for c in containers if name is None or c.get("name") == name), None)


def containers(pod: Json) -> list[Json]:
    """The init containers, and then the others."""
    spec = pod.get("spec") or {}
    return [*(spec.get("initContainers") or ()), *(spec.get("containers") or ())]


def has_fatal_probe(template: Json, container: str) -> bool:
    """Whether the container has a probe whose failure makes the kubelet kill it."""
    found = find_container(template, container) or {}
    return bool(found.get("livenessProbe") or found.get("startupProbe"))
