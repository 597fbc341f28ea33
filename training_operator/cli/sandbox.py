"""`training-operator sandbox`: keeps a sandbox up until it is interrupted."""

import argparse
import contextlib
import shlex
from collections.abc import AsyncIterator
from pathlib import Path

from training_operator.cli import options
from training_operator.cli.screen import Screen
from training_operator.cli.signals import signals_as_interrupts
from training_operator.client.cluster import Cluster
from training_operator.client.lookup import Target
from training_operator.client.project.options import variable
from training_operator.dashboard.server import serving
from training_operator.kube.client import Client
from training_operator.operator import job_kinds
from training_operator.sandbox.cluster import SandboxOptions
from training_operator.sandbox.standing import keep_sandbox_up
from training_operator.schema.names import NAMESPACE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_namespace_flag(parser, "the namespace to create, and to put in the kubeconfig")
    parser.add_argument(
        "--env",
        action="append",
        default=[],
        type=variable,
        metavar="NAME[=VALUE]",
        help="a variable that every container gets, in place of its own; may be repeated",
    )
    parser.add_argument("--dashboard", action="store_true", help="also show the jobs in a web page")
    add_sandbox_flags(parser)


def add_sandbox_flags(parser: argparse.ArgumentParser) -> None:
    """The flags that `run` has too."""
    parser.add_argument(
        "--conda",
        action="append",
        default=[],
        metavar="PACKAGE",
        help="a conda-forge package for the sandbox's pods, such as pytorch-cpu; may be repeated",
    )
    parser.add_argument(
        "--entrypoint",
        action="append",
        default=[],
        type=_entrypoint,
        metavar="[CONTAINER=]COMMAND",
        help="what the sandbox runs in a container that has no command; may be repeated",
    )
    options.add_plugin_flag(parser)
    options.add_plugin_option_flag(parser)
    options.add_job_defaults_flag(parser)


def sandbox_options(args: argparse.Namespace) -> SandboxOptions:
    namespace = args.namespace or "default"
    variables = {each.name: each.value for each in args.env or ()}
    return SandboxOptions(namespace, args.conda, variables, dict(args.entrypoint))


def _entrypoint(text: str) -> tuple[str, list[str]]:
    name, has_name, command = text.partition("=")
    if not (has_name and NAMESPACE.fullmatch(name)):
        name, command = "", text
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{text!r}: {error}") from None
    if not words:
        raise argparse.ArgumentTypeError("write a command, such as 'python train.py'")
    return name, words


def run(args: argparse.Namespace) -> int:
    settings, screen = options.settings_from(args), Screen()

    @contextlib.asynccontextmanager
    async def announced(client: Client, kubeconfig: Path) -> AsyncIterator[None]:
        async with contextlib.AsyncExitStack() as stack:
            if args.dashboard:
                target = await Target.discover(client, job_kinds(settings), "")
                cluster = Cluster(client, target.known, target.resources, target.namespace)
                screen.say(f"Dashboard: {await stack.enter_async_context(serving(cluster))}")
            print(kubeconfig, flush=True)
            screen.say("The sandbox is up until you press Ctrl-C. In another shell:")
            screen.say(f"  export KUBECONFIG={kubeconfig}", "hint")
            screen.say("  training-operator run --context sandbox train.py", "hint")
            yield

    with signals_as_interrupts(), contextlib.suppress(KeyboardInterrupt):
        keep_sandbox_up(settings, sandbox_options(args), screen, announced)
    return 0
