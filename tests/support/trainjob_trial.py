"""A TrainJob under the tests that every kind passes."""

from tests.support.trainjobs import pod_patch, replicated, runtime, train_job, within
from training_operator.backends.jobset_spec import (
    COMPLETION_INDEX,
    NAME_LABEL,
    REPLICATED_JOB_LABEL,
)
from training_operator.kube.resources import BATCH_JOBS, PODS, SERVICES, Resource
from training_operator.model.job import Replica
from training_operator.testing.trial import Trial
from training_operator.trainjob.api.common import RUNTIMES, TRAIN_JOBS
from training_operator.trainjob.job_kind import TrainJobKind

COSCHEDULING_GROUPS = Resource("scheduling.x-k8s.io", "v1alpha1", "PodGroup", "podgroups")
VOLCANO_GROUPS = Resource("scheduling.volcano.sh", "v1beta1", "PodGroup", "podgroups")
REPLICAS = [Replica("monitor", 0), Replica("node", 0), Replica("node", 1)]
STATES = {"Succeeded": "Complete"}


class TrainJobTrial(Trial):
    """A TrainJob has no restart policy, so each stands for a way to set up its retries.

    OnFailure leaves them to the TrainJob's own settings. Never and Always use a runtime as it would
    be written for Trainer, whose Jobs allow no retry, or restart containers in place.
    """

    job_label = NAME_LABEL

    def __init__(self, client, namespace, execution):
        super().__init__(TRAIN_JOBS, client, namespace)
        self.execution = execution
        self.runtime_spec = {}
        """Fields for the runtime of the job that is created next."""
        self._job_fields = {}

    def kind(self):
        return TrainJobKind()

    def manifest(self, restart_policy="Never", **run_policy):
        if restart_policy == "Never":
            self._job_fields = {"job": {"backoffLimit": 0}, "pod": {"restartPolicy": "Never"}}
        elif restart_policy == "Always":
            self._job_fields = {"job": {"backoffLimit": run_policy.pop("backoffLimit")}}
        return train_job(trainer={"numNodes": 2}, **run_policy)

    async def create(self, manifest):
        fields = self._job_fields
        jobs = replicated("monitor", None, **fields), replicated(**fields)
        blueprint = runtime(*jobs, policy={"torch": {}})
        blueprint["spec"] |= self.runtime_spec
        await self.client.create(RUNTIMES, within(self.namespace, blueprint), strict=True)
        await super().create(manifest)

    def invalid_manifest(self):
        manifest = self.manifest()
        manifest["spec"]["trainer"]["env"] = [{"name": "PET_NNODES", "value": "9"}]
        return manifest, "spec.trainer.env"

    async def set_policy(self, **run_policy):
        await self.update(**run_policy)

    async def resume_on(self, node_selector):
        patches = [
            pod_patch(role, f"example.com/{role}", nodeSelector=node_selector)
            for role in ("monitor", "node")
        ]
        await self.update(runtimePatches=patches, suspend=False)

    async def use_gangs(self):
        self.runtime_spec["podGroupPolicy"] = {"coscheduling": {}}
        return COSCHEDULING_GROUPS

    def check_gang_member(self, pod):
        assert pod["metadata"]["labels"]["scheduling.x-k8s.io/pod-group"] == self.name

    async def check_wiring(self, pods):
        await self.reaches(execution=self.execution)
        service = (await self.client.get(SERVICES, self.namespace, self.name))["spec"]
        assert service["clusterIP"] == "None"
        for (role, index), pod in pods.items():
            assert service["selector"].items() <= pod["metadata"]["labels"].items()
            address = pod["spec"]["hostname"], pod["spec"]["subdomain"]
            assert address == (f"{self.name}-{role}-0-{index}", self.name)
        master = await self.variable(pods[self.victim()], "PET_MASTER_ADDR")
        assert master == f"{self.name}-node-0-0.{self.name}"

    def replicas(self):
        return REPLICAS

    def rerun_with(self, replica):
        """A Job never reruns an index that exited with 0, and JobSet never a Job that completed."""
        return [r for r in REPLICAS if r.role == replica.role or self.execution == "JobSet"]

    async def pods(self):
        found = {}
        for pod in (await self.children(PODS)).values():
            labels = pod["metadata"]["labels"]
            if pod["status"]["phase"] != "Failed" and "deletionTimestamp" not in pod["metadata"]:
                found[Replica(labels[REPLICATED_JOB_LABEL], int(labels[COMPLETION_INDEX]))] = pod
        return dict(sorted(found.items()))

    def owned_resources(self):
        return [PODS, BATCH_JOBS]

    def conditions_in(self, state):
        return [] if state == "Running" else [STATES.get(state, state)]

    def is_in(self, state, status):
        return status.get("state") == STATES.get(state, state)

    def all_active(self, status):
        return [(each["active"], each["ready"]) for each in status["jobsStatus"]] == [(1, 1)] * 2

    def none_active(self, status):
        return not any(each["active"] for each in status.get("jobsStatus", ()))
