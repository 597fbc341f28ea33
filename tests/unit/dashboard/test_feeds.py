import asyncio

import pytest

from tests.support.stored_jobs import stored
from training_operator.client.log_lines import LogLine
from training_operator.dashboard.feeds import IDLE_SECONDS, MAX_FEEDS, Feed, Feeds
from training_operator.dashboard.log_feed import MAX_LINE_LENGTH, MAX_LINES, LogFeed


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


def test_a_page_gets_each_line_once_or_all_that_there_is():
    def read(name, after):
        return [(line["number"], line["text"]) for line in feed.answer(name, str(after))["lines"]]

    feed = LogFeed(None, stored().job, [])
    feed.add(LogLine("pod", "", "one"))
    name = feed.answer("", "")["feed"]
    assert read(name, 1) == []
    feed.add(LogLine("pod", "", "x" * 10**5))
    assert read(name, 1) == [(2, "x" * MAX_LINE_LENGTH)]
    for foreign in (("", ""), ("other", 1), (name, -1), (name, "9" * 5000)):
        assert len(read(*foreign)) == 2
    for n in range(MAX_LINES):
        feed.add(LogLine("pod", "", str(n)))
    assert read(name, 1) == [(n + 3, str(n)) for n in range(MAX_LINES)]
