"""Keeps a job's JobSet. JobSet's controller makes the batch Jobs, and restarts them."""

from datetime import datetime
from functools import partial

from msgspec.structs import replace

from training_operator.backends.batch_jobs.observe import observe_jobs, refused_pods
from training_operator.backends.batch_jobs.retries import (
    leave_retries_to_operator,
)
from training_operator.backends.batch_jobs.sources import CHILD_JOB_SOURCE, POD_SOURCE, JobCounts
from training_operator.backends.jobset.manifests import jobset_manifest, template_changes
from training_operator.backends.jobset.recovery import leave_restarts_to_jobset
from training_operator.backends.jobset.sources import JOB_REFUSALS, JOBSET_SOURCE, JobSet
from training_operator.backends.jobset_spec import JOBSETS
from training_operator.backends.unseen import with_unseen_pods
from training_operator.backends.workload import JobSetTemplate, Workload, is_preparing, plan_objects
from training_operator.kube.objects import Json
from training_operator.kube.resources import BATCH_JOBS, CONFIG_MAPS, PODS
from training_operator.lifecycle.pod_edits.edits import PodEdits
from training_operator.model.children import Owner, plan_delete, plan_patch
from training_operator.model.decision import Decision
from training_operator.model.job import JobModel, Replica, RetriedBy
from training_operator.model.observation import Delegate, Observation, ObservedReplica
from training_operator.model.plan import Create, Plan
from training_operator.model.reported_events import explain_refusal
from training_operator.model.snapshot import Snapshot, owned
from training_operator.model.state import FailureCause, JobState, Phase, TerminalCondition
from training_operator.model.timers import due, earliest, reached
from training_operator.model.waiting import Waiting, WaitingReason

# A JobSet controller that is running writes a status at once.
_FIRST_STATUS_SECONDS = 30
_ENDS = {"Completed": Phase.SUCCEEDED, "Failed": Phase.FAILED}


