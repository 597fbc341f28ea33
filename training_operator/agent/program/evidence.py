"""Works out whether an attempt has failed, and which process's end explains that.

The command's exit code fails an attempt. So does a rank's crash, which is an uncaught exception or
a launcher's verdict: at once if the command cannot survive it, and otherwise if the command ends
before later ranks have run. Anything else counts only as an explanation.
"""

from __future__ import annotations

import re
from time import monotonic

from ..protocol import left_early
from .explain import RELAYED
from .finding import ABORTED, Finding, best
from .members import Member, Members
from .membership import USES_FRAMEWORK
from .processes import Process
from .readings import native_lines, of_member, of_output
from .survival import ends_command
from .transcript import EXPLAINS_SECONDS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from . import Json
    from .tracebacks import Link
    from .transcript import PrintedErrors

_PASSES_ON_SECONDS, _LAST_LINES = 2, 3
# PyTorch puts the rank before its last words, and torchrun ends its summary with a rule.
_CRASH_OUTPUT = r"(\[rank\d+\]:.*|={20})\s*$"
# The output ends with an error of the shell, or of a program such as `cp`.
_TOOL_ERROR = (
    r"(^|\n)(fatal: |curl: \(|[a-z./][\w./-]*: .*(No such file|not found|denied|cannot |can't "
    r"|No space|unbound variable)).*\s*$"
)


def _is_probe(error: list[Link]) -> bool:
    """Whether it comes from `python -c`, with which scripts ask whether a module is there."""
    return bool(error and error[-1].frames and error[-1].frames[0].startswith("<string>:"))


