"""The `dashboard` command, from its start to its end."""

import asyncio
import re

import yaml
from playwright.async_api import expect

from tests.support.commands import pytorch
from tests.support.proxy import FaultProxy, Status
from tests.support.stored_jobs import KIND, pod
from training_operator.history.kept_logs import log_key, logs_name
from training_operator.kube.resources import PODS, SECRETS
from training_operator.testing.waiting import eventually

MARKUP = "<img src=x onerror=alert(1)>"


async def test_a_job_is_found_and_followed_through_a_failure_by_keyboard(
    operator, control_plane, client, namespace, kubelet, submit, start, page, screenshots
):
    command = await start("dashboard", f"--kubeconfig={control_plane.kubeconfig}", "-n", namespace)
    await page.goto(await command.url())
    await expect(page.get_by_text(f"No jobs in namespace {namespace}")).to_be_visible()
    await screenshots("empty")

    await submit(pytorch(name="other", suspend=True))
    job = await submit(pytorch(2, "llama", "ExitCode", backoffLimit=3))
    pods = await kubelet.pods("llama", count=3)
    for each in pods:
        await kubelet.run(each)
    await expect(page.locator("#jobs .badge")).to_have_count(2)
    await expect(page.locator("#jobs tr", has_text="llama")).to_contain_text("Running")

    await page.keyboard.press("/")
    await page.keyboard.type("llam")
    await expect(page.locator("#jobs .name a")).to_have_text(["llama"])
    await expect(page.locator("#search")).to_be_focused()
    await page.keyboard.press("ArrowDown")
    await page.keyboard.press("Enter")
    await expect(page.locator(".grid .running")).to_have_count(3)

    kept = {"name": logs_name("llama", job["metadata"]["uid"]), "namespace": namespace}
    log = f"Traceback (most recent call last):\n{MARKUP}"
    await client.create(SECRETS, {"metadata": kept, "stringData": {log_key(0): log}})
    await page.locator(".grid a", has_text="0").last.focus()
    await kubelet.fail(pods[2], 137, "OOMKilled", MARKUP)
    await expect(page.locator("#failure-0 summary")).to_contain_text("OOMKilled (exit code 137)")
    await expect(page.locator("#failure-0 .log")).to_have_text(log)
    await expect(page.locator("#failure-0")).to_contain_text("memory")
    await expect(page.locator(".grid .suspect")).to_have_attribute("title", re.compile("^worker-1"))
    await expect(page.locator("#timeline")).to_contain_text("Attempt 1")
    await expect(page.locator("#events")).to_contain_text("OOMKilled")
    await expect(page.locator("main img")).to_have_count(0)

    # The focus has outlasted those updates.
    await page.keyboard.press("ArrowRight")
    await page.keyboard.press("Enter")
    await expect(page.locator("#logs [name=replica]")).to_have_value("worker-1")
    await screenshots("job")

    await client.delete(KIND.resource, namespace, "llama")
    await expect(page.get_by_text("There is no job llama")).to_be_visible()
    assert await command.interrupt() == 0
    await expect(page.get_by_text("Disconnected from the dashboard")).to_be_visible()
    await screenshots("stopped")


async def test_a_user_without_rights_is_told_so_on_the_page_and_not_again_and_again(
    crds, control_plane, namespace, start, page, screenshots
):
    user = control_plane.kubeconfig_for(namespace, "default")
    async with FaultProxy(control_plane, user) as proxy:
        command = await start("dashboard", "--kubeconfig", proxy.kubeconfig)
        await page.goto(await command.url())
        await expect(page.get_by_text("No jobs that you can see")).to_be_visible()
        await page.get_by_text("Forbidden:").first.click()
        await expect(page.get_by_text('cannot list resource "pytorchjobs"')).to_be_visible()
        await screenshots("forbidden")
        await eventually(lambda: len(proxy.log(resource="pytorchjobs")) > 2)
        assert await command.interrupt() == 0
        assert "cannot watch" not in command.rest


