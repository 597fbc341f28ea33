"""Translates a plugin's job into the job model."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

from training_operator.agent.pod_edit import obstacle_in
from training_operator.frameworks.api.framework import Framework
from training_operator.frameworks.api.job import Job, no_progress
from training_operator.frameworks.translation.manifests import FrameworkManifests
from training_operator.kube.objects import LAST_APPLIED, Json
from training_operator.kube.requests import accelerators
from training_operator.kube.templates import find_container, has_fatal_probe
from training_operator.model.fewer_pods import Peers, rewrite
from training_operator.model.job import (
    Gang,
    JobModel,
    Progress,
    Replica,
    ReplicaGroup,
    Reports,
    Rewrite,
    Rules,
)
from training_operator.model.schedulers import GangScheduler, PodGroupOptions
from training_operator.model.settings import effective
from training_operator.model.status import Failure
from training_operator.model.waiting import Waiting


def to_model(
    manifests: FrameworkManifests,
    scheduler: GangScheduler | None,
    blocked_reason: Waiting | None,
    validation_error: str,
    reports: Reports,
    *,
    has_defaults: bool,
    agent_is_optional: bool,
    skips_agent: bool,
) -> JobModel:
    framework, job = manifests.framework, manifests.job
    policy = job.spec.run_policy
    recovery = effective(policy.recovery, skips_agent=agent_is_optional and skips_agent)
    has_agent = recovery is not None and recovery.agent is not None
    whole_job = policy.recovery and policy.recovery.restart_scope == "Job"
    groups = {
        role: ReplicaGroup(
            group.count,
            group.restart_policy,
            group.container,
            partial(_container_names, manifests, role) if blocked_reason is None else None,
            accelerators=accelerators(group.template["spec"]) if blocked_reason is None else 0,
            probed=has_fatal_probe(group.template, group.container),
            agent_obstacle=obstacle_in(group.template, group.container)
            if has_agent and blocked_reason is None
            else "",
            restart_group="" if whole_job else group.role.restart_group,
            retried_by=manifests.retried_by(role),
            exits=group.role.exits,
        )
        for role, group in job.groups.items()
    }
    return JobModel(
        groups=groups,
        # A plugin is not asked about a job that it cannot read.
        rules=_PluginRules(framework, job, reports, cache(partial(_main_container, manifests)))
        if groups
        else Rules(),
        suspend=policy.suspend,
        active_deadline_seconds=policy.active_deadline_seconds,
        ttl_seconds_after_finished=policy.ttl_seconds_after_finished,
        clean_pod_policy=policy.clean_pod_policy,
        backoff_limit=policy.backoff_limit,
        recovery=recovery,
        has_defaults=has_defaults,
        gang=_gang(manifests, scheduler, blocked_reason) if scheduler else None,
        reporting_roles=groups.keys()
        if policy.recovery
        else [role for role, group in job.groups.items() if group.role.reports],
        agent_roles=framework.roles_under_agent(job) if has_agent and groups else (),
        agent_is_optional=agent_is_optional,
        leaves_agent_out=recovery != policy.recovery,
        mpi_workers=framework.mpi_workers(job) if groups else {},
        waiters=framework.waiter_container_names(job),
        blocked_reason=blocked_reason,
        validation_error=validation_error,
        resizable=True,
        elastic=blocked_reason is None and framework.learns_of_resize(job),
    )


@dataclass(frozen=True)
class _PluginRules(Rules):
    framework: Framework[Any]
    job: Job[Any]
    reports: Reports
    main_container: Callable[[str], Json]

    def no_progress(self) -> Progress:
        return no_progress(self.job, self.reports)

    def name_of(self, replica: Replica) -> str:
        return self.job.host(*replica)

    def may_start(self, role: str, progress: Progress) -> bool:
        return self.framework.may_start(self.job, role, progress)

    def running(self, progress: Progress) -> bool:
        return self.framework.running(self.job, progress)

    def succeeded(self, progress: Progress) -> bool:
        return self.framework.succeeded(self.job, progress)

    def tolerates(self, replica: Replica, failure: Failure) -> bool:
        return self.framework.tolerates(self.job, replica, failure)

    def follows_resize(self, old_counts: Mapping[str, int], roles: Collection[str]) -> bool:
        """Pods follow a resize if they would get the same variables at either size."""
        job, env = self.job, self.framework.env
        if self.framework.learns_of_resize(job):
            return True
        groups = {r: replace(g, count=old_counts.get(r, 0)) for r, g in job.groups.items()}
        old = replace(job, groups=groups)
        kept = [Replica(role, 0) for role in roles if job.count(role) and old.count(role)]
        return all(env(old, replica) == env(job, replica) for replica in kept)

    def size_problem(self) -> str:
        return self.framework.size_mismatch_message(self.job)

    def rewrite(self, members: Sequence[Replica], index: int) -> Rewrite | None:
        peers = Peers(index, len(members), self.name_of(members[0]))
        env = self.framework.env_with_fewer_pods(self.job, peers)
        return None if env is None else rewrite(self.main_container(members[index].role), env)


def _main_container(manifests: FrameworkManifests, role: str) -> Json:
    main = manifests.job.groups[role].container
    return find_container(manifests.pod(Replica(role, 0)), main) or {}


def _pod_spec(manifests: FrameworkManifests, role: str) -> Json:
    spec: Json = manifests.pod(Replica(role, 0))["spec"]
    return spec


def _container_names(manifests: FrameworkManifests, role: str) -> list[str]:
    return [container["name"] for container in _pod_spec(manifests, role)["containers"]]


def _priority_of_training_pods(job: Job[Any]) -> str | None:
    """The priority class of the role that has most of the devices, or else most of the pods."""
    # Of equals the last is taken, since a launcher or a master comes before its workers.
    largest = max(
        reversed([*job.groups.values()]),
        key=lambda group: (accelerators(group.template["spec"]) * group.count, group.count),
        default=None,
    )
    return largest.template["spec"].get("priorityClassName") if largest else None


def _gang(
    manifests: FrameworkManifests, scheduler: GangScheduler, blocked_reason: Waiting | None
) -> Gang:
    framework, job = manifests.framework, manifests.job
    pod_spec = partial(_pod_spec, manifests)
    if blocked_reason:
        return Gang(scheduler, pod_spec, PodGroupOptions())
    policy = framework.scheduling_policy(job)
    options = PodGroupOptions(
        queue=policy.queue,
        moves_queue=framework.moves_gang_between_queues,
        priority_class=policy.priority_class or _priority_of_training_pods(job),
        derives_priority=not policy.priority_class,
        timeout_seconds=policy.schedule_timeout_seconds,
        annotations={key: text for key, text in job.annotations.items() if key != LAST_APPLIED},
    )
    return Gang(
        scheduler,
        pod_spec,
        options,
        min_member=policy.min_available,
        min_resources=policy.min_resources,
        holds_pods=framework.wait_for_gang,
    )
