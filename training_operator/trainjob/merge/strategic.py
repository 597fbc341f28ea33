"""Kubernetes' strategic merge, for the part of a Job template that a TrainJob can patch."""

from collections import deque
from copy import deepcopy
from typing import Any

from training_operator.kube.objects import Json

_MERGE_KEYS = {
    "containers": "name",
    "initContainers": "name",
    "env": "name",
    "volumes": "name",
    "volumeMounts": "mountPath",
    "imagePullSecrets": "name",
    "schedulingGates": "name",
    "claims": "name",
    "resourceClaims": "name",
}
# Items of these lists have exactly one source. Merging two different sources would give an item
# with both, which the API server refuses.
_ONE_OF = {"env", "volumes", "resourceClaims"}


def overlay(target: Json, patch: Json, *, reorder: bool = False) -> None:
    """Merges a copy of `patch` into `target`. Lists without a merge key are replaced whole.

    New items go last in their list. With `reorder`, lists get the order of `kubectl patch`.
    """
    for name, value in patch.items():
        present = target.get(name)
        if isinstance(value, dict) and isinstance(present, dict):
            overlay(present, value, reorder=reorder)
        elif name in _MERGE_KEYS and isinstance(value, list) and isinstance(present, list):
            _overlay_items(name, present, value, reorder)
        else:
            target[name] = deepcopy(value)


def _overlay_items(name: str, items: list[Any], patch: list[Any], reorder: bool) -> None:
    key = _MERGE_KEYS[name]
    positions = {item.get(key): index for index, item in reversed([*enumerate(items)])}
    by_key = {item.get(key): item for item in items}
    for item in patch:
        present = by_key.get(item.get(key))
        if present is None:
            present = by_key[item.get(key)] = {}
            items.append(present)
        elif name == "env" or (name in _ONE_OF and present.keys() != item.keys()):
            present.clear()
        overlay(present, item, reorder=reorder)
    if reorder:
        items[:] = _in_patch_order(items, key, [item.get(key) for item in patch], positions)


def _in_patch_order(
    items: list[Any], key: str, patched: list[str], positions: dict[str, int]
) -> list[Any]:
    """Patched items take the patch's order. Other items stay ahead of those they preceded."""
    ranks = {name: rank for rank, name in enumerate(dict.fromkeys(patched))}
    others = deque(item for item in items if item.get(key) not in ranks)
    ordered = []
    for item in sorted((i for i in items if i.get(key) in ranks), key=lambda i: ranks[i.get(key)]):
        while others and positions[others[0].get(key)] < positions.get(item.get(key), -1):
            ordered.append(others.popleft())
        ordered.append(item)
    return [*ordered, *others]
