"""The faults, each with the answer that follows from what was done to the job.

Many are small versions of what users of PyTorch, Transformers, Lightning, DeepSpeed and JAX have
reported in public.
"""

from functools import partial

from tests.workloads import catalog as projects
from tests.workloads.causes.case import CULPRIT, NOBODY, PEER, Case
from tests.workloads.causes.launchers import (
    ACCELERATE,
    DEEPSPEED,
    JAX,
    LIGHTNING,
    MOSTLY_ONE_POD,
    MPIRUN,
    NO_LAUNCHER,
    SPAWN,
    TORCHRUN,
    TWO_PODS,
    of_project,
)
from tests.workloads.causes.trial import PATIENCE, PROGRESS

SHARD = "shard 17 is unreadable"
FULL_DISK = "No space left on device"
ECC = "uncorrectable ECC error"
MEMORY, DEVICE = ("OutOfMemory",), ("Device",)
# A bug and a bad machine can both cause these, and nothing tells which it was.
UNEXPLAINED = ("Program", "Unknown")
STORAGE = ("Program", "Node", "Unknown")
NETWORK = ("Network", "Unknown")


def hang_after(seconds):
    return {
        "hangTimeoutSeconds": seconds,
        "firstProgressSeconds": PATIENCE,
        "progressPattern": PROGRESS,
    }


raises = partial(Case, name="raises", fault="unreadable_shard", line=SHARD)
killed = partial(Case, name="killed", fault="killed", line="SIGKILL", categories=("Unknown",))
segfault = partial(
    Case,
    name="segfault",
    fault="segfault",
    line="SIGSEGV|Segmentation fault",
    categories=UNEXPLAINED,
)
stuck = partial(
    Case,
    name="stuck",
    fault="read_from_dead_server",
    line="read_from_dead_server",
    categories=UNEXPLAINED,
    reason="Hang",
    anywhere=True,
    agent=hang_after(4),
)
harmless = partial(
    Case, name="helpers-fail", fault="failing_helpers", names=(NOBODY,), verdict="Succeeded"
)
ecc = partial(Case, line=ECC, categories=DEVICE, link="sockets", timeout=600)
# Every rank catches its exception and exits with 0, and that code stands.
caught = partial(raises, habit="loguru_catch", names=(CULPRIT, NOBODY), verdict="Succeeded")
over_nccl = {"link": "sockets", "timeout": 600}

