"""Flags that several commands take."""

import argparse
import contextlib
import re
import sys

from training_operator.cli.terminal import CommandError
from training_operator.kube.config import Config, load_config
from training_operator.kube.objects import Json
from training_operator.plugins import Plugin, PluginError, PluginOptions, load_plugins
from training_operator.schema.names import NAMESPACE

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def namespace_name(text: str) -> str:
    """The `type` of a flag that takes a namespace."""
    if not NAMESPACE.fullmatch(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not the name of a namespace")
    return text


def job_name(text: str) -> str:
    if not (NAMESPACE.fullmatch(text) and text[0].isalpha()):
        raise argparse.ArgumentTypeError(
            f"{text!r} must be at most 63 of a-z, 0-9 and '-', from a letter to a letter or digit"
        )
    return text


def count(text: str) -> int:
    if not re.fullmatch("[0-9]{1,9}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number, 0 or more")
    return int(text)


def seconds(text: str) -> int:
    """The `type` of a flag that takes a duration. A bare number is seconds."""
    if re.fullmatch("[0-9]{1,9}", text):
        return int(text)
    if not re.fullmatch("([0-9]{1,6}[dhms]){1,4}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a duration such as 90s, 1h30m or 2d")
    return sum(int(number) * _UNITS[unit] for number, unit in re.findall(r"(\d+)(\D)", text))


def add_namespace_flag(
    parser: argparse.ArgumentParser, help: str = "by default, that of the context"
) -> None:
    parser.add_argument("-n", "--namespace", type=namespace_name, metavar="NAME", help=help)


def add_plugin_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--plugin",
        action="append",
        default=[],
        metavar="FILE|MODULE:CLASS",
        help="a job kind or an ML policy of your own; may be repeated",
    )


def plugin_option(text: str) -> list[tuple[str, str, str]]:
    """The `type` of --plugin-option."""
    if not (found := re.fullmatch(r"([\w-]+)\.(\w+)=(.*)", text, re.DOTALL)):
        raise argparse.ArgumentTypeError(f"{text!r} must have the form PLUGIN.OPTION=VALUE")
    return [(found[1], found[2], found[3])]


def add_plugin_option_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--plugin-option",
        action="extend",
        type=plugin_option,
        default=[],
        metavar="PLUGIN.OPTION=VALUE",
        help="as the manager's flag; may be repeated",
    )


def plugin_options_from(args: argparse.Namespace) -> PluginOptions:
    options: dict[str, dict[str, str]] = {}
    for plugin, option, value in args.plugin_option:
        options.setdefault(plugin, {})[option] = value
    return options


def plugins_from(args: argparse.Namespace) -> list[Plugin]:
    """The installed plugins, and those that `--plugin` names."""
    try:
        # What a plugin prints as it loads must not end up among the manifests.
        with contextlib.redirect_stdout(sys.stderr):
            return load_plugins(args.plugin)
    except PluginError as error:
        raise CommandError(str(error)) from None


def add_cluster_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--kubeconfig", metavar="FILE", help="the cluster and its credentials")
    parser.add_argument("--context", metavar="NAME", help="the kubeconfig context to use")


def config_from(args: argparse.Namespace) -> Config:
    """The cluster that the flags name or, without them, the one that kubectl would use."""
    return load_config(args.kubeconfig, args.context)


def add_gang_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--gang-scheduler-name",
        default="",
        metavar="NAME",
        help="as the manager's flag: volcano, or the name of a scheduler-plugins scheduler",
    )


def add_job_defaults_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--job-defaults",
        metavar="FILE",
        help="as the manager's flag: settings for the jobs that have none",
    )


def job_defaults_from(args: argparse.Namespace) -> Json:
    if not args.job_defaults:
        return {}
    # Imported late, since a manager without the flag does without YAML.
    from training_operator.cli.manifests.job_defaults import read_job_defaults

    return read_job_defaults(args.job_defaults)
