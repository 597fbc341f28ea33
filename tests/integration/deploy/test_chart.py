import base64
import gzip
import json
import re
import tomllib

import pytest
import yaml

from hack.deployment import KEEP
from tests.integration.deploy import grants
from tests.integration.deploy.installation import (
    CHART,
    HOME,
    NAME,
    ROOT,
    SECRET,
    container_of,
    only,
    parse,
    render,
)
from tests.support.commands import command
from training_operator.client.manifests.documents import read_job_defaults
from training_operator.webhooks.settings import WebhookSettings

ON, OFF = {"enabled": True}, {"enabled": False}
READER = {"name": "a", "namespace": "b"}


@pytest.fixture
def template(helm):
    def template(home=HOME, crds=OFF, **values):
        return parse(helm("template", NAME, CHART, f"--namespace={home}", crds=crds, **values))

    return template


def comparable(objects):
    """The same rights may be split into rules in different ways."""
    return {
        (each["kind"], each["metadata"].get("namespace"), each["metadata"]["name"]): each
        | {"rules": grants.rights_in("", each.get("rules", ()))}
        for each in objects
        if each["kind"] != "Namespace"
    }


def test_the_chart_has_the_version_of_this_release_and_describes_every_value():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    values = (CHART / "values.yaml").read_text()

    assert (chart["version"], chart["appVersion"]) == (version, version)
    assert re.findall(r"(?m)^#.*\n(\w+):", values) == list(yaml.safe_load(values))


def test_the_chart_and_the_overlays_install_the_same(template):
    monitored = "resources: [../standalone]\ncomponents: [../../components/monitoring]"

    assert comparable(template(monitoring=ON)) == comparable(render("overlays/all", monitored))
    assert comparable(template(namespaces=["team-a", "team-b"])) == comparable(
        render("overlays/namespaced") + render("overlays/namespaced/cluster")
    )


def test_the_chart_and_the_components_secure_the_manager_alike(template):
    names = ("cert-manager", "network-policy", "monitoring")
    components = [f"../../components/{name}" for name in names]
    overlay = render("overlays/secured", f"resources: [../standalone]\ncomponents: {components}")
    chart = template(certManager=ON, networkPolicy=ON, monitoring=ON)

    chart, overlay = comparable(chart), comparable(overlay)
    # The overlay keeps the right to write caBundles, which the chart leaves out.
    role = overlay["ClusterRole", None, NAME]
    role["rules"] = {r for r in role["rules"] if not r.resource.endswith("webhookconfigurations")}
    assert chart == overlay


def test_the_defaults_of_the_manual_reach_the_manager_either_way(template, tmp_path):
    page = (ROOT / "docs/shared-cluster.md").read_text()
    text, overlay = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)[:2]
    overlay = f"resources: [../standalone]\nnamespace: training\n{overlay}"

    def read_by_manager(objects):
        deployment = only(objects, "Deployment")
        container, pod = container_of(deployment), deployment["spec"]["template"]
        (mount,), (volume,) = container["volumeMounts"], pod["spec"]["volumes"]
        name = container["args"][-1].removeprefix(f"--job-defaults={mount['mountPath']}/")
        file = tmp_path / "mounted"
        file.write_text(only(objects, "ConfigMap", volume["configMap"]["name"])["data"][name])
        return read_job_defaults(str(file)), pod

    for install in (
        lambda text: template(jobDefaults=yaml.safe_load(text)),
        lambda text: render("overlays/mine", overlay, defaults=text),
    ):
        (defaults, pod), (_, other) = map(
            read_by_manager, map(install, (text, "defaults: {backoffLimit: 1}"))
        )
        assert defaults == yaml.safe_load(text)
        assert pod != other  # so a change replaces the pods


def is_for_users(role):
    return role["metadata"]["name"].endswith(("-view", "-edit", "-view-cluster-runtimes"))


@pytest.mark.parametrize("kinds", [["JAXJob"], ["MPIJob", "TrainJob"]])
def test_kinds_trim_the_crds_the_rights_and_the_webhooks(template, kinds):
    flags = ("crds", "--rbac", "--webhooks", *(f"--kind={kind}" for kind in kinds))
    needed = [
        *parse(command(*flags, "--gang-scheduler-name=volcano").out),
        *parse(command(*flags, "--gang-scheduler-name=scheduler-plugins", "--no-crds").out),
    ]

    def parts(objects):
        roles = [o for o in objects if o["kind"] == "ClusterRole"]
        rules = [rule for o in roles if not is_for_users(o) for rule in o["rules"]]
        return (
            {o["metadata"]["name"]: o["spec"] for o in objects if o["kind"].startswith("Custom")},
            {o["metadata"]["name"]: o["webhooks"] for o in objects if "webhooks" in o},
            grants.rights_in("", rules),
        )

    objects = template(kinds=kinds, crds=ON, metrics={"requireRbac": False})

    assert parts(objects) == parts(needed)
    (edit,) = [o for o in objects if o["metadata"]["name"] == "training-operator-edit"]
    edited = {right.resource.partition("/")[0] for right in grants.rights_in("", edit["rules"])}
    assert edited == {f"{kind.lower()}s" for kind in kinds}
    arguments = container_of(only(objects, "Deployment"))["args"]
    assert arguments[3:] == [f"--enable-scheme={kind}" for kind in kinds]


def test_a_release_of_every_kind_fits_in_the_secret_in_which_helm_keeps_it(helm):
    release = helm("install", NAME, CHART, "--dry-run=client", "--output=json", monitoring=ON)

    assert len(base64.b64encode(gzip.compress(release.encode(), 6))) < 0.9 * 2**20


