import os

import pytest
from xdist.scheduler import LoadFileScheduling

# Or each command that a test starts would spend a second compiling the package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

pytest_plugins = ["training_operator.testing.fixtures"]
collect_ignore = ["fixtures"]

# Its tests share a cluster of their own, which takes half a minute of CPU to start and install.
DEPLOY = "tests/integration/deploy/"


class _Scheduling(LoadFileScheduling):
    """Hands out files, but DEPLOY in one piece, so that its cluster is set up only once."""

    def _split_scope(self, nodeid):
        return DEPLOY if nodeid.startswith(DEPLOY) else super()._split_scope(nodeid)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    return _Scheduling(config, log) if config.getoption("dist") == "loadfile" else None
