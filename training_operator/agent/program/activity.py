"""Tells from the stacks of a process whether killing it could tear a checkpoint.

It runs inside the process, as a part of the hook. What it does not recognize may be a save.
"""

from __future__ import annotations

import dis
import gc
import os
import re
import signal
import sys
import threading
from functools import lru_cache
from types import CodeType, FrameType

SAVING, UNKNOWN, STOPPABLE, LAUNCHER = "saving", "unknown", "stoppable", "launcher"

# These patterns are searched for in "FILE:FUNCTION". They are compiled when they are first used.
_DISTRIBUTED_CHECKPOINT = r"/torch/distributed/checkpoint/"
_WRITES = (
    r":_*(async_)?(save(?!_for_|d_)|dump|write|upload|export|serialize|persist|reduce(_ex)?__)\w*$"
    rf"|/shutil\.py:|{_DISTRIBUTED_CHECKPOINT}"
)
# Inside a step, such names mean activation checkpointing. Trainer evaluates in a function called
# _maybe_log_save_evaluate.
_NAMED_AFTER_SAVING = r":(?!\w*(train|eval|load|restore|resume))\w*(save|checkpoint|ckpt)\w*$"
_COLLECTIVE = (
    r"/torch/distributed/(distributed_c10d|rendezvous)\.py:|/jax/_src/distributed\.py:"
    r"|/horovod/\w+/mpi_ops\.py:"
)
_STEP = (
    r"/torch/(nn/parallel|autograd|amp|utils/data|_dynamo|_inductor|distributed/fsdp)/"
    r"|/torch/nn/modules/module\.py:_call_impl|/torch/optim/.*:(step|wrapper)$"
    r"|/torch/utils/checkpoint\.py:|/torch/_tensor\.py:(backward|__format__|__repr__)"
    r"|/torch/cuda/.*:synchronize|/torch/distributed/distributed_c10d\.py:"
    r"|/jax/(_src|experimental)/|:train(ing)?_step$"
)
_LAUNCHER = (
    r"/torch/distributed/launcher/api\.py:launch_agent|/torch/multiprocessing/spawn\.py:join"
    r"|/accelerate/commands/launch\.py:\w+_launcher|/deepspeed/launcher/"
    r"|/multiprocessing/process\.py:join"
)
_BLOCKS = r"/(threading|selectors)\.py:|/multiprocessing/(connection|synchronize)\.py:"
_WAITS_FOR_WORK = (
    r"/(queue|multiprocessing/queues)\.py:(get|put)$|/concurrent/futures/thread\.py:_worker"
    r"|/concurrent/futures/process\.py:wait_result_broken_or_wakeup|:serve_forever$"
)
_SHUTS_DOWN = r"/threading\.py:_shutdown"
_IMPORT = "<frozen importlib._bootstrap"
_STANDARD_LIBRARY = os.path.dirname(os.__file__)
# Under NCCL, a rank waits for its peers in the first call that needs a result from the device.
_WAITS_FOR_DEVICE = {"item", "tolist", "cpu", "cuda", "to", "synchronize", "block_until_ready"}
_JITTED_TYPES = {"PjitFunction", "PmapFunction", "CompiledFunction"}


def activity() -> str:
    """What this process does. The calling thread is left out."""
    found = _main_activity(main_stack())
    return SAVING if found != LAUNCHER and _any_thread_saves() else found


def lingers() -> bool:
    """Whether the process has ended, but for threads that have nothing to save."""
    return _any(_SHUTS_DOWN, _places(main_stack())) and not _any_thread_saves()


def main_stack() -> list[FrameType]:
    return _stack(_current_frames().get(threading.main_thread().ident or 0))


def waits_in_collective(stack: list[FrameType]) -> bool:
    return _any(_COLLECTIVE, _places(stack)[-1:])


def _current_frames() -> dict[int, FrameType]:
    """Before Python 3.11.9, a garbage collection during this call can deadlock the process."""
    if not ((3, 11) <= sys.version_info < (3, 11, 9) and gc.isenabled()):
        return sys._current_frames()
    gc.disable()
    try:
        return sys._current_frames()
    finally:
        gc.enable()


def _any_thread_saves() -> bool:
    frames = _current_frames()
    for ident in (threading.get_ident(), threading.main_thread().ident or 0):
        frames.pop(ident, None)
    daemons = {thread.ident: thread.daemon for thread in threading.enumerate()}
    return any(
        _saves_in_background(_stack(frame), daemons.get(ident, True))
        for ident, frame in frames.items()
    )


