import json
import re
import shutil
import subprocess
import tomllib

import pytest
import yaml

from tests.integration.deploy import grants
from tests.integration.deploy.installation import (
    DEPLOY,
    HOME,
    NAME,
    ROOT,
    apply_standalone,
    container_of,
    foreign_crd,
    only,
    parse,
    render,
    run,
)
from tests.integration.deploy.workloads import Workspace, pytorch, v1_job
from training_operator.kube.errors import ApiError
from training_operator.kube.resources import NAMESPACES, PODS, Resource
from training_operator.operator import Settings, job_kinds
from training_operator.sandbox.binaries import kubernetes_bin
from training_operator.testing.waiting import eventually
from training_operator.trainjob.runtimes import shipped_runtimes

APPLICATIONS = Resource("app.k8s.io", "v1beta1", "Application", "applications")
GO_OPERATOR = ROOT / "tests/integration/deploy/go_operator.yaml"
SCALES = {"jaxjobs/scale", "paddlejobs/scale", "pytorchjobs/scale"}


def is_cluster_scoped(manifest):
    return (
        re.fullmatch(r"Cluster.*|.*Configuration|Namespace|PriorityClass", manifest["kind"])
        is not None
    )


def test_cluster_scoped_and_namespaced_resources_are_kept_apart():
    assert {is_cluster_scoped(each) for each in render("base/cluster")} == {True}
    assert {is_cluster_scoped(each) for each in render("overlays/namespaced")} == {False}


@pytest.mark.parametrize("overlay", ["standalone", "kubeflow", "namespaced", "staged"])
def test_each_overlay_puts_the_manager_above_every_job_and_guards_its_metrics(overlay):
    objects = render(f"overlays/{overlay}")
    if overlay == "namespaced":
        objects = objects + render("overlays/namespaced/cluster")
    deployment = only(objects, "Deployment")

    name = deployment["spec"]["template"]["spec"]["priorityClassName"]

    priority = only(objects, "PriorityClass", name)
    assert (priority["value"], priority["preemptionPolicy"]) == (10**9, "Never")
    assert "--metrics-require-rbac" in container_of(deployment)["args"]
    (subject,) = only(objects, "ClusterRoleBinding", f"{name}-metrics-auth")["subjects"]
    assert subject["namespace"] == deployment["metadata"]["namespace"]


@pytest.mark.parametrize("overlay", ["standalone", "kubeflow", "namespaced", "staged"])
def test_each_overlay_lists_the_image_of_this_release(overlay):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    text = (DEPLOY / "overlays" / overlay / "kustomization.yaml").read_text()

    (image,) = yaml.safe_load(text)["images"]

    assert image["name"] == container_of(only(render("base/manager"), "Deployment"))["image"]
    assert image["newTag"] == version


def test_the_runtimes_component_holds_the_runtimes_of_the_package():
    def by_name(runtimes):
        return {each["metadata"]["name"]: each for each in runtimes}

    assert by_name(render("components/runtimes")) == by_name(shipped_runtimes())


def test_the_overlay_of_the_install_page_moves_everything_to_another_namespace():
    page = (ROOT / "docs/install.md").read_text()
    (overlay,) = re.findall(r"```yaml\n(resources:.*?)```", page, re.DOTALL)

    objects = render(
        "overlays/mine", overlay + "components: [../../components/monitoring]", "example.com/built"
    )

    assert set(re.findall(r'"namespace": "(.*?)"', json.dumps(objects))) == {"training"}
    assert only(objects, "Namespace", "training")
    container = container_of(only(objects, "Deployment"))
    assert container["image"] == "registry.example.com/training-operator:mine"
    assert container["args"][-1] == "--gang-scheduler-name=volcano"


def test_the_command_of_the_install_page_moves_a_namespaced_manager(tmp_path):
    page = (ROOT / "docs/install.md").read_text()
    (command,) = re.findall(r"```sh\n(sed .*?)```", page, re.DOTALL)
    shutil.copytree(DEPLOY, tmp_path / "deploy", symlinks=True)

    subprocess.run(command, shell=True, cwd=tmp_path, check=True)

    overlay = tmp_path / "deploy/overlays/namespaced"
    kubectl = kubernetes_bin() / "kubectl"
    texts = [run(kubectl, "kustomize", each) for each in (overlay, overlay / "cluster")]
    objects = [each for text in texts for each in parse(text)]
    namespaces = set(re.findall(r'"namespace": "(.*?)"', json.dumps(objects)))
    assert namespaces == {"training", "team-a", "team-b"}
    priority = only(objects, "Deployment")["spec"]["template"]["spec"]["priorityClassName"]
    assert only(objects, "PriorityClass", priority)


