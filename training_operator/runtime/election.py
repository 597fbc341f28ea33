"""Leader election on a Lease, compatible with client-go's.

Guarantees:
- Every write carries the resourceVersion it was based on, so one of two racers wins.
- Expiry is timed on the local monotonic clock from when the Lease was last seen to change. Its
  timestamps are never read, so clock skew between replicas does not matter.
- A leader that cannot renew stops at its renew deadline, even if requests hang. That is before
  anyone else may take over.
- With the defaults, a standby holds the Lease within 17 s of a crash and 1.2 s of a release.

Not guaranteed: fencing. A request sent by the old leader can land after the new one has started,
so writes still need their resourceVersion and UID preconditions.
"""

import asyncio
import logging
import math
import random
import socket
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime

from prometheus_client import Gauge

from training_operator.kube.client import Client
from training_operator.kube.errors import AlreadyExists, ConfigError, Conflict, KubeError, NotFound
from training_operator.kube.objects import Json
from training_operator.kube.resources import LEASES
from training_operator.runtime.clock import now
from training_operator.runtime.informer.reflector import is_permanent
from training_operator.runtime.serving.metrics import Metrics

log = logging.getLogger(__name__)

JITTER = 1.2
RELEASE_SECONDS = 2.0  # Time-out for the release. Short, since the Lease expires anyway.


def _identity() -> str:
    return f"{socket.gethostname()}_{uuid.uuid4()}"


@dataclass(frozen=True)
class ElectionConfig:
    """The Lease that replicas of a manager compete for. Times are in seconds."""

    name: str
    namespace: str
    identity: str = field(default_factory=_identity)
    lease_duration: float = 15.0
    """How long others wait after the last renewal they saw."""
    renew_deadline: float = 10.0
    """How long the leader goes on without a renewal."""
    retry_period: float = 2.0
    """Time between renewals. A standby looks twice as often."""

    def __post_init__(self) -> None:
        if not self.lease_duration > self.renew_deadline > JITTER * self.retry_period > 0:
            raise ConfigError(
                f"leader election needs lease duration > renew deadline > {JITTER} x retry period "
                f"> 0, but they are {self.lease_duration}, {self.renew_deadline} and "
                f"{self.retry_period} seconds"
            )
        if not (self.name and self.namespace and self.identity):
            raise ConfigError("leader election needs a lease name, a namespace and an identity")


class LeaseLost(KubeError):
    """This process led and no longer does. It must stop acting at once."""


