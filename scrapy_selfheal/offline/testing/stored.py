"""The test cases that a store has for a page type, and the outputs that a person puts in their place."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import msgspec

from ...outputs import DICTS
from ...store.base import blob_name
from ...store.codec import encode
from ...store.masking import masked_sample
from ...store.page_types import PageTypeStore, StateUpdate
from ...store.state import Incident, KeptSamples, Layout, SampleRef, State, Version
from ...values.packing import pack_item
from ...wrapper.samples import Sample, SampleLabels
from ..job import TrialPage
from ..samples import files_with_reads, records_in, trial_page
from .case import KINDS, AnswerKey, Case, Output, Record, Source, Suite

_LOST_RECORDS = ("count", "requests", "empty")  # what an audit objects to when a crawl lacks some


def suite_of(store: PageTypeStore, state: State, others: Iterable[State] = ()) -> Suite:
    """A page type's test cases: the pages of every layout in use, with their requests and expected outputs.

    Changed pages come first, and secrets are masked. The states of the `others` in the store tell whether the suite
    is outdated. It runs no spider. Raises a `StoreError`.
    """
    stored = _StoredCases(store, state)
    return Suite(
        state.spider,
        state.name,
        stored.cases(),
        stored.key,
        spider_files=files_with_reads(state.layouts),
        is_outdated=is_outdated(state, others),
    )


def is_outdated(state: State, others: Iterable[State]) -> bool:
    """Whether another version of the spider has crawled since, without meeting this page type."""
    of_other_versions = (other for other in others if other.spider == state.spider and other.code != state.code)
    return any(other.last_crawl_start >= state.last_crawl_start for other in of_other_versions)


class _StoredCases:
    def __init__(self, store: PageTypeStore, state: State) -> None:
        self._store, self._state = store, state
        self._dead_ends: dict[str, bool] = {}  # by callback

    def cases(self) -> list[Case]:
        """An address that is stored twice counts with its newer page."""
        cases: dict[str, Case] = {}
        for ref in (*self._changed_pages, *reversed(self._working_pages())):
            case = self._case(ref)
            cases.setdefault(f"{case.page.url} {_how_asked_for(case.page)}", case)
        return sorted(cases.values(), key=lambda case: not case.has_changed)

    # Which pages

    @cached_property
    def _changed_pages(self) -> list[SampleRef]:
        """With the working pages that came after them. A store with none may have those of incidents or repairs."""
        state = self._state
        if state.change:
            return state.change.pages if state.is_troubled else []
        breaks = [part for part in state.incidents if part.kind in ("change", "failure") and part.status != "closed"]
        return [ref for part in breaks for ref in _pages_of(part, state)]

    @cached_property
    def _layouts(self) -> list[Layout]:
        """Those of the spider's last version. One that has only been healed has none, and goes by its forerunners'."""
        state = self._state
        recorded = [layout for layout in state.layouts if layout.code == state.code]
        return recorded or [layout for layout in state.layouts if layout.serves(state.code)] or state.layouts

    def _known_pages(self, layouts: Iterable[Layout]) -> list[SampleRef]:
        """The oldest come first."""
        refs = sorted((ref for layout in layouts for ref in layout.samples), key=lambda ref: ref.time)
        return refs or self._taught_pages

    @cached_property
    def _taught_pages(self) -> list[SampleRef]:
        """Those that wrappers are learned from. They have one kind of item, and are stored without a request."""
        state = self._state
        taught = (version for version in state.active() if version.learned_from == "spider")
        holders: list[Version | KeptSamples] = [*taught, *state.unlearned]
        of_items = (holder for holder in holders if holder.output.startswith("item:"))
        return [ref for holder in of_items if holder.code == state.code or not state.code for ref in holder.samples]

    def _working_pages(self) -> list[SampleRef]:
        """During a change, a page counts only if it has worked since, as the site may have left its layout."""
        state = self._state
        if not self._changed_pages:
            return self._known_pages(self._met_layouts() or self._layouts)
        if state.change:
            return [ref for ref in self._known_pages(self._layouts) if ref.time >= state.change.since]
        has_worked = any(crawl.pages.get("healthy") for crawl in state.crawls[-1:])
        return self._known_pages(self._layouts) if has_worked else []

    def _met_layouts(self) -> list[Layout]:
        return [layout for layout in self._layouts if layout.key in self._state.met_layouts and layout.samples]

    # What is expected of them

    @cached_property
    def key(self) -> AnswerKey:
        state = self._state
        if not self._changed_pages:
            return AnswerKey()
        known = self._known_pages(self._layouts)
        earlier = [ref for ref in known if not state.change or ref.time < state.change.since]
        newest = {ref.url: ref for ref in (*self._taught_pages, *earlier)}
        pages = {url: output_in(self._store.sample(ref).labels) for url, ref in newest.items()}
        return AnswerKey({url: output for url, output in pages.items() if output}, dict(self._stability()))

    def _stability(self) -> Iterator[tuple[str, float]]:
        for baseline in self._state.baselines.values():
            for fields in baseline.stability.values():
                yield from ((name, round(same / of, 2)) for name, (same, of) in fields.items() if of)

    def _case(self, ref: SampleRef) -> Case:
        sample = self._store.sample(ref)
        labels, page = sample.labels, self._page(sample)
        if ref.accepted:
            accepted = self._store.sample(msgspec.structs.replace(ref, labels=ref.accepted)).labels
            return Case(page, output_in(accepted), "accepted", name=ref.labels)
        source = self._source(ref, labels)
        if source == "known":
            return Case(page, self.key.pages.get(page.url, Output()), source, name=ref.labels)
        case = Case(page, output_in(labels), source, may_give_fewer=labels.is_abridged, name=ref.labels)
        if source == "own":
            return replace(case, may_give_more=not _has_all_records(labels))
        return self._with_doubts(case, labels)

    def _source(self, ref: SampleRef, labels: SampleLabels) -> Source:
        is_incidents_page = not self._state.change and ref in self._changed_pages
        if labels.healing == "failed" or is_incidents_page:
            return "known"
        if labels.healing == "healed" and self._was_given_before(output_in(labels)):
            return "confirmed"
        return labels.healing or "own"

    def _was_given_before(self, output: Output) -> bool:
        known = self.key.pages.values()
        return all(any(record in page.of(kind) for page in known) for kind in KINDS for record in output.of(kind))

    def _with_doubts(self, case: Case, labels: SampleLabels) -> Case:
        """Healed output is an answer only as far as neither its page nor the audit of its crawl speaks against it."""
        objections = self._state.audit.findings if self._state.audit else []
        doubted = {*labels.doubted, *(objection.field for objection in objections if objection.field)}
        has_lost_records = labels.lacks_records or any(objection.trouble in _LOST_RECORDS for objection in objections)
        callbacks = {request["callback"] for request in case.expected.requests}
        return replace(
            case,
            doubted=frozenset(doubted),
            may_give_more=has_lost_records or not _has_all_records(labels),
            dead_ends=frozenset(filter(self._is_dead_end, callbacks)),
        )

    def _is_dead_end(self, callback: str) -> bool:
        """Whether its addresses have moved: they gave the last crawl no page, or the same page again and again."""
        if callback not in self._dead_ends:
            target = PageTypeStore(self._store.store, self._state.spider, callback, self._state.site).state()
            self._dead_ends[callback] = target is not None and _has_lost_its_addresses(target)
        return self._dead_ends[callback]

    def _page(self, sample: Sample) -> TrialPage:
        return trial_page(sample, sample.labels.request or self._request_like(sample), self._state.last_crawl_start)

    def _request_like(self, sample: Sample) -> Mapping[str, Any]:
        """For a page that was stored without its request: that of a known page, or what its items have kept of it."""
        known = [ref for layout in self._layouts for ref in layout.samples]
        for ref in sorted(known, key=lambda ref: ref.url != sample.labels.url)[:1]:
            if request := self._store.sample(ref).labels.request:
                return request
        values: dict[str, Record] = {"cb_kwargs": {}, "meta": {}}
        for name, packed in sample.labels.context.items():
            _put(values, name.split("."), packed)
        return {"callback": self._state.callback, "values": {part: values[part] for part in ("cb_kwargs", "meta")}}


def _pages_of(incident: Incident, state: State) -> list[SampleRef]:
    """In format 1, an incident gives up its page once it has a repair."""
    if incident.sample:
        return [incident.sample]
    repair = state.version(incident.repair)
    return repair.samples if repair else []


def _has_lost_its_addresses(state: State) -> bool:
    if state.audit and any(objection.trouble == "requests" for objection in state.audit.findings):
        return True
    return any(proof.repeating for proof in state.proofs)


def _put(values: Record, path: Sequence[str], value: Any) -> None:
    for step in path[:-1]:
        values = values.setdefault(step, {})
    values[path[-1]] = value


def _how_asked_for(page: TrialPage) -> object:
    """What tells apart the pages of one address: nothing for a GET, and the page itself for a form's answers."""
    return "" if page.request.get("method", "GET") == "GET" else hash(page.html)


