"""The stored pages of a template, and the proof of a change of it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

from ..outputs import output_kind
from ..page.fingerprints import resemblance
from ..page.tree import parse
from ..policy import RESTYLED, RUN, SAME_LAYOUT
from ..proof.model import Proof
from ..reads.model import DOCUMENT
from ..reads.replay import Replay
from ..store.state import Layout, SampleRef, State
from ..wrapper.samples import Sample
from .code import SpiderCode
from .page import Page

_HALF = 0.5


class Rechecked(NamedTuple):
    """One address, as it was stored and as it is now."""

    old: Page
    new: Page


class StoredPage(Page):
    """A page of an earlier crawl, with the items that its callback gave."""

    def __init__(self, sample: Sample, code: SpiderCode) -> None:
        html, labels = sample.html, sample.labels
        super().__init__(
            labels.url,
            lambda: html,
            lambda: parse(html),
            code=code,
            is_markup=labels.is_markup,
            request=lambda: labels.request,
        )
        has_items = any(output_kind(name) == "item" for name in list(labels.outputs)[:1])
        self.items = sample.items if has_items else []


def kin_of(layout: Layout, state: State) -> list[Layout]:
    """The layouts of one template. They are stored apart where their pages gave other outputs."""
    same = (old for old in state.layouts if (old.code, old.is_markup) == (layout.code, layout.is_markup))
    kin = [old for old in same if old.key != layout.key and resemblance(old.classes, layout.classes) >= SAME_LAYOUT]
    return [layout, *kin]


class Template(NamedTuple):
    """Layouts whose pages can all be asked the same queries. The one in question comes first."""

    layouts: list[Layout]
    pages: list[StoredPage]  # the stored ones, the newest first


def template_of(kin: Sequence[Layout], pages: Sequence[StoredPage]) -> Template:
    """Without the kin for which a callback takes another branch, and would misread the first layout's pages."""

    def pages_of(layouts: Sequence[Layout]) -> list[StoredPage]:
        urls = {sample.url for layout in layouts for sample in layout.samples}
        return [page for page in pages if page.url in urls]

    def misreads(layout: Layout, other: Layout) -> bool:
        made = {read.key for read in other.reads}
        unmade = [read.key for read in layout.reads if read.scope == DOCUMENT and read.key not in made]
        return any(Replay(layout, page.root)[key].gives_any for page in pages_of([other])[:1] for key in unmade)

    first, *others = kin
    layouts = [first, *(old for old in others if not misreads(first, old) and not misreads(old, first))]
    return Template(layouts, pages_of(layouts))


def newest_first(layouts: Sequence[Layout]) -> tuple[SampleRef, ...]:
    """Their stored pages. An address that has been in several layouts counts for the first."""
    taken: set[str] = set()
    by_layout = []
    for layout in layouts:
        by_layout.append([ref for ref in layout.samples[::-1] if ref.url not in taken])
        taken.update(ref.url for ref in layout.samples)
    return tuple(filter(None, chain.from_iterable(zip_longest(*by_layout))))


def known_by_address(pages: Sequence[Page]) -> dict[str, Page]:
    """Those of some stored pages for which an address alone says which page it is, as it does not for a POST."""
    counts = Counter(page.url for page in pages)
    return {page.url: page for page in pages if counts[page.url] == 1 and _is_a_get(page)}


def old_form(page: Page, old_pages: Sequence[Page]) -> Page | None:
    old = known_by_address(old_pages).get(page.url)
    return old if old and _is_a_get(page) else None


def _is_a_get(page: Page) -> bool:
    return bool(page.request().get("method", "GET") == "GET")


def shows_the_same_change(state: State, layout: Layout, page: Page, other: Page) -> bool:
    """Two new layouts may be served side by side, and each needs a repair of its own."""
    ours, theirs = proof_for(state, layout, page), proof_for(state, layout, other)
    if theirs and theirs.new_names and theirs is not ours:
        return False
    names, other_names = new_names([layout], page), new_names([layout], other)
    return min(len(names), len(other_names)) < RUN or not names.isdisjoint(other_names)


def names_of(page: Page) -> frozenset[int]:
    return page.names if page.is_markup else page.keys


def new_names(layouts: Iterable[Layout], page: Page) -> frozenset[int]:
    return names_of(page).difference(*(old.names if page.is_markup else old.keys for old in layouts))


def is_restyled(layout: Layout, page: Page) -> bool:
    """Whether a page's whole template is another."""
    usual = layout.usual_names if page.is_markup else layout.usual_keys
    gone = usual - names_of(page)
    return len(gone) >= max(RESTYLED * len(usual), RUN) and len(new_names([layout], page)) >= RUN


def proof_for(state: State, layout: Layout, page: Page, broken: Collection[int] = ()) -> Proof | None:
    """That of the change which a page shows, if it has been proven."""
    for proof in state.proofs[::-1]:
        if layout.key not in proof.layouts:
            continue
        if proof.new_names and len(proof.new_names & names_of(page)) >= _HALF * len(proof.new_names):
            return proof
        if not proof.new_names and (proof.translation or proof.for_items or not proof.broken.isdisjoint(broken)):
            return proof
    return None
