"""The Helm commands of docs/install.md, in their order, on a control plane with no node."""

import json
import re
import shlex

import pytest

from tests.e2e.cluster import run
from tests.integration.deploy import tools
from tests.integration.deploy.installation import (
    CHART,
    DEPLOY,
    HOME,
    NAME,
    ROOT,
    Installation,
    apply_standalone,
    container_of,
    crds_established,
    foreign_crd,
)
from training_operator.backends.jobset_spec import JOBSETS
from training_operator.sandbox.control_plane import GO_TUNING, ControlPlane
from training_operator.trainjob.kueue import WORKLOADS
from training_operator.trainjob.runtimes import shipped_runtimes

RUNTIMES = "clustertrainingruntimes"
CONFIGURATION = ("configmap", "kueue-manager-config", "--namespace=kueue-system")


@pytest.fixture
def plane(tmp_path):
    with ControlPlane(tmp_path / "cluster") as plane:
        yield plane


@pytest.fixture
def helm(plane, tmp_path):
    def helm(command, **values):
        (tmp_path / "values.yaml").write_text(json.dumps(values))
        paths = {"deploy/chart": CHART, "values.yaml": tmp_path / "values.yaml"}
        words = [paths.get(word, word) for word in shlex.split(command)[1:]]
        env = {"HOME": str(tmp_path), "KUBECONFIG": str(plane.kubeconfig)} | GO_TUNING
        return run(tools.helm(), *words, env=env)

    return helm


def commands():
    page = (ROOT / "docs/install.md").read_text().replace("\\\n", "")
    return re.findall(r"(?m)^helm .*", page)


async def test_a_release_takes_over_an_overlay_and_then_gains_runtimes_and_defaults(plane, helm):
    _, add_runtimes, upgrade, move = (c.replace(f"-n {NAME}", f"-n {HOME}") for c in commands())
    apply_standalone(plane)
    await crds_established(plane)
    plane.kubectl("apply", "-k", str(DEPLOY / "components/runtimes"))
    # As an older release's runtime, it lacks fields that the chart has to add.
    older = json.dumps({"spec": {"backoffLimit": None}})
    plane.kubectl("patch", "clustertrainingruntime/torch-distributed", "--type=merge", "-p", older)
    cluster = Installation(plane, [])
    before = cluster.get("deployment", NAME)["metadata"]["uid"]

    helm(move)
    helm(add_runtimes)
    limits = {stored["spec"]["backoffLimit"] for stored in cluster.get(RUNTIMES)["items"]}
    helm(upgrade, runtimes={"enabled": True}, jobDefaults={"defaults": {"backoffLimit": 3}})

    deployment = cluster.get("deployment", NAME)
    assert deployment["metadata"]["uid"] == before
    assert "--job-defaults=/job-defaults/defaults.yaml" in container_of(deployment)["args"]
    assert limits == {each["spec"]["backoffLimit"] for each in shipped_runtimes()}


def test_the_chart_refuses_to_make_kueue_exit_and_takes_each_remedy(plane, helm):
    install = commands()[0]

    def is_refused(**values):
        try:
            helm(f"{install} --dry-run=server", **{"kinds": ["TrainJob"]} | values)
        except AssertionError as error:
            if "Install JobSet with its controller" not in str(error):
                raise
            return True
        return False

    def configure_kueue(line):
        plane.kubectl("delete", *CONFIGURATION, "--ignore-not-found")
        plane.kubectl("create", *CONFIGURATION, f"--from-literal=config.yaml=frameworks:\n{line}")

    plane.kubectl("create", "namespace", "kueue-system")
    plane.install_crds([foreign_crd(WORKLOADS)])
    assert is_refused()
    assert not is_refused(kinds=["JAXJob"])
    assert not is_refused(ignoreKueue=True)
    configure_kueue('#  - "trainer.kubeflow.org/trainjob"')
    assert not is_refused()
    configure_kueue('  - "trainer.kubeflow.org/trainjob"')
    assert is_refused()
    plane.install_crds([foreign_crd(JOBSETS)])
    assert not is_refused()
