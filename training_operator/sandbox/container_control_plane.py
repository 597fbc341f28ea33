"""The control plane in Docker, for a machine that cannot run its programs.

The image holds only the programs and their loader, so it needs no registry. Each program runs in a
container of its own. As in a pod, they share one network, which is that of etcd's container.
"""

import os
import shutil
import socket
import tempfile
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from training_operator.sandbox.binaries import kubernetes_bin
from training_operator.sandbox.control_plane import START_TIMEOUT, ControlPlane
from training_operator.sandbox.errors import SandboxError
from training_operator.sandbox.ports import LOOPBACK

if TYPE_CHECKING:
    from testcontainers.core.container import DockerContainer

IMAGE = "training-operator-control-plane"
PLATFORM = "linux/amd64"
PROGRAMS = ("etcd", "etcdctl", "kube-apiserver", "kube-controller-manager", "kubectl")
# Kubernetes' programs use no library, but they are started by glibc's loader.
LOADER = "x86_64-conda-linux-gnu/sysroot/lib64/ld-linux-x86-64.so.2"
DOCKERFILE = """\
FROM scratch
COPY ld-linux-x86-64.so.2 /lib64/
COPY bin/ /bin/
"""
CREDENTIALS = ("*.crt", "*.key", "tokens.csv", "kubeconfig")


class ContainerControlPlane(ControlPlane):
    """A `ControlPlane` whose programs run in Docker. Needs the `container` extra.

    The API server is published on this machine's loopback. It cannot call a webhook there, and
    neither it nor `kubectl` can read this machine's files: give manifests as `input`.
    """

    def __enter__(self) -> Self:
        try:
            from docker.errors import DockerException  # type: ignore[import-untyped]
            from testcontainers.core.container import DockerContainer  # noqa: F401
        except ImportError:
            raise SandboxError(
                "a control plane in a container needs the 'container' extra. In a clone of the "
                "project, run: pip install '.[container]'. Anywhere else, run: "
                "pip install testcontainers"
            ) from None
        try:
            return super().__enter__()
        except DockerException as error:
            raise SandboxError(
                f"cannot start the control plane in Docker: {error}. "
                "Check that Docker runs, and that DOCKER_HOST names it"
            ) from error

    @cached_property
    def _containers(self) -> "dict[str, DockerContainer]":
        return {}

    def _install(self) -> Path:
        from testcontainers.core.docker_client import DockerClient

        with closing(DockerClient().client) as docker:
            programs = kubernetes_bin(for_container=True)
            # The directory's name changes with the programs' versions.
            self._image = f"{IMAGE}:{programs.parent.name}"
            if not docker.images.list(self._image):
                _build_image(self._image, programs)
        return Path("/bin")

    def _start(self, program: str, *flags: str) -> None:
        from testcontainers.core.container import DockerContainer

        container = DockerContainer(self._image, env=dict(self._environment))
        container.image = self._image  # Built here, so a mirror's prefix does not apply.
        options = {"working_dir": str(self.directory)}
        if program == "etcd":
            # `with_bind_ports` would publish the port on every interface.
            container.ports[str(self.port)] = (LOOPBACK, self.port)  # type: ignore[assignment]
        else:
            options["network_mode"] = f"container:{self._containers['etcd'].get_container_id()}"
        if program == "kube-apiserver":
            # Docker forwards a published port to the container's own address.
            flags = (*flags, "--bind-address=0.0.0.0")
        container.with_command([str(self._bin / program), *flags]).with_kwargs(**options)
        for pattern in CREDENTIALS:
            for file in self.directory.glob(pattern):
                container.with_copy_into_container(file, str(file), 0o600)
        self._containers[program] = container.__enter__()  # A failed start removes it.

    def _stop(self, program: str) -> None:
        if program in self._containers:
            try:
                self._log(program)
            finally:
                self._containers.pop(program).stop()

    def _log(self, program: str) -> Path:
        """Copies the container's output to the file that a local program would have written."""
        path = super()._log(program)
        path.write_bytes(self._containers[program].get_wrapped_container().logs())
        return path

    def _exited(self) -> list[str]:
        for container in self._containers.values():
            container.reload()
        return [name for name, each in self._containers.items() if each.status == "exited"]

    def _run(self, program: str, *args: str, input: str | None = None) -> str:
        # testcontainers' own `exec` has no standard input, and mixes the two outputs.
        from docker.utils import socket as frames  # type: ignore[import-untyped]

        etcd = self._containers["etcd"]
        api = etcd.get_docker_client().client.api
        command = [str(self._bin / program), *args]
        process = api.exec_create(etcd.get_container_id(), command, stdin=True)
        with (
            closing(api.exec_start(process, socket=True)) as stream,
            socket.socket(fileno=os.dup(stream.fileno())) as stdin,
        ):
            stdin.settimeout(START_TIMEOUT)
            stdin.sendall((input or "").encode())
            stdin.shutdown(socket.SHUT_WR)
            parts = (frames.demux_adaptor(*each) for each in frames.frames_iter(stream, tty=False))
            outputs = frames.consume_socket_output(parts, demux=True)
        stdout, stderr = ((output or b"").decode() for output in outputs)
        if api.exec_inspect(process)["ExitCode"]:
            raise SandboxError(f"{program} failed: {(stderr or stdout).strip()}")
        return str(stdout)


def _build_image(name: str, programs: Path) -> None:
    from testcontainers.core.image import DockerImage

    with tempfile.TemporaryDirectory() as directory:
        context = Path(directory)
        (context / "Dockerfile").write_text(DOCKERFILE)
        shutil.copy(programs.parent / LOADER, context)
        (context / "bin").mkdir()
        for program in PROGRAMS:
            shutil.copy(programs / program, context / "bin")
        with DockerImage(context, tag=name, clean_up=False, platform=PLATFORM):
            pass
