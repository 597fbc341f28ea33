"""Does another operator still run a kind, could it come back, and do its webhooks stand in the way?

An operator is recognised by its Deployment, so one that runs outside the cluster is not seen.
A second manager of this operator counts too, if it runs the same kinds in the same namespaces.
"""

import re
from collections.abc import AsyncIterator, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from training_operator.client.install.findings import Finding, Target
from training_operator.client.install.flags import enabled_kinds, manager_scope
from training_operator.client.install.rights import DEPLOYMENTS
from training_operator.kube.objects import Json, mapping_at
from training_operator.kube.resources import MUTATING_WEBHOOKS, PODS, VALIDATING_WEBHOOKS
from training_operator.model.waiting import some

_NAME = "app.kubernetes.io/name"
_MANAGER = "training-operator"
"""The overlays and the chart give this name to the manager's Deployment and to its container."""
_SELF_HEALING = {
    "argocd.argoproj.io/tracking-id": "Argo CD",
    "argocd.argoproj.io/instance": "Argo CD",
    "kustomize.toolkit.fluxcd.io/name": "Flux",
    "helm.toolkit.fluxcd.io/name": "Flux",
}


@dataclass(frozen=True)
class Operator:
    name: str
    kinds: tuple[str, ...]
    image: str
    """The last part of its image's name."""
    labels: tuple[tuple[str, str], ...]
    """Its pods have one of these, which helps if the image is a renamed copy."""


@dataclass(frozen=True)
class Overlap:
    """The jobs that two managers of this operator would both run."""

    kinds: Sequence[str]
    namespaces: Sequence[str]
    """Empty means all."""


OPERATORS = (
    Operator(
        "training-operator",
        ("PyTorchJob", "TFJob", "XGBoostJob", "PaddleJob", "JAXJob", "MPIJob"),
        "training-operator",
        (("control-plane", "kubeflow-training-operator"),),
    ),
    Operator("mpi-operator", ("MPIJob",), "mpi-operator", (("app", "mpi-operator"),)),
    Operator(
        "Trainer",
        ("TrainJob",),
        "trainer-controller-manager",
        ((_NAME, "trainer"), (_NAME, "kubeflow-trainer")),
    ),
)


async def check_operators(target: Target) -> AsyncIterator[Finding]:
    wanted = [kind.resource.kind for kind in target.kinds]
    contested: set[str] = set()
    deployments = await target.client.list(DEPLOYMENTS)
    for deployment in deployments:
        if (operator := _operator_of(deployment["spec"]["template"])) is None:
            continue
        meta = deployment["metadata"]
        pods = [pod for pod in await _pods(target, deployment) if _operator_of(pod)]
        runs = [kind for kind in wanted if any(kind in _kinds(operator, pod) for pod in pods)]
        contested.update(runs)
        who = f"{operator.name} (Deployment {meta['namespace']}/{meta['name']})"
        if runs:
            problem = f"{who} still runs {', '.join(runs)}, and two operators would fight over them"
            yield Finding("error", problem, _how_to_stop(operator, deployment, wanted))
        if set(wanted) & set(operator.kinds) and (healed := _self_healing(deployment, who)):
            yield healed
    for deployment in _other_managers(target, deployments):
        pods = [pod for pod in await _pods(target, deployment) if _is_ours(pod)]
        if shared := [each for pod in pods if (each := _overlap(target, deployment, pod))]:
            contested.update(kind for each in shared for kind in each.kinds)
            for finding in _second_manager(target, deployment, shared[0]):
                yield finding
    for resource in (VALIDATING_WEBHOOKS, MUTATING_WEBHOOKS):
        for configuration in await target.client.list(resource):
            for finding in _left_over(target, resource.kind, configuration, contested):
                yield finding


def _is_ours(pod: Json) -> bool:
    return mapping_at(pod, "metadata", "labels").get(_NAME) == _MANAGER


def _operator_of(pod: Json) -> Operator | None:
    if _is_ours(pod):
        return None
    labels = mapping_at(pod, "metadata", "labels").items()
    images = [re.split("[:@]", c["image"].rpartition("/")[2])[0] for c in pod["spec"]["containers"]]
    known = (o for o in OPERATORS if o.image in images or any(each in labels for each in o.labels))
    return next(known, None)


async def _pods(target: Target, deployment: Json) -> list[Json]:
    """The template, unless the Deployment is scaled to 0, and then the pods that have not ended.

    A pod that is still stopping acts on the flags that it was started with.
    """
    labels = mapping_at(deployment, "spec", "selector", "matchLabels")
    pods = await target.client.list(
        PODS,
        deployment["metadata"]["namespace"],
        label_selector=",".join(f"{key}={value}" for key, value in labels.items()),
        field_selector="status.phase!=Succeeded,status.phase!=Failed",
    )
    return [deployment["spec"]["template"], *pods] if deployment["spec"]["replicas"] else pods


def _kinds(operator: Operator, pod: Json) -> list[str]:
    return enabled_kinds(pod["spec"]["containers"], operator.kinds)


