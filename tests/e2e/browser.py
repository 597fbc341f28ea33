"""A real browser, and the command that serves it. Screenshots go to each test's `tmp_path`."""

import asyncio
import contextlib
import os
import shutil
import signal
import sys

import pytest
from playwright.async_api import async_playwright, expect

from tests.e2e.node import install_debian_packages

PATIENCE_MILLISECONDS = 120_000


@pytest.fixture
async def page():
    """A page whose script errors fail the test, as does anything that its policy blocks."""
    if os.geteuid() == 0:
        install_debian_packages("chromium")
    chromium = shutil.which("chromium") or pytest.fail("install chromium, and put it on PATH")
    expect.set_options(timeout=PATIENCE_MILLISECONDS)
    errors = []
    async with async_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
        browser = await playwright.chromium.launch(executable_path=chromium, args=flags)
        page = await browser.new_page(viewport={"width": 1240, "height": 800})
        page.set_default_timeout(PATIENCE_MILLISECONDS)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda said: "Security Policy" in said.text and errors.append(said.text))
        yield page
        await browser.close()
    assert errors == []


@pytest.fixture
def screenshots(page, tmp_path):
    """Saves the page in light, dark and narrow, in none of which it may scroll sideways."""

    async def take(name):
        for look, width in (("dark", 1240), ("narrow", 390), ("light", 1240)):
            await page.emulate_media(color_scheme="dark" if look == "dark" else "light")
            await page.set_viewport_size({"width": width, "height": 800})
            await page.screenshot(path=tmp_path / f"{name}-{look}.png", full_page=True)
            assert await page.evaluate("document.documentElement.scrollWidth") <= width

    return take


class Command:
    def __init__(self, process):
        self._process = process
        self.rest = ""
        """What it printed last, once it has been interrupted."""

    async def says(self, words):
        """What it prints next, up to the end of the line that has these words."""
        said = ""
        async with asyncio.timeout(PATIENCE_MILLISECONDS / 1000):
            async for line in self._process.stdout:
                said += line.decode()
                if words in line.decode():
                    return said
        pytest.fail(said)

    async def url(self):
        """The address in the next line that has one."""
        start = "http://127.0.0.1:"
        return start + (await self.says(start)).rpartition(start)[2].split()[0]

    async def output(self):
        """All that it has yet to print."""
        return (await self._process.stdout.read()).decode()

    async def interrupt(self):
        """Presses Ctrl-C, and returns the exit status."""
        with contextlib.suppress(ProcessLookupError):
            self._process.send_signal(signal.SIGINT)
        self.rest += (await self._process.communicate())[0].decode()
        return self._process.returncode


@pytest.fixture
async def start():
    """Starts `training-operator` with these arguments."""
    async with contextlib.AsyncExitStack() as stack:

        async def start(*args):
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-m", "training_operator", *map(str, args)),
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.STDOUT,
                # A shell's background job starts with SIGINT ignored, and so would the command.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
            command = Command(process)
            stack.push_async_callback(command.interrupt)
            return command

        yield start
