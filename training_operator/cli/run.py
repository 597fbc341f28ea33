"""`training-operator run`: submits a manifest and follows its jobs to their end."""

import argparse
import asyncio
import signal
from collections.abc import Sequence

from training_operator.cli import options
from training_operator.cli.checking import kind_of, read_checked
from training_operator.cli.run_follow import Follower, alongside
from training_operator.cli.run_logs import PodLogs
from training_operator.cli.run_sandbox import run_in_sandbox
from training_operator.cli.run_screen import Screen
from training_operator.cli.run_submit import submit
from training_operator.cli.terminal import CommandError
from training_operator.jobs.kind import JobKind
from training_operator.kube.client import Client
from training_operator.kube.config import Config
from training_operator.kube.objects import Json
from training_operator.operator import Settings, job_kinds


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="+", metavar="FILE", help="YAML or JSON, or - for standard input"
    )
    parser.add_argument(
        "-n",
        "--namespace",
        type=options.namespace_name,
        metavar="NAME",
        help="for objects that name none",
    )
    parser.add_argument(
        "--conda",
        action="append",
        default=[],
        metavar="PACKAGE",
        help="a conda-forge package for the sandbox's pods, such as pytorch-cpu; may be repeated",
    )
    options.add_plugin_flag(parser)
    options.add_cluster_flags(parser)


def run(args: argparse.Namespace) -> int:
    # Only a flag leads to a cluster. KUBECONFIG may well name one that the user has forgotten.
    on_cluster = args.kubeconfig is not None or args.context is not None
    if on_cluster and not (args.kubeconfig or args.context):
        raise CommandError("--kubeconfig or --context is empty; name the cluster to run on")
    if on_cluster and args.conda:
        raise CommandError("--conda is for the sandbox. On a cluster, pods run their images")
    plugins = options.plugins_from(args)
    kinds = job_kinds(Settings(plugins=plugins))
    documents = read_checked(args.files, kinds, complete=not on_cluster)
    objects = [document.object for document in documents]
    if not any(kind_of(obj, kinds) for obj in objects):
        found = ", ".join(dict.fromkeys(f"{o['kind']} ({o['apiVersion']})" for o in objects))
        raise CommandError(
            f"{', '.join(args.files)}: no job found, only {found}. "
            "For a kind of your own, pass --plugin"
        )
    received = _interrupt_on_signals()
    try:
        if on_cluster:
            config = options.config_from(args)
            succeeded = asyncio.run(_run_on_cluster(config, objects, kinds, args.namespace))
        else:
            succeeded = run_in_sandbox(documents, plugins, args.conda, args.namespace or "default")
    except KeyboardInterrupt:
        return 128 + received[0]
    return 0 if succeeded else 1


def _interrupt_on_signals() -> list[int]:
    """Makes SIGTERM and SIGHUP unwind as Ctrl-C does. The list starts with the one that came."""
    received: list[int] = [signal.SIGINT]

    def interrupt(number: int, frame: object) -> None:
        received[0] = number
        signal.raise_signal(signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, interrupt)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        signal.signal(signal.SIGHUP, interrupt)
    return received


async def _run_on_cluster(
    config: Config, objects: list[Json], kinds: Sequence[JobKind], namespace: str | None
) -> bool:
    screen = Screen()
    async with Client(config) as client:
        screen.say(f"Submitting to {config.server}")
        jobs = await submit(client, objects, kinds, namespace or config.namespace)
        logs = PodLogs(client, screen, [job for _, job in jobs])
        try:
            async with alongside(logs.run()):
                return await Follower(client, screen, jobs).follow(logs.idle)
        except asyncio.CancelledError:
            for resource, job in jobs:
                name, where = job["metadata"]["name"], job["metadata"]["namespace"]
                delete = f"kubectl delete {resource.name} {name} -n {where}"
                screen.say(f"{job['kind']} {name} stays on the cluster. To remove it: {delete}")
            raise
