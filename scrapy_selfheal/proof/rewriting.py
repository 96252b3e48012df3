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
from ..policy import PROVEN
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
_PAIRS_TRIED = 3


class Pair(NamedTuple):
    old: str
    new: str
    base: str  # of the new page's links


def rewritten(rewriting: Rewriting, text: str, base: str) -> str | None:
    """None if the old form cannot hold its value. A text of another kind, such as 'Free', is passed on."""
    if rewriting == AS_IT_IS or not text.strip():
        return text
    value = _value(rewriting, text, base)
    if value is None or rewriting.edges is None:
        return value
    return rewriting.edges[0] + value.strip() + rewriting.edges[1]


def _value(rewriting: Rewriting, text: str, base: str) -> str | None:
    if replace(rewriting, edges=None) == AS_IT_IS:
        return text
    plain = collapse(text)
    if rewriting.table:
        return rewriting.table.get(plain, text)
    value: str | None = next(iter(cut(rewriting.cut, plain)), None)
    if value is None:
        return text
    if rewriting.case:
        value = getattr(value, rewriting.case)()
    if iso_form := ISO.fullmatch(rewriting.iso_form):
        try:
            value = as_iso(datetime.fromisoformat(value or ""), iso_form)
        except ValueError:
            return text
    if rewriting.form:
        if not _may_have_form(plain, rewriting.form):
            return text
        value = rewriting.form.write(value or "", _SHOWING_THE_ORDER[rewriting.day_first], base)
    return None if value is None else rewriting.before + value + rewriting.after


def _may_have_form(text: str, form: Form) -> bool:
    """A read may give texts of several kinds, as the cells of a table of facts are."""
    if form.kind == "date":
        return holds_date(text) or ":" in text
    return form.kind == "url" or _has_digit(text)


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


class RewritingLearner:
    """For one read. `olds` are all the texts that it gave on old pages, and `spelled` the strings of its query."""

    def __init__(
        self, olds: Sequence[str], are_links: bool, spelled: Collection[str], formats: Collection[str]
    ) -> None:
        self._olds = list(dict.fromkeys(filter(None, map(collapse, olds))))
        self._are_links, self._spelled, self._formats = are_links, spelled, formats
        self._forms: dict[tuple[str, str, bool], Form | None] = {}

    def learn(self, pairs: Sequence[Pair]) -> Rewriting:
        """The simplest that gives the most old texts."""
        differing = [pair for pair in pairs if collapse(pair.old) != collapse(pair.new)]
        agreeing = len(pairs) - len(differing)
        best, most = AS_IT_IS, agreeing
        for rewriting in dict.fromkeys(self._proposals(differing), None) if differing else ():
            given = (rewritten(rewriting(), new, base) for _, new, base in pairs)
            right = sum(collapse(text or "") == collapse(pair.old) for text, pair in zip(given, pairs, strict=True))
            if right > most and not _may_be_drift(rewriting, right - agreeing, agreeing):
                best, most = rewriting(), right
            if most == len(pairs):
                break
        return _with_edges(best, pairs)

    def _proposals(self, differing: Sequence[Pair]) -> Iterator[_Steps]:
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
        ours, theirs = _TOKEN.findall(old), _TOKEN.findall(new)
        old_words, new_words = ([token.lower() for token in tokens] for tokens in (ours, theirs))
        ours_at, theirs_at, size = SequenceMatcher(None, old_words, new_words, autojunk=False).find_longest_match()
        if size and ours[ours_at].isspace():  # the blanks around a value belong to its frame
            ours_at, theirs_at, size = ours_at + 1, theirs_at + 1, size - 1
        if size and ours[ours_at + size - 1].isspace():
            size -= 1
        before, after = "".join(ours[:ours_at]), "".join(ours[ours_at + size :])
        if not size or not self._is_frame(before, after):
            return
        lead, tail = "".join(theirs[:theirs_at]), "".join(theirs[theirs_at + size :])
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
        if len(olds) > 1 or not any(map(str.isalpha, before + after)):
            return True
        is_caption = before.rstrip().endswith(":") or any(text.strip() in before for text in self._spelled)
        return bool(self._figures) or (is_caption and not any(map(str.isalpha, after)))


class _Steps(NamedTuple):
    """A rewriting that can be a key. Calling it gives the rewriting."""

    cut: str = ""
    case: str = ""
    form: Form | None = None
    day_first: bool | None = None
    before: str = ""
    after: str = ""
    iso_form: str = ""

    def __call__(self) -> Rewriting:
        return Rewriting(**self._asdict())


def _may_be_drift(steps: _Steps, explained: int, agreeing: int) -> bool:
    """Words that are added to some values, as '(sold)' is to a title, are news. A layout adds them to most."""
    if steps.form or steps.iso_form:
        return False
    if explained <= agreeing:
        return True
    words = re.sub(r"\\.", "", steps.cut)
    is_caption = words.partition("(.+?)")[0].rstrip().endswith(":")
    return explained == 1 and any(map(str.isalpha, words)) and not is_caption


def _starts(lead: str) -> list[str]:
    """Patterns for what stands before a value: these very words; or any, up to the same marks."""
    marks = re.search(r"[^\w\s]+\s*$", lead)
    return ["^" + _like(lead), *([f"^.*?{literal(marks[0])}"] if marks and marks[0] != lead else [])]


def _ends(tail: str) -> list[str]:
    marks = re.match(r"\s*[^\w\s]+\s?", tail)
    return [_like(tail) + "$", *([literal(marks[0])] if marks and marks[0] != tail else [])]


def _like(words: str) -> str:
    return re.sub(r"\d+", r"\\d+", literal(words))


def _with_edges(rewriting: Rewriting, pairs: Sequence[Pair]) -> Rewriting:
    edges = Counter((old[: len(old) - len(old.lstrip())], old[len(old.rstrip()) :]) for old, _, _ in pairs)
    options = [rewriting, *(replace(rewriting, edges=usual) for usual, _ in edges.most_common(1))]
    return max(options, key=lambda own: sum(rewritten(own, new, base) == old for old, new, base in pairs))


def learn_table(pairs: Sequence[Pair]) -> Rewriting | None:
    """For a few texts that have each become another one. Records that have only changed their state give none.

    That takes several old texts, each met more than once, and none of them among the new.
    """
    counts = Counter((collapse(new), collapse(old)) for old, new, _ in pairs)
    table: dict[str, str] = {}
    for (new, old), _ in counts.most_common():
        if new not in table and old not in table.values():
            table[new] = old
    explained = [counts[pair] for pair in table.items()]
    is_regular = sum(explained) >= max(2 * PROVEN, 0.9 * len(pairs)) and sum(count > 1 for count in explained) > 1
    changed = {new: old for new, old in table.items() if new != old}
    if not is_regular or 2 * len(table) > len(pairs) or _has_digit("".join(changed.values())):
        return None
    if not changed or not changed.keys().isdisjoint(changed.values()):
        return None
    return _with_edges(Rewriting(table=changed), pairs)
