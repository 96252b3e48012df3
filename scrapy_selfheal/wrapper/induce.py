"""Induces a wrapper from samples, and tries it on them."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import mean, median

from msgspec import UNSET
from msgspec.structs import replace

from ..labelling.label import LabelledPage, Labelling, align_heads, label, tighten_heads
from ..page.columns import headings_of
from ..page.context import column_header, headings_over, looks_like_label, section_name, sections_of, widest_gap
from ..page.fingerprints import CLASSES, NAMES, NEAREST_CLASSES, TAGS, class_digests, innermost, place_hash, skeleton_of
from ..page.records import WHOLE_PAGE, Record, records_at
from ..page.text import affixes, digest, spread, squeeze
from ..page.tree import PageTree, TextRef, element_of
from ..page.urls import url_kind
from ..policy import PROVEN
from ..privacy import masked
from ..values.fields import Cell, Field, Row, cells_in
from .classifier import NONE, Classifier, train_classifier
from .context_profile import ContextCache, ContextProfile, surroundings
from .extract import extract
from .model import FieldModel, Relation, Wrapper
from .path_rules import induce_field_rules, induce_record_rule
from .samples import Sample
from .scan_rules import Stream, induce_scan_rules
from .value_profile import ValueProfile

REPRODUCED = 0.95  # the least agreement of a wrapper with all its samples
_SOUND = 0.85  # a page with less agreement is taken to be mislabelled
_RELIABLE = 0.5  # a field whose rules reproduce less of it was matched by chance
_SCANNED_STRINGS = 8000
_HEAD = 200  # elements, among which a page has its title


@dataclass(frozen=True)
class Candidate:
    wrapper: Wrapper
    agreement: float  # the F1 of its values against the samples' labels

    @property
    def reproduces(self) -> bool:
        return self.agreement >= REPRODUCED


def learn(samples: Sequence[Sample]) -> Candidate | None:
    """Learn a wrapper from the items of a spider or a person. None if no value is found on the pages."""
    labelling = label([sample.example() for sample in samples])
    if not labelling.pages or not labelling.cuts:
        return None
    wrapper = induce(labelling)
    return Candidate(wrapper, _agreement(wrapper, labelling.pages)) if wrapper.fields else None


def relearn(samples: Sequence[Sample], parent: Wrapper) -> Candidate | None:
    """Learn the fields of `parent` anew, from pages that recovery labelled. None if no field gets a rule."""
    pages = [page for sample in samples if (page := sample.labelled())]
    if parent.records:
        align_heads(pages)
    candidate = _from_labels(pages, parent)
    if candidate and not candidate.reproduces:
        # Recovery may have erred on a page or two. The wrapper must then reproduce a clear majority.
        sound = [page for page in pages if _agreement(candidate.wrapper, [page]) >= _SOUND]
        if 0.6 * len(pages) <= len(sound) < len(pages):
            return _from_labels(sound, parent)
    return candidate


def _from_labels(pages: list[LabelledPage], parent: Wrapper) -> Candidate | None:
    if not pages:
        return None
    patterns = {}
    for model in parent.fields:
        used = Counter(cell.cut for page in pages for cell in cells_in(page.rows, model.name))
        patterns[model.name] = [pattern for pattern, _ in used.most_common(3)] or [""]
    if parent.records:
        tighten_heads(pages)
    labelling = Labelling(parent.schema, parent.records is not None, pages, patterns)
    wrapper = induce(labelling, parent)
    return Candidate(wrapper, _agreement(wrapper, pages)) if wrapper.present else None


def reproduces(wrapper: Wrapper, samples: Sequence[Sample]) -> bool:
    """Whether a wrapper already gives exactly what recovery found on these pages."""
    pages = [page for sample in samples if (page := sample.labelled())]
    extractions = (extract(wrapper, labelled.page.root) for labelled in pages)
    return _agreement(wrapper, pages) == 1 and all(extraction.fits and not extraction.odd for extraction in extractions)


def _agreement(wrapper: Wrapper, pages: Sequence[LabelledPage]) -> float:
    right = total = 0
    for labelled in pages:
        extraction = extract(wrapper, labelled.page.root)
        rows = dict(zip(extraction.heads, extraction.rows, strict=True))
        for head, expected in zip(labelled.heads, labelled.rows, strict=True):
            ours = {
                name: cells for name, cells in rows.pop(labelled.page.elements[head], {}).items() if name in expected
            }
            given, wanted = _values(ours), _values(expected)
            right += 2 * (given & wanted).total()
            total += given.total() + wanted.total()
        if labelled.complete and not wrapper.selective:
            total += sum(_values(row).total() for row in rows.values())
    return right / (total or 1)


def _values(row: Row) -> Counter[tuple[str, str]]:
    return Counter((name, squeeze(cell.text)) for name, cells in row.items() for cell in cells)


def induce(labelling: Labelling, parent: Wrapper | None = None) -> Wrapper:
    """Build a wrapper, without a classifier. A repair keeps its parent's, its original values, and its lost fields."""
    pages = labelling.pages
    caches = [ContextCache(labelled.page) for labelled in pages]
    records = [records_at(labelled.page, labelled.heads) if labelling.is_list else [WHOLE_PAGE] for labelled in pages]
    schema, models = [], []
    for field in labelling.fields:
        model = _field_model(field, labelling, caches, records) if field.source == "page" else None
        if parent and (old := parent.by_name.get(field.name)):
            model = replace(model, original_values=old.original_values) if model else replace(old, rules=[])
        if model:
            models.append(model)
        schema.append(model.field if model else replace(field, source="unknown") if field.source == "page" else field)
    attributes = frozenset(
        (labelled.page.tags[ref.node], ref.accessor)
        for labelled in pages
        for _, ref in _refs(labelled)
        if ref.is_attribute
    )
    streams = list(_streams(pages, attributes))
    required = [m.rules[0].xpath for m in models if m.required and len(m.rules) == 1 and m.rules[0].xpath[0] != "/"]
    required = [xpath for xpath in required if xpath not in (".", "..")]
    rule, spare = induce_record_rule(pages, required) if labelling.is_list else (None, 0.0)
    sections, is_one_of_lists = _sections(pages)
    template, idle_paths = _background(pages, is_one_of_lists)
    return Wrapper(
        schema=schema,
        fields=models,
        records=rule,
        pages=len(pages),
        records_per_page=mean(len(labelled.heads) for labelled in pages) if pages else 0,
        selective=parent.selective if parent else spare > 0.08,
        skeleton=frozenset().union(*(skeleton_of(labelled.page) for labelled in pages)),
        template=template,
        idle_paths=idle_paths,
        spare_styles=_spare_styles(pages),
        classes=class_digests({text for labelled in pages for text in labelled.page.classes}),
        url_kinds=frozenset(url_kind(labelled.page.url) for labelled in pages)
        | (parent.url_kinds if parent else frozenset()),
        remembered=parent.remembered if parent else _remembered(pages),
        attributes=attributes,
        forward=induce_scan_rules(streams, forward=True),
        backward=induce_scan_rules(streams, forward=False),
        classifier=parent.classifier if parent else Classifier(),
        sections=sections,
        is_one_of_lists=is_one_of_lists,
        tables=_tables(pages, {model.header for model in models} - {""}) or UNSET,
    )


