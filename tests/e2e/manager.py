"""The operator as a user starts it: a process of its own, outside the cluster."""

import subprocess
import sys
from pathlib import Path

from tests.e2e.cluster import Cluster

COMMAND = Path(sys.executable).with_name("training-operator")


class ManagerProcess:
    """It watches one namespace only, so test runs can share a cluster."""

    def __init__(self, cluster: Cluster, namespace: str, log: Path):
        self.log = log
        self._process: subprocess.Popen[bytes] | None = None
        self._command = [
            COMMAND,
            "manager",
            f"--kubeconfig={cluster.kubeconfig}",
            f"--namespace={namespace}",
            "--metrics-bind-address=127.0.0.1:0",
            "--health-probe-bind-address=127.0.0.1:0",
            *cluster.manager_flags,
        ]

    def start(self, *flags: str) -> None:
        """Starts it, in place of the one that is running."""
        self.kill()
        with self.log.open("a") as log:
            self._process = subprocess.Popen([*self._command, *flags], stdout=log, stderr=log)

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None

    @property
    def crashed(self) -> bool:
        return self._process is not None and self._process.poll() is not None
