"""Knows the pages that a site serves in place of its content."""

from __future__ import annotations

import re

from ..page.text import digest
from ..page.tree import Page
from ..recovery.outcome import Recovered
from ..wording import BLOCKS as BLOCKS
from ..wording import LOGIN_FORM, NOT_FOUND, ROBOT_CHECK
from ..wording import NO_RESULTS as NO_RESULTS
from ..wrapper.model import Wrapper

_CHALLENGE = re.compile(
    r"captcha|(are|not) (you )?a (ro)?bot|you are (a )?(human|person)|checking your browser|just a moment"
    r"|unusual traffic|access denied|too many requests|enable (javascript|cookies)",
    re.IGNORECASE,
)
_CHALLENGE_MARKUP = re.compile(r"captcha|cf-chl|challenge-(form|platform)|turnstile", re.IGNORECASE)
_NOT_FOUND = re.compile(
    r"^\W*(error\W*)?404(\W*error)?\W*$|^\W*(\w+\W+){0,3}not found\W*$|\b(could|can)(n.t| ?not) (find|be found)\b"
    r"|\b(no longer|does(n.t| not)) exists?\b|\bis no longer available\b",
    re.IGNORECASE,
)
_NO_RESULTS = re.compile(r"^\W*(sorry\W+)?((no|0) (results|matches)\b|nothing (was )?found)", re.IGNORECASE)
_SHORT_PAGE = 1200  # characters of text
_THIN_PAGE = 12  # strings
_LONGEST_HEADING = 80


def obstacle(page: Page) -> str | None:
    """What a page is, if it stands in for the content."""
    # These two often come with suggestions that look just like records, so their length says nothing.
    heading = next((page.whole(node).text for node, tag in enumerate(page.tags) if tag == "h1"), "")
    if len(heading) < _LONGEST_HEADING and _NOT_FOUND.search(heading):
        return NOT_FOUND
    if _NO_RESULTS.search(heading):
        return NO_RESULTS
    texts = _content(page)
    if sum(map(len, texts)) > _SHORT_PAGE:
        return None
    headlines = [text.text for text in page.texts if page.tags[text.node] in ("title", "h1", "h2", "p", "label")][:6]
    if any(map(_CHALLENGE.search, headlines)) or any(map(_CHALLENGE_MARKUP.search, set(page.classes))):
        return ROBOT_CHECK
    inputs = (
        page.elements[node] for node, tag in enumerate(page.tags) if tag == "input" and not page.boilerplate[node]
    )
    if len(texts) < 20 and any(each.get("type") == "password" for each in inputs):
        return LOGIN_FORM
    return NOT_FOUND if len(texts) < _THIN_PAGE and any(map(_NOT_FOUND.search, headlines[:3])) else None


def offers_suggestions(wrapper: Wrapper, page: Page, recovered: Recovered) -> bool:
    """Whether a page says that it has no results, and what we found on it falls short of its usual records."""
    whole = all(model.name in recovered.findings for model in wrapper.required)
    if wrapper.records is None or (whole and len(recovered.rows) >= 0.6 * wrapper.records_per_page):
        return False
    shown = (text for text in page.texts if not page.hidden[text.node] and not page.boilerplate[text.node])
    notices = (text.text for text in shown if len(text.text) < _LONGEST_HEADING and _NO_RESULTS.search(text.text))
    # A page may always hold the notice, for a script to show.
    return any(digest(notice.lower()) not in wrapper.template for notice in notices)


def is_thin(page: Page) -> bool:
    return len(_content(page)) < _THIN_PAGE


def _content(page: Page) -> list[str]:
    return [text.text for text in page.texts if not page.boilerplate[text.node] or page.tags[text.node] == "title"]


def has_room_for_records(wrapper: Wrapper, page: Page) -> bool:
    """Whether a page has enough text outside the known frame that its records could be hiding in it."""
    unknown = sum(
        page.class_path[text.node] not in wrapper.idle_paths
        and not page.boilerplate[text.node]
        and not page.hidden[text.node]
        for text in page.texts
    )
    return unknown > max(6, min(len(wrapper.present) * wrapper.records_per_page / 2, 20))
