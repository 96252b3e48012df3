"""What the pages of a working spider teach: samples, reads, how to make each output, and where it is rightly absent."""

from __future__ import annotations

import dataclasses
from collections import Counter, deque
from collections.abc import Callable
from functools import partial
from typing import Any

from ..changes import ChangeKey
from ..checks.lost_data import holds_records, passes_over
from ..checks.watches import raises
from ..deciding.no_data import is_thin, obstacle
from ..model.code import SpiderCode
from ..model.finding import Finding, Verdict
from ..model.history import filled_keys, is_due
from ..model.knowledge import Knowledge
from ..model.known import new_names
from ..model.restoration import Treatment
from ..model.visit import Visit
from ..outputs import output_kind
from ..page.text import spread
from ..policy import RUN
from ..store import transitions
from ..store.page_types import StateUpdate
from ..store.state import MOST_OUTPUTS, SampleRef, State
from ..values.addresses import shape_of, with_shapes
from ..values.packing import blank_form
from ..wrapper.repair import wrapper_in
from ..wrapper.samples import MOST_SAMPLES, Sample
from .layouts import adds_nothing, healthy_page, layout_that_lacks
from .sample_queue import SampleQueue

_FIRST_PAGES, _FIRST_PAGES_WHILE_YOUNG = RUN, 12  # of a crawl, which are all sampled
_MOST_PATTERNS, _MOST_BARE_KINDS, _MOST_BARE_SKELETONS = 50, 20, 6
_MANY_ITEMS = 2000  # on a few pages, which then show as much as many would
_MOST_BARE_PAGES = 8
_MOST_LINKS = 100  # of one output on one page, whose addresses are learned
_LARGEST_SKELETON = 1000


