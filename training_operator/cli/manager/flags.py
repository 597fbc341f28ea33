"""The manager's flags: those of the Go operators, in Go's syntax, and a few of our own.

Every flag takes one dash or two, and its value after `=` or a space.
"""

import argparse
import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from training_operator.cli import values
from training_operator.cli.values import plugin_option
from training_operator.client.values import count, duration, positive
from training_operator.frameworks.mpi.over_exec import DELIVERY_IMAGE
from training_operator.frameworks.pytorch_init import InitContainer
from training_operator.runtime.controller import WORKERS
from training_operator.runtime.election import ElectionConfig
from training_operator.webhooks.settings import WebhookSettings

INIT_TEMPLATE = "/etc/config/initContainer.yaml"


@dataclass(frozen=True)
class Flag:
    names: str
    """Separated by spaces. The first names the option."""
    help: str
    default: Any = ""
    """A list makes the flag repeatable."""
    parse: Callable[[str], Any] = str

    @property
    def option(self) -> str:
        return self.names.split()[0].replace("-", "_")


def _switch(names: str, help: str, default: bool = False) -> Flag:
    return Flag(names, help, default, values.boolean)


def _whole(text: str) -> list[str]:
    return [text]


_FORMATS = values.one_of({"text": "text", "console": "text", "json": "json"})
_ELECTION, _INIT, _WEBHOOKS = ElectionConfig, InitContainer, WebhookSettings

FLAGS = {
    "cluster": [
        Flag(
            "kubeconfig kubeConfig",
            "default: $KUBECONFIG, then the pod's service account, then ~/.kube/config",
        ),
        Flag("context", "the context to use, in place of the kubeconfig's current one"),
        Flag("master", "the API server's URL, in place of the kubeconfig's; the credentials stay"),
        Flag(
            "kube-api-qps",
            "requests per second, beside watches, the lease and the certificate; default: no limit",
            0.0,
            values.rate,
        ),
        Flag("kube-api-burst", "requests that may exceed that rate at once", 30, count),
        Flag("config", "a Trainer Configuration file; flags win over it"),
    ],
    "jobs": [
        Flag(
            "namespace",
            "the namespaces to watch; default: $KUBEFLOW_NAMESPACE, or else all",
            [],
            values.namespaces,
        ),
        Flag(
            "enable-scheme",
            "run only these kinds, such as pytorchjob, whose CRDs must be installed",
            [],
            values.names,
        ),
        Flag("plugin", "a kind or an ML policy: a file, or module:Class", [], _whole),
        Flag("plugin-option", "an option of a plugin, as PLUGIN.OPTION=VALUE", [], plugin_option),
        Flag("job-defaults", "a file of settings for the jobs that have none"),
        Flag(
            "gang-scheduler-name gang-scheduling",
            "volcano, or the name of a scheduler-plugins scheduler; default: no gangs",
        ),
        Flag(
            "controller-threads threadiness",
            "how many jobs of each kind are synced at once",
            WORKERS,
            values.workers,
        ),
        Flag(
            "pytorch-init-container-image",
            "the image in which PyTorch workers wait for their master",
            _INIT.image,
        ),
        Flag(
            "pytorch-init-container-max-tries",
            "how many times they look up its name, 2 s apart, before the container starts over",
            _INIT.max_tries,
            positive,
        ),
        Flag(
            "pytorch-init-container-template-file",
            "a file of init containers to use instead, if it exists",
            INIT_TEMPLATE,
        ),
        Flag(
            "mpi-kubectl-delivery-image",
            f"the image that gives MPIJob v1 launchers their kubectl (default: {DELIVERY_IMAGE})",
        ),
        Flag(
            "cluster-domain",
            "ends the host names in TF_CONFIG and MPI host files, and DNS search domains; "
            "default: $CUSTOM_CLUSTER_DOMAIN",
        ),
    ],
    "nodes": [
        Flag(
            "node-warning-conditions",
            "the Node conditions that make a job leave its node; replaces the defaults",
            None,
            values.names,
        ),
        Flag("node-warning-taints", "the same for taints", None, values.names),
    ],
    "leader election": [
        _switch("leader-elect", "act only while holding a Lease; needed for more than one replica"),
        Flag("leader-election-id", "the Lease's name", "1ca428e5.training-operator.kubeflow.org"),
        Flag(
            "leader-election-namespace",
            "the Lease's namespace; default: $MY_POD_NAMESPACE, or else the pod's or the context's",
        ),
        Flag("lock-namespace", "the same, and turns election on"),
        Flag(
            "leader-elect-lease-duration",
            "how long a standby waits for a silent leader",
            _ELECTION.lease_duration,
            duration,
        ),
        Flag(
            "leader-elect-renew-deadline",
            "how long a leader goes on without a renewal",
            _ELECTION.renew_deadline,
            duration,
        ),
        Flag(
            "leader-elect-retry-period",
            "the time between renewals; a standby looks twice as often",
            _ELECTION.retry_period,
            duration,
        ),
    ],
    "probes and metrics": [
        Flag("health-probe-bind-address", "for /healthz and /readyz; 0 for none", ":8081"),
        Flag("metrics-bind-address", "for /metrics; 0 for none", ":8080"),
        Flag("monitoring-port", "the same, as a port on every interface", None, values.port),
        _switch("metrics-secure", "serve /metrics over TLS, with the webhooks' certificate"),
        _switch(
            "metrics-require-rbac",
            "serve it only to those whom RBAC allows; needs --metrics-secure",
        ),
    ],
    "webhooks and progress reports": [
        Flag(
            "webhook-service-name",
            "the Service in front of the manager; turns webhooks and progress reports on",
        ),
        Flag("webhook-secret-name", "the Secret that holds the certificate", _WEBHOOKS.secret),
        Flag(
            "service-account-name",
            "the manager's service account, which jobs may not use",
            "training-operator",
        ),
        Flag(
            "webhook-configuration-prefix",
            "goes before the webhook configurations' names, to set them apart from a Go operator's",
        ),
        Flag("webhook-server-host", "the interface that both servers listen on; default: all"),
        Flag("webhook-server-port", "the webhooks' port", 9443, values.port),
        _switch(
            "webhook-cert-management",
            "false if another tool, such as cert-manager, fills the Secret and the caBundles",
            True,
        ),
        Flag(
            "webhook-cert-host",
            "another name or address for the certificate, for a manager outside the cluster",
            [],
            values.names,
        ),
        Flag(
            "webhook-cert-lifetime",
            "how long each authority and certificate is valid",
            _WEBHOOKS.lifetime,
            duration,
        ),
        Flag(
            "tls-min-version",
            "1.2, which is the default, or 1.3",
            _WEBHOOKS.min_tls,
            values.tls_version,
        ),
        Flag(
            "status-server-port",
            "the port for progress reports, on the manager and on its Service",
            10443,
            values.port,
        ),
        Flag(
            "status-server-qps",
            "requests per second that progress reports may cause; default: no limit",
            0.0,
            values.rate,
        ),
        Flag("status-server-burst", "requests that may exceed that rate at once", 10, count),
        Flag("feature-gates", "TrainJobStatus=false turns reports off", {}, values.feature_gates),
    ],
    "logs": [
        Flag("log-format zap-encoder", "text (or console), or json", "text", _FORMATS),
        Flag(
            "log-level zap-log-level v",
            "debug, info, warn or error; a number above 0 means debug (default: info)",
            logging.INFO,
            values.log_level,
        ),
    ],
}

