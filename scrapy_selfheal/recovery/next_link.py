"""Finds the link to the next page. Its neighbours look just like it, so content alone cannot tell."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from math import prod
from urllib.parse import urljoin

from w3lib.url import safe_url_string

from ..page.context import names
from ..page.controls import is_disabled
from ..page.text import as_label
from ..page.tree import Element, PageTree, base_url
from ..page.urls import is_next_address
from ..values.fields import Cell
from ..values.patterns import cut
from ..wrapper.model import FieldModel
from .outcome import FieldMatch, Recovered

_LINKS = ("a", "link")
_MEDIA = ("img", "script", "source", "iframe", "meta", "form", "option")  # their addresses are not followed by a click
_ADDRESS = r"(?:https?://|[/?])[^\s'\"<>]+"
_QUOTED_ADDRESS = rf"['\"]({_ADDRESS})['\"]"
_BACKWARD = ("prev", "previou")  # names lose a final s
_FORWARD = re.compile(r"^\W*(next|older|((load|show|view|see) )?more)\b|^[›»→>]$", re.IGNORECASE)


def onward_links(root: Element, url: str, encoding: str) -> frozenset[str]:
    """The addresses of the links whose mark-up or words say that they lead to the next page."""
    links = set()
    for link in root.iter("a", "link"):
        if link.get("href") and ("next" in _said(link) or _FORWARD.search(link.text_content().strip())):
            with suppress(ValueError):
                links.add(safe_url_string(urljoin(base_url(root, url), link.get("href").strip()), encoding))
    return frozenset(links)


def _said(link: Element) -> set[str]:
    """The words by which the mark-up names a link."""
    return {*names(link), *names(link.getparent())}


def find_next_link(model: FieldModel, page: PageTree, may_follow: Callable[[str], bool]) -> Recovered:
    """The likeliest link to the next page, as the one value of a field. Nothing, on the last page."""
    learned = {text for text, share in model.context.afters.items() if share > 0.5 and text != "0"}
    found: list[tuple[FieldMatch, Cell]] = []
    for node in range(1, len(page.tags)):  # the root is no link, though its `xmlns` is an address
        cell = _address(page, node)
        if cell and (match := _as_next_link(model, page, node, cell, learned)) and may_follow(cell.text):
            found.append((match, cell))
    if not found:
        return Recovered()
    match, cell = max(found, key=lambda link: link[0].confidence)
    return Recovered([0], [{model.name: [cell]}], {model.name: match}, confidence=match.confidence)


def _as_next_link(model: FieldModel, page: PageTree, node: int, cell: Cell, learned: set[str]) -> FieldMatch | None:
    """What speaks for an element leading to the next page; None if nothing does. `learned` are the old link's words."""
    tag, text, said = page.tags[node], page.whole(node).text, _said(page.elements[node])
    if not said.isdisjoint(_BACKWARD) or is_disabled(page.elements[node]):
        return None
    follows = is_next_address(page.url, page.base, cell.text)
    reasons = {
        "its address is this page's, one further": 0.8 * follows,
        "it is marked as the next page": 0.75 * ("next" in page.attribute(node, "rel").split()),
        "its mark-up calls it 'next'": 0.5 * ("next" in said),
        "it has the same words as before": 0.6 * (as_label(text) in learned),
        "its words point onward": 0.4 * bool(_FORWARD.search(text)),
        "it is this page's address with another query": 0.55 * (tag not in _LINKS and _is_same_path(page, cell)),
    }
    chances = {reason: chance for reason, chance in reasons.items() if chance}
    if not chances:
        return None
    # If the old link's address was the page's own, one further, any other address is less likely.
    trust = 0.8 if model.context.leads_on and not follows else 1
    doubt = prod(1 - chance * trust for chance in chances.values())
    return FieldMatch(1 - doubt - 0.01 * (tag != "a"), "; ".join(chances))  # in a tie, a plain link wins


def _address(page: PageTree, node: int) -> Cell | None:
    """Where an element leads: as a link, or as a button whose script takes the address from an attribute."""
    href = page.ref(node, "@href") if page.tags[node] in _LINKS else None
    if href and not href.text.startswith(("#", "javascript:")):
        return Cell(href.text, page.source(href), "", href)
    for ref in page.attributes(node) if page.attrs[node] and page.tags[node] not in _MEDIA else ():
        pattern = _QUOTED_ADDRESS if ref.accessor in ("@onclick", "@href") else ""
        if (texts := cut(pattern, ref.text)) and re.fullmatch(_ADDRESS, texts[0]):
            return Cell(texts[0], page.source(ref), pattern, ref)
    return None


def _is_same_path(page: PageTree, cell: Cell) -> bool:
    """Whether an address is the page's own with another query, as one with an offset or a cursor is."""
    path, _, query = cell.text.partition("?")
    return bool(query) and page.url.partition("?")[0].endswith(path) and not page.url.endswith(query)
