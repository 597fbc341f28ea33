"""Copies a file or a directory from a job, while it runs or after it has ended."""

import asyncio
import contextlib
import posixpath
import socket
import tarfile
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from training_operator.client.errors import PathNotFound, TransferError, Warn
from training_operator.client.files import Progress
from training_operator.client.files.extract import extract
from training_operator.client.files.job_pods import PodSpec, former_specs, pod_specs
from training_operator.client.files.transfer_pod import (
    MADE_FOR_THE_JOB,
    run_in_new_pod,
    transfer_spec,
)
from training_operator.client.job import ClusterJob
from training_operator.client.pods import running_pods
from training_operator.client.project.start import OWN_DIRECTORY, WORKDIR_VARIABLE
from training_operator.client.views.summary import summarize
from training_operator.client.watching import pods_stopped
from training_operator.kube.client import Client
from training_operator.kube.errors import KubeError
from training_operator.kube.exec import ExecProcess
from training_operator.kube.objects import Json

_NO_SUCH_PATH = 44
_MOST_SAID = 2000
# A link that is named is followed. Those inside a directory are not.
_PACK = f"""
if [ -d "$1" ]; then cd "$1" && exec tar -cf - --exclude=./{OWN_DIRECTORY} .; exit 2; fi
[ -e "$1" ] && exec tar -chf - -C "$(dirname "$1")" "./$(basename "$1")"
near=$(dirname "$1"); while [ ! -d "$near" ]; do near=$(dirname "$near"); done
echo "$near has:" $(ls -p "$near" | head -n 20) >&2; exit {_NO_SUCH_PATH}
"""
_ENDS_WITH_POD = {"emptyDir", *MADE_FOR_THE_JOB}


async def download(
    client: Client,
    job: ClusterJob,
    path: str,
    destination: Path,
    warn: Warn,
    progress: Progress,
    replicas: Sequence[str] = (),
) -> Path:
    """As `cp -r`: the copy goes into `destination` if that is a directory. Returns its path.

    A relative `path` starts at the job's working directory.
    """
    name = "" if path.endswith(("/.", "..", "../")) else PurePosixPath(path).name
    target = destination / name if destination.is_dir() else destination
    if target != destination and target.is_symlink():
        raise TransferError(f"{target} is a link, and nothing is written through one. Remove it")
    target.parent.mkdir(parents=True, exist_ok=True)
    copy = _Copy(f"{job.name}:{path}", target, warn, progress)
    if summarize(job.kind, job.object).has_ended:
        await pods_stopped(client, [job], warn)
    pods = await pod_specs(client, job, replicas)
    if pod := next((each for each in pods if each.is_running), None):
        command = _command(_in_pod(pods[pod], path))
        try:
            async with client.exec(job.namespace, pod.name, pod.container, command) as process:
                return await copy.receive(process)
        except (KubeError, TransferError):
            # A pod that ends takes its commands with it, and the files may still be on a volume.
            if pod in await running_pods(client, job, replicas):
                raise
    specs = [*pods.values()] or await former_specs(client, job)
    for spec in specs:
        if mount := _lasting_mount(spec, full := _in_pod(spec, path)):
            new = transfer_spec(spec.spec, spec.container, mount)
            async with run_in_new_pod(client, job.namespace, new, _command(full), warn) as process:
                return await copy.receive(process)
    raise PathNotFound(_not_kept(job, path, specs))


def _command(path: str) -> list[str]:
    return ["sh", "-c", _PACK, "sh", path if path.startswith("/") else f"./{path}"]


def _in_pod(pod: PodSpec, path: str) -> str:
    variables = {each["name"]: each.get("value", "") for each in pod.container.get("env", ())}
    directory = variables.get(WORKDIR_VARIABLE, "").replace("$$", "$")
    directory = directory or pod.container.get("workingDir", "")
    return posixpath.normpath(posixpath.join(directory, path))


def _lasting_mounts(pod: PodSpec) -> list[Json]:
    lasting = {v["name"] for v in pod.spec.get("volumes", ()) if _ENDS_WITH_POD.isdisjoint(v)}
    return [mount for mount in pod.container.get("volumeMounts", ()) if mount["name"] in lasting]


def _lasting_mount(pod: PodSpec, path: str) -> Json | None:
    """The mount that holds the path, if its volume outlives the pod."""
    mounts = pod.container.get("volumeMounts", ())
    around = (each for each in mounts if PurePosixPath(path).is_relative_to(each["mountPath"]))
    innermost = max(around, key=lambda each: len(each["mountPath"]), default=None)
    if innermost is None or innermost not in _lasting_mounts(pod):
        return None
    if "subPathExpr" in innermost:
        raise TransferError(f"{innermost['mountPath']} has a subPathExpr, so only its pod finds it")
    return dict(innermost)


def _not_kept(job: ClusterJob, path: str, specs: Sequence[PodSpec]) -> str:
    if not specs:
        return (
            f"{job.title} has no pods, and what volumes they had is not known. Its runtime must "
            "exist, and a kind of your own needs --plugin"
        )
    written = (m for spec in specs for m in _lasting_mounts(spec) if not m.get("readOnly"))
    kept = ", ".join(dict.fromkeys(mount["mountPath"] for mount in written))
    others = f"Only files in {kept} outlive its pods" if kept else "It has none"
    return f"no pod of {job.title} runs, and {path} is not on a volume. {others}"


class _Copy:
    def __init__(self, source: str, target: Path, warn: Warn, progress: Progress) -> None:
        self._source, self._target, self._warn, self._progress = source, target, warn, progress

    async def receive(self, process: ExecProcess) -> Path:
        """A thread writes the files, since `tarfile` blocks. A socket pair carries the archive."""
        ours, theirs = socket.socketpair()
        ours.setblocking(False)
        writing = asyncio.create_task(asyncio.to_thread(self._extract, theirs))
        try:
            said = await self._forward(process, ours)
        finally:
            ours.close()
            (failure,) = await asyncio.gather(writing, return_exceptions=True)
        if said is not None:
            self._check(process.exit_code, said, is_whole=not failure)
        if isinstance(failure, tarfile.TarError | OSError):
            raise TransferError(f"{self._source} was not copied whole: {failure}")
        if failure:
            raise failure
        return self._target

    def _extract(self, source: socket.socket) -> None:
        with source, source.makefile("rb") as stream:
            extract(stream, self._target, self._warn)
            while stream.read(2**16):  # The archive ends with padding.
                pass

    async def _forward(self, process: ExecProcess, sink: socket.socket) -> str | None:
        """What the command said on standard error, or None if the thread gave up first."""
        said, count = b"", 0
        with contextlib.suppress(ConnectionError):
            async for stream, data in process.output():
                if stream == "stderr":
                    said = (said + data)[-_MOST_SAID:]
                else:
                    await asyncio.get_running_loop().sock_sendall(sink, data)
                    self._progress("Copying", count := count + len(data), None)
            return said.decode(errors="replace").strip()
        return None

    def _check(self, exit_code: int, said: str, *, is_whole: bool) -> None:
        if exit_code == _NO_SUCH_PATH:
            raise PathNotFound(f"{self._source}: no such file or directory. {said}")
        changes = ("changed as we read it", "removed before we read it")
        if exit_code == 1 and is_whole and all(line.endswith(changes) for line in said.split("\n")):
            self._warn(f"the job wrote to these meanwhile, so copy them again later:\n{said}")
        elif exit_code:
            why = said or f"tar ended with {exit_code}"
            raise TransferError(f"{self._source} was not copied whole: {why}")
