"""Narrows a page's columns to the few that are worth judging for each field."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from heapq import nlargest

import numpy as np

from ..labelling.cuts import cut
from ..page.records import WHOLE_PAGE, Record
from ..page.slots import Slot, group_around, slots_of, slots_outside
from ..page.text import fold, shape, words
from ..page.tree import OWN, Piece
from ..wrapper.content import Measures, Texture, measure
from ..wrapper.model import FieldModel, Wrapper
from .clues import Clues, value_key
from .columns import Column, field_cuts, spread, text_cuts

_ADDRESSES = re.compile(r"@(href|src|poster|data-[\w-]*(src|href|url|original|image|link))$")
_WEIGHTS = Measures(0.0, 0.35, 2.0, 1.5, 0.7, 1.5, 0.3, 1.0, 2.0, 0.5, 0.2)
_BY_CONTENT, _BY_ALL = 6, 14


def reads(model: FieldModel, how: str) -> bool:
    """Whether a field may come from text, or from this attribute. We give what a reader sees, where we can."""
    hows, kind = model.habitat.hows, model.field.conversion.kind
    if kind == "lookup":
        return how[0] != "@" or how == "@class" or how in hows
    if how[0] != "@":
        return "text" in hows or not (kind == "url" or any(map(_ADDRESSES.match, hows)))
    if kind == "url" or any(map(_ADDRESSES.match, hows)):
        return how in hows or bool(_ADDRESSES.match(how))
    typed = kind in ("number", "date") and how in ("@datetime", "@content")
    return how in hows or typed or how == "@value" or ("text" not in hows and how in ("@title", "@alt", "@content"))


def wanted_attributes(wrapper: Wrapper) -> Callable[[str], bool]:
    known: dict[str, bool] = {}

    def wanted(how: str) -> bool:
        if how not in known:
            known[how] = any(reads(model, how) for model in wrapper.fields)
        return known[how]

    return wanted


def content_fit(model: FieldModel, texture: Texture) -> float:
    """A rough and quick likeness: about 2 for the field's own values, below 0 for unlike ones."""
    old, mean, size = model.form.texture, texture.mean, len(texture.values)
    apart = sum([weight * abs(a - b) for weight, a, b in zip(_WEIGHTS, old.mean, mean, strict=True)])
    apart += abs(old.mean.length - mean.length) / (old.spread + 0.7)
    shaped = sum(count for form, count in texture.shapes.items() if form in old.shapes) / size
    return 1 + shaped - apart + sum(value.lower() in model.taught.known for value in texture.values) / size


def caption_words(model: FieldModel) -> set[str]:
    habitat = model.habitat
    captions = [text for shares in (habitat.labels, habitat.headers) for text, share in shares.items() if share >= 0.25]
    return {word[:5] for text in (model.name, *captions) for word in words(text)}


def _hints(clues: Clues, model: FieldModel) -> Callable[[Piece, str], float]:
    """A quick score for all the evidence that is not content."""
    page, names = clues.page, clues.survey.names
    captions, ruled, given = caption_words(model), clues.ruled[model.name], clues.given[model.name]
    own = {*model.habitat.own_words, *words(model.name)}
    near = own | set(model.habitat.near_words)
    metadata = {} if clues.wrapper.records else clues.survey.metadata.values
    echoed = [
        v for key, share in model.habitat.echoes.items() if share > 0.3 for v in metadata.get(key.rstrip("~^"), ())
    ]
    recalled, heading = set(clues.recalled.get(model.name, ())), model.habitat.traits.heading > 0.5
    typed = model.field.conversion.kind != "text" and given
    afters = {text for text, share in model.habitat.afters.items() if share > 0.5 and text}
    labelled = {label for label in clues.labels if len(label) < 40 and any(w[:5] in captions for w in words(label))}

    def hint(piece: Piece, text: str) -> float:
        node, at = piece.node, piece.at
        score = 2.0 * (page.labels[at] in labelled) + 2 * (page.look[node] in model.looks) - page.furniture[node]
        score += 5 * ((at, text) in ruled) + 3 * (text in recalled) - 0.5 * page.hidden[node]
        score += 1.5 * (page.labels[min(at + 1 + (piece.how[0] != "@"), len(page.texts))] in afters)
        said, above = names(node), names(page.parent[node] if node else 0)
        score += min(sum([share for word, share in said.items() if word in own]), 1.5) if said else 0
        score += min(sum([share for word, share in above.items() if word in near]), 1.0) if above else 0
        if heading:
            score += 2 * any(page.tags[n] in ("h1", "h2") for n in page.ancestors(node, 3))
        if echoed or given:
            folded = fold(text[:3000])
            score += 5 * (folded in given) + 2.5 * (len(folded) > 2 and any(folded in value for value in echoed[:6]))
        if typed and len(text) < 300:
            score += 5 * (value_key(model.field.conversion.apply(text, text, True, page.base)) in given)
        return score

    return hint


def _best(scored: list[tuple[float, float, Column]], model: FieldModel) -> list[Column]:
    chosen: dict[Hashable, Column] = {}
    for count, key in ((_BY_ALL, lambda s: s[0] + s[1]), (_BY_ALL + _BY_CONTENT, lambda s: s[0])):
        for _, _, column in sorted(scored, key=key, reverse=True):
            if len(chosen) >= count:
                break
            if column.identity not in chosen and _converts(model, column):
                chosen[column.identity] = column
    return list(chosen.values())


