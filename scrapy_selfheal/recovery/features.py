"""The features of a column for a field: numbers of about 0 to 1, named as in weights.json."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from itertools import islice, pairwise
from math import fsum, log, log1p, sqrt
from operator import mul

from ..page.context import headings_over, looks_like_label, section_name, starts_another_run, widest_gap
from ..page.surroundings import STRUCK, STRUCK_TAGS, names_a_former_value, traits_of
from ..page.text import affixes, as_label, cosine, digest, spread, words
from ..page.tree import WHOLE, PageTree, TextRef
from ..policy import USUAL_CAPTION
from ..values.fields import Cell
from ..values.kinds import kind_of, shared_kind
from ..wrapper.context_profile import Shares
from ..wrapper.model import FieldModel
from ..wrapper.value_profile import CURRENCY, ValueStats
from .columns import Column, caption_likeness
from .inputs import MatchInput, value_key

Evidence = dict[str, float]


def evidence(inputs: MatchInput, model: FieldModel, column: Column) -> Evidence:
    return {
        **_content(model, column),
        **_units(model, column),
        **_memory(inputs, model, column),
        **_counts(inputs, model, column),
        **_run(inputs, model, column),
        **_captions(inputs, model, column),
        **_markup(inputs, model, column),
        **_votes(inputs, model, column),
    }


def _content(model: FieldModel, column: Column) -> Evidence:
    new = column.stats
    old = model.original_values.stats
    if model.layout_values is not model.original_values and _shaped(model.layout_values.stats, new) > _shaped(old, new):
        old = model.layout_values.stats
    if model.field.conversion.kind == "number":
        old, new = old.numbers, new.numbers
    # In another format, a date or a duration is as long as it is, and has what letters it has.
    same_kind = sum(kind_of(text) == model.kind for text in column.texts) / len(column.texts) if model.kind else 0.0
    fit, rivals = column.standing.get(model.name, (0.0, 1))
    masked = sum(count for form, count in new.masks.items() if old.masks[form] > 1) / len(new.values)
    shared = old.grams.keys() & new.grams.keys()
    shares = list(map(new.grams.__getitem__, shared))
    grams = fsum(map(mul, map(old.grams.__getitem__, shared), shares)) / (old.weight * new.weight or 1)
    # The length of a number says no more than its size.
    shaped, apart = _shaped(old, new), (new.mean.length - old.mean.length) * (model.field.conversion.kind != "number")
    stretch = min(abs(apart) / (old.spread + 0.2 + 0.4 / sqrt(len(old.values))), 5) / 3
    is_code = old.mean.is_url > 0.5 or next(iter(old.shapes))[:2] in ("a-", "a0")
    numeric = old.mean.digits > 0.15 and not is_code and model.kind in ("", "money")
    numeric = numeric and old.magnitude is not None and new.magnitude is not None
    features = {
        "letters alike": grams,
        "letters alike, long": grams * min(old.mean.length / 4, 1) * (1 - old.mean.is_url),
        "addresses alike": grams * old.mean.is_url,
        "letters known": fsum(shares) / (fsum(new.grams.values()) or 1),
        "words alike": cosine(old.words, new.words),
        "same shape": shaped,
        "same mask": masked * min(old.mean.length / 2.2, 1) ** 2 * (old.mean.digits > 0),
        "fits roughly": min(max(fit, -2), 2) / 2,
        "crowded": log(rivals) / 4,
        "same fixed shape": shaped * old.regularity * min(len(next(iter(new.shapes))) / 4, 1),
        "breaks fixed shape": (1 - shaped) * old.regularity * (1 - same_kind),
        "shorter": stretch * (apart < 0) * (1 - same_kind),
        "longer": stretch * (apart > 0) * (1 - same_kind),
        "other length": min(abs(apart), 3) / 2 * (1 - same_kind),
        "same kind": same_kind,
        "other kind": (1 - same_kind) * bool(model.kind),
        "now of a kind": float(not model.kind and bool(shared_kind(column.texts))),
        "other magnitude": _other_magnitude(old, new) if numeric else 0.0,
        "out of range": _out_of_range(old, new) if numeric else 0.0,
        "lacks its usual word": float(any(word not in new.words for word in old.usual_words)) * (1 - same_kind),
        "digits lost": float(old.mean.digits > 0.12 and not new.mean.digits),
        "new marks": _new_marks(old, new) * (1 - same_kind),
        "mixed lengths": min(max(new.spread - old.spread, 0), 1),
    }
    for name, ours, theirs in zip(old.mean._fields, old.mean, new.mean, strict=True):
        if name not in ("length", "marks"):
            features[f"other {name}"] = min(abs(ours - theirs), 1.5) * (1 - same_kind)
    return features


def _new_marks(old: ValueStats, new: ValueStats) -> float:
    """The punctuation that most values have and no old one had: a sign that something else came with them."""
    marks = sum(share for word, share in new.words.items() if share > 0.5 and not word[1:] and word not in old.words)
    return min(marks, 2) / 2 * min(len(old.values) / 8, 1)


def _other_magnitude(old: ValueStats, new: ValueStats) -> float:
    width = old.magnitudes[-1] - old.magnitudes[0]
    return min(abs((old.magnitude or 0) - (new.magnitude or 0)) / (2 + width), 1.5)


def _out_of_range(old: ValueStats, new: ValueStats) -> float:
    """How far the numbers lie outside the field's range; less if few examples showed that range."""
    size, low, high = new.magnitude or 0, old.magnitudes[0], old.magnitudes[-1]
    return min(max(low - size, size - high, 0) / (1 + (high - low) / 2 + 4 / len(old.magnitudes)), 1.5)


