"""What a person sees around a query's result: its caption, its headings, and whether it is struck out or hidden."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import chain, islice, takewhile
from typing import NamedTuple

from .text import as_label, collapse, digest, words
from .tree import Element, Source, element_of, is_unseen

STRUCK, HIDDEN = "struck out", "hidden"
STRUCK_TAGS = ("del", "s", "strike")
_STRUCK_WORDS = frozenset({"strike", "strikethrough", "struck", "crossed", "through"})
_FORMER_WORDS = frozenset({"old", "was", "former", "previou", "original", "compare"})
_HEADINGS = ("h2", "h3", "h4", "h5", "h6", "caption", "legend")
_LONGEST_CAPTION = 40  # characters
_TEXTS_OF_CAPTION = 4  # text nodes that are read for one
_MOST_HEADINGS = 20  # that are looked at among the siblings of one element
# In elements, from a result outwards. What is further out is about more than one value.
_REACH_OF_STRIKE = 4
_REACH_OF_CAPTION = 3


class Caption(NamedTuple):
    text: str
    element: Element  # that holds the text

    @property
    def key(self) -> int:
        """0 for one that tells of a record, as '3 reviews' does, and not of a place."""
        return 0 if any(map(str.isdigit, self.text)) else digest(as_label(self.text))


def _holders(element: Element) -> Iterator[Element]:
    """An element and its ancestors within the body."""
    return takewhile(lambda holder: holder.tag not in ("body", "html"), chain([element], element.iterancestors()))


def traits_of(result: Source) -> set[str]:
    traits = {STRUCK} if is_struck_out(result) else set()
    if any(map(is_unseen, _holders(element_of(result)))):
        traits.add(HIDDEN)
    return traits


def is_struck_out(result: Source) -> bool:
    return any(map(_is_struck, islice(_holders(element_of(result)), _REACH_OF_STRIKE)))


def names_a_former_value(said: Collection[str]) -> bool:
    return not (_STRUCK_WORDS | _FORMER_WORDS).isdisjoint(said)


def _is_struck(element: Element) -> bool:
    is_named = _names_a_struck_value(element.get("class", ""))
    return is_named or element.tag in STRUCK_TAGS or "line-through" in element.get("style", "")


@lru_cache(maxsize=4096)
def _names_a_struck_value(classes: str) -> bool:
    said = words(classes)
    return not _STRUCK_WORDS.isdisjoint(said) or ("price" in said and not _FORMER_WORDS.isdisjoint(said))


def own_caption(element: Element) -> Caption | None:
    """What an element says, if that is short enough for a caption; of 'Width: 12 cm', the start."""
    text = collapse("".join(islice(element.itertext(), _TEXTS_OF_CAPTION))).partition(":")[0]
    return Caption(text, element) if len(text) <= _LONGEST_CAPTION and any(map(str.isalpha, text)) else None


def caption_before(result: Source) -> Caption | None:
    """The short text just before a result, or at its start."""
    element = element_of(result)
    if getattr(result, "is_tail", False):
        return own_caption(result.getparent()) if isinstance(result.getparent().tag, str) else None
    if isinstance(result, str) and ": " in result[:_LONGEST_CAPTION] and not getattr(result, "is_attribute", False):
        return own_caption(element)
    return _caption_before_element(element)


def _caption_before_element(element: Element) -> Caption | None:
    for holder in islice(_holders(element), _REACH_OF_CAPTION):
        before, parent = next(holder.itersiblings("*", preceding=True), None), holder.getparent()
        if parent is None:
            break
        text = collapse((parent.text if before is None else before.tail) or "")
        if text.strip(":"):
            return Caption(text.strip(": "), parent) if len(text) <= _LONGEST_CAPTION and as_label(text) else None
        if before is not None:
            return own_caption(before)
    return None


def headings_of(result: Source) -> Iterator[Caption]:
    """The headings of the sections that a result is in, from the innermost. A page's title is none."""
    element = element_of(result)
    table_caption = element.find("caption") if element.tag == "table" else None
    if table_caption is not None and (caption := own_caption(table_caption)):
        yield caption
    for heading in _headings_over(element):
        yield own_caption(heading) or Caption("0", heading)  # one with a digit has no key


def _headings_over(element: Element) -> Iterator[Element]:
    rank = "h7"
    for holder in _holders(element):
        for heading in islice(holder.itersiblings(*_HEADINGS, preceding=True), _MOST_HEADINGS):
            if heading.tag in ("caption", "legend"):
                yield heading
            elif heading.tag < rank:
                rank = heading.tag
                yield heading
