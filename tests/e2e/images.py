"""Local stand-ins for public images.

A stand-in is nearly empty: its pods mount this machine's /usr and a cached environment read-only,
so no gigabytes are copied. Commands, variables and everything else in a manifest stay as they are.
"""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from tests.e2e.cluster import run
from training_operator.kube.objects import Json
from training_operator.sandbox.binaries import kubernetes_bin

BUSYBOX = "localhost/busybox:1"
KUBECTL_DELIVERY = "localhost/kubectl-delivery:1"

# /usr/sbin and /usr/local are left to the image.
HOST_DIRECTORIES = [
    path
    for name in ("bin", "include", "lib", "lib64", "libexec", "share")
    if (path := Path("/usr", name)).is_dir()
]

# As in the public images of the MPI examples and the MPI runtime.
SSH_PORT = 2222
MPI_USER = 1000
PASSWD = f"""\
root:x:0:0::/root:/bin/sh
sshd:x:74:74::/:/bin/false
mpiuser:x:{MPI_USER}:{MPI_USER}::/home/mpiuser:/bin/sh
"""


def name_for(prefix: Path) -> str:
    return f"localhost/{prefix.name}:1"


def write_stand_in(root: Path, prefix: Path) -> None:
    # For init containers that the operator adds: they take the image, but none of the mounts.
    write_programs(root, "/bin/sh", "/bin/sleep", "/bin/cp", "/bin/chmod", "/usr/bin/getent")
    for directory in ("etc", "root", "tmp", "usr/local/bin", "var/empty"):
        (root / directory).mkdir(parents=True)
    (root / "tmp").chmod(0o1777)
    (root / "etc/passwd").write_text(PASSWD)
    (root / "etc/group").write_text("root:x:0:\n")
    (root / "etc/nsswitch.conf").write_text("hosts: files dns\n")
    if (prefix / "bin/ssh").exists():
        _write_ssh(root, prefix)


def _write_ssh(root: Path, prefix: Path) -> None:
    run(prefix / "bin/ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", root / "etc/host_key")
    (root / "etc/ssh_config").write_text(
        f"Port {SSH_PORT}\nStrictHostKeyChecking no\nUserKnownHostsFile /dev/null\n"
    )
    server = f"Port {SSH_PORT}\nStrictModes no\nPidFile none\nSetEnv PATH={_path(prefix)}\n"
    (root / "etc/sshd_config").write_text(f"{server}HostKey /etc/host_key\n")
    home = root / "home/mpiuser"
    home.mkdir(parents=True)
    os.chown(home, MPI_USER, MPI_USER)
    (home / ".sshd_config").write_text(f"{server}HostKey /home/mpiuser/.ssh/id_rsa\n")
    for path, command in {
        "usr/local/bin/ssh": f"{prefix}/bin/ssh -F /etc/ssh_config",
        "usr/sbin/sshd": f"{prefix}/bin/sshd -f /etc/sshd_config",
        "usr/local/bin/mpicc": f"env OMPI_CC=gcc {prefix}/bin/mpicc",
    }.items():
        (root / path).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (root / path).chmod(0o755)


def write_kubectl_delivery(root: Path) -> None:
    write_programs(root, kubernetes_bin() / "kubectl", "/bin/sh", "/bin/cp", "/bin/sleep")


def write_programs(root: Path, *programs: Path | str) -> None:
    """Copies programs to /usr/bin, and the libraries that they need to their places."""
    for name in ("bin", "sbin", "lib", "lib64"):
        (root / "usr" / name).mkdir(parents=True)
        (root / name).symlink_to(f"usr/{name}")
    for program in programs:
        shutil.copy(program, root / "usr/bin")
    write_libraries(root, *programs)


def write_libraries(root: Path, *programs: Path | str) -> None:
    for library in set(re.findall(r"\s/(\S+) \(0x", run("ldd", *programs, check=False))):
        (root / library).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(f"/{library}", root / library)


def use_stand_in(document: Json, prefix: Path) -> None:
    """Puts every container of a manifest of any kind on the stand-in for `prefix`."""
    mounts = {f"host-{i}": str(path) for i, path in enumerate([*HOST_DIRECTORIES, prefix])}
    variables = [{"name": "PATH", "value": _path(prefix)}, {"name": "PIP_NO_INDEX", "value": "1"}]
    # YAML aliases make one pod spec appear several times.
    for pod in {id(pod): pod for pod in pod_specs(document)}.values():
        pod["volumes"] = pod.get("volumes", []) + [
            {"name": name, "hostPath": {"path": path, "type": "Directory"}}
            for name, path in mounts.items()
        ]
        for container in pod.get("initContainers", []) + pod["containers"]:
            container["image"] = name_for(prefix)
            container["imagePullPolicy"] = "Never"
            container["env"] = [*variables, *container.get("env", [])]
            container["volumeMounts"] = container.get("volumeMounts", []) + [
                {"name": name, "mountPath": path, "readOnly": True} for name, path in mounts.items()
            ]


def _path(prefix: Path) -> str:
    return f"/usr/local/bin:{prefix}/bin:/usr/sbin:/usr/bin"


def pod_specs(value: object) -> Iterator[Json]:
    if isinstance(value, dict) and "containers" in value:
        yield value
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from pod_specs(child)
