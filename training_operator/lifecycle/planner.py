"""One sync of a job of any kind, as a pure function from a snapshot to a plan."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Protocol

from msgspec.structs import astuple, replace

from training_operator.agent.inbox import Directives, Inbox
from training_operator.agent.reporting import StatusEndpoint
from training_operator.history.attempts import next_attempts
from training_operator.history.bad_nodes import avoid_bad_nodes, node_events
from training_operator.history.records import History, history_to_record
from training_operator.history.steps import attempt_steps, step_events, with_steps
from training_operator.history.time_spent import with_time_spent
from training_operator.kube.resources import PODS
from training_operator.lifecycle.decide import deadline, decide, expiry
from training_operator.lifecycle.nodes.late import refund_events
from training_operator.lifecycle.nodes.warnings import nodes_to_shun, warning_events
from training_operator.lifecycle.pod_edits.edits import PodEdits
from training_operator.lifecycle.recovery.without_agent import skip_events
from training_operator.lifecycle.replicas.containers import sidecars_due
from training_operator.lifecycle.start import start_deadline
from training_operator.lifecycle.waiting import stuck_at, waiting_events, waiting_reason
from training_operator.model.children import Owner
from training_operator.model.decision import Decision
from training_operator.model.failures import describe
from training_operator.model.job import JobModel
from training_operator.model.observation import Observation
from training_operator.model.origin import restored
from training_operator.model.plan import Delete, Milestone, Plan
from training_operator.model.pods import Pod
from training_operator.model.snapshot import Snapshot
from training_operator.model.state import JobState, Phase
from training_operator.model.timers import due, earliest, reached
from training_operator.model.waiting import Waiting, WaitingReason
from training_operator.runtime.events import Event
from training_operator.schema.model import Model

_NO_CERTIFICATE = Waiting(
    WaitingReason.PROGRESS_CERTIFICATE_MISSING, "the manager has no certificate yet"
)
_NO_REPORT_SERVER = Event(
    "AgentCannotReport",
    "the manager serves no reports, so the agent can neither notice hangs nor restart in place",
    warning=True,
)


class Backend(Protocol):
    """Runs a job's replicas as Kubernetes objects. One is made for each sync."""

    def observe(self, state: JobState) -> Observation: ...

    def plan_children(self, decision: Decision, edits: PodEdits) -> Plan:
        """The deletes, updates and creates that carry the decision out."""


class Translation(Protocol):
    """One job as its API reads it. One is made for each sync."""

    owner: Owner
    model: JobModel
    state: JobState

    @property
    def backend(self) -> Backend: ...

    def to_status(self, decision: Decision) -> tuple[Model | None, list[Event]]:
        """The new status if it differs from the stored one, and the events that announce it."""


class JobPlan(Plan):
    """A plan, with the directives and records that are sent once its status is stored."""

    directives: Directives | None = None
    """What the job's agents are told."""
    history: History = History()
    model: JobModel | None = None
    """It has the settings that hold for the job, wherever they were given. `check` reads them."""


def plan_job(
    job: Translation, snapshot: Snapshot, inbox: Inbox, endpoint: StatusEndpoint | None
) -> JobPlan:
    model, backend, now = job.model, job.backend, snapshot.now
    previous = replace(job.state, restarts_whole_job=model.restarts_whole_job)
    observation = backend.observe(previous)
    # Without the certificate no pod can be built, but those that exist are followed as usual.
    awaits_certificate = bool(endpoint and model.reporting_roles and not endpoint.authority())
    if held := _held_after_restore(job, previous, observation, snapshot):
        # It is held as if suspended, so that no deadline runs out before a person has decided.
        model = replace(model, suspend=True, blocked_reason=held)
        previous = replace(previous, start_time=None)
    blocked = model.blocked_reason or (_NO_CERTIFICATE if awaits_certificate else None)
    if blocked and not observation.replicas:
        model = replace(model, blocked_reason=blocked)
    decision, directives = decide(model, previous, observation, snapshot, inbox)
    if endpoint is None:  # No agent can be heard, which an event says once.
        decision = replace(decision, agent_waiting=None)
    decision = avoid_bad_nodes(model, decision, observation, snapshot.nodes, now)
    # The model still has the agent that this sync skips, so only the next one may build pods.
    skipped = list(skip_events(previous, decision.state))
    edits = PodEdits(job.owner, model, decision.state, endpoint, blocked=bool(blocked or skipped))
    if shunned := nodes_to_shun(decision.state.ledger, snapshot.nodes):
        edits = replace(edits, shunned_nodes=shunned)
    plan = backend.plan_children(decision, edits)
    waiting = waiting_reason(model, decision, observation, snapshot, writes_children=plan.builds)
    if blocked and not decision.state.ended and len(observation.replicas) < model.replica_count:
        waiting = blocked
    decision = replace(decision, state=replace(decision.state, waiting=waiting))
    decision = _with_history(model, decision, snapshot)
    status, events = job.to_status(decision)
    events += skipped
    if model.agent and endpoint is None and previous.phase is Phase.NEW and not skipped:
        events.append(_NO_REPORT_SERVER)

    state = decision.state
    terminating = [pod for pod in observation.pods() if pod.metadata.deletion_timestamp]
    overdue = [pod.metadata for pod in terminating if reached(_force_delete_at(model, pod), now)]
    lost = (pod.metadata for pod in decision.lost_pods)
    overdue += [meta for meta in lost if meta.deletion_grace_period_seconds and meta not in overdue]
    timers = [plan.wake_at, *_timers(model, decision, observation)]
    if awaits_certificate and not state.ended:
        timers.append(due(now, 1))  # No informer reports the certificate's arrival.
    untouched = previous.phase is Phase.NEW and not observation.replicas
    return replace(
        JobPlan(*astuple(plan)),
        status=status,
        events=[
            *_failure_events(decision, snapshot),
            *events,
            *plan.events,
            *waiting_events(decision),
        ],
        history=history_to_record(model, decision, observation, deletes=bool(plan.deletes)),
        milestones=list(_milestones(previous, state)),
        restarts=list(decision.retries),
        operator_name=job.owner.operator_name,
        directives=directives,
        model=model,
        deletes=[*plan.deletes, *(Delete(PODS, m.name, m.uid, force=True) for m in overdue)],
        delete_job=reached(expiry(model, state), now) and not decision.saving,
        wake_at=earliest(timers, now),
        defer_status_write=untouched
        and plan.builds
        and not (waiting or state.ended or model.has_defaults or skipped or state.failed_nodes),
        skip_resync=(previous.phase, state.phase) == (Phase.NEW, Phase.CREATED)
        and not (plan.builds or plan.deletes or waiting or model.agent),
    )


