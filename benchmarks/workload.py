"""The job that every contender runs, and the objects that it amounts to."""

from datetime import UTC, datetime
from pathlib import Path

import msgspec

from training_operator.controller.dry_run import MemoryCaches
from training_operator.frameworks.pytorch import PyTorch
from training_operator.frameworks.translation.job_kind import FrameworkKind
from training_operator.kube.objects import Json
from training_operator.model.snapshot import Snapshot, StoredJob
from training_operator.sandbox import pod_status

NAMESPACE = "default"
KIND = FrameworkKind(PyTorch())
JOBS = KIND.resource

CONTAINER = {
    "name": "pytorch",
    "image": "registry.example.com/team/train:1.0",
    "command": ["torchrun", "train.py", "--epochs=10"],
    "env": [{"name": "DATA", "value": "/data"}, {"name": "NCCL_DEBUG", "value": "WARN"}],
    "resources": {"limits": {"cpu": "8", "memory": "64Gi", "nvidia.com/gpu": "1"}},
}


def job(name: str, replicas: int, **run_policy: str) -> Json:
    # No admission plugin fills in the service account here, and a pod's token needs one.
    template = {"spec": {"serviceAccountName": "default", "containers": [CONTAINER]}}
    counts = {"Master": 1, "Worker": replicas - 1}
    roles = {role: {"replicas": count, "template": template} for role, count in counts.items()}
    return {
        "apiVersion": JOBS.api_version,
        "kind": JOBS.kind,
        "metadata": {"namespace": NAMESPACE, "name": name},
        "spec": {"pytorchReplicaSpecs": roles, "runPolicy": run_policy},
    }


def write_patterns(path: Path) -> None:
    """The pods and Services of a small job, from which `bare` makes those of any other."""
    sample = job("name-of-job", 2)
    sample["metadata"]["uid"] = "uid-of-job"
    plan = KIND.plan(Snapshot(StoredJob.from_json(sample), datetime.now(UTC), MemoryCaches()))
    path.write_bytes(msgspec.json.encode([create.build() for create in plan.parallel_creates]))


def status_patch(pod: str, phase: str, container: Json = CONTAINER) -> Json:
    """What a kubelet would report."""
    ready = phase == "Running"
    done = pod_status.terminated({}, 0)
    ended = pod_status.terminated({}, 1) if phase == "Failed" else done
    status = {
        "phase": phase,
        "conditions": pod_status.conditions((), phase, initialized=True, ready=ready),
        "containerStatuses": [
            pod_status.container_status(container, pod_status.running() if ready else ended)
        ],
    }
    if "-worker-" in pod:
        init = {"name": "init-pytorch", "image": "alpine:3.24.3"}
        status["initContainerStatuses"] = [pod_status.container_status(init, done)]
    return {"status": status}
