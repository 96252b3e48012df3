"""Induces a wrapper from samples, and tries it on them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import mean
from typing import Generic, TypeVar

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from ..labelling.label import LabelledPage, Labelling, align_heads, label, tighten_heads
from ..page.columns import headings_of
from ..page.fingerprints import class_digests, script_digests, skeleton_of
from ..page.text import squeeze
from ..page.tree import WHOLE
from ..page.urls import url_kind
from ..privacy import masked
from ..values.fields import Field, Row, cells_in
from .background import Background, record_sections, spare_styles
from .classifier import NONE, Classifier, train_classifier
from .extract import extract, heads_of
from .field_models import field_model, labelled_records
from .model import LONGEST_REMEMBERED, FieldModel, Wrapper
from .path_rules import induce_record_rule
from .samples import Sample
from .scan_rules import Stream, induce_scan_rules

_Content = TypeVar("_Content", covariant=True)

REPRODUCED = 0.95  # the least agreement of a wrapper with all its samples
_SOUND = 0.85  # a page with less agreement is taken to be mislabelled
_CLEAR_MAJORITY = 0.6  # the share of pages that must be sound
_SELECTIVE = 0.08  # the share of the record rule's matches that are no records, above which the spider chooses
_MOST_CUTS = 3  # patterns that are tried for one field
_FIRST_TEXT = ("/text()", "/text()[normalize-space()][1]")  # the endings of rules that read it
_SCANNED_STRINGS = 8000
_REMEMBERED_ROWS, _REMEMBERED_TEXTS = 20, 40  # of one page and field


@dataclass(frozen=True)
class Induced(Generic[_Content]):
    """A wrapper or a repair, and how well it fits the samples that it was learned from."""

    content: _Content
    agreement: float = 1.0  # the F1 of its values against the samples' labels

    @property
    def reproduces(self) -> bool:
        return self.agreement >= REPRODUCED


def induce_wrapper(samples: Sequence[Sample]) -> Induced[Wrapper] | None:
    """Learn a wrapper from the items of a spider or a person. None if no value is found on the pages."""
    labelling = label([sample.example() for sample in samples])
    if not labelling.pages or not labelling.cuts:
        return None
    wrapper = induce(labelling)
    return Induced(wrapper, _agreement(wrapper, labelling.pages)) if wrapper.fields else None


def induce_anew(samples: Sequence[Sample], parent: Wrapper) -> Induced[Wrapper] | None:
    """Learn the fields of `parent` anew, from pages that recovery labelled. None if no field gets a rule."""
    pages = [page for sample in samples if (page := sample.labelled())]
    for model in filter(_reads_first_text, parent.fields):
        for labelled in pages:
            _label_as_first_text(labelled, model.name)
    if parent.records:
        align_heads(pages)
    induced = _from_labels(pages, parent)
    if induced and not induced.reproduces:
        # Recovery may have erred on a page or two. The wrapper must then reproduce a clear majority.
        sound = [page for page in pages if _agreement(induced.content, [page]) >= _SOUND]
        if _CLEAR_MAJORITY * len(pages) <= len(sound) < len(pages):
            return _from_labels(sound, parent)
    return induced


def _reads_first_text(model: FieldModel) -> bool:
    """Whether a field is the first of an element's texts, as the line before a <br> is."""
    return not model.field.many and any(rule.xpath.endswith(_FIRST_TEXT) and not rule.own for rule in model.rules)


def _label_as_first_text(labelled: LabelledPage, name: str) -> None:
    """An element with only one text does not show that others would be left out, so that is kept from the parent."""
    page = labelled.page
    for cells in (row[name] for row in labelled.rows if name in row):
        for n, cell in enumerate(cells):
            if cell.ref and cell.ref.accessor == WHOLE and len(page.span(cell.ref)) == 1:
                text = page.texts[cell.ref.at]
                cells[n] = cell._replace(source=page.source(text), ref=text)


def _from_labels(pages: list[LabelledPage], parent: Wrapper) -> Induced[Wrapper] | None:
    if not pages:
        return None
    patterns = {}
    for model in parent.fields:
        used = Counter(cell.cut for page in pages for cell in cells_in(page.rows, model.name))
        patterns[model.name] = [pattern for pattern, _ in used.most_common(_MOST_CUTS)] or [""]
    if parent.records:
        tighten_heads(pages)
    labelling = Labelling(parent.schema, parent.records is not None, pages, patterns)
    wrapper = induce(labelling, parent)
    return Induced(wrapper, _agreement(wrapper, pages)) if wrapper.present else None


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
    pages, trees = labelling.pages, [labelled.page for labelled in labelling.pages]
    schema, models = _schema_and_models(labelling, parent)
    rule, spare = induce_record_rule(pages, _required_paths(models)) if labelling.is_list else (None, 0.0)
    attributes = _attributes_with_values(pages)
    streams = list(_streams(pages, attributes))
    sections, is_one_of_lists = record_sections(pages)
    background = Background(pages, is_one_of_lists)
    wrapper = Wrapper(
        schema=schema,
        fields=models,
        records=rule,
        pages=len(pages),
        records_per_page=mean(len(labelled.heads) for labelled in pages) if pages else 0,
        selective=spare > _SELECTIVE,
        skeleton=frozenset().union(*map(skeleton_of, trees)),
        template=background.template(),
        idle_paths=background.idle_paths(),
        spare_styles=spare_styles(pages),
        classes=class_digests({text for tree in trees for text in tree.classes}),
        url_kinds=frozenset(url_kind(tree.url) for tree in trees),
        remembered=parent.remembered if parent else _remembered(pages),
        scripts=frozenset[int]().union(*(script_digests(labelled.page.elements[0]) for labelled in pages)),
        attributes=attributes,
        forward=induce_scan_rules(streams, forward=True),
        backward=induce_scan_rules(streams, forward=False),
        classifier=Classifier(),
        sections=sections,
        is_one_of_lists=is_one_of_lists,
        tables=_tables(pages, models),
    )
    wrapper = _going_by_titles(wrapper, pages, parent)
    if parent is None:
        return wrapper
    url_kinds = wrapper.url_kinds | parent.url_kinds
    return replace(wrapper, selective=parent.selective, url_kinds=url_kinds, classifier=parent.classifier)