def _converts(model: FieldModel, column: Column) -> bool:
    if model.field.conversion.kind == "text":
        return True
    conversion, page = model.field.conversion.adapted(column.texts), column.survey.page
    tried = spread(column.firsts, 4)
    made = [conversion.apply(page.source(piece), text, text != piece.text, page.base) for _, piece, text in tried]
    return made.count(None) * 2 <= len(made) - 1


def list_columns(clues: Clues, records: Sequence[Record]) -> dict[str, list[Column]]:
    page, wrapper = clues.page, clues.wrapper
    slots = slots_of(page, records, wanted_attributes(wrapper))
    if any(model.outside for model in wrapper.fields):
        slots += slots_outside(page, records)
    suggested = [
        list(text_cuts([slot.cells[n][0].text for n in spread(list(slot.cells), 8)])) if slot.how[0] != "@" else []
        for slot in slots
    ]
    made: dict[tuple[int, str, bool], Column] = {}
    found = {}
    for model in wrapper.fields:
        clues.check_time()
        hint, own_cuts, scored = _hints(clues, model), field_cuts(model), []
        plain = model.field.conversion.kind in ("lookup", "outer html", "inner html")
        for n, slot in enumerate(slots):
            if not reads(model, slot.how) or (slot.outside and not model.outside):
                continue
            for pattern in own_cuts if plain else own_cuts + suggested[n]:
                key = (n, pattern, model.field.many)
                if key not in made:
                    made[key] = Column(clues.survey, records, slot, pattern, model.field.many)
                column = made[key]
                if column.texts and (not pattern or plain or any(text != p.text for _, p, text in column.firsts)):
                    fit = content_fit(model, column.texture) - 1.5 * abs(column.coverage - model.taught.fill)
                    if fit > -5:
                        scored.append((fit, hint(*column.firsts[len(column.firsts) // 2][1:]), column))
        found[model.name] = _best(scored, model)
    return found


def page_columns(clues: Clues) -> dict[str, list[Column]]:
    """On a page that is one record, every string is a slot."""
    page, wanted = clues.page, wanted_attributes(clues.wrapper)
    pieces = [page.plainest(text) for text in page.texts]
    longest = max((len(value) for model in clues.wrapper.fields for value in model.taught.values), default=0)
    for node, (first, last) in enumerate(zip(page.first, page.last, strict=True)):
        inner = node + 1
        only_wraps = inner < page.end[node] and (page.first[inner], page.last[inner]) == (first, last)
        if 1 < last - first <= 8 + longest // 25 and not only_wraps:
            pieces.append(page.whole(node))
            if 1 < len(page.own.get(node, ())) < last - first and (own := page.piece(node, OWN)):
                pieces.append(own)
        pieces += [
            piece
            for name in page.elements[node].keys()
            if wanted("@" + name) and (piece := page.piece(node, "@" + name))
        ]
    shared = [(piece, "", piece.text) for piece in pieces]
    shared += [
        (piece, pattern, text)
        for piece in pieces
        if piece.how[0] != "@" and len(piece.text) < 120 and not page.furniture[piece.node]
        for pattern in text_cuts([piece.text])
        for text in cut(pattern, piece.text)
    ]
    table = np.array([measure(text) for _, _, text in shared]).reshape(-1, len(_WEIGHTS))
    return {model.name: _page_field(clues, model, pieces, shared, table) for model in clues.wrapper.fields}


def _page_field(
    clues: Clues, model: FieldModel, pieces: list[Piece], shared: list[tuple[Piece, str, str]], table: np.ndarray
) -> list[Column]:
    clues.check_time()
    readable = {how: reads(model, how) for how in {piece.how for piece in pieces}}
    cuts, many = field_cuts(model), model.field.many
    own = [
        (piece, pattern, text)
        for pattern in filter(None, cuts)
        for piece in pieces
        if readable[piece.how] and (len(piece.text) < 120 or pattern in model.cuts)
        for text in cut(pattern, piece.text)
        if text != piece.text or "" not in cuts
    ]
    own += [(piece, pattern, text) for (_, text), (piece, pattern) in clues.ruled[model.name].items()]
    usable = [n for n, (piece, _, _) in enumerate(shared) if readable[piece.how] and "" in cuts]
    entries = [shared[n] for n in usable] + own
    if not entries:
        return []
    old = model.form.texture
    apart = np.abs(np.vstack([table[usable], *(measure(text) for _, _, text in own)]) - np.array(old.mean))
    fits = (1 - apart @ np.array(_WEIGHTS) - apart[:, 0] / (old.spread + 0.7)).tolist()
    hint, known, scored = _hints(clues, model), model.taught.known, []
    for n, (piece, pattern, text) in enumerate(entries):
        if fits[n] > -4.5 or n >= len(usable):
            fit = fits[n] + (shape(text) in old.shapes) + (text.lower() in known) - 0.4 * bool(pattern)
            scored.append((fit, hint(piece, text), n))
    seeds = dict.fromkeys(nlargest(24, scored, key=lambda s: s[0] + s[1]) + nlargest(10, scored, key=lambda s: s[0]))
    columns = []
    for fit, bonus, n in seeds:
        piece, pattern, _ = entries[n]
        groups: Iterable[list[Piece]] = [[piece], *group_around(clues.page, piece)] if many else [[piece]]
        for group in groups:
            column = Column(clues.survey, [WHOLE_PAGE], Slot({0: group}), pattern, many)
            if column.texts and many:
                size = len(column.sample[0])
                fit = content_fit(model, column.texture) - 0.7 * abs(np.log(size / model.taught.per_record))
                columns.append((fit, max(hint(*column.sample[0][0]), bonus - 1), column))
            elif column.texts:
                columns.append((fit, bonus, column))
    return _best(columns, model)
