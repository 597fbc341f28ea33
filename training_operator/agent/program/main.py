"""The agent's loop: observe, follow the server's directive, report, wait."""

from __future__ import annotations

import json
import os
import re
import select
import signal
import sys
from contextlib import suppress
from time import monotonic

from .attempt import Attempt
from .evidence import Failure
from .hook import Hook
from .output import Output
from .processes import adopt_orphans, read
from .server import Server
from .stacks import take_stacks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from . import Json

# The command starts without an answer after this long.
FIRST_ANSWER_SECONDS = 2.0
# After the command has failed, the time for the server to order a restart.
VERDICT_SECONDS = 15.0
# A stopped agent whose server is away for this long exits, so that new pods take over.
OUTAGE_SECONDS = 60.0

# The pod's terminationGracePeriodSeconds, which the ranks get from SIGTERM to SIGKILL.
GRACE_SECONDS = int(os.environ.get("TRAINING_AGENT_GRACE_SECONDS", "30"))

MAX_TERMINATION_MESSAGE = 4096

FORWARDED_SIGNALS = (
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGWINCH,
)


def say(text: str) -> None:
    with suppress(OSError):
        os.write(2, f"training-agent: {text}\n".encode(errors="replace"))


class TimedAttempt(Attempt):
    interrupted = False
    """Whether the agent stopped the command, whose exit code then says nothing."""
    kill_at: float | None = None

    def stop(self) -> None:
        """Takes the next step towards no process being left."""
        if self.kill_at is None:
            self.interrupted, self.kill_at = self.code is None, monotonic() + GRACE_SECONDS
            self.terminate()
        elif self.running and monotonic() >= self.kill_at:
            self.kill_at = monotonic() + 0.1
            self.kill()

    @property
    def stopping(self) -> bool:
        return self.running and self.kill_at is not None


