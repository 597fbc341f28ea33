import json

import pytest

from tests.support.world import configured
from tests.unit.frameworks.samples import loaded, progress, valid
from training_operator.frameworks.tensorflow import TensorFlow
from training_operator.model.job import Replica

TF = TensorFlow()


def config(roles, role, index=0, plugin=TF, **spec):
    return plugin.env(valid(plugin, roles, **spec), Replica(role, index))["TF_CONFIG"]


def test_tf_config_lists_every_role_in_sorted_order():
    assert config({"Worker": 2, "PS": 1}, "Worker", 1) == (
        '{"cluster":{"ps":["j-ps-0.ns.svc:2222"],'
        '"worker":["j-worker-0.ns.svc:2222","j-worker-1.ns.svc:2222"]},'
        '"task":{"type":"worker","index":1},"environment":"cloud"}'
    )


def test_addresses_end_in_the_cluster_domain():
    cluster = json.loads(
        config({"Worker": 2}, "Worker", plugin=configured(TensorFlow(), cluster_domain="corp.test"))
    )["cluster"]
    assert cluster["worker"][0] == "j-worker-0.ns.svc.corp.test:2222"


@pytest.mark.parametrize("roles", [{"Worker": 1}, {"Chief": 1, "PS": 0}, {"Worker": 1, "Board": 1}])
def test_a_job_of_one_known_replica_is_not_distributed(roles):
    job = valid(TF, roles)
    assert [TF.env(job, replica) for replica in job.replicas()] == [{}] * job.total


@pytest.mark.parametrize(
    ("roles", "role", "cluster"),
    [
        ({"Worker": 2}, "Worker", {"worker": {"1": "j-worker-1.ns.svc:2222"}, "ps": None}),
        ({"Worker": 1, "PS": 2}, "PS", {"worker": {}, "ps": ["j-ps-1.ns.svc:2222"]}),
        ({"Worker": 1, "PS": 1, "Evaluator": 2}, "Evaluator", {"worker": {}, "ps": []}),
    ],
)
def test_with_dynamic_workers_a_replica_knows_no_other_worker(roles, role, cluster):
    assert json.loads(config(roles, role, 1, enableDynamicWorker=True)) == {
        "cluster": cluster,
        "task": {"type": role.lower(), "index": 1},
    }


@pytest.mark.parametrize(
    ("roles", "policy", "done", "succeeded"),
    [
        ({"PS": 1, "Worker": 2}, "", {"Worker": {0}}, True),
        ({"PS": 1, "Worker": 2}, "", {"Worker": {1}, "PS": {0}}, False),
        ({"Worker": 2}, "AllWorkers", {"Worker": {0}}, False),
        ({"Worker": 2}, "AllWorkers", {"Worker": {0, 1}}, True),
        ({"Chief": 1, "Worker": 1}, "", {"Worker": {0}}, False),
        ({"Chief": 1, "Worker": 1}, "AllWorkers", {"Chief": {0}}, True),
        ({"Master": 2, "Worker": 1}, "", {"Master": {0}}, False),
        ({"Chief": 0, "Worker": 1}, "", {}, False),
    ],
)
def test_the_chief_or_else_the_workers_decide_success(roles, policy, done, succeeded):
    job = valid(TF, roles, successPolicy=policy)
    assert TF.succeeded(job, progress(succeeded=done)) == succeeded


@pytest.mark.parametrize(
    ("dynamic", "role", "policy", "tolerated"),
    [
        (True, "Worker", "Never", True),
        (True, "Worker", "ExitCode", False),
        (True, "PS", "Never", False),
        (False, "Worker", "Never", False),
    ],
)
def test_only_a_dynamic_worker_may_fail(dynamic, role, policy, tolerated):
    roles = {name: {"restartPolicy": policy} for name in ("PS", "Worker")}
    job = valid(TF, roles, enableDynamicWorker=dynamic)
    assert TF.tolerates(job, Replica(role, 0), None) == tolerated


def test_a_chief_and_a_master_exclude_each_other_in_any_case():
    (error,) = loaded(TF, {"chief": 1, "Master": 1}).errors
    assert error.path == "spec.tfReplicaSpecs"
