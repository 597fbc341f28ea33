"""`training-operator dashboard`: serves a read-only web page of jobs, until it is interrupted."""

import argparse
import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence

from training_operator.cli import options, values
from training_operator.cli.screen import Screen
from training_operator.cli.target import connect
from training_operator.client.cluster import Cluster
from training_operator.client.follow import Display
from training_operator.client.job import ClusterJob
from training_operator.dashboard.server import serving
from training_operator.kube.client import Client


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--port", type=values.port, default=0, help="on 127.0.0.1; by default, any free one"
    )
    options.add_namespace_flag(parser)
    parser.add_argument(
        "-A", "--all-namespaces", action="store_true", help="look in every namespace"
    )
    options.add_cluster_flags(parser)
    options.add_plugin_flag(parser)


async def run(args: argparse.Namespace) -> int:
    async with connect(args) as target:
        cluster = Cluster(target.client, target.known, target.resources, target.namespace)
        async with serving(cluster, args.port) as url:
            print(url, flush=True)
            Screen().say(f"Showing the jobs {target.where}. Press Ctrl-C to stop.")
            await _until_interrupted()
    return 0


@contextlib.asynccontextmanager
async def showing(
    client: Client, screen: Display, jobs: Sequence[ClusterJob]
) -> AsyncIterator[None]:
    """For `run --dashboard`. The pages stay after the block, until the user interrupts."""
    namespaces = {job.namespace for job in jobs}
    namespace = namespaces.pop() if len(namespaces) == 1 else ""
    resources = {job.resource.name: job.resource for job in jobs}.values()
    cluster = Cluster(client, [job.kind for job in jobs], resources, namespace)
    async with serving(cluster) as url:
        screen.say(f"Dashboard: {url}")
        yield
        screen.say(f"The dashboard stays at {url} until you press Ctrl-C.")
        await _until_interrupted()


async def _until_interrupted() -> None:
    """Ctrl-C is the ordinary end here, so the command goes on to its own exit status."""
    task = asyncio.current_task()
    assert task
    try:
        await asyncio.Event().wait()
    except asyncio.CancelledError:
        task.uncancel()