def _units(model: FieldModel, column: Column) -> Evidence:
    """Features of the units and currency signs, which tell numeric fields apart better than digits do."""
    old, new = model.context.units, column.context.units
    typed = float(model.field.conversion.kind == "number")
    numeric = typed or model.original_values.stats.mean.is_number * (1 - model.original_values.stats.mean.is_date)
    same = min(sum(min(share, new.get(word, 0)) for word, share in old.items() if share > 0.4), 1.0)
    steady = [share for share in old.values() if share > 0.4]
    named = {word[:5] for text in (model.name, *model.context.labels, *model.context.headers) for word in words(text)}
    return {
        "is a number": typed,
        "same unit": same * numeric,
        "other unit": (1 - same) * bool(steady and new) * numeric * (model.kind != "duration"),
        "currency lost": max(old.get(CURRENCY, 0) - new.get(CURRENCY, 0), 0) * numeric,
        "currency gained": max(new.get(CURRENCY, 0) - old.get(CURRENCY, 0), 0) * numeric,
        "label became unit": float(not named.isdisjoint(new)) * numeric,
        "wordier": typed
        * min(max(log1p(column.firsts[0][1].text.count(" ")) - model.original_values.stats.mean.words - 1, 0), 2),
        "fraction changed": typed and abs(_fractional(model.original_values.stats) - _fractional(column.stats)),
    }


def _fractional(stats: ValueStats) -> float:
    return sum(count for form, count in stats.numbers.shapes.items() if "." in form) / len(stats.values)


def _shaped(old: ValueStats, new: ValueStats) -> float:
    return sum(count for form, count in new.shapes.items() if form in old.shapes) / len(new.values)


