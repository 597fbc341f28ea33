import subprocess

import pytest

from tests.support.world import World, pytorch
from training_operator import PluginError
from training_operator.frameworks.pytorch_init import InitContainer
from training_operator.operator import Settings, job_kinds

METRIC = {"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization"}}}


def elastic(workers=2, **policy):
    return World(pytorch(workers, master=False, spec={"elasticPolicy": policy})).settle()


def test_a_static_job_tells_each_pod_its_rank_and_its_master():
    assert World(pytorch(spec={"nprocPerNode": "4"})).settle().env("j-worker-1") == {
        "PYTHONUNBUFFERED": "1",
        "MASTER_PORT": "23456",
        "PET_MASTER_PORT": "23456",
        "MASTER_ADDR": "j-master-0",
        "PET_MASTER_ADDR": "j-master-0",
        "WORLD_SIZE": "12",
        "RANK": "2",
        "PET_NODE_RANK": "2",
        "PET_NPROC_PER_NODE": "4",
        "PET_NNODES": "3",
    }


def test_an_elastic_job_meets_at_its_first_worker():
    assert elastic(minReplicas=1, maxReplicas=3, rdzvConf=[]).env("j-worker-1") == {
        "PYTHONUNBUFFERED": "1",
        "PET_NPROC_PER_NODE": "auto",
        "PET_RDZV_ENDPOINT": "j-worker-0:23456",
        "PET_RDZV_BACKEND": "c10d",
        "PET_NNODES": "1:3",
    }


@pytest.mark.parametrize(
    ("policy", "name", "value"),
    [
        ({}, "PET_NNODES", "2:2"),
        ({"minReplicas": 1}, "PET_NNODES", "1:1"),
        ({"maxReplicas": 5}, "PET_NNODES", "5:5"),
        ({"standalone": True}, "PET_STANDALONE", "1"),
        ({"maxRestarts": 0}, "PET_MAX_RESTARTS", "0"),
        ({"nProcPerNode": 8}, "PET_NPROC_PER_NODE", "8"),
        ({"rdzvHost": "etcd", "rdzvPort": 2379}, "PET_RDZV_ENDPOINT", "etcd:2379"),
        ({"rdzvConf": [{"key": "a", "value": "1"}, {"key": "b"}]}, "PET_RDZV_CONF", "a=1,b="),
    ],
)
def test_the_elastic_policy_becomes_torchrun_options(policy, name, value):
    assert elastic(**policy).env("j-worker-0")[name] == value


def test_an_elastic_job_succeeds_with_any_worker_and_a_static_one_with_all():
    assert elastic().start().exit("j-worker-1", 0).settle().state == "Succeeded"
    assert World(pytorch(master=False)).start().exit("j-worker-1", 0).settle().state == "Running"


@pytest.mark.parametrize("ending", ["metrics", "suspend", "success"])
def test_the_autoscaler_is_kept_in_step_and_goes_when_it_has_no_use(ending):
    world = elastic(minReplicas=1, maxReplicas=3, metrics=[METRIC]).start()
    policy = world.job["spec"]["elasticPolicy"]
    policy["maxReplicas"] = 4
    assert world.settle().named("HorizontalPodAutoscaler")["j"]["spec"] == {
        "scaleTargetRef": {"apiVersion": "kubeflow.org/v1", "kind": "PyTorchJob", "name": "j"},
        "minReplicas": 1,
        "maxReplicas": 4,
        "metrics": [METRIC],
    }
    if ending == "metrics":
        del policy["metrics"]
    elif ending == "success":
        world.exit("j-worker-0", 0)
    assert not world.edit(suspend=ending == "suspend").named("HorizontalPodAutoscaler")


def test_bounds_in_the_wrong_order_are_refused():
    world = elastic(minReplicas=3, maxReplicas=1)
    assert "spec.elasticPolicy.minReplicas" in world.status["conditions"][-1]["message"]


def waiting_with(init):
    return job_kinds(Settings(pytorch_init=init, kinds=["PyTorchJob"]))[0].plugin


