"""The JobSet of one TrainJob while it is being put together."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from math import ceil

from training_operator.backends.jobset_spec import JobSetSpec, ReplicatedJob, pod_spec, pod_template
from training_operator.kube import templates
from training_operator.kube.objects import Json
from training_operator.kube.quantity import parse_quantity
from training_operator.kube.requests import accelerators
from training_operator.kube.templates import Env
from training_operator.model.environment import add_variables, ignored_names, referred_to
from training_operator.model.fewer_pods import Peers
from training_operator.model.spec import Recovery
from training_operator.trainjob.api.common import NODE, STEP_LABEL, TRAINER, Metadata
from training_operator.trainjob.api.job import Trainer, TrainJob
from training_operator.trainjob.api.runtime import MlPolicy, RuntimeSpec
from training_operator.trainjob.merge.legacy import PROCESSES_ANNOTATION
from training_operator.trainjob.merge.recovery import recovery_of
from training_operator.trainjob.merge.strategic import overlay

# GPUs, their MIG slices, and the other accelerators that torchrun can count.
_GPU = re.compile("gpu|/mig-|/gaudi|/ascend", re.IGNORECASE)
# Sharing plugins have resources for a part of one device, such as `gpu-memory` and `gpucores`.
_SHARE = re.compile("/.*(mem|core|ratio)", re.IGNORECASE)


@dataclass
class JobSetBuilder:
    """The Job templates in `spec` are the builder's own copies, and are edited in place."""

    job: TrainJob
    runtime: RuntimeSpec
    metadata: Metadata
    spec: JobSetSpec
    config_maps: dict[str, dict[str, str]] = field(default_factory=dict)
    """The data of ConfigMaps that the pods mount, by name."""
    ssh_secret: str = ""
    """The name of the Secret with ssh keys, if the pods mount one."""
    replaced_env: set[str] = field(default_factory=set)
    """The variables whose values, from the job or its runtime, the policy has replaced."""
    env_with_fewer_pods: Callable[[Peers], Env | None] = lambda peers: None
    """The variables that change when only some nodes train. None if the policy has none."""

    @property
    def name(self) -> str:
        return self.job.metadata.name

    @property
    def trainer(self) -> Trainer:
        return self.job.spec.trainer or Trainer()

    @property
    def ml_policy(self) -> MlPolicy:
        return self.runtime.ml_policy or MlPolicy()

    @property
    def recovery(self) -> Recovery | None:
        return recovery_of(self.job, self.runtime)

    @property
    def processes(self) -> int | str | None:
        """The TrainJob's `numProcPerNode`."""
        if self.trainer.num_proc_per_node is not None:
            return as_count(self.trainer.num_proc_per_node)
        return self.job.metadata.annotations.get(PROCESSES_ANNOTATION)

    def named(self, name: str) -> ReplicatedJob | None:
        return next((job for job in self.spec.replicated_jobs if job.name == name), None)

    def steps(self, step: str) -> list[ReplicatedJob]:
        return [job for job in self.spec.replicated_jobs if step_of(job) == step]

    def trainers(self) -> list[tuple[ReplicatedJob, Json]]:
        """The trainer jobs, each with its container `node`. A runtime normally has one."""
        return [(job, node) for job in self.steps(TRAINER) if (node := container(job, NODE))]

    def host(self, job: ReplicatedJob, job_index: int = 0, pod_index: int = 0) -> str:
        """The DNS name of a pod."""
        return self.spec.host(self.name, job.name, job_index, pod_index)

    def set_identity(self, job: ReplicatedJob, node: Json, env: Env) -> None:
        """Gives `node` the variables. Another container of its pod gets those that it refers to."""
        self.replaced_env.update(ignored_names(node, env, env))
        for each in templates.containers(pod_template(job)):
            if each is node:
                set_env(node, env)
            else:
                add_variables(each, referred_to(each, env))


def as_count(processes: int | str) -> int | str:
    """Reads `"4"` as 4, and leaves a keyword as it is."""
    is_number = isinstance(processes, str) and processes.isdecimal() and len(processes) < 10
    return int(processes) if is_number else processes


def step_of(job: ReplicatedJob) -> str:
    step: str = job.template.get("metadata", {}).get("labels", {}).get(STEP_LABEL, "")
    return step


def container(job: ReplicatedJob, name: str, among: str = "containers") -> Json | None:
    return next((each for each in pod_spec(job).get(among, ()) if each.get("name") == name), None)


def set_pod_count(job: ReplicatedJob, count: int) -> None:
    overlay(job.template, {"spec": {"parallelism": count, "completions": count}})


def set_env(target: Json, variables: Env) -> None:
    """Sets variables of a container, each to a value or to a `valueFrom` source."""
    add_variables(target, templates.copy(dict(variables)), reserved=variables)


def mount(job: ReplicatedJob, target: Json, volume: Json, path: str, **options: bool) -> None:
    overlay(pod_spec(job), {"volumes": [volume]})
    overlay(target, {"volumeMounts": [{"name": volume["name"], "mountPath": path, **options}]})


def cpus(target: Json) -> int:
    """The whole CPUs of a container, at least one."""
    return max(1, _amount(target, "cpu"))


def gpus(target: Json) -> int:
    resources = target.get("resources", {})
    names = {*resources.get("requests", ()), *resources.get("limits", ())}
    candidates = sorted((not n.lower().endswith("gpu"), n) for n in names if _GPU.search(n))
    counts = [(name, count) for _, name in candidates if (count := _amount(target, name))]
    return next((count for name, count in counts if not _SHARE.search(name)), 1 if counts else 0)


def devices(target: Json) -> int:
    """The container's GPUs, or else its other accelerators, such as TPU chips."""
    return gpus(target) or accelerators({"containers": [target]})


def claims_devices(target: Json) -> bool:
    """Whether the container has a resource claim. Only the claim's driver knows what is in it."""
    return bool(target.get("resources", {}).get("claims"))


def _amount(target: Json, resource: str) -> int:
    resources = target.get("resources", {})
    amount: Fraction = parse_quantity(resources.get("requests", {}).get(resource, 0))
    return ceil(amount or parse_quantity(resources.get("limits", {}).get(resource, 0)))
