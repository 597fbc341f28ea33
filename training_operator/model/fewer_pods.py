"""What a job needs in order to train with fewer pods than it asks for.

The pods that take part in an attempt are its *members*. Any other pod is a *spare*: it waits, and
joins at the next restart. A pod's *place* is its role with its index among that role's pods, which
its replacement has too.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from training_operator.kube import templates
from training_operator.kube.objects import Json
from training_operator.kube.templates import Env
from training_operator.model.job import JobModel, Replica, Rewrite
from training_operator.model.pods import Pod
from training_operator.model.spec import Recovery
from training_operator.schema.model import FieldError

NOT_FOR_MPI = "cannot be used with MPI, whose launcher starts the ranks on a fixed list of hosts"


class Peers(NamedTuple):
    """One pod's part in an attempt that has fewer pods than its job."""

    index: int  # type: ignore[assignment]  # hides tuple.index, which nobody needs here
    """The pod's number among those that train, from 0."""
    count: int  # type: ignore[assignment]
    """How many pods train."""
    lead: str
    """The host name of the pod whose index is 0."""


def places(model: JobModel) -> list[Replica]:
    """In the order of their ranks."""
    roles = model.agent_roles
    return [Replica(role, index) for role in roles for index in range(model.groups[role].pods)]


def place_of(model: JobModel, replica: Replica, pod: Pod) -> Replica:
    """A role that may shrink has either one pod in each replica, or one replica."""
    single = model.groups[replica.role].pods_per_replica == 1
    return replica if single else Replica(replica.role, pod.completion_index)


def rewrite(container: Json, env: Env) -> Rewrite:
    """Adds to the new variables whatever the kubelet has made from their old values."""
    variables = {each["name"]: each["value"] for each in templates.env_entries(env)}
    for each in container.get("env") or ():
        if each["name"] not in variables and _refers(each.get("value") or "", variables):
            variables[each["name"]] = each["value"]
    words = tuple(each for each in enumerate(_words(container)) if _refers(each[1], variables))
    return Rewrite(tuple(variables.items()), words)


def check_min_replicas(
    recovery: Recovery, path: str, pods: int, mains: Collection[tuple[Json, str]]
) -> Iterator[FieldError]:
    """What any kind needs. `mains` has each pod template, with the name of its main container."""
    if recovery.min_replicas is not None and recovery.min_replicas > pods:
        yield FieldError(path, f"must be at most the number of pods that train, which is {pods}")
    if not (recovery.restart_scope == "Job" and recovery.agent and recovery.agent.restart_in_place):
        message = "needs restartScope Job and the agent, which restarts the other pods in place"
        yield FieldError(path, message)
    for pod, main in mains:
        if templates.has_fatal_probe(pod, main):
            yield FieldError(path, f"needs restarts in place, which a probe of {main} rules out")


def _words(container: Json) -> list[str]:
    return [word for part in ("command", "args") for word in container.get(part) or ()]


def _refers(text: str, names: Collection[str]) -> bool:
    return any(f"$({name})" in text for name in names)
