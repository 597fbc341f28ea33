import asyncio

import pytest

from training_operator import BucketRateLimiter, ExponentialRateLimiter, MaxOfRateLimiter

pytestmark = pytest.mark.looptime


def test_backoff_doubles_for_each_key_up_to_a_cap_and_never_overflows():
    limiter = ExponentialRateLimiter()
    delays = [limiter.when("a") for _ in range(5000)]
    assert delays[:3] == [0.005, 0.01, 0.02]
    assert set(delays[18:]) == {1000}
    assert limiter.when("b") == 0.005
    limiter.forget("a")
    assert limiter.when("a") == 0.005


async def test_the_bucket_is_shared_by_all_keys_and_refills():
    limiter = BucketRateLimiter(qps=2, burst=3)
    assert [limiter.when(key) for key in "abcde"] == [0, 0, 0, 0.5, 1]
    await asyncio.sleep(60)
    assert [limiter.when("a") for _ in range(4)] == [0, 0, 0, 0.5]


async def test_the_longest_delay_wins_and_each_limiter_forgets():
    limiter = MaxOfRateLimiter(BucketRateLimiter(qps=0.1, burst=3), ExponentialRateLimiter(base=1))
    assert [limiter.when("a") for _ in range(2)] == [1, 2]
    limiter.forget("a")
    assert [limiter.when("a") for _ in range(2)] == [1, 10]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ExponentialRateLimiter(base=0), "above 0"),
        (lambda: ExponentialRateLimiter(cap=float("nan")), "above 0"),
        (lambda: BucketRateLimiter(qps=0), "above 0"),
        (MaxOfRateLimiter, "at least one"),
    ],
)
def test_a_limiter_that_would_not_limit_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()
