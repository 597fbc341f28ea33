"""The hook never keeps a process from exiting."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support.agent_program import PYTHON
from training_operator.agent import program

# The process exits just after the hook's thread has made its first pipe, or one for a question.
EXITS_BESIDE_A_NEW_PIPE = """
import os, sys, threading, types
package = sys.modules["hook"] = types.ModuleType("hook")
package.__path__, directory, wanted = [sys.argv[1]], sys.argv[2], int(sys.argv[3])
from hook import responder

made, exited, pipes, mkfifo = threading.Event(), threading.Event(), [], os.mkfifo

def pausing(path):
    mkfifo(path)
    pipes.append(path)
    if len(pipes) == wanted:
        made.set()
        exited.wait()
    else:
        os.open(path, os.O_RDONLY | os.O_NONBLOCK)

os.mkfifo, responder.DIRECTORY = pausing, directory
each = responder.Responder("os", None)
thread = threading.Thread(target=each.run, daemon=True)
thread.start()
made.wait()
each.on_exit()
exited.set()
thread.join()
"""


@pytest.mark.parametrize("pipe", [1, 2])
def test_a_process_exits_while_its_thread_makes_a_pipe(tmp_path, pipe):
    arguments = os.fspath(Path(program.__file__).parent), tmp_path, str(pipe)

    subprocess.run([PYTHON, "-c", EXITS_BESIDE_A_NEW_PIPE, *arguments], check=True, timeout=60)

    (left,) = tmp_path.iterdir()
    assert left.is_file() and not left.suffix
