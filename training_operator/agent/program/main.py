"""The agent's loop: it shows the machine what has happened, and carries out its actions."""

from __future__ import annotations

import json
import os
import re
import select
import signal
import sys
from contextlib import suppress
from dataclasses import asdict, replace
from time import monotonic

from ..protocol import MAX_REASON, Directive, Failure, Report, expand, termination_message
from .attempt import Attempt
from .hook import Hook
from .launch_agent import launch_agent_variables
from .machine import Actions, Machine, Memory, Settings
from .masking import has_secrets, masked, masked_failure, masked_report
from .output import Output
from .processes import adopt_orphans, read
from .proxies import AGENT, set_name
from .server import Request, post_last
from .sinks import drain, say
from .standbys import CPU_PERCENT, Standbys

LOOK_FOR_STEPS_SECONDS = 0.5
FORWARDED_SIGNALS = (
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGWINCH,
)


def _number(variable: str, default: int) -> int:
    text = os.environ.get(variable, "")
    return int(text) if text.isdecimal() else default


class Agent:
    def __init__(self, command: list[str]) -> None:
        self._command = command
        self._wakeups, self._waker = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._signals: list[int] = []
        self._attempt: Attempt | None = None
        self._request: Request | None = None
        self._url = os.environ.get("KUBEFLOW_TRAINER_SERVER_URL", "")
        self._termination_log = os.environ.get("TRAINING_AGENT_TERMINATION_LOG", "")
        self._memory_file = os.path.join(os.environ.get("TRAINING_AGENT_DIR", os.devnull), "memory")
        self._settings = Settings(
            _number("TRAINING_ATTEMPT", Settings.attempt),
            _number("TRAINING_AGENT_GRACE_SECONDS", int(Settings.grace_seconds)),
            has_server=bool(self._url),
            waits_for_operator=os.environ.get("TRAINING_AGENT_WAIT") == "true",
            optional=os.environ.get("TRAINING_AGENT_OPTIONAL") == "true",
        )
        memory = None
        with suppress(OSError, ValueError, TypeError):
            memory = Memory(**json.loads(read(self._memory_file)))
        self._machine = Machine(monotonic(), self._settings, memory)
        self._hook, self._pattern = None, None
        self._standbys: Standbys | None = None
        try:
            self._hook = Hook(os.environ["TRAINING_AGENT_DIR"])
            if os.environ.get("TRAINING_AGENT_WARM_START") == "true":
                percent = min(max(_number("TRAINING_AGENT_STANDBY_CPU", CPU_PERCENT), 1), 100)
                self._standbys = Standbys(self._hook.directory, self._wake, percent / 100)
        except (OSError, KeyError) as error:
            say(f"exceptions and stacks will not be reported: {error}")
        if pattern := os.environ.get("TRAINING_AGENT_PROGRESS_PATTERN"):
            try:
                self._pattern = re.compile(pattern, re.MULTILINE)
            except (re.error, OverflowError, RecursionError) as error:
                say(f"any output counts as progress, as progressPattern is not valid: {error}")

    def run(self) -> int:
        adopt_orphans()
        # A script that clears up with `pkill python` must not stop the agent.
        with suppress(OSError):
            set_name(AGENT)
        signal.set_wakeup_fd(self._waker, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        for number in FORWARDED_SIGNALS:
            signal.signal(number, lambda received, _: self._signals.append(received))
        while True:
            self._observe()
            actions = self._machine.step(monotonic(), self._attempt)
            self._carry_out(actions)
            if actions.exit_code is not None:
                self._finish(actions.last_words)
                return actions.exit_code
            self._wait(actions.wake_at)

    @property
    def _may_restart(self) -> bool:
        directive = self._machine.conversation.directive
        return directive is not None and directive.action == "Run"

    def _wake(self) -> None:
        with suppress(BlockingIOError):
            os.write(self._waker, b"\0")

    def _wait(self, until: float | None) -> None:
        # Steps after the first do not wake the agent.
        if self._standbys and not self._standbys.is_loaded and self._may_restart:
            soon = monotonic() + LOOK_FOR_STEPS_SECONDS
            until = soon if until is None else min(until, soon)
        seconds = None if until is None else max(0, until - monotonic())
        select.select([self._wakeups, *([self._hook.pipe] if self._hook else [])], [], [], seconds)
        with suppress(BlockingIOError):
            os.read(self._wakeups, 4096)

    def _observe(self) -> None:
        attempt, request, conversation = self._attempt, self._request, self._machine.conversation
        if attempt:
            attempt.reap()
            attempt.collect_evidence()
            if self._may_restart and conversation.directive:
                attempt.keep_standbys(conversation.directive.has_stepped)
        elif self._hook:
            self._hook.events()
        while self._signals:
            if (number := self._signals.pop(0)) == signal.SIGTERM:
                self._machine.sigterm(monotonic())
            elif attempt:
                attempt.forward(number)
        if request and request.directive:
            conversation.receive(monotonic(), request.report.sequence, request.directive)
        elif request and request.error:
            jitter = os.urandom(1)[0] / 255
            conversation.fail(monotonic(), request.report.sequence, request.error, jitter)
        if request and (request.connected or request.refused):
            conversation.expects_leader = not request.refused

    def _carry_out(self, actions: Actions) -> None:
        for notice in actions.notices:
            say(notice)
        if actions.remember:
            with suppress(OSError):
                with open(f"{self._memory_file}.new", "w") as file:
                    json.dump(asdict(actions.remember), file)
                os.replace(file.name, self._memory_file)
        if actions.start is not None:
            self._start(actions.start, actions.told or Directive("Exit"))
        if self._attempt and actions.terminate:
            self._attempt.terminate()
        if self._attempt and actions.kill:
            self._attempt.kill()
        if actions.report and actions.report.final:
            post_last(self._url, self._completed(actions.report), self._request)
        elif actions.report:
            self._request = Request(
                self._url, self._completed(actions.report), self._request, self._wake
            )
            self._request.start()

    def _completed(self, report: Report) -> Report:
        kind, why = self._attempt.start_kind if self._attempt and report.attempt else ("", "")
        why = masked(why.encode(errors="replace").decode())[0][-MAX_REASON:]
        return masked_report(replace(report, start=kind, cold_reason=why))

    def _start(self, number: int, told: Directive) -> None:
        if self._attempt:
            self._attempt.output.flush(0.2)
            with suppress(OSError):
                os.truncate(self._termination_log, 0)
        if has_secrets():
            # If the agent is killed, the kubelet would fill an empty message with the raw log.
            with suppress(OSError), open(self._termination_log, "ab") as file:
                file.write(b"\n")
        output, optional = Output(self._pattern, self._wake), self._settings.optional
        self._attempt = Attempt(output, self._hook, self._standbys, optional=optional)
        environment, command = self._environment(number), list(self._command)
        texts = {os.fsdecode(name): os.fsdecode(value) for name, value in environment.items()}
        for name, value in told.variables:
            texts[name] = expand(value, texts)
            environment[os.fsencode(name)] = os.fsencode(texts[name])
        for position, word in told.words:
            command[position : position + 1] = [expand(word, texts)]
        self._attempt.start(command, environment)

    def _environment(self, number: int) -> dict[bytes, bytes]:
        # Not os.environ, to which Python may have added a locale.
        entries = (entry.partition(b"=") for entry in read("/proc/self/environ").split(b"\0"))
        environment = {name: value for name, _, value in entries if name}
        environment[b"TRAINING_ATTEMPT"] = b"%d" % number
        # Output that waits in a buffer would look like a hang, and be lost in a restart.
        environment.setdefault(b"PYTHONUNBUFFERED", b"1")
        # By default, torchrun kills its ranks 30 s after a SIGTERM, whatever the pod allows.
        grace = b"%d" % self._settings.grace_seconds
        environment.setdefault(b"TORCH_ELASTIC_SHUTDOWN_TIMEOUT", grace)
        for name, value in self._hook.variables.items() if self._hook else ():
            environment[name.encode()] = os.fsencode(value)
        for name, value in launch_agent_variables(self._command, dict(os.environ)).items():
            environment[name.encode()] = value.encode()
        return environment

    def _finish(self, last_words: Failure | None) -> None:
        with suppress(OSError), open(self._termination_log, "a+b") as file:
            file.seek(0)
            # The command's own message comes first.
            own = file.read().decode(errors="replace").lstrip()
            message = masked(own)[0].encode(errors="replace")
            if last_words and not own:
                message = termination_message(masked_failure(last_words))
            if message:
                file.truncate(0)
                file.write(message)
        if self._standbys:
            self._standbys.dismiss("")
        if self._attempt:
            self._attempt.finish()
        else:
            drain()


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit("usage: agent.py COMMAND [ARGUMENT...]")
    # Not sys.exit, which would wait for the thread whose request the server holds.
    os._exit(Agent(sys.argv[1:]).run())
