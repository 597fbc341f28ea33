"""Runs a user's command in a job's pod, in the surroundings of the job's own command."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from subprocess import CompletedProcess

from training_operator.client.job import ClusterJob
from training_operator.client.pods import JobPod, none_running, running_pods
from training_operator.client.project.start import VENV_VARIABLE, WORKDIR_VARIABLE
from training_operator.kube.client import Client
from training_operator.kube.exec import ExecProcess

_SHELL = ("sh", "-c", "if command -v bash > /dev/null; then exec bash; else exec sh; fi")
_PREPARATIONS = {
    WORKDIR_VARIABLE: f'cd "${WORKDIR_VARIABLE}"',
    VENV_VARIABLE: f'PATH="${VENV_VARIABLE}/bin:$PATH"',
}


def enter(
    client: Client, job: ClusterJob, pod: JobPod, command: Sequence[str], *, stdin: bool, tty: bool
) -> AbstractAsyncContextManager[ExecProcess]:
    """An empty `command` starts a shell."""
    command = command or _SHELL
    # An image may have no shell, so one is used only where there is something to prepare.
    if steps := [step for name, step in _PREPARATIONS.items() if name in pod.variables]:
        command = ["sh", "-c", " && ".join([*steps, 'exec "$@"']), "sh", *command]
    return client.exec(job.namespace, pod.name, pod.container, command, stdin=stdin, tty=tty)


async def capture(
    client: Client, job: ClusterJob, command: Sequence[str], replicas: Sequence[str]
) -> CompletedProcess[str]:
    """Runs a command with no input, in the first of these replicas that runs."""
    if not (pods := await running_pods(client, job, replicas)):
        raise none_running(job, replicas)
    async with enter(client, job, pods[0], command, stdin=False, tty=False) as process:
        out, err = (each.decode(errors="replace") for each in await process.communicate())
    return CompletedProcess(command, process.exit_code, out, err)
