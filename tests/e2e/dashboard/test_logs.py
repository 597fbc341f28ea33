"""A job's live log, its whole log and its kept logs."""

import asyncio
import re

import pytest
from playwright.async_api import expect

from tests.support.commands import pytorch
from tests.support.proxy import LateRequest, Status
from tests.support.stored_jobs import attempt, failure
from training_operator.dashboard import feeds
from training_operator.testing.waiting import eventually


def rows(page):
    return page.locator("#logs [role=log] > div")


def ending(*texts):
    return [re.compile(f"{re.escape(text)}$") for text in texts]


async def set_hidden(page, hidden):
    """A headless browser has no tabs to switch."""
    await page.evaluate(
        """value => {
            Object.defineProperty(document, "hidden", { value, configurable: true });
            document.dispatchEvent(new Event("visibilitychange"));
        }""",
        hidden,
    )


@pytest.mark.ci
async def test_the_page_and_the_command_go_on_after_a_refusal_and_a_restart_of_the_api_server(
    pods, control_plane, namespace, start, page
):
    def grant(name, *flags):
        control_plane.kubectl("create", "role", name, "-n", namespace, *flags)
        account = f"--serviceaccount={namespace}:default"
        control_plane.kubectl(
            "create", "rolebinding", name, "-n", namespace, "--role", name, account
        )

    ((_, log),) = await pods.of_new_job()
    log.add("one")
    grant("jobs", "--verb=get,list,watch", "--resource=pytorchjobs,pods,events")
    user = f"--kubeconfig={control_plane.kubeconfig_for(namespace, 'default')}"
    served, followed = await start("dashboard", user), await start("logs", "job", "-f", user)
    await page.goto(await served.url())
    await page.get_by_role("link", name="job", exact=True).click()
    await expect(page.locator("#logs")).to_contain_text("forbidden")
    await followed.says("forbidden")

    grant("logs", "--verb=get", "--resource=pods/log")
    await expect(rows(page)).to_have_text(ending("one"))
    await expect(page.locator("#logs").get_by_text("forbidden")).to_be_hidden()
    await followed.says("] one")

    await asyncio.to_thread(control_plane.restart_api_server)
    log.add("two")
    await expect(rows(page)).to_have_text(ending("one", "two"))
    assert not re.search("output: .*forbidden", await followed.says("] two"))


async def test_a_brief_refusal_is_not_shown(pods, proxy, dashboard, page):
    ((_, log),) = await pods.of_new_job()
    log.add("one")
    await dashboard("job")
    await expect(rows(page)).to_have_count(1)
    proxy.inject(Status(403), times=2, subresource="log")
    proxy.inject(LateRequest(gate := asyncio.Event()), subresource="log")
    proxy.cut_watches(subresource="log")
    await eventually(lambda: len(proxy.log(subresource="log")) == 4, timeout=20)
    async with page.expect_response(re.compile("/logs")) as poll:
        pass
    assert "injected" not in await (await poll.value).text()
    log.add("two")
    gate.set()
    await expect(rows(page)).to_have_text(ending("one", "two"))


@pytest.mark.ci
async def test_lines_outlast_a_hidden_tab_and_only_a_real_gap_is_marked(
    pods, proxy, dashboard, page, monkeypatch
):
    async def print_while_away(*lines):
        monkeypatch.setattr(feeds, "IDLE_SECONDS", 0.5)
        async with page.expect_response(re.compile("/logs")):
            pass
        await set_hidden(page, True)
        await eventually(lambda: not proxy.open_watches(subresource="log"))
        for line in lines:
            log.add(line)
        monkeypatch.undo()
        await set_hidden(page, False)

    ((_, log),) = await pods.of_new_job()
    log.add("first")
    await dashboard("job")
    await expect(rows(page)).to_have_count(1)
    await print_while_away("second")
    await expect(rows(page)).to_have_text(ending("first", "second"))

    await print_while_away(*(f"step {n}" for n in range(300)))
    steps = ending(*(f"step {n}" for n in range(100, 300)))
    gap = re.compile("lines may be missing")
    await expect(rows(page)).to_have_text([*ending("first", "second"), gap, *steps])


async def test_lines_dropped_in_a_burst_are_counted(pods, dashboard, page):
    ((_, log),) = await pods.of_new_job()
    log.add("first")
    await dashboard("job")
    await expect(rows(page)).to_have_count(1)
    await set_hidden(page, True)  # So that no poll falls into the burst.
    for n in range(9000):
        log.add(f"step {n}")
    polled = page.url + "/logs"

    async def has_arrived():
        return "step 8999" in await (await page.request.get(polled)).text()

    await eventually(has_arrived)
    await set_hidden(page, False)
    await expect(rows(page).last).to_contain_text("step 8999")
    await expect(rows(page).nth(0)).to_contain_text("first")
    await expect(rows(page).nth(1)).to_contain_text("5,000 lines skipped")
    await expect(rows(page).nth(2)).to_contain_text("step 5000")


