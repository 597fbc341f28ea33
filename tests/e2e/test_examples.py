"""Every example trains with its real framework. Each script fails unless its replicas talked."""

import re

import pytest
import yaml

from tests.e2e import environments
from tests.e2e.cluster import run
from tests.e2e.jobs import LEARNED, example
from tests.e2e.manager import COMMAND
from tests.e2e.restricted import apply_restricted

WORKERS = ["worker-0", "worker-1"]


def example_with(services, name):
    documents = example(f"{name}/job.yaml")
    documents[-1]["spec"].setdefault("runPolicy", {})["services"] = services
    return documents


@pytest.mark.parametrize(
    ("environment", "replicas"),
    [
        pytest.param(
            environments.PYTORCH, ["master-0", *WORKERS], id="pytorch", marks=pytest.mark.ci
        ),
        pytest.param(environments.TENSORFLOW, WORKERS, id="tensorflow"),
        pytest.param(environments.JAX, WORKERS, id="jax"),
        pytest.param(environments.XGBOOST, ["master-0", *WORKERS], id="xgboost"),
        pytest.param(environments.PADDLE, WORKERS, id="paddle"),
        pytest.param(environments.MXNET, WORKERS, id="mxnet"),
    ],
)
@pytest.mark.parametrize("services", ["PerReplica", "PerJob"])
async def test_every_replica_learns_from_the_others(jobs, environment, replicas, services):
    job = jobs.apply(example_with(services, environment.name), environment)

    stored = await jobs.reaches(job)

    name = stored["metadata"]["name"]
    assert stored["status"].get("services", "PerReplica") == services

    # Some frameworks hand out ranks in order of arrival.
    pattern = LEARNED.format(r"(\d+)", len(replicas))
    ranks = [int((await jobs.prints(f"{name}-{replica}", pattern))[1]) for replica in replicas]
    assert sorted(ranks) == list(range(len(replicas)))


@pytest.mark.parametrize("replicas", [["master-0", "worker-0"], WORKERS], ids=["master", "workers"])
async def test_pytorch_trains_under_restricted_pod_security(jobs, replicas):
    script, job = example("pytorch/job.yaml")
    roles = job["spec"]["pytorchReplicaSpecs"]
    if replicas == WORKERS:
        del roles["Master"]
    else:
        roles["Worker"]["replicas"] = 1

    await jobs.reaches(apply_restricted(jobs, [script, job], environments.PYTORCH))

    for rank, replica in enumerate(replicas):
        await jobs.prints(f"pytorch-example-{replica}", LEARNED.format(rank, 2))
    pod = jobs.get("pod", f"pytorch-example-{replicas[1]}")
    assert [each["name"] for each in pod["spec"]["initContainers"]] == ["init-pytorch"]
    assert pod["status"]["qosClass"] == "BestEffort"


@pytest.mark.parametrize("services", [pytest.param("PerReplica", marks=pytest.mark.ci), "PerJob"])
async def test_elastic_pytorch_takes_in_a_worker_added_mid_run(jobs, services):
    job = jobs.apply(example_with(services, "pytorch-elastic"), environments.PYTORCH)
    await jobs.prints("elastic-example-worker-0", "step 20 with 2 workers")
    first = jobs.get("pod", "elastic-example-worker-0")["metadata"]["uid"]

    jobs.kubectl("scale", job, "--replicas=3")

    await jobs.reaches(job)
    resumed = await jobs.prints("elastic-example-worker-2", r"of 3 starts at step (\d+)")
    assert int(resumed[1]) >= 20
    for index in range(3):
        await jobs.prints(f"elastic-example-worker-{index}", LEARNED.format(r"\d", 3))
    assert jobs.get("pod", "elastic-example-worker-0")["metadata"]["uid"] == first


async def test_run_follows_a_job_on_a_cluster_and_shows_its_logs(jobs):
    documents = example("pytorch/job.yaml")
    for document in documents:
        jobs.cluster.adapt(document, environments.PYTORCH)
    options = [f"--kubeconfig={jobs.cluster.kubeconfig}", f"--namespace={jobs.namespace}"]

    output = run(COMMAND, "run", *options, "-", input=yaml.safe_dump_all(documents))

    for rank, replica in enumerate(["master-0", *WORKERS]):
        assert re.search(rf"\[{replica}\] +{LEARNED.format(rank, 3)}", output)