class Sampler:
    def __init__(self, known: Knowledge, samples: SampleQueue, has_met_trouble: Callable[[str], bool]) -> None:
        """`has_met_trouble` says whether an output has had an incident in this crawl."""
        self._known, self._samples, self._has_met_trouble = known, samples, has_met_trouble
        self._offered: set[int] = set()  # the identities of samples
        self._bare: deque[Visit] = deque(maxlen=_MOST_BARE_PAGES)  # until the spider is seen to work
        self._bare_kinds: Counter[str] = Counter()
        self._passed_over: set[ChangeKey] = set()  # kinds of JSON that the first crawl had no use for
        self._items_taught: Counter[str] = Counter()  # by output
        self._always_filled: dict[str, frozenset[str]] = {}  # by output: the keys that all its samples have
        self._is_first_crawl = not known.state.crawls
        self._pages_learned = 0  # whose reads were
        self.has_met_new_code = False
        self.unstored: dict[str, list[Sample]] = {}  # by a layout's key: its pages, where none may be stored
        self.code = SpiderCode()  # that gave them

    def wants(self, number: int, code: SpiderCode) -> bool:
        """Whether the crawl's `number`th page of this type is sampled: its reads recorded, and given a closer look."""
        known = self._known
        own = [profile for profile in known.state.layouts if profile.code == code.fingerprint]
        seen = sum(profile.pages for profile in own)
        if known.state.layouts and not seen and not any(code.fingerprint in old.heirs for old in known.state.layouts):
            return True  # only its reads tell what an edited spider still does
        is_known = seen >= MOST_SAMPLES or (seen >= RUN and sum(profile.items for profile in own) >= _MANY_ITEMS)
        # A wrapper that still has few pages after some crawls is of a site that has no more to show.
        may_grow = len(known.state.crawls) < RUN and any(known.history_of(name).is_young for name in known.learned)
        if not is_known or may_grow:
            return is_due(number, _FIRST_PAGES_WHILE_YOUNG)
        return is_due(number, _FIRST_PAGES, growth=16)

    def take(self, visit: Visit) -> None:
        """Learn what a page with a final verdict has to teach."""
        page, known = visit.page, self._known
        if visit.run.raised and page.code.fingerprint not in known.known_code and known.state.layouts:
            known.accept([raises(page.code)], may_wait=True)
        for finding in visit.findings if page.is_markup else ():
            self._take_finding(visit, finding)
        if not self._is_unaided(visit):
            return
        self.note_addresses(visit)
        if visit.verdict == Verdict.HEALTHY and visit.run.outputs:
            self._keep_if_telling(visit)
        if page.is_markup:
            self._note_if_bare(visit)
        else:
            self._note_if_unused(visit)

    def _take_finding(self, visit: Visit, finding: Finding) -> None:
        if visit.is_restored:  # the spider's output says nothing of the real page
            self._samples.note_traces(finding)
        elif finding.lesson.superseded:
            self._known.add([StateUpdate(partial(transitions.retire, finding.subject))])
        elif finding.is_spiders_own and finding.verdict == Verdict.HEALTHY:
            if finding.subject.is_direct:
                self._note_choices(finding)
                self._worked(visit, finding)
        elif finding.edits and not finding.incident:
            self._extracted(visit, finding)
        else:
            self._samples.note_traces(finding)

    def _is_unaided(self, visit: Visit) -> bool:
        """Whether the callback has dealt with a page by itself, and rightly."""
        if visit.run.raised or visit.is_restored:
            return False
        if visit.was(Treatment.LEFT) and not self._is_provided_for(visit):
            return False
        return all(finding.is_spiders_own for finding in visit.findings)

    def _note_if_unused(self, visit: Visit) -> None:
        """JSON with records that gives nothing in a first crawl is of a kind that the spider has no use for."""
        page = visit.page
        if not self._is_first_crawl or visit.run.outputs or visit.verdict != Verdict.HEALTHY:
            return
        if page.is_json and page.is_within(self._known.policy) and holds_records(page):
            self._passed_over.add(passes_over(page))

    def _note_if_bare(self, visit: Visit) -> None:
        page, outputs = visit.page, visit.run.outputs
        if outputs and outputs.keys() >= set(self._known.outputs):
            return
        if visit.verdict == Verdict.HEALTHY or self._is_first_crawl:
            self._bare_kinds[page.url_kind] += 1
            if is_due(self._bare_kinds[page.url_kind]):
                self._bare.append(visit)

    def _is_provided_for(self, visit: Visit) -> bool:
        """Whether a page that was left shows a state that the spider knows, and not the start of a change."""
        assert visit.restoration is not None
        unknown = new_names([visit.restoration.layout], visit.page)
        return self._is_first_crawl or not unknown or not unknown.isdisjoint(visit.page.code.classes)

    def finish(self) -> None:
        """At the end of a crawl."""
        if self._known.state.layouts:
            self._known.accept(sorted(self._passed_over, key=str)[:_MOST_BARE_KINDS])
        self._samples.flush()

    def note_addresses(self, visit: Visit) -> None:
        """On every page, as the first few may all be of one category."""
        page = visit.page
        for name, requests in visit.run.outputs.items():
            if output_kind(name) == "request":
                usual = self._known.state.addresses.get(name, [])
                shapes = with_shapes(
                    usual, [shape_of(request["url"], page.url) for request in spread(requests, _MOST_LINKS)]
                )
                if shapes != usual:
                    self._known.update(partial(transitions.add_addresses, name, shapes), may_wait=True)

    def _note_choices(self, finding: Finding) -> None:
        """What the spider leaves out where it can read a page, we must not add where it cannot."""
        name, withheld, skipped = finding.output, finding.lesson.withheld, finding.lesson.skipped
        output = self._known.state.outputs.get(name)
        if output and ((skipped and not output.skips) or not set(output.withheld).issuperset(withheld)):

            def apply(state: State, _: list[SampleRef]) -> None:
                stored = state.output(name)
                stored.skips, stored.withheld = stored.skips or skipped, sorted({*stored.withheld, *withheld})

            self._known.update(apply)

    def _worked(self, visit: Visit, finding: Finding) -> None:
        page, known, name = visit.page, self._known, finding.output
        if name not in visit.run.outputs:
            return
        history, output = known.history_of(name), known.state.outputs.get(name)
        while self._bare:
            self._confirm_bare(self._bare.popleft())
        if output and page.url_pattern not in output.url_patterns and len(output.url_patterns) < _MOST_PATTERNS:
            known.update(partial(_note_pattern, name, page.url_pattern), may_wait=True)
        is_unlinked = visit.run.reads and any(not layout.version.sources for layout in history.taught[:1])
        if not (finding.lesson.teaches or is_unlinked):
            return
        # However many samples wait, a field is not "always there" once a page has done without it.
        filled = filled_keys(visit.run.outputs[name])
        has_enough = self._items_taught[name] >= _MANY_ITEMS and self._samples.has_had_a_batch(name)
        is_wanted = not has_enough and self._samples.wants_taught(name, page.code.fingerprint)
        if not is_wanted and self._always_filled.get(name, filled) <= filled:
            return
        if self._may_learn(visit, name) and not self._is_still_broken(visit, name):
            self._always_filled[name] = self._always_filled.get(name, filled) & filled
            self._describe(visit, name, visit.run.recipes(name))
            sample = page.sample(visit.run.outputs[name])
            if not self._is_known(sample) or self._is_news(visit, name):
                self._offered.add(sample.identity)
                self._items_taught[name] += len(visit.run.outputs[name])
                self._samples.add_taught(name, sample, page.code.fingerprint)

    def _extracted(self, visit: Visit, finding: Finding) -> None:
        """A wrapper from a few examples grows on the pages that it knows to the letter, as one from a spider does."""
        page = visit.page
        known, version = self._known, finding.version
        if version is None or version.learned_from != "examples" or finding.output in visit.run.outputs:
            return
        content = known.contents.get(version.blob)
        wrapper = content and wrapper_in(content)
        is_wanted = wrapper and self._samples.wants_example(finding.output, wrapper.pages)
        if wrapper and is_wanted and page.has_layout(wrapper) and page.is_within(known.policy):
            sample = page.sample([edit.values for edit in finding.item_edits])
            if not self._is_known(sample) and all(sample.labels.url != ref.url for ref in version.samples):
                self._offered.add(sample.identity)
                self._samples.add_example(finding.output, sample, version.code)

    def _keep_if_telling(self, visit: Visit) -> None:
        """Known pages are the first of each crawl, and those that show a value which no other does."""
        state = self._known.state
        if lacking := layout_that_lacks(state, visit):
            reads = visit.run.reads or {read.key: read for read in lacking.reads}
            visit = dataclasses.replace(visit, run=dataclasses.replace(visit.run, reads=reads))
        if visit.run.reads is None:
            return
        if self._pages_learned < RUN or lacking or visit.restoration or not adds_nothing(state, visit):
            self._learn_reads(visit)

    def _learn_reads(self, visit: Visit) -> None:
        page = visit.page
        assert visit.run.reads is not None
        if not all(
            self._may_learn(visit, name) and not self._is_still_broken(visit, name) for name in visit.run.outputs
        ):
            return
        known, is_early = self._known, self._pages_learned < RUN
        self._pages_learned += 1
        apply, layout, samples = healthy_page(known.state, visit, known.policy, is_early)
        self.has_met_new_code |= bool(layout.data and known.known_code) and layout.code not in known.known_code
        known.update(apply, samples, may_wait=True)
        if not known.policy.most_stored_pages and samples:
            self.unstored[layout.key] = [*self.unstored.get(layout.key, ()), *samples][:MOST_SAMPLES]
            self.code = page.code

    def _may_learn(self, visit: Visit, name: str) -> bool:
        page = visit.page
        known, items = self._known, visit.run.outputs[name]
        filled, history = filled_keys(items), known.history_of(name)
        most_keys = known.progress(name).most_keys
        if not filled or (name not in known.state.outputs and len(known.state.outputs) >= MOST_OUTPUTS):
            return False
        if not page.is_within(known.policy):
            return False
        if not page.is_markup or len(filled) >= max(len(items[0]), 3):
            return True
        if any(page.has_layout(old.wrapper) for old in history.taught[:1]):
            return True
        # On a page that stands in for the content, a spider often gets the heading and little else.
        is_sparse = len(filled) * 2 <= max(len(items[0]), most_keys) and len(filled) < most_keys
        shown = [key for key in filled if items[0].get(key) != page.url]
        is_sparse = is_sparse or (len(shown) <= 1 and len(items[0]) - len(filled) >= 2)
        return not obstacle(page.tree) and not (is_sparse and is_thin(page.tree))

    def _is_still_broken(self, visit: Visit, name: str) -> bool:
        """A broken spider looks sound on a page that happens to lack the fields that it has lost."""
        page = visit.page
        for layout in self._known.history_of(name).wrappers:
            lost = [model for model in layout.wrapper.fields if model.name in layout.version.healed]
            gives_none = lost and not any(model.field.given(item) for model in lost for item in visit.run.outputs[name])
            if gives_none and layout.version.code == page.code.fingerprint and page.extraction(layout.wrapper).fits:
                return True
        return self._has_met_trouble(name)

    def _is_known(self, sample: Sample) -> bool:
        state = self._known.state
        lists = (*(version.samples for version in state.active()), *(kept.samples for kept in state.unlearned))
        stored = (ref.identity for refs in lists for ref in refs)
        return sample.identity in self._offered or sample.identity in stored

    def _is_news(self, visit: Visit, name: str) -> bool:
        """Values that are known can still show a new layout, a new spider, or that a repair is no longer needed."""
        page = visit.page
        kept = {(own.output, own.code) for own in self._known.state.unlearned}
        if self._samples.has_begun(name) or (name, page.code.fingerprint) in kept:
            return False
        exact = [layout for layout in self._known.history_of(name).wrappers if page.has_layout(layout.wrapper)]
        taught = (layout.version for layout in exact if layout.from_spider)
        is_taught = any(old.code == page.code.fingerprint and (old.sources or not visit.run.reads) for old in taught)
        return not is_taught or any(layout.version.is_repair for layout in exact)

    def _describe(self, visit: Visit, name: str, recipe: dict[str, Any]) -> None:
        """Keep what it takes to make this output anew."""
        page = visit.page
        known, items, code = self._known, visit.run.outputs[name], page.code
        old, pattern = known.state.outputs.get(name), page.url_pattern
        blank = {key: blank_form(items, key) for key in items[0] if all(key in item for item in items)}
        # A key that the developer has dropped is remembered for as long as a wrapper could bring it back.
        wrapped = {field.path[0] for layout in known.history_of(name).wrappers for field in layout.wrapper.schema}
        earlier = {key for key in old.named if key in wrapped or key in code.names} if old else set()
        named = sorted(earlier | ({key for item in items for key in item} & code.names))
        self.has_met_new_code |= bool(old and old.code != code.fingerprint)
        if old and old.code == code.fingerprint:
            blank = {key: form for key, form in old.blank.items() if key in blank}
            if (old.blank, old.recipe, old.named) == (blank, recipe, named):
                return

        def apply(state: State, refs: list[SampleRef]) -> None:
            output = state.output(name)
            if output.code and output.code != code.fingerprint:
                output.skips, output.withheld = False, []
            output.recipe, output.blank, output.code, output.named = recipe, blank, code.fingerprint, named
            _note_pattern(name, pattern, state, refs)

        known.update(apply, may_wait=True)

    def _confirm_bare(self, visit: Visit) -> None:
        """A page may rightly lack an output. That is known once the spider is seen to work on a later page."""
        page = visit.page
        known = self._known
        lacking = [name for name in known.outputs if name not in visit.run.outputs]
        if not lacking or not page.is_within(known.policy) or obstacle(page.tree):
            return
        skeleton = page.skeleton if len(page.skeleton) < _LARGEST_SKELETON else frozenset()
        for name in lacking:
            if name not in known.learned:
                self._samples.add_bare(name, page.sample([]), page.code.fingerprint)
            output, layouts = known.state.outputs.get(name), known.history_of(name).wrappers
            usual = (
                output and page.url_kind in output.bare_kinds and (not skeleton or skeleton in output.bare_skeletons)
            )
            if not usual and not any(page.extraction(layout.wrapper).fits for layout in layouts):
                known.update(partial(_note_bare, name, page.url_kind, skeleton))


def _with_last(members: list[Any], last: object, most: int) -> list[Any]:
    return [*(member for member in members if member != last), last][-most:]


def _note_pattern(name: str, pattern: str, state: State, _: list[SampleRef]) -> None:
    output = state.output(name)
    output.url_patterns = sorted({*output.url_patterns, pattern})[:_MOST_PATTERNS]


def _note_bare(name: str, kind: str, skeleton: frozenset[int], state: State, _: list[SampleRef]) -> None:
    if name in state.outputs or len(state.outputs) < MOST_OUTPUTS:
        output = state.output(name)
        output.bare_kinds = _with_last(output.bare_kinds, kind, _MOST_BARE_KINDS)
        if skeleton:
            output.bare_skeletons = _with_last(output.bare_skeletons, skeleton, _MOST_BARE_SKELETONS)
