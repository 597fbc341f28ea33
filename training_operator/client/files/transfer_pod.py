"""A short-lived pod that has a volume of a job, for times when none of the job's own pods runs.

It asks for 100m of CPU and 128Mi, and ends within two minutes of a client that was killed.
"""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Sequence

from training_operator.client.errors import TransferError, Warn
from training_operator.kube.client import Client
from training_operator.kube.errors import ApiError, Forbidden, KubeError
from training_operator.kube.exec import ExecProcess
from training_operator.kube.objects import Json, mapping_at
from training_operator.kube.resources import EVENTS, PODS

LABEL = "training.kubeflow.org/transfer"
START_SECONDS = 900
"""A node may have to be added, and then to pull an image of many gigabytes."""
QUIET_SECONDS = 5
"""A pod that takes longer to start has to say why."""
LONGEST_SECONDS = 24 * 3600
MADE_FOR_THE_JOB = {"configMap", "secret", "projected", "downwardAPI", "ephemeral"}
"""The types of volume whose files another pod cannot count on."""

_CONTAINER = "transfer"
_BUSY = "/var/run/training-transfer/busy"
# The pod ends by itself if the client is killed, so that it does not hold the claim.
_IDLE = 'trap exit TERM; sleep 120 & wait; while [ -e "$0" ]; do sleep 5 & wait; done'
_WHILE_BUSY = ': >"$0"; "$@"; status=$?; rm -f "$0"; exit $status'
_HOPELESS = (
    "ImagePullBackOff",
    "InvalidImageName",
    "ErrImageNeverPull",
    "CreateContainerConfigError",
)
_SMALL = {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"cpu": "1", "memory": "512Mi"}}


def transfer_spec(pod: Json, container: Json, mount: Json) -> Json:
    """A pod like the job's, with its image and its user, but with no devices and only this mount.

    `pod` is the spec of one of the job's pods. Its read-only volumes stay, as they may hold tools.
    """
    volumes = {volume["name"]: volume for volume in pod.get("volumes", ())}
    tools = [
        each
        for each in container.get("volumeMounts", ())
        if each.get("readOnly")
        and each["name"] != mount["name"]
        and MADE_FOR_THE_JOB.isdisjoint(volumes[each["name"]])
    ]
    scratch = {"name": _CONTAINER, "mountPath": _BUSY.rpartition("/")[0]}
    used = dict.fromkeys(each["name"] for each in (mount, *tools))
    spec = _part(pod, "serviceAccountName", "imagePullSecrets", "securityContext") | {
        "restartPolicy": "Never",
        "activeDeadlineSeconds": LONGEST_SECONDS,
        "terminationGracePeriodSeconds": 1,
        "automountServiceAccountToken": False,
        "volumes": [*(volumes[name] for name in used), {"name": _CONTAINER, "emptyDir": {}}],
        "containers": [
            _part(container, "image", "imagePullPolicy", "securityContext")
            | {
                "name": _CONTAINER,
                "command": ["sh", "-c", _IDLE, _BUSY],
                "env": [each for each in container.get("env", ()) if each["name"] == "PATH"],
                "resources": _SMALL,
                "volumeMounts": [mount, *tools, scratch],
            }
        ],
    }
    return spec | _placement(pod, on_its_node="hostPath" in volumes[mount["name"]])


def _placement(pod: Json, *, on_its_node: bool) -> Json:
    """The job's nodes are preferred: they have the image, and a new volume is made near them."""
    selector = dict(pod.get("nodeSelector") or {})
    platform = _part(selector, "kubernetes.io/arch", "kubernetes.io/os")
    required = ("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
    terms = [
        *mapping_at(pod, *required).get("nodeSelectorTerms", ()),
        *(
            {"matchExpressions": [{"key": k, "operator": "In", "values": [v]}]}
            for k, v in selector.items()
        ),
    ]
    preferred = [{"weight": 100, "preference": term} for term in terms]
    # Clusters give this toleration only to pods that ask for a GPU.
    gpu_nodes = {"key": "nvidia.com/gpu", "operator": "Exists"}
    return (_part(pod, "nodeName") if on_its_node else {}) | {
        "nodeSelector": platform,
        "tolerations": [*pod.get("tolerations", ()), gpu_nodes],
        "affinity": {
            "nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}
        },
    }


@contextlib.asynccontextmanager
async def run_in_new_pod(
    client: Client,
    namespace: str,
    spec: Json,
    command: Sequence[str],
    warn: Warn,
    *,
    stdin: bool = False,
) -> AsyncIterator[ExecProcess]:
    """The command, in a pod of `transfer_spec` that is deleted after the block."""
    labels = {LABEL: "true", "sidecar.istio.io/inject": "false"}
    metadata = {"generateName": "training-transfer-", "namespace": namespace, "labels": labels}
    try:
        created: Json = await client.create(PODS, {"metadata": metadata, "spec": spec})
    except ApiError as error:
        raise TransferError(
            f"the files need a short-lived pod, which was refused: {error}"
        ) from None
    name = created["metadata"]["name"]
    try:
        await _delete_abandoned(client, namespace, name)
        await _wait_until_running(client, namespace, name, warn)
        words = ["sh", "-c", _WHILE_BUSY, _BUSY, *command]
        async with client.exec(namespace, name, _CONTAINER, words, stdin=stdin) as process:
            yield process
    finally:
        with contextlib.suppress(KubeError):  # It then ends by itself.
            await client.delete(PODS, namespace, name)


async def _delete_abandoned(client: Client, namespace: str, own: str) -> None:
    ended = f"status.phase!=Pending,status.phase!=Running,metadata.name!={own}"
    with contextlib.suppress(ApiError):
        selectors = {"labelSelector": LABEL, "fieldSelector": ended}
        await client.request("DELETE", PODS.path(namespace), params=selectors)


async def _wait_until_running(client: Client, namespace: str, name: str, warn: Warn) -> None:
    began, said = time.monotonic(), ""
    while (status := (await client.get(PODS, namespace, name))["status"])["phase"] != "Running":
        state = mapping_at(next(iter(status.get("containerStatuses", ())), {}), "state")
        detail = state.get("waiting") or state.get("terminated") or status
        waited = time.monotonic() - began
        if status["phase"] != "Pending" or detail.get("reason") in (*_HOPELESS, "Unsupported"):
            why = detail.get("message") or detail.get("reason") or status["phase"]
            raise TransferError(f"pod {name}, which was to copy the files, cannot start: {why}")
        if waited > QUIET_SECONDS and (news := await _last_event(client, namespace, name)) != said:
            warn(f"waiting for pod {name}, which is to copy the files: {(said := news)}")
        if waited > START_SECONDS:
            raise TransferError(
                f"pod {name} did not start in {START_SECONDS // 60} minutes: {said}"
            )
        await asyncio.sleep(min(1, 0.02 + waited / 20))


async def _last_event(client: Client, namespace: str, name: str) -> str:
    try:
        selector = f"involvedObject.name={name}"
        events: list[Json] = await client.list(EVENTS, namespace, field_selector=selector)
    except Forbidden:
        events = []
    return str(events[-1].get("message")) if events else "it is Pending"


def _part(mapping: Json, *keys: str) -> Json:
    return {key: mapping[key] for key in keys if key in mapping}
