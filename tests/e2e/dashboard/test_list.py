"""The list of jobs."""

import asyncio
import re

import pytest
from playwright.async_api import expect

from tests.support.commands import pytorch, train_job
from tests.support.proxy import LateRequest
from tests.support.stored_jobs import KIND, attempt, failure, stamp
from training_operator.kube.resources import NAMESPACES, Resource
from training_operator.testing.waiting import eventually

QUOTAS = Resource("", "v1", "ResourceQuota", "resourcequotas")


def names(page):
    return page.locator("#jobs .name a")


def row(page, name):
    return page.locator("#jobs tr", has=page.get_by_role("link", name=name, exact=True))


def state(name):
    condition = {"type": name, "status": "True", "lastTransitionTime": stamp(9)}
    return {"conditions": [condition | {"reason": name, "message": name}]}


def labelled(name, **labels):
    job = pytorch(name=name)
    job["metadata"]["labels"] = labels
    return job


@pytest.mark.ci
async def test_a_namespace_that_was_chosen_by_keyboard_stays(client, submit, dashboard, page):
    async def job_in(namespace):
        await client.create(NAMESPACES, {"metadata": {"name": namespace}})
        job = pytorch(name=f"in-{namespace}")
        job["metadata"]["namespace"] = namespace
        await submit(job)

    await job_in("video")
    await job_in("vision")
    await dashboard(scope="")
    box = page.get_by_label("Namespace")
    for key, namespace in (("End", "vision"), ("ArrowUp", "video")):
        await box.press(key)
        await expect(names(page)).to_have_text([f"in-{namespace}"])
    await job_in("audio")
    await expect(box).to_contain_text("audio")
    assert await box.input_value() == "video"


async def test_the_focus_stays_when_a_row_above_it_moves_or_goes(
    client, namespace, submit, dashboard, page
):
    for name in "cba":  # The newest comes first, and of equals the first by name.
        await submit(pytorch(name=name), lastFailure=failure(1, f"node-{name}"))
    await dashboard()
    await (focused := page.get_by_role("link", name="b", exact=True)).focus()
    ended = {"status": state("Succeeded")}
    await client.patch(KIND.resource, namespace, "a", ended, subresource="status")
    await expect(names(page)).to_have_text(["b", "c", "a"])
    await expect(focused).to_be_focused()

    await (focused := page.get_by_role("link", name="node-b")).focus()
    await client.delete(KIND.resource, namespace, "a")
    await expect(page.locator("#nodes a")).to_have_text(["node-b", "node-c"])
    await expect(focused).to_be_focused()


async def test_a_silent_connection_and_its_return_are_noticed_within_15_seconds(
    submit, proxy, dashboard, page
):
    await submit(pytorch(name="before"))
    await dashboard()
    await eventually(lambda: proxy.open_watches())
    silence = proxy.inject(LateRequest(asyncio.Event()), times=None)
    proxy.silence_watches()
    notice = page.get_by_text("Disconnected from the cluster")
    await expect(notice).to_be_visible(timeout=15_000)
    await submit(pytorch(name="during"))
    proxy.rules.remove(silence)
    await expect(notice.or_(names(page))).to_have_text(["during", "before"], timeout=15_000)


async def test_names_are_readable_at_every_width(submit, dashboard, page):
    name = "llama-3-70b-instruct-lora-r64"
    await submit(
        pytorch(200, name),
        waiting={"reason": "CreateContainerConfigError", "message": "a long reason " * 20},
        trainerStatus={"lastUpdatedTime": stamp(1), "progressPercentage": 42},
        timeSpent={"running": 999_999, "accelerators": 1608},
        attempts=[attempt(0, 0)],
        **state("Restarting"),
    )
    await dashboard()
    for width in (320, 400, 600, 861, 921, 960, 1100, 1400):
        await page.set_viewport_size({"width": width, "height": 800})
        assert (await page.locator("#jobs .name").bounding_box())["width"] >= 130, width
        assert await page.evaluate("document.documentElement.scrollWidth") <= width


async def test_a_job_that_waits_has_its_whole_reason_and_its_remedy(
    operator, client, namespace, submit, dashboard, page, screenshots
):
    hard = {"hard": {"pods": "0"}}
    quota = {"metadata": {"name": "the-team-" + "x" * 40, "namespace": namespace}, "spec": hard}
    await client.create(QUOTAS, quota)
    queued = pytorch(name="queued", suspend=True)
    queued["metadata"]["labels"] = {"kueue.x-k8s.io/queue-name": "research"}
    for job in (pytorch(name="over"), pytorch(name="paused", suspend=True), queued):
        await submit(job)
    await dashboard()
    await page.set_viewport_size({"width": 960, "height": 800})
    for name, reason, remedy in (
        ("over", "limited: pods=0", "Raise the quota"),
        ("paused", "suspend is set", "training-operator resume"),
        ("queued", "queue research", "Kueue"),
    ):
        await expect(cause := row(page, name).get_by_text(reason)).to_be_visible()
        assert await cause.evaluate("each => each.scrollWidth <= each.clientWidth")
        await expect(row(page, name).get_by_text(remedy)).to_be_visible()
    await screenshots("waiting")


