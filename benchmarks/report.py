"""Sets the medians of the runs against the targets, as a table and a chart."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.contenders import FLOOR, GO_DEFAULT, GO_TUNED, KOPF, OURS, WITH_JOBSET

Results = dict[str, dict[str, list[dict[str, float]]]]
"""By scenario and contender, the figures of each run."""

_CONTENDERS = {
    "floor": FLOOR,
    "go": GO_TUNED,
    "default": GO_DEFAULT,
    "kopf": KOPF,
    "trainer": WITH_JOBSET,
}
_UNITS = {"s": 1, "ms": 1000, "MiB": 1, "%": 100, "": 1}


@dataclass(frozen=True)
class Row:
    what: str
    unit: str
    ours: float | None
    against: str
    theirs: float | None
    limit: float | None
    """The most that ours divided by theirs may be. None if there is no target."""

    def __str__(self) -> str:
        assert self.ours is not None and self.theirs is not None
        ratio = f"{self.ours / self.theirs:.2f}" if self.theirs else ""
        target = ""
        if self.limit is not None:
            met = self.ours <= self.limit * self.theirs
            target = f"≤ {self.limit:.3g}: {'met' if met else '**missed**'}"
        theirs = f"{self.against} {self._show(self.theirs)}"
        return f"| {self.what} | {self._show(self.ours)} | {theirs} | {ratio} | {target} |"

    def _show(self, value: float) -> str:
        value *= _UNITS[self.unit]
        return (
            f"{value:,.0f} {self.unit}".strip()
            if value >= 100
            else f"{value:.3g} {self.unit}".strip()
        )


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

    yield from versus("Burst: time", "s", "burst/seconds", floor=1.07, go=0.82, kopf=None)
    yield from versus("Burst: CPU", "s", "burst/cpu", go=0.6, kopf=None, floor=None)
    yield from versus("Burst: peak memory", "MiB", "burst/memory", go=None, kopf=None)
    go_burst = median(results, "burst", "seconds", GO_TUNED)
    yield Row("Burst with PerJob: time", "s", own("burst-per-job/seconds"), GO_TUNED, go_burst, 0.6)
    for what, prefix in (
        ("TrainJobs until their Jobs exist", ""),
        ("TrainJobs' whole life", "life "),
    ):
        yield from versus(f"{what}: time", "s", f"trainjobs/{prefix}seconds", trainer=1)
        yield from versus(f"{what}: CPU", "s", f"trainjobs/{prefix}cpu", trainer=0.5)
        yield from versus(f"{what}: memory", "MiB", f"trainjobs/{prefix}memory", trainer=0.5)
    yield from versus("Whole life: writes per job", "", "burst/writes", go=1)
    yield from versus("Whole life: CPU", "s", "burst/life cpu", go=1)
    yield from versus("Big job: time to create", "s", "big-job/seconds", floor=1.3, go=None)
    yield from versus("Big job: CPU", "s", "big-job/life cpu", go=None)
    yield Row(
        "Big job: CPU", "s", own("big-job/life cpu"), "200 replicas", own("big-job/medium cpu"), 12
    )
    yield Row("Small job beside the big one, p99", "ms", own("big-job/small job"), "limit", 1, 1)
    yield Row("Small job in a restart, p99", "ms", own("large-cluster/small job"), "limit", 1, 1)
    for what, key in (
        ("Small job beside a hanging webhook, p99", "hanging-webhook/small job"),
        ("Small job beside reports, p99", "reports/small job"),
        ("Suspend of a job that reports", "reports/suspend"),
        ("Small job among 100,000 pods, p99", "many-pods/small job"),
    ):
        yield Row(what, "ms", own(key), "limit", 1, 1)
    yield Row("100,000 pods: peak memory", "MiB", own("many-pods/memory"), "limit", 500, 1)
    yield Row("100,000 pods: longest stall", "ms", own("many-pods/stall"), "limit", 0.25, 1)
    restart, bare = own("many-pods/restart"), own("many-pods/bare list")
    yield Row("100,000 pods: ready after a restart", "s", restart, "bare list", bare, 1.3)
    yield from versus("Idle: time to first pod", "ms", "idle/delay", go=1, default=None, kopf=None)
    yield from versus("Idle: memory", "MiB", "idle/memory", go=None, kopf=None)
    for what, figure in (("memory", "held"), ("peak of the first list", "peak")):
        ours, theirs = own(f"large-cluster/{figure}"), own(f"large-cluster/Go {figure}")
        yield Row(f"Held: {what}", "MiB", ours, GO_TUNED, theirs, 0.5)
    yield Row("Held: writes", "", own("large-cluster/idle writes"), "limit", 0, 1)
    yield Row("Held: share of a core", "%", own("large-cluster/idle cpu"), "limit", 0.01, 1)
    among, alone = own("large-cluster/among others"), own("large-cluster/held")
    yield Row("Held among foreign objects: memory", "MiB", among, "without", alone, 1.05)
    per_pod = own("large-cluster/cpu", 1 / 20_000), own("burst/cpu", 1 / 2000)
    yield Row("Ten bursts: CPU per pod", "ms", per_pod[0], "one burst", per_pod[1], 1.2)
    yield Row("1,000 agents: fault to release", "s", own("agents/seconds"), "limit", 3, 1)
    yield Row("1,000 agents: writes for a restart", "", own("agents/writes"), "limit", 10, 1)
    yield Row("1,000 agents: writes while healthy", "", own("agents/healthy writes"), "limit", 0, 1)
    yield Row("Ten bursts: longest stall", "ms", own("large-cluster/stall"), "limit", 0.25, 1)
    in_place = own("recovery/in place")
    yield Row("Restart in place, with 1 s of back-off", "s", in_place, "limit", 2, 1)
    yield Row("Restart in place", "s", in_place, "new pods", own("recovery/new pods"), 1 / 3)
    yield Row("Agent: resident memory", "MiB", own("agent/memory"), "limit", 20, 1)
    yield Row(
        "Agent: the same without shared files", "MiB", own("agent/own memory"), "limit", 20, None
    )
    yield Row("Agent: share of a core at rest", "%", own("agent/cpu"), "limit", 0.01, 1)
    yield Row("Agent: time to pass on 50 MB", "ms", own("agent/50 MB"), "limit", 1, 1)
    yield Row("Agent: CPU to print and pass on 50 MB", "ms", own("agent/50 MB cpu"), "limit", 1, 1)


def table(results: Results) -> str:
    lines = ["| Figure | Ours | Against | Ratio | Target |", "|---|--:|---|--:|---|"]
    lines += [str(row) for row in rows(results) if None not in (row.ours, row.theirs)]
    done = median(results, "burst", "done", GO_DEFAULT)
    if done is not None:
        seconds = median(results, "burst", "seconds", GO_DEFAULT)
        lines += [
            "",
            f"At its defaults, Go had created {done:.0%} of the burst after {seconds:.0f} s.",
        ]
    restart = median(results, "large-cluster", "restart")
    if restart is not None:
        peak = median(results, "large-cluster", "memory at work")
        lines += [
            "",
            f"Ours peaked at {peak:.0f} MiB while it created and started 20,000 pods, and was "
            f"ready {restart:.1f} s after a restart over them.",
        ]
    return "\n".join(lines)


def chart(results: Results, path: Path) -> None:
    import matplotlib.pyplot as plt

    def across(figure: str) -> dict[str, float | None]:
        return {who: median(results, "burst", figure, who) for who in (OURS, GO_TUNED, KOPF, FLOOR)}

    held = {OURS: "held", GO_TUNED: "Go held"}
    panels = {
        "Burst: seconds": across("seconds"),
        "Burst: CPU seconds": across("cpu"),
        "20,000 pods held: MiB": {
            who: median(results, "large-cluster", f) for who, f in held.items()
        },
    }
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "bench"})
    figure, axes = plt.subplots(1, len(panels), figsize=(9, 2.6), layout="constrained")
    for plot, (title, values) in zip(axes, panels.items(), strict=True):
        known = {who: value for who, value in values.items() if value is not None}
        colours = ["#1f6feb" if who == OURS else "#9aa4af" for who in known]
        plot.bar_label(plot.bar(list(known), list(known.values()), color=colours), fmt="%.3g")
        plot.set(title=title, yticks=[], ymargin=0.15)
        plot.spines[["top", "right", "left"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
