"""What MPI needs, whichever API runs it: MPIJob over ssh or `kubectl exec`, or TrainJob.

Open MPI 4 reads its launcher's settings from `OMPI_MCA_*` variables, and Open MPI 5 from
`PRTE_MCA_*`. Each ignores the other's, and with no host file runs every rank on the launcher and
exits with 0. So every setting is given in both forms.
"""

import base64
from collections.abc import Iterable, Sequence

from training_operator.kube import templates
from training_operator.kube.objects import Json
from training_operator.lifecycle.pod_edits.helper_containers import add_helper

CONFIG_DIRECTORY = "/etc/mpi"
HOSTFILE = "hostfile"
HOSTFILE_PATH = f"{CONFIG_DIRECTORY}/{HOSTFILE}"
EXPORTS_DIRECTORY = "/etc/mpi-exports"
EXPORTS = "exports"
"""The file that lists the variables which Open MPI 4 passes on to every rank."""

ROOT_SSH_DIRECTORY = "/root/.ssh"
SSH_SECRET_TYPE = "kubernetes.io/ssh-auth"
PRIVATE_KEY = "ssh-privatekey"
PUBLIC_KEY = "ssh-publickey"
SSH_FILES = {"id_rsa": PRIVATE_KEY, "id_rsa.pub": PUBLIC_KEY, "authorized_keys": PUBLIC_KEY}
"""The files of the ssh directory, and the key of the Secret that each one holds."""

# A worker's name can resolve a moment before its sshd listens.
SSH_ARGUMENTS = "-o ConnectionAttempts=10"

# ssh gives up at once on a name that does not resolve yet, which would cost the launcher a retry.
# A launcher that is a host waits for its own name too: Open MPI 4 knows its entry by that address.
# The wait is bounded because an elastic job may mean to start without some of its workers.
# Arguments: the host file, a host not to wait for, and the most seconds to wait.
WAIT_FOR_NAMES = """\
command -v getent > /dev/null || exit 0
left=$3
while IFS=': ' read -r host _; do
  until [ "$host" = "$2" ] || getent hosts "$host" > /dev/null; do
    [ "$left" -gt 0 ] || exit 0
    echo "waiting for $host to resolve"
    sleep 2
    left=$((left - 2))
  done
done < "$1"
"""
MAX_WAIT_SECONDS = 300

# Arguments: the directory of the Secret, and that for the copies.
COPY_KEYS = f'cd "$1" && cp {" ".join(SSH_FILES)} "$2" && chmod 600 "$2"/*'
KEY_COPIES_VOLUME = "ssh-key-copies"


def new_ssh_keys() -> dict[str, str]:
    """The `data` of a Secret that holds a fresh key pair."""
    # Imported here so that a manager which runs no MPI job never loads the library.
    from cryptography.hazmat.primitives.asymmetric import ec
    from cryptography.hazmat.primitives.serialization import (
        Encoding,
        NoEncryption,
        PrivateFormat,
        PublicFormat,
    )

    key = ec.generate_private_key(ec.SECP521R1())
    private = key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption())
    public = key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH) + b"\n"
    return {
        PRIVATE_KEY: base64.b64encode(private).decode(),
        PUBLIC_KEY: base64.b64encode(public).decode(),
    }


def hostfile(hosts: Iterable[str], slots: int) -> str:
    return "".join(f"{host} slots={slots}\n" for host in hosts)


def ssh_env(slots: int, host_network: bool = False) -> dict[str, str]:
    """The variables with which `mpirun` reaches the hosts of the host file over ssh."""
    env = {
        "OMPI_MCA_orte_default_hostfile": HOSTFILE_PATH,
        "OMPI_MCA_orte_keep_fqdn_hostnames": "true",
        "OMPI_MCA_orte_set_default_slots": str(slots),
        "OMPI_MCA_plm_rsh_args": SSH_ARGUMENTS,
        "PRTE_MCA_prte_default_hostfile": HOSTFILE_PATH,
        # Open MPI 5 gives ssh the full name either way. If it also compared full names, a launcher
        # that is a host would not recognise its own entry, and would ssh to itself.
        "PRTE_MCA_prte_keep_fqdn_hostnames": "false",
        "PRTE_MCA_prte_set_default_slots": str(slots),
        "PRTE_MCA_plm_ssh_args": SSH_ARGUMENTS,
    }
    if host_network:
        # The launcher has its node's host name, so it can recognise its entry only by address.
        env["PRTE_MCA_prte_keep_fqdn_hostnames"] = "true"
        env["PRTE_MCA_prte_do_not_resolve"] = "false"
    return env


