"""Time limits. Timers do not survive a sync, so each plan asks anew for the next one."""

from collections.abc import Iterable
from datetime import datetime, timedelta

# A limit beyond this is never reached, and adding it to a time could overflow.
_FOR_EVER = 100 * 365 * 86400


def due(since: datetime | None, seconds: float | None) -> datetime | None:
    """When a limit is reached. None if it has not begun to run, or is not set."""
    if since is None or seconds is None or seconds > _FOR_EVER or since.year > 9000:
        return None
    return since + timedelta(seconds=seconds)


def reached(time: datetime | None, now: datetime) -> bool:
    return time is not None and time <= now


def earliest(times: Iterable[datetime | None], now: datetime) -> datetime | None:
    """The first of these times that is still to come."""
    return min((time for time in times if time is not None and time > now), default=None)
