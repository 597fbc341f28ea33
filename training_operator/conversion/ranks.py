"""PyTorchJob, JAXJob and XGBoostJob, whose pods each learn a rank from their variables.

The pods keep the variables of the old kind, so the training code need not change. Roles that are
alike become the nodes of an ML policy. A policy has one template for all its nodes, so roles that
differ become one replicated job each, with a batch Job for every pod. JobSet numbers those Jobs
across the roles, which gives the ranks.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from training_operator.backends.jobset_spec import NAME_LABEL, PREFIX
from training_operator.conversion.layout import Layout, Part, node_pod, role_path, take_command
from training_operator.conversion.references import replace_field_ref
from training_operator.frameworks.api.framework import Framework
from training_operator.frameworks.api.job import Group, Job
from training_operator.kube import templates
from training_operator.kube.objects import Json
from training_operator.model.children import REPLICA_INDEX
from training_operator.model.environment import add_variables
from training_operator.model.job import Replica
from training_operator.schema.model import FieldError
from training_operator.trainjob.api.common import NODE
from training_operator.trainjob.merge.builder import as_count, claims_devices, cpus, devices, gpus
from training_operator.trainjob.policies.base import POD_INDEX, PORT
from training_operator.trainjob.policies.torch import KEYWORDS, Torch

JOB_NAME = "TRAINJOB_NAME"
"""The variable from which host names are made, so that the runtime suits a job of any name."""

_RANKS = ("RANK", "PET_NODE_RANK", "PROCESS_ID")
_SIZES = ("WORLD_SIZE", "NUM_PROCESSES", "WORKER_ADDRS")
_ADDRESSES = (
    "MASTER_ADDR",
    "PET_MASTER_ADDR",
    "PET_RDZV_ENDPOINT",
    "COORDINATOR_ADDRESS",
    "WORKER_ADDRS",
)
_PROCESSES = "PET_NPROC_PER_NODE"
_JOB_INDEX = templates.field_ref(f"metadata.labels['{PREFIX}job-global-index']")
_INDEX_IN_ROLE = templates.field_ref(f"metadata.labels['{PREFIX}job-index']")

Variables = dict[str, Any]


@dataclass(frozen=True)
class MlPolicy:
    name: str
    node_count: str = ""
    """Its variable that holds the number of nodes, if it has one."""


POLICIES = {
    "PyTorchJob": MlPolicy("torch", "PET_NNODES"),
    "JAXJob": MlPolicy("jax", "JAX_NUM_PROCESSES"),
    "XGBoostJob": MlPolicy("xgboost"),
}


def ranked_layout(framework: Framework[Any], job: Job[Any]) -> Layout:
    groups = [group for group in job.groups.values() if group.count]
    losses = list(_pytorch_losses(framework, job))
    if reason := _why_apart(framework, job, groups):
        message = f"{reason}, so the runtime fixes the size, and spec.trainer has no effect"
        losses.append(FieldError(f"spec.{framework.replicas_field}", message))
        return _apart(framework, job, groups, losses)
    return _as_nodes(framework, job, groups, losses)


def _why_apart(framework: Framework[Any], job: Job[Any], groups: list[Group]) -> str:
    first, last = groups[0], groups[-1]
    recovery = job.spec.run_policy.recovery
    if first.template != last.template:
        return "the roles' templates differ"
    if first.restart_policy != last.restart_policy:
        return "the roles' restart policies differ"
    if first is not last and recovery and any(rule.roles for rule in recovery.failure_rules):
        return "a failure rule tells the roles apart"
    processes = _processes(framework, job, first)
    if processes not in (None, *KEYWORDS) and not (isinstance(processes, int) and processes):
        return f"the torch policy cannot give {_PROCESSES} this value"
    return ""


def _apart(
    framework: Framework[Any], job: Job[Any], groups: list[Group], losses: list[FieldError]
) -> Layout:
    hosts = {job.host(*each): f"{each.role.lower()}-{each.index}-0" for each in job.replicas()}
    parts = []
    for group in groups:
        pod, node = node_pod(framework, group)
        replace_field_ref(pod, REPLICA_INDEX, _INDEX_IN_ROLE)
        _wire(framework, job, pod, node, _variables(framework, job, group, hosts, _JOB_INDEX))
        parts.append(Part(group.role.name.lower(), [group], pod, jobs=group.count))
    return Layout(parts, lead=parts[0].name, losses=losses)


def _as_nodes(
    framework: Framework[Any], job: Job[Any], groups: list[Group], losses: list[FieldError]
) -> Layout:
    policy, first = POLICIES[framework.kind], groups[0]
    hosts = {job.host(*each): f"{NODE}-0-{rank}" for rank, each in enumerate(job.replicas())}
    env = _variables(framework, job, first, hosts, POD_INDEX)
    sizes = [name for name in _SIZES if name in env]
    follow = [name for name in sizes if policy.node_count and env[name] == job.total]
    env |= dict.fromkeys(follow, f"$({policy.node_count})")
    if fixed := [name for name in sizes if name not in follow]:
        message = f"the runtime fixes {' and '.join(fixed)}, which will not follow numNodes"
        losses.append(FieldError(f"spec.{framework.replicas_field}", message))
    if len(groups) > 1:
        message = "the TrainJob completes when every node has, and not with the Master alone"
        losses.append(FieldError(role_path(framework, first), message))

    pod, node = node_pod(framework, first)
    if len(groups) == 1:  # Behind a Master, a Worker's index is not that of its pod.
        replace_field_ref(pod, REPLICA_INDEX, POD_INDEX)
    _wire(framework, job, pod, node, env)
    trainer: Json = {"numNodes": job.total}
    settings: Json = {}
    if policy.name == "torch":
        settings = _leave_to_torch_policy(pod)
        if (processes := _processes(framework, job, first)) != "auto":
            trainer["numProcPerNode"] = processes
        losses += _torch_policy_losses(framework, first, node, processes)
    trainer |= {"image": node.pop("image")} | take_command(node)
    if node.get("resources"):
        trainer["resourcesPerNode"] = node.pop("resources")
    parts = [Part(NODE, groups, pod, trainer=True)]
    return Layout(parts, ml_policy={policy.name: settings}, trainer=trainer, losses=losses)


def _variables(
    framework: Framework[Any], job: Job[Any], group: Group, hosts: Mapping[str, str], rank: Json
) -> Variables:
    """The role's variables, with the ranks and host names of a TrainJob."""

    def renamed(found: re.Match[str]) -> str:
        return f"$({JOB_NAME})-{hosts[found[0]]}.$({JOB_NAME})" if found[0] in hosts else found[0]

    env: Variables = {JOB_NAME: templates.field_ref(f"metadata.labels['{NAME_LABEL}']")}
    for name, value in framework.env(job, Replica(group.role.name, 0)).items():
        if name in _ADDRESSES:
            value = re.sub("[^,:]+", renamed, str(value))
        env[name] = rank if name in _RANKS else value
    return env


