import pytest

from tests.support.namespaces import new_namespace
from tests.support.proxy import FaultProxy
from training_operator import Client, load_config


@pytest.fixture
async def namespace(client):
    return await new_namespace(client)


@pytest.fixture
async def proxy(control_plane, request):
    """TLS would triple each connection's handshakes, so only tests of the library's I/O get it."""
    tls = request.path.parent.name in ("kube", "runtime")
    async with FaultProxy(control_plane, tls=tls) as started:
        yield started


@pytest.fixture
async def proxied(proxy):
    """A client with every right, behind the proxy."""
    async with Client(load_config(proxy.kubeconfig)) as client:
        yield client
