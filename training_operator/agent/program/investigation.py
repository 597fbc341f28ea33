"""Gathers the evidence on one attempt as it comes, until the agent begins to stop it."""

from __future__ import annotations

import re
from contextlib import suppress

from ..protocol import Failure, Stack
from .evidence import Evidence
from .look import Lookout, look_at_ranks
from .memory import oom_kills
from .sinks import say
from .steps import StepWatch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from . import Json
    from .finding import Finding
    from .hook import Hook
    from .output import Output

# The time for a process's last lines to arrive.
FLUSH_SECONDS = 0.2
# A count above 0, other than the total of a progress bar.
_STEP_MADE = r"(?<![\d/])0*[1-9]"


class Investigation:
    def __init__(
        self, command: int, output: Output, hook: Hook | None, oom_before: int, *, optional: bool
    ) -> None:
        self._output, self._hook = output, hook
        self._evidence = Evidence(
            command, output.errors, lambda: oom_kills() > oom_before, optional=optional
        )
        self.steps = StepWatch(hook.steps_directory if hook else "", output.matches)
        self.lookout = Lookout(hook, self._evidence) if hook else None
        self.has_warm_process = False
        self.why_cold = ""
        """Why the first process that could not use its standby could not."""
        self._failure: Finding | None = None
        self._suspicion: Finding | None = None
        self._reaped: list[Json] = []
        self._code: int | None = None
        self._flushed_for: set[int] = set()
        self._stacks_at_echo: tuple[Stack, ...] | None = None
        self._last_tail: str | None = None

    @property
    def failure(self) -> Failure | None:
        return self._report(self._failure)

    @property
    def suspicion(self) -> Failure | None:
        return self._report(self._suspicion)

    def add_reaped(self, pid: int, status: int) -> None:
        """The agent has reaped the command, or an orphan."""
        self._reaped.append({"event": "reaped", "pid": 0, "child": pid, "status": status})

    def update(self, code: int | None) -> None:
        """`code` is the command's, once it has ended. A launcher that has waited may then go on."""
        holds = self._hook.holds() if self._hook else []
        self._read_events()
        if self._last_tail is None:
            self._weigh(code)
        if self.lookout:
            self.lookout.note_exits()
        if self._hook:
            for name in holds:
                self._hook.set_flag(name, False)

    def stacks(self) -> tuple[Stack, ...]:
        if self._failure and self._stacks_at_echo is not None:
            return self._stacks_at_echo
        stacks = self._look()
        self.update(self._code)
        return stacks

    def close(self) -> None:
        """Processes that are being stopped fail for that reason."""
        if self._last_tail is None:
            self._last_tail = self._output.tail()

    def _read_events(self) -> None:
        events, self._reaped = [*(self._hook.events() if self._hook else ()), *self._reaped], []
        for event in events if self._last_tail is None else ():
            # Only a program that writes into the hook's pipe by itself can cause these.
            with suppress(LookupError, TypeError, ValueError):
                if event["event"] == "profiled":
                    self.steps.add_profile(event)
                elif event["event"] == "warm":
                    self.has_warm_process = True
                    self._evidence.add_proxy(event["proxy"], event["pid"])
                elif event["event"] == "cold":
                    self.why_cold = self.why_cold or f"{event['program']}: {event['why']}"
                elif event["event"] != "stepped":  # That one only wakes the agent.
                    self._evidence.add_event(event)

    def _weigh(self, code: int | None) -> None:
        evidence = self._evidence
        if evidence.has_failed:
            evidence.members.note_zombies()
        silent = {e.pid for e in evidence.members.ranks if e.own_code and not (e.error or e.left)}
        if silent - self._flushed_for or code != self._code:
            self._flushed_for |= silent
            self._output.flush(FLUSH_SECONDS)
        if code is not None and self._code is None:
            self._code = code
            evidence.add_exit(code, self._output.tail())
        # The rank that a peer has waited for is about to be killed, by its launcher or the agent.
        failed = evidence.of_failed_ranks
        if not (failed and failed.is_echo):
            self._stacks_at_echo = None
        elif self._stacks_at_echo is None:
            self._stacks_at_echo = self._look()
        before, self._failure = self._failure, evidence.failure or self._failure
        self._suspicion = evidence.suspicion
        if (found := self._failure) and found.is_from_traceback and not (before or found.elsewhere):
            say("Python ran without the agent's hook, so the cause is read from its output")

    def _look(self) -> tuple[Stack, ...]:
        stacks = look_at_ranks(self._hook, self._evidence) if self._hook else ()
        self._read_events()
        self._evidence.members.note_zombies()
        return stacks

    def _report(self, finding: Finding | None) -> Failure | None:
        if finding is None:
            return None
        finding.stepped = finding.stepped or bool(re.search(_STEP_MADE, self._output.position))
        return finding.report(self._output.tail() if self._last_tail is None else self._last_tail)
