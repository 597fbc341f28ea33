"""Measures how much of each step a rank waits for its peers, and where it spends the rest.

It runs inside the rank, in a thread of the hook. All ranks of a synchronous job take equally long
for a step, so a slow rank shows as the one that does not wait. The thread samples the main thread's
stack and CPU clock for some thirty steps: after the start, when the steps change, and once a
minute. That needs no clock that ranks share, and no private API of PyTorch.
"""

from __future__ import annotations

import re
import signal
import sys
import threading
from collections import defaultdict
from contextlib import suppress
from functools import lru_cache
from time import clock_gettime, monotonic, pthread_getcpuclockid, sleep
from typing import NamedTuple, Tuple

from .activity import main_stack, names_in_line, waits_for_device
from .conditions import scheduled_seconds
from .loaders import LoaderTimes
from .places import is_in_hook, is_own

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType

    from . import Json
    from .step_counter import StepCounter

# The first steps fill caches and compile, and are slower than the rest.
WARM_UP_STEPS = 4
# A profile has so many parts, and a rank is slow only if it is slow in all of them.
PARTS = 3
# A part has at least so many steps and seconds. Steps below MIN_STEP_SECONDS are taken together.
PART_STEPS, PART_SECONDS, MIN_STEP_SECONDS = 10, 0.5, 0.04
SAMPLES_PER_STEP, MIN_INTERVAL_SECONDS = 20, 0.003
REST_SECONDS = 60.0
# A profile begins at once when a step computes or sleeps for this much more or less of its time.
CHANGE = 0.08
# Steps that keep changing are sampled for so many parts, and then for this share of the time.
MAX_PARTS, MAX_SAMPLED_SHARE = 15, 0.1
MAX_PLACES = 6

# These patterns are searched for in "FILE:FUNCTION". The first one that fits any frame counts.
_PHASES = (
    ("", r":\w*(eval(uat\w+)?|valid(at\w+)?)(_\w+)?$"),
    ("backward", r":(backward|_engine_run_backward)$"),
    ("forward", r"/torch/nn/modules/module\.py:_call_impl$|:forward$"),
    ("loading", r"/torch/utils/data/|:\w*(?<!up)(load|fetch|collate|(get|next|make)_batch)\w*$"),
    ("optimizer", r"/torch/optim/"),
)
# A main thread that sleeps there waits for a collective.
_MEETS_PEERS = r"/torch/(distributed/|nn/parallel/|autograd/|_ops\.py)|/horovod/|/deepspeed/comm/"


_Load = Tuple[float, float]
"""The seconds of a step in which the main thread computes, and those in which it sleeps."""


class _Reading(NamedTuple):
    """The steps so far, the last one's end and CPU time, and all time spent waiting for a CPU."""

    steps: int
    at: float
    cpu: float
    delayed: float

    def load_since(self, before: _Reading) -> _Load:
        steps, cpu = self.steps - before.steps, self.cpu - before.cpu
        asleep = self.at - before.at - cpu - (self.delayed - before.delayed)
        return cpu / steps, asleep / steps


class _Step:
    def __init__(self) -> None:
        self.seconds = self.waiting = 0.0
        self.count = 0
        self.load = 0.0, 0.0
        self.places: dict[tuple[str, str, bool], float] = defaultdict(float)
        """Seconds by phase, by line of own code, and by whether the thread slept there."""

    @property
    def own(self) -> float:
        return max(self.seconds - self.waiting, 0) / self.count


