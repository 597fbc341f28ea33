"""The manifests under deploy/ that follow from the code: roles and webhook configurations."""

from collections.abc import Sequence

from training_operator.client.install import rbac
from training_operator.controller.job_kind import JobKind
from training_operator.kube.objects import Json
from training_operator.kube.rbac import allow, grant, merge_rules
from training_operator.kube.resources import (
    CLAIMS,
    EVENTS,
    PODS,
    PRIORITY_CLASSES,
    ROLES,
    Resource,
)
from training_operator.operator import Settings, job_kinds
from training_operator.runtime.admission.manifests import secret_rules
from training_operator.runtime.serving.authorization import ACCESS_REVIEWS, TOKEN_REVIEWS
from training_operator.runtime.serving.servers import METRICS_PATH
from training_operator.trainjob.api.common import CLUSTER_RUNTIMES
from training_operator.webhooks import manifests
from training_operator.webhooks.settings import WebhookSettings

NAME = "training-operator"
HOME = WebhookSettings.namespace
ACCOUNT = {"name": NAME, "namespace": HOME}
GANG_SCHEDULERS = ("volcano", "scheduler-plugins")
"""The roles cover each, so that turning one on takes only its flag."""

KEEP = {
    "helm.sh/resource-policy": "keep",
    "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
    "kustomize.toolkit.fluxcd.io/prune": "disabled",
}
"""Annotations that keep Helm, Argo CD and Flux from deleting an object. A CRD takes its jobs."""

PRIORITY = 1_000_000_000
"""The highest value that a PriorityClass may have, unless it is one of Kubernetes' own."""

LOCAL_QUEUES = Resource("kueue.x-k8s.io", "v1beta1", "LocalQueue", "localqueues")
_AGGREGATE = "rbac.authorization.kubeflow.org/aggregate-to-kubeflow-"
_READ = ("get", "list", "watch")


def deployment_manifests() -> dict[str, list[Json]]:
    """The objects of each file, by its path from deploy/."""
    kinds = job_kinds(Settings())
    cluster_wide = [*job_rules(), *manifests.rules(kinds)]
    return {
        "base/cluster/rbac.yaml": grant(NAME, cluster_wide, ACCOUNT),
        "base/cluster/manager.yaml": manager_prerequisites(NAME),
        "base/cluster/webhooks.yaml": manifests.configurations(kinds),
        "base/cluster/user-roles.yaml": _built_in_user_roles(kinds),
        "base/manager/rbac.yaml": grant(NAME, manager_rules(), ACCOUNT, HOME),
        "base/jobs/rbac.yaml": grant(f"{NAME}-jobs", namespaced_job_rules(), ACCOUNT, "default"),
        "overlays/namespaced/cluster/manager.yaml": manager_prerequisites(f"{NAME}-{HOME}"),
        "overlays/kubeflow/user-roles.yaml": _kubeflow_user_roles(kinds),
    }


def manager_rules() -> list[Json]:
    """The rules for the manager's own namespace."""
    return [*rbac.election_rules(), *secret_rules(WebhookSettings.secret)]


def job_rules(names: Sequence[str] = ()) -> list[Json]:
    """The rules to run the kinds with these names, or else all kinds."""
    return rbac.job_rules(_with_any_scheduler(names))


def namespaced_job_rules(names: Sequence[str] = ()) -> list[Json]:
    return rbac.namespaced_job_rules(_with_any_scheduler(names))


def _with_any_scheduler(names: Sequence[str]) -> list[JobKind]:
    settings = (Settings(kinds=names, gang_scheduler=each) for each in ("", *GANG_SCHEDULERS))
    return [kind for each in settings for kind in job_kinds(each)]


def manager_prerequisites(prefix: str) -> list[Json]:
    """The cluster-scoped objects that every manager needs, whichever jobs it runs."""
    priority = {
        "apiVersion": PRIORITY_CLASSES.api_version,
        "kind": PRIORITY_CLASSES.kind,
        "metadata": {"name": prefix},
        "value": PRIORITY,
        "preemptionPolicy": "Never",
        "description": "No job preempts the manager, and the manager preempts no job.",
    }
    reviews = [allow(TOKEN_REVIEWS, "create"), allow(ACCESS_REVIEWS, "create")]
    role, binding = grant(f"{prefix}-metrics-auth", reviews, ACCOUNT)
    reader = role | {
        "metadata": {"name": f"{prefix}-metrics-reader"},
        "rules": [{"nonResourceURLs": [METRICS_PATH], "verbs": ["get"]}],
    }
    return [priority, role, binding, reader]


