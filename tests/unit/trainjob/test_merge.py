"""TrainJob + runtime -> JobSet, where the result deliberately differs from Trainer's."""

import pytest

from tests.support.trainjobs import (
    World,
    after,
    env_of,
    mpi_runtime,
    pod_of,
    pod_patch,
    replicated,
    runtime,
    train_job,
)
from training_operator.trainjob.runtimes import shipped_runtimes

GPU = "nvidia.com/gpu"


def merged(job, blueprint):
    world = World(job, blueprint, jobset=True)
    assert not world.conditions, world.status
    return {each["name"]: each for each in world.all("JobSet")["t"]["spec"]["replicatedJobs"]}


def size(job):
    spec = job["template"]["spec"]
    assert spec["parallelism"] == spec["completions"]
    return spec["parallelism"]


@pytest.mark.parametrize(
    ("own", "trainer", "expected"),
    [
        ({}, {}, "1"),
        ({}, {"resourcesPerNode": {"limits": {"cpu": 2}}}, "2"),
        ({}, {"resourcesPerNode": {"requests": {"cpu": "2500m"}, "limits": {"cpu": 8}}}, "3"),
        ({"limits": {GPU: 4}}, {"resourcesPerNode": {"limits": {"memory": "1Gi"}}}, "auto"),
        ({"limits": {"nvidia.com/mig-1g.5gb": 1, "cpu": 6}}, {}, "auto"),
        ({"limits": {"cpu": 16}, "claims": [{"name": "gpu"}]}, {}, "auto"),
        ({"limits": {"google.com/tpu": 4, "cpu": 96}}, {}, "4"),
        ({"limits": {"aws.amazon.com/neuroncore": 32, "cpu": 128}}, {}, "32"),
        ({"limits": {"rdma/hca": 1, "cpu": 6}}, {}, "6"),
        ({"limits": {GPU: 4, "cpu": 2}}, {"numProcPerNode": "cpu"}, "2"),
        ({"limits": {GPU: 4}}, {"numProcPerNode": "gpu"}, "gpu"),
        ({"limits": {GPU: 4}}, {"numProcPerNode": 3}, "3"),
        ({}, {"numProcPerNode": "5"}, "5"),
    ],
)
def test_the_process_count_comes_from_the_merged_resources(own, trainer, expected):
    blueprint = runtime(replicated(container={"resources": own}), policy={"torch": {}})
    node = merged(train_job(trainer=trainer), blueprint)["node"]
    assert env_of(node)["PET_NPROC_PER_NODE"] == expected


@pytest.mark.parametrize(
    ("policy", "variable", "value"),
    [
        ("torch", "PET_MASTER_ADDR", "t-main-0-0.mesh"),
        ("jax", "JAX_COORDINATOR_ADDRESS", "t-main-0-0.mesh:29500"),
        ("xgboost", "DMLC_TRACKER_URI", "t-main-0-0.mesh"),
    ],
)
def test_a_job_without_a_trainer_section_is_wired_to_its_real_head(policy, variable, value):
    main = replicated("main", container={"ports": [{"containerPort": 80}]})
    blueprint = runtime(main, policy={policy: {}}, network={"subdomain": "mesh"})
    job = merged(train_job(), blueprint)["main"]
    assert env_of(job)[variable] == value
    assert [p["containerPort"] for p in pod_of(job)["containers"][0]["ports"]] == [80, 29500]


def test_resources_apply_without_a_policy_keep_claims_and_stay_valid():
    own = {"claims": [{"name": "a"}], "requests": {GPU: "2"}, "limits": {"cpu": "1", GPU: "2"}}
    wanted = {"claims": [{"name": "b"}], "requests": {"cpu": "4"}, "limits": {GPU: "8"}}
    job = train_job(trainer={"resourcesPerNode": wanted})
    node = merged(job, runtime(replicated(container={"resources": own})))["node"]
    assert pod_of(node)["containers"][0]["resources"] == {
        "claims": [{"name": "a"}, {"name": "b"}],
        "requests": {"cpu": "4", GPU: "8"},
        "limits": {"cpu": "4", GPU: "8"},
    }


@pytest.mark.parametrize(
    ("nodes", "as_node", "workers", "hosts"),
    [
        (1, True, 0, ["t-launcher-0-0.t"]),
        (3, True, 2, ["t-node-0-0.t", "t-node-0-1.t", "t-launcher-0-0.t"]),
        (2, False, 2, ["t-node-0-0.t", "t-node-0-1.t"]),
    ],
)
@pytest.mark.parametrize("asker", ["job", "runtime"])
def test_mpi_runs_on_exactly_the_nodes_asked_for(nodes, as_node, workers, hosts, asker):
    job, blueprint = train_job(trainer={}), mpi_runtime(runLauncherAsNode=as_node)
    (job["spec"]["trainer"] if asker == "job" else blueprint["spec"]["mlPolicy"])["numNodes"] = (
        nodes
    )
    world = World(job, blueprint, jobset=True)
    assert [*map(size, world.all("JobSet")["t"]["spec"]["replicatedJobs"])] == [workers, 1]
    hostfile = world.all("ConfigMap")["t-mpi-hostfile"]["data"]["hostfile"]
    assert hostfile.splitlines() == [f"{host} slots=1" for host in hosts]


