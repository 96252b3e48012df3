"""Narrows a page's columns to the few that are worth judging for each field."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from ..page.context import starts_another_run
from ..page.records import WHOLE_PAGE, Record
from ..page.slots import Slot, groups_around, slots_of, slots_outside
from ..page.text import digest, spread
from ..page.tree import OWN, TextRef, reads_attribute
from ..policy import PROVEN, USUAL_CAPTION
from ..values.patterns import cut
from ..wrapper.model import FieldModel
from .columns import Column, lone_cuts, text_cuts
from .inputs import MatchInput
from .rough import RoughEvidence, RoughScorer, among, readable, reads, wanted_attributes
from .scoring import Array

_MOST = 7  # columns for each field, by all the rough evidence
_BY_CONTENT = 2  # and by content alone, in case the rest misleads
_MARGIN = 4.5  # how far a column's rough score may be behind the best
_LEAST = 3  # columns kept whatever their score
_UNLIKE = -6.0  # a fit below which content rules a string out
_LIKELY = 4.0  # the rough score of a string near which the other fields are looked for
_MOST_TRIED = 6 * _MOST  # offers in one pass
_INTACT = 6.0  # the rough evidence of a string that the stored rule and the spider still take from its old place
_COPIES = 2  # columns with the same texts
_LONGEST_CUT = 120  # on a page that is one record, longer texts get only the stored patterns
_STEADY = 0.5  # the share of other pages with the same text at the same place, from which it is the site's frame
_VARIED = 0.9  # the share of a field's values that differ, from which each record has its own
_UNCUT_KINDS = ("lookup", "outer html", "inner html")


class _Offer(NamedTuple):
    """A slot read through a pattern, as far as a rough score needs it."""

    slot: int
    pattern: str
    ref: TextRef
    texts: list[str]
    coverage: float = 1.0
    suggested: bool = False  # the slot's texts suggest the pattern, so it is open to any field


def list_columns(
    inputs: MatchInput, records: Sequence[Record], models: Sequence[FieldModel]
) -> dict[str, list[Column]]:
    """The shortlist for each of some fields among the slots of a list's records."""
    captions = [model.caption for model in models]
    slots = slots_of(inputs.page, records, wanted_attributes(inputs.wrapper), captions=captions)
    if any(model.outside for model in models):
        slots += slots_outside(inputs.page, records, inputs.groups)
    offers = list(_list_offers(inputs, slots, len(records), models))
    column_of = cache(lambda slot, pattern, many: Column(inputs.contexts, records, slots[slot], pattern, many))

    def columns_at(model: FieldModel, n: int) -> list[Column]:
        return [column_of(offers[n].slot, offers[n].pattern, model.field.many)]

    coverage = np.array([offer.coverage for offer in offers])
    outside = np.array([slots[offer.slot].outside for offer in offers], bool)
    columns = {}
    for model, by_content, hints in _scored(inputs, offers, models):
        fits = by_content - 1.5 * np.abs(coverage - model.original_values.fill)
        fits = np.where(outside & (not model.outside), -np.inf, fits)
        columns[model.name] = _Shortlist(model, fits, columns_at).best(hints, inputs.is_intact(model))
    return columns


def _list_offers(
    inputs: MatchInput, slots: Sequence[Slot], records: int, models: Sequence[FieldModel]
) -> Iterator[_Offer]:
    """Each slot, read through the fields' patterns and through those that its texts suggest."""
    cuts_for = cache(partial(_field_cuts, inputs, models))
    known = _known_cuts(inputs, models)
    for n, slot in enumerate(slots):
        cells, suggested = list(slot.cells.values()), _suggested_cuts(slot)
        tried, share = spread(cells, 4), len(cells) / records
        for pattern in dict.fromkeys(cuts_for(slot.accessor) + suggested):
            firsts = _read(tried, pattern)
            # A new pattern that leaves most texts whole would only spoil the others.
            if firsts and (pattern in known or 2 * sum(text != ref.text for ref, text in firsts) > len(firsts)):
                texts = [text for _, text in firsts]
                yield _Offer(n, pattern, firsts[0][0], texts, share * len(firsts) / len(tried), pattern in suggested)


