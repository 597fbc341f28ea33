"""How NCCL and CUDA wait and fail, imitated over gloo.

The behaviour and the words follow PyTorch's ProcessGroupNCCL.cpp and public logs. They have not
been compared with a run on a GPU: tests/gpu is for that.
"""

import _thread
import atexit
import ctypes
import os
import time
from contextlib import suppress
from functools import partial
from types import SimpleNamespace

import torch
import torch.distributed as dist
from faults import CASE, fault

_LIBC = ctypes.CDLL(None)
_DUMP_KEY = "exception_dump"
_ADVICE = (
    "CUDA kernel errors might be asynchronously reported at some other API call, so the stacktrace"
    " below might be incorrect.\nFor debugging consider passing CUDA_LAUNCH_BLOCKING=1\n"
    "Compile with `TORCH_USE_CUDA_DSA` to enable device-side assertions.\n"
)
_ECC = f"CUDA error: uncorrectable ECC error encountered\n{_ADVICE}"
_REMOTE = (
    "NCCL error: remote process exited or there was a network error, NCCL version 2.30.4\n"
    "ncclRemoteError: A call failed possibly due to a network error or a remote process exiting"
    " prematurely.\nLast error:\nsocketProgress: Connection closed by remote peer trainer<41822>"
)
_FRAMES = "".join(
    f"frame #{number}: c10d::ProcessGroupNCCL::Watchdog::runLoop() + {0x56 * number:#x} "
    "(0x7f3a9c84ae36 in /opt/conda/lib/python3.12/site-packages/torch/lib/libtorch_cuda.so)\n"
    for number in range(18)
)


class Watchdog:
    """One rank's collectives. Real watchdogs are native threads, which `threading` never lists."""

    def __init__(self):
        self._rank, self._store = dist.get_rank(), dist.distributed_c10d._get_default_store()
        self._group = f"[PG ID 0 PG GUID 0(default_pg) Rank {self._rank}]"
        self._work, self._enqueued_at, self._sequence = None, 0, 0
        self.stalled = False
        """Whether the network carries nothing more."""
        # As on a device, the wait is in native code, where no signal handler of Python's runs.
        self._mutex = ctypes.create_string_buffer(64)
        self.synchronize = partial(_LIBC.pthread_mutex_lock, self._mutex)
        self.synchronize()
        _thread.start_new_thread(self._watch, ())
        _thread.start_new_thread(self._monitor, ())

    def all_reduce(self, tensor):
        """Returns at once. The caller waits in `.item()`, with no frame of torch's on its stack."""
        self._sequence, self._enqueued_at = self._sequence + 1, time.monotonic()
        self._work = dist.all_reduce(tensor, async_op=True)
        return SimpleNamespace(item=self.synchronize)

    def abort(self, error):
        text = f"{self._group} Process group watchdog thread terminated with exception: {error}\n"
        text += "Exception raised from run at ProcessGroupNCCL.cpp:2063 (most recent call first):\n"
        text += _FRAMES
        self._say(text)
        words = "terminate called after throwing an instance of 'c10::DistBackendError'"
        os.write(2, f"{words}\n  what():  {text}\n".encode())
        os.abort()

    def _watch(self):
        while True:
            time.sleep(0.02)
            if (work := self._work) is None:
                continue
            if work.is_completed() and not self.stalled:
                try:
                    work.wait()
                except RuntimeError:
                    # Over NVLink, nothing tells a rank that its peer has died.
                    if CASE.link != "nvlink":
                        self._fail(f"{self._group} found async exception: {_REMOTE}", _REMOTE)
                else:
                    self._work = None
                    _LIBC.pthread_mutex_unlock(self._mutex)
                    continue
            if (seconds := time.monotonic() - self._enqueued_at) > CASE.timeout:
                error = (
                    f"[Rank {self._rank}] Watchdog caught collective operation timeout: "
                    f"WorkNCCL(SeqNum={self._sequence}, OpType=ALLREDUCE, NumelIn=1, NumelOut=1, "
                    f"Timeout(ms)={CASE.timeout * 1000}) ran for {seconds * 1000:.0f} "
                    "milliseconds before timing out."
                )
                self._fail(error, error)

    def _fail(self, line, error):
        self._say(line)
        self._say(
            f"{self._group}  failure detected by watchdog at work sequence id: {self._sequence} PG "
            f"status: last enqueued work: {self._sequence}, "
            f"last completed work: {self._sequence - 1}"
        )
        with suppress(dist.DistError):
            self._store.set(_DUMP_KEY, str(self._rank))
        time.sleep(CASE.dump_seconds)
        self.abort(error)

    def _monitor(self):
        while True:
            time.sleep(1)
            try:
                if self._store.check([_DUMP_KEY]):
                    break
            except dist.DistError as error:
                self._say(
                    f'{self._group} Failed to check the "should dump" flag on TCPStore, (maybe '
                    f"TCPStore server has shut down too early), with error: {error}",
                    "W",
                )
        if self._work is None:
            words = "Observed flight recorder dump signal from another rank via TCPStore."
            self._say(f"{self._group} {words}")

    def _say(self, text, level="E"):
        stamp = time.strftime("%m%d %H:%M:%S.000000000").lstrip("0")
        os.write(
            2, f"[rank{self._rank}]:[{level}{stamp} ProcessGroupNCCL.cpp:685] {text}\n".encode()
        )


watchdog = None


def start():
    global watchdog
    watchdog = Watchdog()
    return watchdog.all_reduce


def _watchdog_finds(error):
    _thread.start_new_thread(watchdog.abort, (error,))
    watchdog.synchronize()


def _main_thread_finds(error):
    atexit.register(watchdog.abort, error)
    raise torch.AcceleratorError(error)


@fault
def ecc_in_watchdog():
    _watchdog_finds(_ECC)


@fault
def ecc_in_main_thread():
    _main_thread_finds(_ECC)


@fault
def launch_failure():
    """What a neighbour on NVLink may see of another GPU's fault."""
    time.sleep(0.05)
    _main_thread_finds(f"CUDA error: unspecified launch failure\n{_ADVICE}")


@fault
def illegal_access():
    _watchdog_finds(f"CUDA error: an illegal memory access was encountered\n{_ADVICE}")


@fault
def device_side_assert():
    for thread in range(32):
        where = f"Indexing.cu:1553: indexSelectLargeIndex: block: [4,0,0], thread: [{thread},0,0]"
        os.write(2, f"{where} Assertion `srcIndex < srcSelectDimSize` failed.\n".encode())
    _main_thread_finds(f"CUDA error: device-side assert triggered\n{_ADVICE}")


@fault
def cuda_out_of_memory():
    raise torch.OutOfMemoryError(
        "CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total capacity of 79.19 GiB "
        "of which 1.06 GiB is free."
    )


@fault
def nccl_out_of_memory():
    raise dist.DistBackendError(
        "NCCL error in: NCCLUtils.cpp:94, unhandled cuda error (run with NCCL_DEBUG=INFO for "
        "details), NCCL version 2.30.4\nncclUnhandledCudaError: Call to CUDA function failed.\n"
        "Last error:\nCuda failure 2 'out of memory'"
    )


@fault
def stall_network():
    watchdog.stalled = True
