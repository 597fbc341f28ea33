"""Sets the medians of the runs beside what they are compared with."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass, replace

from benchmarks.contenders import FLOOR, GO_DEFAULT, GO_TUNED, KOPF, OURS, WITH_JOBSET
from benchmarks.scenarios import RECOVERIES, recovery, verbs
from training_operator.agent.program.machine import TAKEOVER_SECONDS

Results = dict[str, dict[str, list[dict[str, float]]]]
"""By scenario and contender, the figures of each run."""

LIMIT = "limit"
"""In place of a comparison, for a target that is a plain number."""
UNITS = {"s": 1, "ms": 1000, "MiB": 1, "%": 100, "": 1}
_CONTENDERS = {
    "floor": FLOOR,
    "go": GO_TUNED,
    "default": GO_DEFAULT,
    "kopf": KOPF,
    "trainer": WITH_JOBSET,
}


@dataclass(frozen=True)
class Row:
    what: str
    unit: str
    ours: float | None
    against: str
    theirs: float | None
    limit: float | None = None
    """The most that ours divided by theirs may be. None if there is no target."""
    headline: bool = False
    """Whether it is among the few figures of the chart and the first table."""

    def show(self, value: float) -> str:
        value *= UNITS[self.unit]
        number = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
        return f"{number} {self.unit}".strip()


def median(results: Results, scenario: str, figure: str, name: str = OURS) -> float | None:
    values = [run[figure] for run in results.get(scenario, {}).get(name, ()) if figure in run]
    return statistics.median(values) if values else None


def rows(results: Results) -> Iterator[Row]:
    def versus(what: str, unit: str, key: str, **limits: float | None) -> Iterator[Row]:
        scenario, figure = key.split("/")
        for word, limit in limits.items():
            name = _CONTENDERS[word]
            ours, theirs = (median(results, scenario, figure, who) for who in (OURS, name))
            yield Row(what, unit, ours, name, theirs, limit)

    def own(key: str, scale: float = 1) -> float | None:
        value = median(results, *key.split("/"))  # type: ignore[arg-type]
        return None if value is None else value * scale

    def headline(*chosen: Row) -> Iterator[Row]:
        return (replace(row, headline=True) for row in chosen)

    yield from _recovery_rows(results)
    what = "Starting 250 PyTorchJobs: time"
    yield from headline(*versus(what, "s", "burst/seconds", go=0.82))
    yield from versus(what, "s", "burst/seconds", floor=1.07, kopf=None)
    what, go = "The same, one Service a job: time", median(results, "burst", "seconds", GO_TUNED)
    yield from headline(Row(what, "s", own("burst-per-job/seconds"), GO_TUNED, go, 0.6))
    what = "Starting 250 PyTorchJobs: CPU"
    yield from headline(*versus(what, "s", "burst/cpu", go=0.5))
    yield from versus(what, "s", "burst/cpu", floor=None, kopf=None)
    what = "Starting 250 PyTorchJobs: peak memory"
    yield from versus(what, "MiB", "burst/memory", go=None, kopf=None)
    yield from versus("A PyTorchJob's whole life: writes", "", "burst/writes", go=1)
    yield from versus("250 PyTorchJobs' whole life: CPU", "s", "burst/life cpu", go=1)

    what = "Starting 250 TrainJobs"
    yield from headline(*versus(f"{what}: time", "s", "trainjobs/seconds", trainer=1))
    yield from versus(f"{what}: CPU", "s", "trainjobs/cpu", trainer=0.5)
    yield from versus(f"{what}: peak memory", "MiB", "trainjobs/memory", trainer=0.5)
    what = "250 TrainJobs' whole life"
    yield from versus(f"{what}: time", "s", "trainjobs/life seconds", trainer=1)
    yield from headline(*versus(f"{what}: CPU", "s", "trainjobs/life cpu", trainer=0.5))
    yield from headline(*versus(f"{what}: memory", "MiB", "trainjobs/life memory", trainer=0.5))

    what, memory = "100,000 pods: peak memory", own("many-pods/memory")
    yield from headline(Row(what, "MiB", memory, GO_TUNED, own("many-pods/Go memory")))
    yield Row(what, "MiB", memory, LIMIT, 500, 1)
    what, restart = "100,000 pods: ready after a restart", own("many-pods/restart")
    yield from headline(Row(what, "s", restart, GO_TUNED, own("many-pods/Go restart"), 1))
    yield Row("100,000 pods: a standby takes over", "s", own("many-pods/takeover"), LIMIT, 2, 1)
    yield Row(what, "s", restart, "bare list", own("many-pods/bare list"), 1.3)
    yield Row("100,000 pods: longest stall", "ms", own("many-pods/stall"), LIMIT, 0.25, 1)

    what, key = "First pod beside a hanging webhook, p99", "hanging-webhook/small job"
    yield from headline(*versus(what, "s", key, go=None))
    yield Row(what, "s", own(key), LIMIT, 1, 1)
    what, delay = "First pod beside 256 ranks that report, p99", own("reports/small job")
    yield Row(what, "ms", delay, "without reports", own("reports/alone"))
    yield Row(what, "ms", delay, LIMIT, 1, 1)
    for what, key in (
        ("Suspending the job of those ranks", "reports/suspend"),
        ("First pod after a restart over 100,000 pods, p99", "many-pods/small job"),
        ("First pod during a restart over 20,000 pods, p99", "large-cluster/small job"),
        ("First pod beside a job of 2,000 replicas, p99", "big-job/small job"),
        ("First pod beside a failed job of 20,000 replicas, p99", "largest-job/small job"),
    ):
        yield Row(what, "ms", own(key), LIMIT, 1, 1)
    for when, figure in (("it starts", "starting"), ("all have failed", "failing")):
        what = f"A job of 20,000 replicas: longest stall when {when}"
        yield Row(what, "ms", own(f"largest-job/{figure}"), LIMIT, 0.25, 1)
    for when, figure in (("they are created", "creating"), ("it restarts", "restart")):
        what = f"500 pods of 1 MB: the manager's peak memory when {when}"
        yield Row(what, "MiB", own(f"large-pods/{figure}"), LIMIT, 300, 1)

    what = "A job of 2,000 replicas"
    yield from versus(f"{what}: time to start", "s", "big-job/seconds", floor=1.3, go=None)
    yield from versus(f"{what}: CPU", "s", "big-job/life cpu", go=None)
    big, medium = own("big-job/life cpu"), own("big-job/medium cpu")
    yield Row(f"{what}: CPU", "s", big, "200 replicas", medium, 12)
    yield from versus("Idle: time to first pod", "ms", "idle/delay", go=1, default=None, kopf=None)
    yield from versus("Idle: memory", "MiB", "idle/memory", go=None, kopf=None)

    for what, figure in (("memory", "held"), ("peak of the first list", "peak")):
        ours, theirs = own(f"large-cluster/{figure}"), own(f"large-cluster/Go {figure}")
        yield Row(f"20,000 pods: {what}", "MiB", ours, GO_TUNED, theirs, 0.5)
    yield Row("20,000 pods: writes at rest", "", own("large-cluster/idle writes"), LIMIT, 0, 1)
    resting = own("large-cluster/idle cpu")
    yield Row("20,000 pods: share of a core at rest", "%", resting, LIMIT, 0.01, 1)
    among, alone = own("large-cluster/among others"), own("large-cluster/held")
    yield Row("20,000 pods among foreign objects: memory", "MiB", among, "without", alone, 1.05)
    what = "Starting 20,000 pods"
    per_pod = own("large-cluster/cpu", 1 / 20_000), own("burst/cpu", 1 / 2000)
    yield Row(f"{what}: CPU per pod", "ms", per_pod[0], "2,000 pods", per_pod[1], 1.2)
    yield Row(f"{what}: longest stall", "ms", own("large-cluster/stall"), LIMIT, 0.25, 1)

    yield Row("5,000 Nodes: added memory", "MiB", own("nodes/memory"), LIMIT, 15, 1)
    yield Row("5,000 Nodes: syncs for a heartbeat of each", "", own("nodes/syncs"), LIMIT, 0, 1)
    yield Row("1,000 agents: fault to release", "s", own("agents/seconds"), LIMIT, 1, 1)
    yield Row("1,000 agents: writes for a restart", "", own("agents/writes"), LIMIT, 10, 1)
    yield Row("1,000 agents: writes in a minute", "", own("agents/healthy writes"), LIMIT, 1, 1)
    what = "An upgrade under 1,000 agents"
    yield Row(f"{what}: restarts", "", own("upgrade/restarts"), LIMIT, 0, 1)
    yield Row(f"{what}: hangs said", "", own("upgrade/hangs"), LIMIT, 0, 1)
    # A new job's agent starts without the operator after this long.
    outage = own("upgrade/longest outage")
    yield Row(f"{what}: longest outage", "s", outage, LIMIT, TAKEOVER_SECONDS, 1)
    what, in_place = "From a crash until the command begins again", own("restart/in place")
    yield Row(what, "s", in_place, "new pods", own("restart/new pods"), 1 / 3)
    yield Row(what, "s", in_place, LIMIT, 2, 1)
    yield Row(what, "s", in_place, "JobSet in place", own("restart/JobSet"), 1)
    yield Row("Restart after a hang's time-out", "s", own("restart/hang"), LIMIT, 5, 1)
    yield Row("Agent: resident memory", "MiB", own("agent/memory"), LIMIT, 20, 1)
    yield Row("Agent: the same without shared files", "MiB", own("agent/own memory"), LIMIT, None)
    yield Row("Agent: share of a core at rest", "%", own("agent/cpu"), LIMIT, 0.01, 1)
    yield Row("Agent: time to pass on 50 MB", "ms", own("agent/50 MB"), LIMIT, 1, 1)
    yield Row("Agent: CPU to print and pass on 50 MB", "ms", own("agent/50 MB cpu"), LIMIT, 1, 1)
    for what, unit, key, limit in (
        ("A hang is named, in 95% of runs", "s", "hangs/95%", 7),
        ("Hangs with no or a wrong rank or line", "", "hangs/wrong", 0),
        ("A rank 20% slower is named, at the latest after steps", "", "slow-ranks/most steps", 60),
        ("Slow ranks that are missed, or misplaced", "", "slow-ranks/wrong", 0),
        ("Ranks falsely named slow, in 30 healthy runs", "", "healthy-ranks/named", 0),
        ("Restarts or failures in 100 pauses", "", "pauses/restarts", 0),
        ("Cost to a step of 100 ms", "%", "step-cost/share", 0.0025),
        ("Goodput against the script's clock, worst", "%", "goodput/worst", 0.02),
    ):
        yield Row(what, unit, own(key), LIMIT, limit, 1)
    yield from _verb_rows(results)


def _recovery_rows(results: Results) -> Iterator[Row]:
    def compared(what: str, unit: str, key: str, limit: float) -> Iterator[Row]:
        scenario, figure = key.split("/")
        ours = median(results, scenario, figure)
        for name in RECOVERIES[scenario][1][1:]:
            theirs, first = median(results, scenario, figure, name), name == recovery.TORCHRUN
            yield Row(what, unit, ours, name, theirs, limit, first and scenario == "recovery")

    for what, scenario, limit in (
        ("DistributedDataParallel", "recovery", 0.25),
        ("the same on a real node", "recovery-node", 0.25),
        ("Hugging Face's Trainer", "recovery-trainer", 0.25),
        ("Lightning", "recovery-lightning", 0.25),
        ("JAX", "recovery-jax", 0.5),
    ):
        yield from compared(f"Fault to next step: {what}", "s", f"{scenario}/seconds", limit)
        if scenario in ("recovery", "recovery-node"):
            ours = median(results, scenario, "seconds")
            yield Row(f"Fault to next step: {what}", "s", ours, LIMIT, 1, 1)
    yield from compared("A node's loss to the next step", "s", "fewer-pods/seconds", 0.5)
    yield from compared("Time lost to a fault each minute", "s", "lost-time/seconds", 1 / 3)
    yield from compared("A step while standbys load", "ms", "standbys/loading", 1.01)
    yield from compared("A step beside idle standbys", "ms", "standbys/idle", 1.01)


def _verb_rows(results: Results) -> Iterator[Row]:
    """Ten times the input may take ten times as long."""

    def seconds(what: str, size: int, unit: str) -> float | None:
        return median(results, "verbs", verbs.key(what, size, unit))

    names = {name: None for run in results.get("verbs", {}).get(OURS, ()) for name in run}
    for unit, (usual, large) in verbs.SIZES.items():
        ending = verbs.key("", large, unit)
        for what in (name.removesuffix(ending) for name in names if name.endswith(ending)):
            if what not in (verbs.IMPORT, verbs.TAR):
                ours, before = seconds(what, large, unit), seconds(what, usual, unit)
                yield Row(what + ending, "s", ours, f"{usual:,}", before, large / usual)
    for what, floor, unit in (
        (verbs.STATUS, verbs.IMPORT, "replicas"),
        (verbs.PACK, verbs.TAR, "files"),
    ):
        for size in verbs.SIZES[unit]:
            ours, theirs = seconds(what, size, unit), seconds(floor, size, unit)
            yield Row(verbs.key(what, size, unit), "s", ours, floor, theirs, 2)


def remarks(results: Results) -> Iterator[str]:
    """Figures that fit no table."""
    done, seconds = (median(results, "burst", each, GO_DEFAULT) for each in ("done", "seconds"))
    if done is not None:
        yield f"At its defaults, Go had created {done:.0%} of the burst after {seconds:.0f} s."
    peak, restart = (median(results, "large-cluster", f) for f in ("memory at work", "restart"))
    if restart is not None:
        yield (
            f"Ours peaked at {peak:.0f} MiB while it created and started 20,000 pods, and was "
            f"ready {restart:.1f} s after a restart over them."
        )
