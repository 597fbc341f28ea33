"""The `training-operator` command.

Each subcommand is a module with `add_arguments(parser)` and `run(args) -> int`, which may be async.
Only the chosen one is imported, so `--help` is quick and the manager loads no sandbox.
"""

import argparse
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

from training_operator.cli.terminal import complain, printable
from training_operator.client.errors import JobError

PROGRAM = "training-operator"
COMMANDS = {
    "manager": "Run the operator.",
    "run": "Run a script, a command or a manifest, and follow it to its end.",
    "render": "Check a job offline, and print its objects; or print a script's manifest.",
    "status": "List jobs, or say what one is doing and why.",
    "logs": "Print the output of all of a job's ranks.",
    "wait": "Wait for jobs to end, and exit with their result.",
    "cancel": "Stop jobs for good, with time to save, and keep their records.",
    "delete": "Remove jobs. Their files stay.",
    "suspend": "Stop a job's pods, and keep the job.",
    "resume": "Start a suspended job again.",
    "rerun": "Make a new job from an old one.",
    "cp": "Copy a file or a directory from a job, also after its end.",
    "exec": "Run a command, or a shell, in one of a job's pods.",
    "stacks": "Print where each of a job's ranks stands now.",
    "sandbox": "Keep a cluster on this machine up, until Ctrl-C.",
    "dashboard": "Serve a read-only web page of jobs on this machine.",
    "completion": "Print the script that completes this command in a shell.",
    "check": "Say what stands in the way of an install or a migration. Changes nothing.",
    "convert": "Print a PyTorchJob, MPIJob, JAXJob or XGBoostJob as a TrainJob.",
    "crds": "Print the CustomResourceDefinitions and, on request, RBAC and webhooks.",
}
_MODULES = dict.fromkeys(("cancel", "delete", "suspend", "resume"), "verbs")
_MODULES["manager"] = "manager.command"
_TAKE_WORDS = ("run", "render", "rerun", "exec")


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command, and returns its exit status."""
    try:
        if argv is None:
            _import_quickly(argv := sys.argv[1:])
        return _main(argv)
    except KeyboardInterrupt:  # Also in the second that a command's imports take.
        return 128 + signal.SIGINT


def _import_quickly(argv: Sequence[str]) -> None:
    """Modules last as long as the process, so the garbage collector need never look at them."""
    if argv and argv[0] in COMMANDS and argv[0] != "completion":
        gc.disable()
        _module(argv[0])
        gc.freeze()
        gc.enable()


def _main(argv: Sequence[str]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A job's messages may hold characters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    if "_ARGCOMPLETE" in os.environ:  # The shell asks for completions, and this call exits.
        typed = os.environ.get("COMP_LINE", "").split()
        import_module("argcomplete").autocomplete(_parser("".join(typed[1:2])))
    argv, after_dashes = _split(argv)
    parser = _parser(argv[0] if argv else "")
    args, unknown = parser.parse_known_args(argv)
    if unknown:
        hint = f". What is meant for the job follows --, as in: {args.command} ... -- {unknown[0]}"
        if args.command == "rerun":
            hint += ". For other flags or new code, use: run --continue-from JOB"
        message = f"unrecognized arguments: {' '.join(unknown)}"
        parser.error(printable(message + hint * (args.command in _TAKE_WORDS)))
    args.after_dashes = after_dashes
    if args.version:
        print(PROGRAM, import_module("importlib.metadata").version(PROGRAM))
        return 0
    if not args.command:
        _parser("").print_help(sys.stderr)
        return 2
    if args.command == "completion":
        print(import_module("argcomplete").shellcode([PROGRAM], shell=args.shell))
        return 0
    try:
        result = _module(args.command).run(args)
        status: int = result if isinstance(result, int) else import_module("asyncio").run(result)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has gone. Python would flush again, noisily, on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except _expected_errors() as error:
        complain(error)
        return 1
    return status


def _split(argv: Sequence[str]) -> tuple[Sequence[str], list[str] | None]:
    """What follows `--` is for the job. argparse would mix it with the command's own arguments."""
    if "--" in argv and argv[0] in _TAKE_WORDS:
        end = argv.index("--")
        return argv[:end], list(argv[end + 1 :])
    return argv, None


def _module(command: str) -> ModuleType:
    return import_module(f"{__package__}.{_MODULES.get(command, command)}")


def _parser(chosen: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=PROGRAM, description="Distributed ML training on Kubernetes."
    )
    parser.add_argument("--version", action="store_true", help="print the version and exit")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name == chosen:
            add_arguments(name, command)
    return parser


def add_arguments(command: str, parser: argparse.ArgumentParser) -> None:
    if command == "completion":
        shells = ("bash", "zsh", "fish")
        parser.add_argument("shell", choices=shells, metavar="SHELL", help="bash, zsh or fish")
    else:
        _module(command).add_arguments(parser)


def _expected_errors() -> tuple[type[Exception], ...]:
    from training_operator.frameworks.api.definition import PluginError
    from training_operator.kube.errors import KubeError
    from training_operator.sandbox.errors import SandboxError

    return JobError, KubeError, PluginError, SandboxError, OSError
