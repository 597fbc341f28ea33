"""Translates between the status of a plugin's job and the job's state."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from training_operator.frameworks.api.status import Condition, JobStatus
from training_operator.kube.objects import Key
from training_operator.model.decision import Decision
from training_operator.model.ledger import Ledger
from training_operator.model.state import JobState, Phase
from training_operator.model.status import common_fields
from training_operator.model.waiting import shorten
from training_operator.runtime.events import Event

# The first of these conditions that is true gives the job's phase.
_PHASES = (Phase.FAILED, Phase.SUCCEEDED, Phase.SUSPENDED, Phase.RESTARTING, Phase.RUNNING)
# As under the Go operator, these say "namespace/name" when they run and when they succeed.
_KINDS_THAT_NAME_THE_NAMESPACE = ("TFJob", "JAXJob")


def to_state(status: JobStatus, snapshot_time: datetime) -> JobState:
    holding = {each.type: each for each in status.conditions if each.status == "True"}
    phase = next((each for each in _PHASES if each in holding), None)
    ledger, ended = Ledger.read(status.ledger), status.completion_time
    if ledger.starting_since and ledger.starting_since > snapshot_time:
        # Release 0.1.0 stored the end of a back-off in this field alone.
        ledger = replace(ledger, backoff_until=ledger.starting_since)
    if phase in (Phase.FAILED, Phase.SUCCEEDED):
        # The Go operator omits completionTime for some failures.
        ended = ended or holding[phase].last_transition_time or snapshot_time.replace(microsecond=0)
    ran = any(each.type == "Running" for each in status.conditions)
    return JobState(
        phase=phase or (Phase.CREATED if status.conditions else Phase.NEW),
        has_run=ran or status.last_failure is not None,
        start_time=status.start_time,
        completion_time=ended,
        failure_cause=status.failure_cause,
        ledger=ledger,
        **common_fields(status),
    )


def shown_instead(conditions: tuple[Condition, ...]) -> tuple[Condition, ...]:
    """The latest true condition, if the last one is false: a resumed job that does not run yet."""
    if not conditions or conditions[-1].status == "True":
        return ()
    return tuple(each for each in conditions if each.status == "True")[-1:]


class StatusBuilder:
    """The conditions of a job's next status, and an event for each change that deserves one."""

    def __init__(
        self, kind: str, job: Key, stored: JobStatus, now: datetime, announces_start: bool = False
    ) -> None:
        self._start = self._announce if announces_start else self._set
        self.events: list[Event] = []
        self._conditions = {each.type: each for each in stored.conditions}
        self._stored, self._now = stored.conditions, now
        self._kind, self._title = kind, f"{kind} {job.name}"
        qualified = kind in _KINDS_THAT_NAME_THE_NAMESPACE
        self._run_title = f"{kind} {job.namespace}/{job.name}" if qualified else self._title

    def follow(self, decision: Decision, failure_reason: str) -> None:
        """Applies the step from the decision's previous phase to its new one."""
        before, phase = decision.previous.phase, decision.state.phase
        if decision.previous.ended:
            return
        if "Created" not in self._conditions:
            others, self._conditions = self._conditions, {}
            self._start("Created", "Created", f"{self._title} is created.")
            self._conditions |= others
        if decision.resumed:
            self._announce("Suspended", "Resumed", f"{self._title} is resumed.", status="False")
        if terminal := decision.terminal_condition:
            if phase is Phase.FAILED:
                message = f"{self._title} has failed because {terminal.message}"
                self._end(phase, failure_reason, message, warning=not decision.state.cancelled)
            else:
                message = f"{self._run_title} successfully completed."
                self._end(phase, f"{self._kind}Succeeded", message)
        elif phase is Phase.SUSPENDED:
            self._suspend()
        elif decision.restarting_because:
            message = f"{self._title} is restarting because {decision.restarting_because}"
            self._conditions.pop("Running", None)
            self._set("Restarting", "Restarting", message)
            self.events.append(Event(f"{self._kind}Restarting", message, warning=True))
        elif phase is Phase.RUNNING and before is not Phase.RUNNING:
            self._conditions.pop("Restarting", None)
            self._start("Running", "Running", f"{self._run_title} is running.")

    def conditions(self) -> tuple[Condition, ...]:
        conditions = tuple(self._conditions.values())
        if conditions == self._stored:
            return conditions
        # Many clients take the last condition for the job's state, true or not.
        state = [each for each in conditions if each.status == "True"][-1:]
        return tuple(sorted(conditions, key=lambda each: (each.type != "Created", each in state)))

    def _suspend(self) -> None:
        message = f"{self._title} is suspended."
        self._conditions.pop("Restarting", None)
        if (running := self._conditions.get("Running")) and running.status == "True":
            self._set("Running", "Suspended", message, status="False")
        self._announce("Suspended", "Suspended", message)

    def _end(self, type: str, reason: str, message: str, *, warning: bool = False) -> None:
        for other in {"Running", "Restarting", "Suspended"} & self._conditions.keys():
            ended = replace(self._conditions[other], status="False")
            self._conditions[other] = ended
        self._put(self._new(str(type), "True", reason, message))
        self.events.append(Event(reason, message, warning=warning))

    def _announce(self, type: str, reason: str, message: str, status: str = "True") -> None:
        if self._set(type, reason, message, status):
            self.events.append(Event(self._kind + reason, message))

    def _set(self, type: str, reason: str, message: str, status: str = "True") -> bool:
        """Sets a condition, and says whether it changed. A new message alone is no change."""
        old, new = self._conditions.get(type), self._new(type, status, self._kind + reason, message)
        if old and old.status == status:
            if old.reason == new.reason:
                return False
            new.last_transition_time = old.last_transition_time
        self._put(new)
        return True

    def _new(self, type: str, status: str, reason: str, message: str) -> Condition:
        # Flyte takes the newest true condition for the job's state, and times are whole seconds.
        time, created = self._now, self._conditions.get("Created")
        if status == "True" and created and created.last_transition_time:
            time = max(time, created.last_transition_time + timedelta(seconds=1))
        return Condition(type, status, reason, shorten(message), time, time)

    def _put(self, new: Condition) -> None:
        self._conditions.pop(new.type, None)
        self._conditions[new.type] = new
