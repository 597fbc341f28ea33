"""Expectations and slow start, which together pace a controller's writes."""

import asyncio
import itertools
from collections import Counter

import pytest

from training_operator.runtime.clock import now
from training_operator.runtime.expectations import Expectations
from training_operator.runtime.informer import is_at_least
from training_operator.runtime.slow_start import MAX_BATCH, slow_start

pytestmark = pytest.mark.looptime


@pytest.fixture
def expected():
    return Expectations()


async def test_an_owner_is_satisfied_only_when_all_of_its_expectations_are(expected):
    assert expected.satisfied("job")
    expected.expect_create("job", ("pods", "a"))
    expected.expect_create("job", ("services", "a"))
    expected.expect_delete("job", "uid")
    expected.lower_create("job", ("pods", "a"))
    expected.lower_delete("job", "uid")
    assert not expected.satisfied("job")
    expected.lower_create("job", ("services", "a"))
    assert expected.satisfied("job")
    assert expected.expires_in("job") is None


async def test_repeated_and_unrelated_events_settle_nothing(expected):
    expected.expect_delete("job", "a")
    expected.expect_delete("job", "b")
    assert expected.lower_delete("job", "a")
    assert not expected.lower_delete("job", "a")
    assert not expected.lower_create("job", "b")
    assert not expected.lower_delete("namesake", "b")
    assert not expected.satisfied("job")


async def test_an_expectation_lapses_after_five_minutes_and_is_counted():
    lapsed = []
    expected = Expectations(lambda: lapsed.append(now()))
    expected.expect_create("job", "a")
    await asyncio.sleep(299)
    assert not expected.satisfied("job")
    assert expected.expires_in("job") == pytest.approx(1)
    await asyncio.sleep(expected.expires_in("job"))
    assert expected.satisfied("job")
    assert len(lapsed) == 1


async def test_a_child_that_came_and_went_unseen_settles_once_the_cache_is_past_it(expected):
    cache = "8"
    expected.expect_create("job", "a")
    expected.created_at("job", "a", lambda: is_at_least(cache, "9"))
    assert not expected.satisfied("job")
    cache = "12"
    assert expected.satisfied("job")


async def test_a_response_that_comes_after_its_event_reopens_nothing(expected):
    expected.expect_create("job", "a")
    expected.lower_create("job", "a")
    expected.created_at("job", "a", lambda: False)
    assert expected.satisfied("job")


async def test_an_update_is_open_until_the_cache_shows_it(expected):
    seen = False
    expected.expect_version("job", "status", lambda: seen)
    assert not expected.satisfied("job")
    seen = True
    assert expected.satisfied("job")


async def test_expectations_die_with_their_owner(expected):
    expected.expect_create("job", "a")
    expected.forget("job")
    assert expected.expires_in("job") is None


@pytest.mark.parametrize(
    ("version", "wanted", "reached"),
    [
        ("10", "9", True),
        ("9", "10", False),
        ("9", "9", True),
        ("1" + "0" * 5000, "9" * 5000, True),
        ("b", "a", False),
        ("a", "a", True),
        ("", "1", False),
    ],
    ids=lambda value: str(value)[:6],
)
def test_versions_compare_as_integers_of_any_length_or_else_by_equality(version, wanted, reached):
    assert is_at_least(version, wanted) is reached


async def batches(count):
    started = Counter()

    async def call(item):
        started[now()] += 1
        await asyncio.sleep(1)

    await slow_start(range(count), call)
    return list(started.values())


async def test_a_hundred_requests_take_seven_rounds():
    assert await batches(100) == [1, 2, 4, 8, 16, 32, 37]


async def test_batches_stop_growing_at_a_limit():
    assert max(await batches(1200)) == MAX_BATCH


@pytest.mark.parametrize(("failing", "finished"), [(0, []), (3, [1, 2, 0, 4, 5, 6])])
async def test_a_failure_lets_its_batch_finish_and_starts_no_other(failing, finished):
    done = []

    async def call(item):
        if item == failing:
            raise PermissionError("quota")
        await asyncio.sleep(1)
        done.append(item)

    with pytest.raises(PermissionError):
        await slow_start(itertools.count(), call)
    assert sorted(done) == sorted(finished)