def _main_activity(stack: list[FrameType]) -> str:
    outside = _outside_import(stack)
    importing, places = len(outside) < len(stack), _places(outside)
    # A rank that has failed still has its traceback to print.
    if _any(r"excepthook$", places):
        return UNKNOWN
    if _any(_COLLECTIVE, places[-1:]) and not _any(_DISTRIBUTED_CHECKPOINT, places):
        return STOPPABLE
    step = next((n for n, place in enumerate(places) if re.search(_STEP, place)), len(places))
    if _any(_WRITES, places) or _any(_NAMED_AFTER_SAVING, places[:step]):
        return SAVING
    if _any(_LAUNCHER, places):
        return LAUNCHER
    if _handles_signal(stack):
        return SAVING
    # Python sets sys.last_value after an uncaught exception.
    ended = not stack or _any(_SHUTS_DOWN, places) or hasattr(sys, "last_value")
    if ended or importing or step < len(places) or _waits_for_work(places):
        return STOPPABLE
    return STOPPABLE if waits_for_device(stack[-1]) else UNKNOWN


def _saves_in_background(stack: list[FrameType], daemon: bool) -> bool:
    places = _places(stack)
    if _waits_for_work(places):
        return False
    if _any(_WRITES, places) or _any(_NAMED_AFTER_SAVING, places):
        return True
    # Python lets a thread that is no daemon finish, so it would survive a crash without the agent.
    return not (daemon or _any(r"/threading\.py:wait$", places[-1:]) or _only_sleeps(stack))


def _only_sleeps(stack: list[FrameType]) -> bool:
    """Whether the thread sleeps, and none of its functions goes on to write anything."""
    names = [f":{name}" for frame in stack for name in frame.f_code.co_names]
    writes = _any(rf"{_WRITES}|{_NAMED_AFTER_SAVING}|:(open|rename|replace|move|copy\w*)$", names)
    sleeps = stack and "sleep" in names_in_line(stack[-1].f_code, stack[-1].f_lineno)
    return bool(sleeps) and not writes


def _stack(frame: FrameType | None) -> list[FrameType]:
    """Outermost first. The frames that a forked process has from its parent are left out."""
    stack = []
    while frame and frame.f_code.co_name != "_bootstrap":
        if not frame.f_code.co_filename.endswith("/hook/intercept.py"):
            stack.append(frame)
        frame = frame.f_back
    return stack[::-1]


def _places(stack: list[FrameType]) -> list[str]:
    return [f"{frame.f_code.co_filename}:{frame.f_code.co_name}" for frame in stack]


def _any(pattern: str, places: list[str]) -> bool:
    return any(map(re.compile(pattern).search, places))


def _outside_import(stack: list[FrameType]) -> list[FrameType]:
    """Leaves out the import of a library. A module of the user's own may train as it loads."""
    end = len(stack)
    for depth in reversed(range(len(stack))):
        file = stack[depth].f_code.co_filename
        if file.startswith(_IMPORT):
            end = depth
        elif "-packages/" not in file and not file.startswith(("<", _STANDARD_LIBRARY)):
            break
    return stack[:end]


def _waits_for_work(places: list[str]) -> bool:
    return _any(_WAITS_FOR_WORK, [each for each in places if not re.search(_BLOCKS, each)][-1:])


def _handles_signal(stack: list[FrameType]) -> bool:
    """A handler runs on top of the step that the signal interrupted, and often saves."""
    handlers = map(signal.getsignal, (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1))
    codes = [getattr(getattr(each, "func", each), "__code__", None) for each in handlers]
    return any(frame.f_code is code for frame in stack for code in codes)


def waits_for_device(frame: FrameType) -> bool:
    """Tensors' methods and jitted functions have no frames, so the calling line must tell."""
    names = names_in_line(frame.f_code, frame.f_lineno)
    if _any(_WRITES, [f":{name}" for name in names]):
        return False
    if _WAITS_FOR_DEVICE.intersection(names):
        return True
    # Reading a function's variables keeps their tensors alive, so only JAX's are read.
    variables = {**frame.f_globals, **(frame.f_locals if "jax" in sys.modules else {})}
    value = None
    for name in names:
        attributes = getattr(value, "__dict__", {})
        value = attributes[name] if name in attributes else variables.get(name)
        if type(value).__name__ in _JITTED_TYPES:
            return True
    return False


@lru_cache(maxsize=256)
def names_in_line(code: CodeType, wanted: int) -> list[str]:
    starts, line = dict(dis.findlinestarts(code)), None
    names: list[str] = []
    for instruction in dis.get_instructions(code):
        line = starts.get(instruction.offset, line)
        if line == wanted and re.match(r"LOAD_(?!CONST)", instruction.opname):
            # From Python 3.13, one instruction may load two variables.
            loaded = instruction.argval
            names += map(str, loaded if isinstance(loaded, tuple) else [loaded])
    return names
