"""The agent's program as a local process, and a report server whose directives a test gives."""

import asyncio
import atexit
import functools
import json
import os
import shutil
import tempfile
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from aiohttp import web

from tests.support.local_server import local_server
from training_operator.agent.pod_edit import program_files
from training_operator.agent.protocol import HOLD_SECONDS
from training_operator.testing.waiting import eventually

# The fixture `interpreter` chooses which one this is, by the PATH.
PYTHON = "python3"
_WITH_LIMITS = """
import json, sys
from importlib import import_module
program, limits = sys.argv.pop(1), json.loads(sys.argv.pop(1))
__path__ = [program]
sys.modules["__main__.program"] = sys.modules["__main__"]
vars(import_module("__main__.program.machine")).update(limits)
import_module("__main__.program.main").main()
"""


@functools.cache
def shared_program():
    """All tests share its bytecode, as compiling it would take much of a short test's time."""
    directory = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, directory)
    for name, source in program_files().items():
        (directory / name).write_text(source)
    return directory


def python(script):
    return PYTHON, "-c", script


def alive(pid):
    return Path(f"/proc/{pid}").exists()


class RunningAgent:
    def __init__(self, process, directory):
        self.process, self._directory = process, directory

    @property
    def stdout(self):
        return (self._directory / "stdout").read_bytes()

    @property
    def stderr(self):
        return (self._directory / "stderr").read_bytes()

    @property
    def termination_message(self):
        return (self._directory / "termination-log").read_text()

    async def lines(self, count):
        await eventually(lambda: self.stdout.count(b"\n") >= count)
        return self.stdout.decode().splitlines()

    async def exit_code(self):
        return await asyncio.wait_for(self.process.wait(), 60)


class ScriptedOperator:
    def __init__(self, server):
        self.server, self.directory = server, server.directory
        self.reports, self.agents = [], []
        """Each report is given the `directive` that it acknowledges."""
        self._answers = {}
        self.refusals = []
        """The statuses with which the next requests are refused."""
        self._changed = asyncio.Event()
        self.direct("Run", 0)
        server.answer = self._answer
        (self.directory / "token").write_text("first")
        (self.directory / "ca.crt").write_bytes(server.authority.certificate_pem)
        self.program = shared_program()

    def direct(self, action, attempt, probe=0, stacks_after=0, **more):
        self._directive = {"action": action, "attempt": attempt, "probe": probe, **more}
        self._directive["stacksAfterSeconds"] = stacks_after
        self._changed.set()
        self._changed = asyncio.Event()

    async def report(self, having=None, **fields):
        """The first report with these values, and with a value for the field `having`."""

        def matches(report):
            return fields.items() <= report.items() and (having is None or report[having])

        return await eventually(lambda: next(filter(matches, self.reports), None))

    async def failure(self, **fields):
        return (await self.report("failure", **fields))["failure"]

    async def start(self, *command, limits=None, as_shipped=False, **variables):
        """`limits` replaces constants of machine.py. A variable that is None is left out."""
        directory = self.directory
        (directory / "termination-log").touch()
        url = f"https://127.0.0.1:{self.server.port}/jobs/status/status"
        variables = {
            "PATH": os.environ["PATH"],
            "TRAINING_ATTEMPT": "0",
            "TRAINING_AGENT_DIR": directory,
            "TRAINING_AGENT_TERMINATION_LOG": directory / "termination-log",
            "KUBEFLOW_TRAINER_SERVER_URL": url,
            "KUBEFLOW_TRAINER_SERVER_TOKEN": directory / "token",
            "KUBEFLOW_TRAINER_SERVER_CA_CERT": directory / "ca.crt",
        } | variables
        # A loaded machine must not look like a server that is away.
        limits = {"FIRST_ANSWER_SECONDS": 60} | (limits or {})
        program = self.program
        launch = ("-c", _WITH_LIMITS, program, json.dumps(limits))
        with (directory / "stdout").open("wb") as out, (directory / "stderr").open("wb") as err:
            process = await asyncio.create_subprocess_exec(
                *(PYTHON, "-I", *([program / "agent.py"] if as_shipped else launch), *command),
                env={name: str(value) for name, value in variables.items() if value is not None},
                cwd=directory,
                stdin=asyncio.subprocess.PIPE,
                stdout=out,
                stderr=err,
            )
        self.agents.append(RunningAgent(process, directory))
        return self.agents[-1]

    async def _answer(self, request):
        if self.refusals:
            return web.Response(status=self.refusals.pop(0))
        report = await request.json()
        report["directive"] = self._answers.get(report["answered"])
        self.reports.append(report)
        if report["directive"] == self._directive:
            with suppress(TimeoutError):
                async with asyncio.timeout(HOLD_SECONDS):
                    await self._changed.wait()
        self._answers[report["sequence"]] = self._directive
        return web.json_response(self._directive)


@asynccontextmanager
async def scripted_operator(directory):
    async with local_server(directory) as server:
        operator = ScriptedOperator(server)
        try:
            yield operator
        finally:
            for agent in operator.agents:
                agent.process.stdin.close()
                if agent.process.returncode is None:
                    with suppress(ProcessLookupError):
                        agent.process.terminate()
                await agent.exit_code()