class Evidence:
    """What is known of why one attempt failed."""

    def __init__(
        self,
        command: int,
        printed: PrintedErrors,
        oom_killed: Callable[[], bool],
        *,
        optional: bool = False,
    ) -> None:
        """`oom_killed` tells whether the kernel has killed any of its processes for memory.

        An `optional` agent, which the job did not ask for, never overrules an exit with 0.
        """
        self._optional = optional
        self.members = Members()
        self.has_failed = False
        self._standbys: dict[int, int] = {}
        self._command, self._printed, self._oom_killed = command, printed, oom_killed
        self._of_exit: Finding | None = None
        self._ended_at, self._last_lines = 0.0, ""
        self._announced_code, self._announced_at = 0, 0.0
        """The latest sys.exit() of a process that uses no framework."""

    def add_proxy(self, proxy: int, standby: int) -> None:
        self._standbys[proxy] = standby
        self._command = self._standbys.get(self._command, self._command)

    def _without_proxies(self, event: Json) -> Json:
        """A launcher knows a warm process by its proxy's id."""

        def behind(pid: int) -> int:
            return self._standbys.get(pid, pid)

        if event["event"] == "started":  # A proxy's id may have been given to another process.
            self._standbys.pop(event["pid"], None)
        named: Json = {key: behind(event[key]) for key in ("child", "target") if key in event}
        children = [(behind(pid), *rest) for pid, *rest in event.get("children", ())]
        return {**event, **named, "children": children}

    def add_event(self, event: Json) -> None:
        if event["event"] == "exits":
            self._announced_code, self._announced_at = event["code"], monotonic()
            return
        event = self._without_proxies(event)
        self.members.add(event)
        member = self.members.by_pid.get(event.get("child") or event["pid"])
        if member is None or member.signals:
            return
        if event["event"] == "raised":
            gives_up = any(each.is_rank and each.code for each in self.members.children(member.pid))
            if gives_up or (member.is_rank and not member.retried) or member.pid == self._command:
                self._note_crash(member)
        elif (
            event["event"] == "reaped" and member.is_launched and member.code and not member.retried
        ):
            # torchrun's own verdict may be 30 s away, while it waits for the other ranks.
            self._note_crash(member)

    def _note_crash(self, member: Member) -> None:
        for each in (member, *self.members.children(member.pid)):
            each.has_crashed |= each is member or bool(each.own_code)
        self.has_failed = self.has_failed or ends_command(
            member.pid, self._command, self.members, through_pipes=not self._optional
        )

    def add_exit(self, code: int, tail: str) -> None:
        """The command has ended. A shell has passed on its ranks' exit codes, or hidden them."""
        self._ended_at, self._last_lines = monotonic(), "\n".join(tail.splitlines()[-_LAST_LINES:])
        self.members.note_zombies()
        gone = [e for e in self.members.ranks if e.code is None and not Process(e.pid).alive]
        vanished = [each for each in gone if not (each.left or each.raised or each.signals)]
        for each in gone:
            if each.error:
                each.announced_code = each.announced_code or code
            elif each in vanished and native_lines(each, self._printed):
                each.end(ABORTED)
                each.has_crashed = True
            elif code > 128 and vanished == [each]:
                each.end(code)
        sees_nothing = all(each.level < USES_FRAMEWORK for each in self.members.all)
        uncaught = sees_nothing and any(each.uncaught for each in self._printed.before(None))
        # Without the hook, only the output shows whether the script has gone on since.
        uncaught = uncaught and bool(re.search(_CRASH_OUTPUT, self._last_lines))
        crashed = uncaught or any(each.has_crashed for each in self.members.ranks)
        self.has_failed |= bool(code) or (crashed and not self._optional)
        if self.has_failed:
            printed = self._printed
            if re.search(_TOOL_ERROR, self._last_lines):
                printed = printed.without(lambda each: _is_probe(each.links))
            self._of_exit = of_output(code or 1, tail, printed)
            self._of_exit.elsewhere &= not self.members.ranks
            recent = self._ended_at < self._announced_at + _PASSES_ON_SECONDS
            # A wrapper passes on the code of a child that a signal has killed.
            chosen = recent and sees_nothing and 0 < code == self._announced_code < 128
            if chosen and self._of_exit.category == "Unknown":
                self._of_exit.category = "Program"

    @property
    def failure(self) -> Finding | None:
        if not self.has_failed:
            return None
        found = self.of_failed_ranks or self._of_other_process() or self._of_exit
        if found and found.is_echo and (cause := self.suspicion) and not cause.is_echo:
            cause.message = cause.message or left_early(cause.rank, found.message)
            return cause
        return self._with_details(found)

    @property
    def suspicion(self) -> Finding | None:
        """What would explain a peer's error, whether or not the attempt has failed here."""
        trainers = self.members.ranks or list(filter(self._trains, self.members.all))[-1:]
        return self._with_details(best(map(self.finding_of, trainers)))

    @property
    def of_failed_ranks(self) -> Finding | None:
        return best(each for each in map(self.finding_of, self.members.ranks) if each and each.code)

    def finding_of(self, member: Member) -> Finding | None:
        found = of_member(member, self._printed)
        if found and not (self._trains(member) or member.was_given_rank):
            found.rank = None
        return found

    def _trains(self, member: Member) -> bool:
        """Whether the process is a rank, or would have become one."""
        return member.level >= USES_FRAMEWORK or member.pid == self._command

    def _of_other_process(self) -> Finding | None:
        """The last process to fail, such as a launcher or a rank that has yet to join."""
        since = max([monotonic() - EXPLAINS_SECONDS, *(e.started_at for e in self.members.ranks)])
        failed = [each for each in self.members.all if not each.is_rank and each.failed_at]
        failed.sort(key=lambda each: (each.pid == self._command, each.failed_at), reverse=True)
        for last in failed:
            if last.pid != self._command and (last.failed_at or 0) < since:
                break
            if not last.error or re.match(RELAYED, last.error[-1].line):
                children = (each for each in failed if each.parent == last.pid and each.own_code)
                if found := best(map(self.finding_of, children)):
                    return found
            if (last.error or (last.own_code and self._trains(last))) and self._is_passed_on(last):
                return self.finding_of(last) if last.error or last.pid != self._command else None
        return None

    def _is_passed_on(self, member: Member) -> bool:
        """A script that exits with another code has survived the process. DeepSpeed's launcher
        exits with the negative of a signal."""
        code = member.own_code or 1
        is_probe = member.pid != self._command and _is_probe(member.error)
        if is_probe and re.search(_TOOL_ERROR, self._last_lines):
            return False
        if member.error and not self._trains(member):
            # A script has also survived a helper if it has gone on to do and say other things.
            went_on = self._ended_at > (member.failed_at or 0) + _PASSES_ON_SECONDS
            if went_on and member.error[-1].line[:80] not in self._last_lines:
                return False
        return self._of_exit is None or self._of_exit.code in (code, (128 - code) % 256)

    def _with_details(self, found: Finding | None) -> Finding | None:
        if found is None:
            return None
        killed = re.match(r".*(SIGKILL|signal: Killed)", found.message) and not found.elsewhere
        if killed and not found.oom_killed and self._oom_killed():
            found.oom_killed, found.category = True, "OutOfMemory"
            found.message = re.sub("^killed by SIGKILL", r"\g<0>, as memory ran out", found.message)
        if "device-side assert" in found.message and "Assertion" not in found.message:
            lines = [each.links[0].line for each in self._printed.before(None) if each.native]
            found.message += "".join([f"\n{each}" for each in lines if "Assertion" in each][-1:])
        return found