async def test_a_late_page_has_the_lines_in_order_with_their_times_and_restarts(
    pods, kubelet, dashboard, page, screenshots
):
    (_, master), (pod, worker) = await pods.of_new_job(1, restart="OnFailure")
    master.add("a")
    worker.end()
    worker = pods.next_log(pod)
    await kubelet.restart_container(pod)
    for log, text in ((worker, "b"), (master, "c"), (worker, "d")):
        log.add(text)
    await dashboard("job")
    lines = [re.compile(rf"^\d\d:\d\d:\d\d \[.*\] {text}$") for text in "abcd"]
    lines.insert(1, re.compile("worker-0: restarted"))
    await expect(rows(page)).to_have_text(lines)
    await screenshots("late")


async def test_a_new_pod_is_marked_and_each_failure_leads_to_its_own_log(
    pods, kubelet, control_plane, namespace, dashboard, page, start
):
    ((pod, log),) = await pods.of_new_job(restart="ExitCode")
    await dashboard("job")
    for number in range(2):
        log.add(f"crash {number}")
        await expect(rows(page).last).to_contain_text(f"crash {number}")
        log.end()
        await kubelet.fail(pod, 137, "Error")

        async def replacement(old=pod["metadata"]["uid"]):
            return next((p for p in await kubelet.pods() if p["metadata"]["uid"] != old), None)

        pod, log = await pods.start(await eventually(replacement))
    await expect(page.locator("#failure-1")).to_contain_text("crash 1")
    await expect(page.locator("#failures")).not_to_contain_text("kubectl logs")
    await expect(rows(page)).to_have_text(ending("crash 0", "restarted in a new pod", "crash 1"))
    _, *words = (await page.locator("#failure-0 code").text_content()).split()
    command = await start(*words, f"--kubeconfig={control_plane.kubeconfig}")
    await command.says("crash 0")


@pytest.mark.ci
async def test_the_whole_log_can_be_searched_and_downloaded(
    pods, kubelet, dashboard, page, screenshots
):
    ((pod, log),) = await pods.of_new_job(restart="OnFailure")
    log.add("before the <b>restart</b>")
    log.end()
    log = pods.next_log(pod)
    await kubelet.restart_container(pod)
    printed = [*(f"step {n}" for n in range(1000)), "x" * 4990 + "the end &#"]
    for line in printed:
        log.add(line)
    await dashboard("job")
    await expect(rows(page).last).to_contain_text("1,000 more characters")
    async with page.expect_download() as download:
        await rows(page).last.get_by_role("link").click()
    saved = (await (await download.value).path()).read_text().splitlines()
    assert [line.partition("] ")[2] for line in saved] == ["before the <b>restart</b>", *printed]

    search = page.get_by_label("Search the whole log")
    for words, found in (("<B>", "before the <b>restart</b>"), ("end &#", printed[-1])):
        await search.fill(words)
        await search.press("Enter")
        await expect(page.locator("#logs .matches div")).to_have_text(ending(found))
    await screenshots("search")
    await search.fill("")
    await expect(rows(page).last).to_be_visible()


async def test_an_unknown_replica_is_named(pods, dashboard, page):
    await pods.of_new_job(1)
    await dashboard("job", "?replica=worker-7")
    await expect(page.locator("#logs")).to_contain_text(
        "no pod is replica worker-7; there are master-0, worker-0"
    )


async def test_a_log_that_is_being_kept_is_loading(pods, kubelet, proxy, dashboard, page):
    ((pod, log),) = await pods.of_new_job()
    log.add("last words")
    await dashboard("job")
    slow = proxy.inject(Status(404), times=None, resource="secrets", verb="get")
    await kubelet.fail(pod)
    await eventually(lambda: proxy.log(resource="secrets", verb="get"))
    await expect(page.locator("#failure-0")).to_be_visible()
    assert "Loading" in await page.locator("#failure-0").text_content()
    proxy.rules.remove(slow)
    await expect(page.locator("#failure-0 .log")).to_have_text("last words")


async def test_a_kept_log_is_absent_only_once_the_cluster_has_said_so(
    submit, proxy, dashboard, page
):
    await submit(pytorch(), attempts=[attempt(0, 0, 5, failure=failure(5))])
    refusal = proxy.inject(Status(401), times=None, resource="secrets")
    await dashboard("job")
    await expect(page.locator("#failure-0")).to_contain_text("rejected the credentials")
    await expect(page.locator("#failure-0")).not_to_contain_text("No log was kept")
    proxy.rules.remove(refusal)
    await expect(page.locator("#failure-0")).to_contain_text("No log was kept")
