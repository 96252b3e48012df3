"""The layouts on which a spider was seen to work: whether a page is still of one, and the plan for restoring it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial, reduce
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ..data import needs
from ..data.model import Column, DataProfile
from ..data.paths import Path, path_digest
from ..page.fingerprints import resemblance
from ..page.text import digest
from ..policy import RESTYLED, RUN, Policy
from ..reads.replay import Replay, Status, merged, observe
from ..restore.outline import Outline
from ..restore.plan import Plan
from ..restore.planning import make_plan
from ..store import transitions
from ..store.base import blob_name
from ..store.codec import encode
from ..store.masking import masked_sample
from ..store.page_types import StateUpdate
from ..store.state import OldLayout, SampleRef, State, Version, is_next_page, output_kind
from ..store.validation import check_wrapper
from ..values.packing import is_blank, pack_item
from ..wrapper.induce import with_classifier
from ..wrapper.model import Wrapper
from ..wrapper.samples import MOST_SAMPLES, Sample, layout_of
from .correcting import Misled, devices_met
from .data_in_markup import MarkupReader
from .edited import strings_of
from .history import OutputHistory
from .lost_data import profile_of
from .page import CrawledPage

if TYPE_CHECKING:
    from .proven import ProvenEdit

_PROBED_SCOPES = 5
_MOST_PATTERNS, _MOST_DIGESTS = 50, 1000
_MOST_ITEMS = 200  # of a stored page
_JUDGED_ITEMS = 50


@dataclass(frozen=True)
class Suspicion:
    """Why a callback may no longer be able to read a page."""

    layout: OldLayout
    reason: Hashable  # pages with the same reason and much the same new names share a backoff
    broken: tuple[int, ...] = ()  # the keys of the reads that give less than they did
    has_failed: bool = False  # the callback has been in trouble, and has not worked since
    misled: Misled = field(default_factory=Misled)
    is_changed: bool = True  # or else it is only misled
    new_names: frozenset[int] = frozenset()
    edit: ProvenEdit | None = None  # that has served pages like it
    lost: tuple[Path, ...] = ()  # in its JSON
    may_edit: bool = True

    @property
    def in_question(self) -> frozenset[int]:
        """The keys of the broken reads, and the digests of the lost paths."""
        return frozenset((*self.broken, *map(path_digest, self.lost)))


def layouts_for(state: State, page: CrawledPage) -> list[OldLayout]:
    """Those that a page may be of, the likeliest first. An edited spider has none of its own yet."""
    code = page.code.fingerprint
    layouts = [old for old in state.layouts if state.crawls or old.pages >= RUN]
    layouts = [old for old in layouts if old.is_markup == page.is_markup] or layouts
    layouts = [old for old in layouts if page.url_pattern in old.url_patterns] or layouts
    own = [old for old in layouts if code == old.code or code in old.heirs]
    if len(candidates := own or layouts[::-1]) > 1:
        candidates.sort(key=lambda old: (code != old.code, -resemblance(old.classes, page.classes)))
    return candidates


def suspicion(
    layouts: Sequence[OldLayout],
    histories: Mapping[str, OutputHistory],
    page: CrawledPage,
    is_alert: bool,
    is_sampled: bool,
) -> Suspicion | None:
    """The cheap check before the callback. A page with just the usual class names passes, unless it is sampled."""
    first = None
    for old in layouts:
        found = _of_reads(old, page, is_alert or is_sampled) if old.reads else _of_names(old, histories, page, is_alert)
        if found is None:
            return None
        # Where the callback has worked and all of its items can be filled in, a small difference can wait for them.
        can_wait = old.reads and not found.broken and not is_alert
        if can_wait and all(_can_fill_in(histories.get(name)) for name in old.filled):
            return None
        first = first or found
    return first


def _can_fill_in(history: OutputHistory | None) -> bool:
    return history is not None and history.worked > 0 and not any(old.wrapper.unexplained for old in history.taught)


def _of_reads(old: OldLayout, page: CrawledPage, is_alert: bool) -> Suspicion | None:
    unmet = page.classes - old.classes
    if not is_alert and not unmet and old.usual_names & old.classes <= page.classes:
        return None
    replay = Replay(old, page.root, _PROBED_SCOPES)
    harmless = (Status.SAME,) if unmet else (Status.SAME, Status.ABSENT)
    of_data = {source.read for source in old.data.sources} if old.data else ()
    keys = (key for key, read in replay.reads.items() if read.xpath not in of_data)
    changed = {key: status for key in keys if (status := replay.status(key)) not in harmless}
    if not unmet:
        changed = {key: status for key, status in changed.items() if not replay[key].is_only_short}
    broken = tuple(key for key, status in changed.items() if status in (Status.LOST, Status.FEWER))
    return Suspicion(old, tuple(changed.items()), broken, new_names=unmet) if changed else None


def _of_names(
    old: OldLayout, histories: Mapping[str, OutputHistory], page: CrawledPage, is_alert: bool
) -> Suspicion | None:
    """Without reads, the names that matter are those that the code spells out, or else those that every page had."""
    gone, unmet = old.usual_names - page.names, page.names - old.names
    is_restyled = len(gone) >= max(RESTYLED * len(old.usual_names), RUN)
    has_failed = is_alert and not any(histories[name].worked for name in old.outputs if name in histories)
    if unmet and (is_restyled or not gone.isdisjoint(page.code.classes) or (gone and has_failed)):
        return Suspicion(old, (gone, has_failed), has_failed=has_failed)
    wrappers = (taught.wrapper for name in old.outputs if name in histories for taught in histories[name].taught[:1])
    is_misheaded = any(wrapper.headings is not None and page.extraction(wrapper).misheaded for wrapper in wrappers)
    return Suspicion(old, "columns") if is_misheaded else None


def gaps(old: OldLayout, page: CrawledPage, name: str) -> dict[str, float]:
    """For each key that healthy items of an output always had, the share of a page's items without it."""
    items = page.outputs.get(name, ())
    counts = {key: sum(is_blank(item.get(key)) for item in items) for key in old.filled.get(name, ())}
    return {key: count / len(items) for key, count in counts.items() if count}


