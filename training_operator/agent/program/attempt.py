"""Starts, reaps and stops one run of the command."""

from __future__ import annotations

import os
import signal
import subprocess
from contextlib import suppress
from time import monotonic

from .evidence import Evidence
from .output import Output
from .processes import signal_all

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

    from . import Json
    from .hook import Hook


class Attempt:
    """One run of the command, with all the processes that come from it."""

    def __init__(self, number: int, output: Output, hook: Hook | None) -> None:
        self.number, self.output, self._hook = number, output, hook
        self.evidence = Evidence()
        self.code: int | None = None
        """The command's exit code, once it has ended."""
        self.ended_at = 0.0
        self.running = True
        """Whether any process is left."""
        self._process: subprocess.Popen[bytes] | None = None
        self._tail_at_stop: str | None = None

    def start(self, command: list[str], environment: dict[bytes, bytes]) -> None:
        if self._hook:
            self._hook.set_stopping(False)
        out, err = self.output.pipe_to(1), self.output.pipe_to(2)
        try:
            # In a session of its own, so that a script's `kill 0` does not reach the agent.
            self._process = subprocess.Popen(
                command, env=environment, stdout=out, stderr=err, start_new_session=True
            )
        except OSError as error:
            os.write(err, os.fsencode(f"training-agent: {command[0]}: {error.strerror}\n"))
            self.code = 127 if isinstance(error, FileNotFoundError) else 126
            self.ended_at = monotonic()
        finally:
            os.close(out)
            os.close(err)

    def forward(self, number: int) -> None:
        if self._process and self.code is None:
            with suppress(OSError):
                os.kill(self._process.pid, number)

    def reap(self) -> None:
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                pid, status = ended
                if self._process and pid == self._process.pid and self.code is None:
                    killed = os.WIFSIGNALED(status)
                    self.code = 128 + os.WTERMSIG(status) if killed else os.WEXITSTATUS(status)
                    self._process.returncode, self.ended_at = self.code, monotonic()
        except ChildProcessError:
            self.running = False

    def collect_evidence(self, events: list[Json]) -> None:
        if self._tail_at_stop is not None:
            return  # Processes that are being stopped fail for that reason.
        for event in events:
            self.evidence.add_exception(event, self._process.pid if self._process else 0, self.tail)
        if self.code:
            self.output.flush(0.2)
            self.evidence.add_exit(self.code, self.tail)

    def terminate(self) -> None:
        """Does what deleting the pod should: SIGTERM for the command, and once for each rank."""
        self._begin_to_stop()
        signal_all(signal.SIGTERM)

    @property
    def training(self) -> bool:
        """Whether a launcher or rank is left after terminate(), as opposed to a stray daemon."""
        return self.running and self.code is None

    def may_be_saving(self, suspects: Collection[int]) -> bool | None:
        """Whether a kill could tear a checkpoint. None if the hook sees no rank."""
        return None

    def kill(self) -> None:
        """Call it until no process is left, as one may fork between the listing and the signal."""
        self._begin_to_stop()
        signal_all(signal.SIGKILL)

    def finish(self) -> None:
        """Kills all that is left, and returns when all output has been passed on."""
        self.kill()
        self.output.flush(30)

    def _begin_to_stop(self) -> None:
        if self._tail_at_stop is None:
            self._tail_at_stop = self.output.tail()
            if self._hook:
                self._hook.set_stopping(True)

    @property
    def tail(self) -> str:
        return self.output.tail() if self._tail_at_stop is None else self._tail_at_stop
