"""The permissions that a manager needs, as RBAC objects."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from training_operator.controller.job_kind import JobKind, allow
from training_operator.history.devices import RESOURCE_CLAIMS
from training_operator.kube.objects import Json
from training_operator.kube.resources import EVENTS, LEASES, NODES, ROLES

_VERBS = ("get", "list", "watch", "create", "update", "patch", "delete")


def job_rules(kinds: Iterable[JobKind]) -> list[Json]:
    """The rules needed to run these kinds, in every namespace that the manager watches."""
    shared = [allow(EVENTS, "create", "patch"), allow(NODES, "list", "watch")]
    shared.append(allow(RESOURCE_CLAIMS, "list", "watch"))
    return [*shared, *(rule for kind in kinds for rule in kind.rules())]


def namespaced_job_rules(kinds: Sequence[JobKind]) -> list[Json]:
    """A Role may name a cluster-scoped resource, but grants nothing by it."""
    resources = {NODES, *(each.source.resource for kind in kinds for each in kind.references)}
    cluster_scoped = {resource.plural for resource in resources if not resource.namespaced}
    return [rule for rule in job_rules(kinds) if cluster_scoped.isdisjoint(rule["resources"])]


def election_rules() -> list[Json]:
    """The rules needed for leader election, in the manager's own namespace."""
    return [allow(LEASES, "get", "create", "update")]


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
