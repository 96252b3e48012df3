"""The pieces of which a read's old texts may be made."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from ..page.text import collapse
from ..values.pieces import Piece, Slot, TextForm, text_form
from .composing import has_other_words
from .pages import facts_in

SEPARATOR = re.compile(r"(\s*[,:;|·•@–—(]\s*|\)$| [-/] | at )")
_MOST_TITLES = 4  # in one text, which is prose if it has more
_HALF_A_DAY = 12  # hours


def forms_of(texts: Sequence[str], strings: Collection[str]) -> Iterator[TextForm]:
    """The forms that most old texts have, those with fewer pieces first. `strings` are those of the spider's code."""
    texts = list(dict.fromkeys(map(collapse, texts)))
    typed = text_form(texts, [string for string in strings if "%" in string])
    form = typed or TextForm(("", ""), (Slot("title"),))
    if len(texts) == 1 and (opened := _with_caption_as_title(form, strings)):
        yield opened
    if typed:
        yield typed
    if (finer := _with_titles_split(form, texts)) != form:
        yield finer


def has_pieces_of(form: TextForm, text: str) -> bool:
    """Whether a text has all the pieces of a form, however it joins them."""
    has_titles = len(form.kinds) == len(form.slots) or has_other_words(text)
    if form.kinds:
        return has_titles and Counter(form.kinds) <= Counter(piece.kind for piece in form.typed_pieces(text))
    return form.split(text) is not None


def caption_in(form: TextForm) -> str:
    """The words before the colon with which a form starts, or ''."""
    caption, colon, _ = form.words[0].partition(":")
    return caption.strip() if colon else ""


def _with_caption_as_title(form: TextForm, strings: Collection[str]) -> TextForm | None:
    """What stands before the colon of a lone text may be a value, unless the spider spells it out."""
    caption = caption_in(form)
    if not caption or any(caption in string for string in strings):
        return None
    return TextForm(("", form.words[0].removeprefix(caption), *form.words[1:]), (Slot("title"), *form.slots))


def _with_titles_split(form: TextForm, texts: Sequence[str]) -> TextForm:
    """With each title cut at the separators that most texts have in it, as 'NAME (TOWN)' is."""
    split = list(filter(None, map(form.split, texts)))
    if not split:
        return form
    words, slots = [form.words[0]], []
    for slot, column, after in zip(form.slots, zip(*split, strict=True), form.words[1:], strict=True):
        separators = _separators(column) if slot.kind == "title" else []
        if separators[-1:] == [")"]:
            after = separators.pop() + after
        words += [*separators, after]
        slots += [slot] * (len(separators) + 1)
    return TextForm(tuple(words), tuple(slots))


def _separators(titles: Sequence[Piece]) -> list[str]:
    [(usual, count)] = Counter(tuple(SEPARATOR.findall(title.text)) for title in titles).most_common(1)
    return list(usual) if 2 * count > len(titles) and len(usual) < _MOST_TITLES else []


def edges_of(texts: Sequence[str]) -> tuple[str, str]:
    """The white space that most of some texts start and end with."""
    edges = Counter((text[: len(text) - len(text.lstrip())], text[len(text.rstrip()) :]) for text in texts)
    return edges.most_common(1)[0][0]


def meanings_of(piece: Piece) -> frozenset[str]:
    """What a date, a time or an amount may mean. Two that share a meaning may be the same."""
    if piece.clock:
        return frozenset([f"{piece.clock.time.hour % _HALF_A_DAY}:{piece.clock.time.minute}"])
    return facts_in(piece.text)
