"""Adds what old pages have taught of a page type to what the store knows of it. No known field is forgotten.

The fields that each side gives tell which of them shows the site as it was when the spider worked:

- Old pages that only lack fields may well be of the changed site. They are left out.
- Crawls that only lack fields, on another template, have met nothing but the changed site. The old pages take over.
- Otherwise both stay, as if one more crawl had met the old pages.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from ...api.examples.taught_fields import fields_of_layout, key_of
from ...api.late_learning import learn_kept_samples
from ...learning.layouts import add_page
from ...outputs import output_kind
from ...page.text import printable
from ...policy import Policy
from ...store import transitions
from ...store.base import copy_store
from ...store.page_types import PageTypeStore, StateUpdate
from ...store.state import KeptSamples, Layout, SampleRef, State, Version
from ...wording import command, output_title
from ...wrapper.samples import MOST_SAMPLES, Sample

T = TypeVar("T")


class _LayoutFields(NamedTuple):
    layout: Layout
    fields: set[str]  # with the kinds of link: all that the spider gave on it


@dataclass
class Addition:
    """What came of adding old pages to a page type. The texts are clauses about that page type."""

    is_stored: bool = False
    left_out: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    needs_person: bool = False


class _StoredType:
    """A page type in the project's store, or in the one that the old pages have filled."""

    def __init__(self, type_store: PageTypeStore) -> None:
        self.type_store = type_store
        self.state = type_store.state_or_empty()

    @cached_property
    def given(self) -> list[_LayoutFields]:
        return [
            _LayoutFields(layout, fields_of_layout(self.type_store, layout) | _links(layout))
            for layout in self.state.layouts
        ]

    def samples(self, refs: Iterable[SampleRef]) -> list[Sample]:
        return [self.type_store.sample(ref) for ref in refs]


def add_to_known(
    target: PageTypeStore, source: PageTypeStore, spider_words: Collection[str], policy: Policy
) -> Addition:
    """Add what old pages have taught the `source` to the `target`, which is the project's page type.

    `spider_words` are the strings and names in today's spider.
    """
    new, known = _StoredType(source), _StoredType(target)
    if reason := _why_examples_stay(target, new):
        return Addition(left_out=[reason])

    crawled = _still_wanted(known, new.state.code, spider_words)
    crawled_fields = _fields_of(crawled)
    if _can_give_way(known.state, crawled_fields, new_fields=set()):  # crawls have taught nothing
        _take_over(target, source)
        return Addition(is_stored=True)

    taken, left_out = _without_poorer_layouts(new.given, crawled)
    if not taken:
        return Addition(left_out=left_out)

    gained = _fields_of(taken) - crawled_fields if crawled_fields else set()
    crawls_may_be_broken = bool(gained) and not _only_lacks_parts(known, new)
    if crawls_may_be_broken and not left_out and _can_give_way(known.state, crawled_fields, _fields_of(taken)):
        _take_over(target, source)
        note = (
            f"the pages that it had learned from gave no {_listed(gained)}, so they are taken for the changed site. "
            "These pages take their place, and give all of their fields"
        )
        return Addition(is_stored=True, notes=[note])

    _add_layouts(target, new, taken, policy)
    notes = list(_notes_on_adding(known.state, gained))
    return Addition(is_stored=True, left_out=left_out, notes=notes, needs_person=crawls_may_be_broken)


def _notes_on_adding(known: State, gained: set[str]) -> Iterator[str]:
    if gained:
        yield (
            f"the pages that it had learned from gave no {_listed(gained)}. They still count as right, and so are not "
            f"healed. If they are of the changed site, run `{command('forget', known)}` and learn again"
        )
    if _examples(known):
        yield "these pages take the place of its examples or feed, and give all of their fields"


def _can_give_way(known: State, known_fields: set[str], new_fields: set[str]) -> bool:
    """Whether no field, and nothing that a person has taught, is lost if what is known is replaced."""
    return known_fields <= new_fields and all(version.learned_from == "spider" for version in known.active())


def _fields_of(layouts: Iterable[_LayoutFields]) -> set[str]:
    return _union(fields for _, fields in layouts)


def keys_from_crawls(type_store: PageTypeStore, code: str, spider_words: Collection[str]) -> tuple[set[str], set[str]]:
    """The keys that had a value in every item of a page type, and in any, as far as today's spider wants them."""
    known = _StoredType(type_store)
    ever = {key_of(name) for _, fields in _still_wanted(known, code, spider_words) for name in fields}
    filled = [
        keys
        for layout in known.state.layouts
        for output, keys in layout.filled.items()
        if output_kind(output) == "item"
    ]
    return ever.intersection(*filled) if filled else set(), ever


def _examples(state: State) -> list[Version]:
    return [version for version in state.active() if version.learned_from == "examples"]