class Agent:
    def __init__(self, command: list[str]) -> None:
        self._command = command
        self._began_at = monotonic()
        self._wakeups, self._waker = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._signals: list[int] = []
        self._terminating = False
        self._attempt: TimedAttempt | None = None
        self._timers: list[float] = []
        self._probe = 0
        self._stacks: list[Json] | None = None
        self._stacks_at = 0.0
        number = os.environ.get("TRAINING_ATTEMPT", "")
        self._first_number = int(number) if number.isdecimal() else 0
        self._termination_log = os.environ.get("TRAINING_AGENT_TERMINATION_LOG", "")
        url = os.environ.get("KUBEFLOW_TRAINER_SERVER_URL")
        self._server = Server(url, self._wake) if url else None
        self._hook, self._pattern = None, None
        try:
            self._hook = Hook(os.environ["TRAINING_AGENT_DIR"])
        except (OSError, KeyError) as error:
            say(f"exceptions and stacks will not be reported: {error}")
        if pattern := os.environ.get("TRAINING_AGENT_PROGRESS_PATTERN"):
            try:
                self._pattern = re.compile(pattern, re.MULTILINE)
            except (re.error, OverflowError, RecursionError) as error:
                say(f"any output counts as progress, as progressPattern is not valid: {error}")

    def run(self) -> int:
        adopt_orphans()
        signal.set_wakeup_fd(self._waker, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        for number in FORWARDED_SIGNALS:
            signal.signal(number, lambda received, _: self._signals.append(received))
        while True:
            self._timers = []
            self._observe()
            if (code := self._act()) is not None:
                self._finish(code)
                return code
            self._tell_server()
            self._wait()

    def _wake(self) -> None:
        with suppress(BlockingIOError):
            os.write(self._waker, b"\0")

    def _wait(self) -> None:
        seconds = max(0, min(self._timers) - monotonic()) if self._timers else None
        select.select([self._wakeups, *([self._hook.pipe] if self._hook else [])], [], [], seconds)
        with suppress(BlockingIOError):
            os.read(self._wakeups, 4096)

    def _observe(self) -> None:
        attempt = self._attempt
        if attempt:
            attempt.reap()
        # After reaping: a process writes its exception before it ends.
        events = self._hook.events() if self._hook else []
        while self._signals:
            number = self._signals.pop(0)
            self._terminating |= number == signal.SIGTERM
            if attempt:
                attempt.forward(number)
        if attempt and not self._terminating:
            attempt.collect_evidence(events)
        if self._server:
            self._server.receive()

    def _act(self) -> int | None:
        """Follows the directive. Returns the agent's exit code once it is time to exit."""
        attempt, action, number = self._attempt, None, self._first_number
        # A pod that is being deleted keeps its grace period, and is never started again.
        if self._server is None or self._terminating:
            action = "Exit"
        elif directive := self._server.directive:
            action, number = directive["action"], directive["attempt"]
        if attempt is None:
            return self._act_before_start(action, number)
        # A script may answer SIGTERM by exiting with 0, although its work is not done.
        if attempt.code == 0 and not (attempt.interrupted or self._terminating):
            return 0
        outdated = action in ("Run", "Stop") and attempt.number < number
        if outdated or attempt.code is not None or attempt.stopping:
            attempt.stop()
        if attempt.stopping:
            self._timers.append(attempt.kill_at or 0)
        if attempt.code is None:
            return None
        code = attempt.code or 128 + signal.SIGTERM
        if not outdated:
            over = action == "Exit" or self._reached(attempt.ended_at + VERDICT_SECONDS)
            return code if over else None
        if action == "Run" and not attempt.running:
            say(f"restarting in place, attempt {number}")
            self._start(number)
            return None
        return code if self._server_is_lost() else None

    def _act_before_start(self, action: str | None, number: int) -> int | None:
        if self._terminating:
            return 128 + signal.SIGTERM
        if action == "Stop":
            return 1 if self._server_is_lost() else None
        if action is not None:
            self._start(max(number, self._first_number) if action == "Exit" else number)
        elif self._server and self._reached(self._began_at + FIRST_ANSWER_SECONDS):
            say(f"starting without the operator: {self._server.error}")
            self._start(number)
        return None

    def _reached(self, moment: float) -> bool:
        """Whether the moment has come. If not, the agent wakes up for it."""
        if monotonic() >= moment:
            return True
        self._timers.append(moment)
        return False

    def _server_is_lost(self) -> bool:
        if self._server and self._reached(self._server.answered_at + OUTAGE_SECONDS):
            say(f"giving up the restart, as the operator does not answer: {self._server.error}")
            return True
        return False

    def _start(self, number: int) -> None:
        if self._attempt:
            self._attempt.output.flush(0.2)
            with suppress(OSError):
                os.truncate(self._termination_log, 0)
        output = Output(self._pattern, self._wake)
        self._attempt, self._stacks = TimedAttempt(number, output, self._hook), None
        self._attempt.start(self._command, self._environment(number))
        self._wake()

    def _environment(self, number: int) -> dict[bytes, bytes]:
        # Not os.environ, to which Python may have added a locale.
        entries = (entry.partition(b"=") for entry in read("/proc/self/environ").split(b"\0"))
        environment = {name: value for name, _, value in entries if name}
        environment[b"TRAINING_ATTEMPT"] = b"%d" % number
        # Output that waits in a buffer would look like a hang, and be lost in a restart.
        environment.setdefault(b"PYTHONUNBUFFERED", b"1")
        # By default, torchrun kills its ranks 30 s after a SIGTERM, whatever the pod allows.
        environment.setdefault(b"TORCH_ELASTIC_SHUTDOWN_TIMEOUT", b"%d" % GRACE_SECONDS)
        if self._hook:
            paths = (os.fsencode(self._hook.directory), environment.get(b"PYTHONPATH"))
            environment[b"PYTHONPATH"] = b":".join(filter(None, paths))
        return environment

    def _tell_server(self) -> None:
        attempt, server = self._attempt, self._server
        if server is None:
            return
        if server.directive and server.directive["probe"] not in (0, self._probe):
            self._probe, self._stacks = server.directive["probe"], None
            if attempt and self._silence >= server.directive["stacksAfterSeconds"]:
                self._stacks_at, self._stacks = monotonic(), take_stacks()
        # To report now and again once stopped would cost the server a TLS handshake for each pod.
        if attempt and attempt.interrupted and attempt.stopping:
            return
        news = attempt and (attempt, attempt.running, attempt.output.progressed, self._failure)
        if (again_at := server.send((news, self._probe), self._report)) is not None:
            self._timers.append(again_at)

    @property
    def _failure(self) -> Failure | None:
        return self._attempt.evidence.failure if self._attempt and not self._terminating else None

    @property
    def _silence(self) -> float:
        return monotonic() - (self._attempt.output.progress_at if self._attempt else self._began_at)

    def _report(self) -> Json:
        attempt, failure = self._attempt, self._failure
        still_silent = attempt and attempt.output.progress_at < self._stacks_at
        return {
            "attempt": attempt.number if attempt else self._first_number,
            "state": "Waiting" if not attempt else "Running" if attempt.running else "Stopped",
            "silentSeconds": self._silence,
            "progressed": bool(attempt and attempt.output.progressed),
            "failure": failure.report(attempt.tail) if attempt and failure else None,
            "stacks": self._stacks if still_silent else None,
        }

    def _finish(self, code: int) -> None:
        if code and (failure := self._failure):
            text = f"training-agent: {json.dumps(failure.summary())}\n{failure.message}"
            with suppress(OSError), open(self._termination_log, "ab") as file:
                if file.tell() == 0:  # Otherwise the command has written its own.
                    file.write(text.encode()[:MAX_TERMINATION_MESSAGE])
        if self._attempt:
            self._attempt.finish()


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit("usage: agent.py COMMAND [ARGUMENT...]")
    # Not sys.exit, which would wait for the thread whose request the server holds.
    os._exit(Agent(sys.argv[1:]).run())