def _field_cuts(inputs: MatchInput, models: Sequence[FieldModel], accessor: str) -> list[str]:
    """The patterns of the fields that may be read through an accessor."""
    readers = (model for model in models if reads(model, accessor))
    return list(dict.fromkeys(pattern for model in readers for pattern in inputs.cuts[model.name]))


def _known_cuts(inputs: MatchInput, models: Sequence[FieldModel]) -> set[str]:
    """The patterns that are worth trying even where they cut nothing off."""
    known = {""}
    for model in models:
        known.update(pattern for pattern in inputs.cuts[model.name] if model.field.many or pattern in model.cuts)
    return known


def _suggested_cuts(slot: Slot) -> list[str]:
    if reads_attribute(slot.accessor):
        return []
    return list(text_cuts([refs[0].text for refs in spread(list(slot.cells.values()), 8)]))


def _read(cells: Sequence[list[TextRef]], pattern: str) -> list[tuple[TextRef, str]]:
    """The first value of each cell."""
    if not pattern:
        return [(refs[0], refs[0].text) for refs in cells]
    firsts = []
    for refs in cells:
        for ref in refs[:6]:
            if texts := cut(pattern, ref.text):
                firsts.append((ref, texts[0]))
                break
    return firsts


def page_columns(inputs: MatchInput) -> dict[str, list[Column]]:
    """The shortlist for each field on a page that is one record, where every string is a slot."""
    offers = _page_offers(inputs)

    def columns_at(model: FieldModel, n: int) -> Iterator[Column]:
        return _groups(inputs, model, offers[n])

    uncut = np.array([not offer.pattern for offer in offers])
    scored = [
        (model, fits + 0.7 * uncut, hints) for model, fits, hints in _scored(inputs, offers, inputs.wrapper.fields)
    ]
    places = np.array([offer.ref.at for offer in offers], dtype=float)
    nearness = _nearness(places, [fits + hints for _, fits, hints in scored])
    return {
        model.name: _Shortlist(model, fits, columns_at).best(hints + near, inputs.is_intact(model))
        for (model, fits, hints), near in zip(scored, nearness, strict=True)
    }


def _page_offers(inputs: MatchInput) -> list[_Offer]:
    """Each string as it is, and as cut by its own marks, by the fields' patterns and by the stored rules."""
    refs, models = _refs(inputs), inputs.wrapper.fields
    short = [ref for ref in refs if len(ref.text) < _LONGEST_CUT and not inputs.page.boilerplate[ref.node]]
    offers = [_Offer(0, "", ref, [ref.text]) for ref in refs]
    offers += _suggested_offers(short)
    for pattern in dict.fromkeys(pattern for model in models for pattern in inputs.cuts[model.name] if pattern):
        offers += _offers_cut_by(pattern, inputs, refs, short)
    offers += _ruled_offers(inputs)
    return offers


def _suggested_offers(refs: list[TextRef]) -> Iterator[_Offer]:
    for ref in refs:
        if not ref.is_attribute:
            for pattern in lone_cuts(ref.text):
                for text in cut(pattern, ref.text):
                    yield _Offer(0, pattern, ref, [text], suggested=True)


def _offers_cut_by(pattern: str, inputs: MatchInput, refs: list[TextRef], short: list[TextRef]) -> Iterator[_Offer]:
    """A stored pattern is tried on all strings. Any other only on short ones, and it must cut something off."""
    users = [model for model in inputs.wrapper.fields if pattern in inputs.cuts[model.name]]
    is_stored = any(pattern in model.cuts for model in users)
    for ref in _read_by_any(users, refs if is_stored else short):
        texts = cut(pattern, ref.text)
        if texts and (is_stored or texts[0] != ref.text):
            yield _Offer(0, pattern, ref, texts)


def _read_by_any(models: list[FieldModel], refs: list[TextRef]) -> list[TextRef]:
    accessors = {ref.accessor for ref in refs}
    read = {accessor for accessor in accessors if any(reads(model, accessor) for model in models)}
    return [ref for ref in refs if ref.accessor in read]


