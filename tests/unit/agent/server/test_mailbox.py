"""The reports and open requests of one job's agents."""

import asyncio

import pytest

from training_operator.agent.inbox import AgentFailure, AgentReport, Directive, Directives
from training_operator.agent.server.mailbox import MAX_REPORTS, Mailbox, TooManyReports

RUN, STOP = Directive("Run"), Directive("Stop", 1)


def test_only_news_wakes_the_job():
    mailbox = Mailbox()
    assert mailbox.receive("a", AgentReport(0, "Running"))
    assert not mailbox.receive("a", AgentReport(0, "Running", silent_seconds=5))
    assert mailbox.receive("a", AgentReport(0, "Running", failure=AgentFailure("Echo")))
    assert not mailbox.receive("a", AgentReport(0, "Running", failure=AgentFailure("Echo")))
    assert mailbox.receive("a", AgentReport(0, "Running", failure=AgentFailure("Cause")))


def test_the_first_progress_wakes_the_job_as_it_changes_the_time_out():
    mailbox = Mailbox()
    mailbox.receive("a", AgentReport(0, "Running"))
    assert mailbox.receive("a", AgentReport(0, "Running", progressed=True))
    assert not mailbox.receive("a", AgentReport(0, "Running", progressed=True))


def test_a_pod_that_floods_is_refused_and_its_peers_are_not():
    mailbox = Mailbox()
    with pytest.raises(TooManyReports):
        for _ in range(100 * MAX_REPORTS):
            mailbox.receive("a", AgentReport(0, "Running"))
    assert mailbox.receive("b", AgentReport(0, "Running"))


async def test_a_request_is_held_until_its_own_directive_changes():
    mailbox = Mailbox()
    mailbox.publish(Directives(RUN))
    assert await mailbox.next_directive("a", None) == RUN
    staying, leaving = (asyncio.create_task(mailbox.next_directive(uid, RUN)) for uid in "ab")
    await asyncio.sleep(0)
    mailbox.publish(Directives(RUN, leaving={"b"}))
    assert ((await leaving).action, staying.done()) == ("Exit", False)
    mailbox.publish(Directives(STOP))
    assert await staying == STOP
