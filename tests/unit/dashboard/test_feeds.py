import asyncio

import pytest

from tests.support.stored_jobs import stored
from training_operator.client.logs import LogLine
from training_operator.dashboard.feeds import (
    IDLE_SECONDS,
    MAX_FEEDS,
    MAX_LINE_LENGTH,
    MAX_LINES,
    Feed,
    Feeds,
    LogFeed,
)


class Probe(Feed):
    running = False

    async def run(self):
        self.running = True
        try:
            await asyncio.Event().wait()
        finally:
            self.running = False


@pytest.mark.looptime
async def test_a_feed_runs_while_it_is_asked_for_and_the_stalest_makes_way():
    feeds = Feeds()
    used, idle = feeds.keep_open("used", Probe), feeds.keep_open("idle", Probe)
    for _ in range(2):
        await asyncio.sleep(IDLE_SECONDS - 1)
        assert feeds.keep_open("used", Probe) is used
    assert (used.running, idle.running) == (True, False)

    others = [feeds.keep_open(n, Probe) for n in range(MAX_FEEDS)]
    await asyncio.sleep(1)
    assert not used.running and all(each.running for each in others)
    await feeds.close()
    assert not any(each.running for each in others)


def read(feed, cursor=""):
    lines, continued = feed.after(cursor)
    return [line.text for line in lines], continued


def test_a_reader_gets_each_line_once_or_is_told_to_start_again():
    feed = LogFeed(None, stored().job, [])
    feed.add(LogLine("pod", "", "one"))
    cursor = feed.cursor
    assert read(feed, cursor) == ([], True)
    feed.add(LogLine("pod", "", "x" * 10**5))
    assert read(feed, cursor) == (["x" * MAX_LINE_LENGTH + "…"], True)
    for foreign in ("", "other-1", f"{cursor}0", cursor + "9" * 5000):
        assert read(feed, foreign)[1] is False
    for n in range(MAX_LINES):
        feed.add(LogLine("pod", "", str(n)))
    assert read(feed, cursor) == ([str(n) for n in range(MAX_LINES)], False)