def _memory(inputs: MatchInput, model: FieldModel, column: Column) -> Evidence:
    texts, original, size = [text.lower() for text in column.texts], model.original_values, len(column.texts)
    seen = sum(text in original.known for text in texts) / size
    if model.field.conversion.kind == "lookup":
        seen = sum(model.field.conversion.apply(text, text, True, "") is not None for text in column.texts) / size
    # On a page with one record, the values of other pages turn up in boxes of related ones.
    related = column.context.features.repeated * (1 - model.context.features.repeated) * (not column.many)
    closed = (1 - original.variety) * min(len(original.values) / 6, 1)
    others = [
        other.original_values.known
        for other in inputs.wrapper.fields
        if other is not model and not other.original_values.known.isdisjoint(texts)
    ]
    recalled = inputs.recalled.get(model.name, ())
    again = sum(text[:200] in recalled for text in column.texts) / size
    steady = [inputs.history.steadiness(inputs.page, ref) for _, ref, _ in spread(column.firsts, 4)]
    return {
        "seen before": seen * (1 - related),
        "seen before, rare": seen * (1 - related) * min(column.stats.mean.length / 3, 1) * original.variety,
        "outside its few values": (1 - seen) * closed,
        "seen in another field": max((sum(text in known for text in texts) / size for known in others), default=0)
        * (1 - seen),
        "recalled": again,
        "template": sum(digest(text) in inputs.wrapper.template for text in texts if not text.isdigit()) / size,
        "affix of something else": sum(
            any(digest(affix) in inputs.wrapper.template for affix in affixes(ref.text)) for _, ref, _ in column.firsts
        )
        / len(column.firsts)
        * (1 - seen),
        "in a section of something else": float(
            any(
                digest(section_name(inputs.page, n)) in inputs.wrapper.template
                for n in headings_over(inputs.page, column.firsts[0][1].node)
            )
        ),
        "gained a fixed part": _fixed_part(inputs, model, column),
        "on every page": sum(steady) / len(steady) * original.variety * (1 - seen),
    }


def _fixed_part(inputs: MatchInput, model: FieldModel, column: Column) -> float:
    """Whether values of several text nodes open or close with one that other records or pages have too."""
    page, known = inputs.page, model.original_values.stats.words
    spans = [span for _, ref, text in column.firsts if text == ref.text and len(span := page.span(ref)) > 1]
    best = 0.0
    for ends in ([page.texts[span[side]] for span in spans] for side in (0, -1) if spans):
        if known.keys().isdisjoint(ends[0].text.lower().split()):
            in_records = len(ends) > 2 and len({end.text for end in ends}) == 1
            best = max(best, in_records, inputs.history.steadiness(page, ends[0]))
    return best


def _counts(inputs: MatchInput, model: FieldModel, column: Column) -> Evidence:
    original, page, size = model.original_values, inputs.page, len(column.texts)
    is_list = inputs.wrapper.records is not None
    refs = [ref for pairs in column.sample.values() for ref, _ in pairs[:8]]
    variety = len(set(column.texts)) / size
    per_record = sum(map(len, column.sample.values())) / len(column.sample)
    choices = sum(len(column.slot.cells[number]) for number in column.sample) / len(column.sample)
    styles = Counter(page.styles[ref.node] + page.styles[page.parent[ref.node]] for ref in refs)
    return {
        "bias": 1.0,
        "is optional": 1 - original.fill,
        "was gone": float(not model.rules),
        "few examples": 1 / sqrt(len(original.values)),
        "in fewer records": max(original.fill - column.coverage, 0) * is_list,
        "in some fewer records": min(max(original.fill - column.coverage, 0) * 6, 1) * is_list,
        "in a few fewer records": min(max(original.fill - column.coverage, 0) * 6, 1)
        * is_list
        * (original.fill > 0.97),
        "in more records": max(column.coverage - original.fill, 0) * is_list,
        "coverage": column.coverage * is_list,
        "constant": float(size > 2 and variety == 1 / size) * min(original.variety * 3, 1) * (not column.slot.outside),
        "less varied": max(original.variety - variety, 0) * (size > 2),
        "more varied": max(variety - original.variety - 0.15, 0) * (size > 4),
        "fewer values": min(max(log(original.per_record / per_record), 0), 2),
        "more values": min(max(log(per_record / original.per_record), 0), 2),
        "values": min(log(per_record), 2),
        "first of several": min(choices - 1, 1) * (not column.many),
        "mixed places": 1 - max(styles.values()) / len(refs),
        "cut often fails": 1 - column.success,
        "outside records": float(column.slot.outside != model.outside),
        "few records": is_list / sqrt(len(column.records)),
    }


