"""Runs a command on a pseudo-terminal, as a person at a keyboard would."""

import contextlib
import os
import re
import select
import subprocess
import termios

SECONDS = 60


class Terminal:
    def __init__(self, *command, size=(30, 100)):
        self._keyboard, self._device = os.openpty()
        self._shown = b""
        self.resize(*size)
        self.modes_before = self.modes()
        self.process = subprocess.Popen(command, preexec_fn=lambda: os.login_tty(self._device))

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        with contextlib.suppress(ProcessLookupError):
            self.process.kill()
        self.process.wait()
        os.close(self._keyboard)
        os.close(self._device)

    def modes(self):
        return termios.tcgetattr(self._device)

    def resize(self, rows, columns):
        termios.tcsetwinsize(self._keyboard, (rows, columns))

    def type(self, keys):
        os.write(self._keyboard, keys.encode())

    def shows(self, pattern):
        """Waits for the pattern in what has been shown since the last match."""
        while not (match := re.search(pattern.encode(), self._shown)):
            assert select.select([self._keyboard], [], [], SECONDS)[0], self._shown
            self._shown += os.read(self._keyboard, 65536)
        self._shown = self._shown[match.end() :]


def use_a_shell(*command):
    """Checks what a person expects of the shell that `command` opens."""
    with Terminal(*command) as terminal:
        terminal.shows(r"[#$] ")
        terminal.type("stty size\r")
        terminal.shows("30 100")
        terminal.type(
            """sh -c 'echo wait$((0)); until [ "$(stty size)" = "40 120" ]; do sleep 0.1"""
        )
        terminal.type("; done; echo resized$((0)); exec sleep 600'\r")
        terminal.shows("wait0")
        terminal.resize(40, 120)
        terminal.shows("resized0")
        terminal.type("\x03")
        terminal.shows(r"[#$] ")
        terminal.type("exit $?\r")
        assert terminal.process.wait(SECONDS) == 130
        assert terminal.modes() == terminal.modes_before
