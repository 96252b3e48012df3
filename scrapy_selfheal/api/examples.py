"""Learns wrappers from a person's examples, and stores them. A wrapper must reproduce every example value."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any, TypeVar, cast

from ..labelling.label import label
from ..learning.versions import Induced, NewVersion
from ..outputs import DICTS, Subject, output_kind
from ..page.text import DIGITS, digest, fold, printable
from ..page.tree import PageTree
from ..page.urls import url_kind
from ..policy import USUAL_CAPTION, Policy
from ..recovery.missed import other_records
from ..store import transitions
from ..store.page_types import PageTypeStore, StateUpdate
from ..store.state import Incident, Output, State, Version
from ..values.fields import Cell, Row
from ..values.packing import Item, blank_form, field_name, leaves, values_at
from ..wrapper.extract import Extraction, extract, read_field
from ..wrapper.induce import Candidate, induce, learn
from ..wrapper.items import convert_rows, make_items
from ..wrapper.model import FieldModel, Wrapper
from ..wrapper.samples import Sample, by_layout, most_telling
from .diagnostics import Fault, faults_of, paths_in, refuse
from .documents import ExamplePage
from .errors import ExampleError
from .taught_fields import fields_of_layout

T = TypeVar("T")


@dataclass
class LearnedExamples:
    output: Output
    drafts: list[NewVersion]  # one for each layout
    item_counts: list[tuple[ExamplePage, int]] = field(default_factory=list)  # what the wrappers read of each example


def learn_examples(
    examples: Sequence[ExamplePage], policy: Policy, progress: Callable[[int], None] = lambda pages: None
) -> LearnedExamples:
    """`progress` is told how many more pages are done."""
    for example in examples:
        example.document.check_size(policy)
    filled = [example for example in examples if paths_in(example.items)]
    if not filled:
        raise ExampleError("The examples hold no values: give at least one page with an item.")
    learned = LearnedExamples(_output(examples, filled), [])
    sampled = [(example, sample_of(example, example.items)) for example in filled]
    by_id = {id(sample): (example, sample) for example, sample in sampled}
    faults: list[Fault] = []
    for group in by_layout([sample for _, sample in sampled]):
        pairs = [by_id[id(sample)] for sample in group]
        samples = most_telling(_completed(pairs))
        candidate = learn(samples)
        paths = paths_in([item for example, _ in pairs for item in example.items])
        for example, sample in pairs:
            made = read_back(candidate.wrapper, sample) if candidate else []
            faults += faults_of(example, sample.page, made, paths)
            learned.item_counts.append((example, len(made)))
        faults += _omissions(pairs) if candidate and not faults else []
        if candidate and not faults:
            learned.drafts.append(_new_version(candidate, samples))
        progress(len(group))
    if faults:
        refuse(faults)
    # Crawls go on to learn from more pages. This tells which examples a version began with.
    code = digest(" ".join(draft.version.blob for draft in learned.drafts) + str(_bare(learned.output)))
    for draft in learned.drafts:
        draft.version.code = f"{code:08x}"
    return learned


def _omissions(pairs: Sequence[tuple[ExamplePage, Sample]]) -> Iterator[Fault]:
    """A rule can be found for almost any omission. So the pages that have a field alone say where it is."""
    single = [(example, sample) for example, sample in pairs if len(example.items) == 1]
    for path in paths_in([example.items[0] for example, _ in single]):
        having = [sample for example, sample in single if values_at(example.items[0], path)]
        candidate = learn(having) if len(having) < len(single) else None
        model = candidate.wrapper.by_name.get(field_name(path)) if candidate else None
        if candidate is None or model is None or candidate.wrapper.records:
            continue
        for example, sample in single:
            if values_at(example.items[0], path):
                continue
            cells = (extract(candidate.wrapper, sample.page.root).located(sample.page) or [{}])[0].get(model.name)
            if cells and _is_in_its_place(model, cells[0], example, sample.page):
                said = f"the example has nothing, but the page has '{printable(cells[0].text, 200)}'"
                yield Fault(
                    f"{example.place(0)}: {printable(model.name)}: {said} where the other examples have it.", False
                )


def _is_in_its_place(model: FieldModel, cell: Cell, example: ExamplePage, page: PageTree) -> bool:
    """Not if it is the value of a neighbour, or a notice such as 'none'."""
    others = {fold(str(value)) for _, value in leaves(example.items[0])}
    if cell.ref is None or page.class_path[cell.ref.node] not in model.class_paths or fold(cell.text) in others:
        return False
    is_captioned = model.context.features.labelled > USUAL_CAPTION
    has_caption = not is_captioned or page.labels[cell.ref.at] in model.context.labels
    has_digits = any(map(str.isdigit, cell.text)) or not all(DIGITS.search(old) for old in model.original_values.values)
    return has_caption and has_digits and any(map(str.isalnum, cell.text))


def _bare(output: Output) -> list[list[int]]:
    return [sorted(skeleton) for skeleton in output.bare_skeletons]


def sample_of(example: ExamplePage, items: Sequence[Item]) -> Sample:
    document = example.document
    return Sample.of_items(document.html, document.address, items, {"url": document.url} if document.url else {})


def _completed(pairs: Sequence[tuple[ExamplePage, Sample]]) -> list[Sample]:
    """The samples, with the records that the person left out."""
    samples = [sample for _, sample in pairs]
    if all(len(example.items) == 1 for example, _ in pairs):
        return samples
    labelling = label([sample.example() for sample in samples])
    if not labelling.pages or not labelling.cuts:
        return samples
    wrapper, labelled = induce(labelling), {id(page.page): page for page in labelling.pages}
    completed = []
    for example, sample in pairs:
        own = labelled.get(id(sample.page))
        others = other_records(wrapper, sample.page, own.heads) if own and own.complete else []
        if own and others:
            rows = rows_at(wrapper, sample.page, sorted([*own.heads, *others]))
            sample = sample_of(example, _items(wrapper, rows, sample.page, sample.context))
        completed.append(sample)
    return completed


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
    items = [item for example in filled for item in example.items]
    blank = {key: blank_form(items, key) for key in items[0] if all(key in item for item in items)}
    output = Output("item", {"classes": {}, "keys": sorted(set(chain(*items)))}, blank)
    for example in examples:
        if not paths_in(example.items):
            output.bare_skeletons.append(sample_of(example, []).skeleton)
            if example.document.url and all(other.document.url for other in filled):
                output.bare_kinds.append(url_kind(example.document.url))
    return output


def rows_at(wrapper: Wrapper, page: PageTree, heads: Sequence[int]) -> list[Row]:
    elements = [page.elements[head] for head in heads]
    rows = [{model.name: read_field(model, element) for model in wrapper.present} for element in elements]
    return Extraction(wrapper, elements, rows).located(page)


@dataclass
class Stored:
    versions: list[Version]
    is_new: bool
    retired: Sequence[Version] = ()
    closed: Sequence[Incident] = ()
    # Fields that were known and that the examples lack: those that the spider's own queries still get healed for,
    # and those that nothing gives any more.
    left_to_spider: Sequence[str] = ()
    dropped: Sequence[str] = ()


def decide(type_store: PageTypeStore, decision: Callable[[State], T]) -> tuple[State, T]:
    """The state after the decision, and what the decision returned."""
    return cast(tuple[State, T], type_store.commit([decided(lambda state: (state, decision(state)))])[0])


def decided(decision: Callable[[State], object]) -> StateUpdate:
    return StateUpdate(lambda state, _: decision(state))


def _new_version(candidate: Candidate, samples: list[Sample]) -> NewVersion:
    """Examples get their classifier at once, as an `Extractor` is saved without its pages."""
    induced = Induced(candidate.wrapper, candidate.agreement).with_classifier(samples)
    return NewVersion.of(induced, samples, Subject(DICTS), "examples")


def store_examples(type_store: PageTypeStore, learned: LearnedExamples, policy: Policy) -> Stored:
    """The new wrappers of items take the place of those that do not serve beside them.

    The old layouts stay, so a field that only the spider reads is still restored.
    The same examples again change nothing.
    """
    snapshot = type_store.snapshot()
    state, drafts = snapshot.state, learned.drafts
    live = (version for version in state.versions if version.status in ("active", "pending"))
    items = [version for version in live if version.subject.is_direct and output_kind(version.output) == "item"]
    originals = [version for version in items if not version.is_repair]
    same = [version for version in originals if version.code == drafts[0].version.code]
    if same and all(version.learned_from == "examples" for version in originals) and not snapshot.damage:
        return Stored(same, False)

    outdated = [old for old in items if not _still_serves(old, snapshot.wrapper(old), drafts)]
    given = {field.name for draft in drafts for field in draft.wrapper.schema}
    left_to_spider, dropped = set[str](), {name for old in outdated for name in old.fields} - given
    for layout in state.layouts:
        lacking = fields_of_layout(type_store, layout) - given
        if layout.reads and layout.samples:
            left_to_spider |= lacking
        else:
            dropped |= lacking

    numbers = [version.number for version in outdated]
    earlier = [version.number for version in outdated if version.output == DICTS and not version.is_repair]
    changes = [draft.addition(partial(transitions.add_version, replaces=earlier)) for draft in drafts]
    changes.append(decided(lambda state: transitions.accept_examples(state, DICTS, learned.output, numbers)))
    if left_to_spider:
        changes.append(decided(_plan_anew))
    results = type_store.commit(changes, most_pages=policy.most_stored_pages)
    versions, closed = cast(list[Version], results[: len(drafts)]), cast(list[Incident], results[len(drafts)])
    return Stored(versions, True, outdated, closed, sorted(left_to_spider), sorted(dropped - left_to_spider))


def _plan_anew(state: State) -> None:
    """A plan may rest on a retired wrapper. The next one gives the reads wrappers of their own."""
    for layout in state.layouts:
        transitions.change_layout(layout.key, state, [], plan="", is_planned=False)


def _still_serves(version: Version, wrapper: Wrapper | None, drafts: Sequence[NewVersion]) -> bool:
    """Whether a repair or earlier examples read the same fields from a layout that these examples do not show."""
    if version.learned_from == "spider" or version.output != DICTS or wrapper is None:
        return False
    return all(
        _shape(draft.wrapper) == _shape(wrapper) and not any(extract(wrapper, s.page.root).fits for s in draft.samples)
        for draft in drafts
    )


def _shape(wrapper: Wrapper) -> set[tuple[str, str]]:
    return {(field.name, field.conversion.type) for field in wrapper.schema}
