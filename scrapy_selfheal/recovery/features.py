"""The features of a column for a field: numbers of about 0 to 1, named as in weights.json.

The weights were fitted to these very formulas. A change to any number here needs a new fit: see `benchmarks.fitting`.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Sequence, Sized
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
from ..wrapper.context_profile import ContextProfile, Shares
from ..wrapper.model import FieldModel
from ..wrapper.value_profile import CURRENCY, ValueStats
from .columns import Column, caption_likeness
from .inputs import MatchInput, value_key

FeatureValues = dict[str, float]


def evidence(inputs: MatchInput, model: FieldModel, column: Column) -> FeatureValues:
    return {
        **_content(model, column),
        **_units(model, column),
        **_memory(inputs, model, column),
        **_counts(inputs, model, column),
        **_run(inputs, model, column),
        **_captions(inputs, model, column),
        **_place(inputs, model, column),
        **_names(inputs, model, column),
        **_links(inputs, model, column),
        **_surroundings(inputs, model, column),
        **_cuts(model, column),
        **_metadata(inputs, model, column),
        "page resemblance": inputs.resemblance,
        **_votes(inputs, model, column),
    }


def _content(model: FieldModel, column: Column) -> FeatureValues:
    """How much the values resemble the field's old ones."""
    old, new = _compared_stats(model, column)
    # In another format, a date or a duration is as long as it is, and has what letters it has.
    same_kind = _of_same_kind(model, column)
    fit, rivals = column.standing.get(model.name, (0.0, 1))
    shared = old.grams.keys() & new.grams.keys()
    shares = list(map(new.grams.__getitem__, shared))
    grams = fsum(map(mul, map(old.grams.__getitem__, shared), shares)) / (old.weight * new.weight or 1)
    # The length of a number says no more than its size.
    shaped, apart = _shaped(old, new), (new.mean.length - old.mean.length) * (model.field.conversion.kind != "number")
    stretch = min(abs(apart) / (old.spread + 0.2 + 0.4 / sqrt(len(old.values))), 5) / 3
    return {
        "letters alike": grams,
        "letters alike, long": grams * min(old.mean.length / 4, 1) * (1 - old.mean.is_url),
        "addresses alike": grams * old.mean.is_url,
        "letters known": fsum(shares) / (fsum(new.grams.values()) or 1),
        "words alike": cosine(old.words, new.words),
        "same shape": shaped,
        "same mask": _masked(old, new) * min(old.mean.length / 2.2, 1) ** 2 * (old.mean.digits > 0),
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
        **_magnitudes(model, old, new),
        "lacks its usual word": float(any(word not in new.words for word in old.usual_words)) * (1 - same_kind),
        "digits lost": float(old.mean.digits > 0.12 and not new.mean.digits),
        "new marks": _new_marks(old, new) * (1 - same_kind),
        "mixed lengths": min(max(new.spread - old.spread, 0), 1),
        **_other_measures(old, new, same_kind),
    }


def _compared_stats(model: FieldModel, column: Column) -> tuple[ValueStats, ValueStats]:
    """Those of the field's first values or of its layout's, whichever are nearer in shape; and the column's."""
    old, new = model.original_values.stats, column.stats
    if model.layout_values is not model.original_values and _shaped(model.layout_values.stats, new) > _shaped(old, new):
        old = model.layout_values.stats
    if model.field.conversion.kind == "number":
        return old.numbers, new.numbers
    return old, new


def _of_same_kind(model: FieldModel, column: Column) -> float:
    if not model.kind:
        return 0.0
    return sum(kind_of(text) == model.kind for text in column.texts) / len(column.texts)


def _masked(old: ValueStats, new: ValueStats) -> float:
    """The share of the new values whose mask several old ones had."""
    return sum(count for form, count in new.masks.items() if old.masks[form] > 1) / len(new.values)


def _other_measures(old: ValueStats, new: ValueStats, same_kind: float) -> FeatureValues:
    return {
        f"other {name}": min(abs(ours - theirs), 1.5) * (1 - same_kind)
        for name, ours, theirs in zip(old.mean._fields, old.mean, new.mean, strict=True)
        if name not in ("length", "marks")
    }


