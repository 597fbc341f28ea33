"""Puts a project's archive into a job's directory, before the job exists."""

import asyncio
import os
from typing import IO

from training_operator.client.errors import TransferError, Warn
from training_operator.client.files import Progress
from training_operator.client.files.job_pods import PodSpec
from training_operator.client.files.transfer_pod import run_in_new_pod, transfer_spec
from training_operator.client.project import start
from training_operator.client.project.manifest import START_SOURCE, WORKING_DIRECTORY
from training_operator.client.project.workspace import Directory
from training_operator.kube.client import Client
from training_operator.kube.exec import MESSAGE_BYTES, ExecProcess
from training_operator.model.waiting import some


async def upload(
    client: Client,
    namespace: str,
    pod: PodSpec,
    archive: IO[bytes],
    directory: Directory,
    name: str,
    warn: Warn,
    progress: Progress,
    *,
    unpack: bool,
) -> None:
    """`pod` is one that the job will have. Unpacking now keeps its GPUs from waiting for that."""
    volume = pod.mounts(directory.claim)
    mount = {"name": volume, "mountPath": WORKING_DIRECTORY, "subPath": directory.path}
    size = archive.seek(0, 2)
    # A command is part of a URL, which proxies limit to 8 kB. So the program is input too.
    program = START_SOURCE.encode()
    load = f"import sys; exec(sys.stdin.buffer.read({len(program)}))"
    command = ["env", f"{start.WORKDIR_VARIABLE}={WORKING_DIRECTORY}", "python3", "-c", load]
    command += ["--receive", name, str(size), *["--unpack"] * unpack]
    spec = transfer_spec(pod.spec, pod.container, mount)
    async with run_in_new_pod(client, namespace, spec, command, warn, stdin=True) as process:
        await process.write(program)
        sending = asyncio.create_task(_send(process, archive, size, progress))
        try:
            kept, said = await process.communicate()
        finally:
            sending.cancel()
    if process.exit_code:
        why = said.decode(errors="replace").strip() or f"exit code {process.exit_code}"
        raise TransferError(f"the project could not be put in {directory}: {why}")
    if kept:
        names = some(os.fsdecode(kept).split("\0"))
        warn(f"the earlier job has written these, so they were not replaced by yours: {names}")


async def _send(process: ExecProcess, archive: IO[bytes], size: int, progress: Progress) -> None:
    archive.seek(0)
    while data := archive.read(MESSAGE_BYTES):
        await process.write(data)
        progress("Sending", archive.tell(), size)
