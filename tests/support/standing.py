"""Starts `training-operator sandbox`, and runs commands against it."""

import asyncio
import contextlib
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

from tests.support import running
from tests.support.commands import command
from tests.support.running import write
from training_operator.testing.waiting import eventually

PROGRAM = (sys.executable, "-m", "training_operator")


class Standing:
    def __init__(self, kubeconfig, directory):
        self.kubeconfig, self.directory = kubeconfig, directory
        self.said = ""
        """Its standard error, once it has ended."""

    def cli(self, verb, *args):
        return command(verb, "--kubeconfig", self.kubeconfig, *args)

    def exec_words(self, *args):
        return *PROGRAM, "exec", "--kubeconfig", self.kubeconfig, *args

    def exec(self, *args, input=b""):
        return subprocess.run(self.exec_words(*args), input=input, capture_output=True)

    def submit(self, job):
        result = self.cli("run", "--detach", write(self.directory, job))
        assert result.status == 0, result.err

    def until(self, pattern, *args, times=1):
        """Repeats a command until it prints the pattern so many times."""

        async def matches():
            result = await asyncio.to_thread(self.cli, *args)
            found = re.findall(pattern, result.out)
            assert len(found) >= times, result
            return found

        return asyncio.run(eventually(matches))


@contextlib.contextmanager
def standing_sandbox(directory, programs=Path(sys.executable).parent):
    """Its namespace is `team`, and its claims are below `directory`. It must end cleanly."""
    env = os.environ | {"XDG_DATA_HOME": str(directory / "my data")}
    env["PATH"] = f"{programs}:{env['PATH']}"
    words = (*PROGRAM, "sandbox", "-n", "team")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(words, cwd=directory, env=env, text=True, **pipes) as process:
        try:
            kubeconfig = process.stdout.readline().strip()
            assert kubeconfig, process.stderr.read()
            yield (sandbox := Standing(kubeconfig, directory))
            started = running.descendants(process.pid)
        finally:
            process.send_signal(signal.SIGINT)
            out, err = process.communicate()
    sandbox.said = err
    assert (process.returncode, out) == (0, ""), err
    # A pod that was deleted just before may still be in the middle of its kill.
    asyncio.run(eventually(lambda: not running.alive(started)))
    assert not Path(kubeconfig).exists()
