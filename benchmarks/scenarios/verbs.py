"""Times each command, and its twin in Python, at a usual size and at ten times that.

The cluster is a sandbox without its marker, so clients treat it as any other, and pods are real.
"""

import asyncio
import contextlib
import json
import os
import random
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import yaml

from benchmarks import workload
from benchmarks.trial import Figures
from tests.support.standing import PROGRAM, standing_sandbox
from training_operator import JobClient, JobFailed
from training_operator.client.project.archive import pack
from training_operator.client.project.files import choose_files
from training_operator.client.project.options import DEFAULT_WORKSPACE
from training_operator.client.sandbox import MARKER, MARKER_NAMESPACE
from training_operator.sandbox.binaries import kubernetes_bin

T = TypeVar("T")

SIZES = {
    "files": (2_000, 20_000),
    "jobs": (50, 500),
    "replicas": (4, 40),
    "replicas in a manifest": (50, 500),
    # A kubelet serves the last 10 MiB of a log.
    "log lines": (10_000, 100_000),
}
FILE_BYTES = 10_000
READS = 3
"""A call that changes nothing is made this often, and its median counts."""
HANDLES = 9
PATIENCE_SECONDS = 300

IMPORT, STATUS, PACK, TAR = "importing aiohttp", "status JOB", "packing", "tar czf"


def key(what: str, size: int, unit: str) -> str:
    return f"{what}: {size:,} {unit}"


async def verbs() -> Figures:
    return await asyncio.to_thread(_measure)


def _measure() -> Figures:
    with tempfile.TemporaryDirectory() as name, standing_sandbox(Path(name)) as sandbox:
        bench = _Bench(Path(name), Path(sandbox.kubeconfig))
        # The part that leaves the sandbox busiest comes last.
        for unit, part in {
            "replicas in a manifest": bench.render,
            "log lines": bench.logs,
            "files": bench.files,
            "replicas": bench.replicas,
            "jobs": bench.jobs,
        }.items():
            for size in SIZES[unit]:
                bench.size = size, unit
                part(size)
        return bench.figures


