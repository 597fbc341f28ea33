from tests.unit.frameworks.samples import valid
from training_operator.frameworks.paddle import Paddle
from training_operator.model.job import Replica

PADDLE = Paddle()


def test_without_a_master_worker_0_hosts_the_rendezvous_and_has_the_main_log():
    job = valid(PADDLE, {"Worker": 2})
    first, second = (PADDLE.env(job, replica) for replica in job.replicas())
    # A variable can refer only to those before it.
    assert list(first.items())[-2:] == [
        ("POD_IP_DUMMY", {"fieldRef": {"fieldPath": "status.podIP"}}),
        ("PADDLE_MASTER", "$(POD_IP_DUMMY):36543"),
    ]
    assert second == {
        "PYTHONUNBUFFERED": 1,
        "PADDLE_JOB_ID": "j",
        "PADDLE_NNODES": 2,
        "PADDLE_MASTER": "j-worker-0:36543",
    }
    assert [PADDLE.is_lead(job, replica) for replica in job.replicas()] == [True, False]


def test_every_master_is_a_server_and_only_the_first_is_the_host():
    job = valid(PADDLE, {"Master": 2, "Worker": 1})
    env = PADDLE.env(job, Replica("Master", 1))
    assert (env["PADDLE_MASTER"], env["PADDLE_SERVER_NUM"]) == ("j-master-0:36543", 1)
    assert [PADDLE.is_lead(job, replica) for replica in job.replicas()] == [True, True, False]


def test_an_elastic_policy_draws_a_warning():
    assert PADDLE.warnings(valid(PADDLE, {"Worker": 1})) == []
    assert PADDLE.warnings(valid(PADDLE, {"Worker": 1}, elasticPolicy={})) != []