def _run(inputs: MatchInput, model: FieldModel, column: Column) -> Evidence:
    """Features of a field with many values: whether they stand together, and whether similar ones are left out."""
    page, gap, parted, cut_short = inputs.page, 0.0, 0.0, 0.0
    rows = spread(list(column.sample.values()), 3) if column.many else []
    for refs in ([ref for ref, _ in row] for row in rows):
        gap += max(log1p(widest_gap(page, refs)) - log1p(model.gap), 0) / len(rows)
        between = (page.texts[b.at - 1] for a, b in pairwise(refs) if b.at > page.span(a).stop)
        parted += any(looks_like_label(page, text) for text in between) / len(rows)
        edges = (refs[0].at - 2, refs[0].at - 1, refs[-1].at + 1, refs[-1].at + 2)
        own = {page.class_path[page.texts[ref.at].node] for ref in refs if ref.accessor == WHOLE}
        beside = [page.texts[at] for at in edges if 0 <= at < len(page.texts)]
        twins = [text for text in beside if page.class_path[text.node] in own and as_label(text.text)]
        twins = [text for text in twins if not starts_another_run(page, refs[0], text)]
        cut_short += any(page.distance(text.node, refs[0].node) <= 4 for text in twins) / len(rows)
    # Similar strings may belong to another field that shared this one's class path.
    cut_short *= cut_short and all(
        other is model or other.class_paths.isdisjoint(model.class_paths) for other in inputs.wrapper.fields
    )
    return {
        "values far apart": min(gap, 2),
        "label between values": parted,
        "leaves out its like": cut_short,
        "leaves out a group": _other_groups(page, [ref for ref, _ in rows[0]])
        if rows and not column.records[0].head
        else 0.0,
    }


def _other_groups(page: PageTree, refs: Sequence[TextRef]) -> float:
    """Whether like elements stand under a lesser heading in the same section, as 'For the sauce' in a recipe."""
    first = refs[0].node
    for heading in islice(headings_over(page, first), 2):
        holder = page.common_ancestor(heading, first)
        alike = page.by_style[page.styles[first]]
        inside = alike[bisect_left(alike, heading) : bisect_left(alike, page.end[holder])]
        if page.tags[heading] != "h1" and len(inside) > len(refs) > 1:
            taken, own = {ref.node for ref in refs}, next(headings_over(page, first))
            over = (list(headings_over(page, node)) for node in spread([n for n in inside if n not in taken], 4))
            if any(heading in others[1:] and others[0] != own for others in over):
                return 1.0
    return 0.0


