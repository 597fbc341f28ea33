"""One explanation of an attempt's failure, and which of several is the best."""

from __future__ import annotations

import signal
from time import monotonic

from ..protocol import Category, Certainty, Failure, valid_rank

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

MAX_MESSAGE = 1000
ABORTED = 128 + signal.SIGABRT
# From the least to the most certain.
_CERTAINTIES: tuple[Certainty, ...] = ("Echo", "Unknown", "Cause")


class Finding:
    def __init__(self, certainty: Certainty, category: Category, message: str) -> None:
        self.certainty, self.category, self.message = certainty, category, message
        """The message is empty for a rank that has left with no error."""
        self.rank: int | None = None
        self.code, self.at = 1, monotonic()
        self.stepped = True
        """False only if the process is known to have made no step."""
        self.timed_out = self.oom_killed = self.elsewhere = self.is_from_traceback = False

    @property
    def is_echo(self) -> bool:
        return self.certainty == "Echo"

    def report(self, tail: str) -> Failure:
        # A name that is not valid UTF-8 has surrogates, which the server would refuse.
        message = self.message[:MAX_MESSAGE].encode(errors="replace").decode()
        # The hook speaks before Python prints the traceback, and a program may never print it.
        if message.partition("\n")[0] not in tail:
            tail += f"{message}\n"
        return Failure(
            self.certainty,
            valid_rank(self.rank),
            self.code % 256,
            message,
            age_seconds=monotonic() - self.at,
            log_tail=tail,
            category=self.category,
            oom_killed=self.oom_killed,
            timed_out=self.timed_out,
            before_first_step=not self.stepped,
            elsewhere=self.elsewhere,
        )


def best(findings: Iterable[Finding | None]) -> Finding | None:
    """The most certain. Of equals, one with words comes first, and then the earliest."""
    return max(
        filter(None, findings),
        key=lambda each: (_CERTAINTIES.index(each.certainty), bool(each.message), -each.at),
        default=None,
    )


def bare_exit(certainty: Certainty, code: int, *, announced: bool = False) -> Finding:
    """An `announced` code is one that the program itself has passed to sys.exit() or os._exit()."""
    names = {128 + number: number.name for number in signal.Signals}
    words = f"killed by {names[code]}" if code in names else f"exited with code {code}"
    # A handler passes on a signal's code, and the signal was not the program's doing.
    return Finding(certainty, "Program" if announced and code not in names else "Unknown", words)
