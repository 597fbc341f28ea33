"""Programs from conda-forge, fetched once and cached for the user."""

import asyncio
import fcntl
import hashlib
import os
import re
import shutil
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from pathlib import Path

from training_operator.sandbox.errors import SandboxError

DEFAULT_KUBERNETES = "1.34.3"
ETCD = "3.4.16"
# What conda-forge's Linux packages ask of a system, for a solve on a machine that is not one.
_LINUX = {"__unix": "0", "__linux": "5.10", "__glibc": "2.34"}


def cache_directory() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(base).absolute() / "training-operator"


def kubernetes_bin(*, for_container: bool = False) -> Path:
    """The directory with etcd, kubectl and the control plane's programs.

    They are built for this machine or, with `for_container`, for Linux on x86-64 and with glibc.
    """
    version = os.environ.get("TRAINING_OPERATOR_KUBERNETES") or DEFAULT_KUBERNETES
    if not re.fullmatch(r"\d+\.\d+\.\d+", version):
        raise SandboxError(
            f"TRAINING_OPERATOR_KUBERNETES must be a version such as {DEFAULT_KUBERNETES}, "
            f"not {version!r}"
        )
    specs = [f"kubernetes-server=={version}", f"kubernetes-client=={version}", f"etcd=={ETCD}"]
    if for_container:
        specs.append(f"sysroot_linux-64=={_LINUX['__glibc']}")
        return environment("kubernetes-container", specs, for_container=True) / "bin"
    return environment("kubernetes", specs) / "bin"


def environment(name: str, specs: Sequence[str], *, for_container: bool = False) -> Path:
    """A prefix with these packages installed."""
    digest = hashlib.sha256("\n".join(sorted(specs)).encode()).hexdigest()[:12]
    return cached(f"{name}-{digest}", lambda prefix: _install(prefix, specs, for_container))


def cached(name: str, build: Callable[[Path], None]) -> Path:
    """A directory that is built once, though several processes may ask for it at once."""
    prefix = cache_directory() / name
    complete = prefix / ".complete"
    if complete.exists():
        return prefix
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with (prefix.parent / f"{prefix.name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not complete.exists():
                # Packages embed their prefix, so it cannot be built elsewhere and renamed.
                shutil.rmtree(prefix, ignore_errors=True)
                build(prefix)
                complete.touch()
    except OSError as error:
        raise SandboxError(
            f"cannot write the cache: {error}. Set XDG_CACHE_HOME to a writable directory"
        ) from error
    return prefix


def _install(prefix: Path, specs: Sequence[str], for_container: bool) -> None:
    try:
        import rattler
    except ImportError:
        raise SandboxError(
            "the sandbox needs the 'sandbox' extra. In a clone of the project, run: "
            "pip install '.[sandbox]'. Anywhere else, run: pip install py-rattler"
        ) from None

    platform = rattler.Subdir("linux-64") if for_container else rattler.Subdir.current()
    linux = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in _LINUX.items()
    ]

    async def fetch() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            specs,
            gateway=rattler.Gateway(cache_dir=prefix.parent / "index", show_progress=True),
            platforms=[platform, "noarch"],
            virtual_packages=linux if for_container else rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            records,
            prefix,
            cache_dir=prefix.parent / "packages",
            platform=platform,
            show_progress=True,
        )

    def work() -> None:
        try:
            outcome.set_result(asyncio.run(fetch()))
        except Exception as error:  # rattler's errors have no common base
            outcome.set_result(error)

    print(f"Fetching {', '.join(specs)} into {prefix}", file=sys.stderr)
    outcome: Future[Exception | None] = Future()
    # The caller's thread may already run an event loop, and Ctrl-C must not wait for a download.
    threading.Thread(target=work, daemon=True).start()
    if error := outcome.result():
        raise SandboxError(f"cannot fetch {', '.join(specs)} from conda-forge: {error}") from error
