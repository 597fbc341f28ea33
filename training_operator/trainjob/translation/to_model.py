"""Translates a TrainJob into the job model. Each of its batch Jobs is one replica."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from training_operator.agent.pod_edit import obstacle_in
from training_operator.backends.batch_jobs.retries import NO_LIMIT
from training_operator.backends.jobset.recovery import unsupported
from training_operator.backends.jobset.sources import JOBSET_SOURCE
from training_operator.backends.jobset_spec import (
    JobSetSpec,
    ReplicatedJob,
    SuccessPolicy,
    pod_count,
    pod_spec,
)
from training_operator.kube.requests import accelerators
from training_operator.kube.templates import has_fatal_probe
from training_operator.model.fewer_pods import Peers, rewrite
from training_operator.model.job import (
    JobModel,
    Progress,
    Replica,
    ReplicaGroup,
    RetriedBy,
    Rewrite,
    Rules,
)
from training_operator.model.settings import TTL, annotated_count, effective
from training_operator.model.snapshot import Snapshot
from training_operator.model.spec import Recovery
from training_operator.schema.model import InvalidJob, Model
from training_operator.trainjob.api.common import NODE, STEP_CONTAINERS, TRAINER
from training_operator.trainjob.api.job import CONTROLLER
from training_operator.trainjob.api.status import Execution
from training_operator.trainjob.merge.builder import JobSetBuilder, step_of
from training_operator.trainjob.merge.recovery import backoff_limit_of, recovery_of
from training_operator.trainjob.translation.gang import gang_of
from training_operator.trainjob.translation.preparation import Preparation


class Controls(Model):
    """The fields that steer a job even if the rest of its spec, or its runtime, is unusable."""

    suspend: bool = False
    active_deadline_seconds: int | None = None
    ttl_seconds_after_finished: int | None = None
    managed_by: str = CONTROLLER


def to_model(
    snapshot: Snapshot,
    controls: Controls,
    found: Preparation,
    execution: Execution | None,
    *,
    skips_agent: bool,
) -> JobModel:
    meta, job, builder = snapshot.job.metadata, found.job, found.builder
    spec = found.spec or _spec_of_jobset(snapshot)
    given = recovery_of(job, found.runtime) if job else None
    made = _limits_in_jobset(snapshot)
    # A JobSet that Trainer has made has no agent, whatever the runtime says by now.
    skips_agent |= made not in (set(), {NO_LIMIT})
    recovery = effective(given, skips_agent=skips_agent and not found.asks_for_agent)
    limit = backoff_limit_of(job, found.runtime) if job else None
    retried_by = _retried_by(made, recovery, limit, execution)
    jobs = spec.replicated_jobs if found.execution else ()
    groups = {each.name: _group(each, retried_by, merged=builder is not None) for each in jobs}
    ttl = controls.ttl_seconds_after_finished
    with suppress(InvalidJob):  # `found` reports an invalid annotation.
        ttl = annotated_count(meta.annotations, TTL) if ttl is None else ttl
    if ttl is None and found.defaults:
        ttl = found.defaults.ttl_seconds_after_finished
    policy = spec.failure_policy
    trainers = [each.name for each in spec.replicated_jobs if step_of(each) == TRAINER]
    return JobModel(
        groups=groups,
        rules=_JobSetRules(meta.name, spec, groups, builder) if groups else Rules(),
        suspend=controls.suspend,
        active_deadline_seconds=controls.active_deadline_seconds,
        ttl_seconds_after_finished=ttl,
        backoff_limit=limit,
        recovery=recovery,
        has_defaults=found.defaults is not None,
        gang=gang_of(builder) if builder else None,
        reporting_roles=trainers if builder else (),
        agent_roles=trainers if recovery and recovery.agent and groups else (),
        agent_is_optional=not found.asks_for_agent,
        leaves_agent_out=recovery != given,
        mpi_workers={NODE: NODE} if builder and builder.ml_policy.mpi else {},
        blocked_reason=found.blocked_reason,
        validation_error=found.validation_error,
        blocking_restart=policy is not None and policy.restart_strategy == "BlockingRecreate",
    )


@dataclass(frozen=True)
class _JobSetRules(Rules):
    """JobSet's start order and success policy."""

    name: str
    spec: JobSetSpec
    groups: Mapping[str, ReplicaGroup]
    builder: JobSetBuilder | None

    def rewrite(self, members: Sequence[Replica], index: int) -> Rewrite | None:
        if self.builder is None:
            return None
        job, node = self.builder.trainers()[0]
        lead = self.builder.host(job, 0, members[0].index)
        env = self.builder.env_with_fewer_pods(Peers(index, len(members), lead))
        return None if env is None else rewrite(node, env)

    def name_of(self, replica: Replica) -> str:
        return f"{self.name}-{replica.role}-{replica.index}"

    def may_start(self, role: str, progress: Progress) -> bool:
        def met(name: str, status: str) -> bool:
            ready = progress.ready[name] if status == "Ready" else set()
            return len(progress.succeeded[name] | ready) >= self.groups[name].count

        job = next(each for each in self.spec.replicated_jobs if each.name == role)
        return all(met(need.name, need.status) for need in self.spec.prerequisites(job))

    def running(self, progress: Progress) -> bool:
        """The job is running once every Job that was created is ready or has succeeded."""
        roles = [role for role, group in self.groups.items() if group.pods]
        return any(progress.ready[role] for role in roles) and all(
            progress.created[role] <= progress.ready[role] | progress.succeeded[role]
            for role in roles
        )

    def succeeded(self, progress: Progress) -> bool:
        policy = self.spec.success_policy or SuccessPolicy(operator="All")
        targets = policy.target_replicated_jobs or self.groups
        if policy.operator == "Any":
            return any(progress.succeeded[role] for role in targets)
        return all(len(progress.succeeded[role]) >= self.groups[role].count for role in targets)


