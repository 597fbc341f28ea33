"""The real API server calls the webhooks."""

import signal
import ssl
from pathlib import Path

import pytest
import yaml

from tests.support.manager import PYTORCH_JOBS, fetch, manager_process, pytorch_job
from training_operator.kube.errors import Forbidden
from training_operator.kube.rbac import allow
from training_operator.kube.resources import (
    CONFIG_MAPS,
    CRDS,
    EVENTS,
    ROLE_BINDINGS,
    ROLES,
    SECRETS,
    Resource,
)
from training_operator.operator import Settings, job_kinds
from training_operator.plugins.loading import load_plugins
from training_operator.runtime.admission.manifests import secret_rules
from training_operator.testing.waiting import eventually
from training_operator.webhooks import manifests

EXAMPLES = Path(__file__).parents[3] / "examples"
TRAINER = "trainer.kubeflow.org"
TRAIN_JOBS = Resource(TRAINER, "v1alpha1", "TrainJob", "trainjobs")
RUNTIMES = Resource(TRAINER, "v1alpha1", "TrainingRuntime", "trainingruntimes")
CLUSTER_ROLES = Resource(ROLES.group, "v1", "ClusterRole", "clusterroles", False)
CLUSTER_BINDINGS = Resource(ROLES.group, "v1", "ClusterRoleBinding", "clusterrolebindings", False)


def manifest(resource, namespace, spec, name="a"):
    metadata = {"namespace": namespace, "name": name}
    head = {"apiVersion": resource.api_version, "kind": resource.kind}
    return head | {"metadata": metadata, "spec": spec}


def runtime(namespace, container="node"):
    pod = {"spec": {"containers": [{"name": container, "image": "none"}]}}
    labels = {f"{TRAINER}/trainjob-ancestor-step": "trainer"}
    job = {"name": "node", "template": {"metadata": {"labels": labels}, "spec": {"template": pod}}}
    spec = {"mlPolicy": {"numNodes": 1}, "template": {"spec": {"replicatedJobs": [job]}}}
    return manifest(RUNTIMES, namespace, spec)


def train_job(namespace, **spec):
    reference = {"runtimeRef": {"kind": RUNTIMES.kind, "name": "a"}}
    return manifest(TRAIN_JOBS, namespace, reference | spec)


def example(path, namespace):
    documents = yaml.safe_load_all((EXAMPLES / path).read_text())
    (job,) = [document for document in documents if document["kind"].endswith("Job")]
    job["metadata"]["namespace"] = namespace
    group, version = job["apiVersion"].split("/")
    return Resource(group, version, job["kind"], job["kind"].lower() + "s"), job


async def test_every_kind_is_checked_on_create(installation, client, namespace):
    plugins = load_plugins([str(EXAMPLES / "dask" / "dask_job.py")])
    (custom,) = job_kinds(Settings(plugins=plugins, kinds=["DaskJob"]))
    await client.patch(CRDS, "", custom.resource.name, custom.crds()[0], type="apply")
    await eventually(lambda: client.serves(custom.resource))
    await installation.configure(plugins=plugins)
    await installation.ready(installation.start(plugins=plugins))
    frameworks = ["pytorch", "tensorflow", "xgboost", "mxnet", "paddle", "jax", "dask"]
    for path in [*(f"{name}/job.yaml" for name in frameworks), "mpi/exec.yaml", "mpi/ssh.yaml"]:
        resource, job = example(path, namespace)
        bad = job | {"spec": job["spec"] | {"runPolicy": {"managedBy": "example.com/nobody"}}}
        said = await installation.refuses(resource, bad)
        assert f'"validator.{resource.kind.lower()}.' in said
        assert "spec.runPolicy.managedBy" in said
        assert await installation.verdict(resource, job) == "accepted"


async def test_an_update_is_checked_and_an_invalid_stored_job_can_still_go(
    installation, client, namespace
):
    stored = pytorch_job(namespace, "stored", container="misspelt")
    stored["metadata"]["finalizers"] = ["example.com/hold"]
    await client.create(PYTORCH_JOBS, stored)
    await client.create(PYTORCH_JOBS, pytorch_job(namespace))
    await installation.configure()
    installation.start()
    await installation.refuses()
    broken = {"spec": stored["spec"]}
    with pytest.raises(Forbidden, match=r"denied the request: spec.pytorchReplicaSpecs\[Master]"):
        await client.patch(PYTORCH_JOBS, namespace, "job", broken)
    await client.delete(PYTORCH_JOBS, namespace, "stored")
    await client.patch(PYTORCH_JOBS, namespace, "stored", {"metadata": {"finalizers": None}})
    assert [job["metadata"]["name"] for job in await client.list(PYTORCH_JOBS, namespace)] == [
        "job"
    ]


