"""The way that restores a page with the translation that known pages have taught."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from ..model.page import Page
from ..model.restoration import Restoration, Treatment
from ..page.markup import to_html
from ..proof.locating import locate
from ..proof.model import ReadRule, Translation
from ..proof.pages import ComparedPage
from ..proof.reading import Reader, Result
from ..proof.writing import Ways, Written, write
from ..store.state import Layout
from .harm import is_harmless, keeps_reads
from .page_copy import PageCopy
from .task import Draft, Task
from .translated_groups import may_mistake_groups
from .translation_telling import ByQuery, Translated, TranslationTeller


def translate(draft: Draft, task: Task) -> None:
    """Writes a page as its proof's translation says, if that serves it. Raises `CannotSplice`."""
    if not task.may_translate or task.proof is None:
        return
    page, layout, translation = task.page, task.layout, task.proof.translation
    assert translation is not None

    # Locate
    copy = PageCopy(page)
    located = locate(translation, ComparedPage(copy.root, page.url))
    if not _serves(translation, located, copy, task):
        return
    given, wanted = _given_on(translation, page), _by_query(located)
    meant = _differing(given, wanted)
    if not meant:
        draft.restoration = Restoration(layout, Treatment.PASSED, misleading=task.diagnosis.misleading)
        draft.is_translated = True
        return

    # Write, and prove
    written = _written(translation, page, layout, task.earlier_ways, meant)
    if written is None:
        return
    restored = page.with_html(to_html(written.root, page.html))
    if restored.html == page.html or not is_harmless(page, restored, layout, meant):
        return

    # Tell
    teller = TranslationTeller(Translated(translation, copy, located, given, wanted, meant, written), task)
    draft.restoration, draft.is_translated = teller.restoration(restored), True
    if not teller.left_out and not written.failed:
        draft.steps = TranslationSteps(translation, layout, written.ways, task.seen_marks)


@dataclass(frozen=True)
class TranslationSteps:
    """What translating did to one page, without any of its values."""

    translation: Translation
    layout: Layout
    ways: Ways
    seen_marks: frozenset[int] | None  # of the translated pages so far, while one with others may teach more

    @property
    def classes(self) -> frozenset[int]:
        return frozenset()

    def edited(self, page: Page) -> Page | None:
        """None for a page that may teach more, or on which a usual read gives nothing."""
        translation = self.translation
        if self._may_teach_more(page):
            return None
        located = located_on(translation, page)
        if any(missing(translation.rules, [located])):
            return None
        meant = _differing(_given_on(translation, page), _by_query(located))
        if not meant:
            return None
        written = _written(translation, page, self.layout, self.ways, meant)
        if written is None or written.failed:
            return None
        restored = page.with_tree(written.root)
        return restored if is_harmless(page, restored, self.layout, meant) else None

    def gives_the_same(self, edited: Page, restoration: Restoration) -> bool:
        return edited.html == restoration.html

    def _may_teach_more(self, page: Page) -> bool:
        """Whether a page has new names or captions, under which a read that has no proven place yet may be found."""
        if self.seen_marks is None or self.translation.is_whole:
            return False
        return not page.marks | page.captions <= self.seen_marks


def located_on(translation: Translation, page: Page) -> Result:
    """What a translation finds for each query, on a new copy of a page."""
    return locate(translation, ComparedPage(page.editable(), page.url))


def missing(rules: Sequence[ReadRule], scopes: Sequence[Result]) -> Iterator[ReadRule]:
    """The proven rules that give nothing in any of some scopes, though every old scope had a result."""
    for rule in rules:
        if results := _results_of(rule, scopes):
            yield from missing(rule.inner, results)
        elif rule.is_usual and rule.evidence.is_proof and rule.constant is None:
            yield rule


def _results_of(rule: ReadRule, scopes: Sequence[Result]) -> list[Result]:
    part = slice(None) if rule.position is None else slice(rule.position, rule.position + 1)
    return [result for scope in scopes for result in scope.inner[rule.read][part] if result.source is not None]


def _is_of_another_layout(translation: Translation, located: Result) -> bool:
    """Whether a translation misses most of what every page had, and finds no value at all."""
    usual = [rule for rule in translation.rules if rule.is_usual and rule.evidence.is_proof]
    return 2 * len(list(missing(usual, [located]))) > len(usual) and not any(located.leaves())


def _serves(translation: Translation, located: Result, copy: PageCopy, task: Task) -> bool:
    """Whether what a translation has located on a page is to be used. Otherwise the page is searched."""
    finds_only_boxes = not translation.is_whole and not any(located.leaves())
    if finds_only_boxes or _is_of_another_layout(translation, located):
        return False
    return not may_mistake_groups(translation, located, copy, task)


def edited(translation: Translation, page: Page, layout: Layout) -> Written | None:
    """A copy of a page on which the queries give what is located there. None if some would give wrong results."""
    meant = _differing(_given_on(translation, page), _by_query(located_on(translation, page)))
    return _written(translation, page, layout, {}, meant)


def _written(
    translation: Translation, page: Page, layout: Layout, ways: Ways, meant: Collection[int]
) -> Written | None:
    """`ways` have served a page like it, and are tried first."""
    keeps_other_reads = partial(keeps_reads, page, layout=layout, meant=meant)
    return write(Reader(translation.queries), partial(located_on, translation, page), keeps_other_reads, ways)


def _given_on(translation: Translation, page: Page) -> ByQuery:
    """What the callback's queries give on a page as it is."""
    return _by_query(Reader(translation.queries).page(page.root))


def _by_query(top: Result) -> ByQuery:
    found: ByQuery = defaultdict(list)
    _collect(top, found)
    return found


def _collect(scope: Result, found: ByQuery) -> None:
    for key, results in scope.inner.items():
        found[key] += results
        for result in results:
            _collect(result, found)


def _differing(given: ByQuery, wanted: ByQuery) -> set[int]:
    """The keys of the queries that are to give something else than they do."""
    return {
        key
        for key in {*given, *wanted}
        if [result.text for result in given[key]] != [result.text for result in wanted[key]]
    }
