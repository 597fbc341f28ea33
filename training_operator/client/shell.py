"""Runs a user's command in a job's pod, in the surroundings of the job's own command."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager

from training_operator.client.job import ClusterJob
from training_operator.client.pods import JobPod
from training_operator.kube.client import Client
from training_operator.kube.exec import ExecProcess

WORKDIR = "TRAINING_WORKDIR"
"""A container's variable with the directory where its command runs, if not in `workingDir`."""
VENV = "TRAINING_VENV"
"""A container's variable with the virtual environment that its command uses."""

_SHELL = ("sh", "-c", "if command -v bash > /dev/null; then exec bash; else exec sh; fi")
_PREPARATIONS = {WORKDIR: f'cd "${WORKDIR}"', VENV: f'PATH="${VENV}/bin:$PATH"'}


def enter(
    client: Client, job: ClusterJob, pod: JobPod, command: Sequence[str], *, stdin: bool, tty: bool
) -> AbstractAsyncContextManager[ExecProcess]:
    """An empty `command` starts a shell."""
    command = command or _SHELL
    # An image may have no shell, so one is used only where there is something to prepare.
    if steps := [step for name, step in _PREPARATIONS.items() if name in pod.variables]:
        command = ["sh", "-c", " && ".join([*steps, 'exec "$@"']), "sh", *command]
    return client.exec(job.namespace, pod.name, pod.container, command, stdin=stdin, tty=tty)
