"""The nodes that join the real node, and the faults that a test can give them."""

import contextlib
import json
from collections.abc import Iterator
from datetime import UTC, datetime

from tests.e2e.installation import replicas
from tests.e2e.jobs import PATIENCE
from tests.e2e.node import Node
from training_operator.kube.objects import Json

FIRST = "real-node"
"""The node that has the control plane, cluster DNS and the managers."""


class Worker:
    def __init__(self, cluster: Node, number: int):
        self.name = f"node-{number}"
        self._cluster, self._number = cluster, number

    def join(self) -> None:
        self._cluster.script("join", self._number)

    def cut(self) -> None:
        """Its pods run on, and their connections go silent."""
        self._cluster.script("cut", self._number)

    def heal(self) -> None:
        self._cluster.script("heal", self._number)

    def stop_kubelet(self) -> None:
        self._cluster.script("stop-kubelet", self._number)

    def start_kubelet(self) -> None:
        self._cluster.script("start-kubelet", self._number)

    def kill(self) -> None:
        """Its processes end, and their connections close. The Node stays."""
        self._cluster.script("kill", self._number)

    def delete(self) -> None:
        """Deletes the Node, as a cloud's controller does when the machine is gone."""
        self._cluster.kubectl("delete", "node", self.name, "--ignore-not-found")

    def drain(self) -> None:
        """Returns when its pods are gone."""
        self._cluster.kubectl(
            "drain", self.name, "--delete-emptydir-data", f"--timeout={PATIENCE}s"
        )

    def taint(self, taint: str) -> None:
        """`taint` is written as for kubectl: `KEY=VALUE:EFFECT`."""
        self._cluster.kubectl("taint", "node", self.name, taint)

    def set_condition(self, name: str, status: str = "True", reason: str = "Test") -> None:
        now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
        condition = {"type": name, "status": status, "reason": reason, "lastTransitionTime": now}
        patch = json.dumps({"status": {"conditions": [condition]}})
        self._cluster.kubectl("patch", "node", self.name, "--subresource=status", "--patch", patch)

    def condition(self, name: str = "Ready") -> Json:
        conditions = self._cluster.get("node", self.name)["status"]["conditions"]
        return next(each for each in conditions if each["type"] == name)

    def remove(self) -> None:
        """Leaves nothing of it in the cluster, whatever has happened to it."""
        self.kill()
        self.delete()
        here = f"--field-selector=spec.nodeName={self.name}"
        self._cluster.kubectl("delete", "pods", "--all-namespaces", here, "--force")


@contextlib.contextmanager
def joined(cluster: Node, *numbers: int) -> Iterator[dict[str, Worker]]:
    workers = [Worker(cluster, number) for number in numbers]
    with contextlib.ExitStack() as stack:
        for worker in workers:
            stack.callback(worker.remove)
            worker.join()
        yield {worker.name: worker for worker in workers}


@contextlib.contextmanager
def managers_cut_off(cluster: Node, *, from_api_server: bool) -> Iterator[None]:
    """No agent reaches a manager. The kubelet still does, so that it leaves them running."""
    addresses = ",".join(pod["status"]["podIP"] for pod in replicas(cluster).values())
    with contextlib.ExitStack() as stack:
        for port in ["--sport 10443"] + ["--dport 443"] * from_api_server:
            rule = f"PREROUTING --source {addresses} --protocol tcp {port} --jump DROP".split()
            cluster.exec("iptables", "--wait", "-t", "raw", "--insert", *rule)
            stack.callback(cluster.exec, "iptables", "--wait", "-t", "raw", "--delete", *rule)
        yield
