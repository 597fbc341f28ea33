"""The monitoring component, against a real Prometheus."""

import json
import re
import ssl
import time
from base64 import b64decode

import pytest
import yaml
from aiohttp import web

from tests.integration.deploy.installation import HOME, NAME, ROOT, container_of, only, render
from tests.integration.deploy.prometheus import prometheus
from tests.integration.deploy.workloads import Workspace, pytorch
from tests.support.manager import fetch
from training_operator.cli.manager.flags import defaults
from training_operator.runtime.serving.servers import serve
from training_operator.sandbox.ports import LOOPBACK
from training_operator.testing.waiting import eventually

# In another namespace, since Kustomize rewrites only some of the places that name one.
MONITORED = """
resources: [../standalone]
components: [../../components/monitoring]
namespace: moved
"""
SECONDS = 'training_operator_accelerator_seconds_total{phase="%s"}'
RETRACTED = 'training_operator_accelerator_seconds_retracted_total{phase="%s"}'
WAITING = 'training_operator_jobs_waiting_by_reason{reason="%s"}'
IDLE = 'training_operator_devices_idle{resource="nvidia.com/gpu"}'
NODE_LOST = 'training_operator_job_failures_total{reason="NodeLost"}'
NOW, DAY = int(time.time()), 86400
# No alert looks back further than an hour, so none sees the case before.
CASE_SECONDS = 4 * 3600
# Two replicas, a sample a minute for two hours. Each alert's case replaces some of these.
HEALTHY = {
    'up{pod="a"}': "1x120",
    'up{pod="b"}': "1x120",
    'leader_election_master_status{pod="a"}': "1x120",
    'leader_election_master_status{pod="b"}': "0x120",
    'training_operator_informer_healthy{resource="pods"}': "1x120",
    'controller_runtime_reconcile_total{controller="c"}': "0+100x120",
    'controller_runtime_reconcile_errors_total{controller="c"}': "0+5x120",
    'workqueue_queue_duration_seconds_count{controller="c"}': "0+100x120",
    'workqueue_queue_duration_seconds_sum{controller="c"}': "0+100x120",
    'rest_client_requests_total{code="200"}': "0+100x120",
    'rest_client_requests_total{code="409"}': "0+100x120",
    'rest_client_requests_total{code="<error>"}': "0+1x120",
    'training_operator_certificate_expiry_timestamp_seconds{pod="a"}': f"{NOW + 100 * DAY}x120",
    'training_operator_jobs_waiting{framework="jax"}': "1x30 0x90",
    SECONDS % "running": "0+480x120",
    SECONDS % "recovering": "0+48x120",
    SECONDS % "queued": "0+9000x120",
    RETRACTED % "running": "0+24x120",
    'training_operator_node_failures_total{node="n"}': "1x50 3x70",
    'training_operator_job_failures_total{reason="Error"}': "0+1x120",
    'training_operator_job_failures_total{reason="Hang"}': "1x120",
    # Each of these is over too soon for its alert.
    IDLE: "0x80 8x39",
    WAITING % "NodeNotReady": "0x88 1x31",
    WAITING % "PodStuckTerminating": "0x86 1x33",
    WAITING % "AgentNotHeard": "0x82 1x37",
    NODE_LOST: "1x120",
}
FAULTS = {
    "TrainingOperatorDown": {'up{pod="a"}': "0x120", 'up{pod="b"}': "1x0"},
    "TrainingOperatorHasNoStandby": {'up{pod="b"}': "0x120"},
    "TrainingOperatorHasNoLeader": {'leader_election_master_status{pod="a"}': "0x120"},
    "TrainingOperatorCacheUnhealthy": {
        'training_operator_informer_healthy{resource="pods"}': "0x120"
    },
    "TrainingOperatorSyncsFailing": {
        'controller_runtime_reconcile_errors_total{controller="c"}': "0+20x120"
    },
    "TrainingOperatorFallingBehind": {
        'workqueue_queue_duration_seconds_sum{controller="c"}': "0+2000x120"
    },
    "TrainingOperatorRequestsFailing": {'rest_client_requests_total{code="<error>"}': "0+20x120"},
    "TrainingOperatorCertificateExpiring": {
        'training_operator_certificate_expiry_timestamp_seconds{pod="a"}': f"{NOW + 10 * DAY}x120"
    },
    "TrainingJobsWaiting": {'training_operator_jobs_waiting{framework="jax"}': "1x120"},
    "TrainingGoodputLow": {SECONDS % "redone": "0+120x120", RETRACTED % "running": "0+120x120"},
    "TrainingNodeKeepsFailing": {'training_operator_node_failures_total{node="n"}': "1x50 7x70"},
    "TrainingJobsHanging": {'training_operator_job_failures_total{reason="Hang"}': "_x80 1x40"},
    "TrainingDevicesIdle": {IDLE: "0x60 48x59"},
    "TrainingNodeLost": {WAITING % "NodeNotReady": "0x80 1x39"},
    "TrainingNodeLost, for the first time": {NODE_LOST: "_x80 1x40"},
    "TrainingNodeLost, again": {NODE_LOST: "1x80 2x39"},
    "TrainingPodStuckTerminating": {WAITING % "PodStuckTerminating": "0x80 1x39"},
    "TrainingAgentsNotHeard": {WAITING % "AgentNotHeard": "0x70 1x49"},
}