def _ruled_offers(inputs: MatchInput) -> Iterator[_Offer]:
    for model in inputs.wrapper.fields:
        for selected in (inputs.ruled[model.name], inputs.by_alignment[model.name]):
            for (_, text), (ref, pattern) in list(selected.items())[:3]:
                yield _Offer(0, pattern, ref, [text], suggested=True)


def _nearness(places: Array, scores: list[Array]) -> Iterator[Array]:
    """For each field, a bonus for standing close to the likeliest strings of the others."""
    likeliest = {n: places[offered.argmax()] for n, offered in enumerate(scores) if offered.max(initial=0) > _LIKELY}
    for n in range(len(scores)):
        gaps = [np.abs(places - place) for other, place in likeliest.items() if other != n]
        yield 2.5 / (1 + np.min(gaps, axis=0) / 8) if gaps else np.zeros(len(places))


def _refs(inputs: MatchInput) -> list[TextRef]:
    """A page's strings: its text nodes, the texts of small elements that have several, and its attributes."""
    page = inputs.page
    refs = [page.plainest(text) for text in page.texts]
    longest = max((len(value) for model in inputs.wrapper.fields for value in model.original_values.values), default=0)
    for node, (first, last) in enumerate(zip(page.first, page.last, strict=True)):
        if 1 < last - first <= 8 + longest // 25:
            only_wraps = node + 1 < page.end[node] and (page.first[node + 1], page.last[node + 1]) == (first, last)
            if not only_wraps:
                refs.append(page.whole(node))
                if 1 < len(page.own_texts.get(node, ())) < last - first and (own_text := page.ref(node, OWN)):
                    refs.append(own_text)
    return refs + page.attribute_refs(wanted_attributes(inputs.wrapper))


def _groups(inputs: MatchInput, model: FieldModel, offer: _Offer) -> Iterator[Column]:
    """A string alone and, for a field with many values, with similar strings."""
    if _is_fixed_text(inputs, model, offer):
        return iter(())
    groups = [[offer.ref]]
    if model.field.many:
        for ruled in (inputs.ruled[model.name], inputs.by_alignment[model.name]):
            if (offer.ref.at, offer.texts[0]) in ruled:
                groups.append(list(dict.fromkeys(ref for ref, _ in ruled.values())))
        groups += groups_around(inputs.page, offer.ref)
        groups = [group for group in groups if len(group) <= 6 * model.original_values.per_record + 12]
    return (
        Column(inputs.contexts, [WHOLE_PAGE], Slot({0: group}), offer.pattern, model.field.many) for group in groups
    )


def _is_fixed_text(inputs: MatchInput, model: FieldModel, offer: _Offer) -> bool:
    """Whether a string is a logo, a menu or a notice that other pages have too, while each had a value of its own."""
    page, values, ref = inputs.page, model.original_values, offer.ref
    if values.variety <= _VARIED or values.records < PROVEN:
        return False
    if inputs.history.steadiness(page, ref) > _STEADY:
        return page.boilerplate[ref.node] or values.is_odd(offer.texts[0])
    return page.boilerplate[ref.node] and digest(ref.text.lower()) in inputs.wrapper.template


def _scored(
    inputs: MatchInput, offers: list[_Offer], models: Sequence[FieldModel]
) -> Iterator[tuple[FieldModel, Array, Array]]:
    """For each field, how well each offer fits by content (-inf if it is not open to the field), and by the rest."""
    samples = RoughScorer([offer.texts for offer in offers])
    hints = RoughEvidence(inputs, [(offer.ref, offer.texts[0]) for offer in offers])
    accessors, patterns = [offer.ref.accessor for offer in offers], [offer.pattern for offer in offers]
    suggested = np.array([offer.suggested for offer in offers])
    for model in models:
        inputs.check_time()
        open_cuts = among(patterns, set(inputs.cuts[model.name])) + suggested * (
            model.field.conversion.kind not in _UNCUT_KINDS
        )
        fits = np.where(open_cuts * readable(model, accessors), samples.fits(model), -np.inf)
        yield model, fits, hints.scores(model, fits)


