"""Knows the pages that a site serves in place of its content."""

from __future__ import annotations

import re

from ..page.tree import Page
from ..wrapper.model import Wrapper

_CHALLENGE = re.compile(
    r"captcha|(are|not) (you )?a (ro)?bot|you are (a )?(human|person)|checking your browser|just a moment"
    r"|unusual traffic|access denied|too many requests|enable (javascript|cookies)",
    re.IGNORECASE,
)
_CHALLENGE_MARKUP = re.compile(r"captcha|cf-chl|challenge-(form|platform)|turnstile", re.IGNORECASE)
_SHORT_PAGE = 1200  # characters of text


def obstacle(page: Page) -> str | None:
    """What a short page is, if it stands between us and the content."""
    texts = [text.text for text in page.texts if not page.furniture[text.node] or page.tags[text.node] == "title"]
    if sum(map(len, texts)) > _SHORT_PAGE:
        return None
    headlines = [text.text for text in page.texts if page.tags[text.node] in ("title", "h1", "h2", "p", "label")]
    if any(_CHALLENGE.search(text) for text in headlines[:6]) or any(map(_CHALLENGE_MARKUP.search, set(page.classes))):
        return "a robot check"
    inputs = (page.elements[node] for node, tag in enumerate(page.tags) if tag == "input" and not page.furniture[node])
    return "a login form" if len(texts) < 20 and any(each.get("type") == "password" for each in inputs) else None


def has_room_for_records(wrapper: Wrapper, page: Page) -> bool:
    """Whether a page has enough text outside the known frame that its records could be hiding in it."""
    unknown = sum(
        page.look[text.node] not in wrapper.idle_looks and not page.furniture[text.node] and not page.hidden[text.node]
        for text in page.texts
    )
    return unknown > max(6, min(len(wrapper.present) * wrapper.records_per_page / 2, 20))