def _tables(pages: Sequence[LabelledPage], headers: set[str]) -> list[list[str]]:
    rows = {tuple(headings_of(table)) for labelled in pages for table in labelled.page.root.iter("table")}
    return sorted(list(row) for row in rows if not headers.isdisjoint(row))


def with_classifier(wrapper: Wrapper, samples: Sequence[Sample]) -> Wrapper:
    """Trained on the samples that it was induced from. This alone needs scikit-learn."""
    if not wrapper.lacks_classifier or not samples:
        return wrapper
    if any(sample.labels.places for sample in samples):
        return classifying(wrapper, [page for sample in samples if (page := sample.labelled())])
    return classifying(wrapper, label([sample.example() for sample in samples]).pages)


def classifying(wrapper: Wrapper, labelled: Sequence[LabelledPage]) -> Wrapper:
    streams = _streams(labelled, wrapper.attributes)
    strings = [(s.text, label) for stream, labels in streams for s, label in zip(stream.strings, labels, strict=True)]
    return replace(wrapper, classifier=train_classifier(strings))


def _refs(labelled: LabelledPage) -> Iterator[tuple[str, TextRef]]:
    for row in labelled.rows:
        yield from ((name, cell.ref) for name, cells in row.items() for cell in cells if cell.ref)


def _field_model(
    field: Field, labelling: Labelling, caches: list[ContextCache], records: list[list[Record]]
) -> FieldModel | None:
    rules, accuracy = induce_field_rules(field, labelling.pages, labelling.cuts.get(field.name, [""]))
    if accuracy < _RELIABLE:
        return None
    columns: list[list[Cell]] = []
    places = []
    for labelled, contexts, own_records in zip(labelling.pages, caches, records, strict=True):
        for record, row in zip(own_records, labelled.rows, strict=True):
            if field.name in row:
                columns.append(cells := row[field.name])
                places += [(contexts, record, row, cells[0].ref)] if cells and cells[0].ref else []
            elif not any(rule.read(labelled.page.elements[record.head], False) for rule in rules):
                columns.append([])  # neither the labels nor the rules have it here, so the field is optional
    profile = ValueProfile.of([[cell.text for cell in cells] for cells in columns])
    sample = spread(places, 60)
    headers = {column_header(contexts.page.elements[ref.node]) for contexts, _, _, ref in sample if labelling.is_list}
    relations = {}
    for other in labelling.fields:
        pairs = [(cache.page, ours, row[other.name][0].ref) for cache, _, row, ours in sample if row.get(other.name)]
        if pairs and other is not field:
            relations[other.name] = Relation(
                mean((ours.at < theirs.at) - (ours.at > theirs.at) for _, ours, theirs in pairs if theirs),
                median(page.distance(ours.node, theirs.node) for page, ours, theirs in pairs if theirs),
                median(abs(ours.at - theirs.at) for _, ours, theirs in pairs if theirs),
            )
    # What the rules select may be an element above or below the labelled one, so both are known places.
    elements = [contexts.page.elements[ref.node] for contexts, _, _, ref in spread(places, 400)]
    selected = [
        element_of(cell.source)
        for contexts, record, _, _ in sample
        for rule in rules
        for cell in rule.read(contexts.page.elements[record.head], False)
    ]
    steady = (
        n
        for n in (NAMES, CLASSES, NEAREST_CLASSES)
        if len({place_hash(innermost(e), n) for e in elements}) <= max(2, 0.4 * len(elements))
    )
    detail = next(steady, TAGS)
    inside = [
        ref.node in record.nodes(cache.page) or ref.at in record.texts(cache.page) for cache, record, _, ref in sample
    ]
    return FieldModel(
        field=replace(field, conversion=field.conversion.adapted(profile.values)),
        rules=rules,
        original_values=profile,
        layout_values=profile,
        context=ContextProfile.of(
            [surroundings(contexts, row[field.name], record) for contexts, record, row, _ in sample]
        ),
        relations=relations,
        cuts=[rule.cut for rule in rules if rule.cut],
        place_hashes=frozenset(place_hash(innermost(element), detail) for element in elements + selected),
        detail=detail,
        class_paths=frozenset(contexts.page.class_path[ref.node] for contexts, _, _, ref in sample),
        tag_paths=frozenset(contexts.page.tag_path[ref.node] for contexts, _, _, ref in sample),
        gap=mean(widest_gap(cache.page, [c.ref for c in row[field.name] if c.ref]) for cache, _, row, _ in sample),
        header=headers.pop() if len(headers) == 1 else "",
        outside=mean(inside) < 0.5,
    )