def _captions(inputs: MatchInput, model: FieldModel, column: Column) -> Evidence:
    old, new = model.context, column.context
    labels, trust, _, afters, leads = inputs.captions[model.name]
    new_labels, new_trust = column.captions[:2]
    label, header = caption_likeness(labels, new.labels), caption_likeness(old.headers, new.headers)
    crossed = max(caption_likeness(labels, new.headers) * trust, caption_likeness(old.headers, new_labels))
    ours = max(label, header, crossed)
    name = {" ".join(words(model.name)): 1.0}
    known = [
        text for text in (*new_labels, *new.headers) if {digest(text), digest(text + ":")} & inputs.wrapper.template
    ]
    spelt = as_label(column.texts[0][:40])
    exact = {text for text, share in old.headers.items() if share > USUAL_CAPTION}
    exact |= {text for text, share in labels.items() if min(share, old.features.labelled) > USUAL_CAPTION}
    is_exact = max((new.headers.get(text, 0) + new.labels.get(text, 0) for text in exact), default=0.0)
    return {
        "same label": label * trust,
        "same caption exactly": min(is_exact, 1),
        "its caption is on another": float(
            not is_exact and any(text in inputs.headers or text in inputs.labels for text in exact)
        ),
        "same header": header,
        "label became header": crossed,
        "label lost": (1 - ours) * trust,
        "label lost, and optional": (1 - ours) * trust * (model.original_values.fill < 0.97),
        "other label": (1 - ours) * trust * new_trust * new.features.labelled,
        "other header": (1 - ours) * bool(old.headers and new.headers),
        "an old label of something else": (1 - ours) * bool(known) * max(new.features.labelled, bool(new.headers)),
        "mixed labels": trust * (1 - max(new.labels.values(), default=0)),
        "label names field": max(caption_likeness(name, new_labels), caption_likeness(name, new.headers)),
        "same text after": caption_likeness(afters, new.afters) * min(sum(afters.values()), 1),
        "link's words lost": ("@href" in old.accessors)
        * min(sum(afters.values()), 1)
        * (1 - caption_likeness(afters, new.afters)),
        "same block": caption_likeness(leads, new.leads),
        "name became label": max(
            (old.own_words.get(w, 0) for t in (*new_labels, *new.headers) for w in words(t)), default=0
        ),
        "holds its label": trust * any(spelt.startswith(text[:6]) for text in labels),
        "is a label": max(new.features.is_label - old.features.is_label, 0),
    }


def _same_tag(old: Shares, new: Shares) -> float:
    """The share of pairs of tag paths whose innermost tags agree."""
    return sum(old[one] * new[other] for one in old for other in new if one.split()[:1] == other.split()[:1])


def _was_struck(model: FieldModel) -> bool:
    tags = {tag for path in model.context.tag_paths for tag in path.split()[:4]}
    return not tags.isdisjoint(STRUCK_TAGS) or names_a_former_value({*model.context.own_words, *words(model.name)})


