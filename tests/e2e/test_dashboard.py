"""The dashboard in Chromium, against a real kubelet."""

from playwright.async_api import expect

from tests.support.commands import pytorch

SCRIPT = """
echo "attempt $TRAINING_ATTEMPT"
until [ -e /dev/shm/crash ]; do sleep 0.2; done
echo "ValueError: <b>bad batch</b>"; exit 1
"""


async def test_logs_follow_a_crash_whose_output_is_kept(jobs, start, page, screenshots):
    job = pytorch(restart="OnFailure", recovery={"restartScope": "Job"})
    roles = job["spec"]["pytorchReplicaSpecs"]
    del roles["Worker"]
    container = roles["Master"]["template"]["spec"]["containers"][0]
    container |= {"image": jobs.cluster.busybox, "command": ["sh", "-c", SCRIPT]}
    jobs.apply([job])
    command = await start(
        "dashboard", "--kubeconfig", jobs.cluster.kubeconfig, "-n", jobs.namespace
    )
    await page.goto(await command.url())
    await page.locator("#jobs .name a").click()
    lines = page.locator("#logs .line")
    await expect(lines).to_contain_text(["[master-0] attempt 0"])

    jobs.kubectl("exec", "job-master-0", "--", "touch", "/dev/shm/crash", check=False)
    printed = ("attempt 0", "ValueError: <b>bad batch</b>", "attempt 1")
    await expect(lines).to_contain_text([f"[master-0] {line}" for line in printed])
    await expect(page.locator("#failure-0 .log")).to_contain_text(printed[1])
    await expect(page.locator(".grid .running.suspect")).to_have_count(1)
    await screenshots("crash")
