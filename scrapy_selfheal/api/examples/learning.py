"""Learns wrappers from a person's examples. A wrapper must reproduce every example value."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from ...labelling.label import LabelledPage, label
from ...learning.versions import NewVersion, with_its_classifier
from ...outputs import DICTS, Subject
from ...page.text import DIGITS, digest, fold, printable
from ...page.tree import PageTree
from ...page.urls import url_kind
from ...policy import USUAL_CAPTION, Policy
from ...recovery.missed import other_records
from ...store.state import Output
from ...values.fields import Cell, Row
from ...values.packing import Item, blank_form, field_name, leaves, values_at
from ...wrapper.extract import Extraction, extract, read_field
from ...wrapper.induce import induce, induce_wrapper
from ...wrapper.items import convert_rows, make_items
from ...wrapper.model import FieldModel, Wrapper
from ...wrapper.samples import Sample, by_layout, most_telling
from ..documents import ExamplePage
from ..errors import ExampleError
from .diagnostics import Fault, faults_of, paths_in, refusal

SampledPage = tuple[ExamplePage, Sample]


@dataclass
class LearnedExamples:
    """What examples have taught: the form of their items, and wrappers that are not stored yet."""

    output: Output
    drafts: list[NewVersion]  # one for each layout
    item_counts: list[tuple[ExamplePage, int]] = field(default_factory=list)  # what the wrappers read of each example


def learn_examples(
    examples: Sequence[ExamplePage],
    policy: Policy,
    progress: Callable[[int], None] = lambda pages: None,
    output: str = DICTS,
) -> LearnedExamples:
    """Learn a wrapper for each layout among the examples.

    Raises an `ExampleError` unless the wrappers give every value back. `progress` is told how many more pages are done.
    """
    for example in examples:
        example.document.check_size(policy)
    filled = [example for example in examples if paths_in(example.items)]
    if not filled:
        raise ExampleError("The examples hold no values: give at least one page with an item.")
    learned = LearnedExamples(_output(examples, filled), [])
    faults: list[Fault] = []
    for pages in grouped_by_layout(filled):
        faults += _learn_layout(pages, learned, Subject(output), has_failed=bool(faults))
        progress(len(pages))
    if faults:
        raise refusal(faults)
    _mark_origin(learned)
    return learned


def grouped_by_layout(examples: Sequence[ExamplePage]) -> list[list[SampledPage]]:
    """The examples, each with a sample of its page, in one group for each layout."""
    samples = [sample_of(example, example.items) for example in examples]
    example_of = dict(zip(map(id, samples), examples, strict=True))
    return [[(example_of[id(sample)], sample) for sample in group] for group in by_layout(samples)]


def _learn_layout(
    pages: Sequence[SampledPage], learned: LearnedExamples, subject: Subject, has_failed: bool
) -> list[Fault]:
    """Add a draft for the pages of one layout, or else return their faults.

    Once an earlier layout `has_failed`, the slow steps are spared, as nothing will be kept.
    """
    samples = most_telling(completed(pages))
    induced = induce_wrapper(samples)
    wrapper = induced.content if induced else None
    paths = paths_in([item for example, _ in pages for item in example.items])
    faults: list[Fault] = []
    for example, sample in pages:
        made = read_back(wrapper, sample) if wrapper else []
        faults += faults_of(example, sample.page, made, paths)
        learned.item_counts.append((example, len(made)))
    if faults or has_failed or induced is None:
        return faults
    if omissions := _omissions(pages):
        return omissions
    # Examples get their classifier at once, as an `Extractor` is saved without its pages.
    learned.drafts.append(NewVersion.of(with_its_classifier(induced, samples), samples, subject, "examples"))
    return []


def _mark_origin(learned: LearnedExamples) -> None:
    """Crawls go on to learn from more pages. A version's code tells which examples it began with."""
    bare_pages = [sorted(skeleton) for skeleton in learned.output.bare_skeletons]
    code = digest(" ".join(draft.version.blob for draft in learned.drafts) + str(bare_pages))
    for draft in learned.drafts:
        draft.version.code = f"{code:08x}"


def _omissions(pages: Sequence[SampledPage]) -> list[Fault]:
    """The values that a page shows and its example leaves out.

    A rule can be found for almost any omission. So the pages that have a field alone say where it is.
    """
    single = [(example, sample) for example, sample in pages if len(example.items) == 1]
    faults: list[Fault] = []
    for path in paths_in([example.items[0] for example, _ in single]):
        having = [sample for example, sample in single if values_at(example.items[0], path)]
        lacking = [(example, sample) for example, sample in single if not values_at(example.items[0], path)]
        if lacking:
            faults += _omissions_of(field_name(path), having, lacking)
    return faults


