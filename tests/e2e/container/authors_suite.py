"""What test_control_plane.py runs beside its Docker engine."""

from contextlib import closing
from pathlib import Path

import docker
import pytest

from training_operator import Client, load_config
from training_operator.frameworks.pytorch import PyTorch
from training_operator.kube.errors import Forbidden
from training_operator.kube.resources import CONFIG_MAPS
from training_operator.sandbox.errors import SandboxError
from training_operator.testing import Conformance, ContainerControlPlane


@pytest.fixture
def engine():
    with closing(docker.from_env()) as client:
        yield client


def test_the_fixture_runs_three_containers_and_publishes_one_port_on_loopback(
    control_plane, engine
):
    running = {Path(each.attrs["Path"]).name: each for each in engine.containers.list()}
    assert set(running) == {"etcd", "kube-apiserver", "kube-controller-manager"}
    published = [address for each in running.values() for address in each.ports.values()]
    assert published == [[{"HostIp": "127.0.0.1", "HostPort": str(control_plane.port)}]]


async def test_kubectl_takes_input_and_reports_errors(control_plane, namespace):
    manifest = "{apiVersion: v1, kind: ConfigMap, metadata: {name: given}}"
    output = control_plane.kubectl("create", "-n", namespace, "-f", "-", input=manifest)
    assert output == "configmap/given created\n"
    with pytest.raises(SandboxError, match='configmaps "absent" not found'):
        control_plane.kubectl("get", "configmap", "absent")
    async with Client(load_config(control_plane.kubeconfig_for(namespace, "default"))) as account:
        with pytest.raises(Forbidden):
            await account.list(CONFIG_MAPS, namespace)


async def test_objects_outlive_the_api_server(control_plane, client, namespace):
    made = await client.create(CONFIG_MAPS, {"metadata": {"namespace": namespace, "name": "a"}})
    control_plane.compact()
    assert await client.get(CONFIG_MAPS, namespace, "a") == made


def test_a_program_that_exits_is_reported_and_no_container_is_left(engine, tmp_path):
    before = engine.containers.list(all=True)
    with (
        pytest.raises(SandboxError, match=r"(?s)kube-apiserver exited.*unknown flag: --mistake"),
        ContainerControlPlane(tmp_path, api_server_flags=["--mistake"]),
    ):
        pass
    assert engine.containers.list(all=True) == before


def test_an_engine_that_does_not_run_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")
    with (
        pytest.raises(SandboxError, match="Check that Docker runs"),
        ContainerControlPlane(tmp_path),
    ):
        pass


class TestPyTorch(Conformance):
    plugin = PyTorch
    sample = Path(__file__).parents[3] / "examples/pytorch/job.yaml"
