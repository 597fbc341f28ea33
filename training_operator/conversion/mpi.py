"""MPIJob, in any version. A TrainJob runs Open MPI over ssh."""

from collections.abc import Iterator
from typing import Any

from training_operator.conversion import references
from training_operator.conversion.layout import Layout, Part, node_pod, role_path, take_command
from training_operator.frameworks import openmpi
from training_operator.frameworks.api.framework import Framework
from training_operator.frameworks.mpi import common
from training_operator.frameworks.mpi.common import LAUNCHER, NO_GPUS, WORKER
from training_operator.frameworks.mpi.over_exec import KUBEXEC_PATH, launcher_has_gpus
from training_operator.frameworks.mpi.spec import MPIJob
from training_operator.frameworks.openmpi import HOSTFILE
from training_operator.kube import templates
from training_operator.kube.objects import Json
from training_operator.model.children import REPLICA_INDEX
from training_operator.model.environment import add_variables, referred_to
from training_operator.model.job import Replica
from training_operator.schema.model import FieldError, InvalidJob
from training_operator.trainjob.api.common import NODE
from training_operator.trainjob.policies import mpi
from training_operator.trainjob.policies.base import POD_INDEX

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
        if not (over_ssh and launcher_trains):  # Such a launcher takes the index 0.
            references.replace_field_ref(pod, REPLICA_INDEX, POD_INDEX)
        _prepare(pod, node, {_ROLE: "worker"})
        parts.append(Part(NODE, [group], pod))

    group = job.groups[LAUNCHER]
    pod, node = node_pod(framework, group)
    _prepare(pod, node, {_ROLE: "launcher"} | ({} if launcher_trains else NO_GPUS))
    waits = workers and not (over_ssh and spec.launcher_creation_policy == "AtStartup")
    parts.append(Part(mpi.LAUNCHER, [group], pod, trainer=True, after=NODE if waits else ""))
    losses = [loss for part in parts for loss in _follow_references(framework, job, part, over_ssh)]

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
        losses=[*_losses(framework, job, over_ssh), *losses],
    )


def _prepare(pod: Json, node: Json, env: dict[str, str]) -> None:
    """Sets the role's variable, which the entry points of mpi-operator's images read."""
    add_variables(node, env, [_ROLE])
    spec = pod["spec"]
    if spec.get("hostNetwork") and spec.get("dnsPolicy") in (None, "ClusterFirst"):
        spec["dnsPolicy"] = "ClusterFirstWithHostNet"


def _follow_references(
    framework: Framework[Any], job: MPIJob, part: Part, over_ssh: bool
) -> Iterator[FieldError]:
    """Makes the pod refer to a TrainJob's objects and variables, and yields what has none."""
    (group,), pod = part.groups, part.pod
    path, hostfile = f"{role_path(framework, group)}.template", mpi.hostfile_name(job.name)
    gone = [*references.rename_config_map(pod, common.config_name(job), hostfile, [HOSTFILE])]
    gone += _follow_mounts(part, hostfile)
    if over_ssh:
        references.rename_secret(pod, common.keys_name(job), mpi.keys_name(job.name))
    if gone:
        yield FieldError(
            path, f"uses {', '.join(dict.fromkeys(gone))}, which a TrainJob does not have"
        )

    env = dict(framework.env(job, Replica(group.role.name, 0)))
    env |= {name: "ssh" for name, value in env.items() if value == KUBEXEC_PATH}
    for container in templates.containers(pod):
        add_variables(container, referred_to(container, env))

    # Over `kubectl exec`, the operator creates the launcher's account, whatever its name.
    account = "" if over_ssh else pod["spec"].get("serviceAccountName")
    if account == job.host(LAUNCHER):
        del pod["spec"]["serviceAccountName"]
    elif part.name == mpi.LAUNCHER and account not in (None, "", "default"):
        yield FieldError(path, f"the service account {account} must exist: a TrainJob creates none")


def _follow_mounts(part: Part, hostfile: str) -> Iterator[str]:
    """For the volumes that the operator added. Yields the files that are no longer in them."""
    spec = part.pod["spec"]
    own = {volume["name"] for volume in spec.get("volumes") or ()}
    for container in templates.containers(part.pod):
        for mount in [
            each for each in container.get("volumeMounts") or () if each["name"] not in own
        ]:
            name, file = mount["name"], mount.get("subPath")
            if name == common.KEYS_VOLUME:
                mount["name"] = mpi.KEYS_VOLUME
            elif name == common.KUBECTL_VOLUME:
                templates.upsert(spec, "volumes", {"name": name, "emptyDir": {}})
                yield "kubectl"
            elif file and file != HOSTFILE:
                # The kubelet would mount an empty directory in the file's place.
                container["volumeMounts"].remove(mount)
                yield file
            elif part.name == mpi.LAUNCHER:
                mount["name"] = mpi.HOSTFILE_VOLUME
            else:  # A TrainJob's workers get no such volume.
                templates.upsert(spec, "volumes", {"name": name, "configMap": {"name": hostfile}})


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
