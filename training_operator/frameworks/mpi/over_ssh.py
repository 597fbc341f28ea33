"""MPIJob v2beta1: the workers run sshd, and the launcher is a batch Job."""

from collections.abc import Iterator

from msgspec.structs import replace

from training_operator.frameworks import openmpi
from training_operator.frameworks.api.framework import Cause, ManagerSettings
from training_operator.frameworks.api.job import Role
from training_operator.frameworks.api.spec import SchedulingPolicy
from training_operator.frameworks.api.validation import check_host_names
from training_operator.frameworks.mpi import common
from training_operator.frameworks.mpi.common import DISCOVER_HOSTS, LAUNCHER, WORKER, child
from training_operator.frameworks.mpi.spec import MPIJob
from training_operator.frameworks.openmpi import HOSTFILE, HOSTFILE_PATH, SSH_ARGUMENTS
from training_operator.kube.objects import Json
from training_operator.kube.resources import SECRETS, SERVICES
from training_operator.kube.templates import Env
from training_operator.model.children import (
    JOB_NAME,
    JOB_ROLE,
    OPERATOR_NAME,
    REPLICA_INDEX,
    REPLICA_TYPE,
    Child,
)
from training_operator.model.job import Progress, Replica
from training_operator.model.schedulers import VOLCANO_QUEUE
from training_operator.model.status import Failure
from training_operator.schema.model import FieldError


