"""The Grafana dashboard. In a query, `{}` stands for the selector of the manager's series."""

import json
from dataclasses import dataclass

from training_operator.kube.objects import Json

SELECTOR = '{job="$job"}'
SOURCE = {"type": "prometheus", "uid": "${datasource}"}
COLUMNS, HEIGHT, FULL_WIDTH = 3, 8, 24


@dataclass(frozen=True)
class Panel:
    title: str
    unit: str
    queries: dict[str, str]
    """By legend."""


def rate(series: str, by: str = "job") -> str:
    return f"sum by ({by}) (rate({series}{{}}[$__rate_interval]))"


def accelerators(phase: str, by: str, function: str = "rate", window: str = "1h") -> str:
    """Accelerator-seconds in the phases that the matcher `phase` selects, less those retracted."""
    counted, retracted = (
        f"sum by ({by}) ({function}({OURS}{name}{SELECTOR[:-1]}, phase{phase}}}[{window}]))"
        for name in ("accelerator_seconds_total", "accelerator_seconds_retracted_total")
    )
    return f"clamp_min({counted} - {retracted}, 0)"


def hourly(series: str, by: str = "job") -> str:
    """A namespace's counter first appears with the value 1, which `increase` alone would miss."""
    new = f"{series}{{}} unless {series}{{}} offset 1h"
    return f"sum by ({by}) (({new}) or increase({series}{{}}[1h]))"


def quantile(share: float, series: str, by: str, window: str = "$__rate_interval") -> str:
    buckets = f"sum by (le, {by}) (rate({series}_bucket{{}}[{window}]))"
    return f"histogram_quantile({share}, {buckets})"


def by(label: str, title: str, unit: str, query: str) -> Panel:
    """A panel with one line for each value of the label. `%s` in the query stands for it."""
    legend = " ".join("{{" + name + "}}" for name in label.split(", "))
    return Panel(title, unit, {legend: query.replace("%s", label)})


OURS, RUNTIME = "training_operator_", "controller_runtime_"
START = OURS + "job_start_seconds"
QUEUE = OURS + "job_queue_seconds"

