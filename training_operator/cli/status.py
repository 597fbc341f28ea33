"""`training-operator status`: lists jobs, or says what one is doing, why, and what to do next."""

import argparse
import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import groupby

import msgspec

from training_operator.cli.target import add_job_arguments, connect, selected
from training_operator.cli.terminal import note, printable
from training_operator.client import values
from training_operator.client.errors import JobError
from training_operator.client.job import ClusterJob
from training_operator.client.lookup import (
    Target,
    full_summary,
    kind_for,
)
from training_operator.client.views import causes, fleet, history, ordering
from training_operator.client.views.summary import JobSummary, replica_to_name, summarize
from training_operator.client.watching import watching_jobs
from training_operator.kube.objects import Json
from training_operator.model.status import TrainerStatus

MAX_PODS = 20
"""How many pods the text shows, unhealthy ones first. JSON has them all."""
MAX_COMMAND = 72
"""How many characters of a command a list shows. `status JOB` and JSON have it all."""
REDRAW_SECONDS = 1
"""The least time between two updates of --watch."""
_INDENT = 14
_CLEAR_SCREEN = "\x1b[H\x1b[2J"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job_arguments(parser, several=True)
    parser.add_argument(
        "-A", "--all-namespaces", action="store_true", help="look in every namespace"
    )
    parser.add_argument(
        "-o", "--output", choices=("text", "json"), default="text", help="by default, text"
    )
    parser.add_argument(
        "--failed", action="store_true", help="list only jobs that have failed or were cancelled"
    )
    parser.add_argument(
        "--nodes", action="store_true", help="list the nodes on which the jobs' failures began"
    )
    parser.add_argument(
        "--since",
        type=values.seconds,
        metavar="DURATION",
        help="leave out jobs that ended longer ago than this, such as 12h",
    )
    parser.add_argument(
        "--metric",
        action="append",
        default=[],
        metavar="NAME",
        help="a column for this reported metric, such as loss; may be repeated",
    )
    parser.add_argument(
        "-L",
        "--label-column",
        action="append",
        default=[],
        metavar="KEY",
        help="a column for this label; may be repeated",
    )
    parser.add_argument(
        "--sort-by",
        metavar="METRIC",
        help="show this metric, and list its lowest value first; jobs without it come last",
    )
    parser.add_argument(
        "--descending", action="store_true", help="with --sort-by: list the highest value first"
    )
    parser.add_argument(
        "-w",
        "--watch",
        action="store_true",
        help="show changes as they happen; for one job, until it ends",
    )


async def run(args: argparse.Namespace) -> int:
    if args.descending and not args.sort_by:
        raise JobError("--descending needs --sort-by METRIC")
    args.metric = list(dict.fromkeys(filter(None, [*args.metric, args.sort_by])))
    if args.nodes and (args.metric or args.label_column or args.watch):
        raise JobError("--nodes cannot be used with --metric, --sort-by, -L or --watch")
    is_table = bool(args.metric or args.label_column) and args.output == "text"
    one = len(args.jobs) == 1 and args.selector is None and not (is_table or args.nodes)
    if one and (args.failed or args.since is not None):
        raise JobError("--failed and --since choose among jobs; drop them, or the job's name")
    async with connect(args) as target:
        if one:
            await _one(target, args)
            return 0
        # A selector that matches nothing gives an empty list, which is no error.
        named, errors = await selected(target, args) if args.jobs else (None, [])
        if named == []:
            return 1
        if args.watch:
            await _watch_all(target, args, named)
        else:
            jobs = named or await target.jobs(note, args.selector or "")
            if args.nodes:
                _show_nodes(target, args, jobs)
            else:
                _show_list(target, args, _chosen(target, args, [job.object for job in jobs]))
    return 1 if errors else 0


async def _one(target: Target, args: argparse.Namespace) -> None:
    job = await target.job(args.jobs[0], note)
    if not args.watch:
        await _show_job(target, args, job)
        return
    async with watching_jobs(target.client, [job.resource], job.namespace, job.name) as watch:
        while found := [each for each in watch.jobs() if each["metadata"]["uid"] == job.uid]:
            if (await _show_job(target, args, replace(job, object=found[0]))).has_ended:
                return
            await watch.wait_for_change(REDRAW_SECONDS)
    note(f"{job.title} was deleted")


async def _show_job(target: Target, args: argparse.Namespace, job: ClusterJob) -> JobSummary:
    summary = await full_summary(target.client, job, note)
    last = summary.last_failure
    failure = causes.in_full(last, replica_to_name(job.kind, job.object, last)) if last else ""
    lines = [*_description(summary, failure), *_kept_log(summary)]
    _show(args, _json(summary) if args.output == "json" else "\n".join(lines))
    return summary


