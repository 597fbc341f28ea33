"""A pod on a node of its own. Its kubelet acts at once, and tells the API server late."""

import copy
import math

from tests.simulation.container import Container
from tests.simulation.controllers import INDEX
from tests.simulation.world import terminating

STATUS_DELAY = 2.5
START_DELAY = 6.0
RESTART_DELAY = 10.0
PROBE_SECONDS, PROBE_FAILURES = 1.0, 3


class Pod:
    def __init__(self, run, obj):
        self.run, self._world, self.obj = run, run.world, obj
        meta, spec = obj["metadata"], obj["spec"]
        self.name, self.uid = meta["name"], meta["uid"]
        self.node = f"node-{self.uid}"
        index = meta["labels"].get(INDEX)
        self.index = int(index or (0 if "master" in self.name else int(self.name[-1]) + 1))
        self.grace_seconds = spec["terminationGracePeriodSeconds"]
        self.container, self.memory, self.cut_off_until = None, None, 0
        self.offline_until = 0
        """The kubelet hears nothing and says nothing until then."""
        self.isolated_until = 0
        """The rank cannot reach its peers until then."""
        self.lateness = None
        """If set, the kubelet takes so long to report the container's next end."""
        self._main = spec["containers"][0]
        self._status = {"name": self._main["name"], "restartCount": 0}
        self._stopping = self._ended = False
        self._target, self._writes = [], []
        self._world.request(self._world.delay(1) + run.wait_for_a_node(), self._bind)

    def watch(self, deleted):
        if not self._stopping and (deleted or terminating(self.obj)):
            self._when_online(self._world.delay(0.5), self._stop)

    def evict(self):
        conditions = self.obj.setdefault("status", {}).setdefault("conditions", [])
        self._target = [self._condition("DisruptionTarget", reason="EvictionByEvictionAPI")]
        conditions += self._target
        self._world.delete(self.obj)
        self._world.changed()

    def shut_down(self):
        """The node stops its pods, and says why only after they have ended."""
        self._target = [self._condition("DisruptionTarget", reason="TerminationByKubelet")]
        self._stop()

    def vanish(self):
        """The node is gone, and its pods are removed for it."""
        self._stopping = self._ended = True
        self._world.finish_deletion(self.obj)
        self._world.changed()
        self.container.sigkill()

    def container_ended(self, code, message):
        if self._ended:
            return
        end = {"exitCode": code, "message": message, "finishedAt": self._world.time()}
        if self.obj["spec"]["restartPolicy"] == "Always" and not self._stopping:
            self._status |= {"state": {"terminated": end}}
            self._write("Running")
            self._when_online(self._world.delay(RESTART_DELAY), self._start)
        else:
            self._status["state"], self._ended = {"terminated": end}, True
            self._write("Failed" if code else "Succeeded")

    def _when_online(self, seconds, action):
        def act():
            if (left := self.offline_until - self._world.clock) <= 0:
                action()
            elif left < math.inf:
                self._when_online(left + self._world.delay(2), action)

        self._world.request(seconds, act)

    def _bind(self):
        if self._world.exists(self.obj) and not terminating(self.obj):
            self.obj["spec"]["nodeName"] = self.node
            self._world.changed(self.obj)
            self._world.request(self._world.delay(START_DELAY), self._start)

    def _start(self):
        if self._stopping or not self._world.exists(self.obj):
            return
        if self.container:
            self._status["lastState"] = self._status["state"]
            self._status["restartCount"] += 1
        self._status["state"] = {"running": {}}
        env = {each["name"]: self._value(each) for each in self._main["env"]}
        self.container = Container(self, env)
        self._write("Running")
        if "livenessProbe" in self._main:
            self._probe(self.container, None)

    def _value(self, variable):
        if source := variable.get("valueFrom", {}).get("configMapKeyRef"):
            return self._world.objects["ConfigMap", source["name"]]["data"].get(source["key"])
        return variable.get("value")

    def _probe(self, container, failures):
        """`failures` is None until the startup probe has passed, which it does only once."""
        if not container.running or self._stopping:
            return
        if container.rank and container.rank.running and container.rank.loaded:
            failures = 0
        elif failures is not None:
            failures += 1
        if failures == PROBE_FAILURES:
            self._world.say(f"{self.name} fails its liveness probe")
            self._signal(container)
        else:
            self._world.after(PROBE_SECONDS, self._probe, container, failures)

    def _stop(self):
        if self._stopping:
            return
        self._stopping = True
        if self.container and self.container.running:
            self._signal(self.container)
        elif not self._ended:
            self._ended = True
            self._write("Failed")

    def _signal(self, container):
        container.sigterm()
        self._world.after(self.grace_seconds, container.sigkill)

    def _condition(self, type, status="True", **more):
        return {"type": type, "status": status, "lastTransitionTime": self._world.time(), **more}

    def _write(self, phase):
        ready = "running" in self._status.get("state", ())
        status = {
            "phase": phase,
            "conditions": [self._condition("Ready", str(ready)), *self._target],
            "containerStatuses": [copy.copy(self._status)],
        }
        self._writes.append(status)
        lateness, self.lateness = self.lateness or self._world.delay(STATUS_DELAY), None
        self._when_online(lateness, self._store)

    def _store(self):
        world, status = self._world, self._writes.pop(0)
        if world.exists(self.obj):
            stored = self.obj.get("status", {}).get("conditions", ())
            if len(status["conditions"]) == 1:
                status["conditions"] += [c for c in stored if c["type"] == "DisruptionTarget"]
            self.obj["status"] = status
            world.changed(self.obj)
            if terminating(self.obj) and status["phase"] != "Running":
                self._when_online(world.delay(1), self._remove)

    def _remove(self):
        if self._world.exists(self.obj):
            self._world.finish_deletion(self.obj)
            self._world.changed()
