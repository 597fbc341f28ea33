"""Namespaces for tests."""

from contextlib import suppress

from training_operator.kube.errors import AlreadyExists
from training_operator.kube.resources import NAMESPACES, SERVICE_ACCOUNTS


async def new_namespace(client):
    """It is ready for pods. Nothing deletes it, which would cost as much as a small test does."""
    created = await client.create(NAMESPACES, {"metadata": {"generateName": "test-"}})
    name = created["metadata"]["name"]
    with suppress(AlreadyExists):  # Its controller does the same, but later.
        await client.create(SERVICE_ACCOUNTS, {"metadata": {"namespace": name, "name": "default"}})
    return name
