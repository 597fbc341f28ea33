"""A job on three real nodes loses the one with its lead, trains on, and grows back."""

import time

import pytest
import yaml

from benchmarks.contenders import OURS
from benchmarks.scenarios.fewer_pods import lost, pods_of, spread_job
from benchmarks.scenarios.recovery import DDP, Contender
from tests.e2e.jobs import ROOT
from tests.e2e.spread_training import RUNTIME
from tests.e2e.workers import FIRST
from tests.support.trainjobs import train_job


@pytest.fixture
def manager(installed):
    return None


def as_train_job(job):
    """The same pods, from a copy of the shipped runtime."""
    template = job["spec"]["pytorchReplicaSpecs"]["Worker"]["template"]
    template["spec"]["containers"][0]["name"] = "node"
    runtime = yaml.safe_load((ROOT / RUNTIME).read_text())
    runtime["kind"], runtime["metadata"]["name"] = "TrainingRuntime", "job"
    runtime["spec"]["template"]["spec"]["replicatedJobs"][0]["template"]["spec"] |= {
        "template": template
    }
    trainer = {"numNodes": 3, "numProcPerNode": 1}
    return [runtime, train_job("job", "job", trainer=trainer, recovery={"minReplicas": 2})]


@pytest.mark.parametrize("kind", ["PyTorchJob", "TrainJob"])
async def test_a_job_goes_on_without_its_lead_and_grows_back(workers, jobs, tmp_path, kind):
    training, manifest = spread_job(Contender(OURS), tmp_path)
    documents = as_train_job(manifest) if kind == "TrainJob" else [manifest]

    def status():
        return jobs.get(job)["status"]

    def staying():
        pods = (pod for pod in pods_of(jobs) if pod["status"]["phase"] == "Running")
        return [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]

    # The first node has the managers, so it gets its pod last, when the lead is likely elsewhere.
    jobs.cluster.kubectl("cordon", FIRST)
    try:
        job = jobs.apply(documents, DDP.environment)
        await training.next_step(ranks=2)
        await jobs.until(lambda: "with 2 of its 3 pods" in str(status().get("waiting")))
    finally:
        jobs.cluster.kubectl("uncordon", FIRST)
    await training.next_step(time.time(), ranks=3)

    victim, *others = sorted(staying(), key=lambda pod: pod["spec"]["nodeName"] == FIRST)
    node = workers[victim["spec"]["nodeName"]]
    with lost(node) as began:
        seconds = await training.next_step(began) - began
        print(f"from the loss of {victim['metadata']['name']} to the next step: {seconds:.1f} s")
        await jobs.until(lambda: status().get("waiting", {}).get("reason") == "FewerPods")
        assert status()["lastFailure"]["node"] == node.name
    await training.next_step(time.time(), ranks=3)

    await jobs.until(lambda: "waiting" not in status())
    assert [each.get("pods", 3) for each in status()["attempts"]] == [3, 2, 3, 2, 3]
    assert (status().get("restarts", 0), status()["freeRestarts"]) == (0, 4)
    assert {pod["metadata"]["uid"] for pod in others} < {p["metadata"]["uid"] for p in staying()}
    jobs.kubectl("delete", job, "--cascade=foreground")
