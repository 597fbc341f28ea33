"""MPIJob v1 and v1alpha2: the launcher starts ranks in the workers with `kubectl exec`."""

import shlex
from collections.abc import Iterator

from msgspec.structs import replace

from training_operator.frameworks import openmpi
from training_operator.frameworks.api.framework import ManagerSettings
from training_operator.frameworks.api.job import Role
from training_operator.frameworks.mpi import common
from training_operator.frameworks.mpi.common import DISCOVER_HOSTS, LAUNCHER, WORKER, child
from training_operator.frameworks.mpi.spec import MPIJob, MPIJobSpec
from training_operator.frameworks.openmpi import CONFIG_DIRECTORY, HOSTFILE, HOSTFILE_PATH
from training_operator.kube import templates
from training_operator.kube.objects import Json
from training_operator.kube.rbac import allow
from training_operator.kube.resources import PODS, ROLE_BINDINGS, ROLES, SERVICE_ACCOUNTS
from training_operator.kube.templates import Env
from training_operator.lifecycle.pod_edits.helper_containers import add_helper
from training_operator.model.children import JOB_NAME, OPERATOR_NAME, Child
from training_operator.model.job import Progress, Replica
from training_operator.schema.model import FieldError

DELIVERY_IMAGE = "docker.io/alpine/kubectl:1.35.4"
KUBECTL_DIRECTORY = "/opt/kube"
KUBEXEC = "kubexec.sh"
KUBEXEC_PATH = f"{CONFIG_DIRECTORY}/{KUBEXEC}"

READ_PODS = allow(PODS, "get", "list", "watch")
EXEC_IN_PODS = allow(PODS, "create", subresource="exec")

# The wait is in the launcher's pod, since a gang scheduler starts no worker until that pod exists.
# It reads the host file each round, so it follows a job that is resized meanwhile. A worker that
# has succeeded will never be ready, and is left for mpirun to report.
# Arguments: the host file, the launcher's name, and the selector of the job's pods.
DELIVER_AND_WAIT = """\
cp -f "$(command -v kubectl)" "$TARGET_DIR/kubectl" || exit 1
each='{.metadata.name}={.status.conditions[?(@.type=="Ready")].status}'
each="$each {.metadata.name}={.status.phase} "
while :; do
  pods= missing=
  [ -s "$1" ] && pods=$(kubectl get pods --namespace "$NAMESPACE" --selector "$3" \\
    --output "jsonpath={range .items[*]}$each{end}")
  while IFS=': ' read -r host _; do
    case " $2=True $pods " in
      *" $host=True "* | *" $host=Succeeded "*) ;;
      *) missing=$host; break ;;
    esac
  done < "$1"
  [ -z "$missing" ] && exit 0
  echo "waiting for $missing to be ready"
  sleep 2
done
"""


