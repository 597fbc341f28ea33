"""Keeps a pod off the nodes that its job avoids, on top of the pod's own affinity."""

from collections.abc import Sequence

from training_operator.kube import templates
from training_operator.kube.objects import Json
from training_operator.model.status import FailedNode

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_MAX_WEIGHT = 100


def avoid_nodes(pod: Json, nodes: Sequence[FailedNode]) -> None:
    for node in nodes:
        if node.avoidance == "Preferred":
            shun_nodes(pod, [node.name])
        elif node.avoidance == "Required" and _is_scheduled(pod):
            _require(_ensure_mapping(_node_affinity(pod), _REQUIRED), _other_than(node.name))


def shun_nodes(pod: Json, names: Sequence[str]) -> None:
    """One term holds them all. With a term for each, a node would lose only a part of its score."""
    if names and _is_scheduled(pod):
        term = {"weight": _MAX_WEIGHT, "preference": {"matchFields": [*map(_other_than, names)]}}
        templates.append(_node_affinity(pod), _PREFERRED, term)


def _is_scheduled(pod: Json) -> bool:
    """A pod that names its node is not, and the kubelet would reject it again and again."""
    return not pod["spec"].get("nodeName")


def _node_affinity(pod: Json) -> Json:
    return _ensure_mapping(_ensure_mapping(pod["spec"], "affinity"), "nodeAffinity")


def _other_than(name: str) -> Json:
    """A field selector takes only one value."""
    return {"key": "metadata.name", "operator": "NotIn", "values": [name]}


def _require(selector: Json, field: Json) -> None:
    """Adds the field to every term, since terms are ORed. An empty term must still match none."""
    if not selector.get("nodeSelectorTerms"):
        selector["nodeSelectorTerms"] = [{"matchFields": [field]}]
        return
    for term in selector["nodeSelectorTerms"]:
        if any(term.values()):
            templates.append(term, "matchFields", field)


def _ensure_mapping(parent: Json, key: str) -> Json:
    child: Json = parent.get(key) or {}
    parent[key] = child
    return child
