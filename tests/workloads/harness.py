"""Runs a project on two nodes in the sandbox, with `training-operator run`, and injects faults.

    outcome = await Trial(TRAINER, directory, [Kill()], agent=True).run()

Each rank asks for leave before every step and save (see `injected/`). So a fault strikes at an
exact place, however slow the machine is.
"""

import asyncio
import contextlib
import json
import os
import re
import shlex
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.running import RUN, write
from tests.workloads.catalog import STEPS, Project
from training_operator.kube.client import Client
from training_operator.kube.config import load_config
from training_operator.kube.errors import Unreachable

NODES = 2
RETRIES = 2
PATIENCE = 300
"""Seconds to wait for what should take a few."""

_JOB = "workload"
_JOBS = "/apis/trainer.kubeflow.org/v1alpha1/namespaces/default/trainjobs"
_PYTORCH_JOBS = "/apis/kubeflow.org/v1/namespaces/default/pytorchjobs"
_PODS = "/api/v1/namespaces/default/pods"


def injection_variables(project: Project, socket: str) -> dict[str, str]:
    """With these, the project's ranks ask for leave at `socket`."""
    places = {"step": project.step, "save": project.save}
    return {
        "PYTHONPATH": str(Path(__file__).with_name("injected")),
        "WORKLOAD_HARNESS": json.dumps({"socket": socket, "places": places}),
        "OMP_NUM_THREADS": "1",
        "HF_HUB_OFFLINE": "1",
        # Without a GPU, the Trainer would load checkpoints to "cpu:0", which torch refuses.
        "ACCELERATE_TORCH_DEVICE": "cpu",
    }


@dataclass
class Call:
    """A rank's entry into a watched function. The rank waits there until the harness lets go."""

    place: str
    rank: int
    pid: int
    step: int
    """How many steps this process has begun."""
    _reader: asyncio.StreamReader
    _writer: asyncio.StreamWriter

    def raise_error(self, message: str) -> None:
        self._writer.write(message.encode())

    async def died(self) -> None:
        """Returns when the rank has died, or a signal's handler has raised an exception in it."""
        await self._reader.read()


@dataclass(frozen=True)
class Fault:
    step: int = 25
    """Counted from the start of the process, which may have resumed."""
    rank: int = 1
    place = "step"
    retries = 1
    """The most that it may cost."""
    agent = {}
    """The settings that the agent needs to answer it."""
    variables = {}

    async def strike(self, trial: "Trial", call: Call) -> None:
        """The rank goes on when this returns."""
        raise NotImplementedError


@dataclass(frozen=True)
class Outcome:
    verdict: str
    """`Succeeded`, `Failed`, or `Stuck` if the harness gave up."""
    retries: int
    loss: float | None
    whole: list[str]
    torn: list[str]
    """The checkpoints at the end, by name."""
    resumed_from: int | None
    """The steps that the attempt which succeeded did not have to run."""
    seconds: int
    status: dict = field(repr=False)
    log: Path


