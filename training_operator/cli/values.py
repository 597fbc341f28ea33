"""Reads the values of flags. Each error says what would have been accepted."""

import logging
import math
import re
from argparse import ArgumentTypeError
from collections.abc import Callable, Mapping
from ssl import TLSVersion
from typing import TypeVar

from training_operator.client.values import count, whole
from training_operator.schema.names import NAMESPACE

T = TypeVar("T")

STATUS_GATE = "TrainJobStatus"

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


workers = whole(1, 10_000)
port = whole(0, 65535)


def rate(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ArgumentTypeError(f"{text!r} is not a number")
    return value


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


def plugin_option(text: str) -> list[tuple[str, str, str]]:
    if not (found := re.fullmatch(r"([\w-]+)\.(\w+)=(.*)", text, re.DOTALL)):
        raise ArgumentTypeError(f"{text!r} must have the form PLUGIN.OPTION=VALUE")
    return [(found[1], found[2], found[3])]
