"""The line and the category that the agent reads from an error, raised or printed."""

import pytest

from tests.support.agent_job import SITE
from training_operator.agent.program import memory
from training_operator.agent.program.evidence import Evidence
from training_operator.agent.program.explain import explain
from training_operator.agent.program.tracebacks import Link
from training_operator.agent.program.transcript import PrintedErrors, Transcript

FRAMES = ["/work/train.py:26 in step", f"{SITE}/torch/nn/linear.py:125 in forward"]
GLOO = "RuntimeError: [gloo/transport/tcp/pair.cc:547] Connection closed by peer"
NCCL = "DistBackendError: NCCL error in: NCCLUtils.cpp:94, {}\nLast error:\n{}"
SHARD = "OSError: shard 17 is unreadable"
TRACEBACK = (
    'Traceback (most recent call last):{}\n  File "/work/data.py", line 9, in load\n    f()\n'
)
TRACEBACK += SHARD


def explained(*texts, rank=1):
    return explain([Link(text, FRAMES) for text in texts], rank, "/work")


@pytest.mark.parametrize(
    ("text", "certainty", "category"),
    [
        ("RuntimeError: mat1 and mat2 shapes cannot be multiplied", "Cause", "Program"),
        ("AcceleratorError: CUDA error: device-side assert triggered", "Cause", "Program"),
        ("OutOfMemoryError: CUDA out of memory. Tried to allocate 2 GiB", "Cause", "OutOfMemory"),
        ("RuntimeError: DefaultCPUAllocator: can't allocate memory", "Cause", "OutOfMemory"),
        ("MemoryError", "Cause", "OutOfMemory"),
        ("DistBackendError: CUDA error: uncorrectable ECC error encountered", "Cause", "Device"),
        ("AcceleratorError: CUDA error: unspecified launch failure", "Unknown", "Device"),
        ("DistNetworkError: The server socket has failed, name: EADDRINUSE", "Cause", "Network"),
        ("ConnectionResetError: [Errno 104] Connection reset by peer", "Cause", "Network"),
        ("OSError: [Errno 5] Input/output error", "Cause", "Node"),
        (
            "RuntimeError: DataLoader worker (pid 9) is killed by signal: Killed.",
            "Cause",
            "Unknown",
        ),
        ("HTTPError: HTTP Error 503: Service Unavailable", "Cause", "Network"),
        ("HTTPError: HTTP Error 404: Not Found", "Cause", "Program"),
        ("RuntimeError: basic_ios::clear: iostream error", "Cause", "Unknown"),
        (f"{GLOO}. Is there a distributed collective mismatch in your code?", "Echo", "Program"),
        (GLOO, "Echo", "Network"),
        ("JaxRuntimeError: NCCL operation failed: remote process exited", "Echo", "Network"),
    ],
)
def test_an_error_has_its_category(text, certainty, category):
    found = explained(text)
    assert (found.certainty, found.category) == (certainty, category)
    assert found.message == f"{text}\n  train.py:26 in step (linear.py:125 in forward)"


@pytest.mark.parametrize(
    ("texts", "certainty", "line"),
    [
        ([SHARD, "TypeError: expected str"], "Cause", SHARD),
        ([SHARD, GLOO], "Cause", SHARD),
        ([GLOO, "RuntimeError: step 3 failed"], "Echo", GLOO),
        (
            [f"OSError: Caught OSError in worker 0.\nOriginal {TRACEBACK.format('')}"],
            "Cause",
            SHARD,
        ),
        ([f"CheckpointException: ranks:[1]\n{TRACEBACK.format(' (RANK 1)')}"], "Cause", SHARD),
        ([f"CheckpointException: ranks:[0]\n{TRACEBACK.format(' (RANK 0)')}"], "Echo", SHARD),
        (
            ["ValueError: \nThe config lacks a model"],
            "Cause",
            "ValueError: The config lacks a model",
        ),
        (
            [NCCL.format("unhandled cuda error", "Cuda failure 2 'out of memory'")],
            "Cause",
            "DistBackendError: Cuda failure 2 'out of memory'",
        ),
    ],
)
def test_the_message_begins_with_the_words_that_explain(texts, certainty, line):
    found = explained(*texts)
    assert (found.certainty, found.message.partition("\n")[0]) == (certainty, line)