class Trial:
    """One job, in a sandbox of its own. The faults strike in their order, each once."""

    def __init__(
        self, project: Project, directory: Path, faults: Sequence[Fault] = (), *, agent: bool
    ) -> None:
        self.project, self.agent = project, agent
        self.code = shutil.copytree(project.directory, directory / "code")
        self.output = directory / "output"
        self.status: dict = {}
        """The job's latest."""
        self.pids: dict[int, int] = {}
        """Each rank's latest process."""
        self.seconds_per_step: dict[int, float] = {}
        """Slows down the steps of these processes."""
        self._directory, self._log = directory, directory / "run.log"
        self._faults = list(faults)
        self._steps: Counter[int] = Counter()
        self._gave_up = False
        self._jobs, self._index_label = _JOBS, "batch.kubernetes.io/job-completion-index"
        self._tasks = asyncio.TaskGroup()
        self._client: Client | None = None

    async def run(self, *arguments: str) -> Outcome:
        """`arguments` are for `training-operator run`, in place of the project's TrainJob."""
        path = f"{self.project.environment.install() / 'bin'}{os.pathsep}{os.environ['PATH']}"
        arguments = arguments or (str(write(self._directory, self._manifest())),)
        started = time.monotonic()
        async with contextlib.AsyncExitStack() as self._stack, self._tasks:
            # The path of a socket must be short, and pytest's directories are not.
            socket = f"{self._stack.enter_context(tempfile.TemporaryDirectory())}/harness"
            server = await asyncio.start_unix_server(
                lambda *streams: self._tasks.create_task(self._answer(*streams)), socket
            )
            self._stack.callback(server.close)
            variables = injection_variables(self.project, socket)
            variables |= {k: v for fault in self._faults for k, v in fault.variables.items()}
            self._process = await asyncio.create_subprocess_exec(
                *RUN,
                *(f"--env={name}={value}" for name, value in variables.items()),
                *arguments,
                cwd=self.code,
                env=os.environ | {"PATH": path},
                stdout=self._stack.enter_context(self._log.open("wb")),
                stderr=asyncio.subprocess.STDOUT,
            )
            try:
                await self._process.wait()
            finally:
                if self._process.returncode is None:
                    self._process.terminate()
                    await self._process.wait()
        outcome = self._outcome(round(time.monotonic() - started))
        assert not self._faults, f"{self._faults} never struck: {outcome}"
        return outcome

    def without_settings(self) -> Path:
        """Writes the project's job with no word of recovery, as a PyTorchJob if it can be one."""
        job = self._manifest()
        del job["spec"]["recovery"], job["spec"]["backoffLimit"]
        if self.project.runtime == "torch-distributed":
            self._jobs, self._index_label = _PYTORCH_JOBS, "training.kubeflow.org/replica-index"
            main = {"name": "pytorch", "image": "x", "command": job["spec"]["trainer"]["command"]}
            workers = {"replicas": NODES, "template": {"spec": {"containers": [main]}}}
            spec = {"nprocPerNode": "1", "pytorchReplicaSpecs": {"Worker": workers}}
            job |= {"apiVersion": "kubeflow.org/v1", "kind": "PyTorchJob", "spec": spec}
        return write(self._directory, job)

    async def evict(self, rank: int) -> None:
        selector = {
            "labelSelector": f"{self._index_label}={rank}",
            "fieldSelector": "status.phase=Running",
        }
        (pod,) = json.loads(await self._client.request("GET", _PODS, params=selector))["items"]
        name = pod["metadata"]["name"]
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        await self._client.request("POST", f"{_PODS}/{name}/eviction", body=eviction)

    def give_up(self) -> None:
        self._gave_up = True
        self._process.terminate()

    def _manifest(self) -> dict:
        agent = {name: value for fault in self._faults for name, value in fault.agent.items()}
        command = [word.format(output=self.output) for word in shlex.split(self.project.command)]
        return {
            "apiVersion": "trainer.kubeflow.org/v1alpha1",
            "kind": "TrainJob",
            "metadata": {"name": _JOB},
            "spec": {
                "runtimeRef": {"name": self.project.runtime},
                "backoffLimit": RETRIES,
                "recovery": {"restartScope": "Job", "agent": agent | {"enabled": self.agent}},
                "trainer": {"numNodes": NODES, "command": command},
            },
        }

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer):
            if not (line := await reader.readline()):
                return  # The rank was killed as it asked.
            asked = json.loads(line)
            place, rank, pid = asked["place"], asked["rank"], asked["pid"]
            self.pids[rank] = pid
            self._steps[pid] += place == "step"
            if not self._client:
                self._connect()
            call = Call(place, rank, pid, self._steps[pid], reader, writer)
            due = self._faults[0] if self._faults else None
            if due and (due.place, due.rank, due.step) == (place, rank, call.step):
                await self._faults.pop(0).strike(self, call)
            elif place == "step":
                await asyncio.sleep(self.seconds_per_step.get(pid, 0))

    def _connect(self) -> None:
        kubeconfig = re.search(r"export KUBECONFIG=(\S+)", self._log.read_text(errors="replace"))[1]
        self._client = Client(load_config(Path(kubeconfig), environ={}))
        self._stack.push_async_exit(self._client)
        self._tasks.create_task(self._watch_status())

    async def _watch_status(self) -> None:
        params = {"watch": "true", "resourceVersion": "0"}
        with contextlib.suppress(Unreachable):  # The API server ends with `run`.
            async with self._client.stream(self._jobs, params=params, idle_timeout=None) as lines:
                async for line in lines:
                    event = json.loads(line)
                    assert event["type"] != "ERROR", event
                    self.status = event["object"].get("status", {})

    def _outcome(self, seconds: int) -> Outcome:
        succeeded = self._process.returncode == 0
        conditions = {each["type"] for each in self.status.get("conditions", ())}
        assert succeeded == bool(conditions & {"Complete", "Succeeded"}), (
            f"`run` and {self.status} disagree"
        )
        file, key = self.project.loss
        results = self.output / file
        checkpoints = sorted(self.output.glob(self.project.checkpoints))
        return Outcome(
            verdict="Succeeded" if succeeded else "Stuck" if self._gave_up else "Failed",
            retries=self.status.get("restarts", 0),
            loss=json.loads(results.read_bytes())[key] if results.exists() else None,
            whole=[path.name for path in checkpoints if self.project.is_whole(path)],
            torn=[path.name for path in checkpoints if not self.project.is_whole(path)],
            resumed_from=STEPS - self._steps[self.pids[0]] if succeeded else None,
            seconds=seconds,
            status=self.status,
            log=self._log,
        )
