"""Where no known record can tell, whether the words beside a value show that it is the same thing as before."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from statistics import mode

from ..data.evidence import Values
from ..data.model import JsonColumn, Move
from ..data.names import have_same_keys, have_same_words, say_other_things, words_of
from ..data.paths import keys_in
from ..page.surroundings import names_a_former_value
from ..values.kinds import kind_of, shared_kind
from .model import Evidence, EvidenceKind

SAME_WORDS = Evidence(EvidenceKind.SAME_WORDS).in_words
NO_WORDS = "no caption tells, and nothing else on the page is as like it"
OLD_VALUES = "it has the values that it had"
TELLING_FORM = "nothing else has its form"
RENAMED = "it stands in its old place, under new names"
OWN_LINK = "it is the link on the record's own words"
APPROVED = "a person has approved it"
UNPROVEN = "neither its words nor a known record show that it is the same thing"
_SEEN_TEXTS = 3  # that show what kind of value a field has
_LEAST_REWORDED = 2  # keys; one alone may have given way to another thing
_SHORT = 3  # characters of a value that may recur by chance
_EMAIL = re.compile(r"\S+@\S+\.\w+")
_NUMBER = re.compile(r"\D{0,4}\d[\d.,\s]*\D{0,6}")  # with its unit
_DOCUMENT = re.compile(r"\.(?:pdf|docx?|xlsx?|zip)$", re.IGNORECASE)
_NEED_WORDS = frozenset({"flag", "number", "epoch", "date", "money", "duration", "address"})  # forms of values


def evidence_for_move(
    move: Move, old: JsonColumn | None, new: JsonColumn | None, tested: Evidence | None, is_reworded: bool
) -> str:
    """What shows that a new path has the old one's values; '' if nothing does.

    `tested` is what known records say. The JSON `is_reworded` if most of its moved keys have other words.
    """
    if have_same_keys(move.old, move.new):
        return SAME_WORDS
    if tested and tested.known > 1:
        return ""
    if old is None or new is None or names_a_former_value(words_of(" ".join(keys_in(move.new)[-1:]))):
        return ""
    ours, theirs = Values(old), Values(new)
    if are_old_values(ours.distinct, theirs.distinct):
        return OLD_VALUES
    if ours.form in _NEED_WORDS or theirs.form in _NEED_WORDS:
        return ""
    if ours.form != "text" or is_reworded or not say_other_things(move.old, move.new):
        return TELLING_FORM
    old_texts, new_texts = (list(map(str, column.values[:_SEEN_TEXTS])) for column in (old, new))
    return TELLING_FORM if _have_one_telling_form(old_texts, new_texts) else ""


def are_reworded(moves: Sequence[Move]) -> bool:
    """Whether most keys have other words, as in another language. Then the words of one prove nothing against it."""
    count = sum(say_other_things(move.old, move.new) for move in moves)
    return count >= _LEAST_REWORDED and 2 * count > len(moves)


def evidence_for_caption(old: str, new: str, field: str, old_texts: Sequence[str], new_texts: Sequence[str]) -> str:
    """What shows that values under a new caption or column header are the old field; '' if nothing does.

    >>> evidence_for_caption("Net", "Gross", "net", ["$10"], ["$12"])
    ''
    """
    if old and new and _have_the_same_words(old, new, field, old_texts, new_texts):
        return SAME_WORDS
    if are_old_values(set(map(str.lower, old_texts)), set(map(str.lower, new_texts))):
        return OLD_VALUES
    if not old or not new:
        return NO_WORDS
    return TELLING_FORM if _have_one_telling_form(old_texts, new_texts) else ""


def _have_the_same_words(old: str, new: str, field: str, old_texts: Sequence[str], new_texts: Sequence[str]) -> bool:
    """A word that only names the kind of the values adds nothing, as in 'Release date' for 'Released'."""
    kind = shared_kind(old_texts)
    captions = (new, " ".join(word for word in new.split() if word.lower() != kind))
    if any(have_same_words(name, caption) for name in (old, field, *old.split("/")) for caption in captions):
        return True
    # One more word may make another amount of it, as 'net' does. A text stays what it is.
    return _differ_in_added_words(old, new) and not are_figures(old_texts) and not are_figures(new_texts)


def _differ_in_added_words(one: str, other: str) -> bool:
    return have_same_words(one, other, may_add=True) or have_same_words(other, one, may_add=True)


def _have_one_telling_form(old_texts: Sequence[str], new_texts: Sequence[str]) -> bool:
    old_form, new_form = (mode(map(_telling_form, texts or [""])) for texts in (old_texts, new_texts))
    return bool(old_form) and old_form == new_form


def are_figures(texts: Sequence[str]) -> bool:
    """Whether values are numbers, amounts or dates, which look like any others of their kind."""
    return any(map(_is_figure, texts[:_SEEN_TEXTS]))


def _is_figure(text: str) -> bool:
    return bool(kind_of(text) or _NUMBER.fullmatch(text)) and not _telling_form(text)


def _telling_form(text: str) -> str:
    """That of an e-mail address, of a link to a kind of document, or of a code such as '11-CM-1134'; or else ''."""
    if _EMAIL.fullmatch(text):
        return "@"
    if document := _DOCUMENT.search(text):
        return document[0].lower()
    if kind_of(text) in ("money", "time", "duration"):
        return ""
    form = re.sub(r"[A-Z]+", "A", re.sub(r"\d+", "0", text))
    return form if {"A", "0"} < set(form) and not set(form) - set("A0-/.") else ""


def are_old_values(old: Collection[str], new: Collection[str]) -> bool:
    """Whether most values are ones that the field had, as those of a category are. Small numbers recur by chance."""
    shared = [text for text in new if text in old and len(text) > _SHORT and text not in ("true", "false")]
    return 2 * len(shared) > len(new) and (len(shared) > 1 or any(map(str.isalpha, shared[0])))
