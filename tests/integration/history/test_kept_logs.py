"""The logs of failed pods, read through the real API server from a kubelet that the test plays."""

import json
import logging
from base64 import b64decode
from copy import deepcopy

import pytest
from aiohttp import web

from tests.integration.deploy.workloads import Workspace, pytorch
from tests.support.local_server import local_server, never
from tests.support.proxy import Status
from tests.support.trainjobs import runtime, train_job
from training_operator.history.kept_logs import MAX_LOG_BYTES, logs_name
from training_operator.kube.resources import CONFIG_MAPS, EVENTS, NODES, PODS, SECRETS
from training_operator.runtime.logs import JsonFormatter, TextFormatter
from training_operator.sandbox import pod_status
from training_operator.sandbox.ports import LOOPBACK
from training_operator.testing.running import running_operator
from training_operator.testing.waiting import eventually

WHOLE = {"restartScope": "Job"}
JOBS = {
    "PyTorchJob": [pytorch("job", runPolicy={"recovery": WHOLE})],
    "TrainJob": [runtime(), train_job("job", recovery=WHOLE)],
}


@pytest.fixture
async def node(control_plane, client, namespace, tmp_path):
    """The server behind a Node that is named after the namespace."""
    async with local_server(tmp_path, client_ca=control_plane.certificate) as server:
        status = {
            "addresses": [{"type": "InternalIP", "address": LOOPBACK}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": server.port}},
        }
        await client.create(NODES, {"metadata": {"name": namespace}, "status": status})
        yield server
        await client.delete(NODES, "", namespace)


@pytest.fixture
async def space(crds, client, namespace, proxied, settings):
    async with running_operator(proxied, settings):
        yield Workspace(client, namespace)


async def crash(space, kubelet):
    """Fails the job's one pod, and returns it once its successor exists."""
    (pod,) = await kubelet.pods(count=1)
    await pod_status.bind(space.client, pod, space.namespace)
    await kubelet.run(pod)
    await kubelet.fail(pod, 137)

    async def replaced():
        pods = await space.client.list(PODS, space.namespace)
        return pods and pod["metadata"]["uid"] not in [each["metadata"]["uid"] for each in pods]

    await eventually(replaced)
    return pod


def name_for(job):
    return logs_name(job["metadata"]["name"], job["metadata"]["uid"])


async def kept_by(space, job):
    """The job's Secret, with its data as text."""
    kept = await space.client.get(SECRETS, space.namespace, name_for(job))
    return kept | {"data": {key: b64decode(text).decode() for key, text in kept["data"].items()}}


def answering(body):
    async def answer(request):
        return web.Response(body=body)

    return answer


@pytest.mark.parametrize("kind", JOBS)
async def test_the_end_of_the_log_outlives_the_pod(node, space, kubelet, kind, caplog):
    caplog.set_level(logging.INFO)
    node.answer = answering(b"step\n" * 20_000 + b"\xff\x1b[0mValueError: \xc3\xa9\n")
    *_, job = await space.create(*JOBS[kind])

    pod = await crash(space, kubelet)

    kept = await kept_by(space, job)
    assert name_for(job) not in str(await space.client.list(CONFIG_MAPS, space.namespace))
    assert kept["data"]["attempt-0.log"].endswith("step\n\x1b[0mValueError: é\n")
    assert kept["data"]["attempt-0.log"].startswith("step\n")
    assert MAX_LOG_BYTES - 10 < len(kept["data"]["attempt-0.log"]) <= MAX_LOG_BYTES
    assert kept["metadata"]["ownerReferences"][0]["uid"] == job["metadata"]["uid"]
    (request,) = node.requests
    assert request.path.endswith(
        f"{pod['metadata']['name']}/{pod['spec']['containers'][0]['name']}"
    )

    (line,) = (each for each in caplog.records if each.getMessage() == "job failure")
    wanted = {"kind": kind, "uid": job["metadata"]["uid"], "node": space.namespace, "pods": 1}
    assert wanted.items() <= json.loads(JsonFormatter().format(line)).items()
    assert f' node="{space.namespace}" exitCode=137' in TextFormatter().format(line)


async def test_the_log_of_a_pod_that_fails_before_the_first_status(node, space, kubelet, proxy):
    node.answer = answering(b"ImportError")
    refusal = proxy.inject(Status(500), resource="pytorchjobs", subresource="status", times=None)
    (job,) = await space.create(*JOBS["PyTorchJob"])
    (pod,) = await kubelet.pods(count=1)
    await pod_status.bind(space.client, pod, space.namespace)
    await kubelet.fail(await kubelet.run(pod), 1)

    await eventually(lambda: any(b"exitCode" in each.body for each in proxy.requests))
    proxy.rules.remove(refusal)

    async def kept():
        return name_for(job) in str(await space.client.list(SECRETS, space.namespace))

    await eventually(kept)
    assert (await kept_by(space, job))["data"] == {"attempt-0.log": "ImportError"}


async def test_logs_of_attempts_that_the_status_has_dropped_go_too(node, space, kubelet):
    node.answer = answering(b"first")
    (job,) = await space.create(*JOBS["PyTorchJob"])
    await crash(space, kubelet)
    listed = {"training.kubeflow.org/attempts": "attempt-0.log attempt-99.log"}
    stale = {"metadata": {"annotations": listed}, "stringData": {"attempt-99.log": "old"}}
    await space.client.patch(SECRETS, space.namespace, name_for(job), stale)

    node.answer = answering(b"first\ntraining-agent: restarting in place, attempt 1\nsecond")
    await crash(space, kubelet)

    kept = await kept_by(space, job)
    assert kept["data"] == {"attempt-0.log": "first", "attempt-1.log": "second"}


@pytest.mark.parametrize("trouble", ["silent kubelet", "older roles", "name taken"])
async def test_the_job_restarts_without_its_log(node, space, kubelet, proxy, trouble):
    node.answer = never if trouble == "silent kubelet" else answering(b"text")
    (job,) = await space.create(*JOBS["PyTorchJob"])
    if trouble == "older roles":
        proxy.inject(Status(403), subresource="log", times=None)
    if trouble == "name taken":
        metadata = {"name": name_for(job), "namespace": space.namespace}
        await space.client.create(SECRETS, {"metadata": metadata, "stringData": {"own": "text"}})

    await crash(space, kubelet)

    assert len(proxy.log(subresource="log")) == 1
    secrets = await space.client.list(SECRETS, space.namespace)
    assert [each for each in secrets if "attempt-0.log" in each.get("data", {})] == []
    assert (await space.status(job))["attempts"][0]["failure"]["exitCode"] == 137


@pytest.mark.parametrize("case", ["PyTorchJob", "TrainJob", "init container", "refused"])
async def test_a_secrets_value_is_copied_nowhere(node, space, kubelet, proxy, caplog, case):
    client, namespace, text = space.client, space.namespace, "login s3cr3t-value failed"
    node.answer = answering(text.encode())
    secret = {"metadata": {"name": "db", "namespace": namespace}}
    await client.create(SECRETS, secret | {"stringData": {"DB_PASS": "s3cr3t-value"}})
    manifests = deepcopy(JOBS.get(case, JOBS["PyTorchJob"]))
    spec = pod_spec_in(manifests)
    container = spec["containers"][0]
    if case == "init container":
        spec["initContainers"] = [container := {"name": "init", "image": "image"}]
    container["envFrom"] = [{"secretRef": {"name": "db"}}]
    if case == "refused":
        proxy.inject(Status(403), verb="get", resource="secrets", times=None)
    *_, job = await space.create(*manifests)
    (pod,) = await kubelet.pods(count=1)
    await pod_status.bind(client, pod, namespace)

    ended = {"name": container["name"], "state": {"terminated": {"exitCode": 1, "message": text}}}
    field = "initContainerStatuses" if case == "init container" else "containerStatuses"
    failed = {"status": {"phase": "Failed", field: [ended]}}
    await client.patch(PODS, namespace, pod["metadata"]["name"], failed, subresource="status")

    async def recorded():
        events = await client.list(EVENTS, namespace)
        kept = name_for(job) in str(await client.list(SECRETS, namespace))
        return kept and any(each["reason"] == "ExitedWithCode" for each in events)

    await eventually(recorded)
    status = await space.status(job)
    assert "s3cr3t" not in str((status, await client.list(EVENTS, namespace), caplog.text))
    if case == "refused":
        assert "cannot read Secret db" in status["lastFailure"]["message"]
    else:
        assert status["lastFailure"]["message"] == "login ${DB_PASS} failed"
        assert (await kept_by(space, job))["data"] == {"attempt-0.log": "login ${DB_PASS} failed"}
    # One read is for the message, and one for the log.
    assert len(proxy.log(verb="get", resource="secrets")) == 2


def pod_spec_in(value):
    if isinstance(value, dict):
        return value if "containers" in value else pod_spec_in([*value.values()])
    return next(filter(None, map(pod_spec_in, value)), None) if isinstance(value, list) else None


async def test_a_healthy_job_asks_for_no_log_and_no_secret(space, kubelet, proxy):
    (job,) = await space.create(pytorch("job"))
    (pod,) = await kubelet.pods(count=1)
    await kubelet.succeed(await kubelet.run(pod))

    async def ended():
        return [each.get("cause") for each in (await space.status(job)).get("attempts", ())] == [
            "Succeeded"
        ]

    await eventually(ended)
    others = [each for each in proxy.requests if each.verb not in ("list", "watch")]
    assert {(each.verb, each.resource) for each in others if each.verb != "delete"} <= {
        ("get", ""),
        ("create", "pods"),
        ("create", "services"),
        ("create", "events"),
        ("update", "pytorchjobs"),
        ("patch", "pytorchjobs"),
    }