def _going_by_titles(wrapper: Wrapper, pages: Sequence[LabelledPage], parent: Wrapper | None) -> Wrapper:
    """The wrapper with just the groups that have its titles, unless the spider picks among their records too."""
    # A repair's rule may go by a position, and a site may reorder its groups.
    needs_titles = parent.is_one_of_lists if parent else wrapper.selective
    if not needs_titles or not wrapper.is_one_of_lists:
        return wrapper
    titled = replace(wrapper, goes_by_titles=True, selective=False)
    for labelled in pages:
        if set(heads_of(titled, labelled.page.root)) != {labelled.page.elements[head] for head in labelled.heads}:
            return wrapper
    return titled


def _schema_and_models(labelling: Labelling, parent: Wrapper | None) -> tuple[list[Field], list[FieldModel]]:
    records = labelled_records(labelling)
    schema, models = [], []
    for field in labelling.fields:
        model = field_model(field, labelling, records) if field.source == "page" else None
        if parent and (inherited := parent.by_name.get(field.name)):
            model = replace(model, original_values=inherited.original_values) if model else replace(inherited, rules=[])
        if model:
            models.append(model)
            schema.append(model.field)
        else:
            schema.append(replace(field, source="unknown") if field.source == "page" else field)
    return schema, models


def _required_paths(models: list[FieldModel]) -> list[str]:
    """The XPaths that find something in every record, and not in just any element."""
    xpaths = [model.rules[0].xpath for model in models if model.required and len(model.rules) == 1]
    return [xpath for xpath in xpaths if xpath[0] != "/" and xpath not in (".", "..")]


def _attributes_with_values(pages: Sequence[LabelledPage]) -> frozenset[tuple[str, str]]:
    return frozenset(
        (labelled.page.tags[ref.node], ref.accessor)
        for labelled in pages
        for _, ref in labelled.refs()
        if ref.is_attribute
    )


def _tables(pages: Sequence[LabelledPage], models: list[FieldModel]) -> list[list[str]] | UnsetType:
    """The headings of each table that has a column of values."""
    headers = {model.header for model in models} - {""}
    rows = {tuple(headings_of(table)) for labelled in pages for table in labelled.page.root.iter("table")}
    return sorted(list(row) for row in rows if not headers.isdisjoint(row)) or UNSET


def with_classifier(wrapper: Wrapper, samples: Sequence[Sample]) -> Wrapper:
    """The wrapper with a classifier, trained on the samples that it was induced from. This alone needs scikit-learn."""
    if not wrapper.lacks_classifier or not samples:
        return wrapper
    if any(sample.labels.places for sample in samples):
        return classifying(wrapper, [page for sample in samples if (page := sample.labelled())])
    return classifying(wrapper, label([sample.example() for sample in samples]).pages)


def classifying(wrapper: Wrapper, labelled: Sequence[LabelledPage]) -> Wrapper:
    streams = _streams(labelled, wrapper.attributes)
    strings = [(s.text, label) for stream, labels in streams for s, label in zip(stream.strings, labels, strict=True)]
    return replace(wrapper, classifier=train_classifier(strings))


def _streams(
    pages: Sequence[LabelledPage], attributes: frozenset[tuple[str, str]]
) -> Iterator[tuple[Stream, list[str]]]:
    """Each page's strings with their labels. Text across inline tags is labelled at its first string."""
    total = 0
    for labelled in pages:
        labels = {(ref.node, ref.accessor) if ref.is_attribute else ref.at: name for name, ref in labelled.refs()}
        stream = Stream(labelled.page, attributes)
        yield stream, [labels.get((s.node, s.accessor) if s.is_attribute else s.at, NONE) for s in stream.strings]
        total += len(stream.strings)
        if total > _SCANNED_STRINGS:
            return


def _remembered(pages: Sequence[LabelledPage]) -> dict[str, dict[str, list[str]]]:
    return {
        masked(labelled.page.url): {name: _first_texts(labelled.rows, name) for name in labelled.rows[0]}
        for labelled in pages
    }


def _first_texts(rows: list[Row], name: str) -> list[str]:
    return [cell.text[:LONGEST_REMEMBERED] for cell in cells_in(rows[:_REMEMBERED_ROWS], name)[:_REMEMBERED_TEXTS]]