def _magnitudes(model: FieldModel, old: ValueStats, new: ValueStats) -> FeatureValues:
    is_code = old.mean.is_url > 0.5 or next(iter(old.shapes))[:2] in ("a-", "a0")
    is_amount = old.mean.digits > 0.15 and not is_code and model.kind in ("", "money")
    if not is_amount or old.magnitude is None or new.magnitude is None:
        return {"other magnitude": 0.0, "out of range": 0.0}
    low, high = old.magnitudes[0], old.magnitudes[-1]
    outside = max(low - new.magnitude, new.magnitude - high, 0)
    return {
        "other magnitude": min(abs(old.magnitude - new.magnitude) / (2 + (high - low)), 1.5),
        # Less, if few examples showed the range.
        "out of range": min(outside / (1 + (high - low) / 2 + 4 / len(old.magnitudes)), 1.5),
    }


def _new_marks(old: ValueStats, new: ValueStats) -> float:
    """The punctuation that most values have and no old one had: a sign that something else came with them."""
    marks = sum(share for word, share in new.words.items() if share > 0.5 and not word[1:] and word not in old.words)
    return min(marks, 2) / 2 * min(len(old.values) / 8, 1)


def _units(model: FieldModel, column: Column) -> FeatureValues:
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
    """The share of the new values whose shape an old one had."""
    return sum(count for form, count in new.shapes.items() if form in old.shapes) / len(new.values)


def _memory(inputs: MatchInput, model: FieldModel, column: Column) -> FeatureValues:
    """Where the very texts were seen before: in this field, in another, or in the site's frame."""
    texts, original, size = [text.lower() for text in column.texts], model.original_values, len(column.texts)
    seen = _seen_before(model, column, texts)
    # On a page with one record, the values of other pages turn up in boxes of related ones.
    related = column.context.features.repeated * (1 - model.context.features.repeated) * (not column.many)
    closed = (1 - original.variety) * min(len(original.values) / 6, 1)
    recalled = inputs.recalled.get(model.name, ())
    steady = [inputs.history.steadiness(inputs.page, ref) for _, ref, _ in spread(column.firsts, 4)]
    return {
        "seen before": seen * (1 - related),
        "seen before, rare": seen * (1 - related) * min(column.stats.mean.length / 3, 1) * original.variety,
        "outside its few values": (1 - seen) * closed,
        "seen in another field": _seen_in_another_field(inputs, model, texts) * (1 - seen),
        "recalled": sum(text[:200] in recalled for text in column.texts) / size,
        "template": sum(digest(text) in inputs.wrapper.template for text in texts if not text.isdigit()) / size,
        "affix of something else": _with_template_affix(inputs, column) * (1 - seen),
        "in a section of something else": float(_is_in_template_section(inputs, column)),
        "gained a fixed part": _fixed_part(inputs, model, column),
        "on every page": sum(steady) / len(steady) * original.variety * (1 - seen),
    }


def _seen_before(model: FieldModel, column: Column, lowered: list[str]) -> float:
    conversion = model.field.conversion
    if conversion.kind == "lookup":
        return sum(conversion.apply(text, text, True, "") is not None for text in column.texts) / len(lowered)
    return sum(text in model.original_values.known for text in lowered) / len(lowered)


def _seen_in_another_field(inputs: MatchInput, model: FieldModel, lowered: list[str]) -> float:
    others = (other.original_values.known for other in inputs.wrapper.fields if other is not model)
    counts = (sum(text in known for text in lowered) for known in others if not known.isdisjoint(lowered))
    return max(counts, default=0) / len(lowered)


def _with_template_affix(inputs: MatchInput, column: Column) -> float:
    """The share of a column's strings that start or end as a fixed text of the old pages."""
    template = inputs.wrapper.template
    count = sum(any(digest(affix) in template for affix in affixes(ref.text)) for _, ref, _ in column.firsts)
    return count / len(column.firsts)


