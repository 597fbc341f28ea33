"""The chart, from its install to its uninstall, with jobs that train throughout."""

import json

import pytest

from tests.e2e.cluster import run
from tests.e2e.installation import (
    HOME,
    IMAGE,
    OURS,
    VERSION,
    certificate,
    leader,
    load_images,
    replicas,
)
from tests.e2e.jobs import PATIENCE, ROOT
from tests.e2e.training import Training, refuses_an_invalid_job
from tests.integration.deploy import tools
from training_operator.testing.waiting import eventually

NAME, CHART = "training-operator", ROOT / "deploy/chart"
DEFAULTS = {"ttlSecondsAfterFinished": 3600, "services": "PerJob"}
VALUES = {
    "jobDefaults": {"defaults": DEFAULTS},
    "metrics": {"readers": [{"name": "prometheus", "namespace": "default"}]},
    "kinds": ["PyTorchJob", "TrainJob"],
    "networkPolicy": {"enabled": True},
    "flowSchema": {"enabled": True},
}


@pytest.fixture
def manager():
    return None


@pytest.fixture
def helm(cluster, builder, tmp_path):
    def helm(verb, *args, **values):
        given = ("--values=-",) if values else ()
        env = {"HOME": str(tmp_path), "KUBECONFIG": str(cluster.kubeconfig)}
        command = (
            tools.helm(),
            verb,
            NAME,
            *args,
            *given,
            HOME,
            "--wait",
            f"--timeout={PATIENCE}s",
        )
        return run(*command, input=json.dumps(values), env=env)

    load_images(cluster, builder.build)
    yield helm
    print(cluster.kubectl(HOME, "logs", OURS, "--tail=100", check=False))
    helm("uninstall", "--ignore-not-found")


async def test_jobs_train_through_an_upgrade_and_outlive_the_uninstall(cluster, helm, jobs):
    # Other tests may have applied the CRDs.
    helm("install", CHART, "--create-namespace", "--take-ownership", "--force-conflicts", **VALUES)
    await refuses_an_invalid_job(jobs)
    training = Training(jobs)
    await training.start()
    older, keys = set(replicas(cluster)), certificate(cluster)
    cluster.exec("ctr", "images", "tag", "--force", f"{IMAGE}:{VERSION}", f"{IMAGE}:next")

    expiring = {"defaults": {"ttlSecondsAfterFinished": 0}}
    helm("upgrade", CHART, "--reuse-values", image={"tag": "next"}, jobDefaults=expiring)

    await eventually(lambda: older.isdisjoint(replicas(cluster)), timeout=PATIENCE)
    pod = replicas(cluster)[await eventually(lambda: leader(cluster), timeout=PATIENCE)]
    assert pod["spec"]["containers"][0]["image"] == f"{IMAGE}:next"
    assert certificate(cluster) == keys
    await refuses_an_invalid_job(jobs)
    await training.finish_unharmed()
    taken = [job["status"]["defaults"] for job in jobs.get("pytorchjobs,trainjobs")["items"]]
    assert taken == [DEFAULTS, {"ttlSecondsAfterFinished": 3600}]
    before = kept(cluster, jobs)

    helm("uninstall")

    cluster.kubectl(HOME, "wait", "--for=delete", "--timeout=120s", "pods", OURS)
    ours = "deployments,services,clusterroles,validatingwebhookconfigurations"
    assert cluster.get(HOME, ours, OURS)["items"] == []
    assert kept(cluster, jobs) == before


def kept(cluster, jobs):
    """The UID of everything that an uninstall must leave, and whether it is being deleted."""
    crds = ("crd/pytorchjobs.kubeflow.org", "crd/trainjobs.trainer.kubeflow.org")
    found = cluster.get(*crds, "namespace/kubeflow")["items"]
    found += jobs.get("pytorchjobs,trainjobs,pods")["items"]
    assert len(found) == 3 + 2 + 4
    return {each["metadata"]["uid"]: each["metadata"].get("deletionTimestamp") for each in found}
