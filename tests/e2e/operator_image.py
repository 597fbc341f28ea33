"""The operator's image: built from the Dockerfile, or put together in seconds from what is here."""

import hashlib
import importlib.metadata
import re
import shutil
import sys
import sysconfig
from pathlib import Path

from tests.e2e import images
from tests.e2e.cluster import run
from tests.e2e.jobs import ROOT
from tests.e2e.node import Node, install_debian_packages
from training_operator.sandbox.binaries import cached

DEBIAN, PYTHON = "trixie", "3.13"
BASE = f"localhost/debian-python:{PYTHON}"


def assemble(context: Path, name: str, node: Node) -> None:
    """Gives the cluster an image of the project in `context`, on this Python and its packages."""
    python, stdlib = Path(sys.executable).resolve(), Path(sysconfig.get_path("stdlib"))
    unneeded = shutil.ignore_patterns("*-packages", "test", "config-*", "idlelib", "*.opt-?.pyc")
    with node.new_image(name, "65532:65532") as root:
        images.write_programs(root, "/usr/bin/env", "/bin/sleep")
        # Python finds its library from its own path.
        shutil.copytree(stdlib, root / stdlib.relative_to("/"), ignore=unneeded)
        (root / python.relative_to("/")).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(python, root / python.relative_to("/"))
        (root / "usr/bin/python3").symlink_to(python)

        # A script imports from the directory that it really lies in.
        home = root / "opt"
        shutil.copytree(context / "training_operator", home / "training_operator")
        shutil.copyfile(context / "cmd/manager", home / "manager")
        (home / "manager").chmod(0o755)
        (root / "manager").symlink_to("opt/manager")
        installed = Path(sysconfig.get_path("purelib"))
        packages = [installed / each for each in _packages(context / "requirements/manager.txt")]
        run("cp", "--archive", *packages, home)
        trees = (stdlib / "lib-dynload", *packages)
        images.write_libraries(root, python, *(so for tree in trees for so in tree.rglob("*.so")))


def _packages(lock: Path) -> set[str]:
    """The top-level files and directories of the distributions in the lock file."""
    names = re.findall(r"^([\w-]+)==", lock.read_text(), re.M)
    files = (file for name in names for file in importlib.metadata.files(name))
    return {file.parts[0] for file in files} - {"..", "__pycache__"}


class Builder:
    """Builds the Dockerfile with no registry, and with no network while it builds.

    Debian with its own Python stands in for the base image, and the wheels are fetched beforehand.
    Its images and layers stay in `directory`, apart from the machine's own.
    """

    def __init__(self, directory: Path):
        install_debian_packages("buildah", "debootstrap")
        self._directory = directory
        container = self._buildah("from", "scratch").strip()
        self._buildah("add", container, _base_system(), "/")
        self._buildah("config", "--env=PATH=/usr/sbin:/usr/bin", container)
        self._buildah("commit", "--rm", container, BASE)

    def build(self, context: Path, name: str, node: Node) -> None:
        """Builds the project in `context`, and loads the image into the node."""
        self._buildah(
            *("build", "--layers", "--pull-never", "--network=none", f"--tag={name}"),
            f"--volume={_wheels()}:/wheels:ro",
            f"--build-arg=BASE_IMAGE={BASE}",
            *("--build-arg=PIP_NO_INDEX=1", "--build-arg=PIP_FIND_LINKS=/wheels"),
            context,
        )
        archive = self._directory / "image.tar"
        self._buildah("push", name, f"docker-archive:{archive}:{name}")
        node.exec("ctr", "images", "import", archive)
        archive.unlink()

    def close(self) -> None:
        self._buildah("rmi", "--all", "--force")

    def _buildah(self, *args: object) -> str:
        storage = (f"--root={self._directory}/images", f"--runroot={self._directory}/run")
        return run("buildah", *storage, *args)


def _base_system() -> Path:
    def bootstrap(prefix: Path) -> None:
        prefix.mkdir()
        root = prefix / "root"
        # Its mounts end with it, even if it is interrupted.
        private = ("unshare", "--mount")
        run(*private, "debootstrap", "--variant=minbase", "--include=python3-venv", DEBIAN, root)
        unneeded = ("--exclude=./var/cache/apt", "--exclude=./var/lib/apt", "--exclude=./dev/*")
        run("tar", "--create", f"--file={prefix}/base.tar", f"--directory={root}", *unneeded, ".")
        run("rm", "--recursive", "--force", "--one-file-system", root)

    return cached(f"debian-{DEBIAN}", bootstrap) / "base.tar"


def _wheels() -> Path:
    locks = [ROOT / "requirements" / name for name in ("manager.txt", "dev.txt")]
    digest = hashlib.sha256(b"".join(lock.read_bytes() for lock in locks)).hexdigest()[:12]

    def download(prefix: Path) -> None:
        pip = (sys.executable, "-m", "pip", "download", "--only-binary=:all:", f"--dest={prefix}")
        # Once one requirement has a hash, pip wants one for every other in the same command.
        run(*pip, f"--python-version={PYTHON}", "--no-deps", f"--requirement={locks[0]}")
        run(*pip, f"--python-version={PYTHON}", f"--constraint={locks[1]}", "hatchling")

    return cached(f"wheels-{PYTHON}-{digest}", download)