def test_a_failed_lookup_gives_way_to_the_error_that_it_was_turned_into():
    links = [Link("KeyError: 'gpt9'", FRAMES[:1]), Link("ValueError: no model gpt9", FRAMES)]
    assert explain(links, 0, "/work").message.startswith("ValueError: no model gpt9\n")


def tagged(prefix, text):
    return "".join(f"{prefix}{line}\n" for line in text.split("\n"))


PRINTED = TRACEBACK.format("")
ABORT = "MPI_ABORT was invoked on rank 1 in communicator MPI_COMM_WORLD\n"
SUMMARY = "Root Cause (first observed failure):\n[0]:\n  time : now\n  host : a\n"
SUMMARY += "  rank      : 3 (local_rank: 1)\n  exitcode  : {} (pid: 7)\n"


@pytest.mark.parametrize("size", [7, 10_000], ids=["in pieces", "at once"])
@pytest.mark.parametrize(
    ("code", "output", "expected"),
    [
        (1, tagged("[rank0]: ", PRINTED.replace(SHARD, GLOO)), ("Echo", 0, GLOO)),
        (1, "3/9 [00:01<" + tagged("[rank1]: ", PRINTED), ("Cause", 1, SHARD)),
        (0, tagged("[rank1]: ", PRINTED), ("Cause", 1, SHARD)),
        (1, tagged("[1,2]<stderr>:", PRINTED) + ABORT, ("Cause", 2, SHARD)),
        (1, tagged("[prterun-a-7@1,2]<stderr>: ", PRINTED), ("Cause", 2, SHARD)),
        (9, PRINTED.replace("\n", "\nstep 3 loss 1\n", 1) + f"\n{ABORT}", ("Cause", 1, SHARD)),
        (1, "  Process name: [[41150,1],2]\n", ("Cause", 2, "exited with code 1")),
        (1, "   Process name: [prterun-launcher-7@1,3]\n", ("Cause", 3, "exited with code 1")),
        (137, f"{PRINTED}\nnoticed that process rank 0 with", ("Cause", 0, "killed by SIGKILL")),
        (1, SUMMARY.format(-9), ("Cause", 3, "killed by SIGKILL")),
        (1, SUMMARY.format(-6), ("Unknown", None, "exited with code 1")),
        (134, "F0102 client.h:77] JAX distributed service detected\n", ("Echo", None, "JAX")),
        (137, "Connection closed by peer", ("Unknown", None, "killed by SIGKILL")),
    ],
)
def test_the_output_explains_an_exit_that_the_hook_did_not_see(size, code, output, expected):
    transcript = Transcript(printed := PrintedErrors())
    for start in range(0, len(output), size):
        transcript.feed(output[start : start + size].encode())
    evidence = Evidence(0, printed, oom_killed=lambda: False)
    evidence.add_exit(code, output)
    found = evidence.failure
    assert (found.certainty, found.rank, found.message[: len(expected[2])]) == expected


@pytest.mark.parametrize(("code", "oom_killed"), [(137, True), (1, False)])
def test_the_kernels_kill_for_memory_explains_only_a_sigkill(code, oom_killed):
    evidence = Evidence(0, PrintedErrors(), oom_killed=lambda: True)
    evidence.add_exit(code, "")
    assert evidence.failure.oom_killed == oom_killed


@pytest.mark.parametrize(
    ("groups", "file"),
    [
        ("0::/", "memory.events"),
        ("0::/kubepods/a", "kubepods/a/memory.events"),
        ("4:memory:/kubepods/a\n0::/", "memory/memory.oom_control"),
    ],
)
def test_kills_for_memory_are_read_from_either_version_of_cgroups(monkeypatch, groups, file):
    files = {
        "/proc/self/cgroup": groups,
        f"/sys/fs/cgroup/{file}": "oom_kill_disable 0\noom_kill 2",
    }

    def read(path):
        if (path := memory.os.path.normpath(path)) not in files:
            raise FileNotFoundError
        return files[path].encode()

    monkeypatch.setattr(memory, "read", read)
    assert memory.oom_kills() == 2


def test_a_cache_miss_does_not_hide_a_full_disk():
    full = "OSError: [Errno 28] No space left on device"
    found = explain([Link("KeyError: 'shard-7'", FRAMES[:1]), Link(full, FRAMES)], 1, "/work")
    assert (found.category, found.message.partition("\n")[0]) == ("Node", full)