class OverExec(common.Transport):
    roles = (
        Role(LAUNCHER, required=True, min_replicas=1, max_replicas=1, indexed=False),
        Role(WORKER, default_replicas=0, exits="Never"),
    )
    unused_fields = ("mpi_implementation", "run_launcher_as_worker")
    _delivery_image = DELIVERY_IMAGE

    def apply_manager_settings(self, settings: ManagerSettings) -> None:
        self._delivery_image = settings.mpi_kubectl_delivery_image or DELIVERY_IMAGE

    def defaults(self, spec: MPIJobSpec) -> MPIJobSpec:
        """Copies the older versions' top-level fields into runPolicy."""
        older = {
            name: getattr(spec, name)
            for name in ("clean_pod_policy", "backoff_limit", "active_deadline_seconds")
            if getattr(spec.run_policy, name) is None
        }
        replicas = dict(spec.replica_specs)
        launcher = replicas.get(LAUNCHER)
        if launcher and not launcher.restart_policy and spec.backoff_limit is not None:
            replicas[LAUNCHER] = replace(launcher, restart_policy="OnFailure")
        return replace(spec, replica_specs=replicas, run_policy=replace(spec.run_policy, **older))

    def validate(self, job: MPIJob) -> Iterator[FieldError]:
        if job.spec.main_container and WORKER in job.groups:
            template = job.groups[WORKER].template
            if not templates.find_container(template, job.spec.main_container):
                yield FieldError("spec.mainContainer", "must name one of the Worker's containers")

    def warnings(self, job: MPIJob) -> Iterator[str]:
        yield from super().warnings(job)
        if _named_account(job) == "default":
            yield (
                "every pod that runs as the service account `default` can exec into this job's "
                "workers: leave out the Launcher's serviceAccountName to give it its own"
            )

    def mpi_workers(self, job: MPIJob) -> dict[str, str]:
        if WORKER not in job.groups or job.spec.mpi_distribution != "OpenMPI":
            return {}
        return {WORKER: job.spec.main_container or job.groups[WORKER].container}

    def may_start(self, job: MPIJob, role: str, progress: Progress) -> bool:
        # The launcher waits until every worker's pod exists, since its Role lists only those.
        workers = progress.created[WORKER] | progress.succeeded[WORKER]
        return role == WORKER or len(workers) >= job.count(WORKER)

    def env(self, job: MPIJob, replica: Replica) -> Env:
        if replica.role == WORKER:
            return {}
        env = openmpi.agent_env(KUBEXEC_PATH) | ({} if launcher_has_gpus(job) else common.NO_GPUS)
        # Hydra passes ssh's options to its launcher, unless told that it is rsh.
        hydra = {"I_MPI_HYDRA_BOOTSTRAP": "rsh", "I_MPI_HYDRA_BOOTSTRAP_EXEC": KUBEXEC_PATH}
        if job.spec.mpi_distribution == "IntelMPI":
            hydra["I_MPI_HYDRA_HOST_FILE"] = HOSTFILE_PATH
        elif job.spec.mpi_distribution == "MPICH":
            hydra["HYDRA_LAUNCHER"] = "rsh"
            hydra["HYDRA_LAUNCHER_EXEC"] = KUBEXEC_PATH
            hydra["HYDRA_HOST_FILE"] = HOSTFILE_PATH
        given = {entry["name"] for entry in _launcher_container(job).get("env") or ()}
        return env | {name: value for name, value in hydra.items() if name not in given}

    def customize(self, job: MPIJob, replica: Replica, pod: Json) -> None:
        if replica.role == WORKER:
            container = common.main_container(pod, job.spec.main_container)
            if not container.get("command"):
                container.update(command=["sleep"], args=["365d"])
            # Open MPI looks for its agent on every host.
            common.mount_config(job, pod, KUBEXEC, container=job.spec.main_container)
            return
        pod["spec"]["serviceAccountName"] = _named_account(job) or job.host(LAUNCHER)
        mounts = [
            common.mount(pod, common.KUBECTL_VOLUME, KUBECTL_DIRECTORY, emptyDir={}),
            common.mount_config(job, pod, KUBEXEC, HOSTFILE, DISCOVER_HOSTS),
        ]
        add_helper(pod, self._delivery(job, mounts), common.main_container(pod))

    def objects(self, job: MPIJob, progress: Progress) -> Iterator[Child]:
        name, named = job.host(LAUNCHER), _named_account(job)
        account = child(job, SERVICE_ACCOUNTS, named or name)
        yield Child(account.resource, account.name, account.body, shared=bool(named))
        yield common.config_map(job, _files(job, progress))
        yield child(job, ROLES, name, rules=_rules(job, progress))
        subject = {"kind": "ServiceAccount", "name": account.name, "namespace": job.namespace}
        role = {"apiGroup": ROLES.group, "kind": ROLES.kind, "name": name}
        yield child(job, ROLE_BINDINGS, name, subjects=[subject], roleRef=role)

    def _delivery(self, job: MPIJob, mounts: list[Json]) -> Json:
        selector = f"{OPERATOR_NAME}={self.operator_name},{JOB_NAME}={job.name}"
        env = {"TARGET_DIR": KUBECTL_DIRECTORY, "NAMESPACE": job.namespace}
        return {
            "name": "kubectl-delivery",
            "image": self._delivery_image,
            "imagePullPolicy": "IfNotPresent",
            "command": ["/bin/sh", "-c", DELIVER_AND_WAIT, "kubectl-delivery"],
            "args": [HOSTFILE_PATH, job.host(LAUNCHER), selector],
            "env": templates.env_entries(env),
            "volumeMounts": mounts,
        }


def _rules(job: MPIJob, progress: Progress) -> list[Json]:
    """The launcher's RBAC rules. They are minimal, because the job's author gains these rights.

    RBAC matches pods by name, so we list only pods that exist and belong to the job. Otherwise a
    job could be named so as to exec into another's pods. With no workers there is no rule, since an
    empty `resourceNames` would cover the whole namespace.
    """
    workers = [job.host(WORKER, index) for index in sorted(progress.created[WORKER])]
    if not (job.active and workers):
        return []
    return [READ_PODS, EXEC_IN_PODS | {"resourceNames": workers}]


def _files(job: MPIJob, progress: Progress) -> dict[str, str]:
    spec, slots = job.spec, job.spec.slots_per_worker
    launcher = [job.host(LAUNCHER)] if launcher_has_gpus(job) else []
    found = launcher + common.running_workers(job, progress)
    container = ""
    if WORKER in job.groups:
        # By itself, kubectl would choose a pod's first container, which admission may have added.
        main = common.main_container(job.groups[WORKER].template, spec.main_container)
        container = f" --container {shlex.quote(main['name'])}"
    kubexec = f'exec {KUBECTL_DIRECTORY}/kubectl exec "$pod"{container} -- /bin/sh -c "$*"'
    return {
        HOSTFILE: common.hostfile(launcher + job.hosts(WORKER), slots, spec.mpi_distribution),
        KUBEXEC: f"#!/bin/sh\npod=$1\nshift\n{kubexec}\n",
        DISCOVER_HOSTS: common.discovery_script(f"{host}:{slots}" for host in found),
    }


def _named_account(job: MPIJob) -> str:
    return job.groups[LAUNCHER].template["spec"].get("serviceAccountName") or ""


def _launcher_container(job: MPIJob) -> Json:
    return common.main_container(job.groups[LAUNCHER].template)


def launcher_has_gpus(job: MPIJob) -> bool:
    return any(
        "gpu" in name
        for container in job.groups[LAUNCHER].template["spec"]["containers"]
        for name in (container.get("resources") or {}).get("limits") or ()
    )
