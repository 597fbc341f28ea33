"""Expectations: the writes a controller has sent that its caches do not show yet.

Record one before sending the request, since the watch event can beat the response, and act on an
owner's children only while it is `satisfied`.

Guarantees:
- Creates are tracked by name and deletes by UID, so a repeated or unrelated event is ignored.
- An owner is satisfied only when all of its expectations are. No record means satisfied.
- Each expectation expires after five minutes, so a lost event cannot block an owner for ever.
- Nothing is kept of an owner that is satisfied or forgotten.

Not guaranteed: a wake-up. Requeue the owner after `expires_in`. Nothing survives a restart, which
is safe because caches start from a fresh list.
"""

import logging
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from training_operator.runtime.clock import now

log = logging.getLogger(__name__)

TTL = 300.0


@dataclass(slots=True)
class _Expectation:
    expires: float
    seen: Callable[[], bool] | None = None


class Expectations:
    """The writes that a controller has sent for each owner, and that its caches do not show yet.

    Owners are UIDs. A child is any hashable name. `Controller.owns` uses `(resource, name)`.

    Ask `satisfied` before you read the children, and if it is false return `expires_in` from the
    sync. A write that never shows expires after five minutes.
    """

    def __init__(self, on_expiry: Callable[[], None] = lambda: None) -> None:
        self._on_expiry = on_expiry
        self._owners: dict[str, dict[tuple[str, Hashable], _Expectation]] = {}

    @contextmanager
    def creating(self, owner: str, child: Hashable) -> Iterator[None]:
        """Goes around a create. It is expected from before the request, unless that fails."""
        self.expect_create(owner, child)
        try:
            yield
        except BaseException:
            self.lower_create(owner, child)
            raise

    @contextmanager
    def deleting(self, owner: str, uid: str) -> Iterator[None]:
        """Goes around a delete. It is expected from before the request, unless that fails."""
        self.expect_delete(owner, uid)
        try:
            yield
        except BaseException:
            self.lower_delete(owner, uid)
            raise

    def expect_create(self, owner: str, child: Hashable) -> None:
        """Expect a child to appear, until `lower_create`."""
        self._raise(owner, ("create", child))

    def expect_delete(self, owner: str, uid: str) -> None:
        """Expect the child with this UID to go, until `lower_delete`."""
        self._raise(owner, ("delete", uid))

    def expect_version(self, owner: str, child: Hashable, seen: Callable[[], bool]) -> None:
        """Expect an update, until `seen()` says that the cache has it.

        For `seen`, call `informer.has_seen` with the resourceVersion that the write returned.
        """
        self._raise(owner, ("update", child), seen)

    def created_at(self, owner: str, child: Hashable, seen: Callable[[], bool]) -> None:
        """Also count a pending create as observed once `seen()` is true.

        A child that is created and deleted while the watch is down produces no event.
        """
        if expectation := self._owners.get(owner, {}).get(("create", child)):
            expectation.seen = seen

    def lower_create(self, owner: str, child: Hashable) -> bool:
        """Clear a create that was observed or has definitely failed. True if it was pending."""
        return self._lower(owner, ("create", child))

    def lower_delete(self, owner: str, uid: str) -> bool:
        """Clear a delete that was observed or has definitely failed. True if it was pending."""
        return self._lower(owner, ("delete", uid))

    def satisfied(self, owner: str) -> bool:
        """Whether each write for the owner has been seen, has failed or has expired."""
        if owner not in self._owners:
            return True
        time, expired = now(), 0
        for name, expectation in list(self._owners[owner].items()):
            if expectation.seen and expectation.seen():
                self._lower(owner, name)
            elif expectation.expires <= time:
                self._lower(owner, name)
                self._on_expiry()
                expired += 1
        if expired:
            log.warning("%d writes did not show up in the cache within %.0f s", expired, TTL)
        return owner not in self._owners

    def expires_in(self, owner: str) -> float | None:
        """Seconds until the owner is satisfied at the latest, or None if nothing is pending."""
        if owner not in self._owners:
            return None
        return max(0.0, max(e.expires for e in self._owners[owner].values()) - now())

    def forget(self, owner: str) -> None:
        """Drop all that is expected for an owner."""
        self._owners.pop(owner, None)

    def _raise(
        self, owner: str, name: tuple[str, Hashable], seen: Callable[[], bool] | None = None
    ) -> None:
        self._owners.setdefault(owner, {})[name] = _Expectation(now() + TTL, seen)

    def _lower(self, owner: str, name: tuple[str, Hashable]) -> bool:
        expectations = self._owners.get(owner)
        if expectations is None or expectations.pop(name, None) is None:
            return False
        if not expectations:
            del self._owners[owner]
        return True
