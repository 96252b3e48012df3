"""On the day of a sale, yesterday's price is still on the page, and is no longer the price."""

from __future__ import annotations

from collections.abc import Collection
from decimal import Decimal
from itertools import islice

from ..page.surroundings import is_struck_out, names_a_former_value
from ..page.text import words
from ..page.tree import Element, Source, element_of, whole_text
from ..reads.evaluator import is_attribute
from ..values.parsing import read_number

_REGULAR = frozenset({"regular", "usual", "usually", "normal", "normally", "base", "rrp", "msrp"})
_REDUCED = frozenset({"sale", "now", "today", "current", "special", "deal", "discounted", "reduced", "final"})
_LEVELS = 3  # elements around a price in which another is looked for
_MOST_TEXTS = 8  # of an element that holds the prices of one thing
_LONGEST = 30  # characters of a price with its words
_DEEPEST_CUT = 10  # an amount that is this many times lower is something else, such as the postage


def are_two_prices(higher: Collection[str], lower: Collection[str]) -> bool:
    """Whether the words that go with two amounts say that the higher is the usual price, and the lower today's."""
    return not _REGULAR.isdisjoint(higher) or names_a_former_value(higher) or not _REDUCED.isdisjoint(lower)


def may_be_reduced(price: Decimal, amount: Decimal) -> bool:
    """Whether an amount may be a price after a reduction."""
    return price / _DEEPEST_CUT < amount < price


def is_former(source: Source) -> bool:
    """Whether a value is struck out, or is a price with a reduced one beside it."""
    return is_struck_out(source) or _is_undercut(source)


def _is_undercut(source: Source) -> bool:
    text, element = whole_text(source).strip(), element_of(source)
    price = read_number(text) if len(text) <= _LONGEST and not is_attribute(source) else None
    if not price:
        return False
    others = _nearest_amounts(element, _unit(text), price)
    if len(others) != 1:
        return False
    [(other, amount)] = others
    return may_be_reduced(price, amount) and are_two_prices(_words_at(element), _words_at(element_of(other)))


def _nearest_amounts(element: Element, unit: set[str], price: Decimal) -> list[tuple[Source, Decimal]]:
    """The texts with other amounts of a unit, in the innermost small element around a price that has any."""
    for holder in islice(element.iterancestors(), _LEVELS):
        if _has_many_texts(holder):
            break
        texts = holder.xpath("descendant::text()[normalize-space()]")
        amounts = [(text, read_number(text)) for text in texts if len(text) <= _LONGEST and _unit(text) == unit]
        if others := [(text, amount) for text, amount in amounts if amount is not None and amount != price]:
            return others
    return []


def _has_many_texts(holder: Element) -> bool:
    """It stops counting early, as the element may be a list of thousands of records that each ask."""
    texts = (text for text in holder.itertext() if text.strip(" \t\r\n"))
    return next(islice(texts, _MOST_TEXTS, None), None) is not None


def _unit(text: str) -> set[str]:
    """Its signs of a currency, and whether it has cents."""
    signs = {char for char in text if not char.isalnum() and char not in " \n\t:.,"}
    return signs or {"".join(char for char in text.strip()[-3:-2] if char in ".,")}


def _words_at(element: Element) -> list[str]:
    """Those of an element's names and its text, and of what stands just before it."""
    return list(words(f"{element.get('class', '')} {whole_text(element)[:_LONGEST]} {_lead(element)[-_LONGEST:]}"))


def _lead(element: Element) -> str:
    """The text before an element, unless that is another amount; for an only child, its parent's names too."""
    before, parent = element.getprevious(), element.getparent()
    if before is not None:
        text = whole_text(before)
        return f"{before.tail or ''} {text if read_number(text[:_LONGEST]) is None else ''}"
    if parent is None:
        return ""
    return f"{parent.text or ''} {parent.get('class', '') if element.getnext() is None else ''}"
