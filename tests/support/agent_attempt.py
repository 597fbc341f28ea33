"""The agent's Attempt in a process of its own, which a test steers in place of the agent's loop."""

import ast
import os
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

from tests.support.agent_program import PYTHON, shared_program

# Reaps all the time, and evaluates each line that the test sends.
_DRIVER = """
import os, re, select, sys, time
__path__ = [sys.argv[1]]
sys.modules["__main__.program"] = sys.modules["__main__"]
import __main__.program.attempt, __main__.program.hook
from __main__.program import processes, sinks
from __main__.program.attempt import Attempt
from __main__.program.hook import Hook
from __main__.program.output import Output

processes.adopt_orphans()
hook, attempt, control = Hook(os.getcwd()), None, int(sys.argv[2])

def start(command, pattern, variables):
    global attempt
    attempt = Attempt(Output(pattern and re.compile(pattern), lambda: None), hook)
    attempt.start(command, {**os.environ, **hook.variables, **variables})

while True:
    if attempt:
        attempt.reap()
        attempt.collect_evidence()
    if select.select([control], [], [], 0.005)[0]:
        if not (line := os.read(control, 1 << 20)):
            break
        os.write(control, repr(eval(line)).encode())
if attempt:
    attempt.finish()
"""


def wait_until(condition, seconds=30, interval=0.01):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(interval)
    return result


class DrivenAttempt:
    def __init__(self, directory, stdout):
        self.directory = directory
        directory.mkdir(parents=True, exist_ok=True)
        self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._control.settimeout(30)
        with theirs, (directory / "out").open("wb") as out, (directory / "err").open("wb") as err:
            self.process = subprocess.Popen(
                [PYTHON, "-I", "-c", _DRIVER, shared_program(), str(theirs.fileno())],
                cwd=directory,
                env={"PATH": os.environ["PATH"], "PYTHONUNBUFFERED": "1"},
                stdin=subprocess.DEVNULL,
                stdout=stdout or out,
                stderr=err,
                pass_fds=[theirs.fileno()],
            )

    def __call__(self, expression):
        self._control.send(expression.encode())
        return ast.literal_eval(self._control.recv(1 << 20).decode())

    def start(self, *command, pattern=None, **variables):
        variables = {name: str(value) for name, value in variables.items()}
        self(f"start({list(map(str, command))!r}, {pattern!r}, {variables!r})")

    @property
    def printed(self):
        return (self.directory / "out").read_text() + (self.directory / "err").read_text()

    def wait_for(self, text, count=1, seconds=30):
        wait_until(lambda: self.printed.count(text) >= count, seconds)

    def may_be_saving(self, suspects=()):
        return self(f"attempt.may_be_saving({suspects!r})")

    def kill(self):
        wait_until(lambda: self("attempt.kill() or not attempt.running"))

    def finish(self):
        """Makes the process call finish() and exit, and does not wait for that."""
        self._control.close()


@contextmanager
def driven_attempt(directory, stdout=None):
    driven = DrivenAttempt(directory, stdout)
    try:
        yield driven
    finally:
        driven.finish()
        with suppress(subprocess.TimeoutExpired):
            driven.process.communicate(timeout=30)
        driven.process.kill()
