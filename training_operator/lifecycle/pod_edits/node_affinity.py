"""Keeps a pod off the nodes that its job avoids, on top of the pod's own affinity."""

from collections.abc import Sequence

from training_operator.kube import templates
from training_operator.kube.objects import Json
from training_operator.model.status import FailedNode

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_MAX_WEIGHT = 100


def avoid_nodes(pod: Json, nodes: Sequence[FailedNode]) -> None:
    spec = pod["spec"]
    # A pod that names its node is not scheduled, and the kubelet would reject it again and again.
    if spec.get("nodeName") or not any(node.avoidance for node in nodes):
        return
    affinity = _ensure_mapping(_ensure_mapping(spec, "affinity"), "nodeAffinity")
    for node in nodes:
        # A field selector takes only one value.
        elsewhere = {"key": "metadata.name", "operator": "NotIn", "values": [node.name]}
        if node.avoidance == "Required":
            _require(_ensure_mapping(affinity, _REQUIRED), elsewhere)
        elif node.avoidance == "Preferred":
            term = {"weight": _MAX_WEIGHT, "preference": {"matchFields": [elsewhere]}}
            templates.append(affinity, _PREFERRED, term)


def shun_nodes(pod: Json, names: Sequence[str]) -> None:
    avoid_nodes(pod, [FailedNode(name, 0, "Preferred") for name in names])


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
