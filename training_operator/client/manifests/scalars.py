"""YAML scalars as kubectl reads them, which is neither YAML 1.1 nor 1.2."""

import base64
import math
import re

Scalar = str | int | float | bool | None

_STANDARD_TAG = "tag:yaml.org,2002:"
_WORDS: dict[str, Scalar] = {
    spelling: value
    for words, value in (("y yes true on", True), ("n no false off", False), ("~ null ", None))
    for word in words.split(" ")
    for spelling in (word, word.title(), word.upper())
}
_TAGGED = {"null": (type(None),), "bool": (bool,), "int": (int,), "float": (int, float)}
_INTEGERS = {
    2: re.compile(r"[-+]?0[bB][01]+"),
    8: re.compile(r"[-+]?0[oO]?[0-7]+"),
    10: re.compile(r"[-+]?(0|[1-9][0-9]{0,19})"),
    16: re.compile(r"[-+]?0[xX][0-9a-fA-F]+"),
}
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")


def resolve(text: str, *, plain: bool, tag: str | None = None) -> Scalar:
    """The value of a scalar; `plain` is false if it was quoted. Raises ValueError."""
    if tag is None:
        return _resolve_plain(text) if plain else text
    name = tag.removeprefix(_STANDARD_TAG)
    if name == "binary":
        return base64.b64decode(text).decode(errors="replace")
    if name not in _TAGGED:
        return text
    value = _resolve_plain(text)
    if type(value) not in _TAGGED[name]:
        raise ValueError(f"the value is not the !!{name} that its tag says; remove the tag")
    return value


def key_text(key: Scalar) -> str:
    """JSON has only strings as keys, so `1: a` and `on: a` have the keys "1" and "true"."""
    if key is None:
        raise ValueError("a key cannot be empty or null; put it in quotes")
    return str(key).lower() if isinstance(key, bool) else str(key)


def _resolve_plain(text: str) -> Scalar:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    if _NOT_FINITE.fullmatch(text):
        raise ValueError(f"JSON has no number {text}; put it in quotes")
    digits = text if text.startswith("._") else text.replace("_", "")
    for base, form in _INTEGERS.items():
        if form.fullmatch(digits) and -(2**63) <= (whole := int(digits, base)) < 2**64:
            return whole if whole < 2**63 else float(whole)
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        # On its way through JSON, 2.0 becomes 2.
        return int(number) if number.is_integer() and abs(number) < 2**63 else number
    return text
