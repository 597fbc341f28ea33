"""`check` finds what other programs have installed, and each remedy clears its finding.

What the whole cluster holds is the subject, so these tests have a control plane of their own.
"""

import asyncio
import json
import shlex

import pytest

from tests.support.commands import command
from tests.support.proxy import FaultProxy
from tests.support.trainjobs import crd_without_schema
from training_operator.backends.jobset_spec import JOBSETS
from training_operator.client.install.rights import DEPLOYMENTS
from training_operator.kube.resources import CONFIG_MAPS, CRDS, PODS, VALIDATING_WEBHOOKS
from training_operator.operator import Settings, job_kinds
from training_operator.sandbox.control_plane import ControlPlane
from training_operator.trainjob.kueue import WORKLOADS

OURS = (
    "example.org/training-operator",
    {"control-plane": "kubeflow-training-operator", "app.kubernetes.io/name": "training-operator"},
)
"""The image and the labels of this operator's manager."""


@pytest.fixture(scope="module")
def control_plane(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("check"), controller_manager=False) as plane:
        yield plane


def one(findings, severity):
    ((found, text),) = findings
    assert found == severity, text
    return text


def follow(plane, remedy):
    plane.kubectl(*shlex.split(remedy.partition("kubectl ")[2]))


def spec_fields(crd):
    return crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]


async def test_a_crd_is_missing_foreign_older_newer_or_current(check, control_plane):
    (kind,) = job_kinds(Settings(kinds=["JAXJob"]))

    async def with_crd(crd):
        await asyncio.to_thread(control_plane.install_crds, [crd])
        return (await check("--kind=JAXJob"))["CRDs"]

    missing = await check("--kind=JAXJob")
    assert "is not installed" in one(missing["CRDs"], "warning")
    assert missing.status == 0
    assert "another operator" in one(await with_crd(crd_without_schema(kind.resource)), "warning")
    (crd,) = kind.crds()
    recovery = spec_fields(crd)["properties"]["runPolicy"]["properties"].pop("recovery")
    assert "older release: it lacks spec.runPolicy.recovery\n" in one(
        await with_crd(crd), "warning"
    )
    spec_fields(crd)["properties"]["runPolicy"]["properties"] |= {
        "recovery": recovery,
        "later": {"type": "string"},
    }
    assert "would drop spec.runPolicy.later\n" in one(await with_crd(crd), "warning")
    assert await with_crd(*command("crds", "--kind=JAXJob").objects) == []


async def test_a_foreign_crd_that_was_applied_over_ours_is_not_called_older(
    check, control_plane, client
):
    (kind,) = job_kinds(Settings(kinds=["MXJob"]))
    await asyncio.to_thread(control_plane.install_crds, kind.crds())
    theirs = json.dumps(crd_without_schema(kind.resource))
    flags = ("--server-side", "--force-conflicts", "--field-manager=theirs")
    control_plane.kubectl("apply", *flags, "-f-", input=theirs)
    assert (await client.get(CRDS, "", kind.resource.name))["spec"]["names"]["categories"]

    text = one((await check("--kind=MXJob"))["CRDs"], "warning")

    assert "is from another operator, whose schema has replaced this one's" in text


