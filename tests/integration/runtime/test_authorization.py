"""Who may read /metrics, as the real API server decides."""

from contextlib import asynccontextmanager

import aiohttp
import pytest
from prometheus_client import CollectorRegistry

from training_operator import Client, Operator, Settings, load_config
from training_operator.kube.errors import ConfigError
from training_operator.kube.resources import ROLES, Resource
from training_operator.runtime.serving import authorization
from training_operator.runtime.serving.authorization import (
    ALLOWED_SECONDS,
    REFUSED_SECONDS,
    require_rbac,
)
from training_operator.runtime.serving.servers import metrics_app, serve
from training_operator.sandbox.ports import LOOPBACK
from training_operator.testing.waiting import eventually

BINDINGS = Resource(ROLES.group, "v1", "ClusterRoleBinding", "clusterrolebindings", False)


@pytest.fixture
def clock(monkeypatch):
    seconds = [0.0]
    monkeypatch.setattr(authorization, "now", lambda: seconds[0])
    return seconds


@pytest.fixture
def token(control_plane, namespace):
    return control_plane.kubectl("create", "token", "default", "-n", namespace).strip()


@asynccontextmanager
async def guarded(client):
    """Yields a function that gives the status of a request with this Authorization header."""

    async def status(header):
        headers = {"Authorization": header} if header else {}
        async with session.get(f"http://{LOOPBACK}:{port}/metrics", headers=headers) as answer:
            return answer.status

    app = metrics_app(CollectorRegistry(), require_rbac(client, "/metrics"))
    async with serve(app, f"{LOOPBACK}:0") as port, aiohttp.ClientSession() as session:
        yield status


async def test_a_right_is_needed_and_each_verdict_lasts_its_time(
    client, proxy, proxied, namespace, token, clock, monkeypatch
):
    monkeypatch.setattr(authorization, "MAX_REMEMBERED", 2)
    bearer = f"Bearer {token}"
    # The right comes through a group. Kubernetes' role for monitoring includes /metrics.
    binding = {
        "metadata": {"name": namespace},
        "roleRef": {"kind": "ClusterRole", "name": "system:monitoring"},
        "subjects": [{"kind": "Group", "name": f"system:serviceaccounts:{namespace}"}],
    }

    async def becomes(wanted, after):
        clock[0] += after
        return await status(bearer) == wanted

    async with guarded(proxied) as status:
        for header in ("", "Bearer", f"Basic {token}", "Bearer é"):
            assert await status(header) == 401
        assert proxy.requests == []
        assert [await status(bearer), await status(bearer)] == [403, 403]
        assert len(proxy.requests) == 2

        await client.create(BINDINGS, binding)
        await eventually(lambda: becomes(200, after=REFUSED_SECONDS))

        for stranger in "abc":
            assert await status(f"Bearer {stranger}") == 401
        asked = len(proxy.requests)
        assert await becomes(200, after=ALLOWED_SECONDS - 1)
        assert len(proxy.requests) == asked

        await client.delete(BINDINGS, "", namespace)
        await eventually(lambda: becomes(403, after=ALLOWED_SECONDS))


async def test_a_manager_that_may_not_review_admits_nobody_and_says_why(
    control_plane, namespace, token, caplog
):
    caplog.set_level("DEBUG")
    config = load_config(control_plane.kubeconfig_for(namespace, "default"))

    async with Client(config) as powerless, guarded(powerless) as status:
        assert await status(f"Bearer {token}") == 500

    assert 'cannot create resource "tokenreviews"' in caplog.text
    assert token not in caplog.text


async def test_tokens_are_never_asked_for_in_plain_text(client):
    with pytest.raises(ConfigError, match="needs --metrics-secure"):
        Operator(client, Settings(metrics_require_rbac=True))