@pytest.fixture
def rules_file(tmp_path):
    path = tmp_path / "rules.yaml"
    path.write_text(yaml.safe_dump(only(render("components/monitoring"), "PrometheusRule")["spec"]))
    return path


def alerts():
    groups = only(render("components/monitoring"), "PrometheusRule")["spec"]["groups"]
    return [rule for group in groups for rule in group["rules"]]


def dashboard():
    config_map = only(render("components/monitoring"), "ConfigMap", f"{NAME}-dashboard")
    return json.loads(config_map["data"]["training-operator.json"])


def test_the_service_monitor_leads_to_the_port_that_serves_metrics():
    monitor = only(render("components/monitoring"), "ServiceMonitor")
    service, deployment = (only(render("base/manager"), kind) for kind in ("Service", "Deployment"))
    (endpoint,) = monitor["spec"]["endpoints"]

    (port,) = (each for each in service["spec"]["ports"] if each["name"] == endpoint["port"])

    assert monitor["metadata"]["namespace"] == service["metadata"]["namespace"]
    selector = monitor["spec"]["selector"]["matchLabels"]
    assert selector.items() <= service["metadata"]["labels"].items()
    assert f":{port['targetPort']}" == defaults()["metrics_bind_address"]
    assert not any("metrics-bind" in argument for argument in container_of(deployment)["args"])


def samples(notation):
    """Each minute's value. As in Prometheus' rule tests, `1+2x3` is 1 3 5 7, and `_x3` is a gap."""
    for part in notation.split():
        first, step, count = re.fullmatch(r"(_|\d+)(?:\+(\d+))?x(\d+)", part).groups("0")
        if first == "_":
            yield from [None] * int(count)
        else:
            yield from (int(first) + int(step) * index for index in range(int(count) + 1))


def exposition(series, start):
    target = f'{{job="{NAME}", namespace="{HOME}", '
    return "".join(
        f"{name.replace('{', target)} {value} {(start + 60 * minute) * 1000}\n"
        for name, notation in series.items()
        for minute, value in enumerate(samples(notation))
        if value is not None
    )


