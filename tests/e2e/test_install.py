"""The image, built from the Dockerfile and installed as docs/install.md says."""

import os
import shutil

import pytest
import yaml

from tests.e2e.installation import (
    DEPLOYMENT,
    HOME,
    IMAGE,
    STANDALONE,
    VERSION,
    certificate,
    installation,
    leader,
    replicas,
    restarts,
    roll_out,
)
from tests.e2e.jobs import ROOT
from tests.e2e.training import Training, refuses_an_invalid_job
from training_operator.testing.waiting import eventually


@pytest.fixture(scope="module")
def installed(cluster, builder):
    with installation(cluster, builder.build):
        yield


@pytest.fixture
def manager(installed):
    return None


def test_the_manager_runs_precompiled_as_no_root_and_cannot_write(cluster, installed):
    script = """
import importlib.util, os, sys
import training_operator.cli.manager.command, training_operator.runtime.admission.server
specs = [getattr(module, "__spec__", None) for module in list(sys.modules.values())]
uncompiled = [s.name for s in specs if s and s.cached and not os.path.exists(s.cached)]
print(os.getuid(), bool(os.statvfs("/").f_flag & os.ST_RDONLY), uncompiled)
print(importlib.util.find_spec("pip"), importlib.util.find_spec("hatchling"))
"""
    said = cluster.kubectl(HOME, "exec", DEPLOYMENT, "--", "python3", "-c", script)

    assert said.splitlines() == ["65532 True []", "None None"]


async def test_deleting_the_leader_mid_run_harms_neither_job(cluster, jobs):
    await refuses_an_invalid_job(jobs)
    training = Training(jobs)
    await training.start()
    first = await eventually(lambda: leader(cluster))

    cluster.kubectl(HOME, "delete", "pod", first)

    await eventually(lambda: leader(cluster))
    await refuses_an_invalid_job(jobs)
    await training.finish_unharmed()
    assert [restarts(pod) for pod in replicas(cluster).values()] == [0, 0]


async def test_a_newer_image_restarts_no_pod_of_a_job(cluster, builder, jobs, tmp_path):
    newer = f"{VERSION}.post1"
    builder.build(release(tmp_path / "source", newer), f"{IMAGE}:{newer}", cluster)
    overlay = {
        "resources": [os.path.relpath(STANDALONE, tmp_path)],
        "images": [{"name": IMAGE, "newTag": newer}],
    }
    (tmp_path / "kustomization.yaml").write_text(yaml.safe_dump(overlay))
    training = Training(jobs)
    await training.start()
    older, keys = set(replicas(cluster)), certificate(cluster)

    roll_out(cluster, tmp_path)

    await eventually(lambda: older.isdisjoint(replicas(cluster)))
    pod = await eventually(lambda: leader(cluster))
    assert cluster.kubectl(HOME, "exec", pod, "--", "/manager", "--version").split()[-1] == newer
    assert certificate(cluster) == keys
    await refuses_an_invalid_job(jobs)
    await training.finish_unharmed()


def release(directory, version):
    """A copy of what the image is built from, with another version."""
    for name in ("cmd", "requirements", "training_operator"):
        shutil.copytree(ROOT / name, directory / name)
    for name in (".dockerignore", "Dockerfile", "LICENSE", "README.md"):
        shutil.copy(ROOT / name, directory)
    project = (ROOT / "pyproject.toml").read_text()
    (directory / "pyproject.toml").write_text(project.replace(f'"{VERSION}"', f'"{version}"', 1))
    return directory
