"""What counts as a secret, and how it is kept out of the store and the log."""

from __future__ import annotations

import re

# No pattern crosses a quote, a bracket or a backslash, so HTML and JSON keep their structure.
_USER = re.compile(rb"""://[^/?#\s"'<>\\]{0,500}@""")
_SECRET = re.compile(
    rb"""([?&;](?=[\w-]{3,30}=)(?:[\w-]{0,20}(?:token|secret|password|passwd|signature|credential|sessionid|sessid|api[_-]?key)"""
    rb"""|auth|pwd|sig|sid)=)([^&#;\s"'<>\\]+)""",
    re.IGNORECASE,
)
_ESCAPE_OR_RUN = re.compile(rb"%[0-9A-Fa-f]{2}|[0-9A-Za-z]+")
_MASK = bytes.maketrans(
    b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ", b"0" * 10 + b"x" * 26 + b"X" * 26
)
_PRIVATE = re.compile(
    r"proxy|cookie|auth(?!or)|authori[sz]ation|token|secret|passw|passphrase|credential|header|session|zyte|http_"
    r"|(pass|pwd|keys?)(?![a-z])|playwright_context_kwargs",
    re.IGNORECASE,
)


def without_secrets(content: bytes) -> bytes:
    """A secret parameter keeps its length and shape, as wrappers judge values by those."""
    return _SECRET.sub(lambda found: found[1] + _ESCAPE_OR_RUN.sub(_masked, found[2]), _USER.sub(b"://", content))


def _masked(found: re.Match[bytes]) -> bytes:
    return found[0] if found[0].startswith(b"%") else found[0].translate(_MASK)


def without_credentials(url: str) -> str:
    return re.sub(r"(?<=\w://)[^/?#\s]*@", "", url) if "@" in url else url


def is_private(name: str) -> bool:
    return bool(_PRIVATE.search(name))