def agent_env(agent: str) -> dict[str, str]:
    """The variables with which `mpirun` reaches pods by name, through the program `agent`."""
    return {
        "OMPI_MCA_plm_rsh_agent": agent,
        "OMPI_MCA_orte_default_hostfile": HOSTFILE_PATH,
        # A pod's name may hold dots.
        "OMPI_MCA_orte_keep_fqdn_hostnames": "true",
        # In a large job, workers would otherwise start other workers. Only the launcher can.
        "OMPI_MCA_plm_rsh_no_tree_spawn": "true",
        "PRTE_MCA_plm_ssh_agent": agent,
        "PRTE_MCA_prte_default_hostfile": HOSTFILE_PATH,
        "PRTE_MCA_prte_keep_fqdn_hostnames": "true",
        "PRTE_MCA_plm_ssh_no_tree_spawn": "true",
    }


def exports_env(names: Sequence[str]) -> dict[str, str]:
    """Makes `mpirun` pass these variables of its own to every rank, since sshd passes on none.

    Every host needs `exports_file`. The simpler `mca_base_env_list` is not used, because Open MPI 4
    then refuses a command that has `-x`.
    """
    return {
        "OMPI_MCA_mca_base_envar_file_prefix": f"{EXPORTS_DIRECTORY}/{EXPORTS}",
        "PMIX_MCA_pmdl_ompi_include_envars": ",".join(["OMPI_*", *names]),
    }


def exports_file(names: Sequence[str]) -> str:
    return "".join(f"-x {name}\n" for name in names)


def private_key_mode(pod: Json, main: Json, directory: str) -> int:
    """The narrowest file mode with which ssh in container `main` can use the key in `directory`.

    The file belongs to root. ssh refuses a key of its own user that others can read, so root needs
    a narrow mode, and any other user needs a wide one.
    """
    if _runs_as_root(pod, main, directory):
        return 0o600
    return 0o640 if _has_fs_group(pod) else 0o644


def keep_key_private(pod: Json, main: Json, volume: str) -> None:
    """Gives root a copy of the keys that `main` mounts from `volume`, if the pod has an fsGroup.

    The kubelet then lets that group read a Secret's files, and ssh run as root refuses the key.
    """
    mount = next(each for each in main["volumeMounts"] if each["name"] == volume)
    if not (_has_fs_group(pod) and _runs_as_root(pod, main, mount["mountPath"])):
        return
    mount["name"] = KEY_COPIES_VOLUME
    copies = {"name": KEY_COPIES_VOLUME, "emptyDir": {"medium": "Memory"}}
    templates.append(pod["spec"], "volumes", copies)
    paths = {volume: "/mnt/ssh-keys", KEY_COPIES_VOLUME: "/mnt/ssh-key-copies"}
    helper = {
        "name": "copy-ssh-keys",
        "command": ["/bin/sh", "-c", COPY_KEYS, "copy-ssh-keys", *paths.values()],
        "volumeMounts": [{"name": name, "mountPath": path} for name, path in paths.items()],
    }
    add_helper(pod, helper, main)


def wait_for_workers(pod: Json, main: Json, hostfile_mount: Json, skip: str = "") -> None:
    """Gives a launcher an init container that waits until every host's name but `skip` resolves."""
    helper = {
        "name": "wait-for-workers",
        "command": ["/bin/sh", "-c", WAIT_FOR_NAMES, "wait-for-workers"],
        "args": [HOSTFILE_PATH, skip, str(MAX_WAIT_SECONDS)],
        "volumeMounts": [hostfile_mount],
    }
    add_helper(pod, helper, main)


def _runs_as_root(pod: Json, main: Json, directory: str) -> bool:
    """Where the pod names no user, the image does, and the ssh directory shows which."""
    for holder in (main, pod["spec"]):
        if (user := (holder.get("securityContext") or {}).get("runAsUser")) is not None:
            return bool(user == 0)
    return directory.rstrip("/") == ROOT_SSH_DIRECTORY


def _has_fs_group(pod: Json) -> bool:
    return (pod["spec"].get("securityContext") or {}).get("fsGroup") is not None
