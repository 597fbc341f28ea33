"""Templates leave `labels:` and `annotations:` empty, and kubectl takes that."""

import json

import pytest

from tests.support.commands import command, pytorch


@pytest.mark.parametrize("part", ["labels", "annotations"])
@pytest.mark.parametrize("value", [None, {"note": None}])
def test_a_null_in_the_metadata_is_accepted_as_by_kubectl(
    control_plane, crds, namespace, tmp_path, part, value
):
    job = pytorch()
    job["metadata"][part] = value
    (path := tmp_path / "job.json").write_text(json.dumps(job))
    control_plane.kubectl("create", "--dry-run=server", "-n", namespace, "-f", str(path))
    assert "Pod/job-master-0" in command("render", path).names
