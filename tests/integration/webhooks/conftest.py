import asyncio
from base64 import b64decode
from contextlib import AsyncExitStack, suppress

import pytest

from tests.support.manager import PYTORCH_JOBS, pytorch_job
from training_operator.kube.errors import ApiError, NotFound
from training_operator.kube.resources import (
    MUTATING_WEBHOOKS,
    SECRETS,
    SERVICES,
    VALIDATING_WEBHOOKS,
)
from training_operator.operator import Operator, Settings, job_kinds
from training_operator.sandbox.ports import LOOPBACK, reserved_port
from training_operator.testing.waiting import eventually
from training_operator.webhooks.manifests import configurations
from training_operator.webhooks.settings import WebhookSettings

RESOURCES = {resource.kind: resource for resource in (MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS)}


class Installation:
    """Webhook configurations that lead to loopback, and that see only one test's objects."""

    service, secret = "operator", WebhookSettings.secret

    def __init__(self, client, namespace, stack):
        self.client, self.namespace, self._stack = client, namespace, stack
        self.port = self.reserve_port()
        self.names = {}

    def reserve_port(self):
        return self._stack.enter_context(reserved_port())

    async def configure(self, edit=lambda webhook: None, **settings):
        """Creates the configurations, or replaces them with ones that have no caBundle."""
        ours = f'has(request.namespace) && request.namespace == "{self.namespace}"'
        kinds = job_kinds(Settings(**settings))
        for body in configurations(kinds, self.service, self.namespace, self.port):
            resource, name = RESOURCES[body["kind"]], body["metadata"]["name"]
            for webhook in body["webhooks"]:
                webhook["matchConditions"] = [{"name": "this-test", "expression": ours}]
                edit(webhook)
            if name in self.names:
                await self.client.patch(resource, "", name, {"webhooks": body["webhooks"]})
            else:
                await self.client.create(resource, body)
                self.names[name] = resource

    async def remove(self):
        for name, resource in self.names.items():
            with suppress(NotFound):
                await self.client.delete(resource, "", name)

    def start(self, client=None, port=None, webhooks=None, **settings):
        """An operator that runs until the test ends."""
        address = f"{LOOPBACK}:{port or self.port}"
        webhooks = WebhookSettings(
            service=self.service, namespace=self.namespace, address=address, **webhooks or {}
        )
        settings = Settings(namespaces=[self.namespace], webhooks=webhooks, **settings)
        operator, stop = Operator(client or self.client, settings), asyncio.Event()
        task = asyncio.create_task(operator.run(stop))
        self._stack.push_async_callback(lambda: stop.set() or task)
        return operator

    async def ready(self, *operators):
        def no_problems():
            assert [p for each in operators for p in each.manager.readiness_problems()] == []
            return True

        await eventually(no_problems)

    async def verdict(self, resource, body):
        """What the API server says to a create."""
        try:
            await self.client.create(resource, body, dry_run=True)
        except ApiError as error:
            return str(error)
        return "accepted"

    async def refuses(self, resource=PYTORCH_JOBS, body=None):
        """Waits until the API server has loaded its configuration and a webhook refuses."""

        async def refusal():
            bad = body or pytorch_job(self.namespace, container="misspelt")
            said = await self.verdict(resource, bad)
            assert "denied the request" in said
            return said

        return await eventually(refusal)

    async def keys(self):
        secret = await self.client.get(SECRETS, self.namespace, self.secret)
        return {name: b64decode(value) for name, value in secret.get("data", {}).items()}

    async def bundles(self):
        return {
            webhook["name"]: b64decode(webhook["clientConfig"].get("caBundle", ""))
            for name, resource in self.names.items()
            for webhook in (await self.client.get(resource, "", name))["webhooks"]
        }

    async def published(self):
        async def everywhere():
            bundle = (await self.keys()).get("ca.crt")
            return bundle and set((await self.bundles()).values()) == {bundle}

        await eventually(everywhere)


@pytest.fixture
async def installation(crds, client, namespace):
    """With an empty Secret, as a fresh install has."""
    async with AsyncExitStack() as stack:
        installed = Installation(client, namespace, stack)
        stack.push_async_callback(installed.remove)
        await client.create(
            SECRETS, {"metadata": {"namespace": namespace, "name": installed.secret}}
        )
        service = {"metadata": {"namespace": namespace, "name": installed.service}}
        service["spec"] = {"type": "ExternalName", "externalName": LOOPBACK}
        await client.create(SERVICES, service)
        yield installed
