"""A project of tests/workloads that trains without end, with one rank on each of two nodes.

Each rank asks the test for leave before a step, as in tests/workloads/harness.py. So the test
counts the steps, and sets their pace.
"""

import contextlib
import json
import operator
import re
import shutil
import socket
import socketserver
import struct
import tempfile
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import pytest
import yaml

from tests.e2e.installation import restarts
from tests.e2e.jobs import ROOT
from tests.e2e.timeline import Timeline
from tests.e2e.workers import FIRST
from tests.support.manager import PYTORCH_JOBS, pytorch_job
from tests.support.trainjobs import train_job
from tests.workloads import catalog
from tests.workloads.harness import injection_variables
from training_operator.kube.objects import Json, mapping_at
from training_operator.trainjob.api.common import TRAIN_JOBS

SECONDS_PER_STEP = 0.5
RUNTIME = "training_operator/trainjob/runtimes/torch.yaml"


@dataclass(frozen=True)
class Workload:
    project: catalog.Project
    kind: str
    victim: int
    """The rank whose node has the fault, unless that is the first node."""
    signalled: str
    """What a rank prints when it has had SIGTERM, and will save after the present step."""
    resumed: str
    """What rank 0 prints when it resumes, with the number of steps as a group."""
    arguments: tuple[str, ...] = ()
    config: dict[str, Json] = field(default_factory=dict)
    """By file, what is added to its section `training`."""


TRAINER = Workload(
    catalog.TRAINER,
    "TrainJob",
    victim=1,
    signalled="requesting checkpoint",
    resumed=r"Resuming from \S+checkpoint-(\d+)",
    config={
        "configs/tiny.yaml": {
            "max_steps": 10_000,
            "enable_jit_checkpoint": True,
            "log_level": "info",
            "log_level_replica": "info",
        }
    },
)
DDP = Workload(
    catalog.HYDRA_DDP,
    "PyTorchJob",
    victim=0,
    signalled="Got SIGTERM",
    resumed=r"Resuming after (\d+) steps",
    arguments=("epochs=999", "save_on_sigterm=true"),
)


