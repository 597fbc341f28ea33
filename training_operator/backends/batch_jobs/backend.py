"""Keeps the batch Jobs that the JobSet controller would make. Kubernetes runs their pods."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from training_operator.backends.batch_jobs import manifests
from training_operator.backends.batch_jobs.failure_policy import FailedJob, judge_failed_jobs
from training_operator.backends.batch_jobs.observe import (
    observe_jobs,
    refused_pods,
)
from training_operator.backends.batch_jobs.retries import (
    leave_retries_to_operator,
)
from training_operator.backends.batch_jobs.sources import (
    CHILD_JOB_SOURCE,
    CLAIM_SOURCE,
    POD_SOURCE,
    SERVICE_SOURCE,
    ChildJob,
    JobCounts,
)
from training_operator.backends.jobset_spec import JobSetSpec, ReplicatedJob
from training_operator.backends.unseen import missing_replicas, with_unseen_pods
from training_operator.backends.workload import JobSetTemplate, Workload, is_preparing, plan_objects
from training_operator.kube.models import to_json
from training_operator.kube.resources import BATCH_JOBS, CLAIMS, PODS, SERVICES
from training_operator.lifecycle.pod_edits.edits import PodEdits
from training_operator.model.children import (
    Child,
    Owner,
    digest,
    plan_delete,
    plan_patch,
    plan_rewrite,
)
from training_operator.model.decision import Decision
from training_operator.model.failures import Verdict
from training_operator.model.job import JobModel, Replica
from training_operator.model.observation import Observation
from training_operator.model.plan import Create, Plan
from training_operator.model.snapshot import Snapshot, owned
from training_operator.model.state import JobState, Phase
from training_operator.model.timers import due, earliest, reached


class BatchJobsBackend:
    def __init__(
        self, snapshot: Snapshot, owner: Owner, model: JobModel, workload: Workload, state: JobState
    ) -> None:
        self._snapshot, self._owner, self._model, self._workload = snapshot, owner, model, workload
        self._live = owned(snapshot.caches, CHILD_JOB_SOURCE, owner.meta)
        # Tombstones are included, so that the result of a Job that was just deleted still counts.
        known = snapshot.owned(CHILD_JOB_SOURCE).values()
        self._observed = observe_jobs(snapshot, model, known, state)

    def observe(self, state: JobState) -> Observation:
        attempt, found = state.ledger.oldest_attempt, self._observed
        return Observation(
            replicas={
                replica: replace(each.replica, outdated=True)
                if each.job.attempt < attempt
                else each.replica
                for replica, each in found.items()
            },
            retried_by_others=[
                failure for each in found.values() for failure in each.retried_by_others
            ],
            job_failures=list(self._job_failures(state)),
            waiting=refused_pods(self._snapshot, list(self._live.values())),
            recheck_at=earliest((each.recheck_at for each in found.values()), self._snapshot.now),
            can_pause=True,
        )

    def plan_children(self, decision: Decision, edits: PodEdits) -> Plan:
        template = None if edits.blocked else self._workload.template
        edits = replace(edits, attempt_in_config_map=not self._model.recreates_all_pods)
        more = [*self._network_and_claims(template.spec), *edits.children()] if template else []
        plan = plan_objects(self._snapshot, self._owner, self._workload, decision, more)
        missing = missing_replicas(decision.previous, self._observed)
        plan.missing = [(BATCH_JOBS, self._model.rules.name_of(replica)) for replica in missing]
        plan.missing_pods = {
            each.job.metadata.uid: {pod.metadata.uid for pod in each.replica.pods}
            for each in self._observed.values()
            if each.replica.failure and each.replica.failure.pod is None
        }
        if decision.state.ended:
            self._stop(plan, decision)
            return plan

        ledger = decision.state.ledger
        leaving = {self._model.rules.name_of(replica) for replica in ledger.pending_deletion}
        for name, job in self._live.items():
            if name in leaving or job.attempt < ledger.oldest_attempt:
                _delete(plan, job)
            elif self._model.suspend and not job.stopping:
                plan_patch(plan, BATCH_JOBS, job, {"/spec/suspend": True})
        for replica, observed in self._observed.items():
            for pod in () if replica in ledger.pending_deletion else observed.dead_pods:
                plan_delete(plan, PODS, pod)
        plan.relabel_pods_of = with_unseen_pods(self._snapshot, self._live.values(), POD_SOURCE)
        if template:
            self._restore_service(plan, template.spec)
            self._start(plan, decision, template, edits)
        return plan

    def job_counts(self, decision: Decision) -> list[JobCounts] | None:
        """The counts for status.jobsStatus, or None to keep the stored ones."""
        if decision.previous.ended or not self._model.groups:
            return None
        return [self._count(role, decision) for role in self._model.groups]

    def _job_failures(self, state: JobState) -> Iterator[Verdict]:
        """Jobs that gave up by themselves are judged by the runtime's failurePolicy."""
        ledger, failed = state.ledger, []
        for replica, each in self._observed.items():
            condition, job = each.job.status.holds("Failed"), each.job
            settled = replica in ledger.succeeded or replica in ledger.pending_deletion
            if condition is None or settled or job.attempt < ledger.oldest_attempt:
                continue
            # Under restartScope Job a failed pod fails its Job, and it is the pod that is judged.
            by_a_pod = condition.reason in ("FailedIndexes", "BackoffLimitExceeded")
            if not (by_a_pod and self._model.restarts_whole_job and not job.spec.replaces_pods):
                failed.append(FailedJob(job.metadata.name, replica.role, condition))
        if failed and (spec := self._workload.spec):
            failed.sort(key=lambda job: job.condition.last_transition_time or self._snapshot.now)
            yield judge_failed_jobs(spec.failure_policy, failed)

    def _network_and_claims(self, spec: JobSetSpec) -> Iterator[Child]:
        if service := manifests.service(self._owner, spec):
            yield service
        for claim in manifests.claims(self._owner, spec, retained=False):
            yield Child(CLAIMS, claim["metadata"]["name"], claim.copy)

    def _restore_service(self, plan: Plan, spec: JobSetSpec) -> None:
        """Undoes an edit of the Service. Nothing else rewrites it: JobSet may have made it."""
        wanted = manifests.service(self._owner, spec) if self._snapshot.edited else None
        if wanted and callable(wanted.body) and (SERVICES, wanted.name) in self._snapshot.edited:
            present = owned(self._snapshot.caches, SERVICE_SOURCE, self._owner.meta)
            if not wanted.shared and (service := present.get(wanted.name)):
                manifest = self._owner.manifest(SERVICES, wanted.name, to_json(wanted.body()))
                plan_rewrite(plan, SERVICES, service, manifest)

    def _start(
        self, plan: Plan, decision: Decision, template: JobSetTemplate, edits: PodEdits
    ) -> None:
        """A suspended job gets its Jobs too, suspended, as under JobSet."""
        ledger, suspend, spec = decision.state.ledger, self._model.suspend, template.spec
        for claim in manifests.claims(self._owner, spec, retained=True):
            plan.creates.append(Create(CLAIMS, claim["metadata"]["name"], claim.copy, shared=True))
        if (decision.on_hold and not suspend) or self._have_all_started(spec):
            return
        template.apply(edits)
        for job in spec.replicated_jobs:
            if self._model.groups[job.name].operator_retries:
                leave_retries_to_operator(
                    job,
                    replaces_pods=not self._model.recreates_all_pods,
                    may_shrink=job.name in self._model.agent_roles and bool(self._model.min_pods),
                )
            for index in range(job.replicas if job.name in decision.released else 0):
                replica = Replica(job.name, index)
                if replica in ledger.succeeded or replica in ledger.pending_deletion:
                    continue
                name = self._model.rules.name_of(replica)
                if replica not in self._observed:
                    build = partial(
                        manifests.child_job, self._owner, spec, job, index, ledger.attempt
                    )
                    plan.parallel_creates.append(Create(BATCH_JOBS, name, build))
                elif name in self._live and not (suspend or is_preparing(plan)):
                    _resume(plan, self._live[name], job)

    def _have_all_started(self, spec: JobSetSpec) -> bool:
        """Whether no Job is left to create or resume, so that nothing needs a pod template."""
        return not any(job.spec.suspend for job in self._live.values()) and all(
            Replica(job.name, index) in self._observed
            for job in spec.replicated_jobs
            for index in range(job.replicas)
        )

    def _stop(self, plan: Plan, decision: Decision) -> None:
        """Stops what still runs. After the runtime's TTL, removes all that a JobSet would own."""
        spec, state, now = self._workload.spec, decision.state, self._snapshot.now
        plan.wake_at = due(state.completion_time, spec.ttl_seconds_after_finished if spec else None)
        expired = reached(plan.wake_at, now) and not decision.saving
        for job in self._live.values():
            if not expired and job.finished:
                continue
            has_failed_pod = any(
                pod.status.phase == "Failed" and not pod.metadata.deletion_timestamp
                for pod in self._snapshot.children_of(job, POD_SOURCE)
            )
            # A Job that has succeeded without some of its pods never completes.
            has_logs = state.phase is Phase.SUCCEEDED and any(e.pods for e in state.attempts[-1:])
            if expired or not (has_logs or (state.failed_by_pod and has_failed_pod)):
                _delete(plan, job)
            elif not job.stopping:
                # Unlike a delete, this stops the running pods and keeps the others' logs.
                plan_patch(plan, BATCH_JOBS, job, {"/spec/suspend": True})
        for source in (SERVICE_SOURCE, CLAIM_SOURCE) if expired else ():
            for child in owned(self._snapshot.caches, source, self._owner.meta).values():
                plan_delete(plan, source.resource, child)

    def _count(self, role: str, decision: Decision) -> JobCounts:
        replicas, state = decision.replicas, decision.state
        succeeded = replicas.progress.succeeded[role]
        unfinished = [
            each.job
            for replica, each in self._observed.items()
            if replica.role == role
            and replica.index not in succeeded
            and replica not in replicas.ledger.pending_deletion
        ]
        live = [] if state.ended else [job for job in unfinished if not job.finished]
        return JobCounts(
            name=role,
            ready=sum(job.status.ready + job.status.succeeded >= job.size for job in live),
            succeeded=len(succeeded),
            failed=sum(job.status.holds("Failed") is not None for job in unfinished),
            active=sum(job.status.active > 0 for job in live),
            suspended=sum(job.spec.suspend for job in live),
        )


def _resume(plan: Plan, child: ChildJob, job: ReplicatedJob) -> None:
    meta = child.metadata
    if not child.spec.suspend or child.finished or meta.deletion_timestamp:
        return
    # Most of a Job's template is immutable, so a Job whose template has changed is replaced.
    if meta.annotations and meta.annotations.content_hash == digest(job.template):
        plan_patch(plan, BATCH_JOBS, child, {"/spec/suspend": False})
    else:
        _delete(plan, child)


def _delete(plan: Plan, job: ChildJob) -> None:
    """In the foreground: the name stays taken until the pods are gone, so two never overlap."""
    plan_delete(plan, BATCH_JOBS, job, propagation="Foreground")
