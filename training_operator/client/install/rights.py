"""May the user install the manager, and may the manager run its kinds? The API server is asked."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Iterator

from training_operator.client.install import rbac
from training_operator.client.install.findings import Finding, Target
from training_operator.kube.objects import Json
from training_operator.kube.rbac import allow, merge_rules
from training_operator.kube.resources import (
    CRDS,
    MUTATING_WEBHOOKS,
    ROLE_BINDINGS,
    ROLES,
    VALIDATING_WEBHOOKS,
    Resource,
)
from training_operator.model.waiting import some

DEPLOYMENTS = Resource("apps", "v1", "Deployment", "deployments")
_CLUSTER_ROLES = Resource(ROLES.group, "v1", "ClusterRole", "clusterroles", False)
_CLUSTER_BINDINGS = Resource(ROLES.group, "v1", "ClusterRoleBinding", "clusterrolebindings", False)
_GROUP = "authorization.k8s.io"
_REVIEWS = Resource(_GROUP, "v1", "SubjectAccessReview", "subjectaccessreviews", False)
_OWN_REVIEWS = Resource(_GROUP, "v1", "SelfSubjectAccessReview", "selfsubjectaccessreviews", False)


async def check_rights(target: Target) -> AsyncIterator[Finding]:
    if denied := await _denied(target, _OWN_REVIEWS, {}, _to_install(target)):
        yield Finding(
            "warning",
            f"you may not {some(denied)}, which the install takes",
            "Have an administrator of the cluster install the operator.",
        )
    namespace, account = target.namespace, target.service_account
    groups = ["system:serviceaccounts", f"system:serviceaccounts:{namespace}"]
    subject = {
        "user": f"system:serviceaccount:{namespace}:{account}",
        "groups": [*groups, "system:authenticated"],
    }
    if denied := await _denied(target, _REVIEWS, subject, _to_run(target)):
        yield Finding(
            "warning",
            f"the service account {namespace}/{account} may not {some(denied)}",
            "The overlays and the chart grant these. For an install of your own, apply what "
            "`training-operator crds --no-crds --rbac` prints.",
        )


def _to_install(target: Target) -> Iterator[Json]:
    for namespace in (target.namespace, *target.job_namespaces):
        rules = (allow(each, "create", "patch") for each in (ROLES, ROLE_BINDINGS))
        yield from _requests(rules, namespace)
    yield from _requests([allow(DEPLOYMENTS, "create", "patch")], target.namespace)
    if not target.job_namespaces:
        shared = (CRDS, _CLUSTER_ROLES, _CLUSTER_BINDINGS, MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS)
        yield from _requests((allow(each, "create", "patch") for each in shared), "")


def _to_run(target: Target) -> Iterator[Json]:
    rules = rbac.job_rules(target.kinds)
    if target.job_namespaces:  # Such a manager does without what is cluster-scoped.
        rules = rbac.namespaced_job_rules(target.kinds)
    for namespace in target.job_namespaces or [""]:
        yield from _requests(rules, namespace)
    yield from _requests(rbac.election_rules(), target.namespace)


def _requests(rules: Iterable[Json], namespace: str) -> Iterator[Json]:
    for rule in merge_rules(rules):
        for name in rule["resources"]:
            resource, _, subresource = name.partition("/")
            where = {"group": rule["apiGroups"][0], "namespace": namespace, "resource": resource}
            for verb in rule["verbs"]:
                yield where | {"subresource": subresource, "verb": verb}


async def _denied(
    target: Target, reviews: Resource, subject: Json, requests: Iterable[Json]
) -> list[str]:
    """A review is a POST, but nothing is stored."""

    async def denial(request: Json) -> str:
        spec = subject | {"resourceAttributes": request}
        review: Json = await target.client.create(reviews, {"metadata": {}, "spec": spec})
        if review["status"]["allowed"]:
            return ""
        name = ".".join(filter(None, (request["resource"], request["group"])))
        name = "/".join(filter(None, (name, request["subresource"])))
        where = f" in {request['namespace']}" if request["namespace"] else ""
        return f"{request['verb']} {name}{where}"

    first, *others = requests
    # If reviews are forbidden, one request is enough to learn it.
    answers = [await denial(first), *await asyncio.gather(*map(denial, others))]
    return list(filter(None, answers))
