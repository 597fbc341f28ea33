"""What a job's page says of its spec, its pods and its reports."""

import json

import pytest
from playwright.async_api import expect

from tests.support.commands import pytorch
from tests.support.stored_jobs import stamp
from training_operator.client.job import DIRECTORY
from training_operator.kube.objects import LAST_APPLIED
from training_operator.kube.resources import EVENTS
from training_operator.testing.waiting import eventually


@pytest.mark.ci
async def test_the_command_image_files_ranks_and_pods_events_are_shown_and_no_token(
    pods, client, namespace, submit, kubelet, dashboard, page, screenshots
):
    job = pytorch(2)
    job["spec"]["nprocPerNode"] = "4"
    for role in job["spec"]["pytorchReplicaSpecs"].values():
        role["template"]["spec"]["containers"][0] |= {
            "command": ["torchrun", "train.py", "--tag=<b>x</b>"],
            "env": [{"name": "HF_TOKEN", "value": "hf_private"}],
        }
    job["metadata"]["annotations"] = {LAST_APPLIED: json.dumps(job), DIRECTORY: "data:jobs/job"}
    await submit(job)
    for pod in await kubelet.pods("job", count=3):
        await pods.start(pod)
    for name in ("job-worker-0", "job-worker-1", "job-worker-of-another"):
        about = {"kind": "Pod", "namespace": namespace, "name": name}
        event = {"type": "Warning", "reason": "Unhealthy", "message": f"{name} failed its probe"}
        meta = {"generateName": "event-", "namespace": namespace}
        await client.create(EVENTS, {"metadata": meta, "involvedObject": about, **event})

    await dashboard("job")
    await expect(page.locator("#spec dd")).to_contain_text(
        ["torchrun train.py '--tag=<b>x</b>'", "example.org/train", "jobs/job on claim data"]
    )
    await page.get_by_text("YAML").click()
    await expect(page.locator("#yaml pre")).to_contain_text("name: HF_TOKEN")
    await expect(page.locator("#ranks tbody tr").last.locator("td")).to_have_text(
        ["worker-1", "2", "8\N{EN DASH}11", "job-worker-1", "sandbox", "Running", "0"]
    )
    await expect(page.locator("#events tr", has_text="Unhealthy")).to_contain_text(
        ["pod job-worker-1 and 1 more"]
    )
    assert "hf_private" not in await page.content()
    await screenshots("spec")


async def test_metrics_are_rounded(submit, dashboard, page):
    values = {"loss": "0.123456789", "lr": "2.9999999e-05", "step": "1234567", "stage": "warm"}
    metrics = [{"name": name, "value": value} for name, value in values.items()]
    await submit(pytorch(), trainerStatus={"lastUpdatedTime": stamp(1), "metrics": metrics})
    await dashboard("job")
    await expect(page.locator("#metrics b")).to_have_text(["0.1235", "3e-05", "1234567", "warm"])


async def test_a_cancelled_job_shows_what_was_kept_of_its_pods(
    pods, control_plane, namespace, kubelet, start, dashboard, page
):
    ((pod, log),) = await pods.of_new_job()
    log.add("saved the checkpoint")
    command = await start(
        "cancel", "job", f"--kubeconfig={control_plane.kubeconfig}", "-n", namespace
    )

    async def is_stopping():
        return "deletionTimestamp" in (await kubelet.pods(count=1))[0]["metadata"]

    await eventually(is_stopping)
    await kubelet.finish_termination(pod)
    await command.says("job")
    await dashboard("job")
    await expect(page.locator("h1 .badge.cancelled")).to_have_text("Cancelled")
    await expect(page.locator("#logs .line")).to_have_text(["[master-0] saved the checkpoint"])
    await expect(page.locator("main .failed")).to_have_count(0)
