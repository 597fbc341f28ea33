"""Masks the credentials that can be told by their form. The agent runs this file too."""

import re

MASK = "***"

# Every repeat is bounded or starts at a literal, since tenants choose the text.
_PASSWORDS = re.compile(
    # A URL's password, which may hold an @ of its own, or a token in place of its user.
    r"(?P<url>://[^\s/:@]{0,256}:)(?!\d{1,5}/)(?:[^\s/]{1,512}|[^\s@]{1,512})(?=@)"
    r"|(?P<user>://)[\w-]{20,512}(?=@)"
    # A parameter of a signed URL or of a connection string.
    r"|(?P<parameter>[?&;][\w-]{0,32}?(?:password|pwd|secret|token|signature|sig|api_?key)=)"
    r"[^\s&;'\"]+"
    r"|(?P<header>\bBearer )[\w.~+/=-]{20,}",
    re.IGNORECASE,
)


def mask_passwords(text: str) -> str:
    return _PASSWORDS.sub(lambda found: found[found.lastgroup or 0] + MASK, text)