async def _watch_all(
    target: Target, args: argparse.Namespace, named: list[ClusterJob] | None
) -> None:
    """A terminal is redrawn. A pipe gets the jobs that have changed, as from kubectl."""
    shown: set[tuple[str, str]] | None = None
    has_heading = False
    uids = {job.uid for job in named or ()}
    resources = {job.resource for job in named} if named else await target.readable(note)
    watching = watching_jobs(
        target.client, resources, target.namespace, selector=args.selector or ""
    )
    async with watching as watch:
        while True:
            jobs = [job for job in watch.jobs() if not named or job["metadata"]["uid"] in uids]
            versions = [(j["metadata"]["uid"], j["metadata"]["resourceVersion"]) for j in jobs]
            if shown is None or sys.stdout.isatty():
                _show_list(target, args, summaries := _chosen(target, args, jobs))
            else:
                changed = [job for job, v in zip(jobs, versions, strict=True) if v not in shown]
                if summaries := _chosen(target, args, changed):
                    _show_list(target, args, summaries, with_heading=not has_heading)
            has_heading |= bool(summaries)
            shown = set(versions)
            await watch.wait_for_change(REDRAW_SECONDS)


def _chosen(target: Target, args: argparse.Namespace, jobs: list[Json]) -> list[JobSummary]:
    summaries = (summarize(kind_for(job, target.known), job) for job in jobs)
    chosen = ordering.chosen(summaries, failed=args.failed, since=args.since)
    if args.sort_by:
        return ordering.by_metric(chosen, args.sort_by, descending=args.descending)
    return chosen


def _show_list(
    target: Target,
    args: argparse.Namespace,
    summaries: list[JobSummary],
    *,
    with_heading: bool = True,
) -> None:
    if args.output == "json":
        _show(args, _json(summaries))
        return
    lines = _listing(summaries, args.metric, args.label_column, with_namespace=not target.namespace)
    _show(args, "\n".join(lines if with_heading else lines[1:]))
    if not summaries:
        such = "such " if args.failed or args.since is not None or args.selector else ""
        note(f"there are no {such}jobs {target.where}")


def _show_nodes(target: Target, args: argparse.Namespace, jobs: Sequence[ClusterJob]) -> None:
    chosen = [
        each
        for each in map(fleet.fleet_job, jobs)
        if ordering.chosen([each.summary], failed=args.failed, since=args.since)
    ]
    nodes = fleet.losses(chosen, datetime.now(UTC)).nodes
    if args.output == "json":
        _show(args, _json([fleet.node_as_json(node) for node in nodes]))
        return
    _show(args, "\n".join(_table(fleet.node_rows(nodes))))
    if not nodes:
        note(f"no node has caused a failure of these jobs {target.where}")


def _show(args: argparse.Namespace, text: str) -> None:
    if args.watch and sys.stdout.isatty():
        print(_CLEAR_SCREEN, end="", flush=True)
    if text:
        print(printable(text), flush=True)


def _json(value: object) -> str:
    return json.dumps(msgspec.to_builtins(value), indent=2)


def _listing(
    summaries: list[JobSummary], metrics: list[str], labels: list[str], *, with_namespace: bool
) -> list[str]:
    heading = "NAMESPACE NAME KIND STATE RESTARTS PROGRESS GOODPUT DURATION ENDED AGE REASON"
    chosen = [name.upper() for name in (*labels, *metrics)]
    rows: list[Sequence[object]] = [[*heading.split(), *chosen, "COMMAND"]]
    for job in summaries:
        progress = f"{job.progress}%" if job.progress is not None else job.step
        ended = job.ended and history.age(job.ended)
        reason = job.reason or ",".join(dict.fromkeys(each.reason for each in job.findings))
        optional = (
            progress,
            _goodput(job, "<="),
            _duration(job),
            ended,
            history.age(job.created),
            reason,
            *map(job.labels.get, labels),
            *map(job.metrics.get, metrics),
            _abridged(job.command),
        )
        cells = (job.namespace, job.name, job.kind, job.state, job.restarts)
        rows.append((*cells, *(each or "-" for each in optional)))
    end = None if any(job.command for job in summaries) else -1
    return _table([row[0 if with_namespace else 1 : end] for row in rows])


