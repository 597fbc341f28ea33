"""The devices that jobs' pods hold, and which of them are idle.

A pod holds its devices from when it has a node until it has finished, whatever its job is doing.
"""

from collections import Counter as Tally
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from msgspec import Struct
from prometheus_client import Gauge, Metric

from training_operator.kube.objects import Key, Meta, Object, Projection
from training_operator.kube.resources import Resource
from training_operator.model.observation import Observation
from training_operator.model.snapshot import Cache, StoredJob
from training_operator.model.state import JobState
from training_operator.runtime.clock import now
from training_operator.runtime.informer import Change, Informer, Source
from training_operator.runtime.manager import Manager

IDLE_AFTER_SECONDS = 15 * 60
"""A start or a restart may take this long before its devices count as idle."""


class _Device(Projection, frozen=True):
    driver: str = ""
    pool: str = ""
    device: str = ""
    admin_access: bool = False


class _Devices(Projection, frozen=True):
    results: tuple[_Device, ...] = ()


class _Allocation(Projection, frozen=True):
    devices: _Devices = _Devices()


class _ClaimStatus(Projection, frozen=True):
    allocation: _Allocation = _Allocation()


class ResourceClaim(Object, frozen=True):
    status: _ClaimStatus = _ClaimStatus()


RESOURCE_CLAIMS = Resource("resource.k8s.io", "v1", "ResourceClaim", "resourceclaims")
# Kubernetes makes claims from a user's template, so they have no label to select them by.
CLAIM_SOURCE = Source(RESOURCE_CLAIMS, ResourceClaim, optional=True, advisory=True)


class Held(Struct, frozen=True):
    """What one job's pods hold."""

    phase: str
    """The phase of the job's time, or `ended`."""
    devices: Mapping[str, int]
    """By resource name."""
    claims: frozenset[str]


def held_by(state: JobState, observation: Observation) -> Held | None:
    devices: Tally[str] = Tally()
    claims: set[str] = set()
    for pod in observation.pods():
        if (pod.spec.devices or pod.spec.resource_claims) and pod.is_placed and not pod.finished:
            devices.update(dict(pod.spec.devices))
            named = (*pod.spec.resource_claims, *pod.status.resource_claim_statuses)
            claims.update(each.resource_claim_name for each in named if each.resource_claim_name)
    phase = state.time_spent and state.time_spent.phase
    if not (devices or claims):
        return None
    return Held("ended" if state.ended else phase or "starting", devices, frozenset(claims))


class _Holder(Struct, frozen=True):
    namespace: str
    held: Held
    idle_since: float | None


class HeldDevices(Gauge):
    """Worked out at each scrape, since neither time nor a claim's allocation causes a sync."""

    idle: Gauge
    claims: Cache[ResourceClaim]

    @cached_property
    def _holders(self) -> dict[str, _Holder]:
        """By the job's UID."""
        return {}

    def follow(self, job: Meta, held: Held | None, time: float) -> None:
        before = self._holders.pop(job.uid, None)
        if held:
            since = time if before is None or before.idle_since is None else before.idle_since
            idle_since = None if held.phase == "running" else since
            self._holders[job.uid] = _Holder(job.namespace, held, idle_since)

    def collect(self) -> Iterable[Metric]:
        self.bring_up_to(now())
        return super().collect()

    def bring_up_to(self, time: float) -> None:
        self.clear()
        self.idle.clear()
        counted: set[_Device] = set()
        # A device that several jobs share counts once, and is in use if one of them runs.
        for each in sorted(self._holders.values(), key=lambda each: each.idle_since is not None):
            is_idle = each.idle_since is not None and time - each.idle_since >= IDLE_AFTER_SECONDS
            claimed = {*self._claimed(each)} - counted
            counted |= claimed
            counts = Tally(each.held.devices) + Tally(device.driver for device in claimed)
            for resource, count in counts.items():
                self.labels(each.namespace, resource, each.held.phase).inc(count)
                self.idle.labels(each.namespace, resource).inc(count * is_idle)

    def _claimed(self, holder: _Holder) -> Iterator[_Device]:
        for name in holder.held.claims:
            if claim := self.claims.get(Key(holder.namespace, name)):
                devices = claim.status.allocation.devices.results
                yield from (device for device in devices if not device.admin_access)


class DeviceMetrics:
    def __init__(self, manager: Manager, jobs: Informer[StoredJob]) -> None:
        self._held = manager.metric(
            HeldDevices,
            "training_operator_devices_held",
            "Devices that jobs' pods hold, by their resource or DRA driver and the job's phase.",
            ("job_namespace", "resource", "phase"),
        )
        # It is registered second, so a scrape reads it after the first has brought it up to date.
        self._held.idle = manager.metric(
            Gauge,
            "training_operator_devices_idle",
            f"Of those, the ones whose job has not trained for {IDLE_AFTER_SECONDS} s.",
            ("job_namespace", "resource"),
        )
        self._held.claims = manager.informers.get(CLAIM_SOURCE)
        jobs.subscribe(self._job_changed)

    def count(self, job: Meta, held: Held | None) -> None:
        self._held.follow(job, held, now())

    def _job_changed(self, change: Change[StoredJob]) -> None:
        if change.old and not change.new:
            self.count(change.old.metadata, None)