class JobSetBackend:
    def __init__(
        self, snapshot: Snapshot, owner: Owner, model: JobModel, workload: Workload, state: JobState
    ) -> None:
        self._snapshot, self._owner, self._model, self._workload = snapshot, owner, model, workload
        name = owner.meta.name
        self._live = owned(snapshot.caches, JOBSET_SOURCE, owner.meta).get(name)
        # A JobSet whose TTL is short may be gone already. Its last state still holds the verdict.
        self._jobset = jobset = snapshot.owned(JOBSET_SOURCE).get(name)
        self._replaced = jobset is not None and state.ledger.has_counted(jobset.metadata.uid)
        # All roles of a JobSet are retried in the same way.
        self._retried_by = next((group.retried_by for group in model.groups.values()), None)
        self._jobs = snapshot.children_of(jobset, CHILD_JOB_SOURCE) if jobset else []
        self._observed = observe_jobs(snapshot, model, self._jobs, state)

    def observe(self, state: JobState) -> Observation:
        jobset, found, now = self._jobset, self._observed, self._snapshot.now
        if jobset is None:
            waiting = self._missing_crd()
            delegate = Delegate(JOBSETS.kind, lost=state.phase is Phase.RUNNING and not waiting)
            return Observation(delegate=delegate, waiting=waiting, can_pause=True)
        if self._replaced:
            pods = [pod for each in found.values() for pod in each.replica.pods]
            delegate = Delegate(JOBSETS.kind, jobset.metadata.uid)
            return Observation(delegate=delegate, other_pods=pods, can_pause=True)
        replicas = {
            replica: replace(
                each.replica,
                failure=None,
                outdated=each.job.attempt < jobset.status.restarts
                or state.ledger.has_counted(each.job.metadata.uid),
            )
            for replica, each in found.items()
        }
        pods_due = earliest((each.recheck_at for each in found.values()), now)
        return Observation(
            replicas=replicas or self._replicas_by_counts(jobset),
            retried_by_others=[
                failure for each in found.values() for failure in each.retried_by_others
            ],
            waiting=refused_pods(self._snapshot, self._jobs) or self._missing_jobs(jobset),
            recheck_at=earliest([pods_due, _first_status_due(jobset)], now),
            delegate=self._delegate(jobset, awaits_pods=pods_due is not None),
            can_pause=True,
        )

    def plan_children(self, decision: Decision, edits: PodEdits) -> Plan:
        state, jobset = decision.state, self._live
        template = None if edits.blocked else self._workload.template
        # A JobSet keeps its templates through every restart, long after a node's warning is over.
        edits = replace(edits, attempt_in_config_map=True, shunned_nodes=())
        more = list(edits.children()) if template else []
        plan = plan_objects(self._snapshot, self._owner, self._workload, decision, more)
        if jobset is None:
            if template and not (state.ended or self._jobset or self._missing_crd()):
                build = partial(
                    jobset_manifest,
                    self._owner,
                    self._edit_template(template, edits),
                    suspend=decision.on_hold,
                )
                plan.creates.append(Create(JOBSETS, self._owner.meta.name, build))
        elif state.ended:
            self._stop(plan, jobset, state)
        elif state.ledger.has_counted(jobset.metadata.uid):
            plan_delete(plan, JOBSETS, jobset, propagation="Foreground")
        elif not jobset.spec.suspend:
            # JobSet replaces a Job at once, so the new attempt must be in its ConfigMap before.
            attempt_is_stored = not any(each.resource == CONFIG_MAPS for each in plan.updates)
            # The suspend is sent alone, so that a refusal of another change cannot keep pods
            # running.
            _patch(plan, jobset, {"/spec/suspend": True} if self._model.suspend else {})
            plan.relabel_pods_of = with_unseen_pods(self._snapshot, self._jobs, POD_SOURCE)
            for observed in self._observed.values():
                if attempt_is_stored and state.ledger.has_counted(observed.job.metadata.uid):
                    plan_delete(plan, BATCH_JOBS, observed.job, propagation="Foreground")
                for pod in observed.dead_pods:
                    plan_delete(plan, PODS, pod)
        elif template and not is_preparing(plan):
            resume = {} if decision.on_hold else {"/spec/suspend": False}
            _patch(
                plan,
                jobset,
                resume | template_changes(jobset, self._edit_template(template, edits)),
            )
        return plan

    def job_counts(self, decision: Decision) -> list[JobCounts] | None:
        """The counts for status.jobsStatus, or None to keep the stored ones."""
        jobset, state = self._jobset, decision.state
        if jobset is None or self._replaced:
            return None if state.ended else []
        counts = list(jobset.status.replicated_jobs_status)
        if state.ended and _terminal_condition(jobset) is None:
            if decision.previous.ended:
                return None
            return [replace(c, ready=0, active=0, suspended=0) for c in counts]
        return counts

    def _edit_template(self, template: JobSetTemplate, edits: PodEdits) -> JobSetTemplate:
        model, spec = self._model, template.spec
        template.apply(edits)
        if self._retried_by is RetriedBy.JOBSET and model.recovery:
            spec = leave_restarts_to_jobset(spec, model.recovery, model.backoff_limit)
        elif self._retried_by is RetriedBy.OPERATOR:
            for job in spec.replicated_jobs:
                # A Job that fails would fail its JobSet.
                may_shrink = job.name in model.agent_roles and bool(model.min_pods)
                leave_retries_to_operator(job, replaces_pods=True, may_shrink=may_shrink)
        return replace(template, spec=spec)

    def _delegate(self, jobset: JobSet, *, awaits_pods: bool) -> Delegate:
        """With `awaits_pods`, the cache has yet to show how the pods of a complete Job ended."""
        status, found = jobset.status, self._observed
        interruptions = (
            (replica, each.interrupted)
            for replica, each in found.items()
            if each.interrupted and each.job.attempt >= status.restarts
        )
        interrupted = next(interruptions, None)
        held_open = any(
            e.replica.phase == "Succeeded" and not e.job.finished for e in found.values()
        )
        counted = min(status.restarts_count_towards_max, status.restarts)
        ours = self._jobs if self._retried_by is RetriedBy.OPERATOR else ()
        return Delegate(
            JOBSETS.kind,
            jobset.metadata.uid,
            restarts=counted,
            free_restarts=status.restarts - counted,
            terminal_condition=None if interrupted or awaits_pods else _terminal_condition(jobset),
            replica_uids=[job.metadata.uid for job in ours],
            misses_success=held_open and not interrupted,
            overlooked=interrupted,
        )

    def _replicas_by_counts(self, jobset: JobSet) -> dict[Replica, ObservedReplica]:
        """Infers the replicas from the JobSet's status, while the cache lacks its Jobs."""
        replicas = {}
        for counts in jobset.status.replicated_jobs_status:
            if (group := self._model.groups.get(counts.name)) is None:
                continue
            done, ready = counts.succeeded, counts.succeeded + counts.ready
            for index in range(min(group.count, done + max(counts.active, counts.ready))):
                phase = "Succeeded" if index < done else "Running" if index < ready else "Pending"
                replicas[Replica(counts.name, index)] = ObservedReplica(
                    phase=phase,
                    ready=index < ready,
                    started_pods=group.pods_per_replica if index < ready else 0,
                )
        return replicas

    def _missing_crd(self) -> Waiting | None:
        if self._snapshot.caches.get(JOBSET_SOURCE).available:
            return None
        message = f"the job began as a JobSet, and the CRD {JOBSETS.name} is no longer installed"
        return Waiting(WaitingReason.JOB_SET_CRD_MISSING, message)

    def _missing_jobs(self, jobset: JobSet) -> Waiting | None:
        """Why JobSet has not made its Jobs. An event counts only if no other Job delays them."""
        name, jobs = jobset.metadata.name, self._jobs
        missing = len(jobs) < sum(job.replicas for job in jobset.spec.replicated_jobs)
        if missing and all(job.stopping or job.status.ready >= job.size for job in jobs):
            subjects = {jobset.metadata.uid: f"JobSet {name}"}
            if refusal := explain_refusal(self._snapshot, JOB_REFUSALS, subjects):
                return refusal
        if reached(_first_status_due(jobset), self._snapshot.now):
            message = f"JobSet {name} has no status: is the JobSet controller running?"
            return Waiting(WaitingReason.JOB_SET_NOT_RECONCILED, message)
        return None

    def _stop(self, plan: Plan, jobset: JobSet, state: JobState) -> None:
        """A JobSet that has ended stops its own Jobs. Suspending one keeps its failed pods."""
        if _terminal_condition(jobset):
            return
        if (
            state.ended_before(jobset.metadata)
            or state.failure_cause == FailureCause.DEADLINE_EXCEEDED
        ):
            plan_delete(plan, JOBSETS, jobset)
        elif not jobset.spec.suspend:
            _patch(plan, jobset, {"/spec/suspend": True})


def _terminal_condition(jobset: JobSet) -> TerminalCondition | None:
    for each in jobset.status.conditions:
        if each.status == "True" and (phase := _ENDS.get(each.type)):
            return TerminalCondition(
                phase, each.reason, each.message, time=each.last_transition_time
            )
    return None


def _first_status_due(jobset: JobSet) -> datetime | None:
    if jobset.status.replicated_jobs_status:
        return None
    return due(jobset.metadata.creation_timestamp, _FIRST_STATUS_SECONDS)


def _patch(plan: Plan, jobset: JobSet, values: Json) -> None:
    if values and not jobset.metadata.deletion_timestamp:
        plan_patch(plan, JOBSETS, jobset, values)
