"""Does another operator still run a kind, could it come back, and do its webhooks stand in the way?

An operator is recognised by its Deployment, so one that runs outside the cluster is not seen.
"""

import re
from collections.abc import AsyncIterator, Collection, Iterator
from dataclasses import dataclass

from training_operator.client.install.findings import Finding, Target, some
from training_operator.client.install.rights import DEPLOYMENTS
from training_operator.kube.objects import Json, mapping_at
from training_operator.kube.resources import MUTATING_WEBHOOKS, PODS, VALIDATING_WEBHOOKS

_NAME = "app.kubernetes.io/name"
_OURS = (_NAME, "training-operator")
_SELF_HEALING = {
    "argocd.argoproj.io/tracking-id": "Argo CD",
    "argocd.argoproj.io/instance": "Argo CD",
    "kustomize.toolkit.fluxcd.io/name": "Flux",
    "helm.toolkit.fluxcd.io/name": "Flux",
}
_SCHEME = re.compile(r"(?:^| )--?enable-scheme[= ](\S+)")


@dataclass(frozen=True)
class Operator:
    name: str
    kinds: tuple[str, ...]
    image: str
    """The last part of its image's name."""
    labels: tuple[tuple[str, str], ...]
    """Its pods have one of these, which helps if the image is a renamed copy."""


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
    for deployment in await target.client.list(DEPLOYMENTS):
        template = deployment["spec"]["template"]
        if (operator := _operator_of(template)) is None:
            continue
        meta = deployment["metadata"]
        # A pod that is still stopping acts on the flags that it was started with.
        pods = [template] if deployment["spec"]["replicas"] else []
        pods += await _live_pods(target, deployment)
        runs = [kind for kind in wanted if any(kind in _kinds(operator, pod) for pod in pods)]
        contested.update(runs)
        who = f"{operator.name} (Deployment {meta['namespace']}/{meta['name']})"
        if runs:
            problem = f"{who} still runs {', '.join(runs)}, and two operators would fight over them"
            yield Finding("error", problem, _how_to_stop(operator, deployment, wanted))
        marks = mapping_at(meta, "labels") | mapping_at(meta, "annotations")
        healer = next((tool for mark, tool in _SELF_HEALING.items() if mark in marks), None)
        if healer and set(wanted) & set(operator.kinds):
            yield Finding(
                "warning",
                f"{healer} manages {who}, and may undo a change that is made with kubectl",
                "Change its replicas, flags, webhooks and CRDs in Git, or suspend its sync first.",
            )
    for resource in (VALIDATING_WEBHOOKS, MUTATING_WEBHOOKS):
        for configuration in await target.client.list(resource):
            for finding in _left_over(target, resource.kind, configuration, contested):
                yield finding


def _operator_of(pod: Json) -> Operator | None:
    labels = mapping_at(pod, "metadata", "labels").items()
    if _OURS in labels:
        return None
    images = [re.split("[:@]", c["image"].rpartition("/")[2])[0] for c in pod["spec"]["containers"]]
    known = (o for o in OPERATORS if o.image in images or any(each in labels for each in o.labels))
    return next(known, None)


async def _live_pods(target: Target, deployment: Json) -> list[Json]:
    labels = mapping_at(deployment, "spec", "selector", "matchLabels")
    pods = await target.client.list(
        PODS,
        deployment["metadata"]["namespace"],
        label_selector=",".join(f"{key}={value}" for key, value in labels.items()),
        field_selector="status.phase!=Succeeded,status.phase!=Failed",
    )
    return [pod for pod in pods if _operator_of(pod)]


def _kinds(operator: Operator, pod: Json) -> list[str]:
    containers = pod["spec"]["containers"]
    words = [
        word for each in containers for key in ("command", "args") for word in each.get(key, ())
    ]
    enabled = [name.lower() for name in _SCHEME.findall(" ".join(words))]
    return [kind for kind in operator.kinds if not enabled or kind.lower() in enabled]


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
