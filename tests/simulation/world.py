"""Virtual time, and the stored objects with the watches on them."""

import heapq
import random
from datetime import UTC, datetime, timedelta
from itertools import count

from training_operator.controller.dry_run import DryRun

START = datetime(2030, 1, 1, tzinfo=UTC)


class Violation(AssertionError):
    def __init__(self, invariant, text):
        super().__init__(f"invariant {invariant}: {text}")
        self.invariant = invariant


class World(DryRun):
    """DryRun carries out the operator's writes. Everyone else calls `changed` after theirs."""

    def __init__(self, seed, kind, job, others=(), absent=()):
        super().__init__(kind, job, START, absent=absent, keep_tombstones=False)
        self.rng = random.Random(seed)
        self.clock = 0.0
        self.away_until = 0.0
        """The API server answers nobody until then."""
        self.story = []
        self.watchers = []
        self._timers, self._order, self._versions = [], count(), {}
        self.job = self.put(self.job)
        for other in others:
            self.put(other)

    def say(self, text):
        self.story.append((self.clock, text))

    def after(self, seconds, action, *arguments):
        heapq.heappush(self._timers, (self.clock + seconds, next(self._order), action, arguments))

    def request(self, seconds, action, *arguments):
        """Like `after`, for an action that has to wait for the API server."""
        self.after(seconds, self._when_served, action, arguments)

    def _when_served(self, action, arguments):
        if self.clock < self.away_until:
            self.request(self.away_until - self.clock + self.delay(2), action, *arguments)
        else:
            action(*arguments)

    def delay(self, longest):
        """Mostly short, and now and then as long as `longest`."""
        return longest * (0.01 + 0.99 * self.rng.random() ** 3)

    def run(self, until, done=lambda: False):
        while self._timers and self._timers[0][0] <= until and not done():
            self.clock, _, action, arguments = heapq.heappop(self._timers)
            self.now = START + timedelta(seconds=self.clock)
            action(*arguments)

    def changed(self, *objects):
        """Gives these objects new versions, and tells the watchers of all that has changed."""
        for obj in objects:
            obj["metadata"]["resourceVersion"] = str(next(self._serial))
        known = self._versions
        self._versions = {
            obj["metadata"]["uid"]: (obj["metadata"]["resourceVersion"], obj)
            for obj in self.objects.values()
        }
        gone = [(obj, True) for uid, (_, obj) in known.items() if uid not in self._versions]
        new = [
            (obj, False)
            for uid, (version, obj) in self._versions.items()
            if uid not in known or known[uid][0] != version
        ]
        for obj, deleted in gone + new:
            for watcher in self.watchers:
                watcher(obj, deleted)

    def exists(self, obj):
        return self.objects.get((obj["kind"], obj["metadata"]["name"])) is obj

    def all(self, kind):
        return [obj for (each, _), obj in self.objects.items() if each == kind]

    def holds(self, *types):
        conditions = self.status.get("conditions", ())
        held = {each["type"] for each in conditions if each["status"] == "True"}
        return not held.isdisjoint(types) or self.status.get("state") in types

    @property
    def succeeded(self):
        return self.holds("Succeeded", "Complete")

    @property
    def ended(self):
        return self.holds("Succeeded", "Complete", "Failed")

    def _request_deletion(self, obj, force, propagation):
        """The API server first marks even a pod that it removes at once."""
        super()._request_deletion(obj, force, propagation)
        if obj["kind"] == "Pod" and not self.exists(obj):
            obj["metadata"] |= {"deletionTimestamp": self.time(), "deletionGracePeriodSeconds": 0}

    def _as_stored(self, manifest):
        obj = super()._as_stored(manifest)
        obj["metadata"]["namespace"] = "ns"
        obj["metadata"]["uid"] = f"{int(obj['metadata']['resourceVersion']):05}-uid"
        return obj


class Alarm:
    """Calls `action` once, at the earliest of the times that it has been set for."""

    def __init__(self, world, action):
        self._world, self._action, self._time = world, action, None

    def set(self, seconds=0):
        time = self._world.clock + seconds
        if self._time is None or time < self._time:
            self._time = time
            self._world.after(seconds, self._ring, time)

    def _ring(self, time):
        if time == self._time:
            self._time = None
            self._action()


def terminating(obj):
    return "deletionTimestamp" in obj["metadata"]


def phase(pod):
    return pod.get("status", {}).get("phase", "Pending")


def finished(pod):
    return phase(pod) in ("Succeeded", "Failed")
