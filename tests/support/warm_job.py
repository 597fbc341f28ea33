"""A script with small fake libraries under the real agent, which a test restarts."""

import json
import textwrap
from pathlib import Path

from tests.support.agent_program import PYTHON
from training_operator.testing.waiting import eventually

LIBRARY = """
import os
LOADED_IN = open("attempt").read()
MODE = os.environ.get("MODE")
"""
# The first attempt shows counts until it is stopped. Each attempt then says what it has seen.
SCRIPT = """
import json, os, sys, time
ATTEMPT = int(os.environ["TRAINING_ATTEMPT"])
def say(**found):
    print(json.dumps(found))
def train():
    for step in range(1, 10**6):
        print("step", step, file=sys.stderr)
        time.sleep(0.1)
"""


class Job:
    def __init__(self, operator):
        self.operator, self.directory = operator, operator.directory
        self.write("site-packages/library.py", LIBRARY)

    def write(self, name, text):
        (path := self.directory / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))

    async def start(self, script, *command, **variables):
        self.write("train.py", SCRIPT + textwrap.dedent(script) + "\ntrain()\n")
        self.write("attempt", "0")
        variables = {
            "PYTHONPATH": self.directory / "site-packages",
            "TRAINING_AGENT_WARM_START": "true",
            "TRAINING_AGENT_STANDBY_CPU": 100,
        } | variables
        self.agent = await self.operator.start(*(command or (PYTHON, "train.py")), **variables)

    @property
    def standbys(self):
        return [int(each.parent.name) for each in self.directory.glob("hook/warm/*/ready")]

    async def restart(self, standbys=1):
        """Returns how the next attempt has started."""
        await eventually(lambda: len(self.standbys) == standbys)
        self.write("attempt", "1")
        self.operator.direct("Stop", 1, sigterm=True)
        await self.operator.report(state="Stopped")
        before = self.agent.stderr.count(b"step 1\n")
        self.operator.direct("Run", 1)
        await eventually(lambda: self.agent.stderr.count(b"step 1\n") > before)
        self.operator.direct("Run", 1, probe=1, stacks_after=600)
        report = await self.operator.report(attempt=1, probe=1)
        return report["start"], report["coldReason"]

    @property
    def said(self):
        return [json.loads(each) for each in self.agent.stdout.splitlines() if each[:1] == b"{"]


def is_gone(pid):
    stat = Path(f"/proc/{pid}/stat")
    try:
        return stat.read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True
