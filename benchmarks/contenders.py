"""The programs that are compared, each run as a process of its own and watched from outside."""

import asyncio
import http.client
import json
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks import workload
from benchmarks.cluster import Cluster, until
from training_operator.kube.errors import AlreadyExists
from training_operator.kube.resources import NAMESPACES, SECRETS, Resource
from training_operator.sandbox.ports import LOOPBACK, reserved_port

ROOT = Path(__file__).parents[1]
OURS, FLOOR, KOPF, GO_TUNED, GO_DEFAULT = "ours", "floor", "kopf", "Go tuned", "Go default"
FT_LAUNCHER = "ft_launcher"
TRAINER, JOBSET, WITH_JOBSET = "Trainer", "JobSet", "Trainer with JobSet"
QPS, THREADS = 5000, 16
TUNING = (f"--kube-api-qps={QPS}", f"--kube-api-burst={QPS}", f"--controller-threads={THREADS}")

_READY = {
    OURS: "",
    FLOOR: "ready",
    KOPF: "Initial authentication has finished",
    GO_TUNED: "Starting workers.*pytorchjob",
    GO_DEFAULT: "Starting workers.*pytorchjob",
    TRAINER: "Starting workers.*trainjob",
    JOBSET: "Starting workers.*JobSet",
}
# The Go operator starts no controller until it finds a certificate here.
_GO_CERTIFICATES = Path("/tmp/k8s-webhook-server/serving-certs")
_WEBHOOKS = Resource(
    "admissionregistration.k8s.io",
    "v1",
    "ValidatingWebhookConfiguration",
    "validatingwebhookconfigurations",
    namespaced=False,
)
QUIET_SECONDS, QUIET_SHARE = 1.0, 0.025


@dataclass(frozen=True)
class Peers:
    """The files of the other operators. A contender whose files are not named is left out."""

    go: Path | None = None
    trainer: Path | None = None
    jobset: Path | None = None
    jobset_crd: Path | None = None
    jobset_agent: Path | None = None
    ft_launcher: Path | None = None

    def can_run(self, name: str) -> bool:
        if name == FT_LAUNCHER:
            return bool(self.ft_launcher)
        if name == WITH_JOBSET:
            return bool(self.trainer and self.jobset and self.jobset_crd)
        return bool(self.go) or name not in (GO_DEFAULT, GO_TUNED)


class Running:
    def __init__(
        self, name: str, process: subprocess.Popen[bytes], log: Path, port: int, metrics_port: int
    ) -> None:
        self.name, self._process, self._log, self._port = name, process, log, port
        self._metrics_port = metrics_port
        self._usage = psutil.Process(process.pid)

    @property
    def cpu(self) -> float:
        """Seconds, in user and kernel mode."""
        return sum(self._usage.cpu_times()[:2])

    @property
    def memory(self) -> tuple[float, float]:
        """Resident MiB: now, and at the peak."""
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        found = dict(re.findall(r"(VmRSS|VmHWM):\s+(\d+)", status))
        return int(found["VmRSS"]) / 1024, int(found["VmHWM"]) / 1024

    def metric(self, name: str, label: str = "") -> float:
        """The sum of the series of that name whose labels hold the text `label`."""
        with closing(http.client.HTTPConnection(LOOPBACK, self._metrics_port)) as connection:
            connection.request("GET", "/metrics")
            lines = connection.getresponse().read().decode().splitlines()
        series = (line for line in lines if line.startswith(name + "{") and label in line)
        return sum(float(line.rpartition(" ")[2]) for line in series)

    def announce(self, jobs: dict[str, int]) -> None:
        """The floor watches nothing, so it is told of the jobs as their submission begins."""
        if self.name == FLOOR and self._process.stdin:
            self._process.stdin.write("".join(f"{j} {n}\n" for j, n in jobs.items()).encode())
            self._process.stdin.close()

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def terminate(self) -> None:
        self._process.terminate()

    async def listening(self) -> None:
        await self.ready("/healthz")

    async def ready(self, probe: str = "/readyz") -> None:
        def started() -> bool:
            if self._process.poll() is not None:
                raise RuntimeError(f"{self.name} has exited:\n{self._log.read_text()[-2000:]}")
            return bool(re.search(_READY[self.name], self._log.read_text()))

        await until(started)
        while self.name == OURS and not await asyncio.to_thread(self._probe, probe):
            started()
            await asyncio.sleep(0.1)

    async def quiet(self) -> None:
        """Waits until it has caught up, so that work it had put off is counted too."""
        before = -1.0
        while (now := self.cpu) - before > QUIET_SECONDS * QUIET_SHARE:
            before = now
            await asyncio.sleep(QUIET_SECONDS)

    @contextmanager
    def stalls(self) -> Iterator[list[float]]:
        """Times the health probe, which the event loop answers: no stall is longer than that."""
        times: list[float] = []
        stop = threading.Event()

        def probe() -> None:
            connection = http.client.HTTPConnection(LOOPBACK, self._port)
            while not stop.wait(0.05):
                started = time.monotonic()
                connection.request("GET", "/healthz")
                connection.getresponse().read()
                times.append(time.monotonic() - started)

        thread = threading.Thread(target=probe)
        thread.start()
        try:
            yield times
        finally:
            stop.set()
            thread.join()

    def _probe(self, path: str) -> bool:
        connection = http.client.HTTPConnection(LOOPBACK, self._port)
        try:
            connection.request("GET", path)
            return connection.getresponse().status == 200
        except OSError:
            return False
        finally:
            connection.close()


