"""The permissions that a manager needs, as RBAC objects."""

from collections.abc import Iterable, Sequence

from training_operator.controller.job_kind import JobKind
from training_operator.history.devices import RESOURCE_CLAIMS
from training_operator.kube.objects import Json
from training_operator.kube.rbac import allow
from training_operator.kube.resources import EVENTS, LEASES, NODES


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
