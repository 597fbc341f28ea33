"""The manual's examples of plugins work."""

import ast
import re
import runpy
import sys

import pytest

from tests.support.commands import command
from tests.support.running import ROOT
from training_operator import ConfigError, Settings
from training_operator.operator import job_kinds
from training_operator.plugins.loading import load_plugins
from training_operator.testing import SampleJob

PAGES = "".join((ROOT / f"docs/{name}.md").read_text() for name in ("plugins", "python"))


@pytest.fixture
def files(tmp_path, monkeypatch):
    for name, text in re.findall(r"```\w+\n# (\S+)\n(.*?)```", PAGES, re.DOTALL):
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    sys.modules.pop("rl_job", None)


def test_the_tests_on_the_page_pass(files):
    tests = [each for name, each in runpy.run_path("test_rl.py").items() if name[:5] == "test_"]
    assert [each() for each in tests] == [None, None]


def test_render_gives_a_plugin_its_options(files):
    def render(option):
        return command("render", "--plugin=rl_job.py", f"--plugin-option={option}", "rl.yaml")

    assert "https://rl-go-0:8000" in render("RLJob.scheme=https").out
    assert render("RLJob.sheme=https").err.startswith("error: plugin RLJob: there is no option")


def test_an_embedded_operator_says_how_to_add_a_kind():
    with pytest.raises(ConfigError, match=r"plugins=.*only the command line reads entry points"):
        job_kinds(Settings(kinds=["RLJob"]))


def test_the_policy_renders(files):
    output = command("render", "--plugin=ring_policy.py", "ring.yaml").out
    assert "value: demo-node-0-0.demo:9000,demo-node-0-1.demo:9000" in output
    assert "no --plugin has the ML policy ring" in command("render", "ring.yaml").err


def test_a_sample_job_has_the_errors_pods_and_childrens_statuses_of_a_real_one(files):
    rl, cached = load_plugins(["rl_job.py", "cached_job.py"])[-2:]
    invalid = SampleJob(rl, files / "rl.yaml", targetRewad=1)
    assert [error.path for error in invalid.errors] == ["spec.targetRewad"]
    with pytest.raises(ValueError, match="the sample is invalid"):
        invalid.progress()
    sample = SampleJob(rl, "rl.yaml")
    with pytest.raises(ValueError, match=r"job.roles\('Rollout'\)"):
        sample.progress(ready=["Rollout"])
    assert sample.pod("go")["spec"]["containers"][0]["env"] == [{"name": "PORT", "value": "8000"}]
    with pytest.raises(ValueError, match="no replica 1 of go"):
        sample.progress(ready=[("go", 1)])

    manifest = {"apiVersion": "example.com/v1", "kind": "CachedJob", "metadata": {"name": "j"}}
    workers = {"Worker": {"template": sample.job.spec.replica_specs["go"].template}}
    sample = SampleJob(cached, manifest, replicaSpecs=workers)
    statuses = {(cached.owns[0].resource, "j-cache"): {"availableReplicas": 1}}
    assert cached().may_start(sample.job, "Worker", sample.progress(child_statuses=statuses))
    assert not cached().may_start(sample.job, "Worker", sample.progress())


def test_the_ray_kind_is_short_and_uses_only_the_public_names():
    source = (ROOT / "examples/ray/ray_job.py").read_text()
    modules = [n.module for n in ast.walk(ast.parse(source)) if isinstance(n, ast.ImportFrom)]
    assert modules == ["typing", "training_operator"]
    assert len(source.splitlines()) < 100