def test_the_api_server_accepts_the_manifests_for_a_shared_cluster(control_plane):
    page = (ROOT / "docs/shared-cluster.md").read_text()
    manifests = "---\n".join(re.findall(r"```yaml\n(apiVersion.*?)```", page, re.DOTALL))

    created = control_plane.kubectl("create", "--dry-run=server", "--filename=-", input=manifests)

    assert len(created.splitlines()) == 2


async def test_the_manager_meets_the_restricted_level(standalone, client, namespace):
    level = {"pod-security.kubernetes.io/enforce": "restricted"}
    await client.patch(NAMESPACES, "", namespace, {"metadata": {"labels": level}})
    spec = only(render("base/manager"), "Deployment")["spec"]["template"]["spec"]

    async def refusal(**changes):
        pod = {"metadata": {"namespace": namespace, "name": "manager"}}
        pod["spec"] = spec | {"serviceAccountName": "default"} | changes
        try:
            await client.create(PODS, pod, dry_run=True, strict=True)
        except ApiError as error:
            return str(error)
        return ""

    assert "PodSecurity" in await eventually(lambda: refusal(securityContext={}))
    assert await refusal() == ""


async def test_applying_again_disturbs_neither_certificate_nor_pods(standalone, client, namespace):
    async with standalone.manager():
        with pytest.raises(ApiError, match="denied the request"):
            await Workspace(client, namespace).create(v1_job("bad", "JAXJob", "jax", "x", "Worker"))
    keys, bundles = standalone.trust()
    assert set(bundles.values()) == {keys["ca.crt"]}
    pods = standalone.get("deployment", NAME)["spec"]

    # No manager runs, so none can have repaired a loss. Nor need the runtimes wait for one.
    apply_standalone(standalone.plane)
    standalone.kubectl("apply", "-k", str(DEPLOY / "components/runtimes"))

    assert standalone.trust() == (keys, bundles)
    assert standalone.get("deployment", NAME)["spec"] == pods
    assert len(standalone.get("clustertrainingruntimes")["items"]) == len(shipped_runtimes())


async def test_it_applies_over_the_go_operator(installation, client, namespace):
    installation.uninstall()
    installation.kubectl("apply", "--server-side", f"--namespace={HOME}", "-f", str(GO_OPERATOR))
    before = installation.get("deployment", NAME)["metadata"]["uid"]

    installation.install(render("overlays/standalone"))

    deployment = installation.get("deployment", NAME)
    ours = container_of(only(installation.objects, "Deployment"))
    assert deployment["metadata"]["uid"] == before
    for field in ("image", "args"):
        assert container_of(deployment)[field] == ours[field]
    keys, bundles = installation.trust()
    assert keys["ca.crt"] == bundles["validator.pytorchjob.training-operator.kubeflow.org"]
    async with installation.manager():
        space = Workspace(client, namespace)
        await space.finish(*await space.create(pytorch("job")))


def test_uninstalling_by_label_leaves_only_the_namespace_and_the_crds():
    objects = render("overlays/standalone")
    crds = [(ROOT / "crds" / path).read_text() for path in (ROOT / "crds").iterdir()]

    kept = [o for o in objects if "app.kubernetes.io/name" not in o["metadata"]["labels"]]

    assert [each["kind"] for each in kept] == ["Namespace"]
    assert not any("app.kubernetes.io/name" in text for text in crds)


async def test_kubeflow_users_manage_jobs_but_cannot_write_their_status(
    installation, control_plane
):
    control_plane.install_crds([foreign_crd(APPLICATIONS)])
    installation.install(render("overlays/kubeflow"))

    def rights_of(role):
        stored = installation.get("clusterrole", f"kubeflow-training-{role}")
        labels = stored["metadata"]["labels"]
        assert labels[f"rbac.authorization.kubeflow.org/aggregate-to-kubeflow-{role}"] == "true"
        return grants.rights_in("", stored["rules"])

    view, edit = rights_of("view"), rights_of("edit")
    await eventually(lambda: rights_of("admin") == edit)
    reads = {"get", "list", "watch"}
    jobs = {kind.resource.plural for kind in job_kinds(Settings())}
    assert {right.verb for right in view} == reads
    assert jobs <= {right.resource for right in view if right.verb == "list"}
    for verb in ("create", "update", "patch", "delete"):
        assert jobs <= {right.resource for right in edit if right.verb == verb}
    written = {right.resource for right in edit if right.verb not in reads}
    assert written == jobs | SCALES | {"persistentvolumeclaims"}


@pytest.mark.parametrize("name", ["training-operator", "kubeflow-training"])
def test_whoever_can_edit_a_job_can_scale_it(name):
    objects = render("overlays/kubeflow")

    def scales(role, verb):
        rights = grants.rights_in("", only(objects, "ClusterRole", f"{name}-{role}")["rules"])
        return {r.resource for r in rights if r.verb == verb and r.resource.endswith("/scale")}

    assert scales("view", "get") == scales("edit", "patch") == scales("edit", "update") == SCALES
    assert not scales("view", "patch")
