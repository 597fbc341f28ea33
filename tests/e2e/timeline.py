"""Every state of some objects with the time at which it was seen, from a watch."""

import json
import subprocess
import threading
import time
from collections.abc import Callable
from urllib.parse import urlencode

from tests.e2e.cluster import Cluster
from training_operator.kube.objects import Json
from training_operator.sandbox.binaries import kubernetes_bin


class Timeline:
    def __init__(self, cluster: Cluster, path: str, **selectors: str):
        self._states: list[tuple[float, Json]] = []
        query = urlencode({"watch": "true", "resourceVersion": "0", **selectors})
        kubectl = [kubernetes_bin() / "kubectl", f"--kubeconfig={cluster.kubeconfig}"]
        self._command = [*kubectl, "get", f"--raw={path}?{query}"]
        self._lock, self._closed = threading.Lock(), False
        threading.Thread(target=self._read, args=[self._watch()], daemon=True).start()

    @property
    def latest(self) -> Json:
        return self._states[-1][1] if self._states else {}

    def first(self, matches: Callable[[Json], object], since: float = 0) -> float | None:
        return next((at for at, state in self._states if at >= since and matches(state)), None)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._process.kill()

    def _watch(self) -> subprocess.Popen[bytes] | None:
        with self._lock:
            if self._closed:
                return None
            self._process = subprocess.Popen(self._command, stdout=subprocess.PIPE)
            return self._process

    def _read(self, process: subprocess.Popen[bytes] | None) -> None:
        """A change of a CRD ends the watches of its objects."""
        while process:
            with process:
                for event in map(json.loads, process.stdout):
                    if event["type"] != "ERROR":
                        self._states.append((time.time(), event["object"]))
            process = self._watch()
