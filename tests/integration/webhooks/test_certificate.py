"""The certificate, as the real API server and two replicas see it."""

import asyncio
import ssl
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509

from tests.support.manager import PYTORCH_JOBS, pytorch_job
from tests.support.proxy import FaultProxy, LateRequest, Status
from training_operator.kube.certificates import issue, new_authority
from training_operator.kube.client import Client
from training_operator.kube.config import load_config
from training_operator.kube.errors import Forbidden
from training_operator.kube.resources import SECRETS, VALIDATING_WEBHOOKS, Resource
from training_operator.operator import Operator, Settings
from training_operator.runtime.election import ElectionConfig
from training_operator.runtime.serving import certificate
from training_operator.sandbox.ports import LOOPBACK
from training_operator.testing.waiting import eventually
from training_operator.webhooks.settings import WebhookSettings

PYTORCH = {"kinds": ["PyTorchJob"]}
TWO_KINDS = {"kinds": ["PyTorchJob", "JAXJob"]}
JAX_JOBS = Resource("kubeflow.org", "v1", "JAXJob", "jaxjobs")


def jax_job(namespace, container="jax"):
    job = pytorch_job(namespace, container=container)
    worker = job["spec"]["pytorchReplicaSpecs"]["Worker"]
    return job | {"kind": "JAXJob", "spec": {"jaxReplicaSpecs": {"Worker": worker}}}


async def serves(port, pem):
    served = await asyncio.to_thread(ssl.get_server_certificate, (LOOPBACK, port))
    return served.encode() == pem


@pytest.fixture
async def proxy(control_plane):
    async with FaultProxy(control_plane) as running, Client(load_config(running.kubeconfig)) as c:
        running.client = c
        yield running


async def start_two(installation, client=None):
    """PyTorchJobs are reviewed by the first replica, and JAXJobs by the second."""
    ports = [installation.port, installation.reserve_port()]

    def split(webhook):
        webhook["clientConfig"]["service"]["port"] = ports["jaxjob" in webhook["name"]]

    await installation.configure(split, **TWO_KINDS)
    return ports, [
        installation.start(
            client,
            port,
            # Certificates are backdated by as much, so the API server accepts those of the future.
            webhooks={"lifetime": 3600},
            # A busy machine must not cost the lease.
            election=ElectionConfig(
                "lease", installation.namespace, lease_duration=600, renew_deadline=500
            ),
            **TWO_KINDS,
        )
        for port in ports
    ]


async def test_two_replicas_that_race_agree_and_the_standby_serves_too(
    proxy, installation, namespace
):
    both_are_writing = asyncio.Event()
    proxy.inject(LateRequest(both_are_writing), times=2, verb="update", resource="secrets")
    ports, replicas = await start_two(installation, proxy.client)
    await eventually(lambda: len(proxy.log(verb="update", resource="secrets")) == 2)
    assert all("certificate: not ready" in r.manager.readiness_problems() for r in replicas)
    both_are_writing.set()
    await installation.ready(*replicas)
    await installation.refuses()
    await installation.refuses(JAX_JOBS, jax_job(namespace, "misspelt"))
    assert sorted(replica.manager.standby for replica in replicas) == [False, True]
    assert sorted(r.status for r in proxy.log(verb="update", resource="secrets")) == [200, 409]
    for port in ports:
        assert await serves(port, (await installation.keys())["tls.crt"])


async def test_no_job_is_turned_away_during_a_rotation(
    installation, client, namespace, monkeypatch
):
    ports, _ = await start_two(installation)
    await installation.refuses()
    await installation.refuses(JAX_JOBS, jax_job(namespace, "misspelt"))
    verdicts, done = [], asyncio.Event()

    async def submit():
        while not done.is_set():
            verdicts.append(await installation.verdict(PYTORCH_JOBS, pytorch_job(namespace)))
            verdicts.append(await installation.verdict(JAX_JOBS, jax_job(namespace)))

    async def step_at(minutes):
        """Moves the replicas' clock to just before a step, and returns what their timers change."""
        before, ahead = await installation.keys(), timedelta(minutes=minutes, seconds=-0.3)
        shift = start + ahead - datetime.now(UTC)
        monkeypatch.setattr(certificate, "_now", lambda: datetime.now(UTC) + shift)
        wake = {"metadata": {"annotations": {"minutes": str(minutes)}}}
        await client.patch(SECRETS, namespace, installation.secret, wake)

        async def changed():
            return {k: v for k, v in (await installation.keys()).items() if v != before[k]}

        changes = await eventually(changed)
        await installation.published()
        served = (before | changes)["tls.crt"]
        for port in ports:
            await eventually(lambda port=port: serves(port, served))
        count = len(verdicts)
        await eventually(lambda: len(verdicts) > count + 6)
        return set(changes)

    first = (await installation.keys())["ca.crt"]
    start = x509.load_pem_x509_certificate(first).not_valid_after_utc - timedelta(hours=1)
    submitting = asyncio.create_task(submit())
    try:
        assert await step_at(40) == {"ca.crt", "ca.key"}
        assert await step_at(50) == {"tls.crt", "tls.key"}
        assert await step_at(60) == {"ca.crt"}
    finally:
        done.set()
        await submitting
    assert set(verdicts) == {"accepted"}
    assert first not in (await installation.keys())["ca.crt"]


