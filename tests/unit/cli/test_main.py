import signal
import subprocess
import sys

from tests.support.commands import command
from training_operator.cli import main
from training_operator.client.lookup import BUILT_IN
from training_operator.operator import Settings, job_kinds


def test_ctrl_c_while_a_command_is_imported_prints_nothing(monkeypatch):
    def interrupted(name):
        raise KeyboardInterrupt

    monkeypatch.setattr(main, "import_module", interrupted)
    assert command("status") == (128 + signal.SIGINT, "", "")


def test_the_verbs_import_no_planner():
    code = """
import sys
from training_operator.cli import logs, status, verbs, wait
print(*sys.modules)"""
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    slow = (
        "training_operator.lifecycle",
        "training_operator.frameworks.api.framework",
        "aiohttp.web",
    )
    assert [name for name in loaded if name.startswith(slow)] == []


def test_the_verbs_know_the_built_in_kinds_as_the_plugins_declare_them():
    for shape, kind in zip(BUILT_IN, job_kinds(Settings()), strict=True):
        assert isinstance(kind, type(shape)) and vars(shape).items() <= vars(kind).items()
