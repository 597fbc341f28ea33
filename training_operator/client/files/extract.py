"""Writes the files of a pod's tar archive on this machine. The archive is not trusted.

Guarantees: nothing is written outside the target, and a file is replaced whole or not at all.
"""

import os
import shutil
import stat
import tarfile
from pathlib import Path, PurePosixPath
from typing import IO

from training_operator.client.errors import TransferError, Warn

_CHUNK = 2**20


def extract(stream: IO[bytes], target: Path, warn: Warn) -> None:
    """The archive holds one file, or the directory `.`. `target` becomes a copy of it."""
    links: list[tuple[Path, str]] = []
    with tarfile.open(fileobj=stream, mode="r|") as archive:
        if not (first := archive.next()):
            raise tarfile.ReadError("the archive is empty")
        if not first.isdir():
            return _write(archive.extractfile(first) if first.isreg() else None, first, target)
        target.mkdir(parents=True, exist_ok=True)
        tree = _Tree(target)
        while member := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]
            path = tree.place(member.name)
            if member.isdir():
                tree.make_directory(path)
            elif member.isreg():
                _write(archive.extractfile(member), member, path)
            elif member.islnk():
                with os.fdopen(os.open(tree.place(member.linkname), os.O_NOFOLLOW), "rb") as twin:
                    _write(twin, member, path)
            elif member.issym():
                links.append((path, member.linkname))
            else:
                warn(f"{member.name} is no regular file, and is not copied")
    return tree.link(links, warn)


class _Tree:
    """Knows which directories below the target are real ones, and so safe to write in."""

    def __init__(self, target: Path) -> None:
        self._root = target.resolve()
        self._directories = {self._root}

    def place(self, name: str) -> Path:
        relative = PurePosixPath(name)
        path = self._root / relative
        if ".." in relative.parts or path.parent not in self._directories:
            raise TransferError(f"the pod sent {name!r}, which is outside what was asked for")
        return path

    def make_directory(self, path: Path) -> None:
        if path.is_symlink():
            raise TransferError(f"{path} is a link, and nothing is written through one. Remove it")
        path.mkdir(exist_ok=True)
        self._directories.add(path)

    def link(self, links: list[tuple[Path, str]], warn: Warn) -> None:
        """Links are made last, so that no file is written through one."""
        for path, destination in links:
            # With `..` only at its start, a link means what it reads as, whatever others there are.
            is_plain = os.path.normpath(destination) == destination.rstrip("/").removeprefix("./")
            leads_to = Path(os.path.normpath(path.parent / destination))
            if is_plain and not destination.startswith("/") and leads_to.is_relative_to(self._root):
                partial = _partial(path)
                partial.symlink_to(destination)
                _put_in_place(partial, path)
            else:
                name = path.relative_to(self._root)
                warn(f"{name} is a link to {destination}, outside the copy, and is left out")


def _write(content: IO[bytes] | None, member: tarfile.TarInfo, path: Path) -> None:
    if content is None:
        raise TransferError(f"{member.name} is neither a regular file nor a directory")
    partial, mode = _partial(path), 0o777 if member.mode & stat.S_IXUSR else 0o666
    try:
        with os.fdopen(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as out:
            shutil.copyfileobj(content, out, _CHUNK)
        os.utime(partial, (member.mtime, member.mtime))
    except BaseException:
        partial.unlink(missing_ok=True)
        raise
    _put_in_place(partial, path)


def _partial(path: Path) -> Path:
    return path.with_name(f".partial-{os.urandom(6).hex()}")


def _put_in_place(partial: Path, path: Path) -> None:
    try:
        partial.replace(path)
    except IsADirectoryError:
        partial.unlink()
        raise TransferError(f"{path} is a directory here, and is not replaced") from None
