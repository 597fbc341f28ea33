"""What is measured. Each scenario gets a fresh cluster, and returns its figures by name."""

from collections.abc import Awaitable, Callable
from functools import partial

from benchmarks.contenders import FLOOR, GO_DEFAULT, GO_TUNED, KOPF, OURS, WITH_JOBSET
from benchmarks.scenarios import fewer_pods, recovery
from benchmarks.scenarios.agents import many_agents, rolling_upgrade
from benchmarks.scenarios.bursts import big_job, burst, idle, large_cluster
from benchmarks.scenarios.largest import large_pods, largest_job
from benchmarks.scenarios.many_pods import many_pods
from benchmarks.scenarios.neighbours import beside_a_hanging_webhook, beside_reports
from benchmarks.scenarios.nodes import many_nodes
from benchmarks.scenarios.trainjobs import train_jobs
from benchmarks.trial import Figures, Trial

SCENARIOS: dict[str, tuple[Callable[[Trial], Awaitable[Figures]], tuple[str, ...]]] = {
    "burst": (burst, (OURS, FLOOR, GO_TUNED, KOPF, GO_DEFAULT)),
    "burst-per-job": (partial(burst, services="PerJob"), (OURS,)),
    "trainjobs": (train_jobs, (OURS, WITH_JOBSET)),
    "big-job": (big_job, (OURS, FLOOR, GO_TUNED)),
    "idle": (idle, (OURS, GO_TUNED, GO_DEFAULT, KOPF)),
    "large-cluster": (large_cluster, (OURS,)),
    "many-pods": (many_pods, (OURS,)),
    "nodes": (many_nodes, (OURS,)),
    "largest-job": (largest_job, (OURS,)),
    "large-pods": (large_pods, (OURS,)),
    "hanging-webhook": (beside_a_hanging_webhook, (OURS, GO_TUNED)),
    "reports": (beside_reports, (OURS,)),
    "agents": (lambda trial: many_agents(trial.cluster), (OURS,)),
    "upgrade": (lambda trial: rolling_upgrade(trial.cluster), (OURS,)),
}
RECOVERIES = recovery.SCENARIOS | {"fewer-pods": (fewer_pods.node_loss, fewer_pods.CONTENDERS)}
"""These start the cluster or the sandbox that they need."""
