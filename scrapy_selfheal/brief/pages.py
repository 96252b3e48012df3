"""A page type's changed pages, each beside the page that its address had before, and their files."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import cached_property

from ..data.bodies import is_json
from ..offline.testing.case import KINDS, Case, Output, Suite
from ..offline.testing.stored import output_in
from ..outputs import output_kind
from ..store.page_types import PageTypeStore
from ..store.state import Layout, SampleRef, State
from ..wrapper.samples import Sample, SampleLabels


@dataclass
class PagePair:
    """A page from before a change, and one from after it. Either side may be missing."""

    old: Sample | None = None
    layout: Layout | None = None  # the old page's, if its queries were recorded
    case: Case | None = None  # the new page, with what a fix must give on it

    @cached_property
    def new(self) -> Sample | None:
        if self.case is None:
            return None
        page = self.case.page
        return Sample(page.html, SampleLabels(page.url, is_markup=not is_json(page.html)))

    @property
    def old_output(self) -> Output:
        return output_in(self.old.labels) if self.old else Output()

    def files(self) -> dict[str, bytes]:
        """The pages and their outputs as files, by name."""
        pages = (("old", self.old), ("new", self.new))
        texts = {f"{side}.{_extension(page)}": page.html for side, page in pages if page}
        for side, output in (("old", self.old_output), ("expected", self.case.expected if self.case else Output())):
            for kind in KINDS:
                if records := output.of(kind):
                    texts[f"{side}-{kind}.json"] = json.dumps(records, ensure_ascii=False, indent=2) + "\n"
        return {name: text.encode("utf-8", "replace") for name, text in texts.items()}


def _extension(page: Sample) -> str:
    return "json" if is_json(page.html) else "html"


def page_pairs(store: PageTypeStore, state: State, suite: Suite) -> list[PagePair]:
    """Pair each changed page with the old page at its address.

    Whole pairs come first. If there are none, the first pair has the newest old page.
    """
    old_pages = _old_pages(state)
    by_address = {ref.url: (ref, layout) for ref, layout in old_pages}
    paired, unpaired = [], []
    for case in sorted((case for case in suite.cases if case.has_changed), key=lambda case: case.page.url):
        if case.page.url in by_address:
            ref, layout = by_address[case.page.url]
            paired.append(PagePair(store.sample(ref), layout, case))
        else:
            unpaired.append(PagePair(case=case))
    if old_pages and not paired:
        ref, layout = old_pages[-1]
        paired.append(PagePair(store.sample(ref), layout, unpaired.pop(0).case if unpaired else None))
    return paired + unpaired


def _old_pages(state: State) -> list[tuple[SampleRef, Layout | None]]:
    """The pages on which the spider worked.

    The most telling come last: with recorded queries, of its last code, and the newest.
    """
    of_items = (version for version in state.active() if output_kind(version.output) == "item")
    taught = [ref for version in of_items if not version.is_repair for ref in version.samples]
    known = [(ref, layout) for layout in state.layouts for ref in layout.samples]
    known.sort(key=lambda page: (page[1].serves(state.code), page[0].time))
    return [*((ref, None) for ref in taught), *known]