class _Shortlist:
    """Picks one field's columns. `columns_at` makes those of an offer, given the field and the offer's number."""

    def __init__(
        self, model: FieldModel, fits: Array, columns_at: Callable[[FieldModel, int], Iterable[Column]]
    ) -> None:
        self._model, self._fits, self._columns_at = model, fits, columns_at
        self._chosen: dict[Hashable, Column] = {}
        self._copies: Counter[Hashable] = Counter()

    def best(self, hints: Array, is_intact: bool) -> list[Column]:
        """The best by all the rough evidence, then by content alone. Few will do for a field that has not moved."""
        fits, many = self._fits, self._model.field.many
        if is_intact and np.any((hints >= _INTACT) & (fits > 0.8)):
            most, most_by_content = (4 if many else 1), 1
        else:
            most, most_by_content = (2 * _MOST if many else _MOST), _BY_CONTENT
        self._take(fits + hints, most, _MARGIN, best=-np.inf)
        self._take(fits, most_by_content, 0.5, best=fits.max(initial=-np.inf))
        return list(self._chosen.values())

    def _take(self, scores: Array, count: int, margin: float, best: float) -> None:
        """Add up to `count` more columns, as long as their offers are within a margin of the best one taken."""
        fits, limit = self._fits, len(self._chosen) + count
        for n in np.argsort(np.where(fits > _UNLIKE, -scores, np.inf), kind="stable")[:_MOST_TRIED].tolist():
            is_behind = scores[n] < best - margin and len(self._chosen) >= _LEAST
            if len(self._chosen) >= limit or is_behind or fits[n] <= _UNLIKE:
                return
            for column in self._columns_at(self._model, n):
                if self._add(column, fits[n]):
                    # What stands in a box of related items sets no standard for the others.
                    best = max(best, scores[n] - _MARGIN * _is_in_a_box(self._model, column))

    def _add(self, column: Column, fit: float) -> bool:
        """Returns whether the shortlist has grown."""
        model = self._model
        if not column.texts:
            return False
        if twin := self._chosen.get(column.identity):
            if twin.cut and not column.cut:  # the same strings, without cutting them out of a longer one
                self._chosen[column.identity], column.standing[model.name] = column, twin.standing[model.name]
            return False
        groups: list[Hashable] = [tuple(column.texts)]
        if _is_in_a_box(model, column):
            groups.append("repeated")  # so that related items cannot fill the shortlist
        if any(self._copies[group] >= _COPIES for group in groups) or not _is_usable(model, column):
            return False
        self._chosen[column.identity] = column
        self._copies.update(groups)
        column.standing[model.name] = (fit, len(np.unique(self._fits[self._fits > fit - 0.6].round(4))))
        return True


def _is_in_a_box(model: FieldModel, column: Column) -> bool:
    """Whether a string is one of many alike on a page that is one record, while the field's old values were not."""
    if model.field.many or model.context.features.repeated or column.records[0].head:
        return False
    return bool(column.context.features.repeated)


def _is_usable(model: FieldModel, column: Column) -> bool:
    page = column.contexts.page
    if column.slot.accessor == OWN and not any(rule.own for rule in model.rules):
        # Without the words of the elements inside it, a running text is incomplete.
        direct = page.own_texts[column.firsts[0][1].node]
        if direct[-1] - direct[0] >= len(direct):
            return False
    if model.field.many and model.context.features.labelled > USUAL_CAPTION and _crosses_a_caption(model, column):
        return False
    if model.field.conversion.kind == "text":
        return True
    conversion = model.field.conversion.adapted(column.texts)
    tried = spread(column.firsts, 4)
    made = [conversion.apply(page.source(ref), text, text != ref.text, page.base) for _, ref, text in tried]
    return made.count(None) * 2 <= len(made) - 1


def _crosses_a_caption(model: FieldModel, column: Column) -> bool:
    """Whether a list starts under the field's old caption, and runs on under the next one."""
    page, refs = column.contexts.page, [ref for ref, _ in next(iter(column.sample.values()))]
    has_its_caption = model.context.labels.get(page.labels[refs[0].at], 0) > USUAL_CAPTION
    return has_its_caption and any(starts_another_run(page, refs[0], ref) for ref in refs[1:])
