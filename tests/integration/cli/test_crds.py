"""The generated and printed definitions install on a real API server, and suffice."""

import asyncio
import json

import pytest

from hack.generate import ROOT, all_crds
from hack.kubernetes_schemas import BUNDLE, CORE, extract
from tests.support.commands import SWEEP, command, sweep
from tests.support.world import World, pytorch
from training_operator.kube.client import Client
from training_operator.kube.config import load_config
from training_operator.operator import Settings
from training_operator.plugins.loading import load_plugins
from training_operator.sandbox.binaries import DEFAULT_KUBERNETES
from training_operator.testing.running import running_operator


def test_the_files_apply_client_side_over_a_server_side_install(crds, control_plane):
    # A dry run is validated in full, the annotation's size included, at half the cost.
    report = control_plane.kubectl("apply", "--dry-run=server", "-k", str(ROOT / "crds"))
    assert report.count("(server dry run)") == len(all_crds())


def test_the_bundled_kubernetes_schemas_hold_those_of_the_default_version(control_plane):
    def get(path):
        return control_plane.kubectl("get", "--raw", path)

    served, bundled = extract(get), json.loads(BUNDLE.read_text())
    if json.loads(get("/version"))["gitVersion"].startswith(f"v{DEFAULT_KUBERNETES}"):
        for name, definition in served.items():
            fields = definition.get("properties", {})
            known = {field: bundled[name]["properties"][field] for field in fields}
            assert bundled[name] | {"properties": known} == definition | {"properties": fields}
    # Whatever the version, a pod's field that the CRDs lacked would be dropped from jobs.
    for name in (f"{CORE}.PodSpec", f"{CORE}.Container"):
        assert served[name]["properties"].keys() <= bundled[name]["properties"].keys()


@pytest.fixture
def plugin(tmp_path):
    (tmp_path / "sweep.py").write_text(SWEEP)
    return str(tmp_path / "sweep.py")


async def test_the_printed_role_is_enough_to_run_a_plugins_job(
    control_plane, namespace, kubelet, plugin
):
    flags = (f"--plugin={plugin}", "--kind=SweepJob")
    control_plane.install_crds(command("crds", *flags).objects)
    account = (f"--namespace={namespace}", "--service-account=default")
    roles = command("crds", *flags, *account, "--no-crds", "--rbac").out
    control_plane.kubectl("apply", "-f-", input=roles)
    settings = Settings(namespaces=[namespace], kinds=["SweepJob"], plugins=load_plugins([plugin]))
    config = load_config(control_plane.kubeconfig_for(namespace, "default"))
    async with Client(config) as limited, running_operator(limited, settings):
        control_plane.kubectl("create", "-n", namespace, "-f-", input=json.dumps(sweep()))
        (pod,) = await kubelet.pods("job", count=1)
        await kubelet.succeed(pod)
        wait = ("wait", "-n", namespace, "sweepjob/job", "--for=condition=Succeeded")
        assert "condition met" in await asyncio.to_thread(control_plane.kubectl, *wait)


async def test_kubectl_get_shows_the_latest_true_condition(crds, control_plane, namespace):
    def kubectl(*args, **options):
        return control_plane.kubectl("-n", namespace, *args, **options)

    job = pytorch() | {"metadata": {"name": "j"}}
    kubectl("create", "-f-", input=json.dumps(job))
    world = World(job | {"metadata": {"name": "j", "namespace": namespace}}).start()
    for suspend, state in ((True, "Suspended"), (False, "Created")):
        status = json.dumps({"status": world.edit(suspend=suspend).status})
        kubectl("patch", "pytorchjob/j", "--subresource=status", "--type=merge", "-p", status)
        assert kubectl("get", "pytorchjob/j", "--no-headers").split()[1] == state


async def test_pod_fields_newer_than_the_cluster_are_stored_and_reach_the_pod(
    crds, control_plane, namespace
):
    group = {"podGroupName": "gang"}
    job = pytorch(pod={"schedulingGroup": group}) | {"metadata": {"name": "j"}}
    create = ("create", "-n", namespace, "--validate=strict", "-ojson", "-f-")
    stored = json.loads(control_plane.kubectl(*create, input=json.dumps(job)))
    assert World(stored).settle().pods["j-master-0"]["spec"]["schedulingGroup"] == group
