"""The examples really train and compute in the sandbox."""

import re
import shlex

import pytest
import yaml

from tests.support.running import ROOT, run, write

pytestmark = pytest.mark.ci

DASK = ROOT / "examples/dask"


def arguments_in(path):
    """What follows `run` in the command that a file shows."""
    return shlex.split(re.search(r"training.operator run (.*)", path.read_text())[1])


def test_the_demo_names_the_crash_resumes_in_place_and_ends_with_equal_weights():
    assert arguments_in(ROOT / "Makefile") == arguments_in(ROOT / "docs/sandbox.md")
    result = run(*arguments_in(ROOT / "Makefile"), cwd=ROOT)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stderr.endswith("PyTorchJob agent-example Succeeded\n")
    assert re.search(r"OSError: shard 17 .* rank 1 in pod agent-example-worker-0", result.stderr)
    for pod in ("master-0", "worker-0"):
        assert f"[{pod}] training-agent: restarting in place, attempt 1\n" in result.stdout
    assert re.search(r"\[worker-0\] step 401 is done [\d.]+ s after the crash", result.stdout)
    losses = re.findall(r"\[master-0\] step .* loss (.*)", result.stdout)
    assert float(losses[-1]) < float(losses[0]) / 10
    digests = re.findall(r"sha256 (\w+)", result.stdout)
    assert digests == [digests[0]] * 2


def test_dask_computes_on_both_workers_with_either_sort_of_services(tmp_path):
    jobs = {}
    for name, services in (("each", "PerReplica"), ("one", "PerJob")):
        jobs[name] = job = yaml.safe_load((DASK / "job.yaml").read_text())
        job["metadata"]["name"], job["spec"]["runPolicy"]["services"] = name, services
    *flags, _ = arguments_in(DASK / "job.yaml")
    result = run(*flags, write(tmp_path, *jobs.values()), cwd=ROOT)
    assert result.returncode == 0, result.stdout + result.stderr
    for name in jobs:
        assert {
            f"[{name}-driver-0] {name}-worker-0 has 2 threads",
            f"[{name}-driver-0] {name}-worker-1 has 2 threads",
            f"[{name}-driver-0] the sum of squares is {sum(n * n for n in range(100))}",
        } <= set(result.stdout.splitlines())
