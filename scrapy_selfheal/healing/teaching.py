"""What the pages of a working spider teach: samples, how to make each output, and where it is rightly absent."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable
from functools import partial
from typing import Any

from ..store.state import MOST_OUTPUTS, SampleRef, State
from ..values.packing import Item, is_blank, pack
from ..wrapper.samples import Sample
from .blocks import is_thin, obstacle
from .ledger import Ledger
from .syllabus import Syllabus
from .verdicts import Review
from .visit import Visit
from .watch import Backoff, Watch, filled_keys

Recipes = Callable[[str], dict[str, Any]]  # from an output's name, how to make one

_MOST_BARE_KINDS, _MOST_BARE_SKELETONS = 20, 6
_LARGEST_SKELETON = 1000


class Teaching:
    def __init__(self, ledger: Ledger, syllabus: Syllabus) -> None:
        self._ledger, self._syllabus = ledger, syllabus
        self._provisional: dict[str, deque[Sample]] = defaultdict(partial(deque, maxlen=2))
        self._offered: set[int] = set()
        self._bare: deque[Visit] = deque(maxlen=8)
        self._bare_backoff = Backoff(free=4)

    def worked(self, visit: Visit, review: Review, recipes: Recipes) -> None:
        """The spider gave an output rightly."""
        ledger, name = self._ledger, review.output
        watch = ledger.watch(name)
        if watch.skipped and not ledger.state.output(name).skips:
            ledger.change(partial(_note_skipping, name))
        while self._bare and not review.provisional:
            self._confirm_bare(self._bare.popleft())
        held = self._provisional[name]
        # New code may take other values in ways that no check notices.
        rewritten = not review.passed_check and all(
            each.version.code != visit.code.fingerprint for each in watch.layouts
        )
        if (
            (review.teaches or (rewritten and not visit.raised))
            and self._syllabus.wants_taught(name)
            and self._may_learn(visit, name, watch)
        ):
            self._describe(visit, name, recipes(name))
            if not watch.layouts:
                watch.vocabulary |= visit.vocabulary
            held.append(visit.sample(visit.outputs[name]))
        while held and not review.provisional:
            sample = held.popleft()
            if not self._is_known(sample) or self._is_news(visit, name):
                self._offered.add(sample.identity)
                self._syllabus.add_taught(name, sample, visit.code.fingerprint)
            else:
                watch.mature()

    def extracted(self, visit: Visit, review: Review) -> None:
        """A wrapper from a few examples grows on the pages that it knows to the letter, as one from a spider does."""
        version = review.version
        if version is None or version.learned_from != "examples" or review.output in visit.outputs:
            return
        wrapper = self._ledger.wrappers.get(version.wrapper)
        wanted = wrapper and self._syllabus.wants_example(review.output, wrapper.pages)
        if wrapper and wanted and visit.has_layout(wrapper) and visit.is_within(self._ledger.policy):
            sample = visit.sample([edit.values for edit in review.edits])
            if not self._is_known(sample) and all(sample.labels.url != ref.url for ref in version.samples):
                self._offered.add(sample.identity)
                self._syllabus.add_example(review.output, sample, version.code)

    def broke(self, name: str) -> None:
        """The pages that we were unsure of were the first of an incident."""
        self._provisional.pop(name, None)

    def lacked(self, visit: Visit) -> None:
        """A page may rightly lack an output. That is known only once the spider is seen to work on another page."""
        watches = self._ledger.watches
        if (not watches or not watches.keys() <= visit.outputs.keys()) and self._bare_backoff.allows(visit.kind):
            self._bare.append(visit)

    def is_behind(self, visit: Visit) -> bool:
        """Whether a page looks broken while the samples that could heal it have not been learned from yet."""
        ledger = self._ledger
        return len(ledger.learned) < len(ledger.watches) and any(
            name not in ledger.learned and self._syllabus.has_begun(name) and watch.looks_broken(visit, name)
            for name, watch in ledger.watches.items()
        )

    def _may_learn(self, visit: Visit, name: str, watch: Watch) -> bool:
        state, items = self._ledger.state, visit.outputs[name]
        filled = filled_keys(items)
        if not filled or (name not in state.outputs and len(state.outputs) >= MOST_OUTPUTS):
            return False
        if not visit.is_within(self._ledger.policy) or self._is_still_broken(visit, watch):
            return False
        if len(filled) >= max(len(items[0]), 3) or any(visit.has_layout(wrapper) for wrapper in watch.taught[:1]):
            return True
        # On a page that stands in for the content, a spider often gets the heading and little else.
        sparse = len(filled) * 2 <= max(len(items[0]), watch.most_filled) and len(filled) < watch.most_filled
        shown = [key for key in filled if items[0].get(key) != visit.url]
        sparse = sparse or (len(shown) <= 1 and len(items[0]) - len(filled) >= 2)
        return not obstacle(visit.page) and not (sparse and is_thin(visit.page))

    def _is_still_broken(self, visit: Visit, watch: Watch) -> bool:
        """A broken spider looks sound on a page that happens to lack the fields that it has lost."""
        repairs = [each for each in watch.layouts if each.version.is_repair and each.version.healed]
        items = [item for found in visit.outputs.values() for item in found]
        for each in repairs:
            if each.version.code == visit.code.fingerprint and visit.extraction(each.wrapper).fits:
                lost = [model for model in each.wrapper.fields if model.name in each.version.healed]
                if not any(model.field.given(item) for model in lost for item in items):
                    return True
        return watch.broken

    def _is_known(self, sample: Sample) -> bool:
        stored = (ref.identity for version in self._ledger.state.active() for ref in version.samples)
        return sample.identity in self._offered or sample.identity in stored

    def _is_news(self, visit: Visit, name: str) -> bool:
        """Values that are known can still show a new layout, a new spider, or that a repair is no longer needed."""
        if self._syllabus.has_begun(name):
            return False
        layouts = self._ledger.watch(name).layouts
        exact = [each.version for each in layouts if visit.has_layout(each.wrapper)]
        taught = any(each.learned_from == "spider" and each.code == visit.code.fingerprint for each in exact)
        return not taught or any(each.is_repair for each in exact)

    def _describe(self, visit: Visit, name: str, recipe: dict[str, Any]) -> None:
        """Keep what it takes to make this output anew."""
        items, code = visit.outputs[name], visit.code.fingerprint
        old = self._ledger.state.outputs.get(name)
        blank = {key: _blank_form(items, key) for key in items[0] if all(key in item for item in items)}
        # A key that the developer has dropped is remembered for as long as a wrapper could bring it back.
        wrapped = {field.path[0] for each in self._ledger.watch(name).layouts for field in each.wrapper.schema}
        earlier = {key for key in (old.named if old else ()) if key in wrapped or key in visit.code.words}
        named = sorted(earlier | ({key for item in items for key in item} & visit.code.words))
        if old and old.code == code:
            blank = {key: form for key, form in old.blank.items() if key in blank}
            if (old.blank, old.recipe, old.named) == (blank, recipe, named):
                return

        def apply(state: State, _: list[SampleRef]) -> None:
            output = state.output(name)
            if output.code and output.code != code:
                output.skips = False
            output.recipe, output.blank, output.code, output.named = recipe, blank, code, named

        self._ledger.change(apply)

    def _confirm_bare(self, visit: Visit) -> None:
        ledger = self._ledger
        lacking = [name for name in ledger.watches if name not in visit.outputs]
        if not lacking or not visit.is_within(ledger.policy) or obstacle(visit.page):
            return
        skeleton = visit.skeleton if len(visit.skeleton) < _LARGEST_SKELETON else frozenset()
        for name in lacking:
            if name not in ledger.learned:
                self._syllabus.add_bare(name, visit.sample([]), visit.code.fingerprint)
            output = ledger.state.outputs.get(name)
            known = output and visit.kind in output.bare_kinds and (not skeleton or skeleton in output.bare_skeletons)
            if not known and not any(visit.extraction(each.wrapper).fits for each in ledger.watch(name).layouts):
                ledger.change(partial(_note_bare, name, visit.kind, skeleton))


def _blank_form(items: list[Item], key: str) -> Any:
    blanks = [item[key] for item in items if is_blank(item[key]) and not isinstance(item[key], dict)]
    return pack(blanks[0] if blanks else [] if isinstance(items[0][key], list) else None)


def _note_skipping(name: str, state: State, _: list[SampleRef]) -> None:
    state.output(name).skips = True


def _note_bare(name: str, kind: str, skeleton: frozenset[int], state: State, _: list[SampleRef]) -> None:
    if name not in state.outputs and len(state.outputs) >= MOST_OUTPUTS:
        return
    output = state.output(name)
    output.bare_kinds = [*(each for each in output.bare_kinds if each != kind), kind][-_MOST_BARE_KINDS:]
    if skeleton and skeleton not in output.bare_skeletons:
        output.bare_skeletons = [*output.bare_skeletons, skeleton][-_MOST_BARE_SKELETONS:]
