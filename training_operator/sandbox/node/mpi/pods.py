"""Takes ssh and `kubectl exec` out of the pods of MPIJobs, and of TrainJobs that use MPI."""

from training_operator.frameworks import openmpi
from training_operator.frameworks.mpi.common import CONFIG_VOLUME, KUBECTL_VOLUME
from training_operator.frameworks.mpi.over_exec import DELIVER_AND_WAIT, KUBEXEC_PATH
from training_operator.kube import templates
from training_operator.kube.objects import Json
from training_operator.trainjob.policies.mpi import EXPORTS_VOLUME, HOSTFILE_VOLUME

_ROLE = "SANDBOX_MPI_ROLE"
_HOSTFILE = "OMPI_MCA_orte_default_hostfile"
_HYDRA_HOSTFILES = ("HYDRA_HOST_FILE", "I_MPI_HYDRA_HOST_FILE")
_OUR_VOLUMES = (
    CONFIG_VOLUME,
    KUBECTL_VOLUME,
    HOSTFILE_VOLUME,
    EXPORTS_VOLUME,
    openmpi.KEY_COPIES_VOLUME,
)
_SSHD = "/usr/sbin/sshd"
_SETTINGS = {
    # Pods have no IPv6 address, and no route leads to the address that Open MPI is shown.
    "OMPI_MCA_btl_tcp_disable_family": "6",
    "OMPI_MCA_reachable": "weighted",
    "PRTE_MCA_oob_tcp_disable_ipv6_family": "1",
    "PRTE_MCA_prtereachable": "weighted",
    # Every host would bind its ranks to the same cores.
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
    # The sandbox ignores runAsUser.
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}


def role_of(container: Json) -> str:
    """`launcher`, `worker` or nothing, for a container of a spec from `without_transport`."""
    return _variables(container).get(_ROLE, "")


def uses_hydra(container: Json) -> bool:
    """Whether this is the launcher of Intel MPI or MPICH."""
    return not _variables(container).keys().isdisjoint(_HYDRA_HOSTFILES)


def without_transport(spec: Json) -> Json:
    ours = {volume.get("name") for volume in spec.get("volumes") or () if _is_ours(volume)}
    if not ours:
        return spec
    spec = templates.copy(spec)
    for container in spec.get("initContainers") or ():
        if {DELIVER_AND_WAIT, openmpi.COPY_KEYS} & {*(container.get("command") or ())}:
            container.update(command=["true"], args=[], volumeMounts=[])
    for container in spec["containers"]:
        if any(mount.get("name") in ours for mount in container.get("volumeMounts") or ()):
            _make_host(container, ours)
    return spec


def _is_ours(volume: Json) -> bool:
    files = (volume.get("secret") or {}).get("items") or ()
    holds_keys = {file.get("path"): file.get("key") for file in files} == openmpi.SSH_FILES
    return holds_keys or volume.get("name") in _OUR_VOLUMES


def _make_host(container: Json, ours: set[str]) -> None:
    """Changes the container in place."""
    is_launcher = _HOSTFILE in _variables(container) or uses_hydra(container)
    container["volumeMounts"] = [
        mount
        for mount in container["volumeMounts"]
        if mount["name"] not in ours
        or (is_launcher and mount["mountPath"] == openmpi.CONFIG_DIRECTORY)
    ]
    if not container.get("command") and (container.get("args") or [""])[0] == _SSHD:
        container["command"] = container.pop("args")
    for field in ("command", "args"):
        container[field] = [word.replace(_SSHD, "sshd") for word in container.get(field) or ()]
    # These look for sshd, whose stand-in listens nowhere.
    for field in ("startupProbe", "livenessProbe", "readinessProbe"):
        if (container.get(field) or {}).get("tcpSocket"):
            del container[field]
    # Ranks get their own pod's variables, so the list of those to pass on is not needed.
    env = [
        entry | {"value": "ssh"} if entry.get("value") == KUBEXEC_PATH else entry
        for entry in container.get("env") or ()
        if entry.get("value") != f"{openmpi.EXPORTS_DIRECTORY}/{openmpi.EXPORTS}"
    ]
    role = {_ROLE: "launcher" if is_launcher else "worker"}
    container["env"] = [*templates.env_entries(_SETTINGS | role), *env]


def _variables(container: Json) -> dict[str, str]:
    return {entry.get("name"): entry.get("value", "") for entry in container.get("env") or ()}
