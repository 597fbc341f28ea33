"""Follows the cluster's Nodes for all kinds of job.

Guarantees:
- Only a change of a node's problem is passed on, so a heartbeat causes no sync.
- A Node is gone only if this process saw its deletion. A pod's node may have no Node at all, as in
  the sandbox, and Kubernetes itself removes the pods of one that went while no manager ran.

Without the right to watch Nodes, the manager logs that once, and notices a new right within 5 s.
"""

from collections.abc import Callable, Collection, Iterable
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from training_operator.history.node_failures import NodeFailures
from training_operator.model.nodes import (
    NODE_SOURCE,
    WARNING_CONDITIONS,
    WARNING_TAINTS,
    Node,
    NodeProblem,
    Nodes,
    problem_of,
)
from training_operator.runtime.informer import Change, Informers

# Kubernetes has removed a deleted Node's pods long before this.
GONE_FOR = timedelta(minutes=10)


class NodeTracker:
    """The times are given by the caller, so that a simulation can use it too."""

    def __init__(
        self,
        conditions: Collection[str] = WARNING_CONDITIONS,
        taints: Collection[str] = WARNING_TAINTS,
    ) -> None:
        self._conditions, self._taints = frozenset(conditions), frozenset(taints)
        self.failures = NodeFailures()
        self._handlers: list[Callable[[Iterable[str]], None]] = []
        self._problems: dict[str, NodeProblem] = {}
        self._gone: dict[str, datetime] = {}
        self._not_ready: set[str] = set()
        self._of_karpenter: set[str] = set()
        self._count, self._most_not_ready = 0, False
        self._recovered_at: datetime | None = None
        self._view: Nodes | None = None

    def follow(self, informers: Informers) -> None:
        informer = informers.get(NODE_SOURCE)

        def changed(change: Change[Node]) -> None:
            # A cache that has lost its right to the Nodes is emptied, and none of them is gone.
            allowed = all(each.available for each in informer.reflectors.values())
            self.observe(change, datetime.now(UTC), deleted=allowed)

        informer.subscribe(changed)

    def subscribe(self, handler: Callable[[Iterable[str]], None]) -> None:
        """The handler gets the names of the nodes whose jobs may have to act."""
        self._handlers.append(handler)

    def view(self, namespace: str, now: datetime) -> Nodes:
        """For a job of that namespace. Later changes leave the answer's problems as they are."""
        self._view = self._view or Nodes(
            dict(self._problems), self._most_not_ready, self._recovered_at, self._of_karpenter
        )
        failed_jobs = self.failures.jobs_by_node(namespace, now)
        return replace(self._view, failed_jobs=failed_jobs) if failed_jobs else self._view

    def observe(self, change: Change[Node], now: datetime, *, deleted: bool = True) -> None:
        """With `deleted`, a Node that leaves the cache has been deleted."""
        name, node = change.object.metadata.name, change.new
        before = self._problems.get(name)
        since = (before and before.not_ready_since) or now
        self._count += (node is not None) - (change.old is not None)
        self._gone.pop(name, None)
        problem = None
        if node:
            problem = problem_of(node, self._conditions, self._taints, since)
        elif deleted:
            self._forget_gone(now)
            self._gone[name] = now
            problem = NodeProblem(since, unreachable=True, gone_at=now)
        _mark(self._of_karpenter, name, bool(node and node.metadata.labels.node_pool))
        _mark(self._not_ready, name, bool(node and problem and problem.not_ready_since))
        if problem:
            self._problems[name] = problem
        else:
            self._problems.pop(name, None)

        changed = [] if problem == before else [name]
        if (most := 2 * len(self._not_ready) > self._count) != self._most_not_ready:
            self._most_not_ready, self._view = most, None
            # While the first list arrives, the majority is that of a part of the cluster.
            if not change.initial:
                self._recovered_at = self._recovered_at if most else now
                changed += self._not_ready
        if changed:
            self._view = None
            for handler in () if change.initial else self._handlers:
                handler(changed)

    def _forget_gone(self, now: datetime) -> None:
        while self._gone and self._gone[oldest := next(iter(self._gone))] + GONE_FOR < now:
            del self._gone[oldest], self._problems[oldest]


def _mark(names: set[str], name: str, member: bool) -> None:
    if member:
        names.add(name)
    else:
        names.discard(name)
