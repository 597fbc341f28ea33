"""Records what this release stores: `python -m tests.integration.migration.record_release`."""

import asyncio
from dataclasses import replace
from importlib.metadata import version
from tempfile import TemporaryDirectory

from tests.integration.migration.stored import FIXTURES, NAMESPACE, Jobs, roles
from tests.integration.migration.stored_agents import LOGS, AgentJobs
from tests.integration.migration.stored_trainjobs import TrainJobs
from training_operator.agent.protocol import Failure, termination_message
from training_operator.kube.client import Client
from training_operator.kube.config import load_config
from training_operator.kube.resources import NAMESPACES
from training_operator.operator import Settings, job_kinds
from training_operator.sandbox.control_plane import ControlPlane
from training_operator.testing.waiting import eventually

SETTINGS = Settings(kinds=["PyTorchJob", "MPIJob", "TrainJob"])
DEFAULTS = {"backoffLimit": 1, "services": "PerJob", "recovery": {"avoidNodeAfter": 1}}
AGENT_BY_DEFAULT = {"defaults": {"recovery": {"agent": {}}}}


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


def with_command(manifest, **more):
    for role in roles(manifest).values():
        role["template"]["spec"]["containers"][0] |= {"command": ["torchrun", "train.py"], **more}
    return manifest


def agent_job(name, recovery=None, **agent):
    recovery = {"restartScope": "Job", "agent": agent, **(recovery or {})}
    return with_command(job(name, backoffLimit=5, recovery=recovery))


async def stage_agents(jobs):
    """It takes most of a minute, since a job trains for 30 s before it grows back."""

    async def start(manifest, **training):
        name = manifest["metadata"]["name"]
        await jobs.create(manifest)
        await jobs.start(name)
        return await jobs.attach(name, **training)

    async def trained():
        """It restarts warm from a checkpoint, and then cold from step 1, with a slow rank."""
        agents = await start(agent_job("trained", warmStart=True))
        for step, loss in ((20, 0.9), (40, 0.5)):
            await eventually(lambda step=step: agents[0].step >= step)
            await jobs.report_progress("trained", step, loss=loss)
        for agent in agents:
            agent.next = {"first": 21, "start": "Warm"}
        agents[2].fail(2, category="Device", message="CUDA error: ECC", logTail=LOGS[0])
        await jobs.attempt("trained", 1, "redoneSteps")
        for agent in agents:
            agent.next = {"first": 1, "start": "Cold", "coldReason": "a library has changed"}
            agent.next["slow"] = agent is agents[1]
        agents[1].fail(1, category="Program", message="KeyError: 'label'", logTail=LOGS[1])
        await jobs.attempt("trained", 2, "startsOver")
        await jobs.until("trained", lambda status: status["steps"].get("slowRanks"))

    async def early():
        """It has failed once before its first step, and fails for good if that comes again."""
        agents = await start(agent_job("early", failFast=True), first=None)
        await eventually(lambda: all(agent.state == "Running" for agent in agents))
        agents[0].fail_early()
        await jobs.attempt("early", 1)

    async def regrown(name):
        await start(agent_job(name, {"minReplicas": 2}))
        await jobs.attempt(name, 0, "firstStep")
        await jobs.lose(f"{name}-worker-1")
        await jobs.attempt(name, 1, "pods")
        await jobs.rejoin(name)
        await jobs.attempt(name, 2, "redoneSteps")

    async def shrunk():
        """It has lost a pod again soon after it grew back, and the replacement is pending."""
        await regrown("shrunk")
        await jobs.lose("shrunk-worker-1")
        await jobs.attempt("shrunk", 3, "redoneSteps")
        await jobs.kubelet.pods("shrunk", count=3)

    async def disrupted():
        """Only its evicted pod was replaced."""
        await start(agent_job("disrupted", {"restartScope": "Replica"}))
        await jobs.attempt("disrupted", 0, "firstStep")
        await jobs.lose("disrupted-worker-1")
        await jobs.until("disrupted", lambda status: status.get("freeRestarts"))
        await jobs.rejoin("disrupted")
        await jobs.until("disrupted", lambda status: status["ledger"].get("replacedAt"))

    async def handled():
        await jobs.create(agent_job("handled"))
        await jobs.start("handled")
        words = termination_message(Failure("Cause", 0, 0, "OSError: no space left")).decode()
        await jobs.succeed_with("handled-master-0", words)
        await jobs.finish("handled")

    async def skipped():
        """It goes without the cluster's default agent, since its containers have a terminal."""
        await jobs.create(with_command(job("skipped"), tty=True))
        await jobs.start("skipped")
        await jobs.until("skipped", lambda status: status.get("skippedAgent"))

    await asyncio.gather(
        trained(), early(), regrown("regrown"), shrunk(), disrupted(), handled(), skipped()
    )


RECORDINGS = {
    "release": (Jobs, stage_v1_jobs, SETTINGS),
    "back-off": (Jobs, stage_back_off, SETTINGS),
    "trainjobs": (TrainJobs, stage_trainjobs, SETTINGS),
    "defaults": (Jobs, stage_defaults, replace(SETTINGS, job_defaults={"defaults": DEFAULTS})),
    "with-agent": (AgentJobs, stage_agents, replace(SETTINGS, job_defaults=AGENT_BY_DEFAULT)),
}


async def record(plane, path, jobs_class, stage, settings):
    async with Client(load_config(plane.kubeconfig)) as client:
        await client.create(NAMESPACES, {"metadata": {"name": NAMESPACE}})
        jobs = jobs_class(client, NAMESPACE)
        async with jobs.operator(settings):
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
