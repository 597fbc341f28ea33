import pytest

from tests.unit.frameworks.samples import loaded, valid
from training_operator.frameworks.xgboost import XGBoost
from training_operator.model.job import Replica

XGBOOST = XGBoost()


@pytest.mark.parametrize("roles", [{"Master": {}}, {"Master": 1, "Worker": 0}])
def test_a_master_alone_is_told_of_no_workers(roles):
    env = XGBOOST.env(valid(XGBOOST, roles), Replica("Master", 0))
    assert (env["WORLD_SIZE"], env["RANK"]) == (1, 0)
    assert not {"WORKER_ADDRS", "WORKER_PORT"} & set(env)


@pytest.mark.parametrize("roles", [{"Worker": 1}, {"Master": 0}, {"Master": 2}])
def test_there_is_exactly_one_master(roles):
    (error,) = loaded(XGBOOST, roles).errors
    assert error.path.startswith("spec.xgbReplicaSpecs[Master]")
