"""Rewrites `requirements/e2e` from `environments.py`, and keeps the versions that still fit.

`make lock` runs this. The locks are for Linux on x86-64, whichever machine writes them.
"""

import asyncio
import subprocess

import rattler

from tests.e2e import environments
from tests.e2e.environments import Environment, Lock
from training_operator.sandbox.binaries import cache_directory

CHANNELS = ["conda-forge"]
PLATFORMS = ["linux-64", "noarch"]
# The locks must install on an old distribution, and on a machine without a GPU.
SYSTEM = [
    rattler.GenericVirtualPackage(
        rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
    )
    for name, version in {"__unix": "0", "__linux": "4.18", "__glibc": "2.28"}.items()
]
WHEEL_PLATFORM = "x86_64-manylinux_2_28"


async def lock_conda(lock: Lock, gateway: rattler.Gateway) -> list[rattler.RepoDataRecord]:
    before = lock.path.read_text().splitlines()[1:] if lock.path.exists() else []
    kept = await gateway.query(CHANNELS, PLATFORMS, before, recursive=False)
    records = await rattler.solve(
        CHANNELS,
        lock.wanted,
        gateway=gateway,
        platforms=PLATFORMS,
        locked_packages=[record for platform in kept for record in platform],
        virtual_packages=SYSTEM,
    )
    lock.write(sorted(f"{each.name.normalized} =={each.version} {each.build}" for each in records))
    return records


def lock_pip(lock: Lock, python: rattler.Version) -> None:
    options = ["--quiet", "--no-header", "--no-annotate", "--only-binary=:all:"]
    target = [f"--python-version={python}", f"--python-platform={WHEEL_PLATFORM}"]
    # uv keeps the versions that it finds in its output file.
    subprocess.run(
        ["uv", "pip", "compile", "-", *options, *target, f"--output-file={lock.path}"],
        input="\n".join(lock.wanted).encode(),
        check=True,
    )
    lock.write(lock.path.read_text().splitlines())


async def main() -> None:
    gateway = rattler.Gateway(cache_dir=cache_directory() / "index")
    for each in vars(environments).values():
        if isinstance(each, Environment):
            records = await lock_conda(each.conda_lock, gateway)
            if each.pip:
                (python,) = (one.version for one in records if one.name.normalized == "python")
                lock_pip(each.pip_lock, python)


if __name__ == "__main__":
    asyncio.run(main())
