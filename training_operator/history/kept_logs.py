"""The Secret in which a job keeps the ends of its pods' logs.

It has one key for each attempt in `status.attempts` whose log could be kept. The value is plain
text: the end of the log of the container that the attempt's `failure` names, or a hang's stacks.
Pods that still run when the job fails or is cancelled are stopped, and the first get a key each.
The Secret is created when it is first needed, and deleted with the job. Release 0.2.0 used a
ConfigMap with the same name and keys.
"""

import re
from collections.abc import Collection, Mapping

from msgspec import Struct

from training_operator.model.decision import Decision
from training_operator.model.job import JobModel
from training_operator.model.observation import Observation
from training_operator.model.pods import Pod
from training_operator.model.state import Phase
from training_operator.model.status import Failure

# Those of ten attempts and of these pods stay below the 1 MiB that a Secret can hold.
MAX_LOG_BYTES = 32 * 1024
MAX_STOPPED_PODS = 8


def logs_name(job_name: str, job_uid: str) -> str:
    """The UID keeps it apart from the user's own Secrets, and from those of a namesake."""
    return f"{job_name}-logs-{job_uid[:8]}"


def log_key(attempt: int) -> str:
    return f"attempt-{attempt}.log"


def stopped_pod_key(pod: str) -> str:
    return f"pod-{pod}.log"


def stopped_pod_logs(data: Mapping[str, str]) -> dict[str, str]:
    """Those of the Secret's logs that were kept at the job's end, by pod."""
    found = ((re.fullmatch(r"pod-(.+)\.log", key), text) for key, text in data.items())
    return {key[1]: text for key, text in found if key}


class KeepLog(Struct, frozen=True):
    """Keep the end of a container's log as that of an attempt."""

    attempt: int
    pod: str
    container: str
    attempts: Collection[int]
    """The attempts that the status lists. The logs of others are dropped."""
    previous: bool = False
    """The kubelet has restarted the container since."""
    text: str = ""
    """If set, it is kept, and the kubelet is not asked."""


def log_to_keep(
    model: JobModel, decision: Decision, observation: Observation, *, deletes: bool
) -> KeepLog | None:
    """`deletes` says that the plan deletes something, which may be the pod with the log."""
    attempts = decision.state.attempts
    known = [(each.number, each.failure) for each in decision.previous.attempts]
    failed = [(each.number, each.failure) for each in attempts if each.failure]
    new = [each for each in failed if each not in known]
    if not (new or (failed and deletes)):
        return None
    number, failure = (new or failed)[-1]
    numbers = [each.number for each in attempts]
    evidence = decision.new_evidence if new else None
    # A failure that blames no pod was still seen in one.
    name = failure.pod or (evidence.pod_name if evidence else "")
    if evidence and evidence.log:
        return KeepLog(number, name, failure.container, numbers, text=evidence.log)
    pod, main = _pod_named(model, observation, name)
    container = failure.container or main
    if pod is None or not (pod.spec.node_name and container):
        return None
    status = next((each for each in pod.status.containers if each.name == container), None)
    ended = status is not None and status.state.terminated is not None
    # An earlier manager may have stopped between storing the failure and keeping its log.
    if not (new or (ended and _is_older(pod, failure))):
        return None
    restarted = status is not None and status.restart_count > 0 and not ended
    previous = restarted and failure.exit_code is not None
    return KeepLog(number, name, container, numbers, previous=previous)


def logs_of_stopping_pods(
    model: JobModel, decision: Decision, observation: Observation
) -> dict[str, str]:
    """The pods whose logs are kept while the job's end stops them, each with its main container."""
    if not (decision.saving and (decision.state.phase is Phase.FAILED or decision.stops_all_pods)):
        return {}
    # The first ranks of the leading role print most. The shorter name has the lower index.
    found = sorted(
        ([*model.groups].index(role), len(name), name, model.groups[role].main_container)
        for (role, _), observed in observation.replicas.items()
        for name in (pod.metadata.name for pod in observed.pods if pod.status.phase == "Running")
        if role in model.groups
    )
    return {name: container for _, _, name, container in found[:MAX_STOPPED_PODS]}


def _is_older(pod: Pod, failure: Failure) -> bool:
    """Tells the pod that failed from a successor of the same name."""
    created = pod.metadata.creation_timestamp
    return created is not None and created <= failure.time


def _pod_named(model: JobModel, observation: Observation, name: str) -> tuple[Pod | None, str]:
    """The pod, and the name of its main container."""
    for replica, pod in observation.replica_pods():
        if pod.metadata.name == name:
            group = model.groups.get(replica.role)
            return pod, group.main_container if group else ""
    return None, ""
