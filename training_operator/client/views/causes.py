"""Puts a failure into words for a person: what went wrong first, and then where."""

import re

from msgspec.structs import replace

from training_operator.model.failures import describe
from training_operator.model.state import FailureCause
from training_operator.model.status import Failure

# What precedes a library's own path, or that of a volume in the sandbox.
_LONG_PREFIX = re.compile(r"""/[^\s"]*/(?:(?:site|dist)-packages|pods/[\w-]+/volumes/[^/\s"]+)/""")


def with_short_paths(text: str) -> str:
    return _LONG_PREFIX.sub("", text)


def place(failure: Failure, replica: str) -> str:
    """The failure without its message. A `replica`, if given, stands in for the pod's name."""
    words = describe(replace(failure, message=""))
    return words.replace(f"pod {failure.pod}", replica) if replica else words


def headline(failure: Failure) -> str:
    """The line of the message that explains the failure. It may be empty."""
    return failure.message.strip().partition("\n")[0]


def in_full(failure: Failure, replica: str) -> str:
    """The message with its frames, and a last line that says where it happened."""
    return f"{with_short_paths(failure.message.strip())}\n{place(failure, replica)}".lstrip()


def why_no_retry(reason: str, condition: str, failure: Failure, retries: int) -> str:
    """What the Failed condition's message says besides the failure. It may be nothing."""
    if reason == FailureCause.BACKOFF_LIMIT_EXCEEDED:
        return f"after {retries} {'retry' if retries == 1 else 'retries'}" if retries else ""
    words = re.sub(r"^\S+ \S+ has failed because ", "", condition)
    return words.partition(place(failure, ""))[0].removesuffix(", and ").rstrip(": ")