async def test_a_cleared_bundle_is_repaired_and_a_replica_that_cannot_is_not_ready(
    proxy, installation, namespace
):
    operator = installation.start(proxy.client, **PYTORCH)
    await installation.ready(operator)
    await installation.configure(**PYTORCH)
    await installation.refuses()
    keys = await installation.keys()

    proxy.inject(Status(403), times=None, verb="update", resource=VALIDATING_WEBHOOKS.plural)
    await installation.configure(**PYTORCH)

    async def distrusted():
        return "x509" in await installation.verdict(PYTORCH_JOBS, pytorch_job(namespace))

    await eventually(distrusted)
    await eventually(lambda: operator.manager.readiness_problems() == ["certificate: not ready"])
    proxy.rules.clear()
    await installation.refuses()
    await installation.ready(operator)
    assert await installation.keys() == keys


async def test_a_deleted_secret_is_made_anew(installation, client, namespace):
    await installation.configure(**PYTORCH)
    await installation.ready(installation.start(**PYTORCH))
    old = await installation.keys()
    await client.delete(SECRETS, namespace, installation.secret)
    await eventually(lambda: client.list(SECRETS, namespace))
    await installation.published()
    await installation.refuses()
    assert not set(old.values()) & set((await installation.keys()).values())


async def test_a_webhook_of_another_service_keeps_its_bundle(installation):
    def elsewhere(webhook):
        if "jaxjob" in webhook["name"]:
            webhook["clientConfig"]["service"]["name"] = "another"
            webhook["clientConfig"]["caBundle"] = b"theirs"

    await installation.configure(elsewhere, **TWO_KINDS)
    await installation.ready(installation.start(**TWO_KINDS))
    ours = (await installation.keys())["ca.crt"]
    assert await installation.bundles() == {
        f"{role}.{kind}.training-operator.kubeflow.org": bundle
        for role in ("validator", "defaulter")
        for kind, bundle in (("jaxjob", b"theirs"), ("pytorchjob", ours))
    }


async def test_the_certificate_of_another_tool_is_awaited_served_and_reloaded(
    proxy, installation, client, namespace
):
    authority = new_authority("tool", timedelta(days=1))
    await installation.configure(
        lambda webhook: webhook["clientConfig"].update(caBundle=authority.certificate_pem),
        **PYTORCH,
    )
    operator = installation.start(proxy.client, webhooks={"manage_certificate": False}, **PYTORCH)
    await eventually(lambda: operator.manager.readiness_problems() == ["certificate: not ready"])
    for _ in range(2):
        pair = issue(authority, "tool", hosts=[f"{installation.service}.{namespace}.svc"])
        data = {"tls.crt": pair.certificate_pem, "tls.key": pair.key_pem}
        await client.patch(SECRETS, namespace, installation.secret, {"data": data})
        await installation.ready(operator)
        await eventually(lambda pair=pair: serves(installation.port, pair.certificate_pem))
        await installation.refuses()
    assert {request.method for request in proxy.requests} == {"GET"}


async def test_a_secret_that_may_not_be_written_stops_the_start(proxy, installation, namespace):
    proxy.inject(Status(403, message="no secrets"), times=None, verb="update", resource="secrets")
    webhooks = WebhookSettings(namespace=namespace, address=f"{LOOPBACK}:0")
    with pytest.raises(Forbidden, match="no secrets"):
        await Operator(proxy.client, Settings(namespaces=[namespace], webhooks=webhooks)).run()
