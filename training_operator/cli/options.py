"""Flags that several commands take."""

import argparse
import contextlib
import sys
from typing import TYPE_CHECKING

from training_operator.cli.values import namespace_name, plugin_option
from training_operator.kube.config import Config, load_config
from training_operator.kube.objects import Json

# These take longer to import than `status` takes to run, so only their users import them.
if TYPE_CHECKING:
    from training_operator.operator import Settings
    from training_operator.plugins.loading import Plugin
    from training_operator.plugins.options import PluginOptions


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


def add_kind_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--kind", action="append", default=[], help="only this kind; may be repeated"
    )


def add_plugin_option_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--plugin-option",
        action="extend",
        type=plugin_option,
        default=[],
        metavar="PLUGIN.OPTION=VALUE",
        help="as the manager's flag; may be repeated",
    )


def plugin_options_from(args: argparse.Namespace) -> "PluginOptions":
    options: dict[str, dict[str, str]] = {}
    for plugin, option, value in args.plugin_option:
        options.setdefault(plugin, {})[option] = value
    return options


def plugins_from(args: argparse.Namespace) -> "list[Plugin]":
    """The installed plugins, and those that `--plugin` names."""
    from training_operator.plugins.loading import load_plugins

    # What a plugin prints as it loads must not end up among the manifests.
    with contextlib.redirect_stdout(sys.stderr):
        return load_plugins(args.plugin)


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


def settings_from(args: argparse.Namespace) -> "Settings":
    """For a command that plans jobs itself, as a manager with the same flags would."""
    from training_operator.operator import Settings

    return Settings(
        plugins=plugins_from(args),
        plugin_options=plugin_options_from(args),
        job_defaults=job_defaults_from(args),
    )


def job_defaults_from(args: argparse.Namespace) -> Json:
    if not args.job_defaults:
        return {}
    # Imported late, since a manager without the flag does without YAML.
    from training_operator.client.manifests.documents import read_job_defaults

    return read_job_defaults(args.job_defaults)