def test_cert_manager_fills_the_secret_that_the_manager_reads(template):
    objects = template("training", certManager=ON, monitoring=ON, flowSchema=ON)

    certificate = only(objects, "Certificate")["spec"]
    assert certificate["secretName"] == SECRET
    server = only(objects, "ServiceMonitor")["spec"]["endpoints"][0]["tlsConfig"]["serverName"]
    assert certificate["dnsNames"] == [WebhookSettings(namespace="training").service_host, server]
    assert only(objects, "Issuer", certificate["issuerRef"]["name"])
    assert not any(each["metadata"]["name"] == SECRET for each in objects)
    injected = {
        o["metadata"]["annotations"]["cert-manager.io/inject-ca-from"]
        for o in objects
        if "webhooks" in o
    }
    assert injected == {f"training/{NAME}"}
    assert "--webhook-cert-management=false" in container_of(only(objects, "Deployment"))["args"]
    assert "webhookconfigurations" not in json.dumps(only(objects, "ClusterRole"))
    assert set(re.findall(r'"namespace": "(.*?)"', json.dumps(objects))) == {"training"}


def test_values_reach_the_pod_as_they_were_written(template):
    source, digest = 'x = "{{ .Values }}"\n---\n', "sha256:" + "0" * 64
    placement = {
        "imagePullSecrets": [{"name": "pull"}],
        "tolerations": [{"operator": "Exists"}],
        "affinity": {"nodeAffinity": {}},
        "priorityClassName": "true",
    }

    objects = template(
        image={"repository": "example.com/operator", "digest": digest},
        kinds=["TFJob"],
        plugins={"DaskJob": {"source": source}, "RayJob": {"module": "ours:Ray"}},
        gangScheduler="volcano",
        extraArgs=["--cluster-domain=a: b"],
        **placement,
    )

    deployment = only(objects, "Deployment")
    pod, container = deployment["spec"]["template"]["spec"], container_of(deployment)
    assert placement.items() <= pod.items()
    assert container["image"] == f"example.com/operator@{digest}"
    assert container["args"][5:] == [
        *(f"--enable-scheme={kind}" for kind in ("TFJob", "DaskJob", "RayJob")),
        *("--plugin=/plugins/DaskJob.py", "--plugin=ours:Ray"),
        *("--gang-scheduler-name=volcano", "--cluster-domain=a: b"),
    ]
    assert container["volumeMounts"][0]["mountPath"] == "/plugins"
    mounted = only(objects, "ConfigMap", pod["volumes"][0]["configMap"]["name"])
    assert mounted["data"] == {"DaskJob.py": source}


def test_one_value_moves_every_listed_image_to_a_mirror(template):
    listed = (ROOT / "deploy/images.txt").read_text().split()

    objects = template(imageMirror="mirror.example:5000/all", runtimes=ON)

    found = set(re.findall(r'image(?:=|": ")([^"]+)', json.dumps(objects)))
    found.remove(container_of(only(objects, "Deployment"))["image"])
    assert found == {f"mirror.example:5000/all/{image.partition('/')[2]}" for image in listed}


def test_the_chart_refuses_to_add_the_trainjob_crd_beside_kueue_without_jobset(helm):
    with pytest.raises(AssertionError, match="Install JobSet with its controller"):
        helm("template", NAME, CHART, "--api-versions=kueue.x-k8s.io/v1beta2", kinds=["TrainJob"])


def test_every_image_that_the_project_ships_names_its_registry():
    """CRI-O refuses a short name."""
    examples = "".join(path.read_text() for path in (ROOT / "examples").rglob("*.yaml"))
    images = re.findall(r'\bimage: (?:&image )?"?([\w./-]+:[\w.-]+)', examples)
    images += (ROOT / "deploy/images.txt").read_text().split()

    assert len(images) > 20
    assert [image for image in images if not re.match(r"[\w-]+(\.[\w-]+)+/", image)] == []


def test_an_ml_policy_is_loaded_and_is_not_taken_for_a_kind(template):
    plugins = {"DaskJob": {"module": "ours:Dask"}, "my-ring": {"source": "ring"}}
    objects = template(kinds=["TrainJob"], plugins=plugins)
    assert container_of(only(objects, "Deployment"))["args"][5:] == [
        *("--enable-scheme=TrainJob", "--enable-scheme=DaskJob"),
        *("--plugin=ours:Dask", "--plugin=/plugins/my-ring.py"),
    ]
    assert only(objects, "ConfigMap", f"{NAME}-plugins")["data"] == {"my-ring.py": "ring"}


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"replicaCount": 1}, "replicaCount"),
        ({"kinds": ["PytorchJob"]}, "/kinds/0"),
        ({"plugins": {"DaskJob": {}}}, "/plugins/DaskJob"),
        ({"jobDefaults": {"defaults": {"recovery": {"agnet": {}}}}}, "agnet"),
        ({"metrics": {"requireRbac": False, "readers": [READER]}}, "needs metrics.requireRbac"),
        ({"kinds": ["TFJob"], "runtimes": ON}, "needs TrainJob"),
    ],
)
def test_a_mistake_in_the_values_is_named(template, values, named):
    with pytest.raises(AssertionError, match=named):
        template(**values)


def test_the_overlay_keeps_the_crds_and_the_namespace_from_a_prune(installation):
    crds = [path.stem for path in (ROOT / "crds").glob("*.kubeflow.org.yaml")]
    names = [f"namespace/{HOME}", *(f"crd/{name}" for name in crds)]

    annotations = [each["metadata"]["annotations"] for each in installation.get(*names)["items"]]

    assert len(annotations) > 10
    assert all(KEEP.items() <= each.items() for each in annotations)
