"""`training-operator run`: submits a program or a manifest, and follows the jobs to their end."""

import argparse
import asyncio
import shlex
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace

from training_operator.cli import options
from training_operator.cli.dashboard import showing
from training_operator.cli.job_flags import add_input_arguments, launch_from
from training_operator.cli.progress import progress_bar
from training_operator.cli.sandbox import add_sandbox_flags, sandbox_options
from training_operator.cli.screen import Screen
from training_operator.cli.signals import signals_as_interrupts
from training_operator.cli.terminal import note
from training_operator.client.condensed import Condensed
from training_operator.client.endless import EndlessJobs
from training_operator.client.errors import JobError
from training_operator.client.follow import Display, Follower
from training_operator.client.job import ClusterJob
from training_operator.client.logs import JobLogs
from training_operator.client.manifests.checking import Checker
from training_operator.client.manifests.documents import Document, read_documents
from training_operator.client.project.from_files import check_manifests, submit_manifests
from training_operator.client.project.launch import Launch
from training_operator.controller.job_kind import JobKind
from training_operator.kube.client import Client
from training_operator.operator import job_kinds
from training_operator.sandbox.run import Companion, run_in_sandbox

_ONLY_FOR_SANDBOX = {
    "conda": "On a cluster, pods run their images",
    "entrypoint": "On a cluster, pods run their images",
    "job-defaults": "A cluster's manager has its own",
    "plugin-option": "A cluster's manager has its own",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_arguments(parser)
    options.add_namespace_flag(parser, "for objects that name none")
    add_sandbox_flags(parser)
    parser.add_argument(
        "--full-output",
        action="store_true",
        help="also show repeated tracebacks, and what torchrun prints as it stops",
    )
    afterwards = parser.add_mutually_exclusive_group()
    afterwards.add_argument(
        "-d", "--detach", action="store_true", help="on a cluster: print the jobs' names and return"
    )
    afterwards.add_argument(
        "--dashboard", action="store_true", help="also show the jobs in a web page, until Ctrl-C"
    )
    options.add_cluster_flags(parser)


def run(args: argparse.Namespace) -> int:
    # KUBECONFIG is ignored, so that a job never lands on a real cluster by accident.
    on_cluster = args.kubeconfig is not None or args.context is not None
    if on_cluster and not (args.kubeconfig or args.context):
        raise JobError("--kubeconfig or --context is empty; name the cluster to run on")
    for flag, instead in _ONLY_FOR_SANDBOX.items():
        if on_cluster and getattr(args, flag.replace("-", "_")):
            raise JobError(f"--{flag} is for the sandbox. {instead}")
    if args.detach and not on_cluster:
        raise JobError("--detach needs --context or --kubeconfig: the sandbox ends with `run`")
    settings = options.settings_from(args)
    see_all = "--full-output shows every line" + ", and so does `logs`" * on_cluster + "."
    screen = Screen() if args.full_output else Condensed(Screen(), see_all)

    def dashboard(client: Client, jobs: Sequence[ClusterJob]) -> AbstractAsyncContextManager[None]:
        return showing(client, screen, jobs) if args.dashboard else nullcontext()

    with signals_as_interrupts(), progress_bar() as progress:
        launch = launch_from(args, screen.say, progress)
        documents = [] if launch else read_documents(*args.files)
        if on_cluster:
            kinds = job_kinds(settings)
            return asyncio.run(_run_on_cluster(args, launch, documents, kinds, screen, dashboard))
        sandbox = sandbox_options(args)
        if launch:
            documents, programs = launch.for_sandbox()
            sandbox = replace(sandbox, programs=programs, variables={})
        return 0 if run_in_sandbox(documents, settings, sandbox, screen, dashboard) else 1


async def _run_on_cluster(
    args: argparse.Namespace,
    launch: Launch | None,
    documents: Sequence[Document],
    kinds: Sequence[JobKind],
    screen: Display,
    dashboard: Companion,
) -> int:
    objects = [] if launch else check_manifests(documents, args.env or (), Checker(kinds))
    async with Client(options.config_from(args)) as client:
        checker = Checker(kinds, args.namespace or client.config.namespace, warn=note)
        screen.say(f"Submitting to {client.config.server}")
        if launch:
            jobs = [await launch.submit(client, checker)]
        else:
            jobs = await submit_manifests(client, objects, checker)
        if not args.detach:
            endless = EndlessJobs(jobs, documents, kinds, note)
            follower = Follower(client, screen, jobs, endless.is_hopeless)
            async with dashboard(client, jobs):
                logs = [
                    JobLogs(client, job, screen.show, note, names_job=len(jobs) > 1) for job in jobs
                ]
                try:
                    return 0 if await follower.follow_with(logs) else 1
                finally:
                    for job in follower.unfinished():
                        stop = _command_for("cancel", job, args)
                        note(f"{job.title} stays on the cluster. To stop it: {stop}")
    for job in jobs:
        print(job.name)
        note(f"to follow it: {_command_for('logs -f', job, args)}")
    return 0


def _command_for(verb: str, job: ClusterJob, args: argparse.Namespace) -> str:
    flags = {"-n": job.namespace, "--context": args.context, "--kubeconfig": args.kubeconfig}
    words = [word for flag in flags.items() if flag[1] for word in flag]
    return f"training-operator {verb} {shlex.join([job.name, *words])}"
