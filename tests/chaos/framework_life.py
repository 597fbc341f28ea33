"""What can happen to a job of the v1 kinds, and what must come of it."""

from typing import NamedTuple

from tests.chaos.cluster import NODE, restart_count
from tests.chaos.life import FATAL, KILLED, Life
from tests.chaos.observer import NAMESPACE, name, phase, replica
from training_operator.kube.resources import Resource


class Kind(NamedTuple):
    name: str
    field: str
    container: str
    lead: str
    """The role whose success is the job's. The other role is Worker."""


KINDS = (
    Kind("PyTorchJob", "pytorchReplicaSpecs", "pytorch", "Master"),
    Kind("TFJob", "tfReplicaSpecs", "tensorflow", "Chief"),
    Kind("JAXJob", "jaxReplicaSpecs", "jax", "Worker"),
    Kind("MPIJob", "mpiReplicaSpecs", "mpi", "Launcher"),
)


class FrameworkLife(Life):
    def __init__(self, cluster, seed, number):
        super().__init__(cluster, seed, number)
        rng = self.rng
        self.kind = kind = rng.choice(KINDS)
        self.resource = Resource("kubeflow.org", "v1", kind.name, f"{kind.name.lower()}s")
        self.policy = rng.choice(["ExitCode", "ExitCode", "OnFailure", "Always", "Never"])
        if self.policy == "Always" and kind.lead == "Worker":
            self.policy = "OnFailure"  # Or the job could not succeed.
        self.whole, self.rules = rng.random() < 0.4, rng.random() < 0.3
        self.clean = rng.choice(["None", "Running", "All"])
        self.on_node = rng.random() < 0.4
        self.fewest = 2 if kind.lead == "Worker" else 1
        self.workers = self.fewest + rng.randrange(2)

    def manifest(self):
        pod = {"containers": [{"name": self.kind.container, "image": "trainer"}]}
        if self.on_node:  # Only then is it deleted with a grace period.
            pod["nodeName"] = NODE
        lead_policy = "OnFailure" if self.policy == "Always" else self.policy
        roles = {
            self.kind.lead: {"replicas": 1, "restartPolicy": lead_policy},
            "Worker": {"replicas": self.workers, "restartPolicy": self.policy},
        }
        run_policy = {"cleanPodPolicy": self.clean}
        if recovery := self.recovery():
            run_policy["recovery"] = recovery
        specs = {role: spec | {"template": {"spec": pod}} for role, spec in roles.items()}
        return {
            "apiVersion": self.resource.api_version,
            "kind": self.kind.name,
            "metadata": {"namespace": NAMESPACE, "name": self.name},
            "spec": {self.kind.field: specs, "runPolicy": run_policy},
        }

    def replicas(self):
        return {(self.kind.lead.lower(), 0)} | {("worker", index) for index in range(self.workers)}

    def suspension(self, suspend):
        return {"spec": {"runPolicy": {"suspend": suspend}}}

    def steps(self):
        steps = [self.suspend_and_resume, self.scale, self.edit_the_template]
        steps += [self.delete_and_recreate]
        if self.policy != "Never":
            steps += [self.evict_a_pod, self.delete_a_running_pod]
        if self.policy != "Never" or self.rules:
            steps += [self.fail_pods] * 3
        if self.rules:
            steps += [self.fail_for_free]
        if self.policy == "Always" or (self.policy == "OnFailure" and not self._operator_retries):
            steps += [self.restart_a_container] * 2
        if self.policy != "Always" and self.kind.name != "MPIJob" and not self.record.finished:
            steps += [self.finish_a_worker] * 2
        return steps

    def endings(self):
        endings = [self.succeed] * 5 + [self.pass_the_deadline, self.delete]
        if self.policy != "Never" or self.rules:
            endings += [self.run_out_of_retries] * 2
        if self.policy in ("Never", "ExitCode") or self.rules:
            endings += [self.fail_for_good] * 2
        return endings

    @property
    def _operator_retries(self):
        """Whether OnFailure pods fail, and leave the retry to the operator."""
        return self.whole or self.rules

    async def fail_pods(self):
        await self._fail("restarts", self._retried_code, most=2, peers_follow=not self.rules)

    async def restart_a_container(self):
        pods = await self.running()
        pod = self.rng.choice([pod for pod in pods if pod["spec"]["restartPolicy"] != "Never"])
        crashes = self.rng.randint(1, 2)
        self._lose([])
        self.earn("restarts", 1 if self.whole else crashes)
        await self.cluster.report(pod, "Running", KILLED, restarts=restart_count(pod) + crashes)
        await self.counted([pod])

    async def delete_a_running_pod(self):
        pods = await self.running()
        pod = self.rng.choice(pods)
        if self.whole:
            # A pod that no manager ever saw running leaves no trace of having had peers.
            await self._counted_in_full()
            self.earn("freeRestarts")
        else:
            self.record.earned["freeRestarts"] += 1  # Only if a manager is there to see it.
        self._lose([pod])
        await self.cluster.delete_pod(pod)
        await self.counted()

    async def finish_a_worker(self):
        (pod,) = (pod for pod in await self.running() if replica(pod) == ("worker", 0))
        self.record.finished.add(replica(pod))
        await self.cluster.report(pod, "Succeeded", 0)
        if self.rng.random() < 0.7:
            # Deleted any sooner, with no manager running, it would rightly count as lost.
            await self.expect("the status has the success", lambda: self._sum("succeeded") == 1)
            self.spend([pod])
            await self.cluster.delete_pod(pod)

    async def scale(self):
        pods = await self.running()
        if self.whole:
            # The old size has to be stored for a manager to tell that it has changed.
            await self._counted_in_full()
            self.start_over()
            self.earn("freeRestarts")
        self.workers = self.rng.choice([n for n in range(self.fewest, 4) if n != self.workers])
        self.spend(pod for pod in pods if replica(pod) not in self.replicas())
        await self._patch_workers({"replicas": self.workers})
        await self.counted()
        await self.running()

    async def edit_the_template(self):
        annotations = {"edited": str(self.rng.random())}
        await self._patch_workers({"template": {"metadata": {"annotations": annotations}}})

    async def _patch_workers(self, patch):
        await self.patch({"spec": {self.kind.field: {"Worker": patch}}})

    async def _counted_in_full(self):
        await self.expect(
            "the status counts every replica",
            lambda: self._sum("active") + self._sum("succeeded") == len(self.replicas()),
        )

    def _sum(self, count):
        roles = self.record.status.get("replicaStatuses", {})
        return sum(role.get(count, 0) for role in roles.values())

    async def succeed(self):
        leads = [pod for pod in await self.running() if replica(pod)[0] == self.kind.lead.lower()]
        await self._end("Succeeded", leads, 0)

    async def fail_for_good(self):
        victim = self.rng.choice(await self.running())
        await self._end("Failed", [victim], FATAL if self.rules else 1)

    async def run_out_of_retries(self):
        victim = self.rng.choice(await self.running())
        limit = self.due.get("restarts", 0)
        await self._end("Failed", [victim], self._retried_code, backoffLimit=limit)

    async def pass_the_deadline(self):
        await self.running()
        await self._end("Failed", [], None, activeDeadlineSeconds=1)

    async def _end(self, verdict, pods, code, **run_policy):
        record = self.record
        if self.rng.random() < 0.15:
            run_policy["ttlSecondsAfterFinished"] = 1
        expires = "ttlSecondsAfterFinished" in run_policy
        if expires or self.clean == "All":
            self.spend(record.pods)
        elif self.clean == "Running":
            # Only the end of a later pod proves that the manager has seen an earlier one finish.
            spared = record.finished | set(map(replica, pods)) if pods else ()
            self.spend(pod for pod in record.pods if replica(pod) not in spared)
        if run_policy:
            await self.patch({"spec": {"runPolicy": run_policy}})
        for pod in pods:
            await self.cluster.report(pod, verdict, code)
        await self.ended(verdict)
        if expires:
            await self.expect("the job expires", lambda: not record.exists)
        elif self.clean != "None":
            await self.expect(f"cleanPodPolicy {self.clean} is applied", self._cleaned)

    def _cleaned(self):
        pods, services = self.record.pods, self.record.owned("Service")
        kept = {name(pod) for pod in pods if self.clean == "Running" and phase(pod) != "Running"}
        return set(map(name, pods + services)) <= kept
