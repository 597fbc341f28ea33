import asyncio
import re
from unittest import mock

import pytest

from tests.support.commands import command
from training_operator.cli.check import CHECKS


@pytest.fixture
def check(control_plane):
    """Runs the command. Its result has the findings of each check, as (severity, text) pairs.

    The rights take a hundred requests, so they are checked only where a test asks.
    """

    class Report(dict):
        status = None

    async def check(*args, kubeconfig=control_plane.kubeconfig, rights=False):
        with mock.patch.dict(CHECKS):
            if not rights:
                del CHECKS["Rights"]
            result = await asyncio.to_thread(command, "check", f"--kubeconfig={kubeconfig}", *args)
        assert result.err == ""
        report = Report()
        report.status = result.status
        for title, body in re.findall(r"(?m)^(\w[\w ]*):(?: ok)?\n((?:  .*\n)*)", result.out):
            report[title] = re.findall(r"  (error|warning): (.*\n    .*)", body)
        return report

    return check
