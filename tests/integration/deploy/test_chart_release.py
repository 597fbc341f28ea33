"""A release of the chart, from an empty cluster to its uninstall."""

import re
import shutil

import pytest
import yaml

from hack.deployment import KEEP
from tests.integration.deploy.installation import (
    CHART,
    HOME,
    NAME,
    ROOT,
    WEBHOOKS,
    Installation,
    container_of,
    crds_established,
    foreign_crd,
)
from tests.integration.deploy.workloads import Workspace, pytorch, v1_job
from training_operator.backends.workload import SCHEDULERS
from training_operator.kube.client import Client
from training_operator.kube.config import load_config
from training_operator.kube.errors import ApiError
from training_operator.kube.resources import PODS
from training_operator.operator import Settings, job_kinds
from training_operator.sandbox.control_plane import ControlPlane
from training_operator.trainjob.runtimes import shipped_runtimes

KINDS = ["PyTorchJob", "TrainJob"]  # Each further CRD costs seconds.


@pytest.fixture
def empty_cluster(tmp_path):
    """Helm refuses to take over the CRDs that the other tests have applied."""
    with ControlPlane(tmp_path / "cluster") as plane:
        yield plane
    shutil.rmtree(plane.directory / "etcd")


async def test_a_job_outlives_an_upgrade_and_the_uninstall(empty_cluster, helm):
    def release(verb, *args, **values):
        where = f"--namespace={HOME}"
        return helm(
            *verb.split(), NAME, *args, where, kubeconfig=empty_cluster.kubeconfig, **values
        )

    def deployed():
        return Installation(empty_cluster, [cluster.get("deployment", NAME)])

    cluster = Installation(empty_cluster, [])
    page = (ROOT / "docs/install.md").read_text()
    values = yaml.safe_load(re.findall(r"```yaml\n(image:.*?)```", page, re.DOTALL)[0])
    release("install", CHART, "--create-namespace", kinds=KINDS, **values)

    async with Client(load_config(empty_cluster.kubeconfig)) as client:
        await crds_established(empty_cluster)
        empty_cluster.install_crds(foreign_crd(scheduler.resource) for scheduler in SCHEDULERS)
        space = Workspace(client, HOME)

        async def pods():
            found = [pod["metadata"] for pod in await client.list(PODS, HOME)]
            return [(each["uid"], each.get("deletionTimestamp")) for each in found]

        async with deployed().manager():
            with pytest.raises(ApiError, match="denied the request"):
                await space.create(v1_job("bad", "PyTorchJob", "pytorch", "x", "Worker"))
            (job,) = await space.create(pytorch("job"))
            await space.run(job)
            assert (await space.status(job))["observedGeneration"] == 1
        before = await pods(), cluster.trust()
        assert before[0] and all(before[1][1].values())
        await cluster.route_webhooks_to(443)  # Helm would report the port as changed by others.

        upgrade = ("--reuse-values", "--set=runtimes.enabled=true", "--set=image.tag=next")
        release("upgrade", CHART, *upgrade)

        assert container_of(cluster.get("deployment", NAME))["image"].endswith(":next")
        assert (await pods(), cluster.trust()) == before

        release("uninstall")

        ours = f"deployments,services,clusterroles,flowschemas,networkpolicies,{WEBHOOKS}"
        assert cluster.get(ours, f"--selector=app.kubernetes.io/name={NAME}")["items"] == []
        kinds = job_kinds(Settings(kinds=KINDS))
        names = [f"crd/{crd['metadata']['name']}" for kind in kinds for crd in kind.crds()]
        crds, runtimes = (
            cluster.get(*names)["items"],
            cluster.get("clustertrainingruntimes")["items"],
        )
        assert len(runtimes) == len(shipped_runtimes())
        for each in (*crds, *runtimes):
            assert KEEP.items() <= each["metadata"]["annotations"].items()
        for each in (*crds, cluster.get("namespace", HOME), await space.get(job)):
            assert "deletionTimestamp" not in each["metadata"]
        assert await pods() == before[0]
