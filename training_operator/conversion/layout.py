"""How a job's roles become replicated jobs, and the pod edits that every kind needs."""

from dataclasses import dataclass, field
from typing import Any

from training_operator.conversion.references import follow_job_name_label, mappings_in
from training_operator.frameworks.api.framework import Framework
from training_operator.frameworks.api.job import Group
from training_operator.kube import templates
from training_operator.kube.objects import Json, value_at
from training_operator.schema.model import FieldError, InvalidJob
from training_operator.trainjob.api.common import NODE

_DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"
_APP_ARMOR = "container.apparmor.security.beta.kubernetes.io/"


@dataclass(frozen=True)
class Part:
    """One replicated job of the runtime."""

    name: str
    groups: list[Group]
    """The roles whose pods it makes."""
    pod: Json
    jobs: int = 1
    """How many batch Jobs it has."""
    trainer: bool = False
    """Whether the TrainJob's `spec.trainer` configures it."""
    after: str = ""
    """The part that must be ready first."""


@dataclass(frozen=True)
class Layout:
    parts: list[Part]
    lead: str = ""
    """The part with which the job completes. If empty, all of them must."""
    ml_policy: Json = field(default_factory=dict)
    trainer: Json = field(default_factory=dict)
    """The TrainJob's `spec.trainer`."""
    losses: list[FieldError] = field(default_factory=list)


def role_path(framework: Framework[Any], group: Group) -> str:
    return f"spec.{framework.replicas_field}[{group.key}]"


def node_pod(framework: Framework[Any], group: Group, main: str = "") -> tuple[Json, Json]:
    """A copy of the role's pod template, and its main container, which is now called `node`."""
    pod, main = templates.copy(group.template), main or group.container
    if main != NODE and any(each["name"] == NODE for each in templates.containers(pod)):
        message = f"a TrainJob calls its main container {NODE}; rename the one that has this name"
        raise InvalidJob(FieldError(f"{role_path(framework, group)}.template", message))
    node = templates.find_container(pod, main) or {}
    node["name"] = NODE
    follow_job_name_label(pod)
    # Variables and volumes can each name a container whose resources they show.
    for mapping in mappings_in(pod["spec"]):
        if value_at(mapping, "resourceFieldRef", "containerName") == main:
            mapping["resourceFieldRef"]["containerName"] = NODE
    annotations = (pod.get("metadata") or {}).get("annotations") or {}
    if annotations.get(_DEFAULT_CONTAINER) == main:
        annotations[_DEFAULT_CONTAINER] = NODE
    if _APP_ARMOR + main in annotations:
        annotations[_APP_ARMOR + NODE] = annotations.pop(_APP_ARMOR + main)
    return pod, node


def take_command(node: Json) -> Json:
    """Removes the command and arguments from a container, if `spec.trainer` has room for them."""
    given = [key for key in ("command", "args") if node.get(key)]
    return {key: node.pop(key) for key in given if len(node[key]) <= 128}
