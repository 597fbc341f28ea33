"""Reads Kubeflow Trainer's `Configuration` file, each key of which stands for a flag."""

from argparse import ArgumentTypeError
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from training_operator.cli import values
from training_operator.cli.manager.flags import FLAGS
from training_operator.cli.values import plugin_option
from training_operator.client.errors import JobError

FLAG_OF_KEY = {
    "health.healthProbeBindAddress": "health-probe-bind-address",
    "metrics.bindAddress": "metrics-bind-address",
    "metrics.secureServing": "metrics-secure",
    "webhook.host": "webhook-server-host",
    "webhook.port": "webhook-server-port",
    "certManagement.enable": "webhook-cert-management",
    "certManagement.webhookServiceName": "webhook-service-name",
    "certManagement.webhookSecretName": "webhook-secret-name",
    "leaderElection.leaderElect": "leader-elect",
    "leaderElection.resourceName": "leader-election-id",
    "leaderElection.resourceNamespace": "leader-election-namespace",
    "leaderElection.leaseDuration": "leader-elect-lease-duration",
    "leaderElection.renewDeadline": "leader-elect-renew-deadline",
    "leaderElection.retryPeriod": "leader-elect-retry-period",
    "clientConnection.qps": "kube-api-qps",
    "clientConnection.burst": "kube-api-burst",
    "statusServer.port": "status-server-port",
    "statusServer.qps": "status-server-qps",
    "statusServer.burst": "status-server-burst",
    "tls.minVersion": "tls-min-version",
}
ONLY_VALUE = {
    "apiVersion": "config.trainer.kubeflow.org/v1alpha1",
    "kind": "Configuration",
    "health.livenessEndpointName": "healthz",
    "health.readinessEndpointName": "readyz",
    "leaderElection.resourceLock": "leases",
    "tls.nextProtos": ["http/1.1"],
}
_CONCURRENCY = "controller.groupKindConcurrency."
_GATES = "featureGates."
_PLUGINS = "plugins."
_DEEPEST = 3


def read_config(path: str) -> dict[str, Any]:
    """The options that the file sets."""
    options: dict[str, Any] = {}
    for key, value in _leaves(_load(path)):
        try:
            _set(options, key, value)
        except ArgumentTypeError as error:
            raise JobError(f"{path}: {key}: {error}") from None
    return options


def _load(path: str) -> dict[str, Any]:
    try:
        # Every scalar stays text, to be read as the value of its flag is.
        document = yaml.load(Path(path).read_bytes(), yaml.BaseLoader)
    except OSError as error:
        raise JobError(f"cannot read --config {path}: {error.strerror}") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise JobError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(document, dict) or "kind" not in document:
        raise JobError(f"{path} must hold a {ONLY_VALUE['kind']} of {ONLY_VALUE['apiVersion']}")
    return document


def _leaves(mapping: dict[str, Any], parents: tuple[str, ...] = ()) -> Iterator[tuple[str, Any]]:
    for name, value in mapping.items():
        path = (*parents, name)
        if isinstance(value, dict) and len(path) < _DEEPEST:
            yield from _leaves(value, path)
        elif value not in ("", "null", "~", []):
            yield ".".join(path), value


def _set(options: dict[str, Any], key: str, value: Any) -> None:
    if key in ONLY_VALUE:
        if value != ONLY_VALUE[key]:
            raise ArgumentTypeError(f"only {ONLY_VALUE[key]} is supported")
    elif key == "tls.cipherSuites":
        raise ArgumentTypeError("the suites cannot be chosen; set tls.minVersion to 1.3 instead")
    elif key not in FLAG_OF_KEY and not key.startswith((_CONCURRENCY, _GATES, _PLUGINS)):
        raise ArgumentTypeError("there is no such key")
    elif not isinstance(value, str):
        raise ArgumentTypeError("expected a single value")
    elif key.startswith(_CONCURRENCY):
        kind = key.removeprefix(_CONCURRENCY).partition(".")[0]
        options.setdefault("workers_by_kind", {})[kind] = values.workers(value)
    elif key.startswith(_PLUGINS):
        option = plugin_option(f"{key.removeprefix(_PLUGINS)}={value}")
        options.setdefault("plugin_option", []).extend(option)
    elif key.startswith(_GATES):
        options["feature_gates"] = values.feature_gates(f"{key.removeprefix(_GATES)}={value}")
    else:
        flag = next(f for flags in FLAGS.values() for f in flags if f.names == FLAG_OF_KEY[key])
        options[flag.option] = flag.parse(value)