async def test_each_alert_fires_for_its_own_fault_alone(rules_file, tmp_path):
    """Prometheus scrapes a past in which each fault has hours of its own."""
    cases = {"healthy": {}} | FAULTS
    starts = {name: NOW - CASE_SECONDS * (len(cases) - index) for index, name in enumerate(cases)}
    past = "".join(exposition(HEALTHY | cases[name], starts[name]) for name in cases)

    async def metrics(request):
        return web.Response(text=past)

    async def fires(rule, at):
        """A rule fires once its expression has held at every evaluation for its `for`."""
        window = {"start": at - rule["duration"], "end": at, "step": 60}
        found = (await server.get("query_range", query=rule["query"], **window))["result"]
        return any(len(each["values"]) > rule["duration"] // 60 for each in found)

    app = web.Application()
    app.router.add_get("/metrics", metrics)
    scrape = {"job_name": "past", "honor_labels": True}
    async with (
        serve(app, f"{LOOPBACK}:0") as port,
        prometheus(tmp_path, port, scrape, rule_files=[str(rules_file)]) as server,
    ):
        await eventually(lambda: server.query('up{job="past"} == 1'))
        rules = [rule for each in (await server.get("rules"))["groups"] for rule in each["rules"]]
        firing = {
            name: [rule["name"] for rule in rules if await fires(rule, start + 90 * 60)]
            for name, start in starts.items()
        }

    wanted = {name: name.split(",")[:1] for name in FAULTS}
    assert {rule["name"] for rule in rules} == {alert for (alert,) in wanted.values()}
    assert firing == {"healthy": []} | wanted


def test_the_monitoring_page_explains_every_alert():
    page = (ROOT / "docs/monitoring.md").read_text()

    listed = re.findall(r"^\| `(\w+)` \| (\w+) \|", page, re.MULTILINE)

    assert dict(listed) == {alert["alert"]: alert["labels"]["severity"] for alert in alerts()}
    for link in filter(None, (alert["annotations"].get("runbook") for alert in alerts())):
        assert f"### {link.removeprefix('docs/monitoring.md#').replace('-', ' ')}\n" in page.lower()


def access_as_monitored(installation, objects, directory):
    """What the Prometheus Operator makes of the ServiceMonitor."""
    monitor = only(objects, "ServiceMonitor")
    (endpoint,), home = monitor["spec"]["endpoints"], monitor["metadata"]["namespace"]
    tls, source = endpoint["tlsConfig"], endpoint["tlsConfig"]["ca"]["secret"]

    def read(selector):
        stored = installation.get("secret", selector["name"], f"--namespace={home}")
        return b64decode(stored["data"][selector["key"]])

    (authority := directory / "ca.crt").write_bytes(read(source))
    return {
        "job_name": NAME,
        "scheme": endpoint["scheme"],
        "bearer_token": read(endpoint["authorization"]["credentials"]).decode(),
        "tls_config": {"ca_file": str(authority), "server_name": tls["serverName"]},
    }


async def test_prometheus_is_let_in_and_finds_data_for_the_dashboard_and_the_alerts(
    installation, client, namespace, kubelet, tmp_path
):
    objects = render("overlays/moved", MONITORED)
    installation.install([each for each in objects if "coreos.com" not in each["apiVersion"]])
    tenant = installation.kubectl("create", "token", "default", f"--namespace={namespace}")
    space = Workspace(client, namespace)
    queries = {
        (panel["title"], target["legendFormat"]): target["expr"]
        .replace("$job", NAME)
        .replace("$__rate_interval", "5m")
        for panel in dashboard()["panels"]
        for target in panel.get("targets", ())
    }
    selectors = {s for alert in alerts() for s in re.findall(r'\w+\{job="[^"]*"', alert["expr"])}

    async with (
        installation.manager() as manager,
        prometheus(
            tmp_path, manager.metrics_port, access_as_monitored(installation, objects, tmp_path)
        ) as server,
    ):
        tls = ssl.create_default_context(cafile=tmp_path / "ca.crt")
        tls.check_hostname = False
        assert (await fetch(manager.metrics_port, "/metrics", tls))[0] == 401
        bearer = {"Authorization": f"Bearer {tenant.strip()}"}
        assert (await fetch(manager.metrics_port, "/metrics", tls, bearer))[0] == 403
        await eventually(lambda: server.query("up == 1"))  # A rate needs a sample from before.
        gpu = {"name": "pytorch", "image": "none", "resources": {"limits": {"nvidia.com/gpu": 1}}}
        good, bad, long = await space.create(
            pytorch("good"),
            pytorch("bad", runPolicy={"backoffLimit": 0}),
            pytorch("long", pod={"containers": [gpu]}),
        )
        await space.run(good, bad, long)
        await kubelet.fail(await kubelet.bind("bad-worker-0"))
        await kubelet.succeed("good-worker-0")

        for expression in [*queries.values(), *(selector + "}" for selector in selectors)]:
            await eventually(lambda expression=expression: server.query(expression))
        # The first job of a namespace counts too.
        assert await server.query(queries["Jobs in the last hour", "failed"]) == [1]
