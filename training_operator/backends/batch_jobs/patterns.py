"""The regular expressions of failure rules.

They are RE2's, as in JobSet. Python's own engine backtracks, so one runtime's pattern could stall
every job. RE2 takes time in proportion to the size of a compiled pattern, which a few characters
can make huge, so that size has a limit. The library is imported on first use, since few runtimes
have patterns.
"""

from collections.abc import Iterable
from typing import Any

# These limits apply to all the patterns of a runtime together.
MAX_PATTERNS = 100
MAX_CHARACTERS = 4096
MAX_UNICODE_CLASSES = 32
"""Each takes half a millisecond to parse, even where it compiles to nothing."""
MAX_INSTRUCTIONS = 5000
"""A character compiles to about one, and a Unicode class such as \\pL to about 1,200."""

MAX_TEXT = 512
"""How much of a message is searched. Kubernetes' own are about 150 characters long."""

_MAX_MEMORY = 128 * 1024  # RE2 stops compiling here, which is a little above MAX_INSTRUCTIONS.


def problem(patterns: Iterable[str]) -> tuple[int, str] | None:
    """The index of the first pattern that cannot be used beside those before it, and why."""
    characters = classes = instructions = 0
    for index, pattern in enumerate(patterns):
        characters += len(pattern)
        if index >= MAX_PATTERNS or characters > MAX_CHARACTERS:
            limit = f"{MAX_PATTERNS} patterns, of {MAX_CHARACTERS} characters in all"
            return index, f"a runtime can have at most {limit}"
        classes += pattern.lower().count(r"\p")
        if classes > MAX_UNICODE_CLASSES:
            return index, f"a runtime's patterns can have at most {MAX_UNICODE_CLASSES} of \\p"
        try:
            instructions += _compile(pattern).programsize
        except ValueError as error:
            return index, str(error)
        if instructions > MAX_INSTRUCTIONS:
            return index, _too_complex(pattern)
    return None


def found(pattern: str, text: str) -> bool:
    return _compile(pattern).search(text[:MAX_TEXT]) is not None


def _compile(pattern: str) -> Any:
    import re2  # type: ignore[import-untyped]

    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    options.max_mem = _MAX_MEMORY
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        if "too large" in cause:
            raise ValueError(_too_complex(pattern)) from None
        raise ValueError(f"{pattern!r} is no regular expression: {cause}") from None


def _too_complex(pattern: str) -> str:
    return (
        f"{pattern!r} is too complex: a runtime's patterns can compile to at most "
        f"{MAX_INSTRUCTIONS} RE2 instructions in all. Use fewer repeats and Unicode classes"
    )