@asynccontextmanager
async def started(
    name: str, cluster: Cluster, binary: Path | None, more_flags: Sequence[str] = ()
) -> AsyncIterator[Running]:
    """Starts a contender, and does not wait for it."""
    plane = cluster.plane
    patterns, log = plane.directory / "patterns.json", plane.directory / f"{name}.log"
    workload.write_patterns(patterns)
    environment = {"PATH": os.defpath, "KUBECONFIG": plane.kubeconfig, "PATTERNS": patterns}
    with ExitStack() as stack:
        probes, metrics, webhooks = (stack.enter_context(reserved_port()) for _ in range(3))
        flags = [
            f"--kubeconfig={plane.kubeconfig}",
            f"--health-probe-bind-address={LOOPBACK}:{probes}",
            f"--metrics-bind-address={LOOPBACK}:{metrics}",
        ]
        go_flags = [*flags, f"--webhook-server-port={webhooks}"]
        config = plane.directory / f"{name}.json"
        kopf = ["run", "--standalone", "--all-namespaces", "-m", "benchmarks.kopf_operator"]
        command = {
            OURS: [sys.executable, ROOT / "cmd/manager", *flags, *more_flags],
            FLOOR: [sys.executable, "-m", "benchmarks.bare"],
            KOPF: [sys.executable, "-m", "kopf", *kopf],
            GO_DEFAULT: [binary, *go_flags],
            GO_TUNED: [binary, *go_flags, *TUNING],
            TRAINER: [binary, f"--config={config}"],
            JOBSET: [binary, f"--config={config}"],
        }[name]
        if name in (TRAINER, JOBSET):
            config.write_text(json.dumps(configuration(name, probes, metrics, webhooks)))
        if name in (GO_DEFAULT, GO_TUNED, TRAINER, JOBSET):
            await _prepare_for_go(cluster, stack)
        output = stack.enter_context(log.open("wb"))
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=output, stderr=output, cwd=ROOT, env=environment
        )
        try:
            yield Running(name, process, log, probes, metrics)
        finally:
            process.kill()
            process.wait()


def configuration(name: str, probes: int, metrics: int, webhooks: int) -> dict[str, object]:
    """Tuned as the Go operator is. JobSet has no setting for its workers."""
    common = {
        "kind": "Configuration",
        "leaderElection": {"leaderElect": False},
        "health": {"healthProbeBindAddress": f"{LOOPBACK}:{probes}"},
        "metrics": {"bindAddress": f"{LOOPBACK}:{metrics}"},
        "webhook": {"host": LOOPBACK, "port": webhooks},
        "clientConnection": {"qps": QPS, "burst": QPS},
    }
    if name == JOBSET:
        return common | {
            "apiVersion": "config.jobset.x-k8s.io/v1alpha1",
            "internalCertManagement": {"enable": False},
        }
    return common | {
        "apiVersion": "config.trainer.kubeflow.org/v1alpha1",
        "certManagement": {"enable": False},
        "controller": {"groupKindConcurrency": {"TrainJob.trainer.kubeflow.org": THREADS}},
    }


async def _prepare_for_go(cluster: Cluster, stack: ExitStack) -> None:
    """Its certificate rotator needs these. The webhook has no rules, so nothing calls it."""
    unused = {
        "name": "unused.example.com",
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
        "clientConfig": {"url": f"https://{LOOPBACK}/"},
    }
    configuration = {"name": "validator.training-operator.kubeflow.org"}
    secret = {"namespace": "kubeflow", "name": "training-operator-webhook-cert"}
    with suppress(AlreadyExists):
        await cluster.client.create(NAMESPACES, {"metadata": {"name": "kubeflow"}})
        await cluster.client.create(SECRETS, {"metadata": secret})
        await cluster.client.create(_WEBHOOKS, {"metadata": configuration, "webhooks": [unused]})
    _GO_CERTIFICATES.mkdir(parents=True, exist_ok=True)
    for source, name in ((cluster.plane.certificate, "tls.crt"), (cluster.plane.key, "tls.key")):
        if not (target := _GO_CERTIFICATES / name).exists():
            shutil.copy(source, target)
            stack.callback(target.unlink)
