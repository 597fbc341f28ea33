"""Real projects train on two of three nodes while one of them is taken away.

No assertion depends on the machine's speed. `-rP` shows the times that each test has measured.
"""

import asyncio
import contextlib
import json
import os
import time
from pathlib import Path

import pytest
import yaml

from tests.e2e.installation import leader
from tests.e2e.jobs import PATIENCE
from tests.e2e.spread_training import DDP, TRAINER, SpreadTraining, apart_from
from tests.e2e.timeline import Timeline
from tests.e2e.workers import managers_cut_off
from training_operator.kube.objects import mapping_at
from training_operator.testing.waiting import eventually

NODE_LOSS_SECONDS = 10
SPOT_NOTICE = "aws-node-termination-handler/spot-itn"
WORKLOADS = [pytest.param(TRAINER, id="trainer"), pytest.param(DDP, id="ddp")]
BOTH = pytest.mark.parametrize("workload", WORKLOADS)


@pytest.fixture
def manager(installed):
    return None


@pytest.fixture
async def training(workers, jobs, workload, tmp_path):
    with contextlib.ExitStack() as stack:
        training = SpreadTraining(jobs, workload, stack, tmp_path)
        recovery = {"nodeLossSeconds": NODE_LOSS_SECONDS}
        if workload.kind == "TrainJob":
            training.apply_runtime()
        else:
            recovery |= {"restartScope": "Job", "agent": {}}
        await training.start(training.manifest(recovery))
        yield training


def victim(workers, training):
    names = [pod["spec"]["nodeName"] for pod in training.first_pods]
    return workers.get(names.pop(training.workload.victim)) or workers[names[0]]


@pytest.fixture
def node(workers, training):
    return victim(workers, training)


def measured(what, **values):
    figures = ", ".join(f"{name} {round(value, 1)}" for name, value in values.items())
    print(f"measured: {what}: {figures}; load {os.getloadavg()[0]:.1f}")


def is_alive(pid):
    return Path(f"/proc/{pid}").exists()


def waits_for(reason):
    return lambda job: mapping_at(job, "status", "waiting").get("reason") == reason


async def not_ready(training, node):
    """When the node's Ready condition turned."""

    def turned(state):
        ready = [each for each in state["status"]["conditions"] if each["type"] == "Ready"]
        return state["metadata"]["name"] == node.name and ready[0]["status"] != "True"

    with contextlib.closing(Timeline(training.jobs.cluster, "/api/v1/nodes")) as nodes:
        return await training.jobs.until(lambda: nodes.first(turned))


def assert_moved_for_free(training, node):
    status = training.status
    assert training.counts == (0, training.first_counts[1] + 1), status
    assert status["lastFailure"]["node"] == node.name, status
    assert node.name not in {pod["spec"]["nodeName"] for pod in training.pods()}


@contextlib.asynccontextmanager
async def drain(training, node):
    draining = asyncio.create_task(asyncio.to_thread(node.drain))
    yield
    await draining
    training.jobs.cluster.kubectl("uncordon", node.name)


@contextlib.asynccontextmanager
async def termination_notice(training, node):
    node.taint(f"{SPOT_NOTICE}=true:NoSchedule")
    yield
    node.taint(f"{SPOT_NOTICE}-")


@contextlib.asynccontextmanager
async def node_fault(training, node):
    node.set_condition("KernelDeadlock")
    yield
    node.set_condition("KernelDeadlock", "False")


@contextlib.asynccontextmanager
async def preemption(training, node):
    """The scheduler makes room for a pod that cannot share a node with the job's."""
    urgent = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": 1000}
    container = {"name": "main", "image": training.jobs.cluster.busybox, "command": ["sleep", "1d"]}
    pod = {
        "nodeSelector": {"kubernetes.io/hostname": node.name},
        "affinity": apart_from(training.labels),
        "priorityClassName": "urgent",
        "containers": [container],
    }
    documents = [
        urgent | {"metadata": {"name": "urgent"}},
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "urgent"}, "spec": pod},
    ]
    training.jobs.kubectl("apply", "--filename=-", input=yaml.safe_dump_all(documents))
    yield
    training.jobs.kubectl("delete", "pod", "urgent", "--now")


