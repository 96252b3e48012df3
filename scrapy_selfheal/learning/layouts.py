"""Adds healthy pages to the layouts of a page type, and chooses those of them that are kept as known pages."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial, reduce

from msgspec.structs import replace

from ..checks.devices import devices_met
from ..checks.lost_data import profile_of
from ..checks.odd_texts import figures_of
from ..data import figures, needs
from ..data.paths import path_digest
from ..model.edited import strings_of
from ..model.layouts import is_whole, shown_in_items
from ..model.page import Page
from ..model.visit import Visit
from ..outputs import is_next_page, output_kind
from ..policy import Policy
from ..reads.replay import Replay, merged, observe
from ..store.state import Layout, SampleRef, State
from ..values.packing import Item, is_blank, pack_item
from ..wrapper.samples import MOST_SAMPLES, Sample, layout_of
from .recorded_pages import MOST_RECORDS, recorded_page

_MOST_PATTERNS = 50  # of the addresses of one layout
_MOST_DIGESTS = 1000  # of its captions or keys, which may differ on every page


def _lasting_outputs(visit: Visit) -> list[str]:
    """The outputs that the last page of a list has too. In JSON, nothing shows which request leads to the next."""
    page, run = visit.page, visit.run
    items = [] if page.is_markup else [name for name in run.outputs if output_kind(name) == "item"]
    return sorted(items or (name for name in run.outputs if not is_next_page(name)))


def adds_nothing(state: State, visit: Visit) -> bool:
    """Whether a healthy page is just like the many that its layout has been seen on."""
    if visit.diagnosis and visit.diagnosis.odd:
        return False
    settled = (layout for layout in state.layouts if layout.pages >= MOST_SAMPLES and layout.samples)
    return any(_is_usual_run(layout, visit) and _is_usual_page(layout, visit.page) for layout in settled)


def _is_usual_run(layout: Layout, visit: Visit) -> bool:
    if layout.code != visit.page.code.fingerprint or layout.outputs != _lasting_outputs(visit):
        return False
    return {read.key for read in layout.reads} == set(visit.run.reads or ()) and is_whole(layout, visit.run)


def _is_usual_page(layout: Layout, page: Page) -> bool:
    if page.url_pattern not in layout.url_patterns:
        return False
    return page.marks <= layout.marks and layout.usual_names <= page.names <= layout.names


def layout_that_lacks(state: State, visit: Visit) -> Layout | None:
    """The layout of a healthy page, if that has a value which none of the stored pages shows."""
    page, code = visit.page, visit.page.code.fingerprint
    shown = [layout.shown for layout in state.layouts if layout.code == code and layout.samples]
    if not shown or shown_in_items(visit.run, page.code) <= _union(shown):
        return None
    like = Layout(code, _lasting_outputs(visit), 1, page.classes, [], is_markup=page.is_markup)
    layout = _layout_like(state, like)
    return layout if layout and _has_room(layout.samples) else None


def _union(sets: Iterable[frozenset[int]]) -> frozenset[int]:
    return frozenset[int]().union(*sets)


def _has_room(samples: Sequence[SampleRef]) -> bool:
    return sum(not _is_redundant(sample, samples) for sample in samples) < MOST_SAMPLES


def healthy_page(
    state: State, visit: Visit, policy: Policy, is_early: bool = False
) -> tuple[Callable[[State, list[SampleRef]], None], Layout, list[Sample]]:
    """The update that adds a page with its reads to its layout; that layout; and the page, if it is worth keeping.

    One that `is_early` in its crawl always is, so that some known pages have the records of the last crawl.
    """
    page = visit.page
    outline = Layout(page.code.fingerprint, _lasting_outputs(visit), 1, page.classes, [], is_markup=page.is_markup)
    earlier = _layout_like(state, outline)
    layout = _layout_of_page(visit, earlier, policy)
    if not page.is_markup and not layout.data:
        return partial(add_page, layout, frozenset()), layout, []
    shows = _shown_by(visit, layout)
    if earlier and not is_early and _has_seen_the_like(earlier, page, shows):
        return partial(add_page, layout, shows), layout, []
    sample = _known_page(visit)
    is_refresh = bool(state.crawls) and sample.labels.request.get("method") == "GET"
    return partial(add_page, layout, shows, is_refresh=is_refresh), layout, [sample]


def _layout_of_page(visit: Visit, earlier: Layout | None, policy: Policy) -> Layout:
    """As if no other page had been seen. It has the key of the `earlier` layout that it will join."""
    page, run = visit.page, visit.run
    assert run.reads is not None
    code, outputs = page.code.fingerprint, _lasting_outputs(visit)
    reads = observe(earlier, run.reads.values(), page.root)
    layout = Layout(
        code,
        outputs,
        1,
        page.classes,
        reads,
        key=earlier.key
        if earlier
        else f"{code}{hash((tuple(outputs), page.classes, page.is_markup)) & 0xFFFFFFFF:08x}",
        names=page.names,
        usual_names=page.names,
        url_patterns=[page.url_pattern],
        filled={name: _always_filled(items) for name, items in run.outputs.items()},
        items=max(map(len, run.outputs.values())),
        marks=page.marks,
        captions=page.captions,
        keys=page.keys,
        usual_keys=page.keys,
        is_markup=page.is_markup,
        strings=strings_of(page.code),
        data=profile_of(visit, reads, earlier, policy),
    )
    replay = Replay(layout, page.root)
    layout = replace(layout, figures=figures_of(layout, page, replay, run))
    return replace(layout, devices=devices_met(layout, page, replay)) if page.is_markup else layout


def _always_filled(items: Sequence[Item]) -> list[str]:
    return [key for key in items[0] if isinstance(key, str) and not any(is_blank(item.get(key)) for item in items)]


def _shown_by(visit: Visit, layout: Layout) -> frozenset[int]:
    """The digests of the fields, reads and JSON paths that have a value on a page. `layout` is of that page alone."""
    reads = {read.key for read in layout.reads if read.usual.results}
    paths = {path_digest(need.path) for need in layout.data.leaves if need.filled} if layout.data else set()
    return shown_in_items(visit.run, visit.page.code) | reads | paths


def _has_seen_the_like(layout: Layout, page: Page, shows: frozenset[int]) -> bool:
    return layout.pages >= MOST_SAMPLES and shows <= layout.shown and page.classes <= layout.classes


def _known_page(visit: Visit) -> Sample:
    """A page with its request, and with the items of its main output."""
    page, outputs = visit.page, visit.run.outputs
    names = sorted(outputs, key=lambda name: (output_kind(name), is_next_page(name)))
    sample = recorded_page(visit)
    labels = sample.labels
    labels.outputs = {name: len(outputs[name]) for name in names}
    labels.items = [pack_item(item) for item in outputs[names[0]][:MOST_RECORDS]] if page.is_markup else []
    if labels.given.get(names[0]) == labels.items:
        del labels.given[names[0]]
    return sample


def _layout_like(state: State, page: Layout) -> Layout | None:
    """The stored layout of the same spider, outputs and mark-up as that of one page."""
    kind = (page.code, page.outputs, page.is_markup)
    kin = [layout for layout in state.layouts if (layout.code, layout.outputs, layout.is_markup) == kind]
    index = layout_of(page.classes, [[layout.classes] for layout in kin])
    return None if index is None else kin[index]


def _with_known_page(samples: Sequence[SampleRef], new: SampleRef, is_refresh: bool) -> list[SampleRef]:
    """The newest come last. The oldest gives way, unless it shows a value that no other does."""
    outdated = next((old for old in samples if old.url == new.url), None) if is_refresh else None
    kept = [*(old for old in samples if old is not outdated and old.identity != new.identity), new]
    if len(kept) > MOST_SAMPLES:
        kept.remove(_most_dispensable(kept))
    return kept


def _most_dispensable(samples: Sequence[SampleRef]) -> SampleRef:
    return next((sample for sample in samples if _is_redundant(sample, samples)), samples[-1])


def _is_redundant(sample: SampleRef, samples: Sequence[SampleRef]) -> bool:
    return sample.shows <= _union(other.shows for other in samples if other is not sample)


def add_page(
    page: Layout, shows: frozenset[int], state: State, refs: list[SampleRef], is_refresh: bool = False
) -> None:
    """Adds the layout of one page to a state.

    With `is_refresh`, its stored page takes the place of an earlier crawl's page at the same address.
    """
    refs = [replace(ref, shows=shows) for ref in refs]
    old = _layout_like(state, page)
    if old is None:
        layout = replace(_with_what_was_optional(state, page), samples=refs)
    else:
        is_news = bool(refs) and not shows <= old.shown
        layout = replace(
            _joined(old, page),
            samples=reduce(partial(_with_known_page, is_refresh=is_refresh), refs, old.samples),
            is_planned=old.is_planned and not is_news and old.pages >= MOST_SAMPLES,
        )
    state.layouts = [*(other for other in state.layouts if other is not old), layout]


def _joined(old: Layout, new: Layout) -> Layout:
    return replace(
        merged(old, new),
        names=old.names | new.names,
        usual_names=old.usual_names & new.names,
        marks=old.marks | new.marks,
        captions=_bounded(old.captions, new.captions),
        keys=_bounded(old.keys, new.keys),
        usual_keys=old.usual_keys & new.keys,
        data=needs.merged(old.data, new.data),
        figures=figures.merged(old.figures, new.figures),
        devices=old.devices | new.devices,
        url_patterns=sorted({*old.url_patterns, *new.url_patterns})[:_MOST_PATTERNS],
        filled=_filled_in_both(old.filled, new.filled),
        items=old.items + new.items,
    )


def _filled_in_both(old: Mapping[str, list[str]], new: Mapping[str, list[str]]) -> dict[str, list[str]]:
    """By output, the keys that never were blank.

    >>> _filled_in_both({"lamp": ["name", "price"]}, {"lamp": ["name", "colour"], "link": ["url"]})
    {'lamp': ['name'], 'link': ['url']}
    """
    return {**old, **{name: [key for key in keys if key in old.get(name, keys)] for name, keys in new.items()}}


def _with_what_was_optional(state: State, page: Layout) -> Layout:
    """The first page of an edited spider. What its earlier versions could do without, it can too."""
    for code in {layout.code for layout in state.layouts} - {page.code}:
        if earlier := _layout_like(state, replace(page, code=code)):
            optional = {read.key for read in earlier.reads if read.usual.least_fill == 0}
            reads = [
                replace(read, usual=replace(read.usual, least_fill=0.0)) if read.key in optional else read
                for read in page.reads
            ]
            page = replace(page, reads=reads)
    return page


def _bounded(old: frozenset[int], new: frozenset[int]) -> frozenset[int]:
    return old if len(old) > _MOST_DIGESTS else old | new
