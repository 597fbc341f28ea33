"""Masks credentials, by their form or by their known values. The agent runs this file too."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from urllib.parse import quote

MASK = "***"
# Shorter values, such as `true` or `10`, would match ordinary text.
MIN_LENGTH = 6
# What is left of a value where a line was cut is masked from this length on.
MIN_REST = 8
MAX_FILE_BYTES = 16 * 1024
# A key within a file of settings, or a line of a PEM file.
_KEY_IN_FILE = r"[A-Za-z0-9+/_-]{20,}"

_KEY = r"(?:password|passwd|passphrase|secret|(?:api|access|secret|private)[_-]?key)"
# A tokenizer's special tokens are no credentials.
_SPECIAL = ("pad", "eos", "bos", "unk", "sep", "cls", "mask", "start", "stop")
_TOKEN = "token" + "".join(f"(?<!{kind}_token)" for kind in _SPECIAL) + r"(?!=\d{1,7}\b)"
# These are a constant, a variable in a traceback's line of code, and a value that is masked.
_NO_VALUE = (
    r"(?!(?:none|null|true|false)\b"
    rf"|[a-z_.]{{0,64}}(?:{_KEY}|token)[,)]"
    r"|\$\{\w{1,256}\}|[=<\[])"
)

# Every repeat is bounded or starts at a literal, since tenants choose the text.
_PASSWORDS = re.compile(
    # Each form begins in one of these ways. Looking for them first is several times as quick.
    r"(?=[:?&;]|pa|pr|se|to|a[cpu]|be)(?:"
    # A URL's password, which may hold an @ of its own, or a token in place of its user.
    r"(?P<url>://[^\s/:@]{0,256}:)(?!\d{1,5}/)(?:[^\s/]{1,512}|[^\s@]{1,512})(?=@)"
    r"|(?P<user>://)[\w-]{20,512}(?=@)"
    # A parameter of a signed URL or of a connection string.
    r"|(?P<parameter>[?&;][\w-]{0,32}?(?:password|pwd|secret|token|signature|sig|api_?key)=)"
    r"[^\s&;'\"]+"
    # A pair such as `password=x`, `token='x'` or `"password": "x"`.
    rf"|(?P<quoted>(?:(?:{_KEY}|{_TOKEN})=|{_KEY}['\"]: ?)(?P<quote>['\"])){_NO_VALUE}"
    r"(?:(?!(?P=quote)).){1,4096}"
    rf"|(?P<pair>(?:{_KEY}|{_TOKEN})=){_NO_VALUE}[^\s'\"]{{0,4096}}[^\s'\",;)]"
    r"|(?P<authorization>Authorization['\"]?[:=] ?['\"]?(?:Basic|Bearer|Token) )[\w.~+/=-]+"
    r"|(?P<header>\bBearer )[\w.~+/=-]{20,})",
    re.IGNORECASE,
)


def mask_passwords(text: str) -> str:
    return _PASSWORDS.sub(lambda found: found[found.lastgroup or 0] + MASK, text)


def names_by_value(found: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Takes names and values. Gives the name for each form of a value, longest form first."""
    names = {}
    for name, value in found:
        whole = value.strip()
        forms = [whole, repr(whole)[1:-1], quote(whole, safe="", errors="replace")]
        if re.search(r"[\s\"]", whole):
            forms += [key for key in re.findall(_KEY_IN_FILE, whole) if re.search(r"\d", key)]
        names.update({form: name for form in forms if len(whole) >= MIN_LENGTH})
    return {value: names[value] for value in sorted(names, key=len, reverse=True)}


def mask_secrets(text: str, names: Mapping[str, str]) -> str:
    """Puts its name in the place of each value from `names_by_value`, and masks passwords."""
    for value, name in names.items() if text else ():
        text = _without(text, value, name)
    return mask_passwords(text)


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
