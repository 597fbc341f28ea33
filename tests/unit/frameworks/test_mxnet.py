import json

import pytest

from tests.unit.frameworks.samples import progress, valid
from training_operator.frameworks.mxnet import MXNet
from training_operator.model.job import Replica

MX = MXNet()
TRAINING = {"Scheduler": 1, "Server": 2, "Worker": 1}
TUNING = {"TunerTracker": 1, "TunerServer": 1, "Tuner": 1}


def test_a_worker_is_told_of_the_scheduler_and_the_whole_cluster():
    job = valid(MX, {"Scheduler": 1, "Server": 1, "Worker": 1}, jobMode="MXTrain")
    assert MX.env(job, Replica("Worker", 0)) == {
        "MX_CONFIG": '{"cluster":{"scheduler":[{"url":"j-scheduler-0","port":9091}],'
        '"server":[{"url":"j-server-0","port":9091}],"worker":[{"url":"j-worker-0","port":9091}]},'
        '"labels":{"scheduler":"","server":"","worker":""},"task":{"type":"worker","index":0}}',
        "DMLC_PS_ROOT_PORT": 9091,
        "DMLC_PS_ROOT_URI": "j-scheduler-0",
        "DMLC_NUM_SERVER": 1,
        "DMLC_NUM_WORKER": 1,
        "DMLC_ROLE": "worker",
        "DMLC_USE_KUBERNETES": 1,
        "DMLC_WORKER_ID": 0,
    }


def test_a_tuner_has_no_scheduler_and_gets_the_servers_key_as_text():
    template = {
        "metadata": {"annotations": {"tuner-server-key": 'a"b'}},
        "spec": {"containers": [{"name": "mxnet", "image": "tune"}]},
    }
    job = valid(MX, TUNING | {"TunerServer": {"template": template}}, jobMode="MXTune")
    env = MX.env(job, Replica("Tuner", 0))
    assert (env["DMLC_PS_ROOT_PORT"], env["DMLC_PS_ROOT_URI"]) == (0, "")
    assert "DMLC_WORKER_ID" not in env
    labels = json.loads(env["MX_CONFIG"])["labels"]
    assert labels == {"tuner": "", "tunerserver": 'a"b', "tunertracker": ""}


@pytest.mark.parametrize(
    ("roles", "decider", "leads"),
    [
        (TRAINING, "Scheduler", [("Server", 0), ("Server", 1)]),
        (TUNING, "Tuner", [("Tuner", 0)]),
        ({"Worker": 1}, "Worker", [("Worker", 0)]),
    ],
)
def test_one_role_decides_the_state_and_some_pod_has_the_main_log(roles, decider, leads):
    job = valid(MX, roles, jobMode="MXTrain")
    for role, count in roles.items():
        only = {role: set(range(count))}
        assert MX.running(job, progress(running=only)) == (role == decider)
        assert MX.succeeded(job, progress(succeeded=only)) == (role == decider)
    assert [replica for replica in job.replicas() if MX.is_lead(job, replica)] == leads
