"""The `sitecustomize` of an MPI worker, which has no agent: it only lets a rank's stack be taken.

Like sitecustomize.py, it is valid in any version of Python and keeps its own errors to itself. It
is the only module in its directory, so it shares no code with that file.
"""

import os
import sys

HERE = os.path.dirname(os.path.realpath(__file__))
STACKS_SIGNAL = 50


def answer_signal():
    rank = int(os.environ["OMPI_COMM_WORLD_RANK"])
    import faulthandler

    # Every container can write here, whatever its user and its root file system.
    # show_worker_stacks.py reads the file through /proc, so it needs no name.
    path = "/dev/shm/worker-stacks-%d-%d-0" % (os.getpid(), rank)
    stacks = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o600)
    os.unlink(path)
    faulthandler.register(STACKS_SIGNAL, stacks, all_threads=False)


if __name__ == "sitecustomize":
    try:
        answer_signal()
    except Exception:
        pass
    # The image may have a module of this name too.
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != HERE]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if getattr(error, "name", __name__) != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)
