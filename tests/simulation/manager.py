"""The real planner and mailbox, behind caches that lag, in a process that can die."""

from contextlib import suppress

import msgspec

from tests.simulation.world import Alarm
from training_operator.agent.protocol import HOLD_SECONDS
from training_operator.agent.server.mailbox import TooManyReports
from training_operator.controller.nodes import NodeTracker
from training_operator.controller.sync_state import MIN_PAUSE, JobSyncState
from training_operator.controller.watches import tombstone_of
from training_operator.kube.errors import Conflict
from training_operator.model.nodes import NODE_SOURCE, Node
from training_operator.model.snapshot import Snapshot, StoredJob
from training_operator.runtime.informer import Change

WATCH_DELAY = 1.0
HEALTHY_NODES = [msgspec.convert({"metadata": {"name": f"n{n}"}}, Node) for n in range(4)]


class _Cache(dict):
    """The objects of one source, by key."""

    available = True

    def owned_by(self, uid):
        return [o for o in self.values() if (c := o.metadata.controller) and c.uid == uid]

    def in_namespace(self, namespace):
        return [obj for key, obj in self.items() if key.namespace == namespace]


class _Caches(dict):
    def __init__(self, absent):
        self._absent = absent

    def get(self, source):
        key = source.resource.kind
        if key not in self:
            self[key] = _Cache()
            self[key].available = key not in self._absent
        return self[key]


class Manager:
    """One process. It follows JobController's rules, but runs no sync while a write is unseen."""

    def __init__(self, world, on_plan):
        self.world, self.alive = world, True
        self.dies_after_writes = None
        self._on_plan = on_plan
        self._state = JobSyncState(created=world.now)
        self._mailbox = self._state.open_mailbox()
        self._caches, self._job = _Caches(world.absent), None
        kind = world.kind
        sources = (*(each.source for each in kind.references), *kind.descendants, *kind.children)
        self._sources = {source.resource.kind: source for source in sources}
        self._nodes = NodeTracker()
        for node in HEALTHY_NODES:
            self._nodes.observe(Change(None, node), world.now)
        self._arrivals, self._held = {}, {}
        self._writing, self._unseen = False, 0
        self._enqueue = Alarm(world, self._sync).set
        for obj in world.objects.values():
            self._observe(obj["kind"], msgspec.json.encode(obj), False, False)
        world.watchers.append(self._watch)

    def die(self):
        self.alive = False
        self.world.watchers.remove(self._watch)
        for _, reply in self._held.values():
            reply(None)

    def post(self, uid, report, reply):
        """`reply` gets the directive, or None for an error."""
        pods = self._caches.get(self._sources["Pod"]).values()
        if self.alive and (directive := self._mailbox.fence(uid)):
            return reply(directive)
        if not (self.alive and any(pod.metadata.uid == uid for pod in pods)):
            return reply(None)
        try:
            if self._mailbox.receive(uid, report, self.world.now):
                self._enqueue(self._mailbox.pause)
        except TooManyReports:
            return reply(None)
        request = self._held[uid] = report.sequence, reply
        if self._mailbox.has_news(uid):
            return self._answer(uid, request)
        return self.world.after(HOLD_SECONDS, self._answer, uid, request)

    def _answer(self, uid, request):
        if self.alive and self._held.get(uid) is request:
            sequence, reply = self._held.pop(uid)
            reply(self._mailbox.answer(uid, sequence))

    def _watch(self, obj, deleted):
        """Each kind has a watch of its own, so only the events of one kind keep their order."""
        world, kind = self.world, obj["kind"]
        events = self._arrivals.setdefault(kind, [])
        events.append((kind, msgspec.json.encode(obj), deleted, self._writing))
        self._unseen += self._writing
        world.request(world.delay(WATCH_DELAY), lambda: self._observe(*events.pop(0)))

    def _observe(self, kind, body, deleted, ours):
        if deleted:  # The object's last state comes first, as a change of its own.
            self._unseen += ours
            self._observe(kind, body, False, ours)
        self._unseen -= ours
        if kind == self.world.job["kind"]:
            self._job = msgspec.json.decode(body, type=StoredJob)
        elif kind == "Node":
            cache, node = self._caches.get(NODE_SOURCE), msgspec.json.decode(body, type=Node)
            change = Change(cache.get(node.metadata.key), None if deleted else node)
            cache[node.metadata.key] = node
            self._nodes.observe(change, self.world.now)
        elif source := self._sources.get(kind):
            cache, obj = self._caches.get(source), msgspec.json.decode(body, type=source.into)
            old, new = cache.pop(obj.metadata.key, None), None if deleted else obj
            if new:
                cache[obj.metadata.key] = new
            else:
                self._mailbox.forget(obj.metadata.uid)
            leaving = old and (deleted or obj.metadata.deletion_timestamp)
            if leaving and not (ours or source.metadata_only) and (last := tombstone_of(old, new)):
                self._state.keep_tombstone(source.resource, last)
        self._enqueue(MIN_PAUSE)

    def _sync(self):
        if not self.alive or self._unseen:
            return
        world, state = self.world, self._state
        nodes, tombstones = self._nodes.view("ns", world.now), dict(state.tombstones)
        snapshot = Snapshot(self._job, world.now, self._caches, tombstones=tombstones, nodes=nodes)
        plan = world.kind.plan(snapshot, self._mailbox.inbox(state.created))
        outage = world.away_until - world.clock
        current = self._job.metadata.resource_version == world.job["metadata"]["resourceVersion"]
        if (plan.status and (outage > 0 or not current)) or self._cache_is_late(plan):
            self._enqueue(max(outage, 0) + world.delay(3))
            return
        self._on_plan(plan)
        if plan.status:
            self._write(plan, 1)
        if self.dies_after_writes is not None and plan.status:
            self._write(msgspec.structs.replace(plan, status=None), self.dies_after_writes)
            self.die()
            return
        if state.tombstones:
            state.tombstones.clear()
            self._enqueue(0)
        if plan.directives:
            self._mailbox.publish(plan.directives)
            for uid, request in list(self._held.items()):
                if self._mailbox.has_news(uid):
                    self._answer(uid, request)
        if (plan.deletes or plan.builds) and outage > 0:
            self._enqueue(outage + world.delay(3))
        elif plan.deletes or plan.builds:
            self._write(msgspec.structs.replace(plan, status=None), None)
        if plan.wake_at:
            self._enqueue((plan.wake_at - world.now).total_seconds() + 0.001)

    def _cache_is_late(self, plan):
        """The controller looks for a child on the API server before it takes it for lost."""
        world = self.world
        return any((resource.kind, name) in world.objects for resource, name in plan.missing)

    def _write(self, plan, most):
        world = self.world
        with suppress(Conflict):
            world.apply(plan, most)
        if plan.status:
            world.say(plan.status)
        self._writing = True
        world.changed(*([world.job] if plan.status else ()))
        self._writing = False
