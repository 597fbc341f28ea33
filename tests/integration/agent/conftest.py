"""The status server, with the operator's own certificate and the API server's own tokens."""

import json
import ssl
from base64 import b64decode

import aiohttp
import pytest

from tests.integration.deploy.workloads import Workspace, resource_of
from tests.integration.webhooks.test_mirror import DASK
from training_operator.agent.reporting import audience, route
from training_operator.kube.objects import Key
from training_operator.kube.resources import SECRETS, SERVICE_ACCOUNTS
from training_operator.operator import Settings
from training_operator.plugins.loading import load_plugins
from training_operator.sandbox.ports import LOOPBACK, reserved_port
from training_operator.testing.running import running_operator
from training_operator.testing.waiting import eventually
from training_operator.webhooks.settings import WebhookSettings


@pytest.fixture
def settings(namespace):
    with reserved_port() as port:
        yield Settings(
            namespaces=[namespace],
            plugins=load_plugins([str(DASK)]),
            webhooks=WebhookSettings(
                namespace=namespace, address=f"{LOOPBACK}:0", hosts=[LOOPBACK]
            ),
            status_address=f"{LOOPBACK}:{port}",
            status_url=f"https://{LOOPBACK}:{port}",
        )


class Reporter(Workspace):
    def __init__(self, client, namespace, url, authority):
        super().__init__(client, namespace)
        self.url, self._tls = url, ssl.create_default_context(cadata=authority)

    async def token(self, job, *, pod=None, namespace=None, audiences=None):
        """What the kubelet asks for on behalf of `pod`."""
        spec = {"audiences": audiences or [audience(*self._named(job))]}
        if pod:
            meta = pod["metadata"]
            spec["boundObjectRef"] = {"apiVersion": "v1", "kind": "Pod", "name": meta["name"]}
        path = SERVICE_ACCOUNTS.path(namespace or self.namespace, "default", "token")
        answer = await self.client.request("POST", path, body={"spec": spec})
        return json.loads(answer)["status"]["token"]

    async def send(self, job, token, body, method="POST"):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        data = body if isinstance(body, bytes) else json.dumps(body)
        url = self.url + route(*self._named(job))
        async with (
            aiohttp.ClientSession() as session,
            session.request(method, url, data=data, headers=headers, ssl=self._tls) as response,
        ):
            answer = await response.json()
        assert response.ok or (answer["status"], answer["code"]) == ("Failure", response.status)
        return response.status

    async def until(self, job, holds):
        async def check():
            status = await self.status(job)
            assert holds(status), status
            return status

        return await eventually(check)

    def _named(self, job):
        return resource_of(job), Key(self.namespace, job["metadata"]["name"])


@pytest.fixture
async def reporter(crds, settings, client, proxied, namespace):
    """With an operator behind `proxy`."""
    secret = settings.webhooks.secret
    await client.create(SECRETS, {"metadata": {"namespace": namespace, "name": secret}})
    async with running_operator(proxied, settings) as operator:
        await eventually(lambda: not operator.manager.readiness_problems())
        keys = (await client.get(SECRETS, namespace, secret))["data"]
        yield Reporter(client, namespace, settings.status_url, b64decode(keys["ca.crt"]).decode())