def _markup(inputs: MatchInput, model: FieldModel, column: Column) -> Evidence:
    old, new, page = model.context, column.context, inputs.page
    was, now = old.features, new.features
    name, size = set(words(model.name)), len(column.firsts)
    inner = [page.texts[ref.at].node if ref.accessor == WHOLE else ref.node for _, ref, _ in column.firsts]
    known = sum(page.class_path[ref.node] in model.class_paths for _, ref, _ in column.firsts) / size
    rivals = [other.context for other in inputs.wrapper.fields if other is not model]
    other_names = [cosine(rival.own_words, new.own_words) for rival in rivals] if new.own_words else []
    other_families = [cosine(rival.families, new.families) for rival in rivals] if new.families else []
    own, nearby = cosine(old.own_words, new.own_words), cosine(old.near_words, new.near_words)
    family = cosine(old.families, new.families)
    keys = {key: share for key, share in old.metadata_keys.items() if share > 0.4}
    offered = inputs.contexts.metadata.values if keys else {}
    expected = [key for key in keys if key.rstrip("~^") in offered]
    echoed = sum(key in new.metadata_keys for key in keys)
    first, typed = column.firsts[0][1], model.field.conversion.kind in ("number", "date")
    is_old_key = (key := page.attribute(first.node, "name")).startswith("ld:") and key in keys
    return {
        "same tag": _same_tag(old.tag_paths, new.tag_paths),
        "same place": known,
        "place of something else": sum(page.class_path[node] in inputs.wrapper.idle_paths for node in inner)
        / size
        * ("text" in new.accessors)
        * (1 - known),
        "same names": own,
        "another field's names": max(max(other_names, default=0) - own, 0),
        "same rare names": min(sum([min(new.near_words.get(w, 0), share) for w, share in old.near_words.items()]), 3)
        / 2,
        "names lost": (1 - nearby) * inputs.resemblance * bool(old.near_words),
        "named after field": sum(word in new.own_words for word in name) / (len(name) or 1),
        "other attribute": (not is_old_key)
        * (1 - sum(own for way, own in new.accessors.items() if way in old.accessors)),
        "same kind of link": family,
        "another field's kind of link": max(max(other_families, default=0) - family, 0),
        "other kind of link": (1 - family) * bool(new.families) * max(old.families.values(), default=0),
        "link lost": max(was.linked - now.linked, 0),
        "link gained": max(now.linked - was.linked, 0),
        "both headings": min(was.heading, now.heading),
        "heading lost": max(was.heading - now.heading, 0),
        "hidden": max(now.hidden - was.hidden, 0),
        "struck out": float(STRUCK in traits_of(page.elements[first.node]) and not _was_struck(model)),
        "in menus": max(now.boilerplate - was.boilerplate, 0),
        "in the head": float(page.tags[first.node] in ("title", "meta", "option")),
        "moved": abs(now.place - was.place),
        "later": now.place,
        "now compound": max(now.compound - was.compound, 0),
        "now partial": max(now.partial - was.partial, 0),
        "now embedded": max(now.embedded - was.embedded, 0),
        "now one of many": max(now.repeated - was.repeated, 0) * (not column.many),
        "no longer partial": was.partial * now.compound,
        "new cut": float(bool(column.cut) and column.cut not in model.cuts) * now.cut,
        "old cut unused": float(bool(model.cuts) and column.cut not in model.cuts and not typed),
        "new cut by form": float(column.cut[:4] == "(?<!" and column.cut not in model.cuts) * now.cut,
        "cuts a value of its kind": float(
            bool(model.kind) and column.cut not in model.cuts and column.firsts[0][2] != first.text
        )
        * (kind_of(first.text) == model.kind),
        "same cut": float(column.cut in model.cuts),
        "same metadata": min(echoed, 2) / 2,
        "same exact metadata": float(any(key in new.metadata_keys for key in keys if key[-1] not in "~^")),
        "metadata differs": (1 - sum(key in new.metadata_keys for key in expected) / len(expected))
        if expected
        else 0.0,
        "metadata names field": float(
            any(name.intersection(words(key)) for key in new.metadata_keys if key[-1] != "~")
        ),
        "in metadata alone": float(is_old_key),
        "in metadata": float(bool(new.metadata_keys)),
        "newly in title": float(not keys and any("title" in key for key in new.metadata_keys)),
        "page resemblance": inputs.resemblance,
    }


def _votes(inputs: MatchInput, model: FieldModel, column: Column) -> Evidence:
    page, size = inputs.page, len(column.firsts)
    strings = [pair for pairs in column.sample.values() for pair in pairs]
    ruled, votes, given = inputs.ruled[model.name], inputs.votes[model.name], inputs.given[model.name]
    by_rule = sum((ref.at, text) in ruled for ref, text in strings) / len(strings)
    by_scan = sum((ref.at, ref.is_attribute) in votes for _, ref, _ in column.firsts) / size
    total = len(strings) * len(column.slot.cells) * column.success / size
    aligned = inputs.by_alignment[model.name]
    by_alignment = sum((ref.at, text) in aligned for ref, text in strings) / len(strings)
    agreed = covered = 0.0
    if given:
        rows = spread(list(column.sample.values()), 8)
        cells = [[Cell(text, page.source(ref), column.cut, ref) for ref, text in row] for row in rows]
        values = [value for row in cells for value in model.field.convert(row, page.base)]
        agreed = sum(value_key(value) in given for value in values) / (len(values) or 1)
        covered = min(agreed * total * column.scale / given.total(), 1.0)
    return {
        "stored rule": by_rule,
        "stored rule, all of it": by_rule * min(total * column.scale / (len(ruled) or 1), 1.0),
        "stored rule says otherwise": (1 - by_rule) * bool(ruled),
        "aligned": by_alignment * min(total * column.scale / (len(aligned) or 1), 1.0),
        "scans": by_scan * min(total * column.scale / (len(votes) or 1), 1.0),
        "spider": agreed,
        "spider, all of it": covered,
        "spider says otherwise": (1 - covered) * bool(given),
    }
