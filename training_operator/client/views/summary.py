"""Summarizes a job of any kind. The fields of `JobSummary` are those of `status -o json`."""

import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from training_operator.client.job import DIRECTORY, made_by_run
from training_operator.client.views import causes, remedies
from training_operator.client.views.rows import (
    PodRow,
    RoleRow,
    batch_roles,
    declared_roles,
    pod_rows,
)
from training_operator.client.views.steps import Curve, FindingRow, curves, findings, why_at_most
from training_operator.controller.job_shape import END_STATES, STATES, JobShape
from training_operator.frameworks.api.status import Condition, ReplicaStatus
from training_operator.history.phases import Phases
from training_operator.kube.objects import Json, mapping_at, value_at
from training_operator.model.pods import BatchJob, Pod
from training_operator.model.series import Series, Timeline, TimeShare
from training_operator.model.settings import BACKOFF_LIMIT, annotated_count
from training_operator.model.spec import JobDefaults
from training_operator.model.state import FailureCause
from training_operator.model.status import (
    STEP_METRICS,
    Attempt,
    FailedNode,
    Failure,
    TimeSpent,
    TrainerStatus,
)
from training_operator.model.steps import Steps
from training_operator.model.waiting import AGENT_NEEDS, Waiting, WaitingReason
from training_operator.schema.model import InvalidJob, Model, read_leniently
from training_operator.schema.names import NAME
from training_operator.trainjob.kueue import QUEUE_LABEL


class JobSummary(msgspec.Struct, kw_only=True, rename="camel"):
    """What is known of a job of any kind."""

    kind: str
    namespace: str
    name: str
    labels: dict[str, str] = {}
    command: str = ""
    """As it would be typed in a shell. Empty if the job leaves it to its runtime or its image."""
    image: str = ""
    """Empty if the job leaves it to its runtime."""
    directory: str = ""
    """Where its files are, as CLAIM:PATH, if `run` gave it a directory on a claim."""
    made_by_run: bool = False
    """Whether `run` made it of a script or a command, so that advice names flags and not YAML."""
    created: datetime
    started: datetime | None = None
    """When it first began to start its pods."""
    ended: datetime | None = None
    duration: int | None = None
    """The seconds from `started` until the end, or until now. None until the job first runs."""
    state: str
    reason: str = ""
    """Why the job waits, restarts or has failed, in one word."""
    cause: str = ""
    """The same in a sentence."""
    next_step: str = ""
    restarts: int = 0
    free_restarts: int = 0
    backoff_limit: int | None = None
    progress: int | None = None
    step: str = ""
    """The one in the latest report, or else the latest that the agent has seen."""
    steps: Steps | None = None
    """What the agent has seen. While the job trains, it is up to a minute old."""
    findings: list[FindingRow] = []
    report: TrainerStatus | None = None
    """The latest report of the training code."""
    goodput: float | None = None
    """The share of its time outside the queue that it spent running, from 0 to 1."""
    at_most_because: str = ""
    """Why `goodput` is only an upper bound. Empty if it is exact."""
    waiting: Waiting | None = None
    last_failure: Failure | None = None
    handled_exception: str = ""
    """What a rank of a job that succeeded had raised and handled before it left."""
    skipped_agent: str = ""
    """Why the job runs without the agent that it got by default."""
    attempts: tuple[Attempt, ...] = ()
    time_spent: dict[TimeShare, int] = {}
    """The seconds of each phase, up to now."""
    failed_nodes: tuple[FailedNode, ...] = ()
    series: list[Curve] | msgspec.UnsetType = msgspec.UNSET
    """The step time and the reported metrics over the job's life."""
    kept_logs: dict[int, str] | msgspec.UnsetType = msgspec.UNSET
    """By attempt."""
    replicas: list[RoleRow] | msgspec.UnsetType = msgspec.UNSET
    pods: list[PodRow] | msgspec.UnsetType = msgspec.UNSET

    @property
    def has_ended(self) -> bool:
        return self.state in END_STATES

    @property
    def cancelled(self) -> bool:
        return self.reason == FailureCause.CANCELLED

    @property
    def is_training(self) -> bool:
        """Whether its present attempt makes steps, so that those of `steps` are not the last."""
        stepping = any(each.first_step_time and not each.end_time for each in self.attempts)
        return stepping and not (self.waiting and self.waiting.reason == WaitingReason.HANG)

    @property
    def fewer_pods(self) -> int | None:
        """How many pods its latest attempt has, if that is fewer than all."""
        return self.attempts[-1].pods if self.attempts else None

    @property
    def metrics(self) -> dict[str, str]:
        """Those of the latest report."""
        return {each.name: each.value for each in self.report.metrics} if self.report else {}


