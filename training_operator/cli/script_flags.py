"""The flags that describe a script's job."""

import argparse
import re
from pathlib import Path, PurePosixPath

from training_operator.cli.values import variable
from training_operator.client import values
from training_operator.client.errors import JobError
from training_operator.client.project.manifest import DEFAULT_RETRIES, DEFAULT_RUNTIME, Script
from training_operator.schema.names import NAME

_ONLY_FOR_SCRIPTS = (
    *("name", "nodes", "gpus", "image", "runtime"),
    *("pip", "volume", "queue", "retries", "hang_timeout"),
)


def add_input_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="a Python script, whose own arguments follow --; or YAML or JSON, or - for "
        "standard input",
    )
    parser.add_argument(
        "--env",
        action="append",
        default=[],
        type=variable,
        metavar="NAME[=VALUE]",
        help="a variable for the pods, by default with your value; may be repeated",
    )
    add = parser.add_argument_group("for a script").add_argument
    add("--name", type=values.job_name, help="of the job; by default made from the script's")
    add("--nodes", type=values.positive, metavar="N", help="how many pods train; by default 1")
    add("--gpus", type=values.count, metavar="N", help="for each node, with a process for each")
    add("--image", help="in place of the runtime's")
    add(
        "--runtime",
        type=_runtime,
        metavar="NAME",
        help=f"a ClusterTrainingRuntime, or TrainingRuntime/NAME; by default {DEFAULT_RUNTIME}",
    )
    add(
        "--pip",
        action="append",
        type=_requirement,
        metavar="PACKAGE",
        help="to install first, or a requirements file that ends in .txt; may be repeated",
    )
    add(
        "--volume",
        action="append",
        type=_volume,
        metavar="CLAIM:PATH",
        help="mounts a PersistentVolumeClaim; may be repeated",
    )
    add("--queue", type=_queue, metavar="NAME", help="a LocalQueue of Kueue")
    add(
        "--retries",
        type=values.count,
        metavar="N",
        help=f"restarts after failures; by default {DEFAULT_RETRIES}",
    )
    add(
        "--hang-timeout",
        type=values.seconds,
        metavar="DURATION",
        help="restarts a job that has printed nothing for this long, such as 10m",
    )


def script_from(args: argparse.Namespace) -> Script | None:
    """The script, or None if the files are manifests."""
    first, *others = args.files
    given = {
        name: value for name in _ONLY_FOR_SCRIPTS if (value := getattr(args, name)) is not None
    }
    if not any(file.endswith(".py") for file in args.files):
        if given:
            flags = ", ".join(f"--{name.replace('_', '-')}" for name in given)
            raise JobError(f"{flags}: only for a script that ends in .py; edit the manifest")
        return None
    if others:
        raise JobError("give one script and no other file. The script's arguments follow --")
    if not Path(first).is_file():
        raise JobError(f"{first}: no such file")
    return Script(first, args.after_dashes or (), args.env, namespace=args.namespace, **given)


def _runtime(text: str) -> dict[str, str]:
    kind, _, name = text.rpartition("/")
    kinds = {each.lower(): each for each in ("ClusterTrainingRuntime", "TrainingRuntime")}
    if not NAME.fullmatch(name) or (kind and kind.lower() not in kinds):
        raise argparse.ArgumentTypeError(f"{text!r} is neither NAME nor TrainingRuntime/NAME")
    return {"name": name} | ({"kind": kinds[kind.lower()]} if kind else {})


def _requirement(text: str) -> str:
    if not text.strip() or text.startswith("-"):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a package. Put pip's options in a requirements file"
        )
    return text


def _volume(text: str) -> tuple[str, str]:
    claim, _, path = text.partition(":")
    if not (NAME.fullmatch(claim) and re.fullmatch("/[^:]*[^:/][^:]*", path)):
        raise argparse.ArgumentTypeError(f"{text!r} is not CLAIM:PATH, such as data:/data")
    return claim, str(PurePosixPath(path))


def _queue(text: str) -> str:
    if not NAME.fullmatch(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not the name of a queue")
    return text
