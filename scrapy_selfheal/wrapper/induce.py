"""Induces a wrapper from labelled pages."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from statistics import mean, median

from msgspec.structs import replace

from ..labelling.label import Labelling
from ..labelling.labelled import Labelled
from ..labelling.schema import Cell, Field
from ..page.addresses import url_kind, without_credentials
from ..page.context import column_header, headings_over, looks_like_label, section_name, widest_gap
from ..page.marks import CLASSES, NAMES, NEAREST_CLASSES, TAGS, innermost, mark
from ..page.records import WHOLE_PAGE, Record, records_at
from ..page.text import affixes, digest
from ..page.tree import Piece
from .classifier import NONE, train_classifier
from .content import Content
from .extract import element_of
from .field_rules import induce_field_rules
from .habitat import Habitat, Survey, surroundings
from .model import FieldModel, Relation, Wrapper, class_digests, skeleton_of
from .record_rules import induce_record_rule
from .scan_rules import Stream, induce_scan_rules

_RELIABLE = 0.5  # a field whose rules reproduce less of it was matched by chance
_SCANNED_STRINGS = 8000


def induce(labelling: Labelling, parent: Wrapper | None = None) -> Wrapper:
    """With a parent, the labels are our own: the content model and the fields that are gone stay the parent's."""
    from joblib import Parallel, delayed

    pages = labelling.pages
    surveys = [Survey(each.page) for each in pages]
    records = [records_at(each.page, each.heads) if labelling.is_list else [WHOLE_PAGE] for each in pages]
    schema, models = [], []
    for field in labelling.fields:
        model = _field_model(field, labelling, surveys, records) if field.origin == "page" else None
        if parent and (old := parent.by_name.get(field.name)):
            model = replace(model, taught=old.taught) if model else replace(old, rules=[])
        if model:
            models.append(model)
        schema.append(model.field if model else replace(field, origin="unknown") if field.origin == "page" else field)
    attributes = frozenset(
        (each.page.tags[piece.node], piece.how) for each in pages for _, piece in _pieces(each) if piece.how[0] == "@"
    )
    streams = list(_streams(pages, attributes))
    strings = [(s.text, label) for stream, labels in streams for s, label in zip(stream.strings, labels, strict=True)]
    jobs = [delayed(induce_scan_rules)(streams, forward) for forward in (True, False)]
    jobs.append(delayed(lambda: parent.classifier if parent else train_classifier(strings))())
    forward, backward, classifier = Parallel(n_jobs=2, prefer="threads")(jobs)
    required = [m.rules[0].xpath for m in models if m.required and len(m.rules) == 1 and m.rules[0].xpath[0] != "/"]
    required = [xpath for xpath in required if xpath not in (".", "..")]
    rule, spare = induce_record_rule(pages, required) if labelling.is_list else (None, 0.0)
    template, idle_looks = _background(pages)
    return Wrapper(
        schema=schema,
        fields=models,
        records=rule,
        pages=len(pages),
        records_per_page=mean(len(each.heads) for each in pages) if pages else 0,
        selective=parent.selective if parent else spare > 0.08,
        skeleton=frozenset().union(*(skeleton_of(each.page) for each in pages)),
        template=template,
        idle_looks=idle_looks,
        spare_styles=_spare_styles(pages),
        classes=class_digests({text for each in pages for text in each.page.classes}),
        url_kinds=frozenset(url_kind(each.page.url) for each in pages) | (parent.url_kinds if parent else frozenset()),
        remembered=parent.remembered if parent else _remembered(pages),
        attributes=attributes,
        forward=forward,
        backward=backward,
        classifier=classifier,
    )


def _pieces(each: Labelled) -> Iterator[tuple[str, Piece]]:
    for row in each.rows:
        yield from ((name, cell.piece) for name, cells in row.items() for cell in cells if cell.piece)


