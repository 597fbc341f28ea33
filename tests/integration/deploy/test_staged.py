"""A staged install takes the kinds that it is given, and nothing that another operator has."""

import pytest
import yaml

from tests.integration.deploy.installation import (
    CHART,
    DEPLOY,
    HOME,
    NAME,
    WEBHOOKS,
    container_of,
    only,
    parse,
    render,
)
from tests.integration.deploy.test_chart import comparable
from tests.integration.deploy.test_overlays import GO_OPERATOR
from tests.integration.deploy.workloads import Workspace, pytorch, v1_job
from training_operator.kube.errors import ApiError
from training_operator.kube.resources import NAMESPACES
from training_operator.operator import Settings, job_kinds

OWN = "training-operator"
KINDS = [kind.resource.kind for kind in job_kinds(Settings())]
TRAINER = """
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: validator.trainer.kubeflow.org}
webhooks:
  - name: validator.trainjob.trainer.kubeflow.org
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      caBundle: dGhlaXJz
      service: {namespace: kubeflow-system, name: kubeflow-trainer-controller-manager}
"""


def overlay(*kinds):
    """With the lines of these kinds uncommented."""
    text = (DEPLOY / "overlays/staged/kustomization.yaml").read_text()
    for kind in kinds:
        line = f"- ../../components/kinds/{kind.lower()}\n"
        text = text.replace(f"# {line}", line)
    return render("overlays/moving", text.replace("  - namespace.yaml\n", ""))


@pytest.fixture
def chart(helm):
    def chart(*kinds, home=OWN):
        values = {"staged": True, "kinds": kinds, "crds": {"enabled": False}}
        return parse(helm("template", NAME, CHART, f"--namespace={home}", **values))

    return chart


def test_the_chart_and_the_overlay_stage_alike_and_share_no_name_with_the_usual_install(chart):
    staged = comparable(overlay(*KINDS))

    assert comparable(chart(*KINDS)) == staged
    assert staged.keys().isdisjoint(comparable(render("overlays/standalone")))


def test_no_kind_is_taken_that_was_not_named(chart):
    def taken(objects):
        arguments = container_of(only(objects, "Deployment"))["args"]
        rules = [rule for o in objects for w in o.get("webhooks", ()) for rule in w["rules"]]
        return arguments[6:], {resource for rule in rules for resource in rule["resources"]}

    assert taken(overlay("TFJob")) == (["--enable-scheme=TFJob"], {"tfjobs"})
    assert taken(chart("TFJob")) == taken(overlay("TFJob"))
    assert only(render("overlays/staged"), "Deployment")["spec"]["replicas"] == 0
    with pytest.raises(AssertionError, match="staged needs kinds"):
        chart()
    with pytest.raises(AssertionError, match="a namespace of its own"):
        chart("TFJob", home="kubeflow")


async def test_one_kind_moves_and_the_other_operators_objects_stay_as_they_are(
    installation, client, namespace
):
    theirs = [*yaml.safe_load_all(GO_OPERATOR.read_text()), yaml.safe_load(TRAINER)]
    installation.uninstall()
    await client.create(NAMESPACES, {"metadata": {"name": OWN}})

    def their_state():
        found = parse(installation.kubectl("get", f"-n={HOME}", "-o=yaml", objects=theirs))
        changing = ("metadata", "status")
        return [{k: v for k, v in o.items() if k not in changing} for o in found[0]["items"]]

    installation.kubectl("apply", f"--namespace={HOME}", objects=theirs)
    before = their_state()
    try:
        installation.install(overlay("PyTorchJob"))
        space = Workspace(client, namespace)
        (left,) = await space.create(v1_job("left", "JAXJob", "jax", "jax", "Worker"))
        async with installation.manager():
            with pytest.raises(ApiError, match="denied the request"):
                await space.create(v1_job("bad", "PyTorchJob", "pytorch", "x", "Worker"))
            await space.finish(*await space.create(pytorch("moved")))

        assert await space.status(left) == {}
        assert their_state() == before
        installation.uninstall()
        assert len(installation.get(WEBHOOKS)["items"]) == 2
    finally:
        installation.kubectl("delete", f"--namespace={HOME}", "--wait=false", objects=theirs)