def apart_from(labels: Json) -> Json:
    """The affinity of a pod that shares no node with a pod that has these labels."""
    term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": labels}}
    return {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


class _Steps(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True

    def __init__(self, path: Path):
        super().__init__(str(path), None)
        self.begun: Counter[int] = Counter()
        """By the PID that a rank has on this machine."""
        self.pids: dict[int, int] = {}
        """Each rank's latest process."""
        self.held: set[int] = set()
        self.hold_at: int | None = None
        self.go = threading.Event()

    def finish_request(self, request: socket.socket, _: object) -> None:
        credentials = request.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        pid = struct.unpack("3i", credentials)[0]
        with request.makefile() as lines:
            asked = json.loads(lines.readline() or "{}")
        if asked.get("place") == "step":
            self.pids[asked["rank"]] = pid
            self.begun[pid] += 1
            time.sleep(SECONDS_PER_STEP)
            if self.begun[pid] == self.hold_at:
                self.held.add(pid)
                self.go.wait()


class SpreadTraining:
    def __init__(
        self, jobs, workload: Workload, stack: contextlib.ExitStack, files: Path, name: str = "job"
    ):
        self.jobs, self.workload, self._name = jobs, workload, name
        self._directory = files / name
        self._copy_project()
        # The path of a socket must be short, and pytest's directories are not.
        self._socket = Path(stack.enter_context(tempfile.TemporaryDirectory()), "socket")
        self._steps = stack.enter_context(_Steps(self._socket))
        threading.Thread(target=self._steps.serve_forever, daemon=True).start()
        stack.callback(self._steps.shutdown)
        stack.callback(self._steps.go.set)

        def timeline(path: str, **selectors: str) -> Timeline:
            made = Timeline(jobs.cluster, path, **selectors)
            return stack.enter_context(contextlib.closing(made))

        self.labels = {"example.com/training": name}
        self._selector = f"example.com/training={name}"
        here = f"namespaces/{jobs.namespace}"
        resource = TRAIN_JOBS if workload.kind == "TrainJob" else PYTORCH_JOBS
        self.pod_states = timeline(f"/api/v1/{here}/pods", labelSelector=self._selector)
        self.job_states = timeline(
            f"/apis/{resource.api_version}/{here}/{resource.plural}",
            fieldSelector=f"metadata.name={name}",
        )
        self.name = f"{workload.kind.lower()}/{name}"
        stack.callback(jobs.kubectl, "delete", "pods", f"-l={self._selector}", "--now", "--wait=0")
        stack.callback(jobs.kubectl, "delete", self.name, "--ignore-not-found")

    async def start(self, job: Json) -> None:
        """Returns when it trains on the two nodes that have joined. The first node is spare."""
        self.jobs.cluster.kubectl("cordon", FIRST)
        try:
            self.jobs.apply([job], self.workload.project.environment)
            await self.trains()
        finally:
            self.jobs.cluster.kubectl("uncordon", FIRST)
        self.remember()

    def remember(self) -> None:
        """What is new or disturbed is judged against this moment."""
        self.first_pods, self.first_pids = self.pods(), dict(self._steps.pids)
        self.first_counts, self._since = self.counts, time.time()
        self._first_step, self._first_signals = self._resumed_from(), self._signals()

    @property
    def counts(self) -> tuple[int, int]:
        """The retries that it has spent, and its free restarts."""
        return self.status.get("restarts", 0), self.status.get("freeRestarts", 0)

    @property
    def status(self) -> Json:
        return mapping_at(self.job_states.latest, "status")

    def pods(self) -> list[Json]:
        """Those that run, in the order of their ranks."""
        running = self.jobs.get(
            "pods", f"-l={self._selector}", "--field-selector=status.phase=Running"
        )["items"]
        staying = [p for p in running if "deletionTimestamp" not in p["metadata"]]
        return sorted(staying, key=lambda pod: pod["metadata"]["name"])

    def steps_begun(self, pid: int) -> int:
        return self._steps.begun[pid]

    async def trains(self) -> None:
        """Waits until it takes steps, and its status says so."""
        await self._takes_steps(3)
        await self.jobs.until(
            lambda: mapping_at(self.status, "timeSpent").get("phase") == "running"
        )

    async def _takes_steps(self, steps: int) -> None:
        before, pids = self._steps.begun.copy(), self._steps.pids

        def trained():
            true = {c["type"] for c in self.status.get("conditions", ()) if c["status"] == "True"}
            if true & {"Failed", "Succeeded", "Complete"}:
                pytest.fail(f"the job has ended: {self.status}")
            taken = [self._steps.begun[pid] - before[pid] for pid in pids.values()]
            return len(taken) == 2 and min(taken) >= steps

        await self.jobs.until(trained)

    async def trains_anew(self) -> None:
        first = set(self.first_pids.values())
        await self.jobs.until(lambda: first.isdisjoint(self._steps.pids.values()))
        await self.trains()

    async def begins_a_long_step(self) -> None:
        """The step lasts until `saves_on_sigterm`.

        The Trainer's ranks do not agree on a step to stop at, so this keeps them from racing.
        """
        steps, pids = self._steps, self.first_pids.values()
        steps.go.clear()
        steps.hold_at = max(steps.begun[pid] for pid in pids) + 2
        await self.jobs.until(lambda: steps.held.issuperset(pids))

    async def saves_on_sigterm(self) -> None:
        await self.jobs.until(lambda: all(map(operator.gt, self._signals(), self._first_signals)))
        self._steps.hold_at = None
        self._steps.go.set()

    def steps_lost(self) -> int:
        """The steps that rank 0 had begun, and that its successor has to take again."""
        return self._first_step + self.steps_begun(self.first_pids[0]) - self._resumed_from()

    def _signals(self) -> list[int]:
        logs = (self.jobs.logs(pod["metadata"]["name"]) for pod in self.first_pods)
        return [log.count(self.workload.signalled) for log in logs]

    def _resumed_from(self) -> int:
        log = self.jobs.logs(self.pods()[0]["metadata"]["name"])
        return int([0, *re.findall(self.workload.resumed, log)][-1])

    def saved_at(self, before: float) -> float:
        """When the last file of a checkpoint was written, before this time."""
        saves = (self._directory / "output").glob(self.workload.project.checkpoints)
        times = (file.stat().st_mtime for save in saves for file in (save, *save.glob("*")))
        return max(each for each in times if each < before)

    def new_pod_at(self) -> float:
        first = {pod["metadata"]["uid"] for pod in self.first_pods}
        return self.pod_states.first(lambda p: p["metadata"]["uid"] not in first, self._since)

    def keeps_its_containers(self) -> bool:
        now, then = (
            [(pod["metadata"]["uid"], restarts(pod)) for pod in pods]
            for pods in (self.pods(), self.first_pods)
        )
        return now == then

    async def trains_undisturbed(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            await self._takes_steps(6)
            assert self.counts == self.first_counts, self.status
            assert self._steps.pids == self.first_pids
            assert self.keeps_its_containers()

    def manifest(self, recovery: Json | None = None) -> Json:
        """A TrainJob's refers to the runtime of `apply_runtime`."""
        workload, directory = self.workload, self._directory
        command = workload.project.command.format(output=directory / "output").split()
        command += workload.arguments
        settings = {"recovery": recovery} if recovery else {}
        if workload.kind == "TrainJob":
            trainer = {"numNodes": 2, "numProcPerNode": 1, "command": command}
            return train_job(self._name, self._name, trainer=trainer, **settings)
        job = pytorch_job(self.jobs.namespace, self._name)
        job["spec"] |= {"nprocPerNode": "1", "runPolicy": {"backoffLimit": 6} | settings}
        template = job["spec"]["pytorchReplicaSpecs"]["Master"]["template"]  # Both roles share it.
        self._fill_in(template)
        template["spec"]["containers"][0]["command"] = command
        return job

    def apply_runtime(self, release: Path = ROOT) -> None:
        """The job's own copy of the runtime for PyTorch that comes with a release."""
        runtime = yaml.safe_load((release / RUNTIME).read_text())
        runtime["kind"], runtime["metadata"]["name"] = "TrainingRuntime", self._name
        [node] = runtime["spec"]["template"]["spec"]["replicatedJobs"]
        self._fill_in(node["template"]["spec"]["template"])
        self.jobs.apply([runtime], self.workload.project.environment)

    def _copy_project(self) -> None:
        code = shutil.copytree(self.workload.project.directory, self._directory / "code")
        for name, settings in self.workload.config.items():
            config = yaml.safe_load((code / name).read_text())
            config["training"] |= settings
            (code / name).write_text(yaml.safe_dump(config))

    def _fill_in(self, template: Json) -> None:
        template["metadata"] = {"labels": self.labels}
        pod, directory = template["spec"], self._directory
        variables = injection_variables(self.workload.project, str(self._socket))
        pod["affinity"] = apart_from(self.labels)
        [container] = pod["containers"]
        container["workingDir"] = str(directory / "code")
        container["env"] = [{"name": name, "value": value} for name, value in variables.items()]
        paths = {
            "files": str(directory),
            "socket": str(self._socket.parent),
            "injected": variables["PYTHONPATH"],
        }
        for name, path in paths.items():
            pod.setdefault("volumes", []).append({"name": name, "hostPath": {"path": path}})
            container.setdefault("volumeMounts", []).append({"name": name, "mountPath": path})