class OverSSH(common.Transport):
    roles = (
        Role(
            LAUNCHER,
            required=True,
            min_replicas=1,
            max_replicas=1,
            restart_policy="OnFailure",
            indexed=False,
            batch=True,
        ),
        Role(WORKER, min_replicas=1, default_replicas=0, exits="Never"),
    )
    # Kueue treats the launcher's Job as part of an MPIJob only if its owner has this version.
    version = "v2beta1"
    operator_name = "mpi-operator"
    wait_for_gang = False
    unused_fields = (
        "main_container",
        "clean_pod_policy",
        "backoff_limit",
        "active_deadline_seconds",
        "mpi_distribution",
    )
    _domain = ""

    def apply_manager_settings(self, settings: ManagerSettings) -> None:
        self._domain = settings.cluster_domain

    def validate(self, job: MPIJob) -> Iterator[FieldError]:
        yield from check_host_names(job)
        for role, group in job.groups.items():
            if group.restart_policy not in ("Never", "OnFailure"):
                path = f"spec.mpiReplicaSpecs[{role}].restartPolicy"
                yield FieldError(path, "must be Never or OnFailure")

    def mpi_workers(self, job: MPIJob) -> dict[str, str]:
        if WORKER not in job.groups or job.spec.mpi_implementation != "OpenMPI":
            return {}
        return {WORKER: job.groups[WORKER].container}

    def may_start(self, job: MPIJob, role: str, progress: Progress) -> bool:
        if role == WORKER or job.spec.launcher_creation_policy == "AtStartup":
            return True
        return len(progress.ready[WORKER]) >= job.count(WORKER)

    def running(self, job: MPIJob, progress: Progress) -> bool:
        return all(len(progress.running[role]) >= job.count(role) for role in job.groups)

    def tolerates(self, job: MPIJob, replica: Replica, failure: Failure) -> bool:
        # mpirun knows whether it can do without the worker.
        return replica.role == WORKER and not common.is_eviction(failure)

    def failure_reason(self, job: MPIJob, cause: Cause, failure: Failure | None) -> str:
        if cause in ("BackoffLimitExceeded", "DeadlineExceeded"):
            return cause
        return super().failure_reason(job, cause, failure)

    def scheduling_policy(self, job: MPIJob) -> SchedulingPolicy:
        policy = super().scheduling_policy(job)
        members = policy.min_available
        if members is None and job.spec.launcher_creation_policy != "AtStartup":
            # The launcher is created after the workers are ready, so counting it would deadlock.
            members = job.count(WORKER) or None
        return replace(
            policy,
            min_available=members,
            queue=policy.queue or job.annotations.get(VOLCANO_QUEUE),
            schedule_timeout_seconds=policy.schedule_timeout_seconds or 0,
        )

    def env(self, job: MPIJob, replica: Replica) -> Env:
        env = {"K_MPI_JOB_ROLE": replica.role.lower()}
        if replica.role == WORKER:
            return env
        slots = job.spec.slots_per_worker
        host_network = bool(job.groups[LAUNCHER].template["spec"].get("hostNetwork"))
        flavours = {
            "OpenMPI": openmpi.ssh_env(slots, host_network),
            "Intel": {
                "I_MPI_HYDRA_HOST_FILE": HOSTFILE_PATH,
                "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS": SSH_ARGUMENTS,
                "I_MPI_PERHOST": str(slots),
            },
            "MPICH": {"HYDRA_HOST_FILE": HOSTFILE_PATH, "HYDRA_LAUNCH_EXTRA_ARGS": SSH_ARGUMENTS},
        }
        env |= flavours[job.spec.mpi_implementation]
        return env if job.spec.run_launcher_as_worker else env | common.NO_GPUS

    def customize(self, job: MPIJob, replica: Replica, pod: Json) -> None:
        _relabel(job, replica, pod["metadata"]["labels"])
        _mount_keys(job, pod)
        spec = pod["spec"]
        spec.update(hostname=job.host(*replica), subdomain=job.name)
        if spec.get("hostNetwork") and spec.get("dnsPolicy") in (None, "ClusterFirst"):
            spec["dnsPolicy"] = "ClusterFirstWithHostNet"
        if replica.role == WORKER:
            self._customize_worker(job, pod)
            return
        config = common.mount_config(job, pod, HOSTFILE, DISCOVER_HOSTS)
        ahead_of_workers = job.spec.launcher_creation_policy == "AtStartup" and job.count(WORKER)
        if ahead_of_workers or job.spec.run_launcher_as_worker:
            openmpi.wait_for_workers(pod, common.main_container(pod), config)

    def objects(self, job: MPIJob, progress: Progress) -> Iterator[Child]:
        spec = job.spec
        service = {
            "clusterIP": "None",
            "selector": {OPERATOR_NAME: self.operator_name, JOB_NAME: job.name},
            # A launcher that is also a host must resolve before it can become ready.
            "publishNotReadyAddresses": spec.run_launcher_as_worker,
        }
        yield child(job, SERVICES, job.name, spec=service)

        launcher = [job.host(LAUNCHER)] if spec.run_launcher_as_worker else []
        hosts = [self._address(job, pod) for pod in launcher + job.hosts(WORKER)]
        found = launcher + common.running_workers(job, progress)
        files = {
            HOSTFILE: common.hostfile(hosts, spec.slots_per_worker, spec.mpi_implementation),
            DISCOVER_HOSTS: common.discovery_script(self._address(job, pod) for pod in found),
        }
        yield common.config_map(job, files)

        secret = {"metadata": {"labels": {"app": job.name}}, "type": openmpi.SSH_SECRET_TYPE}
        yield Child(
            SECRETS, common.keys_name(job), lambda: secret | {"data": openmpi.new_ssh_keys()}
        )

    def _customize_worker(self, job: MPIJob, pod: Json) -> None:
        container = common.main_container(pod)
        if not container.get("command") and not container.get("args"):
            container["command"] = ["/usr/sbin/sshd", "-De"]
        # Intel MPI and MPICH call the launcher back by its bare host name.
        search = f"{job.name}.{job.namespace}.svc.{self._domain or 'cluster.local'}"
        dns = pod["spec"]["dnsConfig"] = pod["spec"].get("dnsConfig") or {}
        dns["searches"] = [*(dns.get("searches") or ()), search]

    def _address(self, job: MPIJob, pod: str) -> str:
        return ".".join(filter(None, (pod, job.name, job.namespace, "svc", self._domain)))


def _relabel(job: MPIJob, replica: Replica, labels: dict[str, str]) -> None:
    labels.pop(REPLICA_TYPE, None)
    labels[JOB_ROLE] = replica.role.lower()
    if job.spec.run_launcher_as_worker:
        # Kueue places pods by this label, and needs it unique among the hosts.
        labels[REPLICA_INDEX] = str(job.rank(replica))


def _ssh_directory(job: MPIJob) -> str:
    return job.spec.ssh_auth_mount_path or openmpi.ROOT_SSH_DIRECTORY


def _mount_keys(job: MPIJob, pod: Json) -> None:
    path = _ssh_directory(job)
    items = [{"key": key, "path": file} for file, key in openmpi.SSH_FILES.items()]
    secret: Json = {"secretName": common.keys_name(job), "items": items}
    secret["defaultMode"] = openmpi.private_key_mode(pod, common.main_container(pod), path)
    common.mount(pod, common.KEYS_VOLUME, path, secret=secret)
    openmpi.keep_key_private(pod, common.main_container(pod), common.KEYS_VOLUME)
