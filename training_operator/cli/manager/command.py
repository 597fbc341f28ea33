"""`training-operator manager`: turns flags into Settings, and runs the operator until a signal."""

import asyncio
import gc
import logging
import os
import signal
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Mapping

import uvloop

from training_operator.cli import values
from training_operator.cli.manager.flags import WITHOUT_EFFECT, add_flags, defaults
from training_operator.cli.options import (
    config_from,
    job_defaults_from,
    plugin_options_from,
    plugins_from,
)
from training_operator.client.errors import JobError
from training_operator.frameworks.pytorch_init import InitContainer
from training_operator.kube.client import Client
from training_operator.kube.config import Config, with_server
from training_operator.model.nodes import WARNING_CONDITIONS, WARNING_TAINTS
from training_operator.operator import Operator, Settings
from training_operator.runtime.election import ElectionConfig
from training_operator.runtime.logs import configure_logging, leave_out_exception_texts
from training_operator.webhooks.settings import WebhookSettings

log = logging.getLogger(__name__)

SIGNALS = (signal.SIGTERM, signal.SIGINT)


def add_arguments(parser: ArgumentParser) -> None:
    add_flags(parser)


def run(args: Namespace) -> int:
    options = read_options(args, os.environ)
    configure_logging(options.log_format, options.log_level)
    leave_out_exception_texts()
    config = config_from(options)
    if options.master:
        config = with_server(config, options.master)
    settings = read_settings(options, config)
    if ignored := [f"--{flag.names}" for flag in WITHOUT_EFFECT if flag.option in args]:
        log.info("these flags have no effect: %s", " ".join(ignored))
    uvloop.run(_operate(config, options, settings))
    return 0


def read_options(args: Namespace, environ: Mapping[str, str]) -> Namespace:
    """Flags win over the file of `--config`, which wins over the environment and the defaults."""
    options = defaults()
    options["workers_by_kind"] = {}
    options["own_namespace"] = environ.get("MY_POD_NAMESPACE", "")
    options["cluster_domain"] = environ.get("CUSTOM_CLUSTER_DOMAIN", "")
    try:
        options["namespace"] = values.namespaces(environ.get("KUBEFLOW_NAMESPACE", ""))
    except ArgumentTypeError as error:
        raise JobError(f"KUBEFLOW_NAMESPACE: {error}") from None
    if getattr(args, "config", ""):
        from training_operator.cli.manager.config import read_config

        options |= read_config(args.config)
    if "controller_threads" in args:
        options["workers_by_kind"] = {}
    if getattr(args, "lock_namespace", ""):
        options |= {"leader_elect": True, "leader_election_namespace": args.lock_namespace}
    if "monitoring_port" in args:
        port = args.monitoring_port
        options["metrics_bind_address"] = f":{port}" if port else "0"
    # A flag replaces one option of a plugin, and leaves the file's others.
    plugin_option = [*options["plugin_option"], *getattr(args, "plugin_option", ())]
    return Namespace(**options | vars(args) | {"plugin_option": plugin_option})


def read_settings(options: Namespace, config: Config) -> Settings:
    conditions, taints = options.node_warning_conditions, options.node_warning_taints
    return Settings(
        namespaces=options.namespace,
        kinds=options.enable_scheme,
        plugins=plugins_from(options),
        job_defaults=job_defaults_from(options),
        plugin_options=plugin_options_from(options),
        gang_scheduler=options.gang_scheduler_name,
        node_warning_conditions=WARNING_CONDITIONS if conditions is None else conditions,
        node_warning_taints=WARNING_TAINTS if taints is None else taints,
        workers=options.controller_threads,
        workers_by_kind=options.workers_by_kind,
        election=_election(options, config),
        probe_address=options.health_probe_bind_address,
        metrics_address=options.metrics_bind_address,
        metrics_secure=options.metrics_secure,
        metrics_require_rbac=options.metrics_require_rbac,
        webhooks=_webhooks(options, config),
        own_namespace=options.own_namespace,
        service_account=options.service_account_name,
        status_address=_status_address(options),
        status_qps=options.status_server_qps,
        status_burst=options.status_server_burst,
        pytorch_init=InitContainer(
            image=options.pytorch_init_container_image,
            max_tries=options.pytorch_init_container_max_tries,
            template_file=options.pytorch_init_container_template_file,
        ),
        mpi_kubectl_delivery_image=options.mpi_kubectl_delivery_image,
        cluster_domain=options.cluster_domain,
    )


def _election(options: Namespace, config: Config) -> ElectionConfig | None:
    if not options.leader_elect:
        return None
    return ElectionConfig(
        name=options.leader_election_id,
        namespace=options.leader_election_namespace or options.own_namespace or config.namespace,
        lease_duration=options.leader_elect_lease_duration,
        renew_deadline=options.leader_elect_renew_deadline,
        retry_period=options.leader_elect_retry_period,
    )


def _webhooks(options: Namespace, config: Config) -> WebhookSettings | None:
    if not options.webhook_service_name:
        return None
    # A kubeconfig's namespace says where its user works, not where the Service is.
    fallback = WebhookSettings.namespace if config.files else config.namespace
    return WebhookSettings(
        service=options.webhook_service_name,
        namespace=options.own_namespace or fallback,
        secret=options.webhook_secret_name,
        configuration_prefix=options.webhook_configuration_prefix,
        address=f"{options.webhook_server_host}:{options.webhook_server_port}",
        hosts=options.webhook_cert_host,
        lifetime=options.webhook_cert_lifetime,
        manage_certificate=options.webhook_cert_management,
        min_tls=options.tls_min_version,
    )


def _status_address(options: Namespace) -> str | None:
    # The gate is on by default only with webhooks, whose certificate it needs. If the user turns it
    # on without them, the operator refuses to start.
    if options.feature_gates.get(values.STATUS_GATE, bool(options.webhook_service_name)):
        return f"{options.webhook_server_host}:{options.status_server_port}"
    return None


async def _operate(config: Config, options: Namespace, settings: Settings) -> None:
    stop = asyncio.Event()
    for number in SIGNALS:
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with Client(config, qps=options.kube_api_qps, burst=options.kube_api_burst) as client:
        operator = Operator(client, settings)
        # These objects live as long as the process, so the garbage collector can skip them.
        gc.freeze()
        # A request makes hundreds of short-lived objects, and hardly any cycle.
        gc.set_threshold(20_000)
        # While a thread plans a large job, the event loop waits this long after each system call.
        sys.setswitchinterval(0.0005)
        await operator.run(stop)
    log.info("stopped")