@pytest.mark.parametrize(("resolves_at", "code"), [(3, 0), (4, 1)])
def test_a_worker_tries_to_resolve_its_master_as_often_as_it_may(tmp_path, resolves_at, code):
    world = World(pytorch(), waiting_with(InitContainer(max_tries=3))).settle()
    assert "initContainers" not in world.pods["j-master-0"]["spec"]
    *_, script = world.pods["j-worker-0"]["spec"]["initContainers"][0]["command"]
    programs = f"""
        sleep() {{ :; }}; getent() {{ false; }}
        nslookup() {{
            echo $1 >> asked; [ "$(wc -l < asked)" -ge {resolves_at} ] && echo Name:; false
        }}
    """
    assert subprocess.run(["sh", "-c", programs + script], cwd=tmp_path).returncode == code
    assert (tmp_path / "asked").read_text().split() == ["j-master-0"] * 3


def test_a_template_file_replaces_the_init_container(tmp_path):
    file = tmp_path / "init.yaml"
    file.write_text(
        "- name: wait\n  image: {{.InitContainerImage}}\n  args: ['{{ .MasterAddr}}/{{.MaxTries}}']"
    )
    world = World(pytorch(), waiting_with(InitContainer("busybox", 7, file))).settle()
    assert world.pods["j-worker-0"]["spec"]["initContainers"] == [
        {"name": "wait", "image": "busybox", "args": ["j-master-0/7"]}
    ]


@pytest.mark.parametrize("text", ["- image: {{.Image}}", "name: not-a-list", "- [unclosed"])
def test_a_bad_template_file_is_reported_at_the_start(tmp_path, text):
    (file := tmp_path / "init.yaml").write_text(text)
    with pytest.raises(PluginError, match=r"init\.yaml"):
        waiting_with(InitContainer(template_file=file))


@pytest.mark.parametrize("bound", ["minReplicas", "maxReplicas"])
def test_a_bound_of_zero_is_refused(bound):
    message = elastic(**{bound: 0}).status["conditions"][-1]["message"]
    assert f"spec.elasticPolicy.{bound}: must be at least 1" in message


def test_without_a_master_the_first_worker_leads():
    world = World(pytorch(2, master=False)).settle()
    for rank in (0, 1):
        env = world.env(f"j-worker-{rank}")
        assert env["MASTER_ADDR"] == env["PET_MASTER_ADDR"] == "j-worker-0"
        assert (env["RANK"], env["PET_NODE_RANK"], env["WORLD_SIZE"]) == (str(rank), str(rank), "2")
    assert "initContainers" not in world.pods["j-worker-0"]["spec"]
    assert "j-worker-0" in world.pods["j-worker-1"]["spec"]["initContainers"][0]["command"][-1]


@pytest.mark.parametrize(
    ("bounds", "nodes", "workers"),
    [({}, "3:3", (2, 2)), ({"minReplicas": 2, "maxReplicas": 5}, "2:5", (1, 4))],
)
def test_a_master_counts_among_the_nodes_of_an_elastic_job(bounds, nodes, workers):
    world = World(pytorch(2, spec={"elasticPolicy": bounds | {"metrics": [METRIC]}})).settle()
    assert {world.env(name)["PET_NNODES"] for name in world.pods} == {nodes}
    autoscaler = world.named("HorizontalPodAutoscaler")["j"]["spec"]
    assert (autoscaler["minReplicas"], autoscaler["maxReplicas"]) == workers


@pytest.mark.parametrize(
    ("name", "state"), [("init-pytorch", "Failed"), ("init-pytorch-2", "Created")]
)
def test_the_waiter_is_told_from_a_container_of_the_user_with_its_name(name, state):
    own = {"initContainers": [{"name": "init-pytorch", "image": "theirs"}]}
    world = World(pytorch(1, pod=own, backoffLimit=1)).settle()
    pod = world.pods["j-worker-0"]
    assert [c["name"] for c in pod["spec"]["initContainers"]] == ["init-pytorch", "init-pytorch-2"]
    pod["status"] = {
        "phase": "Pending",
        "initContainerStatuses": [{"name": name, "restartCount": 5}],
    }
    assert world.settle().state == state
