"""Node objects as kubelets and other daemons write them, and a tracker's view of them."""

import msgspec

from training_operator.controller.nodes import NodeTracker
from training_operator.model.nodes import Node
from training_operator.runtime.informer import Change

SPOT_NOTICE = "aws-node-termination-handler/spot-itn"


def node(name, time, *, ready="True", conditions=(), taints=(), cordoned=False, labels=None):
    """`conditions` are the types that are True, and `time` is when all last changed."""
    statuses = {"MemoryPressure": "False", "Ready": ready} | dict.fromkeys(conditions, "True")
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels or {}},
        "spec": {
            "unschedulable": cordoned,
            "taints": [{"key": key, "effect": "NoSchedule"} for key in taints],
        },
        "status": {
            "conditions": [
                {"type": type, "status": status, "lastTransitionTime": time}
                for type, status in statuses.items()
            ]
        },
    }


class ClusterNodes:
    """Gives a world's planner the nodes n0, n1 and so on, through the real tracker."""

    def __init__(self, world, count=5, **fields):
        self._world, self._tracker, self._cached = world, NodeTracker(), {}
        for index in range(count):
            self.set(f"n{index}", **fields)

    def set(self, name, **fields):
        self._observe(name, msgspec.convert(node(name, self._world.time(), **fields), Node))

    def cut(self, *names):
        for name in names:
            self.set(name, ready="Unknown")

    def delete(self, name):
        self._observe(name, None)

    def _observe(self, name, new):
        self._tracker.observe(Change(self._cached.get(name), new), self._world.now)
        self._cached[name] = new
        self._world.nodes = self._tracker.view("ns", self._world.now)
