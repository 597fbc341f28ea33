"""The reports and open requests of one job's agents."""

import asyncio
import json
from datetime import timedelta

import msgspec
import pytest

from tests.support.world import START
from training_operator.agent.inbox import Directives
from training_operator.agent.protocol import VERSION, Directive, Failure, Report, encode
from training_operator.agent.server.mailbox import (
    MAX_REPORTS,
    Mailbox,
    TooManyReports,
    decode_report,
)

RUN, STOP = Directive("Run"), Directive("Stop", 1, sigterm=True, suspects=(3,))


def send(mailbox, uid="a", state="Running", *, after=0, **fields):
    report = Report(0, state, VERSION, **fields)
    return mailbox.receive(uid, report, START + timedelta(seconds=after))


def test_only_news_wakes_the_job():
    mailbox = Mailbox()
    assert send(mailbox)
    assert not send(mailbox, silent_seconds=5)
    assert send(mailbox, progressed=True)
    assert send(mailbox, progressed=True, failure=Failure("Echo"))
    assert not send(mailbox, progressed=True, failure=Failure("Echo"))
    assert send(mailbox, progressed=True, failure=Failure("Cause"))


def test_an_agent_that_was_out_of_touch_is_heard_anew():
    mailbox = Mailbox()
    assert [send(mailbox, after=seconds) for seconds in (0, 10, 50)] == [True, False, True]
    assert mailbox.inbox(START).reports["a"].heard_since == START + timedelta(seconds=50)


def test_a_report_that_was_overtaken_is_dropped_but_one_after_a_reboot_is_not():
    mailbox = Mailbox()
    send(mailbox, state="Stopped", sequence=900_002)
    assert not send(mailbox, sequence=900_001)
    assert mailbox.inbox(START).reports["a"].report.state == "Stopped"
    assert send(mailbox, sequence=20_000)


def test_a_pod_that_floods_is_refused_and_its_peers_are_not():
    mailbox = Mailbox()
    with pytest.raises(TooManyReports):
        for _ in range(2 * MAX_REPORTS):
            send(mailbox)
    assert send(mailbox, "b")


async def test_a_request_is_held_until_its_own_directive_changes():
    mailbox = Mailbox()
    mailbox.publish(Directives(RUN))
    for uid in "ab":
        send(mailbox, uid, sequence=1)
        assert await mailbox.next_answer(uid, 1) == RUN
        send(mailbox, uid, sequence=2, answered=1)
    staying, leaving = (asyncio.create_task(mailbox.next_answer(uid, 2)) for uid in "ab")
    await asyncio.sleep(0)
    mailbox.publish(Directives(RUN, leaving={"b"}))
    assert ((await leaving).action, staying.done()) == ("Wait", False)
    mailbox.publish(Directives(STOP))
    assert await staying == STOP


def test_an_answer_that_was_lost_is_given_again():
    mailbox = Mailbox()
    mailbox.publish(Directives(STOP))
    send(mailbox, sequence=1)
    mailbox.answer("a", 1)
    send(mailbox, sequence=2, answered=0)
    assert mailbox.has_news("a")


@pytest.mark.parametrize(
    ("directive", "state", "action"),
    [
        (STOP, "Running", "Stop"),
        (Directive("End"), "Running", "Exit"),
        (Directive("End"), "Waiting", "Stop"),
        (Directive("Wait"), "Waiting", "Stop"),
    ],
)
def test_an_agent_of_version_1_gets_what_it_knows_and_is_then_held(directive, state, action):
    mailbox, report = Mailbox(), {"attempt": 0, "state": state, "directive": None}
    mailbox.publish(Directives(directive))
    mailbox.receive("a", decode_report(json.dumps(report)), START)
    answer = json.loads(encode(mailbox.answer("a", 0)))
    assert answer["action"] == action
    repeated = ("action", "attempt", "probe", "stacksAfterSeconds")
    report["directive"] = {key: answer[key] for key in repeated}
    mailbox.receive("a", decode_report(json.dumps(report)), START)
    assert not mailbox.has_news("a")


def test_a_report_survives_the_wire_and_unknown_fields_are_ignored():
    report = Report(3, "Stopped", VERSION, 7, failure=Failure("Cause", 1, 75, "é", attempt=3))
    assert decode_report(json.dumps(json.loads(encode(report)) | {"laterField": 1})) == report


@pytest.mark.parametrize(
    "fields",
    [
        {"attempt": -1},
        {"state": "Dancing"},
        {"failure": {"exitCode": 256}},
        {"failure": {"ageSeconds": 1e300}},
        {"stacks": [{"frames": ["f"] * 101}]},
    ],
)
def test_a_report_out_of_bounds_is_refused(fields):
    with pytest.raises(msgspec.DecodeError):
        decode_report(json.dumps({"attempt": 0, "state": "Running"} | fields))
