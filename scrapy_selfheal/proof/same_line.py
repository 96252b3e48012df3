"""Finds a lone dated text that has changed in both form and value, so that no known record can show its place."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..page.text import words
from ..page.xpath import quoted
from ..values.pieces import TextForm
from .agreement import OldValues
from .composing import composed, shown
from .locating import selected
from .model import Composition, Place
from .old_texts import caption_in, edges_of
from .pages import ScopeCase

_HAS_DIGIT = "translate(., '0123456789', '') != ."


def place_by_words(values: OldValues, forms: Sequence[TextForm], case: ScopeCase) -> Place | None:
    """An element that starts with a line of the old text's kinds of piece, and that the old words vouch for."""
    dated = [form for form in forms if _is_a_dated_line(form)]
    caption = next(filter(None, map(caption_in, dated)), "")
    for form in dated[:1]:
        composition = Composition(form, [], edges_of(values.texts))
        for xpath in _xpaths(values, caption):
            place = Place(xpath, composition=composition)
            sources = selected(place, values.query, None, case.scopes, case.page)
            text = composed(composition, sources[0], case.scopes) if len(sources) == 1 else None
            if text and _keeps_caption(caption, shown(sources[0]), form):
                return place
    return None


def _is_a_dated_line(form: TextForm) -> bool:
    """A date, with or without times, and with no title but a caption."""
    kinds = [slot.kind for slot in form.slots]
    if kinds[0] == "title" and form.words[1].startswith(":"):
        kinds.pop(0)
    return kinds[:1] == ["date"] and set(kinds[1:]) <= {"time"}


def _xpaths(values: OldValues, caption: str) -> Iterator[str]:
    """The innermost elements that start with the old caption; and the first in which the read still looks."""
    if caption:
        captioned = f"*[starts-with(normalize-space(), {quoted(caption)})][{_HAS_DIGIT}]"
        yield f".//{captioned}[not(.//{captioned})]"
    holders, _, last_step = values.query.read.xpath.rpartition("/")
    if holders and last_step == "text()" and "|" not in holders and not values.query.read.variables:
        yield f"({holders.rstrip('/')})[1]"


def _keeps_caption(old: str, text: str, form: TextForm) -> bool:
    """The callback is given a caption that is a title, so that may be reworded. A constant one must be the old."""
    new = text[: form.typed_pieces(text)[0].start]
    if form.slots[0].kind == "title":
        return not set(words(old)).isdisjoint(words(new))
    return words(old) == words(new)
