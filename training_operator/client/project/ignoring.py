"""Which files of a script's directory stay behind."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from pathspec import GitIgnoreSpec

from training_operator.client.errors import JobError
from training_operator.client.project.start import OWN_DIRECTORY

_SECRETS = re.compile(r"\.git|\.envrc|\.env[._~-].*|.*\.env", re.IGNORECASE | re.DOTALL)
_MADE_HERE = ("__pycache__", OWN_DIRECTORY)


def never_goes(path: Path) -> bool:
    """Git's own files, `.env` files, and what Python made for this machine."""
    if _SECRETS.fullmatch(path.name) or path.name in _MADE_HERE:
        return True
    return path.is_dir() and not path.is_symlink() and (path / "pyvenv.cfg").exists()


@dataclass(frozen=True)
class Ignores:
    """The ignore files that apply in one directory, innermost first, each with its own base."""

    specs: tuple[tuple[Path, GitIgnoreSpec], ...] = ()

    @classmethod
    def above(cls, root: Path) -> "Ignores":
        """Those of the repository around `root`, without the rules that ignore `root` itself."""
        chain = [root, *root.parents]
        top = next((each for each in chain if (each / ".git").exists()), None)
        if top is None:
            return cls()
        files = [(each, each / ".gitignore") for each in chain[1 : chain.index(top) + 1]]
        specs = []
        for base, file in [*files, (top, top / ".git/info/exclude")]:
            inner = f"{_as_utf8(root.relative_to(base))}/"
            rules = _read(file).patterns
            kept = [rule for rule in rules if base == root or not rule.match_file(inner)]
            specs.append((base, GitIgnoreSpec(kept)))
        return cls(tuple(specs))

    def within(self, directory: Path) -> "Ignores":
        spec = _read(directory / ".gitignore")
        return Ignores(((directory, spec), *self.specs)) if spec.patterns else self

    def ignore(self, path: Path, *, is_directory: bool) -> bool:
        for base, spec in self.specs:
            relative = _as_utf8(path.relative_to(base)) + "/" * is_directory
            if (ignored := spec.check_file(relative).include) is not None:
                return ignored
        return False


def _as_utf8(path: Path) -> str:
    """Ignore files are read as UTF-8, whatever the locale is, and so the names must be too."""
    return os.fsencode(path.as_posix()).decode(errors="replace")


def _read(file: Path) -> GitIgnoreSpec:
    try:
        text = file.read_text(encoding="utf-8-sig") if file.is_file() else ""
        if "\0" in text:
            raise UnicodeError
        return GitIgnoreSpec.from_lines(text.split("\n") if text else [])
    except UnicodeError:
        raise JobError(f"{file}: not valid UTF-8; save the file as UTF-8") from None
    except (ValueError, re.error) as error:
        raise JobError(f"{file}: {error}") from None
