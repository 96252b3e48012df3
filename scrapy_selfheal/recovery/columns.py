"""Columns: a slot read through a pattern, which is what a field is matched to; and the captions that name them."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import islice
from math import sqrt
from typing import NamedTuple

from ..page.records import Record
from ..page.slots import Slot
from ..page.text import likeness, shape, shared_start, spread, words
from ..page.tree import TextRef
from ..values.fields import Cell
from ..values.kinds import PATTERNS
from ..values.parsing import DATE, NUMBER
from ..values.patterns import SEPARATORS, cut, literal, shape_pattern, split_at
from ..wrapper.context_profile import ContextCache, ContextProfile, Shares
from ..wrapper.model import FieldModel
from ..wrapper.value_profile import ValueStats

_SAMPLED = 12  # records, by whose values a column is judged
_DESCRIBED = 3  # of those, whose surroundings are looked at
_MOST_FIGURES = 4  # at the start of a line of plain text, that are taken for columns
_PARTING = re.compile(r" [-–—|·•/] |, |; | \(| <| \[")
_CLOSING = {" (": ")", " <": ">", " [": "]"}
_AFTER_CAPTION = r"^[^:\d]{0,30}: ?(.+)"
_TRIMMED = r"^[\s,:;|·•(\[–—-]*(.*?)[\s,:;|·•)\]–—-]*$"
_EDGE_MARKS = ",:;|·•()[]–—-"
_ANY_MARK = re.compile(f"[{re.escape(_EDGE_MARKS)}/<]")
_LEAD = re.compile(r"[^\W\d_]{1,12}\.? (?=.)")


class Captions(NamedTuple):
    """The texts that recur around a field or a column."""

    labels: Shares
    trust: float  # that `labels` are captions, and not just the text that happens to come before
    headers: Shares
    afters: Shares
    leads: Shares

    @classmethod
    def of(cls, context: ContextProfile) -> Captions:
        labels, afters, leads = (
            _steady(shares, context.count) for shares in (context.labels, context.afters, context.leads)
        )
        labels = {text: share for text, share in labels.items() if any(map(str.isalpha, text))}
        proof = 0.3 if context.count == 1 else 0.75
        trust = min(sum(labels.values()), 1) * max(context.features.labelled, proof)
        return cls(labels, trust, context.headers, afters, leads)


def _steady(shares: Shares, count: int) -> Shares:
    if count == 1:
        return shares
    return {text: share for text, share in shares.items() if share >= 0.25 and share * count > 1.5}


def caption_likeness(old: Shares, new: Shares) -> float:
    if not old or not new:
        return 0.0
    total = 0.0
    for one, ours in old.items():
        for other, theirs in new.items():
            total += ours * theirs * _alike(one, other)
    return total and min(total / sum(old.values()), 1.0)


@lru_cache(maxsize=8192)
def _alike(one: str, other: str) -> float:
    if one == other:
        return 1.0
    ours, theirs = _stems(one), _stems(other)
    shared = len(ours & theirs) / (max(len(ours), len(theirs)) or 1)
    return max(0.9 * sqrt(shared), score if (score := likeness(one, other)) > 0.45 else 0.0)


@lru_cache(maxsize=4096)
def _stems(text: str) -> frozenset[str]:
    return frozenset(word[:5] for word in words(text))


class Column:
    """What one slot of some records gives when it is read through a pattern."""

    def __init__(self, contexts: ContextCache, records: Sequence[Record], slot: Slot, pattern: str, many: bool) -> None:
        self.contexts, self.records, self.slot, self.cut, self.many = contexts, records, slot, pattern, many
        self.scale = 1.0  # the page's records for each of ours, where ours are a sample
        self.standing: dict[str, tuple[float, int]] = {}  # by field: its rough fit, and how many strings fit as well
        tried = spread(list(slot.cells), _SAMPLED)
        self.sample = {number: pairs for number in tried if (pairs := self._read(number))}
        self.success = len(self.sample) / len(tried)
        self.texts = [text for pairs in self.sample.values() for _, text in pairs[:8]]

    def _read(self, number: int) -> list[tuple[TextRef, str]]:
        if not self.cut:
            return [(ref, ref.text) for ref in self.slot.cells[number][: None if self.many else 1]]
        pairs = []
        for ref in self.slot.cells[number]:
            pairs += [(ref, text) for text in cut(self.cut, ref.text, self.many)]
            if pairs and not self.many:
                break
        return pairs

    def cells(self, number: int) -> list[Cell]:
        pairs = (self.sample.get(number) or self._read(number)) if number in self.slot.cells else []
        source = self.contexts.page.source
        return [Cell(text, source(ref), self.cut if text != ref.text else "", ref) for ref, text in pairs]

    @property
    def coverage(self) -> float:
        return self.success * len(self.slot.cells) / len(self.records)

    @cached_property
    def identity(self) -> Hashable:
        strings = [(ref.at, ref.attribute, text) for pairs in self.sample.values() for ref, text in pairs]
        return len(self.slot.cells), tuple(strings)

    @cached_property
    def stats(self) -> ValueStats:
        return ValueStats(self.texts)

    @cached_property
    def firsts(self) -> list[tuple[int, TextRef, str]]:
        return [(number, *pairs[0]) for number, pairs in self.sample.items()]

    @cached_property
    def context(self) -> ContextProfile:
        described = spread(self.firsts, _DESCRIBED)
        return ContextProfile.of(
            [self.contexts.around(ref, text, self.records[number]) for number, ref, text in described]
        )

    @cached_property
    def captions(self) -> Captions:
        return Captions.of(self.context)

    @cached_property
    def signature(self) -> Hashable:
        """What a column has in common with the same column on another page."""
        ref = self.firsts[len(self.firsts) // 2][1]
        page = self.contexts.page
        labelled = self.context.features.labelled > 0.5
        return (
            page.class_path[ref.node],
            ref.accessor,
            self.cut,
            page.labels[ref.at] if labelled else page.nth[ref.node],
        )


def field_cuts(model: FieldModel) -> list[str]:
    """The patterns that could take this field out of any text."""
    kind = model.field.conversion.kind
    if kind == "lookup":
        return model.cuts
    if kind.endswith("html") or model.original_values.stats.mean.is_url > 0.5:
        return ["", *model.cuts]
    cuts = ["", *model.cuts, *(pattern.lstrip("^").removesuffix("$") for pattern in model.cuts if ".+" not in pattern)]
    cuts.append(_shape_cut(tuple(spread(model.original_values.values, 40))))
    cuts += _cuts_by_kind(model)
    if model.field.many:
        cuts += [split_at(separator) for separator in SEPARATORS[:5]] + [r"(?:^[^:]*:)?([^,]+)"]
    return list(dict.fromkeys(cuts))


def _cuts_by_kind(model: FieldModel) -> Iterator[str]:
    kind, mean = model.field.conversion.kind, model.original_values.stats.mean
    if model.kind:
        yield PATTERNS[model.kind]
    if kind == "date" or mean.is_date > 0.5:
        yield DATE
    elif kind == "number" or (mean.is_number > 0.8 and mean.letters < 0.1):
        yield f"({NUMBER})"


@lru_cache(maxsize=256)
def _shape_cut(values: tuple[str, ...]) -> str:
    return shape_pattern(values)


def text_cuts(texts: Sequence[str]) -> Iterator[str]:
    """The patterns that a slot's own texts suggest: a caption in front, marks around, or several values in one.

    >>> [cut(pattern, "Ann Lee | Oslo") for pattern in text_cuts(["Ann Lee | Oslo"])]
    [['Ann Lee'], ['Oslo']]
    """
    half = len(texts) / 2
    if sum(": " in text[:32] or text[0] == ":" for text in texts) > half:
        yield _AFTER_CAPTION
    if sum(map(_has_marks_around, texts)) > half:
        yield _TRIMMED
    yield from _parting_cuts(texts)
    if len(set(texts)) > 2:
        tokens = [text.split(" ") for text in texts]
        yield from _frame_cut(tokens)
        yield from _figure_cuts(tokens)
    elif len(texts) == 1:
        yield from _lead_cut(texts[0])


def _has_marks_around(text: str) -> bool:
    return len(text) > 1 and (text[0] in _EDGE_MARKS or text[-1] in _EDGE_MARKS[:5])


def _parting_cuts(texts: Sequence[str]) -> Iterator[str]:
    """Patterns for the parts between the marks that most texts have a few of."""
    partings = [_PARTING.findall(text) if len(text) < 200 else [] for text in texts]
    for parting in dict.fromkeys(partings[len(texts) // 2]):
        counts = sorted(marks.count(parting) for marks in partings)
        is_prose = parting == ", " and len(texts[0]) >= 80
        if counts[len(texts) // 4] and counts[-1] <= 5 and not is_prose:
            yield from _cuts_at(parting, repeats=counts[-1] > 1)


def _cuts_at(parting: str, repeats: bool) -> Iterator[str]:
    """For the first and the last part; where the mark repeats, also for the second and for all but the last."""
    mark, closing = literal(parting), literal(_CLOSING.get(parting, ""))
    yield f"^(.+?)(?:{mark}|$)"
    yield f"^.*{mark}(.+?){closing}" if closing else f"^.*{mark}(.+)"
    if repeats:
        yield f"^.+?{mark}(.+?)(?:{mark}|$)"
        yield f"^(.+){mark}"


def lone_cuts(text: str) -> Iterable[str]:
    """`text_cuts` for one text, with a fast path for those without punctuation."""
    return text_cuts([text]) if _ANY_MARK.search(text) else _lead_cut(text)


def _lead_cut(text: str) -> list[str]:
    """A pattern that drops a short first word, as in 'by Ann Lee'."""
    lead = _LEAD.match(text) if len(text) < 40 else None
    return [f"^{literal(lead[0])}(.+)"] if lead and (text[0].islower() or len(lead[0]) <= 3) else []


def _frame_cut(tokens: list[list[str]]) -> Iterator[str]:
    """A pattern that drops the words with which all texts start and end."""
    before = " ".join(shared_start(tokens))
    after = " ".join(shared_start([parts[::-1] for parts in tokens])[::-1])
    if before or after:
        yield f"^{literal(before)}(.+){literal(after)}$"


def _figure_cuts(tokens: list[list[str]]) -> Iterator[str]:
    """For columns of plain text: a pattern for each leading word that mostly has digits, and one for the rest."""
    figures = 0
    for words_there in islice(zip(*tokens, strict=False), _MOST_FIGURES):
        if sum("0" in shape(word) for word in words_there) < 0.7 * len(words_there):
            break
        figures += 1
    if figures and max(map(len, tokens)) > figures:
        yield from (rf"^(?:\S+ ){{{skipped}}}(\S+)" for skipped in range(figures))
        yield rf"^(?:\S+ ){{{figures}}}(.+)"