class Profiler:
    def __init__(self, counter: StepCounter, tell: Callable[[Json], None]) -> None:
        self._counter, self._pace, self._tell = counter, counter.pace, tell
        self._main = threading.main_thread()
        self._clock = pthread_getcpuclockid(self._main.ident or 0)
        self._samples, self._parts_left = 0, float(MAX_PARTS)

    def run(self) -> None:
        with suppress(Exception):
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            while self._pace.count < WARM_UP_STEPS:
                self._nap()
            while True:
                self._rest(self._profile())

    @property
    def _speed(self) -> float:
        return self._pace.seconds_per_step

    def _nap(self) -> None:
        sleep(min(max(2 * self._speed, 0.1), 5))

    def _profile(self) -> _Load:
        """Tells the agent of the latest parts until they agree. Returns the load of the oldest."""
        self._step()  # This one has begun already.
        parts = [self._part() for _ in range(PARTS - 1)]
        while True:
            parts = [*parts[1 - PARTS :], self._part()]
            speeds = [_median([step.seconds / step.count for step in part]) for part in parts]
            own = [_median([step.own for step in part]) for part in parts]
            places = _usual_places([step for part in parts for step in part])
            self._tell({"seconds": speeds, "own": own, "places": places})
            first, *_, last = (_usual_load([step.load for step in part]) for part in parts)
            if self._parts_left < 1 or not _differ(first, last):
                return first

    def _rest(self, usual: _Load) -> None:
        """Returns once the steps have changed, which their time alone may not show."""
        end, before = monotonic() + REST_SECONDS, self._reading()
        loads: list[_Load] = []
        while monotonic() < end:
            self._nap()
            if (now := self._reading()).steps == before.steps:
                continue
            part_seconds = max(PART_STEPS * self._speed, PART_SECONDS)
            earned = MAX_SAMPLED_SHARE * (now.at - before.at) / part_seconds
            self._parts_left = min(max(self._parts_left, 0) + earned, MAX_PARTS)
            loads, before = [*loads[-4:], now.load_since(before)], now
            if len(loads) == 5 and self._parts_left >= PARTS and _differ(usual, _usual_load(loads)):
                return

    def _reading(self) -> _Reading:
        pace = self._pace
        return _Reading(
            pace.count, pace.last_at, self._counter.cpu_seconds, self._run_queue_seconds()
        )

    def _part(self) -> list[_Step]:
        steps: list[_Step] = []
        before, self._parts_left = LoaderTimes(), self._parts_left - 1
        while len(steps) < PART_STEPS or sum(each.seconds for each in steps) < PART_SECONDS:
            steps.append(self._step())
        loading = LoaderTimes().busy_share_since(before)
        for step in steps:
            step.waiting = min(step.waiting, step.seconds * (1 - loading))
        return steps

    def _step(self) -> _Step:
        """Samples until the next step has ended."""
        pace, step = self._pace, _Step()
        began = (before := self._reading()).at
        interval = max(self._speed / SAMPLES_PER_STEP, MIN_INTERVAL_SECONDS)
        at, cpu, waited = monotonic(), clock_gettime(self._clock), False
        cpu_at_start, cpu_among_peers = cpu, 0.0
        while pace.last_at < began + MIN_STEP_SECONDS:
            # The uneven intervals keep the samples from falling on the same moments of each step.
            self._samples += 1
            pause = (monotonic() - began) / SAMPLES_PER_STEP / 4
            sleep(min(max(interval * (0.5 + self._samples * 0.618 % 1), pause), 1))
            phase, place, waits, spins = _locate(main_stack())
            seconds, busy = monotonic() - at, clock_gettime(self._clock) - cpu
            at, cpu = at + seconds, cpu + busy
            # An interval that only begins or ends in a wait was half spent there, on average.
            among_peers = seconds * (waits + waited) / 2
            waiting = seconds if spins else min(seconds - busy, among_peers)
            cpu_among_peers += busy * (waits and not spins)
            step.waiting, waited = step.waiting + waiting, waits
            step.places[phase, place, busy < seconds / 2] += seconds - waiting
        # A thread that waits for a CPU does not wait for its peers.
        delayed = (now := self._reading()).delayed - before.delayed
        share = cpu_among_peers / max(cpu - cpu_at_start, 1e-9)
        step.waiting = max(step.waiting - delayed * share, 0)
        step.seconds, step.count = now.at - began, now.steps - before.steps
        step.load = now.load_since(before)
        return step

    def _run_queue_seconds(self) -> float:
        return (scheduled_seconds(f"/proc/self/task/{self._main.native_id}") or (0, 0))[1]


def _locate(stack: list[FrameType]) -> tuple[str, str, bool, bool]:
    """The phase, the line of own code, and whether sleeping there, or anything, is a wait."""
    if not stack:
        return "", "", False, False
    kinds = [_kind(frame.f_code) for frame in stack]
    rule = min(each[0] for each in kinds)
    own = next((frame for frame, kind in zip(stack[::-1], kinds[::-1]) if kind[1]), stack[-1])
    place = f"{own.f_code.co_filename}:{own.f_lineno} in {own.f_code.co_name}"[-200:]
    phase, innermost = _PHASES[rule][0] if rule < len(_PHASES) else "", stack[-1]
    if sys.modules["torch"].cuda.is_initialized():
        # Any call into PyTorch can wait for a GPU, and that for its peers. The thread then spins.
        in_torch = "/torch/" in innermost.f_code.co_filename and phase != "loading"
        if in_torch or waits_for_device(innermost):
            return phase, place, True, True
    calls_wait = kinds[-1][1] and "wait" in names_in_line(innermost.f_code, innermost.f_lineno)
    return phase, place, kinds[-1][2] or calls_wait, False


@lru_cache(maxsize=4096)
def _kind(code: CodeType) -> tuple[int, bool, bool]:
    """The index of its phase, whether it is own code, and whether it meets the peers."""
    where = f"{code.co_filename}:{code.co_name}"
    fits = (n for n, (_, pattern) in enumerate(_PHASES) if re.search(pattern, where))
    rule = next(fits, len(_PHASES))
    return rule, is_own(where) and not is_in_hook(where), bool(re.search(_MEETS_PEERS, where))


def _usual_places(steps: list[_Step]) -> list[tuple[str, str, float, bool]]:
    """Seconds per step. The slowest third of the steps is left out, for those that log or save."""
    usual = sorted(steps, key=lambda step: step.own)[: 2 * len(steps) // 3]
    totals: dict[tuple[str, str], float] = defaultdict(float)
    asleep: dict[tuple[str, str], float] = defaultdict(float)
    for step in usual:
        for (phase, place, slept), seconds in step.places.items():
            totals[phase, place] += seconds
            asleep[phase, place] += seconds * slept
    count = sum(step.count for step in usual)
    return [
        (*key, round(seconds / count, 6), asleep[key] > seconds / 2)
        for key, seconds in sorted(totals.items(), key=lambda each: -each[1])[:MAX_PLACES]
    ]


def _median(values: list[float]) -> float:
    return round(sorted(values)[len(values) // 2], 6)


def _usual_load(loads: list[_Load]) -> _Load:
    return _median([each[0] for each in loads]), _median([each[1] for each in loads])


def _differ(one: _Load, other: _Load) -> bool:
    return max(abs(one[0] - other[0]), abs(one[1] - other[1])) > CHANGE * sum(one)
