"""The rules of `.gitignore` files, as Git applies them."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import re2  # type: ignore[import-untyped]
from pathspec import GitIgnoreSpec

from training_operator.client.errors import JobRefused

MAX_BYTES = 1_000_000
"""Of one ignore file."""
# RE2 matches a set of rules at once, but refuses to compile a large one.
_RULES_IN_A_SET = 200


class _Rules(NamedTuple):
    spec: GitIgnoreSpec
    cut: int
    prefix: str
    """A path in the project, without `cut` characters and behind `prefix`, is one for the rules."""


@dataclass(frozen=True)
class Ignores:
    """The rules that apply in one directory. The first set that matches a path decides."""

    sets: tuple[_Rules, ...] = ()

    @classmethod
    def of_patterns(cls, patterns: Iterable[str]) -> "Ignores":
        return cls(_compile("--exclude", list(patterns), 0, ""))

    @classmethod
    def above(cls, root: Path) -> "Ignores":
        """Those of the repository around `root`, without the rules that ignore `root` itself."""
        chain = [root, *root.parents]
        top = next((each for each in chain if (each / ".git").exists()), None)
        if top is None:
            return cls()
        files = [(each, each / ".gitignore") for each in chain[1 : chain.index(top) + 1]]
        sets: list[_Rules] = []
        for base, file in [*files, (top, top / ".git/info/exclude")]:
            prefix = "" if base == root else f"{_as_utf8(root.relative_to(base).as_posix())}/"
            sets += _compile(file, _read(file), 0, prefix)
        return cls(tuple(sets))

    def within(self, root: Path, directory: str) -> "Ignores":
        """`directory` is empty, or a path in the project that ends with a slash."""
        file = root / directory / ".gitignore"
        return Ignores((*_compile(file, _read(file), len(_as_utf8(directory)), ""), *self.sets))

    def ignore(self, path: str) -> bool:
        """The path of a directory ends with a slash."""
        path = _as_utf8(path)
        for spec, cut, prefix in self.sets:
            if (ignored := spec.check_file(prefix + path[cut:]).include) is not None:
                return ignored
        return False


def _as_utf8(path: str) -> str:
    """Ignore files are read as UTF-8, whatever the locale is, and so the names must be too."""
    return path if path.isascii() else os.fsencode(path).decode(errors="replace")


def _read(file: Path) -> list[str]:
    if not file.is_file():
        return []
    if file.stat().st_size > MAX_BYTES:
        raise JobRefused(f"{file}: an ignore file may have at most {MAX_BYTES // 10**6} MB")
    try:
        text = file.read_text(encoding="utf-8-sig")
        if "\0" in text:
            raise UnicodeError
    except UnicodeError:
        raise JobRefused(f"{file}: not valid UTF-8; save the file as UTF-8") from None
    return text.split("\n")


def _compile(source: Path | str, lines: list[str], cut: int, prefix: str) -> tuple[_Rules, ...]:
    """The last rules come first, as they win."""
    try:
        rules = GitIgnoreSpec.from_lines(lines, backend="simple").patterns
        rules = [
            r for r in rules if r.include is not None and not (prefix and r.match_file(prefix))
        ]
        parts = [rules[i : i + _RULES_IN_A_SET] for i in range(0, len(rules), _RULES_IN_A_SET)]
        return tuple(
            _Rules(GitIgnoreSpec(part, backend="re2"), cut, prefix) for part in parts[::-1]
        )
    except (ValueError, re.error, re2.error) as error:
        raise JobRefused(f"{source}: a rule cannot be used: {error}") from None
