"""What a URL says about its page."""

from __future__ import annotations

import re
from urllib.parse import parse_qsl, unquote, urljoin, urlsplit, urlunsplit

_NUMBER = re.compile(r"\d{1,9}")
_WORD = re.compile(r"[a-z]{1,20}")
_WORD_OR_FILE = re.compile(r"[a-z]{1,20}(\.\w+)?")
_LINK_ATTRIBUTE = re.compile(r"@(href|src|poster|data-[\w-]*(src|href|url|link|image|original))$")


def site_of(host: str | None) -> str:
    """The site in a page type's name: the host without 'www.'."""
    return (host or "").removeprefix("www.")


def address_key(url: str) -> str:
    """What all the ways of writing one page's address have in common.

    >>> address_key("https://www.shop.test/caf%C3%A9/index.html?b=2&a=1#top")
    'shop.test/café?a=1&b=2'
    """
    parts = urlsplit(url)
    path = unquote(parts.path).removesuffix("/index.html").rstrip("/")
    query = "&".join(sorted(unquote(parts.query).split("&")))
    return f"{site_of(parts.netloc.lower())}{path}?{query}".removesuffix("?")


def is_link_attribute(accessor: str) -> bool:
    """Whether an attribute such as '@href' holds a URL."""
    return bool(_LINK_ATTRIBUTE.match(accessor))


def url_kind(url: str) -> str:
    """What pages of one kind have in common: the first step of their path, and their number of steps.

    >>> url_kind("https://shop.test/book/red-fox_12")
    'book/*'
    """
    steps = _steps(url)
    if not steps:
        return ""
    first = steps[0] if _WORD_OR_FILE.fullmatch(steps[0]) else "*"
    return first + "/*" * (len(steps) - 1)


def url_pattern(url: str) -> str:
    """A path with a star for its last step, and for each other that is no plain word.

    >>> url_pattern("https://shop.test/en/book/red-fox_12")
    'en/book/*'
    """
    steps = _steps(url)
    if not steps:
        return ""
    return "/".join([step if _WORD.fullmatch(step) else "*" for step in steps[:-1]] + ["*"])


def _steps(url: str) -> list[str]:
    return [step for step in urlsplit(url).path.split("/") if step]


def is_next_address(url: str, base: str, href: str) -> bool:
    """Whether a link leads to the page after this one: the same address with one number raised by one."""
    try:
        here, there = (_tidy(address) for address in (url, urljoin(base, href)))
    except ValueError:
        return False
    numbers_here, numbers_there = (list(map(int, _NUMBER.findall(address))) for address in (here, there))
    if _NUMBER.sub("", here) == _NUMBER.sub("", there) and len(numbers_here) == len(numbers_there):
        return [new - old for old, new in zip(numbers_here, numbers_there, strict=True) if old != new] == [1]
    # The first page often has no number.
    stem = re.sub(r"(index)?\.\w+$", "", here).rstrip("/")
    return there.startswith(stem) and _NUMBER.findall(there[len(stem) :]) == ["2"]


def _tidy(url: str) -> str:
    parts = urlsplit(url)
    query = "&".join(f"{key}={value}" for key, value in sorted(parse_qsl(parts.query)))
    return urlunsplit(("", "", parts.path, query, ""))


def link_family(href: str) -> str:
    """The start of an address, which links of one kind share.

    >>> link_family("https://shop.test/tag/red"), link_family("?page=2"), link_family("about")
    ('tag', '?page', '')
    """
    has_host = "//" in href[: len("https://")]
    path = href.split("/", 3)[-1] if has_host else href.lstrip("./")
    head = path.split("/")[0].split("=")[0]
    return head if head != path else ""
