"""Makes a container a host in which `mpirun` can start ranks."""

import json
import os
import shlex
from pathlib import Path

from training_operator.agent.mpi_workers import WORKER_DIRECTORY, WORKER_VARIABLE
from training_operator.kube.objects import Json
from training_operator.sandbox.node import network
from training_operator.sandbox.node.mpi import remote_shell

_PROGRAMS = {
    "ssh": f'exec {shlex.join(remote_shell.COMMAND)} "$@"',
    "sshd": "exec sleep infinity",
}


class MpiHosts:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        (directory / "bin").mkdir(parents=True)
        for name, script in _PROGRAMS.items():
            (directory / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
            (directory / "bin" / name).chmod(0o755)
        (directory / network.MPI_LIBRARY).symlink_to(network.network_tools() / network.MPI_LIBRARY)

    def add(self, pod: Json, home: Path, directory: Path, env: dict[str, str]) -> dict[str, str]:
        """Returns the container's variables. The host lasts as long as the pod's `home` does."""
        hosts = self._directory / "hosts" / pod["metadata"]["namespace"]
        env = env | {
            "PATH": f"{self._directory / 'bin'}{os.pathsep}{env['PATH']}",
            "LD_PRELOAD": f"{self._directory / network.MPI_LIBRARY} {env['LD_PRELOAD']}",
            remote_shell.HOSTS: str(hosts),
        }
        hosts.mkdir(parents=True, exist_ok=True)
        link = hosts / network.hostname(pod)
        link.unlink(missing_ok=True)
        # The agent names this mount in the command that starts Open MPI's daemon.
        paths = {WORKER_DIRECTORY: env[WORKER_VARIABLE]} if WORKER_VARIABLE in env else {}
        (home / "mpi-host.json").write_text(json.dumps([str(directory), env, paths]))
        link.symlink_to(home / "mpi-host.json")
        return env
