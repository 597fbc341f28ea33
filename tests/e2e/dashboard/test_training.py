"""A real PyTorch job in the sandbox, as `run` and the dashboard show it.

`make picture` keeps the screenshot as docs/dashboard.png.
"""

import json
import re
import shutil
from pathlib import Path

import pytest
from playwright.async_api import expect

SCRIPT = Path(__file__).parents[1] / "programs/eventful.py"


async def test_a_crash_redone_steps_and_a_slow_rank_are_shown(
    start, page, screenshots, tmp_path, monkeypatch
):
    (project := tmp_path / "project").mkdir()
    shutil.copy(SCRIPT, project / "train.py")
    monkeypatch.chdir(project)
    flags = "--dashboard --conda pytorch-cpu=2.14 --nodes 2 --name classifier"
    run = await start("run", *flags.split(), "train.py")
    said = await run.says("export KUBECONFIG=")
    kubeconfig, url = said.rpartition("=")[2].strip(), await run.url()
    for words in ("step 100 ", "shard 17 is unreadable", "step 300 ", "SlowRank: rank 1 "):
        said += await run.says(words)
    said += await run.says("Every rank waits for this one")
    assert "NotResuming" not in said

    await page.goto(url)
    await expect(page.locator("#jobs .why")).to_contain_text("SlowRank")
    await screenshots("list")
    await page.get_by_role("link", name="classifier").click()
    await expect(page.locator("#SlowRank")).to_contain_text(re.compile(r"rank 1 .* in loading"))
    await expect(page.locator("#timeline rect.redone")).to_have_count(1)
    await expect(page.locator("#timeline")).to_contain_text("steps 151-")
    await expect(page.locator(".plot > span:first-child")).to_have_text(
        ["step time", "loss", "accuracy"]
    )
    await expect(page.locator(".plot .restart")).to_have_count(3)
    await screenshots("job")
    timeline = await page.locator("#timeline").bounding_box()
    top = {"x": 0, "y": 0, "width": 1240, "height": timeline["y"] + timeline["height"] + 14}
    await page.screenshot(path=tmp_path / "dashboard.png", clip=top, full_page=True)

    (project / "enough").touch()
    said += await run.says("the steps that were kept took")
    kept = float(re.search(r"kept took ([\d.]+) s", said)[1])
    await expect(page.locator("h1 .badge")).to_have_text("Complete")
    await screenshots("ended")
    status = await start("status", "--kubeconfig", kubeconfig, "classifier")
    text = await status.says("ATTEMPT")
    assert re.search(r"Step: +\d+, \d+ ms each, the last", text) and "at most" not in text
    status = await start("status", "--kubeconfig", kubeconfig, "classifier", "-o", "json")
    job = json.loads(await status.output())
    assert [each["name"] for each in job["series"]] == ["secondsPerStep", "loss", "accuracy"]
    total = sum(job["timeSpent"].values()) - job["timeSpent"]["queued"]
    assert job["goodput"] == pytest.approx(kept / total, abs=0.02)
