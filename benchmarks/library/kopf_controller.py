"""examples/controller/website.py in kopf.

kopf has no client for other objects, so this uses bare aiohttp, the cheapest there is. It posts no
events, as ours does not.
"""

import json
from typing import Any

import kopf

from benchmarks.bare import open_session

WEBSITES = "example.com", "v1", "websites"
LABEL, FINALIZER = "example.com/website", "example.com/unlist"
MERGE, STRATEGIC = "application/merge-patch+json", "application/strategic-merge-patch+json"
APPLY = "application/apply-patch+yaml"


@kopf.on.login()
def login(**arguments: Any) -> kopf.ConnectionInfo | None:
    return kopf.login_with_kubeconfig(**arguments)


@kopf.on.startup()
async def start(settings: kopf.OperatorSettings, memo: kopf.Memo, **_: Any) -> None:
    settings.posting.enabled = False
    settings.persistence.finalizer = FINALIZER
    # By default kopf keeps its progress in the status too, which this CRD would prune.
    settings.persistence.progress_storage = kopf.AnnotationsProgressStorage()
    memo.session = open_session()


async def send(
    memo: kopf.Memo, method: str, path: str, body: Any, content_type: str = "application/json"
) -> None:
    request = {"data": json.dumps(body), "headers": {"Content-Type": content_type}}
    async with memo.session.request(method, path, **request) as response:
        await response.read()
        if response.status not in (404, 409):
            response.raise_for_status()


def deployments(namespace: str) -> str:
    return f"/apis/apps/v1/namespaces/{namespace}/deployments"


def index(namespace: str) -> str:
    return f"/api/v1/namespaces/{namespace}/configmaps/websites"


def deployment(site: kopf.Body) -> dict[str, Any]:
    labels = {LABEL: site.meta.uid}
    pod = {"containers": [{"name": "web", "image": site.spec["image"]}]}
    manifest = {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": site.meta.name, "labels": labels},
        "spec": {
            "replicas": site.spec.get("replicas", 1),
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod},
        },
    }
    kopf.append_owner_reference(manifest, owner=site)
    return manifest


@kopf.on.create(*WEBSITES)
async def create(body: kopf.Body, namespace: str, memo: kopf.Memo, **_: Any) -> None:
    await send(memo, "POST", deployments(namespace), deployment(body))


@kopf.on.update(*WEBSITES, field="spec")
async def update(body: kopf.Body, namespace: str, name: str, memo: kopf.Memo, **_: Any) -> None:
    await send(memo, "PATCH", f"{deployments(namespace)}/{name}", deployment(body), STRATEGIC)


@kopf.on.delete(*WEBSITES)
async def cleanup(namespace: str, name: str, memo: kopf.Memo, **_: Any) -> None:
    await send(memo, "PATCH", index(namespace), {"data": {name: None}}, MERGE)


@kopf.on.event("apps", "v1", "deployments", labels={LABEL: kopf.PRESENT})
async def report(body: kopf.Body, namespace: str, name: str, memo: kopf.Memo, **_: Any) -> None:
    ready = body.status.get("readyReplicas", 0)
    if memo.get("reported") == ready:
        return
    entry = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "websites"},
        "data": {name: str(ready)},
    }
    manager = body.meta.labels[LABEL]
    await send(memo, "PATCH", f"{index(namespace)}?force=true&fieldManager={manager}", entry, APPLY)
    status = f"/apis/example.com/v1/namespaces/{namespace}/websites/{name}/status"
    await send(memo, "PATCH", status, {"status": {"readyReplicas": ready}}, MERGE)
    memo.reported = ready
