"""Stands in for ssh: `remote_shell.py [OPTIONS] HOST COMMAND...`.

This file is a script. It runs the command with the variables and in the directory of the pod that
is called HOST, and so with that pod's address, host name and volumes.
"""

import getopt
import json
import os
import shlex
import sys
import time
from pathlib import Path

COMMAND = (sys.executable, "-I", "-S", __file__)
HOSTS = "SANDBOX_MPI_HOSTS"
"""The variable that names a directory with a JSON file for each host that has started."""

# A launcher may start first, and a worker's init containers may take minutes.
WAIT_SECONDS = 300
_SSH_OPTIONS = "46AaCnqTtvXxYF:i:l:o:p:"
_SSH_FAILED = 255


def _main() -> int:
    _, (host, *words) = getopt.getopt(sys.argv[1:], _SSH_OPTIONS)
    files = [Path(os.environ[HOSTS], name) for name in (host, host.partition(".")[0])]
    for tenths in range(10 * WAIT_SECONDS):
        for file in filter(Path.is_file, files):
            directory, env, paths = json.loads(file.read_text())
            os.chdir(directory)
            command = " ".join(words)
            for path, local in paths.items():
                # Later mentions are in a quoted setting, which the daemon passes on.
                command = command.replace(path, shlex.quote(local), 2)
            os.execve("/bin/sh", ["sh", "-c", command], env)
        if tenths == 50:
            print(f"sandbox: waiting for the pod {host} to start", file=sys.stderr)
        time.sleep(0.1)
    print(f"sandbox: no pod {host} has started in {WAIT_SECONDS} s", file=sys.stderr)
    return _SSH_FAILED


if __name__ == "__main__":
    sys.exit(_main())