def _wire(framework: Framework[Any], job: Job[Any], pod: Json, node: Json, env: Variables) -> None:
    reserved = [name for name in env if name == JOB_NAME or framework.reserves(job, name)]
    for container in templates.containers(pod):
        add_variables(container, templates.copy(env), reserved)
    port = framework.port
    if port and all(each.get("name") != port.name for each in node.get("ports") or ()):
        templates.append(node, "ports", {"name": port.name, "containerPort": port.number})


def _processes(framework: Framework[Any], job: Job[Any], group: Group) -> int | str | None:
    """What torchrun is told in the main container: "" if it is no plain value, None for others."""
    value = framework.env(job, Replica(group.role.name, 0)).get(_PROCESSES)
    if value is None:
        return None
    if not framework.reserves(job, _PROCESSES):
        main = templates.find_container(group.template, group.container) or {}
        own = {entry["name"]: entry.get("value") or "" for entry in main.get("env") or ()}
        value = own.get(_PROCESSES, value)
    return as_count(str(value))


def _leave_to_torch_policy(pod: Json) -> Json:
    """Removes the variables that the policy sets, and returns the policy's settings."""
    for container in templates.containers(pod):
        container["env"] = [e for e in container["env"] if e["name"] not in Torch.reserved_env]
    others = [each["name"] for each in templates.containers(pod) if each["name"] != NODE]
    targets = [{"jobName": NODE, "containerNames": others}]
    return {"envInjection": {"targets": targets}} if others else {}


def _torch_policy_losses(
    framework: Framework[Any], group: Group, node: Json, processes: int | str | None
) -> Iterator[FieldError]:
    has_devices = gpus(node) or claims_devices(node)
    if processes == "auto" and not has_devices and devices(node):
        message = f"auto now counts the container's devices, so {_PROCESSES} is {devices(node)}"
        yield FieldError("spec.nprocPerNode", message)
    elif processes == "cpu" or (processes == "auto" and not has_devices):
        yield FieldError(
            "spec.nprocPerNode",
            f"{processes} now counts the CPUs of the container and not of the machine, "
            f"so {_PROCESSES} is {cpus(node)}",
        )
    if framework.port and group.port not in (framework.port.number, PORT):
        message = f"torchrun uses port {PORT}; only MASTER_PORT stays {group.port}"
        yield FieldError(f"{role_path(framework, group)}.template", message)


def _pytorch_losses(framework: Framework[Any], job: Job[Any]) -> Iterator[FieldError]:
    elastic = getattr(job.spec, "elastic_policy", None)
    if elastic:
        yield FieldError(
            "spec.elasticPolicy",
            f"a TrainJob is not elastic: it runs {job.total} pods, has no autoscaler, and does not "
            "complete with the first worker that does",
        )
    if framework.waiters and job.total > 1 and (job.count("Master") or not elastic):
        yield FieldError(
            f"spec.{framework.replicas_field}",
            "no init container waits for the name of rank 0, so the code must retry it",
        )