def _is_in_template_section(inputs: MatchInput, column: Column) -> bool:
    headings = headings_over(inputs.page, column.firsts[0][1].node)
    return any(digest(section_name(inputs.page, heading)) in inputs.wrapper.template for heading in headings)


def _fixed_part(inputs: MatchInput, model: FieldModel, column: Column) -> float:
    """Whether values of several text nodes open or close with one that other records or pages have too."""
    page = inputs.page
    spans = [span for _, ref, text in column.firsts if text == ref.text and len(span := page.span(ref)) > 1]
    if not spans:
        return 0.0
    return max(_fixedness(inputs, model, [page.texts[span[side]] for span in spans]) for side in (0, -1))


def _fixedness(inputs: MatchInput, model: FieldModel, ends: list[TextRef]) -> float:
    """How sure it is that the first or the last text nodes of some values are no part of them."""
    if not model.original_values.stats.words.keys().isdisjoint(ends[0].text.lower().split()):
        return 0.0
    is_in_all_records = len(ends) > 2 and len({end.text for end in ends}) == 1
    return max(float(is_in_all_records), inputs.history.steadiness(inputs.page, ends[0]))


def _counts(inputs: MatchInput, model: FieldModel, column: Column) -> FeatureValues:
    """How many records have a value, how many values each has, and how much they vary."""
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


def _run(inputs: MatchInput, model: FieldModel, column: Column) -> FeatureValues:
    """Features of a field with many values: whether they stand together, and whether similar ones are left out."""
    page, gap, parted, cut_short = inputs.page, 0.0, 0.0, 0.0
    runs = _sampled_runs(column)
    for refs in runs:
        gap += max(log1p(widest_gap(page, refs)) - log1p(model.gap), 0) / len(runs)
        parted += _has_label_between(page, refs) / len(runs)
        cut_short += _has_like_neighbour(page, refs) / len(runs)
    if cut_short and _shares_a_class_path(inputs, model):
        cut_short = 0.0  # the similar strings may be the other field's
    is_whole_page = not column.records[0].head
    return {
        "values far apart": min(gap, 2),
        "label between values": parted,
        "leaves out its like": cut_short,
        "leaves out a group": float(bool(runs) and is_whole_page and _has_other_groups(page, runs[0])),
    }


def _sampled_runs(column: Column) -> list[list[TextRef]]:
    """The strings of a few records. None for a field with one value."""
    if not column.many:
        return []
    return [[ref for ref, _ in row] for row in spread(list(column.sample.values()), 3)]


def _has_label_between(page: PageTree, refs: Sequence[TextRef]) -> bool:
    between = (page.texts[later.at - 1] for earlier, later in pairwise(refs) if later.at > page.span(earlier).stop)
    return any(looks_like_label(page, text) for text in between)


def _has_like_neighbour(page: PageTree, refs: Sequence[TextRef]) -> bool:
    """Whether a text just before or after a run of values has their mark-up, and could go on from them."""
    first, last = refs[0], refs[-1]
    class_paths = {page.class_path[page.texts[ref.at].node] for ref in refs if ref.accessor == WHOLE}
    beside = [*page.texts[max(first.at - 2, 0) : first.at], *page.texts[last.at + 1 : last.at + 3]]
    twins = (text for text in beside if page.class_path[text.node] in class_paths and as_label(text.text))
    return any(
        not starts_another_run(page, first, text) and page.distance(text.node, first.node) <= 4 for text in twins
    )


def _shares_a_class_path(inputs: MatchInput, model: FieldModel) -> bool:
    others = (other for other in inputs.wrapper.fields if other is not model)
    return any(not other.class_paths.isdisjoint(model.class_paths) for other in others)


def _has_other_groups(page: PageTree, refs: Sequence[TextRef]) -> bool:
    """Whether like elements stand under a lesser heading in the same section, as 'For the sauce' in a recipe."""
    headings = islice(headings_over(page, refs[0].node), 2)
    return any(page.tags[heading] != "h1" and _has_other_group_under(page, refs, heading) for heading in headings)


