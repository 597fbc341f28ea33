"""The settings of a job, declared once for the flags of `run` and for `JobClient.submit`."""

import os
import re
from argparse import ArgumentTypeError
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import timedelta
from pathlib import PurePosixPath
from typing import Any, NamedTuple, Self

from training_operator.client import values
from training_operator.client.errors import JobRefused
from training_operator.kube.quantity import parse_quantity
from training_operator.schema.check import did_you_mean
from training_operator.schema.names import NAME
from training_operator.schema.pods import check_labels

DEFAULT_RUNTIME = "torch-distributed"
DEFAULT_RETRIES = 2
DEFAULT_WORKSPACE = "training-workspace"
_SHORTEST_TOKEN = 8


@dataclass(frozen=True)
class Variable:
    name: str
    value: str = field(repr=False)
    is_from_environment: bool


def variable(text: str) -> Variable:
    name, has_value, value = text.partition("=")
    if not re.fullmatch("[A-Za-z_][A-Za-z0-9_.-]{0,200}", name):
        raise ArgumentTypeError("write NAME=VALUE, or NAME for your own value")
    if not has_value and name not in os.environ:
        raise ArgumentTypeError(f"{name} is not set here; write {name}=VALUE")
    # In `--env TOKEN=$HF_TOKEN`, the shell has taken the value from the environment.
    is_expanded = len(value) >= _SHORTEST_TOKEN and value in os.environ.values()
    return Variable(name, value if has_value else os.environ[name], is_expanded or not has_value)


def _nodes(text: str) -> tuple[int, int]:
    """The fewest and the most."""
    least, has_range, most = text.rpartition(":")
    nodes = values.positive(least if has_range else most), values.positive(most)
    if nodes[0] > nodes[1]:
        raise ArgumentTypeError(f"{text!r} has its minimum last; write {most}:{least}")
    return nodes


def _runtime(text: str) -> dict[str, str]:
    kind, _, name = text.rpartition("/")
    kinds = {each.lower(): each for each in ("ClusterTrainingRuntime", "TrainingRuntime")}
    if not NAME.fullmatch(name) or (kind and kind.lower() not in kinds):
        raise ArgumentTypeError(f"{text!r} is neither NAME nor TrainingRuntime/NAME")
    return {"name": name} | ({"kind": kinds[kind.lower()]} if kind else {})


def _requirement(text: str) -> str:
    if not text.strip() or text.startswith("-"):
        raise ArgumentTypeError(
            f"{text!r} is not a package. Put pip's options in a requirements file"
        )
    return text


def _volume(text: str) -> tuple[str, str]:
    claim, _, path = text.partition(":")
    if not (NAME.fullmatch(claim) and re.fullmatch("/[^:]*[^:/][^:]*", path)):
        raise ArgumentTypeError(f"{text!r} is not CLAIM:PATH, such as data:/data")
    return claim, str(PurePosixPath(path))


