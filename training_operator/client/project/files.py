"""Chooses the files of a project that go with its job."""

import os
import stat
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from training_operator.client.errors import JobRefused, Warn
from training_operator.client.project.credentials import has_credential_name, holds_credential
from training_operator.client.project.ignoring import Ignores
from training_operator.client.project.start import OWN_DIRECTORY
from training_operator.model.waiting import some

MAX_FILES = 100_000
"""Directories and links count too."""
MAX_BYTES = 1_000_000_000
MAX_DEPTH = 100
MOST_NAMED = 5
_MADE_HERE = (".git", "__pycache__", ".ipynb_checkpoints", OWN_DIRECTORY)
_ADVICE = "Leave out what the job does not need with .gitignore or --exclude"


class Entry(NamedTuple):
    """A file, a directory or a link."""

    path: str
    """Relative to the project."""
    mode: int
    size: int
    modified: int

    @property
    def is_file(self) -> bool:
        return not stat.S_ISDIR(self.mode)


def choose_files(
    root: Path, include: Sequence[str], exclude: Sequence[str], warn: Warn
) -> list[Entry]:
    """What goes, in the order of the paths. `warn` is told what stays behind.

    Each path of `include` is relative to `root`, and goes whatever the rules say.
    """
    walk = _Walk(root, Ignores.of_patterns(exclude))
    walk.directory("", Ignores.above(root))
    for path in include:
        walk.add(path, (root / path).lstat())
        if stat.S_ISDIR(walk.chosen[path].mode):
            walk.directory(f"{path}/", None)
    if credentials := walk.without_chosen(walk.credentials):
        warn(
            f"these look like credentials, and stay behind: {some(credentials, 4 * MOST_NAMED)}. "
            "Pass a token with --env NAME, or send a file with --include PATH"
        )
    if ignored := walk.without_chosen(walk.ignored):
        warn(f"ignored, and so left behind: {some(ignored)}")
    chosen = sorted(walk.chosen.values())
    links = (entry.path for entry in chosen if stat.S_ISLNK(entry.mode))
    if outward := [link for link in links if not _leads_inside(root, root / link)]:
        warn(f"these lead out of the project; only the link goes: {some(outward)}")
    return chosen


def format_size(count: int) -> str:
    if count >= 10**9:
        return f"{count / 1e9:.1f} GB"
    return f"{count / 1e6:.1f} MB" if count >= 100_000 else f"{count / 1e3:.1f} kB"


def largest(entries: Iterable[Entry]) -> str:
    """Lines that name the files and directories at the project's top that hold the most."""
    sizes: Counter[str] = Counter()
    for entry in entries:
        sizes[_top(entry)] += entry.size
    return "".join(f"\n  {format_size(n):>9}  {name}" for name, n in sizes.most_common(MOST_NAMED))


class _Walk:
    def __init__(self, root: Path, excluded: Ignores) -> None:
        self._root, self._excluded, self._size = root, excluded, 0
        # In a home directory, the hidden entries are the settings and sessions of other programs.
        self._is_home = root == Path.home().resolve()
        self.chosen: dict[str, Entry] = {}
        self.credentials: list[str] = []
        self.ignored: list[str] = []

    def directory(self, prefix: str, ignores: Ignores | None) -> None:
        """Adds what is below `prefix`. With `ignores` None, no `.gitignore` counts."""
        if prefix.count("/") > MAX_DEPTH:
            top = prefix.partition("/")[0]
            raise JobRefused(f"{self._root / top} is more than {MAX_DEPTH} levels deep. {_ADVICE}")
        ignores = ignores and ignores.within(self._root, prefix)
        for found in self._list(prefix):
            path = prefix + found.name
            is_directory = found.is_dir(follow_symlinks=False)
            shown = path + "/" * is_directory
            if found.name in _MADE_HERE:
                continue
            if has_credential_name(found.name) and not _is_environment(found):
                self.credentials.append(shown)
            elif (
                (self._is_home and path.startswith("."))
                or self._excluded.ignore(shown)
                or (ignores and ignores.ignore(shown))
                or (is_directory and _is_environment(found))
            ):
                self.ignored.append(shown)
            else:
                status = found.stat(follow_symlinks=False)
                if stat.S_ISREG(status.st_mode) and holds_credential(found.path, status.st_size):
                    self.credentials.append(shown)
                elif is_directory or stat.S_ISREG(status.st_mode) or found.is_symlink():
                    self.add(path, status)
                    if is_directory:
                        self.directory(shown, ignores)

    def add(self, path: str, status: os.stat_result) -> None:
        if path in self.chosen:
            return
        size = status.st_size if stat.S_ISREG(status.st_mode) else 0
        self.chosen[path] = Entry(path, status.st_mode, size, int(status.st_mtime))
        self._size += size
        if self._size > MAX_BYTES:
            raise JobRefused(
                f"{self._root} holds more than {format_size(MAX_BYTES)}. {_ADVICE}, and put data "
                f"on a --volume. The largest so far:{largest(self.chosen.values())}"
            )
        if len(self.chosen) > MAX_FILES:
            places = Counter(map(_top, self.chosen.values())).most_common(MOST_NAMED)
            most = "".join(f"\n  {count:>6}  {name}" for name, count in places)
            raise JobRefused(
                f"{self._root} has more than {MAX_FILES:,} files. {_ADVICE}, and put data on a "
                f"--volume. Most of those so far are in:{most}"
            )

    def without_chosen(self, paths: list[str]) -> list[str]:
        """Those nearest to the project's top come first."""
        left = {path for path in paths if path.rstrip("/") not in self.chosen}
        return sorted(left, key=lambda path: (path.rstrip("/").count("/"), path))

    def _list(self, prefix: str) -> Iterator[os.DirEntry[str]]:
        with os.scandir(self._root / prefix) as entries:
            yield from entries


def _is_environment(found: os.DirEntry[str]) -> bool:
    """Whether it is a virtual environment or one of conda, which serves only this machine."""
    marks = ("pyvenv.cfg", "conda-meta/history")
    return found.is_dir(follow_symlinks=False) and any(Path(found, m).exists() for m in marks)


def _top(entry: Entry) -> str:
    name, slash, _ = entry.path.partition("/")
    return name + ("/" if slash or stat.S_ISDIR(entry.mode) else "")


def _leads_inside(root: Path, link: Path) -> bool:
    relative = not link.readlink().is_absolute()
    return relative and link.exists() and link.resolve().is_relative_to(root)
