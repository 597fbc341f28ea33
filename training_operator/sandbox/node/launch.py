"""A container's command and surroundings, as they are on this machine."""

import asyncio
import shutil
from asyncio.subprocess import DEVNULL, PIPE, STDOUT
from pathlib import Path
from typing import NamedTuple

from training_operator.sandbox import supervisor


class Launch(NamedTuple):
    command: list[str]
    env: dict[str, str]
    directory: Path
    termination_log: Path
    mounts: dict[str, Path]
    warnings: list[str]
    """For the start of the container's log."""

    def has_program(self, name: str) -> bool:
        program = self.directory / name if "/" in name else name
        return shutil.which(program, path=self.env["PATH"]) is not None

    async def start(
        self, command: list[str], stdout: int, stderr: int = STDOUT, stdin: int = DEVNULL
    ) -> asyncio.subprocess.Process:
        """Runs a command of the container under the supervisor, and returns the supervisor.

        Closing the supervisor's stdin kills the command, which itself reads from `stdin`.
        """
        process = await asyncio.create_subprocess_exec(
            *supervisor.COMMAND,
            stdin=PIPE,
            stdout=stdout,
            stderr=stderr,
            pass_fds=() if stdin == DEVNULL else (stdin,),
            cwd=self.directory,
            start_new_session=True,
        )
        assert process.stdin
        process.stdin.write(supervisor.encode_command(command, self.env, stdin))
        return process
