"""An MPIJob keeps its transport on a cluster where Kueue, which knows only v2beta1, sees it."""

import base64
import json
import ssl

import pytest
from aiohttp import web

from tests.integration.frameworks.test_mpi import ROLE_COUNTS, served
from tests.support.trainjobs import within
from tests.unit.frameworks.samples import manifest
from training_operator.frameworks.mpi.plugin import MPI
from training_operator.kube.errors import Conflict, Invalid
from training_operator.kube.resources import MUTATING_WEBHOOKS, ROLES, SECRETS
from training_operator.sandbox.ports import LOOPBACK
from training_operator.testing import eventually

FIELD, DEFAULT = "sshAuthMountPath", "/root/.ssh"


def job(namespace, version, name="j", **spec):
    return within(namespace, manifest(MPI, ROLE_COUNTS, version=version, name=name, **spec))


async def suspend_new_job(request):
    patch = json.dumps([{"op": "add", "path": "/spec/runPolicy", "value": {"suspend": True}}])
    review = await request.json()
    response = {
        "uid": review.pop("request")["uid"],
        "allowed": True,
        "patchType": "JSONPatch",
        "patch": base64.b64encode(patch.encode()).decode(),
    }
    return web.json_response(review | {"response": response})


@pytest.fixture
async def ours(installation, namespace):
    """Our webhooks. The mutating one is in place once it mirrors a field."""
    await installation.configure()
    await installation.ready(installation.start())
    probe = job(namespace, "v1", "probe", runPolicy={"recovery": {}})

    async def mirrors():
        stored = await installation.client.create(served("v1"), probe, dry_run=True)
        return stored["metadata"].get("annotations")

    await installation.refuses()
    await eventually(mirrors)
    return installation


@pytest.fixture
async def kueue(ours, client, namespace, tmp_path):
    """A webhook with the rule of Kueue's, and a name that also puts it after ours."""
    keys, port = await ours.keys(), ours.reserve_port()
    (tmp_path / "pair").write_bytes(keys["tls.crt"] + keys["tls.key"])
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "pair")
    app = web.Application()
    app.add_routes([web.post("/", suspend_new_job)])
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, LOOPBACK, port, ssl_context=context).start()
    rule = {"apiGroups": ["kubeflow.org"], "apiVersions": ["v2beta1"], "resources": ["mpijobs"]}
    webhook = {
        "name": "mpijob.queue.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "rules": [rule | {"operations": ["CREATE"]}],
        "clientConfig": {
            "service": {"name": ours.service, "namespace": namespace, "port": port},
            "caBundle": base64.b64encode(keys["ca.crt"]).decode(),
        },
    }
    name = f"kueue-{namespace}"
    await client.create(MUTATING_WEBHOOKS, {"metadata": {"name": name}, "webhooks": [webhook]})
    ours.names[name] = MUTATING_WEBHOOKS

    async def suspends():
        stored = await client.create(served("v1"), job(namespace, "v1"), dry_run=True)
        return stored["spec"].get("runPolicy")

    await eventually(suspends)
    yield
    await runner.cleanup()


async def test_a_queued_job_runs_by_the_version_it_was_written_in(kueue, client, namespace):
    jobs = {
        "older": ("v1", {}, None),
        "oldest": ("v1alpha2", {}, None),
        "newer": ("v2beta1", {}, DEFAULT),
        "restored": ("v1", {FIELD: DEFAULT}, DEFAULT),
    }
    for name, (version, spec, path) in jobs.items():
        stored = await client.create(served(version), job(namespace, version, name, **spec))
        assert (stored["spec"].get(FIELD), stored["spec"]["runPolicy"]) == (path, {"suspend": True})
        admit = {"spec": {"runPolicy": {"suspend": False}}}
        assert (await client.patch(served("v2beta1"), namespace, name, admit))["spec"].get(
            FIELD
        ) == path

    async def transports():
        found = [*await client.list(ROLES, namespace), *await client.list(SECRETS, namespace)]
        names = {each["metadata"]["name"] for each in found} - {"training-operator-webhook-cert"}
        assert names == {"older-launcher", "oldest-launcher", "newer-ssh", "restored-ssh"}
        return True

    await eventually(transports)


@pytest.fixture
async def stored_earlier(crds, client, namespace):
    return await client.create(served("v1"), job(namespace, "v1"))


async def test_a_stored_job_survives_v2beta1_but_cannot_be_switched(
    stored_earlier, ours, client, namespace
):
    async def rewritten():
        try:
            return await client.replace(
                served("v2beta1"), await client.get(served("v2beta1"), namespace, "j")
            )
        except Conflict:  # The operator wrote the status meanwhile.
            return None

    assert FIELD not in (await eventually(rewritten))["spec"]
    for version, path in [("v1", DEFAULT), ("v2beta1", "/home/me/.ssh")]:
        with pytest.raises(Invalid, match="cannot be added or removed"):
            await client.patch(served(version), namespace, "j", {"spec": {FIELD: path}})
