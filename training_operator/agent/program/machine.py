"""The agent's decisions, as a state machine with no clock, process or socket of its own.

`Machine.step` takes the time and what the command is doing, and returns the actions to take. The
agent's loop carries them out in a pod, and a simulation does so in virtual time.

Guarantees:
- An attempt runs at most once in a pod, and never beside an earlier one.
- A pod that may have peers in another attempt starts nothing until the operator says so.
- The exit code is 0 only if the command finished by itself, with 0, and the attempt has not failed.
- A rank that may be saving has the pod's whole grace period.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Protocol

from ..protocol import (
    VERSION,
    Directive,
    Failure,
    Profile,
    Report,
    Stack,
    Steps,
    restart_notice,
)
from .conversation import Conversation
from .pace import overdue_after
from .standstill import LEAD_SECONDS, Standstill

# The command starts without an answer after this long.
FIRST_ANSWER_SECONDS = 2.0
# It waits this long if a manager is there. A standby takes over once the Lease's 15 s are up.
TAKEOVER_SECONDS = 20.0
# After the command has failed, the operator has this long to order a restart.
VERDICT_SECONDS = 15.0
# An idle agent whose operator is away for this long exits, so that it holds no GPU for ever.
OUTAGE_SECONDS = 60.0
# A SIGTERM waits at most this long for a Stop, which gives it to all ranks at the same moment.
SIGTERM_SECONDS = 0.5
# While the command is being stopped, its processes are looked at this often.
POLL_SECONDS = 0.05
# Ranks that only wait answer within milliseconds, so at first the looks come more often.
QUICK_POLL_SECONDS, QUICK_STOP_SECONDS = 0.01, 0.15
# Most stops take less than this, and then need only one report.
QUIET_STOP_SECONDS = 0.5
# After this long, the agent says that a stop waits for a rank.
SAVING_SECONDS = 2.0
# A process that outlasts SIGKILL for this long is stuck in the kernel.
KILL_SECONDS = 10.0

_SIGTERM_CODE = 143


class Command(Protocol):
    """One run of the command, as the machine sees it. Reading these changes nothing."""

    @property
    def code(self) -> int | None:
        """The command's exit code, once it has ended."""

    @property
    def running(self) -> bool:
        """Whether any process is left."""

    @property
    def training(self) -> bool:
        """Whether a launcher or a rank is left."""

    @property
    def failure(self) -> Failure | None: ...

    @property
    def suspicion(self) -> Failure | None:
        """How a rank has left its peers without failing the attempt here."""

    @property
    def progressed(self) -> bool: ...

    @property
    def progress_at(self) -> float:
        """The time of the latest progress, or of the start."""

    @property
    def position(self) -> str:
        """The last step that the output shows, if any."""

    @property
    def steps(self) -> Steps | None: ...

    @property
    def profiles(self) -> tuple[int, tuple[Profile, ...]]:
        """The report's `findings` and `profiles`."""

    def look(self) -> tuple[Stack, ...] | None:
        """Watches the ranks for a moment. None if any is at work, which counts for its output."""

    def may_be_saving(self, suspects: tuple[int, ...]) -> bool | None:
        """None if no rank can be seen."""

    def stacks(self) -> tuple[Stack, ...]: ...


@dataclass(frozen=True)
class Settings:
    """What the pod's spec tells the agent."""

    attempt: int = 0
    grace_seconds: float = 30
    has_server: bool = True
    waits_for_operator: bool = False
    """The pod joins a job whose other pods may be in any attempt."""
    optional: bool = False
    """The job did not ask for the agent."""


@dataclass(frozen=True)
class Memory:
    """What must outlast a restart of the container."""

    attempt: int | None = None
    """The latest attempt that ran in the pod."""
    waits_for_operator: bool = False
    """The peers may be in a later attempt by now, or the job may be over."""
    container_restarts: int = 0


@dataclass
class Actions:
    """What to do, in the order of the fields."""

    notices: list[str] = field(default_factory=list)
    remember: Memory | None = None
    start: int | None = None
    """Start this attempt, and pass it to every later step."""
    told: Directive | None = None
    """The directive that goes with `start`, which may change the command and its variables."""
    terminate: bool = False
    kill: bool = False
    report: Report | None = None
    """Post this in place of any open request, and give its outcome to the conversation."""
    exit_code: int | None = None
    last_words: Failure | None = None
    """The termination message that goes with `exit_code`."""
    wake_at: float | None = None
    """Step again by this time, or when anything happens."""


