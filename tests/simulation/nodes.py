"""What happens to a pod's node, and what Kubernetes' node controllers make of it."""

import math

from tests.support.nodes import SPOT_NOTICE, node

# The node controller's grace period is 40 s before Kubernetes 1.32, and 50 s from then on.
NOT_READY_AFTER = (40, 50)
POD_GC_SECONDS = 60
TIME_OUT_SECONDS = 50


class Node:
    """Only a node that something happens to gets a Node, which saves time."""

    def __init__(self, pod):
        self.pod, self._world, self._fields = pod, pod.run.world, {}
        self.obj = self._world.put(node(pod.node, self._world.time()))
        self._world.changed()

    def warns(self):
        self._set(taints=[SPOT_NOTICE])

    def is_cordoned(self):
        self._set(cordoned=True)

    def dies(self, *, deleted_after=None):
        """Its sockets close. The cloud may delete its Node, as after a spot reclaim."""
        self.pod.cut_off_until = math.inf
        self.loses_its_kubelet(math.inf)
        self.pod.container.sigkill()
        # Otherwise someone deletes it much later, which a job that is lost as a whole waits for.
        self._world.request(600 if deleted_after is None else deleted_after, self._delete)

    def is_cut_off(self, seconds, *, peers_time_out):
        """Its sockets go silent, and its rank runs on."""
        pod, rank = self.pod, self.pod.container.rank
        pod.cut_off_until = pod.isolated_until = self._world.clock + seconds
        self.loses_its_kubelet(seconds)
        if rank:
            rank.is_cut_off(seconds, TIME_OUT_SECONDS if peers_time_out else None)

    def loses_its_kubelet(self, seconds):
        world = self._world
        self.pod.offline_until = world.clock + seconds
        world.request(world.rng.choice(NOT_READY_AFTER), self._monitor)
        if seconds < math.inf:
            world.request(seconds + world.delay(10), lambda: self._set(ready="True"))

    def _monitor(self):
        if self._world.clock < self.pod.offline_until:
            self._set(ready="Unknown")

    def _set(self, **fields):
        if self._world.exists(self.obj):
            self._fields |= fields
            new = node(self.pod.node, self._world.time(), **self._fields)
            self.obj |= {"spec": new["spec"], "status": new["status"]}
            self._world.changed(self.obj)

    def _delete(self):
        self._world.finish_deletion(self.obj)
        self._world.changed()
        self._world.request(POD_GC_SECONDS, self._collect_pod)

    def _collect_pod(self):
        if self._world.exists(self.pod.obj):
            self.pod.vanish()
