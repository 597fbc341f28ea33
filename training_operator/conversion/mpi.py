"""MPIJob, in any version. A TrainJob runs Open MPI over ssh."""

from collections.abc import Iterator
from typing import Any

from training_operator.conversion.layout import Layout, Part, node_pod, role_path, take_command
from training_operator.frameworks import openmpi
from training_operator.frameworks.api.framework import Framework
from training_operator.frameworks.mpi.common import LAUNCHER, NO_GPUS, WORKER
from training_operator.frameworks.mpi.over_exec import launcher_has_gpus
from training_operator.frameworks.mpi.spec import MPIJob
from training_operator.kube.objects import Json
from training_operator.model.environment import add_variables
from training_operator.schema.model import FieldError, InvalidJob
from training_operator.trainjob.api.common import NODE
from training_operator.trainjob.policies import mpi

_ROLE = "K_MPI_JOB_ROLE"


def mpi_layout(framework: Framework[Any], job: MPIJob) -> Layout:
    spec, workers = job.spec, job.count(WORKER)
    over_ssh = spec.ssh_auth_mount_path is not None
    field, flavour = (
        ("mpiImplementation", spec.mpi_implementation)
        if over_ssh
        else ("mpiDistribution", spec.mpi_distribution)
    )
    if flavour != "OpenMPI":
        message = f"a TrainJob runs only Open MPI, so a job that uses {flavour} must stay an MPIJob"
        raise InvalidJob(FieldError(f"spec.{field}", message))
    launcher_trains = spec.run_launcher_as_worker if over_ssh else launcher_has_gpus(job)

    parts = []
    if workers:
        group = job.groups[WORKER]
        pod, node = node_pod(framework, group, "" if over_ssh else spec.main_container)
        # Over `kubectl exec` a worker with no command sleeps, whatever its arguments.
        if not node.get("command") and not (over_ssh and node.get("args")):
            node.pop("args", None)
            node["command"] = ["/usr/sbin/sshd", "-De"]
        _prepare(pod, node, {_ROLE: "worker"})
        parts.append(Part(NODE, [group], pod))

    group = job.groups[LAUNCHER]
    pod, node = node_pod(framework, group)
    _prepare(pod, node, {_ROLE: "launcher"} | ({} if launcher_trains else NO_GPUS))
    waits = workers and not (over_ssh and spec.launcher_creation_policy == "AtStartup")
    parts.append(Part(mpi.LAUNCHER, [group], pod, trainer=True, after=NODE if waits else ""))

    settings = {
        "sshAuthMountPath": spec.ssh_auth_mount_path or openmpi.ROOT_SSH_DIRECTORY,
        "runLauncherAsNode": launcher_trains,
    }
    # The runtime's own numProcPerNode would read 1 as one for each GPU.
    size = {"numNodes": max(1, workers + launcher_trains), "numProcPerNode": spec.slots_per_worker}
    return Layout(
        parts,
        lead=mpi.LAUNCHER,
        ml_policy={"mpi": settings},
        trainer=size | take_command(node),
        losses=list(_losses(framework, job, over_ssh)),
    )


def _prepare(pod: Json, node: Json, env: dict[str, str]) -> None:
    """Sets the role's variable, which the entry points of mpi-operator's images read."""
    add_variables(node, env, [_ROLE])
    spec = pod["spec"]
    if spec.get("hostNetwork") and spec.get("dnsPolicy") in (None, "ClusterFirst"):
        spec["dnsPolicy"] = "ClusterFirstWithHostNet"


def _losses(framework: Framework[Any], job: MPIJob, over_ssh: bool) -> Iterator[FieldError]:
    if not job.count(WORKER):
        return
    group = job.groups[WORKER]
    path = role_path(framework, group)
    if not over_ssh:
        yield FieldError(
            path,
            "ranks start over ssh, and not `kubectl exec`: the workers must run sshd, the "
            "launcher's ssh must accept unknown hosts, and ranks do not inherit the workers' env",
        )
    elif group.restart_policy == "Never":
        yield FieldError(path, "a worker that fails now fails the job, whatever mpirun makes of it")
