import os
import subprocess

import yaml

from tests.integration.deploy import tools
from tests.integration.deploy.installation import ROOT
from training_operator.sandbox.binaries import DEFAULT_KUBERNETES

WORKFLOWS = ROOT / ".github/workflows"


def test_actionlint_finds_nothing_in_the_workflows():
    actionlint = tools.actionlint()
    files = sorted(WORKFLOWS.iterdir())
    assert files

    result = subprocess.run(
        [actionlint, *files],
        env={"PATH": f"{actionlint.parent}:{os.defpath}"},
        capture_output=True,
        text=True,
    )

    assert (result.returncode, result.stdout + result.stderr) == (0, "")


def test_the_workflow_runs_both_ends_of_the_supported_range():
    job = yaml.safe_load((WORKFLOWS / "test.yaml").read_text())["jobs"]["test"]
    versions = [entry["kubernetes"] for entry in job["strategy"]["matrix"]["include"]]

    oldest, newest = (version.rpartition(".")[0] for version in versions)

    assert versions[-1] == DEFAULT_KUBERNETES
    assert f"Kubernetes {oldest} to {newest}" in (ROOT / "docs/install.md").read_text()
