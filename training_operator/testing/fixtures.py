"""pytest fixtures. Load them with `pytest_plugins = ["training_operator.testing.fixtures"]`."""

import contextlib
import os
import shutil
from collections.abc import AsyncIterator, Iterator

import pytest
import pytest_asyncio

from training_operator.kube.client import Client
from training_operator.kube.config import load_config
from training_operator.kube.errors import AlreadyExists, Conflict, NotFound
from training_operator.kube.resources import NAMESPACES, SERVICE_ACCOUNTS
from training_operator.operator import Operator, Settings, job_kinds
from training_operator.sandbox.binaries import kubernetes_bin
from training_operator.sandbox.container_control_plane import ContainerControlPlane
from training_operator.sandbox.control_plane import ControlPlane
from training_operator.testing.kubelet import Kubelet
from training_operator.testing.running import running_operator

_CONTROL_PLANES = {"local": ControlPlane, "container": ContainerControlPlane}


@pytest.fixture(scope="session")
def control_plane(
    tmp_path_factory: pytest.TempPathFactory, pytestconfig: pytest.Config
) -> Iterator[ControlPlane]:
    """A real `ControlPlane`, shared by the whole session.

    With TRAINING_OPERATOR_CONTROL_PLANE=container, it runs in Docker.
    """
    where = os.environ.get("TRAINING_OPERATOR_CONTROL_PLANE") or "local"
    if where not in _CONTROL_PLANES:
        raise pytest.UsageError(
            f"TRAINING_OPERATOR_CONTROL_PLANE must be local or container, not {where!r}"
        )
    if where == "local" and (capture := pytestconfig.pluginmanager.getplugin("capturemanager")):
        # The first run downloads for a minute, and pytest would hide the progress.
        with capture.global_and_fixture_disabled():
            kubernetes_bin()
    with _CONTROL_PLANES[where](tmp_path_factory.mktemp("control-plane")) as plane:
        yield plane
    # pytest keeps the directory. The logs are worth that, and the data is large.
    shutil.rmtree(plane.directory / "etcd", ignore_errors=True)


@pytest_asyncio.fixture
async def client(control_plane: ControlPlane) -> AsyncIterator[Client]:
    """A client with every right."""
    async with Client(load_config(control_plane.kubeconfig)) as administrator:
        yield administrator


@pytest_asyncio.fixture
async def namespace(client: Client) -> AsyncIterator[str]:
    """The name of a fresh namespace that is ready for pods."""
    created = await client.create(NAMESPACES, {"metadata": {"generateName": "test-"}})
    name = created["metadata"]["name"]
    with contextlib.suppress(AlreadyExists):  # Its controller does the same, but later.
        await client.create(SERVICE_ACCOUNTS, {"metadata": {"namespace": name, "name": "default"}})
    yield name
    with contextlib.suppress(NotFound, Conflict):
        await client.delete(NAMESPACES, "", name)


@pytest.fixture
def kubelet(client: Client, namespace: str) -> Kubelet:
    """Plays the kubelet, by writing the pod status that a real one would."""
    return Kubelet(client, namespace)


@pytest.fixture
def settings(namespace: str) -> Settings:
    """The settings of `operator`. Override it to add plugins or a gang scheduler."""
    return Settings(namespaces=[namespace])


@pytest.fixture(scope="session")
def _installed_crds() -> set[str]:
    return set()


@pytest.fixture
def crds(control_plane: ControlPlane, settings: Settings, _installed_crds: set[str]) -> None:
    """Installs the CRDs of all built-in kinds, and of the plugins in `settings`."""
    _install(control_plane, Settings(plugins=settings.plugins), _installed_crds)


@pytest.fixture
def _own_crds(control_plane: ControlPlane, settings: Settings, _installed_crds: set[str]) -> None:
    """Only those of `settings.kinds`, if it names any: the API server is slow over each one."""
    _install(control_plane, settings, _installed_crds)


def _install(control_plane: ControlPlane, settings: Settings, installed: set[str]) -> None:
    if new := [kind for kind in job_kinds(settings) if kind.resource.name not in installed]:
        control_plane.install_crds(crd for kind in new for crd in kind.crds())
        installed.update(kind.resource.name for kind in new)


@pytest_asyncio.fixture
async def operator(_own_crds: None, client: Client, settings: Settings) -> AsyncIterator[Operator]:
    """An operator that runs for the length of the test, with its kinds' CRDs installed."""
    async with running_operator(client, settings) as running:
        yield running
