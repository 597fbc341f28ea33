"""Copies the fields that upstream's types lack to annotations, where typed clients keep them.

Kueue, MultiKueue and the SDKs decode a job into upstream's types and write all of it back, which
erases such a field. The life cycle then reads the annotation in its place.

A user removes a setting by removing both the field and its annotation. Dropping the field alone
works with a `kubectl apply` that had set it. With webhooks, it also works with a server-side apply
or `kubectl patch`, while the job still has the field.
"""

import re
from collections.abc import Sequence
from typing import Any

import msgspec

from training_operator.kube.objects import LAST_APPLIED, Json, value_at

# The field managers of `kubectl edit` and `kubectl patch`, which drop no field by accident.
_EDITORS = ("kubectl-edit", "kubectl-patch")

Changes = dict[str, str | None]
"""Annotations to set, or with None to remove."""


def annotation_of(field: str) -> str:
    """`backoffLimit` is kept in `training.kubeflow.org/backoff-limit`."""
    name = re.sub("[A-Z]", r"-\g<0>", field.rpartition(".")[2]).lower()
    return f"training.kubeflow.org/{name}"


def mirror(fields: Sequence[str], new: Json, old: Json | None, manager: str = "") -> Changes:
    """What a job's annotations need after a write by the field manager `manager`.

    Each of `fields` is a path below `spec`, such as `runPolicy.recovery`.
    """
    if value_at(new, "metadata", "deletionTimestamp"):
        return {}  # A changed annotation would be validated, and could hold up a finalizer.
    changes = {}
    for field in fields:
        name = annotation_of(field)
        wanted = _wanted(["spec", *field.split(".")], name, new, old or {}, manager)
        if wanted != _annotation(new, name):
            changes[name] = wanted
    return changes


def _wanted(path: list[str], name: str, new: Json, old: Json, manager: str) -> str | None:
    if (value := value_at(new, *path)) is not None:
        return _text(value)
    present = _annotation(new, name)
    if present != _annotation(old, name) or _is_applied(name, new, manager):
        return present  # The writer chose it.
    if _is_removed_on_purpose(path, new, old, manager):
        return None
    # A job that an earlier release stored has no copy yet.
    erased = value_at(old, *path)
    return present if erased is None else _text(erased)


def _is_removed_on_purpose(path: list[str], new: Json, old: Json, manager: str) -> bool:
    if value_at(old, *path) is not None and (manager in _EDITORS or _applies(manager, old, path)):
        return True
    before, after = _last_applied(old), _last_applied(new)
    return bool(after) and value_at(before, *path) is not None and value_at(after, *path) is None


def _is_applied(name: str, job: Json, manager: str) -> bool:
    """Whether the annotation is in the user's own manifest."""
    path = ["metadata", "annotations", name]
    return value_at(_last_applied(job), *path) is not None or _applies(manager, job, path)


def _applies(manager: str, job: Json, path: list[str]) -> bool:
    """Whether `manager` has set this field with a server-side apply."""
    return any(
        (entry.get("manager"), entry.get("operation")) == (manager, "Apply")
        and value_at(entry, "fieldsV1", *(f"f:{step}" for step in path)) is not None
        for entry in value_at(job, "metadata", "managedFields") or ()
    )


def _last_applied(job: Json) -> Any:
    """The manifest of the latest client-side `kubectl apply`."""
    try:
        return msgspec.json.decode(_annotation(job, LAST_APPLIED) or "null")
    except (msgspec.DecodeError, RecursionError):
        return None


def _annotation(job: Json, name: str) -> str | None:
    text: str | None = value_at(job, "metadata", "annotations", name)
    return text


def _text(value: object) -> str:
    if isinstance(value, str):
        return value
    return msgspec.json.encode(value, order="sorted").decode()