async def test_a_crd_in_a_chart_or_with_an_unknown_version_is_named(check, control_plane, client):
    (kind,) = job_kinds(Settings(kinds=["TFJob"]))
    crd = crd_without_schema(kind.resource)
    crd["spec"]["versions"][0]["name"] = "v1beta2"
    crd["metadata"]["annotations"] = {"meta.helm.sh/release-name": "theirs"}
    await asyncio.to_thread(control_plane.install_crds, [crd])

    report = await check("--kind=TFJob")

    stored, lacking, owned = report["CRDs"]
    assert "has stored objects as v1beta2" in one([stored], "error")
    assert "lacks version v1\n" in one([lacking], "warning")
    assert "Helm release theirs would delete" in one([owned], "warning")
    assert report.status == 1
    keep = {"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}}
    await client.patch(CRDS, "", kind.resource.name, keep)
    assert (await check("--kind=TFJob"))["CRDs"] == [stored, lacking, owned]
    keep["metadata"]["name"] = kind.resource.name
    in_chart = keep | {"apiVersion": CRDS.api_version, "kind": CRDS.kind}
    await client.patch(CRDS, "", kind.resource.name, in_chart, type="apply", manager="helm")
    assert (await check("--kind=TFJob"))["CRDs"] == [stored, lacking]


async def test_rights_are_those_that_the_api_server_grants(check, control_plane, namespace):
    flags = ("--kind=XGBoostJob", f"--namespace={namespace}")
    text = one((await check(*flags, rights=True))["Rights"], "warning")
    assert f"{namespace}/training-operator may not " in text

    roles = command("crds", "--no-crds", "--rbac", *flags).objects
    control_plane.kubectl(
        "apply", "-f-", input=json.dumps({"kind": "List", "apiVersion": "v1", "items": roles})
    )

    assert (await check(*flags, rights=True))["Rights"] == []
    other = (await check(*flags, "--kind=PaddleJob", rights=True))["Rights"]
    assert "list paddlejobs.kubeflow.org" in one(other, "warning")


async def test_a_user_who_may_not_look_gets_no_clean_report(check, control_plane, namespace):
    report = await check(kubeconfig=control_plane.kubeconfig_for(namespace, "default"), rights=True)

    assert report.status == 1
    assert "you may not create" in report["Rights"][0][1]
    for title in ("CRDs", "Other operators", "Jobs"):
        assert "this check is incomplete" in one(report[title], "error")


@pytest.fixture
async def deploy(client, namespace):
    async def deploy(image, labels, *args, annotations=None, env=()):
        container = {"name": "manager", "image": image, "args": args, "env": env}
        template = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
        spec = {"selector": {"matchLabels": labels}, "template": template}
        metadata = {"namespace": namespace, "name": "theirs", "annotations": annotations}
        return await client.create(DEPLOYMENTS, {"metadata": metadata, "spec": spec})

    yield deploy
    await client.delete(DEPLOYMENTS, namespace, "theirs")


@pytest.mark.parametrize(
    ("image", "labels", "kind", "other"),
    [
        ("example.org/trainer-controller-manager:v2", {"a": "b"}, "TrainJob", "MPIJob"),
        ("example.org/copy", {"app": "mpi-operator"}, "MPIJob", "TrainJob"),
    ],
)
async def test_an_operator_runs_until_its_last_pod_has_gone(
    check, deploy, control_plane, client, namespace, image, labels, kind, other
):
    template = (await deploy(image, labels))["spec"]["template"]
    template["metadata"] |= {"namespace": namespace, "name": "pod"}
    await client.create(PODS, template)

    async def findings(kind):
        return (await check(f"--kind={kind}"))["Other operators"]

    assert await findings(other) == []
    follow(control_plane, one(await findings(kind), "error"))
    assert "Wait until its old pods have gone" in one(await findings(kind), "error")
    await client.delete(PODS, namespace, "pod")
    assert await findings(kind) == []


async def test_training_operator_can_keep_some_kinds_but_may_be_healed(check, deploy):
    labels = {"control-plane": "kubeflow-training-operator"}
    flags = ("--enable-scheme=tfjob", "-enable-scheme", "JAXJob")
    await deploy("copy", labels, *flags, annotations={"argocd.argoproj.io/tracking-id": "a:b"})

    healed = (await check("--kind=PyTorchJob"))["Other operators"]
    running, _ = (await check("--kind=JAXJob"))["Other operators"]

    assert "Argo CD manages training-operator" in one(healed, "warning")
    assert one([running], "error").endswith("with the flags --enable-scheme=tfjob")


async def test_this_operator_is_not_taken_for_the_one_whose_names_it_has(check, deploy, namespace):
    await deploy(*OURS)
    assert (await check("--kind=PyTorchJob", "-n", namespace))["Other operators"] == []


async def test_a_second_manager_runs_until_its_last_pod_has_gone(
    check, deploy, control_plane, client, namespace
):
    template = (await deploy(*OURS))["spec"]["template"]
    template["metadata"] |= {"namespace": namespace, "name": "pod"}
    await client.create(PODS, template)

    async def findings():
        return (await check("--kind=PyTorchJob", "-n", "training"))["Other operators"]

    text = one(await findings(), "error")
    assert f"(Deployment {namespace}/theirs) runs PyTorchJob in all namespaces" in text
    assert f"pass -n {namespace}." in text
    follow(control_plane, text)
    assert "Wait until its old pods have gone" in one(await findings(), "error")
    await client.delete(PODS, namespace, "pod")
    assert await findings() == []


@pytest.mark.parametrize(
    ("flags", "variable", "job_namespaces", "shared"),
    [
        (["--enable-scheme=tfjob"], "", [], None),
        (["--enable-scheme=tfjob, JAXJob"], "", [], "all namespaces"),
        (["--namespace=a", "--namespace=b"], "", ["c"], None),
        (["-namespace", "a,b"], "c", ["b", "c"], "b"),
        (["--namespace=a"], "", [], "a"),
        (["--leader-election-namespace=a"], "", ["b"], "b"),
        ([], "a", ["b"], None),
        (["--namespace=$(OWN)"], "", ["b"], None),
        (["--namespace=$(UNKNOWN)"], "", ["b"], "b"),
    ],
)
async def test_a_second_manager_counts_only_for_the_same_kinds_in_the_same_namespaces(
    check, deploy, flags, variable, job_namespaces, shared
):
    env = [
        {"name": "OWN", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}},
        {"name": "KUBEFLOW_NAMESPACE", "value": variable},
    ]
    await deploy(*OURS, *flags, env=env)

    report = await check("--kind=JAXJob", *(f"--job-namespace={each}" for each in job_namespaces))

    if shared:
        assert f"runs JAXJob in {shared}, and" in one(report["Other operators"], "error")
    else:
        assert report["Other operators"] == []