def _has_other_group_under(page: PageTree, refs: Sequence[TextRef], heading: int) -> bool:
    first = refs[0].node
    alike, end = page.by_style[page.styles[first]], page.end[page.common_ancestor(heading, first)]
    inside = alike[bisect_left(alike, heading) : bisect_left(alike, end)]
    if not len(inside) > len(refs) > 1:
        return False
    taken, nearest = {ref.node for ref in refs}, next(headings_over(page, first))
    left_out = spread([node for node in inside if node not in taken], 4)
    over = (list(headings_over(page, node)) for node in left_out)
    return any(heading in headings[1:] and headings[0] != nearest for headings in over)


def _captions(inputs: MatchInput, model: FieldModel, column: Column) -> FeatureValues:
    """How the labels, the headers and the texts after the values agree with the old ones."""
    old, new = model.context, column.context
    labels, trust, _, afters, leads = inputs.captions[model.name]
    new_labels, new_trust = column.captions[:2]
    label, header = caption_likeness(labels, new.labels), caption_likeness(old.headers, new.headers)
    crossed = max(caption_likeness(labels, new.headers) * trust, caption_likeness(old.headers, new_labels))
    ours = max(label, header, crossed)
    name = {" ".join(words(model.name)): 1.0}
    new_captions = (*new_labels, *new.headers)
    was_in_template = any({digest(text), digest(text + ":")} & inputs.wrapper.template for text in new_captions)
    spelt = as_label(column.texts[0][:40])
    exact = _usual_captions(model, labels)
    is_exact = max((new.headers.get(text, 0) + new.labels.get(text, 0) for text in exact), default=0.0)
    return {
        "same label": label * trust,
        "same caption exactly": min(is_exact, 1),
        "its caption is on another": float(not is_exact and _is_any_on_page(inputs, exact)),
        "same header": header,
        "label became header": crossed,
        "label lost": (1 - ours) * trust,
        "label lost, and optional": (1 - ours) * trust * (model.original_values.fill < 0.97),
        "other label": (1 - ours) * trust * new_trust * new.features.labelled,
        "other header": (1 - ours) * bool(old.headers and new.headers),
        "an old label of something else": (1 - ours) * was_in_template * max(new.features.labelled, bool(new.headers)),
        "mixed labels": trust * (1 - max(new.labels.values(), default=0)),
        "label names field": max(caption_likeness(name, new_labels), caption_likeness(name, new.headers)),
        "same text after": caption_likeness(afters, new.afters) * min(sum(afters.values()), 1),
        "link's words lost": ("@href" in old.accessors)
        * min(sum(afters.values()), 1)
        * (1 - caption_likeness(afters, new.afters)),
        "same block": caption_likeness(leads, new.leads),
        "name became label": max(
            (old.own_words.get(word, 0) for text in new_captions for word in words(text)), default=0
        ),
        "holds its label": trust * any(spelt.startswith(text[:6]) for text in labels),
        "is a label": max(new.features.is_label - old.features.is_label, 0),
    }


def _usual_captions(model: FieldModel, labels: Shares) -> set[str]:
    old = model.context
    headers = {text for text, share in old.headers.items() if share > USUAL_CAPTION}
    return headers | {text for text, share in labels.items() if min(share, old.features.labelled) > USUAL_CAPTION}


def _is_any_on_page(inputs: MatchInput, captions: set[str]) -> bool:
    return any(text in inputs.headers or text in inputs.labels for text in captions)


def _same_tag(old: Shares, new: Shares) -> float:
    """The share of pairs of tag paths whose innermost tags agree."""
    return sum(old[one] * new[other] for one in old for other in new if one.split()[:1] == other.split()[:1])


def _was_struck(model: FieldModel) -> bool:
    tags = {tag for path in model.context.tag_paths for tag in path.split()[:4]}
    return not tags.isdisjoint(STRUCK_TAGS) or names_a_former_value({*model.context.own_words, *words(model.name)})