async def test_a_job_that_never_ran_has_no_duration(submit, dashboard, page):
    for name, spent in (("ran", {"running": 5}), ("unplaced", {"starting": 1})):
        spent |= {"phase": "queued", "since": stamp(6)}
        await submit(pytorch(name=name), attempts=[attempt(0, 0)], timeSpent=spent)
    await dashboard()
    await expect(row(page, "ran").locator("[data-label=Duration]")).to_contain_text("h")
    await expect(row(page, "unplaced").locator("[data-label=Duration]")).to_have_text("\N{EN DASH}")


async def test_a_job_that_is_being_deleted_or_was_cancelled_says_so(
    client, namespace, submit, dashboard, page
):
    job = pytorch(name="leaving")
    job["metadata"]["finalizers"] = ["example.org/hold"]
    await submit(job, **state("Running"))
    await client.delete(KIND.resource, namespace, "leaving")
    await submit(pytorch(name="stopped"), failureCause="Cancelled", **state("Failed"))
    await dashboard()
    await expect(page.locator("#jobs .badge")).to_have_text(["Terminating", "Cancelled"])
    await expect(page.locator(".tabs")).to_contain_text("Failed 0")
    await expect(page.locator("#jobs .failed")).to_have_count(0)


async def test_a_nodes_count_is_what_its_filter_finds(submit, dashboard, page):
    for name, reason in (("broken", "Evicted"), ("preempted", "PreemptionByScheduler")):
        failed = failure(1, "gpu-1", reason)
        await submit(pytorch(name=name), attempts=[attempt(0, 0, 1, failure=failed)])
    await dashboard()
    await expect(page.locator("#nodes [data-label=Jobs]")).to_have_text(["1"])
    await page.get_by_role("link", name="gpu-1").click()
    await expect(page.get_by_text("Show all nodes")).to_be_visible()
    await expect(names(page)).to_have_text(["broken"])


async def test_the_search_finds_labels_and_every_kinds_success(
    control_plane, namespace, submit, start, page
):
    await submit(train_job(name="complete"), **state("Complete"))
    await submit(labelled("low", lr="0.1", sweep="warmup"))
    await submit(labelled("high", lr="0.15", sweep="warmup"))
    command = await start("dashboard", f"--kubeconfig={control_plane.kubeconfig}", "-n", namespace)
    await page.goto(await command.url())
    for words, found in (
        ("succeeded", ["complete"]),
        ("warmup", ["high", "low"]),
        ("lr=0.1", ["low"]),
    ):
        await page.locator("#search").fill(words)
        await expect(names(page)).to_have_text(found)


async def test_the_breadcrumb_keeps_the_filters(submit, dashboard, page):
    for name in ("bert", "llama"):
        await submit(pytorch(name=name))
    await dashboard(query="?q=bert&state=waiting")
    await names(page).click()
    await page.locator("#logs [name=replica]").fill("worker")
    await page.keyboard.press("Enter")
    await page.wait_for_url(re.compile("replica=worker"))
    await page.reload()
    await page.get_by_role("link", name="Jobs", exact=True).click()
    await expect(page).to_have_url(re.compile(r"/\?q=bert&state=waiting$"))


async def test_a_click_on_a_column_sorts_and_the_address_keeps_that(submit, dashboard, page):
    for name, restarts in (("run-1", 2), ("run-10", 0), ("run-2", 11)):
        await submit(pytorch(name=name), restarts=restarts)
    await dashboard()
    for column, order in (
        ("Job", ["run-1", "run-2", "run-10"]),
        ("Restarts", ["run-2", "run-1", "run-10"]),
        ("Restarts", ["run-10", "run-1", "run-2"]),
    ):
        await page.get_by_role("button", name=column).click()
        await expect(page.locator("[aria-sort]")).to_have_text(column)
        await expect(names(page)).to_have_text(order)
    await page.locator("#search").fill("run-1")
    await expect(page).to_have_url(re.compile("q=run-1"))
    await page.reload()
    await expect(names(page)).to_have_text(["run-10", "run-1"])
