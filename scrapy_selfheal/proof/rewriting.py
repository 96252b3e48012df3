"""Learns how a text of the new layout must be rewritten to be what it was, and rewrites it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from difflib import SequenceMatcher
from functools import cached_property
from itertools import product
from typing import Literal, NamedTuple

from msgspec.structs import replace

from ..data.conversion import as_iso
from ..data.types import ISO
from ..page.text import collapse, spread
from ..values.forms import FIGURES, Form, form_of, link_form
from ..values.parsing import DATE, holds_date
from ..values.patterns import cut, literal
from .model import Rewriting

AS_IT_IS = Rewriting()
_CASES: tuple[Literal["lower", "upper", "title", "capitalize"], ...] = ("lower", "upper", "title", "capitalize")
_TOKEN = re.compile(r"\w+|\W")
_LOCAL_TIME = r"(\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?)?)"  # without its zone
_SHOWING_THE_ORDER = {True: ["13/01/2000"], False: ["01/13/2000"], None: []}  # by whether the day comes first
_LONGEST = 300  # characters of a text that may have a frame
_PAIRS_TRIED = 3  # from which rewritings are proposed
_TABLE_RECORDS = 10  # that a table must explain
_NEARLY_ALL = 0.9  # the share of the records that it must explain


class TextPair(NamedTuple):
    """One text of a known record, as it was and as it is."""

    old: str
    new: str
    base: str  # of the new page's links


def rewritten(rewriting: Rewriting, text: str, base: str) -> str | None:
    """A new text as the old page had it. None if the old form cannot hold its value.

    >>> by_line = Rewriting(cut="^Author: (.+?)$", before="By ")
    >>> rewritten(by_line, "Author: Ann Lee", base=""), rewritten(by_line, "Anonymous", base="")
    ('By Ann Lee', 'Anonymous')
    """
    if rewriting == AS_IT_IS or not text.strip():
        return text
    value = _value(rewriting, text, base)
    if value is None or rewriting.edges is None:
        return value
    return rewriting.edges[0] + value.strip() + rewriting.edges[1]


def _value(rewriting: Rewriting, text: str, base: str) -> str | None:
    """A text of another kind than the rewriting is for, such as 'Free', is passed on."""
    if replace(rewriting, edges=None) == AS_IT_IS:
        return text
    plain = collapse(text)
    if rewriting.table:
        return rewriting.table.get(plain, text)
    value = _cut_out(rewriting, plain)
    if value is None:
        return text
    if rewriting.form:
        if not _may_have_form(plain, rewriting.form):
            return text
        value = rewriting.form.write(value, _SHOWING_THE_ORDER[rewriting.day_first], base)
    return None if value is None else rewriting.before + value + rewriting.after


def _cut_out(rewriting: Rewriting, text: str) -> str | None:
    """The value in a text, in its old case or ISO form. None if the text has no such value."""
    value = next(iter(cut(rewriting.cut, text)), None)
    if value is None:
        return None
    if rewriting.case:
        value = str(getattr(value, rewriting.case)())
    if iso_form := ISO.fullmatch(rewriting.iso_form):
        try:
            return as_iso(datetime.fromisoformat(value), iso_form)
        except ValueError:
            return None
    return value


def _may_have_form(text: str, form: Form) -> bool:
    """A read may give texts of several kinds, as the cells of a table of facts are."""
    if form.kind == "date":
        return holds_date(text) or ":" in text
    return form.kind == "url" or _has_digit(text)


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


def _has_letter(text: str) -> bool:
    return any(map(str.isalpha, text))


class RewritingLearner:
    """For one read. `olds` are all the texts that it gave on old pages, and `spelled` the strings of its query."""

    def __init__(
        self, olds: Sequence[str], are_links: bool, spelled: Collection[str], formats: Collection[str]
    ) -> None:
        self._olds = list(dict.fromkeys(filter(None, map(collapse, olds))))
        self._are_links, self._spelled, self._formats = are_links, spelled, formats
        self._forms: dict[tuple[str, str, bool], Form | None] = {}

    def learn(self, pairs: Sequence[TextPair]) -> Rewriting:
        """The simplest rewriting that gives the most old texts."""
        differing = [pair for pair in pairs if collapse(pair.old) != collapse(pair.new)]
        if not differing:
            return _with_edges(AS_IT_IS, pairs)
        agreeing = len(pairs) - len(differing)
        best, most = AS_IT_IS, agreeing
        for steps in dict.fromkeys(self._proposals(differing)):
            right = _count_right(steps.rewriting, pairs)
            if right > most and not _may_be_drift(steps, right - agreeing, agreeing):
                best, most = steps.rewriting, right
            if most == len(pairs):
                break
        return _with_edges(best, pairs)

    def _proposals(self, differing: Sequence[TextPair]) -> Iterator[_Steps]:
        if self._are_links:
            yield _Steps(form=link_form(self._olds))
            return
        short = [pair for pair in differing if max(len(pair.old), len(pair.new)) < _LONGEST]
        yield from (_Steps(case=case) for case in _CASES)
        for pair in spread(short, _PAIRS_TRIED):
            old, new = collapse(pair.old), collapse(pair.new)
            yield from self._reframed(old, new)
            yield from self._reformatted(old)
            if ISO.fullmatch(old) and len(new) >= len(old) - len("+00:00"):  # no part is made up
                yield _Steps(iso_form=re.sub(r"\d", "0", old))

    def _reframed(self, old: str, new: str) -> Iterator[_Steps]:
        """The value is written as it was, between other words or marks."""
        frames = _frames_around_shared(old, new)
        if frames is None:
            return
        (before, after), (lead, tail) = frames
        if self._is_frame(before, after):
            for start, end, case in product(_starts(lead), _ends(tail), ("", *_CASES)):
                yield _Steps(f"{start}(.+?){end}" if lead or tail else "", case, before=before, after=after)

    def _reformatted(self, old: str) -> Iterator[_Steps]:
        """The value is a date or a number, in another form."""
        figures = (re.search(pattern, old) for pattern in (DATE, FIGURES["number"]))
        frames = [("", ""), *((old[: figure.start()], old[figure.end() :]) for figure in figures if figure)]
        for before, after in dict.fromkeys(frames):
            form = self._form(before, after, holds_date(old)) if self._is_frame(before, after) else None
            if form is None:
                continue
            patterns = ["", FIGURES[form.kind], *[_LOCAL_TIME] * (form.kind == "date")]
            for pattern, day_first in product(patterns, _SHOWING_THE_ORDER if form.kind == "date" else [None]):
                yield _Steps(pattern, "", form, day_first, before, after)

    def _form(self, before: str, after: str, is_date: bool) -> Form | None:
        if (before, after, is_date) not in self._forms:
            alike = (text for text in self._figures if holds_date(text) == is_date)
            values = [text.removeprefix(before).removesuffix(after) for text in alike]
            self._forms[before, after, is_date] = form_of(values, self._formats)
        return self._forms[before, after, is_date]

    @cached_property
    def _figures(self) -> list[str]:
        """The old texts without those that stand in for a figure."""
        return list(filter(_has_digit, self._olds))

    def _is_frame(self, before: str, after: str) -> bool:
        """Whether some words around a value are no part of any record, so that writing them leaks no old value."""
        olds = self._figures or self._olds
        if _has_digit(before + after) or not all(text.startswith(before) and text.endswith(after) for text in olds):
            return False
        if len(olds) > 1 or self._figures or not _has_letter(before + after):
            return True
        return self._is_caption(before) and not _has_letter(after)

    def _is_caption(self, words: str) -> bool:
        return words.rstrip().endswith(":") or any(text.strip() in words for text in self._spelled)


class _Steps(NamedTuple):
    """A rewriting that can be a key, so that each is tried once."""

    cut: str = ""
    case: str = ""
    form: Form | None = None
    day_first: bool | None = None
    before: str = ""
    after: str = ""
    iso_form: str = ""

    @property
    def rewriting(self) -> Rewriting:
        return Rewriting(**self._asdict())


def _count_right(rewriting: Rewriting, pairs: Sequence[TextPair]) -> int:
    return sum(collapse(rewritten(rewriting, new, base) or "") == collapse(old) for old, new, base in pairs)


def _frames_around_shared(old: str, new: str) -> tuple[tuple[str, str], tuple[str, str]] | None:
    """What each text has before and after the longest run of words that they share. None if they share none.

    >>> _frames_around_shared("By Ann Lee", "Author: Ann Lee (ed.)")
    (('By ', ''), ('Author: ', ' (ed.)'))
    """
    ours, theirs = _TOKEN.findall(old), _TOKEN.findall(new)
    old_words, new_words = ([token.lower() for token in tokens] for tokens in (ours, theirs))
    ours_at, theirs_at, size = SequenceMatcher(None, old_words, new_words, autojunk=False).find_longest_match()
    if size and ours[ours_at].isspace():  # the blanks around a value belong to its frame
        ours_at, theirs_at, size = ours_at + 1, theirs_at + 1, size - 1
    if size and ours[ours_at + size - 1].isspace():
        size -= 1
    if not size:
        return None
    old_frame = "".join(ours[:ours_at]), "".join(ours[ours_at + size :])
    return old_frame, ("".join(theirs[:theirs_at]), "".join(theirs[theirs_at + size :]))


def _may_be_drift(steps: _Steps, explained: int, agreeing: int) -> bool:
    """Words that are added to some values, as '(sold)' is to a title, are news. A layout adds them to most."""
    if steps.form or steps.iso_form:
        return False
    if explained <= agreeing:
        return True
    words = re.sub(r"\\.", "", steps.cut)
    is_caption = words.partition("(.+?)")[0].rstrip().endswith(":")
    return explained == 1 and _has_letter(words) and not is_caption


def _starts(lead: str) -> list[str]:
    """Patterns for what stands before a value: these very words; or any, up to the same marks."""
    marks = re.search(r"[^\w\s]+\s*$", lead)
    return ["^" + _like(lead), *([f"^.*?{literal(marks[0])}"] if marks and marks[0] != lead else [])]


def _ends(tail: str) -> list[str]:
    marks = re.match(r"\s*[^\w\s]+\s?", tail)
    return [_like(tail) + "$", *([literal(marks[0])] if marks and marks[0] != tail else [])]


def _like(words: str) -> str:
    return re.sub(r"\d+", r"\\d+", literal(words))


def _with_edges(rewriting: Rewriting, pairs: Sequence[TextPair]) -> Rewriting:
    """A rewriting with the usual white space around the old texts, if that gives more of them to the letter."""
    edges = Counter((old[: len(old) - len(old.lstrip())], old[len(old.rstrip()) :]) for old, _, _ in pairs)
    options = [rewriting, *(replace(rewriting, edges=usual) for usual, _ in edges.most_common(1))]
    return max(options, key=lambda option: sum(rewritten(option, new, base) == old for old, new, base in pairs))


def learn_table(pairs: Sequence[TextPair]) -> Rewriting | None:
    """For a few texts that have each become another one. Records that have only changed their state give none.

    That takes several old texts, each met more than once, and none of them among the new.
    """
    counts = Counter((collapse(new), collapse(old)) for old, new, _ in pairs)
    table = _one_to_one(counts)
    if not _is_regular([counts[pair] for pair in table.items()], len(pairs)):
        return None
    changed = {new: old for new, old in table.items() if new != old}
    if not changed or _has_digit("".join(changed.values())) or not changed.keys().isdisjoint(changed.values()):
        return None
    return _with_edges(Rewriting(table=changed), pairs)


def _one_to_one(counts: Counter[tuple[str, str]]) -> dict[str, str]:
    """For each new text, the old one that most records had. No old text comes twice."""
    table: dict[str, str] = {}
    for (new, old), _ in counts.most_common():
        if new not in table and old not in table.values():
            table[new] = old
    return table


def _is_regular(explained: Sequence[int], records: int) -> bool:
    """Whether a few entries explain nearly all records. `explained` has the number of records for each entry."""
    if sum(explained) < max(_TABLE_RECORDS, _NEARLY_ALL * records) or 2 * len(explained) > records:
        return False
    return sum(count > 1 for count in explained) > 1
