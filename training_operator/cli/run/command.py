"""`training-operator run`: submits a script or a manifest, and follows the jobs to their end."""

import argparse
import asyncio
import shlex
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from training_operator.cli import options
from training_operator.cli.dashboard import showing
from training_operator.cli.jobs.follow import Follower, alongside
from training_operator.cli.jobs.screen import Screen
from training_operator.cli.manifests.checking import Checker, read_checked
from training_operator.cli.manifests.documents import Document, read_documents
from training_operator.cli.run.endless import EndlessJobs
from training_operator.cli.run.sandbox import SandboxOptions, run_in_sandbox
from training_operator.cli.run.submit import require_job, submit
from training_operator.cli.script.flags import add_input_arguments, script_from
from training_operator.cli.script.manifest import (
    cluster_runtime,
    launcher_of,
    script_documents,
    shipped_runtime,
)
from training_operator.cli.terminal import CommandError, note
from training_operator.controller.job_kind import JobKind
from training_operator.kube.client import Client
from training_operator.kube.objects import Json
from training_operator.operator import Settings, job_kinds
from training_operator.schema.names import NAMESPACE
from training_operator.views.logs import JobLogs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_arguments(parser)
    options.add_namespace_flag(parser, "for objects that name none")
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
    afterwards = parser.add_mutually_exclusive_group()
    afterwards.add_argument(
        "-d", "--detach", action="store_true", help="on a cluster: print the jobs' names and return"
    )
    afterwards.add_argument(
        "--dashboard", action="store_true", help="also show the jobs in a web page, until Ctrl-C"
    )
    options.add_plugin_flag(parser)
    options.add_plugin_option_flag(parser)
    options.add_job_defaults_flag(parser)
    options.add_cluster_flags(parser)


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
    # KUBECONFIG is ignored, so that a job never lands on a real cluster by accident.
    on_cluster = args.kubeconfig is not None or args.context is not None
    if on_cluster and not (args.kubeconfig or args.context):
        raise CommandError("--kubeconfig or --context is empty; name the cluster to run on")
    for flag in ("conda", "entrypoint"):
        if on_cluster and getattr(args, flag):
            raise CommandError(f"--{flag} is for the sandbox. On a cluster, pods run their images")
    if on_cluster and args.job_defaults:
        raise CommandError("--job-defaults is for the sandbox. A cluster's manager has its own")
    if args.detach and not on_cluster:
        raise CommandError("--detach needs --context or --kubeconfig: the sandbox ends with `run`")
    script = script_from(args)
    if args.env and on_cluster and not script:
        raise CommandError("--env is for a script, or for the sandbox; edit the manifest")
    if args.plugin_option and on_cluster:
        raise CommandError("--plugin-option is for the sandbox; a cluster's manager has its own")
    settings = Settings(
        plugins=options.plugins_from(args), plugin_options=options.plugin_options_from(args)
    )
    kinds = job_kinds(settings)
    with _signals_as_interrupts():
        if on_cluster:
            return 0 if asyncio.run(_run_on_cluster(args, script, kinds)) else 1
        sandbox = SandboxOptions(
            args.namespace or "default",
            args.conda,
            dict(args.env),
            dict(args.entrypoint),
            dashboard=args.dashboard,
            job_defaults=options.job_defaults_from(args),
        )
        if script:
            runtime = shipped_runtime(args)
            documents = script_documents(script, args, runtime, unique=True)
            sandbox = replace(sandbox, programs=[launcher_of(runtime)], variables={})
            note("the script runs in a copy of its directory, which is deleted at the end")
        else:
            documents = [document for path in args.files for document in read_documents(path)]
        return 0 if run_in_sandbox(documents, settings, sandbox) else 1


@contextmanager
def _signals_as_interrupts() -> Iterator[None]:
    """Makes SIGTERM and SIGHUP unwind as Ctrl-C does, and then exit with their own status."""
    received: int = signal.SIGINT

    def interrupt(number: int, frame: object) -> None:
        nonlocal received
        received = number
        signal.raise_signal(signal.SIGINT)

    # A shell's background job starts with SIGINT ignored.
    before = {signal.SIGINT: signal.signal(signal.SIGINT, signal.default_int_handler)}
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as SIGHUP is under nohup
            before[number] = signal.signal(number, interrupt)
    try:
        yield
    except KeyboardInterrupt:
        raise SystemExit(128 + received) from None
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


async def _run_on_cluster(
    args: argparse.Namespace, script: Path | None, kinds: Sequence[JobKind]
) -> bool:
    # A job's runtime may be on the cluster rather than in the files.
    documents = [] if script else read_checked(args.files, kinds, complete=False)
    if not script:
        require_job(documents, kinds)
    config, screen = options.config_from(args), Screen()
    namespace = args.namespace or config.namespace
    async with Client(config) as client:
        if script:
            runtime = await cluster_runtime(client, args, namespace)
            documents = script_documents(script, args, runtime, unique=True)
            _check_with(runtime, documents, Checker(kinds, namespace))
        screen.say(f"Submitting to {config.server}")
        jobs = await submit(client, [each.object for each in documents], kinds, namespace)
        if not args.detach:
            endless = EndlessJobs(jobs, documents, kinds)
            follower = Follower(client, screen, jobs, endless.is_hopeless)
            async with showing(client, screen, jobs) if args.dashboard else nullcontext():
                logs = [JobLogs(client, job, screen.show, note) for job in jobs]
                return await _follow(follower, logs)
    for job in jobs:
        print(job.name)
        flags = {"-n": job.namespace, "--context": args.context, "--kubeconfig": args.kubeconfig}
        words = [word for flag in flags.items() if flag[1] for word in flag]
        note(f"to follow it: training-operator logs -f {shlex.join([job.name, *words])}")
    return True


def _check_with(runtime: Json | None, documents: list[Document], checker: Checker) -> None:
    """Checks a script's job against the cluster's own runtime, since webhooks are optional."""
    found = [replace(documents[0], object=runtime)] if runtime else []
    checker.check([*found, *documents], complete=bool(found))


async def _follow(follower: Follower, logs: list[JobLogs]) -> bool:
    async def idle(seconds: float) -> None:
        await asyncio.gather(*(each.idle(seconds) for each in logs))

    try:
        async with alongside(*(each.follow() for each in logs)):
            return await follower.follow(idle)
    finally:
        for job in follower.unfinished():
            delete = f"kubectl delete {job.resource.name} {job.name} -n {job.namespace}"
            note(f"{job.title} stays on the cluster. To remove it: {delete}")