class _Status(Model):
    """What is shown of the status of a TrainJob, or of any other kind."""

    state: str = ""
    conditions: tuple[Condition, ...] = ()
    replica_statuses: dict[str, ReplicaStatus | None] | None = None
    start_time: datetime | None = None
    completion_time: datetime | None = None
    trainer_status: TrainerStatus | None = None
    restarts: int = 0
    free_restarts: int = 0
    backoff_limit: int | None = None
    failure_cause: str = ""
    defaults: JobDefaults = msgspec.field(default_factory=JobDefaults)
    waiting: Waiting | None = None
    last_failure: Failure | None = None
    handled_exception: str = ""
    skipped_agent: str = ""
    attempts: tuple[Attempt, ...] = ()
    time_spent: TimeSpent | None = None
    timeline: Timeline | None = None
    steps: Steps | None = None
    series: Series | None = None
    failed_nodes: tuple[FailedNode, ...] = ()


def summarize(kind: JobShape, job: Json) -> JobSummary:
    """Summarizes a job from its object alone. A malformed spec or status raises no error."""
    meta, status = job["metadata"], _status_of(job)
    states = [c for c in status.conditions if c.status == "True" and c.type in STATES]
    condition = states[-1] if states else Condition(type="Created", status="True")
    # Another controller may have written the conditions since ours wrote the state.
    state = condition.type if states else status.state or "Created"
    report, now = status.trainer_status, datetime.now(UTC)
    metrics = {each.name: each.value for each in report.metrics} if report else {}
    spent = status.time_spent.seconds(now) if status.time_spent else {}
    phases = Phases.read(status.time_spent, status.timeline, now) if status.time_spent else None
    goodput = goodput_of(phases.seconds(now)) if phases else None
    seen = str(status.steps.step) if status.steps else ""
    container = kind.main_container(job)
    summary = JobSummary(
        kind=job["kind"],
        namespace=meta["namespace"],
        name=meta["name"],
        labels=meta.get("labels") or {},
        command=_command(job, container),
        image=str(container.get("image") or ""),
        directory=mapping_at(meta, "annotations").get(DIRECTORY, ""),
        made_by_run=made_by_run(job),
        created=datetime.fromisoformat(meta["creationTimestamp"]),
        state=state,
        restarts=status.restarts,
        free_restarts=status.free_restarts,
        backoff_limit=_backoff_limit(kind, job, status),
        progress=report.progress_percentage if report else None,
        step=next(filter(None, map(metrics.get, STEP_METRICS)), seen),
        steps=status.steps,
        findings=list(findings(status.steps, status.series, status.attempts)),
        report=report,
        goodput=goodput,
        at_most_because=why_at_most(status.steps, status.timeline, status.attempts)
        if goodput
        else "",
        waiting=status.waiting,
        last_failure=status.last_failure,
        handled_exception=status.handled_exception,
        skipped_agent=status.skipped_agent,
        attempts=status.attempts,
        time_spent=spent,
        failed_nodes=status.failed_nodes,
    )
    if summary.has_ended:
        # Kubeflow Trainer records the end only in the condition.
        summary.ended = status.completion_time or condition.last_transition_time
    summary.started = _started(status)
    if summary.started and (summary.has_ended or not _has_never_run(state, status)):
        summary.duration = max(0, int(((summary.ended or now) - summary.started).total_seconds()))
    if meta.get("deletionTimestamp") and not summary.has_ended:
        summary.state = "Terminating"
    reason, cause, advice = _explain(kind, job, summary.state, status, condition)
    return replace(
        summary, reason=reason, cause=cause, next_step=_with_names(advice, summary, cause)
    )


def detail(
    kind: JobShape, job: Json, pods: Sequence[Pod], batches: Sequence[BatchJob]
) -> JobSummary:
    """The summary, with the job's replicas and its pods, unhealthy ones first."""
    counted = _status_of(job).replica_statuses or {}
    roles = [*declared_roles(kind, job, counted), *batch_roles(kind, job, batches)]
    rows = pod_rows(pods, job)
    return replace(summarize(kind, job), series=series_of(job), replicas=roles, pods=rows)


def series_of(job: Json) -> list[Curve]:
    return curves(_status_of(job).series)


def stored_timeline(job: Json) -> Timeline | None:
    return _status_of(job).timeline


def remedy_for(job: JobSummary, failure: Failure, attempt: int | None) -> str:
    """The remedy for one of the job's failures, which need not be the last."""
    remedy = remedies.for_pod(failure, by_run=job.made_by_run)
    if attempt is not None:
        remedy = remedy.replace("--previous", f"--attempt {attempt}")
    return _with_names(remedy, replace(job, last_failure=failure), "")


