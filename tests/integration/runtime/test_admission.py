"""The real API server calls an author's webhooks."""

import asyncio
import json

import pytest

import training_operator as op
from training_operator.kube.resources import CONFIG_MAPS, PODS, SECRETS, SERVICES
from training_operator.sandbox.ports import LOOPBACK, reserved_port
from training_operator.testing import eventually, serving_webhooks


class Container(op.Model):
    name: str
    image: str


class PodSpec(op.Model):
    containers: list[Container]


class Pod(op.Object, frozen=True):
    spec: PodSpec


def pod(namespace):
    container = {"name": "a", "image": "a:1", "args": ["kept"]}
    return {"metadata": {"namespace": namespace, "name": "a"}, "spec": {"containers": [container]}}


def refuse(review):
    yield op.FieldError("", f"no {review.operation} of {review.object.metadata.name}")


async def test_a_defaulter_of_a_built_in_resource_keeps_what_it_does_not_know(client, namespace):
    reviews = []

    def add_sidecar(review):
        reviews.append(review)
        containers = review.object.spec.containers
        containers[0].image = "mirror/a:1"
        containers.insert(0, Container(name="side", image="side:1"))

    manager = op.Manager(client, namespaces=[namespace])
    async with serving_webhooks(manager, [op.Defaulter(PODS, Pod, add_sidecar)]):
        created = await client.create(PODS, pod(namespace), dry_run=True)
    found = [(each["image"], each.get("args")) for each in created["spec"]["containers"]]
    assert found == [("side:1", None), ("mirror/a:1", ["kept"])]
    (review,) = reviews
    assert (review.operation, review.namespace, review.dry_run) == ("CREATE", namespace, True)
    assert "system:authenticated" in review.user.groups
    assert review.manager is manager


async def test_deletes_and_subresources_are_reviewed_while_the_server_runs(client, namespace):
    hooks = [
        op.Validator(PODS, Pod, refuse, operations=["DELETE"]),
        op.Validator(PODS, Pod, refuse, subresource="status"),
    ]
    async with serving_webhooks(op.Manager(client, namespaces=[namespace]), hooks):
        await client.create(PODS, pod(namespace))
        with pytest.raises(op.Forbidden, match="denied the request: no DELETE of a"):
            await client.delete(PODS, namespace, "a")
        with pytest.raises(op.Forbidden, match="denied the request: no UPDATE of a"):
            failed = {"status": {"phase": "Failed"}}
            await client.patch(PODS, namespace, "a", failed, subresource="status")
    await client.delete(PODS, namespace, "a")


async def test_the_manifests_give_a_server_all_that_it_needs(
    control_plane, client, namespace, start
):
    only = {"objectSelector": {"matchLabels": {"guarded": ""}}}
    hooks = [op.Validator(CONFIG_MAPS, op.Object, refuse, overrides=only)]
    guarded = {"metadata": {"namespace": namespace, "name": "a", "labels": {"guarded": ""}}}

    async def is_called():
        try:
            await client.create(CONFIG_MAPS, guarded, dry_run=True)
        except op.ApiError as error:
            return "no CREATE of a" in error.message

    with reserved_port() as port:
        serving = op.ServingSettings(service="a", namespace=namespace, address=f"{LOOPBACK}:{port}")
        items = op.webhook_manifests(
            serving, hooks, service_account="default", pod_labels={"a": "b"}, namespaces=[namespace]
        )
        # No pod runs here, so the Service is made to lead to this process.
        items[-1]["webhooks"][0]["clientConfig"]["service"]["port"] = port
        listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
        control_plane.kubectl("apply", "-f", "-", input=listed)
        try:
            await client.delete(SERVICES, namespace, "a")
            spec = {"type": "ExternalName", "externalName": LOOPBACK}
            metadata = {"namespace": namespace, "name": "a"}
            await client.create(SERVICES, {"metadata": metadata, "spec": spec})
            config = op.load_config(control_plane.kubeconfig_for(namespace, "default"))
            async with op.Client(config) as limited:
                manager, stop = op.Manager(limited, namespaces=[namespace]), asyncio.Event()
                op.WebhookServer(manager, serving, hooks)
                running = await start(manager, stop)
                await eventually(is_called)
                assert manager.readiness_problems() == []
                stop.set()
                await running
            assert "tls.crt" in (await client.get(SECRETS, namespace, "a-webhook-cert"))["data"]
        finally:
            control_plane.kubectl("delete", "-f", "-", input=listed)
