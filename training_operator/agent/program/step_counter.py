"""Counts a rank's optimizer steps. It runs inside the rank, as a part of the hook.

The figures go into a file that is mapped into memory. So a step costs no system call, and the agent
can read them even after the rank has been killed.

A step that a GradScaler skips does not count, unless the optimizer is fused.
"""

from __future__ import annotations

import math
import mmap
import os
import struct
import sys
from time import monotonic, thread_time

from .pace import Pace, step_number

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

DIRECTORY = "steps"
# The steps so far, the number of the step before the first, where that number comes from, and the
# first step's time, the last one's, the longest gap, the seconds per step and the exit's time.
RECORD = struct.Struct("qqqddddd")
UNNUMBERED, BY_OPTIMIZER, BY_OUTPUT = range(3)
# The script's output is searched for the step's number until it has written so often.
MAX_WRITES = 2000
_MAX_OPTIMIZERS = 10_000


class StepCounter:
    def __init__(self, on_news: Callable[[], None]) -> None:
        """`on_news` is called at the first step, and when the numbering changes."""
        self.pace = Pace()
        self.cpu_seconds = 0.0
        """The CPU time that the training thread had had by the end of the last step."""
        self.work = ""
        """It is the same in ranks that train parameters of the same number and size."""
        self._on_news = on_news
        self._record: mmap.mmap | None = None
        self._stepped: set[int] = set()
        self._parameters = 0, 0
        self._origin, self._numbering = 0, UNNUMBERED
        self._state_step: Any = None
        self._printed: tuple[int, int] | None = None
        self._writes_left = MAX_WRITES
        self._ended_at = 0.0

    def on_step(self, optimizer: Any) -> None:
        """Several optimizers make one step. The next one ends when any of them comes again."""
        pace, stepped = self.pace, self._stepped
        if pace.count and id(optimizer) not in stepped and len(stepped) < _MAX_OPTIMIZERS:
            stepped.add(id(optimizer))
            if pace.count == 1:
                self._weigh(optimizer)
            return
        self._stepped = {id(optimizer)}
        self.cpu_seconds = thread_time()
        pace.add(monotonic())
        news = pace.count == 1
        if pace.count == 1:
            path = os.path.join(os.path.dirname(__file__), DIRECTORY, str(os.getpid()))
            self._record = mapped_file(path, RECORD.size)
            self._weigh(optimizer)
            self._state_step = _state_step(optimizer)
        if self._state_step is not None and (number := int(self._state_step)) > 0:
            self._state_step, news = None, True
            if self._numbering == UNNUMBERED:
                self._origin, self._numbering = number - 1, BY_OPTIMIZER
            if self._origin:
                self._writes_left = 0
        self._publish(news)

    def on_write(self, text: str) -> None:
        """Plain SGD keeps no count, and a script may resume its model with a new optimizer.

        A printed number is the step's if it has grown by as many steps as were made meanwhile.
        """
        count = self.pace.count
        if not (count and self._writes_left and len(text) > 4):
            return
        self._writes_left -= 1
        if (number := step_number(text[:500])) is None:
            return
        before, self._printed = self._printed, (count, number - count)
        if before and before[0] < count and before[1] == number - count >= -1:
            self._writes_left = 0
            if self._numbering == UNNUMBERED or number - count > 1:
                self._origin, self._numbering = number - count, BY_OUTPUT
                self._publish(news=True)

    def on_exit(self) -> None:
        self._ended_at = monotonic()
        self._publish(news=False)

    def _publish(self, news: bool) -> None:
        pace = self.pace
        times = pace.first_at, pace.last_at, pace.usual_gap, pace.seconds_per_step, self._ended_at
        if self._record:
            RECORD.pack_into(self._record, 0, pace.count, self._origin, self._numbering, *times)
        if news:
            self._on_news()

    def _weigh(self, optimizer: Any) -> None:
        """The largest optimizer counts, since one that shards its state holds a smaller one."""
        sizes = [each.numel() for group in optimizer.param_groups for each in group["params"]]
        self._parameters = total, tensors = max(self._parameters, (sum(sizes), len(sizes)))
        self.work = f"{tensors}x{round(math.log(total + 1, 1.5))}"


def mapped_file(path: str, size: int) -> mmap.mmap:
    with open(path, "w+b") as file:
        file.write(bytes(size))
        file.flush()
        return mmap.mmap(file.fileno(), size)


def _state_step(optimizer: Any) -> Any:
    """The optimizer's own count, on the host. A GPU's is 0 there until its copy has arrived."""
    torch = sys.modules["torch"]
    states: list[Any] = [*list(optimizer.state.values())[:1], optimizer.param_groups[0]]
    step: Any = next((each["step"] for each in states if "step" in each), None)
    if type(step) is not torch.Tensor:
        return step if isinstance(step, int) else None
    if step.device.type == "cpu":
        return step.clone()
    if not step.is_cuda or torch.cuda.is_current_stream_capturing():
        return None
    on_host = torch.zeros(step.shape, dtype=step.dtype, device="cpu", pin_memory=True)
    return on_host.copy_(step, non_blocking=True)
