"""An eviction must not fail a job: not by its peers' crashes, and not by a default of Never."""

import pytest

from tests.support.nodes import ClusterNodes
from tests.support.world import World, pytorch
from training_operator.frameworks.jax import JAX
from training_operator.frameworks.translation.job_kind import FrameworkKind
from training_operator.model.defaults import ClusterDefaults

FIRST, SECOND = "j-worker-0", "j-worker-1"


def replaced(world):
    return world.settle().finish_terminations().wait(1).start()


def test_the_crashes_of_an_evicted_pods_peers_are_free():
    world = World(pytorch(7, backoffLimit=6)).start()
    world.preempt(FIRST)
    for name in world.pods.keys() - {FIRST}:
        world.crash(name)
    assert (replaced(world).state, world.retries) == ("Running", (0, 8))
    assert set(world.restarts) == {"disruption"}
    assert world.status["lastFailure"]["pod"] == FIRST
    assert world.wait(61).crash(SECOND).settle().retries == (1, 8)


@pytest.mark.parametrize(("minutes", "retries"), [(10, (0, 2)), (40, (1, 1))])
def test_a_peer_may_notice_only_at_its_watchdogs_time_out(minutes, retries):
    world = World(pytorch(backoffLimit=6)).start()
    started = world.time()
    replaced(world.wait(5).preempt(FIRST)).wait(60 * minutes).crash(SECOND, 134)
    (status,) = world.pods[SECOND]["status"]["containerStatuses"]
    status["lastState"]["terminated"]["startedAt"] = started
    assert world.settle().retries == retries


def test_a_kill_or_an_earlier_crash_still_counts():
    world = World(pytorch(backoffLimit=6)).start()
    world.crash(SECOND)
    world.now = world.now.replace(second=10)
    assert world.preempt(FIRST).settle().retries == (1, 1)
    assert world.crash(SECOND, 137).settle().retries == (2, 1)


def test_crashes_are_free_while_a_peers_node_is_not_ready():
    world = World(pytorch(backoffLimit=1)).start()
    world.pods[FIRST]["spec"]["nodeName"] = "n1"
    ClusterNodes(world).cut("n1")
    assert world.crash(SECOND).settle().retries == (0, 1)


def jax(role=None, **run_policy):
    template = {"spec": {"containers": [{"name": "jax", "image": "train"}]}}
    workers = {"Worker": {"replicas": 2, "template": template} | (role or {})}
    spec = {"jaxReplicaSpecs": workers, "runPolicy": run_policy}
    return World(pytorch() | {"kind": "JAXJob", "spec": spec}, JAX())


@pytest.mark.parametrize(
    ("role", "run_policy", "state"),
    [
        (None, {"recovery": {}}, "Running"),
        (None, {"recovery": {"restartScope": "Job"}}, "Running"),
        ({"restartPolicy": "Never"}, {"recovery": {"restartScope": "Job"}}, "Failed"),
        (None, {}, "Failed"),
    ],
)
def test_a_job_with_recovery_survives_unless_its_author_wrote_never(role, run_policy, state):
    assert replaced(jax(role, **run_policy).start().preempt(FIRST)).state == state


@pytest.mark.parametrize(("defaults", "limit"), [({}, 6), ({"backoffLimit": 1}, 1)])
def test_a_default_recovery_does_the_same_and_a_bug_still_ends_the_job(defaults, limit):
    world = jax()
    defaults = {"defaults": {"recovery": {"restartScope": "Job"}} | defaults}
    world.kind = FrameworkKind(JAX(), defaults=ClusterDefaults(defaults))
    for _ in range(limit + 1):
        world.start().exit(FIRST, 137).settle().finish_terminations().wait(300)
    assert (world.status["failureCause"], world.retries) == ("BackoffLimitExceeded", (limit, 0))