ROWS = {
    "Jobs": [
        by("state", "Jobs by state", "short", f"sum by (%s) ({OURS}jobs{{}})"),
        by("framework", "Jobs held up", "short", f"sum by (%s) ({OURS}jobs_waiting{{}})"),
        Panel(
            "Time from submission to running, over the last hour",
            "s",
            {
                "{{framework}} median": quantile(0.5, START, "framework", "1h"),
                "{{framework}} p95": quantile(0.95, START, "framework", "1h"),
            },
        ),
        Panel(
            "Jobs in the last hour",
            "short",
            {
                outcome: hourly(f"{OURS}jobs_{outcome}_total")
                for outcome in ("created", "successful", "failed")
            },
        ),
        by(
            "cause", "Restarts in the last hour", "short", hourly(OURS + "job_restarts_total", "%s")
        ),
        by(
            "job_namespace",
            "Namespaces with the most failed jobs in the last hour",
            "short",
            f"topk(10, {hourly(OURS + 'jobs_failed_total', '%s')})",
        ),
    ],
    "Goodput": [
        by(
            "phase",
            "Accelerators by phase, over the last hour",
            "short",
            accelerators('!=""', "%s"),
        ),
        by(
            "job_namespace",
            "Lowest goodput over the last hour",
            "percentunit",
            "bottomk(10, {} / ({} > 0))".format(
                accelerators('="running"', "%s"), accelerators('!="queued"', "%s")
            ),
        ),
        by(
            "job_namespace",
            "Most accelerator-hours spent recovering and redoing steps in the last day",
            "short",
            "topk(10, {} / 3600)".format(
                accelerators('=~"recovering|redone"', "%s", "increase", "1d")
            ),
        ),
        Panel(
            "Time queued, over the last hour",
            "s",
            {
                "{{framework}} median": quantile(0.5, QUEUE, "framework", "1h"),
                "{{framework}} p95": quantile(0.95, QUEUE, "framework", "1h"),
            },
        ),
        by(
            "reason",
            "Failures in the last hour",
            "short",
            hourly(OURS + "job_failures_total", "%s"),
        ),
        by(
            "node",
            "Nodes with the most failures in the last hour",
            "short",
            f"topk(10, {hourly(OURS + 'node_failures_total', '%s')})",
        ),
    ],
    "Controllers": [
        by("result", "Syncs", "ops", rate(RUNTIME + "reconcile_total", "%s")),
        by(
            "controller",
            "Time per sync, p99",
            "s",
            quantile(0.99, RUNTIME + "reconcile_time_seconds", "%s"),
        ),
        by("controller", "Queue depth", "short", "sum by (%s) (workqueue_depth{})"),
        by(
            "resource",
            "Unhealthy caches",
            "short",
            f"sum by (%s) (1 - {OURS}informer_healthy{{}})",
        ),
        by("resource", "Cached objects", "short", f"max by (%s) ({OURS}informer_objects{{}})"),
        Panel(
            "Watch trouble",
            "ops",
            {name: rate(f"{OURS}informer_{name}_total") for name in ("errors", "relists")},
        ),
    ],
    "API server and webhooks": [
        by("method, code", "Requests", "reqps", rate("rest_client_requests_total", "%s")),
        by(
            "verb",
            "Time per request, p99",
            "s",
            quantile(0.99, "rest_client_request_duration_seconds", "%s"),
        ),
        by(
            "webhook",
            "Time per admission review, p99",
            "s",
            quantile(0.99, RUNTIME + "webhook_latency_seconds", "%s"),
        ),
    ],
    "Replicas": [
        by("instance", "Leader", "short", "max by (%s) (leader_election_master_status{})"),
        by("instance", "CPU", "percentunit", rate("process_cpu_seconds_total", "%s")),
        by("instance", "Memory", "bytes", "max by (%s) (process_resident_memory_bytes{})"),
    ],
}


def dashboard() -> str:
    panels: list[Json] = []
    top, width = 0, FULL_WIDTH // COLUMNS
    for title, row in ROWS.items():
        panels.append({"type": "row", "title": title, "gridPos": _place(0, top, FULL_WIDTH, 1)})
        for index, panel in enumerate(row):
            line, column = divmod(index, COLUMNS)
            place = _place(column * width, top + 1 + line * HEIGHT, width, HEIGHT)
            panels.append(_time_series(panel) | {"gridPos": place})
        top = panels[-1]["gridPos"]["y"] + HEIGHT
    document = {
        "uid": "training-operator",
        "title": "Training operator",
        "description": "Written by `make generate`.",
        "schemaVersion": 36,
        "time": {"from": "now-6h", "to": "now"},
        "refresh": "1m",
        "templating": {"list": _variables()},
        "panels": [{"id": number} | panel for number, panel in enumerate(panels, 1)],
    }
    return json.dumps(document, indent=2) + "\n"


def _variables() -> list[Json]:
    job = {
        "name": "job",
        "label": "Scrape job",
        "type": "query",
        "datasource": SOURCE,
        "query": f"label_values({OURS}jobs, job)",
        "refresh": 1,  # when the dashboard loads
    }
    source = {"name": "datasource", "label": "Source", "type": "datasource", "query": "prometheus"}
    return [source, job]


def _time_series(panel: Panel) -> Json:
    targets = [
        {"refId": chr(number), "legendFormat": legend, "expr": query.replace("{}", SELECTOR)}
        for number, (legend, query) in enumerate(panel.queries.items(), ord("A"))
    ]
    return {
        "type": "timeseries",
        "title": panel.title,
        "datasource": SOURCE,
        "fieldConfig": {"defaults": {"unit": panel.unit, "min": 0}, "overrides": []},
        "targets": targets,
    }


def _place(x: int, y: int, width: int, height: int) -> Json:
    return {"x": x, "y": y, "w": width, "h": height}