class Elector:
    def __init__(
        self, client: Client, config: ElectionConfig, metrics: Metrics | None = None
    ) -> None:
        self.leading = False
        self._client = client
        self._config = config
        self._name = f"{config.namespace}/{config.name}"
        self._lease: Json | None = None  # As last read or written; None if there is none.
        self._record: Json = {}  # The last spec seen. It outlives a deleted Lease.
        self._changed_at = 0.0
        self._renewed_at = 0.0
        status = (metrics or Metrics()).get(
            Gauge, "leader_election_master_status", "1 on the leader, 0 on a standby.", ["name"]
        )
        status.labels(config.name).set_function(lambda: self.leading)

    @property
    def overdue(self) -> bool:
        """True past the renew deadline, even before `hold` has noticed."""
        return now() >= self._deadline()

    async def try_acquire(self) -> bool:
        """Make one attempt. Raises only permanent errors, such as Forbidden.

        Once the Lease has been seen in other hands, it raises nothing: an API server that has just
        started answers 403 until it has read its roles.
        """
        standing_by = bool(self._record)
        try:
            await self._read()
            if self._holder in ("", self._config.identity) or self._expires_in() <= 0:
                await self._claim()
                self.leading = True
                log.info("leading, with lease %s", self._name)
        except (Conflict, AlreadyExists):
            pass  # Another candidate was quicker.
        except KubeError as error:
            if is_permanent(error) and not standing_by:
                raise
            log.warning("cannot reach lease %s: %s", self._name, error)
        return self.leading

    async def acquire(self) -> None:
        log.info("standing by: lease %s is held by %s", self._name, self._holder or "another")
        while not self.leading:
            pause = self._config.retry_period / 2 * random.uniform(1, JITTER)
            left = self._expires_in()
            await asyncio.sleep(min(pause, left) if left > 0 else pause)
            await self.try_acquire()

    async def hold(self) -> None:
        """Renew until cancelled, or raise `LeaseLost`."""
        why = "the server did not answer"
        try:
            async with asyncio.timeout_at(self._deadline()) as deadline:
                while True:
                    await asyncio.sleep(self._config.retry_period)
                    try:
                        if not await self._renew():
                            why = f"it is now held by {self._holder or 'nobody'}"
                            break
                        deadline.reschedule(self._deadline())
                    except KubeError as error:
                        why = str(error)
                        log.warning("cannot renew lease %s: %s", self._name, error)
        except TimeoutError:
            why = f"no renewal for {self._config.renew_deadline:g} s: {why}"
        self.leading = False
        raise LeaseLost(f"lost lease {self._name}, so another replica may lead: {why}")

    async def release(self) -> None:
        """Let a standby take over now. Call it only after all work has stopped."""
        if not self.leading:
            return
        self.leading = False
        try:
            async with asyncio.timeout(RELEASE_SECONDS):
                while self._lease and self._holder == self._config.identity:
                    try:
                        await self._write({"holderIdentity": "", "leaseDurationSeconds": 1})
                    except Conflict:
                        await self._read()
        except (KubeError, TimeoutError) as error:
            log.warning("lease %s is left to expire: %s", self._name, str(error) or "timed out")

    @property
    def _holder(self) -> str:
        return self._record.get("holderIdentity") or ""

    def _expires_in(self) -> float:
        duration = self._record.get("leaseDurationSeconds") or self._config.lease_duration
        return self._changed_at + duration - now()

    def _deadline(self) -> float:
        return self._renewed_at + self._config.renew_deadline

    async def _renew(self) -> bool:
        try:
            await self._claim()
        except (Conflict, NotFound, AlreadyExists):
            await self._read()
            if self._holder != self._config.identity:
                return False
            await self._claim()
        return True

    async def _claim(self) -> None:
        # Count from before the request, so that our deadline passes before any standby's does.
        sent_at = now()
        stamp = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec: Json = {
            "holderIdentity": self._config.identity,
            "leaseDurationSeconds": math.ceil(self._config.lease_duration),
            "renewTime": stamp,
        }
        if self._holder != self._config.identity:
            transitions = self._record.get("leaseTransitions", 0) + 1 if self._record else 0
            spec |= {"acquireTime": stamp, "leaseTransitions": transitions}
        await self._write(spec)
        self._renewed_at = sent_at

    async def _read(self) -> None:
        config = self._config
        try:
            lease = await self._client.get(
                LEASES, config.namespace, config.name, urgent=True, timeout=self._timeout()
            )
        except NotFound:
            # Deleting a Lease does not stop its holder, which may have renewed it just before.
            if self._lease is not None:
                self._lease, self._changed_at = None, now()
        else:
            self._observe(lease)

    async def _write(self, changes: Json) -> None:
        new = {"metadata": {"name": self._config.name, "namespace": self._config.namespace}}
        body = (self._lease or new) | {"spec": self._record | changes}
        write = self._client.replace if self._lease else self._client.create
        self._observe(await write(LEASES, body, urgent=True, timeout=self._timeout()))

    def _observe(self, lease: Json) -> None:
        self._lease = lease
        if (record := lease.get("spec") or {}) != self._record:
            self._record, self._changed_at = record, now()

    def _timeout(self) -> float:
        """Short enough that one hung request leaves time for another before the deadline."""
        return self._config.renew_deadline / 3
