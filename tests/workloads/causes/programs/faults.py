"""Faults that need no framework, and the habits with which scripts handle them.

The variable CASE says which rank suffers what. Its fields are those of `Case.settings`.
"""

import ctypes
import gc
import json
import logging
import multiprocessing
import os
import resource
import signal
import socket
import stat
import subprocess
import sys
import threading
import time
from contextlib import suppress
from types import SimpleNamespace

CASE = SimpleNamespace(**json.loads(os.environ["CASE"]))
RANKS = 2
STEPS = range(1, 6)
FAULTY_STEP = 3
FAULTS, HABITS = {}, {}

# A third of the time that importing a framework takes is the garbage collector's.
gc.disable()
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def fault(function):
    FAULTS[function.__name__] = function
    return function


def habit(function):
    HABITS[function.__name__] = function
    return function


def strike(rank, step):
    """Every rank calls this at the start of each step."""
    if step != (STEPS[-1] + 1 if CASE.at_end else FAULTY_STEP):
        return
    if rank != CASE.culprit and not CASE.last:
        time.sleep(0.5)
    if name := CASE.fault if rank == CASE.culprit else CASE.peer_fault:
        FAULTS[name]()


def run(main, *arguments):
    return HABITS[CASE.habit](lambda: main(*arguments))


# Failures.


@fault
def unreadable_shard():
    raise OSError("shard 17 is unreadable")


@fault
def missing_module():
    import flash_attn  # noqa: F401


@fault
def killed():
    os.kill(os.getpid(), signal.SIGKILL)


@fault
def segfault():
    ctypes.string_at(0)


@fault
def exit_with_words():
    sys.exit("the loss is not finite, so training stops")


@fault
def exit_with_code():
    sys.exit(75)


@fault
def out_of_data():
    sys.exit(0)


@fault
def leak():
    kept = []
    # This is twice the pod's limit, so it ends even where no limit holds.
    while len(kept) < 32:
        kept.append(b"x" * 2**26)


@fault
def broken_handler():
    """The handler of the real error has a bug of its own."""
    try:
        unreadable_shard()
    except OSError:
        os.path.join(None, "crash-report")


@fault
def cut_network():
    """Both ends lose their connections, as when a switch fails. No rank is at fault."""
    store_port = int(os.environ["MASTER_PORT"])
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with suppress(OSError):
            if stat.S_ISSOCK(os.fstat(descriptor).st_mode):
                with socket.socket(fileno=os.dup(descriptor)) as connection:
                    peer = connection.getpeername()
                    if connection.family != socket.AF_UNIX and peer[1] != store_port:
                        connection.shutdown(socket.SHUT_RDWR)


# Hangs.


@fault
def read_from_dead_server():
    os.read(os.pipe()[0], 1)


@fault
def deadlock_in_extension():
    """PyDLL keeps the GIL, so no other thread of the rank runs."""
    mutex = ctypes.create_string_buffer(64)
    for _ in range(2):
        ctypes.PyDLL(None).pthread_mutex_lock(mutex)


@fault
def wedge_in_driver():
    """The parent of a vfork is in state D until its child, which waits for a FIFO, has exec'd."""
    os.mkfifo("driver")
    opening = (os.POSIX_SPAWN_OPEN, 0, "driver", os.O_RDONLY, 0)
    os.posix_spawn("/bin/true", ["true"], {}, file_actions=[opening])


# These do training no harm.


@fault
def failing_helpers():
    subprocess.run([sys.executable, "-c", "import metrics_uploader"], check=False)
    child = multiprocessing.get_context("fork").Process(target=_upload)
    child.start()
    child.join()


@fault
def failing_thread():
    thread = threading.Thread(target=_upload)
    thread.start()
    thread.join()


@fault
def retried_upload():
    try:
        _upload()
    except ConnectionError:
        logging.exception("The upload will be tried again")


@fault
def first_try_fails():
    if os.environ["TORCHELASTIC_RESTART_COUNT"] == "0":
        unreadable_shard()


def _upload():
    raise ConnectionError("the metrics server does not answer")


# Habits.


@habit
def plain(main):
    main()


@habit
def logs_and_exits(main):
    try:
        main()
    except Exception:
        logging.exception("Training failed")
        sys.exit(1)


@habit
def logs_and_cleans_up(main):
    """If `main` has closed the rank's connections, its peer fails and ends meanwhile."""
    try:
        main()
    except Exception as error:
        logging.exception("Training failed")
        time.sleep(8 if isinstance(error, OSError) else 0)
        sys.exit(1)


@habit
def cleans_up_first(main):
    """Nothing is printed until the cleaning is done."""
    try:
        main()
    except OSError:
        time.sleep(8)
        raise


@habit
def loguru_catch(main):
    from loguru import logger

    logger.catch(main)()


@habit
def handles_sigterm(main):
    signal.signal(signal.SIGTERM, lambda *_: print("Will save after this step"))
    main()
