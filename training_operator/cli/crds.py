"""`training-operator crds`: prints what a cluster needs before a manager can run its kinds."""

import argparse
import sys

from training_operator.cli import options
from training_operator.client.errors import JobError
from training_operator.client.install import rbac
from training_operator.client.manifests.output import to_yaml
from training_operator.controller.job_kind import JobKind
from training_operator.kube.objects import Json
from training_operator.kube.rbac import grant
from training_operator.operator import Settings, job_kinds
from training_operator.runtime.admission.manifests import secret_rules
from training_operator.webhooks import manifests
from training_operator.webhooks.settings import WebhookSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_plugin_flag(parser)
    options.add_kind_flag(parser)
    parser.add_argument(
        "--rbac", action="store_true", help="add the roles and bindings that the manager needs"
    )
    parser.add_argument(
        "--webhooks",
        action="store_true",
        help="add the webhook configurations and, with --rbac, the rights that they need",
    )
    parser.add_argument("--no-crds", action="store_true", help="leave out the CRDs")
    options.add_gang_flag(parser)
    for flag, default, meaning in (
        ("--namespace", WebhookSettings.namespace, "the namespace in which the manager runs"),
        ("--service-account", "training-operator", "the manager's service account"),
        ("--webhook-service-name", WebhookSettings.service, "the Service in front of the webhooks"),
        ("--webhook-secret-name", WebhookSettings.secret, "the Secret for their certificate"),
    ):
        parser.add_argument(
            flag, default=default, metavar="NAME", help=f"{meaning} (default: {default})"
        )
    parser.add_argument(
        "--webhook-configuration-prefix", default="", metavar="TEXT", help="as the manager's flag"
    )


def run(args: argparse.Namespace) -> int:
    if args.no_crds and not (args.rbac or args.webhooks):
        raise JobError("--no-crds leaves nothing to print; add --rbac or --webhooks")
    plugins, scheduler = options.plugins_from(args), args.gang_scheduler_name
    kinds = job_kinds(Settings(kinds=args.kind, plugins=plugins, gang_scheduler=scheduler))
    objects = [] if args.no_crds else [crd for kind in kinds for crd in kind.crds()]
    if args.rbac:
        objects += _roles(kinds, args)
    if args.webhooks:
        service, prefix = args.webhook_service_name, args.webhook_configuration_prefix
        objects += manifests.configurations(kinds, service, args.namespace, prefix=prefix)
    sys.stdout.write(to_yaml(objects))
    return 0


def _roles(kinds: list[JobKind], args: argparse.Namespace) -> list[Json]:
    cluster_wide, own_namespace = rbac.job_rules(kinds), rbac.election_rules()
    if args.webhooks:
        cluster_wide += manifests.rules(kinds, args.webhook_configuration_prefix)
        own_namespace += secret_rules(args.webhook_secret_name)
    # With --kind the role gets another name, so that applying it keeps the role for all kinds.
    name = "-".join([args.service_account, *sorted({kind.lower() for kind in args.kind})])
    account = {"name": args.service_account, "namespace": args.namespace}
    return [
        *grant(name, cluster_wide, account),
        *grant(name, own_namespace, account, args.namespace),
    ]
