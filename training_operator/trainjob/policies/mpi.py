"""MPI: ssh keys for the replicated jobs `launcher` and `node`, and a host file for the launcher."""

import re
from collections.abc import Iterator

import msgspec

from training_operator.backends.jobset_spec import (
    Network,
    ReplicatedJob,
    SuccessPolicy,
    pod_count,
    pod_spec,
    pod_template,
)
from training_operator.frameworks import openmpi
from training_operator.kube import templates
from training_operator.kube.objects import Json
from training_operator.schema.model import FieldError
from training_operator.trainjob.api.common import NODE, TRAINER
from training_operator.trainjob.api.runtime import MpiPolicy
from training_operator.trainjob.merge.builder import (
    JobSetBuilder,
    container,
    devices,
    mount,
    set_env,
    set_pod_count,
)
from training_operator.trainjob.policies.base import PROCESSES_PATH, Policy

LAUNCHER = "launcher"
HOSTFILE_VOLUME, KEYS_VOLUME, EXPORTS_VOLUME = "mpi-hostfile", "mpi-ssh-auth", "mpi-exports"
_EXPORTS = "training.kubeflow.org/mpi-exports"
# The API server refuses a larger ConfigMap.
_MAX_HOSTFILE_BYTES = 2**20
# Only such names are exported, since Open MPI's lists give other characters a meaning.
_VARIABLE_NAME = re.compile("[A-Za-z_][A-Za-z0-9_]*")


class Mpi(Policy):
    # Open MPI 5's variables are not reserved, since jobs written for Trainer have to set them.
    reserved_env = tuple(name for name in openmpi.ssh_env(slots=1) if name.startswith("OMPI_"))

    def __init__(self, settings: MpiPolicy) -> None:
        self.settings = settings

    def size(self, builder: JobSetBuilder, nodes: int | None) -> None:
        workers, launcher = builder.named(NODE), builder.named(LAUNCHER)
        if workers is None or (nodes is None and pod_count(workers) > 1):
            return  # The runtime sizes its workers itself.
        launcher_trains = launcher is not None and self.settings.run_launcher_as_node
        set_pod_count(workers, (nodes or 1) - launcher_trains)
        # A Job with no pods stays in the JobSet, because Kueue expects it. It completes at once,
        # so under the success policy Any only the launcher may count.
        success = builder.spec.success_policy
        if not pod_count(workers) and success and success.operator == "Any":
            success = SuccessPolicy(operator="Any", target_replicated_jobs=[LAUNCHER])
            builder.spec = msgspec.structs.replace(builder.spec, success_policy=success)

    def targets(self, builder: JobSetBuilder, field: str) -> list[ReplicatedJob]:
        trainers = {job.name for job in builder.steps(TRAINER)}
        hosts = {job.name for job in self._host_jobs(builder)}
        if field in ("command", "args"):
            # The workers go on running sshd.
            names = trainers - {NODE} if LAUNCHER in trainers else trainers
        elif field == "image":
            names = trainers | {LAUNCHER, NODE} if trainers & {LAUNCHER, NODE} else trainers
        elif field == "env":
            names = trainers | {LAUNCHER, NODE}
        else:
            # A launcher that runs no rank would hold a node's devices for nothing.
            names = hosts | (trainers - {LAUNCHER}) if hosts else trainers
        return [job for job in builder.spec.replicated_jobs if job.name in names]

    def check(self, builder: JobSetBuilder) -> Iterator[FieldError]:
        if isinstance(builder.processes, str):
            yield FieldError(PROCESSES_PATH, "must be a number for MPI")
            return
        several = (builder.trainer.num_nodes or builder.ml_policy.num_nodes or 1) > 1
        if (
            several
            and self.settings.run_launcher_as_node
            and len(self._mpi_containers(builder)) < 2
        ):
            yield FieldError(
                "spec.trainer.numNodes",
                f"several nodes need a runtime with the replicated jobs {LAUNCHER} and {NODE},"
                f" each with a container {NODE}",
            )
        size = sum(
            job.replicas
            * pod_count(job)
            * len(openmpi.hostfile([builder.host(job, job.replicas, pod_count(job))], slots=100))
            for job in self._host_jobs(builder)
        )
        if size > _MAX_HOSTFILE_BYTES:
            yield FieldError(
                "spec.trainer.numNodes",
                "the host file would exceed 1 MiB: use fewer nodes or a shorter name",
            )

    def wire(self, builder: JobSetBuilder) -> None:
        slots, hostfile = self._slots(builder), hostfile_name(builder.name)
        builder.ssh_secret = keys_name(builder.name)
        hosts = (
            builder.host(job, job_index, pod_index)
            for job in self._host_jobs(builder)
            for job_index in range(job.replicas)
            for pod_index in range(pod_count(job))
        )
        builder.config_maps[hostfile] = {openmpi.HOSTFILE: openmpi.hostfile(hosts, slots)}
        exported = [] if self._lists_own_exports(builder) else _exported(builder.trainer.env)
        directory = self.settings.ssh_auth_mount_path
        for job, node in self._mpi_containers(builder):
            mode = openmpi.private_key_mode(pod_template(job), node, directory)
            mount(job, node, _keys_volume(builder.ssh_secret, mode), directory)
            openmpi.keep_key_private(pod_template(job), node, KEYS_VOLUME)
            if exported:
                _mount_exports(job, node, exported)
            if job.name == LAUNCHER:
                mount(job, node, _hostfile_volume(hostfile), openmpi.CONFIG_DIRECTORY)
                env = openmpi.ssh_env(slots, bool(pod_spec(job).get("hostNetwork")))
                env |= openmpi.exports_env(exported) if exported else {}
                self._wire_launcher(builder, job, node, env)

    def _lists_own_exports(self, builder: JobSetBuilder) -> bool:
        """Open MPI 4 refuses our list beside this setting, whether a variable or an option."""
        containers = [node for _, node in self._mpi_containers(builder)]
        return b"mca_base_env_list" in msgspec.json.encode([builder.trainer.env, containers])

    def _wire_launcher(
        self, builder: JobSetBuilder, job: ReplicatedJob, node: Json, env: dict[str, str]
    ) -> None:
        given = {entry.get("name") for entry in node.get("env", ())} - {*self.reserved_env}
        set_env(node, {name: value for name, value in env.items() if name not in given})
        self._wait_for_names(builder, job, node)

    def _wait_for_names(self, builder: JobSetBuilder, launcher: ReplicatedJob, node: Json) -> None:
        """Makes the launcher wait for the hosts' DNS names, unless they need it to run first."""
        workers, network = builder.named(NODE), builder.spec.network or Network()
        unordered = False
        if workers and pod_count(workers):
            if _starts_after(builder, workers, launcher):
                return
            unordered = not _starts_after(builder, launcher, workers)
        named_early = False not in (
            network.enable_dns_hostnames,
            network.publish_not_ready_addresses,
        )
        if unordered or (self.settings.run_launcher_as_node and named_early):
            entry = {"name": HOSTFILE_VOLUME, "mountPath": openmpi.CONFIG_DIRECTORY}
            skip = "" if named_early else builder.host(launcher)
            openmpi.wait_for_workers(pod_template(launcher), node, entry, skip)

    def _mpi_containers(self, builder: JobSetBuilder) -> list[tuple[ReplicatedJob, Json]]:
        jobs = (job for job in builder.spec.replicated_jobs if job.name in (LAUNCHER, NODE))
        return [(job, node) for job in jobs if (node := container(job, NODE))]

    def _host_jobs(self, builder: JobSetBuilder) -> list[ReplicatedJob]:
        names = (LAUNCHER, NODE) if self.settings.run_launcher_as_node else (NODE,)
        return [job for job in builder.spec.replicated_jobs if job.name in names]

    def _slots(self, builder: JobSetBuilder) -> int:
        if isinstance(builder.processes, int):
            return builder.processes
        if self.settings.num_proc_per_node != 1:
            return self.settings.num_proc_per_node
        nodes = (container(job, NODE) for job in self._host_jobs(builder))
        return max(1, min((devices(node) for node in nodes if node), default=1))