def _place(inputs: MatchInput, model: FieldModel, column: Column) -> FeatureValues:
    """Whether the values stand in the field's old mark-up, or in some that held no value."""
    old, new, page, size = model.context, column.context, inputs.page, len(column.firsts)
    inner = [page.texts[ref.at].node if ref.accessor == WHOLE else ref.node for _, ref, _ in column.firsts]
    known = sum(page.class_path[ref.node] in model.class_paths for _, ref, _ in column.firsts) / size
    idle = sum(page.class_path[node] in inputs.wrapper.idle_paths for node in inner) / size
    return {
        "same tag": _same_tag(old.tag_paths, new.tag_paths),
        "same place": known,
        "place of something else": idle * ("text" in new.accessors) * (1 - known),
    }


def _names(inputs: MatchInput, model: FieldModel, column: Column) -> FeatureValues:
    """The words of the classes, ids and attributes at and around the values."""
    old, new, name = model.context, column.context, set(words(model.name))
    same, nearby = cosine(old.own_words, new.own_words), cosine(old.near_words, new.near_words)
    rare = sum([min(new.near_words.get(word, 0), share) for word, share in old.near_words.items()])
    same_accessor = sum(share for accessor, share in new.accessors.items() if accessor in old.accessors)
    of_rivals = _nearest_rival(inputs, model, new.own_words, lambda context: context.own_words)
    return {
        "same names": same,
        "another field's names": max(of_rivals - same, 0),
        "same rare names": min(rare, 3) / 2,
        "names lost": (1 - nearby) * inputs.resemblance * bool(old.near_words),
        "named after field": sum(word in new.own_words for word in name) / (len(name) or 1),
        "other attribute": (not _is_old_metadata(inputs, model, column)) * (1 - same_accessor),
    }


def _nearest_rival(
    inputs: MatchInput, model: FieldModel, shares: Shares, shares_of: Callable[[ContextProfile], Shares]
) -> float:
    """How much a column's shares resemble those of the nearest other field."""
    if not shares:
        return 0.0
    rivals = (other.context for other in inputs.wrapper.fields if other is not model)
    return max((cosine(shares_of(rival), shares) for rival in rivals), default=0.0)


def _links(inputs: MatchInput, model: FieldModel, column: Column) -> FeatureValues:
    """Whether the values stand in links, and to what family of addresses."""
    old, new = model.context, column.context
    same = cosine(old.families, new.families)
    of_rivals = _nearest_rival(inputs, model, new.families, lambda context: context.families)
    return {
        "same kind of link": same,
        "another field's kind of link": max(of_rivals - same, 0),
        "other kind of link": (1 - same) * bool(new.families) * max(old.families.values(), default=0),
        "link lost": max(old.features.linked - new.features.linked, 0),
        "link gained": max(new.features.linked - old.features.linked, 0),
    }


def _surroundings(inputs: MatchInput, model: FieldModel, column: Column) -> FeatureValues:
    """In what part of the page the values stand, and how they are shown."""
    was, now = model.context.features, column.context.features
    page, node = inputs.page, column.firsts[0][1].node
    return {
        "both headings": min(was.heading, now.heading),
        "heading lost": max(was.heading - now.heading, 0),
        "hidden": max(now.hidden - was.hidden, 0),
        "struck out": float(STRUCK in traits_of(page.elements[node]) and not _was_struck(model)),
        "in menus": max(now.boilerplate - was.boilerplate, 0),
        "in the head": float(page.tags[node] in ("title", "meta", "option")),
        "moved": abs(now.place - was.place),
        "later": now.place,
        "now compound": max(now.compound - was.compound, 0),
        "now partial": max(now.partial - was.partial, 0),
        "now embedded": max(now.embedded - was.embedded, 0),
        "now one of many": max(now.repeated - was.repeated, 0) * (not column.many),
        "no longer partial": was.partial * now.compound,
    }


def _cuts(model: FieldModel, column: Column) -> FeatureValues:
    """Whether the values are cut out of longer texts, and by the field's old pattern or another."""
    _, first, text = column.firsts[0]
    is_new, share_cut = column.cut not in model.cuts, column.context.features.cut
    is_typed = model.field.conversion.kind in ("number", "date")
    cuts_its_kind = bool(model.kind) and is_new and text != first.text and kind_of(first.text) == model.kind
    return {
        "new cut": float(bool(column.cut) and is_new) * share_cut,
        "old cut unused": float(bool(model.cuts) and is_new and not is_typed),
        "new cut by form": float(column.cut.startswith("(?<!") and is_new) * share_cut,
        "cuts a value of its kind": float(cuts_its_kind),
        "same cut": float(not is_new),
    }


