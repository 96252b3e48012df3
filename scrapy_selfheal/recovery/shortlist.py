"""Narrows a page's columns to the few that are worth judging for each field."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ..labelling.cuts import cut
from ..page.records import WHOLE_PAGE, Record
from ..page.slots import Slot, groups_around, slots_of, slots_outside
from ..page.tree import OWN, Piece
from ..wrapper.model import FieldModel
from .clues import Clues
from .columns import Column, lone_cuts, spread, text_cuts
from .rough import Hints, Samples, among, reads, wanted_attributes
from .scoring import Array

_MOST = 7  # columns for each field, by all the rough evidence
_BY_CONTENT = 2  # and by content alone, in case the rest misleads
_MARGIN = 4.5  # how far a column's rough score may be behind the best
_LEAST = 3  # columns kept whatever their score
_UNLIKE = -6.0  # a fit below which content rules a string out
_LIKELY = 4.0
_INTACT = 6.0  # hints that only a string has which the stored rule and the spider still take from its old place
_COPIES = 2  # columns with the same texts
_LONGEST_CUT = 120  # on a page that is one record, longer texts are only cut as they were before
_UNCUT_KINDS = ("lookup", "outer html", "inner html")


class _Offer(NamedTuple):
    """A slot read through a cut, as far as a rough score needs it."""

    slot: int
    pattern: str
    piece: Piece
    texts: list[str]
    coverage: float = 1.0
    suggested: bool = False  # the slot's texts suggest the cut, so it is open to any field


def list_columns(clues: Clues, records: Sequence[Record], models: Sequence[FieldModel]) -> dict[str, list[Column]]:
    page, wrapper = clues.page, clues.wrapper
    slots = slots_of(page, records, wanted_attributes(wrapper))
    if any(model.outside for model in models):
        slots += slots_outside(page, records)
    cuts_for = cache(lambda how: [*dict.fromkeys(c for m in models if reads(m, how) for c in clues.cuts[m.name])])
    known = {"", *(c for m in models for c in clues.cuts[m.name] if m.field.many or c in m.cuts)}
    offers = []
    for n, slot in enumerate(slots):
        cells, how = list(slot.cells.values()), slot.how
        suggested = [] if how[0] == "@" else list(text_cuts([each[0].text for each in spread(cells, 8)]))
        tried, share = spread(cells, 4), len(cells) / len(records)
        for pattern in dict.fromkeys(cuts_for(how) + suggested):
            found = _read(tried, pattern)
            # A new cut that leaves most texts whole would only spoil the others.
            if found and (pattern in known or 2 * sum(text != piece.text for piece, text in found) > len(found)):
                texts = [text for _, text in found]
                offers.append(
                    _Offer(n, pattern, found[0][0], texts, share * len(found) / len(tried), pattern in suggested)
                )
    make = cache(lambda n, pattern, many: Column(clues.survey, records, slots[n], pattern, many))
    coverage = np.array([offer.coverage for offer in offers])
    outside = np.array([slots[offer.slot].outside for offer in offers], bool)
    found_columns = {}
    for model, fits, hints in _scored(clues, offers, models):
        fits = np.where(outside & (not model.outside), -np.inf, fits - 1.5 * np.abs(coverage - model.taught.fill))
        found_columns[model.name] = _best(
            model,
            fits,
            hints,
            lambda n, many=model.field.many: [make(offers[n].slot, offers[n].pattern, many)],
            clues.is_intact(model),
        )
    return found_columns


def _read(cells: Sequence[list[Piece]], pattern: str) -> list[tuple[Piece, str]]:
    """The first value of each cell."""
    if not pattern:
        return [(pieces[0], pieces[0].text) for pieces in cells]
    found = []
    for pieces in cells:
        for piece in pieces[:6]:
            if texts := cut(pattern, piece.text):
                found.append((piece, texts[0]))
                break
    return found


def page_columns(clues: Clues) -> dict[str, list[Column]]:
    """On a page that is one record, every string is a slot."""
    page, models = clues.page, clues.wrapper.fields
    pieces = _pieces(clues)
    offers = [_Offer(0, "", piece, [piece.text]) for piece in pieces]
    short = [piece for piece in pieces if len(piece.text) < _LONGEST_CUT and not page.furniture[piece.node]]
    for piece in short:
        for pattern in lone_cuts(piece.text) if piece.how[0] != "@" else ():
            offers += [_Offer(0, pattern, piece, [text], suggested=True) for text in cut(pattern, piece.text)]
    for pattern in dict.fromkeys(pattern for model in models for pattern in clues.cuts[model.name] if pattern):
        users = [model for model in models if pattern in clues.cuts[model.name]]
        hows = {how for how in {piece.how for piece in pieces} if any(reads(model, how) for model in users)}
        known = any(pattern in model.cuts for model in users)
        for piece in pieces if known else short:
            if piece.how in hows and (texts := cut(pattern, piece.text)) and (known or texts[0] != piece.text):
                offers.append(_Offer(0, pattern, piece, texts))
    for model in models:
        ruled = list(clues.ruled[model.name].items())[:3]
        offers += [_Offer(0, pattern, piece, [text], suggested=True) for (_, text), (piece, pattern) in ruled]
    uncut = np.array([not offer.pattern for offer in offers])
    scored = [(model, fits + 0.7 * uncut, hints) for model, fits, hints in _scored(clues, offers, models)]
    nearness = _nearness(np.array([offer.piece.at for offer in offers]), [fits + hints for _, fits, hints in scored])
    return {
        model.name: _best(
            model, fits, hints + near, lambda n, model=model: _groups(clues, model, offers[n]), clues.is_intact(model)
        )
        for (model, fits, hints), near in zip(scored, nearness, strict=True)
    }


def _nearness(places: Array, scores: list[Array]) -> Iterator[Array]:
    """For each field, a bonus for standing close to the likeliest strings of the others."""
    found = {n: places[own.argmax()] for n, own in enumerate(scores) if own.max(initial=0) > _LIKELY}
    for n in range(len(scores)):
        gaps = [np.abs(places - place) for other, place in found.items() if other != n]
        yield 2.5 / (1 + np.min(gaps, axis=0) / 8) if gaps else np.zeros(len(places))


def _pieces(clues: Clues) -> list[Piece]:
    page = clues.page
    pieces = [page.plainest(text) for text in page.texts]
    longest = max((len(value) for model in clues.wrapper.fields for value in model.taught.values), default=0)
    for node, (first, last) in enumerate(zip(page.first, page.last, strict=True)):
        if 1 < last - first <= 8 + longest // 25:
            only_wraps = node + 1 < page.end[node] and (page.first[node + 1], page.last[node + 1]) == (first, last)
            if not only_wraps:
                pieces.append(page.whole(node))
                if 1 < len(page.own.get(node, ())) < last - first and (own := page.piece(node, OWN)):
                    pieces.append(own)
    return pieces + page.attribute_pieces(wanted_attributes(clues.wrapper))


def _groups(clues: Clues, model: FieldModel, offer: _Offer) -> Iterator[Column]:
    """A string alone and, for a field with many values, with those like it."""
    groups = [[offer.piece]]
    if model.field.many:
        ruled = clues.ruled[model.name]
        if (offer.piece.at, offer.texts[0]) in ruled:
            groups.append(list(dict.fromkeys(piece for piece, _ in ruled.values())))
        groups += groups_around(clues.page, offer.piece)
        groups = [group for group in groups if len(group) <= 4 * model.taught.per_record + 8]
    return (Column(clues.survey, [WHOLE_PAGE], Slot({0: group}), offer.pattern, model.field.many) for group in groups)


def _scored(
    clues: Clues, offers: list[_Offer], models: Sequence[FieldModel]
) -> Iterator[tuple[FieldModel, Array, Array]]:
    """For each field, how well each offer fits by content (-inf if it is not open to the field), and by the rest."""
    samples = Samples([offer.texts for offer in offers])
    hints = Hints(clues, [(offer.piece, offer.texts[0]) for offer in offers])
    hows, patterns = [offer.piece.how for offer in offers], [offer.pattern for offer in offers]
    suggested = np.array([offer.suggested for offer in offers])
    for model in models:
        clues.check_time()
        open_cuts = among(patterns, set(clues.cuts[model.name])) + suggested * (
            model.field.conversion.kind not in _UNCUT_KINDS
        )
        readable = among(hows, {how for how in set(hows) if reads(model, how)})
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
                if not column.texts or column.identity in chosen:
                    continue
                kinds = _kinds(model, column)
                if all(copies[kind] < _COPIES for kind in kinds) and _is_usable(model, column):
                    best, chosen[column.identity] = max(best, scores[n] - _MARGIN * (len(kinds) > 1)), column
                    copies.update(kinds)
                    column.standing[model.name] = (fits[n], len(np.unique(fits[fits > fits[n] - 0.6].round(4))))
    return list(chosen.values())


def _kinds(model: FieldModel, column: Column) -> list[Hashable]:
    """What a column is a copy of. The strings of a box of related items must not crowd out the page's own."""
    in_a_box = (
        not (model.field.many or model.habitat.traits.repeated or column.records[0].head)
        and column.habitat.traits.repeated
    )
    return [tuple(column.texts), *["repeated"] * bool(in_a_box)]


def _is_usable(model: FieldModel, column: Column) -> bool:
    page = column.survey.page
    if column.slot.how == OWN and not any(rule.own for rule in model.rules):
        # Without the words of the elements inside it, a running text has holes.
        own = page.own[column.firsts[0][1].node]
        if own[-1] - own[0] >= len(own):
            return False
    if model.field.conversion.kind == "text":
        return True
    conversion = model.field.conversion.adapted(column.texts)
    tried = spread(column.firsts, 4)
    made = [conversion.apply(page.source(piece), text, text != piece.text, page.base) for _, piece, text in tried]
    return made.count(None) * 2 <= len(made) - 1