def _limits_in_jobset(snapshot: Snapshot) -> set[int | None]:
    """The backoffLimits of its Job templates, which show how the JobSet was made."""
    jobset = snapshot.owned(JOBSET_SOURCE).get(snapshot.job.metadata.name)
    jobs = jobset.spec.replicated_jobs if jobset else ()
    return {job.template.spec.backoff_limit for job in jobs}


def _retried_by(
    made: set[int | None], recovery: Recovery | None, limit: int | None, execution: Execution | None
) -> RetriedBy:
    if recovery is None and limit is None:
        return RetriedBy.JOB  # The Job templates decide the retries, as under Trainer.
    if execution != "JobSet" or recovery is None or recovery.restart_scope != "Job":
        return RetriedBy.OPERATOR
    # A JobSet's templates cannot change, so it goes on as it was made if the agent is edited.
    # A job that has skipped its agent may have rules that JobSet cannot express.
    needs_operator = recovery.agent or any(unsupported(recovery))
    if made == {NO_LIMIT} or (needs_operator and made != {0}):
        return RetriedBy.OPERATOR
    return RetriedBy.JOBSET


def _group(job: ReplicatedJob, retried_by: RetriedBy, *, merged: bool) -> ReplicaGroup:
    """Unless it is `merged` with the job, the template lacks the job's command."""
    names = [container.get("name", "") for container in pod_spec(job).get("containers", ())]
    main = STEP_CONTAINERS.get(step_of(job)) or next(iter(names), "")
    return ReplicaGroup(
        job.replicas,
        main_container=main,
        probed=bool(names) and has_fatal_probe({"spec": pod_spec(job)}, main),
        agent_obstacle=obstacle_in({"spec": pod_spec(job)}, main) if merged else "",
        containers=names.copy if names else None,
        pods_per_replica=pod_count(job),
        accelerators=accelerators(pod_spec(job)),
        retried_by=retried_by,
    )


def _spec_of_jobset(snapshot: Snapshot) -> JobSetSpec:
    """A spec with only the JobSet's names and counts, to follow a job whose runtime is gone."""
    jobset = snapshot.owned(JOBSET_SOURCE).get(snapshot.job.metadata.name)
    jobs = jobset.spec.replicated_jobs if jobset else ()
    return JobSetSpec([ReplicatedJob(each.name, {}, each.replicas) for each in jobs])
