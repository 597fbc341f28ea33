"""Joins the steps that a job's agents and progress reports tell of.

It keeps them after a pod has gone, since the history needs an attempt's last step.
"""

from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from training_operator.agent.program.pace import Announcements
from training_operator.agent.protocol import MAX_NUMBER, Steps
from training_operator.model.status import TrainerStatus
from training_operator.model.steps import SeenSteps, StepMark

# Together these cover more than the minute between two writes of the status.
_MARK_INTERVAL, _MAX_MARKS = timedelta(seconds=3), 30


class StepLog:
    def __init__(self) -> None:
        self._counted: SeenSteps | None = None
        self._standing = False, 0
        self._reported, self._reported_in = Announcements(), -1
        self._reported_marks: tuple[StepMark, ...] = ()
        self._latest_report: TrainerStatus | None = None

    @property
    def latest(self) -> SeenSteps | None:
        """Optimizer steps and matches count before progress reports."""
        counted, reported, pace = self._counted, self._reported, self._reported.pace
        if counted or not pace.count:
            return counted
        return SeenSteps(
            self._reported_in,
            "ProgressReport",
            reported.first,
            datetime.fromtimestamp(pace.first_at, UTC),
            reported.last,
            datetime.fromtimestamp(pace.last_at, UTC),
            reported.numbered,
            pace.seconds_per_step or None,
            marks=self._reported_marks,
        )

    @property
    def longest_report_gap(self) -> float:
        return self._reported.pace.longest_gap

    def add_report(self, attempt: int, report: TrainerStatus, now: datetime) -> None:
        """The leader learns of a report twice: as it arrives, and as it is stored."""
        if report == self._latest_report:
            return
        self._latest_report = report
        number = report.step
        if attempt != self._reported_in:
            if report.only_begins or not (report.progress_percentage or report.metrics):
                return
            self._reported, self._reported_in, self._reported_marks = Announcements(), attempt, ()
        if number is None or number >= self._reported.last:  # An earlier one may be stored late.
            self._reported.add(now.timestamp(), number)
            if not self._counted and (latest := self.latest):
                self._reported_marks = _with_mark(self._reported_marks, latest)

    def add(self, attempt: int, steps: Steps, now: datetime) -> bool:
        """Says whether the first step, its number or the kind of the steps is new."""
        is_new = self._add_steps(attempt, steps, now)
        if self._counted and self._counted.attempt == attempt and steps.ended_age is not None:
            ended = now - timedelta(seconds=steps.ended_age)
            self._counted = replace(self._counted, ended=max(ended, self._counted.ended or ended))
        return is_new

    def _add_steps(self, attempt: int, steps: Steps, now: datetime) -> bool:
        old, standing = self._counted, (steps.source == "Optimizer", steps.numbering)
        new = SeenSteps(
            attempt,
            steps.source,
            steps.first,
            now - timedelta(seconds=steps.first_age),
            steps.last,
            now - timedelta(seconds=steps.last_age),
            steps.numbering > 0,
            steps.seconds_per_step or None,
        )
        if old and attempt < old.attempt:
            return False
        if old is None or (attempt, standing) > (old.attempt, self._standing):
            self._counted, self._standing = new, standing
            return True
        if standing[0] == self._standing[0] and new.last_time > old.last_time:
            # Often only rank 0 prints the step's number, and the other pods count from 1.
            shift = 0 if standing == self._standing else old.first_step - new.first_step
            if (last := min(new.last_step + shift, MAX_NUMBER)) != old.last_step:
                new = replace(
                    old,
                    last_step=max(last, 0),
                    last_time=new.last_time,
                    seconds_per_step=new.seconds_per_step,
                )
                self._counted = replace(new, marks=_with_mark(old.marks, new))
        return False


def _with_mark(marks: tuple[StepMark, ...], steps: SeenSteps) -> tuple[StepMark, ...]:
    if marks and steps.last_time < marks[-1].time + _MARK_INTERVAL:
        return marks
    return (*marks, StepMark(steps.last_time, steps.last_step, steps.seconds_per_step))[
        -_MAX_MARKS:
    ]