def with_events(plan: JobPlan, events: Sequence[Event]) -> JobPlan:
    """For events that only a job's first status can announce, so that it must not be put off."""
    if not (events and plan.status):
        return plan
    return replace(plan, events=[*events, *plan.events], defer_status_write=False)


def _held_after_restore(
    job: Translation, previous: JobState, observation: Observation, snapshot: Snapshot
) -> Waiting | None:
    """A job that has begun, or whose status was restored too, is never held."""
    was_held = previous.waiting and previous.waiting.reason == WaitingReason.RESTORED
    if not (was_held or previous.phase is Phase.NEW) or observation.replicas:
        return None
    return restored(job.owner.resource, snapshot.job.metadata)


def _force_delete_at(model: JobModel, pod: Pod) -> datetime | None:
    # A pod without a grace period is held by a finalizer, which a force delete does not remove.
    if model.recovery is None or not pod.metadata.deletion_grace_period_seconds:
        return None
    return due(pod.metadata.deletion_timestamp, model.recovery.force_delete_after_seconds)


def _timers(
    model: JobModel, decision: Decision, observation: Observation
) -> Iterator[datetime | None]:
    """Each time at which the plan would change although no object does."""
    state = decision.state
    yield from (expiry(model, state), decision.recheck_at)
    for pod in observation.pods():
        if pod.metadata.deletion_timestamp:
            yield _force_delete_at(model, pod)
            yield None if state.ended else stuck_at(pod)
    if state.ended:
        return
    yield from (deadline(model, state), start_deadline(model, state), state.ledger.backoff_until)
    yield observation.recheck_at
    for replica, observed in observation.replicas.items():
        if group := model.groups.get(replica.role):
            for pod in observed.pods:
                yield sidecars_due(pod, group)


def _milestones(previous: JobState, state: JobState) -> Iterator[Milestone]:
    if previous.phase is Phase.NEW:
        yield Milestone.CREATED
    if state.has_run and not previous.has_run:
        yield Milestone.RUNNING
    if state.ended and not previous.ended:
        failed = Milestone.CANCELLED if state.cancelled else Milestone.FAILED
        yield failed if state.phase is Phase.FAILED else Milestone.SUCCEEDED


def _failure_events(decision: Decision, snapshot: Snapshot) -> Iterator[Event]:
    if (failure := decision.new_failure) and failure.exit_code is not None:
        yield Event("ExitedWithCode", describe(failure))
    yield from warning_events(decision, snapshot.nodes)
    yield from refund_events(decision)
    yield from node_events(decision, snapshot.nodes)
    yield from step_events(decision)


def _with_history(model: JobModel, decision: Decision, snapshot: Snapshot) -> Decision:
    """Brings the attempts, steps and time spent up to date. The rest must be final."""
    now, created = snapshot.timestamp, snapshot.job.metadata.creation_timestamp
    attempts, ended = next_attempts(model, decision, now)
    decision = replace(decision, state=replace(decision.state, attempts=attempts))
    steps = attempt_steps(decision)
    decision = with_steps(decision, steps, snapshot)
    return with_time_spent(model, decision, steps, ended, created, now)
