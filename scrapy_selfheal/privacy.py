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
_SECRET_KEY = (
    r"token|secret|passw|passphrase|credential|authori[sz]ation|signature|cookie|csrf|xsrf|jwt|bearer|nonce"
    r"|(?:api|access|private|secret|client|app|auth|licen[sc]e)[_-]?key|sess(?:ion)?[_-]?id|auth(?![a-z])|pwd"
)
_QUOTE = rb"""(?:\\*"|'|&quot;)"""
_KEY = re.compile(rb"(?:%s)[\w-]{0,20}%s?\s*:\s*" % (_SECRET_KEY.encode(), _QUOTE))
# A string, with the type of a packed one; or a list or an object with nothing nested in it.
_HELD = re.compile(rb"(%s)(?:str:)?(.*?)(?<!\\)\1|[\[{]([^\[\]{}]{0,5000})[\]}]" % _QUOTE, re.DOTALL)
_MEMBER = re.compile(rb"(%s)(?:str:)?(.*?)(?<!\\)\1(\s*:)?" % _QUOTE, re.DOTALL)
_ESCAPE_OR_RUN = re.compile(
    rb"%[0-9A-Fa-f]{2}|\\u[0-9A-Fa-f]{4}|\\.|&#?\w{2,6};|^(?:none|bool|int|float|decimal|list|date\w*|other):.*|[0-9A-Za-z]+"
)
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


def without_secret_keys(content: bytes) -> bytes:
    """The same for the strings that JSON or JavaScript holds under a key that is named like a secret."""
    masked = bytearray(content)
    for key in _KEY.finditer(content.lower()):
        if held := _HELD.match(content, key.end(), key.end() + 10_000):
            for string in (
                [held] if held[1] else (own for own in _MEMBER.finditer(content, *held.span(3)) if not own[3])
            ):
                masked[slice(*string.span(2))] = _ESCAPE_OR_RUN.sub(_masked, string[2])
    return bytes(masked)


def page_without_secrets(text: str) -> bytes:
    return without_secret_keys(without_secrets(text.encode("utf-8", "replace")))


def as_masked(text: str) -> str:
    return _ESCAPE_OR_RUN.sub(_masked, text.encode("utf-8", "replace")).decode()


def is_secret_key(key: str) -> bool:
    return bool(re.search(_SECRET_KEY, key.lower()))


def _masked(match: re.Match[bytes]) -> bytes:
    return match[0].translate(_MASK) if match[0].isalnum() else match[0]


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
