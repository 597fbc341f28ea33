"""The cluster of real-node.sh, which has no network and so no public images.

The node lives in a network namespace of its own. Tests stay outside, where they can install
packages, and reach the API server through a port on loopback.
"""

import contextlib
import os
import shutil
import socket
import socketserver
import subprocess
import tempfile
import threading
import uuid
from collections.abc import Iterator
from pathlib import Path

import pytest
import yaml

from tests.e2e import images
from tests.e2e.cluster import Cluster, run
from tests.e2e.environments import Environment
from training_operator.kube.objects import Json
from training_operator.sandbox.binaries import DEFAULT_KUBERNETES, environment, kubernetes_bin

SCRIPT = Path(__file__).with_name("real-node") / "real-node.sh"
DEBIAN_PACKAGES = (
    *("containerd", "runc", "containernetworking-plugins", "iptables", "conntrack"),
    *("iproute2", "busybox-static", "openssl"),
    *("gcc", "libc6-dev"),  # the MPI examples compile their program in a pod
)


class Node(Cluster):
    busybox = images.BUSYBOX
    manager_flags = (
        f"--pytorch-init-container-image={images.BUSYBOX}",
        f"--mpi-kubectl-delivery-image={images.KUBECTL_DELIVERY}",
    )

    def __init__(self, kubeconfig: Path, directory: Path):
        super().__init__(kubeconfig)
        self.directory = directory
        self._prefixes: dict[Environment, Path] = {}

    def script(self, verb: str, *args: object) -> str:
        return run(SCRIPT, verb, self.directory, *args)

    def exec(self, *command: object) -> str:
        """Runs a command in the first node's network, with cluster DNS, kubectl and ctr set up."""
        return self.script("exec", *command)

    @contextlib.contextmanager
    def new_image(self, name: str, user: str = "") -> Iterator[Path]:
        """An empty directory, which every node has as an image afterwards."""
        with tempfile.TemporaryDirectory() as root:
            Path(root).chmod(0o755)
            yield Path(root)
            self.script("image", name, root, user)

    def adapt(self, document: Json, environment: Environment) -> None:
        if document["kind"] == "PersistentVolumeClaim":
            document["spec"]["volumeName"] = self._new_volume(document["spec"])
        if environment not in self._prefixes:
            prefix = environment.install()
            with self.new_image(images.name_for(prefix)) as root:
                images.write_stand_in(root, prefix)
            self._prefixes[environment] = prefix
        images.use_stand_in(document, self._prefixes[environment])

    def _new_volume(self, claim: Json) -> str:
        """The cluster has no provisioner. All nodes see its directory, as on a file server."""
        name = f"volume-{uuid.uuid4()}"
        spec = {
            "accessModes": claim["accessModes"],
            "capacity": claim["resources"]["requests"],
            "hostPath": {"path": f"{self.directory}/{name}", "type": "DirectoryOrCreate"},
        }
        volume = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}}
        self.kubectl("create", "--filename=-", input=yaml.safe_dump(volume | {"spec": spec}))
        return name


@contextlib.contextmanager
def real_node(scratch: Path, keep_in: Path | None) -> Iterator[Node]:
    """A new node, or the one in `keep_in`, which is started if need be and left running."""
    if os.geteuid() != 0:
        pytest.exit("the real node needs root; without it, use --k3s or --kubeconfig=FILE", 2)
    # Not under `scratch`: the path must be short enough for a Unix socket.
    directory = keep_in or Path(tempfile.mkdtemp(prefix="real-node-"))
    with contextlib.ExitStack() as stack:
        if not keep_in:
            stack.callback(run, SCRIPT, "down", directory)
        if subprocess.run([SCRIPT, "exec", directory, "true"], capture_output=True).returncode:
            _start(directory)
        node = Node(scratch / "kubeconfig", directory)
        config = yaml.safe_load((directory / "admin.kubeconfig").read_text())
        port = stack.enter_context(_relay(directory))
        config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{port}"
        node.kubeconfig.write_text(yaml.safe_dump(config))
        if images.KUBECTL_DELIVERY not in node.exec("ctr", "images", "list", "--quiet"):
            with node.new_image(images.KUBECTL_DELIVERY) as root:
                images.write_kubectl_delivery(root)
        yield node


def _start(directory: Path) -> None:
    install_debian_packages(*DEBIAN_PACKAGES)
    control_plane = kubernetes_bin()
    version = os.environ.get("TRAINING_OPERATOR_KUBERNETES") or DEFAULT_KUBERNETES
    node = environment("node", [f"kubernetes-node=={version}", "coredns==1.8.4"]) / "bin"
    try:
        run(SCRIPT, "up", directory, env={**os.environ, "K8S_BIN": f"{control_plane}:{node}"})
    except AssertionError as error:
        for log in sorted(directory.glob("log/*.log")):  # they go with the node
            error.add_note(f"--- {log.name}\n{log.read_text(errors='replace')[-1500:]}")
        raise


def install_debian_packages(*packages: str) -> None:
    """Does nothing on other systems, where a missing program is named when it is needed."""
    if not shutil.which("apt-get"):
        return
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status}"]
    missing = [
        package
        for package in packages
        if subprocess.run([*query, package], capture_output=True).stdout != b"installed"
        # Docker's own packages provide containerd and runc, and apt would remove them.
        and not shutil.which(package)
    ]
    if missing:
        env = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
        apt = ["apt-get", "--yes", "-o", "DPkg::Lock::Timeout=300", "-o", "Acquire::Retries=3"]
        run(*apt, "update", env=env)
        run(*apt, "install", "--no-remove", "--no-install-recommends", *missing, env=env)


@contextlib.contextmanager
def _relay(directory: Path) -> Iterator[int]:
    """A loopback port whose connections are carried to the node's API server."""
    pid = (directory / "init.pid").read_text().split()[0]
    command = ["nsenter", "--target", pid, "--net", "busybox", "nc", "127.0.0.1", "6443"]

    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            subprocess.run(
                command, stdin=self.request, stdout=self.request, stderr=subprocess.DEVNULL
            )

    class Server(socketserver.ThreadingTCPServer):
        daemon_threads = True
        request_queue_size = socket.SOMAXCONN  # an operator opens all its watches at once

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
