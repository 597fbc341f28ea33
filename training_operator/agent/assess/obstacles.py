"""Finds out that a job's agent cannot run.

The operator cannot look into an image, so it learns most of this from the first pod that fails.
"""

import re
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from training_operator.agent.inbox import Inbox
from training_operator.agent.pod_edit import map_name
from training_operator.agent.protocol import TERMINATION_PREFIX
from training_operator.model.job import JobModel
from training_operator.model.observation import Observation
from training_operator.model.pods import ContainerStatus
from training_operator.model.snapshot import Snapshot
from training_operator.model.waiting import AGENT_NEEDS, WaitingReason, shorten

# program/agent.py writes these termination messages.
_CANNOT_START, _CRASHED = "training-agent cannot start: ", "training-agent has crashed: "
# containerd and Docker end a container whose program cannot be run, and CRI-O leaves it waiting.
_NOT_STARTED = ("StartError", "ContainerCannotRun", "CreateContainerError", "RunContainerError")
_NO_PYTHON = re.compile(r"""["'`/ ]python3(?![\w./-])""")
# A python3 that never gets to the agent's code prints these. The kubelet passes them on.
_BROKEN_PYTHON = re.compile(
    r"\bpython3: .*|Unknown option: -I|Fatal Python error: (init_|Py_Initialize).*"
    r"|training-agent/agent\.py.*"
)
_KILLED = (137, 143)
_REFUSALS = (
    WaitingReason.NAME_TAKEN,
    WaitingReason.QUOTA_EXCEEDED,
    WaitingReason.ADMISSION_REFUSED,
)


class Obstacle(Struct, frozen=True):
    message: str
    in_image: bool = False
    """It is certain that no retry can help."""
    while_training: bool = False


def find_obstacle(
    model: JobModel, observation: Observation, inbox: Inbox, snapshot: Snapshot
) -> Obstacle | None:
    if model.agent is None or model.blocked_reason or not model.groups:
        return None
    found = _in_pods(model, observation, inbox)
    if observation.delegate:
        # Replacing a JobSet would delete the claims that it does not retain, and their checkpoints.
        found = (each for each in found if not each.while_training)
    if not (observation.replicas or (observation.delegate and observation.delegate.uid)):
        found = _before_pods(model, snapshot)
    return min(found, key=lambda each: (not each.in_image, each.message), default=None)


def _before_pods(model: JobModel, snapshot: Snapshot) -> Iterator[Obstacle]:
    if not model.agent_roles:
        yield Obstacle("no pod of the job is a trainer")
    for role in model.agent_roles:
        if why := model.groups[role].agent_obstacle:
            yield Obstacle(f"the main container of {role} {why}")
    error = snapshot.last_write_error
    its_files = rf"(?i)configmaps? \W?{re.escape(map_name(snapshot.job.metadata.name))}(?![\w-])"
    if error and error.reason in _REFUSALS and re.search(its_files, error.message):
        yield Obstacle(error.message)


def _in_pods(model: JobModel, observation: Observation, inbox: Inbox) -> Iterator[Obstacle]:
    for replica, observed in observation.replicas.items():
        for pod in observed.pods if replica.role in model.agent_roles else ():
            for status in pod.status.container_statuses:
                if status.name == model.groups[replica.role].main_container:
                    for found in _in_container(status, heard=pod.metadata.uid in inbox.reports):
                        message = shorten(f"pod {pod.metadata.name}: {found.message}")
                        yield replace(found, message=message)


def _in_container(status: ContainerStatus, *, heard: bool) -> Iterator[Obstacle]:
    ends = [each for each in (status.state.terminated, status.last_state.terminated) if each]
    for each in filter(None, (status.state.waiting, *ends)):
        if each.reason in _NOT_STARTED and _NO_PYTHON.search(each.message):
            yield Obstacle(f"{AGENT_NEEDS}: {each.message}", in_image=True)
        elif each.reason in _NOT_STARTED and "training-agent" in each.message:
            yield Obstacle(f"the agent's volumes cannot be mounted: {each.message}")
    for end in ends:
        if end.message.startswith(_CANNOT_START):
            yield Obstacle(
                f"{AGENT_NEEDS}: {end.message.removeprefix(_CANNOT_START)}", in_image=True
            )
        elif end.message.startswith(_CRASHED):
            yield Obstacle(end.message, while_training=True)
        elif heard or end.exit_code in (0, *_KILLED) or end.message.startswith(TERMINATION_PREFIX):
            continue
        elif words := _BROKEN_PYTHON.search(end.message):
            yield Obstacle(f"{AGENT_NEEDS}: {words[0]}")
