"""Fixtures for tests on a real kubelet. docs/contributing.md explains the options."""

import contextlib
import os
from pathlib import Path

import pytest
import pytest_asyncio
import yaml

from tests.e2e.browser import page, screenshots, start
from tests.e2e.cluster import Cluster, k3s
from tests.e2e.installation import installation
from tests.e2e.jobs import PATIENCE, ROOT, Jobs
from tests.e2e.manager import ManagerProcess
from tests.e2e.node import real_node
from tests.e2e.operator_image import Builder
from tests.e2e.workers import joined
from training_operator.testing.waiting import eventually

__all__ = ["page", "screenshots", "start"]

TIMEOUT = 1800  # seconds: the first test to need a framework also installs it


def pytest_addoption(parser):
    group = parser.getgroup("end-to-end cluster (default: the real node as root, else K3s)")
    group.addoption("--node", type=Path, metavar="DIR", help="keep a real node running in DIR")
    group.addoption("--k3s", action="store_true", help="start K3s in Docker (never run so far)")
    group.addoption("--kubeconfig", type=Path, metavar="FILE", help="use this cluster")


def pytest_configure(config):
    if sum(bool(config.getoption(name, None)) for name in ("node", "k3s", "kubeconfig")) > 1:
        raise pytest.UsageError("give only one of --node, --k3s and --kubeconfig")


def on_real_node(config):
    if config.getoption("kubeconfig") or config.getoption("k3s"):
        return False
    return os.geteuid() == 0 or config.getoption("node") is not None


def pytest_collection_modifyitems(config, items):
    """An installation loads an image into the real node, and a Docker engine needs root too."""
    fixtures = {"builder", "installed", "docker"}
    installing = [item for item in items if fixtures & set(item.fixturenames)]
    if installing and not on_real_node(config):
        config.hook.pytest_deselected(items=installing)
        items[:] = [item for item in items if item not in installing]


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
    if on_real_node(pytestconfig):
        chosen = real_node(scratch, node and node.absolute())
    elif kubeconfig:
        chosen = contextlib.nullcontext(Cluster(kubeconfig.absolute()))
    else:
        chosen = k3s(scratch)
    with chosen as started:
        yield started


@pytest.fixture(scope="session")
def control_plane(cluster):
    """Points the library's `client` and `namespace` fixtures at the cluster."""
    return cluster


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def crds(cluster):
    """Applied file by file, as Kustomize takes seconds over schemas this large."""
    paths = list((ROOT / "crds").glob("*.kubeflow.org.yaml"))
    cluster.kubectl("apply", "--server-side", "--force-conflicts", *(f"-f={p}" for p in paths))

    # Not `kubectl wait`, which fails on a CRD that has no conditions yet.
    def served():
        cluster.kubectl("get", ",".join(path.stem for path in paths))
        return True

    await eventually(served, timeout=PATIENCE)


@pytest.fixture(scope="session")
def builder(tmp_path_factory):
    made = Builder(tmp_path_factory.mktemp("images"))
    yield made
    made.close()


@pytest.fixture(scope="module")
def installed(cluster):
    with installation(cluster):
        yield


@pytest.fixture
def workers(cluster, installed):
    """Two more nodes, by name. The managers are there before them, and so on the first node."""
    with joined(cluster, 2, 3) as by_name:
        yield by_name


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


@pytest.fixture
def editor(jobs, tmp_path):
    """The kubeconfig of a user who has only the role `edit` in the namespace."""
    jobs.cluster.kubectl("apply", "--filename", ROOT / "deploy/base/cluster/user-roles.yaml")
    account = f"--serviceaccount={jobs.namespace}:editor"
    jobs.kubectl("create", "serviceaccount", "editor")
    jobs.kubectl("create", "rolebinding", "edit", "--clusterrole=edit", account)
    token = jobs.kubectl("create", "token", "editor").strip()
    config = yaml.safe_load(jobs.cluster.kubectl("config", "view", "--minify", "--flatten"))
    config["users"][0]["user"] = {"token": token}
    config["contexts"][0]["context"]["namespace"] = jobs.namespace
    (path := tmp_path / "editor").write_text(yaml.safe_dump(config))
    return path
