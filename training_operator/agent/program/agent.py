"""What a pod runs: python3 -I agent.py COMMAND [ARGUMENT...]

It is valid in any Python 3, so that it can say why the agent does not run.
assess/obstacles.py reads those words.
"""

import os
import sys
import traceback
from importlib import import_module


def give_up(words: str) -> None:
    sys.stderr.write(words + "\n")
    try:
        with open(os.environ["TRAINING_AGENT_TERMINATION_LOG"], "w") as file:
            file.write(words)
    finally:
        sys.stderr.flush()
        os._exit(1)


def last_error() -> str:
    traceback.print_exc()
    return traceback.format_exc().splitlines()[-1]


if __name__ == "__main__":
    if sys.hexversion < 0x03080000:
        give_up("training-agent cannot start: python3 is Python " + sys.version.split()[0])
    # A ConfigMap has no directories, so this script stands for both `agent` and `agent.program`.
    __path__ = [os.path.dirname(os.path.abspath(__file__))]
    sys.modules["__main__.program"] = sys.modules["__main__"]
    try:
        program = import_module("__main__.program.main")
    except Exception:
        give_up("training-agent cannot start: " + last_error())
    try:
        program.main()
    except Exception:
        give_up("training-agent has crashed: " + last_error())