def set_suspend(training, suspend):
    spec = {"suspend": suspend}
    patch = {"spec": spec if training.workload.kind == "TrainJob" else {"runPolicy": spec}}
    training.jobs.kubectl("patch", training.name, "--type=merge", "--patch", json.dumps(patch))


async def resumes_with_every_step(training, what):
    await eventually(lambda: not any(map(is_alive, training.first_pids.values())), timeout=PATIENCE)
    exited = time.time()
    await training.trains_anew()
    lost, new_pod = training.steps_lost(), training.new_pod_at()
    saved = training.saved_at(new_pod)
    measured(what, steps_lost=lost, save_to_exit=exited - saved, save_to_new_pod=new_pod - saved)
    assert (lost, training.counts[0]) == (0, 0), (what, training.status)


@BOTH
async def test_no_disruption_loses_a_step_or_costs_a_retry(training, workers):
    for disruption in (drain, termination_notice, preemption, node_fault):
        node = victim(workers, training)
        await training.begins_a_long_step()
        async with disruption(training, node):
            await training.saves_on_sigterm()
            await resumes_with_every_step(training, disruption.__name__)
            assert_moved_for_free(training, node)
        training.remember()

    await training.begins_a_long_step()
    set_suspend(training, True)
    await training.saves_on_sigterm()
    set_suspend(training, False)
    await resumes_with_every_step(training, "suspend")


@BOTH
async def test_a_node_that_dies_and_is_deleted_is_named_and_costs_no_retry(training, node):
    node.kill()
    node.delete()
    deleted = time.time()

    await training.trains_anew()

    measured(
        "death",
        deletion_to_new_pod=training.new_pod_at() - deleted,
        to_training=time.time() - deleted,
    )
    assert_moved_for_free(training, node)


@pytest.mark.parametrize(
    "workload", [WORKLOADS[0], pytest.param(DDP, id="ddp", marks=pytest.mark.ci)]
)
async def test_a_node_that_is_cut_off_is_left_and_its_rank_stops_when_it_heals(training, node):
    old_rank = training.first_pids[training.workload.victim]

    node.cut()

    turned = await not_ready(training, node)
    await training.trains_anew()
    said = training.job_states.first(waits_for("NodeNotReady"))
    assert said, "the job never said that its node was not ready"
    measured(
        "cut",
        not_ready_to_said=said - turned,
        not_ready_to_new_pod=training.new_pod_at() - turned,
        to_training=time.time() - turned,
    )
    assert_moved_for_free(training, node)
    steps, pods = training.steps_begun(old_rank), training.pods()
    assert is_alive(old_rank)

    node.heal()
    healed = time.time()

    await training.jobs.until(lambda: not is_alive(old_rank))
    measured("heal", heal_to_rank_stopped=time.time() - healed)
    await training.trains()
    assert training.steps_begun(old_rank) == steps
    assert [pod["metadata"]["uid"] for pod in training.pods()] == [
        pod["metadata"]["uid"] for pod in pods
    ]
    assert_moved_for_free(training, node)


@BOTH
async def test_training_goes_on_while_only_a_kubelet_or_the_manager_is_away(
    cluster, training, node
):
    node.stop_kubelet()
    await not_ready(training, node)

    await training.trains_undisturbed(3 * NODE_LOSS_SECONDS)

    node.start_kubelet()
    await training.jobs.until(lambda: node.condition("Ready")["status"] == "True")
    await training.trains_undisturbed(NODE_LOSS_SECONDS)

    with managers_cut_off(cluster, from_api_server=False):
        await training.jobs.until(lambda: training.job_states.first(waits_for("AgentNotHeard")))
        await training.trains_undisturbed(2 * NODE_LOSS_SECONDS)
    with managers_cut_off(cluster, from_api_server=True):
        await training.trains_undisturbed(4 * NODE_LOSS_SECONDS)  # Its lease runs out.

    await training.jobs.until(lambda: leader(cluster) and "waiting" not in training.status)
    await training.trains_undisturbed(NODE_LOSS_SECONDS)
