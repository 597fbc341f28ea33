import argparse
import logging
from dataclasses import replace
from pathlib import Path
from ssl import TLSVersion

import pytest

from training_operator.cli.main import main
from training_operator.cli.manager.command import add_arguments, read_options, read_settings
from training_operator.cli.manager.config import FLAG_OF_KEY
from training_operator.cli.manager.flags import defaults
from training_operator.client.errors import JobError
from training_operator.frameworks.pytorch_init import InitContainer
from training_operator.kube.client import Client
from training_operator.kube.config import Config
from training_operator.kube.errors import ConfigError
from training_operator.operator import Operator, Settings, job_kinds

IN_POD = Config("https://127.0.0.1:1", namespace="pods-own")
HEAD = "apiVersion: config.trainer.kubeflow.org/v1alpha1\nkind: Configuration\n"
CONFIG = """
health: {healthProbeBindAddress: ":1", livenessEndpointName: healthz}
metrics: {bindAddress: ":2", secureServing: true}
webhook: {port: 3, host: ""}
statusServer: {port: 4, qps: 5.5, burst: 6}
clientConnection: {qps: 7, burst: 8}
certManagement: {enable: false, webhookServiceName: service, webhookSecretName: secret}
leaderElection:
  leaderElect: true
  resourceName: lease
  resourceNamespace: ""
  leaseDuration: 1m30s
  renewDeadline: 20s
  retryPeriod: 500ms
controller:
  groupKindConcurrency: {TrainJob.trainer.kubeflow.org: 9}
featureGates: {TrainJobStatus: true}
tls: {minVersion: 1.3, nextProtos: [http/1.1]}
"""


def options(line, **environ):
    parser = argparse.ArgumentParser(allow_abbrev=False)
    add_arguments(parser)
    return read_options(parser.parse_args(line.split()), environ)


def settings(line, config=IN_POD, **environ):
    return read_settings(options(line, **environ), config)


@pytest.fixture
def config_flag(tmp_path):
    def write(text):
        (tmp_path / "config.yaml").write_text(text)
        return f"--config={tmp_path / 'config.yaml'}"

    return write


def test_without_flags_everything_runs_with_no_election_webhooks_or_rate_limit():
    assert settings("") == Settings(
        namespaces=[],
        kinds=[],
        plugins=[],
        probe_address=":8081",
        metrics_address=":8080",
        pytorch_init=InitContainer(template_file="/etc/config/initContainer.yaml"),
    )
    assert options("").kube_api_qps == 0


def test_the_warnings_of_nodes_can_be_replaced_or_turned_off():
    given = settings("--node-warning-conditions=A,B --node-warning-taints=")
    assert (given.node_warning_conditions, given.node_warning_taints) == (["A", "B"], [])


@pytest.mark.parametrize("dashes", ["-", "--"])
@pytest.mark.parametrize("between", ["=", " "])
def test_a_flag_takes_one_dash_or_two_and_its_value_either_way(dashes, between):
    given = options(f"{dashes}kubeConfig{between}a=b {dashes}v{between}2")
    assert (given.kubeconfig, given.log_level) == ("a=b", logging.DEBUG)


@pytest.mark.parametrize(
    ("line", "elects"),
    [
        ("-leader-elect", True),
        ("--leader-elect -namespace=a", True),
        ("--leader-elect=T", True),
        ("-leader-elect=0", False),
        ("--leader-elect --leader-elect=False", False),
        ("--leader-elect false", False),
    ],
)
def test_booleans_are_read_as_go_reads_them(line, elects):
    assert bool(settings(line).election) is elects


@pytest.mark.parametrize(
    ("line", "namespaces"),
    [("", ["env"]), ("--namespace=", []), ("--namespace a -namespace=b,c", ["a", "b", "c"])],
)
def test_namespaces_add_up_and_win_over_the_environment(line, namespaces):
    assert settings(line, KUBEFLOW_NAMESPACE="env").namespaces == namespaces


def test_the_training_operators_flags_reach_the_settings():
    given = settings(
        "--gang-scheduler-name=volcano --controller-threads=3 --pytorch-init-container-image=i"
        " --pytorch-init-container-max-tries=4 --mpi-kubectl-delivery-image=k --leader-elect"
        " --webhook-service-name=s --webhook-server-port=5 --zap-devel --zap-time-encoding=epoch"
    )
    assert (given.gang_scheduler, given.workers) == ("volcano", 3)
    assert (given.pytorch_init.image, given.pytorch_init.max_tries) == ("i", 4)
    assert given.mpi_kubectl_delivery_image == "k"
    assert given.election.name == "1ca428e5.training-operator.kubeflow.org"
    assert (given.webhooks.service, given.webhooks.address) == ("s", ":5")
    assert given.webhooks.secret == "training-operator-webhook-cert"


def test_mpi_operators_flags_reach_the_settings():
    given = settings(
        "-alsologtostderr --lock-namespace=locks --threadiness=2 --monitoring-port=9"
        " --gang-scheduling=volcano --cluster-domain=corp --controller-queue-burst=100"
    )
    assert (given.election.namespace, given.workers, given.metrics_address) == ("locks", 2, ":9")
    assert (given.gang_scheduler, given.cluster_domain) == ("volcano", "corp")
    assert settings("", CUSTOM_CLUSTER_DOMAIN="env").cluster_domain == "env"
    assert settings("--monitoring-port=0").metrics_address == "0"


