"""Programs from conda-forge, fetched once and cached for the user."""

import asyncio
import fcntl
import hashlib
import os
import re
import shutil
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from training_operator.sandbox.errors import SandboxError

DEFAULT_KUBERNETES = "1.34.3"
ETCD = "3.4.16"


def cache_directory() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(base).absolute() / "training-operator"


def kubernetes_bin() -> Path:
    """The directory with etcd, kubectl and the control plane's programs."""
    version = os.environ.get("TRAINING_OPERATOR_KUBERNETES") or DEFAULT_KUBERNETES
    if not re.fullmatch(r"\d+\.\d+\.\d+", version):
        raise SandboxError(
            f"TRAINING_OPERATOR_KUBERNETES must be a version such as {DEFAULT_KUBERNETES}, "
            f"not {version!r}"
        )
    specs = [f"kubernetes-server=={version}", f"kubernetes-client=={version}", f"etcd=={ETCD}"]
    return environment("kubernetes", specs) / "bin"


def environment(name: str, specs: Sequence[str]) -> Path:
    """A prefix with these packages installed. Several processes may ask for it at once."""
    digest = hashlib.sha256("\n".join(sorted(specs)).encode()).hexdigest()[:12]
    prefix = cache_directory() / f"{name}-{digest}"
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
                _install(prefix, specs)
                complete.touch()
    except OSError as error:
        raise SandboxError(
            f"cannot write the cache: {error}. Set XDG_CACHE_HOME to a writable directory"
        ) from error
    return prefix


def _install(prefix: Path, specs: Sequence[str]) -> None:
    try:
        import rattler
    except ImportError:
        raise SandboxError(
            "the sandbox needs the 'sandbox' extra. In a clone of the project, run: "
            "pip install '.[sandbox]'"
        ) from None

    async def fetch() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            specs,
            gateway=rattler.Gateway(cache_dir=prefix.parent / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=prefix.parent / "packages")

    print(f"Fetching {', '.join(specs)} into {prefix}", file=sys.stderr)
    try:
        # The caller's thread may already run an event loop.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, fetch()).result()
    except Exception as error:  # rattler's errors have no common base
        raise SandboxError(f"cannot fetch {', '.join(specs)} from conda-forge: {error}") from error