def lost_keys(old: OldLayout, page: CrawledPage, name: str) -> list[str]:
    """The `gaps` of all the items."""
    items = page.outputs.get(name, ())
    return [key for key in old.filled.get(name, ()) if items and all(is_blank(item.get(key)) for item in items)]


def is_whole(old: OldLayout, page: CrawledPage) -> bool:
    return not page.raised and all(name in page.outputs and not gaps(old, page, name) for name in old.outputs)


def _lasting_outputs(page: CrawledPage) -> list[str]:
    """Those that the last page of a list has too. In JSON, nothing shows which request leads to the next."""
    items = [] if page.is_markup else [name for name in page.outputs if output_kind(name) == "item"]
    return sorted(items or (name for name in page.outputs if not is_next_page(name)))


def adds_nothing(state: State, page: CrawledPage) -> bool:
    """Whether a healthy page is just like the many that its layout has been seen on."""
    return any(
        old.pages >= MOST_SAMPLES
        and old.samples
        and old.code == page.code.fingerprint
        and old.outputs == _lasting_outputs(page)
        and page.url_pattern in old.url_patterns
        and {read.key for read in old.reads} == set(page.reads or ())
        and page.marks <= old.marks
        and old.usual_names <= page.names <= old.names
        and is_whole(old, page)
        for old in state.layouts
    )


def shown_in_items(page: CrawledPage) -> frozenset[int]:
    """Digests of the fields that a page's first items have; for a flag, of each of its values."""
    pairs = {
        (key, value if isinstance(value, bool) else None)
        for items in page.outputs.values()
        for item in items[:_JUDGED_ITEMS]
        for key, value in item.items()
        if key in page.code.names and not is_blank(value)
    }
    return frozenset(digest(f"{key} {flag}") for key, flag in pairs)


def layout_that_lacks(state: State, page: CrawledPage) -> OldLayout | None:
    """The layout of a healthy page, if that has a value which none of the stored pages shows."""
    own = [old for old in state.layouts if old.code == page.code.fingerprint and old.samples]
    if not own or shown_in_items(page) <= frozenset[int]().union(*(old.shown for old in own)):
        return None
    like = OldLayout(page.code.fingerprint, _lasting_outputs(page), 1, page.classes, [], is_markup=page.is_markup)
    layout = _layout_like(state, like)
    return layout if layout and len(layout.samples) < MOST_SAMPLES + _redundant(layout.samples) else None


