"""Where each of a job's ranks stands now, taken by a command in each pod."""

import asyncio
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from training_operator.agent.pod_edit import SHOW_STACKS, SHOW_WORKER_STACKS, WORK_VARIABLE
from training_operator.agent.program.places import is_own
from training_operator.agent.protocol import Stack
from training_operator.client.errors import JobError
from training_operator.client.job import ClusterJob
from training_operator.client.pods import JobPod, none_running, selected_pods
from training_operator.kube.client import Client
from training_operator.kube.errors import Forbidden, KubeError, one_line

ANSWER_SECONDS = 10
"""How long a pod has to answer, from when it is asked."""
MAX_AT_ONCE = 64
"""Each pod that is being asked holds a connection to the API server."""
_BEFORE_PACKAGE = re.compile(r"^.*-packages/|^.*/lib(64)?/python[^/]*/")
_NO_AGENT = (
    "it has no agent, which recovery.agent adds to new pods, but not to the workers of Intel MPI "
    "or MPICH"
)
_NO_MPI_RANK = (
    "it runs no Python rank, or the job hides its ranks by replacing PYTHONPATH or Open MPI's "
    "launch agent"
)


class Frame(NamedTuple):
    place: str
    """Such as `train.py:26 in main`. A user's text: escape it before you show it."""
    is_library: bool


class Rank(NamedTuple):
    number: int | None
    """None in a framework whose processes have no rank."""
    replica: str


class StackGroup(NamedTuple):
    ranks: list[Rank]
    frames: tuple[Frame, ...]
    """Innermost last. There are none if the ranks gave no stack."""

    @property
    def own_frame(self) -> int:
        """The index of the innermost frame in the user's own code, or else of the innermost."""
        own = [index for index, frame in enumerate(self.frames) if not frame.is_library]
        return own[-1] if own else len(self.frames) - 1


class JobStacks(NamedTuple):
    groups: list[StackGroup]
    """The ranks that have equal stacks. The largest group is first."""
    problems: dict[str, list[str]]
    """Each reason for a lack of stacks, with the replicas that it holds for."""


async def stacks_of(client: Client, job: ClusterJob, replicas: Sequence[str] = ()) -> JobStacks:
    """Raises JobError if no pod runs, and Forbidden if the user may not exec."""
    pods = await selected_pods(client, job, replicas)
    running = [pod for pod in pods if pod.is_running]
    if not running:
        raise none_running(job, replicas)
    slots = asyncio.Semaphore(MAX_AT_ONCE)

    async def ask(pod: JobPod) -> list[Stack] | Exception:
        try:
            async with slots, asyncio.timeout(ANSWER_SECONDS):
                return await _ask(client, job, pod)
        except TimeoutError:
            return JobError(f"it did not answer within {ANSWER_SECONDS} s")
        except (JobError, KubeError) as error:
            return error

    groups: dict[tuple[Frame, ...], list[Rank]] = defaultdict(list)
    problems: dict[str, list[str]] = defaultdict(list)
    for pod, answer in zip(running, await asyncio.gather(*map(ask, running)), strict=True):
        if isinstance(answer, Forbidden):
            raise answer
        if isinstance(answer, Exception):
            problems[str(answer)].append(pod.replica)
        else:
            for stack in answer:
                groups[short_frames(stack.frames)].append(Rank(stack.rank, pod.replica))
    # A replica's failed pod may stay beside its replacement.
    asked = {pod.replica for pod in running}
    for replica in dict.fromkeys(pod.replica for pod in pods if pod.replica not in asked):
        problems["it is not running"].append(replica)
    found = [StackGroup(ranks, frames) for frames, ranks in groups.items()]
    found.sort(key=lambda group: (not group.frames, -len(group.ranks)))
    return JobStacks(found, dict(problems))


async def _ask(client: Client, job: ClusterJob, pod: JobPod) -> list[Stack]:
    if WORK_VARIABLE not in pod.variables and not pod.mpi_container:
        raise JobError(_NO_AGENT)
    command = ("python3", "-I", SHOW_WORKER_STACKS if pod.mpi_container else SHOW_STACKS)
    container = pod.mpi_container or pod.container
    async with client.exec(job.namespace, pod.name, container, command) as process:
        out, err = await process.communicate()
    if b"can't open file" in err:
        raise JobError("its agent is of release 0.2.0, which cannot do this; rerun the job")
    if process.exit_code:
        last_line = err.decode(errors="replace").strip().rpartition("\n")[2]
        raise JobError(one_line(last_line) or f"the command exited with {process.exit_code}")
    try:
        stacks = msgspec.json.decode(out, type=list[Stack])
    except msgspec.DecodeError as error:
        raise JobError(f"its answer cannot be read: {error}") from None
    if not stacks and pod.mpi_container:
        raise JobError(_NO_MPI_RANK)
    if not stacks:
        raise JobError("it runs no Python process that the agent can look into")
    return stacks


def short_frames(frames: Sequence[str]) -> tuple[Frame, ...]:
    """Libraries lose the path up to their package, and the user's files their common directory."""
    own = [each for each in frames if each.startswith("/") and is_own(each)]
    directories = [each.rpartition("/")[0] + "/" for each in own]
    common = os.path.commonpath(directories).rstrip("/") + "/" if own else ""
    return tuple(
        Frame(each.removeprefix(common), False)
        if is_own(each)
        else Frame(_BEFORE_PACKAGE.sub("", each), True)
        for each in frames
    )
