"""What counts as a secret, and how it is kept out of the store and the log."""

from __future__ import annotations

import re
from collections.abc import Iterable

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
_REDIS_SECRET = re.compile(r"(?is)rediss?:/*(.*)@|[?&]password=([^&]+)")
_PRIVATE = re.compile(
    r"proxy|cookie|auth(?!or)|authori[sz]ation|token|secret|passw|passphrase|credential|header|session|zyte|http_"
    r"|(pass|pwd|keys?)(?![a-z])|playwright_context_kwargs",
    re.IGNORECASE,
)


def without_secrets(content: bytes) -> bytes:
    """A secret parameter keeps its length and shape, as wrappers judge values by those."""
    return _SECRET.sub(lambda match: match[1] + _ESCAPE_OR_RUN.sub(_masked, match[2]), _USER.sub(b"://", content))


def _masked(match: re.Match[bytes]) -> bytes:
    return match[0] if match[0].startswith(b"%") else match[0].translate(_MASK)


def without_credentials(url: str) -> str:
    return re.sub(r"(?<=\w://)[^/?#\s]*@", "", url) if "@" in url else url


def without_redis_secrets(message: str, arguments: Iterable[str]) -> str:
    """A message without the credentials of any Redis URL among the arguments that it may quote."""
    secrets = (match[1] or match[2] for argument in arguments for match in _REDIS_SECRET.finditer(argument))
    for secret in filter(None, secrets):
        for form in (secret, repr(secret)[1:-1], re.sub("/+", "/", secret)):  # as typed, quoted, and as a path
            message = message.replace(f"{form}@", "***@").replace(f"password={form}", "password=***")
    return message


def is_private(name: str) -> bool:
    """Whether a key of a request's meta or arguments may hold a secret."""
    return bool(_PRIVATE.search(name))
