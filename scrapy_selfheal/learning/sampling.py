"""Chooses the pages of a working spider that are learned from, and passes each on to what it can teach."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ..checks.watches import raises
from ..model.code import SpiderCode
from ..model.finding import Finding, Verdict
from ..model.history import StoredWrapper, filled_keys, is_due
from ..model.knowledge import Knowledge
from ..model.known import new_names
from ..model.restoration import Treatment
from ..model.visit import Visit
from ..outputs import output_kind
from ..page.text import spread
from ..policy import SEEN_PAGES
from ..store import transitions
from ..store.page_types import StateUpdate
from ..values.addresses import shape_of, with_shapes
from ..wrapper.repair import wrapper_in
from ..wrapper.samples import MOST_SAMPLES, Sample
from .bare_pages import BarePages
from .layouts import adds_nothing, healthy_page, layout_that_lacks
from .outputs import note_choices, note_how_to_make, note_url_pattern
from .sample_queue import SampleQueue
from .trust import may_learn

_FIRST_PAGES, _FIRST_PAGES_WHILE_YOUNG = 3, 12  # of a crawl, which are all sampled
_THINNING = 16  # how fast the gaps between sampled pages grow, once there is little left to learn
_GROWING_CRAWLS = 3  # a wrapper that still has few pages after these is of a site that has no more to show
_MANY_ITEMS = 2000  # on a few pages, which then show as much as many would
_MOST_LINKS, _FEW_LINKS = 100, 3  # of one output, whose addresses are learned; on a page that is only counted


class Sampler:
    def __init__(self, known: Knowledge, samples: SampleQueue, has_met_trouble: Callable[[str], bool]) -> None:
        """`has_met_trouble` says whether an output has had an incident in this crawl."""
        self._known, self._samples, self._has_met_trouble = known, samples, has_met_trouble
        self._bare_pages = BarePages(known, samples)
        self._offered: set[int] = set()  # the identities of samples
        self._always_filled: dict[str, frozenset[str]] = {}  # by output: the keys that all its samples have
        self._is_first_crawl = not known.state.crawls
        self._pages_learned = 0  # whose reads were added to a layout
        self.has_met_new_code = False
        self.unstored: dict[str, list[Sample]] = {}  # by a layout's key: its pages, where none may be stored
        self.code = SpiderCode()  # that gave them

    # Before the callback

    def wants(self, number: int, code: SpiderCode) -> bool:
        """Whether the crawl's `number`th page of this type is sampled: its reads recorded, and given a closer look."""
        layouts = self._known.state.layouts
        if layouts and not any(layout.serves(code.fingerprint) for layout in layouts):
            return True  # only its reads tell what an edited spider still does
        if self._has_seen_enough(code) and not self._may_grow():
            return is_due(number, _FIRST_PAGES, growth=_THINNING)
        return is_due(number, _FIRST_PAGES_WHILE_YOUNG)

    def _has_seen_enough(self, code: SpiderCode) -> bool:
        layouts = [layout for layout in self._known.state.layouts if layout.code == code.fingerprint]
        pages = sum(layout.pages for layout in layouts)
        return pages >= MOST_SAMPLES or (pages >= SEEN_PAGES and sum(layout.items for layout in layouts) >= _MANY_ITEMS)

    def _may_grow(self) -> bool:
        known = self._known
        is_early = len(known.state.crawls) < _GROWING_CRAWLS
        return is_early and any(known.history_of(name).is_young for name in known.learned)

    # After it

    def take(self, visit: Visit) -> None:
        """Learn what a page with a final verdict has to teach."""
        page, known = visit.page, self._known
        if visit.run.raised and page.code.fingerprint not in known.known_code:
            self._take_exception(visit)
        for finding in visit.findings if page.is_markup else ():
            self._take_finding(visit, finding)
        if not self._is_unaided(visit):
            return
        self._note_addresses(visit, _MOST_LINKS)
        if visit.verdict == Verdict.HEALTHY and visit.run.outputs:
            self._add_to_layout_if_telling(visit)
        self._bare_pages.note(visit)

    def take_usual(self, visit: Visit) -> None:
        """Learn the little that a page which is only counted has to teach: its links, and that the spider works."""
        self._bare_pages.confirm()
        self._note_addresses(visit, _FEW_LINKS)

    def finish(self) -> None:
        """At the end of a crawl."""
        self._bare_pages.finish()
        self._samples.flush()

    def _take_exception(self, visit: Visit) -> None:
        """What a spider raises from the start is no change. On a page that we have edited, it may be our doing."""
        code, known = visit.page.code, self._known
        if known.state.layouts:
            known.accept([raises(code)], may_wait=True)
        if not visit.is_restored and not visit.has_incident:
            known.accept([raises(code, visit.run.raised_at)], may_wait=True)

    def _take_finding(self, visit: Visit, finding: Finding) -> None:
        if visit.is_restored:  # the spider's output says nothing of the real page
            self._samples.note_traces(finding)
        elif finding.lesson.superseded:
            self._known.add([StateUpdate(partial(transitions.retire, finding.subject))])
        elif finding.is_spiders_own and finding.verdict == Verdict.HEALTHY:
            if finding.subject.is_direct:
                self._take_healthy(visit, finding)
        elif finding.edits and not finding.incident:
            self._take_extracted(visit, finding)
        else:
            self._samples.note_traces(finding)

    def _is_unaided(self, visit: Visit) -> bool:
        """Whether the callback has dealt with a page by itself, and rightly."""
        if visit.run.raised or visit.is_restored:
            return False
        if visit.was(Treatment.LEFT) and not self._is_provided_for(visit):
            return False
        return all(finding.is_spiders_own for finding in visit.findings)

    def _is_provided_for(self, visit: Visit) -> bool:
        """Whether a page that was left shows a state that the spider knows, and not the start of a change."""
        assert visit.restoration is not None
        unknown = new_names([visit.restoration.layout], visit.page)
        return self._is_first_crawl or not unknown or not unknown.isdisjoint(visit.page.code.classes)

    def _may_learn(self, visit: Visit, name: str) -> bool:
        return may_learn(visit, name, self._known) and not self._has_met_trouble(name)

    def _note_addresses(self, visit: Visit, most: int) -> None:
        """Learn the shapes of the addresses that a callback asks for. The first pages may all be of one category."""
        for name, requests in visit.run.outputs.items():
            if output_kind(name) == "request":
                usual = self._known.state.addresses.get(name, [])
                seen = [shape_of(request["url"], visit.page.url) for request in spread(requests, most)]
                shapes = with_shapes(usual, seen)
                if shapes != usual:
                    self._known.update(partial(transitions.add_addresses, name, shapes), may_wait=True)

    # Samples for wrappers

    def _take_healthy(self, visit: Visit, finding: Finding) -> None:
        name = finding.output
        note_choices(finding, self._known)
        if name not in visit.run.outputs:
            return
        self._bare_pages.confirm()
        note_url_pattern(name, visit.page, self._known)
        has_news = finding.lesson.teaches or self._could_link_reads(visit, name)
        if has_news and self._wants_sample(visit, name) and self._may_learn(visit, name):
            self._add_taught(visit, name)

    def _could_link_reads(self, visit: Visit, name: str) -> bool:
        """Whether a page has reads, and its output's wrapper does not know yet which of them give its fields."""
        taught = self._known.history_of(name).taught
        return bool(visit.run.reads and taught) and not taught[0].version.sources

    def _wants_sample(self, visit: Visit, name: str) -> bool:
        if self._samples.wants_taught(name, visit.page.code.fingerprint):
            return True
        # However many samples wait, a field is not "always there" once a page has done without it.
        return not self._always_filled.get(name, frozenset()) <= filled_keys(visit.run.outputs[name])

    def _add_taught(self, visit: Visit, name: str) -> None:
        items, code = visit.run.outputs[name], visit.page.code.fingerprint
        filled = filled_keys(items)
        self._always_filled[name] = self._always_filled.get(name, filled) & filled
        output = self._known.state.outputs.get(name)
        self.has_met_new_code |= output is not None and output.code != code
        note_how_to_make(name, visit, self._known)
        sample = visit.page.sample(items)
        if not self._is_known(sample) or self._lacks_a_wrapper(visit, name):
            self._offered.add(sample.identity)
            self._samples.add_taught(name, sample, code)

    def _is_known(self, sample: Sample) -> bool:
        state = self._known.state
        lists = (*(version.samples for version in state.active()), *(kept.samples for kept in state.unlearned))
        stored = (ref.identity for refs in lists for ref in refs)
        return sample.identity in self._offered or sample.identity in stored

    def _lacks_a_wrapper(self, visit: Visit, name: str) -> bool:
        """Values that are known can still show a new layout or a new spider."""
        waiting = {(kept.output, kept.code) for kept in self._known.state.unlearned}
        if self._samples.has_begun(name) or (name, visit.page.code.fingerprint) in waiting:
            return False
        return not any(_was_taught_on_the_like(stored, visit) for stored in self._known.history_of(name).taught)

    def _take_extracted(self, visit: Visit, finding: Finding) -> None:
        """A wrapper from a few examples grows on the pages that it knows to the letter, as one from a spider does."""
        version = finding.version
        if version is None or version.learned_from != "examples" or finding.output in visit.run.outputs:
            return
        if not self._can_grow_on(visit, finding.output, version.blob):
            return
        sample = visit.page.sample([edit.values for edit in finding.item_edits])
        if not self._is_known(sample) and all(sample.labels.url != ref.url for ref in version.samples):
            self._offered.add(sample.identity)
            self._samples.add_example(finding.output, sample, version.code)

    def _can_grow_on(self, visit: Visit, name: str, blob: str) -> bool:
        content = self._known.contents.get(blob)
        wrapper = wrapper_in(content) if content else None
        if wrapper is None or not self._samples.wants_example(name, wrapper.pages):
            return False
        return visit.page.has_layout(wrapper) and visit.page.is_within(self._known.policy)

    # Reads and known pages for layouts

    @property
    def _is_early(self) -> bool:
        return self._pages_learned < _FIRST_PAGES

    def _add_to_layout_if_telling(self, visit: Visit) -> None:
        """Known pages are the first of each crawl, and those that show a value which no other does."""
        state = self._known.state
        if lacking := layout_that_lacks(state, visit):
            reads = visit.run.reads or {read.key: read for read in lacking.reads}
            self._add_to_layout(replace(visit, run=replace(visit.run, reads=reads)))
        elif visit.run.reads is not None and (self._is_early or visit.restoration or not adds_nothing(state, visit)):
            self._add_to_layout(visit)

    def _add_to_layout(self, visit: Visit) -> None:
        known = self._known
        if not all(self._may_learn(visit, name) for name in visit.run.outputs):
            return
        apply, layout, samples = healthy_page(known.state, visit, known.policy, self._is_early)
        self._pages_learned += 1
        self.has_met_new_code |= bool(layout.data and known.known_code) and layout.code not in known.known_code
        known.update(apply, samples, may_wait=True)
        if not known.policy.most_stored_pages and samples:
            self.unstored[layout.key] = [*self.unstored.get(layout.key, ()), *samples][:MOST_SAMPLES]
            self.code = visit.page.code


def _was_taught_on_the_like(stored: StoredWrapper, visit: Visit) -> bool:
    """Whether a wrapper is of a page's layout and spider, and is linked to the spider's reads if that has any."""
    version = stored.version
    if version.code != visit.page.code.fingerprint or (visit.run.reads and not version.sources):
        return False
    return visit.page.has_layout(stored.wrapper)