def _name_of(what: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if not NAME.fullmatch(text):
            raise ArgumentTypeError(f"{text!r} is not the name of {what}")
        return text

    return parse


def _quantity(least: str, examples: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        try:
            if parse_quantity(text) >= parse_quantity(least):
                return text.strip()
        except ValueError:
            pass
        raise ArgumentTypeError(f"{text!r} is not an amount such as {examples}")

    return parse


def _label(text: str) -> tuple[str, str]:
    key, has_value, value = text.partition("=")
    if not has_value:
        raise ArgumentTypeError(f"{text!r} is not KEY=VALUE")
    for error in check_labels({key: value}, ""):
        raise ArgumentTypeError(f"{text!r}: {error.message}")
    return key, value


def _on_hang(text: str) -> str:
    if text.lower() not in ("restart", "report"):
        raise ArgumentTypeError(f"{text!r} is neither restart nor report")
    return text.capitalize()


class Option(NamedTuple):
    """How a setting is written. With no `parse`, it is a switch."""

    help: str
    metavar: str = ""
    parse: Callable[[str], object] | None = None
    repeats: bool = False
    separator: str = "="
    """Joins a key and its value, where Python's caller gives a mapping."""


def _one(help: str, metavar: str, parse: Callable[[str], object], default: object = None) -> Any:
    return field(default_factory=lambda: default, metadata={Option: Option(help, metavar, parse)})


def _many(help: str, metavar: str, parse: Callable[[str], object], separator: str = "=") -> Any:
    option = Option(f"{help}; may be repeated", metavar, parse, True, separator)
    return field(default=(), metadata={Option: option})


def _switch(help: str, default: bool | None) -> Any:
    return field(default=default, metadata={Option: Option(help)})


@dataclass(frozen=True, kw_only=True)
class Options:
    """Each field is a flag of `run`, and a keyword of `JobClient.submit`."""

    name: str | None = _one(
        "of the job; by default the program's, with five random characters", "NAME", values.job_name
    )
    label: Sequence[tuple[str, str]] = _many("a label of the job", "KEY=VALUE", _label)
    nodes: tuple[int, int] = _one(
        "how many pods train; by default 1. With MIN, it goes on while it has that many",
        "[MIN:]N",
        _nodes,
        (1, 1),
    )
    gpus: int = _one("for each node", "N", values.count, 0)
    cpus: str | None = _one("for each node", "N", _quantity("1m", "4 or 0.5"))
    memory: str | None = _one("for each node, such as 64Gi", "SIZE", _quantity("4M", "64Gi or 2G"))
    procs: int | None = _one(
        "on each node; by default one for each GPU, or else one", "N", values.positive
    )
    time: int | None = _one(
        "fails the job this long after its creation or latest resume, such as 6h",
        "DURATION",
        values.seconds,
    )
    node_selector: Sequence[tuple[str, str]] = _many("a label of the nodes", "KEY=VALUE", _label)
    queue: str | None = _one("a LocalQueue of Kueue", "NAME", _name_of("a queue"))

    image: str | None = _one("in place of the runtime's", "IMAGE", str)
    runtime: Mapping[str, str] = _one(
        f"a ClusterTrainingRuntime, or TrainingRuntime/NAME; by default {DEFAULT_RUNTIME}",
        "NAME",
        _runtime,
        {"name": DEFAULT_RUNTIME},
    )
    pip: Sequence[str] = _many(
        "to install first, or a requirements file that ends in .txt", "PACKAGE", _requirement
    )
    env: Sequence[Variable] = _many(
        "a variable for the pods, by default with your value", "NAME[=VALUE]", variable
    )

    workdir: str | None = _one("the project; by default the current directory", "DIRECTORY", str)
    include: Sequence[str] = _many("sends a file or directory that would stay behind", "PATH", str)
    exclude: Sequence[str] = _many("leaves files behind, as a line of .gitignore", "PATTERN", str)
    workspace: str | None = _one(
        f"the claim that keeps the job's directory; by default {DEFAULT_WORKSPACE}",
        "CLAIM",
        _name_of("a claim"),
    )
    continue_from: str | None = _one(
        "goes on in that ended job's directory", "JOB", values.job_name
    )
    ephemeral: bool = _switch("each pod has a directory of its own, which ends with it", False)
    volume: Sequence[tuple[str, str]] = _many(
        "mounts a PersistentVolumeClaim", "CLAIM:PATH", _volume, ":"
    )

    retries: int = _one(
        f"restarts after failures; by default {DEFAULT_RETRIES}", "N", values.count, DEFAULT_RETRIES
    )
    grace_period: int | None = _one(
        "the time to save after SIGTERM; by default the runtime's, or 30s",
        "DURATION",
        values.seconds,
    )
    hang_timeout: int | None = _one(
        "restarts a job that has made no progress for this long", "DURATION", values.seconds
    )
    first_progress: int | None = _one(
        "the same, from each start to the first progress", "DURATION", values.seconds
    )
    progress_pattern: str | None = _one("only lines that match it are progress", "REGEX", str)
    on_hang: str | None = _one("restart, which is the default, or report", "ACTION", _on_hang)
    restart_in_place: bool | None = _switch("whether a restart keeps the pods; it does", None)

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, object]) -> Self:
        """Reads Python's values as the flags' texts are read. None stands for the default."""
        parsed: dict[str, Any] = {}
        for name, value in keywords.items():
            if name not in OPTIONS:
                close = did_you_mean(name, OPTIONS)
                raise JobRefused(
                    f"there is no option {name}" + f"; did you mean {close}?" * bool(close)
                )
            try:
                if value is not None:
                    parsed[name] = _parse(OPTIONS[name], value)
            except ArgumentTypeError as error:
                raise JobRefused(f"{name}: {error}") from None
        return cls(**parsed)


OPTIONS: dict[str, Option] = {each.name: each.metadata[Option] for each in fields(Options)}


def _parse(option: Option, value: object) -> object:
    if option.parse is None:
        if not isinstance(value, bool):
            raise ArgumentTypeError("write True or False")
        return value
    if not option.repeats:
        return option.parse(_text(value))
    if isinstance(value, Mapping):
        value = [k if v is None else f"{k}{option.separator}{_text(v)}" for k, v in value.items()]
    items = value if isinstance(value, list | tuple | set) else [value]
    return [option.parse(_text(item)) for item in items]


def _text(value: object) -> str:
    return f"{value.total_seconds():.0f}" if isinstance(value, timedelta) else str(value)