def user_rules(kinds: Sequence[JobKind]) -> dict[str, list[Json]]:
    """For each of Kubernetes' roles, what it gains. `edit` and `admin` include `view`.

    None can write a job's status, which holds the operator's count of its retries.
    """
    jobs = [kind.resource for kind in kinds]
    runtimes = [each for kind in kinds for each in kind.runtime_resources if each.namespaced]
    scalable = [kind.resource for kind in kinds if _can_be_scaled(kind)]
    view = [
        *(allow(resource, *_READ) for resource in (*jobs, *runtimes)),
        *(allow(resource, "get", subresource="status") for resource in jobs),
        *(allow(resource, "get", subresource="scale") for resource in scalable),
    ]
    edit = [
        *(allow(resource, "create", "update", "patch", "delete") for resource in jobs),
        *(allow(resource, "update", "patch", subresource="scale") for resource in scalable),
    ]
    return {"view": merge_rules(view), "edit": merge_rules(edit)}


def _can_be_scaled(kind: JobKind) -> bool:
    versions = (version for crd in kind.crds() for version in crd["spec"]["versions"])
    return any("scale" in version.get("subresources", {}) for version in versions)


def _built_in_user_roles(kinds: Sequence[JobKind]) -> list[Json]:
    def role(suffix: str, rules: list[Json], labels: Json) -> Json:
        metadata = {"name": f"{NAME}-{suffix}"} | ({"labels": labels} if labels else {})
        head = {"apiVersion": ROLES.api_version, "kind": "ClusterRole"}
        return head | {"metadata": metadata, "rules": rules}

    # A RoleBinding cannot grant a cluster-scoped read, and `run` and the SDK read the runtimes.
    reader = role("view-cluster-runtimes", [allow(CLUSTER_RUNTIMES, *_READ)], {})
    binding = {
        "apiVersion": ROLES.api_version,
        "kind": "ClusterRoleBinding",
        "metadata": reader["metadata"],
        "roleRef": {"apiGroup": ROLES.group, "kind": "ClusterRole"} | reader["metadata"],
        "subjects": [{"apiGroup": ROLES.group, "kind": "Group", "name": "system:authenticated"}],
    }
    added = user_rules(kinds).items()
    aggregated = [
        role(to, rules, {f"{ROLES.group}/aggregate-to-{to}": "true"}) for to, rules in added
    ]
    return [*aggregated, reader, binding]


def _kubeflow_user_roles(kinds: Sequence[JobKind]) -> list[Json]:
    rules = user_rules(kinds)
    view = [*rules["view"], allow(LOCAL_QUEUES, "get", "list")]
    edit = [
        *view,
        *rules["edit"],
        # The SDKs follow a job through these, and make a claim for fine-tuning.
        allow(PODS, *_READ),
        allow(PODS, "get", subresource="log"),
        allow(EVENTS, *_READ),
        allow(CLAIMS, *_READ, "create", "delete"),
    ]
    admin = {"clusterRoleSelectors": [{"matchLabels": {f"{_AGGREGATE}training-admin": "true"}}]}
    return [
        _cluster_role("admin", "admin", aggregationRule=admin),
        _cluster_role("edit", "edit", "training-admin", rules=merge_rules(edit)),
        _cluster_role("view", "view", rules=merge_rules(view)),
    ]


def _cluster_role(suffix: str, *aggregated_to: str, **fields: object) -> Json:
    labels = {"app.kubernetes.io/name": NAME} | {_AGGREGATE + to: "true" for to in aggregated_to}
    metadata = {"name": f"kubeflow-training-{suffix}", "labels": labels}
    return {"apiVersion": ROLES.api_version, "kind": "ClusterRole", "metadata": metadata} | fields