class _Bench:
    def __init__(self, directory: Path, kubeconfig: Path) -> None:
        self.figures: Figures = {}
        self.size = 0, ""
        self._directory, self._empty = directory, directory / "empty"
        self._empty.mkdir()
        # Users' kubeconfigs are YAML, which takes longer to read than the sandbox's JSON.
        self._kubeconfig = directory / "kubeconfig"
        self._kubeconfig.write_text(yaml.safe_dump(yaml.safe_load(kubeconfig.read_text())))
        # An installed package has its bytecode.
        self._env = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
        self._client = JobClient(self._kubeconfig)
        self._kubectl("delete", "configmap", MARKER, "-n", MARKER_NAMESPACE)
        spec = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
        claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "spec": spec}
        self._create([claim | {"metadata": {"name": DEFAULT_WORKSPACE}}])

    def render(self, size: int) -> None:
        (manifest := self._directory / "job.json").write_text(json.dumps(_job("rendered", size)))
        output = self._time("render", lambda: self._run(*PROGRAM, "render", manifest), READS)
        assert output.count("\nkind: Pod\n") == size

    def logs(self, size: int) -> None:
        program = f"for n in range({size}): print('step', n, 'loss', 1 / (n + 1), 'lr 0.001')"
        job = self._client.submit([sys.executable, "-c", program], workdir=self._empty)
        job.wait(PATIENCE_SECONDS)
        assert self._time_cli("logs", job.name, times=READS).count("\n") == size
        assert self._time("logs()", job.logs, READS).count("\n") == size
        self._time_cli("logs --tail=10", job.name, times=READS)
        job.delete()

    def files(self, size: int) -> None:
        project, copy = self._directory / f"project-{size}", self._directory / "copy"
        _make_project(project, size)

        def packed() -> None:
            with tempfile.TemporaryFile() as archive:
                pack(project, choose_files(project, [], [], print), archive, lambda done: None)

        self._time(PACK, packed)
        self._time(
            TAR, lambda: self._run("tar", "czf", self._directory / "tar", "-C", project, ".")
        )
        # A job that is starting would take processor time from the next measurement.
        name = self._time_cli("run --detach", "--workdir", project, "--", "true").strip()
        self._cli("wait", name)
        job = self._time("submit()", lambda: self._client.submit("true", workdir=project))
        job.wait(PATIENCE_SECONDS)
        for fetch in (
            lambda: self._time_cli("cp", f"{name}:.", copy),
            lambda: self._time("download()", lambda: job.download(".", copy)),
        ):
            fetch()
            assert len(list(copy.glob("part-*/*"))) == size
            shutil.rmtree(copy)
        self._time("rerun()", job.rerun).delete()
        self._cli("delete", self._time_cli("rerun", name).strip(), name, job.name)
        _until(self._has_no_pods)

    def replicas(self, size: int) -> None:
        program = "import time; print('up', flush=True); time.sleep(9999)"
        words = [sys.executable, "-c", program]
        job = self._client.submit(words, nodes=size, workdir=self._empty)
        _until(lambda: job.status().state == "Running" and job.logs().count("] up\n") == size)
        name = job.name
        self._time(IMPORT, lambda: self._run(sys.executable, "-c", "import aiohttp"), 3 * READS)
        self._time(STATUS, lambda: self._cli("status", name), 3 * READS)
        assert len(self._time("status()", job.status, READS).pods) == size
        self._time_cli("logs", name, times=READS)
        self._time("logs()", job.logs, READS)
        self._time_cli("exec", name, "--", "true", times=READS)
        self._time("exec()", lambda: job.exec(["true"]).check_returncode(), READS)
        assert "<module>" in self._time_cli("stacks", name)
        assert "<module>" in self._time("stacks()", job.stacks)
        self._time_cli("suspend", name)
        _until(lambda: not job.status().pods)
        self._time_cli("resume", name)
        job.delete()
        _until(self._has_no_pods)

    def jobs(self, size: int) -> None:
        """The jobs are suspended, so that no process competes with the commands."""
        self._queue([f"trial-{number}" for number in range(size)], size)
        listed = self._time_cli("status -l", "sweep", "--metric=loss", times=READS)
        assert listed.count("\n") == size + 1
        jobs = self._time("list()", lambda: self._client.list("sweep"), READS)
        assert len(jobs) == size
        # A handle is for one job, so each of these calls is made for a few and its median counts.
        cancelled, awaited, deleted = (iter(jobs[:HANDLES]) for _ in range(3))

        def wait() -> None:
            with contextlib.suppress(JobFailed):
                next(awaited).wait(PATIENCE_SECONDS)

        self._time("get()", lambda: self._client.get(jobs[-1].name), HANDLES)
        self._time("cancel()", lambda: next(cancelled).cancel(), HANDLES)
        self._time("wait()", wait, HANDLES)
        self._time("delete()", lambda: next(deleted).delete(), HANDLES)
        self._queue([job.name for job in jobs[:HANDLES]], size)
        assert self._time_cli("cancel -l", "sweep").count(" cancelled\n") == size
        self._time_cli("wait -l", "sweep", status=1)
        assert self._time_cli("delete -l", "sweep").count(" deleted\n") == size

    def _queue(self, names: list[str], total: int) -> None:
        self._create([_job(name, 2, suspend=True) for name in names])
        _until(lambda: self._cli("status", "-l", "sweep").count("PyTorchJob   Suspended") == total)

    def _has_no_pods(self) -> bool:
        return not self._kubectl("get", "pods", "-o", "name")

    def _time(self, what: str, call: Callable[[], T], times: int = 1) -> T:
        """Notes the call's time and its CPU time, children included. Returns its last result."""
        taken = []
        for _ in range(times):
            start = time.monotonic(), _cpu()
            result = call()
            taken.append((time.monotonic() - start[0], _cpu() - start[1]))
        name = key(what, *self.size)
        self.figures[name], self.figures[f"{name}, CPU"] = map(
            statistics.median, zip(*taken, strict=True)
        )
        return result

    def _time_cli(self, what: str, *words: object, times: int = 1, status: int = 0) -> str:
        return self._time(what, lambda: self._cli(*what.split(), *words, status=status), times)

    def _cli(self, verb: str, *words: object, status: int = 0) -> str:
        return self._run(*PROGRAM, verb, "--kubeconfig", self._kubeconfig, *words, status=status)

    def _create(self, objects: list[object]) -> None:
        path = self._directory / "objects.json"
        path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
        self._kubectl("create", "--validate=false", "-f", path)

    def _kubectl(self, *words: object) -> str:
        cache = f"--cache-dir={self._directory / 'cache'}"
        return self._run(
            kubernetes_bin() / "kubectl", "--kubeconfig", self._kubeconfig, cache, *words
        )

    def _run(self, *words: object, status: int = 0) -> str:
        ended = subprocess.run(
            [*map(str, words)],
            env=self._env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        assert ended.returncode == status, (words, ended.stderr)
        return ended.stdout


def _job(name: str, replicas: int, **run_policy: object) -> object:
    job = workload.job(name, replicas, **run_policy)
    kind = {"apiVersion": workload.JOBS.api_version, "kind": workload.JOBS.kind}
    return kind | job | {"metadata": {"name": name, "labels": {"sweep": "lr"}}}


def _make_project(root: Path, count: int) -> None:
    """Every other file is text, and the rest cannot be compressed."""
    rng = random.Random(count)
    words = [rng.randbytes(4).hex().encode() for _ in range(2_000)]
    for number in range(count):
        (directory := root / f"part-{number // 100}").mkdir(parents=True, exist_ok=True)
        if number % 2:
            content = b" ".join(rng.choices(words, k=FILE_BYTES // 9))
        else:
            content = rng.randbytes(FILE_BYTES)
        (directory / f"file-{number}.dat").write_bytes(content)


def _cpu() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _until(check: Callable[[], object]) -> None:
    give_up_at = time.monotonic() + PATIENCE_SECONDS
    while not check():
        if time.monotonic() > give_up_at:
            raise TimeoutError("the sandbox has not got there")
        time.sleep(0.5)
