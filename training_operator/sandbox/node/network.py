"""Addresses and names for pods, on loopback. `pod_network.c` makes their processes use them."""

import hashlib
import itertools
import platform
import random
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from ipaddress import IPv4Address
from pathlib import Path
from typing import NamedTuple

from training_operator.kube.objects import Json
from training_operator.sandbox.binaries import cached, environment
from training_operator.sandbox.errors import SandboxError

LIBRARY = "libnss_sandbox.so.2"
MPI_LIBRARY = "libsandbox_mpi.so"
SOURCES = {
    LIBRARY: Path(__file__).with_name("pod_network.c"),
    MPI_LIBRARY: Path(__file__).with_name("mpi") / "addresses.c",
}
COMPILER = "gcc=13"
# Init containers wait with nslookup. The real one asks the machine's DNS, which knows no pods.
NSLOOKUP = '#!/bin/sh\nexec getent hosts "$1"\n'


class PodAddress(NamedTuple):
    """A pod, and its address."""

    ip: str
    pod: Json


def require_support() -> None:
    if platform.system() != "Linux" or platform.libc_ver()[0] != "glibc":
        raise SandboxError(
            "the sandbox runs only on Linux with glibc, WSL 2 included. "
            "Pass --kubeconfig to run the job on a cluster"
        )


def network_tools() -> Path:
    """The directory with the compiled libraries and `bin/nslookup`."""
    require_support()
    recipe = b"".join(source.read_bytes() for source in SOURCES.values())
    recipe += f"{NSLOOKUP}{platform.libc_ver()}{platform.machine()}".encode()
    return cached(f"network-{hashlib.sha256(recipe).hexdigest()[:12]}", _build)


def _build(directory: Path) -> None:
    (directory / "bin").mkdir(parents=True)
    (directory / "bin/nslookup").write_text(NSLOOKUP)
    (directory / "bin/nslookup").chmod(0o755)
    # A machine may lack a compiler, or have one without the C library's headers.
    if (local := shutil.which("cc")) and not _compile(Path(local), directory):
        return
    if errors := _compile(environment("compiler", [COMPILER]) / "bin/gcc", directory):
        raise SandboxError(f"cannot compile the pods' network: {errors}")


def _compile(compiler: Path, directory: Path) -> str:
    """Returns what went wrong, if anything did."""
    for library, source in SOURCES.items():
        flags = ("-shared", "-fPIC", "-O2", f"-Wl,-soname,{library}", "-o", directory / library)
        result = subprocess.run([compiler, *flags, source, "-ldl"], capture_output=True, text=True)
        if result.returncode:
            return result.stderr or f"exit code {result.returncode}"
    return ""


def addresses() -> Iterator[str]:
    """Fresh loopback addresses. The start is random, so that two sandboxes keep apart."""
    start = IPv4Address("127.1.0.0") + random.SystemRandom().randrange(2**23)
    candidates = (str(start + offset) for offset in itertools.count())
    return (ip for ip in candidates if not ip.endswith((".0", ".255")))


def hostname(pod: Json) -> str:
    return str(pod["spec"].get("hostname") or pod["metadata"]["name"][:63].rstrip("-."))


def hosts_file(viewer: PodAddress, names: Iterable[tuple[str, str]]) -> str:
    """One pod's hosts file: each record's full and short names. Reverse lookups get the first."""
    own = viewer.pod["metadata"]["namespace"]
    searches = viewer.pod["spec"].get("dnsConfig", {}).get("searches", ())
    domains = (f"{own}.svc.cluster.local", "svc.cluster.local", "cluster.local", *searches)
    lines = [
        f"{ip} {spelling}"
        for ip, name in names
        for spelling in (name, *(name.removesuffix(f".{domain}") for domain in domains))
    ]
    return "\n".join(dict.fromkeys([f"{viewer.ip} {hostname(viewer.pod)}", *lines])) + "\n"


def records(members: list[PodAddress], services: Iterable[Json]) -> Iterator[tuple[str, str]]:
    """Addresses and full names. Every Service acts as a headless one that lists unready pods."""
    for service in services:
        name, namespace = service["metadata"]["name"], service["metadata"]["namespace"]
        selector = service["spec"].get("selector")
        domain = f"{name}.{namespace}.svc.cluster.local"
        for ip, pod in members if selector else ():
            meta, spec = pod["metadata"], pod["spec"]
            if meta["namespace"] == namespace and selector.items() <= meta["labels"].items():
                if spec.get("hostname") and spec.get("subdomain") == name:
                    yield ip, f"{spec['hostname']}.{domain}"
                yield ip, domain