def output_in(labels: SampleLabels) -> Output:
    """The items and requests that a stored page gave."""
    return Output.unpacked(records_in(labels))


def _has_all_records(labels: SampleLabels) -> bool:
    records = records_in(labels)
    counts = labels.outputs.items()
    return bool(counts or labels.healing) and all(len(records.get(name, ())) >= count for name, count in counts)


def accept(store: PageTypeStore, outputs: Mapping[str, Output]) -> None:
    """Expect these outputs from now on, by the names of their cases, until a crawl stores those pages anew."""
    blobs = {name: encode(_labels_with(output)) for name, output in outputs.items()}
    names = {name: blob_name(blob, "json") for name, blob in blobs.items()}
    store.commit([StateUpdate(partial(_set_accepted, names), blobs={names[name]: blobs[name] for name in names})])


def without_secrets(output: Output, page: TrialPage, secrets: Collection[str]) -> Output:
    """An output, masked as the store masks that of a crawl."""
    sample = Sample(page.html, _labels_with(output))
    sample.secrets = frozenset(secrets)
    return output_in(masked_sample(sample).labels)


def _labels_with(output: Output) -> SampleLabels:
    given = {DICTS: list(map(pack_item, output.items))}
    for request in output.requests:
        given.setdefault(f"request:{request['callback']}", []).append(pack_item(request))
    return SampleLabels("", given=given)


def _set_accepted(names: Mapping[str, str], state: State, _: list[SampleRef]) -> None:
    def accepted(ref: SampleRef) -> SampleRef:
        return msgspec.structs.replace(ref, accepted=names.get(ref.labels, ref.accepted))

    holders: list[Layout | Version | KeptSamples] = [*state.layouts, *state.versions, *state.unlearned]
    lists = [holder.samples for holder in holders]
    for refs in (*lists, state.change.pages if state.change else []):
        refs[:] = map(accepted, refs)
    for incident in state.incidents:
        incident.sample = incident.sample and accepted(incident.sample)
