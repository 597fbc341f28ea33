"""The manifests of a plugin's job: each replica's pod and Service, and its other objects."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from training_operator.frameworks.api.framework import Framework
from training_operator.frameworks.api.job import Group, Job, no_progress
from training_operator.frameworks.translation import services
from training_operator.kube import templates
from training_operator.kube.objects import Json
from training_operator.kube.resources import PODS, SERVICES
from training_operator.kube.templates import Env
from training_operator.lifecycle.pod_edits.edits import PodEdits
from training_operator.model.children import JOB_ROLE, REPLICA_INDEX, REPLICA_TYPE, Child, Owner
from training_operator.model.environment import add_variables, ignored_names, referred_to
from training_operator.model.job import Progress, Replica, RetriedBy, retried_by
from training_operator.model.schedulers import GangScheduler
from training_operator.runtime.events import Event
from training_operator.schema.model import FieldError, InvalidJob
from training_operator.schema.pods import check_pod


@dataclass(frozen=True)
class FrameworkManifests:
    framework: Framework[Any]
    job: Job[Any]
    owner: Owner
    cluster_domain: str = ""

    @property
    def has_job_service(self) -> bool:
        return self.framework.replica_services and self.job.spec.run_policy.services == "PerJob"

    @property
    def replica_services(self) -> bool:
        return self.framework.replica_services and not self.has_job_service

    def replica_named(self, name: str) -> Replica | None:
        """The inverse of `Job.host`."""
        base, _, index = name.rpartition("-")
        role = self._roles_by_prefix.get(base + "-")
        if role and index.isdecimal() and (index[0] != "0" or index == "0"):
            return Replica(role, int(index))
        role = self._roles_by_prefix.get(name)
        return Replica(role, 0) if role else None

    @cached_property
    def _roles_by_prefix(self) -> dict[str, str]:
        """Maps `job-worker-` to an indexed role, and `job-launcher` to a role with no index."""
        return {
            self.job.host(role)[: -1 if group.role.indexed else None]: role
            for role, group in self.job.groups.items()
        }

    def runs_as_batch_job(self, role: str) -> bool:
        return self.job.groups[role].role.batch

    def retried_by(self, role: str) -> RetriedBy:
        group, recovery = self.job.groups[role], self.job.spec.run_policy.recovery
        return retried_by(
            recovery, group.restart_policy, group.role.restart_group, batch=group.role.batch
        )

    def objects(self, progress: Progress | None) -> Iterable[Child]:
        if progress is None:
            return self.framework.objects(replace(self.job, active=False), no_progress(self.job))
        children = list(self.framework.objects(self.job, progress))
        names = {child.name for child in children if child.resource == SERVICES}
        if self.has_job_service and self.job.name in names:
            message = f"cannot be PerJob: a {self.framework.kind} has its own Service of that name"
            raise InvalidJob(FieldError("spec.runPolicy.services", message))
        return children

    def job_service(self) -> Child | None:
        if not self.has_job_service:
            return None
        groups = self.job.groups
        lead = groups.get(self.framework.lead_role(self.job))
        # The setting holds for every pod, and one with a probe may need its peers to pass it.
        probed = any(services.has_readiness_probe(group.template) for group in groups.values())
        waits = lead is not None and services.prepares(lead.template) and not probed
        ports = [port for group in groups.values() for port in self._ports(group)]
        return services.job_service(self.owner, ports, waits_for_readiness=waits)

    def pod(self, replica: Replica, edits: PodEdits | None = None) -> Json:
        job, framework = self.job, self.framework
        group, name = job.groups[replica.role], job.host(*replica)
        pod = self.owner.manifest(PODS, name, templates.copy(group.template))
        lead = {JOB_ROLE: "master"} if framework.is_lead(job, replica) else {}
        templates.mark(pod, "labels", self._labels(replica) | lead)
        # The operator sees a crash only if the kubelet does not restart the container first.
        ours = self.retried_by(replica.role) is RetriedBy.OPERATOR
        policy = group.restart_policy
        pod["spec"]["restartPolicy"] = "Never" if ours and policy != "Always" else policy
        for container, env, reserved in _variables(framework, job, replica, pod):
            add_variables(container, env, reserved)
        for container in pod["spec"]["containers"]:
            if container["name"] == group.container and (framework.port or group.role.ports):
                container["ports"] = self._ports(group)
        if self.has_job_service:
            services.join_job_service(pod, name, job, self.cluster_domain)
        if edits:
            edits.apply(pod, replica.role)
        framework.customize(job, replica, pod)
        if edits:
            edits.wrap_command(pod, replica.role)
        return self.owner.manifest(PODS, name, pod)

    def service(self, replica: Replica) -> Json:
        group, labels = self.job.groups[replica.role], self._labels(replica)
        waits = self.framework.is_lead(self.job, replica) and services.prepares(group.template)
        spec = services.service_spec(labels, self._ports(group), waits_for_readiness=waits)
        body = {"metadata": {"labels": labels}, "spec": spec}
        return self.owner.manifest(SERVICES, self.job.host(*replica), body)

    def overrides(self, scheduler: GangScheduler | None) -> Iterator[Event]:
        """Warns of what the templates ask for and will not get."""
        for role, group in self.job.groups.items():
            spec = group.template["spec"]
            if spec.get("restartPolicy") not in (None, "", group.restart_policy):
                message = f"the restartPolicy of {role} overrides the one in its pod template"
                yield Event("SetPodTemplateRestartPolicy", message, warning=True)
            if scheduler and spec.get("schedulerName") not in (None, "", scheduler.name):
                message = f"{role} names its own scheduler, so {scheduler.name} cannot place it"
                yield Event("SetPodTemplateSchedulerName", message, warning=True)
        for message in ignored_variables(self.framework, self.job):
            yield Event("SetPodTemplateEnv", message, warning=True)

    def pod_errors(self) -> Iterator[FieldError]:
        """What the API server would refuse in the pods, by the paths of their templates."""
        for role, group in self.job.groups.items():
            if group.count:
                pod, given = self.pod(Replica(role, 0)), group.template["spec"]
                # A helper container would only repeat the mistakes of the main one.
                own = len(given.get("initContainers") or ())
                pod["spec"]["initContainers"] = (pod["spec"].get("initContainers") or [])[:own]
                yield from check_pod(
                    pod, f"spec.{self.framework.replicas_field}[{group.key}].template"
                )

    def _labels(self, replica: Replica) -> dict[str, str]:
        labels = self.owner.labels | {REPLICA_TYPE: replica.role.lower()}
        if self.job.groups[replica.role].role.indexed:
            labels[REPLICA_INDEX] = str(replica.index)
        return labels

    def _ports(self, group: Group) -> list[Json]:
        """The ports of the main container, the framework's own among them."""
        container = templates.find_container(group.template, group.container) or {}
        ports: list[Json] = [dict(port) for port in container.get("ports") or ()]
        for wanted in (self.framework.port, *group.role.ports):
            if wanted and all(port.get("name") != wanted.name for port in ports):
                ports.append({"name": wanted.name, "containerPort": wanted.number})
        return ports


def ignored_variables(framework: Framework[Any], job: Job[Any]) -> Iterator[str]:
    """For each role, a warning about the variables whose values the operator replaces."""
    for role, group in job.groups.items():
        names = {
            name
            for index in ({0, group.count - 1} if group.count else ())
            for found in _variables(framework, job, Replica(role, index), group.template)
            for name in ignored_names(*found)
        }
        if names:
            yield f"the operator replaces {', '.join(sorted(names))} in the env of {role}"


def _variables(
    framework: Framework[Any], job: Job[Any], replica: Replica, pod: Json
) -> Iterator[tuple[Json, Env, set[str]]]:
    """Each container of the pod, with the variables that it gets and the reserved names."""
    env = dict(framework.env(job, replica))
    reserved = {name for name in env if framework.reserves(job, name)}
    main = job.groups[replica.role].container
    for container in templates.containers(pod):
        if framework.env_for_sidecars or container.get("name") == main:
            yield container, env, reserved
        else:
            yield container, referred_to(container, env), set()


def role_selector(owner: Owner, role: str) -> str:
    labels = owner.labels | {REPLICA_TYPE: role.lower()}
    return ",".join(map("=".join, sorted(labels.items())))
