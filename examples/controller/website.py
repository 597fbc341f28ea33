"""Runs a Deployment for each Website, and lists the site in the ConfigMap `websites`."""

import asyncio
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


async def main() -> None:
    async with op.Client(op.load_config()) as client:
        manager = op.Manager(client, namespaces=[client.config.namespace])
        add_websites(manager)
        await manager.run()


if __name__ == "__main__":
    op.configure_logging()
    asyncio.run(main())
