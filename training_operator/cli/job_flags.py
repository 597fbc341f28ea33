"""The arguments of `run` and `render`: manifests, or a program and the flags of its job."""

import argparse
from collections.abc import Callable
from typing import Any

from training_operator.cli.terminal import note
from training_operator.client.errors import JobError
from training_operator.client.files import Progress
from training_operator.client.project.launch import Launch
from training_operator.client.project.options import OPTIONS, Options
from training_operator.client.project.program import Program


def add_input_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "\n       ".join(
        f"%(prog)s [FLAG...] {what}"
        for what in ("SCRIPT.py [-- ARGUMENT...]", "-- COMMAND...", "MANIFEST...")
    )
    parser.add_argument(
        "files",
        nargs="*",
        metavar="FILE",
        help="a Python script; or manifests in YAML or JSON, with - for standard input",
    )
    group = parser.add_argument_group("for a script or a command")
    for name, option in OPTIONS.items():
        how: dict[str, Any] = {"type": option.parse, "metavar": option.metavar}
        if option.repeats:
            how["action"] = "append"
        elif not option.parse:
            has_default = getattr(Options, name) is not None
            how = {"action": "store_true" if has_default else argparse.BooleanOptionalAction}
        group.add_argument(_flag(name), help=option.help, default=None, **how)


def launch_from(
    args: argparse.Namespace, say: Callable[[str], None], progress: Progress
) -> Launch | None:
    """The program with its settings, or None if the files are manifests."""
    given = {name: value for name in OPTIONS if (value := getattr(args, name)) is not None}
    files, words = args.files, args.after_dashes
    if any(file.endswith(".py") for file in files):
        if files[0] in ("python", "python3", "torchrun"):
            raise JobError(f"a command follows --, as in: -- {' '.join(files)}")
        if len(files) > 1:
            raise JobError("give one script and no other file. The script's arguments follow --")
        program = Program.of_script(files[0], words or (), args.workdir)
    elif not files:
        program = Program.of_command(words or (), args.workdir)
    elif shell_script := next((file for file in files if file.endswith(".sh")), None):
        raise JobError(f"a command follows --, as in: -- bash {shell_script}")
    elif words is not None:
        raise JobError(f"{files[0]} is no Python script. A whole command follows --, and no file")
    elif flags := ", ".join(_flag(name) for name in given if name != "env"):
        raise JobError(f"{flags}: only for a script or a command; edit the manifest")
    else:
        return None
    return Launch(program, Options(**given), say, note, progress)


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
