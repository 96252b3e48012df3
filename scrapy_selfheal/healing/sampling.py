"""What the pages of a working spider teach: samples, reads, how to make each output, and where it is rightly absent."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from ..page.text import spread
from ..policy import RUN
from ..store import transitions
from ..store.state import MOST_OUTPUTS, SampleRef, State, output_kind
from ..values.addresses import shape_of, with_shapes
from ..values.packing import blank_form
from ..wrapper.samples import MOST_SAMPLES, Sample
from .history import filled_keys, is_due
from .known import new_names
from .layouts import adds_nothing, healthy_page, layout_that_lacks
from .losses import raises
from .lost_data import holds_records, passes_over
from .no_data import is_thin, obstacle
from .page import CrawledPage, SpiderCode
from .result import OutputResult, PageResult, Verdict

if TYPE_CHECKING:
    from .tracker import Tracker

Recipes = Callable[[str], dict[str, Any]]  # from an output's name, how to make one

_FIRST_PAGES, _FIRST_PAGES_WHILE_YOUNG = RUN, 12  # of a crawl, which are all sampled
_MOST_PATTERNS, _MOST_BARE_KINDS, _MOST_BARE_SKELETONS = 50, 20, 6
_MANY_ITEMS = 2000  # on a few pages, which then show as much as many would
_MOST_BARE_PAGES = 8
_MOST_LINKS = 100  # of one output on one page, whose addresses are learned
_LARGEST_SKELETON = 1000


class Sampler:
    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker
        self._offered: set[int] = set()  # the identities of samples
        self._bare: deque[CrawledPage] = deque(maxlen=_MOST_BARE_PAGES)  # until the spider is seen to work
        self._bare_kinds: Counter[str] = Counter()
        self._passed_over: set[str] = set()  # kinds of JSON that the first crawl had no use for
        self._items_taught: Counter[str] = Counter()  # by output
        self._always_filled: dict[str, frozenset[str]] = {}  # by output: the keys that all its samples have
        self._is_first_crawl = not tracker.state.crawls
        self._pages_learned = 0  # whose reads were
        self.has_met_new_code = False
        self.unstored: dict[str, list[Sample]] = {}  # by a layout's key: its pages, where none may be stored
        self.code = SpiderCode()  # that gave them

    def wants(self, number: int, code: SpiderCode) -> bool:
        """Whether the crawl's `number`th page of this type is sampled: its reads recorded, and given a closer look."""
        tracker = self._tracker
        own = [profile for profile in tracker.state.layouts if profile.code == code.fingerprint]
        seen = sum(profile.pages for profile in own)
        if (
            tracker.state.layouts
            and not seen
            and not any(code.fingerprint in old.heirs for old in tracker.state.layouts)
        ):
            return True  # only its reads tell what an edited spider still does
        is_known = seen >= MOST_SAMPLES or (seen >= RUN and sum(profile.items for profile in own) >= _MANY_ITEMS)
        # A wrapper that still has few pages after some crawls is of a site that has no more to show.
        may_grow = len(tracker.state.crawls) < RUN and any(tracker.history(name).is_young for name in tracker.learned)
        if not is_known or may_grow:
            return is_due(number, _FIRST_PAGES_WHILE_YOUNG)
        return is_due(number, _FIRST_PAGES, growth=16)

    def take(self, outcome: PageResult, recipes: Recipes) -> None:
        """Learn what a page with a final verdict has to teach."""
        page, tracker = outcome.page, self._tracker
        is_new_code = page.code.fingerprint not in tracker.known_code
        if page.raised and is_new_code and raises(page) not in tracker.state.accepted and tracker.state.layouts:
            tracker.update(partial(transitions.accept, [raises(page)]), may_wait=True)
        for result in outcome.results if page.is_markup else ():
            if outcome.is_restored:  # the spider's output says nothing of the real page
                tracker.samples.note_traces(result)
            elif result.superseded:
                tracker.update(partial(transitions.retire, result.output))
                tracker.use(tracker.wrappers)
            elif result.is_spiders_own and result.verdict == Verdict.HEALTHY:
                self._note_choices(page, result)
                if result.output in page.outputs:
                    self._worked(page, result, recipes)
            elif result.edits and not result.incident:
                self._extracted(page, result)
            elif result.traces:
                tracker.samples.note_traces(result)
        is_left = outcome.restoration is not None and outcome.restoration.is_left and not self._is_provided_for(outcome)
        if (
            page.raised
            or outcome.is_restored
            or is_left
            or not all(result.is_spiders_own for result in outcome.results)
        ):
            return
        self._note_addresses(page)
        if outcome.verdict == Verdict.HEALTHY and page.outputs:
            self._keep_if_telling(outcome)
        if not page.is_markup:
            is_unused = (
                self._is_first_crawl and page.is_json and not page.outputs and outcome.verdict == Verdict.HEALTHY
            )
            if is_unused and page.is_within(tracker.policy) and holds_records(page):
                self._passed_over.add(passes_over(page))
            return
        may_be_bare = outcome.verdict == Verdict.HEALTHY or self._is_first_crawl
        if may_be_bare and not (page.outputs and page.outputs.keys() >= set(tracker.outputs)):
            self._bare_kinds[page.url_kind] += 1
            if is_due(self._bare_kinds[page.url_kind]):
                self._bare.append(page)

    def _is_provided_for(self, outcome: PageResult) -> bool:
        """Whether a page that was left shows a state that the spider knows, and not the start of a change."""
        assert outcome.restoration is not None
        unknown = new_names([outcome.restoration.layout], outcome.page)
        return self._is_first_crawl or not unknown or not unknown.isdisjoint(outcome.page.code.classes)

    def finish(self) -> None:
        """At the end of a crawl."""
        if kinds := sorted(self._passed_over)[:_MOST_BARE_KINDS] if self._tracker.state.layouts else ():
            self._tracker.update(partial(transitions.accept, kinds))
        self._tracker.samples.flush()

    def _note_addresses(self, page: CrawledPage) -> None:
        """On every page, as the first few may all be of one category."""
        for name, requests in page.outputs.items():
            if output_kind(name) == "request":
                known = self._tracker.state.addresses.get(name, [])
                shapes = with_shapes(
                    known, [shape_of(request["url"], page.url) for request in spread(requests, _MOST_LINKS)]
                )
                if shapes != known:
                    self._tracker.update(partial(transitions.add_addresses, name, shapes), may_wait=True)

    def _note_choices(self, page: CrawledPage, result: OutputResult) -> None:
        """What the spider leaves out where it can read a page, we must not add where it cannot."""
        name, withheld, skipped = result.output, result.withheld, result.skipped
        output = self._tracker.state.outputs.get(name)
        if output and ((skipped and not output.skips) or not set(output.withheld).issuperset(withheld)):

            def apply(state: State, _: list[SampleRef]) -> None:
                stored = state.output(name)
                stored.skips, stored.withheld = stored.skips or skipped, sorted({*stored.withheld, *withheld})

            self._tracker.update(apply)

    def _worked(self, page: CrawledPage, result: OutputResult, recipes: Recipes) -> None:
        tracker, name = self._tracker, result.output
        history, output = tracker.history(name), tracker.state.outputs.get(name)
        while self._bare:
            self._confirm_bare(self._bare.popleft())
        if output and page.url_pattern not in output.url_patterns and len(output.url_patterns) < _MOST_PATTERNS:
            tracker.update(partial(_note_pattern, name, page.url_pattern), may_wait=True)
        is_unlinked = page.reads and any(not layout.version.sources for layout in history.taught[:1])
        if not (result.teaches or is_unlinked):
            return
        # However many samples wait, a field is not "always there" once a page has done without it.
        filled = filled_keys(page.outputs[name])
        has_enough = self._items_taught[name] >= _MANY_ITEMS and tracker.samples.has_had_a_batch(name)
        is_wanted = not has_enough and tracker.samples.wants_taught(name, page.code.fingerprint)
        if not is_wanted and self._always_filled.get(name, filled) <= filled:
            return
        if self._may_learn(page, name) and not self._is_still_broken(page, name):
            self._always_filled[name] = self._always_filled.get(name, filled) & filled
            self._describe(page, name, recipes(name))
            sample = page.sample(page.outputs[name])
            if not self._is_known(sample) or self._is_news(page, name):
                self._offered.add(sample.identity)
                self._items_taught[name] += len(page.outputs[name])
                tracker.samples.add_taught(name, sample, page.code.fingerprint)

    def _extracted(self, page: CrawledPage, result: OutputResult) -> None:
        """A wrapper from a few examples grows on the pages that it knows to the letter, as one from a spider does."""
        tracker, version = self._tracker, result.version
        if version is None or version.learned_from != "examples" or result.output in page.outputs:
            return
        wrapper = tracker.wrappers.get(version.wrapper)
        is_wanted = wrapper and tracker.samples.wants_example(result.output, wrapper.pages)
        if wrapper and is_wanted and page.has_layout(wrapper) and page.is_within(tracker.policy):
            sample = page.sample([edit.values for edit in result.edits])
            if not self._is_known(sample) and all(sample.labels.url != ref.url for ref in version.samples):
                self._offered.add(sample.identity)
                tracker.samples.add_example(result.output, sample, version.code)

    def _keep_if_telling(self, outcome: PageResult) -> None:
        """Known pages are the first of each crawl, and those that show a value which no other does."""
        page, state = outcome.page, self._tracker.state
        if lacking := layout_that_lacks(state, page):
            page.reads = page.reads or {read.key: read for read in lacking.reads}
        if page.reads is None:
            return
        if self._pages_learned < RUN or lacking or outcome.restoration or not adds_nothing(state, page):
            self._learn_reads(page)

    def _learn_reads(self, page: CrawledPage) -> None:
        assert page.reads is not None
        if not all(self._may_learn(page, name) and not self._is_still_broken(page, name) for name in page.outputs):
            return
        tracker, is_early = self._tracker, self._pages_learned < RUN
        self._pages_learned += 1
        apply, layout, samples = healthy_page(tracker.state, page, tracker.policy, is_early)
        self.has_met_new_code |= bool(layout.data and tracker.known_code) and layout.code not in tracker.known_code
        tracker.update(apply, samples, may_wait=True)
        if not tracker.policy.most_stored_pages and samples:
            self.unstored[layout.key] = [*self.unstored.get(layout.key, ()), *samples][:MOST_SAMPLES]
            self.code = page.code

    def _may_learn(self, page: CrawledPage, name: str) -> bool:
        tracker, items = self._tracker, page.outputs[name]
        filled, history = filled_keys(items), tracker.history(name)
        if not filled or (name not in tracker.state.outputs and len(tracker.state.outputs) >= MOST_OUTPUTS):
            return False
        if not page.is_within(tracker.policy):
            return False
        if not page.is_markup or len(filled) >= max(len(items[0]), 3):
            return True
        if any(page.has_layout(old.wrapper) for old in history.taught[:1]):
            return True
        # On a page that stands in for the content, a spider often gets the heading and little else.
        is_sparse = len(filled) * 2 <= max(len(items[0]), history.most_keys) and len(filled) < history.most_keys
        shown = [key for key in filled if items[0].get(key) != page.url]
        is_sparse = is_sparse or (len(shown) <= 1 and len(items[0]) - len(filled) >= 2)
        return not obstacle(page.tree) and not (is_sparse and is_thin(page.tree))

    def _is_still_broken(self, page: CrawledPage, name: str) -> bool:
        """A broken spider looks sound on a page that happens to lack the fields that it has lost."""
        for layout in self._tracker.history(name).layouts:
            lost = [model for model in layout.wrapper.fields if model.name in layout.version.healed]
            gives_none = lost and not any(model.field.given(item) for model in lost for item in page.outputs[name])
            if gives_none and layout.version.code == page.code.fingerprint and page.extraction(layout.wrapper).fits:
                return True
        return self._tracker.incidents.has_met(name)

    def _is_known(self, sample: Sample) -> bool:
        state = self._tracker.state
        lists = (*(version.samples for version in state.active()), *(kept.samples for kept in state.unlearned))
        stored = (ref.identity for refs in lists for ref in refs)
        return sample.identity in self._offered or sample.identity in stored

    def _is_news(self, page: CrawledPage, name: str) -> bool:
        """Values that are known can still show a new layout, a new spider, or that a repair is no longer needed."""
        kept = {(own.output, own.code) for own in self._tracker.state.unlearned}
        if self._tracker.samples.has_begun(name) or (name, page.code.fingerprint) in kept:
            return False
        exact = [layout for layout in self._tracker.history(name).layouts if page.has_layout(layout.wrapper)]
        taught = (layout.version for layout in exact if layout.from_spider)
        is_taught = any(old.code == page.code.fingerprint and (old.sources or not page.reads) for old in taught)
        return not is_taught or any(layout.version.is_repair for layout in exact)

    def _describe(self, page: CrawledPage, name: str, recipe: dict[str, Any]) -> None:
        """Keep what it takes to make this output anew."""
        tracker, items, code = self._tracker, page.outputs[name], page.code
        old, pattern = tracker.state.outputs.get(name), page.url_pattern
        blank = {key: blank_form(items, key) for key in items[0] if all(key in item for item in items)}
        # A key that the developer has dropped is remembered for as long as a wrapper could bring it back.
        wrapped = {field.path[0] for layout in tracker.history(name).layouts for field in layout.wrapper.schema}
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

        tracker.update(apply, may_wait=True)

    def _confirm_bare(self, page: CrawledPage) -> None:
        """A page may rightly lack an output. That is known once the spider is seen to work on a later page."""
        tracker = self._tracker
        lacking = [name for name in tracker.outputs if name not in page.outputs]
        if not lacking or not page.is_within(tracker.policy) or obstacle(page.tree):
            return
        skeleton = page.skeleton if len(page.skeleton) < _LARGEST_SKELETON else frozenset()
        for name in lacking:
            if name not in tracker.learned:
                tracker.samples.add_bare(name, page.sample([]), page.code.fingerprint)
            output, layouts = tracker.state.outputs.get(name), tracker.history(name).layouts
            known = (
                output and page.url_kind in output.bare_kinds and (not skeleton or skeleton in output.bare_skeletons)
            )
            if not known and not any(page.extraction(layout.wrapper).fits for layout in layouts):
                tracker.update(partial(_note_bare, name, page.url_kind, skeleton))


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
