"""The event recorder against the real API server, in virtual time."""

import asyncio
import itertools

import pytest

from training_operator.kube.objects import Meta
from training_operator.kube.resources import EVENTS, PODS
from training_operator.runtime.events import BUFFER, BURST, Event, EventRecorder
from training_operator.runtime.serving.metrics import Metrics

pytestmark = pytest.mark.looptime


class Diary:
    def __init__(self, instant, namespace):
        self.client, self._reader, self._namespace = instant(), instant(), namespace
        self._metrics = Metrics()
        self.recorder = EventRecorder(self.client, self._metrics)

    def record(self, reason, message="text", *, warning=False, name="a", namespace=None):
        meta = Meta(name, namespace or self._namespace, f"uid-{name[:20]}")
        self.recorder.record(PODS, meta, Event(reason, message, warning), component="tester")

    async def stored(self):
        await self.recorder.flush()
        return await self._reader.list(EVENTS, self._namespace)

    async def counts(self):
        return {event["message"]: event["count"] for event in await self.stored()}

    @property
    def dropped(self):
        return self._metrics.registry.get_sample_value("training_operator_events_dropped_total")


@pytest.fixture
async def diary(instant, namespace):
    diary = Diary(instant, namespace)
    task = asyncio.create_task(diary.recorder.run())
    yield diary
    task.cancel()


async def test_an_event_names_its_object_and_its_source(diary):
    diary.record("Broken", warning=True)
    (event,) = await diary.stored()
    assert event["involvedObject"].items() >= {"kind": "Pod", "name": "a", "uid": "uid-a"}.items()
    assert (event["type"], event["reason"]) == ("Warning", "Broken")
    assert event["source"] == {"component": "tester"}


async def test_the_longest_name_and_a_huge_message_still_give_an_event(diary):
    diary.record("Long", "é" * 100_000, name="a-" * 126 + "a")
    assert await diary.counts() == {"é" * 1024: 1}


async def test_a_repeat_raises_the_count_and_recreates_an_event_that_expired(diary, namespace):
    for count in (1, 2):
        diary.record("Again")
        (event,) = await diary.stored()
        assert event["count"] == count
    await diary.client.delete(EVENTS, namespace, event["metadata"]["name"])
    diary.record("Again")
    assert await diary.counts() == {"text": 3}


async def test_messages_fold_from_the_tenth_until_ten_quiet_minutes_have_passed(diary):
    for number in range(1, 13):
        diary.record("Noisy", str(number))
    separate = {str(number): 1 for number in range(1, 10)}
    assert await diary.counts() == separate | {"(combined from similar events): 12": 3}
    await asyncio.sleep(601)
    diary.record("Noisy", "later")
    assert "later" in await diary.counts()


async def test_an_object_gets_a_burst_then_a_trickle_and_its_warnings_have_their_own(diary):
    for number in range(BURST + 5):
        diary.record(f"Reason{number}")
    diary.record("Warned", warning=True)
    diary.record("Another", name="b")
    assert (len(await diary.stored()), diary.dropped) == (BURST + 2, 5)
    await asyncio.sleep(301)
    diary.record("Passes")
    diary.record("Dropped")
    assert (len(await diary.stored()), diary.dropped) == (BURST + 3, 6)


async def test_recording_never_waits_and_a_full_buffer_drops_the_excess(diary):
    diary.client.fault = "refuse"
    for number in range(BUFFER + 7):
        diary.record("Flood", name=f"pod-{number}")
    assert diary.dropped == 7


async def test_an_unreachable_server_gets_twelve_tries_ten_seconds_apart(diary):
    diary.client.fault = "refuse"
    diary.record("Unlucky")
    assert (await diary.stored(), diary.dropped) == ([], 1)
    first, *gaps = (b[0] - a[0] for a, b in itertools.pairwise(diary.client.sent))
    assert first <= 10
    assert gaps == [pytest.approx(10)] * 10


async def test_a_lost_response_makes_no_twin(diary):
    diary.client.fault = "lose"
    diary.record("Once")
    await asyncio.sleep(15)
    diary.client.fault = None
    assert [event["count"] for event in await diary.stored()] == [1]
    assert diary.dropped == 0


async def test_a_rejection_is_final_and_holds_up_no_other_event(diary):
    diary.record("Homeless", namespace="no-such-namespace", name="b")
    diary.record("Next")
    assert (len(await diary.stored()), diary.dropped, len(diary.client.sent)) == (1, 1, 2)
