"""What can happen to a TrainJob, whose pods are made by the real batch Job controller."""

from tests.chaos.cluster import NODE
from tests.chaos.life import Life
from tests.chaos.observer import NAMESPACE, phase, replica
from training_operator.kube.resources import BATCH_JOBS, Resource

GROUP, VERSION = "trainer.kubeflow.org", "v1alpha1"
RUNTIMES = Resource(GROUP, VERSION, "ClusterTrainingRuntime", "clustertrainingruntimes", False)
MAX_RESTARTS = 2
SETUP = ("setup", 0)


def runtime(name):
    """`plain` has only nodes. In `staged` they wait for a setup step, and are slow to stop."""
    staged = name == "staged"

    def replicated_job(name, labels, **fields):
        pod = {"restartPolicy": "Never", "containers": [{"name": name, "image": "trainer"}]}
        spec = {
            "backoffLimit": 0,
            "template": {"spec": pod | ({"nodeName": NODE} if staged else {})},
        }
        return {"name": name, "template": {"metadata": {"labels": labels}, "spec": spec}, **fields}

    after = [{"name": "setup", "status": "Complete"}] if staged else []
    nodes = replicated_job("node", {f"{GROUP}/trainjob-ancestor-step": "trainer"}, dependsOn=after)
    strategy = "BlockingRecreate" if staged else "Recreate"
    job_set = {
        "replicatedJobs": [replicated_job("setup", {}), nodes] if staged else [nodes],
        "failurePolicy": {"maxRestarts": MAX_RESTARTS, "restartStrategy": strategy},
    }
    return {
        "apiVersion": RUNTIMES.api_version,
        "kind": RUNTIMES.kind,
        "metadata": {"name": name},
        "spec": {"mlPolicy": {"numNodes": 1}, "template": {"spec": job_set}},
    }


class TrainJobLife(Life):
    resource = Resource(GROUP, VERSION, "TrainJob", "trainjobs")

    def __init__(self, cluster, seed, number):
        super().__init__(cluster, seed, number)
        self.staged, self.nodes = self.rng.random() < 0.4, self.rng.randint(1, 2)

    def manifest(self):
        return {
            "apiVersion": self.resource.api_version,
            "kind": self.resource.kind,
            "metadata": {"namespace": NAMESPACE, "name": self.name},
            "spec": {
                "runtimeRef": {"name": "staged" if self.staged else "plain"},
                "trainer": {"numNodes": self.nodes},
            },
        }

    def replicas(self):
        if self.staged and SETUP not in self.record.finished:
            return {SETUP}
        return {("node", index) for index in range(self.nodes)} | self.record.finished

    def suspension(self, suspend):
        return {"spec": {"suspend": suspend}}

    def steps(self):
        steps = [self.suspend_and_resume, self.delete_and_recreate]
        if self.due.get("restarts", 0) < MAX_RESTARTS:
            steps += [self.fail_pods] * 2
        return steps + [self.delete_a_finished_step] * self.staged

    def endings(self):
        last_try = self.due.get("restarts", 0) == MAX_RESTARTS
        return (
            [self.succeed] * 4 + [self.delete] + [self.run_out_of_retries] * (9 if last_try else 1)
        )

    async def running(self):
        if self.replicas() == {SETUP}:
            (pod,) = await super().running()
            self.record.finished.add(SETUP)
            await self.cluster.report(pod, "Succeeded", 0)
        return await super().running()

    async def suspend(self):
        """A step that has finished stays finished."""
        self.spend(await self.running())
        await self.patch(self.suspension(True))
        record = self.record
        await self.expect(
            "the job is suspended, and has no pod but its setup's",
            lambda: record.holds("Suspended") and set(map(replica, record.pods)) <= {SETUP},
        )

    async def fail_pods(self):
        victim = self.rng.choice(await self.running())
        self.start_over()
        self.earn("restarts")
        await self.cluster.report(victim, "Failed", 1)
        await self.counted([victim])

    async def delete_a_finished_step(self):
        await self.running()
        self.spend(pod for pod in self.record.pods if phase(pod) == "Succeeded")
        await self.cluster.call("delete", BATCH_JOBS, NAMESPACE, f"{self.name}-setup-0")

    async def succeed(self):
        for pod in await self.running():
            await self.cluster.report(pod, "Succeeded", 0)
        await self.ended("Complete")

    async def run_out_of_retries(self):
        while self.due.get("restarts", 0) < MAX_RESTARTS:
            await self.fail_pods()
        victim = self.rng.choice(pods := await self.running())
        self.spend(pods)
        await self.cluster.report(victim, "Failed", 1)
        await self.ended("Failed")
