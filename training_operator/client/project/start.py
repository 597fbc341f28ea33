"""Unpacks a job's code, installs its packages, and becomes its command.

    python3 start.py DIRECTORY [PIP_ARGUMENT...] -- COMMAND...

This file runs in users' images, beside `code.tar.gz`. It needs only Python 3.8.
"""

import os
import site
import subprocess
import sys
import tarfile
import venv
from pathlib import Path

ARCHIVE = "code.tar.gz"
OWN_DIRECTORY = ".training"


def unpack(directory: Path) -> None:
    with tarfile.open(Path(__file__).with_name(ARCHIVE)) as archive:
        # The archive is the user's own, and its links may lead to volumes.
        archive.extraction_filter = lambda member, path: member
        archive.extractall(directory)


def install(environment: Path, arguments: "list[str]") -> None:
    """Into an environment that sees the image's packages, and cannot change them."""
    venv.create(environment, symlinks=True)
    inherited = [site.getusersitepackages(), *site.getsitepackages()]
    if agent := os.environ.get("TRAINING_AGENT_DIR"):
        # This loads the agent's hook even if a script replaces PYTHONPATH.
        inherited.append(f"{agent}/hook/site")
    lines = (f"import site; site.addsitedir({path!a})\n" for path in inherited)
    (next(environment.glob("lib/*/site-packages")) / "image.pth").write_text("".join(lines))
    pip = [str(environment / "bin/python"), "-m", "pip", "--disable-pip-version-check"]
    if subprocess.call([*pip, "install", *arguments]):
        sys.exit("pip could not install " + " ".join(arguments))


def main(words: "list[str]") -> None:
    split = words.index("--")
    directory, packages, command = Path(words[0]).absolute(), words[1:split], words[split + 1 :]
    environment, ready = directory / OWN_DIRECTORY / "venv", directory / OWN_DIRECTORY / "ready"
    os.chdir(directory)
    # A restart in place keeps the directory, and whatever the script has written there.
    if not ready.exists():
        unpack(directory)
        ready.parent.mkdir(exist_ok=True)
        if packages:
            install(environment, packages)
        ready.touch()
    if packages:
        os.environ["PATH"] = os.pathsep.join([str(environment / "bin"), *os.get_exec_path()])
        # torchrun starts the ranks with this interpreter.
        os.environ["PYTHON_EXEC"] = str(environment / "bin/python")
    try:
        os.execvp(command[0], command)
    except OSError as error:
        sys.exit(f"cannot start {command[0]}: {error.strerror}. Does the image have it?")


if __name__ == "__main__":
    main(sys.argv[1:])
