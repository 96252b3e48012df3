"""Finds the link to the next page. Its neighbours look just like it, so content alone cannot tell."""

from __future__ import annotations

import re
from collections import defaultdict
from contextlib import suppress
from urllib.parse import urljoin

from w3lib.url import safe_url_string

from ..page.context import names
from ..page.text import as_label
from ..page.tree import Element, Page, TextRef, base_url
from ..page.urls import is_next_address
from ..values.fields import Cell
from ..wrapper.model import FieldModel
from .outcome import Finding, Recovered

_FORWARD = re.compile(r"^\W*(next|older|more)\b|^[›»→>]$", re.IGNORECASE)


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


def find_next_link(model: FieldModel, page: Page) -> Recovered:
    """Nothing, on the last page."""
    learned = {text for text, share in model.context.afters.items() if share > 0.5 and text != "0"}
    found: dict[str, list[tuple[float, str, TextRef]]] = defaultdict(list)
    for node, tag in enumerate(page.tags):
        if tag in ("a", "link") and (ref := page.ref(node, "@href")) and not ref.text.startswith(("#", "javascript:")):
            text, said = page.whole(node).text, _said(page.elements[node])
            if "disabled" in said or "prev" in said or "previou" in said:
                continue
            follows = is_next_address(page.url, page.base, ref.text)
            reasons = {
                "its address is this page's, one further": 0.8 * follows,
                "it is marked as the next page": 0.75 * ("next" in page.attribute(node, "rel").split()),
                "its mark-up calls it 'next'": 0.5 * ("next" in said),
                "it has the same words as before": 0.6 * (as_label(text) in learned),
                "its words point onward": 0.4 * bool(_FORWARD.search(text)),
            }
            doubt = 1.0
            for chance in reasons.values():
                doubt *= 1 - chance * (1 if follows or not model.context.leads_on else 0.8)
            if doubt < 1:
                why = "; ".join(reason for reason, chance in reasons.items() if chance)
                found[ref.text].append((1 - doubt - 0.01 * (tag == "link"), why, ref))
    if not found:
        return Recovered()
    confidence, why, ref = max(max(links) for links in found.values())
    row = {model.name: [Cell(ref.text, page.source(ref), "", ref)]}
    return Recovered([0], [row], {model.name: Finding(confidence, why)}, confidence=confidence)