def _metadata(inputs: MatchInput, model: FieldModel, column: Column) -> FeatureValues:
    """Whether the page's metadata repeats the values. A key that ends in `~` or `^` does so only roughly."""
    old_keys, new_keys = _usual_metadata_keys(model), column.context.metadata_keys
    echoed = [key for key in old_keys if key in new_keys]
    name = set(words(model.name))
    return {
        "same metadata": min(len(echoed), 2) / 2,
        "same exact metadata": float(any(key[-1] not in "~^" for key in echoed)),
        "metadata differs": _metadata_differs(inputs, old_keys, new_keys),
        "metadata names field": float(any(name.intersection(words(key)) for key in new_keys if key[-1] != "~")),
        "in metadata alone": float(_is_old_metadata(inputs, model, column)),
        "in metadata": float(bool(new_keys)),
        "newly in title": float(not old_keys and any("title" in key for key in new_keys)),
    }


def _usual_metadata_keys(model: FieldModel) -> list[str]:
    return [key for key, share in model.context.metadata_keys.items() if share > 0.4]


def _metadata_differs(inputs: MatchInput, old_keys: list[str], new_keys: Shares) -> float:
    """The share of the field's old keys that the page still has, but with other values than the column's."""
    expected = [key for key in old_keys if key.rstrip("~^") in inputs.contexts.metadata.values]
    if not expected:
        return 0.0
    return 1 - sum(key in new_keys for key in expected) / len(expected)


def _is_old_metadata(inputs: MatchInput, model: FieldModel, column: Column) -> bool:
    """Whether a column is the very entry of JSON-LD that used to repeat the field."""
    key = inputs.page.attribute(column.firsts[0][1].node, "name")
    return key.startswith("ld:") and key in _usual_metadata_keys(model)


def _votes(inputs: MatchInput, model: FieldModel, column: Column) -> FeatureValues:
    """How far the stored rules, the alignment, the paper's scans and the spider itself pick the column."""
    size = len(column.firsts)
    strings = [pair for pairs in column.sample.values() for pair in pairs]
    ruled, aligned = inputs.ruled[model.name], inputs.by_alignment[model.name]
    scanned, given = inputs.votes[model.name], inputs.given[model.name]
    by_rule = sum((ref.at, text) in ruled for ref, text in strings) / len(strings)
    by_alignment = sum((ref.at, text) in aligned for ref, text in strings) / len(strings)
    by_scan = sum((ref.at, ref.is_attribute) in scanned for _, ref, _ in column.firsts) / size
    total = len(strings) * len(column.slot.cells) * column.success / size  # the column's values, estimated

    def completeness(picked: Sized) -> float:
        return min(total * column.scale / (len(picked) or 1), 1.0)

    agreed = covered = 0.0
    if given:
        agreed = _given_by_spider(inputs, model, column)
        covered = min(agreed * total * column.scale / given.total(), 1.0)
    return {
        "stored rule": by_rule,
        "stored rule, all of it": by_rule * completeness(ruled),
        "stored rule says otherwise": (1 - by_rule) * bool(ruled),
        "aligned": by_alignment * completeness(aligned),
        "scans": by_scan * completeness(scanned),
        "spider": agreed,
        "spider, all of it": covered,
        "spider says otherwise": (1 - covered) * bool(given),
    }


def _given_by_spider(inputs: MatchInput, model: FieldModel, column: Column) -> float:
    """The share of a column's values that the spider has given too."""
    page, given = inputs.page, inputs.given[model.name]
    values = []
    for row in spread(list(column.sample.values()), 8):
        values += model.field.convert([Cell(text, page.source(ref), column.cut, ref) for ref, text in row], page.base)
    return sum(value_key(value) in given for value in values) / (len(values) or 1)