def _field_model(
    field: Field, labelling: Labelling, surveys: list[Survey], records: list[list[Record]]
) -> FieldModel | None:
    rules, accuracy = induce_field_rules(field, labelling.pages, labelling.cuts.get(field.name, [""]))
    if accuracy < _RELIABLE:
        return None
    columns: list[list[Cell]] = []
    places = []
    for each, survey, own_records in zip(labelling.pages, surveys, records, strict=True):
        for record, row in zip(own_records, each.rows, strict=True):
            if field.name in row:
                columns.append(cells := row[field.name])
                places += [(survey, record, row, cells[0].piece)] if cells and cells[0].piece else []
            elif not any(rule.read(each.page.elements[record.head], False) for rule in rules):
                columns.append([])  # neither the labels nor the rules have it here, so the field is optional
    form = Content.of([[cell.text for cell in cells] for cells in columns])
    sample = places[:: len(places) // 60 + 1]
    headers = {column_header(survey.page.elements[piece.node]) for survey, _, _, piece in sample if labelling.is_list}
    relations = {}
    for other in labelling.fields:
        pairs = [(s.page, ours, row[other.name][0].piece) for s, _, row, ours in sample if row.get(other.name)]
        if pairs and other is not field:
            relations[other.name] = Relation(
                mean((ours.at < theirs.at) - (ours.at > theirs.at) for _, ours, theirs in pairs if theirs),
                median(page.distance(ours.node, theirs.node) for page, ours, theirs in pairs if theirs),
                median(abs(ours.at - theirs.at) for _, ours, theirs in pairs if theirs),
            )
    # What the rules select may be an element above or below the labelled one, so both are known places.
    labelled = [survey.page.elements[piece.node] for survey, _, _, piece in places[:: len(places) // 400 + 1]]
    selected = [
        element_of(cell.source)
        for survey, record, _, _ in sample
        for rule in rules
        for cell in rule.read(survey.page.elements[record.head], False)
    ]
    steady = (
        n
        for n in (NAMES, CLASSES, NEAREST_CLASSES)
        if len({mark(innermost(e), n) for e in labelled}) <= max(2, 0.4 * len(labelled))
    )
    detail = next(steady, TAGS)
    inside = [p.node in record.nodes(s.page) or p.at in record.texts(s.page) for s, record, _, p in sample]
    return FieldModel(
        field=replace(field, conversion=field.conversion.adapted(form.values)),
        rules=rules,
        taught=form,
        form=form,
        habitat=Habitat.of([surroundings(survey, row[field.name], record) for survey, record, row, _ in sample]),
        relations=relations,
        cuts=[rule.cut for rule in rules if rule.cut],
        marks=frozenset(mark(innermost(element), detail) for element in labelled + selected),
        detail=detail,
        looks=frozenset(survey.page.look[piece.node] for survey, _, _, piece in sample),
        routes=frozenset(survey.page.route[piece.node] for survey, _, _, piece in sample),
        gap=mean(widest_gap(s.page, [c.piece for c in row[field.name] if c.piece]) for s, _, row, _ in sample),
        header=headers.pop() if len(headers) == 1 else "",
        outside=mean(inside) < 0.5,
    )


def _streams(pages: Sequence[Labelled], attributes: frozenset[tuple[str, str]]) -> Iterator[tuple[Stream, list[str]]]:
    """Each page's strings with their labels. Text across inline tags is labelled at its first string."""
    total = 0
    for each in pages:
        labels = {(piece.node, piece.how) if piece.how[0] == "@" else piece.at: name for name, piece in _pieces(each)}
        stream = Stream(each.page, attributes)
        yield stream, [labels.get((s.node, s.how) if s.how[0] == "@" else s.at, NONE) for s in stream.strings]
        total += len(stream.strings)
        if total > _SCANNED_STRINGS:
            return


def _background(pages: Sequence[Labelled]) -> tuple[frozenset[int], frozenset[int]]:
    """The texts, affixes and sections that the layout repeats around its values, and places that never held one."""
    counts: Counter[str] = Counter()
    around: dict[str, set[str]] = defaultdict(set)
    values, used, idle = set(), set(), set()
    for each in pages:
        page = each.page
        taken = {at for _, piece in _pieces(each) for at in page.span(piece)}
        values |= {page.texts[at].text.lower() for at in taken}
        values |= {affix for at in taken for affix in affixes(page.texts[at].text)}
        used |= {page.look[piece.node] for _, piece in _pieces(each)} | {page.look[page.texts[at].node] for at in taken}
        holders = {piece.node for _, piece in islice(_pieces(each), 400)}
        values |= {section_name(page, heading) for node in holders for heading in headings_over(page, node)}
        counts.update({section_name(page, heading) for heading in page.headings if page.tags[heading] != "h1"})
        others = [text for text in page.texts if text.at not in taken]
        idle |= {page.look[text.node] for text in others}
        short = Counter(text.text.lower() for text in others if len(text.text) < 80)
        counts.update({text: 1 + (count > 2) for text, count in short.items()})
        # Words that open or close many different texts, as 'by' and 'pages' do, belong to a field of their own.
        for text in short:
            for affix in affixes(text):
                around[affix].add(text)
        counts.update(
            {text.text.lower() for text in others if looks_like_label(page, text) or page.furniture[text.node]}
        )
    least = max(min(2, len(pages)), len(pages) // 2)
    counts.update({affix: len(texts) for affix, texts in around.items() if len(texts) > 2})
    template = [digest(text) for text, count in counts.most_common(3000) if count >= least and text not in values]
    return frozenset(template), frozenset(sorted(idle - used)[:3000])


def _spare_styles(pages: Sequence[Labelled]) -> frozenset[str]:
    styles = set()
    for each in pages:
        page, heads = each.page, set(each.heads) - {0}
        grandparents = {max(page.parent[page.parent[head]], 0) for head in heads}
        for parent in {page.parent[head] for head in heads}.union(*map(page.children, grandparents)):
            styles |= {page.styles[node] for node in page.children(parent) if node not in heads}
    return frozenset(styles)


def _remembered(pages: Sequence[Labelled]) -> dict[str, dict[str, list[str]]]:
    return {
        without_credentials(each.page.url): {
            name: [cell.text[:200] for row in each.rows[:20] for cell in row.get(name, ())][:40]
            for name in each.rows[0]
        }
        for each in pages
    }