def hostfile_name(job: str) -> str:
    return f"{job}-mpi-hostfile"


def keys_name(job: str) -> str:
    return f"{job}-mpi-ssh-auth"


def _starts_after(builder: JobSetBuilder, job: ReplicatedJob, other: ReplicatedJob) -> bool:
    return any(each.name == other.name for each in builder.spec.prerequisites(job))


def _exported(env: list[Json]) -> list[str]:
    """The variables that every rank gets from the launcher: those that are alike in every pod."""
    names: list[str] = []
    per_pod: list[str] = []
    for entry in env:
        name, source = entry.get("name", ""), entry.get("valueFrom") or {}
        derived = any(f"$({other})" in entry.get("value", "") for other in per_pod)
        if derived or source.keys() & {"fieldRef", "resourceFieldRef"}:
            per_pod.append(name)
        elif _VARIABLE_NAME.fullmatch(name):
            names.append(name)
    return names


def _mount_exports(job: ReplicatedJob, node: Json, names: list[str]) -> None:
    """The file comes from an annotation, as a job that is taken over keeps its ConfigMaps."""
    templates.mark(pod_template(job), "annotations", {_EXPORTS: openmpi.exports_file(names)})
    item = {"path": openmpi.EXPORTS, **templates.field_ref(f"metadata.annotations['{_EXPORTS}']")}
    volume = {"name": EXPORTS_VOLUME, "downwardAPI": {"items": [item]}}
    mount(job, node, volume, openmpi.EXPORTS_DIRECTORY)


def _keys_volume(secret: str, private_mode: int) -> Json:
    items = [
        {"key": key, "path": path, "mode": private_mode if key == openmpi.PRIVATE_KEY else 0o644}
        for path, key in openmpi.SSH_FILES.items()
    ]
    source = {"secretName": secret, "defaultMode": 0o400, "items": items}
    return {"name": KEYS_VOLUME, "secret": source}


def _hostfile_volume(config_map: str) -> Json:
    items = [{"key": openmpi.HOSTFILE, "path": openmpi.HOSTFILE, "mode": 0o444}]
    return {"name": HOSTFILE_VOLUME, "configMap": {"name": config_map, "items": items}}
