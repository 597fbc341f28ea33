"""pytest fixtures. Load them with `pytest_plugins = ["training_operator.testing.fixtures"]`."""

import contextlib
import shutil
from collections.abc import AsyncIterator, Iterator

import pytest
import pytest_asyncio

from training_operator.kube.client import Client
from training_operator.kube.config import load_config
from training_operator.kube.errors import AlreadyExists, Conflict, NotFound
from training_operator.kube.resources import NAMESPACES, SERVICE_ACCOUNTS
from training_operator.sandbox.control_plane import ControlPlane
from training_operator.testing.kubelet import Kubelet


@pytest.fixture(scope="session")
def control_plane(tmp_path_factory: pytest.TempPathFactory) -> Iterator[ControlPlane]:
    """A real control plane, shared by the whole session."""
    with ControlPlane(tmp_path_factory.mktemp("control-plane")) as plane:
        yield plane
    # pytest keeps the directory. The logs are worth that, and the data is large.
    shutil.rmtree(plane.directory / "etcd")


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
    return Kubelet(client, namespace)
