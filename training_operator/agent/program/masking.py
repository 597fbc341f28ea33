"""Takes the values of the pod's Secrets out of what the agent reports, and leaves their names.

The command's own output passes through as it is.
"""

from __future__ import annotations

import os
import re
from contextlib import suppress
from dataclasses import replace
from urllib.parse import quote

from ..passwords import mask_passwords
from ..protocol import Failure, Report

# Shorter values, such as `true` or `10`, would match ordinary text.
MIN_LENGTH = 6
# What is left of a value where a line was cut is masked from this length on.
MIN_REST = 8
MAX_FILE_BYTES = 16 * 1024
# Admission may add variables that the operator has not seen.
_SECRET_NAME = r"(^|_)(TOKEN|SECRET|PASSWORD|API_KEY|ACCESS_KEY)$"
# A key within a file of settings, or a line of a PEM file.
_KEY_IN_FILE = r"[A-Za-z0-9+/_-]{20,}"


def _listed(variable: str) -> list[str]:
    return [each for each in os.environ.get(variable, "").split("\n") if each]


def has_secrets() -> bool:
    return bool(
        _listed("TRAINING_AGENT_SECRET_VARIABLES") or _listed("TRAINING_AGENT_SECRET_PATHS")
    )


def _secrets() -> dict[str, str]:
    """Each value's name, longest value first. Files are read anew, as the kubelet updates them."""
    named = _listed("TRAINING_AGENT_SECRET_VARIABLES")
    found = [
        (name, value)
        for name, value in os.environ.items()
        if name in named or (re.search(_SECRET_NAME, name) and not value.startswith("/"))
    ]
    for path in _listed("TRAINING_AGENT_SECRET_PATHS"):
        files = [os.path.join(top, name) for top, _, names in os.walk(path) for name in names]
        for each in files or [path]:
            with suppress(OSError, ValueError), open(each, encoding="utf-8") as file:
                if os.path.getsize(each) <= MAX_FILE_BYTES:
                    found.append((os.path.basename(each), file.read()))
    names = {}
    for name, value in found:
        whole = value.strip()
        forms = [whole, repr(whole)[1:-1], quote(whole, safe="", errors="replace")]
        if re.search(r"[\s\"]", whole):
            forms += [key for key in re.findall(_KEY_IN_FILE, whole) if re.search(r"\d", key)]
        names.update({form: name for form in forms if len(whole) >= MIN_LENGTH})
    return {value: names[value] for value in sorted(names, key=len, reverse=True)}


def _without(text: str, value: str, name: str) -> str:
    """Messages are cut at the end of a line, and the end of a log at its beginning."""
    mask, lines = f"${{{name}}}", []
    text = text.replace(value, mask)
    if re.search(r"\s", value) or len(value) <= MIN_REST:
        return text
    for line in text.split("\n"):
        start = line.rfind(value[:MIN_REST])
        lines.append(line[:start] + mask if start >= 0 and value.startswith(line[start:]) else line)
    before, end, after = lines[0].partition(value[-MIN_REST:])
    if end and value.endswith(before + end):
        lines[0] = mask + after
    return "\n".join(lines)


def masked(*texts: str) -> list[str]:
    found = list(texts)
    for value, name in _secrets().items() if any(texts) else ():
        found = [text and _without(text, value, name) for text in found]
    return [mask_passwords(text) for text in found]


def masked_failure(failure: Failure) -> Failure:
    message, log_tail = masked(failure.message, failure.log_tail)
    return replace(failure, message=message, log_tail=log_tail)


def masked_report(report: Report) -> Report:
    if report.failure:
        report = replace(report, failure=masked_failure(report.failure))
    if report.stacks:
        texts = masked(*(stack.exception for stack in report.stacks))
        stacks = (replace(stack, exception=text) for stack, text in zip(report.stacks, texts))
        report = replace(report, stacks=tuple(stacks))
    return report
