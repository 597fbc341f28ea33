"""Pod status as a kubelet writes it."""

from collections.abc import Sequence
from datetime import UTC, datetime

from training_operator.kube.client import Client
from training_operator.kube.objects import Json
from training_operator.kube.resources import PODS

DEADLINE_EXCEEDED = {
    "reason": "DeadlineExceeded",
    "message": "Pod was active on the node longer than the specified deadline",
}


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def waiting(reason: str, message: str = "") -> Json:
    return {"waiting": {"reason": reason, "message": message}}


def running() -> Json:
    return {"running": {"startedAt": now()}}


def terminated(previous: Json, exit_code: int, reason: str = "", message: str = "") -> Json:
    """The state that follows `previous` when the container exits."""
    return {
        "terminated": {
            "exitCode": exit_code,
            "reason": reason or ("Error" if exit_code else "Completed"),
            "message": message,
            "startedAt": previous.get("running", {}).get("startedAt") or now(),
            "finishedAt": now(),
        }
    }


def container_status(container: Json, state: Json) -> Json:
    status = {"name": container["name"], "image": container.get("image", ""), "imageID": ""}
    return with_state(status | {"restartCount": 0}, state)


def with_state(status: Json, state: Json) -> Json:
    return status | {"state": state, "ready": "running" in state, "started": "running" in state}


def conditions(
    previous: Sequence[Json], phase: str, *, initialized: bool, ready: bool
) -> list[Json]:
    """The pod's conditions. Keeps those of other writers, and the times of unchanged ones."""
    merged = {condition["type"]: condition for condition in previous}
    unready = {"Succeeded": "PodCompleted", "Failed": "PodFailed"}.get(phase, "ContainersNotReady")
    for kind, true, reason in (
        ("PodScheduled", True, ""),
        ("Initialized", initialized, "ContainersNotInitialized"),
        ("ContainersReady", ready, unready),
        ("Ready", ready, unready),
    ):
        if merged.get(kind, {}).get("status") != str(true):
            merged[kind] = {"type": kind, "status": str(true), "lastTransitionTime": now()}
        merged[kind] = merged[kind] | {"reason": "" if true else reason}
    return list(merged.values())


async def bind(client: Client, pod: Json, node: str) -> None:
    """Assigns the pod to a node, as a scheduler does."""
    meta = {key: pod["metadata"][key] for key in ("namespace", "name", "uid")}
    binding = {"apiVersion": "v1", "kind": "Binding", "metadata": meta, "target": {"name": node}}
    await client.request(
        "POST", PODS.path(meta["namespace"], meta["name"], "binding"), body=binding
    )
