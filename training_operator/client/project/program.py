"""What a job runs, and which directory is its project."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Self

from training_operator.client.errors import JobRefused

_SCRIPT_ENDINGS = (".py", ".sh", ".bash")
_NEEDS_SHELL = re.compile(r"[|&;<>$`*\n]")
_STARTERS = re.compile(r"(.*/)?((ba|z)?sh|python[\d.]*|torchrun|accelerate|deepspeed|uv)|\./.*\.sh")
# The rest of a pod's name needs room: a suffix, that of a rerun, the role and the indexes.
_MAX_STEM = 30


@dataclass(frozen=True)
class Program:
    root: Path
    """The project's directory, in which the job runs."""
    words: Sequence[str]
    """Such as `bash run.sh`, `python -m pkg.train`, or a script alone."""
    arguments: Sequence[str]
    """What follows the words. `rerun` can replace these."""
    is_script: bool
    """A script is started by the runtime's launcher, and a command as it is."""

    @classmethod
    def of_script(cls, source: str, arguments: Sequence[str], workdir: str | None) -> Self:
        root = _directory(workdir)
        # As Python does, look for its modules beside the file that a link leads to.
        places = (Path(source).resolve(), (root / source).resolve())
        if not (found := [place for place in places if place.is_file()]):
            raise JobRefused(f"{source}: no such file")
        script = next((place for place in found if place.is_relative_to(root)), found[0])
        if not script.is_relative_to(root):
            if workdir is not None:
                raise JobRefused(f"{source} is not inside the project, {root}")
            root = script.parent
        relative = script.relative_to(root).as_posix()
        return cls(root, ["./" * relative.startswith("-") + relative], arguments, is_script=True)

    @classmethod
    def of_command(cls, command: Sequence[str], workdir: str | None) -> Self:
        if not command or command[0].startswith("-"):
            raise JobRefused("name a script or a command, as in: train.py, or: -- bash run.sh")
        if len(command) == 1 and re.search(r"\s", command[0]) and not Path(command[0]).exists():
            command = split_line(command[0])
        if re.match(r"\w+=", command[0]):  # As in a shell, this sets a variable.
            command = ["env", *command]
        if (
            command[0].endswith((".sh", ".py"))
            and "/" not in command[0]
            and (_directory(workdir) / command[0]).is_file()
        ):
            starter = "bash" if command[0].endswith(".sh") else "python"
            raise JobRefused(f"{command[0]} is no program on PATH; write: {starter} {command[0]}")
        root, end = _directory(workdir), end_of_program(command)
        program = cls(root, command[:end], command[end:], is_script=False)
        # Further on, a name such as `x.py` may be a file that the command is yet to make.
        if end <= 2 and program.file and not (root / program.file).is_file():
            raise JobRefused(f"{program.file}: no such file in {root}")
        return program

    @property
    def file(self) -> str | None:
        """The program's own file, if it is one of the project."""
        path = PurePosixPath(os.path.normpath(self.words[-1]))
        is_local = not (path.is_absolute() or ".." in path.parts)
        return str(path) if is_local and (self.is_script or _is_script(self.words[-1])) else None

    @property
    def stem(self) -> str:
        """The start of the job's name. It says `train` for `train.py` and for `-m pkg.train`."""
        last = PurePosixPath(self.words[-1])
        name = last.stem if self.file or _is_script(last.name) else last.name.rpartition(".")[2]
        stem = re.sub("[^a-z0-9]+", "-", name.lower()).lstrip("-0123456789")
        return stem[:_MAX_STEM].rstrip("-") or "job"


def split_line(line: str) -> list[str]:
    """The words of a command line, or a shell's command if it uses what only a shell can do."""
    try:
        words = shlex.split(line)
    except ValueError as error:
        raise JobRefused(f"the command cannot be read: {error}") from None
    if not words:
        raise JobRefused("the command is empty")
    # What is quoted is not the shell's, so that a script may be given `--glob '*.txt'`.
    if not _NEEDS_SHELL.search(re.sub(r"""'[^']*'|"[^"$`]*"|\\.""", "", line.strip())):
        return words
    if words[0].endswith((".py", ".sh")) and "/" not in words[0]:
        raise JobRefused(f"a shell runs this line, so say what starts {words[0]}, such as torchrun")
    return ["sh", "-c", line]


def starts_command(word: str) -> bool:
    """Whether the word is a program that runs scripts, and so hardly an argument."""
    return bool(_STARTERS.fullmatch(word))


def _directory(workdir: str | None) -> Path:
    root = Path(workdir or ".").expanduser().resolve()
    if not root.is_dir():
        raise JobRefused(f"{workdir}: no such directory")
    return root


def _is_script(word: str) -> bool:
    return word.endswith(_SCRIPT_ENDINGS) and not re.search(r"[\s=]|^-", word)


def end_of_program(command: Sequence[str]) -> int:
    """The program ends with its first script or module, and otherwise with its first word."""
    for index, word in enumerate(command):
        if _is_script(word) or (index and command[index - 1] in ("-m", "--module", "-c")):
            return index + 1
    return 1
