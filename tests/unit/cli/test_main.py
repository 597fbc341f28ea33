import signal

from tests.support.commands import command
from training_operator.cli import main


def test_ctrl_c_while_a_command_is_imported_prints_nothing(monkeypatch):
    def interrupted(name):
        raise KeyboardInterrupt

    monkeypatch.setattr(main, "import_module", interrupted)
    assert command("status") == (128 + signal.SIGINT, "", "")