def _abridged(command: str) -> str:
    """One line. Most of what is kept is the end, since the jobs of a sweep differ there."""
    command = " ".join(command.split())
    if len(command) <= MAX_COMMAND:
        return command
    return f"{command[: MAX_COMMAND // 3]}...{command[3 - 2 * MAX_COMMAND // 3 :]}"


def _description(job: JobSummary, failure: str) -> Iterator[str]:
    yield f"{job.kind} {job.namespace}/{job.name}\n"
    free = f", and {job.free_restarts} free" if job.free_restarts else ""
    limit = "" if job.backoff_limit is None else f" of {job.backoff_limit}"
    facts = {
        "State": job.state + ("" if job.reason in ("", job.state) else f" ({job.reason})"),
        "Command": job.command,
        "Image": job.image,
        "Labels": ", ".join(map("=".join, job.labels.items())),
        "Files": job.directory,
        "Age": history.age(job.created),
        "Duration": _duration(job),
        "Ended": job.ended and f"{job.ended:%Y-%m-%dT%H:%M:%SZ} ({history.age(job.ended)} ago)",
        "Progress": job.report and _progress(job, job.report),
        "Step": job.steps and history.describe_steps(job.steps, trains=job.is_training),
        "Metrics": ", ".join(map("=".join, job.metrics.items())),
        "Restarts": f"{job.restarts}{limit}{free}",
        "Cold start": history.why_cold(job.attempts),
        "Time spent": history.describe_time(job.time_spent),
        "Goodput": _goodput(job, "at most ")
        + (job.at_most_because and f" ({job.at_most_because})"),
        **_findings(job),
        "Failed nodes": history.describe_nodes(job.failed_nodes),
        "Cause": job.cause,
        "Last failure": "" if failure in job.cause else failure,
        "Handled": job.handled_exception,
        "No agent": job.skipped_agent,
        "Next": job.next_step,
    }
    for label, text in facts.items():
        if text:
            yield f"{label + ': ':{_INDENT}}" + text.strip().replace("\n", "\n" + " " * _INDENT)
    roles = [msgspec.structs.astuple(role) for role in job.replicas or ()]
    pods = [msgspec.structs.astuple(pod) for pod in job.pods or ()]
    for table in (
        _table(history.attempt_rows(job.attempts, datetime.now(UTC))),
        _table([("ROLE", "REPLICAS", "PENDING", "ACTIVE", "SUCCEEDED", "FAILED"), *roles]),
        _table([("POD", "STATUS", "RESTARTS", "NODE"), *pods[:MAX_PODS]]),
    ):
        if table:
            yield "\n" + "\n".join(table)
    if len(pods) > MAX_PODS:
        yield f"and {len(pods) - MAX_PODS} more"


def _progress(job: JobSummary, report: TrainerStatus) -> str:
    remaining = None if job.has_ended else report.estimated_remaining_seconds
    parts = (
        job.progress is not None and f"{job.progress}%",
        job.step and f"step {job.step}",
        remaining and f"{history.duration(remaining)} left",
        f"reported {history.age(report.last_updated_time)} ago",
    )
    return ", ".join(part for part in parts if part)


def _duration(job: JobSummary) -> str:
    return "" if job.duration is None else history.duration(job.duration)


def _goodput(job: JobSummary, at_most: str) -> str:
    return "" if job.goodput is None else f"{job.at_most_because and at_most}{job.goodput:.0%}"


def _findings(job: JobSummary) -> dict[str, str]:
    """By reason, the messages and then their remedy."""
    by_reason = groupby(job.findings, key=lambda each: (each.reason, each.next_step))
    return {
        reason: "\n".join([*(each.message for each in found), next_step])
        for (reason, next_step), found in by_reason
    }


def _kept_log(job: JobSummary) -> Iterator[str]:
    """Part of the latest log that the job has kept."""
    logs = job.kept_logs or {}
    if attempt := next((each for each in reversed(job.attempts) if each.number in logs), None):
        last = max((each.number for each in job.attempts if each.failure), default=attempt.number)
        if last > attempt.number:
            yield f"\nThe log of attempt {last} was not kept. This one is of an earlier failure."
        yield f"\nLog of attempt {attempt.number}:"
        yield from (f"  {line}" for line in history.excerpt(attempt, logs[attempt.number]))
        options = f"-n {job.namespace} --attempt {attempt.number}"
        yield f"All that was kept: training-operator logs {job.name} {options}"


def _table(rows: Sequence[Sequence[object]]) -> list[str]:
    """The lines of a table whose first row is its heading: none if that is the only row."""
    cells = [[" ".join(printable(str(cell)).split()) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["   ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    return lines if len(rows) > 1 else []
