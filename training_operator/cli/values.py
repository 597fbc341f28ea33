"""Reads the values of flags, in Go's syntax. Each error says what would have been accepted."""

import logging
import math
import re
from argparse import ArgumentTypeError
from collections.abc import Callable, Mapping
from ssl import TLSVersion
from typing import TypeVar

from training_operator.schema.names import NAMESPACE

T = TypeVar("T")

STATUS_GATE = "TrainJobStatus"

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION_PART = r"(\d+\.?\d*|\.\d+)(ms|s|m|h|d)"
_LONGEST_SECONDS = 100 * 365 * 24 * 3600  # Keeps a time plus a duration within `datetime`.
_LEVELS = {
    "debug": logging.DEBUG,
    "info": logging.INFO,
    "warn": logging.WARNING,
    "warning": logging.WARNING,
    "error": logging.ERROR,
    "panic": logging.CRITICAL,
}


def one_of(meanings: Mapping[str, T]) -> Callable[[str], T]:
    def parse(text: str) -> T:
        if text.lower() not in meanings:
            raise ArgumentTypeError(f"{text!r} is not one of {', '.join(meanings)}")
        return meanings[text.lower()]

    return parse


boolean = one_of({"true": True, "false": False, "t": True, "f": False, "1": True, "0": False})
tls_version = one_of({"1.2": TLSVersion.TLSv1_2, "1.3": TLSVersion.TLSv1_3})


def _whole(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (re.fullmatch("[0-9]{1,10}", text) and least <= int(text) <= most):
            raise ArgumentTypeError(f"{text!r} is not a whole number from {least} to {most}")
        return int(text)

    return parse


count = _whole(0, 2**31 - 1)
positive = _whole(1, 2**31 - 1)
workers = _whole(1, 10_000)
port = _whole(0, 65535)


def rate(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ArgumentTypeError(f"{text!r} is not a number")
    return value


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


def log_level(text: str) -> int:
    """A name, or a verbosity: any above 0 means debug."""
    if text.isdecimal():
        return logging.DEBUG if count(text) else logging.INFO
    return one_of(_LEVELS)(text)


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def namespaces(text: str) -> list[str]:
    return [namespace_name(name) for name in names(text)]


def feature_gates(text: str) -> dict[str, bool]:
    gates = {}
    for gate in names(text):
        name, _, value = gate.partition("=")
        if name.strip() != STATUS_GATE:
            raise ArgumentTypeError(f"there is no gate {name!r}; the only one is {STATUS_GATE}")
        gates[STATUS_GATE] = boolean(value.strip())
    return gates


def namespace_name(text: str) -> str:
    if not NAMESPACE.fullmatch(text):
        raise ArgumentTypeError(f"{text!r} is not the name of a namespace")
    return text


def job_name(text: str) -> str:
    if not (NAMESPACE.fullmatch(text) and text[0].isalpha()):
        raise ArgumentTypeError(
            f"{text!r} must be at most 63 of a-z, 0-9 and '-', from a letter to a letter or digit"
        )
    return text


def plugin_option(text: str) -> list[tuple[str, str, str]]:
    if not (found := re.fullmatch(r"([\w-]+)\.(\w+)=(.*)", text, re.DOTALL)):
        raise ArgumentTypeError(f"{text!r} must have the form PLUGIN.OPTION=VALUE")
    return [(found[1], found[2], found[3])]
