"""The file of `--job-defaults`, through each command that reads it."""

import json
import re
from pathlib import Path

import pytest

from tests.support.commands import command, pytorch, recommended_defaults

EXAMPLES = [
    path
    for path in sorted((Path(__file__).parents[4] / "examples").glob("*/*.yaml"))
    if re.search(r"^apiVersion: (trainer\.)?kubeflow\.org/", path.read_text(), re.MULTILINE)
]


@pytest.fixture
def file(tmp_path):
    return tmp_path / "defaults.yaml"


@pytest.fixture
def job(tmp_path):
    (tmp_path / "job.json").write_text(json.dumps(pytorch()))
    return tmp_path / "job.json"


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_each_example_gets_the_same_pods_under_the_recommended_defaults(path, tmp_path):
    plain = command("render", path).names
    under_defaults = command("render", path, recommended_defaults(tmp_path)).names

    assert any(name.startswith(("Pod/", "Job/")) for name in plain)
    assert [name for name in under_defaults if name in plain] == plain
    has_own_settings = "  recovery:" in path.read_text()
    assert has_own_settings or any(name.endswith("-agent") for name in under_defaults)


def test_render_applies_the_defaults_of_the_namespace(file, job):
    file.write_text("defaults:\nnamespaces:\n  empty:\n  team: {services: PerJob}")

    def services(namespace):
        names = command("render", job, "--job-defaults", file, "-n", namespace).names
        return [name for name in names if name.startswith("Service/")]

    assert services("team") == ["Service/job"]
    assert services("empty") == ["Service/job-master-0", "Service/job-worker-0"]


def test_run_does_not_pretend_to_set_the_defaults_of_a_cluster(file, job):
    result = command("run", job, "--job-defaults", file, "--kubeconfig", job.with_name("none"))

    assert result.status and "--job-defaults is for the sandbox" in result.err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing yet", ": is empty"),
        ("- defaults", ":1: expected a mapping"),
        ("defaults: {}\n---\nnamespaces: {}", ":3: the defaults must be one document"),
        ("defaults: {}\ndefaults: {}", ":2: duplicate key 'defaults'"),
        ("backoffLimit: 3", ":1: backoffLimit: unknown field; it may belong under defaults"),
        ("defaults:\n  suspend: true", ":2: defaults.suspend: unknown field"),
        ("defaults:\n  ttlSecondsAfterFinished: 7d", ":2: defaults.ttlSecondsAfterFinished: must"),
        ("namespaces:\n  a:\n    services: perjob", ":3: namespaces.a.services: must be one of"),
        ("namespaces:\n  team-*: {}", ":2: namespaces.team-*: is not the name of a namespace"),
        (
            "defaults:\n  recovery:\n    agent: {progressPattern: '('}",
            ":3: defaults.recovery.agent.progressPattern: is no regular expression",
        ),
    ],
)
def test_a_mistake_is_named_with_its_line(file, job, text, message):
    file.write_text(text)

    result = command("render", job, "--job-defaults", file)

    assert result.status == 1 and f"{file}{message}" in result.err
