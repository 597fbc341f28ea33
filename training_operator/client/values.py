"""Reads numbers, durations and names, for flags and for `JobClient` alike.

Each error says what would have been accepted. Its type is the one whose text argparse shows.
"""

import re
from argparse import ArgumentTypeError
from collections.abc import Callable

from training_operator.schema.names import NAMESPACE

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION_PART = r"(\d+\.?\d*|\.\d+)(ms|s|m|h|d)"
_LONGEST_SECONDS = 100 * 365 * 24 * 3600  # Keeps a time plus a duration within `datetime`.


def whole(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (re.fullmatch("[0-9]{1,10}", text) and least <= int(text) <= most):
            raise ArgumentTypeError(f"{text!r} is not a whole number from {least} to {most}")
        return int(text)

    return parse


count = whole(0, 2**31 - 1)
positive = whole(1, 2**31 - 1)


def duration(text: str) -> float:
    """In seconds."""
    if re.fullmatch(f"(?:{_DURATION_PART})+", text):
        parts = re.findall(_DURATION_PART, text)
        seconds = sum(float(amount) * _SECONDS[unit] for amount, unit in parts)
        if seconds <= _LONGEST_SECONDS:
            return seconds
    raise ArgumentTypeError(f"{text!r} is not a duration such as 90s, 1h30m or 2d")


def seconds(text: str) -> int:
    """A duration in whole seconds. A bare number is seconds."""
    total = float(text) if re.fullmatch("[0-9]{1,9}", text) else duration(text)
    if not total.is_integer():
        raise ArgumentTypeError(f"{text!r} is not a duration in whole seconds")
    return int(total)


def job_name(text: str) -> str:
    if not (NAMESPACE.fullmatch(text) and text[0].isalpha()):
        raise ArgumentTypeError(
            f"{text!r} must be at most 63 of a-z, 0-9 and '-', from a letter to a letter or digit"
        )
    return text