def _omissions_of(name: str, having: list[Sample], lacking: list[SampledPage]) -> Iterator[Fault]:
    induced = induce_wrapper(having)
    wrapper = induced.content if induced else None
    if wrapper is None or wrapper.records or name not in wrapper.by_name:
        return
    for example, sample in lacking:
        rows = extract(wrapper, sample.page.root).located(sample.page)
        cells = rows[0].get(name) if rows else None
        if cells and _is_in_its_place(wrapper.by_name[name], cells[0], example, sample.page):
            said = f"the example has nothing, but the page has '{printable(cells[0].text, 200)}'"
            yield Fault(f"{example.place(0)}: {printable(name)}: {said} where the other examples have it.", False)


def _is_in_its_place(model: FieldModel, cell: Cell, example: ExamplePage, page: PageTree) -> bool:
    """Whether a text is a field's value, and not that of a neighbour, or a notice such as 'none'."""
    if cell.ref is None or page.class_path[cell.ref.node] not in model.class_paths:
        return False
    if fold(cell.text) in {fold(str(value)) for _, value in leaves(example.items[0])}:
        return False
    is_captioned = model.context.features.labelled > USUAL_CAPTION
    if is_captioned and page.labels[cell.ref.at] not in model.context.labels:
        return False
    always_has_digits = all(DIGITS.search(value) for value in model.original_values.values)
    return any(map(str.isdigit if always_has_digits else str.isalnum, cell.text))


def sample_of(example: ExamplePage, items: Sequence[Item]) -> Sample:
    """An example's page as a sample that has these items."""
    document = example.document
    return Sample.of_items(document.html, document.address, items, {"url": document.url} if document.url else {})


def completed(pages: Sequence[SampledPage]) -> list[Sample]:
    """The samples, with the records that the person left out."""
    samples = [sample for _, sample in pages]
    if all(len(example.items) == 1 for example, _ in pages):
        return samples
    labelling = label([sample.example() for sample in samples])
    if not labelling.pages or not labelling.cuts:
        return samples
    wrapper = induce(labelling)
    labels = {id(labelled.page): labelled for labelled in labelling.pages}
    return [_with_all_records(example, sample, labels.get(id(sample.page)), wrapper) for example, sample in pages]


def _with_all_records(example: ExamplePage, sample: Sample, labelled: LabelledPage | None, wrapper: Wrapper) -> Sample:
    if labelled is None or not labelled.complete:
        return sample
    left_out = other_records(wrapper, sample.page, labelled.heads)
    if not left_out:
        return sample
    rows = rows_at(wrapper, sample.page, sorted([*labelled.heads, *left_out]))
    return sample_of(example, _items(wrapper, rows, sample.page, sample.context))


def _items(wrapper: Wrapper, rows: Sequence[Row], page: PageTree, context: dict[str, Any]) -> list[Item]:
    return list(make_items(wrapper, convert_rows(wrapper, rows, page.base, page), {}, context))


def read_back(wrapper: Wrapper, sample: Sample) -> list[Item]:
    """The items that a wrapper makes of a sample, without constants: an example's values must be on its page."""
    items = _items(wrapper, extract(wrapper, sample.page.root).rows, sample.page, sample.context)
    for item in items:
        for item_field in wrapper.schema:
            if item_field.source == "constant":
                item_field.put(item, [])
    return items


def _output(examples: Sequence[ExamplePage], filled: Sequence[ExamplePage]) -> Output:
    """The form of the items, and of the pages that have none. `filled` are the examples that have values."""
    items = [item for example in filled for item in example.items]
    blank = {key: blank_form(items, key) for key in items[0] if all(key in item for item in items)}
    output = Output("item", {"classes": {}, "keys": sorted(set(chain(*items)))}, blank)
    _add_bare_pages(output, [example for example in examples if not paths_in(example.items)], filled)
    return output


def _add_bare_pages(output: Output, bare: Sequence[ExamplePage], filled: Sequence[ExamplePage]) -> None:
    output.bare_skeletons += [sample_of(example, []).skeleton for example in bare]
    if all(example.document.url for example in filled):  # or else their kinds of URL may be the same
        output.bare_kinds += [url_kind(example.document.url) for example in bare if example.document.url]


def rows_at(wrapper: Wrapper, page: PageTree, heads: Sequence[int]) -> list[Row]:
    """What a wrapper reads in the records that start at these nodes."""
    elements = [page.elements[head] for head in heads]
    rows = [{model.name: read_field(model, element) for model in wrapper.present} for element in elements]
    return Extraction(wrapper, elements, rows).located(page)
