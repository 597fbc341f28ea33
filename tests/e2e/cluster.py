"""A cluster with a real kubelet that pulls the examples' public images."""

import contextlib
import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from tests.e2e.environments import Environment
from training_operator.kube.objects import Json
from training_operator.sandbox.binaries import kubernetes_bin

K3S_IMAGE = "rancher/k3s:v1.34.3-k3s1"


class Cluster:
    busybox = "busybox:1.37"
    manager_flags: tuple[str, ...] = ()
    """What the operator must be told for its own init containers to run here."""

    def __init__(self, kubeconfig: Path):
        self.kubeconfig = kubeconfig

    def kubectl(self, *args: object, input: str | None = None, check: bool = True) -> str:
        """kubectl's output. A failure is an AssertionError, which `eventually` retries."""
        command = [kubernetes_bin() / "kubectl", f"--kubeconfig={self.kubeconfig}"]
        return run(*command, *args, input=input, check=check)

    def get(self, *args: object) -> Json:
        return json.loads(self.kubectl("get", "--output=json", *args))

    def adapt(self, document: Json, environment: Environment) -> None:
        """Changes a manifest, in place, as far as its pods need to run here."""


def run(
    *command: object,
    input: str | None = None,
    env: dict[str, str] | None = None,
    check: bool = True,
) -> str:
    words = [str(word) for word in command]
    result = subprocess.run(words, input=input, env=env, capture_output=True, text=True)
    if check and result.returncode:
        raise AssertionError(f"{' '.join(words)} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


@contextlib.contextmanager
def k3s(directory: Path) -> Iterator[Cluster]:
    """This has never been run: it needs a registry, to pull K3s and the examples' images."""
    # Importing testcontainers reads Docker's settings, which the other clusters have no use for.
    from docker.errors import DockerException
    from testcontainers.community.k3s import K3SContainer

    with contextlib.ExitStack() as stack:
        try:
            container = stack.enter_context(K3SContainer(K3S_IMAGE))
        except DockerException as error:
            pytest.exit(
                f"cannot start K3s in Docker: {error}. Run as root, or with --kubeconfig", 2
            )
        kubeconfig = directory / "kubeconfig"
        kubeconfig.touch(0o600)
        kubeconfig.write_text(container.config_yaml())
        yield Cluster(kubeconfig)
