"""Many jobs at a glance: the size of each, and what failures have cost them all."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from training_operator.client.job import ClusterJob
from training_operator.client.views.history import age
from training_operator.client.views.summary import (
    JobSummary,
    goodput_of,
    stored_timeline,
    summarize,
)
from training_operator.history.bad_nodes import is_node_fault, node_to_blame
from training_operator.history.phases import Phases
from training_operator.kube.objects import Json, mapping_at
from training_operator.model.series import TimeShare
from training_operator.model.status import Failure, TimeSpent
from training_operator.model.waiting import shorten
from training_operator.schema.model import read_leniently

_MAX_MESSAGE = 72


@dataclass(frozen=True)
class FleetJob:
    job: ClusterJob
    summary: JobSummary
    spent: TimeSpent
    phases: Phases
    replicas: int | None
    """None if only the job's runtime says."""


@dataclass(frozen=True)
class NodeLoss:
    name: str
    failures: int
    faults: int
    """Of the failures, the Device and Node faults."""
    jobs: int
    latest: Failure | None
    """The latest fault, if there is any."""
    accelerator_hours: float
    """An estimate: each job's loss is shared evenly among its failures."""

    @property
    def unexplained(self) -> int:
        """The failures that began on the node, and may as well be the program's."""
        return self.failures - self.faults


@dataclass(frozen=True)
class Losses:
    accelerator_hours: float
    """The time spent recovering and on redone steps, times the job's accelerators."""
    goodput: float | None
    """Weighted by accelerators, unless no job has any."""
    at_most: bool
    """Whether the goodput of some job is only an upper bound."""
    restarts: int
    nodes: list[NodeLoss]
    """The worst first."""


def fleet_job(job: ClusterJob) -> FleetJob:
    spent = read_leniently(mapping_at(job.object, "status", "timeSpent"), TimeSpent)
    phases = Phases.read(spent, stored_timeline(job.object), datetime.now(UTC))
    return FleetJob(job, summarize(job.kind, job.object), spent, phases, _replicas(job))


def _replicas(job: ClusterJob) -> int | None:
    if roles := job.kind.roles(job.object):
        return sum(1 if count is None else count for count in roles.values())
    nodes = mapping_at(job.object, "spec", "trainer").get("numNodes")
    return nodes if isinstance(nodes, int) else None


def lost_hours(seconds: Mapping[TimeShare, float], accelerators: int) -> float:
    return (seconds.get("recovering", 0) + seconds.get("redone", 0)) * accelerators / 3600


def losses(jobs: Iterable[FleetJob], now: datetime) -> Losses:
    plain: dict[TimeShare, float] = defaultdict(float)
    weighted: dict[TimeShare, float] = defaultdict(float)
    by_node: dict[str, list[tuple[int, float]]] = defaultdict(list)
    blamed: dict[str, list[Failure]] = defaultdict(list)
    restarts, lost, at_most = 0, 0.0, False
    for job in jobs:
        seconds, accelerators = job.phases.seconds(now), job.spent.accelerators
        for phase, total in seconds.items():
            plain[phase] += total
            weighted[phase] += total * accelerators
        restarts += job.summary.restarts + job.summary.free_restarts
        failures = _failures(job.summary)
        counts = failures_by_node(job.summary)
        hours = lost_hours(seconds, accelerators)
        lost += hours
        at_most |= bool(job.summary.at_most_because)
        for node, count in counts.items():
            by_node[node].append((count, hours * count / max(len(failures), counts.total())))
        for failure in failures:
            blamed[node_to_blame(failure)].append(failure)
    nodes = [
        NodeLoss(
            name,
            failures=sum(count for count, _ in hits),
            faults=sum(map(is_node_fault, blamed[name])),
            jobs=len(hits),
            latest=max(blamed[name], key=lambda e: (is_node_fault(e), e.time), default=None),
            accelerator_hours=sum(hours for _, hours in hits),
        )
        for name, hits in by_node.items()
    ]
    nodes.sort(key=lambda node: (-node.faults, -node.failures, -node.accelerator_hours, node.name))
    goodput = goodput_of(weighted if any(weighted.values()) else plain)
    return Losses(lost, goodput, at_most, restarts, nodes)


def node_rows(nodes: Iterable[NodeLoss]) -> list[Sequence[object]]:
    """A table, with its heading."""
    heading = "NODE FAULTS UNEXPLAINED JOBS DEVICE-HOURS LATEST CATEGORY REASON MESSAGE"
    rows: list[Sequence[object]] = [heading.split()]
    for node in nodes:
        latest = ["-"] * 4
        if last := node.latest:
            line = shorten(last.message.partition("\n")[0], _MAX_MESSAGE)
            latest = [age(last.time), last.category or "-", last.reason, line or "-"]
        hours = f"{node.accelerator_hours:.1f}"
        rows.append((node.name, node.faults, node.unexplained, node.jobs, hours, *latest))
    return rows


def node_as_json(node: NodeLoss) -> Json:
    return {
        "name": node.name,
        "failures": node.failures,
        "faults": node.faults,
        "jobs": node.jobs,
        "acceleratorHours": node.accelerator_hours,
        "latest": node.latest,
    }


def failures_by_node(job: JobSummary) -> Counter[str]:
    """How many of the job's failures each node is to blame for."""
    listed = Counter(filter(None, map(node_to_blame, _failures(job))))
    # Only the latest attempts are kept, while these counts cover all.
    return listed | Counter({node.name: node.failures for node in job.failed_nodes})


def _failures(job: JobSummary) -> list[Failure]:
    """A job of release 0.1.0 has no attempts, only its last failure."""
    failures = [attempt.failure for attempt in job.attempts if attempt.failure]
    return failures or ([job.last_failure] if job.last_failure else [])