@pytest.mark.parametrize(
    ("name", "gpus", "nodes", "args", "expected"),
    [
        ("llama3.2-1b", 1, 1, [], "full_finetune_single_device llama3_2/1B_full_single_device"),
        ("qwen2.5-1.5b", 2, 1, [], "full_finetune_distributed qwen2_5/1.5B_full"),
        ("llama3.3-70b", 8, 2, [], "full_finetune_distributed llama3_3/70B_full_multinode"),
        (
            "llama3.2-3b",
            1,
            1,
            ["model.lora_attn_modules=[q]", "model.quantize_base=True"],
            "lora_finetune_single_device llama3_2/3B_qlora_single_device",
        ),
    ],
)
def test_torchtune_gets_the_recipe_for_its_shape(name, gpus, nodes, args, expected):
    node = replicated(container={"resources": {"limits": {GPU: gpus}}})
    blueprint = runtime(node, name=f"torchtune-{name}", policy={"torch": {}})
    trainer = {"command": ["tune", "run"], "args": args, "numNodes": nodes}
    job = merged(train_job(runtime=f"torchtune-{name}", trainer=trainer), blueprint)["node"]
    command = pod_of(job)["containers"][0]["command"]
    assert f"{command[-3]} {command[-1]}" == expected
    assert ("--rdzv_endpoint=t-node-0-0.t:29500" in command) == (gpus > 1)


@pytest.mark.parametrize(
    "older",
    [
        {"podSpecOverrides": [{"targetJobs": [{"name": "node"}], "nodeSelector": {"a": "old"}}]},
        {
            "podTemplateOverrides": [
                {"targetJobs": [{"name": "node"}], "spec": {"nodeSelector": {"a": "older"}}},
                {"targetJobs": [{"name": "node"}], "spec": {"nodeSelector": {"a": "old"}}},
            ]
        },
    ],
)
def test_the_fields_of_older_releases_apply_beneath_the_patches(older):
    patches = [pod_patch(nodeSelector={"b": "new"})]
    job = train_job(labels={"team": "x"}, runtimePatches=patches, **older)
    jobset = World(job, runtime(), jobset=True).all("JobSet")["t"]
    assert jobset["metadata"]["labels"] == {"team": "x"}
    assert pod_of(jobset["spec"]["replicatedJobs"][0])["nodeSelector"] == {"a": "old", "b": "new"}


def test_a_patched_volume_replaces_a_source_of_another_type():
    blueprint = runtime(replicated(pod={"volumes": [{"name": "v", "emptyDir": {}}]}))
    volumes = [{"name": "v", "persistentVolumeClaim": {"claimName": "c"}}]
    job = train_job(runtimePatches=[pod_patch(volumes=volumes)])
    assert pod_of(merged(job, blueprint)["node"])["volumes"] == volumes


def test_a_gang_holds_the_pods_that_start_together_with_their_final_requests():
    node = replicated(
        container={"resources": {"requests": {"cpu": 1}, "limits": {GPU: 1}}},
        dependsOn=after("fetch", "Complete"),
    )
    helpers = replicated("helper", None, replicas=3, dependsOn=after("fetch", "Complete"))
    blueprint = runtime(
        replicated("fetch", "dataset-initializer"), node, helpers, gang={"coscheduling": {}}
    )
    job = train_job(trainer={"numNodes": 2, "resourcesPerNode": {"requests": {"cpu": 4}}})
    world = World(job, blueprint, jobset=True)
    assert world.all("PodGroup")["t"]["spec"] == {
        "minMember": 5,
        "minResources": {"cpu": "8", GPU: "2"},
        "scheduleTimeoutSeconds": 60,
    }
    jobs = world.all("JobSet")["t"]["spec"]["replicatedJobs"]
    members = ["metadata" in each["template"]["spec"]["template"] for each in jobs]
    assert members == [False, True, True]


@pytest.mark.parametrize("shipped", shipped_runtimes(), ids=lambda each: each["metadata"]["name"])
def test_each_shipped_runtime_runs_two_nodes(shipped):
    job = train_job(trainer={"numNodes": 2}, runtimeRef={"name": shipped["metadata"]["name"]})
    cluster_wide = shipped | {"metadata": shipped["metadata"] | {"namespace": ""}}
    assert sum(map(size, merged(job, cluster_wide).values())) == 2
