"""Unpacks a job's code, installs its packages, and becomes its command.

    python3 start.py [PIP_ARGUMENT...] -- COMMAND...
    python3 start.py --receive NAME SIZE [--unpack]

The second form stores an archive from standard input in the working directory, and prints the
names of the files that it did not replace.

This file runs in users' images, so it needs only Python 3.8. It imports little unless it has work.
"""

import os
import sys
from pathlib import Path

WORKDIR_VARIABLE = "TRAINING_WORKDIR"
ARCHIVE_VARIABLE = "TRAINING_ARCHIVE"
VENV_VARIABLE = "TRAINING_VENV"
ARCHIVE = "code.tar.gz"
OWN_DIRECTORY = ".training"
_UNPACKED = Path(OWN_DIRECTORY, "unpacked")
_CHUNK = 2**20


def unpack(archive: str) -> "list[str]":
    """Into the current directory, where the job's other pods may be doing the same.

    A file appears whole or not at all. One that exists is replaced only if it is as an earlier
    archive left it, so nothing that a job wrote is lost. Returns the names of those that stay.
    """
    import contextlib
    import json
    import shutil
    import tarfile

    partial = Path(OWN_DIRECTORY, os.urandom(8).hex())
    partial.parent.mkdir(exist_ok=True)
    earlier = json.loads(_UNPACKED.read_bytes()) if _UNPACKED.exists() else {}
    sent, kept = {}, []
    with tarfile.open(archive, "r:gz") as members:
        for member in members:
            path, sent[member.name] = Path(member.name), [member.size, member.mtime]
            if os.path.lexists(path):
                if not member.isreg():
                    continue
                found = path.lstat()
                if [found.st_size, int(found.st_mtime)] != earlier.get(member.name):
                    kept.append(member.name)
                    continue
            (path if member.isdir() else path.parent).mkdir(parents=True, exist_ok=True)
            if member.issym():
                with contextlib.suppress(FileExistsError):
                    path.symlink_to(member.linkname)
            elif content := members.extractfile(member):
                with os.fdopen(
                    os.open(partial, os.O_WRONLY | os.O_CREAT, member.mode), "wb"
                ) as out:
                    shutil.copyfileobj(content, out, _CHUNK)
                with contextlib.suppress(OSError):  # Volumes on object stores keep no times.
                    os.utime(partial, (member.mtime, member.mtime))
                partial.replace(path)
    partial.write_text(json.dumps({**earlier, **sent}))
    partial.replace(_UNPACKED)
    return kept


def receive(name: str, size: int) -> str:
    """Returns the archive's path."""
    archive, is_whole = Path(OWN_DIRECTORY, name), False
    try:
        archive.parent.mkdir(exist_ok=True)
        with archive.open("wb") as out:
            while data := sys.stdin.buffer.read(min(size, _CHUNK)):
                size -= len(data)
                out.write(data)
        is_whole = not size
    finally:
        if not is_whole:
            archive.unlink(missing_ok=True)
        # An exit while input still arrives, as on a full disk, would cut off our own message.
        while data := sys.stdin.buffer.read(min(size, _CHUNK)):
            size -= len(data)
    if not is_whole:
        sys.exit("the archive ended early")
    return str(archive)


def install(environment: Path, arguments: "list[str]") -> None:
    """Into an environment that sees the image's packages, and cannot change them."""
    import contextlib
    import fcntl
    import importlib.util
    import site
    import subprocess
    import venv

    venv.create(environment, symlinks=True, with_pip=not importlib.util.find_spec("pip"))
    inherited = [site.getusersitepackages(), *site.getsitepackages()]
    if agent := os.environ.get("TRAINING_AGENT_DIR"):
        # This loads the agent's hook even if a script replaces PYTHONPATH.
        inherited.append(f"{agent}/hook/site")
    lines = (f"import site; site.addsitedir({path!a})\n" for path in inherited)
    (next(environment.glob("lib/*/site-packages")) / "image.pth").write_text("".join(lines))
    pip = [str(environment / "bin/python"), "-m", "pip", "--disable-pip-version-check"]
    with contextlib.ExitStack() as stack:
        if _builds_here(arguments):
            # Two pods that build in the shared directory at once would spoil each other's build.
            Path(OWN_DIRECTORY).mkdir(exist_ok=True)
            lock = stack.enter_context(Path(OWN_DIRECTORY, "pip.lock").open("w"))
            with contextlib.suppress(OSError):  # Some network file systems have no locks.
                fcntl.flock(lock, fcntl.LOCK_EX)
        if subprocess.call([*pip, "install", *arguments]):
            sys.exit("pip could not install " + " ".join(arguments))


def _builds_here(arguments: "list[str]") -> bool:
    """Whether a directory is to be installed, as in `.`, `-e .` or `./libs/a[extra]`."""
    words = list(arguments)
    for argument in arguments:
        if argument.startswith("--requirement="):
            words += Path(argument.partition("=")[2]).read_text(errors="replace").split()
    paths = (word.partition("[")[0] for word in words if word.startswith(".") or "/" in word)
    return any(os.path.isdir(path) for path in paths)  # noqa: PTH112


def main(words: "list[str]") -> None:
    os.chdir(os.environ[WORKDIR_VARIABLE])
    if words[0] == "--receive":
        received = receive(words[1], int(words[2]))
        if "--unpack" in words:
            sys.stdout.buffer.write(b"\0".join(map(os.fsencode, unpack(received))))
        return
    split = words.index("--")
    packages, command = words[:split], words[split + 1 :]
    if ARCHIVE_VARIABLE in os.environ and not _UNPACKED.exists():
        unpack(os.environ[ARCHIVE_VARIABLE])
    if packages:
        environment = Path(os.environ[VENV_VARIABLE])
        if not (ready := environment / "ready").exists():  # A restart in place keeps it.
            install(environment, packages)
            ready.touch()
        os.environ["PATH"] = os.pathsep.join([str(environment / "bin"), *os.get_exec_path()])
        # torchrun starts the ranks with this interpreter.
        os.environ["PYTHON_EXEC"] = str(environment / "bin/python")
    os.environ["PWD"] = os.environ[WORKDIR_VARIABLE]
    _become(command)


def _become(command: "list[str]") -> None:
    import shutil
    import signal

    # Python ignores these, and the command would inherit that: `yes | head` would then complain.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    if not shutil.which(command[0]):
        hint = "Does the image have it?"
        if Path(command[0]).is_file():
            hint = f"Make it executable, or name its interpreter, as in: bash {command[0]}"
        sys.exit(f"cannot start {command[0]}. {hint}")
    os.execvp(command[0], command)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except OSError as error:
        sys.exit(f"cannot start the job in {os.environ[WORKDIR_VARIABLE]}: {error}")
