"""Applying manifests in a test's namespace and following what they do."""

import asyncio
import json
import re
from pathlib import Path

import pytest
import yaml

from tests.e2e.cluster import Cluster
from tests.e2e.environments import PYTORCH, Environment
from tests.e2e.manager import ManagerProcess
from training_operator.kube.objects import Json
from training_operator.testing.waiting import eventually

ROOT = Path(__file__).parents[2]
PATIENCE = 600  # seconds: a cluster may first have to pull an image of several gigabytes
POLL_INTERVAL = 0.5  # seconds: each poll starts a kubectl, which competes with the pods
LEARNED = "rank {} of {} learned from every replica"  # what every example prints last


def example(path: str) -> list[Json]:
    return list(yaml.safe_load_all((ROOT / "examples" / path).read_text()))


class Jobs:
    """A job is named as kubectl names it, such as `pytorchjob.kubeflow.org/train`."""

    def __init__(self, cluster: Cluster, namespace: str, manager: ManagerProcess | None):
        self.cluster = cluster
        self.namespace = namespace
        self._manager = manager
        self._applied: list[str] = []

    def kubectl(self, *args: object, input: str | None = None, check: bool = True) -> str:
        return self.cluster.kubectl(
            f"--namespace={self.namespace}", *args, input=input, check=check
        )

    def get(self, *args: object) -> Json:
        return self.cluster.get(f"--namespace={self.namespace}", *args)

    def apply(self, documents: list[Json], environment: Environment | None = None) -> str:
        """Applies the documents, whose images hold `environment`. Returns the name of the last."""
        if environment:
            for document in documents:
                self.cluster.adapt(document, environment)
        manifest = yaml.safe_dump_all(documents)
        names = self.kubectl("apply", "--output=name", "--filename=-", input=manifest).split()
        self._applied.append(names[-1])
        return names[-1]

    def add_workspace(self) -> None:
        """The claim on which `run` keeps the files of jobs."""
        spec = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
        head = {"apiVersion": "v1", "kind": "PersistentVolumeClaim"}
        self.apply([head | {"metadata": {"name": "training-workspace"}, "spec": spec}], PYTORCH)

    def evict(self, pod: str) -> None:
        """As `kubectl drain` does."""
        path = f"/api/v1/namespaces/{self.namespace}/pods/{pod}/eviction"
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
        self.kubectl("create", f"--raw={path}", "--filename=-", input=json.dumps(eviction))

    def logs(self, pod: str) -> str:
        return self.kubectl("logs", pod)

    def logs_of_succeeded_pods(self, name_has: str = "") -> str:
        pods = self.get("pods", "--field-selector=status.phase=Succeeded")["items"]
        metas = (pod["metadata"] for pod in pods)
        # An MPI worker that is being deleted exits with 0 too, and is gone a moment later.
        names = (meta["name"] for meta in metas if "deletionTimestamp" not in meta)
        return "".join(self.logs(name) for name in names if name_has in name)

    async def reaches(self, job: str, condition: str = "Succeeded") -> Json:
        """The job, once the condition is true. Fails at once if the job fails instead."""

        def reached():
            found = self.get(job)
            conditions = found.get("status", {}).get("conditions", [])
            true = {each["type"]: each for each in conditions if each["status"] == "True"}
            if "Failed" in true and condition != "Failed":
                pytest.fail(f"{job} failed: {true['Failed'].get('message')}")
            assert condition in true, f"{job} is not {condition}: {conditions}"
            return found

        return await self.until(reached)

    async def prints(self, pod: str, pattern: str) -> re.Match[str]:
        """The first match in a pod's log, once there is one. Fails at once if the pod ends."""

        def printed():
            phase = self.get("pod", pod)["status"]["phase"]  # before the log, which is then whole
            match = re.search(pattern, self.logs(pod))
            if not match and phase in ("Succeeded", "Failed"):
                pytest.fail(f"{pod} ended without printing {pattern!r}")
            assert match, f"{pod} has not printed {pattern!r}"
            return match

        return await self.until(printed)

    async def until(self, check):
        """As `eventually`, but patient, and fails at once if the operator exits."""

        async def paced():
            await asyncio.sleep(POLL_INTERVAL)
            if self._manager and self._manager.crashed:
                pytest.fail("the operator has exited")
            return check()

        return await eventually(paced, timeout=PATIENCE)

    def describe(self) -> str:
        """What someone looking into a failure would ask for first."""
        parts = [self.kubectl("get", "pods,events")]
        parts += [
            f"--- {job}\n{yaml.safe_dump(self.get(job).get('status'))}" for job in self._applied
        ]
        for pod in self.kubectl("get", "pods", "--output=name").split():
            for options in (["--previous"], ["--all-containers", "--ignore-errors"]):
                if log := self.kubectl("logs", "--tail=40", pod, *options, check=False):
                    parts.append(f"--- {pod} {options[0]}\n{log}")
        if self._manager:
            parts.append(f"--- operator\n{self._manager.log.read_text()[-8000:]}")
        return "\n".join(parts)