def test_the_lease_and_the_secret_are_in_the_managers_own_namespace():
    def namespaces(config, **environ):
        given = settings("--leader-elect --webhook-service-name=s", config, **environ)
        return given.election.namespace, given.webhooks.namespace

    assert namespaces(IN_POD) == ("pods-own", "pods-own")
    assert namespaces(IN_POD, MY_POD_NAMESPACE="told") == ("told", "told")
    assert namespaces(replace(IN_POD, files=(Path("config"),))) == ("pods-own", "kubeflow")


def test_progress_reports_come_with_the_webhooks_unless_their_gate_is_off():
    assert settings("--webhook-service-name=s").status_address == ":10443"
    gated = settings("--webhook-service-name=s --feature-gates=TrainJobStatus=false")
    assert gated.status_address is None


def test_every_key_of_a_configuration_file_stands_for_its_flag(config_flag):
    line = config_flag(HEAD + CONFIG)
    given, election, webhooks = settings(line), settings(line).election, settings(line).webhooks
    assert (given.probe_address, given.metrics_address, given.metrics_secure) == (":1", ":2", True)
    assert (given.status_address, given.status_qps, given.status_burst) == (":4", 5.5, 6)
    assert (options(line).kube_api_qps, options(line).kube_api_burst) == (7, 8)
    assert (election.name, election.namespace) == ("lease", "pods-own")
    assert (election.lease_duration, election.renew_deadline) == (90, 20)
    assert election.retry_period == 0.5
    assert (webhooks.service, webhooks.secret, webhooks.address) == ("service", "secret", ":3")
    assert (webhooks.manage_certificate, webhooks.min_tls) == (False, TLSVersion.TLSv1_3)
    assert given.workers_by_kind == {"TrainJob": 9}
    assert {name.replace("-", "_") for name in FLAG_OF_KEY.values()} <= defaults().keys()


def test_flags_win_over_the_file(config_flag):
    line = "--leader-elect=false --threadiness=2 --feature-gates=TrainJobStatus=false "
    given = settings(line + config_flag(HEAD + CONFIG))
    assert (given.election, given.status_address, given.workers_by_kind) == (None, None, {})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "must hold a Configuration"),
        ("kind: [", "not valid YAML.*line 1"),
        ("kind: Pod", "kind: only Configuration is supported"),
        (HEAD + "webhook: {prot: 1}", "webhook.prot: there is no such key"),
        (HEAD + "webhook: {port: [1]}", "webhook.port: expected a single value"),
        (HEAD + "webhook: {port: 70000}", "webhook.port: '70000' is not a whole number"),
        (HEAD + "webhook: &a {b: *a}", "not valid YAML"),
        (HEAD + "featureGates: {Other: true}", "the only one is TrainJobStatus"),
        (HEAD + "tls: {cipherSuites: [a]}", "set tls.minVersion"),
    ],
)
def test_a_bad_configuration_file_is_refused_by_key(config_flag, text, message):
    with pytest.raises(JobError, match=message):
        options(config_flag(text))


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--leader-elect=maybe", "'maybe' is not one of true, false"),
        ("--controller-threads=0", "'0' is not a whole number from 1"),
        ("--kube-api-qps=nan", "'nan' is not a number"),
        ("--leader-elect-retry-period=2", "'2' is not a duration such as"),
        ("--webhook-cert-lifetime=99999999999h", "is not a duration"),
        ("--namespace=Team", "'Team' is not the name of a namespace"),
        ("--zap-encoder=xml", "'xml' is not one of text, console, json"),
        ("--no-such-flag", "unrecognized arguments: --no-such-flag"),
    ],
)
def test_a_bad_flag_is_refused_with_what_would_do(flag, message, capsys, tmp_path):
    with pytest.raises(SystemExit, match="2"):
        main(["manager", f"--kubeconfig={tmp_path / 'absent'}", flag])
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--enable-scheme=torchjob", "no kind 'torchjob'.*PyTorchJob"),
        ("--leader-elect --leader-elect-renew-deadline=1m", "lease duration > renew deadline"),
        ("--feature-gates=TrainJobStatus=true", "--webhook-service-name"),
        ("--metrics-secure", "--webhook-service-name"),
        ("--webhook-service-name=s --webhook-cert-lifetime=1s", "at least 10 s"),
    ],
)
async def test_flags_that_cannot_work_are_refused_before_any_request(line, message):
    with pytest.raises(ConfigError, match=message):
        Operator(Client(IN_POD), settings(line))


def test_a_scheme_is_named_in_any_case():
    kinds = job_kinds(settings("--enable-scheme=PYTORCHJOB -enable-scheme tfjob"))
    assert {kind.resource.kind for kind in kinds} == {"PyTorchJob", "TFJob"}


def test_the_version_is_printed(capsys):
    assert main(["manager", "-version"]) == 0
    assert capsys.readouterr().out.startswith("training-operator ")
