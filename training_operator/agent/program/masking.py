"""Takes the values of the pod's Secrets out of what the agent reports, and leaves their names.

The command's own output passes through as it is.
"""

from __future__ import annotations

import os
import re
from contextlib import suppress
from dataclasses import replace

from ..passwords import MAX_FILE_BYTES, mask_secrets, names_by_value
from ..protocol import Failure, Report

# Admission may add variables that the operator has not seen.
_SECRET_NAME = r"(^|_)(TOKEN|SECRET|PASSWORD|API_KEY|ACCESS_KEY)$"


def _listed(variable: str) -> list[str]:
    return [each for each in os.environ.get(variable, "").split("\n") if each]


def has_secrets() -> bool:
    return bool(
        _listed("TRAINING_AGENT_SECRET_VARIABLES") or _listed("TRAINING_AGENT_SECRET_PATHS")
    )


def _secrets() -> dict[str, str]:
    """Each value's name. Files are read anew, as the kubelet updates them."""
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
    return names_by_value(found)


def masked(*texts: str) -> list[str]:
    names = _secrets() if any(texts) else {}
    return [mask_secrets(text, names) for text in texts]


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