async def test_a_trainjob_is_defaulted_and_may_come_right_after_its_runtime(
    installation, client, namespace
):
    await installation.configure()
    installation.start()
    assert "spec.runtimeRef" in await installation.refuses(TRAIN_JOBS, train_job(namespace))
    bad = runtime(namespace, container="misspelt")
    assert "validator.trainingruntime.trainer" in await installation.refuses(RUNTIMES, bad)
    bad["metadata"]["labels"] = {f"{TRAINER}/webhook-validation": "disabled"}
    assert await installation.verdict(RUNTIMES, bad) == "accepted"

    await client.create(RUNTIMES, runtime(namespace))
    patched = train_job(namespace, runtimePatches=[{"manager": "example.com/a"}])
    assert (await client.create(TRAIN_JOBS, patched))["spec"]["runtimePatches"][0]["time"]


async def test_a_process_with_only_the_stated_rights_serves_all_that_needs_the_certificate(
    installation, control_plane, client, namespace
):
    kinds = job_kinds(Settings())
    everywhere = [*manifests.rules(kinds), *(rule for kind in kinds for rule in kind.rules())]
    own = [*secret_rules(installation.secret), allow(EVENTS, "create", "patch")]
    metadata = {"namespace": namespace, "name": namespace}
    subjects = [{"kind": "ServiceAccount", "namespace": namespace, "name": "default"}]
    for role, binding, rules in (
        (CLUSTER_ROLES, CLUSTER_BINDINGS, everywhere),
        (ROLES, ROLE_BINDINGS, own),
    ):
        await client.create(role, {"metadata": metadata, "rules": rules})
        reference = {"apiGroup": role.group, "kind": role.kind, "name": namespace}
        await client.create(
            binding, {"metadata": metadata, "roleRef": reference, "subjects": subjects}
        )
    await installation.configure()
    status_port = installation.reserve_port()
    flags = [
        f"--namespace={namespace}",
        f"--webhook-service-name={installation.service}",
        f"--webhook-server-port={installation.port}",
        f"--status-server-port={status_port}",
        "--webhook-cert-host=127.0.0.1",
        "--metrics-secure",
        "--tls-min-version=1.3",
    ]
    kubeconfig = control_plane.kubeconfig_for(namespace, "default")
    async with manager_process(kubeconfig, *flags, MY_POD_NAMESPACE=namespace) as manager:
        await manager.ready()
        bundle = (await installation.keys())["ca.crt"]
        assert set((await installation.bundles()).values()) == {bundle}
        await installation.refuses()

        tls = ssl.create_default_context(cadata=bundle.decode())
        _, metrics = await fetch(manager.metrics_port, "/metrics", tls)
        assert "controller_runtime_webhook_requests_total" in metrics
        assert (await fetch(status_port, "/", tls))[0] == 404
        tls.maximum_version = ssl.TLSVersion.TLSv1_2
        assert (await fetch(status_port, "/", tls))[0] == 0
        assert await manager.exit(signal.SIGTERM) == 0
    assert all(" INFO " in line for line in manager.lines)
    await client.delete(CLUSTER_BINDINGS, "", namespace)


async def test_a_trainjobs_copy_of_the_bundle_follows_the_secret(installation, client, namespace):
    installation.start(status_address="127.0.0.1:0", status_url="https://127.0.0.1:1")
    await client.create(RUNTIMES, runtime(namespace))
    await client.create(TRAIN_JOBS, train_job(namespace))

    async def copied(other_than=None):
        bundle = (await installation.keys()).get("ca.crt", b"").decode()
        maps = await client.list(CONFIG_MAPS, namespace)
        copies = [each["data"].get("ca.crt") for each in maps]
        return bundle != other_than and bundle in copies and bundle

    first = await eventually(copied)
    await client.patch(SECRETS, namespace, installation.secret, {"data": None})
    await eventually(lambda: copied(other_than=first))