_ERRORS = [
    raises(TORCHRUN),
    killed(TORCHRUN),
    segfault(TORCHRUN),
    Case(TORCHRUN, "exits-with-words", "exit_with_words", "the loss is not finite"),
    Case(
        TORCHRUN,
        "runs-out-of-memory",
        "leak",
        "OOMKilled|(?i:memory)",
        MEMORY,
        reason="OOMKilled",
        memory_limit=2**30,
    ),
    Case(
        TORCHRUN,
        "every-rank-lacks-a-module",
        "missing_module",
        "No module named 'flash_attn'",
        names=(CULPRIT, PEER, NOBODY),
        peer_fault="missing_module",
    ),
    Case(
        TORCHRUN,
        "runs-out-of-data",
        "out_of_data",
        r"rank {rank}\b.*(early|left|exited|finished|ended)",
        UNEXPLAINED,
        names=(CULPRIT, NOBODY),
        anywhere=True,
    ),
    Case(TORCHRUN, "loader-worker-raises", "worker_raises", SHARD),
    Case(
        TORCHRUN,
        "collective-save-fills-disk",
        "save_together_to_full_disk",
        FULL_DISK,
        STORAGE,
        peer_fault="save_together",
    ),
    Case(
        TORCHRUN,
        "network-is-cut",
        "cut_network",
        "(?i)connection|socket|pipe",
        NETWORK,
        names=(NOBODY,),
    ),
    raises(NO_LAUNCHER),
    Case(NO_LAUNCHER, "exits-with-code", "exit_with_code", r"\b75\b", UNEXPLAINED),
    Case(NO_LAUNCHER, "save-fills-disk", "full_disk", FULL_DISK, STORAGE),
    Case(NO_LAUNCHER, "handler-has-a-bug", "broken_handler", SHARD),
    Case(
        NO_LAUNCHER,
        "loader-lacks-shared-memory",
        "worker_out_of_shared_memory",
        "(?i)bus error",
        ("OutOfMemory", *UNEXPLAINED),
    ),
    Case(
        NO_LAUNCHER,
        "port-in-use",
        "port_in_use",
        "EADDRINUSE|(?i:address already in use)",
        ("Network", *UNEXPLAINED),
        only=TWO_PODS[1:],
    ),
    killed(NO_LAUNCHER, name="killed-after-peers-harmless-traceback", peer_fault="retried_upload"),
]
_HABITS = [
    raises(TORCHRUN, name="logs-and-exits", habit="logs_and_exits"),
    raises(TORCHRUN, name="logs-and-cleans-up", habit="logs_and_cleans_up"),
    raises(TORCHRUN, name="cleans-up-first", habit="cleans_up_first"),
    caught(TORCHRUN, name="loguru-catches"),
    caught(TORCHRUN, name="loguru-catches-at-the-end", at_end=True),
    raises(TORCHRUN.running("torchrun train.py 2>&1 | tee $TMPDIR/log"), name="behind-tee"),
    raises(
        TORCHRUN.running("export PYTHONPATH=$PWD/src; torchrun train.py; exit $?"),
        name="own-pythonpath",
    ),
    raises(TORCHRUN.running("torchrun --no-python python -Es train.py"), name="isolated-python"),
]
_HANGS = [
    stuck(TORCHRUN, name="stuck-beside-backward", ddp=True),
    stuck(TORCHRUN, name="stuck-until-gloo-times-out", agent={}, timeout=5),
    stuck(
        TORCHRUN,
        name="wedged-in-state-d",
        fault="wedge_in_driver",
        line=r"(?i)ranks? {rank}\b",
        categories=("Device", "Node", "Unknown"),
    ),
    stuck(TORCHRUN, name="all-stuck-alike", peer_fault="read_from_dead_server", names=(NOBODY,)),
    stuck(
        NO_LAUNCHER,
        name="stuck-in-collective-save",
        fault="save_together_to_dead_server",
        peer_fault="save_together",
        line="write_data|create_stream",
        categories=STORAGE,
        agent=hang_after(10),
    ),
    stuck(
        NO_LAUNCHER,
        name="stuck-with-the-gil",
        fault="deadlock_in_extension",
        line="deadlock_in_extension",
    ),
]
_NCCL = [
    stuck(TORCHRUN, name="nccl-peer-waits-in-item", **over_nccl),
    stuck(TORCHRUN, name="nccl-watchdog-times-out", agent={}, link="sockets", timeout=3),
    stuck(
        NO_LAUNCHER,
        name="nccl-old-watchdog-times-out",
        agent=hang_after(600),
        link="sockets",
        timeout=3,
        dump_seconds=0,
    ),
    Case(
        NO_LAUNCHER,
        "nccl-network-stalls",
        "stall_network",
        "(?i)time.?out|timed out|no progress",
        ("Device", *NETWORK),
        names=(NOBODY,),
        peer_fault="stall_network",
        link="sockets",
        timeout=3,
    ),
    killed(TORCHRUN, name="nccl-killed", **over_nccl),
    ecc(TORCHRUN, "nccl-ecc-in-watchdog", "ecc_in_watchdog"),
    ecc(NO_LAUNCHER, "nccl-ecc-in-main-thread", "ecc_in_main_thread"),
    ecc(
        TORCHRUN,
        "nccl-ecc-with-sigterm-handler",
        "ecc_in_watchdog",
        habit="handles_sigterm",
        link="nvlink",
        timeout=3,
        dump_seconds=0,
    ),
    ecc(
        NO_LAUNCHER,
        "nccl-ecc-fails-its-neighbour",
        "ecc_in_watchdog",
        peer_fault="launch_failure",
        link="nvlink",
    ),
    Case(
        TORCHRUN, "nccl-out-of-memory", "nccl_out_of_memory", "out of memory", MEMORY, **over_nccl
    ),
    Case(
        NO_LAUNCHER,
        "cuda-out-of-memory",
        "cuda_out_of_memory",
        "CUDA out of memory",
        MEMORY,
        **over_nccl,
    ),
    Case(
        NO_LAUNCHER,
        "cuda-assert",
        "device_side_assert",
        "device-side assert|srcIndex < srcSelectDimSize",
        **over_nccl,
    ),
    Case(
        NO_LAUNCHER, "cuda-illegal-access", "illegal_access", "illegal memory access", **over_nccl
    ),
]
_LAUNCHERS = [
    raises(SPAWN),
    killed(SPAWN),
    stuck(SPAWN.running("set -e; python train_spawn.py; echo Done")),
    Case(ACCELERATE, "out-of-memory", "cuda_out_of_memory", "CUDA out of memory", MEMORY),
    killed(ACCELERATE),
    Case(DEEPSPEED, "wrong-shape", "wrong_shape", "shapes cannot be multiplied"),
    killed(DEEPSPEED),
    raises(LIGHTNING),
    killed(LIGHTNING),
    raises(JAX),
    killed(JAX, habit="over_nccl"),
    stuck(JAX),
    Case(JAX, "out-of-memory", "huge_allocation", "RESOURCE_EXHAUSTED|Out of memory", MEMORY),
    raises(MPIRUN),
    raises(
        MPIRUN.running("set -e; mpirun --tag-output python train_mpi.py; echo Done"),
        name="tagged-abort",
        habit="logs_and_aborts",
    ),
    killed(MPIRUN, line="SIGKILL|signal 9"),
    segfault(MPIRUN),
]
_PROJECTS = [
    raises(of_project(projects.HYDRA_DDP)),
    # The function `ask` is where the injected module holds the rank.
    stuck(of_project(projects.HYDRA_DDP), line=r"\bin ask\b", agent=hang_after(8)),
    raises(of_project(projects.TRAINER)),
    raises(of_project(projects.LIGHTNING)),
    raises(of_project(projects.JAX)),
]
_HARMLESS = [
    harmless(TORCHRUN, peer_fault="failing_thread"),
    harmless(
        TORCHRUN.running(
            "python -c 'import torch; torch.cuda.init()' || echo No GPU; torchrun train.py"
        ),
        name="check-fails-first",
        fault="retried_upload",
        only=MOSTLY_ONE_POD[:1],
    ),
    # With a store that outlasts a try, gloo would connect to the addresses of the first.
    harmless(
        TORCHRUN.running(
            "TORCH_DISABLE_SHARE_RDZV_TCP_STORE=1 torchrun --standalone --max-restarts 1 train.py"
        ),
        name="retries-by-itself",
        fault="first_try_fails",
        only=MOSTLY_ONE_POD[:2],
    ),
    harmless(
        NO_LAUNCHER, name="healthy", fault="", agent=hang_after(4), only=TWO_PODS[:1], **over_nccl
    ),
    *(harmless(each, only=each.orders[:1]) for each in (SPAWN, ACCELERATE, DEEPSPEED, LIGHTNING)),
    *(harmless(each, only=each.orders[:1]) for each in (JAX, MPIRUN)),
]

CASES = [*_ERRORS, *_HABITS, *_HANGS, *_NCCL, *_LAUNCHERS, *_PROJECTS, *_HARMLESS]
# Every case's first order comes before any second one.
RUNS = {
    f"{case}-{case.orders[number]}": (case, case.orders[number])
    for number in range(max(len(case.orders) for case in CASES))
    for case in CASES
    if number < len(case.orders)
}