WITHOUT_EFFECT = [
    _switch("zap-devel", argparse.SUPPRESS),
    Flag("zap-stacktrace-level", argparse.SUPPRESS),
    Flag("zap-time-encoding", argparse.SUPPRESS),
    _switch("alsologtostderr", argparse.SUPPRESS),
    _switch("logtostderr", argparse.SUPPRESS),
    Flag("stderrthreshold", argparse.SUPPRESS),
    Flag("controller-queue-rate-limit", argparse.SUPPRESS),
    Flag("controller-queue-burst", argparse.SUPPRESS),
]
"""Accepted, so that an existing Deployment keeps its arguments."""

_METAVARS: dict[Callable[[str], Any], str] = {
    values.boolean: "BOOL",
    duration: "DURATION",
    **dict.fromkeys((count, positive, values.workers, values.port, values.rate), "N"),
}


def add_flags(parser: argparse.ArgumentParser) -> None:
    """A flag that is not given leaves no attribute, so that a file's value can take its place."""
    parser.usage = "%(prog)s [FLAG...]"
    parser.epilog = (
        "A flag takes one dash or two, and its value after = or a space. "
        "A boolean alone means true. A duration is written as 500ms, 15s or 1h30m. "
        "An address is HOST:PORT, or :PORT for every interface. Commas separate a list of names."
    )
    parser.add_argument("-help", action="help", help=argparse.SUPPRESS)
    for title, flags in FLAGS.items():
        group = parser.add_argument_group(title)
        for flag in flags:
            _add(group.add_argument, flag)
    for flag in [*WITHOUT_EFFECT, _switch("version", "print the version and exit")]:
        _add(parser.add_argument, flag)


def defaults() -> dict[str, Any]:
    return {flag.option: flag.default for flags in FLAGS.values() for flag in flags}


def _add(add_argument: Callable[..., object], flag: Flag) -> None:
    how: dict[str, Any] = {"dest": flag.option, "type": flag.parse, "default": argparse.SUPPRESS}
    if flag.parse is values.boolean:
        how |= {"nargs": "?", "const": True}
    elif isinstance(flag.default, list):
        how["action"] = "extend"
    names = flag.names.split()
    metavar = _METAVARS.get(flag.parse, "VALUE")
    add_argument(*(f"--{name}" for name in names), help=_help(flag), metavar=metavar, **how)
    add_argument(*(f"-{name}" for name in names), help=argparse.SUPPRESS, **how)


def _help(flag: Flag) -> str:
    if isinstance(flag.default, list):
        return f"{flag.help} (repeatable)"
    if flag.parse is duration:
        hours, rest = divmod(flag.default, 3600)
        return f"{flag.help} (default: {f'{flag.default:g}s' if rest else f'{hours:g}h'})"
    if flag.default and flag.parse not in (values.log_level, values.tls_version):
        return f"{flag.help} (default: {'true' if flag.default is True else flag.default})"
    return flag.help
