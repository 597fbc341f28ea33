"""A progress bar for packing and copying files, on standard error."""

import contextlib
import sys
import time
from collections.abc import Iterator

from training_operator.client.files import Progress
from training_operator.client.project.files import format_size

LINE_SECONDS = 10
"""How often a line is printed, where there is no terminal to draw a bar on."""


@contextlib.contextmanager
def progress_bar() -> Iterator[Progress]:
    with _bar() if sys.stderr.isatty() else contextlib.nullcontext(_Lines()) as progress:
        yield progress


@contextlib.contextmanager
def _bar() -> Iterator[Progress]:
    """The bar is on the screen only while a stage is under way, so that it covers no message."""
    from rich import console, progress

    columns = progress.BarColumn(), progress.DownloadColumn(), progress.TransferSpeedColumn()
    screen = console.Console(stderr=True)
    bar = progress.Progress("{task.description}", *columns, console=screen, transient=True)

    def update(stage: str, done: int, total: int | None) -> None:
        if done != total:
            if not bar.task_ids:
                bar.add_task(stage, total=total)
                bar.start()
            bar.update(bar.task_ids[0], completed=done)
        elif bar.task_ids:
            bar.stop()
            bar.remove_task(bar.task_ids[0])

    try:
        yield update
    finally:
        update("", 0, 0)


class _Lines:
    def __init__(self) -> None:
        self._due = time.monotonic() + LINE_SECONDS

    def __call__(self, stage: str, done: int, total: int | None) -> None:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + LINE_SECONDS
            whole = f" of {format_size(total)}" if total else ""
            print(f"{stage}: {format_size(done)}{whole}", file=sys.stderr)
