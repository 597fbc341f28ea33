"""Puts a job's history into words: its time, its attempts, its nodes and its kept logs."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from training_operator.client.log_lines import readable
from training_operator.client.views.causes import with_short_paths
from training_operator.client.views.steps import step_time
from training_operator.model.failures import FailureReason
from training_operator.model.series import TimeShare
from training_operator.model.status import Attempt, FailedNode
from training_operator.model.steps import Steps

_AVOIDANCE = {"Required": ", avoided", "Preferred": ", used only if no other node fits", None: ""}
EXCERPT_LINES = 15


def duration(seconds: int) -> str:
    """Such as `45s`, `3m20s` or `26h5m`."""
    hours, minutes = divmod(seconds // 60, 60)
    if hours:
        return f"{hours}h{minutes}m"
    return f"{minutes}m{seconds % 60}s" if minutes else f"{seconds}s"


def elapsed(since: datetime) -> int:
    return max(0, int((datetime.now(UTC) - since).total_seconds()))


def age(since: datetime) -> str:
    seconds = elapsed(since)
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length}{unit}"
    return f"{seconds}s"


def rounded(value: str) -> str:
    """A reported metric, to four digits. Whole numbers and other text stay as they are."""
    try:
        number = float(value)
    except ValueError:
        return value
    if value.lstrip("-").isdecimal():
        return value
    return f"{number:.0f}" if 1e4 <= abs(number) < 1e15 else f"{number:.4g}"


def describe_time(seconds: Mapping[TimeShare, int]) -> str:
    return ", ".join(f"{duration(total)} {phase}" for phase, total in seconds.items() if total)


def describe_nodes(nodes: Sequence[FailedNode]) -> str:
    return "\n".join(
        f"{node.name}: {node.failures} failure{'s' * (node.failures != 1)}"
        + (" here, and some in other jobs" if not node.failures else "")
        + _AVOIDANCE[node.avoidance]
        for node in nodes
    )


def attempt_rows(attempts: Sequence[Attempt], now: datetime) -> list[Sequence[object]]:
    """A table, with its heading."""
    has_steps = any(map(step_range, attempts))
    has_pods = any(each.pods for each in attempts)
    has_starts = any(each.start for each in attempts)
    optional = [*["PODS"] * has_pods, *["START"] * has_starts, *["STEPS"] * has_steps]
    rows: list[Sequence[object]] = [
        ("ATTEMPT", "STARTED", "LASTED", *optional, "CAUSE", "POD", "RANK", "NODE")
    ]
    for attempt in attempts:
        lasted = max(0, int(((attempt.end_time or now) - attempt.start_time).total_seconds()))
        cause, failure = attempt.cause, attempt.failure
        if failure and failure.exit_code is not None and cause == failure.reason:
            cause += f" (exit code {failure.exit_code})"
        rank = "" if failure is None or failure.rank is None else failure.rank
        pod, node = (failure.pod, failure.node) if failure else ("", "")
        started = f"{attempt.start_time:%Y-%m-%dT%H:%M:%SZ}"
        more = [attempt.pods or "all"] * has_pods + [attempt.start.lower() or "-"] * has_starts
        more += [step_range(attempt) or "none"] * has_steps
        rows.append((attempt.number, started, duration(lasted), *more, cause, pod, rank, node))
    return rows


def why_cold(attempts: Sequence[Attempt]) -> str:
    """About the latest attempt, if it had no warm start."""
    found = (each for each in attempts[-1:] if each.cold_reason)
    return "".join(f"attempt {each.number}: {each.cold_reason}" for each in found)


def step_range(attempt: Attempt) -> str:
    """Such as `61-300`. Empty if no step was seen."""
    return "" if attempt.first_step is None else f"{attempt.first_step}-{attempt.last_step}"


def describe_steps(steps: Steps, *, trains: bool) -> str:
    """A job that `trains` has made more steps since its status was written."""
    each = f", {step_time(steps.seconds_per_step)} each" if steps.seconds_per_step else ""
    ago = f"{duration(elapsed(steps.last_step_time))} ago"
    when = f"as of {ago} (updated once a minute)" if trains else f"the last {ago}"
    return f"{steps.step}{each}, {when}"


def excerpt(attempt: Attempt, log: str) -> list[str]:
    """The lines that tell most. A traceback comes last, but a hang's suspects come first."""
    lines = [with_short_paths(readable(line)) for line in log.rstrip().split("\n")]
    hang = attempt.failure is not None and attempt.failure.reason == FailureReason.HANG
    return lines[:EXCERPT_LINES] if hang else lines[-EXCERPT_LINES:]
