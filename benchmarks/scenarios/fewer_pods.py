"""From the loss of one of three real nodes to the next step on the other two."""

import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.contenders import OURS
from benchmarks.scenarios.recovery import (
    DDP,
    TORCHRUN,
    Contender,
    Training,
    installed_node,
    prepare,
    with_directory,
)
from benchmarks.trial import Figures
from tests.e2e.jobs import Jobs
from tests.e2e.spread_training import apart_from
from tests.e2e.workers import Worker, joined
from training_operator.kube.objects import Json

TUNED = "torchrun tuned"
CONTENDERS = (OURS, TORCHRUN, TUNED)
FAULTS, LEAST, MOST = 3, 2, 3
LABELS = {"example.com/training": "fewer-pods"}
_SHORTEST_WAITS = {"last_call_timeout": 1, "keep_alive_interval": 1, "keep_alive_max_attempt": 2}


def spread_job(who: Contender, scratch: Path) -> tuple[Training, Json]:
    """A PyTorchJob of three pods, which share no node."""
    directory, job = prepare(DDP, Contender(OURS if who.name == OURS else TORCHRUN), scratch)
    spec = with_directory(job, directory)["spec"]
    workers = spec["pytorchReplicaSpecs"]["Worker"]
    workers["replicas"], workers["template"]["metadata"] = MOST, {"labels": LABELS}
    workers["template"]["spec"]["affinity"] = apart_from(LABELS)
    if who.name == OURS:
        spec["runPolicy"]["recovery"] = spec["runPolicy"]["recovery"] | {"minReplicas": LEAST}
    else:
        waits = _SHORTEST_WAITS if who.name == TUNED else {}
        options = [{"key": key, "value": str(value)} for key, value in waits.items()]
        spec["elasticPolicy"] = {"minReplicas": LEAST, "maxReplicas": MOST, "rdzvConf": options}
    return Training(directory), job


def pods_of(jobs: Jobs) -> list[Json]:
    """In the order of their ranks."""
    found = jobs.get("pods", *(f"--selector={key}={value}" for key, value in LABELS.items()))
    return sorted(found["items"], key=lambda pod: pod["metadata"]["name"])


@contextmanager
def lost(node: Worker) -> Iterator[float]:
    """Gives the time just before the machine dies. Its Node is deleted next, and is back after."""
    began = time.time()
    node.kill()
    node.delete()
    yield began
    node.join()


async def node_loss(who: Contender) -> Figures:
    seconds = []
    with installed_node() as cluster, joined(cluster, 2, 3) as workers:
        jobs = Jobs(cluster, "default", None)
        for _ in range(max(round(FAULTS * who.scale), 1)):
            with tempfile.TemporaryDirectory() as scratch:
                training, manifest = spread_job(who, Path(scratch))
                job = jobs.apply([manifest], DDP.environment)
                await training.next_step(ranks=MOST)
                await training.is_prepared(who, ranks=MOST)
                # Elastic torchrun cannot do without the first pod, which holds its rendezvous.
                nodes = [pod["spec"]["nodeName"] for pod in pods_of(jobs)[1:]]
                with lost(next(workers[name] for name in nodes if name in workers)) as began:
                    seconds.append(await training.next_step(began) - began)
                    jobs.kubectl("delete", job)
                    jobs.kubectl("delete", "pods", "--all", "--force")
    return {"seconds": statistics.median(seconds), "slowest": max(seconds)}
