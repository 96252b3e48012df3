"""Narrows a page's columns to the few that are worth judging for each field."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ..page.context import starts_another_run
from ..page.records import WHOLE_PAGE, Record
from ..page.slots import Slot, groups_around, slots_of, slots_outside
from ..page.text import digest, spread
from ..page.tree import OWN, TextRef, reads_attribute
from ..policy import PROVEN, STEADY, USUAL_CAPTION, VARIED
from ..values.patterns import cut
from ..wrapper.model import FieldModel
from .columns import Column, lone_cuts, text_cuts
from .inputs import MatchInput
from .rough import RoughEvidence, RoughScorer, among, reads, wanted_attributes
from .scoring import Array

_MOST = 7  # columns for each field, by all the rough evidence
_BY_CONTENT = 2  # and by content alone, in case the rest misleads
_MARGIN = 4.5  # how far a column's rough score may be behind the best
_LEAST = 3  # columns kept whatever their score
_UNLIKE = -6.0  # a fit below which content rules a string out
_LIKELY = 4.0
_INTACT = 6.0  # the rough evidence of a string that the stored rule and the spider still take from its old place
_COPIES = 2  # columns with the same texts
_LONGEST_CUT = 120  # on a page that is one record, longer texts get only the stored patterns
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
    page, wrapper = inputs.page, inputs.wrapper
    slots = slots_of(page, records, wanted_attributes(wrapper))
    if any(model.outside for model in models):
        slots += slots_outside(page, records)
    cuts_for = cache(
        lambda accessor: [*dict.fromkeys(c for m in models if reads(m, accessor) for c in inputs.cuts[m.name])]
    )
    known = {"", *(c for m in models for c in inputs.cuts[m.name] if m.field.many or c in m.cuts)}
    offers = []
    for n, slot in enumerate(slots):
        cells, accessor = list(slot.cells.values()), slot.accessor
        suggested = [] if reads_attribute(accessor) else list(text_cuts([refs[0].text for refs in spread(cells, 8)]))
        tried, share = spread(cells, 4), len(cells) / len(records)
        for pattern in dict.fromkeys(cuts_for(accessor) + suggested):
            firsts = _read(tried, pattern)
            # A new pattern that leaves most texts whole would only spoil the others.
            if firsts and (pattern in known or 2 * sum(text != ref.text for ref, text in firsts) > len(firsts)):
                texts = [text for _, text in firsts]
                offers.append(
                    _Offer(n, pattern, firsts[0][0], texts, share * len(firsts) / len(tried), pattern in suggested)
                )
    make = cache(lambda n, pattern, many: Column(inputs.contexts, records, slots[n], pattern, many))
    coverage = np.array([offer.coverage for offer in offers])
    outside = np.array([slots[offer.slot].outside for offer in offers], bool)
    columns = {}
    for model, fits, hints in _scored(inputs, offers, models):
        fits = np.where(
            outside & (not model.outside), -np.inf, fits - 1.5 * np.abs(coverage - model.original_values.fill)
        )
        columns[model.name] = _best(
            model,
            fits,
            hints,
            lambda n, many=model.field.many: [make(offers[n].slot, offers[n].pattern, many)],
            inputs.is_intact(model),
        )
    return columns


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
    page, models = inputs.page, inputs.wrapper.fields
    refs = _refs(inputs)
    offers = [_Offer(0, "", ref, [ref.text]) for ref in refs]
    short = [ref for ref in refs if len(ref.text) < _LONGEST_CUT and not page.boilerplate[ref.node]]
    for ref in short:
        if not ref.is_attribute:
            for pattern in lone_cuts(ref.text):
                offers += [_Offer(0, pattern, ref, [text], suggested=True) for text in cut(pattern, ref.text)]
    for pattern in dict.fromkeys(pattern for model in models for pattern in inputs.cuts[model.name] if pattern):
        users = [model for model in models if pattern in inputs.cuts[model.name]]
        accessors = {
            accessor for accessor in {ref.accessor for ref in refs} if any(reads(model, accessor) for model in users)
        }
        known = any(pattern in model.cuts for model in users)
        for ref in refs if known else short:
            if ref.accessor in accessors and (texts := cut(pattern, ref.text)) and (known or texts[0] != ref.text):
                offers.append(_Offer(0, pattern, ref, texts))
    for model in models:
        ruled = [pair for own in (inputs.ruled, inputs.by_alignment) for pair in list(own[model.name].items())[:3]]
        offers += [_Offer(0, pattern, ref, [text], suggested=True) for (_, text), (ref, pattern) in ruled]
    uncut = np.array([not offer.pattern for offer in offers])
    scored = [(model, fits + 0.7 * uncut, hints) for model, fits, hints in _scored(inputs, offers, models)]
    places = np.array([offer.ref.at for offer in offers], dtype=float)
    nearness = _nearness(places, [fits + hints for _, fits, hints in scored])
    return {
        model.name: _best(
            model, fits, hints + near, lambda n, model=model: _groups(inputs, model, offers[n]), inputs.is_intact(model)
        )
        for (model, fits, hints), near in zip(scored, nearness, strict=True)
    }


def _nearness(places: Array, scores: list[Array]) -> Iterator[Array]:
    """For each field, a bonus for standing close to the likeliest strings of the others."""
    likeliest = {n: places[own.argmax()] for n, own in enumerate(scores) if own.max(initial=0) > _LIKELY}
    for n in range(len(scores)):
        gaps = [np.abs(places - place) for other, place in likeliest.items() if other != n]
        yield 2.5 / (1 + np.min(gaps, axis=0) / 8) if gaps else np.zeros(len(places))


def _refs(inputs: MatchInput) -> list[TextRef]:
    page = inputs.page
    refs = [page.plainest(text) for text in page.texts]
    longest = max((len(value) for model in inputs.wrapper.fields for value in model.original_values.values), default=0)
    for node, (first, last) in enumerate(zip(page.first, page.last, strict=True)):
        if 1 < last - first <= 8 + longest // 25:
            only_wraps = node + 1 < page.end[node] and (page.first[node + 1], page.last[node + 1]) == (first, last)
            if not only_wraps:
                refs.append(page.whole(node))
                if 1 < len(page.own.get(node, ())) < last - first and (own := page.ref(node, OWN)):
                    refs.append(own)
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
    if values.variety <= VARIED or values.records < PROVEN:
        return False
    if inputs.history.steadiness(page, ref) > STEADY:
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
        readable = among(accessors, {accessor for accessor in set(accessors) if reads(model, accessor)})
        fits = np.where(open_cuts * readable, samples.fits(model), -np.inf)
        yield model, fits, hints.scores(model, fits)


def _best(
    model: FieldModel, fits: Array, hints: Array, columns_at: Callable[..., Iterable[Column]], intact: bool
) -> list[Column]:
    chosen: dict[Hashable, Column] = {}
    copies: Counter[Hashable] = Counter()
    most = _MOST * (2 if model.field.many else 1)
    passes = [(fits + hints, most, _MARGIN), (fits, _BY_CONTENT, 0.5)]
    if intact and np.any((hints >= _INTACT) & (fits > 0.8)):
        passes = [(fits + hints, 1 + 3 * model.field.many, _MARGIN), (fits, 1, 0.5)]
    for scores, count, margin in passes:
        best, limit = -np.inf if scores is not fits else fits.max(initial=-np.inf), len(chosen) + count
        for n in np.argsort(np.where(fits > _UNLIKE, -scores, np.inf), kind="stable")[: 6 * _MOST].tolist():
            behind = scores[n] < best - margin and len(chosen) >= _LEAST
            if len(chosen) >= limit or behind or fits[n] <= _UNLIKE:
                break
            for column in columns_at(n):
                twin = chosen.get(column.identity) if column.texts else None
                if twin and twin.cut and not column.cut:  # the same strings, without cutting them out of a longer one
                    chosen[column.identity], column.standing[model.name] = column, twin.standing[model.name]
                if not column.texts or twin:
                    continue
                kinds = _kinds(model, column)
                if all(copies[kind] < _COPIES for kind in kinds) and _is_usable(model, column):
                    best, chosen[column.identity] = max(best, scores[n] - _MARGIN * (len(kinds) > 1)), column
                    copies.update(kinds)
                    column.standing[model.name] = (fits[n], len(np.unique(fits[fits > fits[n] - 0.6].round(4))))
    return list(chosen.values())


def _kinds(model: FieldModel, column: Column) -> list[Hashable]:
    """The groups that a column counts towards `_COPIES` in, so that related items cannot fill the shortlist."""
    in_a_box = (
        not (model.field.many or model.context.features.repeated or column.records[0].head)
        and column.context.features.repeated
    )
    return [tuple(column.texts), "repeated"] if in_a_box else [tuple(column.texts)]


def _is_usable(model: FieldModel, column: Column) -> bool:
    page = column.contexts.page
    if column.slot.accessor == OWN and not any(rule.own for rule in model.rules):
        # Without the words of the elements inside it, a running text is incomplete.
        own = page.own[column.firsts[0][1].node]
        if own[-1] - own[0] >= len(own):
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
    is_own = model.context.labels.get(page.labels[refs[0].at], 0) > USUAL_CAPTION
    return is_own and any(starts_another_run(page, refs[0], ref) for ref in refs[1:])
