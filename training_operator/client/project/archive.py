"""Packs a script's directory so that it fits in one ConfigMap."""

import gzip
import io
import stat
import tarfile
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from training_operator.client.errors import JobError, Warn
from training_operator.client.project.ignoring import Ignores, never_goes

MAX_PACKED = 1_000_000
"""A ConfigMap holds 1 MiB, and the program that unpacks the archive needs a little of it."""
MAX_UNPACKED = 20_000_000
"""Source code shrinks to about a quarter, so more than this is refused without being read."""
MAX_FILES = 5_000
LARGEST_NAMED = 5
_ADVICE = "List what the job does not need in .gitignore, and put data on a --volume"


def files_to_send(script: Path) -> list[Path]:
    """The script, and the files and links beside and below it that are not ignored."""
    root = script.parent
    files = list(islice(_walk(root, Ignores.above(root)), MAX_FILES + 1))
    if len(files) > MAX_FILES:
        places = Counter(file.relative_to(root).parts[0] for file in files)
        most = "".join(f"\n  {n:>6}  {name}" for name, n in places.most_common(LARGEST_NAMED))
        raise JobError(
            f"{root} has more than {MAX_FILES} files. {_ADVICE}. Most of the first are in:{most}"
        )
    return sorted({script, *files})


def pack(root: Path, files: Sequence[Path], warn: Warn) -> bytes:
    sizes = Counter({file: file.lstat().st_size for file in files})
    if sizes.total() > MAX_UNPACKED:
        raise _too_large(root, sizes, f"{_size(sizes.total())}, over {_size(MAX_UNPACKED)}")
    plain = io.BytesIO()
    with tarfile.open(fileobj=plain, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for file in files:
            name = file.relative_to(root).as_posix()
            archive.add(file, name, recursive=False, filter=_without_owner)
            if file.is_symlink() and not _leads_inside(root, file):
                warn(f"{name} is a link to {file.readlink()}; only the link goes with the job")
    packed = gzip.compress(plain.getvalue(), compresslevel=6, mtime=0)
    if len(packed) > MAX_PACKED:
        raise _too_large(root, sizes, f"{_size(len(packed))} compressed")
    return packed


def _walk(directory: Path, outer: Ignores) -> Iterator[Path]:
    ignores = outer.within(directory)
    for path in sorted(directory.iterdir()):
        mode = path.lstat().st_mode
        if ignores.ignore(path, is_directory=stat.S_ISDIR(mode)) or never_goes(path):
            continue
        if stat.S_ISDIR(mode):
            yield from _walk(path, ignores)
        elif stat.S_ISREG(mode) or stat.S_ISLNK(mode):
            yield path


def _leads_inside(root: Path, link: Path) -> bool:
    relative = not link.readlink().is_absolute()
    return relative and link.exists() and link.resolve().is_relative_to(root)


def _without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    mode = 0o755 if member.mode & stat.S_IXUSR else 0o644
    # A deep copy would take the archive with it, and so every earlier member.
    return member.replace(mode=mode, uid=0, gid=0, uname="", gname="", deep=False)


def _too_large(root: Path, sizes: Counter[Path], amount: str) -> JobError:
    largest = "".join(
        f"\n  {_size(size):>9}  {file.relative_to(root)}"
        for file, size in sizes.most_common(LARGEST_NAMED)
    )
    return JobError(
        f"{root} holds {amount}, and at most {_size(MAX_PACKED)} compressed can travel with a job. "
        f"{_ADVICE}. The largest files:{largest}"
    )


def _size(count: int) -> str:
    return f"{count / 1e6:.2f} MB" if count >= 100_000 else f"{count / 1e3:.1f} kB"
