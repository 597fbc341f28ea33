"""Predicates: functions that say which changes are worth a sync."""

import logging
from collections.abc import Callable
from typing import Any, TypeAlias

from training_operator.kube.objects import FullMeta, Object
from training_operator.runtime.informer import Change
from training_operator.runtime.informer.store import T

log = logging.getLogger(__name__)

Predicate: TypeAlias = Callable[[Change[T]], bool]
"""Says whether a change is worth a sync. If it raises, the error is logged and the change passes.

The built-in ones pass every add and delete. Combine them with `or` and `and` in a lambda.
"""


def field_changed(read: Callable[[T], object]) -> Predicate[T]:
    """A predicate that passes an update only if `read` gives another value for the new state."""
    return lambda change: (
        change.old is None or change.new is None or read(change.old) != read(change.new)
    )


def generation_changed(change: Change[Any]) -> bool:
    """Passes a change to the spec and the start of a deletion. Needs `FullMeta`."""
    return field_changed(lambda obj: _full_meta(obj).generation)(change)


def labels_changed(change: Change[Any]) -> bool:
    """Passes a change to the labels. Needs `FullMeta`."""
    return field_changed(lambda obj: _full_meta(obj).labels)(change)


def annotations_changed(change: Change[Any]) -> bool:
    """Passes a change to the annotations. Needs `FullMeta`."""
    return field_changed(lambda obj: _full_meta(obj).annotations)(change)


def _full_meta(obj: Object) -> FullMeta:
    if not isinstance(obj.metadata, FullMeta):
        raise TypeError(f"this predicate needs `metadata: FullMeta` in {type(obj).__name__}")
    return obj.metadata


def passes(predicate: Predicate[T] | None, change: Change[T]) -> bool:
    """A predicate that raises passes the change: a spare sync is better than a lost one."""
    try:
        return predicate is None or predicate(change)
    except Exception:
        log.exception("a predicate failed on %s", change.object.metadata.key)
        return True
