"""Builds RBAC rules, roles and bindings."""

from collections import defaultdict
from collections.abc import Iterable

from training_operator.kube.objects import Json
from training_operator.kube.resources import ROLES, Resource

_VERBS = ("get", "list", "watch", "create", "update", "patch", "delete")


def allow(resource: Resource, *verbs: str, subresource: str = "") -> Json:
    """An RBAC rule."""
    name = f"{resource.plural}/{subresource}" if subresource else resource.plural
    return {"apiGroups": [resource.group], "resources": [name], "verbs": list(verbs)}


def merge_rules(rules: Iterable[Json]) -> list[Json]:
    """The same permissions, each stated once, in an order that does not depend on the input's."""
    verbs: dict[tuple[str, str, tuple[str, ...]], set[str]] = defaultdict(set)
    for rule in rules:
        names = tuple(sorted(set(rule.get("resourceNames", ()))))
        for group in rule["apiGroups"]:
            for resource in rule["resources"]:
                verbs[group, resource, names].update(rule["verbs"])
    resources: dict[tuple[str, tuple[str, ...], tuple[str, ...]], list[str]] = defaultdict(list)
    for (group, resource, names), granted in sorted(verbs.items()):
        needed = granted - verbs.get((group, resource, ()), set()) if names else granted
        if needed:
            ordered = (*(verb for verb in _VERBS if verb in needed), *sorted(needed - {*_VERBS}))
            resources[group, names, ordered].append(resource)
    return [
        {"apiGroups": [group], "resources": listed}
        | ({"resourceNames": list(names)} if names else {})
        | {"verbs": list(ordered)}
        for (group, names, ordered), listed in resources.items()
    ]


def grant(name: str, rules: Iterable[Json], account: Json, namespace: str = "") -> list[Json]:
    """A role and its binding to a service account: in `namespace`, or else cluster-wide."""
    kind = "Role" if namespace else "ClusterRole"
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    head = {"apiVersion": ROLES.api_version, "kind": kind, "metadata": metadata}
    binding = {
        "kind": f"{kind}Binding",
        "roleRef": {"apiGroup": ROLES.group, "kind": kind, "name": name},
        "subjects": [{"kind": "ServiceAccount", **account}],
    }
    return [head | {"rules": merge_rules(rules)}, head | binding]
