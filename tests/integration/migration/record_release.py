"""Records what this release stores: `python -m tests.integration.migration.record_release`."""

import asyncio
from dataclasses import replace
from importlib.metadata import version
from tempfile import TemporaryDirectory

from tests.integration.migration.stored import FIXTURES, NAMESPACE, Jobs
from tests.integration.migration.stored_trainjobs import TrainJobs
from training_operator.kube.client import Client
from training_operator.kube.config import load_config
from training_operator.kube.resources import NAMESPACES
from training_operator.operator import Settings, job_kinds
from training_operator.sandbox.control_plane import ControlPlane
from training_operator.testing.running import running_operator
from training_operator.testing.waiting import eventually

SETTINGS = Settings(kinds=["PyTorchJob", "MPIJob", "TrainJob"])
DEFAULTS = {"backoffLimit": 1, "services": "PerJob", "recovery": {"avoidNodeAfter": 1}}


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


async def stage_v1_jobs(jobs):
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


async def stage_back_off(jobs):
    """After four failures in a row, the worker's replacement waits 8 s."""
    await jobs.create(job("waiting", restart="ExitCode", backoffLimit=5))
    for restarts in range(1, 5):
        await jobs.start("waiting")
        await jobs.kubelet.fail("waiting-worker-0", 137, "OOMKilled")
        await jobs.until("waiting", lambda status, count=restarts: status.get("restarts") == count)
        await jobs.kubelet.pods("waiting", count=2)
    await jobs.until("waiting", lambda status: status.get("waiting", {}).get("reason") == "BackOff")


async def stage_defaults(jobs):
    """All of its settings are the cluster's, and it has restarted once because of a node."""
    await jobs.create(job("defaulted", restart="ExitCode"))
    await jobs.kubelet.pods("defaulted", count=3)
    await jobs.kubelet.bind("defaulted-worker-0")
    await jobs.start("defaulted")
    await jobs.kubelet.fail("defaulted-worker-0", 137)
    await jobs.until("defaulted", lambda status: status.get("restarts") == 1)

    async def replaced():
        return any("affinity" in pod["spec"] for pod in await jobs.kubelet.pods("defaulted"))

    await eventually(replaced)
    await jobs.start("defaulted")


def runtime():
    """`node` and `peer` start once `prepare` is complete. Exit code 42 restarts all for free."""

    def replicated(name, **job_spec):
        pod = {"restartPolicy": "Never", "containers": [{"name": name, "image": "train"}]}
        spec = {"backoffLimit": 0, "template": {"spec": pod}, **job_spec}
        return {"name": name, "template": {"spec": spec}}

    on_42 = {"action": "FailJob", "onExitCodes": {"operator": "In", "values": [42]}}
    node = replicated("node", podFailurePolicy={"rules": [on_42]})
    node["template"]["metadata"] = {
        "labels": {"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"}
    }
    later = {"dependsOn": [{"name": "prepare", "status": "Complete"}]}
    free = {
        "name": "free",
        "action": "RestartJobSetAndIgnoreMaxRestarts",
        "onJobFailureReasons": ["PodFailurePolicy"],
    }
    jobset = {
        "replicatedJobs": [replicated("prepare"), node | later, replicated("peer") | later],
        "failurePolicy": {"maxRestarts": 2, "rules": [free]},
    }
    spec = {"mlPolicy": {"numNodes": 2, "torch": {}}, "template": {"spec": jobset}}
    return trainer_object("TrainingRuntime", "steps", spec)


def trainer_object(kind, name, spec):
    head = {"apiVersion": "trainer.kubeflow.org/v1alpha1", "kind": kind}
    return head | {"metadata": {"name": name}, "spec": spec}


async def stage_trainjobs(jobs):
    async def start(name):
        reference = {"kind": "TrainingRuntime", "name": "steps"}
        await jobs.create(trainer_object("TrainJob", name, {"runtimeRef": reference}))
        await jobs.start(name)

    async def restarting():
        await start("restarting")
        # On a node, the peer takes its time to go, and its Job waits for it.
        (peer,) = await jobs.pods("restarting-peer-0", count=1)
        await jobs.kubelet.bind(peer)
        await jobs.fail("restarting", 137, "OOMKilled")
        await jobs.pods("restarting-prepare-0", count=1, attempt=1)
        await jobs.pods("restarting-node-0", count=0)

    async def counted():
        await start("counted")
        for attempt, exit_code in enumerate((1, 42), 1):
            await jobs.fail("counted", exit_code)
            await jobs.start("counted", attempt)

    async def suspended():
        await start("suspended")
        await jobs.edit("suspended", {"spec": {"suspend": True}})
        await jobs.until("suspended", lambda s: not any(j["active"] for j in s["jobsStatus"]))
        await jobs.kubelet.pods("suspended", count=1)

    async def failed():
        await start("failed")
        for attempt in (1, 2):
            await jobs.fail("failed", 1)
            await jobs.start("failed", attempt)
        await jobs.fail("failed", 3, message="no such data set")
        await jobs.reaches("failed", "Failed")
        await jobs.pods("failed-peer-0", count=0, attempt=2)

    await jobs.create(runtime())
    await asyncio.gather(start("running"), restarting(), counted(), suspended(), failed())


RECORDINGS = {
    "release": (Jobs, stage_v1_jobs, SETTINGS),
    "back-off": (Jobs, stage_back_off, SETTINGS),
    "trainjobs": (TrainJobs, stage_trainjobs, SETTINGS),
    "defaults": (Jobs, stage_defaults, replace(SETTINGS, job_defaults={"defaults": DEFAULTS})),
}


async def record(plane, path, jobs_class, stage, settings):
    async with Client(load_config(plane.kubeconfig)) as client:
        await client.create(NAMESPACES, {"metadata": {"name": NAMESPACE}})
        jobs = jobs_class(client, NAMESPACE)
        async with running_operator(client, settings):
            await stage(jobs)
        await jobs.record(path)


def main():
    for name, how in RECORDINGS.items():
        path = FIXTURES / f"{name}-{version('training-operator')}.jsonl"
        if path.exists():
            print(f"{path.name} exists, and is kept")
            continue
        crds = [crd for kind in job_kinds(SETTINGS) for crd in kind.crds()]
        with TemporaryDirectory() as directory, ControlPlane(directory, crds=crds) as plane:
            asyncio.run(record(plane, path, *how))


if __name__ == "__main__":
    main()
