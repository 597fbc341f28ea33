import json
import shutil

import pytest
import pytest_asyncio

from tests.e2e.cluster import run
from tests.integration.deploy import tools
from tests.integration.deploy.installation import (
    Installation,
    apply_standalone,
    crds_established,
    foreign_crd,
    render,
)
from training_operator.backends.workload import SCHEDULERS
from training_operator.sandbox.control_plane import GO_TUNING, ControlPlane


@pytest.fixture(scope="package", autouse=True)
def _less_garbage_collection():
    """Given CRDs of this size, kubectl spends much of its time on it."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in GO_TUNING.items():
            patch.setenv(name, value)
        yield


@pytest.fixture(scope="package")
def control_plane(tmp_path_factory):
    """One of its own, since the overlays put webhooks in front of every job."""
    # As on OpenShift: setting blockOwnerDeletion takes a right of its own.
    flags = ["--enable-admission-plugins=OwnerReferencesPermissionEnforcement"]
    with ControlPlane(tmp_path_factory.mktemp("deploy"), api_server_flags=flags) as plane:
        yield plane
    shutil.rmtree(plane.directory / "etcd")


@pytest_asyncio.fixture(scope="package", loop_scope="package")
async def installation(control_plane):
    """The one command, on an empty cluster."""
    apply_standalone(control_plane)
    await crds_established(control_plane)
    control_plane.install_crds(foreign_crd(scheduler.resource) for scheduler in SCHEDULERS)
    return Installation(control_plane, render("overlays/standalone"))


@pytest.fixture
def standalone(installation):
    """A fresh install."""
    installation.install(render("overlays/standalone"))
    return installation


@pytest.fixture
def helm(tmp_path):
    """It has no cluster but the one that a test names, and none of the user's settings."""

    def helm(*args, kubeconfig=tmp_path / "none", **values):
        given = ("--values=-",) if values else ()
        env = {"HOME": str(tmp_path), "KUBECONFIG": str(kubeconfig)} | GO_TUNING
        return run(tools.helm(), *args, *given, input=json.dumps(values), env=env)

    return helm
