"""Starts, reaps and stops one run of the command."""

from __future__ import annotations

import math
import os
import subprocess
from time import monotonic, sleep

from ..protocol import Failure, Profile, Stack, Steps
from .hook_routes import unwrapped
from .investigation import Investigation
from .memory import oom_kills
from .output import Output
from .processes import kill_descendants, reads_from_pipeline, send, shell_code
from .sinks import drain
from .termination import Termination

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection
    from typing import Literal

    from .hook import Hook
    from .standbys import Standbys

# After the first kill, the time for a filter such as `tee` to pass on its last lines.
FILTER_SECONDS = 0.2
# At the end, the time for killed processes to go. One that is stuck in a driver never does.
FINISH_SECONDS = 5.0
# A command that shows neither steps nor counts is taken to have started up after this long.
START_UP_SECONDS = 120.0
# With __WNOTHREAD, waitpid() does not see standbys, which are other threads' children.
_OWN_CHILDREN = 0x20000000


class Attempt:
    """One run of the command, with all the processes that come from it: the machine's `Command`."""

    def __init__(
        self,
        output: Output,
        hook: Hook | None,
        standbys: Standbys | None = None,
        *,
        optional: bool = False,
    ) -> None:
        self._standbys, self._started_at, self._first_position = standbys, monotonic(), ""
        self._why_cold = standbys.begin_attempt() if standbys else "warmStart is off"
        self.output, self._hook, self._optional = output, hook, optional
        self.code: int | None = None
        """The command's exit code, once it has ended."""
        self.running = True
        """Whether any process is left."""
        self.steps: Steps | None = None
        self._stepped_at = 0.0
        self._process: subprocess.Popen[bytes] | None = None
        self._investigation: Investigation | None = None
        self._termination: Termination | None = None
        self._killed_at: float | None = None

    def start(self, command: list[str], environment: dict[bytes, bytes]) -> None:
        if self._hook:
            self._hook.set_flag("stopping", False)
            self._hook.ranks.forget()
            command = [unwrapped(self._hook.directory, command[0]), *command[1:]]
        oom_kills_before = oom_kills()
        out, err = self.output.pipe_to(1), self.output.pipe_to(2)
        try:
            # In a session of its own, so that a script's `kill 0` does not reach the agent.
            self._process = subprocess.Popen(
                command, env=environment, stdout=out, stderr=err, start_new_session=True
            )
        except OSError as error:
            os.write(err, os.fsencode(f"training-agent: {command[0]}: {error.strerror}\n"))
            self.code = 127 if isinstance(error, FileNotFoundError) else 126
        finally:
            os.close(out)
            os.close(err)
        pid = self._process.pid if self._process else 0
        self._investigation = Investigation(
            pid, self.output, self._hook, oom_kills_before, optional=self._optional
        )

    def forward(self, number: int) -> None:
        if self._process and self.code is None:
            send(self._process.pid, number)

    def reap(self) -> None:
        standbys = self._standbys
        at_work = standbys is not None and standbys.at_work
        for pid, status in standbys.reap() if standbys else ():
            if self._investigation:
                self._investigation.add_reaped(pid, status)
        try:
            while (ended := os.waitpid(-1, os.WNOHANG | _OWN_CHILDREN))[0]:
                pid, status = ended
                if self._investigation:
                    self._investigation.add_reaped(pid, status)
                if self._process and pid == self._process.pid and self.code is None:
                    self.code = self._process.returncode = shell_code(status)
        except ChildProcessError:
            if at_work:
                return
            self.running = False
            self.output.close()
            if self._hook:
                self._hook.ranks.release()

    def collect_evidence(self) -> None:
        """Call it after reap(), since a process tells its exception before it ends."""
        if self._investigation:
            self._investigation.update(self.code)
            self.steps = self._investigation.steps.update()
            self._stepped_at = monotonic() - self.steps.last_age if self.steps else 0

    def keep_standbys(self, job_has_stepped: bool) -> None:
        """They load once the command has started up, when they no longer hold it back."""
        position = self.output.position
        self._first_position = self._first_position or position
        if self.steps:
            started = self.steps.longest_gap > 0
        else:
            started = job_has_stepped or position != self._first_position
            started |= monotonic() > self._started_at + START_UP_SECONDS
        is_well = self.code is None and not (self.failure or self._killed_at or self._termination)
        if self._standbys and started and is_well:
            self._standbys.load()
            if not self.start_kind[0]:
                self._why_cold = "no process had the command line of a standby"

    @property
    def start_kind(self) -> tuple[Literal["", "Warm", "Cold"], str]:
        """With why it was cold. It is empty while no process has asked for a standby."""
        found = self._investigation
        if why := (found and found.why_cold) or self._why_cold:
            return "Cold", why
        return ("Warm" if found and found.has_warm_process else ""), ""

    @property
    def failure(self) -> Failure | None:
        return self._investigation.failure if self._investigation else None

    @property
    def suspicion(self) -> Failure | None:
        return self._investigation.suspicion if self._investigation else None

    @property
    def progressed(self) -> bool:
        return self.output.progressed or self.steps is not None

    @property
    def progress_at(self) -> float:
        """While a rank's steps are counted, output is progress only if a rank is at work.

        A rank's exit is progress too, since it is silent and can be slow.
        """
        found = self._investigation
        if not (found and (lookout := found.lookout)):
            return max(self._stepped_at, self.output.progress_at())
        busy_at = lookout.busy_at if found.steps.is_counting else math.inf
        return max(self._stepped_at, lookout.exiting_at, self.output.progress_at(busy_at))

    @property
    def position(self) -> str:
        return self.output.position or (f"step {self.steps.last}" if self.steps else "")

    @property
    def profiles(self) -> tuple[int, tuple[Profile, ...]]:
        found = self._investigation
        return (found.steps.findings, found.steps.profiles) if found else (0, ())

    def look(self) -> tuple[Stack, ...] | None:
        found, steps = self._investigation, self.steps
        if not (found and found.lookout):
            return None
        if steps and steps.source == "Optimizer" and not found.steps.is_counting:
            return found.lookout.ended()
        stacks = found.lookout.look()
        self.collect_evidence()
        return stacks

    def stacks(self) -> tuple[Stack, ...]:
        return self._investigation.stacks() if self._investigation else ()

    def terminate(self) -> None:
        """Does what deleting the pod should: one SIGTERM for the command, and for each rank."""
        if self._termination is None:
            self._begin_to_stop()
            if self._hook:
                self._hook.ranks.release()
            command = self._process.pid if self._process and self.code is None else None
            self._termination = Termination(command, self._ranks)

    @property
    def training(self) -> bool:
        """Whether a launcher or rank is left after terminate(), as opposed to a stray daemon."""
        return self.running and self._termination is not None and self._termination.training

    def may_be_saving(self, suspects: Collection[int]) -> bool | None:
        """Whether a kill could tear a checkpoint. None if the hook sees no rank."""
        if not self.running:
            return False
        return self._hook.ranks.may_be_saving(suspects) if self._hook else None

    def kill(self) -> None:
        """Call it until no process is left, as one may fork between the listing and the signal."""
        self._begin_to_stop()
        self._killed_at = self._killed_at or monotonic()
        if self._termination:
            self._termination.cancel()
        self.output.flush(0)
        ranks, spare_filters = self._ranks, monotonic() < self._killed_at + FILTER_SECONDS
        kill_descendants(
            lambda pid: spare_filters and pid not in ranks and reads_from_pipeline(pid)
        )

    def finish(self) -> None:
        """Kills all that is left, and returns when all output has been passed on."""
        deadline = monotonic() + FINISH_SECONDS
        self.reap()
        while self.running and monotonic() < deadline:
            self.kill()
            sleep(0.002)
            self.reap()
        self.output.close()
        drain()

    @property
    def _ranks(self) -> Collection[int]:
        return self._hook.ranks.find() if self._hook else ()

    def _begin_to_stop(self) -> None:
        if self._investigation:
            self._investigation.close()
        if self._hook:
            self._hook.set_flag("stopping", True)
