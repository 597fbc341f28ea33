"""The watch of Nodes, against the real API server and Job controller."""

import contextlib
import logging

import pytest

from tests.integration.deploy.workloads import Workspace, pytorch
from tests.support.nodes import node
from tests.support.trainjobs import runtime, train_job
from training_operator import Client, load_config
from training_operator.client.install import rbac
from training_operator.kube.errors import NotFound
from training_operator.kube.objects import Key
from training_operator.kube.rbac import grant
from training_operator.kube.resources import NODES, ROLE_BINDINGS, ROLES, SERVICE_ACCOUNTS
from training_operator.model.nodes import NODE_SOURCE
from training_operator.operator import Settings, job_kinds
from training_operator.sandbox import pod_status
from training_operator.testing.running import running_operator
from training_operator.testing.waiting import eventually


@pytest.fixture
def settings(namespace):
    return Settings(namespaces=[namespace], kinds=["PyTorchJob", "TrainJob"])


@pytest.fixture
async def nodes(client, namespace):
    names = [f"{namespace}-{letter}" for letter in "abc"]
    for name in names:
        await client.create(NODES, node(name, pod_status.now()))
    yield names
    for name in names:
        with contextlib.suppress(NotFound):
            await client.delete(NODES, "", name)


async def run_on(client, kubelet, nodes, count):
    pods = await kubelet.pods(count=count)
    for pod, name in zip(pods, nodes, strict=False):
        await pod_status.bind(client, pod, name)
    return [await kubelet.run(pod) for pod in pods]


async def until(space, job, holds):
    async def check():
        status = await space.status(job)
        assert holds(status), status
        return status

    return await eventually(check)


async def test_a_heartbeat_wakes_no_job_and_a_node_that_is_not_ready_does(
    operator, nodes, client, namespace, kubelet
):
    space, cache = Workspace(client, namespace), operator.manager.informers.get(NODE_SOURCE)
    (job,) = await space.create(pytorch("job"))
    await run_on(client, kubelet, nodes, 1)
    await until(space, job, lambda status: status["timeSpent"]["phase"] == "running")
    woken = []
    operator._controllers[0]._nodes.subscribe(woken.extend)

    async def report(beat, **fields):
        status = node(nodes[0], "2020-01-01T00:00:00Z", **fields)["status"]
        status["conditions"][-1]["lastHeartbeatTime"] = f"2030-01-01T00:00:{beat:02}Z"
        stored = await client.patch(NODES, "", nodes[0], {"status": status}, subresource="status")
        version = stored["metadata"]["resourceVersion"]
        await eventually(lambda: cache.get(Key("", nodes[0])).metadata.resource_version == version)

    for beat in range(3):
        await report(beat, conditions=["SomeOtherCheck"] * (beat % 2))
    assert woken == []
    await report(3, ready="Unknown")
    assert nodes[0] in await space.waits(job, "NodeNotReady")
    woken.clear()
    await report(4, ready="Unknown")
    assert woken == []


async def test_a_trainjob_gets_new_pods_though_no_kubelet_confirms_the_lost_ones_end(
    operator, nodes, client, namespace, kubelet
):
    space = Workspace(client, namespace)
    settings = {"recovery": {"restartScope": "Job"}, "backoffLimit": 0}
    _, job = await space.create(runtime(), train_job("job", trainer={"numNodes": 2}, **settings))
    peer, lost = await run_on(client, kubelet, nodes, 2)
    await until(space, job, lambda status: status["state"] == "Running")
    await client.delete(NODES, "", nodes[1])
    status = await until(space, job, lambda status: status.get("freeRestarts") == 1)
    assert (status["lastFailure"]["reason"], status["lastFailure"]["node"]) == (
        "NodeLost",
        nodes[1],
    )
    await kubelet.finish_termination(peer)

    async def replaced():
        old = {each["metadata"]["uid"] for each in (peer, lost)}
        return old.isdisjoint(each["metadata"]["uid"] for each in await kubelet.pods(count=2))

    await eventually(replaced)


async def test_without_the_right_the_manager_says_so_once_and_runs_jobs(
    _own_crds, settings, nodes, client, namespace, kubelet, control_plane, caplog
):
    account = {"namespace": namespace, "name": "operator"}
    await client.create(SERVICE_ACCOUNTS, {"metadata": account})
    rules = rbac.namespaced_job_rules(job_kinds(settings))
    role, binding = grant("operator", rules, account, namespace)
    await client.create(ROLES, role)
    await client.create(ROLE_BINDINGS, binding)
    config = load_config(control_plane.kubeconfig_for(namespace, "operator"))
    caplog.set_level(logging.INFO)
    async with Client(config) as limited, running_operator(limited, settings):
        space = Workspace(client, namespace)
        (job,) = await space.create(pytorch("job"))
        (pod,) = await run_on(client, kubelet, nodes, 1)
        await kubelet.succeed(pod)
        await until(space, job, lambda status: "completionTime" in status)
    assert sum(message.startswith("nodes is forbidden") for message in caplog.messages) == 1