async def test_a_webhook_that_nothing_will_answer_is_removed_kind_by_kind(
    check, control_plane, client
):
    name = "validator.training-operator.kubeflow.org"
    service = {"namespace": "kubeflow", "name": "training-operator"}
    common = {"admissionReviewVersions": ["v1"], "sideEffects": "None"}
    webhooks = [
        common | {"name": name.replace(".", f".{kind}.", 1), "clientConfig": {"service": service}}
        for kind in ("pytorchjob", "paddlejob")
    ]
    await client.create(VALIDATING_WEBHOOKS, {"metadata": {"name": name}, "webhooks": webhooks})

    async def findings(kind, namespace="staged"):
        return (await check(f"--kind={kind}", f"--namespace={namespace}"))["Other operators"]

    assert await findings("PyTorchJob", "kubeflow") == []  # The install takes over that Service.
    follow(control_plane, one(await findings("PyTorchJob"), "error"))
    assert await findings("PyTorchJob") == []
    follow(control_plane, one(await findings("PaddleJob"), "error"))
    assert await client.list(VALIDATING_WEBHOOKS) == []


async def test_kueue_needs_jobset_or_its_integration_off(check, control_plane, client, namespace):
    async def findings(kind="TrainJob"):
        return (await check(f"--kind={kind}"))["Kueue"]

    async def configure(line):
        metadata = {"namespace": namespace, "name": "kueue-manager-config"}
        body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"a": line}}
        await client.patch(CONFIG_MAPS, *metadata.values(), body, type="apply")

    assert await findings() == []
    await asyncio.to_thread(control_plane.install_crds, [crd_without_schema(WORKLOADS)])
    assert "Install JobSet" in one(await findings(), "error")
    assert await findings("PyTorchJob") == []
    await configure('  # - "trainer.kubeflow.org/trainjob"')
    assert await findings() == []
    await configure('  - "trainer.kubeflow.org/trainjob"')
    assert "Install JobSet" in one(await findings(), "error")
    await asyncio.to_thread(control_plane.install_crds, [crd_without_schema(JOBSETS)])
    assert await findings() == []


async def test_it_only_reads_and_asks_for_reviews(check, control_plane):
    async with FaultProxy(control_plane) as proxy:
        await check("--kind=JAXJob", kubeconfig=proxy.kubeconfig, rights=True)

    written = {request.resource for request in proxy.requests if request.method != "GET"}
    assert written == {"subjectaccessreviews", "selfsubjectaccessreviews"}
