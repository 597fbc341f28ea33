"""The hook: tells the training agent of uncaught exceptions, and lets it look into ranks.

Every Python process of the command imports this at its start. It must harm none of them, so it is
valid in any version of Python and keeps its own errors to itself.
"""

import os
import sys

HERE = os.path.dirname(os.path.realpath(__file__))
PID = os.getpid()
RANK_VARIABLES = (
    "OMPI_COMM_WORLD_RANK",
    "PMI_RANK",
    "PADDLE_TRAINER_ID",
    "RANK",
    "JAX_PROCESS_ID",
    "PROCESS_ID",
)
LAUNCHER_VARIABLES = ("TORCHELASTIC_RUN_ID", "OMPI_COMM_WORLD_RANK", "PMI_RANK")
FRAMEWORKS = ("torch", "jax")


def rank():
    for name in RANK_VARIABLES:
        if os.environ.get(name, "").isdigit():
            return int(os.environ[name])
    return None


def started_by_launcher():
    """A rank's own children inherit its variables, so the parent must lack them."""
    names = [name for name in LAUNCHER_VARIABLES if name in os.environ]
    if not names:
        return False
    with open("/proc/%d/environ" % os.getppid(), "rb") as file:
        inherited = file.read()
    return any((name + "=").encode() not in inherited for name in names)


def joined_group():
    jax = getattr(sys.modules.get("jax._src.distributed"), "global_state", None)
    # PyTorch's hook stays in place after destroy_process_group().
    torch = getattr(sys.excepthook, "__name__", "") == "_distributed_excepthook"
    return os.getpid() == PID and (torch or getattr(jax, "client", None) is not None)


def describe(error):
    import traceback

    frames = traceback.extract_tb(error.__traceback__)[-5:]
    return {
        "summary": ("%s: %s" % (type(error).__name__, error)).rstrip(": \n")[:600],
        "frames": ["%s:%s in %s" % tuple(frame)[:3] for frame in frames],
    }


def report(error, launched):
    import json
    import traceback

    first, seen = error, set()
    while id(first) not in seen:
        seen.add(id(first))
        first = first.__cause__ or (not first.__suppress_context__ and first.__context__) or first
    get = os.environ.get
    retried = int(get("TORCHELASTIC_RESTART_COUNT", 0)) < int(get("TORCHELASTIC_MAX_RESTARTS", 0))
    is_rank = (launched and os.getpid() == PID) or joined_group()
    is_launcher = not is_rank and "torch.distributed.launcher.api" in sys.modules
    lines = traceback.format_exception(type(error), error, error.__traceback__)
    event = {
        "pid": os.getpid(),
        "rank": None if is_launcher else rank(),
        "fatal": is_rank and not retried,
        "first": describe(first),
        "last": describe(error),
        "traceback": "".join(lines)[-4000:],
    }
    if type(error).__name__ == "ChildFailedError":
        failures = sorted(error.failures.items(), key=lambda item: item[1].timestamp)
        event["children"] = [[number, each.exitcode] for number, each in failures]
    pipe = os.open(os.path.join(HERE, "exceptions"), os.O_WRONLY | os.O_NONBLOCK)
    try:
        os.write(pipe, ("\n" + json.dumps(event) + "\n").encode())
    finally:
        os.close(pipe)


def agent_is_stopping():
    return os.path.exists(os.path.join(HERE, "stopping"))


def spare_data_loaders():
    """torchrun sends SIGTERM to a rank's whole process group. That kills its data loader's
    workers, which makes the rank raise in the middle of its save. So the rank alone gets it."""
    killpg = os.killpg

    def to_rank_alone(group, number):
        try:
            alone = number == 15 and agent_is_stopping()
            names = os.listdir(os.path.join(HERE, "ranks")) if alone else []
            alone = any(name.startswith("%d-" % group) for name in names)
        except Exception:
            alone = False
        return (os.kill if alone else killpg)(group, number)

    os.killpg = to_rank_alone


def is_stopped_launcher(kind):
    """torchrun answers the agent's SIGTERM with a long traceback, which would bury the cause."""
    return kind.__name__ == "SignalException" and agent_is_stopping()


class FrameworkWatch:
    """Starts responder.py when a framework is imported. Other processes get no thread."""

    def __init__(self):
        import _thread
        import atexit

        # This is taken before gevent can replace it.
        self.start_thread = _thread.start_new_thread
        self.framework = self.responder = None
        os.register_at_fork(after_in_child=self.after_fork)
        # The handler that is registered first runs last.
        atexit.register(self.at_exit)
        sys.meta_path.insert(0, self)

    def find_spec(self, name, path=None, target=None):
        if name == "torch.distributed.launcher.api":
            spare_data_loaders()
        if name in FRAMEWORKS and self.framework not in sys.modules:
            try:
                # importlib.util.find_spec() also comes here, and imports nothing.
                if any(code.co_name == "_find_and_load" for code in callers()[:5]):
                    self.framework = name
                    self.respond()
            except Exception:
                pass

    def after_fork(self):
        """A child of multiprocessing may be a rank or save for one, unless it loads data."""
        try:
            files = [code.co_filename for code in callers()]
            loads_data = any("/torch/utils/data/" in file for file in files)
            if self.responder and files[1].endswith("/popen_fork.py") and not loads_data:
                self.respond()
        except Exception:
            pass

    def at_exit(self):
        try:
            self.responder.mark_nothing_to_save()
        except Exception:
            pass

    def respond(self):
        from _training_agent_hook.responder import Responder

        self.responder = Responder(self.framework, rank())
        self.start_thread(self.responder.run, ())


def callers():
    frame, codes = sys._getframe(1), []
    while frame:
        codes.append(frame.f_code)
        frame = frame.f_back
    return codes


def install():
    import faulthandler

    previous, launched = sys.excepthook, started_by_launcher()

    def excepthook(kind, error, trace):
        if is_stopped_launcher(kind):
            return
        try:
            if isinstance(error, Exception) and not hasattr(sys, "ps1"):
                report(error, launched)
        except Exception:
            pass
        previous(kind, error, trace)

    sys.excepthook = excepthook
    # The agent reads the file through /proc, so it needs no name and goes with the process.
    path = os.path.join(HERE, "stacks-%d-%s-%d" % (PID, rank(), launched))
    stacks = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    os.unlink(path)
    faulthandler.register(50, stacks, all_threads=False)
    FrameworkWatch()


def import_hidden_sitecustomize():
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != HERE]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if getattr(error, "name", __name__) != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)
        # This makes the hook a package, whose modules are the files beside it.
        this.__path__ = [HERE]
        sys.modules["_training_agent_hook"] = this


if __name__ == "sitecustomize":
    try:
        import_hidden_sitecustomize()
    finally:
        try:
            install()
        except Exception:
            pass
