"""Runs one case in one order, with the agent or under plain torchrun."""

import asyncio
import json
import re
import shlex
import shutil
import tempfile
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import (
    AbstractAsyncContextManager,
    AsyncExitStack,
    asynccontextmanager,
    closing,
    contextmanager,
    suppress,
)
from dataclasses import dataclass, field, fields, replace
from pathlib import Path

from tests.support.local_job import LocalJob
from tests.workloads.causes.case import Answer, Case, Score
from tests.workloads.causes.launchers import PROGRAMS, Order
from tests.workloads.harness import Call, injection_variables
from training_operator.sandbox.node.machine import Machine
from training_operator.testing import eventually

PATIENCE = 240
"""Seconds until the first step."""
VERDICT_SECONDS = 60
"""From the first step until a job counts as stuck."""
LATE_SECONDS = 1.0
PROGRESS = r"step \d+|loss"
PROJECT_STEP = 8
"""Every project has printed a loss by then."""

VARIABLES = {
    "OMP_NUM_THREADS": "1",
    "PYTHONDONTWRITEBYTECODE": "",
    # These let two NCCL ranks share one device, and shorten the watchdog's sleep to 4 s.
    "NCCL_SOCKET_IFNAME": "lo",
    "NCCL_IB_DISABLE": "1",
    "NCCL_P2P_DISABLE": "1",
    "NCCL_SHM_DISABLE": "1",
    "TORCH_NCCL_WAIT_TIMEOUT_DUMP_MILSEC": "1000",
}


@dataclass(frozen=True)
class Outcome:
    said: Answer
    score: Score
    status: dict = field(repr=False)
    log: str = field(repr=False)


async def run(case: Case, order: Order, directory: Path, *, agent: bool = True) -> Outcome:
    launcher, project = case.launcher, case.launcher.project
    code = shutil.copytree(project.directory if project else PROGRAMS, directory / "code")
    programs = [launcher.environment.install() / "bin"] if launcher.environment else []
    recovery = {"restartScope": "Job"} | ({"agent": case.agent} if agent else {})
    culprit, peer = (launcher.pod_of(n, order.pods) for n in (order.culprit, 1 - order.culprit))
    late = {culprit if order.last else peer: LATE_SECONDS} if culprit != peer else {}
    async with AsyncExitStack() as stack:
        variables = VARIABLES | {"CASE": json.dumps(case.settings(order))}
        if project:
            variables |= await stack.enter_async_context(_injecting(case, order))
        limited = stack.enter_context(_memory_limit(case.memory_limit)) if case.memory_limit else []
        job = LocalJob(
            launcher.framework(),
            launcher.manifest(
                order.pods, code, {"backoffLimit": case.retries, "recovery": recovery}
            ),
            Machine(directory / "node", programs, variables),
            late,
            wrap=lambda pod, command: [*limited, *command] if pod == culprit else command,
        )
        # Plain torchrun would wait for the framework's own time-out, which is half an hour.
        hang = 0 if agent else case.agent.get("hangTimeoutSeconds", 0)
        try:
            await _run_until_stuck(job, min(2 * hang or VERDICT_SECONDS, VERDICT_SECONDS))
        finally:
            log = "\n".join(f"[{pod}] {line}" for pod, line in job.log)
            (directory / "log").write_text(log)
    if agent:
        said = _status_says(job)
    else:
        said, case = _torchrun_says(job, case), replace(case, anywhere=True)
    return Outcome(said, case.judge(order, said), job.status, log)


async def check(case: Case, order: Order, directory: Path) -> Outcome:
    """Runs a case as a test, which fails unless all of the answer is right."""
    outcome = await run(case, order, directory)
    print(outcome.log)
    assert outcome.score.perfect, f"{outcome}\nThe right answer: {case.right_answer(order)}"
    return outcome


async def _run_until_stuck(job: LocalJob, seconds: float) -> None:
    def has_begun() -> bool:
        return running.done() or any(re.search(PROGRESS, line) for _, line in job.log)

    running = asyncio.create_task(job.run())
    try:
        await eventually(has_begun, timeout=PATIENCE)
        await asyncio.wait([running], timeout=seconds)
    finally:
        running.cancel()
        with suppress(asyncio.CancelledError):
            await running


def _status_says(job: LocalJob) -> Answer:
    failure = job.status.get("lastFailure") or {"message": job.status.get("handledException", "")}
    names = failure.keys() & {each.name for each in fields(Answer)}
    return Answer(job.verdict, **{name: failure[name] for name in names})


def _torchrun_says(job: LocalJob, case: Case) -> Answer:
    """Each pod's torchrun prints a summary of its own. The first one counts, with all its lines."""
    for at, (pod, line) in enumerate(job.log):
        if line.startswith("Root Cause"):
            summary = "\n".join(text for name, text in job.log[at:] if name == pod)
            return Answer(case.verdict, int(re.search(r"rank +: (\d+)", summary)[1]), summary)
    return Answer(job.verdict)


def _injecting(case: Case, order: Order) -> AbstractAsyncContextManager[dict[str, str]]:
    async def strike(call: Call) -> None:
        if case.fault == "unreadable_shard":
            call.raise_error("shard 17 is unreadable")
        else:
            await call.died()

    return injecting(case.launcher.project, order.culprit, PROJECT_STEP, strike)


@asynccontextmanager
async def injecting(project, rank: int, step: int, strike) -> AsyncIterator[dict[str, str]]:
    """Strikes a project from outside. Yields the variables that its pods need for that."""
    steps = Counter()

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer):
            if line := await reader.readline():
                asked = json.loads(line)
                steps[asked["rank"]] += asked["place"] == "step"
                call = Call(**asked, step=steps[asked["rank"]], _reader=reader, _writer=writer)
                if (call.rank, call.step) == (rank, step):
                    await strike(call)

    # The path of a socket must be short, and pytest's directories are not.
    with tempfile.TemporaryDirectory() as directory:
        socket = f"{directory}/harness"
        with closing(await asyncio.start_unix_server(answer, socket)):
            yield injection_variables(project, socket)


@contextmanager
def _memory_limit(size: int) -> Iterator[list[str]]:
    """Yields what starts a command in a cgroup of its own, which it sees as a container would.

    Under cgroup v2 the kubelet has the kernel kill a whole container, never one rank of it.
    """
    mount = Path("/sys/fs/cgroup/memory")
    own = re.search(r":memory:/(.*)", Path("/proc/self/cgroup").read_text())
    if not own:
        raise RuntimeError("a memory limit needs root, and the memory controller of cgroup v1")
    group = Path(tempfile.mkdtemp(prefix="causes-", dir=mount / own[1]))
    try:
        (group / "memory.limit_in_bytes").write_text(str(size))
        path = shlex.quote(str(group))
        enter = f'echo 0 > {path}/cgroup.procs && mount --bind {path} {mount} && exec "$@"'
        yield ["unshare", "--mount", "sh", "-c", enter, "sh"]
    finally:
        group.rmdir()
