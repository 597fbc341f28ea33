"""The test kit works with its control plane in containers, on a real Docker engine."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.e2e.cluster import run
from tests.e2e.node import install_debian_packages
from training_operator.sandbox.binaries import cached, kubernetes_bin

HERE = Path(__file__).parent


@pytest.fixture
def docker(tmp_path):
    """Runs a command beside an engine of its own, and returns its output."""
    install_debian_packages("containerd", "runc", "iptables", "iproute2")
    path = f"{_engine()}:{os.environ['PATH']}:/usr/sbin"

    def beside_engine(*command, **variables):
        environment = {**os.environ, "PATH": path, **variables}
        return run(HERE / "with-docker.sh", tmp_path, *command, env=environment)

    yield beside_engine
    shutil.rmtree(tmp_path / "var-lib", ignore_errors=True)


def _engine():
    """Debian's Docker, unpacked. Installing it would start an engine on this machine."""

    def unpack(prefix):
        prefix.mkdir()
        run("env", f"--chdir={prefix}", "apt-get", "download", "docker.io")
        run("dpkg", "--extract", *prefix.glob("*.deb"), prefix)

    return cached("docker", unpack) / "usr/sbin"


def test_an_authors_suite_passes_with_the_control_plane_in_containers(docker):
    kubernetes_bin(for_container=True)  # Fetched now, as there is no network beside the engine.
    pytest_alone = (sys.executable, "-m", "pytest", "--noconftest", "-p", "no:cacheprovider")
    output = docker(
        *(*pytest_alone, "-p", "training_operator.testing.fixtures", HERE / "authors_suite.py"),
        TRAINING_OPERATOR_CONTROL_PLANE="container",
    )
    print(output)
    assert " passed in " in output.splitlines()[-1]
