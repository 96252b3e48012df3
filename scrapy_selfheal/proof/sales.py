"""On the day of a sale, yesterday's price is still on the page, and is no longer the price."""

from __future__ import annotations

from collections.abc import Collection
from itertools import islice

from ..page.surroundings import is_struck_out, names_a_former_value
from ..page.text import words
from ..page.tree import Element, Source, element_of, whole_text
from ..values.parsing import read_number

_REGULAR = frozenset({"regular", "usual", "usually", "normal", "normally", "base", "rrp", "msrp"})
_REDUCED = frozenset({"sale", "now", "today", "current", "special", "deal", "discounted", "reduced", "final"})
_LEVELS, _MOST_TEXTS, _LONGEST = 3, 8, 30  # around a price, and in it


def are_two_prices(higher: Collection[str], lower: Collection[str]) -> bool:
    """Whether the words that go with two amounts say that the higher is the usual price, and the lower today's."""
    return not _REGULAR.isdisjoint(higher) or names_a_former_value(higher) or not _REDUCED.isdisjoint(lower)


def is_former(source: Source) -> bool:
    """Whether a value is struck out, or is a price with a reduced one beside it."""
    return is_struck_out(source) or _is_undercut(source)


def _is_undercut(source: Source) -> bool:
    text, element = whole_text(source).strip(), element_of(source)
    price = read_number(text) if len(text) <= _LONGEST and not getattr(source, "is_attribute", False) else None
    if not price:
        return False
    for holder in islice(element.iterancestors(), _LEVELS):
        texts = holder.xpath("descendant::text()[normalize-space()]")
        if len(texts) > _MOST_TEXTS:
            break
        amounts = [(own, read_number(own)) for own in texts if len(own) <= _LONGEST and _unit(own) == _unit(text)]
        others = [(own, amount) for own, amount in amounts if amount is not None and amount != price]
        if len(others) == 1 and price / 10 < others[0][1] < price:
            return are_two_prices(_words_at(element), _words_at(element_of(others[0][0])))
        if others:
            break
    return False


def _unit(text: str) -> set[str]:
    """Its signs of a currency, and whether it has cents."""
    signs = {char for char in text if not char.isalnum() and char not in " \n\t:.,"}
    return signs or {"".join(char for char in text.strip()[-3:-2] if char in ".,")}


def _words_at(element: Element) -> list[str]:
    """Those of its names and its text, and of what stands just before it."""
    before, parent = element.getprevious(), element.getparent()
    if before is None:
        lead = "" if parent is None else f"{parent.text or ''} {parent.get('class', '') * (len(parent) == 1)}"
    else:
        lead = f"{before.tail or ''} {whole_text(before) * (read_number(whole_text(before)[:_LONGEST]) is None)}"
    return list(words(f"{element.get('class', '')} {whole_text(element)[:_LONGEST]} {lead[-_LONGEST:]}"))
