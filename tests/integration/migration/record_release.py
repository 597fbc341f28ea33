"""Records what this release stores: `python -m tests.integration.migration.record_release`."""

import asyncio
from importlib.metadata import version
from tempfile import TemporaryDirectory

from tests.integration.migration.stored import FIXTURES, NAMESPACE, Jobs
from training_operator.kube.client import Client
from training_operator.kube.config import load_config
from training_operator.kube.resources import NAMESPACES
from training_operator.operator import Settings, job_kinds
from training_operator.sandbox.control_plane import ControlPlane
from training_operator.testing.running import running_operator

SETTINGS = Settings(kinds=["PyTorchJob", "MPIJob"])


def job(name, kind="PyTorchJob", api="v1", restart="OnFailure", **run_policy):
    container, lead = ("mpi", "Launcher") if kind == "MPIJob" else ("pytorch", "Master")
    template = {"spec": {"containers": [{"name": container, "image": "train"}]}}
    replicas = {
        role: {"replicas": count, "restartPolicy": restart, "template": template}
        for role, count in ((lead, 1), ("Worker", 2))
    }
    return {
        "apiVersion": f"kubeflow.org/{api}",
        "kind": kind,
        "metadata": {"name": name},
        "spec": {f"{container}ReplicaSpecs": replicas, "runPolicy": run_policy},
    }


async def stage(jobs):
    kubelet = jobs.kubelet
    for each in (
        job("counted", backoffLimit=3),
        job("restarting", recovery={"restartScope": "Job"}),
        job("suspended"),
        job("failed", restart="Never"),
        job("exec", "MPIJob"),
        job("ssh", "MPIJob", "v2beta1"),
    ):
        await jobs.create(each)
    await asyncio.gather(*map(jobs.start, jobs.resources))

    await kubelet.restart_container("counted-master-0")
    await kubelet.succeed("counted-worker-1")
    await jobs.until("counted", lambda s: s.get("restarts") and s["ledger"].get("succeeded"))
    await kubelet.finish_termination("counted-worker-1")

    # On a node, the master takes its time to go, and the next attempt waits for it.
    await kubelet.bind("restarting-master-0")
    await kubelet.fail("restarting-worker-0", 137, "OOMKilled")
    await kubelet.pods("restarting", count=1)

    await jobs.suspend("suspended")
    await kubelet.pods("suspended", count=0)

    await kubelet.fail("failed-worker-1", 3, message="no such data set")
    await jobs.reaches("failed", "Failed")


async def record(plane):
    async with Client(load_config(plane.kubeconfig)) as client:
        await client.create(NAMESPACES, {"metadata": {"name": NAMESPACE}})
        jobs = Jobs(client, NAMESPACE)
        async with running_operator(client, SETTINGS):
            await stage(jobs)
        await jobs.record(FIXTURES / f"release-{version('training-operator')}.jsonl")


if __name__ == "__main__":
    with TemporaryDirectory() as directory, ControlPlane(directory) as control_plane:
        control_plane.install_crds(crd for kind in job_kinds(SETTINGS) for crd in kind.crds())
        asyncio.run(record(control_plane))
