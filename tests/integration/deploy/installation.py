"""Applies the overlays to a control plane, and runs the manager as their Deployment would."""

import json
import shutil
import signal
from contextlib import ExitStack, asynccontextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from tests.e2e.cluster import run
from tests.support.manager import manager_process
from tests.support.proxy import FaultProxy
from training_operator.kube.client import Client
from training_operator.kube.config import load_config
from training_operator.kube.resources import CRDS, MUTATING_WEBHOOKS, SERVICES, VALIDATING_WEBHOOKS
from training_operator.operator import Settings, job_kinds
from training_operator.sandbox.binaries import kubernetes_bin
from training_operator.sandbox.ports import LOOPBACK, reserved_port
from training_operator.testing.waiting import eventually

ROOT = Path(__file__).parents[3]
DEPLOY = ROOT / "deploy"
CHART = DEPLOY / "chart"
NAME, HOME = "training-operator", "kubeflow"
SECRET = "training-operator-webhook-cert"
OURS = {"app.kubernetes.io/name": NAME}
JOBS = ",".join(kind.resource.name for kind in job_kinds(Settings()))
WEBHOOKS = "mutatingwebhookconfigurations,validatingwebhookconfigurations"
# The proxy stands still while a test waits for kubectl, and that must not cost the lease.
PATIENT = ("--leader-elect-lease-duration=120s", "--leader-elect-renew-deadline=100s")


@cache
def render(directory, kustomization="", image="", **files):
    """What `kubectl apply -k` would send, but for the CRDs, which take seconds to build."""
    with TemporaryDirectory() as scratch:
        root = Path(scratch)
        shutil.copytree(DEPLOY, root / "deploy")
        (root / "training_operator").symlink_to(ROOT / "training_operator")
        (root / "crds").mkdir()
        (root / "crds/kustomization.yaml").write_text("resources: []")
        if image:  # as the install page does
            overlays = root.glob("deploy/overlays/*/kustomization.yaml")
            run("sed", "-i", f"s|newName: .*|newName: {image}|", *overlays)
        if kustomization:
            (root / "deploy" / directory).mkdir()
            (root / "deploy" / directory / "kustomization.yaml").write_text(kustomization)
            for name, text in files.items():
                (root / "deploy" / directory / f"{name}.yaml").write_text(text)
        text = run(kubernetes_bin() / "kubectl", "kustomize", root / "deploy" / directory)
    return parse(text)


def apply_standalone(plane):
    """As `kubectl apply -k`, with the CRDs."""
    plane.kubectl("apply", "--filename=-", input=_whole_standalone())


@cache
def _whole_standalone():
    return run(kubernetes_bin() / "kubectl", "kustomize", DEPLOY / "overlays/standalone")


async def crds_established(plane):
    """Not `kubectl wait`, which fails on a CRD that has no conditions yet."""

    async def established():
        for crd in await client.list(CRDS):
            conditions = crd["status"].get("conditions") or ()
            assert ("Established", "True") in {(c["type"], c["status"]) for c in conditions}
        return True

    async with Client(load_config(plane.kubeconfig)) as client:
        await eventually(established, timeout=120)


def parse(text):
    return [each for each in yaml.load_all(text, yaml.CSafeLoader) if each]


def only(objects, kind, name=NAME):
    (found,) = (o for o in objects if (o["kind"], o["metadata"]["name"]) == (kind, name))
    return found


def container_of(deployment):
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    return container


def foreign_crd(resource):
    """Stands in for another project's CRD."""
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": resource.version, "served": True, "storage": True}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": resource.name,
            "annotations": {"api-approved.kubernetes.io": "unapproved, for tests"},
        },
        "spec": {
            "group": resource.group,
            "scope": "Namespaced",
            "names": {"kind": resource.kind, "plural": resource.plural},
            "versions": [version | {"schema": {"openAPIV3Schema": schema}}],
        },
    }


class Installation:
    def __init__(self, plane, objects):
        self.plane = plane
        self.objects = objects

    def kubectl(self, *args, objects=None):
        if objects is None:
            return self.plane.kubectl(*args)
        manifest = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        return self.plane.kubectl(*args, "--filename=-", input=manifest)

    def get(self, *args):
        return json.loads(self.kubectl("get", f"--namespace={HOME}", "--output=json", *args))

    def trust(self):
        """The keys, and what each webhook trusts."""
        webhooks = [w for each in self.get(WEBHOOKS)["items"] for w in each["webhooks"]]
        bundles = {webhook["name"]: webhook["clientConfig"].get("caBundle") for webhook in webhooks}
        return self.get("secret", SECRET).get("data"), bundles

    def uninstall(self):
        ours = [o for o in self.objects if OURS.items() <= o["metadata"].get("labels", {}).items()]
        if ours:
            self.kubectl("delete", "--ignore-not-found", "--wait=false", objects=ours)
        self.objects = []

    def install(self, objects):
        """In place of whatever is installed. The CRDs and the namespace stay."""
        self.uninstall()
        # Earlier tests' namespaces take a while to go, and the manager would see their jobs.
        self.kubectl("delete", JOBS, "--all", "--all-namespaces", "--wait=false")
        self.kubectl("delete", "leases", "--all", f"--namespace={HOME}")
        self.objects = objects
        self.kubectl("apply", "--validate=false", objects=objects)

    @asynccontextmanager
    async def manager(self, *flags):
        """It has the service account's token, and its requests are in `.proxy`."""
        deployment = only(self.objects, "Deployment")
        arguments, home = container_of(deployment)["args"], deployment["metadata"]["namespace"]
        with ExitStack() as stack:
            webhooks, reports = (stack.enter_context(reserved_port()) for _ in range(2))
            ports = f"--webhook-server-port={webhooks}", f"--status-server-port={reports}"
            await self._route_to_loopback(home, webhooks)
            async with (
                FaultProxy(self.plane, self.plane.kubeconfig_for(home, NAME), tls=False) as proxy,
                manager_process(
                    proxy.kubeconfig, *arguments, *PATIENT, *ports, *flags, MY_POD_NAMESPACE=home
                ) as manager,
            ):
                manager.proxy, manager.status_port = proxy, reports
                try:
                    yield await manager.ready()
                finally:
                    await manager.exit(signal.SIGTERM)  # which frees the lease for the next one

    async def _route_to_loopback(self, home, port):
        """There is no pod behind the Service."""
        async with Client(load_config(self.plane.kubeconfig)) as client:
            external = {"spec": {"type": "ExternalName", "externalName": LOOPBACK}}
            await client.patch(SERVICES, home, NAME, external)
        await self.route_webhooks_to(port, home)

    async def route_webhooks_to(self, port, home=HOME):
        async with Client(load_config(self.plane.kubeconfig)) as client:
            for resource in (MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS):
                for configuration in await client.list(resource):
                    for webhook in configuration.get("webhooks", ()):
                        if webhook["clientConfig"].get("service", {}).get("namespace") == home:
                            webhook["clientConfig"]["service"]["port"] = port
                    await client.replace(resource, configuration)