async def test_an_outage_is_shown_over_the_last_known_jobs_until_it_ends(
    control_plane, namespace, submit, start, page, screenshots
):
    await submit(pytorch(name="before"))
    async with FaultProxy(control_plane) as proxy:
        command = await start("dashboard", "--kubeconfig", proxy.kubeconfig, "-n", namespace)
        await page.goto(await command.url())
        await expect(page.locator("#jobs .name a")).to_have_text(["before"])
        outage = proxy.inject(Status(503), times=None)
        proxy.cut_watches()
        await expect(page.get_by_text("Disconnected from the cluster")).to_be_visible()
        await expect(page.locator("#jobs .name a")).to_have_text(["before"])
        await screenshots("disconnected")
        await submit(pytorch(name="during"))
        proxy.rules.remove(outage)
        await expect(page.locator("#jobs .name a")).to_have_count(2)
        await expect(page.get_by_text("Disconnected from the cluster")).to_be_hidden()
        assert {request.method for request in proxy.log()} == {"GET"}
        await command.interrupt()


async def test_two_thousand_jobs_are_paged_and_two_thousand_replicas_are_all_shown(
    control_plane, client, namespace, submit, start, page, screenshots
):
    owner = KIND.resource.kind, (await submit(pytorch(2000)))["metadata"]["uid"]

    async def add(index):
        await submit(pytorch(name=f"sweep-{index}"))
        worker = pod(index, owner=owner)
        worker["metadata"]["namespace"] = namespace
        worker["metadata"]["ownerReferences"][0] |= {"apiVersion": "kubeflow.org/v1", "name": "job"}
        worker["spec"]["containers"][0]["image"] = "example.org/train"
        await client.create(PODS, worker)

    for first in range(0, 2000, 20):
        await asyncio.gather(*map(add, range(first, first + 20)))
    command = await start("dashboard", f"--kubeconfig={control_plane.kubeconfig}", "-n", namespace)
    await page.goto(url := await command.url())
    await expect(page.locator("#pages")).to_contain_text("Page 1 of 21")
    await expect(page.locator("#jobs .name a")).to_have_count(100)
    await page.locator("#search").fill("sweep-1999")
    await expect(page.locator("#jobs .name a")).to_have_text(["sweep-1999"])
    await page.goto(f"{url}jobs/{namespace}/{KIND.resource.name}/job")
    await expect(page.locator(".grid a")).to_have_count(2000)
    await expect(page.locator("#logs [name=replica]")).to_have_value("0")
    await screenshots("large")


async def test_run_shows_the_sandboxs_logs_and_stays_until_it_is_interrupted(
    start, page, screenshots, tmp_path
):
    gate = tmp_path / "gate"
    script = f"echo '{MARKUP}'; until [ -e {gate} ]; do sleep 0.1; done; echo last words; exit 3"
    job = pytorch(name="local")
    roles = job["spec"]["pytorchReplicaSpecs"]
    del roles["Worker"]
    roles["Master"]["template"]["spec"]["containers"][0]["command"] = ["sh", "-c", script]
    (manifest := tmp_path / "job.yaml").write_text(yaml.safe_dump(job))
    command = await start("run", "--dashboard", manifest)
    await page.goto(url := await command.url())
    await page.get_by_role("link", name="local").click()
    lines = page.locator("#logs .line")
    await expect(lines).to_contain_text([f"[master-0] {MARKUP}"])
    gate.touch()
    await expect(lines).to_contain_text([f"[master-0] {MARKUP}", "[master-0] last words"])
    assert await command.url() == url
    await expect(page.locator("h1 .badge")).to_have_text("Failed")
    await expect(page.locator("#failure-0 .log")).to_have_text(f"{MARKUP}\nlast words")
    await screenshots("sandbox")
    assert await command.interrupt() == 1