def _streams(
    pages: Sequence[LabelledPage], attributes: frozenset[tuple[str, str]]
) -> Iterator[tuple[Stream, list[str]]]:
    """Each page's strings with their labels. Text across inline tags is labelled at its first string."""
    total = 0
    for labelled in pages:
        labels = {(ref.node, ref.accessor) if ref.is_attribute else ref.at: name for name, ref in _refs(labelled)}
        stream = Stream(labelled.page, attributes)
        yield stream, [labels.get((s.node, s.accessor) if s.is_attribute else s.at, NONE) for s in stream.strings]
        total += len(stream.strings)
        if total > _SCANNED_STRINGS:
            return


def _background(pages: Sequence[LabelledPage], is_one_of_lists: bool) -> tuple[frozenset[int], frozenset[int]]:
    """The texts, affixes and sections that the layout repeats around its values, and class paths that held none."""
    counts: Counter[str] = Counter()
    around: dict[str, set[str]] = defaultdict(set)
    values, used, idle = set(), set(), set()
    for labelled in pages:
        page = labelled.page
        taken = {at for _, ref in _refs(labelled) for at in page.span(ref)}
        values |= {page.texts[at].text.lower() for at in taken}
        values |= {affix for at in taken for affix in affixes(page.texts[at].text)}
        used |= {page.class_path[ref.node] for _, ref in _refs(labelled)}
        used |= {page.class_path[page.texts[at].node] for at in taken}
        holders = {ref.node for _, ref in islice(_refs(labelled), 400)}
        values |= {section_name(page, heading) for node in holders for heading in headings_over(page, node)}
        counts.update({section_name(page, heading) for heading in page.headings if page.tags[heading] != "h1"})
        others = [text for text in page.texts if text.at not in taken]
        idle |= {page.class_path[text.node] for text in others}
        if is_one_of_lists:  # the values of the other lists may turn up in this one
            others = [text for text in others if page.class_path[text.node] not in used]
        short = Counter(text.text.lower() for text in others if len(text.text) < 80)
        counts.update({text: 1 + (count > 2) for text, count in short.items()})
        # Words that open or close many different texts, as 'by' and 'pages' do, belong to a field of their own.
        for text in short:
            for affix in affixes(text):
                around[affix].add(text)
        counts.update(
            {text.text.lower() for text in others if looks_like_label(page, text) or page.boilerplate[text.node]}
        )
        counts.update(_site_names(page, " ".join(page.texts[at].text.lower() for at in taken)))
    least = max(min(2, len(pages)), len(pages) // 2)
    counts.update({affix: len(texts) for affix, texts in around.items() if len(texts) > 2})
    template = [digest(text) for text, count in counts.most_common(3000) if count >= least and text not in values]
    return frozenset(template), frozenset(sorted(idle - used)[:3000])


def _site_names(page: PageTree, values: str) -> set[str]:
    """The parts and words of a title that are of no value. A new logo is likely to be one of them."""
    titles = (page.whole(node).text.lower() for node, tag in enumerate(page.tags[:_HEAD]) if tag == "title")
    parts = re.split(r" [^\w\s&]+ |: ", next(titles, ""))
    return {name for part in parts if part not in values for name in (part, *part.split()[:3]) if name not in values}


def _spare_styles(pages: Sequence[LabelledPage]) -> frozenset[str]:
    styles = set()
    for labelled in pages:
        page, heads = labelled.page, set(labelled.heads) - {0}
        grandparents = {max(page.parent[page.parent[head]], 0) for head in heads}
        for parent in {page.parent[head] for head in heads}.union(*map(page.children, grandparents)):
            styles |= {page.styles[node] for node in page.children(parent) if node not in heads}
    return frozenset(styles)


def _remembered(pages: Sequence[LabelledPage]) -> dict[str, dict[str, list[str]]]:
    return {
        masked(labelled.page.url): {
            name: [cell.text[:200] for cell in cells_in(labelled.rows[:20], name)][:40] for name in labelled.rows[0]
        }
        for labelled in pages
    }


def _sections(pages: Sequence[LabelledPage]) -> tuple[frozenset[int], bool]:
    """The headings and captions over the records, and whether they alone tell them from elements just like them."""
    found = [sections_of(own.page, head) for own in pages for head in spread(own.heads, 50)] or [frozenset()]
    shared = frozenset.intersection(*found)
    left = [
        sections_of(own.page, node)
        for own in pages
        if shared and own.complete and own.heads
        for node in spread(sorted({*own.page.by_class_path[own.page.class_path[own.heads[0]]]} - {*own.heads}), 50)
    ]
    if len(left) >= PROVEN and all(left) and (telling := shared.difference(*left)):
        return telling, True
    return shared or frozenset.union(*found), False
