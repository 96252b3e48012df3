"""Adds healthy pages to the layouts of a page type, and chooses those of them that are kept as known pages."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce

from msgspec.structs import replace

from ..checks.devices import devices_met
from ..checks.lost_data import profile_of
from ..data import needs
from ..data.paths import path_digest
from ..model.edited import strings_of
from ..model.layouts import is_whole, shown_in_items
from ..model.visit import Visit
from ..outputs import is_next_page, output_kind
from ..policy import Policy
from ..reads.replay import Replay, merged, observe
from ..store.state import Layout, SampleRef, State
from ..values.packing import is_blank, pack_item
from ..wrapper.samples import MOST_SAMPLES, Sample, layout_of

_MOST_PATTERNS, _MOST_DIGESTS = 50, 1000
_MOST_ITEMS = 200  # of a stored page


def _lasting_outputs(visit: Visit) -> list[str]:
    """Those that the last page of a list has too. In JSON, nothing shows which request leads to the next."""
    page, run = visit.page, visit.run
    items = [] if page.is_markup else [name for name in run.outputs if output_kind(name) == "item"]
    return sorted(items or (name for name in run.outputs if not is_next_page(name)))


def adds_nothing(state: State, visit: Visit) -> bool:
    """Whether a healthy page is just like the many that its layout has been seen on."""
    page, run = visit.page, visit.run
    return any(
        old.pages >= MOST_SAMPLES
        and old.samples
        and old.code == page.code.fingerprint
        and old.outputs == _lasting_outputs(visit)
        and page.url_pattern in old.url_patterns
        and {read.key for read in old.reads} == set(run.reads or ())
        and page.marks <= old.marks
        and old.usual_names <= page.names <= old.names
        and is_whole(old, run)
        for old in state.layouts
    )


def layout_that_lacks(state: State, visit: Visit) -> Layout | None:
    """The layout of a healthy page, if that has a value which none of the stored pages shows."""
    page, run = visit.page, visit.run
    own = [old for old in state.layouts if old.code == page.code.fingerprint and old.samples]
    if not own or shown_in_items(run, page.code) <= frozenset[int]().union(*(old.shown for old in own)):
        return None
    like = Layout(page.code.fingerprint, _lasting_outputs(visit), 1, page.classes, [], is_markup=page.is_markup)
    layout = _layout_like(state, like)
    return layout if layout and len(layout.samples) < MOST_SAMPLES + _redundant(layout.samples) else None


def healthy_page(
    state: State, visit: Visit, policy: Policy, is_early: bool = False
) -> tuple[Callable[[State, list[SampleRef]], None], Layout, list[Sample]]:
    """The update that adds a page with its reads to its layout; that layout; and the page, if it is worth keeping.

    One that `is_early` in its crawl always is, so that some known pages have the records of the last crawl.
    """
    page, run = visit.page, visit.run
    assert run.reads is not None
    outputs = _lasting_outputs(visit)
    filled = {
        name: [key for key in items[0] if isinstance(key, str) and not any(is_blank(item.get(key)) for item in items)]
        for name, items in run.outputs.items()
    }
    own = Layout(page.code.fingerprint, outputs, 1, page.classes, [], names=page.names, usual_names=page.names)
    earlier = _layout_like(state, own)
    own = replace(
        own,
        reads=observe(earlier, run.reads.values(), page.root),
        key=earlier.key if earlier else f"{own.code}{hash((tuple(outputs), page.classes)) & 0xFFFFFFFF:08x}",
        url_patterns=[page.url_pattern],
        filled=filled,
        items=max(map(len, run.outputs.values())),
        marks=page.marks,
        captions=page.captions,
        keys=page.keys,
        usual_keys=page.keys,
        is_markup=page.is_markup,
        strings=strings_of(page.code),
    )
    own = replace(own, data=profile_of(visit, own.reads, earlier, policy))
    if page.is_markup:
        own = replace(own, devices=devices_met(own, page, Replay(own, page.root)))
    elif not own.data:
        return partial(add_page, own, frozenset()), own, []
    shows = shown_in_items(run, page.code) | {read.key for read in own.reads if read.usual.results}
    if own.data:
        shows |= {path_digest(need.path) for need in own.data.leaves if need.filled}
    is_usual = earlier and earlier.pages >= MOST_SAMPLES and shows <= earlier.shown and page.classes <= earlier.classes
    if is_usual and not is_early:
        return partial(add_page, own, shows), own, []
    names = sorted(run.outputs, key=lambda name: (output_kind(name), is_next_page(name)))
    sample = page.sample([])
    sample.labels.outputs = {name: len(run.outputs[name]) for name in names}
    sample.labels.request = page.request()
    sample.labels.items = [pack_item(item) for item in run.outputs[names[0]][:_MOST_ITEMS]] if page.is_markup else []
    is_refresh = bool(state.crawls) and sample.labels.request.get("method") == "GET"
    return partial(add_page, own, shows, is_refresh=is_refresh), own, [sample]


def _layout_like(state: State, page: Layout) -> Layout | None:
    """The stored one of the same spider, outputs and mark-up."""
    kin = [old for old in state.layouts if (old.code, old.outputs) == (page.code, page.outputs)]
    kin = [old for old in kin if old.is_markup == page.is_markup]
    index = layout_of(page.classes, [[old.classes] for old in kin])
    return None if index is None else kin[index]


def _with_known_page(samples: Sequence[SampleRef], new: SampleRef, is_refresh: bool) -> list[SampleRef]:
    """The newest come last. The oldest gives way, unless it shows a value that no other does."""
    outdated = next((old for old in samples if old.url == new.url and is_refresh), None)
    kept = [*(old for old in samples if old is not outdated and old.identity != new.identity), new]
    if len(kept) > MOST_SAMPLES:
        kept.remove(next((old for old in kept if _is_redundant(old, kept)), new))
    return kept


def _is_redundant(sample: SampleRef, samples: Sequence[SampleRef]) -> bool:
    return sample.shows <= frozenset[int]().union(*(other.shows for other in samples if other is not sample))


def _redundant(samples: Sequence[SampleRef]) -> int:
    return sum(_is_redundant(sample, samples) for sample in samples)


def add_page(
    page: Layout, shows: frozenset[int], state: State, refs: list[SampleRef], is_refresh: bool = False
) -> None:
    """With `is_refresh`, its stored page takes the place of an earlier crawl's page at the same address."""
    refs = [replace(ref, shows=shows) for ref in refs]
    old = _layout_like(state, page)
    layout = replace(page if old else _with_what_was_optional(state, page), samples=refs)
    if old:
        samples = reduce(partial(_with_known_page, is_refresh=is_refresh), refs, old.samples)
        is_news = bool(refs) and not shows <= old.shown
        layout = replace(
            merged(old, page),
            names=old.names | page.names,
            usual_names=old.usual_names & page.names,
            marks=old.marks | page.marks,
            captions=_bounded(old.captions, page.captions),
            keys=_bounded(old.keys, page.keys),
            usual_keys=old.usual_keys & page.keys,
            data=needs.merged(old.data, page.data),
            devices=old.devices | page.devices,
            url_patterns=sorted({*old.url_patterns, *page.url_patterns})[:_MOST_PATTERNS],
            filled=old.filled
            | {n: [k for k in keys if k in old.filled.get(n, keys)] for n, keys in page.filled.items()},
            items=old.items + page.items,
            samples=samples,
            is_planned=old.is_planned and not is_news and old.pages >= MOST_SAMPLES,
        )
    state.layouts = [*(other for other in state.layouts if other is not old), layout]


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
