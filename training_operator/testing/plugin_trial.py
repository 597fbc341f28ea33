"""A trial of a job whose kind is a plugin: one of the v1 kinds, or a custom one."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

from training_operator.controller.job_kind import JobKind
from training_operator.frameworks.api.definition import owned_resources
from training_operator.frameworks.api.framework import Cause, Framework
from training_operator.frameworks.api.job import Job
from training_operator.frameworks.translation.job_kind import FrameworkKind
from training_operator.kube import templates
from training_operator.kube.client import Client
from training_operator.kube.errors import AlreadyExists, NotFound
from training_operator.kube.objects import Json
from training_operator.kube.resources import CRDS, PODS, SERVICES, Resource
from training_operator.model.children import JOB_NAME, OPERATOR_NAME
from training_operator.model.job import Replica
from training_operator.model.schedulers import GangScheduler
from training_operator.schema.crd import Version, build_crd
from training_operator.schema.model import Model
from training_operator.testing.reports import report_metrics
from training_operator.testing.sample import Sample, first_stage
from training_operator.testing.trial import Trial, holding, lacks_verdict
from training_operator.testing.waiting import eventually


class _Scheduler(GangScheduler):
    """Has a PodGroup of its own, so that other tests may install and remove the real ones."""

    resource = Resource("conformance.training.kubeflow.org", "v1", "Gang", "gangs")


class _Gang(Model):
    min_member: int
    min_resources: dict[str, str] = {}
    schedule_timeout_seconds: int = 0


class PluginTrial(Trial):
    job_label = JOB_NAME

    job: Job[Any]
    """The job as its plugin sees it."""
    variant: Framework[Any]

    def __init__(
        self,
        sample: Sample,
        client: Client,
        namespace: str,
        success_metrics: Mapping[str, object] | None = None,
    ) -> None:
        super().__init__(sample.resource, client, namespace)
        self.sample = sample
        self.success_metrics = success_metrics
        self._scheduler: GangScheduler | None = None

    def kind(self) -> JobKind:
        return FrameworkKind(self.sample.framework, self._scheduler)

    def start_operator(self, gang: GangScheduler | None = None) -> None:
        self._scheduler = gang or self._scheduler
        super().start_operator()

    def manifest(self, restart_policy: str = "Never", **run_policy: Any) -> Json:
        return self.sample.manifest(restart_policy, **run_policy)

    def invalid_manifest(self) -> tuple[Json, str]:
        manifest, key = self.manifest(), self.sample.groups[0].key
        del self.sample.replica_specs(manifest)[key]["template"]["spec"]["containers"][0]["image"]
        return manifest, f"[{key}].template.spec.containers[0].image"

    async def set_policy(self, **run_policy: Any) -> None:
        await self.update(runPolicy=run_policy)

    async def resume_on(self, node_selector: dict[str, str]) -> None:
        placed = {"template": {"spec": {"nodeSelector": node_selector}}}
        replicas = {group.key: placed for group in self.sample.groups}
        await self.update(runPolicy={"suspend": False}, **{self.variant.replicas_field: replicas})

    async def use_gangs(self) -> Resource:
        gangs = _Scheduler.resource
        with contextlib.suppress(AlreadyExists):
            await self.client.create(CRDS, build_crd(gangs, [Version(gangs.version, _Gang)]))

        async def served() -> bool:
            with contextlib.suppress(NotFound):
                return await self.client.list(gangs, self.namespace) == []
            return False

        await eventually(served)
        self._scheduler = _Scheduler("gang-scheduler")
        return gangs

    def check_gang_member(self, pod: Json) -> None:
        assert pod["spec"]["schedulerName"] == "gang-scheduler"
        assert pod["metadata"]["labels"]["scheduling.x-k8s.io/pod-group"] == self.name

    async def check_wiring(self, pods: dict[Replica, Json]) -> None:
        job, services = self.job, await self.children(SERVICES)
        for replica, pod in pods.items():
            assert pod["metadata"]["labels"][OPERATOR_NAME] == self.variant.operator_name
            container = templates.find_container(pod, job.groups[replica.role].container) or {}
            names = {entry["name"] for entry in container.get("env", ())}
            env = self.variant.env(job, replica)
            assert names >= {name for name, value in env.items() if value is not None}
            if self.variant.replica_services:
                service = services[job.host(*replica)]["spec"]
                assert service["clusterIP"] == "None"
                selector = service["selector"].items()
                assert [
                    p for p in pods.values() if selector <= p["metadata"]["labels"].items()
                ] == [pod]

    def replicas(self) -> list[Replica]:
        roles = first_stage(self.variant, self.job)
        return [replica for replica in self.job.replicas() if replica.role in roles]

    async def pods(self) -> dict[Replica, Json]:
        found = {}
        for name, pod in (await self.children(PODS)).items():
            owner = pod["metadata"]["ownerReferences"][0]
            if owner["uid"] == self.uid:
                found[name] = pod
            elif pod["status"]["phase"] != "Failed":
                found[owner["name"]] = pod
        hosts = {replica: self.job.host(*replica) for replica in self.job.replicas()}
        return {replica: found[host] for replica, host in hosts.items() if host in found}

    def owned_resources(self) -> Sequence[Resource]:
        return [PODS, SERVICES, *owned_resources(self.sample.framework)]

    def conditions_in(self, state: str) -> list[str]:
        return ["Created", state]

    def is_in(self, state: str, status: Json) -> bool:
        return state in holding(status)

    def all_active(self, status: Json) -> bool:
        return _active(status) == len(self.replicas())

    def none_active(self, status: Json) -> bool:
        return _active(status) == 0

    def failure_reason(self, cause: Cause) -> str:
        return self.variant.failure_reason(self.job, cause, None)

    def requested_gang_size(self) -> int | None:
        return self.variant.scheduling_policy(self.job).min_available

    def victim(self) -> Replica:
        return [each for each in self.replicas() if not self.job.groups[each.role].role.batch][-1]

    def restart_group(self, replica: Replica) -> str:
        return self.job.groups[replica.role].role.restart_group

    async def fail_for_good(self, restart_policy: str = "Never", **run_policy: Any) -> Json:
        loaded = self.sample.load(self.manifest())
        lead = loaded.framework.lead_role(loaded.job)
        if loaded.job.groups[lead].role.batch:
            run_policy["backoffLimit"] = 0
        pods = await self.start(restart_policy, **run_policy)
        return await self.kubelet.fail(pods.get(Replica(lead, 0), pods[self.victim()]), exit_code=3)

    async def reach_verdict(self) -> None:
        """Reports the metrics of a success. Raises if the job still has no verdict."""
        if metrics := self.success_metrics:
            await report_metrics(self.client, self.resource, self.namespace, self.name, metrics)
        await self.idle()
        if lacks_verdict((await self.read())["status"]):
            raise RuntimeError(
                "the job shows NoVerdict: every replica has succeeded, but `succeeded` is false "
                f"with the metrics {dict(metrics or {})}. If it reads metrics, set "
                "`success_metrics` in your Conformance class to those of a successful job"
            )

    def remember(self, stored: Json) -> None:
        super().remember(stored)
        loaded = self.sample.load(stored)
        self.job, self.variant = loaded.job, loaded.framework


def _active(status: Json) -> int:
    return sum(counts.get("active", 0) for counts in status.get("replicaStatuses", {}).values())
