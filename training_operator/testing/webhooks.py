"""Tests webhooks: their handlers alone, or as a real API server calls them."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import jsonpatch
import msgspec

from training_operator.kube.errors import ApiError, FieldError
from training_operator.kube.models import Manifest, encode, to_json
from training_operator.kube.objects import Json
from training_operator.kube.resources import CONFIG_MAPS
from training_operator.runtime.admission.review import Kind, Request, answer
from training_operator.runtime.admission.server import WebhookServer
from training_operator.runtime.admission.webhook import (
    Defaulter,
    Operation,
    Review,
    User,
    Validator,
    Webhook,
    distinct,
)
from training_operator.runtime.manager import Manager
from training_operator.runtime.serving.settings import ServingSettings
from training_operator.sandbox.ports import LOOPBACK
from training_operator.testing.running import running
from training_operator.testing.waiting import eventually

_PROBE = "webhook-probe"


@dataclass(frozen=True)
class Admitted:
    object: Json
    """As the defaulters left it."""
    errors: list[FieldError]
    warnings: list[str]


async def admit(
    webhooks: Iterable[Webhook[Any]],
    new: Manifest | None,
    old: Manifest | None = None,
    *,
    subresource: str = "",
    dry_run: bool = False,
    username: str = "",
    groups: Sequence[str] = (),
    manager: Manager | None = None,
) -> Admitted:
    """Runs the defaulters and then the validators of one resource, with no cluster.

    With `old` it is an update, and with no `new` a delete. The result has the `object` as the
    defaulters left it, the `errors` and the `warnings`. A handler that fails raises AssertionError.
    """
    if (subject := old if new is None else new) is None:
        raise TypeError("admit needs a new object, an old one, or both")
    operation: Operation = "DELETE" if new is None else "CREATE" if old is None else "UPDATE"
    obj, errors, warnings = to_json(subject), [], []
    for webhook in sorted(distinct(webhooks), key=lambda each: isinstance(each, Validator)):
        other_kind = obj.get("kind", webhook.resource.kind) != webhook.resource.kind
        if webhook.subresource != subresource or (other_kind and not subresource):
            continue
        request = Request(
            "",
            Kind(webhook.resource.group, webhook.resource.kind),
            operation,
            obj.get("metadata", {}).get("namespace", ""),
            msgspec.Raw(encode(None if new is None else obj)),
            msgspec.Raw(encode(old)),
            dry_run,
            User(username, tuple(groups)),
        )
        result = await answer(webhook, request, manager)
        if result.failure:
            raise AssertionError(f"{webhook.name}: {result.failure}")
        obj = jsonpatch.apply_patch(obj, result.patch)
        errors += [each for each in result.errors if each not in errors]
        warnings += result.warnings
    return Admitted(obj, errors, warnings)


@asynccontextmanager
async def serving_webhooks(
    manager: Manager, webhooks: Iterable[Webhook[Any]]
) -> AsyncIterator[None]:
    """Runs the manager for the length of the block, in which the API server calls these webhooks.

    It calls them only for the manager's namespaces, so other tests can share the control plane.
    """
    client = manager.client
    namespace = next(iter(manager.namespaces), client.config.namespace)
    settings = ServingSettings(service="test", namespace=namespace)
    WebhookServer(manager, settings, [*webhooks, *_probes()], local_address=f"{LOOPBACK}:0")

    async def probe_shows(wanted: Json | None, denied: bool) -> bool:
        metadata = {"namespace": namespace, "name": _PROBE, "labels": {_PROBE: ""}}
        try:
            created = await client.create(CONFIG_MAPS, {"metadata": metadata}, dry_run=True)
        except ApiError as error:
            assert denied and f"{_PROBE}: {wanted}" in error.message, error
            return True
        return not denied and created.get("data") == wanted

    # The API server takes a moment to load a configuration, and to forget one.
    async with running(manager, manager.run) as run:
        called = asyncio.create_task(eventually(lambda: probe_shows({"seen": ""}, denied=True)))
        try:
            await asyncio.wait([run, called], return_when=asyncio.FIRST_COMPLETED)
            await (run if run.done() else called)
        finally:
            called.cancel()
        yield
    await eventually(lambda: probe_shows(None, denied=False))


def _probes() -> list[Webhook[Json]]:
    """One for each configuration, which the API server loads as a whole."""

    def mark(review: Review[Json]) -> None:
        review.object["data"] = {"seen": ""}

    def deny(review: Review[Json]) -> list[FieldError]:
        return [FieldError(_PROBE, str(review.object.get("data")))]

    only = {"objectSelector": {"matchLabels": {_PROBE: ""}}}
    return [
        Defaulter(CONFIG_MAPS, Json, mark, name=f"mark.{_PROBE}.test", overrides=only),
        Validator(CONFIG_MAPS, Json, deny, name=f"deny.{_PROBE}.test", overrides=only),
    ]