def healthy_page(
    state: State, page: CrawledPage, policy: Policy, is_early: bool = False
) -> tuple[Callable[[State, list[SampleRef]], None], OldLayout, list[Sample]]:
    """The update that adds a page with its reads to its layout; that layout; and the page, if it is worth keeping.

    One that `is_early` in its crawl always is, so that some known pages have the records of the last crawl.
    """
    assert page.reads is not None
    outputs = _lasting_outputs(page)
    filled = {
        name: [key for key in items[0] if isinstance(key, str) and not any(is_blank(item.get(key)) for item in items)]
        for name, items in page.outputs.items()
    }
    own = OldLayout(page.code.fingerprint, outputs, 1, page.classes, [], names=page.names, usual_names=page.names)
    earlier = _layout_like(state, own)
    own = replace(
        own,
        reads=observe(earlier, page.reads.values(), page.root),
        key=earlier.key if earlier else f"{own.code}{hash((tuple(outputs), page.classes)) & 0xFFFFFFFF:08x}",
        url_patterns=[page.url_pattern],
        filled=filled,
        items=max(map(len, page.outputs.values())),
        marks=page.marks,
        captions=page.captions,
        keys=page.keys,
        usual_keys=page.keys,
        is_markup=page.is_markup,
        strings=strings_of(page.code),
    )
    own = replace(own, data=profile_of(page, own.reads, earlier, policy))
    if page.is_markup:
        own = replace(own, devices=devices_met(own, page, Replay(own, page.root)))
    elif not own.data:
        return partial(add_page, own, frozenset()), own, []
    shows = shown_in_items(page) | {read.key for read in own.reads if read.usual.results}
    if own.data:
        shows |= {path_digest(need.path) for need in own.data.leaves if need.filled}
    is_usual = earlier and earlier.pages >= MOST_SAMPLES and shows <= earlier.shown and page.classes <= earlier.classes
    if is_usual and not is_early:
        return partial(add_page, own, shows), own, []
    names = sorted(page.outputs, key=lambda name: (output_kind(name), is_next_page(name)))
    sample = page.sample([])
    sample.labels.outputs = {name: len(page.outputs[name]) for name in names}
    sample.labels.request = page.request()
    sample.labels.items = [pack_item(item) for item in page.outputs[names[0]][:_MOST_ITEMS]] if page.is_markup else []
    is_refresh = bool(state.crawls) and sample.labels.request.get("method") == "GET"
    return partial(add_page, own, shows, is_refresh=is_refresh), own, [sample]


def _layout_like(state: State, page: OldLayout) -> OldLayout | None:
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
    page: OldLayout, shows: frozenset[int], state: State, refs: list[SampleRef], is_refresh: bool = False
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


def _with_what_was_optional(state: State, page: OldLayout) -> OldLayout:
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


class Restoring:
    """What restoring the pages of one layout needs. The old pages are read when they are first asked for."""

    def __init__(self, plan: Plan, old_pages: Callable[[], Sequence[Sample]], layout: OldLayout) -> None:
        self.plan, self._old_pages, self._data = plan, old_pages, layout.data
        self.pages = layout.pages  # that it had been seen on

    @cached_property
    def markup_reader(self) -> MarkupReader | None:
        return MarkupReader.of(self._data, self._old_pages()) if self._data else None

    @cached_property
    def outline(self) -> Outline | None:
        samples = self._old_pages()
        return Outline(sample.page.root for sample in samples) if samples else None


def plan_for(
    old: OldLayout,
    samples: Sequence[Sample],
    histories: Mapping[str, OutputHistory],
    names: frozenset[str],
    policy: Policy,
) -> tuple[Plan, list[StateUpdate]]:
    """A plan, and the updates that store it with its wrappers. It may run in a thread."""
    samples = list(map(masked_sample, samples))  # so that neither holds a secret
    outputs = {name for sample in samples for name in sample.labels.outputs if name in histories}
    wrappers = {
        name: max((own.wrapper for own in taught), key=lambda wrapper: resemblance(wrapper.classes, old.classes))
        for name in outputs
        if (taught := histories[name].taught)
    }
    planned, updates = make_plan(old.reads, samples, wrappers, names) if old.reads else None, []
    for output, own in planned.wrappers.items() if planned else ():
        wrapper = own.wrapper if policy.learns_late else with_classifier(own.wrapper, own.samples)
        check_wrapper(wrapper)
        name = blob_name(blob := encode(wrapper), "json")
        fields = [model.name for model in wrapper.present]
        draft = Version(0, output, "spider", "active", name, [], "", fields, 1.0, code=old.code, sources=own.sources)
        add = partial(_add_wrapper, draft, wrapper)
        updates.append(StateUpdate(add, own.samples, {name: blob}, {name: wrapper}))
    plan = replace(planned.plan if planned else Plan(), columns=_columns(old.data, samples, policy) if old.data else [])
    name = blob_name(blob := encode(plan), "json")
    change = partial(transitions.change_layout, old.key, plan=name, plan_pages=len(samples), is_planned=True)
    return plan, [*updates, StateUpdate(change, [], {name: blob})]


def _columns(profile: DataProfile, samples: Sequence[Sample], policy: Policy) -> list[Column]:
    return needs.columns_around(profile, [(sample.data, sample.page.root) for sample in samples], policy.most_depth)


def _add_wrapper(draft: Version, wrapper: Wrapper, state: State, refs: list[SampleRef]) -> None:
    earlier = [old for old in state.active(draft.output) if not old.is_repair]
    pages = {ref.page for ref in refs}
    replaces = {old.wrapper for old in earlier if not old.samples or any(ref.page in pages for ref in old.samples)}
    transitions.promote(state, replace(draft, samples=refs), {old.wrapper for old in earlier}, replaces)
    state.output(draft.output).blank = {field.name: [] if field.many else "none:" for field in wrapper.schema}
