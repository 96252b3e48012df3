"""Whether a value is a secret, by its name and its form. The less the name says, the more the form has to.

Forms are judged by the kinds of their characters alone, so that a masked value is judged as the real one was.
"""

from __future__ import annotations

import re
from enum import IntEnum
from functools import lru_cache


class Suspicion(IntEnum):
    """How much a value's name, or its place, says that it is a secret."""

    NONE = 0
    FAINT = 1  # a hidden input, or `code` in an address
    POSSIBLE = 2  # `key`, which also names sort orders and records
    CONTAINED = 3  # a member of an object with a secret's name, where there are user names and dates too
    LIKELY = 4  # `token` and `signature`, which also name coins and functions
    CERTAIN = 5  # `password`


# Where the name leaves doubt, a secret has a random run of letters and digits at least this long.
_SHORTEST_RANDOM = {Suspicion.FAINT: 16, Suspicion.POSSIBLE: 12, Suspicion.CONTAINED: 8}

# Every name that raises suspicion holds one of these, so they are all that a long text is searched for.
STEMS = (
    *("token", "secret", "pass", "pwd", "key", "auth", "sig", "sess", "sid", "srf", "jwt", "bearer", "cookie"),
    *("credential", "nonce", "otp", "hmac", "appid", "app_id", "app-id", "code=", "state=", "ticket="),
)

# These patterns read a name as lower-case words with spaces between them.
_ALWAYS = r"(?:pass ?(?:word|wd|phrase|code)|pwd|secret|credential|authori[sz]ation|[cx]srf|jwt|bearer)"
_KINDS_OF_KEY = (
    r"(?:api|access|private|secret|client|app|application|auth|licen[sc]e|subscription|consumer|developer|master"
    r"|signing|encryption|security|sess|session|form)"
)
_CURSOR = re.compile(r"(?:page|paging|pagination|next|prev|previous|continuation|cursor) ?token$")
_BY_ENDING = (
    (re.compile(rf"(?:{_ALWAYS}|{_KINDS_OF_KEY} ?key|. ?token|sess(?:ion)? ?id)s?$"), Suspicion.CERTAIN),
    (re.compile(r"(?:\b(?:token|signature|sig|o?auth|pass|cookie|otp|hmac)|nonce)s?$"), Suspicion.LIKELY),
    (re.compile(r"\b(?:session|sess|sid)$"), Suspicion.CONTAINED),
    (re.compile(r"(?:key|\bapp ?id)s?$"), Suspicion.POSSIBLE),
)
_INSIDE = re.compile(rf"(?:{_ALWAYS}|{_KINDS_OF_KEY} ?key|token|\bo?auth)\b")
_OF_ADDRESSES = frozenset({"code", "state", "ticket"})  # how a login hands over to another site
_IDENTIFIER = re.compile(r"(?:id|sku|isbn|ean|gtin|asin|product|item|variant|article|slug|url|name|code)s?$")
_WORDS_OF_NAME = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")

_FLAGS = frozenset({"true", "false", "null", "none", "undefined"})
_RUN = re.compile(r"[^\W_]+")
_PLAIN_RUN = re.compile(r"[A-Z]?[a-z]{1,15}(?:[A-Z][a-z]{2,15})*(?:[A-Z][a-z])?|[A-Z]{1,11}|[0-9]{1,15}")
_SHORT_WORD = re.compile(r"[A-Z]?[a-z]{1,10}|[A-Z]{1,5}|[0-9]{1,5}")
_PROSE = re.compile(r'[\s(){}"]')  # or code
_HEADER_VALUE = re.compile(r"[\w.-]+=\S|(?:Basic|Bearer|Token) \S+$")
_WEB_ADDRESS = re.compile(r"(?:https?:)?//")
_SHORTEST_DISTINCTIVE = 6
_END_OF_NAME = 100  # characters that are read, as the last words say what a name holds

_PRIVATE = re.compile(
    r"proxy|cookie|auth(?!or)|authori[sz]ation|token|secret|passw|passphrase|credential|header|session|zyte|http_"
    r"|(pass|pwd)(?![a-z])|playwright_context_kwargs",
    re.IGNORECASE,
)
_KEY = re.compile(r"keys?(?![a-z])", re.IGNORECASE)


def _words(name: str) -> str:
    """'X-Api-Key2' and 'xApiKey' both give 'x api key'."""
    return " ".join(_WORDS_OF_NAME.findall(name[-_END_OF_NAME:])).lower()


@lru_cache(maxsize=4096)
def suspicion_of(name: str, in_address: bool = False) -> Suspicion:
    """A name's last word says what it holds: `reset_password` is a secret, and `password_hint` need not be."""
    words = _words(name)
    if _CURSOR.search(words):
        return Suspicion.NONE
    for ending, suspicion in _BY_ENDING:
        if ending.search(words):
            return suspicion
    if _INSIDE.search(words):
        return Suspicion.POSSIBLE
    return Suspicion.FAINT if in_address and words in _OF_ADDRESSES else Suspicion.NONE


def suspicion_of_hidden_input(name: str) -> Suspicion:
    """Forms keep their tokens in hidden inputs under any name, and the ids of their records too."""
    unnamed = Suspicion.NONE if _IDENTIFIER.search(_words(name)) else Suspicion.FAINT
    return max(suspicion_of(name), unnamed)


def is_secret(name: str, value: str) -> bool:
    return confirms(suspicion_of(name), value)


def confirms(suspicion: Suspicion, value: str) -> bool:
    """Whether a value has the form of a secret, for one under such suspicion."""
    if suspicion == Suspicion.NONE or value.lower() in _FLAGS:
        return False
    if len(value) < 2 or not _RUN.search(value):  # as in `accesskey="s"`
        return False
    if suspicion == Suspicion.CERTAIN:
        return True
    if _WEB_ADDRESS.match(value):  # its own parameters are judged one by one
        return False
    if _PROSE.search(value) and not _HEADER_VALUE.match(value):
        return False
    if suspicion == Suspicion.LIKELY:
        return not _SHORT_WORD.fullmatch(value)
    return _has_random_run(value, _SHORTEST_RANDOM[suspicion])


def is_distinctive(secret: str) -> bool:
    """Whether a text can be taken for this secret wherever it stands. A word or a sentence cannot."""
    return not _PROSE.search(secret) and _has_random_run(secret, _SHORTEST_DISTINCTIVE)


def _has_random_run(value: str, shortest: int) -> bool:
    runs = (run for run in _RUN.findall(value) if len(run) >= shortest and run.isascii())
    return not all(map(_PLAIN_RUN.fullmatch, runs))


def is_private(name: str) -> bool:
    """Whether a key of a request's meta or arguments is one whose value is not stored at all, not even masked."""
    return bool(_KEY.search(name)) or _is_surely_private(name)


def is_private_field(name: str, value: object) -> bool:
    """Like `is_private`, for a field of an item. There a `key` mostly names the record, so its form has to tell."""
    if _is_surely_private(name):
        return True
    return bool(_KEY.search(name)) and confirms(Suspicion.POSSIBLE, str(value))


def _is_surely_private(name: str) -> bool:
    return bool(_PRIVATE.search(name)) or suspicion_of(name) >= Suspicion.LIKELY
