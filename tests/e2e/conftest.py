"""Fixtures for tests on a real kubelet. docs/contributing.md explains the options."""

import contextlib
import os
from pathlib import Path

import pytest

from tests.e2e.cluster import Cluster, k3s
from tests.e2e.jobs import ROOT, Jobs
from tests.e2e.manager import ManagerProcess
from tests.e2e.node import real_node

TIMEOUT = 1800  # seconds: the first test to need a framework also installs it


def pytest_addoption(parser):
    group = parser.getgroup("end-to-end cluster (default: the real node as root, else K3s)")
    group.addoption("--node", type=Path, metavar="DIR", help="keep a real node running in DIR")
    group.addoption("--k3s", action="store_true", help="start K3s in Docker")
    group.addoption("--kubeconfig", type=Path, metavar="FILE", help="use this cluster")


def pytest_configure(config):
    config.addinivalue_line("markers", "ci: an end-to-end test that CI has the time to run")
    if sum(bool(config.getoption(name, None)) for name in ("node", "k3s", "kubeconfig")) > 1:
        raise pytest.UsageError("give only one of --node, --k3s and --kubeconfig")


def pytest_itemcollected(item):
    item.add_marker(pytest.mark.timeout(TIMEOUT))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and call.when == "call" and "jobs" in item.funcargs:
        with contextlib.suppress(AssertionError):  # the cluster itself may be what failed
            report.sections.append(("cluster", item.funcargs["jobs"].describe()))
    return report


@pytest.fixture(scope="session")
def cluster(pytestconfig, tmp_path_factory):
    """The chosen cluster, with nothing installed."""
    scratch = tmp_path_factory.mktemp("cluster")
    kubeconfig, node = pytestconfig.getoption("kubeconfig"), pytestconfig.getoption("node")
    if kubeconfig:
        chosen = contextlib.nullcontext(Cluster(kubeconfig.absolute()))
    elif pytestconfig.getoption("k3s") or (os.geteuid() != 0 and not node):
        chosen = k3s(scratch)
    else:
        chosen = real_node(scratch, node and node.absolute())
    with chosen as started:
        yield started


@pytest.fixture(scope="session")
def control_plane(cluster):
    """Points the library's `client` and `namespace` fixtures at the cluster."""
    return cluster


@pytest.fixture(scope="session")
def crds(cluster):
    apply = ["apply", "--server-side", "--force-conflicts", "--output=name"]
    names = cluster.kubectl(*apply, "--kustomize", ROOT / "crds").split()
    cluster.kubectl("wait", "--for=condition=Established", "--timeout=120s", *names)


@pytest.fixture
def manager(cluster, crds, namespace, tmp_path):
    """The operator. A module that installs its own overrides this fixture to return None."""
    process = ManagerProcess(cluster, namespace, tmp_path / "manager.log")
    process.start()
    yield process
    process.kill()


@pytest.fixture
def jobs(cluster, namespace, manager):
    return Jobs(cluster, namespace, manager)
