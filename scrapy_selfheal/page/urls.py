"""What a URL says about its page."""

from __future__ import annotations

import re
from urllib.parse import parse_qsl, urljoin, urlsplit, urlunsplit

_NUMBER = re.compile(r"\d{1,9}")
_LINK_ATTRIBUTE = re.compile(r"@(href|src|poster|data-[\w-]*(src|href|url|link|image|original))$")


def site_of(host: str | None) -> str:
    """The site in a page type's name: the host without 'www.'."""
    return (host or "").removeprefix("www.")


def is_link_attribute(accessor: str) -> bool:
    """Whether an attribute such as '@href' holds a URL."""
    return bool(_LINK_ATTRIBUTE.match(accessor))


def url_kind(url: str) -> str:
    """What pages of one kind have in common: '/book/red-fox_12' gives 'book/*'."""
    parts = urlsplit(url)
    steps = [step for step in parts.path.split("/") if step]
    named = [step if re.fullmatch(r"[a-z]{1,20}(\.\w+)?", step) else "*" for step in steps[:1]]
    return "/".join(named + ["*"] * len(steps[1:]))


def url_pattern(url: str) -> str:
    """A finer `url_kind`: '/en/book/red-fox_12' gives 'en/book/*'."""
    steps = [step for step in urlsplit(url).path.split("/") if step]
    return "/".join(
        [step if re.fullmatch(r"[a-z]{1,20}", step) else "*" for step in steps[:-1]] + ["*"] * min(len(steps), 1)
    )


def is_next_address(url: str, base: str, href: str) -> bool:
    """Whether a link leads to the page after this one: the same address with one number raised by one."""
    try:
        here, there = (_tidy(address) for address in (url, urljoin(base, href)))
    except ValueError:
        return False
    ours, theirs = (list(map(int, _NUMBER.findall(address))) for address in (here, there))
    if _NUMBER.sub("", here) == _NUMBER.sub("", there) and len(ours) == len(theirs):
        return [b - a for a, b in zip(ours, theirs, strict=True) if a != b] == [1]
    # The first page often has no number.
    stem = re.sub(r"(index)?\.\w+$", "", here).rstrip("/")
    return there.startswith(stem) and _NUMBER.findall(there[len(stem) :]) == ["2"]


def _tidy(url: str) -> str:
    parts = urlsplit(url)
    query = "&".join(f"{key}={value}" for key, value in sorted(parse_qsl(parts.query)))
    return urlunsplit(("", "", parts.path, query, ""))


def link_family(href: str) -> str:
    """The start of an address, which links of one kind share."""
    path = href.split("/", 3)[-1] if "//" in href[:8] else href.lstrip("./")
    head = path.split("/")[0].split("=")[0]
    return head if head != path else ""
