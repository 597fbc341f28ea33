"""`training-operator check`: says what stands in the way of an install, and changes nothing."""

import argparse
from collections import Counter
from collections.abc import AsyncIterator, Callable
from functools import partial

from training_operator.cli import options, values
from training_operator.cli.terminal import printable
from training_operator.client.install.crds import check_crds
from training_operator.client.install.findings import Finding, Target
from training_operator.client.install.going_back import check_going_back, read_schemas
from training_operator.client.install.jobs import check_jobs
from training_operator.client.install.kueue import check_kueue
from training_operator.client.install.operators import check_operators
from training_operator.client.install.rights import check_rights
from training_operator.kube.client import Client
from training_operator.kube.errors import Forbidden
from training_operator.operator import Settings, job_kinds
from training_operator.webhooks.settings import WebhookSettings

Check = Callable[[Target], AsyncIterator[Finding]]

CHECKS: dict[str, Check] = {
    "CRDs": check_crds,
    "Rights": check_rights,
    "Other operators": check_operators,
    "Kueue": check_kueue,
    "Jobs": check_jobs,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_kind_flag(parser)
    parser.add_argument(
        "-n",
        "--namespace",
        type=values.namespace_name,
        default=WebhookSettings.namespace,
        metavar="NAME",
        help="the namespace in which the manager runs (default: %(default)s)",
    )
    parser.add_argument(
        "--service-account",
        default="training-operator",
        metavar="NAME",
        help="the manager's service account (default: %(default)s)",
    )
    parser.add_argument(
        "--job-namespace",
        type=values.namespace_name,
        action="append",
        default=[],
        metavar="NAME",
        help="the manager watches only this namespace; may be repeated",
    )
    parser.add_argument(
        "--back-to",
        nargs="+",
        metavar="FILE",
        help="name the jobs that an earlier release would disturb, given the files of its CRDs",
    )
    options.add_plugin_flag(parser)
    options.add_gang_flag(parser)
    options.add_cluster_flags(parser)


async def run(args: argparse.Namespace) -> int:
    plugins, scheduler = options.plugins_from(args), args.gang_scheduler_name
    kinds = job_kinds(Settings(kinds=args.kind, plugins=plugins, gang_scheduler=scheduler))
    checks = CHECKS
    if args.back_to:
        checks = {"Going back": partial(check_going_back, read_schemas(args.back_to))}
    counts: Counter[str] = Counter()
    async with Client(options.config_from(args)) as client:
        target = Target(client, kinds, args.namespace, args.service_account, args.job_namespace)
        for title, check in checks.items():
            findings = [finding async for finding in _findings(check, target)]
            print(f"{title}:" if findings else f"{title}: ok")
            for each in findings:
                counts[each.severity] += 1
                # A line break in a job's message must not pass for a finding of its own.
                problem, remedy = (" ".join(text.split()) for text in (each.problem, each.remedy))
                print(printable(f"  {each.severity}: {problem}\n    {remedy}"))
    print(f"\nerrors: {counts['error']}, warnings: {counts['warning']}")
    return 1 if counts["error"] else 0


async def _findings(check: Check, target: Target) -> AsyncIterator[Finding]:
    try:
        async for finding in check(target):
            yield finding
    except Forbidden as error:
        remedy = "Run this command as an administrator of the cluster."
        yield Finding("error", f"this check is incomplete: {error}", remedy)
