"""Matches progressPattern, in a process of its own: Python's `re` holds the GIL while it works.

Usage: matcher.py PATTERN. A request is a line "STREAM SIZE" and that many bytes of output. The
reply is one line: a verdict of one character, then the last line of output that matches, if any.
"""

from __future__ import annotations

import re
import signal
import sys
from time import sleep

PROGRESS, NO_PROGRESS, TOO_SLOW = "+", "-", "?"
CPU_SECONDS = 0.25
# After a request that took too long, the matcher leaves the CPU to the training for this long.
REST_SECONDS = 1.0
MAX_UNFINISHED_LINE = 4096


def give_up(*_: object) -> None:
    raise TimeoutError


def judge(pattern: re.Pattern[str], unfinished: str, lines: list[str]) -> str:
    """The first of the lines continues the unfinished one, whose match has been counted."""
    for line in reversed(lines[1:]):
        if line and pattern.search(line):
            return PROGRESS + line[:1000]
    line = unfinished + lines[0]
    if not (line and pattern.search(line)):
        return NO_PROGRESS
    counted = unfinished and pattern.search(unfinished) and not pattern.search(lines[0])
    return (NO_PROGRESS if counted else PROGRESS) + line[:1000]


def main() -> None:
    pattern, requests = re.compile(sys.argv[1], re.MULTILINE), sys.stdin.buffer
    signal.signal(signal.SIGVTALRM, give_up)
    unfinished: dict[bytes, str] = {}
    for header in requests:
        stream, size = header.split()
        # A progress bar ends its lines with a carriage return.
        lines = requests.read(int(size)).decode(errors="replace").replace("\r", "\n").split("\n")
        before = unfinished.get(stream, "")
        try:
            signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS)
            reply = judge(pattern, before, lines)
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        except TimeoutError:
            reply = TOO_SLOW
        unfinished[stream] = (lines[-1] if lines[1:] else before + lines[0])[-MAX_UNFINISHED_LINE:]
        sys.stdout.buffer.write(f"{reply}\n".encode())
        sys.stdout.buffer.flush()
        if reply == TOO_SLOW:
            sleep(REST_SECONDS)


if __name__ == "__main__":
    main()
