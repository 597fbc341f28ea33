"""Each contender is a process of its own on a fresh control plane, measured from its start."""

import asyncio
import os
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

from benchmarks import workload
from benchmarks.cluster import side_by_side
from benchmarks.contenders import ROOT, Running
from benchmarks.trial import Figures
from examples.controller.website import CRD, DEPLOYMENTS, FINALIZER, WEBSITES, Website
from training_operator import Client, Informers, Source, load_config
from training_operator.kube.resources import CONFIG_MAPS, NAMESPACES, PODS
from training_operator.sandbox.binaries import cached
from training_operator.sandbox.control_plane import PROGRESS_INTERVAL, ControlPlane

OURS, WHOLE, KOPF, SHARED = "ours", "ours, whole objects", "kopf", "SharedInformer"
# SharedInformer is newer than the release that the Kubeflow SDKs in our tests allow.
KUBERNETES = "kubernetes==37.0.3"
AT_ONCE = 16
PATIENCE_SECONDS = 3600
# Each namespace has one ConfigMap that lists its sites, and every write sends all of it back.
SITES_PER_NAMESPACE = 20

Wait = Callable[[Callable[[], object]], Awaitable[None]]


@asynccontextmanager
async def _cluster() -> AsyncIterator[tuple[ControlPlane, Client]]:
    with (
        tempfile.TemporaryDirectory() as directory,
        ControlPlane(
            directory, controller_manager=False, environment={PROGRESS_INTERVAL: "1s"}
        ) as plane,
    ):
        async with Client(load_config(plane.kubeconfig)) as client:
            yield plane, client


@contextmanager
def _started(
    plane: ControlPlane, name: str, *arguments: str, path: Path = ROOT
) -> Iterator[tuple[Running, Wait]]:
    """The contender, and a way to wait for a condition that fails if the contender exits."""
    log = plane.directory / "contender.log"
    environment = {"PATH": os.defpath, "KUBECONFIG": plane.kubeconfig, "PYTHONPATH": path}
    with log.open("wb") as output:
        process = subprocess.Popen(
            [sys.executable, "-m", *arguments],
            stdout=output,
            stderr=output,
            cwd=ROOT,
            env=environment,
        )

    async def wait(check: Callable[[], object]) -> None:
        async with asyncio.timeout(PATIENCE_SECONDS):
            while not check():
                if process.poll() is not None:
                    raise RuntimeError(f"{name} has exited:\n{log.read_text()[-2000:]}")
                await asyncio.sleep(0.2)

    try:
        yield Running(name, process, log, 0), wait
    finally:
        process.kill()
        process.wait()


def _figures(running: Running) -> Figures:
    held, peak = running.memory
    return {"CPU, s": running.cpu, "Memory at the end, MiB": held, "Peak memory, MiB": peak}


async def controller(name: str, count: int) -> Figures:
    """Finds the Websites, starts a Deployment for each, and reports it once it is ready."""
    keys = [(f"team-{n // SITES_PER_NAMESPACE}", f"site-{n}") for n in range(count)]
    async with _cluster() as (plane, client):
        plane.install_crds([CRD])
        for namespace in {namespace for namespace, _ in keys}:
            await client.create(NAMESPACES, {"metadata": {"name": namespace}})

        def submit(key: tuple[str, str]) -> Awaitable[object]:
            metadata = {"namespace": key[0], "name": key[1]}
            return client.create(WEBSITES, {"metadata": metadata, "spec": {"image": "web:1"}})

        def become_ready(key: tuple[str, str]) -> Awaitable[object]:
            patch = {"status": {"replicas": 1, "readyReplicas": 1}}
            return client.patch(DEPLOYMENTS, *key, patch, subresource="status", metadata_only=True)

        def all_report(ready: int) -> bool:
            return all(s.status and s.status.ready_replicas == ready for s in sites.all())

        await side_by_side(keys, submit, AT_ONCE)
        informers = Informers(client)
        sites = informers.get(Source(WEBSITES, Website))
        await informers.sync()
        kopf = ("kopf", "run", "--standalone", "--all-namespaces", "--quiet", "-m")
        command = {
            OURS: ("benchmarks.library.our_controller",),
            KOPF: (*kopf, "benchmarks.library.kopf_controller"),
        }[name]
        try:
            with _started(plane, name, *command) as (running, wait):
                await wait(lambda: all_report(0))
                await side_by_side(keys, become_ready, AT_ONCE)
                await wait(lambda: all_report(1))
                await running.quiet()
                figures = _figures(running)
        finally:
            await informers.stop()
        indexes = await client.list(CONFIG_MAPS, field_selector="metadata.name=websites")
        listed = sum(value == "1" for index in indexes for value in index["data"].values())
        if listed != count or any(FINALIZER not in s.metadata.finalizers for s in sites.all()):
            raise RuntimeError(f"{name} has not listed each site, or has left out a finalizer")
        return figures


async def informer(name: str, count: int) -> Figures:
    """Lists the pods, and then sees each of them start."""
    names = [f"pod-{n}" for n in range(count)]
    module, *options = {
        OURS: ["our_informer"],
        WHOLE: ["our_informer", "whole"],
        SHARED: ["shared_informer"],
    }[name]
    path = _kubernetes_package() if name == SHARED else ROOT
    async with _cluster() as (plane, client):

        def submit(pod: str) -> Awaitable[object]:
            body = {"metadata": {"name": pod}, "spec": {"containers": [workload.CONTAINER]}}
            return client.create(PODS, body, metadata_only=True)

        def start(pod: str) -> Awaitable[object]:
            patch = workload.status_patch(pod, "Running")
            place = workload.NAMESPACE, pod
            return client.patch(PODS, *place, patch, subresource="status", metadata_only=True)

        def has_seen(phase: str) -> bool:
            return f"all {phase}" in (plane.directory / "contender.log").read_text()

        await side_by_side(names, submit, AT_ONCE)
        command = f"benchmarks.library.{module}", str(count), *options
        with _started(plane, name, *command, path=path) as (running, wait):
            await wait(lambda: has_seen("Pending"))
            await side_by_side(names, start, AT_ONCE)
            await wait(lambda: has_seen("Running"))
            return _figures(running)


def _kubernetes_package() -> Path:
    def install(prefix: Path) -> None:
        pip = sys.executable, "-m", "pip", "install", "--quiet", "--no-warn-conflicts"
        subprocess.run([*pip, f"--target={prefix}", KUBERNETES], check=True)

    return cached(f"{KUBERNETES.replace('==', '-')}-{sys.implementation.cache_tag}", install)


SCENARIOS = {
    "controller": (controller, (OURS, KOPF)),
    "informer": (informer, (OURS, WHOLE, SHARED)),
}
