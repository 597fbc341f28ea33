"""The monitoring component, against a real Prometheus."""

import asyncio
import json
import math
import re
import ssl
from base64 import b64decode
from contextlib import asynccontextmanager
from urllib.parse import urlencode

import pytest
import yaml

from tests.e2e.cluster import run
from tests.integration.deploy import tools
from tests.integration.deploy.installation import HOME, NAME, ROOT, container_of, only, render
from tests.integration.deploy.workloads import Workspace, pytorch
from tests.support.manager import fetch
from training_operator.cli.manager.flags import defaults
from training_operator.sandbox.ports import LOOPBACK, reserved_port
from training_operator.testing.waiting import eventually

GUARDED = """
resources: [../standalone]
components: [../../components/monitoring, ../../components/metrics-rbac]
"""
SECONDS = 'training_operator_accelerator_seconds_total{phase="%s"}'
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
    'training_operator_certificate_expiry_timestamp_seconds{pod="a"}': f"{100 * 86400}x120",
    'training_operator_jobs_waiting{framework="jax"}': "1x30 0x90",
    SECONDS % "running": "0+480x120",
    SECONDS % "recovering": "0+48x120",
    SECONDS % "queued": "0+9000x120",
    'training_operator_node_failures_total{node="n"}': "1x50 3x70",
    'training_operator_job_failures_total{reason="Error"}': "0+1x120",
    'training_operator_job_failures_total{reason="Hang"}': "1x120",
}
FAULTS = {
    "TrainingOperatorDown": {'up{pod="a"}': "0x120", 'up{pod="b"}': "1 stale"},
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
        'training_operator_certificate_expiry_timestamp_seconds{pod="a"}': f"{10 * 86400}x120"
    },
    "TrainingJobsWaiting": {'training_operator_jobs_waiting{framework="jax"}': "1x120"},
    "TrainingGoodputLow": {SECONDS % "recovering": "0+240x120"},
    "TrainingNodeKeepsFailing": {'training_operator_node_failures_total{node="n"}': "1x50 7x70"},
    "TrainingJobsHanging": {'training_operator_job_failures_total{reason="Hang"}': "_x80 1x40"},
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
    assert not any("metrics" in argument for argument in container_of(deployment)["args"])


def test_each_alert_fires_for_its_own_fault_alone(rules_file, tmp_path):
    assert {alert["alert"] for alert in alerts()} == FAULTS.keys()

    def case(changes, *firing):
        target = f'{{job="{NAME}", namespace="{HOME}", '
        series = (HEALTHY | changes).items()
        check = {
            "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
            "eval_time": "90m",
            "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in firing],
        }
        return {
            "interval": "1m",
            "input_series": [{"series": s.replace("{", target), "values": v} for s, v in series],
            "promql_expr_test": [check],
        }

    cases = [case({}), *(case(changes, name) for name, changes in FAULTS.items())]
    tests = tmp_path / "tests.yaml"
    suite = {"rule_files": [str(rules_file)], "evaluation_interval": "5m", "tests": cases}
    tests.write_text(yaml.safe_dump(suite))

    assert f"{len(FAULTS)} rules found" in run(tools.promtool(), "check", "rules", rules_file)
    assert "SUCCESS" in run(tools.promtool(), "test", "rules", tests)


def test_the_monitoring_page_explains_every_alert():
    page = (ROOT / "docs/monitoring.md").read_text()

    listed = re.findall(r"^\| `(\w+)` \| (\w+) \|", page, re.MULTILINE)

    assert dict(listed) == {alert["alert"]: alert["labels"]["severity"] for alert in alerts()}


@asynccontextmanager
async def prometheus(directory, target_port, access):
    """Yields a function that returns the values of a query."""
    target = {"targets": [f"{LOOPBACK}:{target_port}"], "labels": {"namespace": HOME}}
    scrape = {"job_name": NAME, "scrape_interval": "1s", "static_configs": [target]} | access
    (directory / "prometheus.yml").write_text(yaml.safe_dump({"scrape_configs": [scrape]}))

    async def query(expression):
        status, text = await fetch(port, f"/api/v1/query?{urlencode({'query': expression})}")
        assert status == 200, text
        values = [float(each["value"][1]) for each in json.loads(text)["data"]["result"]]
        return [value for value in values if not math.isnan(value)]

    with reserved_port() as port:
        process = await asyncio.create_subprocess_exec(
            tools.prometheus(), f"--web.listen-address={LOOPBACK}:{port}", cwd=directory, env={}
        )
        try:
            yield query
        finally:
            process.kill()
            await process.wait()


def access_as_monitored(installation, namespace, directory):
    """What the Prometheus Operator makes of the ServiceMonitor, for a Prometheus in `namespace`."""
    (endpoint,) = only(render("overlays/guarded", GUARDED), "ServiceMonitor")["spec"]["endpoints"]
    tls, source = endpoint["tlsConfig"], endpoint["tlsConfig"]["ca"]["secret"]
    authority = directory / "ca.crt"
    authority.write_bytes(
        b64decode(installation.get("secret", source["name"])["data"][source["key"]])
    )
    token = installation.kubectl("create", "token", "default", f"--namespace={namespace}")
    return {
        "scheme": endpoint["scheme"],
        "bearer_token": token.strip(),
        "tls_config": {"ca_file": str(authority), "server_name": tls["serverName"]},
    }


async def test_prometheus_is_let_in_and_finds_data_for_the_dashboard_and_the_alerts(
    installation, client, namespace, kubelet, tmp_path
):
    objects = render("overlays/guarded", GUARDED)
    installation.install([each for each in objects if "coreos.com" not in each["apiVersion"]])
    reader = f"--clusterrole={NAME}-metrics-reader", f"--serviceaccount={namespace}:default"
    installation.kubectl("create", "clusterrolebinding", namespace, *reader)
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
            tmp_path, manager.metrics_port, access_as_monitored(installation, namespace, tmp_path)
        ) as query,
    ):
        tls = ssl.create_default_context(cafile=tmp_path / "ca.crt")
        tls.check_hostname = False
        assert (await fetch(manager.metrics_port, "/metrics", tls))[0] == 401
        await eventually(lambda: query("up == 1"))  # A rate needs a sample from before.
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
            await eventually(lambda expression=expression: query(expression))
        # The first job of a namespace counts too.
        assert await query(queries["Jobs in the last hour", "failed"]) == [1]
