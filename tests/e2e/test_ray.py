"""The RayJob of examples/ray runs real Ray."""

from tests.e2e import environments
from tests.e2e.cluster import run
from tests.e2e.jobs import ROOT, example
from tests.e2e.manager import COMMAND

PLUGIN = f"--plugin={ROOT / 'examples/ray/ray_job.py'}"


async def test_each_group_of_workers_computes_for_the_submitted_job(jobs, manager):
    crd = run(COMMAND, "crds", PLUGIN, "--kind=RayJob")
    jobs.kubectl("apply", "--server-side", "--filename=-", input=crd)
    await jobs.until(lambda: jobs.get("rayjobs.example.com"))
    manager.start(PLUGIN, "--enable-scheme=RayJob")

    job = jobs.apply(example("ray/job.yaml"), environments.RAY)

    url = (await jobs.reaches(job, "Running"))["status"]["dashboardUrl"]
    assert url == f"http://ray-example-head-0.{jobs.namespace}.svc:8265"
    assert url in jobs.kubectl("get", job)
    assert "dashboardUrl" not in (await jobs.reaches(job))["status"]
    log = jobs.logs("ray-example-submitter-0")
    assert url in log, "the submitter reached the dashboard at the address in the status"
    for group in ("small", "large"):
        assert f"the group {group} computed on ray-example-{group}-0\n" in log
    assert f"the sum of squares is {sum(n * n for n in range(100))}\n" in log
    await jobs.until(lambda: len(jobs.get("pods")["items"]) == 1)
