"""What the watch of a large cluster's Nodes costs the manager."""

import hashlib

from benchmarks import workload
from benchmarks.cluster import side_by_side, until
from benchmarks.trial import Figures, Trial
from training_operator.kube.objects import Json, Object
from training_operator.kube.resources import NODES, PODS
from training_operator.sandbox import pod_status

NODE_COUNT, JOBS, REPLICAS = 5000, 10, 8
# A kubelet lists at most so many images.
IMAGES = 50
_SYNCS = "controller_runtime_reconcile_total"
_CONDITIONS = (
    *("MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable"),
    *("KernelDeadlock", "ReadonlyFilesystem", "FrequentKubeletRestart"),
    *("GpuMemWatch", "GpuNvlinkWatch", "GpuPcieWatch", "SysLogsXIDError"),
)


async def many_nodes(trial: Trial) -> Figures:
    """Jobs run on some of the Nodes, and then every Node reports its status once."""
    cluster, client = trial.cluster, trial.cluster.client
    names = [f"ip-10-0-{n // 250}-{n % 250}.compute.internal" for n in range(NODE_COUNT)]
    names = names[: trial.scaled(NODE_COUNT)]
    async with trial.contender():
        await cluster.create(
            workload.JOBS, (workload.job(f"job-{n}", REPLICAS) for n in range(JOBS))
        )
        await until(lambda: cluster.children == 2 * JOBS * REPLICAS)
        for pod, name in zip(await client.list(PODS, workload.NAMESPACE), names, strict=False):
            await pod_status.bind(client, pod, name)
        await cluster.report("Running")
        await cluster.all_jobs_are("Running")
    async with trial.contender() as running:
        without = running.memory

    async def heartbeat(name: str) -> None:
        patch = {"status": {"conditions": _conditions("2030-01-01T00:05:00Z")}}
        await client.patch(NODES, "", name, patch, subresource="status", into=Object)

    await cluster.create(NODES, map(_node, names))
    size = len(await client.request("GET", NODES.path("", names[0])))
    async with trial.contender() as running:
        if (cached := running.metric("training_operator_informer_objects", '"nodes"')) != len(
            names
        ):
            raise RuntimeError(f"the manager has {cached:g} of {len(names)} Nodes")
        if not running.metric(_SYNCS):
            raise RuntimeError(f"the manager has no metric {_SYNCS}")
        syncs, cpu = running.metric(_SYNCS), running.cpu
        await side_by_side(names, heartbeat, 8)
        await running.quiet()
        return {
            "memory": running.memory[0] - without[0],
            "peak": running.memory[1] - without[1],
            "syncs": running.metric(_SYNCS) - syncs,
            "heartbeat cpu": (running.cpu - cpu) / len(names),
            "node bytes": size,
        }


def _conditions(heartbeat: str) -> list[Json]:
    statuses = dict.fromkeys(_CONDITIONS, "False") | {"Ready": "True"}
    return [
        {
            "type": type,
            "status": status,
            "reason": f"{type}IsHealthy",
            "message": f"the check of {type} has found no problem on this node",
            "lastHeartbeatTime": heartbeat,
            "lastTransitionTime": "2030-01-01T00:00:00Z",
        }
        for type, status in statuses.items()
    ]


def _node(name: str) -> Json:
    """A GPU node of a cloud. The API server adds its managedFields."""
    labels = {f"feature.node.kubernetes.io/cpu-cpuid.FLAG{n}": "true" for n in range(40)}
    labels |= {"kubernetes.io/hostname": name, "karpenter.sh/nodepool": "gpu"}
    resources = {"cpu": "192", "memory": "2048Gi", "pods": "110", "nvidia.com/gpu": "8"}
    images = (f"registry.example.com/team/image-{number}" for number in range(IMAGES))
    return {
        "metadata": {"name": name, "labels": labels},
        "spec": {
            "providerID": f"cloud:///zone-a/{name}",
            "taints": [{"key": "nvidia.com/gpu", "value": "true", "effect": "NoSchedule"}],
        },
        "status": {
            "capacity": resources,
            "allocatable": resources,
            "addresses": [{"type": "Hostname", "address": name}],
            "conditions": _conditions("2030-01-01T00:00:00Z"),
            "images": [
                {
                    "names": [f"{image}@sha256:{_digest(image)}", f"{image}:1.0"],
                    "sizeBytes": 5_000_000_000,
                }
                for image in images
            ],
        },
    }


def _digest(image: str) -> str:
    return hashlib.sha256(image.encode()).hexdigest()
