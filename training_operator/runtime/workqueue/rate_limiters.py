"""How long a key that failed waits for its next try. The work queue does the waiting."""

from abc import ABC, abstractmethod
from collections.abc import Hashable

from training_operator.kube.http.throttle import Throttle
from training_operator.runtime.workqueue.backoff import doubled


class RateLimiter(ABC):
    """Decides the delay before each retry of a key."""

    @abstractmethod
    def when(self, key: Hashable) -> float:
        """Count a failure, and return the seconds before the next try."""

    @abstractmethod
    def forget(self, key: Hashable) -> None:
        """Drop what is known of a key's failures."""


class ExponentialRateLimiter(RateLimiter):
    """Doubles each key's delay, from `base` to `cap` seconds. One key never slows another."""

    def __init__(self, base: float = 0.005, cap: float = 1000.0) -> None:
        if not (base > 0 and cap >= 0):
            raise ValueError(f"base must be above 0 and cap at least 0, not {base} and {cap}")
        self._base = base
        self._cap = cap
        self._failures: dict[Hashable, int] = {}

    def when(self, key: Hashable) -> float:
        failures = self._failures.get(key, 0)
        self._failures[key] = failures + 1
        return doubled(self._base, failures, self._cap)

    def forget(self, key: Hashable) -> None:
        self._failures.pop(key, None)


class BucketRateLimiter(RateLimiter):
    """Allows `qps` retries a second to all keys together, of which `burst` may go at once."""

    def __init__(self, qps: float = 10.0, burst: int = 100) -> None:
        if not qps > 0:
            raise ValueError(f"qps must be above 0, not {qps}")
        self._bucket = Throttle(qps, burst)

    def when(self, key: Hashable) -> float:
        return self._bucket.reserve()

    def forget(self, key: Hashable) -> None:
        """The bucket knows nothing of single keys."""


class MaxOfRateLimiter(RateLimiter):
    """Asks each of several limiters, and takes the longest delay.

    Over an `ExponentialRateLimiter` and a `BucketRateLimiter`, it is client-go's default.
    """

    def __init__(self, *limiters: RateLimiter) -> None:
        if not limiters:
            raise ValueError("MaxOfRateLimiter needs at least one limiter")
        self._limiters = limiters

    def when(self, key: Hashable) -> float:
        return max(limiter.when(key) for limiter in self._limiters)

    def forget(self, key: Hashable) -> None:
        for limiter in self._limiters:
            limiter.forget(key)