def replica_to_name(kind: JobShape, job: Json, failure: Failure) -> str:
    """A user of `run` knows replicas, such as `node-1`. For others it is empty: they know pods."""
    return kind.replica_of(job["metadata"]["name"], failure.pod) if made_by_run(job) else ""


def _status_of(job: Json) -> _Status:
    return read_leniently(job.get("status"), _Status)


def _command(job: Json, container: Json) -> str:
    parts = (container.get(part) for part in ("command", "args"))
    words = [str(word) for part in parts if isinstance(part, list) for word in part]
    if made_by_run(job) and "--" in words:
        # The user's words follow our start program, with each `$` doubled for the kubelet.
        words = [word.replace("$$", "$") for word in words[words.index("--") + 1 :]]
    return shlex.join(words)


def _backoff_limit(kind: JobShape, job: Json, status: _Status) -> int | None:
    """In the order of precedence. Only the status knows the limit of the job's runtime."""
    limits = [kind.run_policy(job).get("backoffLimit")]
    if "backoffLimit" in kind.own_fields:
        with suppress(InvalidJob):
            limits.append(
                annotated_count(mapping_at(job, "metadata", "annotations"), BACKOFF_LIMIT)
            )
    limits += [status.backoff_limit, status.defaults.backoff_limit]
    return next((limit for limit in limits if isinstance(limit, int)), None)


def _started(status: _Status) -> datetime | None:
    """A resume resets `startTime`, and only the latest attempts are kept."""
    first = status.attempts[0] if status.attempts else None
    if first and first.number == 0:
        return first.start_time
    times = [each for each in (status.start_time, first and first.start_time) if each]
    return min(times, default=None)


def _has_never_run(state: str, status: _Status) -> bool:
    if (spent := status.time_spent) is None:  # The status is from release 0.1.0.
        return state == "Created"
    return spent.phase in ("queued", "starting") and not (
        spent.running or spent.recovering or spent.redone
    )


def goodput_of(spent: Mapping[TimeShare, float]) -> float | None:
    total = sum(seconds for phase, seconds in spent.items() if phase != "queued")
    return round(spent["running"] / total, 3) if total else None


def _explain(
    kind: JobShape, job: Json, state: str, status: _Status, condition: Condition
) -> tuple[str, str, str]:
    """The reason, the cause and the remedy."""
    failure, by_run = status.last_failure, made_by_run(job)
    explained = causes.in_full(failure, replica_to_name(kind, job, failure)) if failure else ""
    if state == "Failed":
        reason, cause = status.failure_cause or condition.reason, condition.message
        if AGENT_NEEDS in cause:
            return reason, cause, remedies.NO_PYTHON
        if failure and reason not in remedies.NOT_A_PODS_FAULT:
            why = causes.why_no_retry(reason, cause, failure, status.restarts)
            cause = f"{explained}, {why}" if why else explained
        on_claim = bool(value_at(job, "metadata", "annotations", DIRECTORY))
        remedy = remedies.after_failing(reason, failure, by_run=by_run, on_claim=on_claim)
        return reason, cause, remedy
    if state in ("Succeeded", "Complete"):
        return "", "", ""
    if state == "Terminating":
        finalizers = ", ".join(job["metadata"].get("finalizers") or ())
        return "Deleted", f"it waits for its finalizers: {finalizers}", remedies.DELETED
    if waiting := status.waiting:
        remedy = remedies.while_waiting(waiting.reason, failure, by_run=by_run)
        return waiting.reason, waiting.message, remedy
    if state == "Restarting" and failure:
        return failure.reason, explained, remedies.for_pod(failure, by_run=by_run)
    if state == "Suspended":
        if queue := mapping_at(job, "metadata", "labels").get(QUEUE_LABEL):
            return "NotAdmitted", f"queue {queue} has not admitted it", remedies.SUSPENDED
        return "Suspended", "suspend is set in its spec", remedies.SUSPENDED
    if not job.get("status"):
        manager = kind.run_policy(job).get("managedBy")
        cause = "no operator has written its status" + (f"; managedBy is {manager}" * bool(manager))
        return "NotPickedUp", cause, remedies.NOT_PICKED_UP
    return "", "", ""


def _with_names(advice: str, summary: JobSummary, cause: str) -> str:
    """Replaces the placeholders in a remedy. Only valid names go in, as users paste commands."""
    waits_for = re.match(r"pod (\S+):", cause) if summary.waiting else None
    failed = summary.last_failure.pod if summary.last_failure else ""
    names = {
        "NAMESPACE": summary.namespace,
        "JOB": summary.name,
        "KIND": summary.kind.lower(),
        "POD": waits_for[1] if waits_for else failed,
    }
    valid = {word: name for word, name in names.items() if NAME.fullmatch(name)}
    return re.sub(r"\b[A-Z]+\b", lambda word: valid.get(word[0], word[0]), advice)
