import os
import sys
from pathlib import Path

import pytest

from tests.support.agent_program import scripted_operator
from training_operator.sandbox.binaries import environment

OLDEST_PYTHON = "3.8"


def pytest_generate_tests(metafunc):
    """The program runs in users' images, so its tests also run under the oldest Python."""
    test = metafunc.definition
    if test.path.name.startswith("test_program_") and not test.get_closest_marker("one_python"):
        metafunc.parametrize("interpreter", ["current", OLDEST_PYTHON], indirect=True)


@pytest.fixture(autouse=True)
def interpreter(request, monkeypatch):
    """Puts the Python that runs the agent and its ranks first on the PATH."""
    directory = Path(sys.executable).parent
    if getattr(request, "param", None) == OLDEST_PYTHON:
        directory = environment("python", [f"python={OLDEST_PYTHON}"]) / "bin"
    monkeypatch.setenv("PATH", str(directory), prepend=os.pathsep)


@pytest.fixture
async def operator(tmp_path):
    async with scripted_operator(tmp_path) as operator:
        yield operator