def _why_examples_stay(target: PageTypeStore, new: _StoredType) -> str:
    """Why the old pages may not replace a page type's examples, or ''.

    A crawl goes by the spider or by examples, so one must give way. Examples for all sites count too.
    """
    serving = target.serving().state_or_empty()
    of_items = [version for version in _examples(serving) if output_kind(version.output) == "item"]
    wanted = {name for version in of_items for name in version.fields}
    if lacking := wanted - _fields_of(new.given):
        return (
            f"on these pages the spider gives no {_listed(lacking)}, unlike its examples or feed, which stay. "
            f"To go by these pages alone, run `{command('forget', serving)}` and learn again"
        )
    return ""


def _without_poorer_layouts(
    new: Sequence[_LayoutFields], crawled: Sequence[_LayoutFields]
) -> tuple[list[_LayoutFields], list[str]]:
    """The new layouts that may be added, and why each of the others may not."""
    taken, reasons = [], []
    for layout, fields in new:
        usual = _union(theirs for other, theirs in crawled if other.filled.keys() & layout.filled.keys())
        if fields < usual:
            reasons.append(
                f"pages such as {_example_of(layout)} give no {_listed(usual - fields)}, unlike those that it has "
                "learned from, and may be of the changed site. What it knows stays"
            )
        else:
            taken.append(_LayoutFields(layout, fields))
    return taken, reasons


def _links(layout: Layout) -> set[str]:
    return {output_title(output) for output in layout.filled if output_kind(output) == "request"}


def _union(sets: Iterable[Set[T]]) -> set[T]:
    return set[T]().union(*sets)


def _listed(names: set[str]) -> str:
    return printable(", ".join(sorted(name.removeprefix("the ") for name in names)), 300)


def _example_of(layout: Layout) -> str:
    return printable(layout.samples[0].url, 200) if layout.samples else "these"


def _still_wanted(known: _StoredType, code: str, spider_words: Collection[str]) -> list[_LayoutFields]:
    """What each known layout gave, without the fields that a person has taken out of the spider since."""
    named = {key for output in known.state.outputs.values() for key in output.named}
    removed = named.difference(spider_words)
    return [
        _LayoutFields(layout, {name for name in fields if layout.code == code or key_of(name) not in removed})
        for layout, fields in known.given
    ]


def _only_lacks_parts(known: _StoredType, new: _StoredType) -> bool:
    """Whether some crawled page is of the old pages' own template, with an optional part left out."""
    old_markup = _union(
        _markup(layout, sample) for layout in new.state.layouts for sample in new.samples(layout.samples)
    )
    return any(
        _markup(layout, sample) < old_markup
        for layout in known.state.layouts
        for sample in known.samples(layout.samples)
    )


def _markup(layout: Layout, sample: Sample) -> frozenset[int]:
    """Digests of the nesting of a page's elements, and of the names, captions and JSON keys of its layout."""
    return sample.skeleton | layout.usual_names | layout.captions | layout.usual_keys


def _take_over(target: PageTypeStore, source: PageTypeStore) -> None:
    if target.store.revision(target.key) is not None:
        target.store.delete(target.key)
    copy_store(source.store, target.store, only=[source.key])


def _add_layouts(target: PageTypeStore, new: _StoredType, taken: Sequence[_LayoutFields], policy: Policy) -> None:
    """Make the updates that a crawl of these layouts' pages would have made."""
    layouts = [layout for layout, _ in taken]
    updates = [StateUpdate(partial(_prepare, new.state))]
    for layout in layouts:
        unplanned = replace(layout, samples=[], plan="", is_planned=False)
        # The pages of a layout that is known already must keep their places too.
        samples = new.samples(layout.samples[: MOST_SAMPLES // 2])
        updates.append(StateUpdate(partial(add_page, unplanned, layout.shown), samples))
    left_out = {ref.url for layout in new.state.layouts if layout not in layouts for ref in layout.samples}
    updates += _samples_to_learn_from(new, left_out)
    target.commit(updates, policy.most_stored_pages)
    learn_kept_samples([target], policy, lambda: None)


def _samples_to_learn_from(new: _StoredType, left_out_urls: Collection[str]) -> Iterator[StateUpdate]:
    versions = [version for version in new.state.active() if version.subject.is_direct]
    lessons: list[Version | KeptSamples] = [*versions, *new.state.unlearned]
    for lesson in lessons:
        if samples := new.samples(ref for ref in lesson.samples if ref.url not in left_out_urls):
            empty = KeptSamples(lesson.output, lesson.code, [], [], sum(sample.tags for sample in samples))
            yield StateUpdate(partial(transitions.keep_samples, empty, len(samples)), samples)


def _prepare(new: State, state: State, _: list[SampleRef]) -> None:
    """Retire the examples, and describe the outputs that no crawl of the spider has."""
    replaced = {version.output for version in _examples(state)}
    for version in _examples(state):
        version.status = "retired"
    for name, output in new.outputs.items():
        if name in replaced:
            state.outputs[name] = output
        else:
            known = state.outputs.setdefault(name, output)
            known.blank = known.blank | output.blank
    if not state.crawls:  # layouts count only once a crawl has ended
        state.crawls, state.code, state.files = new.crawls, new.code, new.files