def _self_healing(deployment: Json, who: str) -> Finding | None:
    meta = deployment["metadata"]
    marks = mapping_at(meta, "labels") | mapping_at(meta, "annotations")
    healer = next((tool for mark, tool in _SELF_HEALING.items() if mark in marks), None)
    if healer is None:
        return None
    return Finding(
        "warning",
        f"{healer} manages {who}, and may undo a change that is made with kubectl",
        "Change its replicas, flags, webhooks and CRDs in Git, or suspend its sync first.",
    )


def _other_managers(target: Target, deployments: Iterable[Json]) -> list[Json]:
    """This operator's Deployments, except the one that the install would update."""
    ours = [each for each in deployments if _is_ours(each["spec"]["template"])]
    here = [each for each in ours if each["metadata"]["namespace"] == target.namespace]
    # An overlay may have renamed it, so any name will do if none has the usual one.
    own = min(here, key=lambda each: each["metadata"]["name"] != _MANAGER, default=None)
    return [each for each in ours if each is not own]


def _overlap(target: Target, deployment: Json, pod: Json) -> Overlap | None:
    containers = pod["spec"]["containers"]
    containers = [each for each in containers if each["name"] == _MANAGER] or containers
    namespace, wanted = deployment["metadata"]["namespace"], target.job_namespaces
    kinds, watched = manager_scope(containers, namespace, (k.resource.kind for k in target.kinds))
    if not (watched and wanted):
        return Overlap(kinds, watched or wanted) if kinds else None
    both = [name for name in watched if name in wanted]
    return Overlap(kinds, both) if kinds and both else None


def _second_manager(target: Target, deployment: Json, shared: Overlap) -> Iterator[Finding]:
    namespace, name = deployment["metadata"]["namespace"], deployment["metadata"]["name"]
    who = f"another manager of this operator (Deployment {namespace}/{name})"
    remedy = "Wait until its old pods have gone."
    if deployment["spec"]["replicas"] and _overlap(
        target, deployment, deployment["spec"]["template"]
    ):
        # An uninstall would also delete the cluster's roles and webhooks, which both may share.
        remedy = (
            "If the two are to run different jobs, name this one's with --kind or --job-namespace. "
            f"Otherwise stop it: kubectl -n {namespace} scale deployment/{name} --replicas=0"
        )
        if namespace != target.namespace:
            remedy = f"If that is the manager to check, pass -n {namespace}. {remedy}"
    where = some(shared.namespaces) or "all namespaces"
    problem = f"{who} runs {some(shared.kinds)} in {where}, and a job must have only one manager"
    yield Finding("error", problem, remedy)
    if healed := _self_healing(deployment, who):
        yield healed


def _how_to_stop(operator: Operator, deployment: Json, wanted: Collection[str]) -> str:
    meta, configured = deployment["metadata"], _kinds(operator, deployment["spec"]["template"])
    kept = [kind for kind in configured if kind not in wanted]
    if not deployment["spec"]["replicas"] or kept == configured:
        return "Wait until its old pods have gone."
    if kept:
        flags = " ".join(f"--enable-scheme={kind.lower()}" for kind in kept)
        return f"Leave it only the other kinds, with the flags {flags}"
    return f"Stop it: kubectl -n {meta['namespace']} scale deployment/{meta['name']} --replicas=0"


def _left_over(
    target: Target, kind: str, configuration: Json, contested: Collection[str]
) -> Iterator[Finding]:
    """The other operators' webhooks have the names of ours, and call another Service."""
    names = {
        resource.kind.lower(): each.resource.kind
        for each in target.kinds
        for resource in (each.resource, *each.runtime_resources)
    }
    found: dict[str, str] = {}
    for webhook in configuration.get("webhooks") or ():
        ours = re.fullmatch(
            r"\w+\.(\w+)\.(?:training-operator|trainer)\.kubeflow\.org", webhook["name"]
        )
        service = mapping_at(webhook, "clientConfig", "service")
        # On a Kubeflow platform, Trainer runs in the manager's namespace.
        elsewhere = service and (
            service["namespace"] != target.namespace or "trainer" in service["name"]
        )
        if ours and ours[1] in names and elsewhere and webhook["failurePolicy"] == "Fail":
            found[webhook["name"]] = names[ours[1]]
    if not found:
        return
    name, kinds = configuration["metadata"]["name"], dict.fromkeys(found.values())
    if len(found) == len(configuration["webhooks"]):
        remedy = f"kubectl delete {kind.lower()} {name}"
    else:
        entries = ",".join(f'{{"name":"{each}","$patch":"delete"}}' for each in found)
        remedy = f"""kubectl patch {kind.lower()} {name} -p '{{"webhooks":[{entries}]}}'"""
    yield Finding(
        "warning" if all(each in contested for each in kinds) else "error",
        f"{kind} {name} sends {some(kinds)} to another operator, so no such job can be created or "
        "edited unless that one serves it",
        f"Remove its entries: {remedy}",
    )
