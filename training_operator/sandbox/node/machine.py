"""Turns a container's spec into a local command. This machine takes the place of its image."""

import asyncio
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from training_operator.kube.client import Client
from training_operator.kube.objects import Json
from training_operator.sandbox import supervisor
from training_operator.sandbox.errors import Unsupported
from training_operator.sandbox.node import limits, network, volumes
from training_operator.sandbox.node.local_spec import Entrypoints
from training_operator.sandbox.node.logs import PodLogs
from training_operator.sandbox.node.mpi.hosts import MpiHosts
from training_operator.sandbox.node.mpi.pods import role_of
from training_operator.sandbox.node.variables import expand, variables_of

# The variables that an image would set. Pods inherit nothing else from the user, such as a proxy.
INHERITED = ("HOME", "LANG", "LC_ALL", "LD_LIBRARY_PATH", "LOGNAME", "PYTHONPATH", "TZ", "USER")


class Launch(NamedTuple):
    command: list[str]
    env: dict[str, str]
    directory: Path
    termination_log: Path
    mounts: dict[str, Path]

    async def start(self, command: list[str], output: int) -> asyncio.subprocess.Process:
        """Runs a command of the container under the supervisor. Closing its stdin kills it."""
        process = await asyncio.create_subprocess_exec(
            *supervisor.COMMAND,
            stdin=asyncio.subprocess.PIPE,
            stdout=output,
            stderr=asyncio.subprocess.STDOUT,
            cwd=self.directory,
            start_new_session=True,
        )
        assert process.stdin
        process.stdin.write(supervisor.encode_command(command, self.env))
        return process


def no_such_program(name: str) -> str:
    package = {"torchrun": "pytorch-cpu", "mpirun": "openmpi=4"}.get(name, "PACKAGE")
    return (
        f"{name!r} is not a program on this machine, and the sandbox ignores images. "
        f"Install it, or take it from conda-forge with --conda {package}"
    )


class Machine:
    """Keeps pods' files in `directory`. Programs come from `search_first`, and then from PATH."""

    def __init__(
        self,
        directory: Path,
        search_first: Sequence[Path] = (),
        variables: Mapping[str, str] | None = None,
        entrypoints: Entrypoints | None = None,
    ) -> None:
        """Every container gets `variables`, in place of its own of the same names."""
        self._variables = variables or {}
        self.entrypoints = entrypoints or {}
        self.logs = PodLogs()
        tools = network.network_tools()
        self._directory = directory
        self._tools = tools / "bin"
        self._path = os.pathsep.join([*map(str, search_first), *os.get_exec_path()])
        # LD_PRELOAD cannot name a path that has a space in it, as the cache's may.
        self._library = directory / network.LIBRARY
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._library.symlink_to(tools / network.LIBRARY)
        self._mpi_hosts = MpiHosts(directory / "mpi")

    def pod_directory(self, pod: Json) -> Path:
        return self._directory / "pods" / str(pod["metadata"]["uid"])

    def write_hosts(self, pod: Json, text: str) -> None:
        home = self.pod_directory(pod)
        home.mkdir(parents=True, exist_ok=True)
        (home / "hosts.new").write_text(text)
        (home / "hosts.new").replace(home / "hosts")

    async def launch(self, client: Client, pod: Json, container: Json) -> Launch:
        """Raises MissingInput if a ConfigMap or Secret is absent. Unsupported is permanent."""
        variables = await variables_of(client, pod, container, self._variables)
        if variables.get("PET_NPROC_PER_NODE") in ("auto", "gpu") and any(
            limits.devices(pod["spec"])
        ):
            # Without a GPU, torchrun would fail, or start a process for each CPU in every pod.
            variables["PET_NPROC_PER_NODE"] = "1"
        log = self.pod_directory(pod) / f"{container['name']}.termination-log"
        log.write_bytes(b"")
        mounts = await self._mount_directories(client, pod, container, variables)
        mounts[container["terminationMessagePath"]] = log

        words = (*container["command"], *container.get("args", ()))
        command = [volumes.relocate(expand(word, variables), mounts) for word in words]
        env = self._env(pod, {k: volumes.relocate(v, mounts) for k, v in variables.items()})
        directory = Path(volumes.relocate(container.get("workingDir", ""), mounts)).absolute()
        if not directory.is_dir():
            raise Unsupported(f"workingDir {directory} is not a directory on this machine")
        if role_of(container):
            env = self._mpi_hosts.add(pod, self.pod_directory(pod), directory, env)
        program = directory / command[0] if "/" in command[0] else command[0]
        if not shutil.which(program, path=env["PATH"]):
            raise Unsupported(no_such_program(command[0]))
        return Launch(command, env, directory, log, mounts)

    async def _mount_directories(
        self, client: Client, pod: Json, container: Json, variables: dict[str, str]
    ) -> dict[str, Path]:
        declared = {volume["name"]: volume for volume in pod["spec"].get("volumes", ())}
        own, claims = self.pod_directory(pod) / "volumes", self._directory / "claims"
        mounts = {}
        for path, mount in volumes.mounts_of(container).items():
            volume = declared[mount["name"]]
            root = await volumes.prepare(client, pod, volume, own, claims)
            part = Path(mount.get("subPath") or expand(mount.get("subPathExpr", ""), variables))
            if part.is_absolute() or ".." in part.parts:
                raise Unsupported(f"subPathExpr leads out of volume {mount['name']}")
            mounts[path] = root / part
            if part.parts and not mounts[path].exists():
                mounts[path].mkdir(parents=True)
        return mounts

    def _env(self, pod: Json, variables: dict[str, str]) -> dict[str, str]:
        home = self.pod_directory(pod)
        (home / "tmp").mkdir(exist_ok=True)
        env = {name: os.environ[name] for name in INHERITED if name in os.environ}
        env |= {"PATH": self._path, "HOSTNAME": network.hostname(pod), "TMPDIR": str(home / "tmp")}
        env |= variables
        return env | {
            "PATH": f"{self._tools}{os.pathsep}{env['PATH']}",
            "LD_PRELOAD": f"{self._library} {env.get('LD_PRELOAD', '')}".strip(),
            "SANDBOX_POD_IP": pod["status"]["podIP"],
            "SANDBOX_HOSTNAME": network.hostname(pod),
            "SANDBOX_HOSTS": str(home / "hosts"),
            # gRPC's own resolver would go around the C library.
            "GRPC_DNS_RESOLVER": "native",
        }
