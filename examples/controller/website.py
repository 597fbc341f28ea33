"""Runs a Deployment for each Website, and lists the site in the ConfigMap `websites`."""

import asyncio
import os
import signal
from collections.abc import Iterator
from contextlib import suppress

import training_operator as op

WEBSITES = op.Resource("example.com", "v1", "Website", "websites")
DEPLOYMENTS = op.Resource("apps", "v1", "Deployment", "deployments")
CONFIG_MAPS = op.Resource("", "v1", "ConfigMap", "configmaps")
LABEL, FINALIZER = "example.com/website", "example.com/unlist"


class Spec(op.Model):
    image: str
    replicas: int = 1


class Status(op.Model):
    ready_replicas: int = 0


class Website(op.Object, frozen=True):
    metadata: op.FullMeta
    spec: Spec
    status: Status | None = None


class Deployment(op.Object, frozen=True):
    spec: op.Json
    status: Status


CRD = op.build_crd(WEBSITES, [op.Version("v1", Spec, Status, spec_required=True)])


def deployment(site: Website) -> op.Json:
    meta, labels = site.metadata, {LABEL: site.metadata.uid}
    metadata = {"namespace": meta.namespace, "name": meta.name, "labels": labels}
    owners = {"ownerReferences": [op.controller_reference(WEBSITES, meta)]}
    pod = {"containers": [{"name": "web", "image": site.spec.image}]}
    template = {"metadata": {"labels": labels}, "spec": pod}
    spec = {"replicas": site.spec.replicas, "selector": {"matchLabels": labels}}
    return {"metadata": metadata | owners, "spec": spec | {"template": template}}


def add_websites(manager: op.Manager) -> None:
    client = manager.client
    websites = manager.informers.get(op.Source(WEBSITES, Website))
    deployments = manager.informers.get(op.Source(DEPLOYMENTS, Deployment, label_selector=LABEL))

    async def sync(key: op.Key) -> float | None:
        if (site := websites.get(key)) is None:
            return None
        return await op.finalizer(client, WEBSITES, FINALIZER, site, apply=apply, cleanup=cleanup)

    async def apply(site: Website) -> float | None:
        meta, expectations = site.metadata, controller.expectations
        if not expectations.satisfied(meta.uid):  # The cache does not show our create yet.
            return expectations.expires_in(meta.uid)
        if not (owned := deployments.owned_by(meta.uid)):
            with expectations.creating(meta.uid, (DEPLOYMENTS, meta.name)):
                await client.create(DEPLOYMENTS, deployment(site))
            return None
        spec, status = owned[0].spec, owned[0].status
        if site.spec != Spec(spec["template"]["spec"]["containers"][0]["image"], spec["replicas"]):
            await client.patch(DEPLOYMENTS, *meta.key, deployment(site), type="strategic")
        if site.status != status:
            index = op.Key(meta.namespace, "websites")
            entry = {"data": {meta.name: str(status.ready_replicas)}}
            await client.patch(CONFIG_MAPS, *index, entry, type="apply", manager=meta.uid)
            await client.replace_status(WEBSITES, meta, status)
        return None

    async def cleanup(site: Website) -> None:
        namespace, name = site.metadata.key
        with suppress(op.NotFound):
            await client.patch(CONFIG_MAPS, namespace, "websites", {"data": {name: None}})

    controller = op.Controller(manager, "website", sync)
    controller.watch(websites)
    controller.owns(deployments)


def note_creator(review: op.Review[Website]) -> None:
    review.object.metadata.annotations["example.com/creator"] = review.user.username


def check_image(review: op.Review[Website]) -> Iterator[op.FieldError]:
    image = review.object.spec.image
    is_new = review.old is None or review.old.spec.image != image
    if is_new and (image.endswith(":latest") or ":" not in image.rpartition("/")[2]):
        yield op.FieldError("spec.image", "needs a version, as in nginx:1.27")


WEBHOOKS = [
    op.Defaulter(WEBSITES, Website, note_creator, operations=["CREATE"]),
    op.Validator(WEBSITES, Website, check_image),
]


async def main() -> None:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with op.Client(op.load_config()) as client:
        manager = op.Manager(client, namespaces=[client.config.namespace])
        add_websites(manager)
        serving = op.ServingSettings(service="website", namespace=client.config.namespace)
        op.WebhookServer(manager, serving, WEBHOOKS, local_address=os.getenv("WEBHOOK_ADDRESS", ""))
        await manager.run(stop)


if __name__ == "__main__":
    op.configure_logging()
    asyncio.run(main())
