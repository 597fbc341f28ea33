"""Real training that waits halfway, while a test does something to the installed operator."""

from pathlib import Path

import pytest

from tests.e2e import environments
from tests.e2e.installation import restarts
from tests.e2e.jobs import LEARNED, PATIENCE
from tests.support.manager import pytorch_job
from tests.support.trainjobs import train_job
from training_operator.testing.waiting import eventually
from training_operator.trainjob.runtimes import shipped_runtimes

SCRIPT = (Path(__file__).parent / "programs/gated_training.py").read_text()
TORCHRUN = ["torchrun", "--no-python", "python", "-c", SCRIPT]


class Training:
    """A PyTorchJob and a TrainJob, each of two ranks."""

    FIRST_RANKS = ("classic-master-0", "modern-node-0-0")

    def __init__(self, jobs):
        self._jobs = jobs

    async def start(self):
        jobs = self._jobs
        classic = pytorch_job(jobs.namespace, "classic")
        classic["spec"]["nprocPerNode"] = "1"
        for role in classic["spec"]["pytorchReplicaSpecs"].values():
            role["template"]["spec"]["containers"][0]["command"] = TORCHRUN
        self._classic = jobs.apply([classic], environments.PYTORCH)
        torch = [r for r in shipped_runtimes() if r["metadata"]["name"] == "torch-distributed"]
        jobs.apply(torch, environments.PYTORCH)
        modern = train_job("modern", trainer={"numNodes": 2, "command": TORCHRUN})
        modern["spec"]["runtimeRef"] = {"name": "torch-distributed"}
        self._modern = jobs.apply([modern])

        await eventually(lambda: len(self._pods()) == 4, timeout=PATIENCE)
        self._started = self._pods()
        for pod in self._first_ranks():
            await jobs.prints(pod, "halfway")
        await jobs.reaches(self._classic, "Running")
        assert self._progress() == 50

    async def finish_unharmed(self):
        jobs = self._jobs
        for pod in self._first_ranks():
            jobs.kubectl("exec", pod, "--", "touch", "/tmp/go")
        await jobs.reaches(self._classic, "Succeeded")
        await jobs.reaches(self._modern, "Complete")

        assert self._pods() == self._started
        assert {restarts for _, restarts in self._started.values()} == {0}
        assert self._progress() == 100
        logs = "".join(jobs.logs(pod) for pod in self._started)
        assert [logs.count(LEARNED.format(rank, 2)) for rank in (0, 1)] == [2, 2]

    def _pods(self):
        return {
            pod["metadata"]["name"]: (pod["metadata"]["uid"], restarts(pod))
            for pod in self._jobs.get("pods")["items"]
        }

    def _first_ranks(self):
        return [name for name in self._started if name.startswith(self.FIRST_RANKS)]

    def _progress(self):
        return self._jobs.get(self._modern)["status"]["trainerStatus"]["progressPercentage"]


async def refuses_an_invalid_job(jobs):
    def refusal():
        with pytest.raises(AssertionError, match=r"validator\.pytorchjob.*denied the request"):
            jobs.apply([pytorch_job(jobs.namespace, container="misspelt")])
        return True

    await eventually(refusal)