@dataclass
class _Run:
    """What the machine has noticed of the latest attempt, and done to it."""

    failed_at: float | None = None
    ended_at: float | None = None
    stop: Directive | None = None
    after_crash: Directive | None = None
    interrupted_at: float | None = None
    terminated: bool = False
    kill_at: float | None = None
    stacks: tuple[Stack, ...] | None = None
    stacks_at: float = 0
    peer_failed: bool = False
    said_it_waits: bool = False
    standstill: Standstill = field(default_factory=Standstill)
    step_overdue_at: float | None = None


class Machine:
    def __init__(self, now: float, settings: Settings, memory: Memory | None = None) -> None:
        """`memory` is what an earlier container of the same pod was told to remember."""
        self.conversation = Conversation(now)
        self._settings, self._began_at, self._remembered = settings, now, memory
        self._memory = (
            replace(memory, container_restarts=memory.container_restarts + 1)
            if memory
            else Memory()
        )
        self._now, self._actions, self._run = now, Actions(), _Run()
        self._sigterm_at: float | None = None
        self._earlier_position = ""
        self._probe = 0

    def sigterm(self, now: float) -> None:
        if self._sigterm_at is None:
            self._sigterm_at = now

    def step(self, now: float, command: Command | None) -> Actions:
        self._now, self._actions = now, Actions()
        directive = self.conversation.directive
        if not self._settings.has_server:
            directive = Directive("Exit", self._settings.attempt)
        if directive and directive.action != "Wait":
            self._memory = replace(self._memory, waits_for_operator=directive.action != "Exit")
        if command is None:
            self._before_start(directive)
        else:
            self._stop_if_due(directive, command)
            self._watch_steps(directive, command)
            self._after_the_end(directive, command)
        actions = self._actions
        if self._memory != self._remembered:
            actions.remember = self._remembered = self._memory
        if self._settings.has_server and actions.start is None and actions.exit_code is None:
            self._report(command)
        elif self._settings.has_server and actions.start is None and command and command.steps:
            actions.report = replace(
                self._outline(command),
                sequence=self.conversation.post(now, None),
                failure=self._failure(command),
                steps=command.steps,
                final=True,
            )
        return actions

    def _before_start(self, directive: Directive | None) -> None:
        action, memory = directive and directive.action, self._memory
        patience = TAKEOVER_SECONDS if self.conversation.expects_leader else FIRST_ANSWER_SECONDS
        if self._sigterm_at is not None or action == "End" or (directive and directive.replaced):
            self._exit(_SIGTERM_CODE, Failure("Echo", message="stopped before the command began"))
        elif directive and action == "Exit":
            self._start(max(directive.attempt, self._settings.attempt))
        elif directive and self._may_run(directive):
            self._start(directive.attempt)
        elif directive or memory.waits_for_operator or self._settings.waits_for_operator:
            self._give_up_if_alone()
        elif self._reached(self._began_at + patience):
            self._actions.notices.append(
                f"starting without the operator: {self.conversation.error}"
            )
            self._start(self._settings.attempt)

    def _stop_if_due(self, directive: Directive | None, command: Command) -> None:
        run, now, grace = self._run, self._now, self._settings.grace_seconds
        if directive and directive.probe not in (0, self._probe):
            self._answer_probe(directive, command)
        if run.failed_at is None and self._sigterm_at is None and self._known_failure(command):
            run.failed_at = now
        if directive and directive.action == "Stop" and directive.attempt > self._attempt:
            run.stop = directive
            if run.interrupted_at is None:
                run.interrupted_at, run.kill_at = now, run.kill_at or now + grace
        if directive and directive.replaced:
            run.kill_at = now  # A save would overwrite a later attempt's checkpoint.
        if directive and directive.after_crash:
            run.after_crash = directive
        if not command.running:
            return

        if self._sigterm_at is not None:
            if not (run.terminated or self._holds_sigterm(directive, command, self._sigterm_at)):
                self._terminate()
        elif run.stop and not run.terminated:
            saving = None if run.stop.sigterm else command.may_be_saving(run.stop.suspects)
            if saving is None:
                self._terminate()
            elif not saving:
                run.kill_at = min(run.kill_at or now, now)
            elif not run.said_it_waits and now > (run.interrupted_at or now) + SAVING_SECONDS:
                run.said_it_waits = True
                notice = f"a rank may be saving, so the restart waits for it, at most {grace:g} s"
                self._actions.notices.append(notice)
        elif run.failed_at is not None and run.kill_at is None:
            # A thread that is no daemon can keep a failed rank alive. It may be saving.
            run.kill_at = run.failed_at + grace

        if command.code is not None and not (run.terminated and command.training):
            run.kill_at = min(run.kill_at or now, now)  # A container's end would kill them too.
        if run.kill_at is not None:
            self._actions.kill = self._reached(run.kill_at)
            if self._actions.kill or run.terminated or run.interrupted_at is not None:
                is_new = now < (run.interrupted_at or 0) + QUICK_STOP_SECONDS
                self._reached(now + (QUICK_POLL_SECONDS if is_new else POLL_SECONDS))

    def _answer_probe(self, directive: Directive, command: Command) -> None:
        run, self._probe = self._run, directive.probe
        run.stacks, run.peer_failed = None, directive.peer_failed
        if command.steps and not directive.peer_failed:
            command.look()
        if max(self._now - command.progress_at, 0) >= directive.stacks_after_seconds:
            run.stacks_at, run.stacks = self._now, command.stacks()

    def _watch_steps(self, directive: Directive | None, command: Command) -> None:
        run, now, steps = self._run, self._now, command.steps
        if not (directive and directive.step_overdue):
            run.step_overdue_at = None
        elif run.step_overdue_at is None:
            run.step_overdue_at = now + LEAD_SECONDS
        if directive and directive.hang_said:
            run.standstill.note_hang(now)
        overdue_at = run.step_overdue_at
        # Nothing tells how long a script takes to print its second step.
        if steps and (steps.longest_gap or steps.source == "Optimizer"):
            gap = max(steps.longest_gap, run.standstill.longest_hang)
            overdue_at = now - steps.last_age + overdue_after(gap)
        stopping = run.kill_at is not None or self._sigterm_at is not None or not command.running
        if overdue_at is None or stopping or not self._settings.has_server:
            run.standstill = Standstill()
            return
        self._reached(run.standstill.update(now, overdue_at, command.look))
        if steps and not steps.longest_gap:  # The second step shortens the wait.
            self._reached(now + 1)

    def _holds_sigterm(self, directive: Directive | None, command: Command, since: float) -> bool:
        run = self._run
        if run.after_crash and command.may_be_saving(run.after_crash.suspects):
            # A script that saves on SIGTERM keeps the other half of the grace period.
            self._reached(self._now + POLL_SECONDS)
            return not self._reached(since + self._settings.grace_seconds / 2)
        shared = directive and directive.action == "Run" and run.interrupted_at is None
        return bool(shared) and not self._reached(since + SIGTERM_SECONDS)

    def _terminate(self) -> None:
        run = self._run
        if not run.terminated and (run.kill_at is None or run.kill_at > self._now):
            self._actions.terminate = run.terminated = True
            run.kill_at = self._now + self._settings.grace_seconds

    def _after_the_end(self, directive: Directive | None, command: Command) -> None:
        run, action = self._run, directive and directive.action
        if command.code is None or (command.running and not self._actions.kill):
            return
        run.ended_at = self._now if run.ended_at is None else run.ended_at
        failure = self._failure(command)
        # A script may answer SIGTERM by exiting with 0, and a pipe may hide a rank's exit code.
        code = command.code or ((failure.exit_code or 1) if failure else _SIGTERM_CODE)
        if self._sigterm_at is not None:
            message = f"exited with code {command.code} after SIGTERM"
            self._exit(code, failure or Failure(message=message, exit_code=code))
        elif run.interrupted_at is None and not (command.code or failure):
            # Peers may still need a rank that has left, or it may have handled an exception.
            self._exit(0, command.suspicion)
        elif directive and self._is_released(directive):
            if not command.running:
                self._actions.notices.append(restart_notice(directive.attempt))
                self._earlier_position = command.position
                self._start(directive.attempt)
        elif action in ("Exit", "End") or (directive and directive.replaced):
            stopped = Failure("Echo", message="stopped for a restart", exit_code=code)
            self._exit(code, failure or stopped)
        elif run.interrupted_at is not None:
            self._give_up_if_alone()
        elif (self._settings.optional and not directive) or self._reached(
            run.ended_at + VERDICT_SECONDS
        ):
            # An operator that has never answered is probably out of reach, so nothing is gained.
            self._exit(code, failure)

    def _is_released(self, directive: Directive) -> bool:
        """An Exit takes the place of the Run if restarts in place are turned off just then."""
        stop = self._run.stop
        last_restart = directive.action == "Exit" and stop and stop.attempt == directive.attempt
        return stop is not None and bool(last_restart or self._may_run(directive))

    def _may_run(self, directive: Directive) -> bool:
        ran = self._memory.attempt
        return directive.action == "Run" and (ran is None or ran < directive.attempt)

    def _start(self, attempt: int) -> None:
        self._memory, self._run = replace(self._memory, attempt=attempt), _Run()
        self._actions.start, self._actions.wake_at, self._probe = attempt, self._now, 0
        self._actions.told = self.conversation.directive

    def _give_up_if_alone(self) -> None:
        if self._reached(self.conversation.answered_at + OUTAGE_SECONDS):
            message = f"giving up, as the operator does not answer: {self.conversation.error}"
            self._actions.notices.append(message)
            failure = Failure("Echo", exit_code=_SIGTERM_CODE, message=message, gave_up=True)
            self._exit(_SIGTERM_CODE, failure)

    def _exit(self, code: int, failure: Failure | None) -> None:
        self._actions.exit_code = code
        self._actions.last_words = failure and replace(failure, attempt=self._attempt)

    def _report(self, command: Command | None) -> None:
        run, now, conversation = self._run, self._now, self.conversation
        silent = now - (command.progress_at if command else self._began_at)
        report = self._outline(command)
        # Each abandoned request costs the server a TLS handshake, so a quick stop reports once.
        quiet_until = (run.interrupted_at or 0) + QUIET_STOP_SECONDS
        if report.interrupted and report.state == "Running" and not self._reached(quiet_until):
            return
        failure, steps = (self._failure(command), command.steps) if command else (None, None)
        news = (
            report,
            failure and (failure.certainty, failure.rank, failure.category),
            steps and (steps.source, steps.first, steps.numbering),
            run.standstill.stacks,
        )
        still_silent = run.peer_failed or (command and command.progress_at < run.stacks_at)
        probed = run.stacks if still_silent else None
        if (due := conversation.due(now, news)) is not None and self._reached(due):
            self._actions.report = replace(
                report,
                sequence=conversation.post(now, news),
                answered=conversation.answered,
                silent_seconds=max(silent, 0),
                advanced=bool(command and command.position not in ("", self._earlier_position)),
                failure=failure,
                stacks=run.standstill.stacks if probed is None else probed,
                steps=steps,
                profiles=command.profiles[1] if command else (),
            )

    def _outline(self, command: Command | None) -> Report:
        """The parts of a report that are posted as soon as they change."""
        run = self._run
        running, interrupted = bool(command and command.running), run.interrupted_at is not None
        in_time = self._now < (run.kill_at or 0) + KILL_SECONDS
        return Report(
            self._attempt,
            "Running" if running else "Waiting" if self._memory.attempt is None else "Stopped",
            VERSION,
            progressed=bool(command and command.progressed),
            interrupted=interrupted,
            in_grace_period=interrupted and running and in_time,
            terminating=self._sigterm_at is not None,
            container_restarts=self._memory.container_restarts,
            probe=self._probe,
            findings=command.profiles[0] if command else 0,
            stands_still=run.standstill.stacks is not None,
        )

    def _failure(self, command: Command) -> Failure | None:
        """Whatever fails after a SIGTERM fails because of it."""
        failure = self._known_failure(command) if self._run.failed_at is not None else None
        return failure and replace(failure, attempt=self._attempt)

    def _known_failure(self, command: Command) -> Failure | None:
        return command.failure or (command.suspicion if self._run.peer_failed else None)

    @property
    def _attempt(self) -> int:
        return self._settings.attempt if self._memory.attempt is None else self._memory.attempt

    def _reached(self, moment: float) -> bool:
        """Whether the moment has come. If not, the machine asks to be woken for it."""
        if self._now < moment:
            wake_at = self._actions.wake_at
            self._actions.wake_at = moment if wake_at is None else min(wake_at, moment)
        return self._now >= moment
