import gc
import os
import uuid

import pytest
from xdist.scheduler import LoadFileScheduling

from training_operator.sandbox.control_plane import GO_TUNING

# Or each command that a test starts would spend a second compiling the package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

pytest_plugins = ["training_operator.testing.fixtures"]
collect_ignore = ["fixtures"]

# Each of these goes to one worker, which sets up its cluster once. The longest start first.
LONG = (
    "tests/integration/deploy/",
    "tests/integration/trainjob/test_conformance.py::TestOnJobSet",
    "tests/integration/trainjob/test_conformance.py::TestBuiltIn",
    "tests/integration/cli/run/test_in_sandbox.py",
    "tests/integration/frameworks/test_conformance.py",
)
# The unit tests come last. They are short, and so keep every worker busy to the end.
ORDER = (*LONG, "tests/integration/", "tests/unit/agent/", "")


@pytest.fixture(autouse=True)
def _own_claims(tmp_path_factory, monkeypatch):
    """The sandbox's claims stay, so a job would resume from an earlier test's checkpoint."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path_factory.getbasetemp() / uuid.uuid4().hex))


def pytest_configure(config):
    """Beside other workers, a second thread of a Go program mostly spins in search of work."""
    if hasattr(config, "workerinput"):
        GO_TUNING["GOMAXPROCS"] = "1"


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: [*map(item.nodeid.startswith, ORDER)].index(True))


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What is imported stays to the end, so the garbage collector need never look at it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(20_000)  # The manager sets the same.
        gc.enable()


class _Scheduling(LoadFileScheduling):
    def _split_scope(self, nodeid):
        return next(filter(nodeid.startswith, LONG), None) or super()._split_scope(nodeid)

    def _assign_work_unit(self, node):
        """One worker starts from the end: its unit tests use the cores while the others wait."""
        if node is self.nodes[-1]:
            self.workqueue.move_to_end(next(reversed(self.workqueue)), last=False)
        super()._assign_work_unit(node)

    def _reschedule(self, node):
        """xdist would queue more work behind the last two tests, which may take minutes."""
        if not self.workqueue or self._pending_of(self.assigned_work[node]) < 2:
            super()._reschedule(node)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    return _Scheduling(config, log) if config.getoption("dist") == "loadfile" else None
