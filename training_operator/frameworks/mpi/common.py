"""The parts of MPIJob that its two transports, ssh and `kubectl exec`, share."""

import shlex
from collections.abc import Iterable, Iterator
from typing import ClassVar

from msgspec.structs import fields

from training_operator.frameworks import openmpi
from training_operator.frameworks.api.framework import Cause, Framework
from training_operator.frameworks.mpi.spec import MPIJob, MPIJobSpec
from training_operator.kube import templates
from training_operator.kube.objects import Json
from training_operator.kube.resources import (
    BATCH_JOBS,
    CONFIG_MAPS,
    ROLE_BINDINGS,
    ROLES,
    SECRETS,
    SERVICE_ACCOUNTS,
    SERVICES,
    Resource,
)
from training_operator.model.children import Child
from training_operator.model.failures import FailureReason
from training_operator.model.job import Progress
from training_operator.model.status import Failure

LAUNCHER = "Launcher"
WORKER = "Worker"

DISCOVER_HOSTS = "discover_hosts.sh"
CONFIG_VOLUME, KUBECTL_VOLUME, KEYS_VOLUME = "mpi-job-config", "mpi-job-kubectl", "ssh-auth"

# A container runtime may otherwise show every GPU of the node to a launcher that asked for none.
NO_GPUS = {"NVIDIA_VISIBLE_DEVICES": "", "NVIDIA_DRIVER_CAPABILITIES": ""}


class Transport(Framework[MPIJobSpec]):
    """The base of the two ways to run an MPIJob."""

    group = "kubeflow.org"
    kind = "MPIJob"
    replicas_field = "mpiReplicaSpecs"
    replica_services = False
    env_for_sidecars = False
    owns = (BATCH_JOBS, CONFIG_MAPS, ROLE_BINDINGS, ROLES, SECRETS, SERVICE_ACCOUNTS, SERVICES)
    managers = ("kubeflow.org/training-operator", "kubeflow.org/mpi-operator")
    records_start_events = True
    moves_gang_between_queues = True
    unused_fields: ClassVar[tuple[str, ...]] = ()
    """The spec fields that only the other transport reads."""

    def reserves(self, job: MPIJob, variable: str) -> bool:
        return variable.upper().endswith(("HOSTFILE", "HOST_FILE", "JOB_ROLE"))

    def failure_reason(self, job: MPIJob, cause: Cause, failure: Failure | None) -> str:
        evicted = cause == "ReplicaFailed" and failure and is_eviction(failure)
        return "MPIJobEvicted" if evicted else "MPIJobFailed"

    def roles_under_agent(self, job: MPIJob) -> list[str]:
        """Only the launcher, since mpirun starts the ranks and collects their output."""
        return [LAUNCHER] if LAUNCHER in job.groups else []

    def trains_through_resize(self, job: MPIJob) -> bool:
        """Elastic Horovod is given the script that lists the workers which are there."""
        return LAUNCHER in job.groups and DISCOVER_HOSTS in str(job.groups[LAUNCHER].template)

    def warnings(self, job: MPIJob) -> Iterator[str]:
        if job.spec.run_policy.services:
            yield "spec.runPolicy.services has no effect: an MPIJob has one Service at most"
        for field in fields(MPIJobSpec):
            if field.name in self.unused_fields and getattr(job.spec, field.name) != field.default:
                yield f"spec.{field.encode_name} has no effect in this version of MPIJob"


def is_eviction(failure: Failure) -> bool:
    """An evicted pod that exits with 0 has the reason TerminationByKubelet, and not Evicted."""
    return failure.reason in (FailureReason.EVICTED, FailureReason.TERMINATION_BY_KUBELET)


def child(job: MPIJob, resource: Resource, name: str, **body: object) -> Child:
    return Child(resource, name, {"metadata": {"labels": {"app": job.name}}, **body})


def config_name(job: MPIJob) -> str:
    return f"{job.name}-config"


def keys_name(job: MPIJob) -> str:
    return f"{job.name}-ssh"


def config_map(job: MPIJob, files: dict[str, str]) -> Child:
    return child(job, CONFIG_MAPS, config_name(job), data=files)


def hostfile(hosts: Iterable[str], slots: int, flavour: str) -> str:
    if flavour == "OpenMPI":
        return openmpi.hostfile(hosts, slots)
    return "".join(f"{host}:{slots}\n" for host in hosts)


def discovery_script(lines: Iterable[str]) -> str:
    """A script that prints `lines`, from which elastic Horovod learns its hosts."""
    return "#!/bin/sh\n" + "".join(f"echo {shlex.quote(line)}\n" for line in lines)


def running_workers(job: MPIJob, progress: Progress) -> list[str]:
    return sorted(job.host(WORKER, index) for index in progress.running[WORKER])


def main_container(pod: Json, name: str = "") -> Json:
    """The container called `name`, or else the first."""
    first: Json = pod["spec"]["containers"][0]
    return templates.find_container(pod, name) or first


def mount(pod: Json, name: str, path: str, container: str = "", **source: Json) -> Json:
    """Adds a volume to the pod and mounts it in the main container. Returns the mount."""
    entry = {"name": name, "mountPath": path}
    templates.append(pod["spec"], "volumes", {"name": name, **source})
    templates.append(main_container(pod, container), "volumeMounts", entry)
    return dict(entry)


def mount_config(job: MPIJob, pod: Json, *files: str, container: str = "") -> Json:
    items = [
        {"key": file, "path": file, "mode": 0o555 if file.endswith(".sh") else 0o444}
        for file in files
    ]
    source = {"name": config_name(job), "items": items}
    return mount(pod, CONFIG_VOLUME, openmpi.CONFIG_DIRECTORY, container, configMap=source)
