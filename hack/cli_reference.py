"""The reference of commands, flags and metrics, from the parsers and the manager's registry.

cli_reference.md holds the text around the tables. In it, `{{NAME}}` stands for a command's summary,
usage and flags, or for one of the other tables below.
"""

import argparse
import asyncio
import re
from collections.abc import Iterable
from pathlib import Path

from prometheus_client.metrics import MetricWrapperBase

from training_operator.cli.main import COMMANDS, PROGRAM, add_arguments
from training_operator.cli.manager.config import FLAG_OF_KEY
from training_operator.cli.manager.flags import WITHOUT_EFFECT
from training_operator.client.manifests.syntax import MAX_BYTES, MAX_DEPTH, MAX_VALUES
from training_operator.kube.client import Client
from training_operator.kube.config import Config
from training_operator.operator import Operator, Settings
from training_operator.runtime.election import ElectionConfig
from training_operator.webhooks.settings import WebhookSettings

_SHARED_FLAGS = ("--kubeconfig", "--context", "--plugin")
"""The page describes these once, and each command only names them."""
_COUNTS: dict[int | str | None, str] = {None: "{}", "?": "[{}]", "*": "[{}...]", "+": "{}..."}
"""How an argument is written, by its `nargs`."""
_WIDE = 1000
"""Keeps argparse from wrapping a usage line to the width of the terminal."""


def cli_reference() -> str:
    parts = {name: _command(name) for name in COMMANDS} | {
        "commands": _table(
            ("Command", "Does"), ((f"[`{name}`](#{name})", does) for name, does in COMMANDS.items())
        ),
        "flags without effect": _quoted(f"--{flag.names}" for flag in WITHOUT_EFFECT),
        "configuration keys": _table(
            ("Key", "Flag"), ((f"`{key}`", f"`--{flag}`") for key, flag in FLAG_OF_KEY.items())
        ),
        "file size": f"{MAX_BYTES // 2**20} MiB",
        "file values": f"{MAX_VALUES:,}",
        "file depth": str(MAX_DEPTH),
        "metrics": _table(("Series", "Type", "Labels", "Meaning"), asyncio.run(_series())),
    }
    template = Path(__file__).with_suffix(".md").read_text(encoding="utf-8")
    page = re.sub(r"\{\{([a-z ]+)\}\}", lambda match: parts.pop(match[1]), template)
    assert not parts, f"cli_reference.md has no place for {list(parts)}"
    return page


def _command(name: str) -> str:
    parser = argparse.ArgumentParser(
        f"{PROGRAM} {name}",
        add_help=False,
        formatter_class=lambda prog: argparse.HelpFormatter(prog, width=_WIDE),
    )
    add_arguments(name, parser)
    if not parser.usage:
        words = ["[FLAG...]"] * bool(parser._get_optional_actions()) + [
            _COUNTS[each.nargs].format(each.metavar) for each in parser._get_positional_actions()
        ]
        parser.usage = " ".join(["%(prog)s", *words])
    usage = re.sub(r"(?m)^(usage:)? +", "", parser.format_usage())
    blocks, shared = [COMMANDS[name], f"```text\n{usage}```"], []
    for group in parser._action_groups:
        rows = []
        for action in group._group_actions:
            if (
                name != "manager"
                and action.option_strings
                and action.option_strings[0] in _SHARED_FLAGS
            ):
                shared.append(action.option_strings[0])
            elif action.help != argparse.SUPPRESS:
                rows.append(_argument(action))
        if rows:
            is_default = group in (parser._positionals, parser._optionals)
            kind = "Argument" if group is parser._positionals else "Flag"
            title = kind if is_default else f"Flags: {group.title}"
            blocks.append(_table((title, "Meaning"), rows))
    if shared:
        blocks.append(f"It also takes {_quoted(shared)}.")
    if parser.epilog:
        blocks.append(_with_code(parser.epilog))
    return "\n\n".join(blocks)


def _argument(action: argparse.Action) -> tuple[str, str]:
    assert action.help, f"{action.dest} has no help text"
    names = list(action.option_strings) or [str(action.metavar)]
    if action.option_strings and action.nargs != 0:
        value = action.metavar or "|".join(action.choices or [action.dest.upper()])
        names[-1] += " " + _COUNTS[action.nargs].format(value)
    return _quoted(names), _with_code(action.help % vars(action))


async def _series() -> list[tuple[str, ...]]:
    """Those of a manager with every feature on. It needs an event loop, but is never run."""
    settings = Settings(election=ElectionConfig("lease", "kubeflow"), webhooks=WebhookSettings())
    registry = Operator(Client(Config("https://127.0.0.1:1")), settings).manager.registry
    # prometheus-client has no public way to learn the labels of a series that has no sample yet.
    rows: list[tuple[str, ...]] = []
    for collector in registry._collector_to_names:
        metrics = [collector, *vars(collector).values()]
        declared = {m._name: m._labelnames for m in metrics if isinstance(m, MetricWrapperBase)}
        for family in collector.collect():
            if not family.name.startswith(("process_", "python_")):
                labels = declared.get(family.name, getattr(family, "_labelnames", ()))
                name = family.name + "_total" * (family.type == "counter")
                rows.append((f"`{name}`", family.type, _quoted(labels), family.documentation))
    # A description may refer to the one before, so the order within a prefix stays.
    return sorted(rows, key=lambda row: ("training_" not in row[0], row[0].partition("_")[0]))


def _with_code(text: str) -> str:
    """Marks the flags, variables and paths in a help text as code."""
    return re.sub(r"(?<![\w/])(--[a-z][\w-]*|\$\w+|~?/[\w/.]*\w)", r"`\1`", text)


def _quoted(words: Iterable[str]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def _table(head: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in (head, *rows)]
    first, *rest = (f"| {line} |" for line in lines)
    return "\n".join([first, "|---" * len(head) + "|", *rest])
